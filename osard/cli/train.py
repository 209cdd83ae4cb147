from pathlib import Path
from typing import Any

import click

from osard import limits
from osard.backbone import files
from osard.cli.shared import (
    PATH,
    background_option,
    counted,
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
    from osard.backbone.network import find_backbone
    from osard.sources.decoding import read_clip
    from osard.teaching.examples import Collection
    from osard.teaching.teacher import Teacher

    collection = Collection(clips, leave_out=folder)
    noises = [read_clip(path, first_seconds=limits.BACKGROUND_SECONDS) for path in backgrounds]
    recipe = recipe_from(**choices)
    with progress_bars() as progress:
        outcome = Teacher(folder, find_backbone(), progress).train(
            counted(collection, "reading", progress), recipe, noises
        )
    print_outcome(outcome)
