"""Levels for a hub that stores every change: few, whole numbers, and none that hides a noise."""

import math
from collections import deque
from collections.abc import Mapping

PERIOD_READINGS = 30  # of one every 10 s
LOUDER_DB = 10

Level = Mapping[str, float]


class LevelSummary:
    """Of the last five minutes: once in that time, and early when it gets far louder."""

    def __init__(self) -> None:
        self.latest: dict[str, int] = {}
        self._readings: deque[Level] = deque(maxlen=PERIOD_READINGS)
        self._unpublished = 0

    def add(self, level: Level) -> bool:
        """Whether `latest` is new."""
        self._readings.append(level)
        self._unpublished += 1
        is_louder = level["peak_dbfs"] >= self.latest.get("peak_dbfs", -math.inf) + LOUDER_DB
        if not is_louder and self._unpublished < PERIOD_READINGS:
            return False
        powers = [10 ** (reading["mean_dbfs"] / 10) for reading in self._readings]
        self._unpublished = 0
        self.latest = {
            "peak_dbfs": round(max(reading["peak_dbfs"] for reading in self._readings)),
            "mean_dbfs": round(10 * math.log10(sum(powers) / len(powers))),
            "noise_floor_dbfs": round(level["noise_floor_dbfs"]),
        }
        return True
