import json
from pathlib import Path

import click

from osard.cli.client import ask_daemon
from osard.cli.shared import config_option, json_option, table


@click.command()
@click.option("--cancel", metavar="ID", help="Stop this job, unless it is already saving.")
@json_option
@config_option
def jobs(cancel: str | None, as_json: bool, config_path: Path | None) -> None:
    """List or cancel the daemon's slow work."""
    if cancel:
        ask_daemon(config_path, "cancel", job=cancel)
    found = ask_daemon(config_path, "jobs")["jobs"]
    rows = [(job["id"], job["state"], job["text"], job["error"]) for job in found]
    click.echo(json.dumps(found) if as_json else table([("job", "state", "what", ""), *rows]))
