"""Stored models, made ready to hear."""

from dataclasses import dataclass
from typing import TypedDict

from osard.backbone.network import Backbone
from osard.core.scorer import Scorer
from osard.core.types import Arrays
from osard.errors import UserError
from osard.recognisers.model import scorers_of
from osard.storage.models import Manifest, ModelStore


class ModelSummary(TypedDict):
    version: int
    method: str
    labels: list[str]


@dataclass(frozen=True, eq=False)
class Loaded:
    manifest: Manifest
    scorers: tuple[Scorer, ...]  # none once every label has been forgotten

    @classmethod
    def of(cls, manifest: Manifest, arrays: Arrays, backbone: Backbone | None) -> "Loaded":
        if not manifest.labels:
            return cls(manifest, ())
        if backbone and manifest.backbone not in ("", backbone.id):
            raise UserError(
                f"the model was fitted to the network {manifest.backbone}, and this osard has "
                f"{backbone.id}; run `osard rebuild`, or push it again"
            )
        try:
            scorers = scorers_of(
                manifest.recipe, manifest.labels, manifest.thresholds, arrays, backbone
            )
        except (KeyError, ValueError, IndexError) as error:
            raise UserError(f"the model's arrays do not fit its method: {error!r}") from None
        return cls(manifest, scorers)

    def summary(self) -> ModelSummary:
        return {
            "version": self.manifest.version,
            "method": self.manifest.recipe.method,
            "labels": list(self.manifest.labels),
        }


def load_model(
    store: ModelStore, backbone: Backbone | None, previous: Loaded | None = None
) -> Loaded | None:
    if (manifest := store.current()) is None:
        return None
    arrays = store.arrays(manifest)  # checked even when unchanged, so damage shows before a restart
    return (
        previous
        if previous and previous.manifest == manifest
        else Loaded.of(manifest, arrays, backbone)
    )
