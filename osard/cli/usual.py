from pathlib import Path

import click

from osard.cli.client import ask_daemon, stopped_config
from osard.cli.shared import config_option


@click.command("erase-usual")
@click.option("--source", metavar="NAME", help="[default: every source]")
@config_option
def erase_usual(source: str | None, config_path: Path | None) -> None:
    """Erase what `unusual` has learnt of a place."""
    from osard.daemon.control import NotRunningError

    try:
        click.echo(ask_daemon(config_path, "erase_usual", source=source)["note"])
    except NotRunningError:
        from osard.assembly.usual import UsualSounds

        folder = stopped_config(config_path).state_dir / "usual"
        if not folder.is_dir():
            raise
        UsualSounds(folder).erase(source)
        click.echo(f"erased what is usual at {source or 'every source'} from {folder}")
