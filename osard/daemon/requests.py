"""The commands, as they arrive from the control socket, the console and MQTT."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from osard import limits
from osard.config.validation import Label, Name, Strict, Threshold, validate
from osard.errors import UserError, suggest
from osard.recognisers.recipe import METHODS

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{1,40}$")]
Ids = Annotated[tuple[Id, ...], Field(max_length=200)]


class Request(Strict):
    command: str
    id: Annotated[str, Field(max_length=200)] | int | None = None


class SentClip(Strict):
    name: Annotated[str, Field(max_length=300)]
    recording: Annotated[str, Field(max_length=300)] = ""
    audio: Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]*={0,2}$")]  # FLAC in base64


SentClips = Annotated[tuple[SentClip, ...], Field(max_length=limits.CLIPS)]


class Teach(Request):
    label: Label
    group: Id | None = None
    events: Ids = ()
    clips: SentClips = ()

    @model_validator(mode="after")
    def _has_audio(self) -> Self:
        if not (self.group or self.events or self.clips):
            raise ValueError("say what to teach from: a group, events or files")
        return self


class TeachNext(Request):
    label: Label
    source: Name | None = None
    seconds: float = Field(30, gt=0, le=120)


class AboutLabel(Request):
    label: Label


class Forget(AboutLabel):
    examples: Ids = ()


class Rename(AboutLabel):
    to: Label


class Rebuild(Request):
    method: Annotated[str, Field(pattern=f"^({'|'.join(METHODS)})$")] | None = None
    clips: SentClips = ()


class AboutEvents(Request):
    group: Id | None = None
    events: Ids = ()


class Set(Request):
    source: Name | None = None
    label: Name | None = None
    threshold: Threshold | None = None
    enabled: bool | None = None
    listening: bool | None = None
    reset: bool = False

    @model_validator(mode="after")
    def _says_what(self) -> Self:
        about_label = self.threshold is not None or self.enabled is not None
        if about_label + self.reset + (self.listening is not None) != 1:
            raise ValueError("give one of: threshold or enabled, listening, reset")
        if (about_label and not self.label) or (self.listening is not None and self.label):
            raise ValueError("threshold and enabled need a label, and listening takes none")
        return self


class Events(Request):
    label: Name | None = None
    source: Name | None = None
    since: float | None = None
    until: float | None = None
    before: int | None = Field(None, ge=0, lt=2**63)
    after: int | None = Field(None, ge=0, lt=2**63)
    limit: int = Field(100, ge=1, le=5000)


class Live(Request):
    seen: dict[str, float] = {}  # for each source, how much of its audio the page has drawn


Table = dict[str, type[Request]]
OVER_MQTT: Table = {
    "status": Request,
    "groups": Request,
    "split": AboutEvents,
    "dismiss": AboutEvents,
    "teach": Teach,
    "record": TeachNext,
    "rename": Rename,
    "forget": Forget,
    "erase": AboutLabel,
    "undo": Request,
    "set": Set,
}
IN_CONSOLE: Table = {**OVER_MQTT, "events": Events, "sounds": Request, "live": Live}
ON_SOCKET: Table = {
    **IN_CONSOLE,
    "reload": Request,
    "console": Request,
    "push": Request,
    "boxes": Request,
    "rebuild": Rebuild,
}
SLOW = ("teach", "record", "rename", "forget", "erase", "undo")


def parse(fields: Any, allowed: Table) -> Request:
    name = fields.get("command") if isinstance(fields, dict) else None
    if not isinstance(name, str):
        raise UserError('a command is a JSON object, such as {"command": "status"}')
    if name not in allowed:
        raise UserError(f"there is no command {name[:40]!r} here: {suggest(name[:40], allowed)}")
    if allowed is OVER_MQTT and "clips" in fields:
        raise UserError("audio cannot be sent over MQTT; teach from a group or from events")
    return validate(allowed[name], fields, name)
