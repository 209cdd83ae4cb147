"""The papers' experiments on isolated clips.

A model sees the training folds of the known classes and nothing else: its parameters and
thresholds come from inside `Learner.fit`, as they do for `osard train`. The one exception is
`with_unknowns_in_view`, the thesis's protocol.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from osard.core.scorer import DEFAULT_THRESHOLD, calibrated
from osard.core.types import Floats, Look
from osard.core.vote import vote
from osard.evaluation.metrics import Figures, Outcomes, figures_of, mean_of, over_draws
from osard.evaluation.splits import ClassDraw, Split, cast_of, openness
from osard.learning.learner import STRANGER, Fitted, Learner, Progress
from osard.learning.takes import Takes
from osard.learning.thresholds import best_threshold
from osard.names import UNKNOWN
from osard.storage.models import ClipEntry, ModelStore

SWEEP = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
FIRST_CLASSES = 4


@dataclass(frozen=True)
class Tested:
    """One held-out clip, scored frame by frame."""

    label: str
    columns: tuple[str, ...]
    scores: Floats
    fold: int = 0


def with_unknowns_in_view(tested: Sequence[Tested]) -> list[Tested]:
    """Section 5.4.4: each fold's threshold is tuned on the other folds' clips of every class."""
    thresholds = {
        fold: best_threshold(
            [
                (c.columns.index(c.label) if c.label in c.columns else STRANGER, c.scores)
                for c in tested
                if c.fold != fold
            ]
        )
        for fold in {clip.fold for clip in tested}
    }
    return [replace(c, scores=calibrated(c.scores, thresholds[c.fold])) for c in tested]


def judge(
    tested: Sequence[Tested], class_draw: ClassDraw, threshold: float = DEFAULT_THRESHOLD
) -> tuple[Outcomes, Outcomes]:
    """Events and frames. In a closed set nothing is rejected."""
    if not class_draw.openness:
        threshold = 0.0
    events, frames = [], []
    for clip in tested:
        if clip.label not in (*class_draw.known, *class_draw.unknown):
            continue
        truth = clip.label if clip.label in class_draw.targets else UNKNOWN
        is_target = np.isin(clip.columns, class_draw.targets)
        names = np.array([*np.where(is_target, clip.columns, UNKNOWN), UNKNOWN])
        limits = np.full(len(clip.columns), threshold)
        best, knownness = clip.scores.argmax(axis=1), clip.scores[:, is_target].max(axis=1)
        said = names[np.where(clip.scores.max(axis=1) >= limits[best], best, -1)]
        frames.append(Outcomes(np.full(len(said), truth), said, knownness))
        result = vote(clip.scores, limits)
        winner = (
            result.winner
            if result.winner is not None
            else -1
            if class_draw.openness
            else int(result.scores.argmax())
        )
        events.append(
            Outcomes(
                np.array([truth]), names[[winner]], result.scores[is_target].max(keepdims=True)
            )
        )
    return Outcomes.joined(events), Outcomes.joined(frames)


def summary(runs: Sequence[tuple[ClassDraw, Sequence[Tested]]]) -> Figures:
    """Folds are pooled, and draws of the classes are averaged."""
    figures = [
        [figures_of(outcomes) for outcomes in judge(tested, class_draw)]
        for class_draw, tested in runs
    ]
    class_draw = runs[0][0]
    return {
        "targets": len(class_draw.targets),
        "known": len(class_draw.known),
        "unknown": len(class_draw.unknown),
        "openness": round(class_draw.openness, 3),
        **over_draws([event for event, _ in figures]),
        "frame": mean_of([frame for _, frame in figures]),
    }


def sweep(runs: Sequence[tuple[ClassDraw, Sequence[Tested]]]) -> list[Figures]:
    """Section 5.5.4: the same models, tested with more unknown classes and fewer targets."""
    known, unknown = len(runs[0][0].known), len(runs[0][0].unknown)
    choices = [(targets, added) for targets in range(known, 0, -1) for added in range(unknown + 1)]

    def nearest(aim: float) -> tuple[int, int]:
        return min(
            choices, key=lambda c: abs(openness(c[0], known, c[1]) - aim) + 0.02 * (known - c[0])
        )

    return [
        summary(
            [
                (cast_of([*class_draw.known, *class_draw.unknown], known, added, targets), tested)
                for class_draw, tested in runs
            ]
        )
        for targets, added in dict.fromkeys(map(nearest, SWEEP))
    ]


class Bench:
    def __init__(
        self, learner: Learner, store: ModelStore, splits: Sequence[Split], progress: Progress
    ) -> None:
        self._learner, self._splits, self._progress = learner, splits, progress
        self._takes = Takes(learner, store)
        self._looks: dict[str, list[Look]] = {}

    def cross_validate(
        self, class_draws: Sequence[ClassDraw]
    ) -> list[tuple[ClassDraw, list[Tested]]]:
        runs: list[tuple[ClassDraw, list[Tested]]] = [
            (class_draw, []) for class_draw in class_draws
        ]
        jobs = [
            (class_draw, tested, split) for class_draw, tested in runs for split in self._splits
        ]
        for done, (class_draw, tested, (training, test)) in enumerate(jobs):
            self._progress("folds", done, len(jobs))
            data = self._takes.dataset(_of(training, class_draw.known))
            fitted = self._learner.fit(data, report=False, calibrate=bool(class_draw.openness))
            clips = _of(test, [*class_draw.known, *class_draw.unknown])
            fold = done % len(self._splits)
            tested += [replace(clip, fold=fold) for clip in self._test(fitted, clips)]
        self._progress("folds", len(jobs), len(jobs))
        return runs

    def incremental(self, order: Sequence[str]) -> Figures:
        """Sections 6.4.4 and 6.5.1: classes are added in turn; two more, or all others, are unknown."""
        first = min(FIRST_CLASSES, len(order) - 1)
        sizes = range(first, len(order) + 1)
        tested: dict[int, list[Tested]] = {size: [] for size in sizes}
        at_once: list[Tested] = []
        seconds = {size: np.zeros(2) for size in sizes[1:]}
        for number, (training, test) in enumerate(self._splits):
            fitted = self._learner.fit(self._takes.dataset(_of(training, order[:first])))
            for size in sizes:
                self._progress(
                    "steps", number * len(sizes) + size - first, len(self._splits) * len(sizes)
                )
                if size > first:
                    data = self._takes.dataset(_of(training, order[:size]))
                    began = time.perf_counter()
                    fitted = self._learner.extend(fitted, data, order[size - 1])
                    if not number:  # retraining at every step is timed in one fold only
                        extended = time.perf_counter()
                        self._learner.fit(data)
                        seconds[size] += extended - began, time.perf_counter() - extended
                tested[size] += self._test(fitted, test)
            at_once += self._test(self._learner.fit(data, report=False, calibrate=False), test)
        self._progress("steps", 1, 1)
        steps: list[Figures] = []
        for size in sizes:
            closed, opened = (
                cast_of(order, size, 0),
                cast_of(order, size, min(2, len(order) - size)),
            )
            step: dict[str, Any] = {"classes": size, "closed": summary([(closed, tested[size])])}
            widest = cast_of(order, size, len(order) - size)
            for key, class_draw in (("open", opened), ("open_to_all", widest)):
                step[key] = summary([(class_draw, tested[size])]) if class_draw.unknown else None
            step["seconds"], step["retraining_seconds"] = (
                seconds[size].round(2).tolist() if size > first else (None, None)
            )
            steps.append(step)
        return summary([(closed, tested[size])]) | {
            "steps": steps,
            "all_at_once": summary([(closed, at_once)]),
        }

    def _test(self, fitted: Fitted, clips: Sequence[ClipEntry]) -> list[Tested]:
        recogniser = self._learner.recogniser(fitted)
        tested = []
        for clip in clips:
            if clip.id not in self._looks:
                self._looks[clip.id] = self._takes.as_recorded(clip)
            # A clip in which the VAD hears nothing counts as rejected.
            scores = [recogniser.score(look) for look in self._looks[clip.id]] or [
                np.zeros((1, len(fitted.labels)))
            ]
            tested.append(Tested(clip.label, fitted.labels, np.concatenate(scores)))
        return tested


def _of(clips: Sequence[ClipEntry], labels: Sequence[str]) -> list[ClipEntry]:
    return [clip for label in labels for clip in clips if clip.label == label]
