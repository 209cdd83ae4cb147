"""Models sent to many boxes: a signature, a header line, a manifest line and the arrays."""

import hmac
import json
import time
from dataclasses import dataclass, replace

from osard import limits
from osard.config.schema import FleetConfig, read_secret
from osard.core.types import Arrays
from osard.errors import UserError
from osard.outputs.view import ROOT
from osard.storage.models import Manifest, ModelStore

SIGNATURE_BYTES = 32
SHORTEST_KEY = 16


@dataclass(frozen=True)
class Bundle:
    serial: int  # rises with every push, also when an older model is pushed again on purpose
    manifest: Manifest
    arrays: Arrays


def model_topic(config: FleetConfig) -> str:
    return f"{ROOT}/_fleet/{config.group}/model"


def read_key(config: FleetConfig) -> bytes:
    key = read_secret(config.key_file, "fleet.key_file")
    if len(key) < SHORTEST_KEY:
        raise UserError(
            f"fleet.key_file: the key needs {SHORTEST_KEY} characters or more; make one with "
            "`openssl rand -hex 32`"
        )
    return hmac.digest(key.encode(), config.group.encode(), "sha256")  # no use in another group


def next_serial(last: int) -> int:
    return max(last + 1, int(time.time()))


def pack(store: ModelStore, manifest: Manifest, serial: int) -> bytes:
    """Unsigned. The clips' names stay at home with the clips."""
    store.arrays(manifest)
    header = {
        "serial": serial,
        "manifest": replace(manifest, clips=(), backgrounds=(), note="").to_json().decode(),
    }
    content = json.dumps(header).encode() + b"\n" + store.arrays_path(manifest.version).read_bytes()
    if len(content) > limits.PUSHED_MODEL_BYTES:
        raise UserError(
            f"the model has {len(content)} bytes; at most {limits.PUSHED_MODEL_BYTES} can be pushed"
        )
    return content


def sign(content: bytes, key: bytes) -> bytes:
    return hmac.digest(key, content, "sha256") + content


def verified(message: bytes, key: bytes) -> bytes:
    """Nothing in a message is parsed until its signature has passed."""
    content = message[SIGNATURE_BYTES:]
    if len(content) > limits.PUSHED_MODEL_BYTES:
        raise UserError(f"it is larger than {limits.PUSHED_MODEL_BYTES} bytes")
    if not hmac.compare_digest(hmac.digest(key, content, "sha256"), message[:SIGNATURE_BYTES]):
        raise UserError("its signature does not match this box's key")
    return content


def unpack(content: bytes) -> Bundle:
    line, _, arrays = content.partition(b"\n")
    try:
        header = json.loads(line)
        manifest = Manifest.from_json(header["manifest"].encode())
        return Bundle(header["serial"], manifest, manifest.unpack(arrays))
    except (ValueError, KeyError) as error:
        raise UserError(str(error)) from None
