"""The figures of section 3.5, for frames or for events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, precision_recall_fscore_support, roc_auc_score

from osard.core.types import Floats
from osard.names import UNKNOWN

Names = NDArray[np.str_]
Figures = dict[str, Any]


@dataclass(frozen=True)
class Outcomes:
    truth: Names
    said: Names
    knownness: Floats

    @staticmethod
    def joined(parts: Sequence["Outcomes"]) -> "Outcomes":
        return Outcomes(
            *(
                np.concatenate([getattr(part, key) for part in parts])
                for key in ("truth", "said", "knownness")
            )
        )


def figures_of(outcomes: Outcomes) -> Figures:
    """Averages run over the classes that occur, with all unknown classes counted as one."""
    truth, said = outcomes.truth, outcomes.said
    figures: Figures = {"count": len(truth), "accuracy": accuracy_score(truth, said)}
    for average in ("macro", "micro"):
        scores = precision_recall_fscore_support(
            truth, said, labels=np.unique(truth), average=average, zero_division=0
        )
        figures |= {
            f"{average}_{name}": float(value)
            for name, value in zip(("precision", "recall", "f1"), scores, strict=False)
        }
    is_known, is_named = truth != UNKNOWN, said != UNKNOWN
    errors = {
        "misclassified": int((is_known & is_named & (truth != said)).sum()),
        "false_unknown": int((is_known & ~is_named).sum()),
        "false_known": int((~is_known & is_named).sum()),
    }
    # Equations 3.6 and 3.7: substitutions, deletions and insertions add up to the larger count.
    missed, invented = (
        errors["misclassified"] + errors[kind] for kind in ("false_unknown", "false_known")
    )
    is_open = is_known.any() and not is_known.all()
    return (
        figures
        | errors
        | {
            "aeer": max(missed, invented) / len(truth),
            "auroc": float(roc_auc_score(is_known, outcomes.knownness)) if is_open else None,
            "reduced_f1": float(2 * (is_known & is_named).sum() / (is_known.sum() + is_named.sum()))
            if is_open
            else None,
        }
    )


def mean_of(rows: Sequence[Figures]) -> Figures:
    return {
        key: None
        if any(row[key] is None for row in rows)
        else round(float(np.mean([row[key] for row in rows])), 4)
        for key in rows[0]
    }


def over_draws(events: Sequence[Figures]) -> Figures:
    f1 = [figures["macro_f1"] for figures in events]
    return {
        "event": mean_of(events),
        "event_macro_f1_by_draw": [round(value, 4) for value in f1],
        "event_macro_f1_deviation": round(float(np.std(f1, ddof=1)), 4) if len(f1) > 1 else None,
    }
