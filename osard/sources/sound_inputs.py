"""Which of PortAudio's inputs a `device` key means."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from osard.config.sources import MicrophoneConfig, without_card_number
from osard.errors import UserError

ALSA_SETTINGS = ("/etc/asound.conf", "~/.asoundrc")
SOUND_SERVERS = {"pulse", "pipewire"}
PLUG_IN_CHANNELS = 32


@dataclass(frozen=True)
class Input:
    name: str
    index: int
    rate: int
    channels: int
    is_default: bool

    @property
    def is_card(self) -> bool:
        return without_card_number(self.name) != self.name

    @property
    def is_usb(self) -> bool:
        return self.is_card and "USB" in self.name

    def channels_to_open(self, channel: int | None) -> int:
        if (channel := channel or 1) > self.channels:
            raise UserError(
                f"channel {channel} was asked for, and {self.name!r} has {self.channels}"
            )
        if self.is_card or self.channels < PLUG_IN_CHANNELS:
            return self.channels
        # ALSA's plug-ins convert to whatever is asked of them. Asked for one channel, they would
        # add up a pair that cancels.
        return channel + channel % 2


def default_was_chosen(inputs: Sequence[Input]) -> bool:
    """If nobody chose, ALSA takes the first card, which on a PC is an empty jack."""
    return any(each.name in SOUND_SERVERS for each in inputs) or any(
        os.path.exists(os.path.expanduser(path)) for path in ALSA_SETTINGS
    )


def default_input(inputs: Sequence[Input]) -> Input | None:
    usb = [] if default_was_chosen(inputs) else [each for each in inputs if each.is_usb]
    named = [each for each in inputs if each.name == "default"]
    return next(iter([*usb, *named, *(each for each in inputs if each.is_default)]), None)


def find_input(config: MicrophoneConfig, inputs: Sequence[Input]) -> tuple[Input, str | None]:
    """The input, and a warning if it may not be the one that was meant."""
    name, warning = config.device, None
    if name == "default" and (default := default_input(inputs)):
        return default, None
    matches = [each for each in inputs if each.name == name] or _containing(name, inputs)
    if not matches and not config.has_twin:
        # Card numbers change from boot to boot, but this may also be a second one of its make.
        matches = _containing(make := without_card_number(name), inputs)
        warning = (
            f"{name!r} is missing, so one with another card number is used; if that is the "
            f"right one, write `device: {make!r}`"
        )
    if len(matches) == 1:
        return matches[0], warning
    names = ", ".join(repr(each.name) for each in matches or inputs)
    if matches and not warning:
        raise UserError(f"the name {name!r} fits several inputs; use more of one: {names}")
    raise UserError(
        f"no input is named {name!r}; "
        + (f"there are: {names}" if names else "there is no free input at all")
    )


def _containing(part: str, inputs: Sequence[Input]) -> list[Input]:
    return [each for each in inputs if part and part.casefold() in each.name.casefold()]
