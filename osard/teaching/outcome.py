"""What an operation on a model did, and how each of its labels will be heard."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, TypedDict

from osard.names import IGNORED, UNKNOWN
from osard.storage.models import ClipEntry, Manifest

CONFUSION_WARNING_SHARE = 0.2
HeardAs = Literal["pattern", "kind", "both", "likeness"]
HOW: dict[HeardAs, str] = {
    "pattern": "by its pattern",
    "kind": "as a kind of sound",
    "both": "by its pattern and as a kind of sound",
}


class Manner(TypedDict):
    heard_as: HeardAs
    how: str  # the same, in words
    advice: str | None


class LabelOutcome(Manner):
    clips: int
    recognised: float | None
    recognised_before: float | None
    rejected: float | None
    confused_with: dict[str, float]


class Outcome(TypedDict):
    version: int
    method: str
    note: str
    label: str | None  # the one that the operation was about
    labels: dict[str, LabelOutcome]
    warnings: list[str]


class IgnoredSound(Manner):
    id: str  # its first clip's, which stays right when fitting numbers the sounds anew
    name: str
    examples: list[dict[str, str]]


def manner_of(clips: Sequence[ClipEntry]) -> Manner:
    """Of one label's clips."""
    patterns = Counter(clip.sound for clip in clips if clip.signature)
    heard_as: HeardAs = (
        "kind" if not patterns else "pattern" if patterns.total() == len(clips) else "both"
    )
    advice = None
    if single := sum(count == 1 for count in patterns.values()):
        which = (
            "it has"
            if len(clips) == 1
            else f"{single} of its sounds {'have' if single > 1 else 'has'}"
        )
        advice = f"{which} a single clip, so confidence is lower; add two more"
    return {"heard_as": heard_as, "how": HOW[heard_as], "advice": advice}


def separate_sound(clip: ClipEntry) -> tuple[bool, int]:
    """The same for the clips of a label that are of one sound."""
    return clip.signature, clip.sound


def ignored_sounds(manifest: Manifest | None) -> list[IgnoredSound]:
    sounds: dict[object, list[ClipEntry]] = {}
    for clip in manifest.clips_of(IGNORED) if manifest else ():
        sounds.setdefault(separate_sound(clip), []).append(clip)
    return [
        {
            "id": clips[0].id,
            "name": clips[0].name,
            "examples": [{"id": clip.id, "name": clip.name} for clip in clips],
            **manner_of(clips),
        }
        for clips in sounds.values()
    ]


def outcome(manifest: Manifest, before: Manifest | None, focus: str | None = None) -> Outcome:
    """With each label's cross-validated result before and after."""
    labels: dict[str, LabelOutcome] = {}
    warnings = []
    for label in manifest.labels:
        shares = manifest.report.get(label)
        earlier = before.report.get(label) if before else None
        confused = {
            other: share for other, share in (shares or {}).items() if other not in (label, UNKNOWN)
        }
        clips = manifest.clips_of(label)
        labels[label] = {
            "clips": len(clips),
            "recognised": shares.get(label, 0.0) if shares else None,
            "recognised_before": earlier.get(label, 0.0) if earlier else None,
            "rejected": shares.get(UNKNOWN, 0.0) if shares else None,
            "confused_with": confused,
            **manner_of(clips),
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
        "label": focus,
        "labels": labels,
        "warnings": warnings,
    }
