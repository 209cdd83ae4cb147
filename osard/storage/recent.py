"""The audio of recent events: in memory, and on disk only where clip keeping is on."""

import shutil
import threading
from collections import OrderedDict
from pathlib import Path

import numpy as np

from osard.config.schema import ClipsConfig
from osard.core.types import Floats
from osard.storage.files import write_atomically

FREE_SPACE_FLOOR_BYTES = 200_000_000


class RecentAudio:
    def __init__(self, folder: Path, settings: ClipsConfig) -> None:
        self.settings = settings
        self.fault: str | None = None
        self._folder = folder
        self._lock = threading.Lock()
        self._memory: OrderedDict[str, tuple[Floats, int]] = OrderedDict()
        self._memory_bytes = 0
        kept = sorted(
            (path.stat().st_mtime, path.stem, path.stat().st_size) for path in folder.glob("*.flac")
        )
        self._disk = OrderedDict((event_id, size) for _, event_id, size in kept)
        self._disk_bytes = sum(self._disk.values())

    def __contains__(self, event_id: str) -> bool:
        return event_id in self._memory or event_id in self._disk

    def add(self, event_id: str, samples: Floats, rate: int, to_disk: bool) -> None:
        compact = (samples / np.abs(samples).max(initial=1e-9)).astype(np.float16)
        with self._lock:
            self._memory[event_id] = compact, rate
            self._memory_bytes += compact.nbytes
            if to_disk:
                self._keep(event_id)
            while self._memory_bytes > self.settings.memory_megabytes * 1e6:
                self._memory_bytes -= self._memory.popitem(last=False)[1][0].nbytes

    def flac(self, event_id: str) -> bytes | None:
        from osard.storage.clips import Audio

        if held := self._memory.get(event_id):
            return Audio(held[0].astype(np.float32), held[1]).to_flac()
        try:
            return self._path(event_id).read_bytes() if event_id in self._disk else None
        except OSError:
            return None

    def erase(self, event_id: str) -> None:
        with self._lock:
            if held := self._memory.pop(event_id, None):
                self._memory_bytes -= held[0].nbytes
            if event_id in self._disk:
                self._unlink(event_id)

    def _path(self, event_id: str) -> Path:
        return self._folder / f"{event_id}.flac"

    def _unlink(self, event_id: str) -> None:
        self._path(event_id).unlink(missing_ok=True)
        self._disk_bytes -= self._disk.pop(event_id)

    def _keep(self, event_id: str) -> None:
        content = self.flac(event_id) or b""
        try:
            if shutil.disk_usage(self._folder.parent).free < FREE_SPACE_FLOOR_BYTES:
                self.fault = (
                    f"clips are not kept: less than {FREE_SPACE_FLOOR_BYTES // 10**6} MB "
                    "of disk is free"
                )
                return
            write_atomically(self._path(event_id), content, sync=False)
            self._disk[event_id] = len(content)
            self._disk_bytes += len(content)
            while self._disk_bytes > self.settings.quota_megabytes * 1e6:
                self._unlink(next(iter(self._disk)))
            self.fault = None
        except OSError as error:
            self.fault = f"clips are not kept: cannot write to {self._folder}: {error.strerror}"
