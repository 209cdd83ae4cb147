import json
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import click

from osard.cli.cores import on_every_core, usable_cores
from osard.cli.shared import PATH, moment, notice
from osard.errors import UserError

if TYPE_CHECKING:
    from osard import Detection
    from osard.api.detection import Replay

# What there is to say of a file: that it begins, an alert, a notice, or why it cannot be read.
News: TypeAlias = "Path | Detection | str | UserError"


def _row(found: "Detection") -> str:
    about = {"nearest": found.nearest, "sounds like": found.sounds_like}
    hints = ", ".join(f"{words} {label}" for words, label in about.items() if label)
    return (
        f"{found.start:9.2f} {found.end:9.2f} {found.decided:9.2f}  {found.confidence:10.2f}  "
        f"{found.label}" + f" ({hints})" * bool(hints)
    )


def _json_line(found: "Detection") -> str:
    return json.dumps({key: value for key, value in asdict(found).items() if value is not None})


class _Printer:
    def __init__(self, as_table: bool) -> None:
        self.faults: list[str] = []
        self._as_table = as_table

    def show(self, news: News) -> None:
        if isinstance(news, Path):
            if self._as_table:
                click.echo(f"{news}\n{'start':>9} {'end':>9} {'decided':>9}  confidence  label")
        elif isinstance(news, str):
            notice(news)
        elif isinstance(news, UserError):
            self.faults.append(str(news))
        else:
            click.echo(_row(news) if self._as_table else _json_line(news))


def _hear(replay: "Replay", path: Path, tell: Callable[[News], None]) -> None:
    tell(path)
    try:
        for found in replay.telling(tell).of_file(path):
            tell(found)
    except UserError as error:
        tell(error)


def _transcript(replay: "Replay", path: Path) -> list[News]:
    told: list[News] = []
    _hear(replay, path, told.append)
    return told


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
    Several files are heard on every core, and printed in the order given.
    """
    from osard.api.detection import Replay

    if start is not None and (len(files) > 1 or not config_path):
        raise UserError(
            "--start places one recording in a configuration's `hours`; give one file, and --config"
        )
    began = None if start is None else datetime.fromtimestamp(start, UTC)
    replay = Replay(folder, listen, config_path, source, notice, began, on_held_back=notice)
    printer = _Printer(as_table=sys.stdout.isatty())
    if len(files) == 1 or usable_cores() == 1:
        for path in files:
            _hear(replay, path, printer.show)
    else:
        with closing(on_every_core(partial(_transcript, replay), files)) as transcripts:
            for news in chain.from_iterable(transcripts):
                printer.show(news)
    if printer.faults:
        raise UserError("\n".join(printer.faults))
