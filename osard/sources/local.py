"""Raw PCM pipes, and files paced like a microphone."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from osard.config.sources import FileConfig, PipeConfig
from osard.errors import UserError
from osard.sources.connection import Connection, Frames
from osard.sources.decoding import open_frames
from osard.sources.pcm import Samples

FILE_BLOCK_SECONDS = 0.04


def _pcm(pipe: BinaryIO, config: PipeConfig) -> Iterator[Frames]:
    samples = Samples(config.format, config.channels)
    while content := pipe.read(32_000):
        yield samples.feed(content)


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
