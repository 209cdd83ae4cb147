"""Training that the frame-by-frame methods share: search, cross-validation and calibration."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osard.backbone.network import Backbone
from osard.core.framing import FRAME_RATE
from osard.core.tuned import SCAN_STAGE
from osard.core.types import Arrays, Floats, Ints, Look
from osard.core.vote import vote
from osard.learning.augment import Shares
from osard.learning.blocks import blocks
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
from osard.learning.negatives import everyday_vectors, kinds_being_taught
from osard.learning.projection import block_sizes, projection
from osard.recognisers.context import room_features, with_traits
from osard.recognisers.embedding import SPECTRAL_SIZE
from osard.recognisers.features import frame_features
from osard.recognisers.recipe import Recipe

FOLDS = 3
FEWEST_LABELS = 4  # with fewer, training afresh is quick and calibrates better
SEARCH_FRAMES = 3000
SCORED_FRAMES = 40  # of each held-out take
UNCALIBRATED_THRESHOLD, MOST_AFFORDABLE = 0.3, 0.8
ROOM_TAKES, MOST_ROOM_TAKES_PER_CLIP = 900, 24
Settings = Mapping[str, float]
Scorer = Callable[[Floats], Floats]
Scored = list[tuple[int, Floats]]  # each take's true column, or STRANGER, and its frames' scores


@dataclass(frozen=True)
class Frames:
    rows: Floats
    labels: Ints
    recordings: Ints  # under 0 for the mean of an everyday kind
    classes: int

    def __getitem__(self, chosen: Any) -> "Frames":
        return Frames(self.rows[chosen], self.labels[chosen], self.recordings[chosen], self.classes)


def evenly(rows: NDArray[Any], most: int) -> NDArray[Any]:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def sample(takes: Sequence[Take], columns: Sequence[int], most: int) -> Frames:
    """An equal share for each label and, within it, for each take. Labels become column numbers."""
    counts = np.bincount([take.label + 1 for take in takes])
    share = max(most // int(np.count_nonzero(counts)), 100)
    rows = [evenly(take.rows, -(-share // counts[take.label + 1])) for take in takes]
    labels = [STRANGER if take.label == STRANGER else columns.index(take.label) for take in takes]
    sizes = [len(part) for part in rows]
    recordings = np.repeat([take.recording for take in takes], sizes)
    return Frames(
        np.concatenate(rows, dtype=np.float32), np.repeat(labels, sizes), recordings, len(columns)
    )


def with_everyday(frames: Frames) -> Frames:
    """The shipped means of everyday kinds join the strangers, less those that are being taught."""
    own, statistics, *_ = blocks(block_sizes(frames.rows.shape[1]))
    taught = frames[frames.labels != STRANGER]
    kinds = kinds_being_taught(taught.rows[:, statistics], taught.labels, ())
    means = np.concatenate(
        [everyday_vectors(stage, SPECTRAL_SIZE, kinds) for stage in range(SCAN_STAGE + 1)]
    )
    # A mean has no frames. With borrowed ones, it is a stranger whatever its frames are like.
    borrowed = np.random.default_rng(0).choice(frames.rows[:, own], len(means))
    return Frames(
        np.concatenate([frames.rows, np.hstack([borrowed, with_traits(means)])], dtype=np.float32),
        np.r_[frames.labels, [STRANGER] * len(means)],
        np.r_[frames.recordings, -1 - np.arange(len(means))],
        frames.classes,
    )


def fold_numbers(
    labels: Sequence[int] | Ints, recordings: Sequence[int] | Ints, folds: int
) -> Ints:
    """Each label's recordings dealt out in turn. A label's only recording gets -1: never held out."""
    pairs = sorted(set(zip(labels, recordings, strict=True)))
    counts = np.bincount([label + 1 for label, _ in pairs])
    fold_of = {recording: -1 for label, recording in pairs if counts[label + 1] == 1}
    for turn, (_, recording) in enumerate(pairs):
        fold_of.setdefault(recording, turn % folds)
    numbers = np.array([fold_of[recording] for recording in recordings])
    for label in set(labels):  # recordings that hold several labels may all have met in one fold
        own = np.asarray(labels) == label
        if len(set(numbers[own])) == 1:
            numbers[np.isin(recordings, np.asarray(recordings)[own])] = -1
    return numbers


def macro_f1(truth: Ints, verdicts: Ints) -> float:
    classes = np.unique(truth)[:, None]
    is_true, is_said = truth == classes, verdicts == classes
    return float(
        (2 * (is_true & is_said).sum(axis=1) / (is_true.sum(axis=1) + is_said.sum(axis=1))).mean()
    )


def verdict(scores: Floats, threshold: float) -> int | None:
    return vote(scores, np.full(scores.shape[1], threshold)).winner


def good_thresholds(scored: Scored, within: float) -> Floats:
    """Those whose macro F1 over events is near the best, unknown being a class."""
    truth = np.array([label for label, _ in scored])
    if STRANGER not in truth or (truth == STRANGER).all():
        return np.array([UNCALIBRATED_THRESHOLD])
    candidates = np.linspace(0.05, 0.95, 31)
    merits = []
    for threshold in candidates:
        winners = (verdict(scores, threshold) for _, scores in scored)
        merits.append(
            macro_f1(
                truth, np.array([STRANGER if winner is None else winner for winner in winners])
            )
        )
    smooth = np.convolve(np.pad(merits, 2, "edge"), np.array([1, 2, 3, 2, 1]) / 9, "valid")
    return np.asarray(candidates[smooth >= smooth.max() - within])


def best_threshold(scored: Scored) -> float:
    return float(np.median(good_thresholds(scored, 0.01)))


def room_threshold(scored: Scored, share: float) -> float:
    """As strict as the known sounds can afford, and at least this share of their usual score.

    A room gives a stranger several looks, any of which may name it. It also holds strangers that
    are far more like a label than the other labels are, which leaving labels out cannot show.
    """
    known = [np.median(scores[:, label]) for label, scores in scored if label != STRANGER]
    affordable = min(share * float(np.median(known or np.zeros(1))), MOST_AFFORDABLE)
    return max(float(good_thresholds(scored, 0.02).max()), affordable)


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
        each = [room_features(look, self.recipe) for look in looks]
        pairs = [r[[len(r) // 4, -1 - len(r) // 4]] if len(r) else r for r in each]
        return np.concatenate(pairs, dtype=np.float16)

    def training_frames(self, takes: Sequence[Take], columns: Sequence[int], most: int) -> Frames:
        frames = sample(takes, columns, most)
        return with_everyday(frames) if self.recipe.for_rooms else frames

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


def standardiser(frames: Frames, recipe: Recipe) -> dict[str, Floats]:
    if recipe.for_rooms:
        heard = frames[frames.recordings >= 0]
        mean = heard.rows.mean(axis=0)
        sounds = np.where(heard.labels == STRANGER, -1 - heard.recordings, heard.labels)
        return {"mean": mean, "projection": projection(heard.rows - mean, sounds)}
    return {
        "mean": frames.rows.mean(axis=0),
        "deviation": frames.rows.std(axis=0) + np.float32(1e-6),
    }


def held_out_values(
    frames: Frames, fit_and_score: Callable[[Ints, Ints], Floats], in_sample: Floats
) -> Floats:
    """Each frame's values from a fit to the other half of the recordings, where there is one."""
    values, halves = in_sample.copy(), fold_numbers(frames.labels, frames.recordings, 2)
    for half in (0, 1):
        if (halves == half).any():
            values[halves == half] = fit_and_score(
                np.flatnonzero(halves != half), np.flatnonzero(halves == half)
            )
    return values
