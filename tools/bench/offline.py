"""Rows about recordings."""

import time

import numpy as np
import python_speech_features
import soundfile
from scipy.spatial.distance import cdist
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from bench.material import BASELINE, RATE, children_cpu, report, seconds_of
from osard.assembly.loading import load_model
from osard.core.framing import frames_of
from osard.core.types import Look
from osard.learning.frames import sample
from osard.learning.learner import learner_for
from osard.learning.takes import Takes
from osard.recognisers.kernel import standardised
from osard.sources.decoding import read_clip
from osard.storage.models import ModelStore
from rig.daemon import OSARD

NINE_LABELS = "smoke_alarm,glass_break,scream,gunshot,siren,dog_bark,baby_cry,cat,knock"


def detect(material):
    for name, seconds, share in (
        ("an hour, sound 5% of the time", 3600, 0.05),
        ("20 dense minutes", 1200, None),
        ("100 dense seconds", 100, None),
    ):
        samples = material.scene(seconds, share, seed=1)[0]
        soundfile.write(path := material.folder / "recording.wav", samples, RATE)
        theirs = len(samples) / RATE / seconds_of(*BASELINE, 0, 0, path, repeats=3)
        for method in ("embedding", "psr-svm", "evm")[: 3 if seconds == 1200 else 1]:
            ours = (
                len(samples)
                / RATE
                / seconds_of(*OSARD, "detect", path, "--model", material.model(method), repeats=3)
            )
            report(f"detect, {name}, {method}", ours, theirs, " x real time")


def busy_day(material):
    day = material.day(270)
    soundfile.write(path := material.folder / "day.wav", day.samples, day.rate)
    ours = *OSARD, "detect", path, "--model", material.model(), "--listen", NINE_LABELS
    speeds = (
        len(day.samples) / day.rate / seconds_of(*command, repeats=3, clock=children_cpu)
        for command in (ours, (*BASELINE, 0, 0, path))
    )
    report("detect, a busy hour, nine ready-made labels, by CPU time", *speeds, " x real time")


def frame_by_frame(samples, score):
    """The thesis's features from python_speech_features, and a call to `score` for each frame."""
    cepstra, last = [], np.zeros(1025)
    for frame in frames_of(samples, 2048, 512):
        cepstra.append(
            python_speech_features.mfcc(
                frame, RATE, 2048 / RATE, numcep=39, nfilt=40, nfft=2048, winfunc=np.hamming
            )[0]
        )
        spectrum = np.abs(np.fft.rfft(frame)) + 1e-9
        shape = [
            spectrum.max() / spectrum.sum(),
            ((spectrum - last) ** 2).sum(),
            spectrum @ np.arange(1025) / spectrum.sum(),
        ]
        score(
            np.concatenate(
                [
                    cepstra[-1],
                    python_speech_features.delta(np.array(cepstra[-5:])[:, :9], 2)[-1],
                    shape,
                ]
            )[None]
        )
        last = spectrum


def their_scorer(store, manifest):
    arrays = store.arrays(manifest)
    if (
        manifest.recipe.method == "evm"
    ):  # scikit-learn has no EVM, so this is SciPy on the same vectors
        return lambda row: np.maximum.reduceat(
            np.exp(
                -(
                    (cdist(row / np.linalg.norm(row), arrays["vectors"])[0] / arrays["scales"])
                    ** arrays["shapes"]
                )
            ),
            arrays["starts"],
        )
    learner = learner_for(manifest.recipe, None)
    frames = sample(
        Takes(learner, store).dataset(manifest.clips).takes,
        range(len(manifest.labels)),
        learner.most_frames,
    )
    machine, rows = (
        SVC(C=float(arrays["cost"]), gamma=float(arrays["gamma"])),
        standardised(frames.rows, arrays),
    )
    machines = [
        CalibratedClassifierCV(machine, ensemble=False, cv=2).fit(rows, frames.labels == k)
        for k in range(frames.classes)
    ]
    return lambda row: [one.predict_proba(row) for one in machines]


def frame_methods(material):
    clips = [np.resize(read_clip(paths[-1]).at(RATE), RATE) for paths in material.classes.values()]
    looks = [Look(clip, clip[:0], RATE, np.ones(83, bool), 2, True) for clip in clips]
    for method in ("psr-svm", "evm"):
        store = ModelStore(material.model(method, "--variant=paper"))
        loaded = load_model(store, None)
        score = their_scorer(store, loaded.manifest)
        with threadpool_limits(1):
            began = time.perf_counter()
            for look in looks:
                loaded.scorers[0].score(look)
            between = time.perf_counter()
            for clip in clips:
                frame_by_frame(clip, score)
        report(
            f"{method}, features and scoring",
            len(clips) / (between - began),
            len(clips) / (time.perf_counter() - between),
            " x real time",
        )
