"""The requests that change a model, as the command line, the daemon and its child all take them."""

import base64
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from osard import limits
from osard.config.validation import Label, Strict, validate
from osard.recognisers.recipe import METHODS
from osard.teaching.outcome import Outcome

if TYPE_CHECKING:
    from osard.teaching.teacher import Teacher

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{1,40}$")]
Ids = Annotated[tuple[Id, ...], Field(max_length=200)]


class SentClip(Strict):
    name: Annotated[str, Field(max_length=300)]
    recording: Annotated[str, Field(max_length=300)] = ""
    audio: Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]*={0,2}$")]  # FLAC in base64

    @property
    def flac(self) -> bytes:
        return base64.b64decode(self.audio + "==")


SentClips = Annotated[tuple[SentClip, ...], Field(max_length=limits.CLIPS)]


class Operation(Strict):
    def apply(self, teacher: "Teacher") -> Outcome:
        raise NotImplementedError


class Teach(Operation):
    label: Label
    clips: SentClips

    def apply(self, teacher: "Teacher") -> Outcome:
        from osard.teaching.examples import Example

        examples = [Example(self.label, c.name, c.recording, c.flac) for c in self.clips]
        return teacher.teach(self.label, examples)


class Rename(Operation):
    label: Label
    to: Label
    merge: bool = True  # whether `to` may be a sound that exists

    def apply(self, teacher: "Teacher") -> Outcome:
        return teacher.rename(self.label, self.to, self.merge)


class Forget(Operation):
    label: Label
    examples: Ids = ()

    def apply(self, teacher: "Teacher") -> Outcome:
        return teacher.forget(self.label, self.examples)


class Unignore(Operation):
    sound: Id

    def apply(self, teacher: "Teacher") -> Outcome:
        return teacher.unignore(self.sound)


class Erase(Operation):
    label: Label
    forgotten: bool = False  # only the audio that the model no longer uses

    def apply(self, teacher: "Teacher") -> Outcome:
        return teacher.erase(self.label, self.forgotten)


class Rebuild(Operation):
    method: Annotated[str, Field(pattern=f"^({'|'.join(METHODS)})$")] | None = None
    clips: SentClips = ()  # backgrounds

    def apply(self, teacher: "Teacher") -> Outcome:
        from osard.storage.clips import Audio

        return teacher.rebuild(
            lambda recipe: recipe.with_method(self.method) if self.method else recipe,
            [Audio.from_flac(clip.flac) for clip in self.clips],
        )


class Upgrade(Operation):
    def apply(self, teacher: "Teacher") -> Outcome:
        return teacher.upgrade()


class Undo(Operation):
    def apply(self, teacher: "Teacher") -> Outcome:
        return teacher.undo()


def _kinds() -> dict[str, type[Operation]]:
    return {kind.__name__.lower(): kind for kind in Operation.__subclasses__()}


def operation_from(name: str, fields: object) -> Operation:
    return validate(_kinds()[name], fields, name)


def as_sent(operation: Operation) -> tuple[str, str]:
    """Its name, and its fields in JSON, without those that a request adds."""
    name, kind = next(item for item in _kinds().items() if isinstance(operation, item[1]))
    return name, operation.model_dump_json(include=set(kind.model_fields))
