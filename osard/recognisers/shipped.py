"""The weights that come with osard. tools/fit_everyday.py makes them; docs/weights.md says from what."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from osard.core.types import Arrays, Floats

FOLDER = Path(__file__).with_name("weights")


@cache
def shipped(name: str) -> Arrays:
    with np.load(FOLDER / f"{name}.npz") as stored:
        arrays = {key: _unpacked(stored, key) for key in stored if not key.endswith("_step")}
    if "deviation" in arrays:
        fold_standardising(arrays)
    return arrays


def tuning_change(key: str) -> Floats:
    """One at a time, since together they are 13 MB that the process would never give back."""
    with np.load(FOLDER / "tuning.npz") as stored:
        return _unpacked(stored, key)


def _unpacked(stored: Arrays, key: str) -> np.ndarray:
    """Large matrices are kept in 8 bits, with a step for each column."""
    values = stored[key]
    if f"{key}_step" in stored:
        return np.asarray(values * stored[f"{key}_step"].astype(np.float32))
    return values.astype(np.float32) if values.dtype.kind == "f" else values


def fold_standardising(network: dict[str, Any]) -> None:
    """A network is fitted on standardised inputs. Its first layer can do that at no cost."""
    network["hidden_weights"] /= network.pop("deviation")[:, None]
    network["hidden_bias"] -= network.pop("mean") @ network["hidden_weights"]


def layer(weights: Arrays, name: str, inputs: Any) -> Any:
    """Written with operators alone, so that the fitting tool can differentiate the same code."""
    return inputs @ weights[f"{name}_weights"] + weights[f"{name}_bias"]


def rectified(values: Any) -> Any:
    return values * (values > 0)
