"""The model that another box pushed to this one. It has no clips, and is kept as it came."""

import secrets
from pathlib import Path

from osard.assembly.loading import Loaded
from osard.backbone.network import Backbone
from osard.errors import UserError
from osard.outputs import fleet
from osard.storage.files import write_atomically


class PushedModel:
    def __init__(self, path: Path) -> None:
        self.serial = 0
        self.loaded: Loaded | None = None
        self.fault: str | None = None
        self._path = path

    def open(self, backbone: Backbone | None) -> None:
        try:
            if self._path.exists():
                self.serial, self.loaded = _load(self._path.read_bytes(), backbone)
        except (UserError, OSError) as error:
            self.fault = f"the pushed model in {self._path} cannot be used: {error}"

    def receive(self, message: bytes, key: bytes | None, backbone: Backbone | None) -> bool:
        """Whether the message brought a new model."""
        try:
            content = fleet.verified(message, key or secrets.token_bytes())
            serial, loaded = _load(content, backbone)
            self.fault = None
            if self.loaded and (serial, loaded.manifest) == (self.serial, self.loaded.manifest):
                return False
            if serial <= self.serial:
                raise UserError(f"it is a replay: its serial, {serial}, is not after {self.serial}")
            write_atomically(self._path, content)
        except (UserError, OSError) as error:
            self.fault = f"a pushed model was refused: {error}"
            return False
        self.serial, self.loaded = serial, loaded
        return True


def _load(content: bytes, backbone: Backbone | None) -> tuple[int, Loaded]:
    bundle = fleet.unpack(content)
    return bundle.serial, Loaded.of(bundle.manifest, bundle.arrays, backbone)
