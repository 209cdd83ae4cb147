"""Fits the network that weighs whether a section of a taught signal is there.

The signals are generated devices, and bars of music, which stand in for ringtones.
"""

from collections import defaultdict
from functools import partial

import numpy as np
import optax
import soxr
from scipy.special import logit

from everyday.material import ACTIVITIES, FOLDS, RATE, Library, Place, pick, varied
from everyday.training import initial, minimise, save
from osard.core.detector import Detector
from osard.core.scorer import DetectorConfig
from osard.core.spectra import FINE_HOP_SECONDS, fine_spectra
from osard.generated import devices
from osard.learning.patterns import Pattern, best_starts, joined, section_of
from osard.learning.signatures import Candidate, signals_among, signature_arrays
from osard.recognisers.sections import CONTEXT, FRAMES, STEP, Evidence, outline_of
from osard.recognisers.signatures import LOGITS_PER_STEP, Signatures, likely_places
from osard.recognisers.weibull import level_passed_by

SIGNALS, SCENES, WINDOW_FRAMES = 10, 560, 13
FALSE_PER_SIGNAL_HOUR, TRIALS = 0.04, 360
HEARD_OVER = (*ACTIVITIES, "music", "music")
LOW_THRESHOLD = 2.0  # while calibrating, so that the whole tail is reported
HOP = round(FINE_HOP_SECONDS * RATE)
UNSURE, FALSE, TRUE = -1, 0, 1
SIGNAL_SHARES = {
    "chime": 0.1,
    "beeps": 0.1,
    "tune": 0.17,
    "telephone": 0.03,
    "plucks": 0.3,
    "music": 0.3,
}


def signal(library, rng):
    """A signal, and what else its device might play."""
    kind = rng.choice(list(SIGNAL_SHARES), p=list(SIGNAL_SHARES.values()))
    if kind == "music":
        bars = library.excerpt("music", rng.uniform(1.5, 8), rng)
        bars = soxr.resample(
            np.diff(bars) + rng.uniform(0, 0.2) * bars[1:], RATE * rng.uniform(0.8, 1.8), RATE
        )[: 4 * RATE]
        return bars, []
    sound = getattr(devices, kind)(rng)[: 4 * RATE]
    higher = soxr.resample(sound, RATE * (1 + rng.choice([-1, 1]) * rng.uniform(0.025, 0.1)), RATE)
    if kind != "tune":
        return sound, [higher]
    pieces = np.array_split(sound, max(round(len(sound) / RATE / rng.uniform(0.2, 0.45)), 3))
    first_notes = sound[: int(rng.uniform(0.25, 0.6) * RATE)]
    if rng.random() < 0.2:
        return first_notes, [sound]
    return sound, [np.concatenate(pieces[::-1]), first_notes]


def drifted(sound, rng):
    return soxr.resample(sound, RATE * rng.uniform(0.996, 1.004), RATE, "LQ")


def take_of(sound, place, rng):
    take = place.heard(drifted(sound, rng), place.floor_rms * 10 ** rng.uniform(0.8, 1.8))
    return np.pad(take, (RATE, RATE // 2)) + place.floor(len(take) + RATE * 3 // 2)


def taught(sound, place, rng):
    """Its sections, from one or three takes."""
    patterns = [Pattern(take_of(sound, place, rng)) for _ in range(rng.choice([1, 3, 3]))]
    for start, _ in patterns[0].starts():
        alone = section_of([(patterns[0], start)])
        found = [(other, *best_starts(alone, other)) for other in patterns[1:]]
        agreed = [(other, at[0]) for other, at, share in found if share[0] > 0.6]
        yield section_of([(patterns[0], start), *agreed])


def scene(library, rng, activity):
    """The evidence at each likely place, and whether it is true."""
    place = Place(library, rng)
    signals = [signal(library, rng) for _ in range(SIGNALS)]
    parts = [
        (number, section)
        for number, (sound, _) in enumerate(signals)
        for section in taught(sound, place if rng.random() < 0.7 else Place(library, rng), rng)
    ]
    owners, sections = [number for number, _ in parts], joined([section for _, section in parts])
    sounds = [(number, drifted(sound, rng)) for number, (sound, _) in enumerate(signals)]
    sounds += [("device", other) for _, others in signals for other in others if rng.random() < 0.5]
    sounds += [
        ("clip", varied(library.clip(pick(list(library.clips), rng), rng), rng)) for _ in range(6)
    ]
    shuffled = [sounds[at] for at in rng.permutation(len(sounds))]
    stretch = place.stretch(shuffled, activity, (-8, 10), (3, 6.5), rng.random() < 0.1)
    fine = fine_spectra(stretch.audio, RATE)
    outline, rows = outline_of(fine), []
    for end in range(CONTEXT + FRAMES + WINDOW_FRAMES, len(fine), WINDOW_FRAMES):
        starts = end - FRAMES + np.arange(1 - WINDOW_FRAMES, 1)
        places = likely_places(sections.shares(outline[: end - STEP], starts - STEP), starts)
        rows += zip(*places, strict=True)
    chosen, starts = np.array(rows).reshape(-1, 2).T
    truth = np.full(len(rows), FALSE)
    for planted in (p for p in stretch.planted if p.kind != "clip"):
        meets = (starts > planted.start // HOP - FRAMES) & (starts < planted.stop // HOP)
        own = np.array([owners[section] == planted.kind for section in chosen])
        truth[meets] = np.where(own, UNSURE, FALSE)[meets]
    # Where a section truly lies is where it fits the signal alone.
    for planted in (p for p in stretch.planted if isinstance(p.kind, int)):
        padded = np.pad(planted.sound, (planted.start % HOP + 100 * HOP, 50 * HOP))
        alone = outline_of(fine_spectra(padded + place.floor(len(padded)) / 10, RATE))
        shares = sections.shares(alone, np.arange(len(alone) - FRAMES))
        for row in np.flatnonzero((truth == UNSURE) & (np.array(owners)[chosen] == planted.kind)):
            fits, at = shares[chosen[row]], starts[row] - planted.start // HOP + 100 - STEP
            truth[row] = TRUE if at < len(fits) and fits[at] > 0.9 * fits.max() else UNSURE
    evidence = sections.evidence(fine, chosen, starts)
    return evidence.partials.astype("f2"), evidence.others.astype("f2"), truth


def scenes(folder, folds, count):
    library = Library(folder, folds)
    return [
        scene(
            library,
            np.random.default_rng([1, folds[0], number]),
            HEARD_OVER[number % len(HEARD_OVER)],
        )
        for number in range(count)
    ]


def logits_of(weights, partials, others):
    return Evidence(partials.astype("f4"), others.astype("f4")).logits(weights)


def train(made, steps=(6000, 16_000)):
    """The second round dwells on the false places that the first found hard."""
    rng = np.random.default_rng(0)
    partials, others, truth = (np.concatenate([rows[k] for rows in made]) for k in range(3))
    true, false = (
        np.flatnonzero(truth == TRUE),
        np.flatnonzero(truth == FALSE),
    )
    hard = false

    def loss(weights, partials, others, truth):
        return optax.sigmoid_binary_cross_entropy(
            logits_of(weights, partials, others), truth
        ).mean()

    def batch():
        rows = np.r_[rng.choice(true, 32), rng.choice(false, 48), rng.choice(hard, 48)]
        return partials[rows], others[rows], (truth[rows] == TRUE).astype("f4")

    layers = {"partial": (15, 24), "frame": (24, 24), "other": (7, 24), "block": (24, 32)}
    weights = initial(rng, **layers, mean=(32, 32), most=(32, 32), odds=(32, 1))
    for count in steps:
        weights = minimise(loss, weights, batch, count, 6e-3, 0.03)
        parts = np.array_split(false, 100)
        logits = np.concatenate([logits_of(weights, partials[at], others[at]) for at in parts])
        hard = false[np.argsort(logits)[-len(false) // 8 :]]
    return weights


class Peaks(Signatures):
    """Notes each label's best score in every five seconds."""

    def score_window(self, window):
        if (scores := super().score_window(window)) is not None:
            peaks = self.peaks[window.end // (5 * RATE)]
            np.maximum(peaks, scores.max(axis=0, initial=0), out=peaks)
        return scores


def false_peaks(devices_from, heard_from, rng, activity):
    """Of signals that are taught and never played, and for how many signal hours."""
    place = Place(heard_from, rng)
    signals = []
    for label in range(SIGNALS):
        sound, _ = signal(devices_from, rng)
        takes = [partial(take_of, sound, place, rng)] * 3
        signals += signals_among(
            [Candidate(label, str(k), take) for k, take in enumerate(takes)], False
        )
    scorer = Peaks(range(SIGNALS), signature_arrays(signals))
    scorer.peaks = defaultdict(lambda: np.zeros(len(scorer.labels)))
    clips = [("", heard_from.clip(pick(list(heard_from.clips), rng), rng)) for _ in range(12)]
    audio = place.stretch(clips, activity, (-5, 10), (7, 13)).audio
    Detector(RATE, DetectorConfig((scorer,))).feed(audio)
    return np.ravel([*scorer.peaks.values()]), len(scorer.labels) * len(audio) / RATE / 3600


def calibrate(folder, weights):
    """On recordings that the network has not heard."""
    save("signatures", weights | {"threshold": np.float32(LOW_THRESHOLD)})
    libraries = Library(folder, range(FOLDS - 1)), Library(folder, [FOLDS - 1])
    trials = [
        false_peaks(
            *libraries, np.random.default_rng([4, number]), ACTIVITIES[number % len(ACTIVITIES)]
        )
        for number in range(TRIALS)
    ]
    scores, hours = (
        np.concatenate([peaks for peaks, _ in trials]),
        sum(hours for _, hours in trials),
    )
    logits = LOW_THRESHOLD + LOGITS_PER_STEP * logit(scores[scores > 0])
    threshold = level_passed_by(FALSE_PER_SIGNAL_HOUR * hours, logits, 40)
    print(
        f"signatures: threshold {threshold:.2f}; {sum(logits > threshold)} pass in {hours:.0f} signal hours"
    )
    return np.float32(threshold)


def fit(folder):
    weights = train(scenes(folder, range(FOLDS - 1), SCENES))
    save("signatures", weights | {"threshold": calibrate(folder, weights)})
