"""A few household-like sounds, generated for the demo. No two are quite alike."""

from collections.abc import Callable, Sequence

import numpy as np

from osard.core.types import Floats
from osard.generated.rooms import Random, shaped_noise

RATE = 16_000


def _times(seconds: float) -> Floats:
    return np.arange(int(seconds * RATE)) / RATE


def _struck(hertz: Sequence[float], decay_seconds: float, seconds: float) -> Floats:
    times = _times(seconds)
    partials = sum(
        np.sin(2 * np.pi * pitch * times) / (1 + rank) for rank, pitch in enumerate(hertz)
    )
    return np.asarray(partials * np.exp(-times / decay_seconds))


def doorbell(rng: Random) -> Floats:
    pitch = 660 * rng.uniform(0.99, 1.01)
    return np.concatenate(
        [_struck([note, 2.76 * note, 5.4 * note], 0.3, 0.55) for note in (pitch, 0.8 * pitch)]
    )


def knock(rng: Random) -> Floats:
    raps = [
        _struck(
            rng.uniform(0.9, 1.1) * np.array([310, 190, 540, 870]), 0.018, rng.uniform(0.16, 0.22)
        )
        for _ in range(3)
    ]
    return np.concatenate([rap * (1 + 0.4 * rng.standard_normal(len(rap))) for rap in raps])


def whistle(rng: Random) -> Floats:
    times = _times(rng.uniform(0.7, 0.9))
    pitch = rng.uniform(1700, 1900) * (1 + 0.5 * times) + 40 * np.sin(2 * np.pi * 7 * times)
    return np.asarray(np.sin(2 * np.pi * np.cumsum(pitch) / RATE) * np.hanning(len(times)) ** 0.15)


def rattle(rng: Random) -> Floats:
    times = _times(0.8)
    return np.asarray(
        shaped_noise(len(times), RATE, rng, 1, 3) * np.exp(-5 * (times * rng.uniform(13, 15) % 1))
    )


SOUNDS: dict[str, Callable[[Random], Floats]] = {
    "doorbell": doorbell,
    "knock": knock,
    "whistle": whistle,
    "rattle": rattle,
}


def sound(name: str, rng: Random, peak: float = 0.3) -> Floats:
    samples = SOUNDS[name](rng)
    return np.asarray(samples * peak / np.abs(samples).max(), np.float32)


def scene(
    names: Sequence[str], rng: Random, spacing_seconds: float = 3.0, lead_seconds: float = 2.0
) -> Floats:
    """The sounds at even intervals over a quiet room."""
    samples = 0.002 * shaped_noise(
        int((lead_seconds + spacing_seconds * len(names)) * RATE), RATE, rng, 1, -3
    )
    for number, name in enumerate(names):
        start, played = (
            int((lead_seconds + spacing_seconds * number) * RATE),
            sound(name, rng, rng.uniform(0.1, 0.3)),
        )
        samples[start : start + len(played)] += played
    return samples
