import numpy as np
import pytest

from osard.assembly.listening import listening
from osard.backbone.network import Backbone
from osard.core.scorer import DetectorConfig
from osard.errors import UserError
from osard.evaluation.scenes import compose
from osard.generated import devices
from osard.recognisers.catalogue import ENTRIES
from osard.recognisers.seconds import OUTLINE_SIZE, Second
from osard.recognisers.shipped import shipped
from osard.sources.decoding import read_clip
from support import (
    RATE,
    ROOT,
    events_in,
    labels_in,
    laid,
    listening_to,
    named,
    noise,
    scene,
    shared,
)


def in_a_room(*paths):
    clips = [("", read_clip(shared(f"data/{path}"))) for path in paths]
    return compose(
        clips, read_clip(shared("data/backgrounds/ceiling-fan.mp3")), [], np.random.default_rng(0)
    ).samples


def test_every_label_and_all_521_classes_can_be_named(backbone):
    def labels(*names):
        return [k for s in listening_to(*names, backbone=backbone).scorers for k in s.labels]

    assert labels(*ENTRIES) == list(ENTRIES)
    assert len(set(labels(*backbone.class_names))) == 521
    assert labels("Toilet flush", "rooster") == ["toilet_flush", "chicken_rooster"]
    with pytest.raises(UserError, match="did you mean 'doorbell'"):
        labels("dorbell")


def test_frigates_names_get_the_same_detector_under_their_own_name(backbone):
    clips = sorted(shared("data/home/dog_bark").iterdir())[-6:]
    barks = in_a_room(*(f"home/dog_bark/{clip.name}" for clip in clips))
    ours, theirs = (
        named(barks, listening_to(k, backbone=backbone), 44_100) for k in ("dog_bark", "bark")
    )
    assert ours
    assert theirs == [("bark", start, end) for _, start, end in ours]


def test_generated_ding_dongs_are_a_doorbell(backbone):
    bells = [devices.chime(np.random.default_rng(1000 + seed)) for seed in range(20)]
    samples = laid(noise(202), *((2 + 10 * k, 0.03 * bell) for k, bell in enumerate(bells)))
    assert len(named(samples, listening_to("doorbell", backbone=backbone))) >= 16


@pytest.fixture
def passes_over_talk(backbone, monkeypatch):
    """How often a minute of talk goes through the plain backbone, and through the tuned one."""
    talk = read_clip(min(shared("data/everyday/test/long/talk").iterdir()), first_seconds=60)
    runs, layers = [], Backbone.layers
    monkeypatch.setattr(Backbone, "layers", lambda b, mels: runs.append(b) or layers(b, mels))

    def passes(*labels):
        runs.clear()
        events_in(talk.at(RATE), DetectorConfig(listening(labels, backbone, pytest.fail).scorers))
        return runs.count(backbone), len(runs) - runs.count(backbone)

    return passes


def test_talk_seldom_needs_the_backbone_to_rule_out_glass(passes_over_talk):
    assert sum(passes_over_talk("glass_break")) < sum(passes_over_talk("Toilet flush")) / 10


def test_the_tuned_backbone_rules_out_most_of_what_a_glance_cannot(passes_over_talk):
    plain, tuned = passes_over_talk(*(label for label in ENTRIES if label != "speech"))
    assert plain < tuned  # a window that goes further takes three passes


def test_audioset_classes_alone_do_not_need_the_tuned_backbone(passes_over_talk, monkeypatch):
    monkeypatch.delattr(Backbone, "tuned")  # not even its memory
    plain, tuned = passes_over_talk("Toilet flush")
    assert plain > 100
    assert tuned == 0


def test_water_that_goes_on_stays_on_after_it_has_become_the_background(backbone):
    clips = [
        read_clip(path).at(RATE)
        for path in sorted(shared("data/everyday/test/clips/pouring_water").iterdir())
    ]
    pouring = np.resize(np.concatenate([clip / clip.std() for clip in clips]), 90 * RATE)
    events = named(laid(noise(110), (10, 0.03 * pouring)), listening_to("water", backbone=backbone))
    assert sum(end - start for _, start, end in events) > 60
    assert 90 < events[-1][2] < 101.5


def test_the_seconds_before_reach_our_network_and_not_the_audioset_classes(backbone):
    plain = np.full((400, 64), 0.01, "f4")
    plain[-40:-20, 30] = 1
    twice = plain.copy()
    twice[-200:-180, 30] = 1
    one, other = Second(plain, backbone), Second(twice, backbone)
    np.testing.assert_array_equal(one.summaries(), other.summaries())
    assert np.abs(one.vector() - other.vector())[:-OUTLINE_SIZE].max() > 1


def test_the_weights_are_small_and_fit_the_catalogue():
    assert sum(path.stat().st_size for path in (ROOT / "osard").rglob("*.npz")) < 8_000_000
    weights = shipped("windows")
    assert list(weights["labels"]) == list(ENTRIES)
    assert {kind for entry in ENTRIES.values() for kind in entry.kinds} <= set(weights["kinds"])
    for name in ("glances", "tuned"):
        assert list(shipped(name)["kinds"]) == list(weights["kinds"])


def test_ready_made_and_taught_labels_work_together(backbone, taught):
    speech = read_clip(min(shared("data/office/speech").iterdir())).at(RATE)
    samples = laid(scene("doorbell", lead_seconds=8), (2, speech * 0.2 / np.abs(speech).max()))
    config = listening_to("speech", "doorbell", backbone=backbone, taught=taught)
    assert labels_in(samples, config) == ["speech", "doorbell"]
    unknown = events_in(samples, listening_to("none", backbone=backbone))[0]
    assert unknown.sounds_like.startswith("Speech")


def test_without_the_backbone_the_alarms_stay_on_and_asking_for_more_is_an_error():
    notices = []
    scorers = listening(None, None, notices.append).scorers
    assert scorers[0].labels == ("smoke_alarm", "co_alarm")
    assert "glass_break is off" in notices[0]
    with pytest.raises(UserError, match="osard fetch"):
        listening(["knock"], None, notices.append)
