"""Labels that need no teaching, heard in every window."""

from collections.abc import Mapping, Sequence

import numpy as np

from osard.backbone.network import WINDOW_FRAMES, Backbone
from osard.core.scorer import Role, Scorer, calibrated, from_logits
from osard.core.spectra import Window
from osard.core.types import Arrays, Floats
from osard.recognisers.catalogue import ENTRIES, SINGLE_CLASS_THRESHOLD, Entry
from osard.recognisers.everyday import hidden_and_logits, window_vector
from osard.recognisers.shipped import shipped

# Two windows in a row find 4% more at the same rate of false alerts; one will do if it is sure.
SURE_BY, IN_A_ROW_SECONDS = 2.0, 0.6
# While people talk or cook, a doubtful sound is more of that.
ACTIVITIES, GOING_ON_SECONDS, GOING_ON_ODDS = ("talk", "music", "kitchen", "places"), 12.0, 25.0
LOGITS_PER_STEP = 1.5
LEAST_RISE = 2.0  # of a magnitude, in 40 ms and an eighth of the bands
LEAST_SCORE = 0.12
SOUNDING_SECONDS = 0.6  # of the window's second: what it names is most often in its latter part


def chances_of(weights: Arrays, vectors: Floats) -> Floats:
    logits = hidden_and_logits(weights, vectors)[1]
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def going_on(lately: Floats, chances: Floats, seconds: float) -> Floats:
    """Each kind's running share of the last few seconds."""
    return lately + (chances - lately) * min(seconds / GOING_ON_SECONDS, 1)


def log_odds(
    weights: Arrays, entries: Sequence[Entry], chances: Floats, lately: Floats, class_logits: Floats
) -> Floats:
    """For each entry: the network's own, and a share of the backbone's for the same sound."""
    odds = chances * (1 + GOING_ON_ODDS * lately * _among(weights, ACTIVITIES))
    own = odds @ np.array([_among(weights, entry.kinds) for entry in entries]).T
    rest = np.maximum(odds.sum(axis=-1, keepdims=True) - own, 1e-6)
    trust = [entry.trust_in_classes for entry in entries]
    return np.asarray(np.log(own / rest + 1e-12) + np.logaddexp(class_logits, -9) * trust)


def _among(weights: Arrays, kinds: Sequence[str]) -> Floats:
    return np.array([kind in kinds for kind in weights["kinds"].tolist()], float)


def in_a_row(now: Floats, before: Floats) -> Floats:
    return np.asarray(np.maximum((now + before) / 2, now - SURE_BY))


def _rises(mels: Floats) -> bool:
    """Whether the last second holds more than the patter and gusts of a steady noise."""
    coarse = mels.reshape(len(mels) // 4, 4, 8, -1).sum(axis=(1, 3))
    usual = np.sort(coarse, axis=0)[len(coarse) * 2 // 5]
    return bool((coarse[-WINDOW_FRAMES // 4 :] > LEAST_RISE * usual + 1e-3 * usual.max()).any())


class ClassGroups:
    """The backbone's highest logit in each group of AudioSet classes."""

    def __init__(self, backbone: Backbone, groups: Sequence[Sequence[str]]) -> None:
        self._backbone = backbone
        self._classes = [backbone.class_names.index(name) for group in groups for name in group]
        self._firsts = np.cumsum([0, *map(len, groups)])[:-1]

    def logits(self, summaries: Floats) -> Floats:
        each = [self._backbone.class_logits(summary, self._classes) for summary in summaries]
        return np.asarray(np.maximum.reduceat(np.max(each, axis=0), self._firsts))


class ReadyMade(Scorer):
    role = Role.READY_MADE
    hears_windows = True

    def __init__(
        self, backbone: Backbone, ours: Mapping[str, str], classes: Mapping[str, str]
    ) -> None:
        """Each label to publish stands for one of the catalogue's, or for one AudioSet class."""
        self.labels = (*ours, *classes)
        self._entries = [ENTRIES[name] for name in ours.values()]
        self.hold_seconds = {label: ENTRIES[name].hold_seconds for label, name in ours.items()}
        groups = [*(entry.classes for entry in self._entries), *([c] for c in classes.values())]
        self._backbone, self._groups = backbone, ClassGroups(backbone, groups)
        self._weights = shipped("windows")
        thresholds = dict(zip(self._weights["labels"], self._weights["thresholds"], strict=True))
        self._thresholds = np.array([thresholds[name] for name in ours.values()])

    def score_window(self, window: Window) -> Floats | None:
        if not window.earlier.get((self, "heard")) and not _rises(window.mels):
            if self in window.earlier:  # a pause in the talk is not the end of it
                window.for_next[self] = None, window.earlier[self][1]
            return None
        vector, summaries = window_vector(window.mels, self._backbone)
        ours, others = np.split(self._groups.logits(summaries), [len(self._entries)])
        scores = calibrated(from_logits(others, 1), SINGLE_CLASS_THRESHOLD)
        if self._entries:
            chances = chances_of(self._weights, vector)
            before, lately = window.earlier.get(self, (None, 0 * chances))
            now = log_odds(self._weights, self._entries, chances, lately, ours)
            window.for_next[self] = now, going_on(lately, chances, window.new_seconds)
            if before is None or window.new_seconds > IN_A_ROW_SECONDS:
                before = now - 2 * SURE_BY
            over = in_a_row(now, before) - self._thresholds
            scores = np.concatenate([from_logits(over, LOGITS_PER_STEP), scores])
        found = {
            int(column): (float(scores[column]), SOUNDING_SECONDS, 0.0)
            for column in np.flatnonzero(scores > LEAST_SCORE)
        }
        window.for_next[self, "heard"] = bool(found)
        return window.on_grid(len(self.labels), found) if found else None
