"""From the likeness of every two sounds to clusters."""

from typing import Any

import numpy as np

from osard.core.types import Floats, Ints

LEAST_LIKENESS = 0.38  # on average, between the members of two clusters that merge
MOST_SPREAD = 1.0  # that a merge may add to the sum of squares
NEIGHBOURS, REACH = 7, 0.9
HALF_TRUST_SOUNDS = 128  # among a few sounds, even the nearest neighbours are strangers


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
    return np.asarray((1 - trust) * likeness + trust * (places @ places.T))


def ward(likeness: Floats, pins: Ints) -> Ints:
    """Each sound's cluster. Sounds that share a pin, other than 0, stay together and apart."""
    means, pins = likeness.copy(), pins.copy()  # mean likeness between clusters
    sizes, clusters = np.ones(len(pins), np.float32), np.arange(len(pins))

    def costs(rows: Any) -> Floats:
        own = means.diagonal()
        added = (own[rows, None] + own - 2 * means[rows]) / (1 / sizes[rows, None] + 1 / sizes)
        pinned = (pins[rows, None] > 0) & (pins > 0)
        return np.where(
            pinned,
            np.where(pins[rows, None] == pins, -1, np.inf),
            np.where(means[rows] < LEAST_LIKENESS, np.inf, added),
        )

    table = costs(slice(None))
    np.fill_diagonal(table, np.inf)
    merged = np.zeros(len(pins), bool)
    while table.flat[cheapest := int(table.argmin())] <= MOST_SPREAD:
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
