"""The owner of the live view's camera."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from polarlab.app.workflows.devices.metering import AutoExposure
from polarlab.app.workflows.live.open_source import OpenSource
from polarlab.app.workflows.live.state import CameraState, Phase
from polarlab.app.workflows.record.camera_owner import CameraOwner
from polarlab.app.workflows.record.plan import RecordingPlan
from polarlab.app.workflows.record.recorder import Recorder
from polarlab.app.workflows.runtime.loan import Call
from polarlab.app.workflows.runtime.memory import return_free_memory
from polarlab.drivers.camera import Camera, CameraSettings, FeatureCamera, FeatureValue, FrameCounters
from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame

_log = logging.getLogger(__name__)

_MAX_FEATURE_CHANGES = 256
_MAX_KEPT_FEATURES = 1000
_COUNTERS_INTERVAL_S = 0.5
_SETTINGS = frozenset(field.name for field in fields(CameraSettings))


class RecordingUnderWayError(PolarlabError):
    def __init__(self) -> None:
        super().__init__("The camera is recording. Stop the recording in the Live workspace first.")


class LiveCamera(CameraOwner):
    """Requests are merged rather than queued, so a dragged slider cannot leave the camera behind."""

    def __init__(self, view: OpenSource, previous: "LiveCamera | None" = None) -> None:
        """It streams `view`'s camera, if that has one."""
        store, source = view.store, view.state.source
        label = source.name if source else "The camera"
        super().__init__("live: camera", label, store.changed, threading.Event(), previous)
        self._store, self._source, self._view = store, source, view
        self.reconnects = source is not None and source.reconnects
        self._recorders: list[Recorder] = previous._recorders if previous else []
        """Those that may still be writing."""
        self._settings: CameraSettings | None = None
        """The operator's, to return to after a loan or a lost cable."""
        self._features: deque[tuple[str, FeatureValue]] = deque(maxlen=_MAX_KEPT_FEATURES)
        """To set again after a lost cable, in order, since a selector decides what the features after it mean."""
        self._counters = self._earlier_counters = FrameCounters()
        self._changes: dict[str, Any] = {}
        self._feature_changes: list[tuple[str, FeatureValue | None]] = []
        self._wants_auto_exposure = self._wants_features = self._has_listed_features = False
        self._auto_exposure: AutoExposure | None = None
        self._counters_due_s = 0.0

    def replaced(self, view: OpenSource) -> "LiveCamera":
        """With the lock held, return the running owner of the next source. It opens once any loan has ended."""
        self._require_not_recording()
        if self._store.closed:
            return self
        self.closed.set()
        successor = LiveCamera(view, self)
        successor.start()
        return successor

    def change(self, settings: Mapping[str, Any]) -> None:
        if unknown := settings.keys() - _SETTINGS:
            raise InputError(f"A camera has no setting {min(unknown)!r}. Use {', '.join(sorted(_SETTINGS))}.")
        with self.changed:
            self._changes.update(settings)
            self._wants_auto_exposure &= "exposure_s" not in settings

    def auto_expose(self) -> None:
        with self.changed:
            if self._source is not None:
                self._wants_auto_exposure = True
                self._publish(auto_exposing=True)

    def list_features(self) -> None:
        with self.changed:
            self._wants_features = True

    def set_feature(self, name: str, value: FeatureValue | None) -> None:
        with self.changed:
            changes = self._feature_changes
            if changes and changes[-1][0] == name:
                changes.pop()
            if len(changes) < _MAX_FEATURE_CHANGES:
                changes.append((name, value))
            else:
                self._store.report(f"{name} was not set: too many changes are waiting. Let the camera catch up.")

    def record(self, path: Path, plan: RecordingPlan, overwrite: bool) -> Recorder:
        with self.changed:
            camera = self._free_camera()
        # This touches the disk, so it must not hold the lock that the camera's thread needs.
        recorder = Recorder(path, camera.info, camera.settings, plan, overwrite=overwrite)
        try:
            with self.changed:
                if self.closed.is_set():
                    raise DeviceError("The source changed as the recording began. Start it again.")
                self._free_camera()
                self.recorder = recorder
                self._recorders = [*(each for each in self._recorders if not each.status().done), recorder]
                self._publish(recorder=recorder)
        except PolarlabError:
            recorder.stop()
            raise
        return recorder

    def close(self, reason: str = "The live view was closed.") -> None:
        """Also finish the recordings, which waits for the disk."""
        super().close(reason)
        for recorder in self._recorders:
            recorder.stop("Polarlab was closed.")
            if failure := recorder.finish().failure:
                _log.error("%s", failure)

    def run(self) -> None:
        super().run()
        if self._source is not None:
            # Between two cameras, the moment that this takes costs no frame.
            return_free_memory()

    def open(self) -> Camera | None:
        return self._source.open() if self._source else None

    def on_open(self, device: Camera) -> None:
        self._auto_exposure, self._earlier_counters = None, self._counters
        for name, value in self._features:
            with self._reporting_refusal():
                _feature_camera(device).set_feature(name, value)
        if self._settings is not None:
            with self._reporting_refusal(f"{device.info.name} is back without its earlier settings. "):
                device.apply(self._settings)
        self._publish_camera(device)
        self._serve_requests(device)
        if self._has_listed_features and self._store.state.features is None:
            self._publish_features(device)
        self.start_stream(device)

    def start_stream(self, camera: Camera) -> None:
        if not self.closed.is_set():
            super().start_stream(camera)
            self._tell(lambda view: view.on_start())

    def on_idle(self, device: Camera) -> None:
        if (frame := self.read_frame(device)) is not None:
            self._tell(lambda view: view.on_frame(frame))
            self._step_auto_exposure(device, frame)
        self._serve_requests(device)
        if (now_s := time.monotonic()) >= self._counters_due_s:
            self._counters_due_s = now_s + _COUNTERS_INTERVAL_S
            earlier, now = self._earlier_counters, device.counters()
            self._counters = FrameCounters(earlier.incomplete + now.incomplete, earlier.missing + now.missing)
            self._tell(lambda view: view.on_counters(self._counters))

    def on_loss(self, error: DeviceLostError) -> None:
        with self._store.changing():
            super().on_loss(error)
            if self._store.state.phase is not Phase.RECONNECTING:
                self._store.report_fault(error, self.label)
            self._tell(lambda view: view.on_lost(reconnecting=True))

    def on_failure(self, error: Exception) -> None:
        with self._store.changing():
            super().on_failure(error)
            self._store.report_fault(error, self.label)
            self._tell(lambda view: view.on_lost(reconnecting=False))
            self.closed.set()

    def on_lend(self, borrower: str) -> None:
        self._free_camera()
        self._publish(borrower=borrower)
        self.submit(Call(lambda camera, _: self._interrupt_stream(camera)))

    def on_return(self, *, was_lent: bool) -> None:
        # The state names the borrower even after a change of source, which waits for this moment.
        with self._store.changing():
            self._store.state = replace(self._store.state, borrower=None)
        if was_lent:
            self.submit(Call(lambda camera, _: self._resume_stream(camera)))

    def execute(self, device: Camera, call: Call) -> object:
        if isinstance(result := super().execute(device, call), RawFrame):
            self._tell(lambda view: view.on_frame(result))
        return result

    def _interrupt_stream(self, camera: Camera) -> None:
        self._serve_requests(camera)
        self._auto_exposure = None
        camera.stop()
        self._publish_camera(camera)

    def _resume_stream(self, camera: Camera) -> None:
        camera.stop()
        if self._settings is not None:
            camera.apply(self._settings)
        self._publish_camera(camera)
        self.start_stream(camera)

    def _serve_requests(self, camera: Camera) -> None:
        with self.changed:
            if self.closed.is_set():
                return
            changes, self._changes = self._changes, {}
            features, self._feature_changes = self._feature_changes, []
            auto_expose, self._wants_auto_exposure = self._wants_auto_exposure, False
            list_features, self._wants_features = self._wants_features, False
        for name, value in features:
            with self._reporting_refusal():
                feature = _feature_camera(camera).set_feature(name, value)
                if feature.kind != "command" and feature.value is not None:
                    if self._features and self._features[-1][0] == feature.name:
                        self._features.pop()
                    self._features.append((feature.name, feature.value))
        if features:
            self._publish_camera(camera)
        if features or list_features:
            self._publish_features(camera)
        if not (changes or auto_expose):
            return
        if "exposure_s" in changes:
            self._auto_exposure = None
        with self._reporting_refusal():
            if changes:
                camera.apply(replace(camera.settings(), **changes))
            if auto_expose:
                exposure_s, allowed = camera.settings().exposure_s, camera.limits().exposure_s
                if exposure_s is None or allowed is None:
                    raise DeviceError(f"{camera.info.name} has no exposure to set.")
                self._auto_exposure = AutoExposure(exposure_s, allowed)
        self._publish_camera(camera)

    def _step_auto_exposure(self, camera: Camera, frame: RawFrame) -> None:
        if (search := self._auto_exposure) is None:
            return
        self._auto_exposure = None
        with self._reporting_refusal():
            settings = camera.settings()
            if (exposure_s := search.next_exposure_s(frame, settings.exposure_s or 0.0)) is not None:
                if exposure_s != settings.exposure_s:
                    camera.apply(replace(settings, exposure_s=exposure_s))
                self._auto_exposure = search
        self._publish_camera(camera)

    def _publish_camera(self, camera: Camera) -> None:
        state = CameraState(camera.info, camera.settings(), camera.limits(), isinstance(camera, FeatureCamera))
        self._settings = state.settings
        with self.changed:
            self._publish(camera=state, auto_exposing=self._auto_exposure is not None or self._wants_auto_exposure)

    def _publish_features(self, camera: Camera) -> None:
        self._has_listed_features = True
        with self._reporting_refusal():
            self._publish(features=camera.features() if isinstance(camera, FeatureCamera) else ())

    def _publish(self, **parts: Any) -> None:
        self._tell(lambda view: view.publish(**parts))

    def _tell(self, news: Callable[[OpenSource], None]) -> None:
        """With the lock held, and only until this camera is replaced or closed."""
        with self._store.changing():
            if not self.closed.is_set():
                news(self._view)

    def _require_not_recording(self) -> None:
        if self.recorder is not None and self.recorder.accepting:
            raise RecordingUnderWayError

    def _free_camera(self) -> CameraState:
        state = self._store.state
        self._require_not_recording()
        if state.borrower is not None:
            raise DeviceError(f"The camera is in use by {state.borrower}. Wait for its end, or cancel it.")
        if state.phase is Phase.RECONNECTING:
            raise DeviceLostError("The camera has stopped answering. Check its cable and its power.")
        if state.camera is None or self.closed.is_set():
            raise DeviceError("No camera is open. Choose one in the live view.")
        return state.camera

    @contextmanager
    def _reporting_refusal(self, preface: str = "") -> Iterator[None]:
        try:
            yield
        except DeviceLostError:
            raise
        except PolarlabError as error:
            self._store.report_fault(DeviceError(f"{preface}{error}") if preface else error, self.label)


def _feature_camera(camera: Camera) -> FeatureCamera:
    if not isinstance(camera, FeatureCamera):
        raise DeviceError(f"{camera.info.name} has no further features. Use its exposure, gain, rate and format.")
    return camera
