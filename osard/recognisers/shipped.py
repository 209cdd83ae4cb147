"""The weights that come with osard. tools/fit_everyday.py makes them; docs/weights.md says from what."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from osard.core.types import Arrays

FOLDER = Path(__file__).with_name("weights")


def read_shipped(name: str) -> Arrays:
    """Large matrices are kept in 8 bits, with a step for each column."""
    with np.load(FOLDER / f"{name}.npz") as stored:
        arrays = {k: v.astype(np.float32) if v.dtype.kind == "f" else v for k, v in stored.items()}
    for key in [key for key in arrays if key.endswith("_step")]:
        arrays[key.removesuffix("_step")] = arrays[key.removesuffix("_step")] * arrays.pop(key)
    if "deviation" in arrays:
        fold_standardising(arrays)
    return arrays


shipped = cache(read_shipped)


def fold_standardising(network: dict[str, Any]) -> None:
    """A network is fitted on standardised inputs. Its first layer can do that at no cost."""
    network["hidden_weights"] /= network.pop("deviation")[:, None]
    network["hidden_bias"] -= network.pop("mean") @ network["hidden_weights"]


def layer(weights: Arrays, name: str, inputs: Any) -> Any:
    """Written with operators alone, so that the fitting tool can differentiate the same code."""
    return inputs @ weights[f"{name}_weights"] + weights[f"{name}_bias"]


def rectified(values: Any) -> Any:
    return values * (values > 0)
