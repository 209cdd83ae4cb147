"""Two-parameter Weibull fits by maximum likelihood, many at once."""

import numpy as np

from osard.core.types import Floats

STEEPEST = 200.0  # a constant tail has no finite shape


def fit(samples: Floats) -> tuple[Floats, Floats]:
    """Scale and shape for each row of positive samples."""
    logs = np.log(np.maximum(np.asarray(samples, np.float64), 1e-12))
    largest = logs.max(axis=-1)
    logs = logs - largest[..., None]
    mean = logs.mean(axis=-1)
    shape = np.minimum(1.2 / (logs.std(axis=-1) + 1e-9), STEEPEST)
    for _ in range(50):  # Newton's method on the likelihood equation for the shape
        weights = np.exp(shape[..., None] * logs)
        total = weights.sum(axis=-1)
        weights *= logs
        first, second = weights.sum(axis=-1) / total, (weights * logs).sum(axis=-1) / total
        step = (first - mean - 1 / shape) / (second - first**2 + 1 / shape**2)
        shape, before = np.clip(shape - step, shape / 2, STEEPEST), shape
        if np.abs(shape / before - 1).max() < 1e-7:
            break
    scale = np.exp(largest) * np.exp(shape[..., None] * logs).mean(axis=-1) ** (1 / shape)
    return scale, shape


def inclusion(distance: Floats, scale: Floats, shape: Floats) -> Floats:
    """Equation 7.2: exp(-(d / scale) ** shape)."""
    exponent = shape * np.log(np.maximum(distance, 1e-9) / scale)
    return np.exp(-np.exp(np.clip(exponent, -30, 4)))


def level_passed_by(expected: float, values: Floats, tail: int) -> float:
    """The level that `expected` of these values would pass, by a fit to the highest `tail`."""
    highest = np.sort(values)[-max(tail, int(4 * expected)) - 1 :]
    scale, shape = fit(highest[1:] - highest[0] + 1e-3)
    return float(highest[0] + scale * np.log((len(highest) - 1) / expected) ** (1 / shape))
