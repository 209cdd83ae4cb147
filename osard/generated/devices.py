"""Generated alarms, bells, telephones, sirens and appliances. Each call makes another device."""

from collections.abc import Sequence

import numpy as np

from osard.core.types import Floats
from osard.generated.rooms import Random, shaped_noise, spread

RATE = 16_000


def _times(seconds: float) -> Floats:
    return np.arange(round(seconds * RATE)) / RATE


def _voiced(hertz: Floats, partials: Sequence[float]) -> Floats:
    """A tone that follows `hertz` sample by sample, with these sizes of its harmonics."""
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    wave = np.zeros(len(hertz))
    for number, size in enumerate(partials, 1):
        if size and number * hertz.min() < RATE / 2:
            wave += size * np.sin(number * phase) * (number * hertz < RATE / 2)
    return wave.astype(np.float32)


def timbre(rng: Random) -> list[float]:
    fall, even = rng.uniform(1, 4), rng.uniform(0, 1)
    return [(1 if k % 2 else even) / k**fall for k in range(1, 8)]


def notes(played: Sequence[tuple[float, float, float]], partials: Sequence[float] = (1,)) -> Floats:
    """Each is a pitch, its seconds, and the seconds of silence after it."""
    parts: list[Floats] = []
    for hertz, on, off in played:
        times = _times(on)
        edges = np.minimum(np.minimum(times, on - times) / 0.004, 1).astype(np.float32)
        parts += [_voiced(np.full(len(times), hertz), partials) * edges, 0 * _times(off)]
    return np.concatenate(parts, dtype=np.float32)


def _sounder(rng: Random, low: bool) -> tuple[float, list[float]]:
    if low:
        return rng.uniform(480, 560), [k % 2 / k for k in range(1, 14)]
    return rng.uniform(2700, 3800), timbre(rng)


def _groups(
    rng: Random, pulses: int, period: float, pause: float, seconds: float, low: bool
) -> Floats:
    hertz, partials = _sounder(rng, low)
    timing = period / 2 * rng.uniform(0.88, 1.12, (pulses, 2))
    timing[-1, 1] = pause
    cycle = notes([(hertz, on, off) for on, off in timing], partials)
    return np.resize(cycle, round(seconds * RATE))


def smoke_alarm(rng: Random, seconds: float, low: bool = False) -> Floats:
    period = rng.uniform(0.8, 1.05)
    return _groups(rng, 3, period, period * rng.uniform(1.3, 1.7), seconds, low)


def monoxide_alarm(rng: Random, seconds: float, low: bool = False) -> Floats:
    return _groups(rng, 4, rng.uniform(0.18, 0.22), rng.uniform(4.4, 5.6), seconds, low)


def even_alarm(rng: Random, seconds: float) -> Floats:
    period, duty = spread(rng, 0.2, 1), rng.uniform(0.45, 0.8)
    pulse = notes([(rng.uniform(2500, 3500), duty * period, (1 - duty) * period)], timbre(rng))
    return np.resize(pulse, round(seconds * RATE))


def beeps(rng: Random) -> Floats:
    beep = spread(rng, 1000, 4400), spread(rng, 0.08, 0.7), spread(rng, 0.08, 0.6)
    return notes([beep] * int(rng.integers(1, 6)), timbre(rng))


def tune(rng: Random) -> Floats:
    key, beat = spread(rng, 500, 2400), spread(rng, 0.1, 0.3)
    played = [
        (key * 2 ** (rng.integers(13) / 12), beat * rng.integers(1, 3), rng.uniform(0, 0.05))
        for _ in range(rng.integers(4, 14))
    ]
    return notes(played, timbre(rng))


def chime(rng: Random) -> Floats:
    """A ding-dong, of struck bars or from a loudspeaker; now and then with three or four notes."""
    overtones = (1, 2.76, 5.4, 8.9) if rng.random() < 0.6 else (1, 2, 3, 4)
    sizes = [1, *(spread(rng, 0.03, 0.8) / k for k in (1, 2, 3))]
    pitch, decay, step = spread(rng, 450, 1300), spread(rng, 0.2, 1), rng.uniform(0.25, 0.9)
    semitones = np.r_[0, -rng.integers(2, 6), rng.integers(-9, 1, rng.choice([0, 0, 0, 1, 2]))]
    times = _times(2.5)
    sound = np.zeros(round(len(semitones) * step * RATE) + len(times), np.float32)
    for number, semitone in enumerate(semitones):
        struck = sound[round(number * step * RATE) :][: len(times)]
        for ratio, size in zip(overtones, sizes, strict=True):
            if (hertz := pitch * ratio * 2 ** (semitone / 12)) < RATE / 2:
                fading = np.exp(-times * ratio ** rng.uniform(0.4, 1) / decay)
                struck += size * rng.uniform(0.7, 1.3) * np.sin(2 * np.pi * hertz * times) * fading
    return sound


def plucks(rng: Random) -> Floats:
    """A few struck or plucked notes, as a phone gives for a message."""
    overtones = [(1, 2, 3, 4, 5, 6), (1, 3.9, 9.2), (1, 2.76, 5.4), (1,)][rng.integers(4)]
    key, decay, step = spread(rng, 180, 1800), spread(rng, 0.025, 0.4), spread(rng, 0.05, 0.35)
    count, click, fall = int(spread(rng, 1, 12)), spread(rng, 0.02, 1), rng.uniform(0.5, 2.5)
    times = _times(6 * decay)
    sound = np.zeros(round(2 * count * step * RATE) + len(times), np.float32)
    for start in np.cumsum(np.r_[0, rng.integers(1, 3, count - 1)]) * step:
        pitch, struck = (
            key * 2 ** (rng.integers(13) / 12),
            sound[round(start * RATE) :][: len(times)],
        )
        struck += click * shaped_noise(len(times), RATE, rng, 5, -4) * np.exp(-times / 0.01)
        for rank, ratio in enumerate(overtones, 1):
            partial = np.sin(2 * np.pi * pitch * ratio * times) * np.exp(
                -times * ratio**0.5 / decay
            )
            struck += partial / rank**fall * (pitch * ratio < RATE / 2)
    return sound


def knocks(rng: Random) -> Floats:
    """Knuckles on a door or a table."""
    decay, step, lowest = spread(rng, 0.008, 0.035), spread(rng, 0.13, 0.33), spread(rng, 70, 250)
    times, count = _times(0.25), rng.integers(2, 8)
    modes = lowest * np.cumprod(rng.uniform(1.1, 1.6, 9))
    sizes, lives = (
        rng.lognormal(0, 0.7, 9) * (modes / lowest) ** -rng.uniform(0, 1.2),
        (modes / lowest) ** -0.4,
    )
    thud = shaped_noise(len(times), RATE, rng, 4, rng.uniform(-10, -4)) * spread(rng, 0.3, 2)
    sound = np.zeros(round(1.2 * count * step * RATE) + len(times), np.float32)
    for start in np.cumsum(np.r_[0, rng.uniform(0.92, 1.08, count - 1)]) * step:
        ringing = np.sin(2 * np.pi * np.outer(times, modes)) * np.exp(
            -times[:, None] / decay / lives
        )
        rap = ringing @ (sizes * rng.lognormal(0, 0.25, 9))
        rap += np.roll(thud, rng.integers(999)) * np.exp(-times / decay / 0.7)
        sound[round(start * RATE) :][: len(times)] += rap * rng.lognormal(0, 0.2)
    return sound


def telephone(rng: Random) -> Floats:
    """An electronic trill, or a clapper between two gongs."""
    times, per_second = _times(rng.uniform(0.8, 2)), rng.uniform(8, 25)
    second = (times * per_second % 1 > 0.5).astype(float)
    if rng.random() < 0.6:
        hertz = spread(rng, 550, 2200) * rng.uniform(1.1, 1.45) ** second
        ring = _voiced(hertz, timbre(rng))
    else:
        ring, pitch = np.zeros(len(times), np.float32), spread(rng, 800, 1800)
        for gong, detuned in enumerate((1, rng.uniform(1.03, 1.3))):
            struck = np.exp(-((times * per_second + gong / 2) % 1) * rng.uniform(0.3, 1.5))
            for ratio in (1, *rng.uniform(1.5, 4.3, 4)):
                partial = _voiced(np.full(len(times), pitch * detuned * ratio), (1,))
                ring += spread(rng, 0.15, 1) * struck * partial
    return np.asarray(ring * (times % 0.6 < 0.4) if rng.random() < 0.3 else ring, np.float32)


def siren(rng: Random) -> Floats:
    """A wail, a yelp, or two tones in turn."""
    times, style = _times(rng.uniform(3, 6)), rng.integers(3)
    turns = times / (rng.uniform(2, 7), rng.uniform(0.15, 0.5), rng.uniform(0.8, 2.4))[style]
    height = np.abs(2 * ((turns + rng.random()) % 1) - 1) ** rng.uniform(0.5, 1)
    if style == 2:
        return _voiced(
            rng.uniform(400, 800) * rng.uniform(1.15, 1.4) ** height.round(), timbre(rng)
        )
    return _voiced(rng.uniform(500, 800) * rng.uniform(1.7, 2.5) ** height, timbre(rng))
