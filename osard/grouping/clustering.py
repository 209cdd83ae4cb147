"""From the likeness of every two sounds to clusters."""

from typing import Any

import numpy as np

from osard.core.types import Floats, Ints

LEAST_LIKENESS = 0.35  # on average, between the members of two clusters that merge
MOST_SPREAD = 0.9  # that a merge may add to the sum of squares
SAME_SOUND = 0.6  # clusters as alike as this are one, however large
NEIGHBOURS, REACH = 7, 0.9
HALF_TRUST_SOUNDS = 300  # among a few sounds, even the nearest neighbours are strangers


def clusters_of(likeness: Floats, pins: Ints) -> Ints:
    """Each sound's cluster. Sounds that share a pin, other than 0, stay together and apart."""
    found = ward(in_context(likeness), pins, LEAST_LIKENESS, MOST_SPREAD)
    # Ward's method parts any large cluster, even one sound's loud and faint repeats.
    found = np.unique(found, return_inverse=True)[1]
    belongs = np.eye(found.max() + 1, dtype=np.float32)[:, found]
    shares = belongs / belongs.sum(axis=1, keepdims=True)
    joined = ward(shares @ likeness @ shares.T, (belongs * pins).max(axis=1), SAME_SOUND, np.inf)
    return np.asarray(joined[found])


def in_context(likeness: Floats) -> Floats:
    """Sounds also count as alike when walks from neighbour to neighbour take both to the same places."""
    count = len(likeness)
    links = np.maximum(likeness, 0) ** 3
    np.fill_diagonal(links, 0)
    links *= links >= np.sort(links)[:, -min(NEIGHBOURS, count), None]
    links = links + links.T
    degrees = np.sqrt(links.sum(axis=1) + 1e-9)
    steps = REACH * links / degrees / degrees[:, None]
    places = np.linalg.inv(np.eye(count, dtype=np.float32) - steps)
    places /= np.linalg.norm(places, axis=1, keepdims=True)
    trust = count / (count + HALF_TRUST_SOUNDS)
    return np.asarray(likeness + trust * (1 - likeness) * (places @ places.T))


def ward(likeness: Floats, pins: Ints, least_likeness: float, most_spread: float) -> Ints:
    means, pins = likeness.copy(), pins.copy()  # mean likeness between clusters
    sizes, clusters = np.ones(len(pins), np.float32), np.arange(len(pins))

    def costs(rows: Any) -> Floats:
        own = means.diagonal()
        added = (own[rows, None] + own - 2 * means[rows]) / (1 / sizes[rows, None] + 1 / sizes)
        pinned = (pins[rows, None] > 0) & (pins > 0)
        return np.where(
            pinned,
            np.where(pins[rows, None] == pins, -1, np.inf),
            np.where(means[rows] < least_likeness, np.inf, added),
        )

    table = costs(slice(None))
    np.fill_diagonal(table, np.inf)
    merged = np.zeros(len(pins), bool)
    while table.flat[cheapest := int(table.argmin())] < most_spread:
        kept, gone = divmod(cheapest, len(pins))
        share = sizes[kept] / (sizes[kept] + sizes[gone])
        row = share * means[kept] + (1 - share) * means[gone]
        row[kept] = share * row[kept] + (1 - share) * row[gone]
        means[kept] = means[:, kept] = row
        sizes[kept] += sizes[gone]
        pins[kept] = max(pins[kept], pins[gone])
        merged[gone] = True
        clusters[clusters == gone] = kept
        table[kept] = table[:, kept] = np.where(merged, np.inf, costs([kept])[0])
        table[gone] = table[:, gone] = table[kept, kept] = np.inf
    return clusters
