"""Each letter is a quarter of a second: `.` is quiet, `a` a low tone, `b` a high one, `B` both."""

import numpy as np
import pytest

from osard.core.segmenter import Due, Segmenter, Sound
from osard.core.tuned import FAINT_DB
from osard.core.vad import ChunkEnd, VadSettings
from support import RATE, noise, tone

LOW, HIGH = tone(0.25, 600, 0.05), tone(0.25, 4000)
LETTERS = {".": 0 * LOW, "a": LOW, "b": HIGH, "B": LOW + HIGH, ",": LOW / 22}


def steps_in(letters):
    samples = np.concatenate([LETTERS[letter] for letter in "." * 8 + letters + "." * 8])
    segmenter = Segmenter(RATE, VadSettings())
    return list(segmenter.feed(samples + noise(len(samples) / RATE)))


def sounds_in(letters):
    sounds = (step for step in steps_in(letters) if isinstance(step, Sound))
    return [(round(4 * s.start / RATE) - 8, round(4 * s.end / RATE) - 8) for s in sounds]


@pytest.mark.parametrize(
    ("letters", "sounds"),
    [
        ("....", []),
        ("aa", [(0, 2)]),
        ("aa.aa", [(0, 5)]),
        ("aa..aa", [(0, 2), (4, 6)]),
        ("aaaBB", [(0, 3), (3, 5)]),
        ("aaaaaaaaBaaaaaa", [(0, 15), (8, 9)]),
    ],
)
def test_a_pause_or_a_jump_begins_a_sound(letters, sounds):
    assert sounds_in(letters) == sounds


@pytest.mark.parametrize(
    ("letters", "stages"),
    [("a", [0, 1, 2]), ("aaaa", [0, 1, 2, 3]), ("a" * 12, [0, 1, 2, None, 3, None, None, None])],
)
def test_looks_go_on_while_they_may_add_something(letters, stages):
    dues = [step for step in steps_in(letters) if isinstance(step, Due)]
    assert [due.stage for due in dues] == stages
    assert [due.stage for due in dues if due.final] == [max(filter(None, stages))]


def test_a_tone_under_the_gate_rises_and_a_quiet_room_does_not():
    def audible(letters):
        ends = (step for step in steps_in(letters) if isinstance(step, ChunkEnd))
        return max(end.rise_db for end in ends) > FAINT_DB

    assert (sounds_in(",,,,"), audible(",,,,"), audible("....")) == ([], True, False)
