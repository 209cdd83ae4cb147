"""Scores to verdicts: a vote on each look at a sound, and on each label in a window.

Invariants:
- A sound gets one verdict that may open an event: a taught label, or `unknown` at its last look.
- After that it is scored only while that label's event is open, and only to keep it going.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from osard.core import tuned
from osard.core.framing import grid_hop
from osard.core.scorer import DetectorConfig, Role
from osard.core.segmenter import Due, Segmenter, Sound
from osard.core.spectra import Window
from osard.core.tracker import Tracker
from osard.core.types import Floats, Look
from osard.core.verdict import Strength, Verdict
from osard.core.vote import stricter, vote
from osard.names import UNKNOWN, is_ignored


class Progress(Enum):
    UNHEARD = auto()  # no look at it has been scored
    PROMISING = auto()  # it came near a taught label, so the next look is worth its cost
    UNPROMISING = auto()  # only its last look will be scored
    NAMED = auto()
    SETTLED = auto()


UNDECIDED = (Progress.UNHEARD, Progress.PROMISING)


@dataclass
class _Case:
    progress: Progress = Progress.UNHEARD
    label: str = UNKNOWN
    scores: dict[str, float] = field(default_factory=dict)
    reason: str = "nothing has been taught"


class Judge:
    def __init__(self, segmenter: Segmenter, tracker: Tracker, config: DetectorConfig) -> None:
        self._segmenter, self._tracker = segmenter, tracker
        self._cases: dict[Sound, _Case] = {}
        self.configure(config)

    def configure(self, config: DetectorConfig) -> None:
        self._config = config
        self._taught = [s for s in config.scorers if s.hears_onsets and s.role == Role.TAUGHT]
        self._labels = list(dict.fromkeys(label for s in self._taught for label in s.labels))
        self._columns = [[self._labels.index(label) for label in s.labels] for s in self._taught]
        self._thresholds = np.array([config.threshold(label) for label in self._labels])

    def begin(self, sound: Sound) -> None:
        self._cases[sound] = _Case()

    def sounds(self, *progress: Progress) -> list[Sound]:
        """Those that a taught label may yet be given to, or may have been."""
        cases = self._cases.items() if self._taught else ()
        return [sound for sound, case in cases if case.progress in progress]

    def forget_finished(self) -> None:
        self._cases = {s: case for s, case in self._cases.items() if s.open or s.scheduled}

    def examine(self, due: Due) -> Iterator[Verdict]:
        case = self._cases[due.sound]
        if case.progress == Progress.NAMED:
            yield from self._follow(due, case)
        elif case.progress == Progress.SETTLED:
            return
        elif due.final or (due.stage is not None and self._taught and case.progress in UNDECIDED):
            yield from self._decide(due, case)

    def hear(self, window: Window) -> list[Verdict] | None:
        """None if no scorer has anything to say."""
        heard = [
            (scorer, scores)
            for scorer in self._config.scorers
            if scorer.hears_windows and (scores := scorer.score_window(window)) is not None
        ]
        verdicts = [
            verdict
            for scorer, scores in heard
            for column in np.flatnonzero(scores.any(axis=0))
            if (
                verdict := self._poll(window, scorer.labels[column], scorer.role, scores[:, column])
            )
        ]
        return verdicts if heard else None

    def reconsider(self, unknown: Verdict) -> Iterator[Verdict]:
        """What the scorers of unnamed sounds say of one that has been raised as `unknown`."""
        assert unknown.look and unknown.sound
        for scorer in (s for s in self._config.scorers if s.role == Role.UNNAMED):
            [label] = scorer.labels
            result = vote(scorer.score(unknown.look), np.array([self._config.threshold(label)]))
            if result.winner is not None and not unknown.sound.is_faint:
                score = result.confidence
                yield replace(
                    unknown, label=label, confidence=score, scores={label: score}, reason=None
                )

    def _poll(self, window: Window, label: str, role: Role, scores: Floats) -> Verdict | None:
        sounding, threshold = np.flatnonzero(scores), self._config.threshold(label)
        result = vote(scores[sounding, None], np.array([threshold]))
        score = float(result.scores[0])
        if len(sounding) < tuned.MIN_FRAMES or score < tuned.HINT_SHARE * threshold:
            return None
        hop = grid_hop(self._segmenter.rate)
        start, end = window.end - hop * (len(scores) - sounding[[0, -1]] - [0, 1])
        strength = Strength.NAMING
        if result.winner is None:
            supports = score >= tuned.WINDOW_HINT_SHARE * threshold
            strength = Strength.HINT if supports else Strength.PROMISE
        return Verdict(label, role, strength, max(int(start), 0), int(end), score, {label: score})

    def _scores(self, look: Look) -> Floats:
        """A label that two models know is heard when either hears it."""
        scores = np.zeros((look.frames, len(self._labels)))
        for scorer, columns in zip(self._taught, self._columns, strict=True):
            scores[:, columns] = np.maximum(scores[:, columns], scorer.score(look))
        return scores

    def _follow(self, due: Due, case: _Case) -> Iterator[Verdict]:
        sound, supported_until = due.sound, self._tracker.end_of(case.label)
        end = self._segmenter.end_with_next_notes(sound)
        if supported_until is None or case.label not in self._labels:
            case.progress = Progress.SETTLED
        elif (
            end > supported_until and (look := self._segmenter.look(due)).frames >= tuned.MIN_FRAMES
        ):
            column = self._labels.index(case.label)
            case.scores = {case.label: float(self._scores(look)[:, column].mean())}
            if case.scores[case.label] >= tuned.HINT_SHARE * self._thresholds[column]:
                yield replace(self._verdict(case.label, Strength.HINT, sound, case), end=end)

    def _decide(self, due: Due, case: _Case) -> Iterator[Verdict]:
        sound, look = due.sound, self._segmenter.look(due)
        heard = look.frames >= tuned.MIN_FRAMES
        if heard and self._taught:
            yield from self._vote_on(sound, look, case)
        if not due.final or case.progress == Progress.NAMED:
            return
        case.progress = Progress.SETTLED
        if heard:
            confidence = 1 - max(case.scores.values(), default=0)
            yield Verdict(
                UNKNOWN,
                Role.UNNAMED,
                Strength.NAMING,
                sound.start,
                sound.end,
                confidence,
                case.scores,
                sound,
                look,
                case.reason,
            )

    def _vote_on(self, sound: Sound, look: Look, case: _Case) -> Iterator[Verdict]:
        result = vote(self._scores(look), self._thresholds)
        case.scores = dict(zip(self._labels, result.scores.tolist(), strict=True))
        column = int(result.scores.argmax()) if result.winner is None else result.winner
        label, threshold = self._labels[column], float(self._thresholds[column])
        needed = stricter(
            threshold, tuned.FOLLOWER_CAUTION * self._tracker.interrupts(sound, label)
        )
        if result.winner is None:
            case.reason = (
                f"{label} scored {case.scores[label]:.2f}, under its threshold of {threshold:.2f}"
                if case.scores[label] < threshold
                else "no label had most of the frames"
            )
        elif sound.is_faint and not is_ignored(label):
            case.reason = f"too faint for these surroundings to be trusted as {label}"
        elif result.confidence < needed and not is_ignored(label):
            case.reason = (
                f"{label} scored {result.confidence:.2f}; so soon after another sound it "
                f"needs {needed:.2f}"
            )
        elif look.final or result.is_clear(threshold, tuned.EARLY_CAUTION[look.stage or 0]):
            case.progress, case.label = Progress.NAMED, label
            yield self._verdict(label, Strength.NAMING, sound, case, result.confidence)
            return
        if case.scores[label] >= tuned.HINT_SHARE * threshold:
            case.progress = Progress.PROMISING
            yield self._verdict(label, Strength.HINT, sound, case)
        elif case.progress == Progress.UNHEARD:
            case.progress = Progress.UNPROMISING

    def _verdict(
        self, label: str, strength: Strength, sound: Sound, case: _Case, confidence: float = 0.0
    ) -> Verdict:
        confidence = confidence or case.scores[label]
        return Verdict(
            label, Role.TAUGHT, strength, sound.start, sound.end, confidence, case.scores, sound
        )
