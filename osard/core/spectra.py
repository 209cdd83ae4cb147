"""The spectra that window scorers share. Each frame is computed once, and only if asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osard.core import logmel
from osard.core.framing import frames_of, grid_hop, mean_spectra
from osard.core.history import History
from osard.core.types import Floats

# Whole numbers of samples at every working rate, so a bin is the same pitch at all of them.
FINE_SECONDS, FINE_HOP_SECONDS = 0.06, 0.03
FINE_LAG_SECONDS = 0.045  # on average, from the last frame's middle to a window's end
BIN_HZ = 1 / FINE_SECONDS
BINS = 450
STEPS_PER_DB = 2
NEIGHBOURS, SKIRT = 12, 2  # bins on each side; a steady tone's own lie within the skirt
FINE_KEPT_SECONDS, MELS_KEPT_SECONDS = 14.0, 4.0
CATCH_UP_SECONDS = 5.0  # what is older than this, and was never asked for, counts as silent
Bytes = NDArray[np.uint8]


@cache
def _taper(length: int) -> Floats:
    """A Hann window, scaled so that a full-scale tone has a magnitude of 1."""
    return (np.hanning(length + 1)[:-1] * 4).astype(np.float32)


def fine_spectra(samples: Floats, rate: int) -> Bytes:
    """(frames, 2, BINS) in half decibels: each bin's level over -127 dBFS, and over its neighbours."""
    length = round(FINE_SECONDS * rate)
    frames = frames_of(samples, length, round(FINE_HOP_SECONDS * rate))
    level = np.abs(mean_spectra(frames * _taper(length))[:, :BINS])
    level = np.log(level + np.float32(4.5e-7)) * np.float32(8.686 * STEPS_PER_DB) + np.float32(254)
    bins = level.shape[1]
    edge = np.r_[NEIGHBOURS + 1 : 0 : -1]
    sums = np.cumsum(np.concatenate([level[:, edge], level, level[:, -edge[:0:-1] - 1]], 1), 1)
    near, far = NEIGHBOURS - SKIRT, NEIGHBOURS + SKIRT + 1
    below, above = (sums[:, at + near :][:, :bins] - sums[:, at : at + bins] for at in (0, far))
    # The louder side, so that the edge of a band of noise, as at a codec's limit, is no tone.
    prominence = level - np.maximum(below, above) / np.float32(near)
    spectra = np.zeros((len(frames), 2, BINS), np.uint8)
    spectra[:, 0, :bins], spectra[:, 1, :bins] = level.clip(0, 255), prominence.clip(0, 255)
    return spectra


class _Frames:
    """The latest frames of one analysis, counted from the source's first sample."""

    def __init__(
        self,
        history: History,
        rate: int,
        analyse: Callable[[Floats, int], NDArray[Any]],
        frame_seconds: float,
        hop_seconds: float,
        kept_seconds: float,
    ) -> None:
        self.length, self.hop = round(frame_seconds * rate), round(hop_seconds * rate)
        self._history, self._rate, self._analyse = history, rate, analyse
        self._kept = round(kept_seconds / hop_seconds)
        self._catch_up = min(round(CATCH_UP_SECONDS / hop_seconds), self._kept)
        self._filled = self._kept  # rows in use
        self._first = self._done = 0  # every frame between these has been computed

    def latest(self, position: int, wanted: int | None = None) -> NDArray[Any]:
        """So many frames up to this position, or all that are kept."""
        count, wanted = (position - self.length) // self.hop + 1, wanted or self._kept
        first = max(count - min(wanted, self._catch_up), 0)
        if count > self._done:
            self._advance(min(count - self._done, self._kept))
            if first > self._done:
                self._first = self._done = first
            computed, self._done = self._done, count
            self._compute(computed, count)
        if first < self._first:
            self._compute(first, self._first)
            self._first = first
        return self._rows[self._filled - wanted : self._filled]

    @cached_property
    def _rows(self) -> NDArray[Any]:
        """More than are kept, so that few calls move any."""
        row = self._analyse(np.zeros(self.length, np.float32), self._rate)[0]
        return np.zeros((self._kept * 5 // 4, *row.shape), row.dtype)

    def _advance(self, frames: int) -> None:
        if self._filled + frames > len(self._rows):
            staying = self._kept - frames
            self._rows[:staying] = self._rows[self._filled - staying : self._filled]
            self._filled = staying
        self._rows[self._filled : self._filled + frames] = 0
        self._filled += frames

    def _compute(self, first: int, stop: int) -> None:
        samples = self._history.between(first * self.hop, (stop - 1) * self.hop + self.length)
        offset = self._filled - self._done
        self._rows[first + offset : stop + offset] = self._analyse(samples, self._rate)


class Spectra:
    def __init__(self, history: History, rate: int) -> None:
        self.rate = rate
        self.fine = _Frames(
            history, rate, fine_spectra, FINE_SECONDS, FINE_HOP_SECONDS, FINE_KEPT_SECONDS
        )
        self.mels = _Frames(
            history,
            rate,
            logmel.streamed_magnitudes,
            logmel.WINDOW_SECONDS,
            logmel.HOP_SECONDS,
            MELS_KEPT_SECONDS,
        )


@dataclass(frozen=True, eq=False)
class Window:
    """The last few seconds of a source, whether or not any sound began in them."""

    spectra: Spectra
    end: int
    new_seconds: float  # since the window before
    is_faint: bool  # only a faint tone has been heard lately
    earlier: Mapping[Any, Any]  # what scorers left in the window before
    for_next: dict[Any, Any] = field(default_factory=dict)

    @property
    def fine(self) -> Bytes:
        """`fine_spectra` of the last FINE_KEPT_SECONDS."""
        return self.spectra.fine.latest(self.end)

    def latest_fine(self, frames: int) -> Bytes:
        """The end of `fine`, which costs less after a quiet spell."""
        return self.spectra.fine.latest(self.end, frames)

    @property
    def mels(self) -> Floats:
        """Mel magnitudes of the last MELS_KEPT_SECONDS: (frames, bands)."""
        return self.spectra.mels.latest(self.end)

    def on_grid(self, labels: int, found: Mapping[int, tuple[float, float, float]]) -> Floats:
        """Scores from, for each column, a score and how many seconds ago it began and ended."""
        per_second = self.spectra.rate / grid_hop(self.spectra.rate)
        frames = round(max((began for _, began, _ in found.values()), default=0) * per_second)
        scores = np.zeros((frames, labels), np.float32)
        for column, (score, began, ended) in found.items():
            first, stop = (frames - round(max(ago, 0) * per_second) for ago in (began, ended))
            scores[first:stop, column] = score
        return scores
