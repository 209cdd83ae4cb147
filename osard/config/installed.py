"""The service that tools/install or the image sets up, for commands that mean it."""

import os
import pwd
from pathlib import Path

USER = "osard"
UNIT = Path("/etc/systemd/system/osard.service")
CONFIG = Path("/etc/osard/osard.yaml")
STATE_DIR = Path("/var/lib/osard")


def is_installed() -> bool:
    return os.path.exists(UNIT)


def is_meant(config_path: Path | None) -> bool:
    if config_path is None:
        return is_installed()
    return os.path.realpath(config_path) == os.path.realpath(CONFIG)


def act_as_service(config_path: Path | None) -> Path | None:
    """The file to read. Where root means the service, this process becomes its user for good.

    Root could read a password file that the service cannot, and would leave SQLite's side files
    for the service to trip over. The service's own user, as in the container, always means it.
    """
    try:
        user = pwd.getpwnam(USER)
    except KeyError:  # a system that only keeps its file in the same place
        return config_path
    if os.geteuid() == 0 and is_meant(config_path):
        _become(user)
    elif os.geteuid() != user.pw_uid or config_path or not os.path.exists(CONFIG):
        return config_path
    os.environ["STATE_DIRECTORY"] = str(STATE_DIR)
    return CONFIG


def _become(user: pwd.struct_passwd) -> None:
    os.initgroups(USER, user.pw_gid)
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    os.umask(0o077)
    os.chdir("/")
    for name in [name for name in os.environ if name.startswith(("XDG_", "OSARD_"))]:
        del os.environ[name]
    os.environ["HOME"] = str(STATE_DIR)
