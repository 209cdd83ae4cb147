"""Ready-made labels that were switched on live, on top of those that the file lists."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from osard.assembly.listening import Listening, listening
from osard.backbone.network import Backbone
from osard.daemon.setup import Setup
from osard.errors import UserError
from osard.recognisers import catalogue
from osard.storage.overrides import Key, Overrides

SWITCHABLE = tuple(
    dict.fromkeys([*catalogue.ALARMS, *catalogue.DEFAULT_LABELS, *catalogue.ENTRIES])
)


def with_switched_on(
    setup: Setup, overrides: Overrides
) -> tuple[Mapping[str, Listening], list[str]]:
    """What each source listens for, and notices of the labels that cannot be heard."""
    found, notices = dict(setup.listening), []
    for source, listed in setup.listening.items():
        present = {label for scorer in listed.scorers for label in scorer.labels}
        names = tuple(
            label
            for label in SWITCHABLE
            if label not in present
            and any(overrides.get(Key(where, label, "listening")) for where in (source, None))
        )
        if names:
            more, off = _listening(names, setup.backbone)
            found[source] = replace(listed, scorers=(*listed.scorers, *more.scorers))
            notices += off
    return found, list(dict.fromkeys(notices))


@lru_cache(maxsize=16)
def _listening(names: tuple[str, ...], backbone: Backbone | None) -> tuple[Listening, list[str]]:
    usable: list[str] = []
    off: list[str] = []
    for name in names:
        try:
            listening([name], backbone, off.append)
            usable.append(name)
        except UserError as error:
            off.append(f"{name} is off: {error}")
    return listening(usable, backbone, off.append), off
