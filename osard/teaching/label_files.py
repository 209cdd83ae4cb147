"""Marks on a long recording: Audacity label tracks, and DCASE onset/offset/label files."""

import csv
import math
import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from osard import limits
from osard.errors import UserError
from osard.names import checked_label

SUFFIXES = (".txt", ".tsv", ".csv", ".ann", ".lab")
HEADINGS = {
    "start": ("onset", "start", "start_time", "starttime", "begin", "event_onset"),
    "end": ("offset", "end", "end_time", "endtime", "stop", "event_offset"),
    "label": ("label", "event_label", "event", "class", "name", "sound"),
}
# A comment but not a spreadsheet's #VALUE!, Excel's hint, or the frequency range of an Audacity label.
_ASIDE = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|sep=|\\)")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Mark:
    start: float
    end: float
    label: str
    line: int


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
            and all(_NUMBER.fullmatch(cell) and cell[-1] != "," for cell in spaced[:2])
        ):
            cells = spaced
        else:
            try:
                cells = next(
                    csv.reader([line.strip()], delimiter=separator, skipinitialspace=True), []
                )
            except csv.Error as error:
                raise UserError(f"{path}: line {number}: {error}") from None
        if any(cells := [cell.strip() for cell in cells]):
            rows.append((number, cells))
    return rows


def _columns_named(cells: list[str]) -> dict[str, int] | None:
    words = [re.sub(r"\s*[(\[].*", "", cell.lower()).replace(" ", "_") for cell in cells]
    found = {
        key: next((words.index(name) for name in names if name in words), -1)
        for key, names in HEADINGS.items()
    }
    return found if min(found.values()) >= 0 else None


def _columns_by_shape(cells: list[str]) -> dict[str, int] | None:
    """Two times, then the label. DCASE files may put a file name and a scene first."""
    filled = [index for index, cell in enumerate(cells) if cell]
    for at, (start, end) in enumerate(pairwise(filled)):
        if _NUMBER.fullmatch(cells[start]) and _NUMBER.fullmatch(cells[end]):
            return {"start": start, "end": end, "label": [*filled, len(cells)][at + 2]}
    return None


def read_marks(path: Path) -> list[Mark]:
    """Empty for a file with no times in it, such as a note."""
    marks: list[Mark] = []
    named: dict[str, int] | None = None
    doubtful: list[int] = []
    for number, cells in read_rows(path):
        if heading := _columns_named(cells):
            named = heading
            continue
        columns = named or _columns_by_shape(cells)
        if columns is None:
            if marks or _NUMBER.match(cells[0]) or any(map(_NUMBER.fullmatch, cells)):
                doubtful.append(number)
            continue
        start, end, label = ([*cells, ""][min(columns[key], len(cells))] for key in HEADINGS)
        try:
            if not named and _NUMBER.fullmatch(label) and len([cell for cell in cells if cell]) > 3:
                raise UserError(
                    "more than two numbers come before the label; add a heading line: onset, "
                    "offset, label"
                )
            marks.append(_mark(start, end, label, number))
        except UserError as error:
            raise UserError(f"{path}: line {number}: {error}") from None
    if marks and doubtful:
        raise UserError(
            f"{path}: line {doubtful[0]}: expected a start and an end in seconds, then a label"
        )
    return marks


def _mark(start_text: str, end_text: str, label: str, line: int) -> Mark:
    if not (_NUMBER.fullmatch(start_text) and _NUMBER.fullmatch(end_text)):
        raise UserError(
            f"expected a start and an end in seconds, not {start_text[:20]!r} and {end_text[:20]!r}"
        )
    start, end = (float(text.replace(",", ".")) for text in (start_text, end_text))
    if start == end:
        raise UserError("this marks a point; select the whole sound and label that")
    if not (0 <= start < end and math.isfinite(end)):
        raise UserError(
            f"the start, {start_text}, must be 0 or more and come before the end, {end_text}"
        )
    if end - start > limits.CLIP_SECONDS:
        raise UserError(
            f"a mark may last {limits.CLIP_SECONDS} s at most; are these times in seconds?"
        )
    if not label:
        raise UserError("this mark has no label")
    return Mark(start, end, checked_label(label), line)
