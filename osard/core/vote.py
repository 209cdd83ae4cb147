"""The vote over an event's frames."""

from dataclasses import dataclass

import numpy as np

from osard.core.tuned import CLEAR_SHARE
from osard.core.types import Floats


@dataclass(frozen=True)
class Vote:
    winner: int | None  # a column of the scores; None is unknown
    confidence: float
    share: float
    scores: Floats  # each label's mean knownness

    def is_clear(self, threshold: float, caution: float) -> bool:
        """Whether the winner leads so well that more audio is unlikely to overturn it."""
        return self.share >= CLEAR_SHARE and self.confidence >= stricter(threshold, caution)


def stricter(threshold: float, caution: float) -> float:
    return threshold + (1 - threshold) * caution


def vote(knownness: Floats, thresholds: Floats) -> Vote:
    """The majority of (frames, labels), with unknown as a candidate that takes every tie."""
    frames, labels = knownness.shape
    best, strength = knownness.argmax(axis=1), knownness.max(axis=1)
    ballots = np.where(strength >= thresholds[best], best, labels)
    counts = np.bincount(ballots, minlength=labels + 1)
    winner = int(counts.argmax())
    scores = knownness.sum(axis=0) / frames
    if winner == labels or (counts == counts[winner]).sum() > 1:
        return Vote(None, 1 - float(scores.max()), counts[labels] / frames, scores)
    confidence = float(strength[ballots == winner].sum() / counts[winner])
    return Vote(winner, confidence, counts[winner] / frames, scores)
