"""Background work in which the newest request wins.

Nothing queues: a request replaces the one that waits. Work under way goes on unless it is cancelled, so that a stream
of requests still gets results. Cancelled work delivers nothing. A failure reaches the operator, once for as long as it
repeats, and the worker lives on. The store's lock guards the worker too, so a result cannot cross its cancellation.
"""

import threading
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.app.workflows.runtime.memory import forget_locals
from polarlab.app.workflows.runtime.state_store import StateStore, join_all
from polarlab.processing.core.errors import CancelledError

_Request = TypeVar("_Request")
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Latest(Generic[_Result]):
    """The state of a store that holds only a worker's newest result."""

    result: _Result | None = None
    errors: tuple[str, ...] = ()


class LatestWorker(ABC, Generic[_Request, _Result]):
    """Its thread starts with the first request. `activity` completes "… failed"."""

    def __init__(self, store: StateStore[Any], activity: str, thread_name: str) -> None:
        self.waiting: _Request | None = None
        self.running: _Request | None = None
        self.fault = ""
        """Why the last work failed, if it did."""
        self.thread: threading.Thread | None = None
        self._store, self._activity, self._thread_name = store, activity, thread_name
        self._cancel, self._stopped = threading.Event(), threading.Event()
        self._began_s = 0.0

    @property
    def running_s(self) -> float:
        """For how long the work under way has run."""
        return 0.0 if self.running is None else time.perf_counter() - self._began_s

    @abstractmethod
    def work(self, request: _Request, cancel: threading.Event, /) -> _Result | None:
        """Compute, on the worker's thread and without the lock."""

    @abstractmethod
    def deliver(self, request: _Request, result: _Result | None, /) -> None:
        """Put the result into the store, whose lock is held. After a failure it is None."""

    def rest(self, worked_s: float) -> None:
        """Wait before the next request, where the work must not take all the time that it could."""

    def submit(self, request: _Request) -> None:
        with self._store.changed:
            if self._stopped.is_set():
                return
            self.waiting = request
            if self.thread is None:
                self.thread = threading.Thread(target=self._run, name=self._thread_name, daemon=True)
                self.thread.start()
            self._store.changed.notify_all()

    def cancel(self) -> None:
        """Drop what waits, and end what is under way."""
        with self._store.changed:
            self.waiting = None
            self._cancel.set()

    def stop(self) -> None:
        """Cancel, and let the thread end without waiting for it."""
        with self._store.changed:
            self._stopped.set()
            self.cancel()
            self._store.changed.notify_all()

    def close(self, timeout_s: float = 30.0) -> bool:
        """Stop, and say whether the thread ended in time."""
        self.stop()
        return self.thread is None or join_all((self.thread,), timeout_s)

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self.rest(self._serve_next())
            except Exception as error:  # From `deliver`.
                self._store.report_fault(error, self._activity)

    def _serve_next(self) -> float:
        """The seconds that it worked. Request and result are locals here, so that an idle worker holds no frame."""
        with self._store.changed:
            self._store.changed.wait_for(lambda: self.waiting is not None or self._stopped.is_set())
            if (request := self.waiting) is None:
                return 0.0
            self._began_s, self.running, self.waiting = time.perf_counter(), request, None
            self._cancel.clear()
        result = None
        try:
            result, self.fault = self.work(request, self._cancel), ""
        except Exception as error:
            if not (isinstance(error, CancelledError) and self._cancel.is_set()):
                self._report(error)
            forget_locals(error)
        with self._store.changing():
            self.running = None
            if not self._cancel.is_set():
                self.deliver(request, result)
        return time.perf_counter() - self._began_s

    def _report(self, error: Exception) -> None:
        # A stream would repeat one fault with every frame.
        before, self.fault = self.fault, operator_message(error, self._activity)
        if self.fault != before:
            self._store.report_fault(error, self._activity)
