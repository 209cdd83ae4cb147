"""Raw PCM pipes, and files paced like a microphone."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np

from osard.config.sources import FileConfig, PipeConfig
from osard.errors import UserError
from osard.sources.connection import Connection, Frames
from osard.sources.decoding import open_frames

FILE_BLOCK_SECONDS = 0.04
SAMPLE_TYPES = {"s16le": "<i2", "s32le": "<i4", "f32le": "<f4"}


class Rows:
    """Cuts bytes, however they were read, into whole rows of numbers."""

    def __init__(self, sample_type: str, width: int) -> None:
        self._row = np.dtype((sample_type, (width,)))
        self._spare = b""

    def feed(self, content: bytes) -> Frames:
        content = self._spare + content
        whole = len(content) - len(content) % self._row.itemsize
        self._spare = content[whole:]
        return np.frombuffer(content[:whole], self._row)


def _pcm(pipe: BinaryIO, config: PipeConfig) -> Iterator[Frames]:
    rows = Rows(SAMPLE_TYPES[config.format], config.channels)
    while content := pipe.read(32_000):
        yield rows.feed(content)


@contextmanager
def open_pipe(config: PipeConfig) -> Iterator[Connection]:
    from_stdin = config.is_standard_input
    try:
        with open(
            0 if from_stdin else config.pipe, "rb", buffering=0, closefd=not from_stdin
        ) as pipe:
            name = "standard input" if from_stdin else str(config.pipe)
            yield Connection(config.rate, _pcm(pipe, config), name, can_wait=True)
    except OSError as error:
        raise UserError(f"cannot read {config.pipe}: {error.strerror}") from None


def _paced(pieces: Iterator[Frames], rate: int, speed: float) -> Iterator[Frames]:
    due, size = time.monotonic(), max(int(min(FILE_BLOCK_SECONDS * speed, 1) * rate), 1)
    for frames in pieces:
        for start in range(0, len(frames), size):
            part = frames[start : start + size]
            due += len(part) / rate / speed
            time.sleep(max(due - time.monotonic(), 0))
            yield part


@contextmanager
def open_paced_file(config: FileConfig) -> Iterator[Connection]:
    with open_frames(config.file) as (rate, pieces):
        yield Connection(rate, _paced(pieces, rate, config.speed), str(config.file), can_wait=True)
