"""Smoke and carbon monoxide alarms, told by their rhythm at one pitch. No network is needed."""

from collections.abc import Iterator, Mapping

import numpy as np

from osard.core.scorer import Role, Scorer
from osard.core.spectra import BIN_HZ, FINE_LAG_SECONDS, STEPS_PER_DB, Bytes, Window
from osard.core.types import Floats
from osard.recognisers import rhythms
from osard.recognisers.catalogue import MONOXIDE, SMOKE
from osard.recognisers.rhythms import Match, Tone, frames_in

HOLD_SECONDS = {SMOKE: 10.0, MONOXIDE: 13.0}  # so that one masked cycle ends no event
PIEZO_HZ, LOW_HZ, EVEN_HZ = (2400, 4200), (470, 570), (2450, 3550)
CANDIDATES = {PIEZO_HZ: 3, LOW_HZ: 1}  # in each range, the strongest tones lately
RECENT_SECONDS = 1.5
LEAST_EXCESS_DB = 60  # summed over frames: a third of a second of a clear tone


class Alarms(Scorer):
    role = Role.ALARM
    hears_windows = True

    def __init__(self, names: Mapping[str, str]) -> None:
        """`names` gives, for each label to publish, the alarm that it stands for."""
        self.labels, self._alarms = tuple(names), tuple(names.values())
        self.hold_seconds = {label: HOLD_SECONDS[alarm] for label, alarm in names.items()}

    def score_window(self, window: Window) -> Floats | None:
        best = dict(sorted(_matches(window), key=lambda pair: pair[1]))
        found = {
            column: best[name].late_by(FINE_LAG_SECONDS)
            for column, name in enumerate(self._alarms)
            if name in best
        }
        return window.on_grid(len(self.labels), found) if found else None


def _matches(window: Window) -> Iterator[tuple[str, Match]]:
    for pitch in _pitches(window.latest_fine(frames_in(RECENT_SECONDS))):
        tone = Tone(fine := window.fine, pitch)
        if match := rhythms.THREE_PULSES.match(tone):
            yield SMOKE, match
        if match := rhythms.FOUR_PULSES.match(tone):
            yield MONOXIDE, match
        may_be_even = EVEN_HZ[0] <= pitch * BIN_HZ <= EVEN_HZ[1]
        if may_be_even and (match := rhythms.even_pulses(tone)) and not _is_overtone(fine, pitch):
            yield SMOKE, match


def _pitches(fine: Bytes) -> Iterator[int]:
    recent, least = fine[:, 1], int(rhythms.TONE_DB * STEPS_PER_DB)
    for (low, high), count in CANDIDATES.items():
        first = round(low / BIN_HZ)
        prominence = recent[:, first : round(high / BIN_HZ) + 1]
        excess = (np.maximum(prominence, least) - least).sum(axis=0)
        for _ in range(count):
            if excess[best := int(excess.argmax())] < LEAST_EXCESS_DB * STEPS_PER_DB:
                break
            excess[max(best - 2, 0) : best + 3] = 0
            yield first + best


def _is_overtone(fine: Bytes, pitch: int) -> bool:
    """Whether a lower and louder tone keeps the same time, as in a reversing lorry or a tune."""
    recent = fine[-frames_in(rhythms.EVEN_SECONDS) :]
    tone = Tone(recent, pitch)
    swing, on = tone.envelope - tone.envelope.mean(), tone.envelope > tone.envelope.mean()
    return any(
        lower.level_db[on].mean() > tone.level_db[on].mean()
        and swing @ lower.envelope > 0.6 * len(swing) * swing.std() * lower.envelope.std()
        for lower in (Tone(recent, round(pitch / ratio)) for ratio in range(2, 6))
    )
