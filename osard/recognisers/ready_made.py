"""Labels that need no teaching: groups of the AudioSet classes that the backbone knows."""

from collections.abc import Mapping

from osard.backbone.network import WINDOW_FRAMES, Backbone
from osard.core.logmel import levelled
from osard.core.scorer import Role, Scorer, calibrated
from osard.core.spectra import Window
from osard.core.types import Floats
from osard.recognisers.catalogue import Entry

LEVEL = 3.0


class ReadyMade(Scorer):
    role = Role.READY_MADE
    hears_windows = True

    def __init__(self, backbone: Backbone, entries: Mapping[str, Entry]) -> None:
        self.labels = tuple(entries)
        self.hold_seconds = {label: entry.hold_seconds for label, entry in entries.items()}
        self._backbone, self._entries = backbone, list(entries.values())
        self._classes = [
            [backbone.class_names.index(name) for name in entry.classes] for entry in self._entries
        ]

    def score_window(self, window: Window) -> Floats | None:
        summary = self._backbone.summary(levelled(window.mels[-WINDOW_FRAMES:], LEVEL))
        found = {
            column: (score, 0.96, 0.0)
            for column, (classes, entry) in enumerate(
                zip(self._classes, self._entries, strict=True)
            )
            if (
                score := float(
                    calibrated(self._backbone.class_scores(summary, classes).max(), entry.threshold)
                )
            )
            > 0.1
        }
        return window.on_grid(len(self.labels), found) if found else None
