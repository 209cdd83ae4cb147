"""The one way from a configuration to all that it hears with, for the daemon and for recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from osard.assembly.listening import Listening, listening
from osard.assembly.loading import Loaded, load_model
from osard.backbone.network import Backbone, find_backbone
from osard.config.schema import Config
from osard.errors import UserError
from osard.storage.models import ModelStore


@dataclass(frozen=True, eq=False)
class Assembly:
    config: Config
    own: Loaded | None
    backbone: Backbone | None
    listening: Mapping[str, Listening]  # for each source
    notices: Sequence[str]


def own_model(config: Config, backbone: Backbone | None, previous: Loaded | None) -> Loaded | None:
    if config.model and not config.model.is_dir():
        raise UserError(
            f"model: there is no folder {config.model}; make it with `osard train`, or leave the "
            "key out and teach the daemon while it runs"
        )
    return load_model(ModelStore(config.model_dir), backbone, previous)


def assemble(config: Config, previous: Loaded | None = None, with_model: bool = True) -> Assembly:
    notices: list[str] = []
    backbone = find_backbone()
    wanted = {
        name: config.listen if source.listen is None else source.listen
        for name, source in config.sources.items()
    }
    made = {listen: listening(listen, backbone, notices.append) for listen in set(wanted.values())}
    own = own_model(config, backbone, previous) if with_model else None
    by_source = {name: made[listen] for name, listen in wanted.items()}
    return Assembly(config, own, backbone, by_source, notices)
