from pathlib import Path

import click

from osard.backbone.files import NAME, URL, download_place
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
    help="Where to store it.  [default: your data folder]",
)
def fetch(url: str, path: Path | None) -> None:
    from osard.backbone import litert
    from osard.storage.download import download_backbone

    path = path or download_place()
    fetched = download_backbone(url, path)
    click.echo(
        f"{NAME} is {'now' if fetched else 'already'} in {path}. A running daemon takes it up "
        "at its next reload."
    )
    if not litert.available():
        notice(f"LiteRT is not installed, so {NAME} cannot run here")
