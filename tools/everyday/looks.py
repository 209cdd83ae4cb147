"""Fits what teaching knows of everyday sounds: a network over looks, and each kind's usual looks."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from everyday.days import class_of, fit_network, stretches
from everyday.material import RATE
from everyday.training import save
from osard.core import tuned
from osard.core.segmenter import Due, Segmenter
from osard.core.vad import VadSettings
from osard.learning.blocks import balanced_scale
from osard.recognisers.embedding import SPECTRAL_SIZE, embed
from osard.recognisers.everyday import unit
from osard.recognisers.novelty import novelty_vectors

USUAL_SHARE = 0.95
STRETCHES, STEPS = 1200, 2000
DIRECTIONS, LOOKS_PER_CENTRE, MOST_CENTRES, FEWEST_STRETCHES = 192, 60, 40, 12


def looks_of(stretch, backbone):
    """Each look's vector, kind and stage, and whether it is the last."""
    segmenter = Segmenter(RATE, VadSettings())
    for due in segmenter.feed(stretch.audio):
        if isinstance(due, Due) and due.stage is not None:
            start, look = due.sound.start, segmenter.look(due)
            met = [p for p in stretch.planted if p.start < segmenter.position and start < p.stop]
            own = [p.kind for p in met if p.start - 0.15 * RATE < start < p.stop - 0.2 * RATE]
            if look.frames >= tuned.MIN_FRAMES and (own or not met):
                kind = own[0] if own else class_of(stretch.activity)
                yield embed(look, backbone).astype("f2"), kind, due.stage, due.final


def collect(folder, backbone):
    rows = [
        (*row, number)
        for number, (_, stretch) in enumerate(stretches(folder, 3, range(STRETCHES), (2, 4)))
        for row in looks_of(stretch, backbone)
    ]
    names = ("vectors", "kind", "stage", "final", "stretch")
    return {
        name: np.array(column) for name, column in zip(names, zip(*rows, strict=True), strict=True)
    }


def networks(heard):
    _, kinds, counts = np.unique(heard["kind"], return_inverse=True, return_counts=True)
    chances = counts[kinds] ** -0.6
    return {
        name: fit_network(vectors, heard["kind"], chances, STEPS, rate)
        for name, vectors, rate in (
            ("looks", heard["vectors"], 1e-3),
            ("spectral_looks", heard["vectors"][:, :SPECTRAL_SIZE].copy(), 4e-3),
        )
    }


def centres(heard):
    """The means of clusters within each kind and stage, each over many mixtures, in a few directions."""
    sample = heard["vectors"][:: len(heard["vectors"]) // 8000].astype("f4")
    mean = sample.mean(axis=0)
    scale = balanced_scale(sample - mean)
    directions = randomized_svd((sample - mean) * scale, DIRECTIONS, n_iter=2, random_state=0)[2]
    found = []
    for stage in range(len(tuned.LOOK_SECONDS)):
        for kind in np.unique(heard["kind"]):
            own = np.flatnonzero((heard["kind"] == kind) & (heard["stage"] == stage))
            if len(own) < FEWEST_STRETCHES:
                continue
            points = (heard["vectors"][own].astype("f4") - mean) * scale @ directions.T
            count = np.clip(len(own) // LOOKS_PER_CENTRE, 1, MOST_CENTRES)
            clusters = KMeans(count, n_init=1, random_state=0).fit_predict(unit(points))
            found += [
                (points[clusters == cluster].mean(axis=0), kind, stage)
                for cluster in range(count)
                if len(set(heard["stretch"][own[clusters == cluster]])) >= FEWEST_STRETCHES
            ]
    points, kinds, stages = map(np.array, zip(*found, strict=True))
    arrays = {"mean": mean, "scale": scale, "directions_weights": directions}
    return arrays | {"points": points.astype("f2"), "kinds": kinds, "stages": stages.astype("i1")}


def usual_distance(heard, size):
    """How far from their own sort the sounds of a place may lie: a dozen kinds, talk and music."""
    last, rng, distances = heard["final"], np.random.default_rng(0), []
    vectors = novelty_vectors(heard["vectors"][last, :size].astype("f4"))
    kind, stretch = heard["kind"][last], heard["stretch"][last]
    for _ in range(40):
        usual = (rng.choice(np.unique(kind), 12), 200), (["talk", "music"], 300)
        rows = np.concatenate(
            [rng.choice(np.flatnonzero(np.isin(kind, k)), n, False) for k, n in usual]
        )
        apart = np.where(
            stretch[rows, None] == stretch[rows], 1, 1 - vectors[rows] @ vectors[rows].T
        )
        distances.append(np.sort(apart)[:, 1:3].mean(axis=1))
    return np.float32(np.quantile(distances, USUAL_SHARE))


def fit(folder, backbone):
    heard = collect(folder, backbone)
    save("centres", centres(heard))
    for name, weights in networks(heard).items():
        save(name, weights)
        save(name, weights | {"usual_distance": usual_distance(heard, len(weights["mean"]))})
