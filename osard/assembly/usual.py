"""What each source usually hears, kept from one run to the next."""

import io
import threading
import time
import zipfile
from pathlib import Path

import numpy as np

from osard.core.scorer import Scorer
from osard.names import identifier
from osard.recognisers.novelty import Novelty
from osard.storage.files import write_atomically
from osard.storage.models import ARRAYS_FORMAT

SAVED_EVERY_SECONDS = 3600  # a full memory is 1 MB


class UsualSounds:
    def __init__(self, folder: Path | None) -> None:
        self.fault: str | None = None
        self._folder = folder
        self._memories: dict[str, Novelty] = {}
        self._saved_at = time.monotonic()
        self._lock = threading.Lock()

    def own(self, source: str, scorer: Scorer) -> Scorer:
        """The scorer itself, unless it learns a place: then the one that knows this source."""
        if not isinstance(scorer, Novelty):
            return scorer
        with self._lock:
            known = self._memories.get(source)
            if not known or _made_with(known) != _made_with(scorer):
                if known:
                    self._write(source, known)
                known = self._memories[source] = self._read(source, scorer.for_new_place())
            return known

    def settled(self, source: str) -> float:
        """From 0 to 1. Until 1, nothing is unusual there. A source that never listens for it has 1."""
        memory = self._memories.get(source)
        return memory.settled if memory else 1.0

    def erase(self, source: str | None) -> None:
        """One source's, or every source's, also of those that are no longer configured."""
        with self._lock:
            for name, memory in self._memories.items():
                if source in (None, name):
                    memory.erase()
            pattern = f"{identifier(source)}.*" if source else "*"
            for path in self._folder.glob(pattern) if self._folder else ():
                path.unlink()

    def save_when_due(self) -> None:
        if time.monotonic() - self._saved_at > SAVED_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        with self._lock:
            self._saved_at, self.fault = time.monotonic(), None
            for source, memory in self._memories.items():
                self._write(source, memory)

    def _path(self, source: str, memory: Novelty) -> Path | None:
        return self._folder and self._folder / f"{identifier(source)}.{_made_with(memory)}.npz"

    def _read(self, source: str, memory: Novelty) -> Novelty:
        if (path := self._path(source, memory)) and path.exists():
            try:
                with np.load(path) as stored:
                    memory.restore(stored)
            except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
                memory.erase()
                self.fault = f"{path} cannot be read, so {source} learns its usual sounds again"
        return memory

    def _write(self, source: str, memory: Novelty) -> None:
        if (path := self._path(source, memory)) and memory.seconds:
            content = io.BytesIO()
            np.savez(content, allow_pickle=False, **memory.arrays())
            try:
                write_atomically(path, content.getvalue())
            except OSError as error:
                self.fault = f"usual sounds will not survive a restart: cannot write {path}: {error.strerror}"


def _made_with(memory: Novelty) -> str:
    """Vectors compare only with those of the same networks."""
    return f"{memory.backbone.id if memory.backbone else 'spectral'}-{ARRAYS_FORMAT}"
