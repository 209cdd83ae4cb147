"""Bare samples, from bytes."""

import io

import numpy as np
import soundfile

from osard.sources.connection import Frames

SAMPLE_TYPES = {"s16le": "<i2", "s16be": ">i2", "s32le": "<i4", "f32le": "<f4"}
G711_SUBTYPES = {"mulaw": "ULAW", "alaw": "ALAW"}


class Rows:
    """Cuts bytes, however they were read, into whole rows of numbers."""

    def __init__(self, sample_type: str, width: int) -> None:
        self._row = np.dtype((sample_type, (width,)))
        self.row_bytes = self._row.itemsize
        self._spare = b""

    def feed(self, content: bytes) -> Frames:
        content = self._spare + content
        whole = len(content) - len(content) % self.row_bytes
        self._spare = content[whole:]
        return np.frombuffer(content[:whole], self._row)


class Samples(Rows):
    """Rows of audio in one of the configuration's formats."""

    def __init__(self, sample_format: str, channels: int) -> None:
        subtype = G711_SUBTYPES.get(sample_format)
        super().__init__("u1" if subtype else SAMPLE_TYPES[sample_format], channels)
        self._expanded = _value_of_each_byte(subtype) if subtype else None

    def feed(self, content: bytes) -> Frames:
        rows = super().feed(content)
        return rows if self._expanded is None else self._expanded[rows]


def _value_of_each_byte(subtype: str) -> Frames:
    codes = io.BytesIO(bytes(range(256)))
    values, _ = soundfile.read(
        codes, dtype="int16", format="RAW", subtype=subtype, samplerate=8000, channels=1
    )
    return np.asarray(values)
