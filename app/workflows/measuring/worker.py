"""Measures the live session's newest frame on a thread of its own, and logs what it finds."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from polarlab.app.workflows.live import ImageFrame, LiveState, Phase
from polarlab.app.workflows.measuring.live import EXTRA_COLUMNS, Answer, Measurer, Request
from polarlab.app.workflows.measuring.log import MeasurementLog
from polarlab.processing.errors import PolarlabError
from polarlab.processing.frames import RawFrame
from polarlab.processing.measuring import FrameAverager

_log = logging.getLogger(__name__)


class MeasureWorker:
    """`notify` is called on the worker's thread, and not again until `take`. Without a request it idles."""

    def __init__(self, notify: Callable[[], None]) -> None:
        self.log: MeasurementLog | None = None
        self._notify, self._changed, self._writing = notify, threading.Condition(), threading.Lock()
        self._state = LiveState()
        self._request: Request | None = None
        self._answer: Answer | None = None
        self._errors: list[PolarlabError] = []
        self._is_due = self._is_closed = self._is_announced = False
        self._measurer, self._averager = Measurer(), FrameAverager(1)
        self._pushed = LiveState()
        self._logged: RawFrame | None = None
        self._time_s, self._run_number = 0.0, 0
        self._thread = threading.Thread(target=self._run, name="measure", daemon=True)

    def ask(self, request: Request | None) -> None:
        with self._changed:
            self._request, self._is_due = request, True
            if request is None:
                self._answer = None
            elif self._thread.ident is None:
                self._thread.start()
            self._changed.notify()

    def offer(self, state: LiveState) -> None:
        with self._changed:
            old, self._state = self._state, state
            is_corrected_alike = (state.calibration, state.calibration_fault) == (
                old.calibration,
                old.calibration_fault,
            )
            if self._request and not (state.frame is old.frame and is_corrected_alike):
                self._is_due = True
                self._changed.notify()

    def take(self) -> tuple[Answer | None, list[PolarlabError]]:
        """The newest answer, and the failures of the log since the last call."""
        with self._changed:
            errors, self._errors, self._is_announced = self._errors, [], False
            return self._answer, errors

    def start_log(self, path: Path, *, overwrite: bool = False) -> None:
        self.stop_log()
        with self._writing:
            self.log, self._logged = MeasurementLog(path, overwrite=overwrite, extra_columns=EXTRA_COLUMNS), None

    def stop_log(self) -> None:
        with self._writing:
            log, self.log = self.log, None
            if log:
                log.close()

    def close(self, timeout_s: float = 30.0) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        if self._thread.is_alive():
            self._thread.join(timeout_s)
        self.stop_log()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_due or self._is_closed)
                if self._is_closed:
                    return
                request, state, self._is_due = self._request, self._state, False
            if request is None or state.frame is None:
                # The scene may change while nobody looks.
                self._start_run()
            if request is None:
                continue
            answer = None if state.frame is None else self._measured(request, state, state.frame)
            with self._changed:
                self._answer = answer if self._request else None
                must_notify = not (self._is_announced or self._is_closed)
                self._is_announced = True
            if must_notify:
                self._notify()

    def _start_run(self) -> None:
        self._run_number += 1
        self._averager.reset()

    def _measured(self, request: Request, state: LiveState, newest: RawFrame) -> Answer:
        answer = Answer(request)
        try:
            frame = self._averaged(request, state, newest)
            if state.calibration:
                # The live session has already judged that it belongs to this camera.
                frame = state.calibration.apply(frame, same_camera=True)
            answer.frame, answer.time_s, answer.averaged_frames = frame, self._time_s, self._averager.count
            answer.run = self._run_number
            answer.statement = f"Calibrated: {frame.calibration}." if frame.calibration else "Not calibrated."
            if isinstance(frame, ImageFrame):
                answer.statement = "Measured as stored."
            elif request.averaged_frames > 1:
                answer.statement += f" Mean of {answer.averaged_frames} of {request.averaged_frames} frames."
            answer.statement += " Simulated." * frame.simulated
            if state.calibration_fault:
                answer.caution(state.calibration_fault)
            self._measurer.fill(answer, frame)
            self._write(answer, frame, state)
        except PolarlabError as error:
            answer.caution(str(error))
        except Exception as error:
            _log.exception("A measurement failed")
            answer.caution(f"The measurement failed: {error!r}. See Help, Show the log.")
        return answer

    def _averaged(self, request: Request, state: LiveState, frame: RawFrame) -> RawFrame:
        """Each frame counts once, and only with those that ran up to it from the same source."""
        size, before = 1 if isinstance(frame, ImageFrame) else request.averaged_frames, self._pushed
        if size != self._averager.frames:
            self._averager = FrameAverager(size)
        if frame is not before.frame:
            follows = state.shown is None or (before.shown is not None and state.shown.position > before.shown.position)
            if state.source is not before.source or not follows:
                self._start_run()
            elif state.phase is Phase.STILL:
                self._averager.reset()
            self._time_s = time.time() if frame.time_s is None else frame.time_s
        if frame is not before.frame or not self._averager.count:
            self._averager.push(frame)
        self._pushed = state
        return self._averager.mean()

    def _write(self, answer: Answer, frame: RawFrame, state: LiveState) -> None:
        try:
            with self._writing:
                if self.log is None or state.frame is self._logged:
                    return
                self._logged = state.frame
                for reading in answer.readings:
                    if reading.statistics:
                        self.log.write(
                            reading.figure.name,
                            reading.shape,
                            reading.statistics,
                            time_s=frame.time_s,
                            frame=state.shown.position if state.shown else frame.frame_id,
                            averaged_frames=answer.averaged_frames,
                            source=frame.source,
                            simulated=frame.simulated,
                            calibration=frame.calibration or "",
                            extra=reading.extra,
                        )
        except PolarlabError as error:
            self.stop_log()
            with self._changed:
                self._errors.append(PolarlabError(f"The log has stopped. {error}"))
