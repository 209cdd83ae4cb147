"""The only download that osard ever makes."""

import hashlib
import urllib.request
from http.client import HTTPException
from pathlib import Path

from osard.backbone.files import NAME, SHA256, SIZE_BYTES
from osard.errors import UserError
from osard.storage.files import write_atomically


def download_backbone(url: str, path: Path) -> bool:
    """False if it was there already."""
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == SHA256:
        return False
    # Before the download, whose error tells the user to copy the file there.
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content = response.read(SIZE_BYTES + 1)
    except (OSError, ValueError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise UserError(
            f"cannot download {NAME}: {reason}. On another machine, get {url} and copy it to {path}"
        ) from None
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise UserError(f"the download is not {NAME}: its hash differs, so nothing was stored")
    write_atomically(path, content)
    return True
