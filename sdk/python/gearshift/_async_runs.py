"""The threads and the bounded queue behind a session's asynchronous runs."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakSet

from gearshift._errors import InvalidArgumentError

Result = TypeVar("Result")

_this_thread = threading.local()


class AsyncRuns:
    def __init__(self, workers: int, queue_length: int) -> None:
        for name, count in (("workers", workers), ("queue_length", queue_length)):
            if count < 1:
                raise InvalidArgumentError(f"{name} must be at least 1, not {count}")
        self._workers = workers
        self._queue_length = queue_length
        self._begin()
        _all.add(self)

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        """Waits while the queue is full, except on a worker, which might wait for itself."""
        if getattr(_this_thread, "is_worker", False):
            return self._threads.submit(work)
        places = self._places
        places.acquire()
        try:
            future = self._threads.submit(work)
        except BaseException:
            places.release()
            raise
        future.add_done_callback(lambda _: places.release())
        return future

    def _begin(self) -> None:
        self._threads = ThreadPoolExecutor(self._workers, "gearshift", _become_worker)
        self._places = threading.Semaphore(self._workers + self._queue_length)


def _become_worker() -> None:
    _this_thread.is_worker = True


def _after_fork() -> None:
    """The workers, and the runs that they had accepted, stay with the parent."""
    for runs in _all:
        runs._begin()


_all: WeakSet[AsyncRuns] = WeakSet()
os.register_at_fork(after_in_child=_after_fork)
