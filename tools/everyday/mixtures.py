"""Four seconds of a room with one sound in it, mixed from mel spectra so that none comes twice."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from everyday.days import SPEED_SPREAD, class_of, kinds_to_play, sound_of
from everyday.material import ACTIVITIES, RATE, Library, ThinPlace, pick
from osard.core.logmel import BANDS, streamed_magnitudes
from osard.recognisers.seconds import in_pairs

PLACES, SOUNDS_A_PLACE, LONGEST_SECONDS = 1000, 12, 6
BACKGROUNDS, BACKGROUND_SECONDS = 100, 12  # of each entry below
BEHIND = ("talk", "talk", "music", "music", "kitchen", "places", "places", "floor")
# Few kitchens and places were recorded, so these stand in for some.
LASTING = (
    *("airplane", "brushing_teeth", "chainsaw", "chirping_birds", "church_bells", "clapping"),
    *("crackling_fire", "crickets", "engine", "footsteps", "frog", "hand_saw", "helicopter"),
    *("hen", "insects", "keyboard_typing", "paper", "rain", "sea_waves", "thunderstorm"),
    *("toilet_flush", "train", "vacuum_cleaner", "washing_machine", "wind"),
)
# These are the hardest to tell from each other, so they are played twice as often.
SUDDEN = (
    *("can_opening", "clapping", "dishes", "door_opening", "door_slam", "fireworks", "footsteps"),
    *("glass_break", "gunshot", "keys", "kitchen", "knock", "mouse_click", "water_drops"),
)
LASTING_SHARES = {"kitchen": 0.15, "places": 0.45}
FRAMES, HEARD_FRAMES = 200, 75  # of 20 ms. A sound is named for this long after it was loud
NO_SOUND_SHARE, ONSET_SHARE, CAMERA_SHARE = 0.25, 0.3, 0.15
PACE_SPREAD, RIPPLE_DB = 0.15, 4
CAMERA_BANDS = 46
CAMERA_POWER = 10 ** -np.clip(1.2 * (np.arange(BANDS, dtype="f4") - CAMERA_BANDS), 0, 6)
CAMERA_NOISE = np.float32(1.5e-4) * (np.arange(BANDS) < CAMERA_BANDS + 2)


class Spectrum(NamedTuple):
    kind: str
    magnitudes: np.ndarray  # of audio at unit RMS


def spectrum_of(kind, audio):
    mels = streamed_magnitudes(np.pad(audio.astype("f4"), (240, 720)), RATE)
    return Spectrum(kind, in_pairs(mels[: len(mels) // 2 * 2]).astype("f2"))


def spectra_of(folder, fold, favoured):
    """The sounds and the backgrounds that one fold's recordings give, each in a room."""
    library, rng = Library(folder, [fold]), np.random.default_rng([7, fold])
    kinds, sounds, backgrounds = kinds_to_play(library, favoured), [], []
    for _ in range(PLACES):
        place = ThinPlace(library, rng)
        for kind in (pick(kinds, rng) for _ in range(SOUNDS_A_PLACE)):
            sound = sound_of(library, kind, rng, favoured)[: LONGEST_SECONDS * RATE]
            sounds.append(spectrum_of(kind, place.heard(sound, 1, rng.random() < 0.5)))
    for kind in BEHIND * BACKGROUNDS:
        place, length = ThinPlace(library, rng, SPEED_SPREAD), BACKGROUND_SECONDS * RATE
        if kind == "floor":
            audio = place.floor(length) / place.floor_rms
        elif kind != "talk" and rng.random() < 0.4:  # these hold a room of their own
            audio = library.excerpt(kind, BACKGROUND_SECONDS, rng, SPEED_SPREAD)
        else:
            audio = place.activity(kind, length)
        backgrounds.append(spectrum_of(kind, audio))
    return [sound for sound in sounds if sound.magnitudes.max() > 0.01], backgrounds


class Mixer:
    def __init__(self, folds, rng):
        """`folds` hold what `spectra_of` gives."""
        self._rng, self._behind = rng, defaultdict(list)
        self._sounds = [sound for sounds, _ in folds for sound in sounds]
        for kind, magnitudes in (each for _, backgrounds in folds for each in backgrounds):
            self._behind[kind].append(magnitudes)
        self._behind["lasting"] = [
            mels for kind, mels in self._sounds if kind in LASTING and len(mels) > FRAMES + 15
        ]
        self._sounds += [sound for sound in self._sounds if sound.kind in SUDDEN]
        self.kinds = np.unique([*(s.kind for s in self._sounds), *map(class_of, ACTIVITIES)])
        bands = np.linspace(0, 1, BANDS)
        curves = [
            np.interp(bands, np.linspace(0, 1, knots), rng.normal(size=knots))
            + rng.normal() * (bands - 0.5)
            for knots in rng.integers(3, 12, 4096)
        ]
        self._colourings = 10 ** (np.array(curves, "f4") * RIPPLE_DB / 10)

    def mixture(self):
        """Its magnitudes, and the kind to name at its end."""
        rng, activity = self._rng, pick(ACTIVITIES, self._rng)
        level = 10 ** (rng.uniform(8, 25) / 10)
        power, kind = (
            self._background("floor") + level * self._activity(activity),
            class_of(activity),
        )
        if rng.random() > NO_SOUND_SHARE:
            over_db = rng.uniform(6, 32) if activity == "quiet" else rng.uniform(-2, 17)
            sound = pick(self._sounds, rng)
            own, is_heard = self._up_to_now(self._varied(sound.magnitudes))
            power += own * 10 ** (over_db / 10) * (1 if activity == "quiet" else level)
            kind = sound.kind if is_heard else kind
        if rng.random() < CAMERA_SHARE:
            power *= CAMERA_POWER
            power += power.mean(axis=1, keepdims=True) * CAMERA_NOISE
        return np.sqrt(power), kind

    def _background(self, kind):
        magnitudes = pick(self._behind[kind], self._rng)
        part = magnitudes[self._rng.integers(len(magnitudes) - FRAMES - 8) :][:FRAMES]
        return part.astype("f4") ** 2 * pick(self._colourings, self._rng)

    def _activity(self, kind):
        if kind == "television":
            music = self._rng.uniform(0.2, 0.7) ** 2 * self._background("music")
            return 0.8 * self._background("talk") + music
        if self._rng.random() < LASTING_SHARES.get(kind, 0):
            return self._background("lasting")
        return 0 if kind == "quiet" else self._background(kind)

    def _varied(self, magnitudes):
        """Its power at another pace and colour, and up to a band higher or lower."""
        rng = self._rng
        frames = np.arange(0, len(magnitudes) - 0.5, np.exp(rng.normal(0, PACE_SPREAD)))
        bands = (np.arange(BANDS) + rng.integers(-1, 2)).clip(0, BANDS - 1)
        power = magnitudes[frames.astype(int)][:, bands].astype("f4") ** 2 + 1e-12
        coloured = power * pick(self._colourings, rng)
        return coloured * (power.sum() / coloured.sum())

    def _up_to_now(self, power):
        """The frames that end at some moment of the sound or after it, and whether it is recent."""
        rng, totals = self._rng, power.sum(axis=1)
        loud = np.flatnonzero(totals > 0.1 * totals.max())
        if rng.random() < ONSET_SHARE:
            end = loud[0] + rng.integers(8, 50)
        else:
            end = pick(loud, rng) + rng.integers(*((5, 60) if rng.random() < 0.95 else (60, 130)))
        frames = np.pad(power, ((FRAMES, FRAMES), (0, 0)))[end : end + FRAMES]
        return frames, ((end - HEARD_FRAMES < loud) & (loud < end)).any()
