import numpy as np
import pytest

from osard.assembly.loading import ready_made
from osard.core.detector import DetectorConfig
from osard.errors import UserError
from osard.evaluation.scenes import compose
from osard.recognisers.ready_made import GROUPS
from osard.sources.decoding import read_clip
from support import RATE, events_in, heard, labels_in, laid, noise, scene, shared, tone


def listening(backbone, *names):
    return DetectorConfig(tagger=ready_made(names or None, backbone, pytest.fail))


def in_a_room(*paths):
    clips = [("", read_clip(shared(f"data/{path}"))) for path in paths]
    return compose(
        clips, read_clip(shared("data/backgrounds/ceiling-fan.mp3")), [], np.random.default_rng(0)
    ).samples


def test_every_group_and_all_521_classes_can_be_named(backbone):
    tagger = listening(backbone, *GROUPS).tagger
    assert tagger.labels == tuple(GROUPS)
    assert len(listening(backbone, *tagger.backbone.class_names).tagger.labels) == 521
    assert listening(backbone, "Toilet flush", "rooster").tagger.labels == (
        "toilet_flush",
        "chicken_rooster",
    )
    with pytest.raises(UserError, match="did you mean 'doorbell'"):
        listening(backbone, "dorbell")


@pytest.mark.parametrize("name", ["smoke-0800.wav", "smoke-1151.wav"])
def test_a_smoke_alarm_is_raised_once_by_default(backbone, name):
    assert (
        labels_in(in_a_room(f"alarms/{name}"), listening(backbone), 44_100).count("smoke_alarm")
        == 1
    )


def test_a_ten_minute_alarm_stays_on(backbone):
    seconds = np.arange(600 * RATE) / RATE
    pulses = tone(600) * ((seconds % 1 < 0.5) & (seconds % 4 < 3))
    [(label, start, end)] = heard(laid(noise(620), (3, pulses)), listening(backbone))
    assert (label, start, end) == (
        "smoke_alarm",
        pytest.approx(3, abs=0.1),
        pytest.approx(601.5, abs=0.5),
    )


def test_an_appliances_short_beeps_are_no_alarm(backbone):
    beeps = laid(noise(20), *((start, tone(0.12)) for start in (3, 3.4, 3.8, 10)))
    assert labels_in(beeps, listening(backbone)) == ["unknown", "unknown"]


def test_ready_made_and_taught_labels_work_together(backbone, recogniser):
    speech = read_clip(min(shared("data/office/speech").iterdir())).at(RATE)
    samples = laid(scene("doorbell", lead_seconds=8), (2, speech * 0.2 / np.abs(speech).max()))
    assert labels_in(
        samples, DetectorConfig(recogniser, listening(backbone, "speech", "doorbell").tagger)
    ) == ["speech", "doorbell"]
    assert events_in(samples, listening(backbone, "none"))[0].sounds_like.startswith("Speech")


def test_without_yamnet_the_defaults_are_off_and_asking_is_an_error():
    notices = []
    assert ready_made(None, None, notices.append) is None
    assert "smoke_alarm and glass_break are off" in notices[0]
    with pytest.raises(UserError, match="osard fetch"):
        ready_made(["knock"], None, notices.append)
