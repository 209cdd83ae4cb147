"""Fits the head of `embedding` and `spectral`. Every held-out score comes from one matrix inverse."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from osard.core.scorer import DEFAULT_THRESHOLD
from osard.core.tuned import LOOK_SECONDS
from osard.core.types import Floats, Ints, Look
from osard.learning.augment import LIVED_IN
from osard.learning.blocks import EMBEDDING_SIZES, balanced_scale, blocks
from osard.learning.boundaries import everyday_tail, inclusion_curve, stricter_by
from osard.learning.learner import STRANGER, Dataset, Fitted, Learner, Take, report_of
from osard.learning.negatives import everyday_vectors, kinds_being_taught
from osard.recognisers.embedding import SPECTRAL_SIZE, embed
from osard.recognisers.everyday import HIDDEN
from osard.recognisers.head import features

TAKES_IN_ALL, MOST_TAKES_PER_CLIP = 1100, 32
RIDGE = 0.3
RANDOM_UNITS = 1536
CALIBRATION_STAGE = 2  # the longest look that every sound gets
MOST_ROWS_TO_CHOOSE_BY = 1200
# Weights of the spectral statistics and of the backbone's layers, from the middle to the last. The
# middle ones suit sounds that repeat closely; the late ones, a kind of sound from many sources.
BLENDS = ((1, 1, 1, 0.5, 0), (1, 1, 1, 1, 0.5), (0.3, 0.3, 1, 1, 1))

EVERYDAY_SHARES = (0.2, 0.04)  # of the hidden layer and of the kinds, against all other blocks


class HeadLearner(Learner):
    rate = 16_000
    strangers = 250
    shares = LIVED_IN

    def takes_per_clip(self, clips: int) -> int:
        return int(np.clip(np.ceil(TAKES_IN_ALL / clips), 1, MOST_TAKES_PER_CLIP))

    def encode(self, looks: list[Look]) -> NDArray[Any]:
        return np.array([embed(look, self.backbone) for look in looks], np.float16)

    def fit(self, data: Dataset, *, report: bool = True, calibrate: bool = True) -> Fitted:
        arrays: dict[str, NDArray[Any]] = {"everyday": np.array(True)}
        blend: Sequence[float] = (1,)
        sizes: Sequence[int] = (2 * RANDOM_UNITS,)
        signs = None
        if self.backbone:
            blend, sizes = _best_blend(data), EMBEDDING_SIZES
        else:
            choices = np.array([-1, 1], np.int8)
            arrays["signs"] = np.random.default_rng(0).choice(
                choices, (SPECTRAL_SIZE, RANDOM_UNITS)
            )
            signs = arrays["signs"].astype(np.float32)
        taught_kinds = kinds_being_taught(*_rows(_reaching(data, 1), 1), data.ignored)
        stages: dict[str, list[Floats]] = defaultdict(list)
        tails = []
        for stage in range(len(LOOK_SECONDS)):
            takes = _reaching(data, stage)
            vectors, truth = _rows(takes, stage)
            everyday = everyday_vectors(stage, vectors.shape[1], taught_kinds)
            if signs is not None:
                stages["raw_mean"].append(vectors.mean(axis=0))
                stages["raw_deviation"].append(vectors.std(axis=0) + 1e-3)
            vectors = features(
                np.concatenate([vectors, everyday]), arrays | _stacked(stages), stage, signs
            )
            stages["mean"].append(vectors[: len(takes)].mean(axis=0))
            vectors -= stages["mean"][-1]
            with_traits = (*sizes, HIDDEN, vectors.shape[1] - sum(sizes) - HIDDEN)
            shares = (*blend, *(share * sum(blend) for share in EVERYDAY_SHARES))
            stages["scale"].append(balanced_scale(vectors[: len(takes)], with_traits, shares))
            vectors *= stages["scale"][-1]
            vectors /= np.sqrt(np.einsum("nd,nd->n", vectors, vectors))[:, None]
            ridge = _Ridge(
                vectors @ vectors.T, np.r_[truth, [STRANGER] * len(everyday)], len(data.labels)
            )
            stages["weights"].append(ridge.duals.T @ vectors)
            stages["bias"].append(ridge.duals.sum(axis=0))
            tails.append(everyday_tail(ridge.each_left_out()[len(takes) :]))
            if stage == CALIBRATION_STAGE:
                tested = np.flatnonzero(np.isin(truth, list(data.can_be_held_out() - {STRANGER})))
                held_out, held_truth = ridge.held_out(_recordings(takes))[tested], truth[tested]
            self.progress("fitting", stage + 1, len(LOOK_SECONDS))
        least, arrays["tail"] = inclusion_curve(held_out, held_truth, len(data.labels))
        # A label that everyday sounds come close to must be matched more closely.
        stricter = stricter_by(data, np.array(tails), held_out, held_truth, least)
        stages["bias"] = list(stages["bias"] - stricter)
        verdicts = [
            (label, row.argmax() if row.max() >= least else None)
            for row, label in zip(held_out - stricter[CALIBRATION_STAGE], held_truth, strict=True)
        ]
        arrays |= _stacked(stages)
        thresholds = (DEFAULT_THRESHOLD,) * len(data.labels)
        return Fitted(data.labels, thresholds, arrays, report_of(data.labels, verdicts))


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

    def each_left_out(self) -> Floats:
        return np.asarray(self._targets - self.duals / self._inverse_below.diagonal()[:, None])

    def held_out(self, groups: Ints) -> Floats:
        """What each group's rows would score had the group been left out. Group -1 is skipped."""
        scores = self._targets.copy()
        for group in np.unique(groups[groups >= 0]):
            rows = np.flatnonzero(groups == group)
            block = self._inverse_below[np.ix_(rows, rows)]
            scores[rows] -= np.linalg.solve(block + np.tril(block, -1).T, self.duals[rows])
        return np.asarray(scores)


def _stacked(stages: dict[str, list[Floats]]) -> dict[str, Floats]:
    return {key: np.array(values, np.float32) for key, values in stages.items()}


def _reaching(data: Dataset, stage: int) -> list[Take]:
    """The takes that lasted long enough to get this look."""
    return [take for take in data.takes if len(take.rows) > stage]


def _rows(takes: Sequence[Take], stage: int) -> tuple[Floats, Ints]:
    vectors = np.array([take.rows[stage] for take in takes], np.float32)
    return vectors, np.array([take.label for take in takes])


def _recordings(takes: Sequence[Take]) -> Ints:
    return np.array([-1 if take.label == STRANGER else take.recording for take in takes])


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
    vectors, truth = _rows(takes, CALIBRATION_STAGE)
    vectors -= vectors.mean(axis=0)
    vectors *= balanced_scale(vectors)
    products = [vectors[:, block] @ vectors[:, block].T for block in blocks(EMBEDDING_SIZES)]
    taught = truth != STRANGER

    def merit(blend: Sequence[float]) -> float:
        gram = np.tensordot(np.array(blend, np.float32), products, 1)
        lengths = np.sqrt(np.diag(gram))
        ridge = _Ridge(gram / lengths / lengths[:, None], truth, len(data.labels))
        known, strange = ridge.held_out(_recordings(takes))[taught], ridge.held_out(truth)[taught]
        right = np.where(known.argmax(axis=1) == truth[taught], known.max(axis=1), -1)
        return float(np.searchsorted(np.sort(strange.max(axis=1)), right).mean())

    return max(BLENDS, key=merit)


LEARNER = HeadLearner
