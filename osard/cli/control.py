"""Short requests to the running daemon."""

from pathlib import Path
from urllib.parse import urlsplit

import click

from osard.cli.client import ask_daemon, stopped_config
from osard.cli.shared import PATH, config_option, notice
from osard.errors import UserError


@click.command()
@config_option
def reload(config_path: Path | None) -> None:
    """Apply the configuration file and the model anew."""
    try:
        result = ask_daemon(config_path, "reload")
    except UserError as error:
        raise UserError(f"nothing was changed: {error}") from None
    click.echo("\n".join(result["changes"]) or "Nothing changed.")
    for text in result["notices"]:
        notice(text)


@click.command()
@click.option(
    "--metrics", is_flag=True, help="Print the link for Prometheus, whose token cannot reach audio."
)
@config_option
def console(metrics: bool, config_path: Path | None) -> None:
    """Print the web console's link."""
    links = ask_daemon(config_path, "console")["metrics" if metrics else "console"]
    click.echo("\n".join(links))
    if not metrics and len(links) == 1 and (local := urlsplit(links[0])).hostname == "127.0.0.1":
        notice(
            "to open it on another computer, first run "
            f"`ssh -L {local.port}:{local.netloc} HOST` there, with this machine's name for HOST"
        )


@click.command("set")
@click.argument("label", required=False)
@click.option("--source", metavar="NAME", help="[default: every source]")
@click.option("--threshold", type=float, help="0 to 1; higher is stricter.")
@click.option("--enabled/--disabled", default=None, help="Whether the label raises alerts.")
@click.option("--listening/--not-listening", default=None, help="Whether the input is open at all.")
@click.option("--reset", is_flag=True, help="Go back to the file's values.")
@config_option
def set_live(config_path: Path | None, **fields: object) -> None:
    """Change a threshold or a switch while it runs."""
    click.echo("\n".join(ask_daemon(config_path, "set", **fields)["changes"]))


@click.command()
@click.option("--model", "folder", type=PATH, metavar="DIR", help="[default: the daemon's own]")
@config_option
def push(folder: Path | None, config_path: Path | None) -> None:
    """Send a model to every box that shares the key."""
    from osard.config.schema import load_config
    from osard.daemon.control import NotRunningError
    from osard.outputs.fleet_client import push as push_model

    try:
        result = (
            push_model(load_config(config_path), folder)
            if folder
            else ask_daemon(config_path, "push")
        )
    except NotRunningError:
        config = stopped_config(config_path)
        result = push_model(config, config.model_dir)
    click.echo(
        f"Pushed version {result['version']} ({', '.join(result['labels'])}) to the group "
        f"'{result['group']}' "
        f"with serial {result['serial']}. `osard status --all` shows who has it."
    )
