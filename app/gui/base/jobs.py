"""Slow work, run off the window's thread, with its outcome handed back on it."""

import gc
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from polarlab.app.workflows.runtime.memory import forget_locals
from polarlab.app.workflows.runtime.state_store import join_all
from polarlab.processing.core.errors import CancelledError

_Result = TypeVar("_Result")
_MIN_TIMED_S = 1.0


@dataclass(eq=False)
class Job:
    title: str
    """Shown in the status bar while the job runs; a job without a title is not shown."""
    must_finish: bool
    """Whether closing the window waits for the job, rather than cancelling it."""
    cancel: threading.Event = field(default_factory=threading.Event)
    fraction: float | None = None
    ask_to_cancel: Callable[[], object] | None = None
    """For work that is costly to lose: the status bar's button calls this, rather than cancelling."""
    stated_left_s: Callable[[], float | None] | None = None
    """For work whose pace so far says little, such as a run that waits for the operator."""
    _timed: tuple[tuple[float, float], tuple[float, float]] | None = None
    """When this stage's first and latest progress came, each with its fraction."""

    def report_progress(self, fraction: float) -> None:
        now = time.monotonic(), fraction
        # Timing starts at the first progress, since compiling, or a resumed run's head start, would skew the pace.
        if self._timed is None or fraction < self._timed[1][1] or not self._timed[0][1]:
            self._timed = now, now
        elif fraction > self._timed[1][1]:
            self._timed = self._timed[0], now
        self.fraction = fraction

    @property
    def left_s(self) -> float | None:
        """At the pace so far. None while that is unknown, and once the work has stalled past it."""
        if self.stated_left_s:
            return self.stated_left_s()
        if self._timed is None or self.fraction is None:
            return None
        (first_s, first), (latest_s, latest) = self._timed
        if latest_s - first_s < _MIN_TIMED_S:
            return None
        left_s = (1 - latest) * (latest_s - first_s) / (latest - first) - (time.monotonic() - latest_s)
        return left_s if left_s > 0 else None


class Jobs(QObject):
    changed = Signal()
    failed = Signal(object)
    _ended = Signal(object, object)

    def __init__(self, on_error: Callable[[BaseException], None], parent: QObject) -> None:
        super().__init__(parent)
        self._on_error = on_error
        self._threads: dict[Job, threading.Thread] = {}
        self._closed = False
        self._ended.connect(self._finish, Qt.ConnectionType.QueuedConnection)

    @property
    def running(self) -> list[Job]:
        return list(self._threads)

    def start(
        self,
        title: str,
        work: Callable[[Job], _Result],
        on_done: Callable[[_Result], object],
        on_error: Callable[[BaseException], object] | None = None,
        *,
        must_finish: bool = False,
    ) -> Job:
        """Neither callback runs for a job that was cancelled, unless it had to finish and did."""
        job = Job(title, must_finish)

        def run() -> None:
            try:
                self._hand_over(job, on_done, work(job))
            except Exception as error:
                forget_locals(error)
                self._hand_over(job, on_error or self._on_error, error)

        self._threads[job] = threading.Thread(target=run, name=title or "job", daemon=not must_finish)
        self._threads[job].start()
        self.changed.emit()
        return job

    def close(self, timeout_s: float = 30.0) -> None:
        self._closed = True
        for job in self._threads:
            if not job.must_finish:
                job.cancel.set()
        join_all(tuple(self._threads.values()), timeout_s)
        self._threads.clear()

    def _hand_over(self, job: Job, callback: Callable[[Any], object], value: object) -> None:
        if not self._closed:
            self._ended.emit(job, (callback, value))

    def _finish(self, job: Job, outcome: tuple[Callable[[Any], object], Any]) -> None:
        if self._closed:
            return
        self._threads.pop(job).join()
        callback, value = outcome
        try:
            if not isinstance(value, CancelledError) and (job.must_finish or not job.cancel.is_set()):
                if isinstance(value, Exception):
                    self.failed.emit(job)
                callback(value)
        finally:
            # A window that is waiting to close must hear of the end, whatever the callback did.
            self.changed.emit()
        if job.title and job.cancel.is_set():
            # Work that catches its own cancellation leaves its arrays in a cycle: 400 MB for one 5 MP frame.
            gc.collect()
