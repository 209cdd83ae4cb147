"""`osard evaluate` on long recordings: what `osard detect` raises, against their label files."""

from pathlib import Path
from typing import Any

from osard.api.detection import Replay
from osard.cli.shared import counted, notice, progress_bars, table
from osard.errors import UserError
from osard.evaluation.days import Tally
from osard.evaluation.scenes import Span, spans_of
from osard.teaching.examples import LabelFiles, audio_files


def _truth(recording: Path) -> list[Span]:
    if not (found := LabelFiles().marks_on(recording)):
        raise UserError(
            f"{recording}: has no label file; put lines of start, end and label in "
            f"{recording.with_suffix('.txt').name}, or leave that empty if nothing is wanted"
        )
    return [Span(mark.label, mark.start, mark.end) for marks in found.values() for mark in marks]


def evaluate_recordings(root: Path, folder: Path | None, listen: str | None) -> dict[str, Any]:
    paths = [root] if root.is_file() else audio_files(root)
    if not paths:
        raise UserError(f"{root}: holds no audio files")
    truths = {path: _truth(path) for path in paths}  # so that a bad label file shows at once
    replay = Replay(folder, listen, notify=notice)
    tally = Tally(label for scorer in replay.settings.scorers for label in scorer.labels)
    with progress_bars() as progress:
        for path in counted(paths, "listening", progress):
            tally.add(truths[path], spans_of(replay.of_file(path)))
    tally.seconds = replay.heard_seconds
    return {"recordings": len(paths), **tally.figures()}


def describe_recordings(result: dict[str, Any]) -> str:
    columns = {
        "sounds": ("sounds", "d"),
        "found_share": ("found", ".0%"),
        "false_alerts": ("false alerts", "d"),
        "false_alerts_per_hour": ("an hour", ".2f"),
        "delay_median_seconds": ("median delay, s", ".2f"),
    }
    rows = [("label", *(heading for heading, _ in columns.values()))]
    for label, row in [*result["labels"].items(), ("in all", result["all"])]:
        cells = ("-" if row[k] is None else format(row[k], f) for k, (_, f) in columns.items())
        rows.append((label, *cells))
    return f"{result['recordings']} recording(s), {result['hours']:.2f} hours\n\n{table(rows)}"
