"""Stretches of life with one everyday sound after another, and a network that names their kinds."""

import jax
import numpy as np
import optax
import soxr

from everyday.material import ACTIVITIES, FOLDS, RATE, Library, Place, pick, varied
from everyday.training import initial, minimise
from osard.generated import devices
from osard.recognisers.everyday import HIDDEN, hidden_and_logits

GENERATED = {
    "doorbell": devices.chime,
    "phone_ring": devices.telephone,
    "beeps": devices.beeps,
    "tune": devices.tune,
    "plucks": devices.plucks,
    "siren": devices.siren,
    "knock": devices.knocks,
    "alarm": lambda rng: pick([devices.even_alarm, devices.smoke_alarm], rng)(rng, 3),
}
NEAR_BY = ("talk", "kitchen", "music")  # these are also played loudly, as sounds of their own
SPEED_SPREAD = 0.16  # few voices and kitchens must stand for many
GENERATED_SHARE = 0.3  # of a kind that has recordings too


def kinds_to_play(library, favoured):
    """Each as often as it should be drawn."""
    kinds = list(dict.fromkeys([*library.clips, *GENERATED]))
    kinds += 2 * [kind for kind in kinds if kind in favoured]
    return kinds + [k for k in NEAR_BY if library.long[k]] * 4 + ["other"] * 6 * bool(favoured)


def sound_of(library, kind, rng, favoured):
    if kind in NEAR_BY:
        return library.excerpt(kind, rng.uniform(0.5, 3), rng, SPEED_SPREAD)
    if kind == "other":  # far enough from its own kind to be of none
        other = library.clip(pick([k for k in library.clips if k not in favoured], rng), rng)
        return soxr.resample(other, RATE * pick([0.55, 0.7, 1.45, 1.8], rng), RATE, "LQ")
    if kind in GENERATED and (kind not in library.clips or rng.random() < GENERATED_SHARE):
        return GENERATED[kind](rng)
    return varied(library.clip(kind, rng), rng)


def stretches(folder, seed, numbers, pause_seconds, favoured=(), place=Place):
    """Each with its fold, from which all of its recordings come."""
    libraries = [Library(folder, [fold]) for fold in range(FOLDS)]
    for number in numbers:
        rng, library = np.random.default_rng([seed, number]), libraries[number % FOLDS]
        kinds = kinds_to_play(library, favoured)
        sounds = [
            (k, sound_of(library, k, rng, favoured)) for k in (pick(kinds, rng) for _ in range(10))
        ]
        activity, camera = ACTIVITIES[number // FOLDS % len(ACTIVITIES)], rng.random() < 0.15
        yield (
            number % FOLDS,
            place(library, rng, SPEED_SPREAD).stretch(
                sounds, activity, (-2, 17), pause_seconds, camera
            ),
        )


def class_of(activity):
    """What goes on between the sounds. Most of what stands out from a television is talk."""
    return "talk" if activity == "television" else activity


def fit_network(vectors, names, chances, steps, rate, units=HIDDEN):
    """`chances` says how often each vector is drawn; those with none are not seen at all."""
    rng, seen = np.random.default_rng(0), np.flatnonzero(chances)
    kinds = np.unique(names[seen])
    truth = np.searchsorted(kinds, names)
    sample = vectors[rng.choice(seen, 8000)].astype("f4")
    deviation = sample.std(axis=0)
    # Units that seldom fire must not be blown up.
    fixed = {"mean": sample.mean(axis=0), "deviation": deviation + 0.3 * np.median(deviation)}
    drawn = iter(rng.choice(len(truth), (steps, 256), p=chances / chances.sum()))
    kept = (rng.random((1024, vectors.shape[1])) > 0.3).astype("f4") / 0.7

    def loss(weights, batch, truth, first, dropped):
        standard = (batch.astype("f4") - fixed["mean"]) / fixed["deviation"]
        inputs = standard * jax.lax.dynamic_slice_in_dim(kept, first, 256)
        hidden, _ = hidden_and_logits(weights, inputs)
        logits = hidden * dropped @ weights["kinds_weights"] + weights["kinds_bias"]
        targets = optax.smooth_labels(jax.nn.one_hot(truth, len(kinds)), 0.15)
        return optax.softmax_cross_entropy(logits, targets).mean()

    def batch():
        rows, dropped = next(drawn), (rng.random((256, units), "f4") > 0.3) / np.float32(0.7)
        return vectors[rows], truth[rows], rng.integers(768), dropped

    weights = initial(rng, hidden=(vectors.shape[1], units), kinds=(units, len(kinds)))
    weights["hidden_weights"] /= 2
    return minimise(loss, weights, batch, steps, rate, 0.2) | fixed | {"kinds": kinds}
