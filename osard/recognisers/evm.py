"""The extreme value machine (7.2): each class is a few vectors with Weibull margins."""

from collections.abc import Callable
from functools import partial

import numpy as np

from osard.backbone.network import Backbone
from osard.core.types import Arrays, Floats, Look
from osard.recognisers.context import frame_recogniser
from osard.recognisers.kernel import squared_distances, standardised
from osard.recognisers.recipe import Recipe


def directions(frames: Floats, arrays: Arrays) -> Floats:
    """Unit vectors, between which Euclidean distance ranks as the EVM's cosine distance does."""
    rows = standardised(frames, arrays)
    return np.asarray(rows / np.sqrt(np.einsum("fd,fd->f", rows, rows) + 1e-12)[:, None])


def log_hazards(squares: Floats, scale: Floats, shape: Floats) -> Floats:
    """The logarithm of (d / scale) ** shape, which falls as inclusion rises. Reuses `squares`."""
    squares += 1e-12
    np.log(squares, out=squares)
    squares -= 2 * np.log(scale)
    squares *= shape / 2
    return squares


def knownness(arrays: Arrays, frames: Floats) -> Floats:
    """Equation 7.3. The vectors are sorted by class, and `starts` says where each class begins."""
    squares = squared_distances(directions(frames, arrays), arrays["vectors"])
    hazards = log_hazards(squares, arrays["scales"], arrays["shapes"])
    least = np.minimum.reduceat(hazards, arrays["starts"], axis=1).astype(np.float64)
    # Past 5 the probability is nil; a slow tail keeps the nearest class on top.
    hazard = np.exp(np.minimum(least, 5)) + np.maximum(least - 5, 0)
    return np.asarray(np.exp(-hazard))


def load(recipe: Recipe, arrays: Arrays, backbone: Backbone | None) -> Callable[[Look], Floats]:
    return frame_recogniser(recipe, backbone, partial(knownness, arrays))
