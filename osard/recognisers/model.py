"""A model's arrays made into a recogniser, and two recognisers made into one."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from osard.backbone.network import Backbone
from osard.core.framing import HOP_SECONDS
from osard.core.segmenter import BEFORE_SECONDS, LOOK_SECONDS
from osard.core.types import Arrays, Floats, Look, Recogniser
from osard.errors import UserError
from osard.recognisers.recipe import METHODS, Recipe


@dataclass(eq=False)
class Model:
    labels: tuple[str, ...]
    thresholds: Floats
    scorer: Callable[[Look], Floats]

    def score(self, look: Look) -> Floats:
        return np.minimum(self.scorer(look), 0.999_999)  # so that a threshold of 1 accepts nothing


def build(
    recipe: Recipe,
    labels: Sequence[str],
    thresholds: Sequence[float],
    arrays: Arrays,
    backbone: Backbone | None,
) -> Model:
    module = importlib.import_module(f"osard.recognisers.{METHODS[recipe.method].scorer}")
    return Model(tuple(labels), np.array(thresholds), module.load(recipe, arrays, backbone))


def trial_look(stage: int, rate: int = 16_000) -> Look:
    chirp = np.sin(np.arange(round(LOOK_SECONDS[stage] * rate), dtype=np.float32) ** 1.2) / 10
    active = np.ones(int(LOOK_SECONDS[stage] / HOP_SECONDS) - 4, bool)
    return Look(chirp, chirp[: int(BEFORE_SECONDS * rate)] / 100, rate, active, stage, final=False)


def warm_up(model: Model) -> None:
    """Run every length of look once, away from the audio path, and refuse a model that cannot."""
    for stage in range(len(LOOK_SECONDS)):
        scores = model.score(trial_look(stage))
        if scores.shape[1] != len(model.labels) or not np.isfinite(scores).all():
            raise UserError("the model's arrays do not fit its labels")


def side_by_side(first: Recogniser | None, second: Recogniser | None) -> Recogniser | None:
    """A label that both know is heard when either model hears it."""
    if not first or not second:
        return first or second
    thresholds = dict(zip(second.labels, second.thresholds, strict=True)) | dict(
        zip(first.labels, first.thresholds, strict=True)
    )
    labels = tuple(thresholds)
    merged = np.array(list(thresholds.values()))

    def score(look: Look) -> Floats:
        scores = np.zeros((look.frames, len(labels)))
        for model in (first, second):
            columns = [labels.index(label) for label in model.labels]
            own = model.score(look)
            for column, threshold, values in zip(columns, model.thresholds, own.T, strict=True):
                shifted = np.interp(values, [0, threshold, 1], [0, merged[column], 1])
                scores[:, column] = np.maximum(scores[:, column], shifted)
        return scores

    return Model(labels, merged, score)
