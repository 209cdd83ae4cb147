"""The clips, surroundings and models that the rows share."""

import os
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np

from everyday.homes import homes
from everyday.material import ACTIVITIES
from everyday.material import RATE as DAY_RATE
from osard.backbone.files import backbone_file
from osard.evaluation.scenes import RATE, compose
from osard.sources.decoding import read_clip
from osard.storage.clips import Audio
from osard.teaching.examples import audio_files
from rig.daemon import OSARD

BASELINE = [sys.executable, Path(__file__).with_name("baseline.py"), backbone_file()]
TAUGHT_CLASSES, TAUGHT_CLIPS = 6, 10


def children_cpu():
    return os.times().children_user + os.times().children_system


def seconds_of(*command, repeats=1, clock=time.perf_counter):
    """The median time of a whole process."""
    times = []
    for _ in range(repeats):
        began = clock()
        subprocess.run([str(word) for word in command], check=True, capture_output=True)
        times.append(clock() - began)
    return float(np.median(times))


def report(measure, ours, theirs=None, unit=""):
    line = f"{measure}: osard {ours:.4g}{unit}"
    print(
        line
        if theirs is None
        else f"{line}, baseline {theirs:.4g}{unit}, ratio {ours / theirs:.2f}",
        flush=True,
    )


class Material:
    def __init__(self, data, folder, seconds):
        self.data, self.folder, self.seconds = data, folder, seconds
        clips, backgrounds = data / "office", data / "backgrounds"
        self.classes = {
            path.name: audio_files(path) for path in sorted(clips.iterdir()) if path.is_dir()
        }
        self.taught = list(self.classes)[-TAUGHT_CLASSES:]
        self.backgrounds = [read_clip(path, first_seconds=60) for path in audio_files(backgrounds)]
        self.model = cache(self._model)
        for label in self.taught:
            (folder / "clips" / label).mkdir(parents=True)
            for path in self.classes[label][:TAUGHT_CLIPS]:
                shutil.copy(path, folder / "clips" / label)

    def _model(self, method="embedding", *options):
        model = self.folder / "".join([method, *options])
        seconds_of(
            *OSARD, "train", self.folder / "clips", "--model", model, "--method", method, *options
        )
        return model

    def day(self, sounds, activities=ACTIVITIES):
        """A home where life goes on, with a sound about every 13 s."""
        home = next(homes(self.data))
        return Audio(home.day(home.others(sounds), (0, 15), activities)[0], DAY_RATE)

    def scene(self, seconds, sound_share=None, labels=None, seed=0):
        """Clips that were not taught: 2.5 to 4 s apart, or so far apart that they fill that share."""
        rng, clips, length = np.random.default_rng(seed), [], 0
        while length < seconds:
            label = rng.choice(labels or list(self.classes))
            clips.append(
                (label, audio := read_clip(rng.choice(self.classes[label][TAUGHT_CLIPS:])))
            )
            duration = len(audio.samples) / audio.rate
            length += duration / sound_share if sound_share else duration + 3.25
        gap = length / len(clips) * (1 - sound_share) if sound_share else 3.25
        scene = compose(
            clips, self.backgrounds[seed % len(self.backgrounds)], [], rng, (0.77 * gap, 1.23 * gap)
        )
        return np.resize(
            scene.samples, int(seconds * RATE)
        ) if sound_share else scene.samples, scene.truth
