"""Trains `psr-svm` and `svm-evm`, and adds a class to them as chapter 6 does."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import optimize, special
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC

from osard.core.types import Arrays, Bools, Floats, Ints
from osard.learning.frame_learner import FrameLearner, Scorer, Settings
from osard.learning.frames import Frames, held_out_values, standardiser
from osard.learning.learner import STRANGER
from osard.recognisers import svm, weibull
from osard.recognisers.kernel import rbf, standardised

NEIGHBOURS = 4  # k of section 6.5.2
# Where the classes hardly overlap, Platt's curve is a step, and a stranger between them is certain.
ROOM_TARGETS = (0.01, 0.97)


def platt_curve(
    values: Floats, positive: Ints, bounds: tuple[float, float] = (0, 1)
) -> tuple[float, ...]:
    """A and B of equation 5.6, with Platt's softened targets."""
    ones = positive.sum()
    targets = np.where(positive, (ones + 1) / (ones + 2), 1 / (len(values) - ones + 2))
    targets = targets.clip(*bounds)
    inputs = np.stack([values, np.ones(len(values))])

    def loss_and_gradient(curve: Floats) -> tuple[float, Floats]:
        exponent = curve @ inputs
        loss = np.logaddexp(0, exponent) - (1 - targets) * exponent
        return float(loss.sum()), inputs @ (targets - special.expit(-exponent))

    return tuple(
        optimize.minimize(loss_and_gradient, [-1, 0], jac=True, method="L-BFGS-B", tol=1e-12).x
    )


def weibull_curve(values: Floats, positive: Ints) -> tuple[float, ...]:
    """Algorithm 7.3: where the class's scores begin, and a Weibull over how far above that they lie."""
    start = float(np.median(values[positive == 0]))
    margins = np.maximum(values[positive == 1] - start, 0.02)
    scale, shape = weibull.fit(margins)
    return start, float(scale), float(np.clip(shape, 1.5, 6))


def one_vs_all(
    kernel: Floats, labels: Ints, columns: Sequence[int], cost: float
) -> tuple[Floats, Floats]:
    """Weights for every training frame (frames, columns), and biases."""
    weights, bias = (
        np.zeros((len(labels), len(columns)), np.float32),
        np.zeros(len(columns), np.float32),
    )
    wide = np.ascontiguousarray(kernel, np.float64)
    for at, column in enumerate(columns):
        machine = SVC(C=cost, kernel="precomputed").fit(wide, labels == column)
        weights[machine.support_, at], bias[at] = machine.dual_coef_[0], machine.intercept_[0]
    return weights, bias


def outranking(previous: Floats, classes: int, column: int) -> Floats:
    """[i, j] is 1 where class i was trained against j, and j has not seen i."""
    outranks = np.pad(previous, (0, classes - len(previous)))
    outranks[column] = 1
    outranks[:, column] = 0
    return outranks


class SvmLearner(FrameLearner):
    # Gamma is per feature, so that the grid suits any choice of features.
    grid = tuple({"cost": cost, "gamma": gamma} for cost in (10, 150) for gamma in (1.7, 2.3))
    room_grid = ({"cost": 3, "gamma": 1.7},)

    def scorer(self, arrays: Arrays) -> Scorer:
        return partial(svm.knownness, arrays)

    def curve(self, values: Floats, positive: Ints) -> tuple[float, ...]:
        if self.recipe.method == "svm-evm":
            return weibull_curve(values, positive)
        return platt_curve(values, positive, ROOM_TARGETS if self.recipe.for_rooms else (0, 1))

    def fit_frames(self, frames: Frames, settings: Settings) -> Arrays:
        arrays = standardiser(frames, self.recipe)
        arrays |= {
            "gamma": np.array(settings["gamma"] / standardised(frames.rows[:1], arrays).size),
            "cost": np.array(settings["cost"]),
            "outranks": np.zeros((frames.classes, frames.classes), np.float32),
        }
        return arrays | self._machines(arrays, frames, range(frames.classes))

    def add_class(self, arrays: Arrays, frames: Frames, column: int) -> Arrays:
        if self.recipe.increment == "iomsvm-knn":
            frames = frames[_frames_that_matter(arrays, frames, column)]
        added = self._machines(arrays, frames, [column])
        grow = (0, frames.classes - len(arrays["bias"]))
        weights = np.pad(arrays["weights"], ((0, len(added["vectors"])), grow))
        weights[:, column] = np.concatenate(
            [np.zeros(len(arrays["vectors"])), added["weights"][:, 0]]
        )
        bias, curves = np.pad(arrays["bias"], grow), np.pad(arrays["curves"], ((0, 0), grow))
        bias[column], curves[:, column] = added["bias"][0], added["curves"][:, 0]
        used = weights.any(axis=1)
        return {
            **arrays,
            "vectors": np.concatenate([arrays["vectors"], added["vectors"]])[used],
            "weights": weights[used],
            "bias": bias,
            "curves": curves,
            "outranks": outranking(arrays["outranks"], frames.classes, column),
        }

    def _machines(
        self, arrays: Arrays, frames: Frames, columns: Sequence[int]
    ) -> dict[str, Floats]:
        rows, cost = standardised(frames.rows, arrays), float(arrays["cost"])
        kernel = rbf(rows, rows, float(arrays["gamma"]))

        def values_of(training: Ints, tested: Ints) -> Floats:
            weights, bias = one_vs_all(
                kernel[np.ix_(training, training)], frames.labels[training], columns, cost
            )
            return np.asarray(kernel[np.ix_(tested, training)] @ weights + bias)

        weights, bias = one_vs_all(kernel, frames.labels, columns, cost)
        values = held_out_values(frames, values_of, kernel @ weights + bias)
        curves = [
            self.curve(values[:, at], (frames.labels == column).astype(int))
            for at, column in enumerate(columns)
        ]
        used = weights.any(axis=1)
        return {
            "vectors": rows[used],
            "weights": weights[used],
            "bias": bias,
            "curves": np.array(curves).T,
        }


def _nearest_classes(arrays: Arrays, frames: Frames, column: int) -> list[int]:
    """Algorithm 6.3: the classes that hold most of the new frames' nearest neighbours."""
    new, old = frames[frames.labels == column], frames[~np.isin(frames.labels, [column, STRANGER])]
    search = NearestNeighbors(n_neighbors=NEIGHBOURS, metric="minkowski").fit(
        standardised(old.rows, arrays)
    )
    votes = np.bincount(old.labels[search.kneighbors(standardised(new.rows, arrays))[1]].ravel())
    return [int(label) for label in np.argsort(-votes)[:NEIGHBOURS] if votes[label]]


def _frames_that_matter(arrays: Arrays, frames: Frames, column: int) -> Bools:
    """Those of the nearest classes, and any others that an SVM trained on those alone would claim."""
    near = np.isin(frames.labels, [column, *_nearest_classes(arrays, frames, column), STRANGER])
    rows = standardised(frames.rows, arrays)
    kernel = rbf(rows, rows[near], float(arrays["gamma"]))
    weights, bias = one_vs_all(kernel[near], frames.labels[near], [column], float(arrays["cost"]))
    return np.asarray(near | ((kernel @ weights + bias)[:, 0] > -1))


LEARNER = SvmLearner
