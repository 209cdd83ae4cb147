"""Stored models and ready-made labels, made ready to hear."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from osard.backbone.network import Backbone, required
from osard.core.types import Arrays
from osard.errors import UserError
from osard.recognisers.model import Model, build, warm_up
from osard.recognisers.ready_made import DEFAULT_LABELS, ReadyMade
from osard.storage.models import Manifest, ModelStore


@dataclass(frozen=True, eq=False)
class Loaded:
    manifest: Manifest
    model: Model | None  # None once every label has been forgotten

    @classmethod
    def of(cls, manifest: Manifest, arrays: Arrays, backbone: Backbone | None) -> "Loaded":
        if not manifest.labels:
            return cls(manifest, None)
        if backbone and manifest.backbone not in ("", backbone.id):
            raise UserError(
                f"the model was fitted to the network {manifest.backbone}, and this osard has "
                f"{backbone.id}; run `osard rebuild`, or push it again"
            )
        try:
            model = build(manifest.recipe, manifest.labels, manifest.thresholds, arrays, backbone)
            warm_up(model)
        except (KeyError, ValueError, IndexError) as error:
            raise UserError(f"the model's arrays do not fit its method: {error!r}") from None
        return cls(manifest, model)

    def summary(self) -> dict[str, Any]:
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


def ready_made(
    listen: Sequence[str] | None, backbone: Backbone | None, notify: Callable[[str], None]
) -> ReadyMade | None:
    """None for `listen` means the default labels, which may be off; those asked for may not."""
    asked = [name for name in listen or () if name != "none"]
    try:
        backbone = required(backbone, f"listening for {asked[0] if asked else 'ready-made labels'}")
    except UserError as error:
        if asked:
            raise
        if listen is None:
            notify(f"{' and '.join(DEFAULT_LABELS)} are off: {error}")
        return None
    return ReadyMade(backbone, DEFAULT_LABELS if listen is None else asked)
