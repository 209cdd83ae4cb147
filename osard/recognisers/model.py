"""A model's arrays made into a scorer."""

import importlib
from collections.abc import Callable, Sequence

import numpy as np

from osard.backbone.network import Backbone
from osard.core.framing import HOP_SECONDS
from osard.core.scorer import Scorer, calibrated
from osard.core.tuned import BEFORE_SECONDS, LOOK_SECONDS
from osard.core.types import Arrays, Floats, Look
from osard.errors import UserError
from osard.recognisers.recipe import METHODS, Recipe
from osard.recognisers.signatures import Signatures


class Model(Scorer):
    hears_onsets = True

    def __init__(
        self, labels: Sequence[str], threshold: float, knownness: Callable[[Look], Floats]
    ) -> None:
        """Training chose `threshold` on the method's own scale."""
        self.labels, self._threshold, self._knownness = tuple(labels), threshold, knownness

    def score(self, look: Look) -> Floats:
        return calibrated(self._knownness(look), self._threshold)


def build(
    recipe: Recipe,
    labels: Sequence[str],
    thresholds: Sequence[float],
    arrays: Arrays,
    backbone: Backbone | None,
) -> Model:
    module = importlib.import_module(f"osard.recognisers.{METHODS[recipe.method].scorer}")
    knownness = module.load(recipe, arrays, backbone)
    if "column_labels" not in arrays:
        return Model(labels, thresholds[0], knownness)
    # A label may have several columns, one for each of its sounds, or none.
    owners, firsts = np.unique(arrays["column_labels"], return_index=True)
    return Model(
        [labels[owner] for owner in owners],
        thresholds[0],
        lambda look: np.maximum.reduceat(knownness(look), firsts, axis=1),
    )


def scorers_of(
    recipe: Recipe,
    labels: Sequence[str],
    thresholds: Sequence[float],
    arrays: Arrays,
    backbone: Backbone | None,
) -> tuple[Scorer, ...]:
    """Warmed up away from the audio path. A model that cannot score is refused."""
    scorers: list[Scorer] = []
    if len(arrays.get("column_labels", labels)):
        scorers.append(model := build(recipe, labels, thresholds, arrays, backbone))
        for stage in range(len(LOOK_SECONDS)):
            scores = model.score(trial_look(stage))
            if scores.shape[1] != len(model.labels) or not np.isfinite(scores).all():
                raise UserError("the model's arrays do not fit its labels")
    if "section_labels" in arrays:
        scorers.append(Signatures(labels, arrays))
    return tuple(scorers)


def trial_look(stage: int, rate: int = 16_000) -> Look:
    chirp = np.sin(np.arange(round(LOOK_SECONDS[stage] * rate), dtype=np.float32) ** 1.2) / 10
    active = np.ones(int(LOOK_SECONDS[stage] / HOP_SECONDS) - 4, bool)
    return Look(chirp, chirp[: int(BEFORE_SECONDS * rate)] / 100, rate, active, stage, final=False)
