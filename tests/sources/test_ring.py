import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osard.sources.ring import Ring


@given(st.integers(1, 40), st.lists(st.tuples(st.booleans(), st.integers(0, 90)), max_size=60))
def test_each_sample_is_read_in_its_place_or_counted_as_lost(capacity, steps):
    ring, written, position = Ring(8000, threading.Event(), capacity), 0, 0
    for writing, size in [*steps, (False, capacity)]:
        if writing:
            ring.write(np.arange(written, written := written + size, dtype="f4"))
            continue
        lost, block = ring.read(size)
        assert lost == max(written - position - capacity, 0)
        assert block.tolist() == list(
            range(position + lost, position := position + lost + len(block))
        )
    assert position == written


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
