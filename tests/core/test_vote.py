import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from osard.core.vote import vote

FRAMES = {"a": [0.9, 0.1], "b": [0.1, 0.9], "?": [0.2, 0.1]}
HALF = np.full(2, 0.5)


def vote_on(letters):
    return vote(np.array([FRAMES[letter] for letter in letters]), HALF)


@pytest.mark.parametrize(
    ("letters", "winner"),
    [("aaab", 0), ("abb?", 1), ("a???", None), ("aa??", None), ("aabb?", None)],
)
def test_the_majority_wins_and_ties_go_to_unknown(letters, winner):
    assert vote_on(letters).winner == winner


def test_only_a_strong_lead_is_clear():
    assert vote_on("aaaab").is_clear(0.5, caution=0.6)
    assert not vote_on("aaabb").is_clear(0.5, caution=0.6)
    assert not vote_on("aaaaa").is_clear(0.5, caution=0.9)


@given(
    arrays(float, st.tuples(st.integers(1, 30), st.just(3)), elements=st.floats(0, 1)),
    st.floats(0, 1),
    st.randoms(),
)
def test_a_winner_passes_its_threshold_whatever_the_order_of_frames(scores, threshold, random):
    result = vote(scores, np.full(3, threshold))
    order = random.sample(range(len(scores)), len(scores))
    assert vote(scores[order], np.full(3, threshold)).winner == result.winner
    assert 0 <= result.confidence <= 1
    assert result.winner is None or result.confidence >= threshold - 1e-9
