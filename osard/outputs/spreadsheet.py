"""CSV in which a user's text stays text."""

import csv
import io
from collections.abc import Iterable


def as_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    is_like_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_like_formula else value


def csv_of(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    return text.getvalue()
