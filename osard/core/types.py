"""What passes between the stages. Positions are sample indices at the source's own rate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Look:
    """A sound so far, as a scorer sees it."""

    samples: Floats
    before: Floats  # the background just before the sound
    rate: int
    active: Bools  # for each frame of the grid, whether the VAD heard the sound in it
    stage: int | None  # index into LOOK_SECONDS; None for the latest second of a long sound
    final: bool  # no later look will add to this one
    shared: dict[Any, Any] = field(default_factory=dict)  # work kept between looks at one sound

    @property
    def frames(self) -> int:
        return int(np.count_nonzero(self.active))


@dataclass(frozen=True)
class Alert:
    """An event's label, as soon as it is decided."""

    number: int
    label: str
    start: int
    decided: int
    confidence: float
    level_dbfs: float
    scores: Mapping[str, float]
    muted: bool = False  # ignored, switched off or held back: kept in the journal, never published
    nearest: str | None = None
    sounds_like: str | None = None
    reason: str | None = None
    look: Look | None = field(default=None, compare=False, repr=False)
    held_back: str | None = None  # the rule that it did not meet


@dataclass(frozen=True)
class Clip:
    """The audio with which an event began, for teaching; or the whole of it, as evidence."""

    number: int
    rate: int
    samples: Floats = field(compare=False, repr=False)
    whole: bool = False


@dataclass(frozen=True)
class Evidence:
    """The labels whose events are also cut whole."""

    labels: frozenset[str] = frozenset()
    lead_seconds: float = 0
    max_seconds: float = 0


@dataclass(frozen=True)
class End:
    alert: Alert
    end: int


@dataclass(frozen=True)
class HeldBack:
    """A verdict that raised no alert."""

    label: str
    start: int
    reason: str


Event = Alert | Clip | End
