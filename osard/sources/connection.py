"""What an open input gives, whatever its kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from osard.errors import UserError

STALL_SECONDS = 3.0
SILENT_SECONDS = 5.0

Frames = NDArray[Any]  # (samples, channels), of any sample type


class LoginRefusedError(UserError):
    """Trying again at once would lock the account."""


class NoSenderError(UserError):
    """The port is open and nothing has come yet, so there is no reason to pause."""


@dataclass(frozen=True)
class Gap:
    """Audio that never arrived."""

    seconds: float
    is_overflow: bool = False  # the driver dropped it


@dataclass
class Connection:
    rate: int
    pieces: Iterator[Frames | Gap]
    description: str  # what was opened, for `osard status`; never a secret
    warning: str | None = None  # a problem that does not stop the audio
    can_wait: bool = False  # it loses nothing when it is read late
    stall_seconds: float = STALL_SECONDS  # a longer pause is not its normal pace
    silent_seconds: float = SILENT_SECONDS  # longer digital silence means a dead input
