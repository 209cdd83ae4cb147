"""Fits the networks behind the ready-made labels, and each label's threshold.

A threshold comes from networks that have not heard the recordings that it is chosen on.
"""

from functools import partial
from itertools import accumulate

import numpy as np

from everyday.days import class_of, fit_network, stretches
from everyday.material import ACTIVITIES, FOLDS, RATE, ThinPlace
from everyday.training import save
from osard.core.logmel import BANDS, streamed_magnitudes
from osard.recognisers.catalogue import ENTRIES
from osard.recognisers.ready_made import ClassGroups, Odds, going_on, in_a_row
from osard.recognisers.seconds import OUTLINE_SIZE, Second
from osard.recognisers.shipped import fold_standardising
from osard.recognisers.weibull import level_passed_by

STRETCHES, STEPS, SMALL_STEPS = 1680, 2200, 5000
UNITS = 128  # twice as many find no more
LOST_SHARE = 0.01  # of the windows that the large network would name, to the glance before it
HOP, KEPT, WINDOW_HOP = RATE // 100, 400, 38  # in frames of 10 ms
# With a sound every 15 s, eight labels may raise four alerts an hour. A quarter of that is kept in
# hand for other places, and the two whose misses cost most get a double share of the rest.
FALSE_PER_SOUND = 3 / 240 / 10
ALLOWED_TIMES_THAT = {"glass_break": 2, "gunshot": 2}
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


def windows_of(stretch, backbone, groups, rng):
    """Each window's vector, class logits, kind, occasion, and whether its kind is plain to hear."""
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
        vector, summaries = Second(mels[end - KEPT : end]).through(backbone)
        number = playing[end - 96 : end].max()
        kind = stretch.planted[number].kind if number >= 0 else class_of(stretch.activity)
        plain = number < 0 or power[end - 90 : end - 12].max() > 0.1
        occasion = number if number >= 0 else 10 + end // 300
        yield vector.astype("f2"), groups.logits(summaries), kind, occasion, plain


def collect(folder, backbone):
    groups = ClassGroups(backbone, [entry.classes for entry in ENTRIES.values()])
    favoured, rng = {k for entry in ENTRIES.values() for k in entry.kinds}, np.random.default_rng(0)
    rows = [
        (*row, number, fold, class_of(stretch.activity))
        for number, (fold, stretch) in enumerate(
            stretches(folder, 2, range(STRETCHES), (2.5, 5.5), favoured, ThinPlace)
        )
        for row in windows_of(stretch, backbone, groups, rng)
    ]
    names = ("vectors", "classes", "kind", "occasion", "plain", "stretch", "fold", "during")
    return {
        name: np.array(column) for name, column in zip(names, zip(*rows, strict=True), strict=True)
    }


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
    """Each window's, at a glance and in full."""
    glances, odds = np.zeros((2, *heard["classes"].shape))
    follow = partial(going_on, seconds=WINDOW_HOP / 100)
    for fold in range(FOLDS):
        for network in (networks := train(heard, heard["fold"] != fold)):
            fold_standardising(network)
        small, large = (Odds(network, ENTRIES.values()) for network in networks)
        for stretch in np.unique(heard["stretch"][heard["fold"] == fold]):
            rows = np.flatnonzero(heard["stretch"] == stretch)
            vectors = heard["vectors"][rows].astype("f4")
            chances = small.chances(vectors[:, -OUTLINE_SIZE:])
            lately = np.array([*accumulate(chances[:-1], follow, initial=0 * chances[0])])
            glances[rows] = small.own(chances, lately)
            odds[rows] = large.with_classes(vectors, lately, heard["classes"][rows])
    return glances, odds


def least_glances(glances, odds, thresholds):
    named = odds > thresholds
    return [
        np.quantile(own[kept], LOST_SHARE) for own, kept in zip(glances.T, named.T, strict=True)
    ]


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
    heard = collect(folder, backbone)
    glances, odds = held_out_odds(heard)
    thresholds = np.array([*calibrate(heard, odds)], "f4")
    small, large = train(heard, True)
    save("glances", small | {"least": np.array(least_glances(glances, odds, thresholds), "f4")})
    save("windows", large | {"labels": np.array([*ENTRIES]), "thresholds": thresholds})
