"""The threads and the bounded queue behind a session's asynchronous runs."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar
from weakref import WeakSet

from gearshift._errors import CancelledError, FailedPreconditionError, InvalidArgumentError

Result = TypeVar("Result")

_ASK_EVERY_SECONDS = 0.02

_this_thread = threading.local()


class AsyncRuns:
    """With `in_order`, which a model with state needs, no run overtakes an earlier one."""

    def __init__(self, workers: int, queue_length: int, *, in_order: bool) -> None:
        for name, count in (("workers", workers), ("queue_length", queue_length)):
            if count < 1:
                raise InvalidArgumentError(f"{name} must be at least 1, not {count}")
        self._in_order = in_order
        self._workers = 1 if in_order else workers
        self._queue_length = queue_length
        self._begin()
        _all.add(self)

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        """Waits while the queue is full, except on a worker, which might wait for itself."""
        if getattr(_this_thread, "is_worker", False):
            return self._enqueue(work)
        places = self._places
        places.acquire()
        try:
            future = self._enqueue(work)
        except BaseException:
            places.release()
            raise
        future.add_done_callback(lambda _: places.release())
        return future

    def await_earlier(self, run_options: object) -> None:
        """For a synchronous run. Returns once it would overtake nothing."""
        if not self._unfinished:
            return
        earlier = self._unfinished.copy()
        if getattr(_this_thread, "unfinished", None) is self._unfinished:
            # This is the only worker, and the future that is running is the calling callback's.
            if all(future.running() or future.done() for future in earlier):
                return
            raise FailedPreconditionError(
                "a callback cannot wait for the asynchronous runs of a model with state; "
                "submit this run as one of them"
            )
        while earlier := wait(earlier, _ASK_EVERY_SECONDS).not_done:
            if getattr(run_options, "terminate", False):
                raise CancelledError(
                    "the run was stopped, because the terminate flag of its RunOptions is set"
                )

    def _enqueue(self, work: Callable[[], Result]) -> Future[Result]:
        future = self._threads.submit(work)
        if self._in_order:
            self._unfinished.add(future)
            future.add_done_callback(self._unfinished.discard)
        return future

    def _begin(self) -> None:
        self._unfinished: set[Future[Any]] = set()  # Kept only for in_order.
        self._threads = ThreadPoolExecutor(
            self._workers, "gearshift", _become_worker, (self._unfinished,)
        )
        self._places = threading.Semaphore(self._workers + self._queue_length)


def _become_worker(unfinished: set[Future[Any]]) -> None:
    _this_thread.unfinished = unfinished
    _this_thread.is_worker = True


def _after_fork() -> None:
    """The workers, and the runs that they had accepted, stay with the parent."""
    for runs in _all:
        runs._begin()


_all: WeakSet[AsyncRuns] = WeakSet()
os.register_at_fork(after_in_child=_after_fork)
