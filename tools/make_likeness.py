"""Writes osard/learning/likeness.npz from generated sounds. Run it after changing the embedding."""

from pathlib import Path

import numpy as np

from osard.config.places import yamnet_file
from osard.learning import likeness, strangers
from osard.learning.augment import Prepared, Stage
from osard.recognisers.embedding import embed
from osard.recognisers.yamnet import need_yamnet

SOUNDS, TAKES, DIRECTIONS = 500, 6, 16


def main():
    yamnet, stage, rng = (
        need_yamnet(yamnet_file(), "this"),
        Stage(strangers.RATE),
        np.random.default_rng(0),
    )
    sounds = []
    for _ in range(SOUNDS):
        sound = Prepared((strangers.stranger(rng),))
        takes = [
            embed(looks[-1], yamnet) for _ in range(TAKES) if (looks := stage.play(sound, rng))
        ]
        sounds += [np.array(takes)] * (len(takes) > 1)
    arrays = {}
    for name, columns in likeness.PARTS.items():
        rows = np.concatenate(sounds)[:, columns]
        deviation = rows.std(axis=0)
        deviation += deviation.mean() if name == "layers" else 1e-3  # many units hardly ever fire
        moves = (
            np.concatenate([takes - takes.mean(axis=0) for takes in sounds])[:, columns] / deviation
        )
        _, strengths, directions = np.linalg.svd(moves, full_matrices=False)
        # Scaled so that subtracting the projection leaves each as strong as the next one after them.
        shrink = np.sqrt(1 - strengths[DIRECTIONS] / strengths[:DIRECTIONS])[:, None]
        arrays |= {
            f"{name}_mean": rows.mean(axis=0),
            f"{name}_deviation": deviation,
            f"{name}_directions": shrink * directions[:DIRECTIONS],
        }
    np.savez(
        Path(likeness.__file__).with_suffix(".npz"),
        **{key: values.astype(np.float16) for key, values in arrays.items()},
    )


if __name__ == "__main__":
    main()
