import json
from pathlib import Path

import click

from osard.cli.shared import ask_daemon, config_option, json_option, table


@click.command()
@click.option(
    "--split", multiple=True, metavar="EVENT", help="Move these events to a group of their own."
)
@click.option("--dismiss", metavar="GROUP", help="Drop this group and its audio.")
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
        ("group", "heard", "with audio", "last", "source", "sounds like")
    ]
    for group in found:
        events = group["events"]
        rows.append(
            (
                group["id"],
                group["heard"],
                sum(e["has_audio"] for e in events),
                events[-1]["time"][:19] + "Z",
                events[-1]["source"],
                group["sounds_like"],
            )
        )
    click.echo(json.dumps(found) if as_json else table(rows))
