"""Settings changed while osard runs.

Invariants:
- Each remembers what the file said, and yields when that changes.
- A taught sound's belong to its identity: they follow a rename, and never pass to another sound.
"""

import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from osard.storage.files import set_aside, write_atomically

FORMAT = 2
Value = float | bool


class Key(NamedTuple):
    source: str | None  # None is every source
    label: str | None  # None is the source itself
    setting: str  # threshold, enabled, or listening: to a source, or for a ready-made label

    def __str__(self) -> str:
        parts = [f"sources.{self.source}"] * bool(self.source) + [f"labels.{self.label}"] * bool(
            self.label
        )
        return ".".join([*parts, self.setting])


class _Entry(NamedTuple):
    label: str | None
    value: Value
    in_file: Value | None


InFile = Callable[[Key], Value | None]
Earlier = Mapping[Key, _Entry | None]  # what a change replaced


class Overrides:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._entries: dict[Key, _Entry] = {}  # a key here has an identity in place of its label
        self._identities: Mapping[str, str] = {}
        self._ready_made: Collection[str] = ()
        self.fault: str | None = None
        self._format = FORMAT
        if path is None:
            return
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                self._path = None
                self.fault = f"{path} is from a later osard; it is left untouched and not used"
                return
            self._format = stored["format"]
            for entry in stored["overrides"]:
                key = Key(entry["source"], entry.get("identity", entry["label"]), entry["setting"])
                self._entries[key] = _Entry(
                    entry["label"],
                    entry["value"] + 0 if entry["setting"] == "threshold" else bool(entry["value"]),
                    entry["in_file"],
                )
        except FileNotFoundError:
            pass
        except OSError as error:
            self.fault = f"cannot read {path}: {error.strerror}"
        except (ValueError, KeyError, TypeError):
            self._entries, self.fault = {}, f"{path} is corrupt"
            try:
                self.fault += f" and is set aside as {set_aside(path)}"
            except OSError as error:
                self.fault += f" and cannot be set aside: {error.strerror}"

    def follow(
        self, identities: Mapping[str, str], ready_made: Collection[str], in_file: InFile
    ) -> None:
        """`identities` has each taught label's. A sound renamed to a ready-made label leaves its
        settings behind, or renaming a muted sound could silence an alarm."""
        self._identities, self._ready_made = identities, ready_made
        labels = {identity: label for label, identity in identities.items()}
        renamed = {
            key: _Entry(label, entry.value, in_file(key._replace(label=label)))
            for key, entry in self._entries.items()
            if (label := labels.get(key.label or "", entry.label)) != entry.label
            and (label not in ready_made or (key.label or "").startswith(f"{label}/"))
        }
        if renamed:
            self._save(self._entries | renamed)

    def rescale_format_1(self, rescaled: Callable[[str, float], float]) -> None:
        """Format 1 held each threshold on its label's own scale, and had no identities.

        Call after `follow`, and before any change.
        """
        if self._format == 1:
            self._format = FORMAT
            self._save(
                {
                    self._places(key)[0]: entry._replace(
                        value=rescaled(key.label or "", entry.value)
                    )
                    if key.setting == "threshold"
                    else entry
                    for key, entry in self._entries.items()
                }
            )

    def get(self, key: Key) -> Value | None:
        entries = (self._entries.get(place) for place in self._places(key))
        return next((entry.value for entry in entries if entry and entry.label == key.label), None)

    def set(self, key: Key, value: Value | None, in_file: Value | None) -> Earlier:
        """None goes back to the file's value. A value for every source replaces those for one."""
        places = self._places(key)
        replaced = {place[1:] for place in (places if value is None else places[:1])}
        wanted: dict[Key, _Entry | None] = {
            other: None
            for other in self._entries
            if other[1:] in replaced and key.source in (None, other.source)
        }
        if value is not None:
            wanted[places[0]] = _Entry(key.label, value, in_file)
        return self.restore(wanted)

    def restore(self, wanted: Earlier) -> Earlier:
        earlier = {k: self._entries.get(k) for k in wanted if self._entries.get(k) != wanted[k]}
        if earlier:
            self._save({key: entry for key, entry in {**self._entries, **wanted}.items() if entry})
        return earlier

    def erase(self, identities: Collection[str]) -> None:
        self.restore({key: None for key in self._entries if key.label in identities})

    def drop_outdated(self, in_file: InFile) -> list[Key]:
        named = {key: key._replace(label=entry.label) for key, entry in self._entries.items()}
        dropped = [key for key in named if in_file(named[key]) != self._entries[key].in_file]
        self.restore(dict.fromkeys(dropped))
        return [named[key] for key in dropped]

    def _places(self, key: Key) -> list[Key]:
        """A label that is taught and ready-made has the taught sound's value, or else its own."""
        if key.setting == "listening" or not (identity := self._identities.get(key.label or "")):
            return [key]
        return [key._replace(label=identity), *[key] * (key.label in self._ready_made)]

    def _save(self, entries: dict[Key, _Entry]) -> None:
        self._entries = entries
        if self._path is None:
            return
        rows = [
            key._asdict() | {"identity": key.label} | entry._asdict()
            for key, entry in entries.items()
        ]
        try:
            write_atomically(
                self._path, json.dumps({"format": FORMAT, "overrides": rows}, indent=1).encode()
            )
            self.fault = None
        except OSError as error:
            self.fault = (
                f"live settings will not survive a restart: cannot write {self._path}: "
                f"{error.strerror}"
            )
