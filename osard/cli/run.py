import os
import queue
import signal
import sys
from pathlib import Path

import click

from osard.cli.shared import config_option


@click.command()
@config_option
def run(config_path: Path | None) -> None:
    """Run the daemon.

    With no configuration it listens to the default microphone and prints alerts.
    """
    # First of all, since a SIGHUP during the start would otherwise end the process.
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, frame: signals.put(received))

    from osard.daemon.service import Service
    from osard.daemon.systemd import start_logging

    start_logging()
    status = Service(config_path and config_path.absolute(), signals).run()
    sys.stderr.flush()
    os._exit(status)  # a thread stuck in a frozen camera or broker must not hold up the exit
