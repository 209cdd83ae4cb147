import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import osard as api
from osard.core.detector import Detector
from osard.learning.takes import Takes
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
    for method in ("feed", "skip", "flush"):
        monkeypatch.setattr(Detector, method, lambda *_: seen.append(fewest_threads()) or [])
    list(api.detect(BLOCK, RATE, listen="none"))
    detector = api.Detector(RATE, listen="none")
    detector.feed(BLOCK)
    detector.skip(100)
    detector.flush()
    assert (seen, fewest_threads()) == ([1] * 5, 2)


def hear():
    api.Detector(RATE, listen="none").feed(BLOCK)


def learn():
    Takes.dataset(Takes.__new__(Takes), [])


@pytest.mark.parametrize("jobs", [(hear, hear), (hear, learn), (learn, learn)])
def test_two_jobs_that_overlap_leave_no_limit_behind(monkeypatch, jobs):
    def work(*_):
        leave = waiting.pop()
        entered.release()
        leave.wait(10)
        return []

    monkeypatch.setattr(Detector, "feed", work)
    monkeypatch.setattr(Takes, "_dataset", work)
    entered, waiting, running = threading.Semaphore(0), [], []
    with ThreadPoolExecutor(2) as pool:
        for job in jobs:
            waiting.append(leave := threading.Event())
            running.append((leave, pool.submit(job)))
            assert entered.acquire(timeout=10)
        for leave, job in running:
            leave.set()
            job.result()
    assert fewest_threads() == 2
