"""From the names under `listen` to the scorers that hear them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from osard.backbone.network import Backbone, required
from osard.core.scorer import Scorer
from osard.core.types import Look
from osard.errors import UserError
from osard.names import UNUSUAL, slug
from osard.recognisers import catalogue
from osard.recognisers.alarms import Alarms
from osard.recognisers.describing import describe
from osard.recognisers.novelty import Novelty
from osard.recognisers.ready_made import ReadyMade


@dataclass(frozen=True, eq=False)
class Listening:
    """What a source hears with nothing taught."""

    scorers: tuple[Scorer, ...]
    describe: Callable[[Look], str] | None  # None without a backbone


def listening(
    listen: Sequence[str] | None, backbone: Backbone | None, notify: Callable[[str], None]
) -> Listening:
    """None for `listen` means the default labels, which may be off; those asked for may not."""
    names = catalogue.DEFAULT_LABELS if listen is None else [n for n in listen if n != "none"]
    ours = {name: catalogue.our_name(name) for name in names}
    alarms = {slug(name): our for name, our in ours.items() if our and our in catalogue.ALARMS}
    scorers: list[Scorer] = [Alarms(alarms)] if alarms else []
    others = [name for name, our in ours.items() if our not in (*catalogue.ALARMS, UNUSUAL)]
    usable: Backbone | None = None
    try:
        usable = required(backbone, f"listening for {others[0] if others else 'more'}")
    except UserError as error:
        if listen is None:
            notify(f"{' and '.join(others)} is off: {error}")
        elif others:
            raise
    if usable and others:
        own = {slug(name): our for name in others if (our := ours[name])}
        classes = [catalogue.audioset_class(n, usable.class_names) for n in others if not ours[n]]
        scorers.append(ReadyMade(usable, own, {slug(name): name for name in classes}))
    if UNUSUAL in ours.values():
        scorers.append(Novelty(usable))
    return Listening(tuple(scorers), partial(describe, usable) if usable else None)
