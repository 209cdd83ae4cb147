"""The keys that tune detection. They stand at the top level and under each source."""

from typing import Annotated

from pydantic import AfterValidator, Field

from osard.config.hours import minutes_of
from osard.config.validation import Name, Strict, Threshold
from osard.names import IGNORED, UNKNOWN

RULE_KEYS = ("min_seconds", "min_level_dbfs", "cooldown_seconds", "hours")


def _spans(hours: tuple[str, ...]) -> tuple[str, ...]:
    if not [minutes_of(span) for span in hours]:
        raise ValueError('the list is empty; for the whole day, write ["00:00-24:00"]')
    return hours


class VadConfig(Strict):
    margin_db: float | None = Field(None, ge=3, le=60)
    adapt_seconds: float | None = Field(None, ge=2, le=600)


class LabelConfig(Strict):
    threshold: Threshold | None = None
    hold_seconds: float | None = Field(None, ge=0, le=3600)
    enabled: bool | None = None
    min_seconds: float | None = Field(None, ge=0, le=3600)
    min_level_dbfs: float | None = Field(None, ge=-120, le=0)
    cooldown_seconds: float | None = Field(None, ge=0, le=7 * 86_400)
    hours: Annotated[tuple[str, ...], AfterValidator(_spans)] | None = None


def _all_take_effect(labels: dict[str, LabelConfig]) -> dict[str, LabelConfig]:
    if UNKNOWN in labels and labels[UNKNOWN].threshold is not None:
        raise ValueError(
            f"{UNKNOWN}.threshold does nothing, since {UNKNOWN} is what passes no other threshold; "
            "remove it. For fewer such alerts, give it min_level_dbfs or min_seconds"
        )
    if ignored := labels.get(IGNORED):
        idle = [key for key in RULE_KEYS if getattr(ignored, key) is not None]
        if idle := idle + ["enabled"] * bool(ignored.enabled):
            raise ValueError(
                f"{IGNORED}.{idle[0]} does nothing, since ignored sounds never alert; remove it"
            )
    return labels


Labels = Annotated[
    dict[Name, LabelConfig], Field(max_length=1000), AfterValidator(_all_take_effect)
]
