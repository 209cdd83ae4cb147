"""A manifest's clips to its arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from osard.backbone.network import Backbone
from osard.blas import one_blas_thread
from osard.core.scorer import DEFAULT_THRESHOLD
from osard.core.types import Arrays, Floats
from osard.learning import patterns
from osard.learning.learner import STRANGER, Dataset, Fitted, Learner, Progress, Report, learner_for
from osard.learning.signatures import Candidate, signals_among, signature_arrays
from osard.learning.sorting import separate_sounds
from osard.learning.takes import NO_LABEL, Takes
from osard.names import UNKNOWN, is_ignored
from osard.recognisers.recipe import METHODS
from osard.storage.models import ARRAYS_FORMAT, ClipEntry, Manifest, ModelStore

Signals = list[list[Candidate]]


def fit(
    store: ModelStore,
    draft: Manifest,
    backbone: Backbone | None,
    progress: Progress,
    grown: tuple[Manifest, str] | None = None,
) -> tuple[Manifest, Arrays]:
    """`grown` is the version before and the one label that has gained clips since, if that is all."""
    fitted, clips, used = Fitted((), (), {}, {}), draft.clips, None
    if clips:
        learner = learner_for(draft.recipe, backbone, progress)
        takes, used = Takes(learner, store, draft.backgrounds), learner.backbone
        if METHODS[draft.recipe.method].signatures:
            clips, fitted = _signatures_and_kinds(learner, takes, clips, _known_to_vary(grown))
        else:
            fitted = _kinds_alone(learner, takes, store, clips, grown)
        store.prune_cache({clip.id for clip in clips} | {"strangers"}, takes.signature(len(clips)))
    return replace(
        draft,
        clips=clips,
        labels=fitted.labels,
        thresholds=fitted.thresholds,
        report=fitted.report,
        backbone=used.id if used else "",
        arrays_format=ARRAYS_FORMAT,
    ), fitted.arrays


def _kinds_alone(
    learner: Learner,
    takes: Takes,
    store: ModelStore,
    clips: Sequence[ClipEntry],
    grown: tuple[Manifest, str] | None,
) -> Fitted:
    data = takes.dataset(clips)
    if not grown or data.labels[: len(grown[0].labels)] != grown[0].labels:
        return learner.fit(data)
    before, label = grown
    earlier = Fitted(before.labels, before.thresholds, store.arrays(before), before.report)
    return learner.extend(earlier, data, label)


def _known_to_vary(grown: tuple[Manifest, str] | None) -> set[str]:
    """The labels in whose unchanged clips no signal was found before."""
    if not grown:
        return set()
    before, label = grown
    return set(before.labels) - {label} - {clip.label for clip in before.clips if clip.signature}


def _signatures_and_kinds(
    learner: Learner, takes: Takes, clips: Sequence[ClipEntry], varying: set[str]
) -> tuple[tuple[ClipEntry, ...], Fitted]:
    labels = tuple(dict.fromkeys(clip.label for clip in clips))
    with one_blas_thread():
        clips, signals = _find_signals(takes, labels, clips, varying)
    arrays: Arrays = {"column_labels": np.zeros(0, int)}
    report: Report = {}
    if not all(clip.signature for clip in clips):
        clips, data, owners = _kinds_apart(takes, labels, clips)
        head = learner.fit(data)
        arrays = {**head.arrays, "column_labels": np.array(owners)}
        report = _by_label(
            head.report, dict(zip(data.labels, (labels[k] for k in owners), strict=True))
        )
    if signals:
        with one_blas_thread():
            arrays = {**arrays, **signature_arrays(signals)}
        report = _repeats(signals, labels) | report
    return clips, Fitted(labels, (DEFAULT_THRESHOLD,) * len(labels), arrays, report)


def _kinds_apart(
    takes: Takes, labels: Sequence[str], clips: Sequence[ClipEntry]
) -> tuple[tuple[ClipEntry, ...], Dataset, list[int]]:
    """A column for each label and each ignored sound, and the label that each belongs to.

    A signature's clips show what none of them is.
    """
    kinds = [clip for clip in clips if not clip.signature]
    named = [replace(c, label=NO_LABEL if c.signature else c.id) for c in clips]
    each_clip = takes.dataset(named, tuple(clip.id for clip in kinds))
    ignored = [column for column, clip in enumerate(kinds) if is_ignored(clip.label)]
    first = 1 + max((c.sound for c in clips if c.signature and is_ignored(c.label)), default=-1)
    for column, sound in zip(ignored, separate_sounds(each_clip, ignored), strict=True):
        kinds[column] = replace(kinds[column], sound=first + sound)
    keys = [(labels.index(clip.label), clip.sound) for clip in kinds]
    columns = sorted(set(keys))
    column_of = {STRANGER: STRANGER} | {at: columns.index(key) for at, key in enumerate(keys)}
    data = Dataset(
        tuple(map(str, range(len(columns)))),
        [replace(take, label=column_of[take.label]) for take in each_clip.takes],
        tuple({column_of[at] for at in ignored}),
    )
    numbered = {clip.id: clip for clip in kinds}
    return tuple(numbered.get(c.id, c) for c in clips), data, [owner for owner, _ in columns]


def _find_signals(
    takes: Takes, labels: Sequence[str], clips: Sequence[ClipEntry], varying: set[str]
) -> tuple[tuple[ClipEntry, ...], Signals]:
    """Marks the clips that are heard by their signature alone, and numbers their signals."""

    def read(clip: ClipEntry) -> Floats:
        return takes.audio(clip.id, clip.name).at(patterns.RATE)

    marked: dict[str, int] = {}
    signals: Signals = []
    for number, label in enumerate(labels):
        own = {
            Candidate(number, clip.recording, partial(read, clip)): clip
            for clip in clips
            if clip.label == label
        }
        if label in varying and len({candidate.recording for candidate in own}) > 1:
            continue
        found = signals_among(list(own), each_alone=is_ignored(label))
        signals += found
        for sound, signal in enumerate(found):
            marked |= {own[candidate].id: sound for candidate in signal if candidate.is_signal}
    return tuple(
        replace(c, signature=c.id in marked, sound=marked.get(c.id, 0)) for c in clips
    ), signals


def _by_label(report: Mapping[str, Any], label_of: dict[str, str]) -> Report:
    """The mean of the results of each label's separate sounds."""
    merged: Report = {}
    for name, shares in report.items():
        own = merged.setdefault(label_of[name], {})
        sounds = sum(label_of[other] == label_of[name] for other in report)
        for heard, share in shares.items():
            label = label_of.get(heard, heard)
            own[label] = round(own.get(label, 0) + share / sounds, 3)
    return merged


def _repeats(signals: Signals, labels: Sequence[str]) -> Report:
    """For each label with two recordings, the share of its examples that another one matches."""
    report = {}
    for number, label in enumerate(labels):
        own = [c for signal in signals for c in signal if c.label == number]
        if len({candidate.recording for candidate in own}) > 1:
            share = round(sum(bool(candidate.partners) for candidate in own) / len(own), 3)
            report[label] = {label: share} | ({UNKNOWN: round(1 - share, 3)} if share < 1 else {})
    return report
