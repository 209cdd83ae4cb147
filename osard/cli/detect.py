import json
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from osard.cli.shared import PATH, notice
from osard.errors import UserError

if TYPE_CHECKING:
    from osard.core.scorer import DetectorConfig

SHORT_SECONDS = 10  # such a file may be all sound, which is then taken for the background


def alerts_in(
    path: Path, config: "DetectorConfig", tell_seconds: Callable[[float], None] | None = None
) -> Iterator[dict[str, Any]]:
    """In the order in which they were decided, each once its end is known."""
    from osard.core.detector import Detector
    from osard.core.types import Alert, End, Event
    from osard.sources.decoding import open_recording, read_ahead

    with open_recording(path) as recording, closing(read_ahead(recording.blocks)) as blocks:
        detector, rate = Detector(recording.rate, config.for_new_place()), recording.rate
        ends: dict[int, End | None] = {}

        def finished(events: list[Event]) -> Iterator[dict[str, Any]]:
            for event in events:
                if isinstance(event, Alert | End):
                    ends[event.number if isinstance(event, Alert) else event.alert.number] = (
                        event if isinstance(event, End) else None
                    )
            while end := next(iter(ends.values()), None):
                del ends[(alert := end.alert).number]
                if not alert.muted:
                    times = {"start": alert.start, "end": end.end, "decided": alert.decided}
                    about = {
                        "level_dbfs": round(alert.level_dbfs, 1),
                        "nearest": alert.nearest,
                        "sounds_like": alert.sounds_like,
                    }
                    yield (
                        {"file": str(path), "label": alert.label}
                        | {key: round(position / rate, 3) for key, position in times.items()}
                        | {"confidence": round(alert.confidence, 3)}
                        | {key: value for key, value in about.items() if value is not None}
                    )

        for block in blocks:
            yield from finished(detector.feed(block))
        yield from finished(detector.flush())
        if tell_seconds:
            tell_seconds(detector.segmenter.position / rate)
        if not detector.tracker.alerts and detector.segmenter.position < SHORT_SECONDS * rate:
            notice(f"{path}: no sound rose above its background; begin with a moment of quiet")


def config_for(folder: Path | None, listen: str | None) -> "DetectorConfig":
    from osard.assembly.listening import listening
    from osard.assembly.loading import load_model
    from osard.backbone.network import find_backbone
    from osard.core.scorer import DetectorConfig
    from osard.storage.models import ModelStore

    backbone = find_backbone()
    loaded = folder and load_model(ModelStore(folder), backbone)
    if folder and not loaded:
        raise UserError(
            f"there is no model in {folder}; make one with `osard train CLIPS --model {folder}`"
        )
    names = None if listen is None else [name.strip() for name in listen.split(",") if name.strip()]
    ready_made = listening(names, backbone, notice)
    scorers = (*(loaded.scorers if loaded else ()), *ready_made.scorers)
    return DetectorConfig(scorers, describe=ready_made.describe)


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@click.option(
    "--model",
    "folder",
    type=PATH,
    metavar="DIR",
    help="Without one, only ready-made labels are named.",
)
@click.option(
    "--listen",
    metavar="A,B|none",
    help="Ready-made labels.  [default: smoke_alarm,co_alarm,glass_break,unusual]",
)
def detect(files: tuple[Path, ...], folder: Path | None, listen: str | None) -> None:
    """Run the daemon's pipeline over recordings.

    Prints a JSON line for each alert, or a table on a terminal. Times are seconds into the file.
    """
    config = config_for(folder, listen)
    faults, as_table = [], sys.stdout.isatty()
    for path in files:
        if as_table:
            click.echo(f"{path}\n{'start':>9} {'end':>9} {'decided':>9}  confidence  label")
        try:
            for alert in alerts_in(path, config):
                if as_table:
                    hints = ", ".join(
                        f"{key.replace('_', ' ')} {alert[key]}"
                        for key in ("nearest", "sounds_like")
                        if key in alert
                    )
                    click.echo(
                        (
                            "{start:9.2f} {end:9.2f} {decided:9.2f}  {confidence:10.2f}  {label}"
                        ).format(**alert)
                        + f" ({hints})" * bool(hints)
                    )
                else:
                    click.echo(json.dumps(alert))
        except UserError as error:
            faults.append(str(error))
    if faults:
        raise UserError("\n".join(faults))
