"""Marks on a long recording: Audacity label tracks, DCASE annotations and Raven selection tables."""

import csv
import math
import re
import unicodedata
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path, PureWindowsPath

from osard import limits
from osard.errors import UserError
from osard.names import checked_label
from osard.sources.decoding import AUDIO_SUFFIXES

SUFFIXES = (".txt", ".tsv", ".csv", ".ann", ".lab")
HEADINGS = {
    "start": "onset start begin event_onset onset_time start_time starttime begin_time tmin from time",
    "end": "offset end stop event_offset offset_time end_time endtime stop_time tmax to",
    "duration": "duration dur length len delta_time",
    "label": "label event_label annotation event class common_name species name sound",
    "file": "filename file_name file fname audio_file audio_filename sound_file begin_file begin_path",
    "start_in_file": "file_offset",  # Raven's other times run on through all of a table's files
}  # fmt: skip
UNIT_SECONDS = dict.fromkeys(("", "s", "sec", "secs", "seconds"), 1.0) | {"ms": 0.001}
# A comment but not a spreadsheet's #VALUE!, Excel's hint, or the frequency range of an Audacity label.
_ASIDE = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|sep=|\\)")
_NUMBER = re.compile(r"[-+]?(\d++[.,]?\d*+|[.,]\d++)([eE][-+]?\d++)?")


@dataclass(frozen=True)
class Mark:
    start: float
    end: float
    label: str
    line: int = field(compare=False)


@dataclass(frozen=True)
class Column:
    index: int
    unit_seconds: float = 1.0

    def text(self, cells: list[str]) -> str:
        return cells[self.index] if self.index < len(cells) else ""

    def seconds(self, cells: list[str]) -> float:
        if not _NUMBER.fullmatch(text := self.text(cells)):
            raise UserError(f"expected a time in seconds, not {text[:20]!r}")
        return float(text.replace(",", ".")) * self.unit_seconds


Columns = dict[str, Column]  # by the keys of HEADINGS


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The numbered rows that hold something, split at whichever separator the file uses."""
    try:
        if path.stat().st_size > limits.LABEL_FILE_BYTES:
            raise UserError(f"{path}: larger than {limits.LABEL_FILE_BYTES} bytes")
        lines = unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig")).split("\n")
    except UnicodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    rows = []
    for number, line in enumerate(lines, 1):
        if _ASIDE.match(line):
            continue
        separator = next((mark for mark in "\t;|" if mark in line.strip()), ",")
        spaced = line.split(maxsplit=2)
        if (
            separator == ","
            and len(spaced) == 3
            and (
                all(_NUMBER.fullmatch(cell) and cell[-1] != "," for cell in spaced[:2])
                or ("," not in line and _heading_of(spaced[0])[0] in HEADINGS["start"].split())
            )
        ):
            cells = spaced
        else:
            try:
                cells = next(
                    csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), []
                )
            except csv.Error as error:
                raise UserError(f"{path}: line {number}: {error}") from None
        if any(cells := [cell.strip() for cell in cells]):
            rows.append((number, cells))
    return rows


def _heading_of(cell: str) -> tuple[str, str]:
    """Its name and its unit, from `Begin Time (s)` or `start_ms`."""
    name, _, unit = cell.lower().replace("[", "(").partition("(")
    words = re.findall(r"[^\W_]+", name)
    if not unit and len(words) > 1 and words[-1] in UNIT_SECONDS:
        unit = words.pop()
    return "_".join(words), unit.strip(" )].")


def _columns_named(cells: list[str]) -> Columns | None:
    if any(map(_NUMBER.fullmatch, cells)):
        return None
    names, units = zip(*map(_heading_of, cells), strict=True)
    found = {
        key: names.index(name)
        for key, known in HEADINGS.items()
        if (name := next((each for each in known.split() if each in names), None))
    }
    times = {key: at for key, at in found.items() if key not in ("label", "file")}
    if "start" not in times or not times.keys() & {"end", "duration"}:
        if "duration" in times and len(cells) > 2:
            raise UserError("name the column with each sound's start `start`")
        return None
    for at in times.values():
        if units[at] not in UNIT_SECONDS:
            raise UserError(f"{cells[at][:40]!r}: give times in seconds or ms")
    others = [at for at, name in enumerate(names) if name and at not in found.values()]
    if "label" not in found and len(others) != 1:
        raise UserError("name the column with the labels `label`, or in Raven `Annotation`")
    columns = {key: Column(at, UNIT_SECONDS.get(units[at], 1)) for key, at in found.items()}
    return columns if "label" in found else columns | {"label": Column(others[0])}


def _columns_by_shape(cells: list[str]) -> Columns | None:
    """Two times, then the label. DCASE files may put a file name and a scene first."""
    filled = [index for index, cell in enumerate(cells) if cell]
    for at, (start, end) in enumerate(pairwise(filled)):
        if _NUMBER.fullmatch(cells[start]) and _NUMBER.fullmatch(cells[end]):
            label = Column([*filled, len(cells)][at + 2])
            if _NUMBER.fullmatch(label.text(cells)) and len(filled) > 3:
                raise UserError(
                    "more than two numbers come before the label; add a heading line: onset, "
                    "offset, label"
                )
            files = [Column(i) for i in filled if i != label.index and _is_audio_name(cells[i])]
            columns = {"start": Column(start), "end": Column(end), "label": label}
            return columns | {"file": files[0]} if files else columns
    return None


def _is_audio_name(cell: str) -> bool:
    return f".{cell.rpartition('.')[2].lower()}" in AUDIO_SUFFIXES and "." in cell


def read_marks(path: Path, recording: Path) -> list[Mark]:
    """Empty for a file with no times in it, such as a note."""
    by_file: dict[str, list[Mark]] = {}
    named: Columns | None = None
    doubtful: list[int] = []
    for number, cells in read_rows(path):
        try:
            if heading := _columns_named(cells):
                named = heading
            elif columns := named or _columns_by_shape(cells):
                file = columns["file"].text(cells) if "file" in columns else ""
                marks = by_file.setdefault(file, [])
                if not file or _name_fits(file, recording):
                    marks.append(_mark(cells, columns, number))
            elif by_file or _NUMBER.match(cells[0]) or any(map(_NUMBER.fullmatch, cells)):
                doubtful.append(number)
        except UserError as error:
            raise UserError(f"{path}: line {number}: {error}") from None
    if by_file and doubtful:
        raise UserError(
            f"{path}: line {doubtful[0]}: expected a start and an end in seconds, then a label"
        )
    # Raven lists a selection once for each view.
    return list(dict.fromkeys(_marks_for(recording, by_file, path)))


def _name_fits(file: str, recording: Path) -> bool:
    """A recording may have been converted since it was marked. Either kind of slash will do."""
    named = PureWindowsPath(file)
    stem = named.stem if _is_audio_name(file) else named.name
    return stem.casefold() == unicodedata.normalize("NFC", recording.stem).casefold()


def _marks_for(recording: Path, by_file: dict[str, list[Mark]], path: Path) -> list[Mark]:
    unnamed = by_file.pop("", [])
    if not by_file:
        return unnamed
    if unnamed:
        raise UserError(f"{path}: line {unnamed[0].line}: does not say which recording it marks")
    fitting = [file for file, marks in by_file.items() if marks]
    if len(fitting) > 1:  # one name in several folders
        folder = recording.absolute().parent.name.casefold()
        fitting = [f for f in fitting if PureWindowsPath(f).parent.name.casefold() in (folder, "")]
    if not fitting:
        raise UserError(
            f"{path}: its marks are for {next(iter(by_file))[:80]!r}, not for {recording}; correct "
            "the name, or remove that column"
        )
    return [mark for file in fitting for mark in by_file[file]]


def _mark(cells: list[str], columns: Columns, line: int) -> Mark:
    start = columns["start"].seconds(cells)
    end = columns["end"].seconds(cells) if "end" in columns else None
    end = start + columns["duration"].seconds(cells) if end is None else end
    if "start_in_file" in columns:
        earlier_files = start - columns["start_in_file"].seconds(cells)
        start, end = start - earlier_files, end - earlier_files
    if start == end:
        raise UserError("this marks a point; select the whole sound and label that")
    if not (0 <= start < end and math.isfinite(end)):
        raise UserError(f"the start, {start:g}, must be 0 or more and come before the end, {end:g}")
    if end - start > limits.CLIP_SECONDS:
        raise UserError(
            f"a mark may last {limits.CLIP_SECONDS} s at most; are these times in seconds?"
        )
    if not (label := columns["label"].text(cells)):
        raise UserError("this mark has no label")
    return Mark(round(start, 6), round(end, 6), checked_label(label), line)
