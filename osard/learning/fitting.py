"""A manifest's clips to its arrays."""

from dataclasses import replace

from osard.backbone.network import Backbone
from osard.core.types import Arrays
from osard.learning.learner import Fitted, Progress, learner_for
from osard.learning.takes import Takes
from osard.storage.models import ARRAYS_FORMAT, Manifest, ModelStore


def fit(
    store: ModelStore,
    draft: Manifest,
    backbone: Backbone | None,
    progress: Progress,
    grown: tuple[Manifest, str] | None = None,
) -> tuple[Manifest, Arrays]:
    """`grown` is the version before and the one label that has gained clips since, if that is all."""
    fitted, used = Fitted((), (), {}, {}), None
    if draft.clips:
        learner = learner_for(draft.recipe, backbone, progress)
        takes, used = Takes(learner, store, draft.backgrounds), learner.backbone
        data = takes.dataset(draft.clips)
        if grown and data.labels[: len(grown[0].labels)] == grown[0].labels:
            before, label = grown
            earlier = Fitted(before.labels, before.thresholds, store.arrays(before), before.report)
            fitted = learner.extend(earlier, data, label)
        else:
            fitted = learner.fit(data)
        store.prune_cache(
            {clip.id for clip in draft.clips} | {"strangers"}, takes.signature(len(draft.clips))
        )
    return replace(
        draft,
        labels=fitted.labels,
        thresholds=fitted.thresholds,
        report=fitted.report,
        backbone=used.id if used else "",
        arrays_format=ARRAYS_FORMAT,
    ), fitted.arrays
