"""Tells the ignored sounds apart, so that each silences itself and not all that lies between them."""

import numpy as np

from osard.learning.learner import Dataset
from osard.recognisers.everyday import look_traits, unit

APART = 0.22  # the mean cosine distance between two sounds' clips
STAGE = 1


def separate_sounds(data: Dataset, columns: list[int]) -> list[int]:
    """For each of these columns, which holds one clip, the number of its sound."""
    if len(columns) < 2:
        return [0] * len(columns)
    from scipy.cluster.hierarchy import fcluster, linkage  # it takes a fifth of a second

    means = []
    for column in columns:
        looks = [take.rows[: STAGE + 1][-1] for take in data.takes if take.label == column]
        means.append(look_traits(np.array(looks, np.float32))[0].mean(axis=0))
    clusters = fcluster(
        linkage(unit(np.array(means)), "average", "cosine"), APART, "distance"
    ).tolist()
    numbers = list(dict.fromkeys(clusters))
    return [numbers.index(cluster) for cluster in clusters]
