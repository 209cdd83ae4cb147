"""What everyday sounds are like: small networks that tell their kinds apart under other sound."""

from typing import Any

import numpy as np

from osard.backbone.network import WINDOW_FRAMES, Backbone
from osard.core.logmel import denoised, levelled, loudness
from osard.core.types import Arrays, Floats
from osard.recognisers.embedding import LEVEL, SPECTRAL_SIZE, spectral_statistics
from osard.recognisers.shipped import layer, rectified, shipped

BACKBONE_LEVEL = 3.0
HIDDEN = 256


def hidden_and_logits(weights: Arrays, vectors: Any) -> tuple[Any, Any]:
    hidden = rectified(layer(weights, "hidden", (vectors - weights["mean"]) / weights["deviation"]))
    return hidden, layer(weights, "kinds", hidden)


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True) + 1e-12))


def look_network(with_backbone: bool) -> Arrays:
    return shipped("looks" if with_backbone else "spectral_looks")


def look_traits(vectors: Floats) -> tuple[Floats, Floats]:
    """Both of unit length: the hidden layer, and the root of each kind's probability."""
    hidden, logits = hidden_and_logits(look_network(vectors.shape[-1] > SPECTRAL_SIZE), vectors)
    return unit(np.sqrt(hidden)), unit(np.exp((logits - logits.max(axis=-1, keepdims=True)) / 2))


def window_vector(mels: Floats, backbone: Backbone) -> tuple[Floats, Floats]:
    """The last second as it is and without its background, and the backbone's summary of each.

    Taking the background out helps glass and hurts long cries, so the network is given both.
    """
    now = mels[-WINDOW_FRAMES:]
    usual, earlier = np.sort(mels[::4], axis=0), np.sort(mels[:-WINDOW_FRAMES:4], axis=0)
    cleaned = denoised(now, 1.3 * usual[len(usual) * 2 // 5], 0.08)
    pooled, summaries = [], []
    for view in (now, cleaned):
        first, second, third, last = backbone.layers(levelled(view, BACKBONE_LEVEL))
        summaries.append(last.mean(axis=(0, 1), dtype=np.float32))
        halves = first.max(axis=0).reshape(2, -1, first.shape[-1]).mean(axis=1, dtype=np.float32)
        middle = (each.max(axis=0).mean(axis=0, dtype=np.float32) for each in (second, third))
        pooled += [halves.ravel(), *middle, summaries[-1]]
    weights = loudness(cleaned)
    reached = earlier[len(earlier) * 9 // 10] + 1e-3 * now.max() + 1e-9
    rise = np.log1p(now / reached).reshape(8, -1, 16, 4).max(axis=1).mean(axis=2)
    statistics = spectral_statistics(levelled(cleaned, LEVEL), weights / weights.max())
    vector = np.concatenate([np.sqrt(np.concatenate(pooled)), statistics, rise.ravel()])
    return vector, np.array(summaries)
