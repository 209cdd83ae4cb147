"""Trains `cnn-evm` with JAX. The daemon runs the exported .tflite and needs none of this."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge

from osard.backbone import litert
from osard.core.types import Arrays, Floats, Ints, Look
from osard.errors import missing_extra
from osard.learning.blocks import balanced_scale
from osard.learning.frame_learner import FrameLearner, Scorer, Settings
from osard.learning.frames import Frames
from osard.learning.learner import STRANGER
from osard.learning.projection import SHARES, block_sizes
from osard.learning.tflite import Layer, export
from osard.recognisers import cnn, weibull
from osard.recognisers.everyday import unit

try:
    import jax
    import optax
except ImportError:
    raise missing_extra("training a cnn-evm model", "cnn") from None

CHANNELS = (1, 16, 32, 48)  # 3 x 3 convolutions with a stride of 2, then a pool over time
HIDDEN_UNITS = 96
STEPS, ROOM_STEPS, BATCH = 1500, 750, 48
STRANGE_PATCHES, STRANGE_BANDS = 4, (8, 24)  # of a batch, and how far they are moved
TAIL_SHARE, LEAST_REACH = 0.25, 0.25
SOUND_WEIGHT, SOUND_RIDGE = 8.0, 0.5  # the network sets its own class about 4 above the others


def initial_layers(outputs: int, rng: np.random.Generator) -> list[Layer]:
    shapes = [(after, 3, 3, before) for before, after in pairwise(CHANNELS)]
    shapes += [(HIDDEN_UNITS, 1, cnn.BANDS // 8, CHANNELS[-1]), (outputs, 1, 1, HIDDEN_UNITS)]
    return [
        (
            rng.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape).astype(np.float32),
            np.zeros(shape[0], np.float32),
        )
        for shape in shapes
    ]


def forward(layers: list[Any], patches: Any) -> Any:
    values = patches[..., None]
    for weights, bias in layers[:-2]:
        convolved = jax.lax.conv_general_dilated(
            values, weights, (2, 2), "SAME", dimension_numbers=("NHWC", "OHWI", "NHWC")
        )
        values = jax.nn.relu(convolved + bias)
    (hidden, hidden_bias), (last, last_bias) = layers[-2:]
    values = jax.nn.relu(
        values.max(axis=1).reshape(len(patches), -1) @ hidden.reshape(len(hidden), -1).T
        + hidden_bias
    )
    return values @ last.reshape(len(last), -1).T + last_bias


@cache
def _trainer(steps: int) -> tuple[Any, Callable[..., Any]]:
    optimiser = optax.adamw(optax.cosine_onecycle_schedule(steps, 4e-3), weight_decay=0.05)

    def loss(layers: list[Layer], patches: Any, targets: Any) -> Any:
        return optax.softmax_cross_entropy(forward(layers, patches), targets).mean()

    def step(layers: list[Layer], state: Any, patches: Any, targets: Any) -> Any:
        updates, state = optimiser.update(jax.grad(loss)(layers, patches, targets), state, layers)
        return optax.apply_updates(layers, updates), state

    return optimiser, jax.jit(step)


def transposed(patches: Floats, labels: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Moved by a band, a sound is another of its class. Moved far, it is of none."""
    strange = np.arange(len(patches)) < STRANGE_PATCHES
    far = rng.choice([-1, 1], len(patches)) * rng.integers(*STRANGE_BANDS, len(patches))
    moves = np.where(strange, far, rng.integers(-1, 2, len(patches)))
    bands = (np.arange(cnn.BANDS) + moves[:, None, None]).clip(0, cnn.BANDS - 1)
    return np.take_along_axis(patches, bands, axis=2), np.where(strange, STRANGER, labels)


def train(frames: Frames, for_rooms: bool) -> list[Layer]:
    """The copies for rooms vary already, and the network is only part of their score."""
    rng = np.random.default_rng(0)
    outputs = frames.classes + 1  # the last is for strangers
    steps = ROOM_STEPS if for_rooms else STEPS
    optimiser, step = _trainer(steps)
    layers = initial_layers(outputs, rng)
    state = optimiser.init(layers)
    # Softened targets stop the activations growing without bound, which keeps each class compact.
    targets = (0.9 * np.eye(outputs) + 0.1 / outputs).astype(np.float32)
    for _ in range(steps):
        chosen = rng.integers(len(frames.labels), size=BATCH)
        patches, labels = frames.rows[chosen], frames.labels[chosen]
        if not for_rooms:
            patches, labels = transposed(patches, labels, rng)
        gains = rng.normal(0, 0.12, (BATCH, 1, 1)) + rng.normal(
            0, 0.1, (BATCH, 1, 1)
        ) * np.linspace(-1, 1, cnn.BANDS)
        layers, state = step(layers, state, patches + gains.astype(np.float32), targets[labels])
    return [(np.asarray(weights), np.asarray(bias)) for weights, bias in layers]


def sound_layer(frames: Frames) -> dict[str, Floats]:
    """A ridge regression from the sound so far to the network's outputs."""
    _, once = np.unique(frames.rows[:, cnn.PATCH_SIZE :][:, :8], axis=0, return_index=True)
    sounds, heard = frames.rows[once, cnn.PATCH_SIZE :], frames.recordings[once] >= 0
    mean = sounds[heard].mean(axis=0)
    scale = balanced_scale(sounds[heard] - mean, block_sizes(frames.rows.shape[1])[1:], SHARES[1:])
    outputs = frames.classes + 1
    targets = SOUND_WEIGHT * (np.eye(outputs, dtype=np.float32)[frames.labels[once]] - 1 / outputs)
    ridge = Ridge(SOUND_RIDGE).fit(unit((sounds - mean) * scale), targets)
    return {
        "sound_mean": mean,
        "sound_scale": scale,
        "sound_weights": ridge.coef_.T,
        "sound_bias": ridge.intercept_,
    }


class CnnLearner(FrameLearner):
    most_frames = most_room_frames = 12_000
    rounds = 3
    share_of_usual_score = 0.9  # a tail falls slowly, so strangers score higher than elsewhere

    def takes_per_clip(self, clips: int) -> int:
        return int(np.clip(1200 // clips, 2, 16 if self.recipe.augment else 3))

    def encode(self, looks: list[Look]) -> NDArray[Any]:
        litert.require("cnn-evm")
        # A room's first look is shorter than a patch, so the network must know it too.
        chosen = [looks[-1], *(looks[:1] if self.recipe.for_rooms else ())]
        return np.concatenate(
            [cnn.rows_of(look, self.recipe)[0] for look in chosen], dtype=np.float16
        )

    def scorer(self, arrays: Arrays) -> Scorer:
        return cnn.patch_scorer(self.recipe, arrays)

    def fit_frames(self, frames: Frames, settings: Settings) -> Arrays:
        sound = sound_layer(frames) if self.recipe.for_rooms else {}
        frames = frames[frames.recordings >= 0]  # an everyday mean has no patch of its own
        patches = cnn.patches_in(frames.rows)
        layers = train(replace(frames, rows=patches), self.recipe.for_rooms)
        network = export(layers, (cnn.PATCH_FRAMES, cnn.BANDS))
        activations = cnn.Network(network)(patches)
        if sound:
            activations += cnn.from_sound(sound, frames.rows)
        right = activations.argmax(axis=1) == frames.labels
        own = [frames.labels == column for column in range(frames.classes)]
        means = np.array(
            [
                activations[rows & right if (rows & right).any() else rows].mean(axis=0)
                for rows in own
            ]
        )
        apart = cnn.distances(activations, means, self.recipe.distance)
        tails = [
            np.sort(apart[rows, column])[-max(int(TAIL_SHARE * rows.sum()), 2) :]
            for column, rows in enumerate(own)
        ]
        scales, shapes = np.array([weibull.fit(tail) for tail in tails]).T
        # The network has learnt these very patches, so their distances can be far smaller than a
        # new recording's, most of all in a class of a few steady tones. So no tail is tighter than
        # the middle one, and each reaches part of the way to the other classes.
        others = np.array([np.median(apart[~rows, column]) for column, rows in enumerate(own)])
        scales = np.maximum(np.maximum(scales, np.median(scales)), LEAST_REACH * others)
        # One shape for all, so that far from every class the nearest one still scores highest.
        arrays: dict[str, Floats] = {
            "means": means,
            "scales": scales,
            "shapes": np.full_like(shapes, min(np.median(shapes), 4)),
        }
        return {"network": np.frombuffer(network, np.uint8), **arrays, **sound}


LEARNER = CnnLearner
