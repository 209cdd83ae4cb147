"""Microphones, raw PCM pipes, and files paced like a microphone."""

import json
import select
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from osard.config.schema import SourceConfig
from osard.core.types import Floats
from osard.errors import UserError
from osard.sources.decoding import Recording, mono, open_recording

RECORDER = [sys.executable, "-P", str(Path(__file__).with_name("recorder.py"))]
OPEN_SECONDS, STALL_SECONDS = 5.0, 3.0
FILE_BLOCK_SECONDS = 0.04
SAMPLE_TYPES = {"s16le": "<i2", "s32le": "<i4", "f32le": "<f4"}


def _pcm_blocks(
    read: Callable[[], bytes], kind: str, channels: int, channel: int | None
) -> Iterator[Floats]:
    frame_bytes, spare = channels * np.dtype(kind).itemsize, b""
    while content := read():
        content = spare + content
        whole = len(content) - len(content) % frame_bytes
        spare = content[whole:]
        yield mono(np.frombuffer(content[:whole], kind).reshape(-1, channels), channel)


@contextmanager
def open_pipe(config: SourceConfig) -> Iterator[Recording]:
    from_stdin = str(config.pipe) == "-"
    try:
        with open(
            0 if from_stdin else str(config.pipe), "rb", buffering=0, closefd=not from_stdin
        ) as pipe:
            blocks = _pcm_blocks(
                lambda: pipe.read(32_000),
                SAMPLE_TYPES[config.format],
                config.channels,
                config.channel,
            )
            yield Recording(config.rate, blocks)
    except OSError as error:
        raise UserError(f"cannot read {config.pipe}: {error.strerror}") from None


@contextmanager
def open_paced_file(config: SourceConfig) -> Iterator[Recording]:
    def paced(recording: Recording) -> Iterator[Floats]:
        due, size = (
            time.monotonic(),
            int(min(FILE_BLOCK_SECONDS * config.speed, 1) * recording.rate),
        )
        for block in recording.blocks:
            for start in range(0, len(block), size):
                part = block[start : start + size]
                due += len(part) / recording.rate / config.speed
                time.sleep(max(due - time.monotonic(), 0))
                yield part

    with open_recording(Path(config.file or ""), config.channel) as recording:
        yield Recording(recording.rate, paced(recording))


def _ready(*pipes: Any, seconds: float) -> list[int]:
    poll = select.poll()
    for pipe in pipes:
        poll.register(pipe, select.POLLIN)
    if ready := poll.poll(seconds * 1000):
        return [descriptor for descriptor, _ in ready]
    raise UserError(f"no audio for {seconds:.0f} s: the device or its sound server has stopped")


@contextmanager
def _recorder(*arguments: str) -> Iterator[tuple["subprocess.Popen[bytes]", Any, dict[str, Any]]]:
    """The running recorder, its output, and its first line."""
    child = subprocess.Popen(
        [*RECORDER, *arguments],
        0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with child:
        try:
            assert child.stdout
            _ready(child.stdout, seconds=OPEN_SECONDS)
            answer = json.loads(child.stdout.readline() or '{"error": "PortAudio crashed"}')
            if "error" in answer:
                raise UserError(answer["error"])
            yield child, child.stdout, answer
        finally:
            child.kill()


def list_microphones() -> list[dict[str, Any]]:
    with _recorder() as (_, _, answer):
        return list(answer["inputs"])


@contextmanager
def open_microphone(
    config: SourceConfig,
    on_overflow: Callable[[], None] = lambda: None,
    on_open: Callable[[Callable[[], None]], None] = lambda interrupt: None,
) -> Iterator[Recording]:
    with _recorder(str(config.device), str(config.channel or 0)) as (child, output, answer):
        on_open(child.kill)
        channels, block_bytes = answer["channels"], answer["block_bytes"]

        def blocks() -> Iterator[Floats]:
            # Each block is a flag for an overflow, then its samples.
            spare = b""
            while _ready(output, seconds=STALL_SECONDS) and (content := output.read(1 << 20)):
                content = spare + content
                whole = len(content) - len(content) % block_bytes
                spare = content[whole:]
                rows = np.frombuffer(content[:whole], np.int16).reshape(-1, block_bytes // 2)
                if any(content[:whole:block_bytes]):
                    on_overflow()
                yield mono(rows[:, 1:].reshape(-1, channels), config.channel)
            raise UserError("the device stopped: was it unplugged?")

        yield Recording(answer["rate"], blocks())
