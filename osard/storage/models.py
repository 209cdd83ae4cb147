"""A model folder: numbered versions of a manifest plus arrays, and the clips they came from.

Invariants:
- `manifest.json` is replaced last and atomically, so a reader sees the old version or the new.
- Everything that a manifest names is on disk before it is.
- A clip is deleted only by `erase`.
"""

import hashlib
import io
import json
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from osard.backbone.files import FORMAT_1_BACKBONE
from osard.core.types import Arrays
from osard.errors import UserError
from osard.recognisers.recipe import METHODS, Recipe
from osard.storage.files import locked, write_atomically

FORMAT = 2
ARRAYS_FORMAT = 2  # with signatures, and with everyday sounds among the negatives
VERSIONS_WITH_ARRAYS = 10  # older ones are rebuilt from their clips if undo reaches them


@dataclass(frozen=True)
class ClipEntry:
    id: str
    label: str
    name: str
    recording: str  # clips of one recording stay on one side of every split
    # Fitting sets these two.
    signature: bool = False  # it is heard by its pattern in time and pitch, and not by its kind
    sound: int = 0  # which of its label's separate sounds it is, counted from 0


@dataclass(frozen=True)
class Manifest:
    recipe: Recipe
    labels: tuple[str, ...] = ()
    thresholds: tuple[float, ...] = ()
    clips: tuple[ClipEntry, ...] = ()
    backgrounds: tuple[str, ...] = ()
    report: Mapping[str, Any] = field(default_factory=dict)
    note: str = ""
    version: int = 0
    parent: int | None = None  # where undo leads: 0 is no model, None is nowhere
    created: str = ""
    arrays_sha256: str = ""
    backbone: str = ""  # the id of the network whose activations the arrays were fitted to
    arrays_format: int = 1

    @property
    def is_outdated(self) -> bool:
        """It still hears as it did, and would hear better if it were rebuilt from its clips."""
        rebuilt_methods = ("embedding", "spectral")
        return self.arrays_format < ARRAYS_FORMAT and self.recipe.method in rebuilt_methods

    def to_json(self) -> bytes:
        fields = {"format": FORMAT, **asdict(self)}
        return json.dumps({**fields, "sha256": _checksum(fields)}, indent=1).encode()

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        """Raises ValueError with the reason."""
        try:
            fields = json.loads(content)
            later, stated = fields["format"] > FORMAT, fields.pop("sha256", None)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise ValueError("its manifest is truncated or is not one") from None
        if later:
            raise ValueError(
                f"it has format {fields['format']}, from a later osard; this one reads {FORMAT}"
            )
        if stated != _checksum(fields):
            raise ValueError("its manifest was altered")
        if fields["recipe"]["method"] not in METHODS:
            raise ValueError(f"its method, {fields['recipe']['method']}, is from a later osard")
        if fields.pop("format") == 1 and fields["recipe"]["method"] == "embedding":
            fields["backbone"] = FORMAT_1_BACKBONE
        fields |= {key: tuple(fields[key]) for key in ("labels", "thresholds", "backgrounds")}
        fields["recipe"] = Recipe.from_json(fields["recipe"])
        fields["clips"] = tuple(ClipEntry(**clip) for clip in fields["clips"])
        return cls(**fields)

    def unpack(self, content: bytes) -> Arrays:
        if hashlib.sha256(content).hexdigest() != self.arrays_sha256:
            raise ValueError("its arrays are truncated or altered")
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            return dict(archive)


def _checksum(fields: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


class ModelStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._current = folder / "manifest.json"

    def clip_path(self, clip_id: str) -> Path:
        return self.folder / "clips" / f"{clip_id}.flac"

    def cache_path(self, name: str, signature: str) -> Path:
        return self.folder / "cache" / f"{name}.{signature}.npz"

    def arrays_path(self, version: int) -> Path:
        return self.folder / "versions" / f"{version}.npz"

    def current(self) -> Manifest | None:
        with self._explained():
            return (
                Manifest.from_json(self._current.read_bytes()) if self._current.exists() else None
            )

    def arrays(self, manifest: Manifest) -> Arrays:
        with self._explained():
            return manifest.unpack(self.arrays_path(manifest.version).read_bytes())

    def history(self) -> Iterator[Manifest]:
        """The versions whose manifests are whole, newest first."""
        for version in reversed(self._versions()):
            try:
                yield Manifest.from_json(
                    self.arrays_path(version).with_suffix(".json").read_bytes()
                )
            except ValueError:
                continue

    @contextmanager
    def changing(self) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with locked(self.folder):
                yield
        except OSError as error:
            raise UserError(f"cannot write the model in {self.folder}: {error.strerror}") from None

    def commit(self, manifest: Manifest, arrays: Arrays) -> Manifest:
        packed = io.BytesIO()
        np.savez(packed, allow_pickle=False, **arrays)
        manifest = replace(
            manifest,
            version=max(self._versions(), default=0) + 1,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            arrays_sha256=hashlib.sha256(packed.getvalue()).hexdigest(),
        )
        path = self.arrays_path(manifest.version)
        write_atomically(path, packed.getvalue())
        write_atomically(path.with_suffix(".json"), manifest.to_json())
        self.adopt(manifest)
        for version in self._versions()[:-VERSIONS_WITH_ARRAYS]:
            self.arrays_path(version).unlink(missing_ok=True)
        return manifest

    def adopt(self, manifest: Manifest | None) -> None:
        if manifest:
            write_atomically(self._current, manifest.to_json())
        else:
            self._current.unlink(missing_ok=True)

    def erase(self, clip_ids: Collection[str]) -> None:
        """Delete the clips, what was computed from them, and the versions that learnt from them."""
        for clip_id in clip_ids:
            for path in [self.clip_path(clip_id), *(self.folder / "cache").glob(f"{clip_id}.*")]:
                path.unlink(missing_ok=True)
        for manifest in list(self.history()):
            if any(clip.id in clip_ids for clip in manifest.clips):
                self.arrays_path(manifest.version).unlink(missing_ok=True)
                self.arrays_path(manifest.version).with_suffix(".json").unlink()

    def prune_cache(self, names: Collection[str], signature: str) -> None:
        wanted = {self.cache_path(name, signature) for name in names}
        for path in set((self.folder / "cache").glob("*.npz")) - wanted:
            path.unlink()

    def _versions(self) -> list[int]:
        stems = (path.stem for path in (self.folder / "versions").glob("*.json"))
        return sorted(int(stem) for stem in stems if stem.isdecimal())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (PermissionError, NotADirectoryError) as error:
            raise UserError(f"cannot read the model in {self.folder}: {error.strerror}") from None
        except (ValueError, OSError) as error:
            reason = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
            raise UserError(
                f"the model in {self.folder} cannot be used: {reason}. Go back to the last whole "
                f"version with `osard undo --model {shlex.quote(str(self.folder))}`"
            ) from None
