"""From the names under `listen` to the scorers that hear them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from osard.backbone.network import Backbone, required
from osard.core.scorer import Scorer
from osard.core.types import Look
from osard.errors import UserError
from osard.names import slug
from osard.recognisers import catalogue
from osard.recognisers.alarms import Alarms
from osard.recognisers.describing import describe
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
    others = [name for name, our in ours.items() if our not in catalogue.ALARMS]
    try:
        backbone = required(backbone, f"listening for {others[0] if others else 'more'}")
    except UserError as error:
        if listen is None:
            notify(f"{' and '.join(others)} is off: {error}")
        elif others:
            raise
        return Listening(tuple(scorers), None)
    if others:
        scorers.append(ReadyMade(backbone, dict(_entry(name, backbone) for name in others)))
    return Listening(tuple(scorers), partial(describe, backbone))


def _entry(name: str, backbone: Backbone) -> tuple[str, catalogue.Entry]:
    if our := catalogue.our_name(name):
        return slug(name), catalogue.ENTRIES[our]
    found = catalogue.audioset_class(name, backbone.class_names)
    return slug(found), catalogue.Entry((found,), catalogue.SINGLE_CLASS_THRESHOLD)
