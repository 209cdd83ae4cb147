"""Fits the networks behind the ready-made labels, and each label's threshold.

A threshold comes from networks that have not heard the recordings that it is chosen on.
"""

from functools import partial
from itertools import accumulate

import numpy as np
from joblib import Parallel, delayed

from everyday.days import class_of, fit_network, stretches
from everyday.material import ACTIVITIES, FOLDS, RATE, ThinPlace
from everyday.mixtures import Mixer, spectra_of
from everyday.training import save
from everyday.tuning import Tuning
from osard.backbone.network import find_backbone
from osard.core.logmel import BANDS, streamed_magnitudes
from osard.recognisers.catalogue import ENTRIES
from osard.recognisers.everyday import hidden_and_logits
from osard.recognisers.odds import ClassGroups, Odds, going_on, in_a_row
from osard.recognisers.seconds import OUTLINE_SIZE, Second, tuned_vector
from osard.recognisers.shipped import fold_standardising, layer
from osard.recognisers.weibull import level_passed_by

STRETCHES, STEPS, SMALL_STEPS = 1680, 2200, 5000
TUNING_STEPS = 2200
SETTLING_STEPS, SETTLING_SPEED = 300, 0.1  # more only undoes what averaging gained
FAVOURED = {kind for entry in ENTRIES.values() for kind in entry.kinds}
COLUMNS = ("vectors", "classes", "tuned", "kind", "occasion", "plain", "stretch", "fold", "during")
UNITS = 128  # twice as many find no more
CHANGE_LEVELS = 7  # enough for changes that are small beside the weights, and half the bytes
LOST_SHARE = 0.01  # of the windows that would be named, to each cheaper network on the way
HOP, KEPT, WINDOW_HOP = RATE // 100, 400, 38  # in frames of 10 ms
# With a sound every 15 s, eight labels may raise four alerts an hour. About a quarter of that is kept
# in hand for other places. Labels whose misses cost most get a double share of the rest, and two
# that lose few held-out sounds by it get half a share.
FALSE_PER_SOUND = 3 / 240 / 10
ALLOWED_TIMES_THAT = {"glass_break": 2, "gunshot": 2, "baby_cry": 2, "siren": 0.5, "water": 0.5}
RUNNING_WATER_LOGIT = -1.0
# What a listener could take for the label, or what may well hold its sound.
EXCUSED = {
    "gunshot": ("fireworks", "door_slam"),
    "knock": ("door_slam",),
    "cough": ("sneeze",),
    "doorbell": ("plucks",),
    "phone_ring": ("clock_alarm",),
    "speech": ("places", "laughter"),
    "water": (
        "kitchen",
        "places",
        "rain",
        "sea_waves",
        "toilet_flush",
        "water_drops",
        "washing_machine",
        "brushing_teeth",
    ),
}


def windows_of(stretch, rng):
    """Each window's mels, kind, occasion, and whether its kind is plain to hear."""
    mels = np.concatenate([np.zeros((KEPT, BANDS), "f4"), streamed_magnitudes(stretch.audio, RATE)])
    power, playing = np.zeros(len(mels) + 50), np.full(len(mels) + 50, -1)
    for number, planted in enumerate(stretch.planted):
        steps = planted.sound[: len(planted.sound) // (5 * HOP) * 5 * HOP].reshape(-1, 5 * HOP)
        own, first = (steps**2).mean(axis=1).repeat(5), KEPT + planted.start // HOP
        power[first:][: len(own)], playing[first:][: len(own) + 50] = (
            own / (own.max() + 1e-20),
            number,
        )
    for end in range(KEPT + rng.integers(20, 20 + WINDOW_HOP), len(mels), WINDOW_HOP):
        number = playing[end - 96 : end].max()
        kind = stretch.planted[number].kind if number >= 0 else class_of(stretch.activity)
        plain = number < 0 or power[end - 90 : end - 12].max() > 0.1
        occasion = number if number >= 0 else 10 + end // 300
        yield mels[end - KEPT : end], kind, occasion, plain


def tuned_without(fold, spectra, folder, backbone):
    """The backbone tuned on the other folds, and the columns of this fold's windows."""
    rng = np.random.default_rng(fold)
    mixer = Mixer([each for number, each in enumerate(spectra) if number != fold], rng)
    tuning = Tuning(backbone, mixer.kinds).fit(mixer, TUNING_STEPS, rng)
    groups = ClassGroups(backbone, [entry.classes for entry in ENTRIES.values()])
    changes, last = tuning.changes(), tuning.last_layer()
    tuned = backbone.tuned(lambda key: changes[key].copy())
    numbers = range(fold, STRETCHES, FOLDS)
    played = stretches(folder, 2, numbers, (2.5, 5.5), FAVOURED, ThinPlace)
    rows = []
    for number, (_, stretch) in zip(numbers, played, strict=True):
        for mels, *truth in windows_of(stretch, rng):
            second, logits = Second(mels, backbone), layer(last, "kinds", tuned_vector(tuned, mels))
            vector, classes = second.vector().astype("f2"), groups.logits(second.summaries())
            where = number, fold, class_of(stretch.activity)
            rows.append((vector, classes, logits, *truth, *where))
    return tuning.state_dict(), [np.array(column) for column in zip(*rows, strict=True)]


def collect(folder, backbone):
    """The tuning to ship, and each window as heard by a tuning that has not met its recordings."""
    side_by_side = Parallel(2)
    spectra = side_by_side(delayed(spectra_of)(folder, fold, FAVOURED) for fold in range(FOLDS))
    unread = find_backbone()  # one that has been used cannot be sent to another process
    states, columns = zip(
        *side_by_side(delayed(tuned_without)(f, spectra, folder, unread) for f in range(FOLDS)),
        strict=True,
    )
    rng = np.random.default_rng(FOLDS)
    mixer = Mixer(spectra, rng)
    tuning = Tuning(backbone, mixer.kinds).average(states)
    tuning.fit(mixer, SETTLING_STEPS, rng, SETTLING_SPEED)
    return tuning, dict(zip(COLUMNS, map(np.concatenate, zip(*columns, strict=True)), strict=True))


def occasions_of(heard):
    """Each sound's first window, and each window's sound. Three seconds between sounds count as one."""
    keys = heard["stretch"] * 1000 + heard["occasion"]
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def train(heard, chosen):
    """The small network and the large one."""
    between = heard["occasion"] >= 10
    # The kitchen recordings hold running taps; the backbone says where.
    running = heard["classes"][:, list(ENTRIES).index("water")] > RUNNING_WATER_LOGIT
    kinds = np.where(
        between & running & (heard["kind"] == "kitchen"), "pouring_water", heard["kind"]
    )
    # Each sound counts the same, or the many windows of a siren would outweigh the few of a shot.
    _, occasions = occasions_of(heard)
    chances = chosen * heard["plain"] / np.bincount(occasions, heard["plain"]).clip(2)[occasions]
    return (
        fit_network(heard["vectors"][:, -OUTLINE_SIZE:], kinds, chances, SMALL_STEPS, 3e-3, UNITS),
        fit_network(heard["vectors"], kinds, chances, STEPS, 1e-3, UNITS),
    )


def held_out_odds(heard):
    """Each window's: at a glance, by the tuned backbone, and in full."""
    glanced, tuned, full = np.zeros((3, *heard["classes"].shape))
    follow = partial(going_on, seconds=WINDOW_HOP / 100)
    for fold in range(FOLDS):
        small, large = train(heard, heard["fold"] != fold)
        fold_standardising(small)
        fold_standardising(large)
        odds = Odds(large["kinds"], ENTRIES.values())
        for stretch in np.unique(heard["stretch"][heard["fold"] == fold]):
            rows = np.flatnonzero(heard["stretch"] == stretch)
            vectors = heard["vectors"][rows].astype("f4")
            _, glances = hidden_and_logits(small, vectors[:, -OUTLINE_SIZE:])
            _, plain = hidden_and_logits(large, vectors)
            lately = np.array([*accumulate(glances[:-1], follow, initial=0 * glances[0])])
            glanced[rows] = odds.by_one(glances, lately)
            tuned[rows] = odds.by_one(heard["tuned"][rows], lately)
            full[rows] = odds.by_all(heard["tuned"][rows], plain, heard["classes"][rows], lately)
    return glanced, tuned, full


def least(odds, named):
    """For each label, what a cheaper network gives nearly all the windows that are named so."""
    columns = zip(odds.T, named.T, strict=True)
    return {"least": np.array([np.quantile(own[kept], LOST_SHARE) for own, kept in columns], "f4")}


def calibrate(heard, odds):
    firsts, occasions = occasions_of(heard)
    peaks = np.full((len(firsts), len(ENTRIES)), -np.inf)
    np.maximum.at(peaks, occasions, in_a_row(odds, np.roll(odds, 1, axis=0)))
    kind, during, planted = (heard[name][firsts] for name in ("kind", "during", "occasion"))
    planted = planted < 10
    for peak, (label, entry) in zip(peaks.T, ENTRIES.items(), strict=True):
        fine = [*entry.kinds, *EXCUSED.get(label, ())]
        false = ~np.isin(kind, fine) & ~np.isin(during, [k for k in fine if k in ACTIVITIES])
        allowed = FALSE_PER_SOUND * ALLOWED_TIMES_THAT.get(label, 1) * (false & planted).sum()
        threshold = level_passed_by(allowed, peak[false], 40)
        found = (peak[planted & np.isin(kind, entry.kinds)] > threshold).mean()
        print(f"{label}: threshold {threshold:.2f}, {found:.0%} of held-out sounds found")
        yield threshold


def fit(folder, backbone):
    tuning, heard = collect(folder, backbone)
    glanced, tuned, full = held_out_odds(heard)
    thresholds = np.array([*calibrate(heard, full)], "f4")
    small, large = train(heard, True)
    save("glances", small | least(glanced, full > thresholds))
    save("tuning", tuning.changes(), CHANGE_LEVELS)
    save("tuned", tuning.last_layer() | least(tuned, full > thresholds))
    save("windows", large | {"labels": np.array([*ENTRIES]), "thresholds": thresholds})
