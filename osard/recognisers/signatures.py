"""Sounds that a device repeats, matched in every window as a pattern in time and pitch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from osard.core.scorer import Scorer, from_logits
from osard.core.spectra import FINE_HOP_SECONDS, FINE_LAG_SECONDS, Bytes, Window
from osard.core.types import Arrays, Floats, Ints
from osard.recognisers.sections import (
    CONTEXT,
    FRAMES,
    LEAD_FRAMES,
    STEP,
    WEIGHT,
    Sections,
    outline_of,
)
from osard.recognisers.shipped import shipped

LEAST_SHARE = 0.5  # of a section, for the network to be asked; 99% of true places have more
MOST_PLACES = 3
PITCHES, OFF_PITCH_LOGITS = (1, 0.99, 1.01), (0, 2, 2)  # a cheap oscillator drifts with its battery
MOST_NEW_FRAMES = 40
MOST_APART = 70  # frames between two sections that bear each other out
PROMISING_SHARE, FEWEST_FRAMES, PROMISE = 0.7, LEAD_FRAMES + 4, 0.25
SHARED = 0.4  # the most that a section scores if another taught signal has it too
LOGITS_PER_STEP = 3.0
PROMISING_LOGIT = LOGITS_PER_STEP * np.log(PROMISE / (1 - PROMISE))


class Places(NamedTuple):
    """Where sections may lie."""

    sections: Ints
    starts: Ints


def likely_places(shares: Floats, starts: Ints) -> Places:
    """From the share of each section that is there at each start."""
    best = shares.max(axis=1)
    chosen = np.argsort(-best)[: min(MOST_PLACES, np.count_nonzero(best >= LEAST_SHARE))]
    return Places(chosen, starts[shares[chosen].argmax(axis=1)])


def logits_at(sections: Sections, fine: Bytes, places: Places) -> Floats:
    """Over the calibrated threshold."""
    weights = shipped("signatures")
    return np.asarray(sections.evidence(fine, *places).logits(weights) - weights["threshold"])


class Signatures(Scorer):
    hears_windows = True

    def __init__(self, labels: Sequence[str], arrays: Arrays) -> None:
        owners, self._columns = np.unique(arrays["section_labels"], return_inverse=True)
        self.labels = tuple(labels[owner] for owner in owners)
        taught = Sections(arrays["section_bins"], arrays["section_traits"])
        self._sections = taught.at_pitches(PITCHES)
        self._shared = arrays["section_shared"]
        self._after = arrays["section_after"]
        self._opening = np.flatnonzero(self._after == 0)
        sounding = taught.traits[..., 0, WEIGHT] > 0
        self._lengths = FRAMES - sounding[:, ::-1].argmax(axis=1)

    def score_window(self, window: Window) -> Floats | None:
        new_frames = min(round(window.new_seconds / FINE_HOP_SECONDS) + 1, MOST_NEW_FRAMES)
        outline = outline_of(window.latest_fine(STEP + FRAMES + new_frames))
        found, starts = self._begun(outline), 1 + np.arange(new_frames)
        shares = self._sections.shares(outline, starts).reshape(len(PITCHES), -1, new_frames)
        places = likely_places(shares.max(axis=0), starts)
        if len(places.sections):
            fine = window.fine[-(CONTEXT + MOST_APART + len(outline)) :]
            places = Places(places.sections, places.starts + CONTEXT + MOST_APART)
            scores = from_logits(self._logits(fine, places), LOGITS_PER_STEP)
            scores = np.where(self._shared[places.sections], np.minimum(scores, SHARED), scores)
            best = int(scores.argmax())  # one moment holds one signal
            if scores[best] > PROMISE:
                section, ago = places.sections[best], len(fine) - places.starts[best]
                span = _seconds(ago - LEAD_FRAMES), _seconds(ago - self._lengths[section])
                found[int(self._columns[section])] = (float(scores[best]), *span)
        return window.on_grid(len(self.labels), found) if found else None

    def _logits(self, fine: Bytes, places: Places) -> Floats:
        """A chord of music may pass for one section, but seldom for the one before it as well."""
        logits, after = self._at_best_pitch(fine, places), self._after[places.sections]
        if len(later := np.flatnonzero((after > 0) & (logits > PROMISING_LOGIT))):
            before = Places(places.sections[later] - 1, (places.starts - after)[later])
            earlier = self._at_best_pitch(fine, before)
            logits[later] = (logits[later] + np.minimum(earlier, logits[later])) / 2
        return logits

    def _at_best_pitch(self, fine: Bytes, places: Places) -> Floats:
        """A share hardly changes with the pitch, so only the network can choose among them."""
        each = np.arange(len(PITCHES))[:, None] * len(self._after) + places.sections
        starts = np.tile(places.starts, len(PITCHES))
        logits = logits_at(self._sections, fine, Places(each.ravel(), starts))
        return np.asarray((logits.reshape(each.shape).T - OFF_PITCH_LOGITS).max(axis=1))

    def _begun(self, outline: Bytes) -> dict[int, tuple[float, float, float]]:
        """Signals whose first notes have just been heard: other labels should wait for them."""
        ago = np.arange(FRAMES - 1, FEWEST_FRAMES - 1, -1)
        shares = self._sections.shares(outline, len(outline) - ago, self._opening)
        return {
            int(self._columns[self._opening[row]]): (
                PROMISE,
                _seconds(ago[shares[row].argmax()] - LEAD_FRAMES),
                0.0,
            )
            for row in np.flatnonzero(shares.max(axis=1) >= PROMISING_SHARE)
        }


def _seconds(frames: int) -> float:
    return float(frames * FINE_HOP_SECONDS + FINE_LAG_SECONDS - FINE_HOP_SECONDS)
