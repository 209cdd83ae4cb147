"""The parts of a look's vector, and how much each counts."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from osard.core.types import Floats
from osard.recognisers.embedding import LAYER_SIZE, LAYERS, SPECTRAL_SIZE

EMBEDDING_SIZES = (SPECTRAL_SIZE, *[LAYER_SIZE] * LAYERS)


def blocks(sizes: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *sizes]))]


def balanced_scale(
    centred: Floats, sizes: Sequence[int] = EMBEDDING_SIZES, blend: Sequence[float] | None = None
) -> Floats:
    """Gives each block the variance that the blend asks for, and the statistics equal shares of theirs."""
    variance = np.einsum("nd,nd->d", centred, centred) / len(centred)
    scale = np.ones_like(variance)
    if sizes[0] == SPECTRAL_SIZE:
        scale[:SPECTRAL_SIZE] = 1 / (np.sqrt(variance[:SPECTRAL_SIZE]) + 1e-3)
    for block, weight in zip(blocks(sizes), blend or [1] * len(sizes), strict=True):
        scale[block] *= np.sqrt(weight / (variance[block] @ scale[block] ** 2))
    return np.asarray(scale)
