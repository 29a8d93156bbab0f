"""Image files, played in a loop as a camera."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

from polarlab.drivers.camera import CameraInfo, CameraLimits, CameraSettings, FrameCounters, Range
from polarlab.drivers.errors import DeviceError
from polarlab.drivers.pacing import FrameClock
from polarlab.drivers.validation import checked_number
from polarlab.processing.errors import CancelledError, PolarlabError
from polarlab.processing.frames import RawFrame
from polarlab.processing.region import Region

_FRAME_RATE_HZ = Range(0.1, 120.0)
_PIXEL_FORMAT = "As stored"


class ReplayCamera:
    """Plays every file in turn, whole, with one in memory at a time. A slow reader slows the replay and skips none.

    Only the frame rate can be set. Frames keep what their files say of layout, exposure, gain and time, and files
    may differ in size; `info` and the region describe the first one that can be read.
    """

    def __init__(self, paths: Sequence[Path], read: Callable[[Path], RawFrame], frame_rate_hz: float = 5.0) -> None:
        if not paths:
            raise DeviceError("There are no files to replay. Choose a folder that holds raw mosaics.")
        self._paths = tuple(paths)
        self._read = read
        self._rate_hz = _FRAME_RATE_HZ.nearest(checked_number("The replay", "frame rate", frame_rate_hz, 5.0))
        self._held: tuple[Path, RawFrame] | None = None
        self._clock: FrameClock | None = None
        self._next_number = self._next_id = self._unreadable = 0
        self._closed = False
        first = self._first_readable()
        name = f"Replay of {paths[0].name if len(paths) == 1 else f'{len(paths)} files'}"
        self._info = CameraInfo("replay", name, first.layout, first.width, first.height, first.simulated)

    @property
    def info(self) -> CameraInfo:
        return self._info

    def settings(self) -> CameraSettings:
        whole = Region(0, 0, self._info.sensor_width, self._info.sensor_height)
        return CameraSettings(None, None, self._rate_hz, _PIXEL_FORMAT, whole)

    def limits(self) -> CameraLimits:
        width, height = (Range(side, side, 1) for side in (self._info.sensor_width, self._info.sensor_height))
        return CameraLimits(None, None, _FRAME_RATE_HZ, (_PIXEL_FORMAT,), width, height, Range(0, 0, 1), Range(0, 0, 1))

    def apply(self, settings: CameraSettings) -> CameraSettings:
        self._require_open()
        name = self._info.name
        if settings.pixel_format != _PIXEL_FORMAT:
            raise DeviceError(f"{name} has no pixel format {settings.pixel_format!r}. Use {_PIXEL_FORMAT!r}.")
        rate_hz = _FRAME_RATE_HZ.nearest(checked_number(name, "frame rate", settings.frame_rate_hz, self._rate_hz))
        if rate_hz != self._rate_hz:
            self._rate_hz = rate_hz
            if self._clock is not None:
                self._clock, self._next_number = FrameClock(rate_hz), 1
        return self.settings()

    def start(self) -> None:
        self._require_open()
        if self._clock is None:
            self._clock, self._next_number = FrameClock(self._rate_hz), 0

    def next_frame(self, timeout_s: float) -> RawFrame | None:
        """A file that cannot be read raises an error and leaves a gap in the ids. The next call goes on."""
        self._require_open()
        if self._clock is None:
            raise DeviceError(f"{self._info.name} is not playing. Start it first.")
        if not self._clock.wait_for(self._next_number, timeout_s):
            return None
        # After a hold-up, go on at the set pace instead of hurrying to catch up.
        self._next_number = max(self._next_number, self._clock.newest()) + 1
        return self._next_file()

    def capture(self, cancel: Event | None = None) -> RawFrame:
        """The next file, at once. It keeps the time at which it was really taken."""
        self._require_open()
        if cancel is not None and cancel.is_set():
            raise CancelledError
        return self._next_file()

    def counters(self) -> FrameCounters:
        return FrameCounters(incomplete=self._unreadable)

    def _next_file(self) -> RawFrame:
        frame_id = self._next_id
        self._next_id += 1
        path = self._paths[frame_id % len(self._paths)]
        try:
            frame = self._load(path)
        except DeviceError:
            self._unreadable += 1
            raise
        return replace(frame, frame_id=frame_id, source=frame.source or str(path))

    def stop(self) -> None:
        self._clock = None

    def close(self) -> None:
        self.stop()
        self._held, self._closed = None, True

    def _first_readable(self) -> RawFrame:
        first_fault = ""
        for path in self._paths:
            try:
                return self._load(path)
            except DeviceError as error:
                first_fault = first_fault or str(error)
        count = len(self._paths)
        raise DeviceError(first_fault if count == 1 else f"None of the {count} files can be replayed. {first_fault}")

    def _load(self, path: Path) -> RawFrame:
        if self._held is None or self._held[0] != path:
            self._held = None
            try:
                self._held = path, self._read(path)
            except PolarlabError as error:
                raise DeviceError(str(error) if path.name in str(error) else f"{path.name}: {error}") from error
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", None) or error
                raise DeviceError(f"Cannot read {path.name}: {cause}. Restore the file, or remove it.") from error
        return self._held[1]

    def _require_open(self) -> None:
        if self._closed:
            raise DeviceError(f"{self._info.name} is closed. Open it again.")
