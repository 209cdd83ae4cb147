from pathlib import Path

import click

from osard.cli.shared import PATH, notice

URL = "https://storage.googleapis.com/mediapipe-assets/yamnet_audio_classifier_with_metadata.tflite?generation=1661875980774466"


@click.command()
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
    """Download YAMNet (4 MB) from Google."""
    import os

    from osard.config.places import user_yamnet, yamnet_file
    from osard.recognisers import litert
    from osard.storage.download import download_yamnet

    path = path or (yamnet_file() if os.environ.get("OSARD_YAMNET") else None) or user_yamnet()
    fetched = download_yamnet(url, path)
    click.echo(
        f"YAMNet is {'now' if fetched else 'already'} in {path}. A running daemon takes it up "
        "at its next reload."
    )
    if not litert.available():
        notice("LiteRT is not installed, so YAMNet cannot run here")
