import json
from pathlib import Path

import click

from osard.cli.client import ask_daemon
from osard.cli.shared import config_option, json_option, notice, table


@click.command()
@click.option(
    "--split", multiple=True, metavar="EVENT", help="Move these events to a group of their own."
)
@click.option(
    "--dismiss", metavar="GROUP", help="Drop this group. Undo brings it back for 10 minutes."
)
@json_option
@config_option
def groups(
    split: tuple[str, ...], dismiss: str | None, as_json: bool, config_path: Path | None
) -> None:
    """List the groups of unknown sounds.

    Name one with `osard teach LABEL --group ID`.
    """
    if split:
        ask_daemon(config_path, "split", events=split)
    if dismiss:
        ask_daemon(config_path, "dismiss", group=dismiss)
    found = ask_daemon(config_path, "groups")["groups"]
    rows: list[tuple[object, ...]] = [
        ("group", "heard", "with audio", "first", "last", "source", "unusual", "sounds like")
    ]
    for group in found:
        events = group["events"]
        rows.append(
            (
                group["id"],
                group["heard"],
                sum(e["has_audio"] for e in events),
                *(group[key][:19] + "Z" for key in ("first_heard", "last_heard")),
                events[-1]["source"],
                "yes" * group["unusual"],
                group["sounds_like"],
            )
        )
    click.echo(json.dumps(found) if as_json else table(rows))
    reasons = (event["no_audio"] for group in found for event in group["events"])
    for reason in dict.fromkeys(filter(None, reasons)):
        notice(f"where audio is missing, {reason}")
