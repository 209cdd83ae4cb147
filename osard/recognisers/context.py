"""What the SVMs and the EVM are fed: the papers' frames, or for rooms each frame in its context.

A single frame's cepstra describe the room as much as the sound. So a row for rooms holds the same
features with the background taken out and pooled over the frames before, and then the sound so
far: its spectral statistics, and what the network of everyday sounds makes of them.
"""

from collections.abc import Callable

import numpy as np

from osard.backbone.network import Backbone
from osard.core.framing import FRAME_SAMPLES
from osard.core.types import Floats, Look
from osard.recognisers.embedding import SPECTRAL_SIZE, backbone_for, embed
from osard.recognisers.everyday import look_traits
from osard.recognisers.features import Spectra, active_rows, frame_features, resampled
from osard.recognisers.recipe import Recipe

CONTEXT_SAMPLES = 16 * 512  # 0.19 s


def running_mean(rows: Floats, weights: Floats, span: int) -> Floats:
    """Each row's weighted mean with the `span - 1` before it. Weights are (rows, 1)."""
    sums = np.cumsum(np.hstack([rows * weights, weights]), axis=0, dtype=np.float64)
    sums[span:] = sums[span:] - sums[:-span]
    return np.asarray(sums[:, :-1] / sums[:, -1:], np.float32)


def with_traits(vectors: Floats) -> Floats:
    """The backbone's layers, if these hold them, count through the traits alone."""
    return np.concatenate([vectors[..., :SPECTRAL_SIZE], *look_traits(vectors)], axis=-1)


def with_sound(rows: Floats, look: Look, backbone: Backbone | None = None) -> Floats:
    sound = with_traits(embed(look, backbone))
    return np.hstack([rows, np.broadcast_to(sound, (len(rows), len(sound)))], dtype=np.float32)


def room_features(look: Look, recipe: Recipe, backbone: Backbone | None = None) -> Floats:
    """(active frames, features)."""
    samples, before = (resampled(part, look.rate) for part in (look.samples, look.before))
    spectra = Spectra(samples, recipe.window, recipe.hop_samples)
    spectra.take_out(Spectra(before, recipe.window, FRAME_SAMPLES))
    span = CONTEXT_SAMPLES // recipe.hop_samples
    pooled = running_mean(spectra.joined(recipe.features_of_frames), spectra.total, span)
    return with_sound(active_rows(pooled, look, recipe), look, backbone)


def frame_recogniser(
    recipe: Recipe, backbone: Backbone | None, knownness: Callable[[Floats], Floats]
) -> Callable[[Look], Floats]:
    if not recipe.for_rooms:
        return lambda look: knownness(frame_features(look, recipe))
    backbone = backbone_for(recipe, backbone)
    return lambda look: knownness(room_features(look, recipe, backbone))
