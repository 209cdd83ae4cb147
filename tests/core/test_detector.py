import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osard.core.detector import Detector, DetectorConfig
from osard.core.types import Alert, Clip, End
from osard.recognisers.model import Model
from support import RATE, events_in, heard, labels_in, laid, noise, scene, tone

SCENE = scene("knock", "rattle", "doorbell", "doorbell", "whistle", spacing_seconds=2.2)
BEEP = laid(noise(6), (2, tone(1.5)))


def scripted(label, *by_stage):
    return Model(
        (label,), np.array([0.5]), lambda look: np.full((look.frames, 1), by_stage[look.stage])
    )


class Tags:
    def __init__(self, label):
        self.labels, self.thresholds, self.hold_seconds = (label,), np.array([0.1]), {}

    def score(self, look, only):
        return np.array([0.9])

    def describe(self, look):
        return "Beep"


def run(detector, blocks):
    return [event for block in blocks for event in detector.feed(block)] + detector.flush()


@given(st.lists(st.integers(0, len(SCENE)), max_size=60))
def test_any_split_into_blocks_gives_the_same_events(recogniser, cuts):
    whole = run(Detector(RATE, DetectorConfig(recogniser), clips=True), [SCENE])
    assert sum(isinstance(event, Alert) for event in whole) == 4
    assert (
        run(Detector(RATE, DetectorConfig(recogniser), clips=True), np.split(SCENE, sorted(cuts)))
        == whole
    )


@given(st.integers(0, 10_000))
def test_every_alert_has_one_end_after_it(seed):
    rng = np.random.default_rng(seed)
    bursts = [
        (rng.uniform(0, 10), noise(rng.uniform(0.01, 2), rng.uniform(0.01, 0.3), seed))
        for _ in range(8)
    ]
    flighty = Model(
        ("a", "b"), np.full(2, 0.5), lambda look: np.tile(rng.random(2), (look.frames, 1))
    )
    events = events_in(laid(noise(12.5), *bursts), DetectorConfig(flighty))
    alerts = [event for event in events if isinstance(event, Alert)]
    assert alerts
    for alert in alerts:
        [end] = [event for event in events if isinstance(event, End) and event.alert is alert]
        assert events.index(alert) < events.index(end)
        assert alert.start < min(alert.decided, end.end)


def test_with_no_model_every_sound_is_unknown():
    assert labels_in(scene("knock", "doorbell")) == ["unknown", "unknown"]


@pytest.mark.parametrize(
    ("scores", "label", "delay"),
    [
        ((0.95,) * 4, "a", 0.3),
        ((0.6, 0.6, 0.95, 0), "a", 0.95),
        ((0.55,) * 4, "a", 1.9),
        ((0.6, 0.6, 0.6, 0.3), "unknown", 1.9),
    ],
)
def test_it_answers_once_the_vote_is_clear_and_waits_where_it_is_not(scores, label, delay):
    alert, _ = events_in(BEEP, DetectorConfig(scripted("a", *scores)))
    assert alert.label == label
    assert alert.decided / RATE - 2 == pytest.approx(delay, abs=0.04)


def test_an_alert_needs_no_audio_after_it_was_decided(recogniser):
    for alert in (
        event for event in events_in(SCENE, DetectorConfig(recogniser)) if isinstance(event, Alert)
    ):
        assert alert in Detector(RATE, DetectorConfig(recogniser)).feed(SCENE[: alert.decided])


def test_bursts_within_the_hold_time_are_one_event(recogniser):
    knocks = scene("knock", "knock", "knock", spacing_seconds=1.5)
    assert labels_in(knocks, DetectorConfig(recogniser)) == ["knock"]
    assert (
        labels_in(knocks, DetectorConfig(recogniser, hold_seconds={"knock": 0.2})) == ["knock"] * 3
    )


def test_a_second_taught_sound_right_after_the_first_is_named(recogniser):
    assert labels_in(
        scene("knock", "doorbell", spacing_seconds=1.3), DetectorConfig(recogniser)
    ) == [
        "knock",
        "doorbell",
    ]


def test_an_unknown_alert_says_why_and_what_it_is_like():
    alert, _ = events_in(
        BEEP, DetectorConfig(scripted("a", *[0.3] * 4), Tags("cat"), thresholds={"cat": 1})
    )
    assert (alert.label, alert.nearest, alert.sounds_like) == ("unknown", "a", "Beep")
    assert alert.reason == "a scored 0.30, under its threshold of 0.50"


def test_a_taught_label_wins_even_when_it_is_slower():
    assert labels_in(BEEP, DetectorConfig(scripted("a", 0.4, 0.4, 0.6, 0.9), Tags("cat"))) == ["a"]
    assert labels_in(BEEP, DetectorConfig(scripted("a", *[0.4] * 4), Tags("cat"))) == ["cat"]


@pytest.mark.parametrize("taught", ["timer", "ignored"])
def test_nothing_taught_silences_the_smoke_alarm(taught):
    events = events_in(BEEP, DetectorConfig(scripted(taught, *[1] * 4), Tags("smoke_alarm")))
    alerts = {event.label: event.muted for event in events if isinstance(event, Alert)}
    assert alerts == {taught: taught == "ignored", "smoke_alarm": False}


def test_a_strict_threshold_for_a_taught_alarm_leaves_the_ready_made_one():
    hearing = DetectorConfig(
        scripted("smoke_alarm", *[0.1] * 4), Tags("smoke_alarm"), thresholds={"smoke_alarm": 0.95}
    )
    assert labels_in(BEEP, hearing) == ["smoke_alarm"]


def test_a_sound_in_the_first_moments_is_decided_once_the_floor_is_known():
    alert, _ = events_in(laid(noise(5), (0.1, tone(0.4))), DetectorConfig(scripted("a", *[1] * 4)))
    assert (alert.start / RATE, alert.decided / RATE) == pytest.approx((0.1, 1.5), abs=0.05)


def test_lost_audio_ends_the_open_event_and_moves_time_on():
    detector = Detector(RATE, DetectorConfig(scripted("a", *[1] * 4)))
    [alert] = detector.feed(BEEP[: 3 * RATE])
    assert [event.alert for event in detector.skip(100 * RATE)] == [alert]
    assert detector.feed(BEEP[RATE:])[0].start / RATE == pytest.approx(104, abs=0.03)


def test_samples_that_are_not_numbers_poison_nothing(recogniser):
    samples = scene("knock", lead_seconds=8)
    samples[3 * RATE : 4 * RATE], samples[4 * RATE : 4 * RATE + 9] = np.nan, np.inf
    assert heard(samples, DetectorConfig(recogniser))[-1][:2] == (
        "knock",
        pytest.approx(8, abs=0.05),
    )


def test_a_clip_holds_the_sound_and_a_second_of_what_came_before():
    [clip] = [
        event
        for event in run(Detector(RATE, DetectorConfig(), clips=True), [BEEP])
        if isinstance(event, Clip)
    ]
    loud = np.flatnonzero(np.abs(clip.samples) > 0.1) / RATE
    assert (loud[0], loud[-1]) == pytest.approx((1, 2.5), abs=0.03)
