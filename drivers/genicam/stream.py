"""A camera's buffers: fetched raw, checked, counted, unpacked and given back."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from genicam import gentl
from harvesters.core import Callback

from polarlab.drivers.camera import CameraSettings, FeatureValue, FrameCounters
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.genicam.nodes import FAULTS, Nodes
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.pixel_formats import PixelFormat, is_raw_format
from polarlab.processing.core.region import Region

_MIN_BUFFERS, _MAX_BUFFERS = 16, 64
_QUEUE_BYTES = 256_000_000
"""Two thirds of a second at 5 megapixels and 75 frames a second. Linux limits the memory of USB transfers."""
_SHORTEST_WAIT_S = 0.002
_LAST_GIGE_ID = 65535
_LONGEST_QUEUE_S = 10.0
_CLOCK_DRIFT = 1.0002
# Lucid's codes, for a buffer whose code is not among the camera's own entries.
_VENDOR_CODES = {
    0x81080001: "PolarizeMono8",
    0x81100008: "PolarizeMono12",
    0x81100007: "PolarizeMono16",
    0x810C0047: "PolarizeMono12p",
    0x810C0006: "PolarizeMono12Packed",
}
_TRANSPORT: dict[str, FeatureValue] = {
    "StreamBufferHandlingMode": "OldestFirst",
    "StreamAutoNegotiatePacketSize": True,
    "StreamPacketResendEnable": True,
}


@dataclass(frozen=True)
class Arrival:
    pixels: Array
    pixel_format: PixelFormat
    frame_id: int
    time_s: float


class _Tally(Callback):  # type: ignore[misc]
    count = 0

    def emit(self, context: object = None) -> None:
        self.count += 1


def buffers_for(frame_bytes: int) -> int:
    """A stream's frames wait in these while the computer is busy with something else."""
    return min(max(_QUEUE_BYTES // frame_bytes, _MIN_BUFFERS), _MAX_BUFFERS)


class Stream:
    def __init__(self, acquirer: Any, nodes: Nodes, name: str) -> None:
        self._acquirer, self._nodes, self._name = acquirer, nodes, name
        self._formats = _VENDOR_CODES | {
            entry.value & 0xFFFFFFFF: entry.symbolic for entry in nodes.find("PixelFormat").entries
        }
        self._incomplete = _Tally()
        self._missing = self._next_id = self._incomplete_before = 0
        self._last_id: int | None = None
        self._last_times_s: tuple[float, float] | None = None
        acquirer.add_callback(acquirer.Events.INCOMPLETE_BUFFER, self._incomplete)
        self.negotiates_packets = False
        if (node_map := acquirer.data_streams[0].node_map) is not None:
            for feature, value in _TRANSPORT.items():
                with suppress(*FAULTS):
                    Nodes(node_map).write(feature, value)
            with suppress(*FAULTS):
                self.negotiates_packets = Nodes(node_map).read("StreamAutoNegotiatePacketSize") is True

    @property
    def counters(self) -> FrameCounters:
        return FrameCounters(self._incomplete.count, self._missing)

    def delivers(self, settings: CameraSettings, timeout_s: float) -> bool:
        """Whether a trial, before any other stream, brings a whole frame. What it loses is not counted."""
        deadline_s = time.monotonic() + timeout_s + min(settings.exposure_s or 0, timeout_s)
        arrival = None
        self.start()
        while arrival is None and (left_s := deadline_s - time.monotonic()) > 0:
            arrival = self.take(left_s, settings.region)
        self.stop()
        self._incomplete.count = self._missing = self._next_id = self._incomplete_before = 0
        return arrival is not None

    def start(self, *, is_continuous: bool = False) -> None:
        """Single frames get few buffers, since each start makes them anew."""
        frame_bytes = self._nodes.read("PayloadSize") if is_continuous else None
        buffers = buffers_for(frame_bytes) if frame_bytes else _MIN_BUFFERS
        self._acquirer.num_buffers = max(buffers, self._acquirer.min_num_buffers)
        self._last_id = self._last_times_s = None
        self._acquirer.start()

    def stop(self) -> None:
        """Also throws away every frame that is waiting."""
        self._acquirer.stop()

    def discard(self, timeout_s: float) -> bool:
        """Throw away one frame unseen, and say whether there was one. It is no loss, whole or not."""
        counted = self._incomplete.count
        buffer = self._fetch(timeout_s)
        damaged, self._incomplete.count = self._incomplete.count > counted, counted
        if buffer is not None:
            buffer.parent.queue_buffer(buffer)
        self._last_id = None
        return damaged or buffer is not None

    def discard_waiting(self) -> None:
        for _ in range(self._acquirer.num_buffers):
            if not self.discard(0):
                break

    def take(self, timeout_s: float, region: Region) -> Arrival | None:
        """None if nothing came, or if what came was damaged."""
        buffer = self._fetch(timeout_s)
        if buffer is None:
            return None
        try:
            time_s = self._time_of(buffer)
            form = self._format_of(buffer)
            width, height = _told(buffer, "width", region.width), _told(buffer, "height", region.height)
            padding = _told(buffer, "padding_x", 0)
            data = memoryview(buffer.raw_buffer)[_told(buffer, "image_offset", 0) :]
            filled = min(len(data), _told(buffer, "size_filled", len(data)))
            rows = _told(buffer, "delivered_image_height", 0) or height
            needed = form.byte_count(width, height, padding)
            if (width, height) != (region.width, region.height) or rows < height or filled < needed:
                self._incomplete.emit()
                return None
            return Arrival(form.unpack(data, width, height, padding), form, self._number(buffer), time_s)
        finally:
            buffer.parent.queue_buffer(buffer)

    def _fetch(self, timeout_s: float) -> Any:
        # To harvesters, a timeout of 0 means for ever.
        return self._acquirer.try_fetch(timeout=max(timeout_s, _SHORTEST_WAIT_S), is_raw=True)

    def _format_of(self, buffer: Any) -> PixelFormat:
        code = buffer.pixel_format & 0xFFFFFFFF
        name = self._formats.get(code, "unknown")
        if not is_raw_format(name):
            raise DeviceError(
                f"{self._name} sent pixel format 0x{code:08X} ({name}), which cannot be read as a raw mosaic. "
                "Choose another pixel format."
            )
        return PixelFormat.parse(name)

    def _number(self, buffer: Any) -> int:
        """Cameras start again from 0 or 1 with each stream, and GigE Vision 1 does so after 65535."""
        camera_id, last = _told(buffer, "frame_id", 0), self._last_id
        skipped = 0
        if last is not None and camera_id > last:
            skipped = camera_id - last - 1
        elif last is not None and camera_id < last and _LAST_GIGE_ID // 2 < last <= _LAST_GIGE_ID:
            skipped = max(_LAST_GIGE_ID - last + camera_id - 1, 0)
        damaged = self._incomplete.count - self._incomplete_before
        self._missing += max(skipped - damaged, 0)
        self._last_id, self._incomplete_before = camera_id, self._incomplete.count
        self._next_id += max(skipped, damaged) + 1
        return self._next_id - 1

    def _time_of(self, buffer: Any) -> float:
        """The time of arrival. A frame that waited in the queue is dated by the camera's clock instead."""
        time_s, camera_s = time.time(), _told(buffer, "timestamp_ns", 0) / 1e9
        if self._last_times_s is not None and camera_s > self._last_times_s[1]:
            due_s = self._last_times_s[0] + (camera_s - self._last_times_s[1]) * _CLOCK_DRIFT
            if time_s - _LONGEST_QUEUE_S < due_s < time_s:
                time_s = due_s
        self._last_times_s = time_s, camera_s
        return time_s


def _told(buffer: Any, fact: str, otherwise: int) -> int:
    """Producers need not answer every question about a buffer."""
    try:
        return int(getattr(buffer, fact))
    except gentl.GenericException:
        return otherwise
