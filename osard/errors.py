"""Faults that are the user's to mend; anything else is a bug and keeps its traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """The message names the key or file, the value, and the remedy."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A remedy for a misspelt word: the nearest valid one, else the first few of them."""
    valid = list(choices)
    if nearest := difflib.get_close_matches(word, valid, n=1):
        return f"did you mean '{nearest[0]}'?"
    return f"choose from {', '.join(valid[:20])}" if valid else "there is none to choose from"


def missing_extra(need: str, extra: str) -> UserError:
    return UserError(f"{need} needs the '{extra}' extra: run `pip install '.[{extra}]'` in a clone")
