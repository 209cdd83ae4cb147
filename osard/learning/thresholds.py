"""The threshold of a frame-by-frame method, from the scores of held-out takes."""

from collections import defaultdict
from itertools import chain

import numpy as np

from osard.core.types import Floats, Ints
from osard.core.vote import vote
from osard.learning.learner import (
    STRANGER,
)

UNCALIBRATED_THRESHOLD, MOST_AFFORDABLE = 0.3, 0.8
FEW_LABELS = 3
Scored = list[tuple[int, Floats]]  # each take's true column, or STRANGER, and its frames' scores


def macro_f1(truth: Ints, verdicts: Ints) -> float:
    classes = np.unique(truth)[:, None]
    is_true, is_said = truth == classes, verdicts == classes
    return float(
        (2 * (is_true & is_said).sum(axis=1) / (is_true.sum(axis=1) + is_said.sum(axis=1))).mean()
    )


def verdict(scores: Floats, threshold: float) -> int | None:
    return vote(scores, np.full(scores.shape[1], threshold)).winner


def good_thresholds(scored: Scored, within: float) -> Floats:
    """Those whose macro F1 over events is near the best, unknown being a class."""
    truth = np.array([label for label, _ in scored])
    if STRANGER not in truth or (truth == STRANGER).all():
        return np.array([UNCALIBRATED_THRESHOLD])
    candidates = np.linspace(0.05, 0.95, 31)
    merits = []
    for threshold in candidates:
        winners = (verdict(scores, threshold) for _, scores in scored)
        merits.append(
            macro_f1(
                truth, np.array([STRANGER if winner is None else winner for winner in winners])
            )
        )
    smooth = np.convolve(np.pad(merits, 2, "edge"), np.array([1, 2, 3, 2, 1]) / 9, "valid")
    return np.asarray(candidates[smooth >= smooth.max() - within])


def best_threshold(scored: Scored) -> float:
    return float(np.median(good_thresholds(scored, 0.01)))


def room_threshold(scored: Scored, share: float) -> float:
    """As strict as the known sounds can afford, and at least this share of their usual score.

    A room gives a stranger several looks, any of which may name it. It also holds strangers that
    are far more like a label than the other labels are, which leaving labels out cannot show.
    """
    known: dict[int, list[float]] = defaultdict(list)
    for label, scores in scored:
        if label != STRANGER:
            known[label].append(float(np.median(scores[:, label])))
    usual = float(np.median([*chain(*known.values())] or [0]))
    if 1 < len(known) <= FEW_LABELS:  # one that is clear-cut would set the bar for the others
        usual = min(float(np.quantile(own, 0.25)) for own in known.values())
    affordable = min(share * usual, MOST_AFFORDABLE)
    return max(float(good_thresholds(scored, 0.02).max()), affordable)
