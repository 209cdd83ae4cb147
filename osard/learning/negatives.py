"""What everyday sounds are like, for a head to reject: the shipped means of each kind's looks."""

import numpy as np

from osard.core.types import Floats, Ints
from osard.recognisers.everyday import look_network, look_traits
from osard.recognisers.shipped import shipped

SAME_KIND = 0.25  # the mean probability of a kind over a label's takes


def kinds_being_taught(vectors: Floats, truth: Ints) -> list[str]:
    """The everyday kinds that the labels themselves belong to, which must not count against them."""
    chances, kinds = look_traits(vectors)[1] ** 2, look_network(vectors.shape[1])["kinds"]
    means = np.array(
        [chances[truth == label].mean(axis=0) for label in np.unique(truth[truth >= 0])]
    )
    return list(kinds[means.max(axis=0) >= SAME_KIND])


def everyday_vectors(stage: int, size: int, without: list[str]) -> Floats:
    """As `embed` gives them, cut to the same size."""
    centres = shipped("centres")
    chosen = (centres["stages"] == stage) & ~np.isin(centres["kinds"], without)
    vectors = centres["points"][chosen] @ centres["directions_weights"][:, :size]
    return np.asarray(vectors / centres["scale"][:size] + centres["mean"][:size])
