"""The console's port and tokens. The web server is loaded only when someone first connects."""

import logging
import secrets
import select
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypedDict

from osard import limits
from osard.config.schema import Config
from osard.console.links import ClipLinks
from osard.errors import UserError
from osard.storage.files import write_atomically

DEFAULT_PORT = 8723
SHORTEST_TOKEN = 20


class Links(TypedDict):
    console: list[str]
    metrics: list[str]


class Backend(Protocol):
    def execute(self, fields: Any) -> Mapping[str, Any]: ...

    def audio(self, name: str) -> bytes | None: ...

    def recording(self, name: str) -> bytes | None: ...

    def await_audio(self, event_id: str) -> bytes | None: ...


def _token(path: Path) -> str:
    with suppress(OSError, UnicodeError):
        if len(token := path.read_text().strip()) >= SHORTEST_TOKEN:
            return token
    token = secrets.token_urlsafe(24)
    with suppress(OSError):  # on a failing disk it lasts until the next start
        write_atomically(path, token.encode(), mode=0o600)
    return token


class ConsoleAccess:
    def __init__(self, config: Config) -> None:
        self.settings = config.console
        self.fault: str | None = None
        self.token = self.metrics_token = ""
        self._state_dir = config.state_dir
        self._socket: socket.socket | None = None
        self.clip_links: ClipLinks | None = None
        if root := self.settings.clip_url:
            key = _token(self._state_dir / "clip-links.key")
            self.clip_links = ClipLinks(root, 3600 * self.settings.clip_link_hours, key)

    def open(self, backend: Backend) -> None:
        if not self.settings.enabled:
            return
        self.token = _token(self._state_dir / "console.token")
        self.metrics_token = _token(self._state_dir / "metrics.token")
        host = self.settings.host
        # Several daemons may share a machine, so any free port does, unless one was asked for or
        # links to clips would then lead elsewhere.
        is_fixed = self.settings.port or self.clip_links
        for port in [self.settings.port or DEFAULT_PORT] + [0] * (not is_fixed):
            try:
                self._socket = socket.create_server(
                    (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
                )
            except OSError as error:
                self.fault = f"the console cannot listen on {host}:{port}: {error.strerror}"
            else:
                self.fault = None
                threading.Thread(
                    target=self._serve, args=(self._socket, backend), name="console", daemon=True
                ).start()
                return

    def links(self) -> Links:
        if self._socket is None:
            raise UserError(
                self.fault or "the console is off; remove `console.enabled` and restart"
            )
        host, port = self._socket.getsockname()[:2]
        local = f"http://{'[::1]' if ':' in host else '127.0.0.1' if host == '0.0.0.0' else host}:{port}"
        roots = [local, *(url.rstrip("/") for url in self.settings.public_urls)]
        return {
            "console": [f"{root}/?token={self.token}" for root in roots],
            "metrics": [f"{root}/metrics?token={self.metrics_token}" for root in roots],
        }

    def _serve(self, listening: socket.socket, backend: Backend) -> None:
        visitors = select.poll()
        visitors.register(listening, select.POLLIN)
        visitors.poll()

        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of every short wait

        from waitress.server import create_server

        from osard.console.app import create_app

        create_server(
            create_app(backend, self.settings, self.token, self.metrics_token, self.clip_links),
            sockets=[listening],
            threads=6,
            max_request_body_size=limits.UPLOAD_BYTES,
            outbuf_overflow=limits.UPLOAD_BYTES,  # so that audio on its way out touches no disk
            asyncore_loop_timeout=30,
            asyncore_use_poll=True,
            ident="osard",
        ).run()
