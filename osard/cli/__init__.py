"""The `osard` command. Each module parses and prints, and imports the rest only when it runs."""

import errno
import importlib
import os
import sys
from typing import Any

import click

from osard import __version__
from osard.errors import UserError

MODULES = {
    "demo": "demo", "run": "run", "check": "check", "devices": "devices", "fetch": "fetch",
    "train": "train", "detect": "detect", "evaluate": "evaluate",
    "teach": "teach", "rename": "teach", "forget": "teach", "undo": "teach", "rebuild": "teach",
    "status": "status", "reload": "control", "console": "control", "set": "control", "push": "control",
    "correct": "teach", "ignored": "kept", "audio": "kept", "jobs": "jobs", "erase-usual": "usual",
    "groups": "groups", "events": "events", "report": "report", "health": "health",
}  # fmt: skip
# These score a few rows at a time, where a second BLAS thread only spins.
ONE_THREAD = ("run", "detect", "demo", "check")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        module = importlib.import_module(f"{__name__}.{MODULES[cmd_name]}")
        return next(
            c for c in vars(module).values() if isinstance(c, click.Command) and c.name == cmd_name
        )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.errno == errno.EPIPE or not error.filename:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}") from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="osard")
@click.pass_context
def main(context: click.Context) -> None:
    """Names the sounds it knows, says `unknown` for the rest, and learns new ones as it runs."""
    if context.invoked_subcommand in ONE_THREAD and "numpy" not in sys.modules:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
