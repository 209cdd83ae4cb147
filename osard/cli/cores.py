"""One piece of work for each of many items, on every core that this process may use."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, TypeVar

from osard.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")
_work: Callable[[Any], Any]  # set in each worker


def usable_cores() -> int:
    from joblib import cpu_count  # unlike `os`, it knows a container's quota too

    return int(cpu_count())


def on_every_core(work: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result]:
    """The results in the order of the items. Closing the generator ends the workers at once.

    The workers are forked, so `work` brings along what it has loaded, and need not be pickled.
    """
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(
        min(usable_cores(), len(items)), multiprocessing.get_context("fork"), _begin, (work,)
    )
    finished = 0
    try:
        # Not `pool.map`: before Python 3.12, the futures that it cancels crash a pool that is ended.
        for future in [pool.submit(_do, item) for item in items]:
            yield future.result()
            finished += 1
    except BrokenProcessPool:
        raise UserError(
            f"a worker was killed, perhaps for lack of memory; {items[finished]} and what comes "
            "after it are not done"
        ) from None
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown()


def _begin(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _do(item: Any) -> Any:
    return _work(item)
