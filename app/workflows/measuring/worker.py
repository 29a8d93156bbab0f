"""Measures the live session's newest frame on a thread of its own, and keeps the log."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event, RLock

from polarlab.app.workflows.calibration.store import Choice
from polarlab.app.workflows.live.calibrator import Calibrator
from polarlab.app.workflows.live.state import LiveState, Phase
from polarlab.app.workflows.measuring.live import FieldOfView, MeasureAnswer, MeasureRequest
from polarlab.app.workflows.measuring.logbook import Logbook
from polarlab.app.workflows.measuring.series import Sourced, corrected, joined
from polarlab.app.workflows.runtime.state_store import StateStore
from polarlab.app.workflows.runtime.worker import Latest, LatestWorker
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.experiments import Origin
from polarlab.processing.files.opened import Item
from polarlab.processing.measuring import FrameAverager

_log = logging.getLogger(__name__)

_CATCH_UP_S = 0.2
"""How long a log that lags behind playback may keep the picture waiting."""


@dataclass(frozen=True, eq=False)
class _Job:
    request: MeasureRequest | None = None
    state: LiveState = field(default_factory=LiveState)
    field_of_view: FieldOfView | None = None


class MeasureWorker(LatestWorker[_Job, MeasureAnswer]):
    """`notify` is called on the worker's thread, and not again until `take`. Without a request it idles."""

    def __init__(self, notify: Callable[[], None]) -> None:
        self._answers = StateStore(Latest[MeasureAnswer](), notify)
        super().__init__(self._answers, "The measurement", "measure")
        self.log: Logbook | None = None
        self._writing, self._calibrator = RLock(), Calibrator()
        self._job = self._answered = _Job()
        self._averager = FrameAverager(1)
        self._origins: deque[Origin] = deque(maxlen=1)
        self._pushed = LiveState()
        self._time_s, self._run_number = 0.0, 0

    def ask(self, request: MeasureRequest | None) -> None:
        with self._answers.changed:
            if request is None:
                self._answers.state = Latest()
            self._follow(replace(self._job, request=request), is_new=(request or self._job.request) is not None)

    def offer(self, state: LiveState, calibration: Choice = "stored") -> None:
        """`calibration` is the session's choice, for the frames that only the log sees."""
        state = state.unsteadied()
        with self._answers.changed:
            old, request = self._job.state, self._job.request
            is_corrected_alike = state.calibration is old.calibration
            is_corrected_alike &= state.calibration_fault == old.calibration_fault
            if calibration != self._calibrator.choice or not is_corrected_alike:
                self._calibrator = Calibrator(calibration)
            is_new = request is not None and not (state.frame is old.frame and is_corrected_alike)
            self._follow(_Job(request, state, FieldOfView.shown_in(state, self._job.field_of_view)), is_new=is_new)

    def take(self) -> tuple[MeasureAnswer | None, list[PolarlabError]]:
        """The newest answer, and the failures of the log since the last call."""
        latest = self._answers.take_state()
        return latest.result, [PolarlabError(message) for message in latest.errors]

    def start_log(self, path: Path, *, overwrite: bool = False) -> None:
        """It has the columns of the experiment that was last asked for."""
        self.stop_log()
        if (request := self._job.request) is None:
            raise InputError("There is nothing to log. Draw a region under Measure first.")
        self.log = Logbook(path, request.experiment, overwrite=overwrite)
        self.ask(request)

    def end_log(self) -> None:
        """Take no more frames, and stop once those that have been played are written."""
        with self._answers.changed:
            if self.log:
                self.log.is_ending = True
                self._continue_log()

    def stop_log(self) -> None:
        """At once, even if frames are waiting."""
        log, self.log = self.log, None
        if log:
            with self._writing:
                log.close()

    def close(self, timeout_s: float = 30.0) -> bool:
        has_ended = super().close(timeout_s)
        self.stop_log()
        return has_ended

    def work(self, job: _Job, cancel: Event) -> MeasureAnswer | None:
        answer = self._answers.state.result
        if job.request is None or job.state.frame is None:
            # The scene may change while nobody looks.
            self._start_run()
            answer = None
        elif job is not self._answered:
            answer = self._measured(job.request, job.state, job.state.frame, job.field_of_view)
        self._answered = job
        self._catch_up()
        return answer

    def deliver(self, job: _Job, answer: MeasureAnswer | None) -> None:
        if self._job.request:
            self._answers.state = Latest(answer)
        self._continue_log()

    def _follow(self, job: _Job, *, is_new: bool) -> None:
        """`is_new` says that the last answer no longer holds."""
        self._job = job
        if (log := self.log) and job.request:
            log.follow(job.state, job.field_of_view, job.request, self._calibrator)
        if is_new:
            self.submit(job)
        self._continue_log()

    def _continue_log(self) -> None:
        """A job that has been answered is not measured again, so it gives its turn to the log."""
        if (log := self.log) and (log.is_ending or log.waiting_frames) and not (self.waiting or self.running):
            self.submit(self._answered)

    def _start_run(self) -> None:
        self._run_number += 1
        self._averager.reset()

    def _measured(
        self, request: MeasureRequest, state: LiveState, newest: Item, field_of_view: FieldOfView | None
    ) -> MeasureAnswer:
        answer = MeasureAnswer(request, field_of_view=field_of_view)
        try:
            origin, frame = self._averaged(request, state, newest)
            answer.time_s, answer.run, answer.statement = self._time_s, self._run_number, "Measured as stored."
            if isinstance(frame, RawFrame):
                origin, frame = corrected(origin, frame, state.calibration, state.calibration_fault)
                answer.statement = f"Calibrated: {frame.calibration}." if frame.calibration else "Not calibrated."
                if request.averaged_frames > 1:
                    answer.statement += f" Mean of {len(origin.frames)} of {request.averaged_frames} frames."
            answer.origin, answer.frame = origin, frame
            answer.statement += " Simulated." * frame.simulated
            answer.caution(*answer.origin.warnings)
            answer.fill(frame)
            with self._logging() as log:
                if log and state.raw and state.shown is None:
                    log.add(state.raw, self._origins[-1], answer, self._calibrator)
        except PolarlabError as error:
            answer.caution(str(error))
        except Exception as error:
            _log.exception("A measurement failed")
            answer.caution(f"The measurement failed: {error!r}. See Help, Show the log.")
        return answer

    def _averaged(self, request: MeasureRequest, state: LiveState, frame: Item) -> Sourced:
        """Each frame counts once, and only with those that ran up to it from the same source."""
        size, before = request.averaged_frames, self._pushed
        if size != self._averager.frames:
            self._averager, self._origins = FrameAverager(size), deque(maxlen=size)
        if frame is not before.frame:
            follows = state.shown is None or (before.shown is not None and state.shown.position > before.shown.position)
            if state.source is not before.source or not follows or _files_of(state) != _files_of(before):
                self._start_run()
            elif state.phase is Phase.STILL:
                self._averager.reset()
            self._time_s = frame.time_s if isinstance(frame, RawFrame) and frame.time_s is not None else time.time()
        self._pushed = state
        if not isinstance(frame, RawFrame):
            self._averager.reset()
            return _origin_of(state, frame), frame
        if frame is not before.frame or not self._averager.count:
            self._averager.push(frame)
            self._origins.append(_origin_of(state, frame))
        return joined(list(self._origins)[-self._averager.count :], frame), self._averager.mean()

    def _catch_up(self) -> None:
        until_s = time.perf_counter() + _CATCH_UP_S
        while self.log and time.perf_counter() < until_s:
            with self._logging() as log:
                with self._answers.changed:
                    backlog = log.next_backlog() if log else None
                if log and backlog:
                    log.catch_up(backlog)
                    continue
                if log and log.is_ending:
                    log.finish()
                    self.stop_log()
                return

    @contextmanager
    def _logging(self) -> Iterator[Logbook | None]:
        """Any failure stops the log, so that it never goes on with a gap."""
        with self._writing:
            try:
                yield self.log
            except Exception as error:
                _log.exception("The measurement log failed")
                self.stop_log()
                self._answers.report(f"The log has stopped. {error}")


def _files_of(state: LiveState) -> tuple[Path, ...]:
    return state.playback.paths if state.playback else ()


def _origin_of(state: LiveState, frame: Item) -> Origin:
    if state.shown:
        return Origin.of_file(state.shown.path, [state.shown.index])
    if not isinstance(frame, RawFrame):
        return Origin("", (0,))
    return Origin(state.source.id if state.source else frame.source, (frame.frame_id,))
