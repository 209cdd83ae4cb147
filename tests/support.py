"""What tests of several parts need."""

import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

from osard.assembly.listening import listening
from osard.core.detector import Detector
from osard.core.scorer import DetectorConfig
from osard.core.types import Alert, End
from osard.generated import devices, strangers, synthetic
from osard.storage.clips import Audio
from osard.teaching.examples import Example
from rig.process import find_program

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("OSARD_TEST_DATA", ROOT.parent / "shared"))
RATE = synthetic.RATE
TAUGHT = ("doorbell", "knock", "whistle")


def need(*programs):
    for program in programs:
        if not find_program(program):
            pytest.skip(f"needs the program {program}")


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(
            f"needs {path} in the folder that OSARD_TEST_DATA names; see docs/development.md"
        )
    return SHARED / path


def examples(*labels, count=4, seed=0):
    rng = np.random.default_rng(seed)
    return [
        Example(label, f"{label}-{number}", "", Audio(synthetic.sound(label, rng), RATE).to_flac())
        for label in labels
        for number in range(count)
    ]


def write_clips(folder, *labels, count=4, seed=0):
    for example in examples(*labels, count=count, seed=seed):
        (folder / example.label).mkdir(parents=True, exist_ok=True)
        (folder / example.label / f"{example.name}.flac").write_bytes(example.flac)
    return folder


def scene(*names, seed=5, **timing):
    return synthetic.scene(names, np.random.default_rng(seed), **timing)


def write_scene(path, *names, **timing):
    soundfile.write(path, scene(*names, **timing), RATE)
    return path


def noise(seconds, rms=0.002, seed=0, rate=RATE):
    return np.random.default_rng(seed).normal(0, rms, int(seconds * rate)).astype(np.float32)


def tone(seconds, hertz=3100, amplitude=0.2):
    return (amplitude * np.sin(2 * np.pi * hertz * np.arange(int(seconds * RATE)) / RATE)).astype(
        "f4"
    )


def pulses(seconds, timing, hertz=3100, amplitude=0.1):
    """`timing` is seconds on, off, on and so forth, and is repeated."""
    cycle = devices.notes([(hertz, *pair) for pair in zip(timing[::2], timing[1::2], strict=True)])
    return amplitude * np.resize(cycle, int(seconds * RATE))


def smoke_alarm(seconds, **sound):
    return pulses(seconds, (0.5, 0.5, 0.5, 0.5, 0.5, 1.5), **sound)


def babble(seconds, rms=0.02, seed=0):
    """One generated sound after another, as busy as a room with the television on."""
    rng = np.random.default_rng(seed)
    parts = [strangers.stranger(rng) for _ in range(int(seconds) // 2 + 1)]
    return np.concatenate([rms * part / part.std() for part in parts])[: int(seconds * RATE)]


def listening_to(*names, backbone=None, taught=(), **settings):
    ready_made = listening(names, backbone, pytest.fail)
    return DetectorConfig((*taught, *ready_made.scorers), describe=ready_made.describe, **settings)


def named(samples, config, rate=RATE):
    return [event for event in heard(samples, config, rate) if event[0] != "unknown"]


def laid(background, *placed):
    """Each of `placed` is a time in seconds and a sound."""
    samples = background.copy()
    for seconds, sound in placed:
        samples[int(seconds * RATE) :][: len(sound)] += sound
    return samples


def events_in(samples, config=None, rate=RATE, block=8000):
    detector = Detector(rate, config or DetectorConfig())
    return [
        e for at in range(0, len(samples), block) for e in detector.feed(samples[at : at + block])
    ] + detector.flush()


def heard(samples, config=None, rate=RATE):
    """Each event's label, start and end in seconds, in the order of their alerts."""
    events = events_in(samples, config, rate)
    ends = {event.alert.number: event.end for event in events if isinstance(event, End)}
    return [
        (e.label, e.start / rate, ends[e.number] / rate) for e in events if isinstance(e, Alert)
    ]


def labels_in(samples, config=None, rate=RATE):
    return [label for label, _, _ in heard(samples, config, rate)]
