"""Labels and source names, which end up in topics, pages and spreadsheets."""

import hashlib
import re
import unicodedata
from collections.abc import Collection

from osard import limits
from osard.errors import UserError

UNKNOWN = "unknown"
UNUSUAL = "unusual"  # raised beside `unknown`, for a sound unlike what its source usually hears
IGNORED = "ignored"  # taught like any label, and never published
HEARD_LIVE = "event:"  # begins the recording's name for a clip that the daemon cut itself


def checked_name(text: str, kind: str = "label") -> str:
    """One level of an MQTT topic. macOS stores accents apart from their letters; this joins them."""
    name = unicodedata.normalize("NFC", text).strip()
    shown = repr(name[: limits.LABEL_CHARACTERS])
    if not 0 < len(name) <= limits.LABEL_CHARACTERS:
        raise UserError(f"the {kind} {shown} must have 1 to {limits.LABEL_CHARACTERS} characters")
    if not name.isprintable() or set(name) & set("/\\+#") or name[0] in ".$_":
        raise UserError(
            f"the {kind} {shown} cannot be part of an MQTT topic: leave out / \\ + # and control "
            "characters, and do not start with . $ or _"
        )
    return name


def checked_label(text: str) -> str:
    label = checked_name(text)
    if label.casefold() == UNKNOWN:
        raise UserError(
            f"the label '{label}' is reserved for sounds that were not taught; "
            f"use '{IGNORED}' for sounds that should raise nothing"
        )
    return label


def spelt_as(label: str, known: Collection[str]) -> str:
    """The known label that differs from this one in case alone, if this one is not known itself."""
    alike = (other for other in known if other.casefold() == label.casefold())
    return label if label in known else next(alike, label)


def label_to_teach(label: str, known: Collection[str]) -> str:
    """So that `Ignored` is ignored, and `Desk phone` is more of `desk phone`."""
    return IGNORED if label.casefold() == IGNORED else spelt_as(label, known)


def is_ignored(label: str) -> bool:
    return label == IGNORED


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")


def identifier(*parts: str) -> str:
    """Letters, digits and _ only, and different for different parts."""
    digest = hashlib.sha256("/".join(parts).encode()).hexdigest()[:8]
    return slug("_".join([*parts, digest]))
