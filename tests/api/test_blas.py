import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import osard as api
from osard.core.detector import Detector
from support import RATE

BLOCK = np.zeros(RATE, "f4")


def fewest_threads():
    return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def in_a_passing_thread(function, *arguments):
    """While the thread that set a limit lives, threadpoolctl lets no other change it."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(function, *arguments).result()


@pytest.fixture(autouse=True)
def two_threads():
    limits = in_a_passing_thread(threadpool_limits, 2)
    yield
    in_a_passing_thread(limits.restore_original_limits)


def test_hearing_takes_one_thread_and_gives_the_program_its_own_back(monkeypatch):
    seen = []
    monkeypatch.setattr(Detector, "feed", lambda *_: seen.append(fewest_threads()) or [])
    list(api.detect(BLOCK, RATE, listen="none"))
    api.Detector(RATE, listen="none").feed(BLOCK)
    assert (seen, fewest_threads()) == ([1, 1], 2)


def test_two_streams_that_overlap_leave_no_limit_behind(monkeypatch):
    def feed(*_):
        leave = waiting.pop()
        entered.release()
        leave.wait(10)
        return []

    monkeypatch.setattr(Detector, "feed", feed)
    entered, waiting, streams = threading.Semaphore(0), [], []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            waiting.append(leave := threading.Event())
            streams.append((leave, pool.submit(api.Detector(RATE, listen="none").feed, BLOCK)))
            assert entered.acquire(timeout=10)
        for leave, stream in streams:
            leave.set()
            stream.result()
    assert fewest_threads() == 2
