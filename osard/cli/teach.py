"""The commands that change a model: through the daemon, or with --model on a folder."""

from pathlib import Path
from typing import Any

import click

from osard import limits
from osard.cli.client import ask_daemon, stopped_config
from osard.cli.shared import (
    PATH,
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
    from osard.daemon.control import NotRunningError

    if folder is None:
        try:
            return print_outcome(ask_daemon(config_path, command, **fields))
        except NotRunningError:
            return _change_while_stopped(config_path, command, fields)
    if command != "teach" and not folder.is_dir():
        raise UserError(f"there is no model in {folder}")
    return _change_here(folder, command, fields)


def _change_here(folder: Path, command: str, fields: dict[str, Any]) -> None:
    from osard.backbone.network import find_backbone
    from osard.teaching.operations import operation_from
    from osard.teaching.teacher import Teacher

    operation = operation_from(command, {} if command == "undo" else fields)
    with progress_bars() as progress:
        outcome = operation.apply(Teacher(folder, find_backbone(), progress))
    print_outcome(outcome)


def _change_while_stopped(config_path: Path | None, command: str, fields: dict[str, Any]) -> None:

    config = stopped_config(config_path)
    config.state_dir.mkdir(0o700, parents=True, exist_ok=True)
    notice(f"osard is not running, so this changes the model in {config.model_dir}")
    _change_here(config.model_dir, command, fields)
    if command == "erase":
        from osard.daemon.erasure import erase_recordings
        from osard.daemon.event_store import EventStore
        from osard.storage.holdings import holdings_of
        from osard.storage.models import ModelStore

        label = None if fields["forgotten"] else fields["label"]
        erase_recordings(EventStore(config), holdings_of(ModelStore(config.model_dir)), label)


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
@click.option("--source", metavar="NAME", help="With --record.  [default: any source]")
@model_option
@config_option
def teach(
    label: str,
    files: tuple[Path, ...],
    group: str | None,
    events: tuple[str, ...],
    record: bool,
    source: str | None,
    folder: Path | None,
    config_path: Path | None,
) -> None:
    """Add a sound, or examples of one.

    Sounds taught as `ignored` raise no alert.
    """
    from osard.teaching.examples import examples_at
    from osard.teaching.job import clip_to_send

    label = checked_label(label)
    if bool(files) + bool(group or events) + record != 1:
        raise click.UsageError("give one of: audio files, --group or --event, --record")
    if folder and not files:
        raise click.UsageError(
            "--group, --event and --record teach the running daemon; leave out --model"
        )
    if source and not record:
        raise click.UsageError("--source says where to record; add --record")
    if record:
        click.echo("Make the sound now; Ctrl-C cancels.", err=True)
        print_outcome(ask_daemon(config_path, "record", label=label, source=source))
    elif not files:
        print_outcome(ask_daemon(config_path, "teach", label=label, group=group, events=events))
    else:
        examples = examples_at(label, files)
        change(
            config_path,
            folder,
            "teach",
            label=label,
            clips=[clip_to_send(e.flac, e.name, e.recording) for e in examples],
        )


@click.command()
@click.argument("label", required=False)
@click.option("--event", metavar="ID", help="This alert; see `osard events`.")
@click.option("--source", metavar="NAME", help="The label's latest alert at this source.")
@config_option
def correct(config_path: Path | None, **fields: str | None) -> None:
    """Say that a label's latest alert was false.

    Its sound is ignored from now on. Smoke and carbon monoxide alarms cannot be silenced.
    """
    print_outcome(ask_daemon(config_path, "correct", **fields))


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
    help="Also delete its audio and the model's history. This cannot be undone.",
)
@click.option(
    "--keep-current", is_flag=True, help="With --erase: only the clips that were forgotten."
)
@model_option
@config_option
def forget(
    label: str, erase: bool, keep_current: bool, folder: Path | None, config_path: Path | None
) -> None:
    """Stop recognising a sound."""
    if erase:
        change(config_path, folder, "erase", label=checked_label(label), forgotten=keep_current)
    elif keep_current:
        raise click.UsageError("--keep-current says what not to erase; add --erase")
    else:
        change(config_path, folder, "forget", label=checked_label(label))


@click.command()
@click.option(
    "--teaching", is_flag=True, help="The model's last step, even if settings came after it."
)
@model_option
@config_option
def undo(teaching: bool, folder: Path | None, config_path: Path | None) -> None:
    """Take back the last change.

    That may be to the model, a live setting or the inbox.
    """
    change(config_path, folder, "undo", teaching=teaching)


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
