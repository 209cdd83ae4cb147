"""Sounds that a device repeats. No test here has the backbone, since a signature needs none."""

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import oaconvolve

from osard.assembly.loading import load_model
from osard.core.detector import Detector
from osard.core.scorer import DetectorConfig
from osard.core.types import Alert, Clip
from osard.generated import devices, rooms, synthetic
from osard.learning.augment import audible_steps
from osard.names import HEARD_LIVE
from osard.recognisers.recipe import Recipe
from osard.storage.clips import Audio
from osard.storage.models import ModelStore
from osard.teaching.examples import Example
from osard.teaching.teacher import Teacher
from support import RATE, babble, events_in, labels_in, laid, named, noise


def tune(*semitones, beat=0.22):
    """All in one appliance's voice."""
    return devices.notes([(1200 * 2 ** (s / 12), beat, 0.02) for s in semitones], (1, 0.1, 0.2))


BELL = devices.chime(np.random.default_rng(3))
WASHER, DRYER = tune(0, 4, 7, 12, 9, 7, 4, 2, 0), tune(0, 4, 2, 5, 4, 9, 12, 7, 5)
POWER_ON = tune(0, 4)
LONG = tune(*np.random.default_rng(0).integers(0, 13, 40), beat=0.23)


def in_room(sound, rms, room=0):
    sound = oaconvolve(sound, rooms.room_response(RATE, np.random.default_rng(room)))
    return (sound * rms / audible_steps(sound, RATE)[1]).astype("f4")


def take(sound, seed, room=0):
    return laid(noise(len(sound) / RATE + 2, seed=seed), (1, in_room(sound, 0.04, room)))


def taught_from(folder, **takes):
    examples = [
        Example(label, "", "", Audio(samples, RATE).to_flac())
        for label, own in takes.items()
        for samples in own
    ]
    Teacher(folder, None).train(examples, Recipe("spectral"))
    return DetectorConfig(load_model(ModelStore(folder), None).scorers)


def thrice(sound, room=0):
    return [take(sound, seed, room) for seed in range(3)]


def played(*sounds, over=None, rms=0.02):
    background = noise(4 + 8 * len(sounds), seed=9)
    if over:
        background += babble(len(background) / RATE, over)
    return laid(background, *((3 + 8 * k, in_room(s, rms)) for k, s in enumerate(sounds)))


def which(samples, config, rate=RATE):
    """Each named alert, with the number of the sound that raised it."""
    return [(label, int((start - 2) // 8)) for label, start, _ in named(samples, config, rate)]


@pytest.fixture(scope="module")
def bell(tmp_path_factory):
    return taught_from(tmp_path_factory.mktemp("bell"), bell=thrice(BELL))


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
def test_a_bell_is_heard_under_sound_as_loud_as_itself(bell, rate):
    samples = soxr.resample(played(*[BELL] * 8, over=0.02), RATE, rate)
    assert which(samples, bell, rate) == [("bell", number) for number in range(8)]


def test_a_bell_is_named_within_a_second_and_a_half_and_is_never_unknown(bell):
    [alert] = [event for event in events_in(played(BELL), bell) if isinstance(event, Alert)]
    assert alert.label == "bell"
    assert alert.start / RATE == pytest.approx(3, abs=0.1)
    assert alert.decided / RATE < 4.5


def test_other_bells_are_not_it(bell):
    others = [devices.chime(np.random.default_rng(seed)) for seed in range(10, 22)]
    assert which(played(*others, over=0.005), bell) == []


@settings(max_examples=6)
@given(st.lists(st.integers(0, 12 * RATE), max_size=40))
def test_any_split_into_blocks_gives_the_same_events(bell, cuts):
    def events(blocks):
        detector = Detector(RATE, bell)
        return [event for block in blocks for event in detector.feed(block)] + detector.flush()

    samples = played(BELL, over=0.01)
    assert "bell" in labels_in(samples, bell)
    assert events(np.split(samples, sorted(cuts))) == events([samples])


def test_a_tune_is_told_from_another_in_its_voice_and_from_its_first_notes(tmp_path):
    config = taught_from(tmp_path, washer=thrice(WASHER))
    assert which(played(POWER_ON, DRYER, WASHER, WASHER[::-1]), config) == [("washer", 2)]


def test_with_every_appliance_taught_one_tune_raises_one_label(tmp_path):
    config = taught_from(tmp_path, washer=thrice(WASHER), dryer=thrice(DRYER), on=thrice(POWER_ON))
    assert labels_in(played(POWER_ON, DRYER, WASHER), config) == ["on", "dryer", "washer"]


def test_two_tunes_that_begin_alike_are_named_once_they_part(tmp_path):
    first, second = (
        tune(0, 4, 7, 12, 9, 7, *end) for end in ((4, 2, 0, 2, 4, 0), (9, 11, 12, 5, 9, 12))
    )
    config = taught_from(tmp_path, first=thrice(first), second=thrice(second))
    assert which(played(second, first), config) == [("second", 0), ("first", 1)]


def test_one_label_holds_several_signals(tmp_path):
    config = taught_from(tmp_path, door=[*thrice(BELL), *thrice(WASHER)])
    assert which(played(WASHER, DRYER, BELL), config) == [("door", 0), ("door", 2)]
    assert [clip.sound for clip in ModelStore(tmp_path).current().clips] == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    "takes",
    [
        [take(WASHER, 0)],
        [take(WASHER, k)[int(cut * RATE) :][: 2 * RATE] for k, cut in enumerate((0.2, 1.3, 1.7))],
        [np.concatenate(thrice(WASHER)), np.concatenate([take(WASHER, 5), take(WASHER, 6)])],
        [take(WASHER, seed, room=7 + seed) for seed in range(3)],
    ],
    ids=["one example", "cut anywhere", "several rings", "other rooms"],
)
def test_examples_as_people_make_them(tmp_path, takes):
    config = taught_from(tmp_path, washer=takes)
    assert which(played(WASHER, DRYER, WASHER, over=0.007), config) == [
        ("washer", 0),
        ("washer", 2),
    ]
    assert all(clip.signature for clip in ModelStore(tmp_path).current().clips)


def test_the_daemons_own_clip_teaches_a_ten_second_tune(tmp_path):
    detector = Detector(RATE, DetectorConfig(), clips=True)
    events = detector.feed(laid(noise(16), (3, in_room(LONG, 0.03)))) + detector.flush()
    clip = next(event for event in events if isinstance(event, Clip) and event.number == 1)
    example = Example("washer", "", f"{HEARD_LIVE}1", Audio(clip.samples, RATE).to_flac())
    Teacher(tmp_path, None).teach("washer", [example])
    config = DetectorConfig(load_model(ModelStore(tmp_path), None).scorers)
    [event] = named(laid(noise(16, seed=2), (3, in_room(LONG, 0.02))), config)
    assert event == ("washer", pytest.approx(3, abs=0.2), pytest.approx(13, abs=0.7))


def test_teaching_sees_which_examples_repeat_closely(tmp_path):
    rng = np.random.default_rng(0)
    knocks = [take(synthetic.sound("knock", rng), seed) for seed in range(4)]
    config = taught_from(tmp_path, bell=thrice(BELL), knock=knocks)
    heard_as = {(clip.label, clip.signature) for clip in ModelStore(tmp_path).current().clips}
    assert heard_as == {("bell", True), ("knock", False)}
    assert labels_in(played(BELL, synthetic.sound("knock", rng), rms=0.04), config) == [
        "bell",
        "knock",
    ]


@pytest.mark.parametrize("sound", [BELL, WASHER], ids=["bell", "tune"])
def test_a_pitch_that_has_drifted_is_followed_and_another_key_is_not(tmp_path, sound):
    sounds = [soxr.resample(sound, RATE * ratio, RATE) for ratio in (0.988, 1.012, 0.944, 1.059)]
    assert which(played(*sounds), taught_from(tmp_path, it=thrice(sound))) == [("it", 0), ("it", 1)]


def test_every_ring_of_a_bell_whose_pitch_wanders_is_named(taught):
    rings = synthetic.scene(["doorbell"] * 40, np.random.default_rng(7), spacing_seconds=4.1)
    assert labels_in(rings, DetectorConfig(taught)) == ["doorbell"] * 40
