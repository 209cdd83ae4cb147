"""Where osard keeps things when the configuration does not say."""

import os
from pathlib import Path

import platformdirs

SERVICE_SOCKET = Path("/run/osard/control.sock")
SERVICE_YAMNET = Path("/usr/local/share/osard/yamnet.tflite")


def default_state_dir() -> Path:
    return Path(os.environ.get("STATE_DIRECTORY") or platformdirs.user_state_path("osard"))


def default_socket(state_dir: Path) -> Path:
    return Path(os.environ.get("RUNTIME_DIRECTORY") or state_dir) / SERVICE_SOCKET.name


def user_yamnet() -> Path:
    return platformdirs.user_data_path("osard") / SERVICE_YAMNET.name


def yamnet_file() -> Path | None:
    """`OSARD_YAMNET` is taken at its word, so that a wrong path is reported and not passed over."""
    if named := os.environ.get("OSARD_YAMNET"):
        return None if named == "none" else Path(named)
    return next((path for path in (user_yamnet(), SERVICE_YAMNET) if os.path.exists(path)), None)
