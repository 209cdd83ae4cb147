"""How close a sound must come to a taught kind to be given its label."""

import numpy as np

from osard.core.scorer import DEFAULT_THRESHOLD
from osard.core.tuned import LOOK_SECONDS
from osard.core.types import Floats, Ints
from osard.learning.learner import Dataset
from osard.recognisers import weibull

UNTESTED_CLOSENESS = 0.45  # stands in for the held-out median when no label has two recordings
# Single sounds scatter around their kind's mean. This far beyond the means' tail, a label is wrong
# about once or twice in an hour of a very busy room.
TAIL_SHARE, EVERYDAY_MARGIN = 0.02, 0.47
# Of a label's held-out takes, for a brief sound and for one that lasts: more costs the home scenes
# F1. Even of a brief sound's takes, the half under other sound reach the last look.
MOST_REJECTED, LASTING_SHARE = {True: 0.55, False: 0.24}, 0.7
# An ignored sound raises no false alert, but must not hide what is near it, as a door would a knock.
IGNORED_LEEWAY, IGNORED_MARGIN = 0.12, 0.2


def boundary(held_out_median: float, labels: int) -> float:
    """The closeness at which inclusion is one half. With few labels, more strangers come close."""
    return 0.55 * max(held_out_median, 0.2) + 0.11 + 0.09 / labels


def inclusion_curve(scores: Floats, truth: Ints, labels: int) -> tuple[float, Floats]:
    """The boundary, and the scale and shape of a Weibull whose tail follows the held-out distances."""
    distances = np.sort(1 - scores[np.arange(len(truth)), truth])
    least = boundary(1 - float(np.median(distances)) if len(truth) else UNTESTED_CLOSENESS, labels)
    tail = distances[len(distances) // 2 :]
    shape = float(np.clip(weibull.fit(np.maximum(tail, 0.01))[1], 3, 8)) if len(tail) > 2 else 4.0
    return least, np.array([(1 - least) / (-np.log(DEFAULT_THRESHOLD)) ** (1 / shape), shape])


def everyday_tail(scores: Floats) -> list[float]:
    """For each label, the closeness that only TAIL_SHARE of the everyday means would pass."""
    return [weibull.level_passed_by(TAIL_SHARE * len(own), own, 40) for own in scores.T]


def stricter_by(
    data: Dataset, tails: Floats, held_out: Floats, truth: Ints, least: float
) -> Floats:
    """How much closer than `least` each label must be matched at each look, to be rarely wrong.

    It gives way where a label's own examples differ so much that too few of them would pass, and
    less so for a brief sound, since one thud is much like another.
    """
    affordable = np.full(len(data.labels), least)
    for label in np.unique(truth):
        looks = [len(take.rows) for take in data.takes if take.label == label]
        brief = np.mean(np.array(looks) == len(LOOK_SECONDS)) < LASTING_SHARE
        affordable[label] = np.quantile(held_out[truth == label, label], MOST_REJECTED[bool(brief)])
    stricter = np.maximum(np.minimum(tails + EVERYDAY_MARGIN, affordable) - least, 0)
    ignored = list(data.ignored)
    stricter[:, ignored] = np.maximum(tails[:, ignored] + IGNORED_MARGIN - least, -IGNORED_LEEWAY)
    return np.asarray(stricter)
