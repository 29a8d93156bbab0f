"""A search and a camera that run in a producer's own process."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any

from polarlab.drivers.camera import CameraInfo, CameraLimits, CameraSettings, Feature, FeatureValue, FrameCounters
from polarlab.drivers.discovery import Problem
from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.genicam.hosting import process
from polarlab.drivers.genicam.hosting.messages import ERRORS, SharedFrame, decoded, new_memory_key
from polarlab.drivers.genicam.sighting import CameraIdentity, Sightings
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import raise_if_cancelled

_MAX_POLL_S = 0.25


def sight_hosted(file: Path) -> Sightings:
    """In a process of its own, so that a search cannot hold up a stream."""
    try:
        host = process.ProducerProcess(f"The GenTL producer {file}")
        try:
            return decoded(Sightings, _result(host.call("sight", [file], process.LOAD_S)))
        finally:
            host.close()
    except DeviceError as error:
        cause, _, remedy = str(error).rpartition(". ")
        return Sightings(problems=(Problem("camera", f"{cause}.", remedy),))


class HostedCamera:
    """A `GenICamCamera` in another process. If that hangs or crashes, the camera is lost, as with a pulled cable."""

    def __init__(self, file: Path, identity: CameraIdentity, info: CameraInfo) -> None:
        self._info, self._is_lost, self._is_closed = info, False, False
        key = new_memory_key()
        inherited = [key] if isinstance(key, int) else []
        try:
            self._host = process.ProducerProcess(f"The producer of {info.name}, {file.name},", inherited)
            try:
                self._call("connect", file, identity, info, key, patience_s=process.LOAD_S)
                self._shared = SharedFrame(key, self._info.sensor_width * self._info.sensor_height)
            except BaseException:
                self._host.close()
                raise
        finally:
            for descriptor in inherited:
                os.close(descriptor)

    @property
    def info(self) -> CameraInfo:
        return self._info

    @property
    def is_open(self) -> bool:
        return not (self._is_closed or self._is_lost)

    def settings(self) -> CameraSettings:
        return self._settings

    def limits(self) -> CameraLimits:
        return self._limits

    def counters(self) -> FrameCounters:
        return self._counters

    def apply(self, settings: CameraSettings) -> CameraSettings:
        self._call("apply", settings, patience_s=self._stream_patience_s)
        return self._settings

    def start(self) -> None:
        self._call("start", patience_s=self._stream_patience_s)

    def next_frame(self, timeout_s: float) -> RawFrame | None:
        deadline_s = time.monotonic() + timeout_s
        while True:
            wait_s = min(deadline_s - time.monotonic(), _MAX_POLL_S)
            if (facts := self._call("next_frame", wait_s, patience_s=self._stream_patience_s)) is not None:
                return self._frame(**facts)
            if time.monotonic() >= deadline_s:
                return None

    def capture(self, cancel: Event | None = None) -> RawFrame:
        raise_if_cancelled(cancel)
        number = self._host.number + 1

        def pass_on_cancel() -> None:
            if cancel is not None and cancel.is_set():
                self._shared.cancelled_call = number

        try:
            return self._frame(**self._call("capture", patience_s=self._stream_patience_s, on_tick=pass_on_cancel))
        finally:
            # After Ctrl+C it would still be waiting.
            self._shared.cancelled_call = number

    def stop(self) -> None:
        if self.is_open:
            self._call("stop", patience_s=self._stream_patience_s)

    def close(self) -> None:
        self._is_closed = True
        self._host.close()

    def features(self) -> tuple[Feature, ...]:
        return decoded(tuple[Feature, ...], self._call("features", patience_s=process.LOAD_S))

    def set_feature(self, name: str, value: FeatureValue | None = None) -> Feature:
        return decoded(Feature, self._call("set_feature", name, value, patience_s=process.LOAD_S))

    @property
    def _stream_patience_s(self) -> float:
        """A camera may finish its exposure before it stops or starts."""
        return process.HANG_S + (self._settings.exposure_s or 0)

    def _call(self, name: str, *arguments: Any, patience_s: float, on_tick: Callable[[], None] | None = None) -> Any:
        if self._is_closed:
            raise DeviceError(f"{self._info.name} is closed. Open it again.")
        try:
            reply = self._host.call(name, arguments, patience_s, on_tick)
        except DeviceLostError:
            self._is_lost = True
            raise
        if "counters" in reply:
            self._counters = FrameCounters(**reply["counters"])
        if "info" in reply:
            self._info, self._limits = decoded(CameraInfo, reply["info"]), decoded(CameraLimits, reply["limits"])
            self._settings: CameraSettings = decoded(CameraSettings, reply["settings"])
        return _result(reply)

    def _frame(self, shape: list[int], dtype: str, sensor_offset: list[int], **facts: Any) -> RawFrame:
        x, y = sensor_offset
        pixels = self._shared.samples(tuple(shape), dtype).copy()
        return RawFrame(pixels, self._info.layout.cropped(x, y), sensor_offset=(x, y), **facts)


def _result(reply: dict[str, Any]) -> Any:
    if "error" in reply:
        raise ERRORS.get(reply["error"], RuntimeError)(reply["text"])
    return reply["result"]
