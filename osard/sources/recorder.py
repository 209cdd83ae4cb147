"""Reads one microphone in a process of its own: a JSON line, then blocks of 16-bit samples.

PortAudio hangs in `close()` when a sound server freezes, and sees a new device only after a
restart that would stop every other microphone. A process can be killed, and starts afresh.
It imports nothing of osard's, to stay small.
"""

import json
import os
import sys
import threading
from typing import Any, NoReturn

BLOCK_SECONDS = 0.04


def say(**fields: object) -> None:
    os.write(1, json.dumps(fields).encode() + b"\n")


def fail(message: str) -> NoReturn:
    say(error=message)
    os._exit(1)


def find(name: str, inputs: list[dict[str, Any]]) -> dict[str, Any]:
    """By whole name, else by part of it. The card number in an ALSA name may have changed."""
    wanted = name.partition(" (hw:")[0].casefold()
    matches = (
        [device for device in inputs if device["name"] == name]
        or [device for device in inputs if name == "default" and device["default"]]
        or [device for device in inputs if wanted in device["name"].casefold()]
    )
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(repr(device["name"]) for device in matches or inputs)
    if matches:
        fail(f"the name {name!r} fits several inputs; use more of one: {names}")
    fail(
        f"no input is named {name!r}; "
        + (f"there are: {names}" if names else "there is no free input at all")
    )


def record(sounddevice: Any, device: dict[str, Any], channel: int) -> None:
    most = device["channels"]
    if channel > most:
        fail(f"channel {channel} was asked for, and {device['name']!r} has {most}")
    # ALSA's plug-ins claim 32 channels or more, and convert to whatever is asked of them.
    channels = most if most < 32 else max(channel + channel % 2 if channel else 1, 1)
    frames = int(device["rate"] * BLOCK_SECONDS)
    with sounddevice.RawInputStream(
        device["rate"], frames, device["index"], channels, "int16", 4 * BLOCK_SECONDS
    ) as stream:
        say(rate=device["rate"], channels=channels, block_bytes=2 + 2 * frames * channels)
        while True:
            samples, overflowed = stream.read(frames)
            os.writev(1, [b"\1\0" if overflowed else b"\0\0", samples])


def end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        import sounddevice
    except OSError:
        fail("PortAudio is not installed: run `sudo apt install libportaudio2`")
    try:
        inputs = [
            {
                "name": device["name"],
                "index": device["index"],
                "rate": int(device["default_samplerate"]),
                "channels": device["max_input_channels"],
                "default": device["index"] == sounddevice.default.device[0],
            }
            for device in sounddevice.query_devices()
            if device["max_input_channels"]
        ]
        if len(sys.argv) == 1:
            say(inputs=inputs)
        else:
            record(sounddevice, find(sys.argv[1], inputs), int(sys.argv[2]))
    except sounddevice.PortAudioError as error:
        fail(f"cannot open the input: {error.args[0]}")
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
