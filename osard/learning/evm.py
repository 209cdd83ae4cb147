"""Trains the extreme value machine (algorithm 7.1), and adds a class's extreme vectors to it."""

from functools import partial

import numpy as np

from osard.core.types import Arrays, Bools, Floats
from osard.learning.frame_learner import FrameLearner, Scorer, Settings
from osard.learning.frames import Frames, standardiser
from osard.recognisers import evm, weibull
from osard.recognisers.features import orders
from osard.recognisers.kernel import squared_distances

COVER = 0.5
LIFTER_ORDER = 4  # the coefficient that counts for half in a squared distance
PARTS = ("vectors", "scales", "shapes")


def set_cover(covers: Bools) -> list[int]:
    """Greedily, the fewest rows that between them cover every column."""
    covers = covers | np.eye(len(covers), dtype=bool)
    gains, uncovered, chosen = covers.sum(axis=1), np.ones(len(covers), bool), []
    while gains.max() > 0:
        chosen.append(int(gains.argmax()))
        newly = uncovered & covers[chosen[-1]]
        gains -= covers[:, newly].sum(axis=1)
        uncovered &= ~newly
    return chosen


def margins(arrays: Arrays, vectors: Floats, others: Floats) -> tuple[Floats, Floats]:
    """The scale and shape of each vector's Weibull, from its distances to the nearest others."""
    tail = min(int(arrays["tail"]), len(others))
    nearest = np.partition(squared_distances(vectors, others), tail - 1, axis=1)[:, :tail]
    return weibull.fit(float(arrays["margin"]) * np.sqrt(nearest))


def extreme_vectors(arrays: Arrays, frames: Frames, column: int) -> tuple[Floats, Floats, Floats]:
    rows = evm.directions(frames.rows, arrays)
    own = rows[frames.labels == column]
    scales, shapes = margins(arrays, own, rows[frames.labels != column])
    hazards = evm.log_hazards(squared_distances(own, own), scales, shapes)
    chosen = set_cover(np.log(-np.log(COVER)) >= hazards.T)
    return own[chosen], scales[chosen].astype(np.float32), shapes[chosen].astype(np.float32)


def _joined(classes: list[tuple[Floats, ...]]) -> dict[str, Floats]:
    starts = np.cumsum([0, *(len(parts[0]) for parts in classes[:-1])])
    return {"starts": starts} | {
        key: np.concatenate(parts)
        for key, parts in zip(PARTS, zip(*classes, strict=True), strict=True)
    }


class EvmLearner(FrameLearner):
    most_frames = 8000
    # The margin is the share of the distance to other classes. At the original EVM's half, no
    # frame of a new recording is included in anything.
    grid = ({"tail": 5, "margin": 1}, {"tail": 20, "margin": 1}, {"tail": 100, "margin": 0.9})
    room_grid = grid[-1:]

    def scorer(self, arrays: Arrays) -> Scorer:
        return partial(evm.knownness, arrays)

    def fit_frames(self, frames: Frames, settings: Settings) -> Arrays:
        arrays = standardiser(frames, self.recipe) | {
            key: np.array(value) for key, value in settings.items()
        }
        if not self.recipe.for_rooms:
            # Once standardised, the many high coefficients, which are mostly noise, drown the rest.
            arrays["deviation"] *= np.sqrt(1 + orders(self.recipe.features) / LIFTER_ORDER)
        return arrays | _joined(
            [extreme_vectors(arrays, frames, column) for column in range(frames.classes)]
        )

    def add_class(self, arrays: Arrays, frames: Frames, column: int) -> Arrays:
        # The earlier vectors stay. One that the new class comes closer to than any other draws in.
        newcomers = evm.directions(frames.rows[frames.labels == column], arrays)
        scales = np.minimum(
            arrays["scales"], margins(arrays, arrays["vectors"], newcomers)[0], dtype=np.float32
        )
        earlier = {**arrays, "scales": scales}
        classes = list(
            zip(*(np.split(earlier[key], arrays["starts"][1:]) for key in PARTS), strict=True)
        )
        classes[column : column + 1] = [extreme_vectors(arrays, frames, column)]
        return {**arrays, **_joined(classes)}


LEARNER = EvmLearner
