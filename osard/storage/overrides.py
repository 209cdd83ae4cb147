"""Settings changed while osard runs. Each remembers what the file said, and yields when that changes."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from osard.storage.files import set_aside, write_atomically

FORMAT = 2
Value = float | bool


class Key(NamedTuple):
    source: str | None  # None is every source
    label: str | None  # None is the source itself
    setting: str  # threshold, enabled or listening

    def __str__(self) -> str:
        parts = [f"sources.{self.source}"] * bool(self.source) + [f"labels.{self.label}"] * bool(
            self.label
        )
        return ".".join([*parts, self.setting])


class Overrides:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._entries: dict[Key, tuple[Value, Value | None]] = {}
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
                self._entries[Key(*(entry[part] for part in Key._fields))] = (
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

    def rescale_format_1(self, rescaled: Callable[[str, float], float]) -> None:
        """Format 1 held each label's threshold on that label's own scale. Call before any change."""
        if self._format == 1:
            self._format = FORMAT
            self._save(
                {
                    key: (
                        rescaled(key.label or "", value) if key.setting == "threshold" else value,
                        was,
                    )
                    for key, (value, was) in self._entries.items()
                }
            )

    def get(self, key: Key) -> Value | None:
        entry = self._entries.get(key)
        return entry and entry[0]

    def set(self, key: Key, value: Value | None, in_file: Value | None) -> None:
        """None goes back to the file's value. A value for every source replaces those for one."""
        entries = {
            other: entry
            for other, entry in self._entries.items()
            if other != key and not (key.source is None and other[1:] == key[1:])
        }
        self._save(entries if value is None else entries | {key: (value, in_file)})

    def rename(self, old: str, new: str, in_file: Callable[[Key], Value | None]) -> None:
        moved = {
            key._replace(label=new): value
            for key, (value, _) in self._entries.items()
            if key.label == old
        }
        if moved:
            self._save({key: (value, in_file(key)) for key, value in moved.items()} | self._entries)

    def drop_outdated(self, in_file: Callable[[Key], Value | None]) -> list[Key]:
        dropped = [key for key, (_, was) in self._entries.items() if in_file(key) != was]
        if dropped:
            self._save({key: entry for key, entry in self._entries.items() if key not in dropped})
        return dropped

    def _save(self, entries: dict[Key, tuple[Value, Value | None]]) -> None:
        self._entries = entries
        if self._path is None:
            return
        rows = [
            key._asdict() | {"value": value, "in_file": was}
            for key, (value, was) in entries.items()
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
