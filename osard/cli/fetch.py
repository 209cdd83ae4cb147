import os
from pathlib import Path

import click

from osard.backbone.files import NAME, SERVICE_FILE, URL, download_place
from osard.cli.shared import PATH, notice


@click.command(help=f"Download {NAME} (4 MB) from Google.")
@click.option(
    "--url", default=URL, metavar="URL", help="A mirror. The file's hash is checked either way."
)
@click.option(
    "--to",
    "path",
    type=PATH,
    metavar="FILE",
    help="Where to store it.  [default: your data folder, or with sudo the service's]",
)
def fetch(url: str, path: Path | None) -> None:
    from osard.backbone import litert
    from osard.config.installed import is_installed
    from osard.storage.download import download_backbone

    if path is None and is_installed():
        if os.geteuid():
            notice("the service will not see this copy; for that, run `sudo osard fetch`")
        else:
            path = SERVICE_FILE
    path = path or download_place()
    os.umask(0o022)  # it is public, and the service's user has to read it
    fetched = download_backbone(url, path)
    click.echo(
        f"{NAME} is {'now' if fetched else 'already'} in {path}. A running daemon takes it up "
        "at its next reload."
    )
    if not litert.available():
        notice(f"{NAME} {litert.MISSING}")
