"""The figures in docs/accuracy.md for scenes of one sound after another.

DATA holds office/ and home/ (a folder of clips for each class), and backgrounds/, busy/
and rooms/. docs/accuracy.md says where those come from.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from osard.assembly.listening import listening
from osard.backbone.network import find_backbone, required
from osard.core.detector import Detector
from osard.core.logmel import mel_magnitudes
from osard.core.scorer import DetectorConfig
from osard.core.types import Alert
from osard.evaluation.scenes import RATE, Score, Span, Surroundings, alerts_in, compose, looped
from osard.evaluation.splits import shuffled, splits_of
from osard.grouping.groups import Groups
from osard.grouping.likeness import fingerprint
from osard.learning.learner import learner_for
from osard.learning.takes import Takes
from osard.recognisers.recipe import Recipe
from osard.sources.decoding import read_clip
from osard.storage.models import ModelStore
from osard.teaching.examples import Collection, audio_files
from osard.teaching.teacher import keep_examples

CORPORA = ("office", "home")
WINDOW_SAMPLES, WINDOW_SECONDS = 15_600, 0.975


class Data:
    def __init__(self, folder, scratch):
        self.backbone, self.store = required(find_backbone(), "this"), ModelStore(scratch)
        self.learner = learner_for(Recipe("embedding"), find_backbone())
        self.takes = Takes(self.learner, self.store)
        self.clips = cache(
            lambda corpus: keep_examples(self.store, Collection(folder / corpus), sync=False)
        )
        self.recordings = cache(
            lambda name: [read_clip(path, first_seconds=130) for path in audio_files(folder / name)]
        )
        self.surroundings = Surroundings(self.recordings("backgrounds"), self.recordings("rooms"))

    def audio(self, clip):
        return self.takes.audio(clip.id, clip.name)

    def scenes(self, clips, label_of, seed):
        return list(
            self.surroundings.scenes(
                [(label_of(clip.label), self.audio(clip)) for clip in clips],
                np.random.default_rng(seed),
            )
        )

    def halves(self, corpus, seed):
        """Clips to teach from and clips to play, in random order and from different recordings."""
        played = [clip for _, test in splits_of(self.clips(corpus), seed)[:2] for clip in test]
        taught = [clip for clip in self.clips(corpus) if clip not in played]
        return [taught[at] for at in np.random.default_rng(seed).permutation(len(taught))], played

    def config(self, clips, labels, each):
        chosen = [
            clip for label in labels for clip in [c for c in clips if c.label == label][:each]
        ]
        return chosen, DetectorConfig(
            (self.learner.recogniser(self.learner.fit(self.takes.dataset(chosen))),)
        )

    def listening(self, names, taught=()):
        return DetectorConfig((*taught, *listening(names, self.backbone, print).scorers))

    def windows(self, audio):
        """Each back-to-back window's RMS, and what YAMNet's last layer makes of it."""
        samples = audio.at(16_000)
        windows = np.pad(samples, (0, -len(samples) % WINDOW_SAMPLES)).reshape(-1, WINDOW_SAMPLES)
        return windows.std(axis=1), np.array(
            [self.backbone.summary(mel_magnitudes(w, 16_000)) for w in windows]
        )


def runs_of(label, hits):
    edges = np.flatnonzero(np.diff(np.r_[0, hits, 0])).reshape(-1, 2) * WINDOW_SECONDS
    return [Span(label, start, end, start + WINDOW_SECONDS) for start, end in edges]


def scored(scenes, alerts):
    score = Score()
    for (_, truth), raised in zip(scenes, alerts, strict=True):
        score.add(truth, raised)
    return score


def heard_by(config, scenes):
    return [alerts_in(audio.samples, RATE, config) for audio, _ in scenes]


def summary(scores):
    figures = [score.figures() for score in scores]
    return (
        np.mean(
            [(row["macro_f1"], row["delay_median_seconds"] or np.inf) for row in figures], axis=0
        )
        .round(3)
        .tolist()
    )


def windows_and_regression(data, taught, scenes):
    """The usual way to teach YAMNet: a score for each of several gates and thresholds."""

    def unit(rows):
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)

    rows = [
        (clip.label, row)
        for clip in taught
        for rms, layer in [data.windows(data.audio(clip))]
        for row in unit(layer[rms > rms.max() / 10])
    ]
    head = LogisticRegression(C=30, class_weight="balanced", max_iter=500).fit(
        [row for _, row in rows], [label for label, _ in rows]
    )
    heard = [
        (rms / np.quantile(rms, 0.25), head.predict_proba(unit(layer)))
        for rms, layer in (data.windows(audio) for audio, _ in scenes)
    ]

    def alerts(rise, odds, gate, threshold):
        said = np.where(
            odds.max(axis=1) >= threshold, head.classes_[odds.argmax(axis=1)], "unknown"
        )
        return [
            span for label in set(said) for span in runs_of(label, (rise > gate) & (said == label))
        ]

    return [
        scored(scenes, [alerts(*one, *setting) for one in heard])
        for setting in product((1.25, 1.4, 1.8, 2.2), (0.4, 0.5, 0.6, 0.7, 0.8, 0.9))
    ]


def against_windows(data):
    for corpus in CORPORA:
        ours, theirs = [], []
        for seed in range(5):
            clips, played = data.halves(corpus, seed)
            known = shuffled({clip.label for clip in clips}, seed, 0)[:6]
            taught, config = data.config(clips, known, 10)
            scenes = data.scenes(
                played, lambda label, known=known: label if label in known else "unknown", seed
            )
            ours.append(scored(scenes, heard_by(config, scenes)))
            theirs.append(windows_and_regression(data, taught, scenes))
        print(
            f"{corpus}, F1 and delay: osard {summary(ours)}; windows, at their best "
            f"{max(map(summary, zip(*theirs, strict=True)))}",
            flush=True,
        )


def nothing(data):
    clips = data.halves("office", 0)[0]
    _, taught = data.config(clips, shuffled({clip.label for clip in clips}, 0, 0)[:6], 10)
    labels = ["smoke_alarm", "glass_break", "baby_cry", "dog_bark", "doorbell", "knock"]
    config = data.listening(labels, taught.scorers)
    for name in ("backgrounds", "busy"):
        scenes = [
            looped(audio, 240 * RATE if name == "backgrounds" else len(audio.at(RATE)))
            for audio in data.recordings(name)
        ]
        labels = Counter(
            alert.label for samples in scenes for alert in alerts_in(samples, RATE, config)
        )
        print(f"{name}, {sum(map(len, scenes)) / RATE / 60:.0f} min: {dict(labels)}", flush=True)


def alerts_with_looks(samples, rate):
    detector = Detector(rate, DetectorConfig(), clips=True)
    for block in np.array_split(samples, len(samples) // rate):
        yield from (event for event in detector.feed(block) if isinstance(event, Alert))


def unknown_sounds(data, corpus, background, room, seed):
    """The label and look of each alert that 220 clips raise in one room, with nothing taught."""
    rng = np.random.default_rng(seed)
    clips = [data.clips(corpus)[at] for at in rng.permutation(len(data.clips(corpus)))[:220]]
    scene = compose(
        [(clip.label, data.audio(clip)) for clip in clips], background, [room], rng, room_share=1
    )
    for alert in alerts_with_looks(scene.samples, RATE):
        met = (s.label for s in scene.truth if s.start - 0.5 < alert.start / RATE < s.end + 0.5)
        yield next(met, "stray"), alert.look


def group_figures(sounds, backbone):
    """Purity and the number of groups: in the inbox at the end, and as the alerts named them."""
    groups, announced = Groups(), defaultdict(list)
    for number, (label, look) in enumerate(sounds):
        name, _ = groups.add({"id": number, "label": label}, fingerprint(look, backbone))
        announced[name].append(label)
    inbox = [[event["label"] for event in group["events"]] for group in groups.listing()]
    return [
        (sum(max(Counter(labels).values()) for labels in found) / sum(map(len, found)), len(found))
        for found in (inbox, announced.values())
    ]


def grouping(data):
    places = list(product(data.recordings("backgrounds"), data.recordings("rooms")))
    for corpus in CORPORA:
        classes, figures = len({clip.label for clip in data.clips(corpus)}), defaultdict(list)
        for seed, place in enumerate(places):
            sounds = list(unknown_sounds(data, corpus, *place, seed))
            for name, backbone in (("with", data.backbone), ("without", None)):
                figures[name].append(np.divide(group_figures(sounds, backbone), (1, classes)))
        for name, rows in figures.items():
            for where, scenes in zip(("inbox", "alerts"), np.swapaxes(rows, 0, 1), strict=True):
                purity, each = scenes.T
                print(
                    f"{corpus} groups {name} YAMNet, {where}: {purity.mean():.1%} pure "
                    f"({purity.min():.1%} to {purity.max():.1%}), {each.mean():.2f} for each class "
                    f"({each.min():.1f} to {each.max():.1f}); {np.sum((purity >= 0.9) & (each <= 3))}"
                    f" of {len(scenes)} scenes are 90% pure with at most 3",
                    flush=True,
                )


def main():
    rows = {row.__name__: row for row in (against_windows, nothing, grouping)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", nargs="+", choices=rows, default=list(rows))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data = Data(arguments.data, Path(scratch))
        for name in arguments.rows:
            rows[name](data)


if __name__ == "__main__":
    main()
