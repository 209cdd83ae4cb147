from pathlib import Path
from typing import Any

import click

import osard
from osard.backbone import files
from osard.cli.shared import (
    PATH,
    background_option,
    print_outcome,
    progress_bars,
    recipe_from,
    recipe_options,
)
from osard.recognisers.recipe import METHODS


@click.command()
@click.argument("clips", type=PATH)
@click.option(
    "--model",
    "folder",
    type=PATH,
    required=True,
    metavar="DIR",
    help="Where the model goes, with a copy of the clips.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    help=f"[default: embedding with {files.NAME}, else spectral]",
)
@background_option
@recipe_options
def train(clips: Path, folder: Path, backgrounds: tuple[Path, ...], **choices: Any) -> None:
    """Make a model from labelled clips.

    CLIPS holds a folder of audio files for each label, or long recordings with an Audacity or
    DCASE label file beside each.
    """
    recipe = recipe_from(**choices)
    with progress_bars() as progress:
        outcome = osard.train(
            clips, model=folder, method=recipe, backgrounds=backgrounds, progress=progress
        )
    print_outcome(outcome)
