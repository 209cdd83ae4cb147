"""The one kind of scorer, and all that a detector listens with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from osard.core.rules import Rule
from osard.core.spectra import Window
from osard.core.tuned import HOLD_SECONDS
from osard.core.types import Evidence, Floats, Look
from osard.core.vad import VadSettings

DEFAULT_THRESHOLD = 0.5
HIGHEST_SCORE = 0.999_999  # so that a threshold of 1 accepts nothing


class Role(IntEnum):
    """Where two scorers name one sound, the lower role is the one raised. Alarms always are."""

    ALARM = 0
    TAUGHT = 1
    READY_MADE = 2
    UNNAMED = 3


class Scorer:
    """Turns audio into scores from 0 to 1 on the frame grid. The calibrated default is 0.5."""

    role = Role.TAUGHT
    labels: tuple[str, ...] = ()
    hold_seconds: Mapping[str, float] = {}
    hears_onsets = hears_windows = False

    def score(self, look: Look) -> Floats:
        """(active frames, labels)."""
        raise NotImplementedError

    def score_window(self, window: Window) -> Floats | None:
        """(frames up to the window's end, labels), with 0 where a label does not sound.

        None when there is nothing to say. Anything else also asks for the next window.
        """
        raise NotImplementedError

    # For a scorer that learns the place in which it listens.

    def pass_time(self, seconds: float) -> None:
        return

    def for_new_place(self) -> "Scorer":
        return self


def calibrated(raw: Floats | float, default: float) -> Floats:
    """From a scale of 0 to 1 whose best threshold is `default`, to the scale of all scorers."""
    return np.asarray(np.interp(raw, [0, default, 1], [0, DEFAULT_THRESHOLD, HIGHEST_SCORE]))


def from_logits(over_threshold: Floats, per_step: float) -> Floats:
    """A step multiplies the odds by e."""
    return np.asarray(HIGHEST_SCORE * (0.5 + np.tanh(over_threshold / (2 * per_step)) / 2))


@dataclass(frozen=True, eq=False)
class DetectorConfig:
    """All that can be swapped between two blocks."""

    scorers: tuple[Scorer, ...] = ()
    thresholds: Mapping[str, float] = field(default_factory=dict)
    hold_seconds: Mapping[str, float] = field(default_factory=dict)
    muted: frozenset[str] = frozenset()
    vad: VadSettings = field(default_factory=VadSettings)
    describe: Callable[[Look], str] | None = None  # what an unknown sound is like
    rules: Mapping[str, Rule] = field(default_factory=dict)
    evidence: Evidence = field(default_factory=Evidence)

    def for_new_place(self) -> "DetectorConfig":
        return replace(self, scorers=tuple(scorer.for_new_place() for scorer in self.scorers))

    def threshold(self, label: str) -> float:
        return self.thresholds.get(label, DEFAULT_THRESHOLD)

    def hold(self, label: str) -> float:
        return self._holds.get(label, HOLD_SECONDS)

    @cached_property
    def _holds(self) -> dict[str, float]:
        own = {label: s for scorer in self.scorers for label, s in scorer.hold_seconds.items()}
        return own | dict(self.hold_seconds)
