"""Options and printing that several commands have in common."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import click

from osard.backbone import files
from osard.recognisers import recipe as recipes

UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
Command = TypeVar("Command", bound=Callable[..., Any])
PATH = click.Path(path_type=Path, readable=False)
config_option = click.option(
    "--config", "config_path", type=PATH, metavar="FILE", help="The daemon's configuration."
)
background_option = click.option(
    "--background",
    "backgrounds",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="A recording of the place with nothing happening.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def moment(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", text):
        return time.time() - float(ago[1]) * UNIT_SECONDS[ago[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise click.BadParameter(
            "write a time such as 2030-01-31, 2030-01-31T18:00, or 90m, 12h or 7d for that long ago"
        ) from None


def recipe_options(command: Command) -> Command:
    features = ", ".join(recipes.FEATURE_NAMES)
    options = [
        click.option(
            "--variant",
            type=click.Choice(recipes.VARIANTS),
            help="For the papers' methods: made for a room, or as published.  [default: room, but "
            "paper to evaluate on clips]",
        ),
        click.option("--features", metavar="A,B", help=f"For the SVMs and the EVM: {features}."),
        click.option(
            "--window",
            type=click.Choice(recipes.WINDOWS),
            help="For those features.  [default: hamming]",
        ),
        click.option(
            "--hop",
            "hop_samples",
            type=click.Choice(recipes.HOPS),
            help="For those features.  [default: 512]",
        ),
        click.option(
            "--increment",
            type=click.Choice(recipes.INCREMENTS),
            help="How `teach` adds a class to an SVM or EVM.  [default: iomsvm]",
        ),
        click.option(
            "--distance",
            type=click.Choice(recipes.DISTANCES),
            help="For cnn-evm.  [default: hybrid]",
        ),
        click.option(
            "--augment/--no-augment",
            default=None,
            help="Train in generated rooms and noise.  [default: all but --variant paper]",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def recipe_from(method: str | None, augment: bool | None, **chosen: Any) -> recipes.Recipe:
    from osard.backbone.network import find_backbone
    from osard.teaching.teacher import default_method

    asked, method = method, method or default_method(find_backbone())
    if not asked and method == "spectral":
        notice(
            f"{files.NAME} is not here, so the method is spectral; `osard fetch` gets it, and "
            "embedding hears better"
        )
    given = {key: value for key, value in chosen.items() if value is not None}
    if idle := sorted(given.keys() - recipes.choices_of(method)):
        raise click.UsageError(
            f"--{idle[0].partition('_')[0]} has no effect on the {method} method"
        )
    if "features" in given:
        given["features"] = recipes.parse_features(given["features"])
    return recipes.Recipe(method, augment=augment, **given)


def notice(text: str) -> None:
    click.echo(f"Note: {text}", err=True)


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal, and elsewhere one line as each step begins."""
    from tqdm import tqdm

    bars: dict[str, Any] = {}

    def progress(doing: str, done: int, total: int) -> None:
        if doing not in bars:
            for bar in bars.values():
                bar.close()
            bars[doing] = tqdm(desc=doing, total=total, leave=False, disable=None)
            if bars[doing].disable:
                click.echo(f"{doing}...", err=True)
        bars[doing].update(done - bars[doing].n)

    try:
        yield progress
    finally:
        for bar in bars.values():
            bar.close()


def counted(items: Any, doing: str, progress: Callable[[str, int, int], None]) -> Iterator[Any]:
    for done, item in enumerate(items, 1):
        progress(doing, done, len(items))
        yield item


def print_outcome(outcome: Mapping[str, Any]) -> None:
    if "labels" not in outcome:  # the model is as it was
        click.echo(outcome["note"])
        return

    def percent(share: float | None) -> str:
        return "-" if share is None else f"{share:.0%}"

    rows = [("label", "clips", "recognised", "rejected", "heard", "confused with")]
    for label, row in outcome["labels"].items():
        change = row["recognised_before"] not in (None, row["recognised"])
        recognised = (
            percent(row["recognised"]) + f" (was {percent(row['recognised_before'])})" * change
        )
        confused = ", ".join(
            f"{other} {share:.0%}"
            for other, share in list(row["confused_with"].items())[:3]
            if share >= 0.005
        )
        rows.append(
            (label, row["clips"], recognised, percent(row["rejected"]), row["how"], confused)
        )
    version = (
        f"version {outcome['version']}, {outcome['method']}" if outcome["version"] else "no model"
    )
    click.echo(f"{outcome['note']} ({version})")
    if outcome["labels"]:
        click.echo(
            f"\n{table(rows)}\n\nCross-validated by recording, with noise added. A label needs two "
            "recordings to be tested."
        )
    for label, row in outcome["labels"].items():
        if row["advice"] and outcome["label"] in (None, label):
            click.echo(f"'{label}': {row['advice']}.")
    for warning in outcome["warnings"]:
        click.echo(f"Warning: {warning}", err=True)
