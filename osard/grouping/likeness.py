"""How alike two sounds are, when nobody has named either.

`likeness.npz` says how sounds' traits spread, and along which directions one sound's traits move
from room to room. tools/make_likeness.py computes it from generated sounds alone.
"""

from functools import cache
from importlib import resources

import numpy as np

from osard.backbone.network import USUAL_LEVEL, Backbone
from osard.core.logmel import levelled, mel_magnitudes
from osard.core.types import Arrays, Floats, Look
from osard.recognisers.embedding import LEVEL, pooled, spectral_statistics
from osard.recognisers.everyday import unit

LOWEST_HZ = 40.0  # thuds differ mostly below the bands that the backbone was trained on
LAYERS = 3
WEIGHTS = {"spectral": 0.5, "layers": 1.0}


@cache
def _spread() -> Arrays:
    with (
        resources.files(__package__).joinpath("likeness.npz").open("rb") as file,
        np.load(file) as stored,
    ):
        return {key: values.astype(np.float32) for key, values in stored.items()}


def traits(look: Look, backbone: Backbone | None) -> dict[str, Floats]:
    """The background is left in: what subtracting it leaves behind makes faint sounds look alike."""
    magnitudes = mel_magnitudes(look.samples, look.rate, lowest_hz=LOWEST_HZ)
    noise = mel_magnitudes(look.before, look.rate, every=2, lowest_hz=LOWEST_HZ).mean(axis=0)
    least = 2 * noise + 1e-4 * magnitudes.max() + 1e-9  # a camera's upper bands hold nothing
    weights = np.log(np.maximum(magnitudes / least, 1)).mean(axis=1) + 1e-6
    weights /= weights.max()
    found = {"spectral": spectral_statistics(levelled(magnitudes, LEVEL), weights)}
    if backbone:
        layers = backbone.layers(levelled(magnitudes, USUAL_LEVEL))[:LAYERS]
        found["layers"] = np.concatenate(
            [unit(np.sqrt(pooled(layer, weights))) for layer in layers]
        )
    return found


def fingerprint(look: Look, backbone: Backbone | None) -> Floats:
    """Of unit length, so that the product of two is their likeness."""
    spread, parts = _spread(), []
    for name, values in traits(look, backbone).items():
        part = (values - spread[f"{name}_mean"]) / spread[f"{name}_deviation"]
        directions = spread[f"{name}_directions"]
        part -= (directions @ part) @ directions
        parts.append(WEIGHTS[name] * unit(part))
    return unit(np.concatenate(parts))
