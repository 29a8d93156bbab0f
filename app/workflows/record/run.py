"""Recording from a camera that the calling thread owns."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from threading import Condition, Event

from polarlab.app.workflows.record.camera_owner import CameraOwner
from polarlab.app.workflows.record.plan import RecordingPlan
from polarlab.app.workflows.record.recorder import Recorder, RecorderStatus
from polarlab.app.workflows.runtime.faults import close_quietly
from polarlab.drivers.camera import Camera, CameraSettings
from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.region import Region

SILENCE_S = 5.0
"""How long a camera may send no whole frame, on top of three frame periods."""

RECONNECT_PATIENCE_S = 60.0

_WATCH_INTERVAL_S = 0.1
_log = logging.getLogger(__name__)


def set_up_camera(
    camera: Camera,
    *,
    exposure_s: float | None = None,
    gain_db: float | None = None,
    frame_rate_hz: float | None = None,
    pixel_format: str | None = None,
    region: Region | None = None,
    trigger: str | None = None,
    strobe: str | None = None,
) -> CameraSettings:
    """Change the settings that are given, and warn of each that the camera could only come near."""
    info, before = camera.info, camera.settings()
    wanted = camera.limits().with_lines(before, trigger, strobe)
    if wanted.trigger and frame_rate_hz is not None:
        raise InputError("A triggered camera takes its pace from the pulses. Leave out the frame rate or the trigger.")
    if pixel_format is not None:
        formats = {name.casefold(): name for name in camera.limits().pixel_formats}
        if pixel_format.casefold() not in formats:
            raise InputError(f"{info.name} has no pixel format {pixel_format!r}. Use {', '.join(formats.values())}.")
        wanted = replace(wanted, pixel_format=formats[pixel_format.casefold()])
    if region is not None:
        region.require_inside(info.sensor_width, info.sensor_height)
        wanted = replace(wanted, region=region)
    numbers = (
        ("exposure_s", exposure_s, "exposure", 1000, "ms"),
        ("gain_db", gain_db, "gain", 1, "dB"),
        ("frame_rate_hz", frame_rate_hz, "frame rate", 1, "Hz"),
    )
    for field, value, name, scale, unit in numbers:
        if value is None:
            continue
        if not math.isfinite(value) or (value <= 0 and field != "gain_db"):
            raise InputError(f"The {name} cannot be {value * scale:g} {unit}. Give a positive number.")
        if getattr(before, field) is None:
            raise InputError(f"{info.name} has no {name} to set. Leave that option out.")
        wanted = replace(wanted, **{field: value})  # type: ignore[arg-type]
    actual = before if wanted == before else camera.apply(wanted)
    for field, value, name, scale, unit in numbers:
        if value is not None and not math.isclose(read_back := getattr(actual, field), value, rel_tol=0.005):
            _log.warning("The %s is %g %s, the nearest that the camera allows.", name, read_back * scale, unit)
    if region not in (None, actual.region):
        _log.warning("The region is %d,%d,%d,%d, the nearest that the camera allows.", *actual.region)
    return actual


def record_frames(
    camera: Camera,
    path: Path,
    plan: RecordingPlan,
    *,
    overwrite: bool = False,
    watch: Callable[[RecorderStatus], None] | None = None,
    trigger: Event | None = None,
    cancel: Event | None = None,
    reopen: Callable[[], Camera] | None = None,
) -> RecorderStatus:
    """Stream until the plan is met. A fault of the camera or the disk is the result's `failure`, not raised.

    With `reopen`, a camera that is lost is closed and looked for again. Its successors are closed here.
    """
    recorder = Recorder(path, camera.info, camera.settings(), plan, overwrite=overwrite)
    watched_s = -math.inf

    def goes_on() -> bool:
        nonlocal watched_s
        if trigger is not None and trigger.is_set():
            recorder.trigger()
        if watch is not None and time.monotonic() - watched_s >= _WATCH_INTERVAL_S:
            watched_s = time.monotonic()
            watch(recorder.status())
        return recorder.accepting

    try:
        _RecordingOwner(camera, recorder, reopen, goes_on, cancel or Event()).run()
        if plan.frames is None and plan.duration_s is None:
            recorder.stop()
    finally:
        recorder.stop("It was interrupted.")
        status = recorder.finish()
    return status


class _RecordingOwner(CameraOwner):
    """Runs on the calling thread, perhaps unattended, so it gives up on a camera that is silent or stays away."""

    def __init__(
        self,
        camera: Camera,
        recorder: Recorder,
        reopen: Callable[[], Camera] | None,
        goes_on: Callable[[], bool],
        cancel: Event,
    ) -> None:
        super().__init__("record: camera", camera.info.name, Condition(), cancel)
        self.recorder, self.reconnects = recorder, reopen is not None
        self._first, self._reopen_camera, self._goes_on = camera, reopen, goes_on
        self._settings = settings = camera.settings()
        self._patience_s = SILENCE_S + 3 * max(settings.exposure_s or 0.0, 1 / (settings.frame_rate_hz or math.inf))
        if settings.trigger:  # Pulses may pause for as long as they like.
            self._patience_s = math.inf
        self._loss: DeviceLostError | None = None
        self._deadline_s = math.inf

    def serve(self) -> None:
        super().serve()
        if self._loss is not None:
            raise self._loss

    def is_wanted(self) -> bool:
        return self._goes_on() and super().is_wanted() and time.monotonic() < self._deadline_s

    def open(self) -> Camera:
        if self._loss is None or self._reopen_camera is None:
            return self._first
        camera = self._reopen_camera()
        try:
            if camera.apply(self._settings) != self._settings:
                _log.warning("The camera is back with other settings. Each frame states its own.")
        except Exception:
            self.release(camera)
            raise
        return camera

    def release(self, device: Camera) -> None:
        close_quietly(device.stop if device is self._first and self._loss is None else device.close, self.label)

    def on_open(self, device: Camera) -> None:
        self._loss, self._deadline_s = None, math.inf
        self.start_stream(device)
        self._last_frame_s, self._incomplete_at_last_frame = time.monotonic(), self.incomplete

    def on_idle(self, device: Camera) -> None:
        if self.read_frame(device) is not None:
            self._last_frame_s, self._incomplete_at_last_frame = time.monotonic(), self.incomplete
        elif time.monotonic() - self._last_frame_s > self._patience_s:
            if self.incomplete > self._incomplete_at_last_frame:
                raise DeviceError(
                    f"{self.label} sent only damaged frames for {self._patience_s:.0f} s. "
                    "Check its cable and packet size, or lower the frame rate."
                )
            raise DeviceError(f"{self.label} sent no frame for {self._patience_s:.0f} s. Check its cable and power.")

    def on_loss(self, error: DeviceLostError) -> None:
        super().on_loss(error)
        _log.warning("%s Looking for it for %.0f s.", error, RECONNECT_PATIENCE_S)
        self._loss, self._deadline_s = error, time.monotonic() + RECONNECT_PATIENCE_S

    def on_failure(self, error: Exception) -> None:
        if not isinstance(error, PolarlabError):
            raise error
        super().on_failure(error)
