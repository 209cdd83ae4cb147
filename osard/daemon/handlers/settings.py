"""Thresholds, switches, and what each source has learnt of its place."""

from functools import partial
from typing import TypedDict

from osard.assembly.listening import listening
from osard.daemon import requests
from osard.daemon.changes import Done
from osard.daemon.runtime import Runtime
from osard.daemon.switched_on import SWITCHABLE
from osard.errors import UserError, suggest
from osard.names import UNKNOWN, spelt_as
from osard.storage.overrides import Key, Value


class Changed(TypedDict):
    changes: list[str]
    change: str | None  # for undo; None if everything was so already


def check_source(runtime: Runtime, source: str | None) -> None:
    if source and source not in (sources := runtime.setup.config.sources):
        raise UserError(f"there is no source '{source}': {suggest(source, sources)}")


def change(runtime: Runtime, request: requests.Set) -> Changed:
    check_source(runtime, source := request.source)
    known = runtime.tuning.defaults(source)
    label = request.label and spelt_as(request.label, [*known, *SWITCHABLE])
    if label == UNKNOWN and request.threshold is not None:
        raise UserError("unknown has no threshold: it is what passes none of the others")
    names = ("threshold", "enabled") if label else ("listening",)
    given = {Key(source, label, name): getattr(request, name) for name in names}
    values: dict[Key, Value | None] = {
        k: v for k, v in given.items() if request.reset or v is not None
    }
    lines = [
        f"{key}: {'as in the file' if value is None else value}" for key, value in values.items()
    ]
    if label and label not in known:
        if label not in SWITCHABLE:
            raise UserError(f"there is no label '{label}': {suggest(label, [*known, *SWITCHABLE])}")
        if not (request.enabled or request.reset):
            raise UserError(f"'{label}' is not listened for; switch it on first")
    if label and request.reset:
        values[Key(source, label, "listening")] = None
    elif label and label not in known:
        listening([label], runtime.setup.backbone, print)  # raises if this box cannot hear it
        values[Key(source, label, "listening")] = True
    earlier = runtime.override(values)
    revert = partial(runtime.restore_overrides, earlier)
    note = f"set {', '.join(lines)}"
    return {"changes": lines, "change": runtime.changes.add(note, revert) if earlier else None}


def erase_usual(runtime: Runtime, request: requests.AboutSource) -> Done:
    check_source(runtime, request.source)
    try:
        runtime.usual.erase(request.source)
    except OSError as error:
        raise UserError(f"cannot delete {error.filename}: {error.strerror}") from None
    return {
        "note": f"erased what is usual at {request.source or 'every source'}, which settles anew"
    }
