"""Finds labelled examples: `CLIPS/<label>/<audio>`, or long recordings with label files."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from osard import limits
from osard.core.types import Floats
from osard.errors import UserError
from osard.names import checked_label
from osard.sources.decoding import AUDIO_SUFFIXES, audible, open_recording, read_clip
from osard.storage.clips import Audio
from osard.teaching import label_files
from osard.teaching.label_files import Mark

# ESC's fold-recording-cut, UrbanSound's recording-class-event-slice, and the likes of name_part2.
_CUT_OF = re.compile(
    r"(\d+-\d+)-[A-Z](?:-\d+)?|(\d+)-\d+-\d+-\d+|(.+?)[ "
    r"_.-]+(?:part|cut|seg|segment|slice|chunk)[ _-]*\d+",
    re.IGNORECASE,
)
_RAVEN_TABLE = re.compile(r"(\.table\.\d+)?\.selections$")


@dataclass(frozen=True)
class Example:
    label: str
    name: str
    recording: str
    flac: bytes


def example_from_file(label: str, path: Path, name: str | None = None) -> Example:
    cut = _CUT_OF.fullmatch(path.stem)
    recording = next(part for part in cut.groups() if part) if cut else ""
    return Example(label, name or path.name, recording, read_clip(path).to_flac())


def examples_at(label: str, places: Sequence[Path]) -> list[Example]:
    """Each place is an audio file, or a folder of them."""
    paths = [path for at in places for path in (audio_files(at) if at.is_dir() else [at])]
    if not paths:
        raise UserError(f"{places[0]}: holds no audio files")
    return [example_from_file(label, path) for path in paths]


def _visible(folder: Path) -> list[Path]:
    try:
        return sorted(
            path
            for path in folder.iterdir()
            if not path.name.startswith((".", "__MACOSX", "@eaDir"))
        )
    except OSError as error:
        raise UserError(f"{folder}: cannot be read as a folder: {error.strerror}") from None


def audio_files(folder: Path, deep: bool = True) -> list[Path]:
    found = []
    for path in _visible(folder):
        if os.path.isdir(path):
            found += audio_files(path) if deep and not path.is_symlink() else []
        elif path.suffix.lower() in AUDIO_SUFFIXES:
            found.append(path)
    return found


class LabelFiles:
    """Finds a recording's label files, listing each folder only once."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, defaultdict[str, list[Path]]] = {}

    def marks_on(self, recording: Path) -> dict[Path, list[Mark]]:
        if (by_name := self._by_folder.get(recording.parent)) is None:
            by_name = self._by_folder[recording.parent] = defaultdict(list)
            for path in _visible(recording.parent):
                if path.suffix.lower() in label_files.SUFFIXES:
                    by_name[_RAVEN_TABLE.sub("", path.stem.lower())].append(path)
        found: dict[Path, list[Mark]] = {}
        for path in by_name[recording.stem.lower()] + by_name[recording.name.lower()]:
            seen = {mark for marks in found.values() for mark in marks}  # saved in two forms
            found[path] = [m for m in label_files.read_marks(path, recording) if m not in seen]
        return found


class Collection:
    """What a folder holds. Audio is read only as the examples are taken, one at a time."""

    def __init__(self, root: Path, leave_out: Path | None = None) -> None:
        single = os.path.isfile(root)
        self._root = root.parent if single else root
        self._clips: list[tuple[str, Path]] = []
        self._recordings: list[tuple[Path, Path, list[Mark]]] = []
        self._label_files = LabelFiles()
        for path in [root] if single else audio_files(root, deep=False):
            if not self._add_marks(path):
                raise UserError(
                    f"{path}: has no label; put it in a folder named after its sound, or put "
                    f"lines of start, end and label in {path.with_suffix('.txt').name}"
                )
        for folder in () if single else filter(os.path.isdir, _visible(root)):
            if (leave_out and folder.resolve() == leave_out.resolve()) or (
                folder / "manifest.json"
            ).exists():
                continue  # a model keeps clips too
            if files := [path for path in audio_files(folder) if not self._add_marks(path)]:
                try:
                    label = checked_label(folder.name)
                except UserError as error:
                    raise UserError(f"{folder}: {error}") from None
                self._clips += [(label, path) for path in files]
            elif not _visible(folder):
                raise UserError(f"{folder}: is empty; add clips to it or remove it")
        if not len(self):
            raise UserError(f"{root}: no clips found; expected {root}/<label>/<audio files>")
        labels = {label for label, _ in self._clips} | {
            m.label for *_, marks in self._recordings for m in marks
        }
        check_counts(len(labels), len(self))

    def _add_marks(self, recording: Path) -> bool:
        """Whether it has any."""
        found = self._label_files.marks_on(recording)
        self._recordings += [(recording, path, marks) for path, marks in found.items() if marks]
        return any(found.values())

    def __len__(self) -> int:
        return len(self._clips) + sum(len(marks) for *_, marks in self._recordings)

    def __iter__(self) -> Iterator[Example]:
        """Raises at the end, naming every clip that could not be used."""
        faults = []
        for label, path in self._clips:
            try:
                yield example_from_file(label, path, path.relative_to(self._root).as_posix())
            except UserError as error:
                faults.append(str(error))
        for path, marked, marks in self._recordings:
            name = path.relative_to(self._root).as_posix()
            for mark, audio in _cut(path, marked, marks):
                yield Example(mark.label, f"{name}@{mark.start:g}", name, audio.to_flac())
        if faults:
            raise UserError("\n".join(faults[:20]))


def check_counts(labels: int, clips: int) -> None:
    if labels > limits.LABELS or clips > limits.CLIPS:
        raise UserError(
            f"{labels} labels and {clips} clips: a model takes at most {limits.LABELS} and "
            f"{limits.CLIPS}"
        )


def _cut(path: Path, marked: Path, marks: list[Mark]) -> Iterator[tuple[Mark, Audio]]:
    with open_recording(path) as recording:
        held: deque[Floats] = deque()
        first = length = 0  # of what is held, in samples from the recording's start
        for mark in sorted(marks, key=lambda mark: mark.start):
            start, stop = int(mark.start * recording.rate), int(mark.end * recording.rate)
            while length < stop and (block := next(recording.blocks, None)) is not None:
                held.append(block)
                length += len(block)
                while len(held) > 1 and first + len(held[0]) <= start:
                    first += len(held.popleft())
            where = f"{marked}: line {mark.line}"
            if length < stop - recording.rate or length <= start:
                raise UserError(
                    f"{where}: ends at {mark.end:g} s, and {path.name} at "
                    f"{length / recording.rate:.1f} s"
                )
            yield (
                mark,
                audible(np.concatenate(held)[start - first : stop - first], recording.rate, where),
            )
