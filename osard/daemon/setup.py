"""A configuration with all that it names loaded, checked and warmed up, away from the audio path."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from osard.assembly.from_config import Assembly, assemble
from osard.assembly.loading import Loaded
from osard.backbone import files
from osard.config.schema import Config
from osard.config.sources import FileConfig, StreamConfig
from osard.errors import UserError
from osard.outputs import fleet
from osard.recognisers.model import trial_look

if TYPE_CHECKING:
    from osard.outputs.broker import Login


@dataclass(frozen=True, eq=False)
class Setup(Assembly):
    login: "Login | None"
    fleet_key: bytes | None

    def taught(self, pushed: Loaded | None) -> list[Loaded]:
        if not self.fleet_key or (
            pushed and self.own and pushed.manifest.arrays_sha256 == self.own.manifest.arrays_sha256
        ):
            pushed = None
        return [loaded for loaded in (self.own, pushed) if loaded]

    @property
    def tells_speech(self) -> bool:
        return any(listening.describe for listening in self.listening.values())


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
    parts = assemble(config, previous.own if previous else None)
    notices = list(parts.notices)
    describers = [each.describe for each in parts.listening.values() if each.describe]
    for describe in describers[:1]:
        describe(trial_look(2))
    key = fleet.read_key(config.fleet) if config.fleet else None
    if config.clips.keep and not config.clips.keep_speech and not describers:
        notices.append(
            f"no clips are kept: without {files.NAME} speech cannot be told, so clips.keep needs "
            "clips.keep_speech"
        )
    return Setup(config, parts.own, parts.backbone, parts.listening, notices, login, key)
