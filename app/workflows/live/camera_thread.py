"""The one thread that touches the camera."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any

from polarlab.app.workflows.live.board import Board, operator_message
from polarlab.app.workflows.live.exposure import AutoExposure
from polarlab.app.workflows.live.sources import Source
from polarlab.app.workflows.live.state import CameraState
from polarlab.drivers.camera import Camera, CameraSettings
from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.processing.errors import InputError, PolarlabError
from polarlab.processing.frames import RawFrame

FrameListener = Callable[[RawFrame], None]

_log = logging.getLogger(__name__)

_POLL_S = 0.05
_RATES_INTERVAL_S = 0.5
_SETTINGS = frozenset(field.name for field in fields(CameraSettings))


class CameraThread(threading.Thread):
    """Requests are merged rather than queued, so a dragged slider cannot leave the camera behind."""

    def __init__(self, board: Board) -> None:
        super().__init__(name="live: camera", daemon=True)
        self._board = board
        self._listeners: tuple[FrameListener, ...] = ()
        self._requests_epoch = 0
        self._changes: dict[str, Any] = {}
        self._wants_auto_exposure = False
        self._auto_exposure: AutoExposure | None = None

    def change(self, settings: Mapping[str, Any]) -> None:
        if unknown := settings.keys() - _SETTINGS:
            raise InputError(f"A camera has no setting {min(unknown)!r}. Use {', '.join(sorted(_SETTINGS))}.")
        with self._board.changed:
            self._forget_old_requests()
            self._changes.update(settings)
            self._wants_auto_exposure &= "exposure_s" not in settings

    def auto_expose(self) -> None:
        with self._board.changing():
            self._forget_old_requests()
            if self._board.inputs.source is not None:
                self._wants_auto_exposure = True
                self._board.state = replace(self._board.state, auto_exposing=True)

    def add_listener(self, listener: FrameListener) -> None:
        with self._board.changed:
            self._listeners += (listener,)

    def remove_listener(self, listener: FrameListener) -> None:
        with self._board.changed:
            self._listeners = tuple(other for other in self._listeners if other != listener)

    def run(self) -> None:
        board = self._board
        while True:
            with board.changed:
                board.changed.wait_for(lambda: board.closed or board.inputs.source is not None)
                epoch, source = board.inputs.epoch, board.inputs.source
            if board.closed or source is None:
                return
            try:
                self._use(source, epoch)
            except Exception as error:
                self._report(error, source.name)
                board.lose_source(epoch)

    def _use(self, source: Source, epoch: int) -> None:
        camera = source.open()
        try:
            self._auto_exposure = None
            self._publish(camera, epoch)
            self._serve_requests(camera, epoch)
            if self._board.inputs.epoch == epoch:
                camera.start()
                self._stream(camera, epoch)
        finally:
            try:
                camera.close()
            except Exception as error:
                self._report(error, f"Closing {source.name}")

    def _stream(self, camera: Camera, epoch: int) -> None:
        board, rates_due_s = self._board, 0.0
        while board.inputs.epoch == epoch:
            if (frame := camera.next_frame(_POLL_S)) is not None:
                self._tell_listeners(frame)
                board.offer_frame(epoch, frame)
                self._step_auto_exposure(camera, epoch, frame)
            self._serve_requests(camera, epoch)
            if (now_s := time.monotonic()) >= rates_due_s:
                rates_due_s = now_s + _RATES_INTERVAL_S
                with board.changed:
                    rates = board.rates.now()
                board.publish(epoch, rates=rates)

    def _tell_listeners(self, frame: RawFrame) -> None:
        for listener in self._listeners:
            try:
                listener(frame)
            except Exception as error:
                self.remove_listener(listener)
                self._report(error, "Passing frames on")

    def _serve_requests(self, camera: Camera, epoch: int) -> None:
        with self._board.changed:
            if self._board.inputs.epoch != epoch:
                return
            self._forget_old_requests()
            changes, self._changes = self._changes, {}
            auto_expose, self._wants_auto_exposure = self._wants_auto_exposure, False
        if not (changes or auto_expose):
            return
        if "exposure_s" in changes:
            self._auto_exposure = None
        try:
            if changes:
                camera.apply(replace(camera.settings(), **changes))
            if auto_expose:
                exposure_s, allowed = camera.settings().exposure_s, camera.limits().exposure_s
                if exposure_s is None or allowed is None:
                    raise DeviceError(f"{camera.info.name} has no exposure to set.")
                self._auto_exposure = AutoExposure(exposure_s, allowed)
        except DeviceLostError:
            raise
        except PolarlabError as error:
            self._report(error, camera.info.name)
        self._publish(camera, epoch)

    def _step_auto_exposure(self, camera: Camera, epoch: int, frame: RawFrame) -> None:
        if self._auto_exposure is None:
            return
        try:
            settings = camera.settings()
            exposure_s = self._auto_exposure.next_exposure_s(frame, settings.exposure_s or 0.0)
            if exposure_s is None:
                self._auto_exposure = None
            elif exposure_s != settings.exposure_s:
                camera.apply(replace(settings, exposure_s=exposure_s))
        except DeviceLostError:
            raise
        except PolarlabError as error:
            self._auto_exposure = None
            self._report(error, camera.info.name)
        self._publish(camera, epoch)

    def _publish(self, camera: Camera, epoch: int) -> None:
        state = CameraState(camera.info, camera.settings(), camera.limits())
        with self._board.changing():
            if self._board.inputs.epoch == epoch:
                self._forget_old_requests()
                busy = self._auto_exposure is not None or self._wants_auto_exposure
                self._board.state = replace(self._board.state, camera=state, auto_exposing=busy)

    def _forget_old_requests(self) -> None:
        """What was asked of one camera must not reach the next."""
        if self._requests_epoch != self._board.inputs.epoch:
            self._requests_epoch, self._changes, self._wants_auto_exposure = self._board.inputs.epoch, {}, False

    def _report(self, error: Exception, activity: str) -> None:
        _log.error("%s failed", activity, exc_info=error)
        self._board.report(operator_message(error, activity))
