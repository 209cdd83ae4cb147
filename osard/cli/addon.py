"""Starts the daemon as a Home Assistant add-on: `python -m osard.cli.addon`.

It begins as root, which alone may read the add-on's options, and runs the daemon as its own user.
"""

import json
import os
import shutil
import sys
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import click

from osard.config import installed
from osard.config.document import parse_document
from osard.config.schema import Config
from osard.config.validation import validate
from osard.errors import UserError

DATA = Path("/data")
STATE_DIR = DATA / "state"
OPTIONS = "the add-on's configuration"


def supervisors_broker(supervisor: str) -> dict[str, Any]:
    request = urllib.request.Request(
        f"{supervisor}/services/mqtt",
        headers={"Authorization": f"Bearer {os.environ.get('SUPERVISOR_TOKEN', '')}"},
    )
    try:
        with urllib.request.urlopen(request, timeout=30) as response:
            service = json.load(response)["data"]
    except urllib.error.URLError as error:
        raise UserError(
            f"the Supervisor names no MQTT broker ({error.reason}); start the Mosquitto add-on, "
            "or give `mqtt: {host: ...}` in more_settings"
        ) from None
    login = {key: service.get(key) for key in ("host", "port", "username", "password")}
    return login | {"tls": service.get("ssl", False)}


def settings_from(
    options: dict[str, Any], supervisor: str, console: dict[str, Any]
) -> dict[str, Any]:
    """`more_settings` holds any key of osard's own file, and comes before the other options."""
    more = parse_document(options.get("more_settings", "").encode(), "more_settings")
    sources = {
        source["name"]: {key: value for key, value in source.items() if key != "name"}
        for source in options["sources"]
    }
    if len(sources) < len(options["sources"]):
        raise UserError(f"{OPTIONS}: two sources have one name; give each its own")
    mqtt = {"commands": options["commands"]}
    if not (isinstance(more.get("mqtt"), dict) and "host" in more["mqtt"]):
        mqtt |= supervisors_broker(supervisor)
    settings: dict[str, Any] = {
        "name": options["name"],
        "sources": sources,
        "listen": options["listen"] or None,
        "mqtt": mqtt,
        "console": console | {"clip_url": options.get("clip_url") or None},
    }
    for key, value in more.items():
        both = isinstance(value, dict) and isinstance(settings.get(key), dict)
        if value is not None:
            settings[key] = settings[key] | value if both else value
    # Elsewhere, what is taught would be lost with the container.
    settings["state_dir"] = str(STATE_DIR)
    validate(Config, settings, OPTIONS, installed.CONFIG.parent)
    return settings


@click.command()
@click.option("--supervisor", default="http://supervisor")
@click.option("--ingress-from", default="172.30.32.2")
@click.option("--host", default="0.0.0.0")
@click.option("--port", default=8099)
def main(supervisor: str, **console: Any) -> None:
    try:
        settings = settings_from(
            json.loads((DATA / "options.json").read_bytes()), supervisor, console
        )
    except UserError as error:
        raise click.ClickException(str(error)) from None
    installed.CONFIG.chmod(0o600)
    installed.CONFIG.write_text(json.dumps(settings, ensure_ascii=False), "utf-8")
    STATE_DIR.mkdir(0o700, exist_ok=True)
    for path in (installed.CONFIG, STATE_DIR, *STATE_DIR.rglob("*")):  # a backup may lose owners
        if not path.is_symlink():
            shutil.chown(path, installed.USER, installed.USER)
    installed.act_as_service(installed.CONFIG)
    os.environ.pop("SUPERVISOR_TOKEN", None)
    os.execv(
        sys.executable, [sys.executable, "-m", "osard", "run", "--config", str(installed.CONFIG)]
    )


if __name__ == "__main__":
    main()
