"""How alike two sounds are, when nobody has named either.

`likeness.npz` says how sounds' vectors spread, and along which directions one sound's vector moves
from room to room. tools/make_likeness.py computes it from generated sounds alone.
"""

from functools import cache
from importlib import resources

import numpy as np

from osard.core.types import Arrays, Floats, Look
from osard.recognisers.embedding import LAYER_SIZE, SPECTRAL_SIZE, embed
from osard.recognisers.yamnet import Yamnet

PARTS = {
    "spectral": slice(0, SPECTRAL_SIZE),
    "layers": slice(SPECTRAL_SIZE, SPECTRAL_SIZE + 3 * LAYER_SIZE),
}
WEIGHTS = {"spectral": 0.7, "layers": 1.0}


@cache
def _spread() -> Arrays:
    with (
        resources.files(__package__).joinpath("likeness.npz").open("rb") as file,
        np.load(file) as stored,
    ):
        return {key: values.astype(np.float32) for key, values in stored.items()}


def fingerprint(look: Look, yamnet: Yamnet | None) -> Floats:
    """Of unit length, so that the product of two is their likeness."""
    vector, spread, parts = embed(look, yamnet), _spread(), []
    for name in PARTS if yamnet else ("spectral",):
        part = (vector[PARTS[name]] - spread[f"{name}_mean"]) / spread[f"{name}_deviation"]
        directions = spread[f"{name}_directions"]
        part -= (directions @ part) @ directions
        parts.append(part * (WEIGHTS[name] / np.sqrt(part @ part + 1e-12)))
    whole = np.concatenate(parts)
    return np.asarray(whole / np.sqrt(whole @ whole + 1e-12))
