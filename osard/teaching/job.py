"""An operation run in a child process, so that neither its memory nor its faults reach the daemon.

The child lives only while its standard input is open. The daemon cancels it by closing that, and
so does a daemon that dies. Once the child has begun to save, it finishes.
"""

import base64
import json
import os
import select
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from osard.errors import UserError
from osard.storage.models import ModelStore
from osard.teaching.operations import Operation, as_sent, operation_from
from osard.teaching.outcome import Outcome

ABANDONED = 75  # the child's exit status
POLL_SECONDS = 0.05


class CancelledError(UserError):
    def __init__(self) -> None:
        super().__init__("it was cancelled, and nothing has changed")


def clip_to_send(flac: bytes, name: str, recording: str = "") -> dict[str, str]:
    return {"name": name, "recording": recording, "audio": base64.b64encode(flac).decode()}


def run_in_child(folder: Path, operation: Operation, cancelled: threading.Event) -> Outcome:
    name, fields = as_sent(operation)
    command = [sys.executable, "-P", "-m", __name__, str(folder), name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin and child.stdout
        with suppress(BrokenPipeError), child.stdin as lifeline:
            lifeline.write(fields.encode() + b"\n")
            lifeline.flush()
            answers = select.poll()
            answers.register(child.stdout, select.POLLIN)
            while not (cancelled.is_set() or answers.poll(1000 * POLL_SECONDS)):
                pass
        line = child.stdout.read()
    if not line:
        sweep_if_free(folder)
        if child.returncode == ABANDONED:
            raise CancelledError
        raise UserError(f"training stopped with status {child.returncode}; see the log")
    answer = json.loads(line)
    if "error" in answer:
        raise UserError(answer["error"])
    result: Outcome = answer["result"]
    return result


def sweep_if_free(folder: Path) -> None:
    """Remove the clips that a killed child left. Whoever holds the folder now will do so itself."""
    from osard.storage.files import locked
    from osard.storage.holdings import sweep

    with suppress(OSError), locked(folder, wait=False):
        sweep(ModelStore(folder))


def _serve(folder: Path, name: str) -> None:
    # A signal for the daemon's whole group must not cut a save short.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    os.nice(3)
    line, saving = sys.stdin.buffer.readline(), threading.RLock()

    def exit_with_parent() -> None:
        os.read(0, 1)
        with saving:
            os._exit(ABANDONED)

    threading.Thread(target=exit_with_parent, daemon=True).start()

    from osard.backbone.network import find_backbone
    from osard.teaching.teacher import Teacher

    try:
        teacher = Teacher(folder, find_backbone(), before_saving=saving.acquire)
        answer: object = {"result": operation_from(name, json.loads(line)).apply(teacher)}
    except UserError as error:
        answer = {"error": str(error)}
    saving.acquire()
    print(json.dumps(answer))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), sys.argv[2])
