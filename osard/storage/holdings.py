"""Which sound owns each clip in a model folder, and the deletion of clips.

Invariants:
- Every clip on disk belongs to the current version, to an earlier one, or to `forgotten.json`.
  Any other is swept.
- Erasing ends the history, since every earlier version may have learnt from the sound. What those
  versions held of other forgotten sounds moves to `forgotten.json`.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypedDict

from osard.errors import UserError
from osard.names import HEARD_LIVE
from osard.storage.files import write_atomically
from osard.storage.history import Naming
from osard.storage.models import Manifest, ModelStore

FORMAT = 1
# A clip, what was computed from it, or half of either. A user's own files in clips/ are not these.
_OF_A_CLIP = re.compile(r"\.?([0-9a-f]{20})\..+")


class HeldClip(NamedTuple):
    id: str
    recording: str
    identity: str
    in_use: bool


class Inventory(TypedDict):
    taught: dict[str, int]  # clips, by label
    forgotten: dict[str, int]
    backgrounds: int


@dataclass
class Holdings:
    clips: dict[str, HeldClip] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # each identity's latest label
    backgrounds: set[str] = field(default_factory=set)
    standing: set[int] = field(default_factory=set)  # the versions that led to the current one
    undone: set[int] = field(default_factory=set)
    # For the daemon, which holds recordings of these, and may not have been running at the time.
    erased_identities: set[str] = field(default_factory=set)
    erased_events: set[str] = field(default_factory=set)

    def by_label(self) -> dict[str, list[HeldClip]]:
        found: dict[str, list[HeldClip]] = {}
        for clip in self.clips.values():
            found.setdefault(self.names[clip.identity], []).append(clip)
        return found

    def events(self) -> dict[str, HeldClip]:
        """The clips that a daemon cut itself, by their events' ids."""
        heard = (clip for clip in self.clips.values() if clip.recording.startswith(HEARD_LIVE))
        in_use_last = sorted(heard, key=lambda clip: clip.in_use)
        return {clip.recording.removeprefix(HEARD_LIVE): clip for clip in in_use_last}

    def inventory(self) -> Inventory:
        def counts(in_use: bool) -> dict[str, int]:
            clips = (clip for clip in self.clips.values() if clip.in_use == in_use)
            return dict(Counter(self.names[clip.identity] for clip in clips))

        backgrounds = len(self.backgrounds - self.clips.keys())
        return {"taught": counts(True), "forgotten": counts(False), "backgrounds": backgrounds}


def holdings_of(store: ModelStore) -> Holdings:
    held, current = Holdings(), store.current()
    standing, undone = _versions(store, current)
    held.standing, held.undone = ({m.version for m in some} for some in (standing, undone))
    for manifest in [*standing, *undone]:
        owners = {label: manifest.identity(label) for label in manifest.labels}
        for identity, label in manifest.identities.items():
            if identity not in held.names:
                held.names[identity] = held.names.get(owners[label]) or _heir(held, manifest, label)
        for clip in manifest.clips:
            held.clips.setdefault(
                clip.id, HeldClip(clip.id, clip.recording, owners[clip.label], manifest is current)
            )
        held.backgrounds.update(manifest.backgrounds)
    with suppress(ValueError):
        earlier = _forgotten(store)
        held.names, held.clips = earlier.names | held.names, earlier.clips | held.clips
        held.erased_identities, held.erased_events = (
            earlier.erased_identities,
            earlier.erased_events,
        )
    return held


def naming_of(held: Holdings) -> Naming:
    taught = {event: held.names[c.identity] for event, c in held.events().items() if c.in_use}
    return Naming(held.names, taught)


def erase(store: ModelStore, held: Holdings, label: str, doomed: Collection[str]) -> None:
    """Call once the current version, which has no parent, is rid of the doomed clips."""
    clips = [clip for clip in held.clips.values() if not (clip.in_use or clip.id in doomed)]
    current = store.current()
    ended = {key for key, name in held.names.items() if name == label}
    ended -= set(current.identities if current else ())
    events = {event for event, clip in held.events().items() if clip.id in doomed}
    content = {
        "format": FORMAT,
        "clips": [clip._asdict() for clip in clips],
        "names": {identity: name for identity, name in held.names.items() if name != label},
        "erased_identities": sorted(held.erased_identities | ended),
        "erased_events": sorted(held.erased_events | events),
    }
    write_atomically(_forgotten_path(store), json.dumps(content, indent=1).encode())
    store.delete_earlier_versions()
    sweep(store)


def clip_files(store: ModelStore) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in [*store.folder.glob("clips/*"), *store.folder.glob("cache/*")]:
        if match := _OF_A_CLIP.fullmatch(path.name):
            found.setdefault(match[1], []).append(path)
    return found


def sweep(store: ModelStore, earlier: Collection[str] | None = None) -> None:
    """Delete the clips that nothing refers to. Call with the folder locked.

    A damaged manifest may refer to any clip, so then only those go that are not among `earlier`.
    """
    strays = clip_files(store)
    try:
        for referred in _references(store):
            strays = {name: paths for name, paths in strays.items() if name not in referred}
            if not strays:
                return
    except (UserError, ValueError):
        if earlier is None:
            return
        with suppress(UserError):
            current = store.current()
            earlier = {*earlier, *(current.audio if current else ())}
        strays = {name: paths for name, paths in strays.items() if name not in earlier}
    for paths in strays.values():
        for path in paths:
            path.unlink(missing_ok=True)


def _heir(held: Holdings, manifest: Manifest, label: str) -> str:
    """Format 1 had no identities, so a rename shows only in where all of the label's clips went."""
    later = [held.clips.get(clip.id) for clip in manifest.clips_of(label)]
    heirs = {held.names[clip.identity] if clip else label for clip in later}
    return heirs.pop() if len(heirs) == 1 else label


def _references(store: ModelStore) -> Iterator[Collection[str]]:
    if current := store.current():
        yield current.audio
    yield _forgotten(store).clips
    for version in reversed(store.versions()):
        yield store.version(version).audio


def _versions(store: ModelStore, current: Manifest | None) -> tuple[list[Manifest], list[Manifest]]:
    """Those that led to the current one, and those that were undone; the nearest first."""
    standing, others = [], {manifest.version: manifest for manifest in store.history()}
    while current:
        standing.append(current)
        others.pop(current.version, None)
        current = others.get(current.parent or 0)
    return standing, list(others.values())


def _forgotten_path(store: ModelStore) -> Path:
    return store.folder / "forgotten.json"


def _forgotten(store: ModelStore) -> Holdings:
    try:
        stored = json.loads(_forgotten_path(store).read_bytes())
        return Holdings(
            {c["id"]: HeldClip(**c) for c in stored["clips"]},
            dict(stored["names"]),
            erased_identities=set(stored["erased_identities"]),
            erased_events=set(stored["erased_events"]),
        )
    except FileNotFoundError:
        return Holdings()
    except (KeyError, TypeError) as error:
        raise ValueError("it is damaged") from error
