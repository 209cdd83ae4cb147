import csv
import json
import sys
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from osard.cli.client import ask_daemon, stopped_journal
from osard.cli.shared import config_option, moment
from osard.outputs.spreadsheet import as_text

PAGE = 5000
COLUMNS = (
    "time",
    "source",
    "event_type",
    "confidence",
    "level_dbfs",
    "duration",
    "group",
    "nearest",
    "sounds_like",
    "delivery",
    "id",
    "held_back",
    "incident",
)
Event = dict[str, Any]


def _reader(config_path: Path | None, as_raised: bool) -> Callable[..., list[Event]]:
    """The daemon if it runs, since its journal may be private; else the file."""
    from osard.daemon.control import NotRunningError

    try:
        ask_daemon(config_path, "events", limit=1)
    except NotRunningError as error:
        from osard.storage.history import Query, search

        _, path = stopped_journal(config_path, error)
        return lambda **query: [record.in_full() for record in search(path, Query(**query))]
    return lambda **query: ask_daemon(config_path, "events", as_raised=as_raised, **query)["events"]


def _matching(
    read: Callable[..., list[Event]], last: int | None, follow: bool, **filters: Any
) -> Iterator[Event]:
    after = 0
    if last is not None:
        newest: list[Event] = []
        while page := read(
            **filters,
            limit=min(PAGE, max(last, 1) - len(newest)),
            before=newest[-1]["number"] if newest else None,
        ):
            newest += page
            if len(newest) >= last:
                break
        yield from reversed(newest[:last])
        after = newest[0]["number"] if newest else 0
    while True:
        yield from (page := read(**filters, after=after, limit=PAGE))
        if page:
            after = page[-1]["number"]
        elif follow:
            sys.stdout.flush()
            time.sleep(0.25)
        else:
            return


@click.command()
@click.option("--label", help="Only this label, or `unknown`.")
@click.option(
    "--as-raised",
    is_flag=True,
    help="Match the label before any renaming or correction, as --follow does.",
)
@click.option("--source", help="Only this source.")
@click.option(
    "--since",
    callback=moment,
    metavar="TIME",
    help="As in 2030-01-31T18:00, or 12h for that long ago.",
)
@click.option("--until", callback=moment, metavar="TIME")
@click.option(
    "-n",
    "--last",
    type=click.IntRange(min=0),
    help="Only the newest.  [default: 30 for the table, else all]",
)
@click.option("-f", "--follow", is_flag=True, help="Keep printing events as they come.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "jsonl", "csv"]),
    help="[default: table on a terminal, else jsonl]",
)
@config_option
def events(
    form: str | None, last: int | None, as_raised: bool, config_path: Path | None, **filters: Any
) -> None:
    """Show or export the journal."""
    form = form or ("table" if sys.stdout.isatty() else "jsonl")
    if form == "table" and last is None and filters["since"] is None:
        last = 30
    read, writer = _reader(config_path, as_raised or filters["follow"]), csv.writer(sys.stdout)
    if form == "csv":
        writer.writerow(COLUMNS)
    for event in _matching(read, last, **filters):
        if form == "csv":
            writer.writerow([as_text(event.get(column)) for column in COLUMNS])
        elif form == "jsonl":
            print(json.dumps(event))
        else:
            local = datetime.fromisoformat(event["time"]).astimezone()
            now = event.get("label", event["event_type"])
            renamed = f"now {now}" * (now != event["event_type"])
            about = "; ".join(
                filter(
                    None,
                    (
                        renamed,
                        event.get("sounds_like"),
                        event.get("reason"),
                        event.get("held_back"),
                    ),
                )
            )
            print(
                f"{local:%Y-%m-%d %H:%M:%S}  {event['id']}  {event['source']:12} "
                f"{event['event_type']:16} {event['confidence']:.2f}  {about}"
            )
