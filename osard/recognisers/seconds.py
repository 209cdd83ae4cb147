"""The last second of a source, as the networks behind the ready-made labels see it."""

import numpy as np

from osard.backbone.network import USUAL_LEVEL, WINDOW_FRAMES, Backbone
from osard.core.logmel import denoised, levelled, loudness
from osard.core.types import Floats
from osard.recognisers.embedding import LEVEL, SPECTRAL_SIZE, spectral_statistics

OUTLINE_SIZE = SPECTRAL_SIZE + 128


class Second:
    """As it is and without its background: that helps glass, and hurts long cries."""

    def __init__(self, mels: Floats) -> None:
        now = mels[-WINDOW_FRAMES:]
        usual, earlier = np.sort(mels[::4], axis=0), np.sort(mels[:-WINDOW_FRAMES:4], axis=0)
        cleaned = denoised(now, 1.3 * usual[len(usual) * 2 // 5], 0.08)
        weights = loudness(cleaned)
        reached = earlier[len(earlier) * 9 // 10] + 1e-3 * now.max() + 1e-9
        rise = np.log1p(now.reshape(8, -1, now.shape[1]).max(axis=1) / reached)
        statistics = spectral_statistics(levelled(cleaned, LEVEL), weights / weights.max())
        self._views = now, cleaned
        self.outline = np.concatenate([statistics, rise.reshape(-1, 4).sum(axis=1) / 4])

    def through(self, backbone: Backbone) -> tuple[Floats, Floats]:
        """The backbone's layers followed by the outline, and its summary of each view."""
        pooled: list[Floats] = []
        summaries = []
        for view in self._views:
            first, second, third, last = backbone.layers(levelled(view, USUAL_LEVEL))
            summaries.append(_mean_row(last))
            peaks = first.max(axis=0)
            halves = peaks[: len(peaks) // 2], peaks[len(peaks) // 2 :]
            pooled += map(_mean_row, (*halves, second.max(axis=0), third.max(axis=0)))
            pooled.append(summaries[-1])
        return np.concatenate([np.sqrt(np.concatenate(pooled)), self.outline]), np.array(summaries)


def _mean_row(activations: np.ndarray) -> Floats:
    rows = activations.reshape(-1, activations.shape[-1])
    return np.asarray(np.add.reduce(rows, dtype=np.float32) / len(rows))
