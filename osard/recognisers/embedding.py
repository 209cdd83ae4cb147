"""A sound as one vector: spectral statistics, followed by the backbone's layers where it is present."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from osard.backbone.network import Backbone, required
from osard.core.logmel import BANDS, denoised, levelled, loudness, magnitudes_of
from osard.core.types import Floats, Look
from osard.recognisers.recipe import YAMNET, Recipe, choices_of

LEVEL = 20.0
SPECTRAL_FLOOR = 0.003 * LEVEL
TIME_SCALES = (1, 2, 4, 8)
REGIONS = 8
SPECTRAL_SIZE = 650
LAYER_SIZE, LAYERS = 2048, 4


@cache
def _frequency_filters() -> tuple[Floats, Floats]:
    """Levels, slopes and ridges at three widths (BANDS, filters), and their means by region."""
    banks = [np.eye(BANDS)]
    for width in (1, 2, 4):
        coarse = np.pad(
            np.repeat(np.eye(BANDS // width), width, axis=0) / width, ((0, 0), (1, 1)), "edge"
        )
        banks += [
            coarse[:, 2:] - coarse[:, :-2],
            2 * coarse[:, 1:-1] - coarse[:, 2:] - coarse[:, :-2],
        ]
    regions = np.concatenate(
        [
            k * REGIONS + np.arange(bank.shape[1]) * REGIONS // bank.shape[1]
            for k, bank in enumerate(banks)
        ]
    )
    pooling = np.eye(len(banks) * REGIONS)[regions]
    return np.concatenate(banks, axis=1, dtype=np.float32), (pooling / pooling.sum(axis=0)).astype(
        np.float32
    )


def spectral_statistics(magnitudes: Floats, weights: Floats) -> Floats:
    """How the log-mel picture rises, falls and ripples at several scales of time and frequency."""
    picture = np.log(magnitudes + SPECTRAL_FLOOR) - np.float32(np.log(SPECTRAL_FLOOR))
    filters, pooling = _frequency_filters()
    share = weights / weights.sum()
    responses = picture @ filters
    sizes, means = [share @ np.abs(responses)], [share @ responses]
    coarse_weights = weights
    for scale in TIME_SCALES:
        if scale > 1:
            even = len(responses) // 2 * 2
            responses = responses[:even:2] + responses[1:even:2]
            coarse_weights = np.maximum(coarse_weights[:even:2], coarse_weights[1:even:2])
        changes, heavier = (
            responses[1:] - responses[:-1],
            np.maximum(coarse_weights[1:], coarse_weights[:-1]),
        )
        heavier /= heavier.sum() * scale
        means.append(heavier @ changes)
        sizes.append(heavier @ np.abs(changes, out=changes))
    size, mean = np.array(sizes) @ pooling, np.array(means) @ pooling
    spectrum = means[0][:BANDS]
    regions = picture.reshape(-1, REGIONS, BANDS // REGIONS).sum(axis=2)
    regions -= regions.sum(axis=0) / len(regions)
    regions /= loudness(regions.T)
    frames = len(weights)
    return np.concatenate(
        [
            np.sqrt(np.abs([size + mean, size - mean])).ravel(),
            (spectrum[::2] + spectrum[1::2]) / 2 - spectrum.sum() / BANDS,
            np.sqrt(share @ (picture - spectrum) ** 2).reshape(-1, 4).sum(axis=1) / 4,
            np.sqrt(np.sort(weights)[np.arange(1, 9) * frames // 9]),
            np.sqrt(np.add.reduceat(weights, np.arange(6) * frames // 6) * 6 / frames),
            (regions.T @ regions)[_pairs()],
        ],
        dtype=np.float32,
    )


@cache
def _pairs() -> tuple[np.ndarray, ...]:
    return np.triu_indices(REGIONS, 1)


def pooled(layer: NDArray[np.uint8], weights: Floats) -> Floats:
    """Over time only: where in the spectrum a pattern lies tells sounds apart."""
    steps = np.arange(len(layer)) * len(weights) // len(layer)
    activations = layer.reshape(len(layer), -1).astype(np.float32)
    return np.asarray(np.maximum.reduceat(weights, steps) @ activations)


def backbone_for(recipe: Recipe, backbone: Backbone | None) -> Backbone | None:
    if recipe.method == "embedding":
        return required(backbone, "the embedding method")
    # A rebuild with another method keeps the features, which that one may not read.
    if YAMNET in recipe.features and "features" in choices_of(recipe.method):
        return required(backbone, f"the feature '{YAMNET}'")
    return None


def embed(look: Look, backbone: Backbone | None) -> Floats:
    magnitudes, noise = magnitudes_of(look)
    key = ("embedding", len(magnitudes), bool(backbone))
    if key not in look.shared:
        weights = loudness(denoised(magnitudes, noise, 0))
        weights /= weights.max()
        cleaned = levelled(denoised(magnitudes, noise, 0.25), LEVEL)
        parts = [spectral_statistics(cleaned, weights)]
        for layer in backbone.layers(cleaned) if backbone else ():
            root = np.sqrt(pooled(layer, weights))
            root *= np.sqrt(root)
            parts.append(root / np.sqrt(root @ root + 1e-9))
        look.shared[key] = np.concatenate(parts)
    return np.asarray(look.shared[key])
