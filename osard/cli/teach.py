"""The commands that change a model: through the daemon, or with --model on a folder."""

from pathlib import Path
from typing import Any

import click

from osard import limits
from osard.cli.shared import (
    PATH,
    ask_daemon,
    background_option,
    config_option,
    notice,
    print_outcome,
    progress_bars,
)
from osard.errors import UserError
from osard.names import checked_label
from osard.recognisers.recipe import METHODS

model_option = click.option(
    "--model", "folder", type=PATH, metavar="DIR", help="Work on this model, not the daemon's."
)


def change(config_path: Path | None, folder: Path | None, command: str, **fields: Any) -> None:
    from osard.config.schema import load_config
    from osard.daemon.control import NotRunningError
    from osard.teaching.job import run_here

    if folder is None:
        try:
            return print_outcome(ask_daemon(config_path, command, **fields))
        except NotRunningError:
            config = load_config(config_path)
            config.state_dir.mkdir(0o700, parents=True, exist_ok=True)
            folder = config.model_dir
            notice(f"osard is not running, so this changes the model in {folder}")
    elif command != "teach" and not folder.is_dir():
        raise UserError(f"there is no model in {folder}")
    with progress_bars() as progress:
        outcome = run_here(folder, {"command": command, **fields}, progress)
    return print_outcome(outcome)


@click.command()
@click.argument("label")
@click.argument("files", nargs=-1, type=PATH)
@click.option(
    "--group", metavar="ID", help="Teach from a group of unknown sounds; see `osard groups`."
)
@click.option(
    "--event",
    "events",
    multiple=True,
    metavar="ID",
    help="Teach from a recent event, or correct its label.",
)
@click.option("--record", is_flag=True, help="Teach from the next sound that the daemon hears.")
@model_option
@config_option
def teach(
    label: str,
    files: tuple[Path, ...],
    group: str | None,
    events: tuple[str, ...],
    record: bool,
    folder: Path | None,
    config_path: Path | None,
) -> None:
    """Add a sound, or examples of one.

    Sounds taught as `ignored` raise no alert.
    """
    from osard.teaching.examples import audio_files, example_from_file
    from osard.teaching.job import clip_to_send

    label = checked_label(label)
    if bool(files) + bool(group or events) + record != 1:
        raise click.UsageError("give one of: audio files, --group or --event, --record")
    if folder and not files:
        raise click.UsageError(
            "--group, --event and --record teach the running daemon; leave out --model"
        )
    if record:
        click.echo("Make the sound now.", err=True)
        print_outcome(ask_daemon(config_path, "record", label=label))
    elif not files:
        print_outcome(ask_daemon(config_path, "teach", label=label, group=group, events=events))
    elif paths := [
        path for given in files for path in (audio_files(given) if given.is_dir() else [given])
    ]:
        examples = (example_from_file(label, path) for path in paths)
        change(
            config_path,
            folder,
            "teach",
            label=label,
            clips=[clip_to_send(e.flac, e.name, e.recording) for e in examples],
        )
    else:
        raise UserError(f"{files[0]}: holds no audio files")


@click.command()
@click.argument("label")
@click.argument("new_label")
@model_option
@config_option
def rename(label: str, new_label: str, folder: Path | None, config_path: Path | None) -> None:
    """Rename a sound, or merge it into another."""
    change(config_path, folder, "rename", label=checked_label(label), to=checked_label(new_label))


@click.command()
@click.argument("label")
@click.option(
    "--erase",
    is_flag=True,
    help="Also delete its audio and the versions that knew it. This cannot be undone.",
)
@model_option
@config_option
def forget(label: str, erase: bool, folder: Path | None, config_path: Path | None) -> None:
    """Stop recognising a sound."""
    change(config_path, folder, "erase" if erase else "forget", label=checked_label(label))


@click.command()
@model_option
@config_option
def undo(folder: Path | None, config_path: Path | None) -> None:
    """Go back to the model's last version."""
    change(config_path, folder, "undo")


@click.command()
@click.option("--method", type=click.Choice(METHODS), help="[default: the model's own]")
@background_option
@model_option
@config_option
def rebuild(
    method: str | None, backgrounds: tuple[Path, ...], folder: Path | None, config_path: Path | None
) -> None:
    """Train again from the clips that a model keeps."""
    from osard.sources.decoding import read_clip
    from osard.teaching.job import clip_to_send

    clips = [
        clip_to_send(read_clip(path, first_seconds=limits.BACKGROUND_SECONDS).to_flac(), path.name)
        for path in backgrounds
    ]
    change(config_path, folder, "rebuild", method=method, clips=clips)
