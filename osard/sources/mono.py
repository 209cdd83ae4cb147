"""Any channels, sample type and rate to what the detector takes: mono floats at a working rate.

The result does not depend on how the audio is split into blocks.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from osard.core.types import Floats
from osard.errors import UserError
from osard.sources.connection import Frames

LOWEST_WORKING_RATE = 8000
STEPS_PER_SECOND, REMEMBERED_STEPS = 100, 50
# Agreement runs from -1, where two channels cancel, to 1. Ordinary stereo is the likelier case,
# so it takes strong evidence to turn a channel over, and little to turn it back.
OPPOSED, AGREED = -0.5, 0.1
NOTHING = np.zeros(0, np.float32)


def _step_means(steps: Floats) -> Floats:
    return np.asarray(np.add.reduce(steps, axis=1, keepdims=True) / steps.shape[1])


class Polarity:
    """Turns one channel over while it would cancel those that it is added to."""

    def __init__(self, step_samples: int) -> None:
        self._fade = np.linspace(0, 1, step_samples, dtype=np.float32)
        self._recent = np.zeros((2, REMEMBERED_STEPS - 1))  # each step's product and power
        self._sign = 1.0

    def align(self, channel: Floats, mix: Floats) -> Floats:
        """Both are (steps, samples). A change fades in over one step, so that it makes no click."""
        with np.errstate(all="ignore"):  # silence and samples that are not numbers decide nothing
            own, others = (part - _step_means(part) for part in (channel, mix))
            latest = [2 * np.vecdot(own, others), np.vecdot(own, own) + np.vecdot(others, others)]
            steps = np.concatenate([self._recent, latest], axis=1)
            self._recent = steps[:, 1 - REMEMBERED_STEPS :]
            if self._sign > 0 and (steps[0] >= OPPOSED * steps[1]).all():  # nearly always
                return channel
            product, power = sliding_window_view(steps, REMEMBERED_STEPS, axis=1).sum(axis=2)
            votes = (product > AGREED * power).astype(np.float32) - (product < OPPOSED * power)
        if not (votes == -self._sign).any():
            return channel if self._sign > 0 else -channel
        votes = np.insert(votes, 0, self._sign)
        signs = votes[np.maximum.accumulate(np.arange(len(votes)) * (votes != 0))]
        self._sign = float(signs[-1])
        return np.asarray(channel * (signs[:-1, None] + np.diff(signs)[:, None] * self._fade))

    def as_it_stands(self, channel: Floats) -> Floats:
        return channel * self._sign


class Downmix:
    """The mean of the channels, or the chosen one. It holds back less than a step."""

    def __init__(self, rate: int, channel: int | None) -> None:
        self._step, self._channel = rate // STEPS_PER_SECOND, channel
        self._polarities: list[Polarity] = []
        self._held: Floats = np.zeros((1, 0), np.float32)  # (channels, samples)

    def feed(self, frames: Frames) -> Floats:
        channels = frames.shape[1]
        if (self._channel or 1) > channels:
            raise UserError(f"channel {self._channel} was asked for, and the input has {channels}")
        if self._channel or channels == 1:
            return _as_floats(frames[:, (self._channel or 1) - 1])
        if channels != len(self._held):
            self._polarities = [Polarity(self._step) for _ in range(1, channels)]
            self._held = np.zeros((channels, 0), np.float32)
        samples = np.concatenate([self._held, _as_floats(frames.T)], axis=1)
        whole = samples.shape[1] - samples.shape[1] % self._step
        self._held = samples[:, whole:].copy()
        if not whole:
            return NOTHING
        mix, *others = (row[:whole].reshape(-1, self._step) for row in samples)
        for polarity, other in zip(self._polarities, others, strict=True):
            mix += polarity.align(other, mix)
        return np.asarray(mix.ravel() / channels)

    def flush(self) -> Floats:
        first, *others = self._held
        self._held = self._held[:, :0]
        mix = sum(map(Polarity.as_it_stands, self._polarities, others), first)
        return np.asarray(mix / len(self._held))


def _as_floats(samples: Frames) -> Floats:
    """Full scale is 1."""
    floats = samples.astype(np.float32, order="C")
    if samples.dtype.kind != "f":
        floats *= 2.0 ** (1 - 8 * samples.dtype.itemsize)
    return floats - 1 if samples.dtype.kind == "u" else floats


class MonoConverter:
    """The usual rates pass as they are, since analysis adapts to them; others are resampled."""

    def __init__(self, rate: int, channel: int | None = None) -> None:
        self.rate = rate
        self._downmix = Downmix(rate, channel)
        self._resampler = None
        if not LOWEST_WORKING_RATE <= rate <= 48_000 or rate % 100:
            import soxr

            self.rate = 16_000 if rate < 16_000 else 44_100
            self._resampler = soxr.ResampleStream(rate, self.rate, 1)

    def feed(self, frames: Frames) -> Floats:
        return self._resample(self._downmix.feed(frames), last=False)

    def flush(self) -> Floats:
        """What is held back, before a gap or at the end. It may be fed again."""
        return self._resample(self._downmix.flush(), last=True)

    def _resample(self, block: Floats, last: bool) -> Floats:
        if self._resampler is None:
            return block
        block = self._resampler.resample_chunk(np.nan_to_num(block, posinf=0, neginf=0), last)
        if last:
            self._resampler.clear()
        return block
