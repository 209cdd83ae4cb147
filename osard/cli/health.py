from pathlib import Path

import click

from osard.cli.client import ask_daemon
from osard.cli.shared import config_option
from osard.errors import UserError


@click.command()
@config_option
def health(config_path: Path | None) -> None:
    """Fail unless the daemon runs and has no problem."""
    status = ask_daemon(config_path, "status")
    if not status["healthy"]:
        raise UserError("\n".join(status["problems"]))
    click.echo("healthy")
