"""The few directions in which frames tell sounds apart, and rooms and noise hardly move them."""

import numpy as np
from scipy import linalg

from osard.core.types import Floats, Ints
from osard.learning.blocks import blocks
from osard.recognisers.embedding import SPECTRAL_SIZE
from osard.recognisers.everyday import HIDDEN, look_network

DIRECTIONS = 96
SHARES = (1, 1, 0.4, 0.08)  # of the frame's own features, the statistics, and the two traits
SHRINKAGE = 1.0  # of the scatter within sounds, towards its mean in every direction
EMPHASIS = 0.25  # the power of a direction's ratio of scatters, by which it counts for more


def block_sizes(width: int) -> tuple[int, ...]:
    """Of a row of `room_features`."""
    sound = SPECTRAL_SIZE, HIDDEN, len(look_network(False)["kinds"])
    return width - sum(sound), *sound


def projection(centred: Floats, sounds: Ints) -> Floats:
    """(features, DIRECTIONS): a discriminant analysis, given which sound each row is of."""
    variance = centred.var(axis=0) + np.float32(1e-6)
    own, statistics, *_ = parts = blocks(block_sizes(centred.shape[1]))
    scale = np.ones_like(variance)
    for block, share in zip(parts, SHARES, strict=True):
        if block in (own, statistics):  # these are in all sorts of units
            scale[block] = variance[block] ** -0.5
        scale[block] *= np.sqrt(share / (variance[block] @ scale[block] ** 2))
    rows = centred * scale
    members = (np.unique(sounds)[:, None] == sounds).astype(np.float32)
    sums = members @ rows / np.sqrt(members.sum(axis=1, keepdims=True))
    total = rows.T @ rows
    within = total - sums.T @ sums
    within[np.diag_indices_from(within)] += SHRINKAGE * within.diagonal().mean()
    ratios, directions = linalg.eigh(
        total, within, subset_by_index=[len(total) - DIRECTIONS, len(total) - 1]
    )
    directions *= np.maximum(ratios, 0) ** EMPHASIS * np.sqrt(len(rows))
    return np.asarray(scale[:, None] * directions, np.float32)
