"""Short recordings in memory, and as the FLAC in which they are kept and sent."""

import hashlib
import io
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import soundfile

from osard import limits
from osard.core.types import Floats
from osard.errors import UserError

SILENT_PEAK = 2e-5  # under one step of 16-bit audio


@dataclass(frozen=True)
class Audio:
    samples: Floats
    rate: int

    def to_flac(self) -> bytes:
        return self._encoded("FLAC")

    def to_wav(self) -> bytes:
        return self._encoded("WAV")

    def _encoded(self, container: str) -> bytes:
        """At full scale, so that a quiet clip loses nothing to 16 bits; no method uses the level."""
        peak = float(np.abs(self.samples).max(initial=SILENT_PEAK))
        file = io.BytesIO()
        soundfile.write(file, self.samples * (0.99 / peak), self.rate, "PCM_16", format=container)
        return file.getvalue()

    @classmethod
    def from_flac(cls, content: bytes, name: str = "a clip") -> Self:
        try:
            with soundfile.SoundFile(io.BytesIO(content)) as file:
                if (
                    not 0 < file.frames <= limits.CLIP_SECONDS * min(file.samplerate, 48_000)
                    or file.channels > 1
                    or file.samplerate < limits.LOWEST_RATE
                ):
                    raise UserError(
                        f"{name}: expected mono audio of at most {limits.CLIP_SECONDS} s"
                    )
                return cls(file.read(dtype="float32"), file.samplerate)
        except soundfile.LibsndfileError:
            raise UserError(f"{name}: not readable as FLAC") from None

    def at(self, rate: int) -> Floats:
        import soxr

        return self.samples if rate == self.rate else soxr.resample(self.samples, self.rate, rate)


def opening_of(flac: bytes, seconds: float) -> bytes:
    """A damaged file is passed on, for whoever decodes it to say so."""
    with suppress(soundfile.LibsndfileError), soundfile.SoundFile(io.BytesIO(flac)) as file:
        if file.frames > (frames := int(seconds * file.samplerate)):
            return Audio(file.read(frames, dtype="float32"), file.samplerate).to_flac()
    return flac


def clip_id(flac: bytes) -> str:
    return hashlib.sha256(flac).hexdigest()[:20]
