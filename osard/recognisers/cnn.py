"""The CNN-EVM (7.4.4): a small CNN, and Weibull tails on distances to mean activations."""

import threading
from collections.abc import Callable

import numpy as np

from osard.backbone import litert
from osard.backbone.network import Backbone
from osard.core.framing import FRAME_RATE, frames_of, on_grid
from osard.core.logmel import triangles
from osard.core.tuned import LEAD_SECONDS
from osard.core.types import Arrays, Floats, Ints, Look
from osard.recognisers import weibull
from osard.recognisers.features import normalised, window_of
from osard.recognisers.recipe import Recipe

WINDOW_SAMPLES, HOP_SAMPLES, BANDS = 1024, 500, 64
PATCH_FRAMES, PATCH_HOP = 24, 6
_FILTERS = triangles(np.fft.rfftfreq(WINDOW_SAMPLES, 1 / FRAME_RATE), 0, 16_000, BANDS)


def patches_of(look: Look) -> tuple[Floats, Ints]:
    """The patches that hold the sound, (patches, PATCH_FRAMES, BANDS), and each active frame's."""
    frames = frames_of(normalised(look), WINDOW_SAMPLES, HOP_SAMPLES)
    power = np.abs(np.fft.rfft(frames * window_of("hamming", WINDOW_SAMPLES))) ** 2
    mels = np.log(power @ _FILTERS + 1e-4) / 4
    count = (len(mels) - PATCH_FRAMES) // PATCH_HOP + 1
    middle = (WINDOW_SAMPLES + PATCH_FRAMES * HOP_SAMPLES / 3) / FRAME_RATE - LEAD_SECONDS
    nearest = on_grid(look, count, middle, PATCH_HOP * HOP_SAMPLES / FRAME_RATE)
    used, of_frame = np.unique(nearest, return_inverse=True)
    return mels[used[:, None] * PATCH_HOP + np.arange(PATCH_FRAMES)], of_frame


def distances(activations: Floats, means: Floats, kind: str) -> Floats:
    """(patches, labels). The hybrid adds the two, with Euclidean distance in units of the mean's length."""
    lengths = np.linalg.norm(means, axis=1)
    euclidean = np.linalg.norm(activations[:, None] - means, axis=2) / lengths
    cosine = 1 - activations @ means.T / (
        np.linalg.norm(activations, axis=1)[:, None] * lengths + 1e-9
    )
    return np.asarray(
        {"euclidean": euclidean, "cosine": cosine, "hybrid": euclidean / 2 + cosine}[kind]
    )


class Network:
    def __init__(self, content: bytes) -> None:
        litert.require("a cnn-evm model")
        self._network = litert.interpreter(content, (1, PATCH_FRAMES, BANDS, 1))
        self._input = self._network.get_input_details()[0]["index"]
        self._output = self._network.get_output_details()[0]["index"]
        self._lock = threading.Lock()

    def __call__(self, patches: Floats) -> Floats:
        activations = []
        with self._lock:
            for patch in patches.astype(np.float32):
                self._network.set_tensor(self._input, patch[None, :, :, None])
                self._network.invoke()
                activations.append(self._network.get_tensor(self._output).ravel())
        return np.array(activations)


def patch_scorer(recipe: Recipe, arrays: Arrays) -> Callable[[Floats], Floats]:
    network = Network(arrays["network"].tobytes())

    def knownness(patches: Floats) -> Floats:
        apart = distances(network(patches), arrays["means"], recipe.distance)
        return weibull.inclusion(apart.astype(np.float64), arrays["scales"], arrays["shapes"])

    return knownness


def load(recipe: Recipe, arrays: Arrays, backbone: Backbone | None) -> Callable[[Look], Floats]:
    knownness = patch_scorer(recipe, arrays)

    def score(look: Look) -> Floats:
        patches, of_frame = patches_of(look)
        return knownness(patches)[of_frame]

    return score
