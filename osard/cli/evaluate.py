import json
import tempfile
from pathlib import Path
from typing import Any

import click

from osard import limits
from osard.backbone import files
from osard.cli.shared import (
    PATH,
    counted,
    json_option,
    progress_bars,
    recipe_from,
    recipe_options,
    table,
)
from osard.recognisers.recipe import COMPARED_METHODS, METHODS, PAPERS_METHODS


def _shown(value: object) -> str:
    return (
        "-"
        if value is None
        else f"{value:.3f}".removesuffix(".000")
        if isinstance(value, float)
        else str(value)
    )


def describe(result: dict[str, Any]) -> str:
    kinds = [kind for kind in ("event", "frame") if kind in result]
    parts = [
        (
            "{method}: {known} known and {unknown} unknown classes, openness {openness}; {folds} "
            "folds by recording, {draws} draw(s) of the classes"
        ).format(**result),
        table(
            [
                ("", *kinds),
                *(
                    (key.replace("_", " "), *(_shown(result[kind][key]) for kind in kinds))
                    for key in result["event"]
                ),
            ]
        ),
    ]
    if result["draws"] > 1 or "own_protocol" in result:
        columns = {"own": result.get("own_protocol", result)}
        if "own_protocol" in result:
            columns["thesis"] = result
        parts.append(
            table(
                [
                    ("protocol", "event macro F1", "deviation", "by draw"),
                    *(
                        (
                            name,
                            _shown(column["event"]["macro_f1"]),
                            _shown(column["event_macro_f1_deviation"]),
                            " ".join(map(_shown, column["event_macro_f1_by_draw"])),
                        )
                        for name, column in columns.items()
                    ),
                ]
            )
        )
    if "sweep" in result:
        rows = [
            (
                p["openness"],
                p["targets"],
                p["unknown"],
                *(_shown(p[kind]["macro_f1"]) for kind in kinds),
            )
            for p in result["sweep"]
        ]
        parts.append(table([("openness", "targets", "unknown", "event F1", "frame F1"), *rows]))
    if "steps" in result:
        steps = [
            (
                s["classes"],
                *(
                    _shown(s[key] and s[key]["event"]["macro_f1"])
                    for key in ("closed", "open", "open_to_all")
                ),
                s["seconds"],
                s["retraining_seconds"],
            )
            for s in result["steps"]
        ]
        at_once = ("all at once", _shown(result["all_at_once"]["event"]["macro_f1"]), *[""] * 4)
        parts.append(
            table(
                [
                    (
                        "classes",
                        "closed F1",
                        "2 unknown",
                        "all the rest unknown",
                        "step, s",
                        "retraining, s",
                    ),
                    *steps,
                    at_once,
                ]
            )
        )
    if by_k := result.get("knn_frame_f1"):
        by_distance = [(k, *row) for k, row in enumerate(zip(*by_k.values(), strict=True), 1)]
        parts.append(table([("k-NN's frame F1, k", *by_k), *by_distance]))
    return "\n\n".join(parts)


def _refuse_all_but(*names: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name not in names and source == click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{option.opts[0]} has no effect with --model or --listen")


@click.command()
@click.argument("clips", type=PATH)
@click.option(
    "--method",
    type=click.Choice([*METHODS, *COMPARED_METHODS]),
    help=f"[default: embedding with {files.NAME}, else spectral]",
)
@click.option(
    "--known",
    type=click.IntRange(min=1),
    help="Classes to train on.  [default: all that are not unknown]",
)
@click.option(
    "--unknown",
    type=click.IntRange(min=0),
    help="Classes to reject.  [default: all that are not known]",
)
@click.option(
    "--draws",
    type=click.IntRange(1, 100),
    default=3,
    show_default=True,
    help="Random choices of the known classes.",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
@click.option(
    "--folds",
    "fold_list",
    type=PATH,
    metavar="FILE",
    help="Lines of file name and fold.  [default: five, by recording]",
)
@click.option(
    "--protocol",
    "thresholds_as",
    type=click.Choice(["own", "thesis"]),
    default="own",
    show_default=True,
    help="thesis: choose the threshold with the unknown classes in view, and show both.",
)
@click.option("--sweep", is_flag=True, help="Also vary the openness from 0 to 0.5.")
@click.option("--incremental", is_flag=True, help="Add the classes one at a time.")
@click.option(
    "--background",
    "backgrounds",
    type=PATH,
    multiple=True,
    help="Play the clips over these files or folders, through the live pipeline.",
)
@click.option(
    "--room", "rooms", type=PATH, multiple=True, help="Impulse responses for those scenes."
)
@click.option(
    "--clips-per-class", type=click.IntRange(min=1), help="Teach only this many for those scenes."
)
@click.option("--camera", is_flag=True, help="Pass those scenes through 8 kHz G.711.")
@click.option(
    "--gain-db",
    type=click.FloatRange(-60, 40),
    default=0,
    help="Make those scenes louder or quieter.",
)
@click.option(
    "--model", "folder", type=PATH, metavar="DIR", help="Score this model on long recordings."
)
@click.option("--listen", metavar="A,B|none", help="Score these ready-made labels on them.")
@click.option("--html", "report_path", type=PATH, metavar="FILE", help="Write a report with plots.")
@json_option
@recipe_options
def evaluate(
    clips: Path,
    known: int | None,
    unknown: int | None,
    draws: int,
    seed: int,
    fold_list: Path | None,
    thresholds_as: str,
    sweep: bool,
    incremental: bool,
    backgrounds: tuple[Path, ...],
    rooms: tuple[Path, ...],
    clips_per_class: int | None,
    camera: bool,
    gain_db: float,
    folder: Path | None,
    listen: str | None,
    report_path: Path | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Cross-validate a method on labelled clips.

    With neither --known nor --unknown the set is closed.

    With --model or --listen, CLIPS holds long recordings with a label file beside each, and the
    result is the share of their sounds found and the false alerts an hour.
    """
    if folder or listen is not None:
        from osard.cli.recordings import describe_recordings, evaluate_recordings

        _refuse_all_but("clips", "folder", "listen", "as_json")
        result = evaluate_recordings(clips, folder, listen)
        click.echo(json.dumps(result) if as_json else describe_recordings(result))
        return

    from osard.errors import UserError
    from osard.evaluation.protocol import Protocol
    from osard.evaluation.scenes import Surroundings
    from osard.sources.decoding import read_clip
    from osard.storage.clips import Audio
    from osard.teaching.examples import Collection, audio_files

    def read_all(paths: tuple[Path, ...]) -> list[Audio]:
        files = [
            file for path in paths for file in (audio_files(path) if path.is_dir() else [path])
        ]
        if paths and not files:
            raise UserError(f"{paths[0]}: holds no audio files")
        return [read_clip(file, first_seconds=limits.BACKGROUND_SECONDS) for file in files]

    if (rooms or clips_per_class or camera or gain_db) and not backgrounds:
        raise click.UsageError(
            "--room, --clips-per-class, --camera and --gain-db describe scenes; add --background"
        )
    if sweep + incremental + bool(backgrounds) > 1 or (incremental and (known or unknown)):
        raise click.UsageError(
            "choose one of --sweep, --incremental and --background; --incremental uses every class"
        )
    if thresholds_as == "thesis" and (incremental or backgrounds):
        raise click.UsageError("--protocol thesis has no effect with --incremental or --background")
    if not backgrounds and choices["method"] in (*PAPERS_METHODS, *COMPARED_METHODS):
        choices["variant"] = choices["variant"] or "paper"
    if report_path:
        from osard.evaluation.report import page

        report_path.touch()
    collection, recipe = Collection(clips), recipe_from(**choices)
    with tempfile.TemporaryDirectory() as scratch, progress_bars() as progress:
        protocol = Protocol(
            counted(collection, "reading", progress),
            recipe,
            Path(scratch),
            seed,
            fold_list,
            progress,
        )
        if incremental:
            result = protocol.incremental()
        elif backgrounds:
            surroundings = Surroundings(read_all(backgrounds), read_all(rooms), gain_db, camera)
            result = protocol.in_scenes(
                protocol.class_draws(known, unknown, draws), surroundings, clips_per_class
            )
        else:
            result = protocol.on_clips(
                protocol.class_draws(known, unknown, draws, open_by_default=sweep),
                sweep or bool(report_path),
                thesis=thresholds_as == "thesis",
            )
    if report_path:
        report_path.write_text(page(result, describe(result), protocol.runs), encoding="utf-8")
    click.echo(json.dumps(result) if as_json else describe(result))
