"""Folds by recording, and which classes play the known and the unknown."""

import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from osard.errors import UserError
from osard.storage.models import ClipEntry
from osard.teaching.label_files import read_rows

FOLDS = 5
Split = tuple[list[ClipEntry], list[ClipEntry]]


@dataclass(frozen=True)
class ClassDraw:
    """Known classes are trained on. Those that are no targets must then be rejected too."""

    targets: tuple[str, ...]
    known: tuple[str, ...]
    unknown: tuple[str, ...]

    @property
    def openness(self) -> float:
        return openness(len(self.targets), len(self.known), len(self.unknown))


def openness(targets: int, known: int, unknown: int) -> float:
    """The form that gives the thesis's table 5.3; its equation 5.2 does not."""
    return float(1 - np.sqrt(2 * targets / (2 * known + unknown)))


def shuffled(labels: Sequence[str], seed: int, draw: int) -> list[str]:
    return [str(label) for label in np.random.default_rng([seed, draw]).permutation(sorted(labels))]


def cast_of(
    order: Sequence[str], known: int, unknown: int, targets: int | None = None
) -> ClassDraw:
    if known + unknown > len(order):
        raise UserError(
            f"{known} known and {unknown} unknown classes were asked for, and the clips "
            f"hold {len(order)}"
        )
    return ClassDraw(
        tuple(order[: targets or known]),
        tuple(order[:known]),
        tuple(order[known : known + unknown]),
    )


def _listed_folds(path: Path, clips: Sequence[ClipEntry]) -> list[str]:
    rows = read_rows(path)
    name_at, fold_at = 0, 1
    for at, (_, cells) in enumerate(rows):
        if "fold" in (words := [cell.lower() for cell in cells]):
            fold_at = words.index("fold")
            name_at = next(
                (k for k, word in enumerate(words) if "file" in word or "name" in word),
                int(not fold_at),
            )
            rows = rows[at + 1 :]
            break
    listed: dict[str, str] = {}
    for number, cells in rows:
        if len(cells) <= max(name_at, fold_at) or not (cells[fold_at] and cells[name_at]):
            raise UserError(f"{path}: line {number}: expected a file name and its fold")
        name = cells[name_at].replace("\\", "/")
        if listed.setdefault(name, cells[fold_at]) != cells[fold_at]:
            raise UserError(f"{path}: line {number}: {name} is listed in two folds")
    folds, by_recording = [], dict[str, tuple[str, str]]()
    for clip in clips:
        names = [
            unicodedata.normalize("NFC", name)
            for name in (clip.name, PurePosixPath(clip.name).name, clip.recording)
        ]
        if (fold := next((listed[name] for name in names if name in listed), None)) is None:
            raise UserError(f"{path}: gives no fold for {clip.name}")
        if (first := by_recording.setdefault(clip.recording, (fold, clip.name)))[0] != fold:
            raise UserError(
                f"{path}: {first[1]} and {clip.name} are cuts of one recording; put "
                "them in one fold"
            )
        folds.append(fold)
    return folds


def splits_of(clips: Sequence[ClipEntry], seed: int, fold_list: Path | None = None) -> list[Split]:
    """Each split is its training clips and its test clips."""
    from sklearn.model_selection import StratifiedGroupKFold

    labels, recordings = [clip.label for clip in clips], [clip.recording for clip in clips]
    counts = {
        label: len({clip.recording for clip in clips if clip.label == label}) for label in labels
    }
    if counts[poorest := min(counts, key=counts.__getitem__)] < 2:
        raise UserError(
            f"'{poorest}' comes from a single recording, which cannot be both trained and "
            "tested on; add another"
        )
    if fold_list:
        folds = np.array(_listed_folds(fold_list, clips))
        tests = [set(np.flatnonzero(folds == fold).tolist()) for fold in np.unique(folds)]
    else:
        splitter = StratifiedGroupKFold(
            min(FOLDS, max(counts.values())), shuffle=True, random_state=seed
        )
        with warnings.catch_warnings(action="ignore"):  # of classes with fewer clips than folds
            tests = [set(test.tolist()) for _, test in splitter.split(labels, labels, recordings)]
    splits = [
        (
            [clip for at, clip in enumerate(clips) if at not in test],
            [clips[at] for at in sorted(test)],
        )
        for test in tests
        if test
    ]
    for training, _ in splits:
        if absent := set(labels) - {clip.label for clip in training}:
            raise UserError(
                f"every clip of '{min(absent)}' is in one fold; spread them with a fold list"
            )
    return splits
