"""The open-set head of `embedding` and `spectral`, one for each length of look.

A ridge regression on the direction of the sound's vector gives 1 for a taught label's own sounds
and 0 for others. A Weibull tail over the distance from 1 turns that into a probability of inclusion.
"""

from collections.abc import Callable

import numpy as np

from osard.backbone.network import Backbone
from osard.core.tuned import SCAN_STAGE
from osard.core.types import Arrays, Floats, Look
from osard.recognisers import weibull
from osard.recognisers.embedding import backbone_for, embed
from osard.recognisers.everyday import look_traits
from osard.recognisers.recipe import Recipe


def widened(vectors: Floats, mean: Floats, deviation: Floats, signs: Floats) -> Floats:
    """A layer of random units, which gives spectral statistics the bends that the backbone's have."""
    projected = ((vectors - mean) / deviation) @ signs
    return np.concatenate([projected, np.abs(projected)], axis=-1)


def features(vectors: Floats, arrays: Arrays, stage: int, signs: Floats | None) -> Floats:
    parts = [vectors]
    if signs is not None:
        parts = [widened(vectors, arrays["raw_mean"][stage], arrays["raw_deviation"][stage], signs)]
    if "everyday" in arrays:  # arrays of format 1 know nothing of everyday sounds
        parts += look_traits(vectors)
    return np.concatenate(parts, axis=-1)


def load(recipe: Recipe, arrays: Arrays, backbone: Backbone | None) -> Callable[[Look], Floats]:
    backbone = backbone_for(recipe, backbone)
    signs = None if backbone else arrays["signs"].astype(np.float32)

    def score(look: Look) -> Floats:
        stage, vector = SCAN_STAGE if look.stage is None else look.stage, embed(look, backbone)
        vector = features(vector, arrays, stage, signs)
        vector = (vector - arrays["mean"][stage]) * arrays["scale"][stage]
        closeness = arrays["weights"][stage] @ vector / np.sqrt(vector @ vector + 1e-12)
        closeness += arrays["bias"][stage]
        included = weibull.inclusion(1 - closeness.astype(np.float64), *arrays["tail"])
        # Where inclusion is flat, at 0 and at 1, the nearest label must still come first.
        included = included * (1 - 1e-4) + 1e-5 * np.clip(closeness + 1, 0, 10)
        return np.broadcast_to(included, (look.frames, len(included)))

    return score
