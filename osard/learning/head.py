"""Fits the head of `embedding` and `spectral`. Every held-out score comes from one matrix inverse."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from osard.core.tuned import LOOK_SECONDS
from osard.core.types import Floats, Ints, Look
from osard.learning.learner import STRANGER, Dataset, Fitted, Learner, Take, report_of
from osard.recognisers import weibull
from osard.recognisers.embedding import LAYER_SIZE, LAYERS, SPECTRAL_SIZE, embed
from osard.recognisers.head import widened

TAKES_IN_ALL, MOST_TAKES_PER_CLIP = 1100, 32
RIDGE = 0.3
RANDOM_UNITS = 1536
CALIBRATION_STAGE = 2  # the longest look that every sound gets
MOST_ROWS_TO_CHOOSE_BY = 1200
# Weights of the spectral statistics and of the backbone's layers, from the middle to the last. The
# middle ones suit sounds that repeat closely; the late ones, a kind of sound from many sources.
BLENDS = ((1, 1, 1, 0.5, 0), (1, 1, 1, 1, 0.5), (0.3, 0.3, 1, 1, 1))
UNTESTED_CLOSENESS = 0.45  # stands in for the held-out median when no label has two recordings
THRESHOLD = 0.5


def boundary(held_out_median: float, labels: int) -> float:
    """The closeness at which inclusion is one half. With few labels, more strangers come close."""
    return 0.55 * max(held_out_median, 0.2) + 0.14 + 0.09 / labels


class HeadLearner(Learner):
    rate = 16_000
    strangers = 500

    def takes_per_clip(self, clips: int) -> int:
        return int(np.clip(np.ceil(TAKES_IN_ALL / clips), 1, MOST_TAKES_PER_CLIP))

    def encode(self, looks: list[Look]) -> NDArray[Any]:
        return np.array([embed(look, self.backbone) for look in looks], np.float16)

    def fit(self, data: Dataset, *, report: bool = True, calibrate: bool = True) -> Fitted:
        signs = np.random.default_rng(0).choice(
            np.array([-1, 1], np.int8), (SPECTRAL_SIZE, RANDOM_UNITS)
        )
        spectral = self.recipe.method == "spectral"
        blend = None if spectral else _best_blend(data)
        stages: list[dict[str, Floats]] = []
        for stage in range(len(LOOK_SECONDS)):
            takes = [take for take in data.takes if len(take.rows) > stage]
            vectors, truth = _rows(takes, stage), np.array([take.label for take in takes])
            arrays: dict[str, Floats] = {}
            if blend is None:
                arrays = {
                    "raw_mean": vectors.mean(axis=0),
                    "raw_deviation": vectors.std(axis=0) + 1e-3,
                }
                vectors = widened(
                    vectors, arrays["raw_mean"], arrays["raw_deviation"], signs.astype(np.float32)
                )
            arrays["mean"] = vectors.mean(axis=0)
            vectors -= arrays["mean"]
            arrays["scale"] = (
                np.ones_like(arrays["mean"]) if blend is None else _scale(vectors, blend)
            )
            vectors *= arrays["scale"]
            vectors /= np.sqrt(np.einsum("nd,nd->n", vectors, vectors))[:, None]
            ridge = _Ridge(vectors @ vectors.T, truth, len(data.labels))
            stages.append(
                arrays | {"weights": ridge.duals.T @ vectors, "bias": ridge.duals.sum(axis=0)}
            )
            if stage == CALIBRATION_STAGE:
                tested = np.isin(truth, list(data.can_be_held_out() - {STRANGER}))
                held_out = ridge.held_out(_recordings(takes))[tested], truth[tested]
            self.progress("fitting", stage + 1, len(LOOK_SECONDS))
        least, tail = _calibrate(*held_out, len(data.labels))
        verdicts = [
            (label, row.argmax() if row.max() >= least else None)
            for row, label in zip(*held_out, strict=True)
        ]
        stacked = {
            key: np.array([arrays[key] for arrays in stages], np.float32) for key in stages[0]
        }
        extra = {"tail": tail, **({"signs": signs} if spectral else {})}
        return Fitted(
            data.labels,
            (THRESHOLD,) * len(data.labels),
            stacked | extra,
            report_of(data.labels, verdicts),
        )


class _Ridge:
    def __init__(self, cosines: Floats, truth: Ints, labels: int) -> None:
        """Takes over the memory of `cosines`."""
        cosines += 1  # an intercept
        cosines[np.diag_indices_from(cosines)] += RIDGE
        self._targets = (truth[:, None] == np.arange(labels)).astype(np.float32)
        self._factor = linalg.cholesky(cosines.T, lower=True, overwrite_a=True, check_finite=False)
        self.duals: Floats = linalg.cho_solve(
            (self._factor, True), self._targets, check_finite=False
        )

    @cached_property
    def _inverse_below(self) -> Floats:
        return np.asarray(linalg.lapack.spotri(self._factor, lower=True, overwrite_c=True)[0])

    def held_out(self, groups: Ints) -> Floats:
        """What each group's rows would score had the group been left out. Group -1 is skipped."""
        scores = self._targets.copy()
        for group in np.unique(groups[groups >= 0]):
            rows = np.flatnonzero(groups == group)
            block = self._inverse_below[np.ix_(rows, rows)]
            scores[rows] -= np.linalg.solve(block + np.tril(block, -1).T, self.duals[rows])
        return np.asarray(scores)


def _rows(takes: Sequence[Take], stage: int) -> Floats:
    return np.array([take.rows[stage] for take in takes], np.float32)


def _recordings(takes: Sequence[Take]) -> Ints:
    return np.array([-1 if take.label == STRANGER else take.recording for take in takes])


def _blocks() -> list[slice]:
    starts = [SPECTRAL_SIZE + layer * LAYER_SIZE for layer in range(LAYERS)]
    return [slice(0, SPECTRAL_SIZE), *(slice(start, start + LAYER_SIZE) for start in starts)]


def _scale(centred: Floats, blend: Sequence[float]) -> Floats:
    """Gives each block the variance that the blend asks for, and the statistics equal shares of theirs."""
    variance = np.einsum("nd,nd->d", centred, centred) / len(centred)
    scale = np.ones_like(variance)
    scale[:SPECTRAL_SIZE] = 1 / (np.sqrt(variance[:SPECTRAL_SIZE]) + 1e-3)
    for block, weight in zip(_blocks(), blend, strict=True):
        scale[block] *= np.sqrt(weight / (variance[block] @ scale[block] ** 2))
    return np.asarray(scale)


def _best_blend(data: Dataset) -> Sequence[float]:
    """The blend under which held-out recordings most often score above left-out labels."""
    testable = data.can_be_held_out() - {STRANGER}
    if len(testable) < 3:
        return BLENDS[1]
    takes = [
        take
        for take in data.takes
        if take.label in testable | {STRANGER} and len(take.rows) > CALIBRATION_STAGE
    ]
    takes = takes[:: -(-len(takes) // MOST_ROWS_TO_CHOOSE_BY)]
    vectors, truth = _rows(takes, CALIBRATION_STAGE), np.array([take.label for take in takes])
    vectors -= vectors.mean(axis=0)
    vectors *= _scale(vectors, [1] * len(_blocks()))
    products = [vectors[:, block] @ vectors[:, block].T for block in _blocks()]
    taught = truth != STRANGER

    def merit(blend: Sequence[float]) -> float:
        gram = np.tensordot(np.array(blend, np.float32), products, 1)
        lengths = np.sqrt(np.diag(gram))
        ridge = _Ridge(gram / lengths / lengths[:, None], truth, len(data.labels))
        known, strange = ridge.held_out(_recordings(takes))[taught], ridge.held_out(truth)[taught]
        right = np.where(known.argmax(axis=1) == truth[taught], known.max(axis=1), -1)
        return float(np.searchsorted(np.sort(strange.max(axis=1)), right).mean())

    return max(BLENDS, key=merit)


def _calibrate(scores: Floats, truth: Ints, labels: int) -> tuple[float, Floats]:
    """The boundary, and the scale and shape of a Weibull whose tail follows the held-out distances."""
    distances = np.sort(1 - scores[np.arange(len(truth)), truth])
    least = boundary(1 - float(np.median(distances)) if len(truth) else UNTESTED_CLOSENESS, labels)
    tail = distances[len(distances) // 2 :]
    shape = float(np.clip(weibull.fit(np.maximum(tail, 0.01))[1], 3, 8)) if len(tail) > 2 else 4.0
    return least, np.array([(1 - least) / (-np.log(THRESHOLD)) ** (1 / shape), shape])


LEARNER = HeadLearner
