"""The CNN-EVM (7.4.4): a small CNN, and Weibull tails on distances to mean activations."""

import threading
from collections.abc import Callable

import numpy as np

from osard.backbone import litert
from osard.backbone.network import Backbone
from osard.core.framing import FRAME_RATE, frames_of, on_grid
from osard.core.logmel import HOP_SECONDS, denoised, levelled, magnitudes_of, triangles
from osard.core.tuned import LEAD_SECONDS
from osard.core.types import Arrays, Floats, Ints, Look
from osard.recognisers import weibull
from osard.recognisers.context import running_mean, with_sound
from osard.recognisers.everyday import unit
from osard.recognisers.features import normalised, window_of
from osard.recognisers.recipe import Recipe

WINDOW_SAMPLES, HOP_SAMPLES, BANDS = 1024, 500, 64
PATCH_FRAMES, PATCH_HOP = 24, 6
PATCH_SIZE = PATCH_FRAMES * BANDS
ROOM_FLOOR = 0.005  # of the loudest frame
_FILTERS = triangles(np.fft.rfftfreq(WINDOW_SAMPLES, 1 / FRAME_RATE), 0, 16_000, BANDS)


def _paper_mels(look: Look) -> Floats:
    frames = frames_of(normalised(look), WINDOW_SAMPLES, HOP_SAMPLES)
    power = np.abs(np.fft.rfft(frames * window_of("hamming", WINDOW_SAMPLES))) ** 2
    return np.asarray(np.log(power @ _FILTERS + 1e-4) / 4)


def _room_mels(look: Look) -> Floats:
    """Without the background, at half the rate so that a patch spans 0.48 s. Silence is 0."""
    magnitudes, noise = magnitudes_of(look)
    pairs = (magnitudes[:-1:2] + magnitudes[1::2]) / 2
    mels = np.log1p(levelled(denoised(pairs, 1.3 * noise, 0.05), 1 / ROOM_FLOOR)) / 2
    return np.pad(mels, ((0, max(PATCH_FRAMES - len(mels), 0)), (0, 0)))


def patches_of(look: Look, recipe: Recipe) -> tuple[Floats, Ints]:
    """The patches that hold the sound, (patches, PATCH_FRAMES, BANDS), and each active frame's."""
    if recipe.for_rooms:
        mels, hop_seconds = _room_mels(look), 2 * HOP_SECONDS
    else:
        mels, hop_seconds = _paper_mels(look), HOP_SAMPLES / FRAME_RATE
    count = (len(mels) - PATCH_FRAMES) // PATCH_HOP + 1
    middle = WINDOW_SAMPLES / FRAME_RATE + PATCH_FRAMES * hop_seconds / 3 - LEAD_SECONDS
    nearest = on_grid(look, count, middle, PATCH_HOP * hop_seconds)
    used, of_frame = np.unique(nearest, return_inverse=True)
    return mels[used[:, None] * PATCH_HOP + np.arange(PATCH_FRAMES)], of_frame


def rows_of(look: Look, recipe: Recipe) -> tuple[Floats, Ints]:
    """As `patches_of`, but flat. For rooms, the sound so far follows each patch."""
    patches, of_frame = patches_of(look, recipe)
    rows = patches.reshape(len(patches), PATCH_SIZE)
    return with_sound(rows, look) if recipe.for_rooms else rows, of_frame


def patches_in(rows: Floats) -> Floats:
    return rows[:, :PATCH_SIZE].reshape(-1, PATCH_FRAMES, BANDS)


def from_sound(arrays: Arrays, rows: Floats) -> Floats:
    """What the sound so far adds to the network's last layer."""
    sounds = unit((rows[:, PATCH_SIZE:] - arrays["sound_mean"]) * arrays["sound_scale"])
    return np.asarray(sounds @ arrays["sound_weights"] + arrays["sound_bias"])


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

    def knownness(rows: Floats) -> Floats:
        patches = patches_in(rows)
        activations = network(patches)
        if recipe.for_rooms:  # each patch with those before it, the louder counting for more
            weights = patches.mean(axis=(1, 2), dtype=np.float32)[:, None] + 1e-6
            activations = running_mean(activations, weights, len(patches)) + from_sound(
                arrays, rows
            )
        apart = distances(activations, arrays["means"], recipe.distance)
        return weibull.inclusion(apart.astype(np.float64), arrays["scales"], arrays["shapes"])

    return knownness


def load(recipe: Recipe, arrays: Arrays, backbone: Backbone | None) -> Callable[[Look], Floats]:
    knownness = patch_scorer(recipe, arrays)

    def score(look: Look) -> Floats:
        rows, of_frame = rows_of(look, recipe)
        return knownness(rows)[of_frame]

    return score
