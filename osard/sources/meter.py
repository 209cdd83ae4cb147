"""An input's level, and what its signal says of its health."""

import threading
from enum import Enum

import numpy as np

from osard.core.framing import decibels
from osard.core.types import Floats

FAULT_SECONDS = 5.0
DEAD_SWING = 2.5 / 32_768  # dither moves a muted input by one 16-bit step either way
CLIPPED_LEVEL, CLIPPED_SHARE = 0.97, 0.05
PEAK_SECONDS = 0.1


class SignalFault(Enum):
    NOT_NUMBERS = "the input sends samples that are not numbers"
    SILENT = "the input is dead: digital silence; is it muted?"
    STUCK = "the input is dead: stuck at one value; is it muted?"
    CLIPPING = "the input is clipping; turn its gain down"


def _fault_in(block: Floats) -> SignalFault | None:
    low, high = float(np.minimum.reduce(block)), float(np.maximum.reduce(block))
    if not high - low < 1e6:
        return SignalFault.NOT_NUMBERS
    if high - low < DEAD_SWING:
        return SignalFault.STUCK if abs(high) > DEAD_SWING else SignalFault.SILENT
    if max(high, -low) >= CLIPPED_LEVEL and np.mean(np.abs(block) >= CLIPPED_LEVEL) > CLIPPED_SHARE:
        return SignalFault.CLIPPING
    return None


def _power(block: Floats) -> float:
    """Without the offset, which cannot be heard."""
    mean = float(np.add.reduce(block)) / len(block)
    return max(float(block @ block) / len(block) - mean**2, 0)


class SignalMeter:
    def __init__(self) -> None:
        self._fault: SignalFault | None = None
        self._fault_seconds = self._latest_power = 0.0
        self._interval_lock = threading.Lock()
        self._peak_power = self._energy = self._seconds = 0.0

    @property
    def latest_dbfs(self) -> float:
        return decibels(self._latest_power)

    def measure(self, block: Floats, rate: int) -> None:
        seconds, self._fault = len(block) / rate, _fault_in(block)
        self._fault_seconds = self._fault_seconds + seconds if self._fault else 0.0
        if self._fault is SignalFault.NOT_NUMBERS:
            return
        parts = max(round(seconds / PEAK_SECONDS), 1)
        size = len(block) // parts
        powers = [_power(block[at * size : (at + 1) * size]) for at in range(parts)]
        self._latest_power = sum(powers) / parts
        with self._interval_lock:
            self._peak_power = max(self._peak_power, *powers)
            self._energy += self._latest_power * seconds
            self._seconds += seconds

    def fault(self, silent_seconds: float) -> str | None:
        is_dead = self._fault in (SignalFault.SILENT, SignalFault.STUCK)
        has_lasted = self._fault_seconds >= (silent_seconds if is_dead else FAULT_SECONDS)
        return self._fault.value if self._fault and has_lasted else None

    def take_interval(self) -> dict[str, float]:
        """The loudest tenth of a second and the mean since the last call; nothing without audio."""
        with self._interval_lock:
            peak_power, energy, seconds = self._peak_power, self._energy, self._seconds
            self._peak_power = self._energy = self._seconds = 0.0
        powers = {"peak_dbfs": peak_power, "mean_dbfs": energy / seconds} if seconds else {}
        return {key: round(decibels(power), 1) for key, power in powers.items()}
