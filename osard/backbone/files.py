"""Which file the backbone is, and where it is kept."""

import os
from pathlib import Path

import platformdirs

NAME = "YAMNet"
SHA256 = "10c95ea3eb9a7bb4cb8bddf6feb023250381008177ac162ce169694d05c317de"
SIZE_BYTES = 4_126_810
ID = f"yamnet-{SHA256[:8]}"
FORMAT_1_BACKBONE = "yamnet-10c95ea3"  # models of format 1 did not record theirs
URL = "https://storage.googleapis.com/mediapipe-assets/yamnet_audio_classifier_with_metadata.tflite?generation=1661875980774466"
VARIABLE = "OSARD_YAMNET"
SERVICE_FILE = Path("/usr/local/share/osard/yamnet.tflite")


def user_file() -> Path:
    return platformdirs.user_data_path("osard") / SERVICE_FILE.name


def backbone_file() -> Path | None:
    """The variable is taken at its word, so that a wrong path is reported and not passed over."""
    if named := os.environ.get(VARIABLE):
        return None if named == "none" else Path(named)
    return next((path for path in (user_file(), SERVICE_FILE) if os.path.exists(path)), None)


def download_place() -> Path:
    return (backbone_file() if os.environ.get(VARIABLE) else None) or user_file()
