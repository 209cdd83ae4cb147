"""Generated surroundings: noise, rooms and microphones. Nothing here comes from a recording."""

import numpy as np
from scipy import fft

from osard.core.types import Floats

Random = np.random.Generator


def spread(rng: Random, low: float, high: float) -> float:
    """Evenly on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def colouring(hertz: Floats, rng: Random, ripple_db: float, slope_db: float = 0.0) -> Floats:
    """A smooth random gain over frequency, with a slope in dB an octave."""
    knots = np.arange(-4.0, 5.0, rng.uniform(0.5, 1.3))
    gain_db = rng.normal(0, ripple_db, len(knots)) + slope_db * knots
    gain = np.interp(hertz, 1000 * 2**knots, 10 ** (gain_db / 20))
    return gain.astype(np.float32)


def shaped_noise(length: int, rate: int, rng: Random, ripple_db: float, slope_db: float) -> Floats:
    size = fft.next_fast_len(length, real=True)
    spectrum = rng.standard_normal(2 * (size // 2 + 1), np.float32).view(np.complex64)
    spectrum *= colouring(fft.rfftfreq(size, 1 / rate), rng, ripple_db, slope_db)
    noise: Floats = fft.irfft(spectrum, size)[:length]
    return np.asarray(noise / noise.std())


def ambience(length: int, rate: int, rng: Random) -> Floats:
    """Steady noise of unit RMS: anything from rumble to hiss, with hum or patter now and then."""
    noise = shaped_noise(length, rate, rng, 4, rng.uniform(-8, 1.5))
    if rng.random() < 0.3:
        times = np.arange(length, dtype=np.float32) / rate
        for hertz in rng.uniform(50, 400) * rng.integers(1, 6, 2):
            noise += np.float32(rng.uniform(0.1, 0.5)) * np.sin(
                np.float32(2 * np.pi * hertz) * times
            )
    if rng.random() < 0.4:
        patter = shaped_noise(length, rate, rng, 5, rng.uniform(-3, 2))
        step = int(rate * rng.uniform(0.002, 0.01))
        noise += patter * np.repeat(rng.lognormal(-1.2, 0.6, length // step + 1), step)[
            :length
        ].astype(np.float32)
    return np.asarray(noise / noise.std())


def room_response(rate: int, rng: Random) -> Floats:
    """A direct path, a few reflections and a tail that dies sooner in the treble."""
    decay_seconds = np.exp(rng.uniform(np.log(0.15), np.log(1.1)))
    length = int(min(decay_seconds, 0.7) * rate)
    times = np.arange(length, dtype=np.float32) / rate
    response = np.zeros(length, np.float32)
    for slope_db, speed in ((-5, 1.0), (0, rng.uniform(1, 2))):
        tail = shaped_noise(length, rate, rng, 3, slope_db)
        response += tail * np.exp(np.float32(-6.9 * speed / decay_seconds) * times)
    response[rng.integers(rate // 500, rate // 25, 6)] += rng.normal(0, 5, 6)
    response /= np.linalg.norm(response)
    response[0] += 10 ** (rng.uniform(-15, 6) / 20)  # the direct path fades with distance
    return response
