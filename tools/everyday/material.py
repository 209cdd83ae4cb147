"""Everyday recordings, and stretches of life made from them in generated rooms.

A folder holds `clips/<kind>/` and `long/{talk,music,kitchen,places}/`.
"""

import re
import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np
import soundfile
import soxr
from scipy.signal import butter, oaconvolve, sosfilt

from osard.evaluation.scenes import through_g711
from osard.generated import rooms
from osard.learning.augment import audible_steps
from osard.storage.clips import Audio

RATE = 16_000
FOLDS = 4
ACTIVITIES = ("quiet", "talk", "music", "television", "kitchen", "places")


@cache
def load(path):
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return Audio(samples.mean(axis=1), rate).at(RATE)


def fold_of(path, rank, count):
    """Cuts of one recording share a fold, and so do neighbours in a numbered series."""
    if esc := re.fullmatch(r"\d-(\d+)-[A-Z]", path.stem):
        return zlib.crc32(esc[1].encode()) % FOLDS
    return rank * FOLDS // count


class Library:
    def __init__(self, folder, folds=range(FOLDS)):
        def listed(parent, fold):
            found = {kind.name: sorted(kind.glob("*.*")) for kind in sorted(parent.iterdir())}
            return {
                kind: [p for rank, p in enumerate(paths) if fold(p, rank, len(paths)) in folds]
                for kind, paths in found.items()
            }

        self.kinds = sorted(path.name for path in (folder / "clips").iterdir())
        self.clips = {k: paths for k, paths in listed(folder / "clips", fold_of).items() if paths}
        self.long = listed(folder / "long", lambda path, rank, count: rank % FOLDS)

    def clip(self, kind, rng):
        return load(pick(self.clips[kind], rng))

    def excerpt(self, kind, seconds, rng, speed_spread=0.07):
        """At unit RMS, and a little faster or slower than it was recorded."""
        recording = load(pick(self.long[kind] or self.long["places"], rng))
        speed, length = np.exp(rng.normal(0, speed_spread)), round(seconds * RATE)
        taken = recording.take(
            rng.integers(len(recording)) + np.arange(int(length * speed) + 99), mode="wrap"
        )
        part = soxr.resample(taken, RATE * speed, RATE, "LQ")[:length]
        return part / (part.std() + 1e-9)


def pick(things, rng):
    return things[rng.integers(len(things))]


def varied(sound, rng):
    """As another of its kind might sound."""
    return soxr.resample(sound, RATE * np.exp(rng.normal(0, 0.09)), RATE, "LQ")


@dataclass(frozen=True)
class Planted:
    kind: str
    start: int
    sound: np.ndarray  # as it lies in the mixture

    @property
    def stop(self):
        return self.start + len(self.sound)


@dataclass(frozen=True)
class Stretch:
    audio: np.ndarray
    planted: list[Planted]
    activity: str


class Place:
    """One microphone, in one room, over one steady noise."""

    def __init__(self, library, rng, speed_spread=0.07):
        self._library, self._rng, self._speed_spread = library, rng, speed_spread
        self.floor_rms = 10 ** (rng.uniform(-62, -42) / 20)
        self._rooms = [self._room() for _ in range(2)]

    def _room(self):
        rng = self._rng
        response = rooms.room_response(RATE, rng) if rng.random() < 0.85 else np.ones(1, "f4")
        gain = rooms.colouring(np.fft.rfftfreq(1024, 1 / RATE), rng, 3, rng.normal(0, 1))
        return oaconvolve(response, np.roll(np.fft.irfft(gain), 64)[:128]).astype("f4")

    def heard(self, sound, rms, far=False):
        """In the room, cut to its audible part, whose loud steps have this RMS."""
        sound = oaconvolve(sound, self._rooms[far])
        starts, own = audible_steps(sound, RATE)
        return (sound[starts[0] : starts[-1] + RATE // 5] * (rms / own)).astype("f4")

    def floor(self, length):
        return self.floor_rms * np.resize(rooms.ambience(12 * RATE, RATE, self._rng), length)

    def activity(self, kind, length):
        def played(name):
            sound = self._library.excerpt(name, length / RATE, self._rng, self._speed_spread)
            sound = oaconvolve(sound, self._rooms[True])[:length]
            return sound / (sound.std() + 1e-9)

        if kind == "television":
            return 0.9 * played("talk") + self._rng.uniform(0.2, 0.7) * played("music")
        return np.zeros(length, "f4") if kind == "quiet" else played(kind)

    def stretch(self, sounds, activity, over_db, pause_seconds, camera=False):
        """`sounds` are (kind, samples), laid in turn `over_db` above the activity."""
        rng, planted = self._rng, []
        level = self.floor_rms * 10 ** (rng.uniform(8, 25) / 20)
        cursor = int((2 + rng.uniform(*pause_seconds)) * RATE)
        for kind, sound in sounds:
            rms = level * 10 ** (rng.uniform(*over_db) / 20)
            if activity == "quiet":
                rms = self.floor_rms * 10 ** (rng.uniform(6, 32) / 20)
            planted.append(Planted(kind, cursor, self.heard(sound, rms)))
            cursor = planted[-1].stop + int(rng.uniform(*pause_seconds) * RATE)
        audio = self.floor(cursor) + level * self.activity(activity, cursor)
        for each in planted:
            audio[each.start : each.stop] += each.sound
        audio = audio.clip(-1, 1).astype("f4")
        if camera:
            audio = through_g711(Audio(audio, RATE)).at(RATE)
        return Stretch(audio, planted, activity)


class ThinPlace(Place):
    """Generated rooms boom, while small microphones and loudspeakers have little bass."""

    def _room(self):
        corner_hz = rooms.spread(self._rng, 80, 900)
        return sosfilt(butter(2, corner_hz, "high", fs=RATE, output="sos"), super()._room())
