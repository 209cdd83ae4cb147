"""Microphones. A sound card opens only once, so sources that name the same one share a recorder."""

import json
import os
import select
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from osard.config.sources import MicrophoneConfig
from osard.errors import UserError
from osard.sources.connection import STALL_SECONDS, Connection, Frames, Gap
from osard.sources.pcm import Rows
from osard.sources.sound_inputs import Input, default_was_chosen, find_input

RECORDER = [sys.executable, "-P", str(Path(__file__).with_name("recorder.py"))]
OPEN_SECONDS, BLOCK_SECONDS = 5.0, 0.04
PIPE_BYTES = 1 << 18  # a third of a second of eight channels
READ_BYTES = 1 << 16  # a larger buffer is mapped anew for each read
SOUND_CARDS = Path("/dev/snd")


class RecorderProcess:
    def __init__(self) -> None:
        self._child = subprocess.Popen(
            RECORDER,
            0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            pipesize=PIPE_BYTES,
        )
        assert self._child.stdin and self._child.stdout
        self._orders, self._output = self._child.stdin, self._child.stdout

    def free_inputs(self) -> list[Input]:
        return [Input(**fields) for fields in self._answer()["inputs"]]

    def start(self, **settings: int) -> None:
        self._orders.write(json.dumps(settings).encode() + b"\n")
        self._answer()

    def read(self) -> bytes:
        self._await_output(STALL_SECONDS)
        if content := self._output.read(READ_BYTES):
            return content
        raise UserError("the device stopped: was it unplugged?")

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def close(self) -> None:
        with self._child:
            self._child.kill()

    def _answer(self) -> Any:
        self._await_output(OPEN_SECONDS)
        answer = json.loads(self._output.readline() or '{"error": "PortAudio crashed"}')
        if "error" in answer:
            raise UserError(answer["error"])
        return answer

    def _await_output(self, seconds: float) -> None:
        poll = select.poll()
        poll.register(self._output, select.POLLIN)
        if not poll.poll(seconds * 1000):
            raise UserError(
                f"no audio for {seconds:.0f} s: the device or its sound server has stopped"
            )


class OpenInput:
    """Whichever source runs out of audio first reads for all, which spares a thread's wake-ups."""

    def __init__(self, process: RecorderProcess, device: Input, channels: int) -> None:
        frames = int(device.rate * BLOCK_SECONDS)
        process.start(index=device.index, rate=device.rate, channels=channels, frames=frames)
        self.process, self.device, self.channels = process, device, channels
        self.fault: str | None = None
        self._rows = Rows("i2", 1 + frames * channels)
        self._unread: dict[object, deque[Frames | Gap]] = {}
        self._changed = threading.Condition()
        self._is_being_read = False

    def join(self, reader: object) -> None:
        with self._changed:
            self._unread[reader] = deque()

    def leave(self, reader: object) -> bool:
        """Whether that was the last."""
        with self._changed:
            del self._unread[reader]
            return not self._unread

    def next_for(self, reader: object) -> Frames | Gap:
        unread = self._unread[reader]
        while True:
            with self._changed:
                self._changed.wait_for(lambda: unread or not self._is_being_read)
                if unread:
                    return unread.popleft()
                if self.fault:
                    raise UserError(self.fault)
                self._is_being_read = True
            self._read_for_all()

    def _read_for_all(self) -> None:
        pieces: list[Frames | Gap] = []
        try:
            blocks = self._rows.feed(self.process.read())
            losses = np.flatnonzero(blocks[:, 0])
            for run in filter(len, np.split(blocks, losses) if len(losses) else [blocks]):
                if lost_ms := int(run[0, 0]):
                    pieces.append(Gap(lost_ms / 1000, is_overflow=True))
                pieces.append(run[:, 1:].reshape(-1, self.channels))
        except UserError as error:
            self.fault = self.fault or str(error)
        finally:
            with self._changed:
                for unread in self._unread.values():
                    unread.extend(pieces)
                self._is_being_read = False
                self._changed.notify_all()


# Like the sound cards themselves, these belong to the whole process. Inputs are opened one at a
# time, since PortAudio tries every card as it starts, and a card that is being tried looks busy.
_open_inputs: list[OpenInput] = []
_opening = threading.Lock()


def list_microphones() -> list[Input]:
    with closing(RecorderProcess()) as process:
        return process.free_inputs()


def _cards_changed_at() -> int | None:
    return os.stat(SOUND_CARDS).st_mtime_ns if os.path.exists(SOUND_CARDS) else None


class Microphone:
    def __init__(self, config: MicrophoneConfig) -> None:
        self._config = config
        self._needs_usb = False  # so that unplugging it is a fault, and not a move to an empty jack
        self._awaits_usb = False

    @contextmanager
    def open(self) -> Iterator[Connection]:
        cards = _cards_changed_at()
        with _opening:
            shared, warning = self._find_or_open()
            shared.join(self)

        def pieces() -> Iterator[Frames | Gap]:
            while not self._awaits_usb or _cards_changed_at() == cards:
                yield shared.next_for(self)
            raise UserError("the sound cards changed, so the default is being chosen again")

        try:
            yield Connection(shared.device.rate, pieces(), shared.device.name, warning=warning)
        finally:
            with _opening:
                if shared.leave(self):
                    _open_inputs.remove(shared)
                    shared.process.close()

    def _find_or_open(self) -> tuple[OpenInput, str | None]:
        with ExitStack() as unless_kept:
            process = unless_kept.enter_context(closing(RecorderProcess()))
            held = {each.device.name: each for each in _open_inputs if not each.fault}
            free = [each for each in process.free_inputs() if each.name not in held]
            device, warning = self._choose([*(each.device for each in held.values()), *free])
            channels = device.channels_to_open(self._config.channel)
            if shared := held.get(device.name):
                if shared.channels >= channels:
                    return shared, warning
                shared.fault = "the input is being opened again, with more channels"
                shared.process.kill()
            else:
                _open_inputs.append(OpenInput(process, device, channels))
                unless_kept.pop_all()
                return _open_inputs[-1], warning
        return self._find_or_open()  # only a new recorder sees that it is free now

    def _choose(self, inputs: list[Input]) -> tuple[Input, str | None]:
        device, warning = find_input(self._config, inputs)
        if self._config.device == "default" and not default_was_chosen(inputs):
            if self._needs_usb and not device.is_usb:
                raise UserError("the USB microphone is gone: was it unplugged?")
            self._needs_usb, self._awaits_usb = device.is_usb, not device.is_usb
        return device, warning
