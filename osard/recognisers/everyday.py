"""What everyday sounds are like: small networks that tell their kinds apart under other sound."""

from typing import Any

import numpy as np

from osard.core.types import Arrays, Floats
from osard.recognisers.embedding import SPECTRAL_SIZE
from osard.recognisers.shipped import layer, rectified, shipped

HIDDEN = 256


def hidden_and_logits(weights: Arrays, vectors: Any) -> tuple[Any, Any]:
    hidden = rectified(layer(weights, "hidden", vectors))
    return hidden, layer(weights, "kinds", hidden)


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True) + 1e-12))


def look_network(with_backbone: bool) -> Arrays:
    return shipped("looks" if with_backbone else "spectral_looks")


def look_traits(vectors: Floats) -> tuple[Floats, Floats]:
    """Both of unit length: the hidden layer, and the root of each kind's probability."""
    hidden, logits = hidden_and_logits(look_network(vectors.shape[-1] > SPECTRAL_SIZE), vectors)
    return unit(np.sqrt(hidden)), unit(np.exp((logits - logits.max(axis=-1, keepdims=True)) / 2))
