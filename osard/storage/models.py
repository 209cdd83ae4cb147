"""A model folder: numbered versions of a manifest plus arrays, and the clips they came from.

Invariants:
- `manifest.json` is replaced last and atomically, so a reader sees the old version or the new.
- Everything that a manifest names is on disk before it is.
- A sound keeps its identity through renames and merges. One that is taught anew gets a new one.
"""

import hashlib
import io
import json
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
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
    # Each identity's label. A label's first is its own; any others were merged into it.
    identities: Mapping[str, str] = field(default_factory=dict)

    def identity(self, label: str) -> str:
        return next(identity for identity, name in self.identities.items() if name == label)

    def clips_of(self, label: str) -> list[ClipEntry]:
        return [clip for clip in self.clips if clip.label == label]

    @property
    def audio(self) -> set[str]:
        """The ids of its clips and backgrounds."""
        return {*(clip.id for clip in self.clips), *self.backgrounds}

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
        fields.setdefault("identities", {identity_at(name, 1): name for name in fields["labels"]})
        return cls(**fields)

    def unpack(self, content: bytes) -> Arrays:
        if hashlib.sha256(content).hexdigest() != self.arrays_sha256:
            raise ValueError("its arrays are truncated or altered")
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            return dict(archive)


def identity_at(label: str, version: int) -> str:
    """Of a sound first taught in this version. No label holds a slash, so it is never a label."""
    return f"{label}/{version}"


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

    def version(self, number: int) -> Manifest:
        """Raises ValueError if its manifest is damaged."""
        return Manifest.from_json(self.arrays_path(number).with_suffix(".json").read_bytes())

    def history(self) -> Iterator[Manifest]:
        """The versions whose manifests are whole, newest first."""
        for number in reversed(self.versions()):
            with suppress(ValueError, FileNotFoundError):
                yield self.version(number)

    def stamp(self) -> tuple[int, int] | None:
        """Changes whenever the current version does, and costs no read."""
        try:
            status = self._current.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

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
        number = max(self.versions(), default=0) + 1
        known = {key: name for key, name in manifest.identities.items() if name in manifest.labels}
        new = [label for label in manifest.labels if label not in known.values()]
        manifest = replace(
            manifest,
            version=number,
            identities=known | {identity_at(label, number): label for label in new},
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            arrays_sha256=hashlib.sha256(packed.getvalue()).hexdigest(),
        )
        path = self.arrays_path(manifest.version)
        write_atomically(path, packed.getvalue())
        write_atomically(path.with_suffix(".json"), manifest.to_json())
        self.adopt(manifest)
        for version in self.versions()[:-VERSIONS_WITH_ARRAYS]:
            self.arrays_path(version).unlink(missing_ok=True)
        return manifest

    def adopt(self, manifest: Manifest | None) -> None:
        if manifest:
            write_atomically(self._current, manifest.to_json())
        else:
            self._current.unlink(missing_ok=True)

    def delete_earlier_versions(self) -> None:
        newest = self.arrays_path(self.versions()[-1])
        for path in set(newest.parent.iterdir()) - {newest, newest.with_suffix(".json")}:
            if re.fullmatch(r"\.?\d+\.(npz|json)(\.partial)?", path.name):
                path.unlink()

    def prune_cache(self, names: Collection[str], signature: str) -> None:
        wanted = {self.cache_path(name, signature) for name in names}
        for path in set((self.folder / "cache").glob("*.npz")) - wanted:
            path.unlink()

    def versions(self) -> list[int]:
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
