"""Clips to a dataset. Each take is seeded by its clip, so a cached one equals a fresh one."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osard import __version__
from osard.blas import one_blas_thread
from osard.core.types import Look
from osard.errors import UserError
from osard.generated import strangers
from osard.learning.augment import Augmenter, Prepared, prepare
from osard.learning.learner import STRANGER, Dataset, Learner, Take
from osard.names import HEARD_LIVE
from osard.storage.clips import Audio
from osard.storage.files import write_atomically
from osard.storage.models import ARRAYS_FORMAT, ClipEntry, ModelStore

NO_LABEL = ""  # of a clip that shows what the labels are not
Rows = NDArray[Any]
TRIES = 5  # a sound played too faintly for the VAD is played again


class Takes:
    def __init__(
        self, learner: Learner, store: ModelStore, backgrounds: Sequence[str] = ()
    ) -> None:
        self._learner, self._store, self._backgrounds = learner, store, backgrounds

    def signature(self, clips: int) -> str:
        """Of all that takes depend on, besides their own clip."""
        recipe = replace(self._learner.recipe, increment="", distance="")
        backbone = self._learner.backbone and self._learner.backbone.id
        first = self._as_recorded_first(clips)
        settings = __version__, ARRAYS_FORMAT, recipe, backbone, tuple(self._backgrounds), first
        return hashlib.sha256(repr(settings).encode()).hexdigest()[:10]

    def _as_recorded_first(self, clips: int) -> bool:
        """A clip's only take is augmented."""
        return self._learner.takes_per_clip(clips) > 1

    @cached_property
    def _augmenter(self) -> Augmenter:
        rate = self._learner.rate
        return Augmenter(
            rate,
            [self.audio(clip_id, "a background").at(rate) for clip_id in self._backgrounds],
            self._learner.shares,
        )

    def audio(self, clip_id: str, name: str) -> Audio:
        path = self._store.clip_path(clip_id)
        try:
            return Audio.from_flac(path.read_bytes(), f"{name} ({path})")
        except FileNotFoundError:
            raise UserError(
                f"the kept copy of {name} is missing: {path}; restore it from a backup"
            ) from None

    def dataset(self, clips: Sequence[ClipEntry], labels: tuple[str, ...] = ()) -> Dataset:
        """`labels` gives their order, where it is not that of the clips."""
        with one_blas_thread():
            return self._dataset(clips, labels or tuple(dict.fromkeys(c.label for c in clips)))

    def _dataset(self, clips: Sequence[ClipEntry], labels: tuple[str, ...]) -> Dataset:
        recordings = {
            name: number
            for number, name in enumerate(dict.fromkeys(clip.recording for clip in clips))
        }
        columns = {NO_LABEL: STRANGER} | {label: column for column, label in enumerate(labels)}
        count, takes = self._learner.takes_per_clip(len(clips)), []
        signature = self.signature(len(clips))
        as_recorded_first = self._as_recorded_first(len(clips))
        for done, clip in enumerate(clips, 1):
            played = self._cached(clip.id, signature, count, self._player(clip, as_recorded_first))
            if not played:
                raise UserError(
                    f"{clip.name}: no sound stands out in it; remove it or record it again"
                )
            column = columns[clip.label]
            takes += [Take(column, recordings[clip.recording], rows) for rows in played]
            self._learner.progress("listening", done, len(clips))
        played = self._cached("strangers", signature, self._learner.strangers, self._play_stranger)
        takes += [
            Take(STRANGER, len(recordings) + number, rows) for number, rows in enumerate(played)
        ]
        return Dataset(labels, takes)

    def as_recorded(self, clip: ClipEntry) -> list[Look]:
        """The last look at each stretch of a clip, with nothing done to it: for testing."""
        played = self._augmenter.play_as_recorded(
            self._prepared(clip), np.random.default_rng([int(clip.id, 16), 1, 1])
        )
        return [looks[-1] for looks in played if looks]

    def _prepared(self, clip: ClipEntry) -> Prepared:
        rate = self._learner.rate
        return prepare(
            self.audio(clip.id, clip.name).at(rate), rate, clip.recording.startswith(HEARD_LIVE)
        )

    def _player(self, clip: ClipEntry, as_recorded_first: bool) -> Callable[[int, int], list[Look]]:
        prepared: list[Prepared] = []

        def play(take: int, attempt: int) -> list[Look]:
            if not prepared:
                prepared.append(self._prepared(clip))
            rng = np.random.default_rng([int(clip.id, 16), take, attempt])
            if not self._learner.recipe.augment or (take == 0 and as_recorded_first):
                stretches = list(
                    self._augmenter.play_as_recorded(prepared[0], rng, in_a_room=take > 0)
                )
                return stretches[take % len(stretches)]
            return self._augmenter.play(prepared[0], rng)

        return play

    def _play_stranger(self, take: int, attempt: int) -> list[Look]:
        rng = np.random.default_rng([take, attempt])
        sound = Audio(strangers.stranger(rng), strangers.RATE).at(self._learner.rate)
        return self._augmenter.play(Prepared((sound,)), rng)

    def _cached(
        self, name: str, signature: str, count: int, play: Callable[[int, int], list[Look]]
    ) -> list[Rows]:
        path = self._store.cache_path(name, signature)
        try:
            with np.load(path) as stored:
                takes = np.split(stored["rows"], stored["ends"][:-1])
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            takes = []
        if (known := len(takes)) < count:
            for take in range(known, count):
                tries = (play(take, attempt) for attempt in range(TRIES))
                if looks := next(filter(None, tries), None):
                    takes.append(self._learner.encode(looks))
            if len(takes) > known:
                content = io.BytesIO()
                np.savez(
                    content,
                    rows=np.concatenate(takes),
                    ends=np.cumsum([len(rows) for rows in takes]),
                )
                write_atomically(path, content.getvalue(), sync=False)
        return takes[:count]
