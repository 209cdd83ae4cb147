"""Writes osard/grouping/likeness.npz from generated sounds. Run it after changing `traits`."""

from pathlib import Path

import numpy as np
from sklearn.utils.extmath import randomized_svd

from osard.backbone.network import find_backbone, required
from osard.grouping import likeness, strangers
from osard.learning.augment import Augmenter, Prepared

SOUNDS, TAKES, DIRECTIONS = 2000, 5, 64
# For each part: the share of the mean deviation that is added to each, since many units hardly
# ever fire; and the power of its strength by which a direction is weakened.
SETTINGS = {"spectral": (0.3, 1), "layers": (1.0, 2)}


def statistics(sounds, added_deviation, power):
    rows = np.concatenate(sounds)
    deviation = rows.std(axis=0)
    deviation += added_deviation * deviation.mean()
    moves = np.concatenate([takes - takes.mean(axis=0) for takes in sounds]) / deviation
    _, strengths, directions = randomized_svd(moves, DIRECTIONS + 1, random_state=0)
    # Scaled so that subtracting the projection weakens each, and the strongest most.
    shrink = np.sqrt(1 - (strengths[-1] / strengths[:-1]) ** power)[:, None]
    return {
        "mean": rows.mean(axis=0),
        "deviation": deviation,
        "directions": shrink * directions[:-1],
    }


def main():
    backbone = required(find_backbone(), "this")
    stage, rng = Augmenter(strangers.RATE), np.random.default_rng(0)
    sounds = []
    for _ in range(SOUNDS):
        sound = Prepared((strangers.stranger(rng),))
        played = (stage.play(sound, rng) for _ in range(TAKES))
        takes = [likeness.traits(looks[-1], backbone) for looks in played if looks]
        if len(takes) > 1:
            sounds.append(takes)
    arrays = {}
    for part, settings in SETTINGS.items():
        rows = [np.array([take[part] for take in takes]) for takes in sounds]
        for name, values in statistics(rows, *settings).items():
            arrays[f"{part}_{name}"] = values.astype(np.float16)
    np.savez(Path(likeness.__file__).with_suffix(".npz"), **arrays)


if __name__ == "__main__":
    main()
