"""The tracker alone, on verdicts and times made up here. A second is 100 samples."""

from types import SimpleNamespace

import numpy as np
import pytest

from osard.core.scorer import DetectorConfig, Role
from osard.core.segmenter import Sound
from osard.core.tracker import State, Tracker
from osard.core.types import Alert
from osard.core.verdict import Strength, Verdict

LOW, HIGH = np.array([9.0, 0]), np.array([0, 9.0])


class Bench:
    def __init__(self, **settings):
        self.clock = SimpleNamespace(
            rate=100, level_dbfs=lambda *span: -20, sounds_within=lambda *span: []
        )
        self.tracker = Tracker(self.clock, DetectorConfig(**settings))

    def _reach(self, position):
        self.clock.position = self.clock.read_so_far = self.clock.unfinished_since = position

    def say(self, label, start, end, strength=Strength.NAMING, bands=None, power=0.01):
        self._reach(end)
        sound = None
        if bands is not None:
            sound = Sound(start, end, np.zeros(0), 50, bands, 0, power, 9, open=False)
        role = Role.UNNAMED if label == "unknown" else Role.TAUGHT
        self.tracker.follow(Verdict(label, role, strength, start, end, 0.9, {}, sound))
        return sound

    def at(self, position, unheard_since=None):
        self._reach(position)
        self.tracker.advance(unheard_since or position)
        return [
            f"+{e.label}" if isinstance(e, Alert) else f"-{e.alert.label} {e.end}"
            for e in self.tracker.take_events()
        ]


def test_an_event_sounds_then_holds_then_ends_at_its_last_score():
    bench = Bench()
    bench.say("a", 0, 100)
    [track] = bench.tracker.tracks
    assert (bench.at(120), track.state) == (["+a"], State.SOUNDING)
    assert (bench.at(250), track.state) == ([], State.HOLDING)
    assert (bench.at(251), track.state) == (["-a 100"], State.OVER)


def test_a_hint_keeps_an_event_going_and_opens_none():
    bench = Bench()
    bench.say("a", 0, 100)
    bench.say("a", 200, 240, Strength.HINT)
    bench.say("b", 200, 240, Strength.HINT)
    assert bench.at(400) == ["+a", "-a 240"]


def test_labels_are_tracked_apart_each_with_its_hold():
    bench = Bench(hold_seconds={"a": 10})
    bench.say("a", 0, 100)
    bench.say("b", 50, 150)
    assert bench.at(400) == ["+a", "+b", "-b 150"]
    assert bench.at(1101) == ["-a 100"]


def test_an_end_waits_for_the_first_look_at_a_sound_that_may_join():
    bench = Bench()
    bench.say("a", 0, 100)
    assert bench.at(260, unheard_since=240) == ["+a"]
    bench.say("a", 240, 270)
    assert bench.at(500) == ["-a 270"]


def test_a_window_that_still_holds_an_ended_sound_raises_it_no_second_time():
    bench = Bench()
    bench.say("a", 0, 100)
    bench.at(300)
    bench.say("a", 0, 100)
    assert bench.at(600) == []


@pytest.mark.parametrize(("label", "events"), [("a", ["+a", "-a 100"]), ("unknown", ["+unknown"])])
def test_loudness_alone_keeps_only_unknown_going(label, events):
    bench = Bench()
    sound = bench.say(label, 0, 100, bands=LOW)
    sound.open, sound.end = True, 900
    assert bench.at(900) == events


@pytest.mark.parametrize(
    ("bands", "power", "raised"), [(LOW, 0.01, False), (HIGH, 0.01, True), (LOW, 0.1, True)]
)
def test_what_follows_a_named_sound_is_unknown_if_it_differs_or_is_louder(bands, power, raised):
    bench = Bench()
    bench.say("a", 0, 100, bands=LOW)
    bench.say("unknown", 150, 200, bands=bands, power=power)
    assert ("+unknown" in bench.at(200), not bench.tracker.held_back) == (raised, raised)
