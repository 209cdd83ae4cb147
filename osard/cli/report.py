import base64
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from osard.cli.client import ask_daemon, stopped_journal
from osard.cli.shared import PATH, config_option, moment, notice
from osard.errors import UserError

if TYPE_CHECKING:
    from osard.outputs.report import Recordings
    from osard.storage.tally import Tally

FORMS = ("html", "csv", "zip")


def _read(config_path: Path | None, **filters: Any) -> "tuple[Tally, Recordings]":
    from osard.daemon.control import NotRunningError

    def from_daemon(event_id: str) -> bytes:
        return base64.b64decode(ask_daemon(config_path, "recording", event=event_id)["flac"])

    try:
        return cast("Tally", ask_daemon(config_path, "report", **filters)), from_daemon
    except NotRunningError as error:
        config, journal = stopped_journal(config_path, error)

    from osard.storage.history import Query
    from osard.storage.holdings import holdings_of, naming_of
    from osard.storage.models import ModelStore
    from osard.storage.recent import RecentAudio
    from osard.storage.tally import tally

    audio = RecentAudio(config.state_dir / "clips", config.clips)
    naming = naming_of(holdings_of(ModelStore(config.model_dir)))
    return tally(journal, config.name, Query(**filters), naming, audio.on_disk()), audio.recording


@click.command()
@click.argument("label")
@click.option("--source", help="Only this source.")
@click.option(
    "--since", callback=moment, metavar="TIME", help="As in 2030-01-31, or 7d for that long ago."
)
@click.option("--until", callback=moment, metavar="TIME")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="[default: standard output]")
@click.option(
    "--format",
    "form",
    type=click.Choice(FORMS),
    help="A page, CSV, or both with the clips.  [default: as FILE ends; with no FILE, csv]",
)
@config_option
def report(output: Path | None, form: str | None, config_path: Path | None, **filters: Any) -> None:
    """Count a label's events and minutes, by day and hour."""
    from osard.outputs.report import rendered

    form = form or (output.suffix[1:].lower() if output else "csv")
    if form not in FORMS:
        raise UserError(f"{output}: end the name in .html, .csv or .zip, or give --format")
    if form == "zip" and not output and sys.stdout.isatty():
        raise UserError("an archive cannot be shown on a terminal; add --output report.zip")
    # Opened first, since reading a stopped service gives up root. It is emptied only after that.
    replaces = bool(output and output.is_file())
    with click.open_file(output or "-", "ab") as file:
        tally, recordings = _read(config_path, **filters)
        if not tally["days"]:
            notice(
                f"no event matches '{tally['label']}'; `osard events` shows what the journal has"
            )
        elif form == "zip" and not tally["clips"]:
            notice("no audio is held for these events; clips.keep and clips.labels would keep it")
        if replaces:
            file.truncate(0)
        file.writelines(rendered(tally, form, recordings))
