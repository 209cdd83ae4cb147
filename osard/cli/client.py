"""Finds the daemon that a command means, whether it runs or is stopped."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from osard.config import installed

if TYPE_CHECKING:
    from osard.config.schema import Config


def socket_of(config_path: Path | None) -> Path:
    """Reads only the two keys that it needs, so that the daemon is the one to judge the rest."""
    from osard.config import places
    from osard.config.document import read_document

    keys = read_document(config_path) if config_path else {}
    named = {
        key: (config_path or Path()).parent / os.path.expanduser(keys[key])
        for key in ("control_socket", "state_dir")
        if isinstance(keys.get(key), str)
    }
    own = named.get("control_socket") or places.default_socket(
        named.get("state_dir") or places.default_state_dir()
    )
    if named or os.path.exists(own) or (config_path and not installed.is_meant(config_path)):
        return own
    has_service = installed.is_installed() or places.SERVICE_SOCKET.parent.exists()
    return places.SERVICE_SOCKET if has_service else own


def ask_daemon(config_path: Path | None, command: str, **fields: Any) -> dict[str, Any]:
    from osard.daemon.control import ask

    return ask(
        socket_of(config_path),
        {"command": command, **{k: v for k, v in fields.items() if v is not None}},
    )


def stopped_config(config_path: Path | None) -> "Config":
    """For working on a stopped daemon's files. Where that is the service, as its user."""
    from osard.config.schema import load_config

    return load_config(installed.act_as_service(config_path))


def stopped_journal(config_path: Path | None, not_running: Exception) -> "tuple[Config, Path]":
    """With no journal, all there is to say is `not_running`."""
    from osard.storage.journal import FILE_NAME

    config = stopped_config(config_path)
    if not os.path.exists(journal := config.state_dir / FILE_NAME):
        raise not_running
    return config, journal
