"""What the SVMs and the EVM share: standard scores and distances."""

import numpy as np

from osard.core.types import Arrays, Floats


def standardised(frames: Floats, arrays: Arrays) -> Floats:
    """Columns with a variance of about 1. Of a projection, only the direction is kept."""
    if "projection" not in arrays:
        return np.asarray((frames - arrays["mean"]) / arrays["deviation"], np.float32)
    rows = (frames - arrays["mean"]) @ arrays["projection"]
    return np.asarray(rows / np.sqrt((rows * rows).mean(axis=1, keepdims=True) + 1e-12), np.float32)


def squared_distances(frames: Floats, vectors: Floats) -> Floats:
    """(frames, vectors), from one matrix product."""
    squares = frames @ vectors.T
    squares *= -2
    squares += np.einsum("vd,vd->v", vectors, vectors)
    squares += np.einsum("fd,fd->f", frames, frames)[:, None]
    return np.maximum(squares, 0, out=squares)


def rbf(frames: Floats, vectors: Floats, gamma: float) -> Floats:
    kernel = squared_distances(frames, vectors)
    kernel *= -gamma
    np.maximum(kernel, -60, out=kernel)  # denormal numbers are many times slower
    return np.exp(kernel, out=kernel)
