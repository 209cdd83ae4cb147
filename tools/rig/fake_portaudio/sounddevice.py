"""Stands in for sounddevice on ALSA's hardware inputs, which no sound server behaves like.

A card opens only once, is not listed while it is open, and loses what is not read in time.
Channel n carries a tone of n kHz, at n hundredths of full scale. A card with "Muted" in its name
has 24 bits of silence, which PortAudio's dither turns into -1 and 0.
"""

import fcntl
import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

RATE = 16_000
FOLDER = Path(os.environ["SOUND_CARDS"])


class PortAudioError(Exception):
    pass


def _plugged_in():
    return json.loads((FOLDER / "cards.json").read_text())


def _claim(name):
    file = (FOLDER / f"{name}.lock").open("w")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return None
    return file


if isinstance(_cards := _plugged_in(), str):
    raise PortAudioError(_cards)
_free = [name for name in _cards if _claim(name)]
default = SimpleNamespace(device=[0, 0])


def query_devices():
    return [
        {"name": name, "index": at, "default_samplerate": RATE, "max_input_channels": _cards[name]}
        for at, name in enumerate(_free)
    ]


class RawInputStream:
    def __init__(self, rate, frames, index, channels, kind, latency, dither_off):
        self._name, self._numbers, self._latency = _free[index], np.arange(channels) + 1, latency
        self._dither = 0 if dither_off else -1
        self._lock = _claim(self._name)
        if not self._lock:
            raise PortAudioError("Device unavailable")
        self._began, self._position = time.monotonic(), 0

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self._lock.close()

    def read(self, frames):
        if self._name not in _plugged_in():
            os._exit(1)
        now = int((time.monotonic() - self._began) * RATE)
        if overflowed := now - self._position > self._latency * RATE:
            self._position = now
        seconds = np.arange(self._position, self._position + frames)[:, None] / RATE
        self._position += frames
        time.sleep(max(self._began + self._position / RATE - time.monotonic(), 0))
        tones = 327.68 * self._numbers * np.sin(2000 * np.pi * self._numbers * seconds)
        if "Muted" in self._name:
            tones = self._dither * (tones > 0)
        return tones.astype("i2").tobytes(), overflowed
