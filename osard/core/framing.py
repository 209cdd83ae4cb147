"""The thesis's frame grid, 2048 samples every 512 at 44.1 kHz, kept in time at any rate."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osard.core.types import Floats, Ints, Look

FRAME_RATE = 44_100
FRAME_SAMPLES = 2048
HOP_SAMPLES = 512
HOP_SECONDS = HOP_SAMPLES / FRAME_RATE

_FAST_LENGTHS = np.array(
    [2**a * 3**b * 5**c for a in range(3, 15) for b in range(3) for c in range(2)]
)


def fast_length(samples: float) -> int:
    """The nearest length at which an FFT is quick."""
    return int(_FAST_LENGTHS[np.abs(_FAST_LENGTHS - samples).argmin()])


@cache
def grid_hop(rate: int) -> int:
    """The samples from one frame of the grid to the next."""
    return fast_length(rate * HOP_SECONDS)


def frames_of(samples: Floats, length: int, hop: int) -> Floats:
    """A view of every whole frame: (frames, length)."""
    samples = np.ascontiguousarray(samples)
    count = max((len(samples) - length) // hop + 1, 0)
    size = samples.itemsize
    return np.ndarray((count, length), samples.dtype, samples, 0, (hop * size, size))


def mean_spectra(frames: Floats) -> NDArray[Any]:
    """Each frame's FFT over its length. Unscaled, NumPy works in double precision, at half the speed."""
    return np.fft.rfft(frames, norm="forward")


def decibels(power: float) -> float:
    return float(10 * np.log10(max(power, 1e-12)))


def on_grid(look: Look, windows: int, first_end_seconds: float, hop_seconds: float) -> Ints:
    """For each active frame, the nearest of a recogniser's own windows, timed from the onset."""
    frame_ends = (np.flatnonzero(look.active) + 1) * grid_hop(look.rate) / look.rate
    nearest = np.rint((frame_ends - first_end_seconds) / hop_seconds).astype(int)
    return np.asarray(np.clip(nearest, 0, windows - 1))
