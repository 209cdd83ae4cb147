"""The control socket: a line of JSON in, a line of JSON out. File permissions decide who gets in."""

import json
import logging
import os
import select
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from osard import limits
from osard.errors import UserError
from osard.storage.files import folder_descriptor

LONGEST_ADDRESS = 100
MOST_CLIENTS = 16
# It takes a request, and a way to tell whether its sender has gone.
Execute = Callable[[Any, Callable[[], bool]], Mapping[str, object]]


class NotRunningError(UserError):
    pass


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """A socket's address holds about 100 bytes; a deeper folder is reached by its descriptor."""
    if len(os.fsencode(path)) <= LONGEST_ADDRESS:
        yield str(path)
    else:
        with folder_descriptor(path.parent) as folder:
            yield f"/proc/self/fd/{folder}/{path.name}"


def _connect(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with _address(path) as address:
            connection.connect(address)
    except OSError as error:
        connection.close()
        if isinstance(error, PermissionError):
            raise UserError(
                f"no permission to use {path}; for the service, join its group with "
                "`sudo adduser $USER osard` and log in again"
            ) from None
        raise NotRunningError(
            f"osard is not running: nothing answers at {path}; start it or, if it runs with "
            "--config, give that here too"
        ) from None
    return connection


def ask(path: Path, request: dict[str, Any]) -> dict[str, Any]:
    line = json.dumps(request).encode() + b"\n"
    if len(line) > limits.SOCKET_COMMAND_BYTES:
        raise UserError(
            f"that is more than {limits.SOCKET_COMMAND_BYTES // 10**6} MB; send fewer "
            "files at a time"
        )
    with _connect(path) as connection, connection.makefile("rb") as answers:
        try:
            connection.sendall(line)
            answer = json.loads(answers.readline())
        except (OSError, ValueError):
            raise UserError("osard stopped before it answered; see its log") from None
    if "error" in answer:
        raise UserError(answer["error"])
    return dict(answer["result"])


class ControlServer(threading.Thread):
    def __init__(self, path: Path, execute: Execute) -> None:
        super().__init__(name="control", daemon=True)
        self._path, self._execute = path, execute
        self._places = threading.Semaphore(MOST_CLIENTS)
        with suppress(UserError), _connect(path):
            raise FileExistsError(0, "another osard is using it")
        if path.is_socket():
            path.unlink()
        self._socket = socket.socket(socket.AF_UNIX)
        with _address(path) as address:
            self._socket.bind(address)
        path.chmod(0o660)
        self._socket.listen()

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def run(self) -> None:
        while self._places.acquire():
            threading.Thread(
                target=self._serve, args=self._socket.accept()[:1], daemon=True
            ).start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            with suppress(OSError), connection, connection.makefile("rb") as lines:
                connection.settimeout(30)
                if line := lines.readline(limits.SOCKET_COMMAND_BYTES):
                    connection.sendall(json.dumps(self._answer(line, connection)).encode() + b"\n")
        finally:
            self._places.release()

    def _answer(self, line: bytes, connection: socket.socket) -> dict[str, Any]:
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            return {
                "error": (
                    f"expected one line of JSON, of {limits.SOCKET_COMMAND_BYTES} bytes at most"
                )
            }
        hang_up = select.poll()
        hang_up.register(connection, select.POLLHUP)
        try:
            return {"result": self._execute(fields, lambda: bool(hang_up.poll(0)))}
        except UserError as error:
            return {"error": str(error)}
        except Exception:
            logging.getLogger(__name__).exception("a command failed")
            return {"error": "the command failed; see the daemon's log"}
