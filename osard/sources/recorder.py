"""Reads one microphone in a process of its own.

PortAudio hangs in `close()` when a sound server freezes, and sees a new device only after a
restart that would stop every other microphone. A process can be killed, and starts afresh.
It imports nothing of osard's, to stay small.

It lists the inputs on one JSON line, is told which to open on another, and answers on a third.
Blocks of 16-bit numbers follow: the milliseconds that the driver lost, and then the samples.
"""

import json
import os
import queue
import struct
import sys
import threading
import time
from collections import deque
from itertools import count
from typing import Any, NoReturn

REMEMBERED_BLOCKS = 10


def say(**fields: object) -> None:
    os.write(1, json.dumps(fields).encode() + b"\n")


def fail(message: str) -> NoReturn:
    say(error=message)
    os._exit(1)


def record(sounddevice: Any, index: int, rate: int, channels: int, frames: int) -> None:
    block_seconds = frames / rate
    with sounddevice.RawInputStream(
        rate, frames, index, channels, "int16", 4 * block_seconds, dither_off=True
    ) as stream:
        say()
        # PortAudio does not say how much it lost. That shows in how far the audio lags the clock.
        lags = deque([time.monotonic()], maxlen=REMEMBERED_BLOCKS)
        for blocks in count(1):
            samples, overflowed = stream.read(frames)
            lag, lost_ms = time.monotonic() - blocks * block_seconds, 0
            if overflowed:
                lost_ms = min(max(round(1000 * (lag - min(lags))), 1), 32_767)
                lags.clear()
            lags.append(lag)
            os.writev(1, [struct.pack("h", lost_ms), samples])


def follow_parent(orders: "queue.SimpleQueue[bytes]") -> None:
    for line in sys.stdin.buffer:
        orders.put(line)
    os._exit(0)


def main() -> None:
    orders: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=follow_parent, args=(orders,), daemon=True).start()
    try:
        import sounddevice
    except OSError:
        fail("PortAudio is not installed: run `sudo apt install libportaudio2`")
    except Exception as error:  # its own class cannot be named when the import fails
        fail(f"PortAudio cannot start: {error}")
    try:
        inputs = [
            {
                "name": device["name"],
                "index": device["index"],
                "rate": int(device["default_samplerate"]),
                "channels": device["max_input_channels"],
                "is_default": device["index"] == sounddevice.default.device[0],
            }
            for device in sounddevice.query_devices()
            if device["max_input_channels"]
        ]
        say(inputs=inputs)
        record(sounddevice, **json.loads(orders.get()))
    except sounddevice.PortAudioError as error:
        fail(f"cannot open the input: {error.args[0]}")
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
