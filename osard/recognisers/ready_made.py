"""Labels that need no teaching: groups of the AudioSet classes that the backbone knows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from osard.backbone.network import WINDOW_FRAMES, Backbone
from osard.core.logmel import denoised, levelled, loudness, magnitudes_of
from osard.core.types import Floats, Look
from osard.errors import UserError, suggest
from osard.names import SAFETY_LABEL, slug

LEVEL = 3.0
# The backbone scores a class by how common it was in training, so a rare one needs less.
VERY_COMMON, COMMON, UNCOMMON, RARE = 0.7, 0.2, 0.12, 0.03
TONAL_SHARE = 0.6
ALARM_PULSE_FRAMES, ALARM_DUTY = 35, 0.6
DEFAULT_LABELS = (SAFETY_LABEL, "glass_break")
SETTINGS_NOT_SOUNDS = ("Silence", "Inside, ", "Outside, ", "Sound effect", "Reverberation")


@dataclass(frozen=True)
class Group:
    classes: tuple[str, ...]
    threshold: float
    hold_seconds: float = 1.5


GROUPS = {
    SAFETY_LABEL: Group(("Smoke detector, smoke alarm", "Fire alarm"), 0.04, 10),
    "glass_break": Group(("Shatter", "Breaking"), UNCOMMON),
    "baby_cry": Group(("Baby cry, infant cry", "Crying, sobbing"), RARE, 2.2),
    "dog_bark": Group(("Dog", "Bark", "Bow-wow", "Yip"), COMMON, 2.2),
    "cat": Group(("Cat", "Meow", "Caterwaul"), COMMON, 2.2),
    "doorbell": Group(("Doorbell", "Ding-dong"), UNCOMMON),
    "knock": Group(("Knock",), RARE),
    "siren": Group(
        (
            "Siren",
            "Civil defense siren",
            "Police car (siren)",
            "Ambulance (siren)",
            "Fire engine, fire truck (siren)",
        ),
        COMMON,
        5,
    ),
    "scream": Group(("Screaming",), UNCOMMON),
    "gunshot": Group(("Gunshot, gunfire", "Machine gun", "Fusillade"), 0.5),
    "speech": Group(("Speech",), VERY_COMMON, 2.2),
    "cough": Group(("Cough",), RARE),
    "laughter": Group(
        ("Laughter", "Giggle", "Snicker", "Belly laugh", "Chuckle, chortle"), RARE, 2.2
    ),
    "phone_ring": Group(("Telephone", "Telephone bell ringing", "Ringtone"), COMMON, 2.2),
    "water": Group(
        (
            "Water",
            "Water tap, faucet",
            "Sink (filling or washing)",
            "Bathtub (filling or washing)",
            "Pour",
            "Drip",
        ),
        VERY_COMMON,
        2.2,
    ),
}
SINGLE_CLASS_THRESHOLD = 0.3


def _resolve(name: str, class_names: Sequence[str]) -> tuple[str, Group]:
    """A group, an AudioSet class by its whole name, or a class by one of the names that it lists."""
    wanted = slug(name)
    whole = {slug(class_name): class_name for class_name in class_names}
    parts = {
        slug(part): class_name
        for class_name in reversed(class_names)
        for part in class_name.split(",")
    }
    if wanted in GROUPS:
        return wanted, GROUPS[wanted]
    if found := whole.get(wanted) or parts.get(wanted):
        return slug(found), Group((found,), SINGLE_CLASS_THRESHOLD)
    raise UserError(
        f"listen: no ready-made label or AudioSet class is called '{name}': "
        f"{suggest(wanted, [*GROUPS, *whole])}"
    )


def _is_sustained(magnitudes: Floats) -> bool:
    """An alarm's pulse lasts half a second, or its pulses fill the time; an appliance's beeps do not."""
    levels = loudness(magnitudes)
    quiet = np.flatnonzero(np.r_[True, levels < levels.max() / 5, True])
    filled = len(levels) == WINDOW_FRAMES and len(quiet) < (1 - ALARM_DUTY) * len(levels)
    return filled or bool(np.diff(quiet).max() > ALARM_PULSE_FRAMES)


class ReadyMade:
    def __init__(self, backbone: Backbone, names: Sequence[str]) -> None:
        groups = dict(_resolve(name, backbone.class_names) for name in names)
        self.labels: tuple[str, ...] = tuple(groups)
        self.thresholds: Floats = np.array([group.threshold for group in groups.values()])
        self.hold_seconds = {label: group.hold_seconds for label, group in groups.items()}
        self.backbone = backbone
        self._classes = [
            backbone.class_names.index(name) for group in groups.values() for name in group.classes
        ]
        self._starts = np.cumsum([0, *(len(group.classes) for group in groups.values())])[:-1]
        self._is_alarm = np.array([label == SAFETY_LABEL for label in groups])
        self._sayable = np.array(
            [not name.startswith(SETTINGS_NOT_SOUNDS) for name in backbone.class_names]
        )

    def score(self, look: Look, only: str | None) -> Floats:
        if only and only not in self.labels:
            return np.zeros(len(self.labels))
        magnitudes, noise = magnitudes_of(look)
        cleaned = denoised(magnitudes, 1.5 * noise, 0.1)
        too_short = look.stage is not None and not _is_sustained(cleaned)
        if only == SAFETY_LABEL and too_short:
            return np.zeros(len(self.labels))
        summaries = [self._summary(look)]
        # The backbone often misses a tone in noise, and hears it once the noise is taken out.
        power = np.einsum("tb,tb->b", cleaned, cleaned)
        if (power[:-2] + power[1:-1] + power[2:])[20:].max() > TONAL_SHARE * power.sum():
            summaries.append(self.backbone.summary(levelled(cleaned, LEVEL)))
        scores = np.max(
            [self.backbone.class_scores(summary, self._classes) for summary in summaries], axis=0
        )
        return np.where(self._is_alarm & too_short, 0, np.maximum.reduceat(scores, self._starts))

    def describe(self, look: Look) -> str:
        scores = self.backbone.class_scores(self._summary(look)) * self._sayable
        names = (
            self.backbone.class_names[index].partition(",")[0] for index in np.argsort(-scores)[:2]
        )
        return ", ".join(names)

    def _summary(self, look: Look) -> Floats:
        magnitudes = magnitudes_of(look)[0][:WINDOW_FRAMES]
        key = ("summary", len(magnitudes))
        if key not in look.shared:
            look.shared[key] = self.backbone.summary(levelled(magnitudes, LEVEL))
        return np.asarray(look.shared[key])


def holds_speech(backbone: Backbone, magnitudes: Floats) -> bool:
    """Best effort, and set to err towards yes."""
    speech = [
        backbone.class_names.index(name)
        for name in ("Speech", "Child speech, kid speaking", "Whispering", "Shout")
    ]
    starts = range(0, max(len(magnitudes) - WINDOW_FRAMES // 2, 1), WINDOW_FRAMES // 2)
    windows = (levelled(magnitudes[start : start + WINDOW_FRAMES], LEVEL) for start in starts)
    return any(
        backbone.class_scores(backbone.summary(window), speech).max() > 0.4 for window in windows
    )
