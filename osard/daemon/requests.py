"""The commands' fields, as they arrive from the control socket, the console and MQTT."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from osard.config.validation import Label, Name, Strict, Threshold
from osard.teaching import operations
from osard.teaching.operations import Id, Ids, SentClips

Timestamp = Annotated[float, Field(ge=0, lt=1e11)]


class Request(Strict):
    command: str
    id: Annotated[str, Field(max_length=200)] | int | None = None


class Slow(Request):
    wait: bool = True  # or the answer is the job's id, at once


class Teach(Slow):
    label: Label
    group: Id | None = None
    events: Ids = ()
    clips: SentClips = ()
    from_inbox: bool = False  # the events must still be waiting, and some may lack audio

    @model_validator(mode="after")
    def _has_audio(self) -> Self:
        if not (self.group or self.events or self.clips):
            raise ValueError("say what to teach from: a group, events or files")
        return self


class Take(Slow):
    source: Name | None = None
    seconds: float = Field(30, gt=0, le=120)


class Record(Take):
    label: Label


class Correct(Slow):
    event: Id | None = None
    label: Name | None = None  # its latest alert
    source: Name | None = None

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if bool(self.event) == bool(self.label):
            raise ValueError("give one of: event, or label for its latest alert")
        return self


class Rename(Slow, operations.Rename):
    pass


class Forget(Slow, operations.Forget):
    pass


class Unignore(Slow, operations.Unignore):
    pass


class Erase(Slow, operations.Erase):
    pass


class Rebuild(Slow, operations.Rebuild):
    pass


class Undo(Slow):
    change: Annotated[str, Field(max_length=40)] | None = None  # this one, or none
    teaching: bool = False  # the model's last step, whatever came after it


class AboutJob(Request):
    job: Id


class AboutEvent(Request):
    event: Id


class AboutEvents(Request):
    group: Id | None = None
    events: Ids = ()


class AboutSource(Request):
    source: Name | None = None


class Set(AboutSource):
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


class Preview(Request):
    label: Name
    threshold: Threshold


class Events(AboutSource):
    label: Name | None = None
    since: float | None = None
    until: float | None = None
    before: int | None = Field(None, ge=0, lt=2**63)
    after: int | None = Field(None, ge=0, lt=2**63)
    limit: int = Field(100, ge=1, le=5000)
    as_raised: bool = False  # match the label that was raised, and not the one it has now
    explain_audio: bool = False


class Report(AboutSource):
    label: Name
    since: Timestamp | None = None
    until: Timestamp | None = None


class Live(Request):
    seen: dict[str, float] = {}  # for each source, how much of its audio the page has drawn
