"""Chapter 4's features. All but the zero-crossing rate share one spectrum for each frame."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
import soxr

from osard.core.framing import FRAME_RATE, FRAME_SAMPLES, frames_of, on_grid
from osard.core.logmel import HIGHEST_HZ, loudness, to_mel, triangles
from osard.core.tuned import LEAD_SECONDS
from osard.core.types import Floats, Look
from osard.recognisers.recipe import Recipe

PRE_EMPHASIS = 0.97
FILTERS = 40
MFCCS, GTCCS, DELTAS, HARTLEY_BANDS = 39, 20, 9, 12
ROLLOFF_SHARE = 0.85
TINY = 1e-12
OVER_SUBTRACTION, LEVELLED_FLOOR = 1.5, 0.001
HERTZ = np.fft.rfftfreq(FRAME_SAMPLES, 1 / FRAME_RATE)


@cache
def window_of(name: str, length: int = FRAME_SAMPLES) -> Floats:
    window = np.hamming(length) if name == "hamming" else np.hanning(length)
    return (np.sqrt(window) if name == "sqrt-hann" else window).astype(np.float32)


@cache
def _mel_filters() -> Floats:
    """Equation 4.19 with corners on whole bins, as python_speech_features places them."""
    hertz = 700 * (10 ** (np.linspace(0, to_mel(FRAME_RATE / 2), FILTERS + 2) / 2595) - 1)
    corners = np.floor((FRAME_SAMPLES + 1) * hertz / FRAME_RATE)
    bins = np.arange(len(HERTZ))
    filters = [np.interp(bins, corners[k : k + 3], [0, 1, 0]) for k in range(FILTERS)]
    return np.array(filters, np.float32).T


@cache
def _gammatone_filters() -> Floats:
    """Power responses of fourth-order filters (4.22, 4.23), evenly spaced on the ERB scale."""
    erbs = np.linspace(np.log1p(0.00437 * 50), np.log1p(0.00437 * 20_000), FILTERS)
    centres = np.expm1(erbs) / 0.00437
    widths = 25.17 * (4.35 * centres / 1000 + 1)
    responses: Floats = (1 + ((HERTZ[:, None] - centres) / widths) ** 2) ** -4
    return np.where(responses > 1e-9, responses, 0).astype(np.float32)


@cache
def _hartley_filters() -> Floats:
    return triangles(HERTZ, 0, FRAME_RATE / 2, HARTLEY_BANDS)


@cache
def _cosines(count: int) -> Floats:
    """The orthonormal DCT-II (4.20): (FILTERS, count)."""
    basis = np.cos(np.pi / FILTERS * np.outer(np.arange(FILTERS) + 0.5, np.arange(count)))
    basis[:, 0] /= np.sqrt(2)
    return np.asarray(basis * np.sqrt(2 / FILTERS), np.float32)


def deltas(cepstra: Floats) -> Floats:
    """Equation 4.21 for the first coefficients."""
    padded = cepstra[np.clip(np.arange(-2, len(cepstra) + 2), 0, len(cepstra) - 1), :DELTAS]
    return np.asarray(0.2 * (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])))


class Spectra:
    """The frames of 44.1 kHz audio. Each feature is (frames, width), computed when first asked."""

    def __init__(self, samples: Floats, window: str, hop: int, mask_tones: bool = False) -> None:
        self._mask_tones = mask_tones
        self._frames = frames_of(samples, FRAME_SAMPLES, hop)
        emphasised = samples.copy()
        emphasised[1:] -= PRE_EMPHASIS * samples[:-1]
        self._spectrum = np.fft.rfft(frames_of(emphasised, FRAME_SAMPLES, hop) * window_of(window))
        self._magnitude = np.abs(self._spectrum)

    def take_out(self, background: "Spectra") -> None:
        """Levels what is left, in a band that every rate has. Call it before asking for features."""
        noise = OVER_SUBTRACTION * np.sqrt((background._magnitude**2).mean(axis=0))
        left = np.maximum(self._magnitude - noise, 0) * (HERTZ <= HIGHEST_HZ)
        left /= loudness(left).max()
        left += LEVELLED_FLOOR
        self._spectrum *= left / (self._magnitude + TINY)
        self._magnitude = left

    def joined(self, features: Sequence[str]) -> Floats:
        parts = [getattr(self, name.replace("-", "_")) for name in features]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self._magnitude.sum(axis=1, keepdims=True) + TINY)

    @cached_property
    def _power(self) -> Floats:
        return np.asarray(self._magnitude**2 / FRAME_SAMPLES)

    def _cepstra(self, filters: Floats, count: int) -> Floats:
        energies = self._power @ filters
        if self._mask_tones:  # else a pure tone's cepstra would mostly describe its room's hiss
            energies += self.sparsity**3 * energies.max(axis=1, keepdims=True)
        return np.asarray(np.log(energies + TINY) @ _cosines(count))

    @cached_property
    def mfcc(self) -> Floats:
        return self._cepstra(_mel_filters(), MFCCS)

    @cached_property
    def gtcc(self) -> Floats:
        return self._cepstra(_gammatone_filters(), GTCCS)

    @property
    def mfcc_delta(self) -> Floats:
        return deltas(self.mfcc)

    @property
    def gtcc_delta(self) -> Floats:
        return deltas(self.gtcc)

    @property
    def zcr(self) -> Floats:
        return np.asarray(2 * np.diff(self._frames >= 0).sum(axis=1, keepdims=True) / FRAME_SAMPLES)

    @property
    def hartley(self) -> Floats:
        """Equation 4.11 is the real part less the imaginary; bands make it a few numbers."""
        transform = (self._spectrum.real - self._spectrum.imag) / FRAME_SAMPLES**0.5
        return np.asarray(np.log(np.abs(transform) @ _hartley_filters() + TINY))

    @property
    def centroid(self) -> Floats:
        bins = np.arange(1, len(HERTZ) + 1, dtype=np.float32)[:, None]
        return np.asarray(self._magnitude @ bins / self.total)

    @property
    def rolloff(self) -> Floats:
        below = self._magnitude.cumsum(axis=1) < ROLLOFF_SHARE * self.total
        return np.asarray(below.sum(axis=1, keepdims=True), np.float32)

    @property
    def flux(self) -> Floats:
        shapes = self._magnitude / (self._magnitude.max(axis=1, keepdims=True) + TINY)
        change = np.diff(shapes, axis=0, prepend=shapes[:1])
        return np.asarray(np.einsum("tk,tk->t", change, change)[:, None])

    @property
    def sparsity(self) -> Floats:
        return np.asarray(self._magnitude.max(axis=1, keepdims=True) / self.total)


def orders(features: Sequence[str]) -> Floats:
    """Each column's place within its own feature, from 0."""
    spectra = Spectra(np.ones(FRAME_SAMPLES, np.float32), "hann", FRAME_SAMPLES)
    widths = [spectra.joined([name]).shape[1] for name in features]
    return np.concatenate([np.arange(width, dtype=np.float32) for width in widths])


def resampled(samples: Floats, rate: int) -> Floats:
    """At 44.1 kHz, with no offset."""
    samples = samples - samples.mean()
    return np.asarray(samples if rate == FRAME_RATE else soxr.resample(samples, rate, FRAME_RATE))


def normalised(look: Look) -> Floats:
    """Section 4.1.1 for one event: 44.1 kHz, with a peak of 1."""
    samples = resampled(look.samples, look.rate)
    return np.asarray(samples / (np.abs(samples).max() + TINY))


def active_rows(features: Floats, look: Look, recipe: Recipe) -> Floats:
    first_end = FRAME_SAMPLES / FRAME_RATE - LEAD_SECONDS
    return features[on_grid(look, len(features), first_end, recipe.hop_samples / FRAME_RATE)]


def frame_features(look: Look, recipe: Recipe) -> Floats:
    """(active frames, features)."""
    spectra = Spectra(normalised(look), recipe.window, recipe.hop_samples, mask_tones=True)
    return active_rows(spectra.joined(recipe.features), look, recipe)
