"""How closely a tone's comings and goings keep an alarm's rhythm.

Pitch and one cycle cannot tell an alarm from a washing machine, so a match needs a second cycle.
Each trait must reach its least value. Those values lie under what 95% of generated alarms reach in
generated rooms, down to 5 dB under everyday sound, with room left for real sounders and rooms.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from osard.core.framing import frames_of
from osard.core.scorer import calibrated
from osard.core.spectra import FINE_HOP_SECONDS, STEPS_PER_DB, Bytes
from osard.core.types import Floats

TONE_DB = 10.0  # over its neighbours; noise reaches this in about one frame of a hundred
CLEAR_TONE_DB, CLEAREST_DB = 18.0, 40.0
ENDED_WITHIN_SECONDS, JUST_ENDED_SECONDS = 0.5, 0.3
ECHO_SECONDS = (0.03, 0.12)
NEAR_MISS = 0.42  # this keeps an open event going; less is another sound
SAME_DB = 3.0
EVEN_SECONDS = 7.2  # five beeps, a second apart, are a washing machine's
EVEN_PERIOD_SECONDS = (0.18, 1.1)
EVEN_REPEAT, EVEN_DUTY, EVEN_LEVEL = 0.62, 0.42, 0.5


def frames_in(seconds: float) -> int:
    return round(seconds / FINE_HOP_SECONDS)


class Match(NamedTuple):
    score: float
    began: float  # seconds ago
    ended: float

    def late_by(self, seconds: float) -> "Match":
        return Match(self.score, self.began + seconds, self.ended + seconds)


class Tone:
    """One pitch, frame by frame."""

    def __init__(self, fine: Bytes, pitch: int) -> None:
        level, prominence = fine[:, :, pitch - 1 : pitch + 2].max(axis=2).T.astype(np.float32)
        self.level_db, self.prominence_db = level / STEPS_PER_DB, prominence / STEPS_PER_DB
        tonal = np.clip((self.prominence_db - TONE_DB) / 8 + 0.5, 0, 1)
        # The root of the amplitude, which keeps a passing louder sound in bounds.
        strength = 10 ** ((self.level_db - self.level_db.max()) / 40) * tonal
        self.envelope: Floats = strength / (strength.max() + np.float32(1e-9))

    def clearness(self, began: float, ended: float) -> tuple[float, float]:
        prominence = np.sort(_between(self.prominence_db, began, ended))
        return prominence[len(prominence) * 3 // 4] / CLEAREST_DB, CLEAR_TONE_DB / CLEAREST_DB


def _between(values: Floats, began: float, ended: float) -> Floats:
    """From and to so many seconds ago."""
    return values[max(len(values) - frames_in(began), 0) : len(values) - frames_in(ended)]


def _weakest(*traits: tuple[float, float]) -> float:
    """Each trait is a value from 0 to 1, and the least that it may be."""
    return min(float(calibrated(value, least)) for value, least in traits)


@dataclass(frozen=True)
class Groups:
    """Groups of pulses, each pulse half on and half off, with a pause between the groups."""

    pulses: int
    periods: tuple[float, ...]  # from pulse to pulse, in seconds
    cycle_seconds: tuple[float, float]  # the longer ones leave room for a spoken warning
    quiet_seconds: float  # before and after a group, as far as every such alarm has it
    least_shape: float
    least_beat: float
    least_sameness: float
    least_hush: float

    def match(self, tone: Tone) -> Match | None:
        envelope = tone.envelope
        recent = len(self._just_ended[0]) + frames_in(ENDED_WITHIN_SECONDS)
        latest = _correlations(envelope[-recent:], *self._just_ended)[::-1]
        ago, template = divmod(int(latest.argmax()), latest.shape[1])
        shape, choice = float(latest[ago, template]), template // len(ECHO_SECONDS)
        period, ended = self.periods[choice], ago * FINE_HOP_SECONDS + JUST_ENDED_SECONDS
        if shape < self.least_shape - 0.1:
            return None
        span, beat = self._span(period), self._beat(envelope, ended, period)
        if _weakest((beat, self.least_beat), tone.clearness(ended + span, ended)) < NEAR_MISS:
            return None
        earlier_shape, before = self._earlier(envelope, ended, choice)
        weaker, stronger = sorted(
            _between(envelope, at + span, at).mean() + 1e-9 for at in (ended, before)
        )
        pause = _between(envelope, before - JUST_ENDED_SECONDS, ended + span + 0.1)
        score = _weakest(
            ((shape + earlier_shape) / 2, self.least_shape),
            ((beat + self._beat(envelope, before, period)) / 2, self.least_beat),
            (weaker / stronger, self.least_sameness),
            (1 - pause.mean() / weaker if len(pause) else 0, self.least_hush),
            tone.clearness(before + span, before),
        )
        if score >= NEAR_MISS:
            return Match(score, before + span, ended)
        goes_on = shape > self.least_shape and self._sounded_before(tone, ended, span)
        return Match(NEAR_MISS, ended + span, ended) if goes_on else None

    def _sounded_before(self, tone: Tone, ended: float, span: float) -> bool:
        """The cycle before may be masked or cut, and yet show the same sounder, then a pause."""
        level_db = _between(tone.level_db, ended + span, ended).max()
        same = (abs(tone.level_db - level_db) < SAME_DB) & (tone.prominence_db > CLEAR_TONE_DB)
        cycle_ago, began = (-frames_in(ended + ago) for ago in (self.cycle_seconds[0], span + 0.2))
        earlier = same[:cycle_ago].sum() * FINE_HOP_SECONDS
        return bool(span / 4 <= earlier <= 2 * span and not same[cycle_ago:began].any())

    def _span(self, period: float) -> float:
        return (self.pulses - 0.5) * period

    def _earlier(self, envelope: Floats, ended: float, choice: int) -> tuple[float, float]:
        """The best group of about the same period a cycle before, and when it ended."""
        first, last = (frames_in(ended + at - self.quiet_seconds) for at in self.cycle_seconds)
        alike = slice(max(choice - 1, 0) * len(ECHO_SECONDS), (choice + 2) * len(ECHO_SECONDS))
        shapes = _correlations(envelope, *self._whole)[::-1][first:last, alike].max(axis=1)
        best = int(shapes.argmax())
        return float(shapes[best]), (first + best) * FINE_HOP_SECONDS + self.quiet_seconds

    def _beat(self, envelope: Floats, ended: float, period: float) -> float:
        """How much of a group's rise and fall is at its own rate: one long beep has little."""
        after = min(period / 2, ended)
        group = _between(envelope, ended + self._span(period) + period / 2, ended - after)
        width = frames_in(period)
        ripple = group - np.convolve(group, np.ones(width) / width, "same")
        times = np.arange(len(group)) * FINE_HOP_SECONDS
        waves = np.exp(2j * np.pi * np.outer([0.93, 1, 1.07], times / period))
        return float(
            np.abs(waves @ ripple).max() / np.sqrt(len(group) / 2 * (ripple @ ripple) + 1e-9)
        )

    @cached_property
    def _whole(self) -> tuple[Floats, Floats]:
        return self._templates(self.quiet_seconds)

    @cached_property
    def _just_ended(self) -> tuple[Floats, Floats]:
        return self._templates(JUST_ENDED_SECONDS)

    def _templates(self, after_seconds: float) -> tuple[Floats, Floats]:
        """Each period, dry and in a lively room, ending together: the shapes and where they lie."""
        length = frames_in(self.quiet_seconds + self._span(max(self.periods)) + after_seconds)
        ago = np.arange(4 * length) * FINE_HOP_SECONDS / 4
        shapes, masks = [], []
        for period in self.periods:
            times = after_seconds + self._span(period) - ago[::-1]
            on = (times >= 0) & (times < self._span(period)) & (times % period < period / 2)
            mask = times[2::4] >= -self.quiet_seconds
            for echo_seconds in ECHO_SECONDS:
                heard = np.convolve(on, np.exp(-ago / echo_seconds))[: len(on)]
                shape = np.sqrt(heard.reshape(-1, 4).mean(axis=1))
                shape = (shape - shape[mask].mean()) * mask
                shapes.append(shape / np.linalg.norm(shape))
                masks.append(mask)
        return np.array(shapes, np.float32).T, np.array(masks, np.float32).T


# ISO 8201 and UL 2034. Makers keep to their timing only roughly.
THREE_PULSES = Groups(
    3, (0.76, 0.82, 0.88, 0.94, 1.0, 1.06, 1.12), (3, 8), 0.9, 0.84, 0.7, 0.8, 0.7
)
FOUR_PULSES = Groups(
    4, (0.165, 0.18, 0.195, 0.21, 0.225, 0.24), (4.5, 9), 0.6, 0.87, 0.7, 0.88, 0.88
)


def _correlations(envelope: Floats, shapes: Floats, masks: Floats) -> Floats:
    """Pearson's, of each stretch of the envelope with each template: (stretches, templates)."""
    stretches = frames_of(envelope, len(shapes), 1)
    spread = stretches**2 @ masks - (stretches @ masks) ** 2 / masks.sum(axis=0)
    return np.asarray(stretches @ shapes / np.sqrt(np.maximum(spread, 0) + 1e-3))


def _repeats(values: Floats) -> Floats:
    """Their correlation with themselves, at each lag up to half their length."""
    centred, count = values - values.mean(), len(values)
    products = np.correlate(centred, centred, "full")[count - 1 : count + count // 2]
    return np.asarray(products / (count - np.arange(len(products))) / (centred.var() + 1e-4))


def even_pulses(tone: Tone) -> Match | None:
    """Pulses without a pause, which keep exact time for longer than an appliance beeps."""
    recent = tone.envelope[-frames_in(EVEN_SECONDS) :]
    sixths = recent.reshape(6, -1).mean(axis=1)
    if sixths.min() <= EVEN_LEVEL * sixths.max():
        return None
    # Changes, since a sounder's pitch drifts, and with it the level that a room gives it.
    repeats = _repeats(recent[2:] - recent[:-2])
    peaks = np.flatnonzero((repeats[1:-1] > repeats[:-2]) & (repeats[1:-1] >= repeats[2:])) + 1
    strong = peaks[repeats[peaks] > 0.6 * repeats[peaks].max(initial=0)]
    shortest, longest = map(frames_in, EVEN_PERIOD_SECONDS)
    if not len(strong) or not shortest <= strong[0] <= longest:
        return None
    # Insects and musicians keep time from one pulse to the next, and drift over a few seconds.
    score = _weakest(
        (min(repeats[strong[0]], repeats[-longest - 1 :].max()), EVEN_REPEAT),
        (np.mean(recent > np.sort(recent)[-len(recent) // 10] / 2), EVEN_DUTY),
        tone.clearness(EVEN_SECONDS, 0),
    )
    ended = int((recent[::-1] > recent.mean()).argmax()) * FINE_HOP_SECONDS
    return Match(score, EVEN_SECONDS, ended) if score >= NEAR_MISS else None
