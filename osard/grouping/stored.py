"""The groups on disk: each sound's alert and vector, and no audio."""

import io
import json
import threading
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from time import monotonic

import numpy as np

from osard.grouping.groups import Groups
from osard.storage.files import set_aside, write_atomically

FORMAT = 1
# A quiet place is saved within seconds of each sound, and a busy one about once an hour.
BYTES_A_DAY, BYTES_AT_ONCE = 8_000_000, 500_000
LEAST_BYTES = 16_384  # what the smallest write costs a file system


class GroupsFile:
    def __init__(self, path: Path) -> None:
        self.fault: str | None = None
        self._path, self._is_writable = path, True
        self._lock = threading.Lock()
        self._saved_revision = 0
        self._allowance, self._allowance_at = float(BYTES_AT_ONCE), monotonic()

    def load(self) -> Groups:
        path = self._path
        try:
            with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as stored:
                about = json.loads(stored["about"].tobytes())
                if about["format"] <= FORMAT:
                    return Groups.from_stored(about["sounds"], stored["vectors"])
            self._is_writable = False
            self.fault = f"{path} is from a later osard; it is left untouched and not used"
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self._is_writable, self.fault = False, f"cannot read {path}: {error.strerror}"
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
            self.fault = f"{path} is corrupt, so groups start afresh"
            with suppress(OSError):
                self.fault += f"; it is set aside as {set_aside(path)}"
        return Groups()

    def is_due(self, groups: Groups) -> bool:
        return groups.revision != self._saved_revision and self._allowed() > 0

    def save(self, groups: Groups) -> None:
        with self._lock:
            if not self._is_writable or (revision := groups.revision) == self._saved_revision:
                return
            sounds, vectors = groups.to_stored()
            about = json.dumps({"format": FORMAT, "sounds": sounds}).encode()
            packed = io.BytesIO()
            np.savez_compressed(packed, about=np.frombuffer(about, np.uint8), vectors=vectors)
            spent = packed.getbuffer().nbytes + LEAST_BYTES
            self._allowance, self._allowance_at = self._allowed() - spent, monotonic()
            try:
                write_atomically(self._path, packed.getvalue())
                self._saved_revision, self.fault = revision, None
            except OSError as error:
                self.fault = f"groups will not survive a restart: cannot write {self._path}: {error.strerror}"

    def _allowed(self) -> float:
        earned = (monotonic() - self._allowance_at) * BYTES_A_DAY / 86_400
        return min(self._allowance + earned, BYTES_AT_ONCE)
