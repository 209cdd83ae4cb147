"""Plays a clip in generated surroundings and cuts it with the VAD that will cut live sound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy import fft

from osard.core.framing import frames_of
from osard.core.segmenter import Due, Segmenter, Sound, Step
from osard.core.tuned import LOOK_SECONDS
from osard.core.types import Floats, Ints, Look
from osard.core.vad import VadSettings
from osard.generated import activity
from osard.generated.rooms import Random, ambience, colouring, room_response
from osard.storage.clips import Audio

LEAD_IN_SECONDS = 1.55
EXCERPT_SECONDS = LOOK_SECONDS[-1] + 0.3
NOISE_RMS = 0.002
SNR_DB = (4.0, 30.0)
CLEAN_SNR_DB = 40.0
QUIET_ROOM_SNR_DB = (25.0, 45.0)
OVER_ACTIVITY_DB = (0.0, 17.0)
SPEED_SPREAD = 0.06
POOL_SIZE = 32
CAMERA_HZ = 3800
SHORTEST_LEAD_SECONDS = 0.3


@dataclass(frozen=True)
class Shares:
    """Of the takes: played while something else is going on, and heard through a camera."""

    busy: float
    camera: float


MOSTLY_QUIET, LIVED_IN = Shares(0, 0.15), Shares(0.5, 0.3)


@dataclass(frozen=True)
class Prepared:
    versions: tuple[Floats, ...]  # the sound, with and without the noise that it was recorded in
    noise: Floats | None = None


def audible_steps(samples: Floats, rate: int, within_db: float = 20) -> tuple[Ints, float]:
    """Where the 10 ms steps near the loudest one start, and their RMS."""
    step = rate // 100
    steps = np.concatenate([samples, np.zeros(-len(samples) % step, np.float32)]).reshape(-1, step)
    power = np.einsum("ts,ts->t", steps, steps) / step
    loud = np.flatnonzero(power >= power.max() * 10 ** (-within_db / 10))
    return loud * step, float(np.sqrt(power[loud].mean())) + 1e-12


def _steps(segmenter: Segmenter, audio: Floats) -> Iterator[Step]:
    return chain(segmenter.feed(audio), segmenter.flush())


def first_looks(audio: Floats, rate: int, begins: range | None = None) -> list[Look]:
    """Every scheduled look at the first sound in the audio, or the first that begins there."""
    segmenter = Segmenter(rate, VadSettings())
    looks, first = [], None
    for due in _steps(segmenter, audio):
        if (
            isinstance(due, Due)
            and due.stage is not None
            and (begins is None or due.sound.start in begins)
            and (first := first or due.sound) is due.sound
        ):
            looks.append(segmenter.look(due))
            if due.final:
                break
    return looks


def prepare(samples: Floats, rate: int, heard_live: bool) -> Prepared:
    """A clip that begins with its room's noise is cut to the sound, and the noise is taken out."""
    samples = samples - samples.mean()
    first = next(
        (
            step
            for step in _steps(Segmenter(rate, VadSettings()), samples)
            if isinstance(step, Sound)
        ),
        None,
    )
    if first is None or first.start < SHORTEST_LEAD_SECONDS * rate:
        return Prepared((samples,))
    noise, sound = samples[: first.start - rate // 20], samples[first.start - rate // 100 :]
    snr = audible_steps(sound, rate)[1] / (noise.std() + 1e-12)
    if snr > 100:
        return Prepared((samples,))
    cleaned = _without(noise, sound, rate)
    if heard_live or snr > 6:
        return Prepared((cleaned,), noise)
    return Prepared((cleaned, samples))  # what came first may be part of it: a motor before it revs


def _without(noise: Floats, sound: Floats, rate: int) -> Floats:
    hop = fft.next_fast_len(rate // 64, real=True)
    window = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
    noise_power = (np.abs(fft.rfft(frames_of(noise, 2 * hop, hop) * window)) ** 2).mean(axis=0)
    spectra = fft.rfft(frames_of(np.pad(sound, (hop, 2 * hop)), 2 * hop, hop) * window)
    spectra *= np.maximum(1 - 3 * noise_power / (np.abs(spectra) ** 2 + 1e-20), 0.03)
    frames = fft.irfft(spectra) * window
    return np.asarray(frames[1:, :hop] + frames[:-1, hop:], np.float32).ravel()[: len(sound)]


class Augmenter:
    """A pool of noises and rooms, which are dearer to make than to use."""

    def __init__(
        self, rate: int, backgrounds: Sequence[Floats] = (), shares: Shares = MOSTLY_QUIET
    ) -> None:
        self.rate, self._shares = rate, shares
        self._lead, self._length = int(LEAD_IN_SECONDS * rate), int(EXCERPT_SECONDS * rate)
        self._size = fft.next_fast_len(self._length + int(0.7 * rate), real=True)
        self._hertz = fft.rfftfreq(self._size, 1 / rate).astype(np.float32)
        self._backgrounds = backgrounds
        self._activities: dict[int, Floats] = {}

    @cached_property
    def _noises(self) -> list[Floats]:
        return [
            ambience(5 * self.rate, self.rate, np.random.default_rng([0, k]))
            for k in range(POOL_SIZE)
        ]

    @cached_property
    def _rooms(self) -> list[Floats]:
        return [
            fft.rfft(room_response(self.rate, np.random.default_rng([1, k])), self._size)
            for k in range(POOL_SIZE)
        ]

    def _activity(self, number: int) -> Floats:
        """In a room, over a faint noise."""
        if number not in self._activities:
            rng, noise = np.random.default_rng([2, number]), self._noises[number]
            sound = Audio(activity.activity(5 * activity.RATE, rng), activity.RATE).at(self.rate)
            room = fft.rfft(room_response(self.rate, rng), len(noise))
            sound = fft.irfft(fft.rfft(sound, len(noise)) * room)
            faint = noise * np.float32(rng.uniform(0.05, 0.4))
            self._activities[number] = sound / sound.std() + faint
        return self._activities[number]

    def play(self, prepared: Prepared, rng: Random) -> list[Look]:
        """Somewhere else: another pitch, microphone, room, distance and noise."""
        clip = prepared.versions[rng.integers(len(prepared.versions))]
        starts, _ = audible_steps(clip, self.rate, rng.uniform(14, 26))
        # A long clip holds several examples: any of its later bursts may be the first one heard.
        later = starts[starts < starts[-1] - self.rate]
        start = rng.choice(later) if len(later) and rng.random() < 0.5 else starts[0]
        speed = np.exp(rng.normal(0, SPEED_SPREAD))
        stretched = fft.next_fast_len(int(self._size * speed), real=True)
        spectrum = np.zeros(len(self._hertz), np.complex64)
        part = fft.rfft(clip[start : start + int(self._length * speed)], stretched)[: len(spectrum)]
        spectrum[: len(part)] = part
        spectrum *= colouring(self._hertz, rng, 3, rng.normal(0, 1))
        if rng.random() < 0.65:
            spectrum *= self._rooms[rng.integers(POOL_SIZE)]
        own = [*self._backgrounds, *([] if prepared.noise is None else [prepared.noise])]
        pool = own if own and rng.random() < 0.4 else self._noises
        snr_db, begins = SNR_DB, None
        if self._shares.busy and rng.random() < self._shares.busy:
            noise, snr_db = self._activity(int(rng.integers(POOL_SIZE))), OVER_ACTIVITY_DB
            begins = range(self._lead - self.rate // 10, self._lead + self.rate // 3)
        else:
            noise = pool[rng.integers(len(pool))]
        audio = self._mix(fft.irfft(spectrum, self._size), noise, rng.uniform(*snr_db), rng)
        audio = self._through_camera(audio) if rng.random() < self._shares.camera else audio
        return first_looks(audio, self.rate, begins)

    def play_as_recorded(
        self, prepared: Prepared, rng: Random, in_a_room: bool = False
    ) -> Iterator[list[Look]]:
        """The whole clip, a look's length at a time, over a faint hiss or in a quiet room."""
        clip, done = prepared.versions[-1], 0
        starts, _ = audible_steps(clip, self.rate, 25)
        for start in starts:
            if start >= done and (not done or starts[-1] - start > self.rate // 3):
                done = start + int(LOOK_SECONDS[-1] * self.rate)
                if in_a_room:
                    noise, snr_db = (
                        self._noises[rng.integers(POOL_SIZE)],
                        rng.uniform(*QUIET_ROOM_SNR_DB),
                    )
                else:
                    noise, snr_db = (
                        rng.standard_normal(self._lead + self._length, np.float32),
                        CLEAN_SNR_DB,
                    )
                yield first_looks(self._mix(clip[start:], noise, snr_db, rng), self.rate)

    def _mix(self, sound: Floats, noise: Floats, snr_db: float, rng: Random) -> Floats:
        length, sound = self._lead + self._length, sound[: self._length]
        start = rng.integers(max(len(noise) - length, 1))
        audio = np.resize(noise[start : start + length], length)
        audio *= NOISE_RMS / (np.sqrt(audio @ audio / length) + 1e-12)
        gain = NOISE_RMS * 10 ** (snr_db / 20) / audible_steps(sound, self.rate)[1]
        audio[self._lead : self._lead + len(sound)] += np.float32(gain) * sound
        return audio

    def _through_camera(self, audio: Floats) -> Floats:
        size = fft.next_fast_len(len(audio), real=True)
        spectrum = fft.rfft(audio, size)
        spectrum[CAMERA_HZ * size // self.rate :] = 0
        return np.asarray(fft.irfft(spectrum, size)[: len(audio)])
