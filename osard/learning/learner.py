"""What every method's training is given, and what it gives back."""

import importlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from osard.backbone.network import Backbone
from osard.core.types import Arrays, Look
from osard.learning.augment import MOSTLY_QUIET
from osard.names import UNKNOWN
from osard.recognisers import model
from osard.recognisers.embedding import backbone_for
from osard.recognisers.recipe import METHODS, Recipe

STRANGER = -1
Progress = Callable[[str, int, int], None]  # what is being done, steps done, steps in all
Report = dict[str, dict[str, Any]]


def no_progress(doing: str, done: int, total: int) -> None:
    return


@dataclass(frozen=True)
class Take:
    """One playing of one clip, as the rows that a method learns from."""

    label: int  # STRANGER for a generated sound
    recording: int
    rows: NDArray[Any]


@dataclass(frozen=True)
class Dataset:
    labels: tuple[str, ...]
    takes: Sequence[Take]
    ignored: tuple[int, ...] = ()  # the labels that raise no alert, and so no false one

    def can_be_held_out(self) -> set[int]:
        """The labels with a second recording to learn from while one is held out."""
        counts = Counter(
            label for label, _ in {(take.label, take.recording) for take in self.takes}
        )
        return {label for label, count in counts.items() if count > 1}


@dataclass(frozen=True)
class Fitted:
    labels: tuple[str, ...]
    thresholds: tuple[float, ...]
    arrays: Arrays
    report: Mapping[str, Any]


class Learner(ABC):
    rate: int
    strangers: int  # generated sounds, which belong to no label
    shares = MOSTLY_QUIET

    def __init__(
        self, recipe: Recipe, backbone: Backbone | None, progress: Progress = no_progress
    ) -> None:
        self.recipe, self.progress = recipe, progress
        self.backbone = backbone_for(recipe, backbone)

    @abstractmethod
    def takes_per_clip(self, clips: int) -> int: ...

    @abstractmethod
    def encode(self, looks: list[Look]) -> NDArray[Any]: ...

    @abstractmethod
    def fit(self, data: Dataset, *, report: bool = True, calibrate: bool = True) -> Fitted:
        """Evaluation has no use for the report, nor for thresholds in a closed set."""

    def extend(self, previous: Fitted, data: Dataset, label: str) -> Fitted:
        """Add a label, or examples of one. `data` holds every label, the earlier ones first."""
        return self.fit(data)

    def recogniser(self, fitted: Fitted) -> model.Model:
        return model.build(
            self.recipe, fitted.labels, fitted.thresholds, fitted.arrays, self.backbone
        )


def learner_for(
    recipe: Recipe, backbone: Backbone | None, progress: Progress = no_progress
) -> Learner:
    module = importlib.import_module(f"osard.learning.{METHODS[recipe.method].learner}")
    learner: Learner = module.LEARNER(recipe, backbone, progress)
    return learner


def report_of(labels: Sequence[str], verdicts: Sequence[tuple[int, int | None]]) -> Report:
    """For each label, the shares of its held-out takes that got each label or none."""
    counts: dict[int, Counter[str]] = {}
    for truth, winner in verdicts:
        counts.setdefault(truth, Counter())[UNKNOWN if winner is None else labels[winner]] += 1
    return {
        labels[truth]: {
            name: round(count / heard.total(), 3) for name, count in heard.most_common()
        }
        for truth, heard in sorted(counts.items())
    }
