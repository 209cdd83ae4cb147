"""A second of a signal as its few strongest partials, and how well a spectrum holds them.

Other sound can only add to a partial, so what counts is whether each is there, rising and falling
when it should. A quick sum finds where a section might lie, and a small network weighs that place.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from osard.core.spectra import BINS, STEPS_PER_DB, Bytes
from osard.core.types import Arrays, Floats, Ints
from osard.recognisers.shipped import layer, rectified

FRAMES, LEAD_FRAMES, PARTIALS = 36, 3, 5
STEP = 4  # frames over which a rise or fall is measured
CONTEXT = 160  # frames before a section, which show what else is going on
QUICK_PARTIALS = 2
MOST_PROMINENCE, MOST_RISE = 16 * STEPS_PER_DB, 12 * STEPS_PER_DB
BLOCKS = 6
UNIT = 20 * STEPS_PER_DB  # the network's inputs are in twenties of decibels
SLOPE_PER_BIN = 28 / 20  # between the bins on either side of a tone, under a Hann window
WEIGHT, LEVEL, PROMINENCE, RISE, FALL, SLOPE = range(6)
RUN = 16  # starts that are tried at once
SPAN = FRAMES + RUN - 1
_TIMES = np.arange(FRAMES)[:, None]


def at_partials(fine: Any, starts: Ints, bins: Ints) -> Floats:
    """LEVEL to SLOPE, at each partial of sections that start at these frames.

    (sections, FRAMES, PARTIALS, 6). A bin stands for its neighbours too, since pitch drifts.
    """
    times = starts[:, None, None] + _TIMES
    later = starts[:, None, None] + np.minimum(_TIMES + STEP, FRAMES - 1)
    cells = np.stack([times, times, times - STEP, later]) * 2 * BINS + bins
    cells[1] += BINS
    below, middle, above = fine.take([cells - 1, cells, cells + 1]).astype(np.float32)
    level, prominence, before, after = np.maximum(np.maximum(below, above), middle)
    traits = [0 * level, level, prominence, level - before, level - after, above[0] - below[0]]
    return np.asarray(np.stack(traits, axis=-1) / np.float32(UNIT))


class Sections:
    def __init__(self, bins: Ints, traits: Floats) -> None:
        """(sections, FRAMES, PARTIALS), strongest first; the same with six traits of each partial."""
        self.bins, self.traits = bins.astype(np.intp), traits.astype(np.float32)
        quick = self.traits[:, :, :QUICK_PARTIALS]
        columns = self.bins[:, :, :QUICK_PARTIALS, None] + [0, BINS]
        self._cells = (columns * SPAN + _TIMES[..., None]).reshape(len(bins), -1)
        caps = (quick[..., [PROMINENCE, RISE]] * UNIT).clip(0, [MOST_PROMINENCE, MOST_RISE])
        self._caps = caps.reshape(len(bins), -1, 1).astype(np.uint8).repeat(RUN, axis=2)
        # Rises are fewer than partials, and they alone fix the time.
        weights = quick[..., [WEIGHT]] * np.array([1, 2.5], np.float32)
        self._weights = weights.reshape(len(bins), 1, -1)
        self._so_far = (weights * caps).sum(axis=(2, 3)).cumsum(axis=1) + 1e-6

    def __len__(self) -> int:
        return len(self.bins)

    def at_pitches(self, ratios: Sequence[float]) -> "Sections":
        """All of them at the first ratio to their own pitch, then all at the next, and so on."""
        offsets = (self.traits[..., SLOPE] / SLOPE_PER_BIN).clip(-0.5, 0.5)
        exact = np.concatenate([(self.bins + offsets) * ratio for ratio in ratios])
        bins, traits = np.rint(exact).clip(1, BINS - 2), np.concatenate([self.traits] * len(ratios))
        traits[..., SLOPE] += (
            exact - bins - np.concatenate([offsets] * len(ratios))
        ) * SLOPE_PER_BIN
        return Sections(bins.astype(int), traits)

    def shares(self, outline: Bytes, starts: Ints, chosen: Any = slice(None)) -> Floats:
        """How much of each section is there, at starts in a row: (sections, starts).

        A section may run past the outline's end.
        """
        runs = [self._held(outline[first : first + SPAN], chosen) for first in starts[::RUN]]
        found, so_far = np.concatenate(runs, axis=1)[:, : len(starts)], self._so_far[chosen]
        expected = so_far[:, np.minimum(len(outline) - starts, FRAMES) - 1]
        return np.asarray(found / np.maximum(expected, so_far[:, -1:] / 8))

    def _held(self, outline: Bytes, chosen: Any) -> Floats:
        """With time running along each row, one cell at RUN starts is one item to fetch."""
        rows = np.zeros((2 * BINS, SPAN), np.uint8)
        rows[:, : len(outline)] = outline.reshape(len(outline), -1).T
        runs: Any = np.ndarray(rows.size - RUN + 1, f"V{RUN}", rows, strides=1)
        held = runs[self._cells[chosen]][..., None].view(np.uint8)
        np.minimum(held, self._caps[chosen], out=held)
        return np.asarray((self._weights[chosen] @ held.astype(np.float32))[:, 0])

    def evidence(self, fine: Bytes, chosen: Ints, starts: Ints) -> "Evidence":
        bins, own = self.bins[chosen], self.traits[chosen]
        heard, present = at_partials(fine, starts, bins), own[..., WEIGHT] > 0
        surplus = heard[..., LEVEL] - own[..., LEVEL]
        gain = _weighted_quantile(surplus, own[..., WEIGHT] ** 2, 0.4)[:, None]
        context = fine[starts[:, None] - np.arange(STEP, CONTEXT, 2 * STEP)]
        lately = np.concatenate(
            [context[:, :5, 0].min(axis=1)[:, None], context.max(axis=1)], axis=1
        )
        lately = lately[np.arange(len(bins))[:, None, None], :, bins] / np.float32(UNIT)
        lately[..., :2] -= heard[..., [LEVEL]]
        heard[..., LEVEL] = surplus - gain[..., None]
        heard[..., SLOPE] = np.abs(heard[..., SLOPE] - own[..., SLOPE])
        pitch = np.log(bins[..., None] / 100, dtype=np.float32)
        partials = np.concatenate([own, heard[..., LEVEL:], lately, pitch], axis=-1).clip(-2.5, 2.5)
        # The strongest tone in each frame, which is another tune's note if it is not this one's.
        times = starts[:, None] + _TIMES.T
        top = fine[times, 1].argmax(axis=2)
        level, prominence = np.moveaxis(fine[times, :, top], 2, 0) / np.float32(UNIT)
        is_own = ((np.abs(bins - top[..., None]) <= 1) & present).any(axis=2)
        rise = level - fine[times - STEP, 0, top] / np.float32(UNIT)
        # Where music plays, and as loudly, one note proves little.
        peaks = np.sort(context.max(axis=3), axis=1)[:, [-2, context.shape[1] // 2]] / np.float32(
            UNIT
        )
        around = peaks[:, 0, :1] - gain, peaks[:, 1, :1] - gain, peaks[:, 1, 1:]
        others = np.broadcast_arrays(level - gain, prominence, rise, is_own, *around)
        return Evidence(partials, np.stack(others, axis=-1, dtype=np.float32).clip(-2.5, 2.5))


@dataclass(frozen=True)
class Evidence:
    partials: Any  # (places, FRAMES, PARTIALS, 15)
    others: Any  # (places, FRAMES, 7)

    def logits(self, weights: Arrays) -> Any:
        """The log odds that each place holds its section."""
        there = self.partials[..., WEIGHT, None] > 0
        partials = (rectified(layer(weights, "partial", self.partials)) * there).sum(axis=2)
        frames = rectified(layer(weights, "frame", partials) + layer(weights, "other", self.others))
        blocks = frames.reshape(len(frames), BLOCKS, -1, frames.shape[-1]).mean(axis=2)
        blocks = rectified(layer(weights, "block", blocks))
        whole = layer(weights, "mean", blocks.mean(axis=1)) + layer(
            weights, "most", blocks.max(axis=1)
        )
        return layer(weights, "odds", rectified(whole))[:, 0]


def outline_of(fine: Bytes) -> Bytes:
    """Each bin's prominence and rise, widened by a bin, from frame STEP on."""
    wide = fine.copy()
    np.maximum(np.maximum(fine[..., :-2], fine[..., 2:]), fine[..., 1:-1], out=wide[..., 1:-1])
    before, now = wide[:-STEP, 0], wide[STEP:, 0]
    return np.stack([wide[STEP:, 1], np.maximum(now, before) - before], axis=1)


def _weighted_quantile(values: Floats, weights: Floats, share: float) -> Floats:
    values, weights = values.reshape(len(values), -1), weights.reshape(len(values), -1)
    rows, order = np.arange(len(values)), values.argsort(axis=1)
    summed = weights[rows[:, None], order].cumsum(axis=1)
    return np.asarray(values[rows, order[rows, (summed >= share * summed[:, -1:]).argmax(axis=1)]])
