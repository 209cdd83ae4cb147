import numpy as np
import pytest

from osard.sources.connection import Gap
from osard.sources.timestamps import with_gaps

RATE, PACKET, COUNT = 8000, 160, 3000
NUMBERS = np.arange(COUNT)
TRUE = NUMBERS * PACKET / RATE
RNG = np.random.default_rng(0)
STAMPS = {
    "exact": TRUE,
    "whole milliseconds": (TRUE * 1.0013).round(3),
    "jitter": TRUE + RNG.uniform(-0.03, 0.03, COUNT),
    "often late": TRUE + RNG.exponential(0.01, COUNT),
    "seldom very late": TRUE + 0.15 * (NUMBERS % 400 > 395),
    "bursts": TRUE[NUMBERS // 5 * 5],
    "twice the pace": 2 * TRUE,
    "clock set forward": TRUE + 3600 * (NUMBERS > 1000),
    "clock set back": TRUE - 3600 * (NUMBERS > 1000),
    "none": [None] * COUNT,
}


def gaps_in(stamps, missing=()):
    """The packet before which each gap lies, and its length. Every packet must come through."""
    now, sent = 0.0, [number for number in NUMBERS if number not in missing]

    def packets():
        nonlocal now
        for number in sent:
            now = TRUE[number]
            yield stamps[number], np.full((PACKET, 1), number)

    pieces = list(with_gaps(packets(), RATE, lambda: now))
    assert [piece[0, 0] for piece in pieces if not isinstance(piece, Gap)] == sent
    return {pieces[at + 1][0, 0]: p.seconds for at, p in enumerate(pieces) if isinstance(p, Gap)}


@pytest.mark.parametrize("kind", STAMPS)
def test_a_cameras_untidy_timestamps_are_not_gaps(kind):
    assert gaps_in(STAMPS[kind]) == {}


def test_each_loss_is_found_at_its_place_with_its_length():
    missing = {100, 103, *range(500, 650)}
    assert gaps_in(TRUE, missing) == pytest.approx({101: 0.02, 104: 0.02, 650: 3})


@pytest.mark.parametrize("kind", ["jitter", "often late", "bursts", "clock set back"])
def test_a_loss_is_found_among_untidy_timestamps(kind):
    assert gaps_in(STAMPS[kind], range(2000, 2025)) == pytest.approx({2025: 0.5}, abs=0.1)
