"""LiteRT, imported only when a network is needed: some systems have none."""

import importlib.util
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from osard.errors import UserError

MISSING = (
    "needs LiteRT, which has no build for 32-bit systems, musl or the very latest Python; "
    "if there is one by now, add the 'litert' extra"
)
_banner_lock = threading.Lock()


def available() -> bool:
    return importlib.util.find_spec("ai_edge_litert") is not None


def require(need: str) -> None:
    if not available():
        raise UserError(f"{need} {MISSING}; `--method spectral` works without")


def interpreter(content: bytes, input_shape: tuple[int, ...]) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    with _without_banner():
        network = Interpreter(model_content=content, num_threads=1)  # more threads only spin
        network.resize_tensor_input(network.get_input_details()[0]["index"], input_shape)
        network.allocate_tensors()
    return network


@contextmanager
def _without_banner() -> Iterator[None]:
    """LiteRT announces its delegate on standard error, and has no setting that stops it."""
    with _banner_lock, open(os.devnull, "wb") as nowhere:
        saved = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def pack(model: Any) -> bytes:
    import flatbuffers

    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
