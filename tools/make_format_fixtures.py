"""Writes a state directory in today's formats to tests/storage/formats/NAME, from generated sounds.

Run it once for each release that changes a format. A fixture is never rewritten or removed.
"""

import shutil
import sys
from pathlib import Path

import numpy as np

from osard.backbone.network import find_backbone
from osard.generated import synthetic
from osard.recognisers.recipe import METHODS, Recipe
from osard.storage.clips import Audio
from osard.storage.journal import FILE_NAME, Delivery, Journal, Record
from osard.storage.overrides import Key, Overrides
from osard.teaching.examples import Example
from osard.teaching.teacher import Teacher


def main(name):
    folder, rng = (
        Path(__file__).parent.parent / "tests/storage/formats" / name,
        np.random.default_rng(0),
    )
    folder.mkdir()
    examples = [
        Example(
            label,
            f"{k}.wav",
            "",
            Audio(synthetic.sound(label, rng), synthetic.RATE).to_flac(),
        )
        for label in ("doorbell", "whistle")  # a signature and a kind
        for k in range(3)
    ]
    for method in METHODS:
        Teacher(folder / method, find_backbone()).train(examples, Recipe(method))
        shutil.rmtree(folder / method / "cache")
    journal = Journal(folder / FILE_NAME)
    for number, (label, details) in enumerate(
        [
            ("doorbell", {"scores": {"doorbell": 0.9}}),
            ("unknown", {"nearest": "doorbell", "group": "abc123"}),
        ]
    ):
        journal.add(
            Record(
                f"{number:016x}",
                1_800_000_000.25 + number,
                "hall",
                label,
                0.9,
                -30.5,
                details,
                1.5,
                Delivery.DELIVERED,
            )
        )
    journal.close()
    overrides = Overrides(folder / "overrides.json")
    overrides.follow({"doorbell": "doorbell/1"}, (), lambda key: None)
    overrides.set(Key(None, "doorbell", "threshold"), 0.25, None)
    overrides.set(Key("hall", "unknown", "enabled"), False, None)


if __name__ == "__main__":
    main(*sys.argv[1:])
