import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osard.sources.ring import Ring

STEPS = st.tuples(st.sampled_from(["write", "gap", "read"]), st.integers(1, 90))


@given(st.integers(1, 40), st.lists(STEPS, max_size=60))
def test_each_sample_is_read_in_its_place_or_counted_as_lost(capacity, steps):
    """Each sample's value is its position."""
    ring = Ring(8000, threading.Event(), capacity)
    written = position = stored = read = 0
    for step, size in [*steps, *[("read", capacity)] * capacity]:
        if step == "read":
            lost, block = ring.read(size)
            assert block.tolist() == list(
                range(position + lost, position := position + lost + len(block))
            )
            read += len(block)
            assert stored - read - ring.overwritten == ring.waiting <= capacity
        else:
            gap = 1000 * (step == "gap")
            ring.write(np.arange(written + gap, written := written + gap + size, dtype="f4"), gap)
            stored += size
    assert position == written == ring.written


def test_the_reader_is_woken_only_when_it_wants_audio():
    ring = Ring(8000, wake := threading.Event())
    ring.wanted = 100
    ring.write(np.zeros(99))
    assert not wake.is_set()
    ring.write(np.zeros(1))
    assert wake.is_set()


def test_a_sound_cards_drift_does_not_add_up(monkeypatch):
    """After a day of a clock that runs 0.1% fast, counting from the start would be 86 s out."""
    ring, block = Ring(10, threading.Event()), np.zeros(1001)
    for seconds in range(100, 86_401, 100):
        monkeypatch.setattr("osard.sources.ring.time.monotonic", lambda seconds=seconds: seconds)
        ring.write(block)
    assert ring.age_seconds(ring.written - 10) == pytest.approx(1, abs=0.01)
