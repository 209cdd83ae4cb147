"""The audio of recent events: in memory, and on disk only where clip keeping is on.

Sounds that wait for a name make way only for each other. They may fill most of the room; the rest
is for recognised sounds, so that those can be corrected.
"""

import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from osard.config.schema import ClipsConfig
from osard.core.clips import LONGEST_SECONDS
from osard.core.types import Floats
from osard.storage.files import write_atomically

FREE_SPACE_FLOOR_BYTES = 200_000_000
WAITING_SHARE = 0.75


def _surplus(sizes: dict[str, int], megabytes: float, waiting: Sequence[str]) -> Iterator[str]:
    """The events that must go. Both arguments have those first that can best be spared."""
    held = [event_id for event_id in waiting if event_id in sizes]
    others = sizes.keys() - held
    room, total = megabytes * 1e6, sum(sizes.values())
    excess = sum(sizes[event_id] for event_id in held) - WAITING_SHARE * room
    while excess > 0 and len(held) > 1 and next(reversed(sizes)) not in others:
        excess, total = excess - sizes[held[0]], total - sizes[held[0]]
        yield held.pop(0)
    for event_id in [*(event_id for event_id in sizes if event_id in others), *held]:
        if total <= room:
            return
        total -= sizes[event_id]
        yield event_id


class RecentAudio:
    def __init__(self, folder: Path, settings: ClipsConfig) -> None:
        self.settings = settings
        self.fault: str | None = None
        self._folder = folder
        self._lock = threading.Lock()
        self._memory: dict[str, tuple[Floats, int]] = {}
        with suppress(OSError):
            for half_written in folder.glob(".*.flac.partial"):
                half_written.unlink()
        kept = sorted(
            (path.stat().st_mtime, path.stem, path.stat().st_size) for path in folder.glob("*.flac")
        )
        self._disk = {event_id: size for _, event_id, size in kept}

    def __contains__(self, event_id: str) -> bool:
        return event_id in self._memory or event_id in self._disk

    def in_memory(self) -> list[str]:
        return list(self._memory)

    def on_disk(self) -> list[str]:
        return list(self._disk)

    def add(
        self, event_id: str, samples: Floats, rate: int, to_disk: bool, waiting: Sequence[str] = ()
    ) -> None:
        compact = (samples / np.abs(samples).max(initial=1e-9)).astype(np.float16)
        with self._lock:
            self._memory[event_id] = compact, rate
            if to_disk:
                self._keep(event_id, self.flac(event_id) or b"", waiting)
            sizes = {name: held.nbytes for name, (held, _) in self._memory.items()}
            for name in _surplus(sizes, self.settings.memory_megabytes, waiting):
                del self._memory[name]

    def keep_whole(self, event_id: str, flac: bytes, waiting: Sequence[str] = ()) -> None:
        """In place of its opening on disk. One that outweighs the quota would only empty the folder."""
        with self._lock:
            if len(flac) <= self.settings.quota_megabytes * 1e6:
                self._keep(event_id, flac, waiting)

    def flac(self, event_id: str) -> bytes | None:
        """The event's opening, which is as much as teaching takes."""
        from osard.storage.clips import Audio, opening_of

        if held := self._memory.get(event_id):
            return Audio(held[0].astype(np.float32), held[1]).to_flac()
        stored = self._read(event_id)
        return stored and opening_of(stored, self.settings.lead_seconds + LONGEST_SECONDS + 1)

    def recording(self, event_id: str) -> bytes | None:
        """All that is held of the event."""
        return self._read(event_id) or self.flac(event_id)

    def _read(self, event_id: str) -> bytes | None:
        try:
            return self._path(event_id).read_bytes() if event_id in self._disk else None
        except OSError:
            return None

    def erase(self, event_id: str) -> None:
        with self._lock:
            self._memory.pop(event_id, None)
            if event_id in self._disk:
                self._unlink(event_id)

    def _path(self, event_id: str) -> Path:
        return self._folder / f"{event_id}.flac"

    def _unlink(self, event_id: str) -> None:
        try:
            self._path(event_id).unlink(missing_ok=True)
            del self._disk[event_id]
        except OSError as error:
            self.fault = f"cannot delete a clip in {self._folder}: {error.strerror}"

    def _keep(self, event_id: str, content: bytes, waiting: Sequence[str]) -> None:
        try:
            if shutil.disk_usage(self._folder.parent).free < FREE_SPACE_FLOOR_BYTES:
                self.fault = (
                    f"clips are not kept: less than {FREE_SPACE_FLOOR_BYTES // 10**6} MB "
                    "of disk is free"
                )
                return
            write_atomically(self._path(event_id), content, sync=False)
        except OSError as error:
            self.fault = f"clips are not kept: cannot write to {self._folder}: {error.strerror}"
            return
        self._disk[event_id], self.fault = len(content), None
        for name in list(_surplus(self._disk, self.settings.quota_megabytes, waiting)):
            self._unlink(name)
