"""A configuration with all that it names loaded, checked and warmed up, away from the audio path."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from osard.assembly.listening import Listening, listening
from osard.assembly.loading import Loaded, load_model
from osard.backbone import files
from osard.backbone.network import Backbone, find_backbone
from osard.config.schema import Config
from osard.config.sources import FileConfig, StreamConfig
from osard.errors import UserError
from osard.outputs import fleet
from osard.recognisers.model import trial_look
from osard.storage.models import ModelStore

if TYPE_CHECKING:
    from osard.outputs.broker import Login


@dataclass(frozen=True, eq=False)
class Setup:
    config: Config
    login: "Login | None"
    fleet_key: bytes | None
    own: Loaded | None
    backbone: Backbone | None
    listening: Mapping[str, Listening]  # for each source
    notices: Sequence[str]

    def taught(self, pushed: Loaded | None) -> list[Loaded]:
        if not self.fleet_key or (
            pushed and self.own and pushed.manifest.arrays_sha256 == self.own.manifest.arrays_sha256
        ):
            pushed = None
        return [loaded for loaded in (self.own, pushed) if loaded]

    @property
    def tells_speech(self) -> bool:
        return any(listening.describe for listening in self.listening.values())


def own_model(config: Config, backbone: Backbone | None, previous: Loaded | None) -> Loaded | None:
    if config.model and not config.model.is_dir():
        raise UserError(
            f"model: there is no folder {config.model}; make it with `osard train`, or "
            "leave the key "
            "out and teach the daemon while it runs"
        )
    return load_model(ModelStore(config.model_dir), backbone, previous)


def prepare(config: Config, previous: Setup | None = None) -> Setup:
    for name, source in config.sources.items():
        if isinstance(source, FileConfig):
            from osard.sources.decoding import open_recording

            try:
                with open_recording(source.file, source.channel):
                    pass
            except UserError as error:
                raise UserError(f"sources.{name}.file: {error}") from None
        if isinstance(source, StreamConfig):
            from osard.sources.stream import require_pyav

            require_pyav()
    login = None
    if config.mqtt:
        from osard.outputs.broker import Login

        login = Login.read(config.mqtt)
    notices: list[str] = []
    backbone = find_backbone()
    wanted = {
        name: config.listen if source.listen is None else source.listen
        for name, source in config.sources.items()
    }
    made = {listen: listening(listen, backbone, notices.append) for listen in set(wanted.values())}
    describers = [each.describe for each in made.values() if each.describe]
    for describe in describers[:1]:
        describe(trial_look(2))
    own = own_model(config, backbone, previous.own if previous else None)
    key = fleet.read_key(config.fleet) if config.fleet else None
    if config.clips.keep and not config.clips.keep_speech and not describers:
        notices.append(
            f"no clips are kept: without {files.NAME} speech cannot be told, so clips.keep needs "
            "clips.keep_speech"
        )
    return Setup(
        config,
        login,
        key,
        own,
        backbone,
        {name: made[listen] for name, listen in wanted.items()},
        notices,
    )
