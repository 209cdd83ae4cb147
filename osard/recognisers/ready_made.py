"""Labels that need no teaching.

A small network glances at every window that rises. The backbone, and the large network on top of it,
run only where the glance leaves some label a chance.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from osard.backbone.network import WINDOW_FRAMES, Backbone
from osard.core.logmel import BANDS
from osard.core.scorer import Role, Scorer, calibrated, from_logits
from osard.core.spectra import Window
from osard.core.types import Arrays, Floats
from osard.recognisers.catalogue import ENTRIES, SINGLE_CLASS_THRESHOLD, Entry
from osard.recognisers.everyday import hidden_and_logits
from osard.recognisers.seconds import Second
from osard.recognisers.shipped import shipped

# Two windows in a row find 4% more at the same rate of false alerts; one will do if it is sure.
SURE_BY, IN_A_ROW_SECONDS = 2.0, 0.6
# While people talk or cook, a doubtful sound is more of that.
ACTIVITIES, GOING_ON_SECONDS, GOING_ON_ODDS = ("talk", "music", "kitchen", "places"), 12.0, 25.0
LOGITS_PER_STEP = 1.5
LEAST_RISE = 2.0  # of a magnitude, in 40 ms and an eighth of the bands
LEAST_SCORE = 0.12
SOUNDING_SECONDS = 0.6  # of the window's second: what it names is most often in its latter part
_COARSE = np.tile(np.eye(8, dtype=np.float32).repeat(BANDS // 8, axis=0), (4, 1))


def going_on(lately: Floats, chances: Floats, seconds: float) -> Floats:
    """Each kind's running share of the last few seconds."""
    return lately + (chances - lately) * min(seconds / GOING_ON_SECONDS, 1)


class Odds:
    """One network's opinion of some of the catalogue's entries."""

    def __init__(self, weights: Arrays, entries: Sequence[Entry]) -> None:
        self._weights, kinds = weights, weights["kinds"]
        self._activities = GOING_ON_ODDS * np.isin(kinds, ACTIVITIES)
        own = [np.isin(kinds, entry.kinds) for entry in entries]
        self._own = np.array(own, float).reshape(len(entries), len(kinds)).T
        self._trust = np.array([entry.trust_in_classes for entry in entries])

    def chances(self, vectors: Floats) -> Floats:
        logits = hidden_and_logits(self._weights, vectors)[1]
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))

    def own(self, chances: Floats, lately: Floats) -> Floats:
        """The log odds of each entry."""
        odds = chances * (1 + lately * self._activities)
        own = odds @ self._own
        rest = np.maximum(odds.sum(axis=-1, keepdims=True) - own, 1e-6)
        return np.asarray(np.log(own / rest + 1e-12))

    def with_classes(self, vectors: Floats, lately: Floats, class_logits: Floats) -> Floats:
        """With a share of the backbone's for the same sounds."""
        backbones = np.logaddexp(class_logits, -9) * self._trust
        return np.asarray(self.own(self.chances(vectors), lately) + backbones)


def in_a_row(now: Floats, before: Floats) -> Floats:
    return np.asarray(np.maximum((now + before) / 2, now - SURE_BY))


def _rises(mels: Floats) -> bool:
    """Whether the last second holds more than the patter and gusts of a steady noise."""
    coarse = mels.reshape(-1, len(_COARSE)) @ _COARSE
    usual = np.sort(coarse, axis=0)[len(coarse) * 2 // 5]
    return bool((coarse[-WINDOW_FRAMES // 4 :] > LEAST_RISE * usual + 1e-3 * usual.max()).any())


class ClassGroups:
    """The backbone's highest logit in each group of AudioSet classes."""

    def __init__(self, backbone: Backbone, groups: Sequence[Sequence[str]]) -> None:
        self._backbone = backbone
        self._classes = [backbone.class_names.index(name) for group in groups for name in group]
        self._firsts = np.cumsum([0, *map(len, groups)])[:-1]

    def logits(self, summaries: Floats) -> Floats:
        each = self._backbone.class_logits(summaries, self._classes)
        return np.asarray(np.maximum.reduceat(each.max(axis=0), self._firsts))


class _Left(NamedTuple):
    """What one window leaves for the next."""

    lately: Floats
    odds: Floats | None = None
    heard: bool = False


class ReadyMade(Scorer):
    role = Role.READY_MADE
    hears_windows = True

    def __init__(
        self, backbone: Backbone, ours: Mapping[str, str], classes: Mapping[str, str]
    ) -> None:
        """Each label to publish stands for one of the catalogue's, or for one AudioSet class."""
        self.labels = (*ours, *classes)
        entries = [ENTRIES[name] for name in ours.values()]
        self.hold_seconds = {label: ENTRIES[name].hold_seconds for label, name in ours.items()}
        groups = [*(entry.classes for entry in entries), *([c] for c in classes.values())]
        self._backbone, self._groups = backbone, ClassGroups(backbone, groups)
        self._has_classes = bool(classes)  # a glance knows nothing of them
        small, large = shipped("glances"), shipped("windows")
        self._glance, self._odds = Odds(small, entries), Odds(large, entries)
        rows = [large["labels"].tolist().index(name) for name in ours.values()]
        self._least_glances, self._thresholds = small["least"][rows], large["thresholds"][rows]
        self._nothing = _Left(np.zeros(len(small["kinds"])))

    def score_window(self, window: Window) -> Floats | None:
        left: _Left = window.earlier.get(self, self._nothing)
        if not left.heard and (window.is_faint or not _rises(window.mels)):
            window.for_next[self] = _Left(left.lately)  # a pause in the talk is not the end of it
            return None
        second = Second(window.mels)
        chances = self._glance.chances(second.outline)
        lately = going_on(left.lately, chances, window.new_seconds)
        glanced = self._glance.own(chances, left.lately)
        if not self._has_classes and (glanced < self._least_glances).all():
            window.for_next[self] = _Left(lately)
            return None
        odds, scores = self._weigh(second, left, window.new_seconds)
        found = {
            int(column): (float(scores[column]), SOUNDING_SECONDS, 0.0)
            for column in np.flatnonzero(scores > LEAST_SCORE)
        }
        window.for_next[self] = _Left(lately, odds, bool(found))
        return window.on_grid(len(self.labels), found) if found else None

    def _weigh(self, second: Second, left: _Left, new_seconds: float) -> tuple[Floats, Floats]:
        """The log odds of our own labels, and the scores of all."""
        vector, summaries = second.through(self._backbone)
        logits, ours = self._groups.logits(summaries), len(self._thresholds)
        now, before = self._odds.with_classes(vector, left.lately, logits[:ours]), left.odds
        if before is None or new_seconds > IN_A_ROW_SECONDS:
            before = now - 2 * SURE_BY
        scores = from_logits(in_a_row(now, before) - self._thresholds, LOGITS_PER_STEP)
        classes = calibrated(from_logits(logits[ours:], 1), SINGLE_CLASS_THRESHOLD)
        return now, np.concatenate([scores, classes])
