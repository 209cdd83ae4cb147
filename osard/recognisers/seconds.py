"""The last seconds of a source, as the networks behind the ready-made labels see it."""

from functools import cached_property

import numpy as np

from osard.backbone.network import USUAL_LEVEL, WINDOW_FRAMES, Backbone, Layers
from osard.core.logmel import denoised, levelled, loudness
from osard.core.types import Floats
from osard.recognisers.embedding import LEVEL, SPECTRAL_SIZE, spectral_statistics

OUTLINE_SIZE = SPECTRAL_SIZE + 128
SPEED_UP = 3
OVER_USUAL, LEAST_SHARE = 1.3, 0.08  # of the background that is taken away, and of what is left
TUNED_CHANNELS, ROOT_FLOOR = 2, 2.0


def usual_of(frames: Floats) -> Floats:
    return np.asarray(np.sort(frames, axis=0)[len(frames) * 2 // 5])


class Second:
    """In three views: as it is, without its background, and sped up with the seconds before it.

    The second helps glass and hurts long cries. The third tells a scream from a siren.
    """

    def __init__(self, mels: Floats, backbone: Backbone) -> None:
        now = mels[-WINDOW_FRAMES:]
        earlier = np.sort(mels[:-WINDOW_FRAMES:4], axis=0)
        cleaned = denoised(now, OVER_USUAL * usual_of(mels[::4]), LEAST_SHARE)
        weights = loudness(cleaned)
        reached = earlier[len(earlier) * 9 // 10] + 1e-3 * now.max() + 1e-9
        rise = np.log1p(now.reshape(8, -1, now.shape[1]).max(axis=1) / reached)
        statistics = spectral_statistics(levelled(cleaned, LEVEL), weights / weights.max())
        self._views, self._mels, self._backbone = (now, cleaned), mels, backbone
        self.outline = np.concatenate([statistics, rise.reshape(-1, 4).sum(axis=1) / 4])

    @cached_property
    def _at_true_speed(self) -> list[Layers]:
        return [self._layers(view) for view in self._views]

    def _layers(self, view: Floats) -> Layers:
        return self._backbone.layers(levelled(view, USUAL_LEVEL))

    def summaries(self) -> Floats:
        """What the backbone's classes are read from."""
        return np.array([_mean_row(layers[-1]) for layers in self._at_true_speed])

    def vector(self) -> Floats:
        """The backbone's layers, followed by the outline."""
        longer = self._mels[-SPEED_UP * WINDOW_FRAMES :].reshape(WINDOW_FRAMES, SPEED_UP, -1)
        pooled: list[Floats] = []
        for first, *upper in (*self._at_true_speed, self._layers(longer.mean(axis=1))):
            peaks = first.max(axis=0)
            pooled += map(_mean_row, (peaks[: len(peaks) // 2], peaks[len(peaks) // 2 :]))
            pooled += _pooled(*upper)
        return np.concatenate([np.sqrt(np.concatenate(pooled)), self.outline])


def in_pairs(mels: Floats) -> Floats:
    return (mels[::2] + mels[1::2]) / 2


def two_seconds(pairs: Floats) -> Floats:
    """For the tuned backbone: with part of the background gone, and how much of each cell it was."""
    now = pairs[-WINDOW_FRAMES:]
    own = np.maximum(1 - OVER_USUAL * usual_of(pairs[::3]) / (now + 1e-9), LEAST_SHARE)
    return np.stack([levelled(now, USUAL_LEVEL) * np.sqrt(own), 1 / own], axis=-1)


def tuned_vector(tuned: Backbone, mels: Floats) -> Floats:
    _, *upper = tuned.layers(two_seconds(in_pairs(mels)))
    return np.asarray(np.sqrt(np.concatenate(_pooled(*upper)) + ROOT_FLOOR))


def _pooled(second: np.ndarray, third: np.ndarray, last: np.ndarray) -> list[Floats]:
    return [_mean_row(second.max(axis=0)), _mean_row(third.max(axis=0)), _mean_row(last)]


def _mean_row(activations: np.ndarray) -> Floats:
    rows = activations.reshape(-1, activations.shape[-1])
    return np.asarray(np.add.reduce(rows, dtype=np.float32) / len(rows))
