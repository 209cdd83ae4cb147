import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osard.core.detector import Detector
from osard.core.scorer import DetectorConfig, Role, Scorer
from osard.core.types import Alert, Clip, End
from osard.generated import synthetic
from osard.recognisers.model import Model
from support import (
    RATE,
    babble,
    events_in,
    heard,
    labels_in,
    laid,
    named,
    noise,
    pulses,
    scene,
    tone,
)

SCENE = scene("knock", "rattle", "doorbell", "doorbell", "whistle", spacing_seconds=2.2)
KNOCK = synthetic.sound("knock", np.random.default_rng(0))
BEEP = laid(noise(6), (2, tone(1.5)))


def scripted(label, *by_stage):
    return Model((label,), 0.5, lambda look: np.full((look.frames, 1), by_stage[look.stage or 0]))


class Tags(Scorer):
    """Names every window that ends in a loud tone."""

    hears_windows = True

    def __init__(self, label, role=Role.READY_MADE):
        self.labels, self.role = (label,), role

    def score_window(self, window):
        if window.fine[-3:, 1].max(axis=1).min() > 60:
            return window.on_grid(1, {0: (0.9, 0.3, 0)})
        return None


def with_(*scorers, **settings):
    return DetectorConfig(scorers, describe=lambda look: "Beep", **settings)


def run(detector, blocks):
    return [event for block in blocks for event in detector.feed(block)] + detector.flush()


@given(st.lists(st.integers(0, len(SCENE)), max_size=60))
def test_any_split_into_blocks_gives_the_same_events(taught, cuts):
    whole = run(Detector(RATE, DetectorConfig(taught), clips=True), [SCENE])
    assert sum(isinstance(event, Alert) for event in whole) == 4
    assert (
        run(Detector(RATE, DetectorConfig(taught), clips=True), np.split(SCENE, sorted(cuts)))
        == whole
    )


@given(st.integers(0, 10_000))
def test_every_alert_has_one_end_after_it(seed):
    rng = np.random.default_rng(seed)
    bursts = [
        (rng.uniform(0, 10), noise(rng.uniform(0.01, 2), rng.uniform(0.01, 0.3), seed))
        for _ in range(8)
    ]
    flighty = Model(("a", "b"), 0.5, lambda look: np.tile(rng.random(2), (look.frames, 1)))
    events = events_in(laid(noise(12.5), *bursts), with_(flighty))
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
    alert, _ = events_in(BEEP, with_(scripted("a", *scores)))
    assert alert.label == label
    assert alert.decided / RATE - 2 == pytest.approx(delay, abs=0.04)


def test_an_alert_needs_no_audio_after_it_was_decided(taught):
    alerts = [e for e in events_in(SCENE, DetectorConfig(taught)) if isinstance(e, Alert)]
    assert len(alerts) == 4
    for alert in alerts:
        assert alert in Detector(RATE, DetectorConfig(taught)).feed(SCENE[: alert.decided])


def test_bursts_within_the_hold_time_are_one_event(taught):
    knocks = scene("knock", "knock", "knock", spacing_seconds=1.5)
    assert labels_in(knocks, DetectorConfig(taught)) == ["knock"]
    assert labels_in(knocks, DetectorConfig(taught, hold_seconds={"knock": 0.2})) == ["knock"] * 3


def test_a_second_taught_sound_right_after_the_first_is_named(taught):
    assert labels_in(scene("knock", "doorbell", spacing_seconds=1.3), DetectorConfig(taught)) == [
        "knock",
        "doorbell",
    ]


def test_an_unknown_alert_says_why_and_what_it_is_like():
    alert, _ = events_in(BEEP, with_(scripted("a", *[0.3] * 4), Tags("cat"), thresholds={"cat": 1}))
    assert (alert.label, alert.nearest, alert.sounds_like) == ("unknown", "a", "Beep")
    assert alert.reason == "a scored 0.30, under its threshold of 0.50"


def test_a_taught_label_wins_even_when_it_is_slower():
    assert labels_in(BEEP, with_(scripted("a", 0.4, 0.4, 0.6, 0.9), Tags("cat"))) == ["a"]
    assert labels_in(BEEP, with_(scripted("a", *[0.4] * 4), Tags("cat"))) == ["cat"]


@pytest.mark.parametrize("label", ["timer", "ignored"])
def test_nothing_taught_silences_the_smoke_alarm(label):
    events = events_in(BEEP, with_(scripted(label, *[1] * 4), Tags("smoke_alarm", Role.ALARM)))
    alerts = {event.label: event.muted for event in events if isinstance(event, Alert)}
    assert alerts == {label: label == "ignored", "smoke_alarm": False}


def test_a_sound_in_the_first_moments_is_decided_once_the_floor_is_known():
    alert, _ = events_in(laid(noise(5), (0.1, tone(0.4))), with_(scripted("a", *[1] * 4)))
    assert (alert.start / RATE, alert.decided / RATE) == pytest.approx((0.1, 1.5), abs=0.05)


def test_lost_audio_ends_the_open_event_and_moves_time_on():
    detector = Detector(RATE, with_(scripted("a", *[1] * 4)))
    [alert] = detector.feed(BEEP[: 3 * RATE])
    assert [event.alert for event in detector.skip(100 * RATE)] == [alert]
    assert detector.feed(BEEP[RATE:])[0].start / RATE == pytest.approx(104, abs=0.03)


def test_samples_that_are_not_numbers_poison_nothing(taught):
    samples = scene("knock", lead_seconds=8)
    samples[3 * RATE : 4 * RATE], samples[4 * RATE : 4 * RATE + 9] = np.nan, np.inf
    assert heard(samples, DetectorConfig(taught))[-1][:2] == (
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


def test_a_clip_holds_the_whole_of_a_ten_second_tune():
    tune = np.concatenate([tone(0.5, 900 + 100 * (k % 3)) for k in range(20)])
    events = run(
        Detector(RATE, DetectorConfig(), clips=True), np.split(laid(noise(16), (2, tune)), 80)
    )
    loud = np.flatnonzero(np.abs(next(e for e in events if isinstance(e, Clip)).samples) > 0.1)
    assert (loud[-1] - loud[0]) / RATE == pytest.approx(10, abs=0.03)


@given(st.integers(0, 10_000), st.floats(0.6, 4))
def test_no_named_event_outlasts_its_last_supporting_score_by_more_than_its_hold(seed, hold):
    rng, supported_at = np.random.default_rng(seed), []

    def knownness(look):
        """High while a loud 1 kHz tone is in the look."""
        power = np.abs(np.fft.rfft(look.samples, 2 * RATE)[1990:2010]).max()
        if power > 400:
            supported_at.append(detector.segmenter.position / RATE)
        return np.full((look.frames, 1), float(power > 400))

    over = [
        noise(20, rng.uniform(0.01, 0.1), seed),
        babble(20, rng.uniform(0.005, 0.03), seed),
        tone(20, rng.uniform(1500, 6000), 0.05),
        pulses(20, (0.2, rng.uniform(0.05, 1)), 2500),
    ][seed % 4]
    samples = laid(noise(26), (2, tone(rng.uniform(0.4, 3), 1000, 0.5)), (rng.uniform(2, 4), over))
    detector = Detector(RATE, with_(Model(("a",), 0.5, knownness), hold_seconds={"a": hold}))
    ends = [
        (event.end / RATE, detector.segmenter.position / RATE, supported_at[-1])
        for block in np.split(samples, 260)
        for event in detector.feed(block)
        if isinstance(event, End) and event.alert.label == "a"
    ]
    assert ends
    for end, published, supported in ends:
        assert end <= supported
        # An end is noticed at the end of a chunk, once a sound that might join has had a look.
        assert published <= supported + hold + 0.8


def test_a_tap_turned_on_beside_a_knock_does_not_swallow_the_next_knocks(taught):
    rng = np.random.default_rng(1)
    knocks = [(4 + 22 * k, synthetic.sound("knock", rng, 0.5)) for k in range(5)]
    tap = noise(110, 0.012, seed=1) * (1 + 0.8 * np.sin(np.arange(110 * RATE, dtype="f4") / 900))
    events = named(laid(noise(115), *knocks, (4.4, tap)), DetectorConfig(taught))
    assert [(label, round(start), end - start < 2) for label, start, end in events] == [
        ("knock", start, True) for start, _ in knocks
    ]


def test_a_long_taught_sound_stays_on_while_it_is_scored():
    [event] = heard(laid(noise(40), (2, tone(30))), with_(scripted("a", *[1] * 4)))
    assert event == ("a", pytest.approx(2, abs=0.1), pytest.approx(32, abs=0.6))


@pytest.mark.parametrize("first", ["ignored", "timer"])
def test_a_named_sound_does_not_hide_a_strange_one_that_follows(first):
    def is_the_beep(look):
        return np.full((look.frames, 1), float(np.abs(np.fft.rfft(look.samples)).max() > 200))

    samples = laid(noise(8), (2, tone(0.4)), (3.4, noise(0.5, 0.05, seed=1)))
    assert labels_in(samples, with_(Model((first,), 0.5, is_the_beep))) == [first, "unknown"]


def test_more_of_a_named_sound_is_held_back_with_the_reason():
    def is_long(look):
        return np.full((look.frames, 1), float(look.frames > 20))

    detector = Detector(RATE, with_(Model(("timer",), 0.5, is_long)))
    events = run(detector, [laid(noise(8), (2, tone(0.4)), (3.4, tone(0.1, amplitude=0.1)))])
    assert [event.label for event in events if isinstance(event, Alert)] == ["timer"]
    [held] = detector.tracker.held_back
    assert (held.label, held.reason) == ("unknown", "it seemed to be more of timer")


@pytest.mark.parametrize("hertz", [1000, 3100, 6000])
def test_a_steady_whine_hides_no_loud_sound_after_it(hertz):
    sounds = [noise(0.4, 0.08, seed=1), tone(0.4, hertz * 1.1), tone(0.4, 400), KNOCK] * 2
    placed = [(20 + 6 * number, sound) for number, sound in enumerate(sounds)]
    events = heard(laid(noise(70), (2, tone(68, hertz, 0.015)), *placed))
    assert [round(start) for _, start, _ in events] == [2, *(start for start, _ in placed)]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20), st.integers(1, 1600))
def test_short_gaps_raise_nothing_and_end_nothing(places, lost):
    rumble = np.convolve(noise(14, 0.02), np.ones(40, "f4") / 40, "same")
    samples = laid(rumble + noise(14, 0.0002, seed=1), (6, tone(4)))
    detector, events = Detector(RATE, DetectorConfig()), []
    for block in np.array_split(samples, sorted({3200 * (1 + int(66 * at)) for at in places})):
        events += detector.feed(block[:-lost]) + detector.skip(lost)
    alert, end = events + detector.flush()
    assert (alert.start / RATE, end.end / RATE) == pytest.approx((6, 10), abs=0.2)


def test_a_lasting_tone_is_found_again_after_a_long_gap():
    detector, samples = Detector(RATE, DetectorConfig()), laid(noise(40), (2, tone(38)))
    before = detector.feed(samples[: 20 * RATE]) + detector.skip(5 * RATE)
    [again] = detector.feed(samples[25 * RATE :])
    assert [type(event) for event in before] == [Alert, End]
    assert again.start / RATE == pytest.approx(25, abs=0.1)
