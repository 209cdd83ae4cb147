"""One self-contained HTML page of an evaluation."""

import base64
import html
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix

from osard.core.scorer import DEFAULT_THRESHOLD
from osard.errors import missing_extra
from osard.evaluation.experiments import Tested, judge
from osard.evaluation.metrics import Figures, Outcomes, figures_of
from osard.evaluation.splits import ClassDraw
from osard.names import UNKNOWN

try:
    import matplotlib
    from matplotlib.figure import Figure
except ImportError:
    raise missing_extra("an HTML report", "report") from None

STYLE = (
    "body{font:16px system-ui;max-width:72rem;margin:2rem auto;padding:0 "
    "1rem}img{max-width:100%;width:34rem}"
    "pre{overflow-x:auto}"
)
Runs = Sequence[tuple[ClassDraw, Sequence[Tested]]]


def _axes(title: str, x_label: str, y_label: str, height: float = 4.2) -> Any:
    axes = Figure((6, height), layout="constrained").subplots()
    axes.set(title=title, xlabel=x_label, ylabel=y_label)
    return axes


def _image(axes: Any) -> str:
    if axes.get_legend_handles_labels()[0]:
        axes.figure.legend(loc="outside lower center", ncols=3, frameon=False)
    content = io.BytesIO()
    axes.figure.savefig(content, format="png", dpi=130)
    return (
        f'<img alt="{html.escape(axes.get_title())}" '
        f'src="data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}">'
    )


def _confusion(outcomes: Outcomes, title: str) -> Any:
    names = sorted({*outcomes.truth, *outcomes.said}, key=lambda name: (name == UNKNOWN, name))
    shares = confusion_matrix(outcomes.truth, outcomes.said, labels=names, normalize="true")
    axes = _axes(title, "said", "true", 5.6)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    size = min(9, 130 / len(names))
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", fontsize=size)
    axes.set_yticks(range(len(names)), names, fontsize=size)
    for row, column in np.argwhere(shares >= 0.005):
        share = shares[row, column]
        axes.text(
            column,
            row,
            f"{100 * share:.0f}",
            ha="center",
            va="center",
            fontsize=size,
            color="white" if share > 0.6 else "black",
        )
    return axes


def _histogram(events: Outcomes) -> Any:
    axes = _axes("Scores of known and unknown events", "best label's mean knownness", "events")
    for name, chosen in (("known", events.truth != UNKNOWN), ("unknown", events.truth == UNKNOWN)):
        axes.hist(events.knownness[chosen], np.linspace(0, 1, 26), alpha=0.6, label=name)
    axes.axvline(DEFAULT_THRESHOLD, color="black", linestyle="--", label="calibrated threshold")
    return axes


def _threshold_curve(runs: Runs) -> Any:
    axes = _axes("Threshold, in hindsight", "threshold", "event macro F1")
    tried = np.linspace(0.01, 0.99, 21)
    axes.plot(
        tried,
        [
            np.mean(
                [
                    figures_of(judge(tested, class_draw, t)[0])["macro_f1"]
                    for class_draw, tested in runs
                ]
            )
            for t in tried
        ],
    )
    axes.axvline(DEFAULT_THRESHOLD, color="black", linestyle="--", label="calibrated threshold")
    axes.set_ylim(0, 1)
    return axes


def _lines(title: str, x_label: str, points: Sequence[tuple[float, Figures]]) -> Any:
    axes = _axes(title, x_label, "macro F1")
    for kind in ("event", "frame"):
        axes.plot(
            [x for x, _ in points],
            [figures[kind]["macro_f1"] for _, figures in points],
            marker="o",
            label=kind,
        )
    axes.set_ylim(0, 1.02)
    return axes


def page(result: Figures, table: str, runs: Runs) -> str:
    with matplotlib.rc_context({"text.parse_math": False}):  # a label may hold a dollar sign
        plots = []
        if runs:
            class_draw, tested = runs[0]
            events, frames = judge(tested, class_draw)
            which = " (first draw)" * (len(runs) > 1)
            plots += [
                _confusion(events, f"Events, % of each row{which}"),
                _confusion(frames, f"Frames, % of each row{which}"),
            ]
            if class_draw.openness:
                plots.append(
                    _histogram(
                        Outcomes.joined(
                            [judge(tested, class_draw)[0] for class_draw, tested in runs]
                        ),
                    )
                )
                plots.append(_threshold_curve(runs))
        if "sweep" in result:
            plots.append(
                _lines(
                    "F1 against openness",
                    "openness",
                    [(point["openness"], point) for point in result["sweep"]],
                )
            )
        for kind in ("closed", "open", "open_to_all") * ("steps" in result):
            steps = [(step["classes"], step[kind]) for step in result["steps"] if step[kind]]
            plots.append(
                _lines(f"Classes added one at a time: {kind.replace('_', ' ')}", "classes", steps)
            )
        images = "\n".join(map(_image, plots))
    title = f"osard: evaluation of {html.escape(result['method'])}"
    return (
        '<!doctype html><html lang="en"><meta '
        f'charset="utf-8"><title>{title}</title><style>{STYLE}</style>\n'
        f"<h1>{title}</h1><pre>{html.escape(table)}</pre>\n{images}</html>\n"
    )
