"""Hearing scores a few rows at a time, where a second BLAS thread only spins."""

import threading
from contextlib import ExitStack
from functools import cached_property

from threadpoolctl import ThreadpoolController


class _OneThread:
    """The limit is the whole process's, so the last thread to stop hearing lifts it."""

    def __init__(self) -> None:
        self._lock, self._hearing, self._limit = threading.Lock(), 0, ExitStack()

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController()  # finding them takes longer than hearing a block

    def __enter__(self) -> None:
        with self._lock:
            if not self._hearing:
                self._limit.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._hearing += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._hearing -= 1
            if not self._hearing:
                self._limit.close()


one_blas_thread = _OneThread()
