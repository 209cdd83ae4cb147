"""The rows that the frame-by-frame methods are trained on, and their folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osard.core.tuned import SCAN_STAGE
from osard.core.types import Floats, Ints
from osard.learning.blocks import EMBEDDING_SIZES, blocks
from osard.learning.learner import (
    STRANGER,
    Take,
)
from osard.learning.negatives import everyday_vectors, kinds_being_taught
from osard.learning.projection import block_sizes, projection
from osard.recognisers.context import with_traits
from osard.recognisers.embedding import SPECTRAL_SIZE
from osard.recognisers.recipe import Recipe


@dataclass(frozen=True)
class Frames:
    rows: Floats
    labels: Ints
    recordings: Ints  # under 0 for the mean of an everyday kind
    classes: int

    def __getitem__(self, chosen: Any) -> "Frames":
        return Frames(self.rows[chosen], self.labels[chosen], self.recordings[chosen], self.classes)


def evenly(rows: NDArray[Any], most: int) -> NDArray[Any]:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def sample(takes: Sequence[Take], columns: Sequence[int], most: int) -> Frames:
    """An equal share for each label and, within it, for each take. Labels become column numbers."""
    counts = np.bincount([take.label + 1 for take in takes])
    share = max(most // int(np.count_nonzero(counts)), 100)
    rows = [evenly(take.rows, -(-share // counts[take.label + 1])) for take in takes]
    labels = [STRANGER if take.label == STRANGER else columns.index(take.label) for take in takes]
    sizes = [len(part) for part in rows]
    recordings = np.repeat([take.recording for take in takes], sizes)
    return Frames(
        np.concatenate(rows, dtype=np.float32), np.repeat(labels, sizes), recordings, len(columns)
    )


def with_everyday(frames: Frames, with_backbone: bool) -> Frames:
    """The shipped means of everyday kinds join the strangers, less those that are being taught."""
    own, statistics, *_ = blocks(block_sizes(frames.rows.shape[1]))
    taught = frames[frames.labels != STRANGER]
    kinds = kinds_being_taught(taught.rows[:, statistics], taught.labels, ())
    size = sum(EMBEDDING_SIZES) if with_backbone else SPECTRAL_SIZE
    means = np.concatenate(
        [everyday_vectors(stage, size, kinds) for stage in range(SCAN_STAGE + 1)]
    )
    # A mean has no frames. With borrowed ones, it is a stranger whatever its frames are like.
    borrowed = np.random.default_rng(0).choice(frames.rows[:, own], len(means))
    return Frames(
        np.concatenate([frames.rows, np.hstack([borrowed, with_traits(means)])], dtype=np.float32),
        np.r_[frames.labels, [STRANGER] * len(means)],
        np.r_[frames.recordings, -1 - np.arange(len(means))],
        frames.classes,
    )


def fold_numbers(
    labels: Sequence[int] | Ints, recordings: Sequence[int] | Ints, folds: int
) -> Ints:
    """Each label's recordings dealt out in turn. A label's only recording gets -1: never held out."""
    pairs = sorted(set(zip(labels, recordings, strict=True)))
    counts = np.bincount([label + 1 for label, _ in pairs])
    fold_of = {recording: -1 for label, recording in pairs if counts[label + 1] == 1}
    for turn, (_, recording) in enumerate(pairs):
        fold_of.setdefault(recording, turn % folds)
    numbers = np.array([fold_of[recording] for recording in recordings])
    for label in set(labels):  # recordings that hold several labels may all have met in one fold
        own = np.asarray(labels) == label
        if len(set(numbers[own])) == 1:
            numbers[np.isin(recordings, np.asarray(recordings)[own])] = -1
    return numbers


def standardiser(frames: Frames, recipe: Recipe) -> dict[str, Floats]:
    if recipe.for_rooms:
        heard = frames[frames.recordings >= 0]
        mean = heard.rows.mean(axis=0)
        sounds = np.where(heard.labels == STRANGER, -1 - heard.recordings, heard.labels)
        return {"mean": mean, "projection": projection(heard.rows - mean, sounds)}
    return {
        "mean": frames.rows.mean(axis=0),
        "deviation": frames.rows.std(axis=0) + np.float32(1e-6),
    }


def held_out_values(
    frames: Frames, fit_and_score: Callable[[Ints, Ints], Floats], in_sample: Floats
) -> Floats:
    """Each frame's values from a fit to the other half of the recordings, where there is one."""
    values, halves = in_sample.copy(), fold_numbers(frames.labels, frames.recordings, 2)
    for half in (0, 1):
        if (halves == half).any():
            values[halves == half] = fit_and_score(
                np.flatnonzero(halves != half), np.flatnonzero(halves == half)
            )
    return values
