"""The backbone's log-mel front end, computed at the source's own rate so that nothing is resampled."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from osard.core.framing import fast_length, frames_of, mean_spectra
from osard.core.types import Floats, Look

BANDS = 64
LOWEST_HZ, HIGHEST_HZ = 125.0, 7500.0
WINDOW_SECONDS, HOP_SECONDS, FFT_SECONDS = 0.025, 0.01, 0.032
OFFSET = 0.001


def to_mel(hertz: Floats | float) -> Floats:
    return np.asarray(2595 * np.log10(1 + np.asarray(hertz) / 700))


def triangles(hertz: Floats, lowest: float, highest: float, count: int) -> Floats:
    """Triangular filters evenly spaced in mel: (frequencies, count)."""
    edges = np.linspace(to_mel(lowest), to_mel(highest), count + 2)
    distance = np.abs(to_mel(hertz)[:, None] - edges[1:-1]) / (edges[1] - edges[0])
    return np.asarray(np.maximum(1 - distance, 0), np.float32)


@cache
def _analysis(rate: int, lowest_hz: float) -> tuple[Floats, int, Floats]:
    length, size = round(WINDOW_SECONDS * rate), fast_length(FFT_SECONDS * rate)
    window = (0.5 - 0.5 * np.cos(2 * np.pi * np.arange(length) / length)).astype(np.float32)
    hertz = np.fft.rfftfreq(size, 1 / rate)
    return window, size, size * triangles(hertz[hertz <= HIGHEST_HZ], lowest_hz, HIGHEST_HZ, BANDS)


def _mels(frames: Floats, offsets: Floats, rate: int, lowest_hz: float = LOWEST_HZ) -> Floats:
    window, size, filters = _analysis(rate, lowest_hz)
    padded = np.zeros((len(frames), size), np.float32)
    part = np.subtract(frames, offsets, out=padded[:, : len(window)])
    part *= window
    return np.asarray(np.abs(mean_spectra(padded)[:, : len(filters)]) @ filters)


def _frames(samples: Floats, rate: int) -> Floats:
    return frames_of(samples, round(WINDOW_SECONDS * rate), int(HOP_SECONDS * rate))


def _frame_count(samples: Floats, rate: int) -> int:
    """Rounding must not cost a look its last frame."""
    return round((len(samples) / rate - WINDOW_SECONDS) / HOP_SECONDS) + 1


def mel_magnitudes(
    samples: Floats,
    rate: int,
    first_frame: int = 0,
    every: int = 1,
    lowest_hz: float = LOWEST_HZ,
) -> Floats:
    """(frames, BANDS), a frame every 10 ms. The DC offset is that of the first ten."""
    count, opening = _frame_count(samples, rate), 10 * int(HOP_SECONDS * rate)
    frames = _frames(samples, rate)[first_frame:count:every]
    mels = np.zeros((len(range(first_frame, count, every)), BANDS), np.float32)
    mels[: len(frames)] = _mels(frames, np.add.reduce(samples[:opening]) / opening, rate, lowest_hz)
    return mels


def streamed_magnitudes(samples: Floats, rate: int) -> Floats:
    """The same, where each frame must depend on its own samples alone."""
    frames = _frames(samples, rate)
    return _mels(frames, np.einsum("ts->t", frames)[:, None] / frames.shape[1], rate)


def magnitudes_of(look: Look) -> tuple[Floats, Floats]:
    """The look's mel magnitudes and its background's. A longer look adds to the shorter one's."""
    if "noise" not in look.shared:
        look.shared["noise"] = mel_magnitudes(look.before, look.rate, every=2).mean(axis=0)
        look.shared["mels"] = np.zeros((0, BANDS), np.float32)
    known = look.shared["mels"]
    count = _frame_count(look.samples, look.rate)
    if len(known) < count:
        known = look.shared["mels"] = np.concatenate(
            [known, mel_magnitudes(look.samples, look.rate, len(known))]
        )
    return known[:count], look.shared["noise"]


def loudness(magnitudes: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("tb,tb->t", magnitudes, magnitudes)) + 1e-9)


def levelled(magnitudes: Floats, level: float) -> Floats:
    """The loudest frame set to `level`, so that distance and gain do not matter."""
    return np.asarray(magnitudes * (level / loudness(magnitudes).max()))


def denoised(magnitudes: Floats, noise: Floats, least_share: float) -> Floats:
    return np.asarray(np.maximum(magnitudes - noise, least_share * magnitudes))


def picture(magnitudes: Floats, brightest: float) -> NDArray[np.uint8]:
    """Shades for a spectrogram that spans 60 dB."""
    shades = 255 + 85 * np.log10(magnitudes / brightest + 1e-3)
    return np.asarray(shades.clip(0, 255), np.uint8)
