"""Checks on what a caller passes."""

import numbers
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osard import limits
from osard.errors import UserError
from osard.sources.connection import Frames

PathLike = str | os.PathLike[str]
Samples = NDArray[Any]
MOST_CHANNELS = 256


def path_or_none(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def checked_rate(rate: int | None) -> int:
    if not isinstance(rate, numbers.Integral) or not (
        limits.LOWEST_RATE <= int(rate) <= limits.HIGHEST_RATE
    ):
        raise UserError(
            f"rate is {rate!r}; give the samples' rate in Hz, a whole number from "
            f"{limits.LOWEST_RATE} to {limits.HIGHEST_RATE}"
        )
    return int(rate)


def as_frames(samples: Samples) -> Frames:
    array = np.asarray(samples)
    # Plain Python integers become 64 bits wide, and at that full scale any audio is silence.
    if array.dtype.kind != "f" and (array.dtype.kind not in "iu" or array.dtype.itemsize > 4):
        raise UserError(
            f"the samples are of type {array.dtype}; give floats from -1 to 1, int16 or int32"
        )
    if array.ndim == 1:
        return array[:, None]
    if array.ndim != 2 or not 1 <= array.shape[1] <= MOST_CHANNELS:
        raise UserError(
            f"the samples have the shape {array.shape}; give (samples,) or (samples, channels)"
        )
    return array
