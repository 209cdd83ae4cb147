"""The keys that tune detection. They stand at the top level and under each source."""

from typing import Annotated

from pydantic import Field

from osard.config.validation import Name, Strict, Threshold


class VadConfig(Strict):
    margin_db: float | None = Field(None, ge=3, le=60)
    adapt_seconds: float | None = Field(None, ge=2, le=600)


class LabelConfig(Strict):
    threshold: Threshold | None = None
    hold_seconds: float | None = Field(None, ge=0, le=3600)
    enabled: bool | None = None


Labels = Annotated[dict[Name, LabelConfig], Field(max_length=1000)]
