import json
import sys
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from osard.cli.shared import PATH, moment, notice
from osard.errors import UserError

if TYPE_CHECKING:
    from osard import Detection


def _row(found: "Detection") -> str:
    about = {"nearest": found.nearest, "sounds like": found.sounds_like}
    hints = ", ".join(f"{words} {label}" for words, label in about.items() if label)
    return (
        f"{found.start:9.2f} {found.end:9.2f} {found.decided:9.2f}  {found.confidence:10.2f}  "
        f"{found.label}" + f" ({hints})" * bool(hints)
    )


def _json_line(found: "Detection") -> str:
    return json.dumps({key: value for key, value in asdict(found).items() if value is not None})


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
@click.option(
    "--config",
    "config_path",
    type=PATH,
    metavar="FILE",
    help="Hear as a daemon with this file would. --model and --listen replace its own.",
)
@click.option("--source", metavar="NAME", help="With --config: whose settings apply.")
@click.option(
    "--start",
    callback=moment,
    metavar="TIME",
    help="When the recording began, for `hours`: as in 2030-01-31T22:00.",
)
def detect(
    files: tuple[Path, ...],
    folder: Path | None,
    listen: str | None,
    config_path: Path | None,
    source: str | None,
    start: float | None,
) -> None:
    """Run the daemon's pipeline over recordings.

    Prints a JSON line for each alert, or a table on a terminal. Times are seconds into the file.
    """
    from osard.api.detection import Replay

    if start is not None and (len(files) > 1 or not config_path):
        raise UserError(
            "--start places one recording in a configuration's `hours`; give one file, and --config"
        )
    began = None if start is None else datetime.fromtimestamp(start, UTC)
    replay = Replay(folder, listen, config_path, source, notice, began, on_held_back=notice)
    faults, as_table = [], sys.stdout.isatty()
    for path in files:
        if as_table:
            click.echo(f"{path}\n{'start':>9} {'end':>9} {'decided':>9}  confidence  label")
        try:
            for found in replay.of_file(path):
                click.echo(_row(found) if as_table else _json_line(found))
        except UserError as error:
            faults.append(str(error))
    if faults:
        raise UserError("\n".join(faults))
