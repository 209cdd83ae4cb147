"""A label's tally as a page, as CSV, or as an archive of both with the clips."""

import io
import zipfile
from collections.abc import Callable, Iterator
from datetime import date, datetime
from typing import NamedTuple

from jinja2 import Environment, PackageLoader

from osard.outputs.spreadsheet import csv_of
from osard.storage.tally import Tally

MEDIA_TYPES = {"html": "text/html", "csv": "text/csv", "zip": "application/zip"}
Recordings = Callable[[str], bytes | None]  # an event's FLAC, by its id


class Bar(NamedTuple):
    name: str
    events: int
    minutes: float


def rendered(tally: Tally, form: str, recordings: Recordings) -> Iterator[bytes]:
    if form == "zip":
        yield from _archive(tally, recordings)
    else:
        yield (_page(tally) if form == "html" else _hours_csv(tally)).encode()


def _page(tally: Tally) -> str:
    days = tally["days"]
    templates = Environment(loader=PackageLoader("osard.outputs", "."), autoescape=True)
    return templates.get_template("report.html").render(
        tally,
        by_day=[Bar(day["date"], sum(day["events"]), sum(day["seconds"]) / 60) for day in days],
        by_hour=[
            Bar(
                f"{hour:02}:00",
                sum(day["events"][hour] for day in days),
                sum(day["seconds"][hour] for day in days) / 60,
            )
            for hour in range(24)
        ],
        weekday=lambda day: f"{date.fromisoformat(day):%a}",
        made=f"{datetime.now():%Y-%m-%d %H:%M}",
    )


def _hours_csv(tally: Tally) -> str:
    rows = (
        (tally["label"], day["date"], hour, events, round(seconds / 60, 3))
        for day in tally["days"]
        for hour, (events, seconds) in enumerate(zip(day["events"], day["seconds"], strict=True))
    )
    return csv_of([("label", "date", "hour", "events", "minutes"), *rows])


class _Spout(io.RawIOBase):
    """Cannot seek, so that zipfile writes straight through and one clip at a time is in memory."""

    def __init__(self) -> None:
        self._written: list[bytes] = []

    def write(self, content: bytes) -> int:  # type: ignore[override]
        self._written.append(bytes(content))
        return len(content)

    def take(self) -> bytes:
        written, self._written = self._written, []
        return b"".join(written)


def _archive(tally: Tally, recordings: Recordings) -> Iterator[bytes]:
    spout = _Spout()
    index: list[tuple[object, ...]] = [("file", "time", "source", "duration", "level_dbfs")]
    # Some readers take a streamed entry only if it is deflated.
    with zipfile.ZipFile(spout, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("report.html", _page(tally))
        archive.writestr("hours.csv", _hours_csv(tally))
        for clip in tally["clips"]:
            if flac := recordings(clip["id"]):  # it may have made way since it was listed
                began = datetime.fromisoformat(clip["time"])
                name = f"clips/{began:%Y-%m-%d_%H-%M-%S}_{clip['id']}.flac"
                archive.writestr(name, flac, compresslevel=0)  # FLAC gets no smaller
                index.append(
                    (name, clip["time"], clip["source"], clip["duration"], clip["level_dbfs"])
                )
                yield spout.take()
        archive.writestr("clips.csv", csv_of(index))
    yield spout.take()
