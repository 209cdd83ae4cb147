"""Training that the frame-by-frame methods share: search, cross-validation and calibration."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osard.backbone.network import Backbone
from osard.core.framing import FRAME_RATE
from osard.core.types import Arrays, Floats, Look
from osard.learning.augment import Shares
from osard.learning.frames import Frames, evenly, fold_numbers, sample, with_everyday
from osard.learning.learner import (
    STRANGER,
    Dataset,
    Fitted,
    Learner,
    Progress,
    Take,
    no_progress,
    report_of,
)
from osard.learning.thresholds import Scored, best_threshold, room_threshold, verdict
from osard.recognisers.context import room_features
from osard.recognisers.features import frame_features
from osard.recognisers.recipe import Recipe

FOLDS = 3
FEWEST_LABELS = 4  # with fewer, training afresh is quick and calibrates better
SEARCH_FRAMES = 3000
SCORED_FRAMES = 40  # of each held-out take
ROOM_TAKES, MOST_ROOM_TAKES_PER_CLIP = 900, 24
Settings = Mapping[str, float]
Scorer = Callable[[Floats], Floats]


class FrameLearner(Learner):
    rate = FRAME_RATE
    strangers = 150
    most_frames = most_room_frames = 4500
    rounds = (
        6  # of leaving labels out; the fewer that go at once, the more the rest score as they will
    )
    grid: Sequence[Settings] = ({},)
    room_grid: Sequence[Settings] = ({},)
    share_of_usual_score = 0.8

    def __init__(
        self, recipe: Recipe, backbone: Backbone | None, progress: Progress = no_progress
    ) -> None:
        super().__init__(recipe, backbone, progress)
        if recipe.for_rooms:
            self.rate, self.strangers, self.shares = 16_000, 250, Shares(busy=0.25, camera=0.15)
            self.grid, self.most_frames = self.room_grid, self.most_room_frames

    @abstractmethod
    def fit_frames(self, frames: Frames, settings: Settings) -> Arrays: ...

    @abstractmethod
    def scorer(self, arrays: Arrays) -> Scorer: ...

    def add_class(self, arrays: Arrays, frames: Frames, column: int) -> Arrays | None:
        """The arrays with one class added or replaced; None if the method cannot do that."""
        return None

    def takes_per_clip(self, clips: int) -> int:
        if self.recipe.for_rooms and self.recipe.augment:
            return int(np.clip(ROOM_TAKES // clips, 3, MOST_ROOM_TAKES_PER_CLIP))
        return int(np.clip(120 // clips, 4 if self.recipe.augment else 2, 8))

    def encode(self, looks: list[Look]) -> NDArray[Any]:
        if not self.recipe.for_rooms:
            return frame_features(looks[-1], self.recipe)
        # The frames of one look share most of their row, so an early and a late one are enough.
        each = [room_features(look, self.recipe, self.backbone) for look in looks]
        pairs = [r[[len(r) // 4, -1 - len(r) // 4]] if len(r) else r for r in each]
        return np.concatenate(pairs, dtype=np.float16)

    def training_frames(self, takes: Sequence[Take], columns: Sequence[int], most: int) -> Frames:
        frames = sample(takes, columns, most)
        return with_everyday(frames, bool(self.backbone)) if self.recipe.for_rooms else frames

    def fit(self, data: Dataset, *, report: bool = True, calibrate: bool = True) -> Fitted:
        columns = range(len(data.labels))
        few = calibrate and len(columns) <= FEWEST_LABELS + 1
        report = report or few
        steps = iter(range(1, 100))
        total = len(self.grid) * (len(self.grid) > 1) + FOLDS * report + self.rounds * calibrate + 1

        def trial(fold: int, leave_out: bool, settings: Settings, most: int) -> Scored:
            scored = self._held_out(
                data,
                fold,
                leave_out,
                lambda takes, kept: self.fit_frames(
                    self.training_frames(takes, kept, most), settings
                ),
            )
            self.progress("fitting", next(steps), total)
            return scored

        settings = self.grid[0]
        if len(self.grid) > 1:
            settings = max(
                self.grid, key=lambda tried: _frame_merit(trial(0, calibrate, tried, SEARCH_FRAMES))
            )
        most = self.most_frames * (FOLDS - 1) // FOLDS
        strange = [
            take
            for fold in range(self.rounds * calibrate)
            for take in trial(fold, True, settings, most)
        ]
        tested = [
            take for fold in range(FOLDS * report) for take in trial(fold, False, settings, most)
        ]
        if few:  # a model that has lost some of so few labels scores the rest on another scale
            known = [take for take in tested if take[0] != STRANGER]
            strange = [take for take in strange if take[0] == STRANGER] + FOLDS * known
        if self.recipe.for_rooms:
            threshold = room_threshold(strange, self.share_of_usual_score)
        else:
            threshold = best_threshold(strange)
        arrays = self.fit_frames(
            self.training_frames(data.takes, columns, self.most_frames), settings
        )
        self.progress("fitting", total, total)
        verdicts = [
            (label, verdict(scores, threshold)) for label, scores in tested if label != STRANGER
        ]
        return Fitted(
            data.labels, (threshold,) * len(columns), arrays, report_of(data.labels, verdicts)
        )

    def extend(self, previous: Fitted, data: Dataset, label: str) -> Fitted:
        column, columns = data.labels.index(label), range(len(data.labels))
        if self.recipe.increment == "retrain" or len(previous.labels) < FEWEST_LABELS:
            return self.fit(data)

        def add(takes: Sequence[Take], kept: Sequence[int]) -> Arrays | None:
            return self.add_class(
                previous.arrays, self.training_frames(takes, kept, self.most_frames), column
            )

        if (arrays := add(data.takes, columns)) is None:
            return self.fit(data)
        # The earlier classifiers have seen all of their own clips, so only this label can be tested.
        tested = [
            take
            for fold in range(FOLDS)
            for take in self._held_out(data, fold, False, add, only={column})
        ]
        threshold = previous.thresholds[0]
        report = report_of(
            data.labels, [(column, verdict(scores, threshold)) for _, scores in tested]
        )
        return replace(
            previous,
            labels=data.labels,
            thresholds=(threshold,) * len(columns),
            arrays=arrays,
            report={**previous.report, **report},
        )

    def _held_out(
        self,
        data: Dataset,
        fold: int,
        leave_out: bool,
        fit: Callable[[Sequence[Take], Sequence[int]], Arrays | None],
        only: Collection[int] | None = None,
    ) -> Scored:
        """Scores of one fold's recordings. With `leave_out`, some labels are not taught at all."""
        labels = len(data.labels)
        folds = fold_numbers(
            [take.label for take in data.takes], [take.recording for take in data.takes], FOLDS
        )
        left_out = (
            set(range(fold % labels, labels, self.rounds)) if leave_out and labels > 1 else set()
        )
        fold %= FOLDS
        kept = [label for label in range(labels) if label not in left_out]
        pairs = list(zip(data.takes, folds, strict=True))
        training = [take for take, number in pairs if number != fold and take.label not in left_out]
        seen = {take.recording for take in training}
        tested = [
            take
            for take, number in pairs
            if (number == fold or take.label in left_out)
            and take.recording not in seen
            and (take.label in only if only else take.label != STRANGER or not left_out)
        ]
        if not tested or (arrays := fit(training, kept)) is None:
            return []
        score = self.scorer(arrays)
        return [
            (
                take.label if take.label in kept else STRANGER,
                _widen(score(evenly(take.rows, SCORED_FRAMES)), kept, labels),
            )
            for take in tested
        ]


def _widen(scores: Floats, columns: Sequence[int], labels: int) -> Floats:
    wide = np.zeros((len(scores), labels))
    wide[:, columns] = scores
    return wide


def _frame_merit(scored: Scored) -> float:
    """How often a frame is named rightly and outscores a stranger's. Frames are steadier than events."""
    known = [
        np.where(scores.argmax(axis=1) == label, scores.max(axis=1), -1)
        for label, scores in scored
        if label != STRANGER
    ]
    strange = np.sort(
        np.concatenate(
            [np.zeros(1), *(scores.max(axis=1) for label, scores in scored if label == STRANGER)]
        )
    )
    return float(np.mean([np.searchsorted(strange, peaks).mean() for peaks in known] or [0]))
