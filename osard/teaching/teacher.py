"""The operations on a model. Each makes a new version and leaves the old one to go back to."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from osard.backbone import litert
from osard.backbone.network import Backbone
from osard.core.types import Arrays
from osard.errors import UserError, suggest
from osard.learning.learner import Progress, no_progress
from osard.names import IGNORED, label_to_teach, spelt_as
from osard.recognisers.recipe import Recipe
from osard.storage import holdings
from osard.storage.clips import Audio, clip_id
from osard.storage.files import write_atomically
from osard.storage.models import ClipEntry, Manifest, ModelStore
from osard.teaching.examples import Example, check_counts
from osard.teaching.outcome import Outcome, outcome, separate_sound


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
    labels: set[str] = set()
    for example in examples:
        labels.add(label := label_to_teach(example.label, labels))
        name = keep_audio(store, example.flac, sync)
        first = entries.setdefault(
            name, ClipEntry(name, label, example.name, example.recording or name)
        )
        if first.label != label:
            raise UserError(
                f"{first.name} and {example.name} hold the same audio under two labels; remove one"
            )
    return list(entries.values())


class Teacher:
    def __init__(
        self,
        folder: Path,
        backbone: Backbone | None,
        progress: Progress = no_progress,
        before_saving: Callable[[], object] = lambda: None,
    ) -> None:
        """Until `before_saving` is called, killing the process changes nothing."""
        self._before_saving = before_saving
        self._store, self._backbone, self._progress = ModelStore(folder), backbone, progress

    def train(
        self, examples: Iterable[Example], recipe: Recipe, backgrounds: Sequence[Audio] = ()
    ) -> Outcome:
        """Replaces whatever the folder held, damaged or not."""
        with self._changing():
            try:
                parent = self._store.current()
            except UserError:
                parent = None
            clips = keep_examples(self._store, examples)
            draft = Manifest(
                recipe,
                clips=tuple(clips),
                backgrounds=self._keep_backgrounds(backgrounds),
                identities=parent.identities if parent else {},
            )
            return self._commit(draft, parent, f"trained from {len(clips)} clips")

    def rebuild(
        self, change: Callable[[Recipe], Recipe], backgrounds: Sequence[Audio] = ()
    ) -> Outcome:
        with self._changing():
            current = self._current()
            recipe = change(current.recipe)
            kept = self._keep_backgrounds(backgrounds) or current.backgrounds
            return self._commit(
                replace(current, recipe=recipe, backgrounds=kept),
                current,
                f"rebuilt with {recipe.method}",
            )

    def upgrade(self) -> Outcome:
        """Rebuild an outdated model. It takes that version's place, so undo never leads back to it."""
        with self._changing():
            current = self._current()
            if not current.is_outdated:
                return outcome(current, None)
            return self._commit(current, None, current.note, parent_version=current.parent)

    def teach(self, label: str, examples: Sequence[Example]) -> Outcome:
        """Audio that was taught under another label before moves to this one."""
        for example in examples:
            Audio.from_flac(example.flac, example.name)
        with self._changing():
            current = self._store.current()
            base = current or Manifest(Recipe(default_method(self._backbone)))
            label = label_to_teach(label, base.labels)
            check_counts(len({*base.labels, label}), len(base.clips) + len(examples))
            labelled = (replace(example, label=label) for example in examples)
            added = {clip.id: clip for clip in keep_examples(self._store, labelled)}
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
                incremental=not (moved or base.is_outdated),
            )

    def rename(self, label: str, to: str, merge: bool = True) -> Outcome:
        """Renaming to a label that exists merges the two, and that label keeps its identity."""
        with self._changing():
            current = self._current()
            label = _taught(label, current)
            others = [name for name in current.labels if name != label]
            if (to := label_to_teach(to, others)) == label:
                raise UserError(f"'{label}' has that name already")
            if to in others and not merge:
                raise UserError(
                    f"there is a sound called '{to}' already; merge them, or choose another name"
                )
            renamed = {key: to for key, name in current.identities.items() if name == label}
            draft = replace(
                current,
                clips=tuple(replace(c, label=to) if c.label == label else c for c in current.clips),
                identities={k: v for k, v in current.identities.items() if v != label} | renamed,
            )
            if to in others:
                return self._commit(draft, current, f"merged '{label}' into '{to}'", to)
            note = f"renamed '{label}' to '{to}'"
            if IGNORED in (label, to):  # ignored sounds are fitted in their own way
                return self._commit(draft, current, note, to)
            new = {label: to}
            report = {
                new.get(name, name): {
                    new.get(heard, heard): share for heard, share in shares.items()
                }
                for name, shares in current.report.items()
            }
            labels = tuple(new.get(name, name) for name in current.labels)
            draft = replace(draft, labels=labels, report=report, note=note, parent=current.version)
            return outcome(self._save(draft, self._store.arrays(current)), current)

    def forget(self, label: str, clip_ids: Collection[str] = ()) -> Outcome:
        """A whole label, or only these clips of it."""
        with self._changing():
            current = self._current()
            label = _taught(label, current)
            gone = {c.id for c in current.clips_of(label) if not clip_ids or c.id in clip_ids}
            if not gone:
                raise UserError(f"'{label}' has no such clip")
            note = (
                f"forgot {len(gone)} of the clips of '{label}'" if clip_ids else f"forgot '{label}'"
            )
            return self._commit(_without(gone, current), current, note)

    def unignore(self, clip_id: str) -> Outcome:
        """Forget the ignored sound that this clip is of."""
        with self._changing():
            current = self._current()
            ignored = current.clips_of(IGNORED)
            if (chosen := next((clip for clip in ignored if clip.id == clip_id), None)) is None:
                raise UserError(
                    f"no ignored sound has the id {clip_id}; `osard ignored` lists them"
                )
            gone = {clip.id for clip in ignored if separate_sound(clip) == separate_sound(chosen)}
            return self._commit(_without(gone, current), current, f"stopped ignoring {chosen.name}")

    def erase(self, label: str, only_forgotten: bool = False) -> Outcome:
        """Forget a label, even one forgotten before, and delete its audio."""
        with self._changing():
            current, held = self._store.current(), holdings.holdings_of(self._store)
            by_label = held.by_label()
            label = spelt_as(label, by_label)
            doomed = {c.id for c in by_label.get(label, ()) if not (only_forgotten and c.in_use)}
            if not doomed:
                raise UserError(f"no audio is kept for '{label}': {suggest(label, by_label)}")
            note = f"erased {'what was forgotten of ' * only_forgotten}'{label}' for good"
            if current and not doomed & current.audio:
                draft = replace(current, note=note, parent=None)
                result = outcome(self._save(draft, self._store.arrays(current)), current)
            else:
                base = current or Manifest(Recipe(default_method(self._backbone)))
                result = self._commit(_without(doomed, base), current, note, undoable=False)
            holdings.erase(self._store, held, label, doomed)
            return result

    def undo(self) -> Outcome:
        """Back one step or, from a damaged version, to the newest whole one."""
        with self._changing():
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
                self._adopt(None)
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
            rebuilt = self._commit(manifest, None, manifest.note, parent_version=manifest.parent)
            return {**rebuilt, "note": f"{note}, rebuilt from its clips"}
        self._adopt(manifest)
        return outcome(replace(manifest, note=note), None)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Whether the change is made, refused or fails, it leaves no clip that nothing refers to."""
        with self._store.changing():
            earlier = holdings.clip_files(self._store)
            try:
                yield
            finally:
                holdings.sweep(self._store, earlier)

    def _current(self) -> Manifest:
        if (current := self._store.current()) is None:
            raise UserError(f"nothing has been taught in {self._store.folder}")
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
        return outcome(self._save(draft, arrays), before, focus)

    def _save(self, draft: Manifest, arrays: Arrays) -> Manifest:
        self._before_saving()
        return self._store.commit(draft, arrays)

    def _adopt(self, manifest: Manifest | None) -> None:
        self._before_saving()
        self._store.adopt(manifest)


def _taught(label: str, manifest: Manifest) -> str:
    if (label := spelt_as(label, manifest.labels)) not in manifest.labels:
        raise UserError(f"'{label}' has not been taught: {suggest(label, manifest.labels)}")
    return label


def _without(clip_ids: Collection[str], manifest: Manifest) -> Manifest:
    return replace(manifest, clips=tuple(c for c in manifest.clips if c.id not in clip_ids))
