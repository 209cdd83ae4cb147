"""Labels that need no teaching.

Three networks hear each window that rises, the cheapest first, for as long as some label has a
chance: a glance at the spectrum, the tuned backbone, and a network over the plain backbone's layers.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from osard.backbone.network import WINDOW_FRAMES, Backbone
from osard.core.logmel import BANDS
from osard.core.scorer import Role, Scorer, calibrated, from_logits
from osard.core.spectra import Window
from osard.core.types import Floats
from osard.recognisers.catalogue import ENTRIES, SINGLE_CLASS_THRESHOLD
from osard.recognisers.everyday import hidden_and_logits
from osard.recognisers.odds import SURE_BY, ClassGroups, Odds, going_on, in_a_row
from osard.recognisers.seconds import Second, tuned_vector, usual_of
from osard.recognisers.shipped import layer, shipped, tuning_change

IN_A_ROW_SECONDS = 0.6
LOGITS_PER_STEP = 1.5
LEAST_RISE = 2.0  # of a magnitude, in 40 ms and an eighth of the bands
LEAST_SCORE = 0.12
SOUNDING_SECONDS = 0.6  # of the window's second: what it names is most often in its latter part
_COARSE = np.tile(np.eye(8, dtype=np.float32).repeat(BANDS // 8, axis=0), (4, 1))


def _rises(mels: Floats) -> bool:
    """Whether the last second holds more than the patter and gusts of a steady noise."""
    coarse = mels.reshape(-1, len(_COARSE)) @ _COARSE
    usual = usual_of(coarse)
    return bool((coarse[-WINDOW_FRAMES // 4 :] > LEAST_RISE * usual + 1e-3 * usual.max()).any())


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
        self._backbone, self._tuned = backbone, backbone.tuned(tuning_change) if ours else None
        self._our_classes = ClassGroups(backbone, [entry.classes for entry in entries])
        self._classes = ClassGroups(backbone, [[c] for c in classes.values()]) if classes else None
        self._small, self._last, self._large = map(shipped, ("glances", "tuned", "windows"))
        self._odds = Odds(self._large["kinds"], entries)
        rows = [self._large["labels"].tolist().index(name) for name in ours.values()]
        self._least_glanced, self._least_tuned = (
            self._small["least"][rows],
            self._last["least"][rows],
        )
        self._thresholds = self._large["thresholds"][rows]
        self._nothing = _Left(np.zeros(len(self._large["kinds"])))

    def score_window(self, window: Window) -> Floats | None:
        left: _Left = window.earlier.get(self, self._nothing)
        if not left.heard and (window.is_faint or not _rises(window.mels)):
            window.for_next[self] = _Left(left.lately)  # a pause in the talk is not the end of it
            return None
        second = Second(window.mels, self._backbone)
        _, glance = hidden_and_logits(self._small, second.outline)
        odds = self._our_odds(window.mels, second, glance, left.lately)
        scores = np.concatenate(
            [self._our_scores(odds, left.odds, window.new_seconds), self._class_scores(second)]
        )
        found = {
            int(column): (float(scores[column]), SOUNDING_SECONDS, 0.0)
            for column in np.flatnonzero(scores > LEAST_SCORE)
        }
        lately = going_on(left.lately, glance, window.new_seconds)
        window.for_next[self] = _Left(lately, odds, bool(found))
        return window.on_grid(len(self.labels), found) if found else None

    def _our_odds(
        self, mels: Floats, second: Second, glance: Floats, lately: Floats
    ) -> Floats | None:
        """None as soon as no label has a chance."""
        if not self._tuned or (self._odds.by_one(glance, lately) < self._least_glanced).all():
            return None
        tuned = layer(self._last, "kinds", tuned_vector(self._tuned, mels))
        if (self._odds.by_one(tuned, lately) < self._least_tuned).all():
            return None
        _, plain = hidden_and_logits(self._large, second.vector())
        return self._odds.by_all(tuned, plain, self._our_classes.logits(second.summaries()), lately)

    def _our_scores(self, now: Floats | None, before: Floats | None, new_seconds: float) -> Floats:
        if now is None:
            return np.zeros_like(self._thresholds)
        if before is None or new_seconds > IN_A_ROW_SECONDS:
            before = now - 2 * SURE_BY
        return from_logits(in_a_row(now, before) - self._thresholds, LOGITS_PER_STEP)

    def _class_scores(self, second: Second) -> Floats:
        if self._classes is None:
            return np.zeros(0, np.float32)
        logits = self._classes.logits(second.summaries())
        return calibrated(from_logits(logits, 1), SINGLE_CLASS_THRESHOLD)
