"""Making and changing a model in a folder."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from osard import limits
from osard.api.arguments import PathLike, Samples, as_frames, checked_rate
from osard.backbone.network import find_backbone
from osard.errors import UserError, suggest
from osard.learning.learner import Progress, no_progress
from osard.names import checked_label
from osard.recognisers.recipe import METHODS, Recipe
from osard.sources.decoding import clip_of, read_clip, recording_of
from osard.teaching.examples import Collection, Example, examples_at
from osard.teaching.outcome import Outcome
from osard.teaching.teacher import Teacher, default_method


def train(
    clips: PathLike,
    *,
    model: PathLike,
    method: str | Recipe | None = None,
    backgrounds: Iterable[PathLike] = (),
    progress: Progress = no_progress,
) -> Outcome:
    """Makes a model from `clips/<label>/<audio files>`, or from recordings with label files."""
    if isinstance(method, str) and method not in METHODS:
        raise UserError(f"there is no method '{method}'; {suggest(method, METHODS)}")
    collection, backbone = Collection(Path(clips), leave_out=Path(model)), find_backbone()
    noises = [
        read_clip(Path(path), first_seconds=limits.BACKGROUND_SECONDS) for path in backgrounds
    ]

    def examples() -> Iterator[Example]:
        for done, example in enumerate(collection, 1):
            progress("reading", done, len(collection))
            yield example

    recipe = method if isinstance(method, Recipe) else Recipe(method or default_method(backbone))
    return Teacher(Path(model), backbone, progress).train(examples(), recipe, noises)


def teach(
    label: str,
    *examples: PathLike | Samples,
    model: PathLike,
    rate: int | None = None,
    progress: Progress = no_progress,
) -> Outcome:
    """Adds a sound, or examples of one: files, folders of them, or samples at `rate`."""
    label, found = checked_label(label), []
    for number, example in enumerate(examples, 1):
        if isinstance(example, str | os.PathLike):
            found += examples_at(label, [Path(example)])
        else:
            name = f"array {number}"
            recording = recording_of(checked_rate(rate), iter([as_frames(example)]))
            found.append(Example(label, name, "", clip_of(recording, name).to_flac()))
    if not found:
        raise UserError(f"there is nothing to teach '{label}' from; give files or arrays")
    return Teacher(Path(model), find_backbone(), progress).teach(label, found)
