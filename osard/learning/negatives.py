"""What everyday sounds are like, for a head to reject: the shipped means of each kind's looks."""

from collections.abc import Sequence

import numpy as np

from osard.core.types import Floats, Ints
from osard.recognisers.embedding import SPECTRAL_SIZE
from osard.recognisers.everyday import look_network, look_traits
from osard.recognisers.shipped import shipped

# A label's mean probability of a kind: of its likeliest one, and of any other. Taught from the
# everyday clips of one kind, the likeliest has 0.14 or more; chance is 0.015.
OWN_KIND, ALSO_KIND = 0.075, 0.2
MIXTURES = ("quiet", "kitchen", "places", "other")  # no label is the whole of these


def kinds_being_taught(vectors: Floats, truth: Ints, ignored: Sequence[int]) -> list[str]:
    """The everyday kinds that the labels themselves belong to, which must not count against them."""
    chances, kinds = (
        look_traits(vectors)[1] ** 2,
        look_network(vectors.shape[1] > SPECTRAL_SIZE)["kinds"],
    )
    means = np.array([chances[truth == label].mean(axis=0) for label in range(truth.max() + 1)])
    means[:, np.isin(kinds, MIXTURES)] = 0
    likeliest = (means == means.max(axis=1, keepdims=True)) & (means >= OWN_KIND)
    likeliest[list(ignored)] = False  # in doubt, a sound should alert
    return list(kinds[(likeliest | (means >= ALSO_KIND)).any(axis=0)])


def everyday_vectors(stage: int, size: int, without: list[str]) -> Floats:
    """As `embed` gives them, cut to the same size."""
    centres = shipped("centres")
    chosen = (centres["stages"] == stage) & ~np.isin(centres["kinds"], without)
    vectors = centres["points"][chosen] @ centres["directions_weights"][:, :size]
    return np.asarray(vectors / centres["scale"][:size] + centres["mean"][:size])
