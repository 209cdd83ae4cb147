"""Generated stand-ins for what goes on in a room: talk, music and clatter."""

import numpy as np

from osard.core.types import Floats
from osard.generated import devices, strangers
from osard.generated.rooms import Random, spread

RATE = strangers.RATE


def _music(length: int, rng: Random) -> Floats:
    sound, key, beat = np.zeros(length, np.float32), spread(rng, 80, 250), spread(rng, 0.15, 0.7)
    for octave in range(rng.integers(2, 5)):
        step, partials = beat * rng.choice([1, 2, 4]), devices.timbre(rng)
        played = [
            (key * 2 ** (octave + rng.choice([0, 2, 4, 5, 7, 9]) / 12), step, 0.0)
            for _ in range(int(length / RATE / step) + 2)
        ]
        fading = np.exp(-(np.arange(length) / RATE % step) / spread(rng, 0.1, 2))
        sound += (
            devices.notes(played, partials)[:length] * fading * rng.uniform(0.3, 1) / (1 + octave)
        )
    return sound


def activity(length: int, rng: Random) -> Floats:
    """At unit RMS."""
    sound = np.zeros(length, np.float32)
    for _ in range(rng.integers(1, 3)):
        if rng.random() < 0.35:
            part = _music(length, rng)
        else:
            make = strangers.voice if rng.random() < 0.5 else strangers.stranger
            pieces = (make(rng) for _ in range(length // strangers.LENGTH + 1))
            part = np.concatenate([piece / (piece.std() + 1e-9) for piece in pieces])[:length]
        sound += part / part.std() * rng.uniform(0.5, 1)
    return np.asarray(sound / sound.std())
