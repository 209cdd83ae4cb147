"""From the networks' logits for each kind of sound to the log odds of each ready-made label."""

from collections.abc import Sequence

import numpy as np

from osard.backbone.network import Backbone
from osard.core.types import Floats
from osard.recognisers.catalogue import Entry

# Two windows in a row find a little more at the same rate of false alerts; one will do if it is sure.
SURE_BY = 1.0
TUNED_SHARE = 0.6
# While people talk or cook, a doubtful sound is more of that.
ACTIVITIES, GOING_ON_SECONDS, GOING_ON_ODDS = ("talk", "music", "kitchen", "places"), 12.0, 25.0


def chances_of(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def going_on(lately: Floats, logits: Floats, seconds: float) -> Floats:
    """Each kind's running share of the last few seconds."""
    return lately + (chances_of(logits) - lately) * min(seconds / GOING_ON_SECONDS, 1)


def in_a_row(now: Floats, before: Floats) -> Floats:
    return np.asarray(np.maximum((now + before) / 2, now - SURE_BY))


class Odds:
    """Of some of the catalogue's entries."""

    def __init__(self, kinds: np.ndarray, entries: Sequence[Entry]) -> None:
        self._activities = GOING_ON_ODDS * np.isin(kinds, ACTIVITIES)
        own = [np.isin(kinds, entry.kinds) for entry in entries]
        self._own = np.array(own, float).reshape(len(entries), len(kinds)).T
        self._trust = np.array([entry.trust_in_classes for entry in entries])

    def by_one(self, logits: Floats, lately: Floats) -> Floats:
        odds = chances_of(logits) * (1 + lately * self._activities)
        own = odds @ self._own
        rest = np.maximum(odds.sum(axis=-1, keepdims=True) - own, 1e-6)
        return np.asarray(np.log(own / rest + 1e-12))

    def by_all(self, tuned: Floats, plain: Floats, classes: Floats, lately: Floats) -> Floats:
        """Two networks that err on different sounds, and a share of the backbone's own classes."""
        backbones = np.logaddexp(classes, -9) * self._trust
        logits = TUNED_SHARE * tuned + (1 - TUNED_SHARE) * plain
        return np.asarray(self.by_one(logits, lately) + backbones)


class ClassGroups:
    """The backbone's highest logit in each group of AudioSet classes."""

    def __init__(self, backbone: Backbone, groups: Sequence[Sequence[str]]) -> None:
        self._backbone = backbone
        self._classes = [backbone.class_names.index(name) for group in groups for name in group]
        self._firsts = np.cumsum([0, *map(len, groups)])[:-1]

    def logits(self, summaries: Floats) -> Floats:
        each = self._backbone.class_logits(summaries, self._classes)
        return np.asarray(np.maximum.reduceat(each.max(axis=0), self._firsts))
