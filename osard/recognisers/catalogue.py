"""The labels that need no teaching, and the names by which `listen` knows them."""

from collections.abc import Sequence
from dataclasses import dataclass

from osard.errors import UserError, suggest
from osard.names import UNUSUAL, slug

SMOKE, MONOXIDE = "smoke_alarm", "co_alarm"
ALARMS = (SMOKE, MONOXIDE)
DEFAULT_LABELS = (*ALARMS, "glass_break", UNUSUAL)


@dataclass(frozen=True)
class Entry:
    kinds: tuple[str, ...]  # of osard's own network
    classes: tuple[str, ...]  # of AudioSet
    hold_seconds: float = 1.5
    trust_in_classes: float = 0.1  # more where the backbone has heard far more of it than we have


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
PHONES = ("Telephone", "Telephone bell ringing", "Ringtone")
ENTRIES = {
    "glass_break": Entry(("glass_break",), ("Shatter", "Breaking"), trust_in_classes=0),
    "baby_cry": Entry(("baby_cry",), ("Baby cry, infant cry", "Crying, sobbing"), 2.2),
    "dog_bark": Entry(("dog_bark",), ("Dog", "Bark", "Bow-wow", "Yip"), 2.2),
    "cat": Entry(("cat",), ("Cat", "Meow", "Caterwaul"), 2.2),
    "doorbell": Entry(("doorbell",), ("Doorbell", "Ding-dong"), trust_in_classes=0.25),
    "knock": Entry(("knock",), ("Knock",), trust_in_classes=0),
    "siren": Entry(("siren",), SIRENS, 5),
    "scream": Entry(("scream",), ("Screaming",)),
    "gunshot": Entry(
        ("gunshot",), ("Gunshot, gunfire", "Machine gun", "Fusillade"), trust_in_classes=0
    ),
    "speech": Entry(("talk",), ("Speech",), 2.2, 1),
    "cough": Entry(("cough",), ("Cough",)),
    "laughter": Entry(("laughter",), LAUGHS, 2.2),
    "phone_ring": Entry(("phone_ring",), PHONES, 2.2, 0.25),
    "water": Entry(("pouring_water",), WATERS, 2.2, 1),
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
# The percentage found, and false alerts an hour.
IN_BUSY_ROOMS = {
    "baby_cry": (50, 0.6),
    "cat": (45, 0.2),
    "cough": (57, 0.4),
    "dog_bark": (68, 0.2),
    "doorbell": (52, 0.0),
    "glass_break": (28, 0.2),
    "gunshot": (38, 0.2),
    "knock": (72, 1.1),
    "laughter": (42, 1.9),
    "phone_ring": (75, 2.8),
    "scream": (55, 0.4),
    "siren": (65, 0.2),
    "speech": (43, 0.0),
    "water": (92, 0.4),
    "smoke_alarm": (100, 0.0),
    "co_alarm": (100, 0.0),
    "unusual": (71, 1.9),
}
_OURS = {name: name for name in (*ALARMS, *ENTRIES, UNUSUAL)} | {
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


def accuracy(label: str) -> str:
    """A sentence for whoever chooses labels. docs/accuracy.md has the method and more figures."""
    name = our_name(label)
    if name not in IN_BUSY_ROOMS:
        return "It has not been measured."
    found, false = IN_BUSY_ROOMS[name]
    return (
        f"In very busy rooms it found {found}% of its sounds, with {false:g} false alerts an hour."
    )
