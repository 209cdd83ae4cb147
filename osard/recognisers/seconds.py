"""The last second of a source, as the networks behind the ready-made labels see it."""

import numpy as np

from osard.backbone.network import USUAL_LEVEL, WINDOW_FRAMES, Backbone
from osard.core.logmel import denoised, levelled, loudness
from osard.core.types import Floats
from osard.recognisers.embedding import LEVEL, SPECTRAL_SIZE, spectral_statistics

OUTLINE_SIZE = SPECTRAL_SIZE + 128
SPEED_UP = 3


class Second:
    """In three views: as it is, without its background, and sped up with the seconds before it.

    The second helps glass and hurts long cries. The third tells a scream from a siren.
    """

    def __init__(self, mels: Floats) -> None:
        now = mels[-WINDOW_FRAMES:]
        usual, earlier = np.sort(mels[::4], axis=0), np.sort(mels[:-WINDOW_FRAMES:4], axis=0)
        cleaned = denoised(now, 1.3 * usual[len(usual) * 2 // 5], 0.08)
        weights = loudness(cleaned)
        reached = earlier[len(earlier) * 9 // 10] + 1e-3 * now.max() + 1e-9
        rise = np.log1p(now.reshape(8, -1, now.shape[1]).max(axis=1) / reached)
        statistics = spectral_statistics(levelled(cleaned, LEVEL), weights / weights.max())
        self._views, self._mels = (now, cleaned), mels
        self.outline = np.concatenate([statistics, rise.reshape(-1, 4).sum(axis=1) / 4])

    def through(self, backbone: Backbone) -> tuple[Floats, Floats]:
        """The backbone's layers followed by the outline, and its summaries at the true speed."""
        pooled: list[Floats] = []
        summaries = []
        longer = self._mels[-SPEED_UP * WINDOW_FRAMES :].reshape(WINDOW_FRAMES, SPEED_UP, -1)
        for view in (*self._views, longer.mean(axis=1)):
            first, second, third, last = backbone.layers(levelled(view, USUAL_LEVEL))
            summaries.append(_mean_row(last))
            peaks = first.max(axis=0)
            halves = peaks[: len(peaks) // 2], peaks[len(peaks) // 2 :]
            pooled += map(_mean_row, (*halves, second.max(axis=0), third.max(axis=0)))
            pooled.append(summaries[-1])
        vector = np.concatenate([np.sqrt(np.concatenate(pooled)), self.outline])
        return vector, np.array(summaries[:-1])


def _mean_row(activations: np.ndarray) -> Floats:
    rows = activations.reshape(-1, activations.shape[-1])
    return np.asarray(np.add.reduce(rows, dtype=np.float32) / len(rows))
