"""Where osard keeps things when the configuration does not say."""

import os
from pathlib import Path

import platformdirs

SERVICE_SOCKET = Path("/run/osard/control.sock")


def default_state_dir() -> Path:
    return Path(os.environ.get("STATE_DIRECTORY") or platformdirs.user_state_path("osard"))


def default_socket(state_dir: Path) -> Path:
    return Path(os.environ.get("RUNTIME_DIRECTORY") or state_dir) / SERVICE_SOCKET.name
