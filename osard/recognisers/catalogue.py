"""The labels that need no teaching, and the names by which `listen` knows them."""

from collections.abc import Sequence
from dataclasses import dataclass

from osard.errors import UserError, suggest
from osard.names import slug

SMOKE, MONOXIDE = "smoke_alarm", "co_alarm"
ALARMS = (SMOKE, MONOXIDE)
DEFAULT_LABELS = (*ALARMS, "glass_break")


@dataclass(frozen=True)
class Entry:
    classes: tuple[str, ...]  # of AudioSet
    threshold: float  # on those classes' own scale, which runs low for the rare ones
    hold_seconds: float = 1.5


SIRENS = (
    "Siren",
    "Civil defense siren",
    "Police car (siren)",
    "Ambulance (siren)",
    "Fire engine, fire truck (siren)",
)
WATERS = (
    "Water",
    "Water tap, faucet",
    "Sink (filling or washing)",
    "Bathtub (filling or washing)",
    "Pour",
    "Drip",
)
LAUGHS = ("Laughter", "Giggle", "Snicker", "Belly laugh", "Chuckle, chortle")
ENTRIES = {
    "glass_break": Entry(("Shatter", "Breaking"), 0.12),
    "baby_cry": Entry(("Baby cry, infant cry", "Crying, sobbing"), 0.03, 2.2),
    "dog_bark": Entry(("Dog", "Bark", "Bow-wow", "Yip"), 0.2, 2.2),
    "cat": Entry(("Cat", "Meow", "Caterwaul"), 0.2, 2.2),
    "doorbell": Entry(("Doorbell", "Ding-dong"), 0.12),
    "knock": Entry(("Knock",), 0.03),
    "siren": Entry(SIRENS, 0.2, 5),
    "scream": Entry(("Screaming",), 0.12),
    "gunshot": Entry(("Gunshot, gunfire", "Machine gun", "Fusillade"), 0.5),
    "speech": Entry(("Speech",), 0.7, 2.2),
    "cough": Entry(("Cough",), 0.03),
    "laughter": Entry(LAUGHS, 0.03, 2.2),
    "phone_ring": Entry(("Telephone", "Telephone bell ringing", "Ringtone"), 0.2, 2.2),
    "water": Entry(WATERS, 0.7, 2.2),
}
SINGLE_CLASS_THRESHOLD = 0.3
# Frigate's names and AudioSet's for the same sounds. They are published as they were written.
SYNONYMS = {
    SMOKE: ("fire_alarm", "smoke_detector", "smoke_detector_smoke_alarm"),
    MONOXIDE: ("carbon_monoxide_alarm",),
    "glass_break": ("glass", "shatter", "breaking"),
    "baby_cry": ("crying", "crying_sobbing", "baby_cry_infant_cry", "infant_cry"),
    "dog_bark": ("bark", "dog", "bow_wow"),
    "cat": ("meow",),
    "doorbell": ("ding_dong",),
    "scream": ("screaming",),
    "gunshot": ("gunfire", "gunshot_gunfire"),
    "phone_ring": ("telephone_bell_ringing", "telephone", "ringtone"),
    "water": ("water_tap", "water_tap_faucet"),
}
_OURS = {name: name for name in (*ALARMS, *ENTRIES)} | {
    synonym: name for name, synonyms in SYNONYMS.items() for synonym in synonyms
}


def our_name(name: str) -> str | None:
    """The detector of osard's own that this name asks for."""
    return _OURS.get(slug(name))


def audioset_class(name: str, class_names: Sequence[str]) -> str:
    """By its whole name, or by one of the names that it lists."""
    whole = {slug(class_name): class_name for class_name in class_names}
    parts = {slug(part): full for full in reversed(class_names) for part in full.split(",")}
    if found := whole.get(slug(name)) or parts.get(slug(name)):
        return found
    raise UserError(
        f"listen: no ready-made label or AudioSet class is called '{name}': "
        f"{suggest(slug(name), [*_OURS, *whole])}"
    )
