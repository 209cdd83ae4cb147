"""What systemd hears from a `Type=notify` service, and how journald takes its log."""

import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

PRIORITIES = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


def notify(*lines: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection, suppress(OSError):
            connection.setblocking(False)
            connection.sendto(
                "\n".join(lines).encode(), "\0" + address[1:] if address[0] == "@" else address
            )


@contextmanager
def reloading() -> Iterator[None]:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
    try:
        yield
    finally:
        notify("READY=1")


class _JournalFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = super().format(record).splitlines()
        return "\n".join(f"<{PRIORITIES.get(record.levelno, 3)}>{line}" for line in lines)


def start_logging() -> None:
    """journald adds the time itself, and reads the priority from a prefix."""
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    handler.setFormatter(_JournalFormat() if "JOURNAL_STREAM" in os.environ else plain)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("osard").setLevel(logging.INFO)
