"""What the vote says of a stretch of audio."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from osard.core.scorer import Role
from osard.core.segmenter import Sound
from osard.core.types import Look


class Strength(Enum):
    PROMISE = auto()  # enough for other labels to wait a moment
    HINT = auto()  # enough to keep an event going
    NAMING = auto()  # enough to open one


@dataclass(frozen=True, eq=False)
class Verdict:
    label: str
    role: Role
    strength: Strength
    start: int
    end: int
    confidence: float
    scores: Mapping[str, float]
    sound: Sound | None = None  # None for a window
    look: Look | None = None  # of a sound that has no name
    reason: str | None = None  # why it has none

    def meets(self, other: "Verdict | Sound") -> bool:
        return self.start < other.end and other.start < self.end
