"""Generated sounds that belong to no taught label: what "something else" is like."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from osard.core.types import Floats
from osard.generated.rooms import Random, colouring, shaped_noise, spread

RATE = 16_000
LENGTH = 2 * RATE
TIMES = np.arange(LENGTH, dtype=np.float32) / RATE


def stranger(rng: Random) -> Floats:
    """Two seconds at RATE."""
    kinds: list[Callable[[Random], Floats]] = [
        _impacts,
        _impacts,
        voice,
        voice,
        _tones,
        _texture,
        _texture,
    ]
    return kinds[rng.integers(len(kinds))](rng).astype(np.float32)


def _wander(rng: Random, per_second: float) -> Floats:
    knots = rng.normal(size=int(2 * per_second) + 2)
    return np.interp(TIMES * per_second, np.arange(len(knots)), knots).astype(np.float32)


def _bursts(rng: Random, seconds: float) -> Floats:
    envelope, start = np.zeros(LENGTH, np.float32), 0
    for _ in range(rng.integers(1, 9)):
        length = int(seconds * rng.uniform(0.6, 1.4) * RATE)
        part = envelope[start : start + length]
        shape = np.linspace(0, 1, length, dtype=np.float32)[: len(part)] ** rng.uniform(0.25, 1)
        part += np.abs(np.sin(np.pi * shape)) ** 0.7 * rng.uniform(0.4, 1)
        start += length + int(spread(rng, 0.02, 0.4) * RATE)
    return envelope


def _impacts(rng: Random) -> Floats:
    """Things struck, dropped or ticking."""
    decay = spread(rng, 0.003, 0.15)
    times = TIMES[: int(7 * decay * RATE)]
    hit = shaped_noise(len(times), RATE, rng, 6, rng.uniform(-12, 4)) * np.exp(
        -times / decay * rng.uniform(1, 3)
    )
    for _ in range(rng.integers(0, 6)):
        ringing = np.sin(2 * np.pi * spread(rng, 90, 7000) * times) * np.exp(-times / decay)
        hit += ringing * rng.uniform(0, 1.5)
    sound, start, period = np.zeros(LENGTH, np.float32), 0, spread(rng, 0.03, 0.8)
    jitter = rng.uniform(0, 0.8)
    for _ in range(int(spread(rng, 1, 40))):
        part = sound[start : start + len(hit)]
        part += hit[: len(part)] * rng.lognormal(0, jitter)
        start += int(period * rng.lognormal(0, jitter) * RATE)
    return sound


def voice(rng: Random) -> Floats:
    """Pulses with a moving pitch through resonances: calls, cries, words and engines."""
    octaves = rng.uniform(0, 0.3) * _wander(rng, spread(rng, 1, 10))
    octaves += rng.uniform(0, 0.04) * _wander(rng, 150)
    cycles = np.cumsum(spread(rng, 60, 1000) * 2**octaves / RATE)
    source = np.diff(cycles % 1, prepend=0).astype(np.float32)
    source = source / source.std() + spread(rng, 0.03, 2) * rng.standard_normal(LENGTH, np.float32)
    spectrum, hertz = fft.rfft(source), fft.rfftfreq(LENGTH, 1 / RATE).astype(np.float32)
    spectrum *= colouring(hertz, rng, 3, rng.uniform(-9, 0))
    sound = np.zeros(LENGTH, np.float32)
    for _ in range(2):
        peaks = (spread(rng, 300, 1100), spread(rng, 900, 2500), spread(rng, 2300, 4500))
        formants = sum(1 / (1 + ((hertz - peak) / (60 + 0.06 * peak)) ** 2) for peak in peaks)
        sound += fft.irfft(spectrum * (formants + 0.02), LENGTH) * np.exp(_wander(rng, 7))
    return sound * _bursts(rng, spread(rng, 0.08, 1.5))


def _tones(rng: Random) -> Floats:
    """Beeps, chimes, whistles and warbles."""
    notes = np.repeat(rng.normal(0, rng.uniform(0, 0.4), 40), int(spread(rng, 0.05, 1) * RATE))
    octaves = notes[:LENGTH] + (rng.random() < 0.4) * 0.3 * _wander(rng, spread(rng, 1, 20))
    base = spread(rng, 250, 4500)
    phase = (2 * np.pi * np.cumsum(base * 2**octaves / RATE)).astype(np.float32)
    sound = np.sin(phase)
    for ratio in (2, 3, rng.uniform(1.1, 4)):
        sound += np.sin(ratio * phase) * spread(rng, 0.01, 1) * (ratio * base < RATE / 2)
    return np.asarray(sound * _bursts(rng, spread(rng, 0.05, 1.5)))


def _texture(rng: Random) -> Floats:
    """Rustle, scrape, hiss, rush and roar."""
    sound = np.zeros(LENGTH, np.float32)
    for _ in range(2):
        noise = shaped_noise(LENGTH, RATE, rng, 6, rng.uniform(-9, 3))
        sound += noise * np.exp(rng.uniform(0, 1.3) * _wander(rng, spread(rng, 2, 400)))
    return sound if rng.random() < 0.4 else sound * _bursts(rng, spread(rng, 0.1, 1.5))
