"""Lists of what a model keeps: through the daemon, or with --model from a folder."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from osard.cli.client import ask_daemon, stopped_config
from osard.cli.shared import config_option, json_option, table
from osard.cli.teach import change, model_option
from osard.errors import UserError
from osard.storage.models import ModelStore


def _read(
    config_path: Path | None,
    folder: Path | None,
    command: str,
    from_folder: Callable[[ModelStore], Mapping[str, Any]],
) -> Mapping[str, Any]:
    from osard.daemon.control import NotRunningError

    if folder and not folder.is_dir():
        raise UserError(f"there is no model in {folder}")
    try:
        return from_folder(ModelStore(folder)) if folder else ask_daemon(config_path, command)
    except NotRunningError:
        config = stopped_config(config_path)
        on_disk = len(list(config.state_dir.glob("clips/*.flac")))
        return {**from_folder(ModelStore(config.model_dir)), "events_on_disk": on_disk}


@click.command()
@click.option("--remove", metavar="ID", help="Stop ignoring this sound.")
@json_option
@model_option
@config_option
def ignored(
    remove: str | None, as_json: bool, folder: Path | None, config_path: Path | None
) -> None:
    """List the sounds that raise no alert."""
    from osard.teaching.outcome import ignored_sounds

    if remove:
        change(config_path, folder, "unignore", sound=remove)
        return
    found = _read(
        config_path, folder, "ignored", lambda store: {"ignored": ignored_sounds(store.current())}
    )["ignored"]
    rows = [(s["id"], len(s["examples"]), s["how"], s["name"]) for s in found]
    click.echo(json.dumps(found) if as_json else table([("id", "clips", "heard", "from"), *rows]))


@click.command()
@json_option
@model_option
@config_option
def audio(as_json: bool, folder: Path | None, config_path: Path | None) -> None:
    """List the audio that is kept, that of forgotten sounds too.

    Delete a sound's with `osard forget LABEL --erase`.
    """
    from osard.storage.holdings import holdings_of

    held = _read(config_path, folder, "audio", lambda store: holdings_of(store).inventory())
    rows: list[tuple[object, ...]] = [("kept as", "label", "clips")]
    for kind, count in held.items():
        by_label = count if isinstance(count, dict) else {"": count}
        rows += [(kind.replace("_", " "), label, clips) for label, clips in by_label.items()]
    click.echo(json.dumps(held) if as_json else table(rows))
