"""An example's spectrum, cut into sections."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from osard.core.spectra import BIN_HZ, BINS, STEPS_PER_DB, Bytes, fine_spectra
from osard.core.types import Floats, Ints
from osard.recognisers import sections
from osard.recognisers.sections import CONTEXT, FRAMES, LEAD_FRAMES, PARTIALS, Sections, outline_of

RATE = 16_000
LOWEST_BIN = round(150 / BIN_HZ)
OVER_FLOOR_DB, RANGE_DB, TONE_DB = 9.0, 36.0, 8.0
AUDIBLE_WITHIN_DB = 22.0
STRIDE, PAUSE_FRAMES = 22, 20
STEADY_FRAMES = 4


class Pattern:
    """One example, with silence before and after it so that a section may lie anywhere."""

    def __init__(self, samples: Floats) -> None:
        own = fine_spectra(np.pad(samples, RATE // 16), RATE)
        inner = own[3:-3] if len(own) > 12 else own
        # What is there throughout, such as a hum, is no part of the signal.
        level = inner[:, 0].astype(np.float32)
        smooth = (level[:-2] + level[1:-1] + level[2:]) / 3 if len(level) > 2 else level
        floor: Floats = np.quantile(smooth, 0.15, axis=0)
        if len(level) < 2 * FRAMES:  # a short clip may be all signal
            quietest = np.quantile(np.median(level, axis=1), 0.15)
            floor = np.minimum(floor, np.maximum(level.min(axis=0) + 12 * STEPS_PER_DB, quietest))
        around = np.zeros((CONTEXT + FRAMES, 2, BINS), np.uint8)
        around[:, 0] = np.minimum(floor, np.median(floor) + 20 * STEPS_PER_DB)
        self.fine: Bytes = np.concatenate([around, own, around[:FRAMES]])
        # Only where it stands clear of the floor is a bin's prominence the signal's.
        self.cleaned = self.fine.copy()
        self.cleaned[:, 1] *= self.fine[:, 0] > floor + OVER_FLOOR_DB * STEPS_PER_DB
        self.cleaned[:, 1, :LOWEST_BIN] = self.cleaned[:, 1, -2:] = 0
        tones = (self.cleaned[:, 0] * (self.cleaned[:, 1] > TONE_DB * STEPS_PER_DB)).max(axis=1)
        self.loudest = int(tones.max())
        self.audible = tones > max(self.loudest - AUDIBLE_WITHIN_DB * STEPS_PER_DB, 0)

    @cached_property
    def outline(self) -> Bytes:
        return outline_of(self.fine)

    def starts(self) -> list[tuple[int, bool]]:
        """Where each section begins, and whether that is after a pause."""
        found: list[tuple[int, bool]] = []
        for frame in np.flatnonzero(self.audible).tolist():
            opens = not self.audible[frame - PAUSE_FRAMES : frame].any()
            enough_left = self.audible[frame + FRAMES - STRIDE - LEAD_FRAMES :][:STRIDE].sum() > 3
            if opens or (enough_left and frame - LEAD_FRAMES >= found[-1][0] + STRIDE):
                found.append((frame - LEAD_FRAMES, opens))
        return found

    def places_of(self, section: Sections) -> list[int]:
        """Every frame at which the section fits about as well as it does anywhere."""
        starts = np.arange(CONTEXT, len(self.fine) - FRAMES)
        shares = section.shares(self.outline, starts - sections.STEP)[0]
        return list(starts[shares > max(0.92 * shares.max(), 0.75)])

    @cached_property
    def steadiness(self) -> float:
        """The share of its frames whose strongest tone is clear and keeps its pitch, as a device's do."""
        tones = self.cleaned[:, 0] * (self.cleaned[:, 1] > 2 * TONE_DB * STEPS_PER_DB)
        frames = np.flatnonzero(self.audible)
        pitch = tones[frames].argmax(axis=1)
        around = frames[:, None] + np.arange(1 - STEADY_FRAMES, STEADY_FRAMES)
        below, middle, above = (
            self.fine[around, 0, (pitch[:, None] + side) % BINS].astype(int) for side in (-1, 0, 1)
        )
        slope = above - below
        same = (middle >= np.maximum(below, above) - 2) & (
            abs(slope - slope[:, [STEADY_FRAMES - 1]]) < 3 * STEPS_PER_DB
        )
        held = same[:, :STEADY_FRAMES].all(axis=1) | same[:, STEADY_FRAMES - 1 :].all(axis=1)
        return float((held & (pitch > 0)).sum() / max(len(frames), 1))


def section_of(places: Sequence[tuple[Pattern, int]]) -> Sections:
    """One section, from the mean of the examples that have it at these frames."""
    parts = np.array(
        [p.cleaned[start - sections.STEP : start + FRAMES] for p, start in places], np.float32
    )
    parts[:, :, 0] -= parts[:, :, 0].max(axis=(1, 2), keepdims=True)
    mean = parts.mean(axis=0)
    level, prominence = mean[sections.STEP :, 0], mean[sections.STEP :, 1]
    peaks = (level >= np.roll(level, 1, axis=1)) & (level > np.roll(level, -1, axis=1))
    tonal = peaks & (prominence > TONE_DB * STEPS_PER_DB)
    mean[:, 0] -= level[tonal].max() if tonal.any() else 0
    strength = (1 + level / (RANGE_DB * STEPS_PER_DB)).clip(0, 1)
    weights = tonal * strength * (prominence / sections.UNIT).clip(0, 1)
    bins: Ints = np.argsort(-weights, axis=1)[None, :, :PARTIALS].clip(1, BINS - 2)
    traits = sections.at_partials(mean, np.array([sections.STEP]), bins)
    traits[..., sections.WEIGHT] = np.take_along_axis(weights, bins[0], axis=1)
    return Sections(bins, traits)


def joined(parts: Sequence[Sections]) -> Sections:
    return Sections(
        np.concatenate([part.bins for part in parts]),
        np.concatenate([part.traits for part in parts]),
    )


def best_starts(found: Sections, pattern: Pattern) -> tuple[Ints, Floats]:
    """Where in the example each section fits best, and the share of it that is there."""
    starts = np.arange(CONTEXT, len(pattern.fine) - FRAMES)
    shares = found.shares(pattern.outline, starts - sections.STEP)
    return starts[shares.argmax(axis=1)], shares.max(axis=1)
