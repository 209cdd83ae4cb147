"""Section 6.5.2: how k-NN's frame F1 depends on k and on the distance."""

from collections.abc import Sequence

import numpy as np
from sklearn.neighbors import NearestNeighbors

from osard.evaluation.splits import Split
from osard.learning.frames import sample, standardiser
from osard.learning.takes import Takes
from osard.learning.thresholds import macro_f1
from osard.recognisers.kernel import standardised
from osard.recognisers.recipe import Recipe

DISTANCES = ("euclidean", "manhattan", "chebyshev")
LARGEST_K = 18
TRAINING_FRAMES, TEST_FRAMES = 4500, 1000


def f1_by_k(takes: Takes, recipe: Recipe, splits: Sequence[Split]) -> dict[str, list[float]]:
    """For each distance, the macro F1 at k = 1, 2 and so on."""
    f1 = np.zeros((len(DISTANCES), LARGEST_K))
    for training, test in splits:
        known, held_out = takes.dataset(training), takes.dataset(test)
        columns = range(len(known.labels))
        taught = sample([take for take in known.takes if take.label >= 0], columns, TRAINING_FRAMES)
        tested = sample([take for take in held_out.takes if take.label >= 0], columns, TEST_FRAMES)
        truth = np.array([known.labels.index(label) for label in held_out.labels])[tested.labels]
        scaling = standardiser(taught, recipe)
        for row, distance in enumerate(DISTANCES):
            search = NearestNeighbors(metric=distance).fit(standardised(taught.rows, scaling))
            nearest = search.kneighbors(standardised(tested.rows, scaling), LARGEST_K)[1]
            # Nearer neighbours weigh a hair more, which settles ties.
            ballots = (
                np.eye(len(columns))[taught.labels[nearest]]
                * np.linspace(1.001, 1, LARGEST_K)[:, None]
            )
            f1[row] += [macro_f1(truth, said) for said in ballots.cumsum(axis=1).argmax(axis=2).T]
    return dict(zip(DISTANCES, (f1 / len(splits)).round(3).tolist(), strict=True))
