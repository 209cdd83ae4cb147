"""The methods that the thesis compares itself with. They are for evaluation only.

All but the Platt SVMs are reconstructed from descriptions; docs/papers.md says how.
They get the same frames, search and threshold calibration as osard's own methods.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import LinearSVC, OneClassSVM

from osard.backbone.network import Backbone
from osard.core.types import Arrays, Floats
from osard.learning.frame_learner import FrameLearner, Scorer, Settings
from osard.learning.frames import Frames, held_out_values, standardiser
from osard.learning.learner import Fitted
from osard.learning.svm import SvmLearner, platt_curve, weibull_curve
from osard.recognisers import svm, weibull
from osard.recognisers.context import frame_recogniser
from osard.recognisers.kernel import standardised
from osard.recognisers.model import Model
from osard.recognisers.recipe import COMPARED_METHODS, Recipe


class Compared(FrameLearner):
    """Their models are never stored, so their "arrays" may hold scikit-learn's objects."""

    def recogniser(self, fitted: Fitted) -> Model:
        return Model(
            fitted.labels,
            fitted.thresholds[0],
            frame_recogniser(self.recipe, self.backbone, self.scorer(fitted.arrays)),
        )


def _planes(rows: Floats, labels: Any, classes: int, cost: float) -> tuple[Floats, Floats]:
    machines = [
        LinearSVC(C=cost, dual=False).fit(rows, labels == column) for column in range(classes)
    ]
    return np.array([m.coef_[0] for m in machines]).T, np.array([m.intercept_[0] for m in machines])


class LinearPlatt(Compared):
    grid = room_grid = ({"cost": 0.01}, {"cost": 1})

    def fit_frames(self, frames: Frames, settings: Settings) -> Arrays:
        arrays = standardiser(frames, self.recipe)
        rows = standardised(frames.rows, arrays)

        def values_of(training: Any, tested: Any) -> Floats:
            weights, bias = _planes(
                rows[training], frames.labels[training], frames.classes, settings["cost"]
            )
            return np.asarray(rows[tested] @ weights + bias)

        weights, bias = _planes(rows, frames.labels, frames.classes, settings["cost"])
        values = held_out_values(frames, values_of, rows @ weights + bias)
        own = [frames.labels == column for column in range(frames.classes)]
        return arrays | {
            "weights": weights,
            "bias": bias,
            "curves": np.array(
                [platt_curve(values[:, at], chosen) for at, chosen in enumerate(own)]
            ).T,
            "far": np.array(
                [np.quantile(values[chosen, at], 0.98) for at, chosen in enumerate(own)]
            ),
        }

    def values(self, arrays: Arrays, frames: Floats) -> Floats:
        return np.asarray(standardised(frames, arrays) @ arrays["weights"] + arrays["bias"])

    def scorer(self, arrays: Arrays) -> Scorer:
        return lambda frames: svm.platt(self.values(arrays, frames), *arrays["curves"])


class OneVsSet(LinearPlatt):
    """A second plane, parallel to the first, closes each class's half-space to a slab."""

    def values(self, arrays: Arrays, frames: Floats) -> Floats:
        values = super().values(arrays, frames)
        return np.asarray(np.minimum(values, arrays["far"] - values))


class RbfPlatt(Compared, SvmLearner):
    def scorer(self, arrays: Arrays) -> Scorer:
        return lambda frames: svm.platt(svm.decisions(arrays, frames), *arrays["curves"])


def _with_spheres(arrays: Arrays, frames: Frames) -> dict[str, Any]:
    rows, gamma = standardised(frames.rows, arrays), float(arrays["gamma"])
    spheres = [
        OneClassSVM(gamma=gamma, nu=0.1).fit(rows[frames.labels == column])
        for column in range(frames.classes)
    ]
    return {**arrays, "spheres": spheres}


def _depths(arrays: Arrays, frames: Floats) -> Floats:
    """(frames, classes): 1 on a class's sphere, more inside it, and 0 far away."""
    rows = standardised(frames, arrays)
    return np.array([sphere.score_samples(rows) / sphere.offset_ for sphere in arrays["spheres"]]).T


class WeibullSvm(Compared, SvmLearner):
    """W-SVM: like its class, unlike the rest, and inside a one-class SVM's support."""

    def curve(self, values: Floats, positive: Any) -> tuple[float, ...]:
        return *weibull_curve(values, positive), *weibull_curve(-values, 1 - positive)

    def fit_frames(self, frames: Frames, settings: Settings) -> Arrays:
        return _with_spheres(super().fit_frames(frames, settings), frames)

    def scorer(self, arrays: Arrays) -> Scorer:
        def knownness(frames: Floats) -> Floats:
            values, curves = svm.decisions(arrays, frames), arrays["curves"]
            like_own = 1 - weibull.inclusion(values - curves[0], *curves[1:3])
            unlike_rest = weibull.inclusion(-values - curves[3], *curves[4:])
            return np.asarray(
                like_own * unlike_rest * np.where(_depths(arrays, frames) > 0.3, 1, 1e-3)
            )

        return knownness


class Osnn(Compared):
    """The distance to the nearest frame, over that to the nearest frame of another class."""

    def fit_frames(self, frames: Frames, settings: Settings) -> Arrays:
        arrays: dict[str, Any] = dict(standardiser(frames, self.recipe))
        rows, columns = standardised(frames.rows, arrays), [*range(frames.classes), -1]
        arrays["searches"] = [
            NearestNeighbors(n_neighbors=1).fit(rows[own])
            for column in columns
            if (own := frames.labels == column).any()
        ]
        return arrays | {"classes": np.array(frames.classes)}

    def scorer(self, arrays: Arrays) -> Scorer:
        def knownness(frames: Floats) -> Floats:
            distances = np.hstack(
                [
                    search.kneighbors(standardised(frames, arrays))[0]
                    for search in arrays["searches"]
                ]
            )
            second = np.sort(distances, axis=1)[:, 1:2] + 1e-9
            return np.asarray(np.maximum(1 - distances / second, 0)[:, : int(arrays["classes"])])

        return knownness


class Osmil(RbfPlatt):
    """Each class has a hypersphere; outside all of them is unknown, and inside the SVMs decide."""

    def fit_frames(self, frames: Frames, settings: Settings) -> Arrays:
        return _with_spheres(super().fit_frames(frames, settings), frames)

    def scorer(self, arrays: Arrays) -> Scorer:
        def knownness(frames: Floats) -> Floats:
            values, depth = svm.decisions(arrays, frames), _depths(arrays, frames).max(axis=1)
            return np.asarray(
                (values == values.max(axis=1, keepdims=True)) * (depth / (1 + depth))[:, None]
            )

        return knownness


COMPARED: dict[str, Callable[[Recipe, Backbone | None], Compared]] = dict(
    zip(COMPARED_METHODS, (LinearPlatt, RbfPlatt, OneVsSet, WeibullSvm, Osnn, Osmil), strict=True)
)
