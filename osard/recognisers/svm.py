"""One-vs-all RBF SVMs with Platt scaling and the peak-side ratio (5.4.3), or Weibull scores (7.4.3)."""

from collections.abc import Callable
from functools import partial

import numpy as np

from osard.backbone.network import Backbone
from osard.core.types import Arrays, Floats, Look
from osard.recognisers import weibull
from osard.recognisers.context import frame_recogniser
from osard.recognisers.kernel import rbf, standardised
from osard.recognisers.recipe import Recipe

PSR_CLASSES = 6  # with many more, the side term's own scatter drowns the peak
FAINT_SIDE = 0.1


def decisions(arrays: Arrays, frames: Floats) -> Floats:
    """Every SVM at once, over their shared support vectors: (frames, labels)."""
    kernel = rbf(standardised(frames, arrays), arrays["vectors"], float(arrays["gamma"]))
    return np.asarray(kernel @ arrays["weights"] + arrays["bias"])


def platt(values: Floats, slope: Floats, offset: Floats) -> Floats:
    """Equation 5.6."""
    return np.asarray(1 / (1 + np.exp(np.clip(slope * values + offset, -50, 50))))


def peak_side_ratio(probabilities: Floats) -> Floats:
    """Equation 5.7 for each row of three or more. Flat sides count as the lowest ratio, 2."""
    ranked = -np.sort(-probabilities.astype(np.float64), axis=1)[:, :PSR_CLASSES]
    deviation = ranked[:, 1:].std(axis=1)
    ratio = (ranked[:, 1] - ranked[:, -1]) / np.maximum(deviation, 1e-30)
    return np.asarray(np.abs(ranked[:, 0] - np.maximum(ratio, 2)))


def psr_knownness(probabilities: Floats, faint_side: float = 0) -> Floats:
    """How far the ratio lies under a stranger's, for the best label; the others keep proportion."""
    classes = min(probabilities.shape[1], PSR_CLASSES)
    if classes < 3:
        return probabilities
    # The ratio of a row with no peak and one side above the rest. Measuring from it puts models
    # with different numbers of classes on one scale, which calibration by leaving some out needs.
    stranger = (classes - 1) / np.sqrt(classes - 2)
    best = np.clip(stranger - peak_side_ratio(probabilities), 1e-6, 1)
    side, peak = np.sort(probabilities, axis=1)[:, -2:].T
    if faint_side:  # the ratio is blind to scale, so sides of next to nothing would only add noise
        best = peak + (best - peak) * side / (side + faint_side)
    return np.asarray(probabilities * (best / (peak + 1e-30))[:, None])


def newest_first(probabilities: Floats, outranks: Floats) -> Floats:
    """A class added later goes before those it was trained against, since they never saw it."""
    if not outranks.any():
        return probabilities
    return np.asarray(
        probabilities * np.exp(np.log(1.000001 - probabilities) @ outranks).clip(0, 1)
    )


def knownness(arrays: Arrays, frames: Floats) -> Floats:
    values, curve = decisions(arrays, frames), arrays["curves"]
    if len(curve) == 2:
        probabilities = newest_first(platt(values, *curve), arrays["outranks"])
        return psr_knownness(probabilities, FAINT_SIDE if "projection" in arrays else 0)
    start, scale, shape = curve
    return newest_first(1 - weibull.inclusion(values - start, scale, shape), arrays["outranks"])


def load(recipe: Recipe, arrays: Arrays, backbone: Backbone | None) -> Callable[[Look], Floats]:
    return frame_recogniser(recipe, backbone, partial(knownness, arrays))
