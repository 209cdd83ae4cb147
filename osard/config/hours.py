"""Hours of the local day, as the `hours` key gives them."""

import re
import time

DAY_MINUTES = 24 * 60
_SPAN = re.compile(r"(\d\d?):([0-5]\d)\s*[-\N{EN DASH}]\s*(\d\d?):([0-5]\d)")


def minutes_of(span: str) -> tuple[int, int]:
    match = _SPAN.fullmatch(span.strip())
    if not match:
        raise ValueError('write two times on the 24-hour clock, as in "22:00-07:00"')
    first, stop = (60 * int(match[at]) + int(match[at + 1]) for at in (1, 3))
    if first >= DAY_MINUTES or stop > DAY_MINUTES:
        raise ValueError(f"{span!r} is not within a day; use times from 00:00 to 24:00")
    if first == stop:
        raise ValueError(f'{span!r} has no length; for the whole day, write "00:00-24:00"')
    return first, stop


def local_minute(timestamp: float) -> int:
    """As a clock on the wall shows it, so it jumps when the clocks change."""
    local = time.localtime(timestamp)
    return 60 * local.tm_hour + local.tm_min
