"""What a user lives with: the share of sounds found, and false alerts an hour, over long recordings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from osard.evaluation.scenes import Span
from osard.names import UNKNOWN, is_ignored

GRACE_SECONDS = 2.0


@dataclass
class _Count:
    sounds: int = 0
    false_alerts: int = 0
    delays: list[float] = field(default_factory=list)  # one for each sound found

    def figures(self, hours: float) -> dict[str, Any]:
        return {
            "sounds": self.sounds,
            "found": len(self.delays),
            "found_share": len(self.delays) / self.sounds if self.sounds else None,
            "false_alerts": self.false_alerts,
            "false_alerts_per_hour": self.false_alerts / hours if hours else None,
            "delay_median_seconds": float(np.median(self.delays)) if self.delays else None,
        }


class Tally:
    """A sound is found when an alert with its label is decided during it, or within the grace.

    A named alert that is decided at no such time is false. `unknown` is neither.
    """

    def __init__(self, labels: Iterable[str] = ()) -> None:
        """These labels are reported even if they neither sound nor raise an alert."""
        self.seconds = 0.0
        self._counts = defaultdict(_Count, {name: _Count() for name in labels if _counts(name)})

    def add(self, truth: Sequence[Span], alerts: Iterable[Span], seconds: float = 0.0) -> None:
        """One recording. The alerts are taken one at a time, and not kept."""
        wanted: dict[str, list[Span]] = defaultdict(list)
        for sound in set(truth):
            if _counts(sound.label):
                wanted[sound.label].append(sound)
                self._counts[sound.label].sounds += 1
        delays: dict[Span, float] = {}
        for alert in alerts:
            if not _counts(alert.label):
                continue
            met = [
                sound
                for sound in wanted[alert.label]
                if sound.start <= alert.decided <= sound.end + GRACE_SECONDS
            ]
            self._counts[alert.label].false_alerts += not met
            for sound in met:
                delays[sound] = min(delays.get(sound, np.inf), alert.decided - sound.start)
        for sound, delay in delays.items():
            self._counts[sound.label].delays.append(delay)
        self.seconds += seconds

    def figures(self) -> dict[str, Any]:
        hours, counts = self.seconds / 3600, self._counts.values()
        in_all = _Count(
            sum(count.sounds for count in counts),
            sum(count.false_alerts for count in counts),
            [delay for count in counts for delay in count.delays],
        )
        return {
            "hours": hours,
            "all": in_all.figures(hours),
            "labels": {label: self._counts[label].figures(hours) for label in sorted(self._counts)},
        }


def _counts(label: str) -> bool:
    return label != UNKNOWN and not is_ignored(label)
