"""The operations on a model. Each makes a new version and leaves the old one to go back to."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from osard.backbone import litert
from osard.backbone.network import Backbone
from osard.errors import UserError, suggest
from osard.learning.learner import Progress, no_progress
from osard.names import UNKNOWN
from osard.recognisers.recipe import Recipe
from osard.storage.clips import Audio, clip_id
from osard.storage.files import write_atomically
from osard.storage.models import ClipEntry, Manifest, ModelStore
from osard.teaching.examples import Example, check_counts

CONFUSION_WARNING_SHARE = 0.2
Outcome = dict[str, Any]


def default_method(backbone: Backbone | None) -> str:
    return "embedding" if backbone and litert.available() else "spectral"


def keep_audio(store: ModelStore, flac: bytes, sync: bool = True) -> str:
    if not store.clip_path(name := clip_id(flac)).exists():
        write_atomically(store.clip_path(name), flac, sync=sync)
    return name


def keep_examples(
    store: ModelStore, examples: Iterable[Example], sync: bool = True
) -> list[ClipEntry]:
    entries: dict[str, ClipEntry] = {}
    for example in examples:
        name = keep_audio(store, example.flac, sync)
        first = entries.setdefault(
            name, ClipEntry(name, example.label, example.name, example.recording or name)
        )
        if first.label != example.label:
            raise UserError(
                f"{first.name} and {example.name} hold the same audio under two labels; remove one"
            )
    return list(entries.values())


class Teacher:
    def __init__(
        self, folder: Path, backbone: Backbone | None, progress: Progress = no_progress
    ) -> None:
        self._store, self._backbone, self._progress = ModelStore(folder), backbone, progress

    def train(
        self, examples: Iterable[Example], recipe: Recipe, backgrounds: Sequence[Audio] = ()
    ) -> Outcome:
        """Replaces whatever the folder held, damaged or not."""
        with self._store.changing():
            try:
                parent = self._store.current()
            except UserError:
                parent = None
            clips = keep_examples(self._store, examples)
            draft = Manifest(
                recipe, clips=tuple(clips), backgrounds=self._keep_backgrounds(backgrounds)
            )
            return self._commit(draft, parent, f"trained from {len(clips)} clips")

    def rebuild(
        self, change: Callable[[Recipe], Recipe], backgrounds: Sequence[Audio] = ()
    ) -> Outcome:
        with self._store.changing():
            current = self._current()
            recipe = change(current.recipe)
            kept = self._keep_backgrounds(backgrounds) or current.backgrounds
            return self._commit(
                replace(current, recipe=recipe, backgrounds=kept),
                current,
                f"rebuilt with {recipe.method}",
            )

    def teach(self, label: str, examples: Sequence[Example]) -> Outcome:
        """Audio that was taught under another label before moves to this one."""
        for example in examples:
            Audio.from_flac(example.flac, example.name)
        with self._store.changing():
            current = self._store.current()
            base = current or Manifest(Recipe(default_method(self._backbone)))
            check_counts(len({*base.labels, label}), len(base.clips) + len(examples))
            added = {clip.id: clip for clip in keep_examples(self._store, examples)}
            moved = any(clip.id in added and clip.label != label for clip in base.clips)
            clips = {
                clip.id: clip for clip in base.clips if not moved or clip.id not in added
            } | added
            note = f"taught '{label}' from {len(added)} clip{'s' * (len(added) != 1)}"
            return self._commit(
                replace(base, clips=tuple(clips.values())),
                current,
                note,
                label,
                incremental=not moved,
            )

    def rename(self, label: str, to: str) -> Outcome:
        """Renaming to a label that exists merges the two."""
        with self._store.changing():
            current = self._current(label)
            clips = tuple(
                replace(clip, label=to) if clip.label == label else clip for clip in current.clips
            )
            note = f"renamed '{label}' to '{to}'"
            if to in current.labels:
                return self._commit(replace(current, clips=clips), current, note, to)
            new = {label: to}
            report = {
                new.get(name, name): {
                    new.get(heard, heard): share for heard, share in shares.items()
                }
                for name, shares in current.report.items()
            }
            labels = tuple(new.get(name, name) for name in current.labels)
            draft = replace(
                current,
                labels=labels,
                clips=clips,
                report=report,
                note=note,
                parent=current.version,
            )
            return outcome(self._store.commit(draft, self._store.arrays(current)), current)

    def forget(self, label: str, clip_ids: Collection[str] = ()) -> Outcome:
        """A whole label, or only these clips of it."""
        with self._store.changing():
            current = self._current(label)
            gone = {
                clip.id
                for clip in current.clips
                if clip.label == label and (not clip_ids or clip.id in clip_ids)
            }
            if not gone:
                raise UserError(f"'{label}' has no such clip")
            note = (
                f"forgot {len(gone)} of the clips of '{label}'" if clip_ids else f"forgot '{label}'"
            )
            return self._commit(
                replace(current, clips=tuple(c for c in current.clips if c.id not in gone)),
                current,
                note,
            )

    def erase(self, label: str) -> Outcome:
        """Forget a label, even one forgotten before, and delete its audio."""
        with self._store.changing():
            current = self._store.current() or Manifest(Recipe(default_method(self._backbone)))
            kept = tuple(clip for clip in current.clips if clip.label != label)
            ever = [clip for manifest in self._store.history() for clip in manifest.clips]
            doomed = {clip.id for clip in ever if clip.label == label} - {clip.id for clip in kept}
            if not doomed:
                raise UserError(
                    f"no audio is kept for '{label}': "
                    f"{suggest(label, {clip.label: 0 for clip in ever})}"
                )
            result = self._commit(
                replace(current, clips=kept), current, f"erased '{label}' for good", undoable=False
            )
            self._store.erase(doomed)
            return result | {
                "erased": sorted({clip.recording for clip in ever if clip.id in doomed})
            }

    def undo(self) -> Outcome:
        """Back one step or, from a damaged version, to the newest whole one."""
        with self._store.changing():
            history = {manifest.version: manifest for manifest in self._store.history()}
            try:
                current = self._store.current()
                if current:
                    self._store.arrays(current)
            except UserError:
                return self._repair(history.values())
            if current is None or current.parent not in (0, *history):
                raise UserError(f"there is nothing to undo in {self._store.folder}")
            if not current.parent:
                self._store.adopt(None)
                return outcome(Manifest(current.recipe, note=f"undid: {current.note}"), current)
            return self._restore(history[current.parent], f"undid: {current.note}")

    def _repair(self, history: Iterable[Manifest]) -> Outcome:
        for manifest in history:
            return self._restore(manifest, f"restored version {manifest.version}")
        raise UserError(
            f"{self._store.folder} holds no whole version; run `osard train` into it, or "
            "restore a backup"
        )

    def _restore(self, manifest: Manifest, note: str) -> Outcome:
        try:
            self._store.arrays(manifest)
        except UserError:  # pruned or damaged, and the clips can make them again
            return self._commit(manifest, None, manifest.note, parent_version=manifest.parent) | {
                "note": f"{note}, rebuilt from its clips"
            }
        self._store.adopt(manifest)
        return outcome(replace(manifest, note=note), None)

    def _current(self, label: str | None = None) -> Manifest:
        current = self._store.current()
        if current is None:
            raise UserError(f"nothing has been taught in {self._store.folder}")
        if label is not None and label not in current.labels:
            raise UserError(f"'{label}' has not been taught: {suggest(label, current.labels)}")
        return current

    def _keep_backgrounds(self, backgrounds: Sequence[Audio]) -> tuple[str, ...]:
        return tuple(keep_audio(self._store, audio.to_flac()) for audio in backgrounds)

    def _commit(
        self,
        draft: Manifest,
        before: Manifest | None,
        note: str,
        focus: str | None = None,
        *,
        incremental: bool = False,
        undoable: bool = True,
        parent_version: int | None = 0,
    ) -> Outcome:
        from osard.learning.fitting import fit

        grown = (before, focus) if incremental and before and focus else None
        draft, arrays = fit(self._store, draft, self._backbone, self._progress, grown)
        parent = (before.version if before else parent_version) if undoable else None
        draft = replace(draft, note=note, parent=parent)
        return outcome(self._store.commit(draft, arrays), before, focus)


def outcome(manifest: Manifest, before: Manifest | None, focus: str | None = None) -> Outcome:
    """What an operation did, with each label's cross-validated result before and after."""
    labels, warnings = {}, []
    for label in manifest.labels:
        shares = manifest.report.get(label)
        earlier = before.report.get(label) if before else None
        confused = {
            other: share for other, share in (shares or {}).items() if other not in (label, UNKNOWN)
        }
        labels[label] = {
            "clips": sum(clip.label == label for clip in manifest.clips),
            "recognised": shares and shares.get(label, 0.0),
            "recognised_before": earlier and earlier.get(label, 0.0),
            "rejected": shares and shares.get(UNKNOWN, 0.0),
            "confused_with": confused,
        }
        warnings += [
            f"'{label}' is taken for '{other}' {share:.0%} of the time; add examples of both, "
            "or merge them"
            for other, share in confused.items()
            if share >= CONFUSION_WARNING_SHARE and focus in (None, label, other)
        ]
    return {
        "version": manifest.version,
        "method": manifest.recipe.method,
        "note": manifest.note,
        "labels": labels,
        "warnings": warnings,
    }
