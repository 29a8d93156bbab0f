"""Taking frames from a camera's thread to the disk, without ever holding the camera up."""

import logging
import shutil
import threading
from collections import Counter, deque
from dataclasses import dataclass
from pathlib import Path

from polarlab.drivers.camera import CameraInfo, CameraSettings
from polarlab.processing.errors import InputError, PolarlabError
from polarlab.processing.files.recording_format import Losses, RecordedCamera, RecordingHeader
from polarlab.processing.files.recording_writer import RecordingWriter
from polarlab.processing.files.writing import make_folder
from polarlab.processing.frames import RawFrame

QUEUE_BYTES = 512 * 2**20
RESERVED_BYTES = 32 * 10**6
"""Left free on the disk, for the recording's ending and for other programs."""

_FRAME_OVERHEAD_BYTES = 2560
_SPACE_CHECK_INTERVAL_BYTES = 128 * 2**20
_DISK_DEADLINE_S = 120.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecorderStatus:
    written: int
    """While this is 0, there is no file."""
    losses: Losses
    queued_bytes: int
    failure: str | None
    """What ended the recording against the operator's wish."""
    done: bool


class Recorder:
    """Records from its creation until `frames` are taken, `stop` is called, or the disk fails. Any thread may call it.

    `offer` suits `LiveSession.add_frame_listener`.
    """

    def __init__(
        self,
        path: Path,
        info: CameraInfo,
        settings: CameraSettings,
        *,
        frames: int | None = None,
        overwrite: bool = False,
        queue_bytes: int = QUEUE_BYTES,
    ) -> None:
        if frames is not None and frames < 1:
            raise InputError(f"A recording cannot have {frames} frames. Ask for 1 or more.")
        self.path = Path(path)
        header = RecordingHeader(camera=_recorded_camera(info, settings), planned_frames=frames)
        self._writer = RecordingWriter(self.path, header, overwrite=overwrite)
        make_folder(self.path.parent)
        self._planned, self._queue_limit_bytes = frames, queue_bytes
        self._bytes_until_space_check = 0
        self._require_space(0)

        self._changed = threading.Condition()
        self._queue: deque[RawFrame] = deque()
        self._queued_bytes = self._accepted = self._incomplete_since_last = 0
        self._last_id: int | None = None
        self._lost: Counter[str] = Counter()
        self._accepting, self._done = True, False
        self._failure: str | None = None
        self._stopped_by: str | None = None
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    @property
    def accepting(self) -> bool:
        return self._accepting

    def offer(self, frame: RawFrame) -> None:
        """Queue the frame, or count it as lost. Never waits for the disk."""
        with self._changed:
            if not self._accepting:
                return
            if self._last_id is not None:
                self._lost["camera_gap"] += max(frame.frame_id - self._last_id - 1 - self._incomplete_since_last, 0)
            self._last_id, self._incomplete_since_last = frame.frame_id, 0
            if self._queue and self._queued_bytes + _cost_bytes(frame) > self._queue_limit_bytes:
                self._lost["queue_full"] += 1
                return
            self._queue.append(frame)
            self._queued_bytes += _cost_bytes(frame)
            self._accepted += 1
            self._accepting = self._accepted != self._planned
            self._changed.notify()

    def count_incomplete(self, frames: int) -> None:
        """Call before offering the frame that follows them, so that their ids do not count as a camera gap too."""
        with self._changed:
            if self._accepting:
                self._lost["incomplete"] += frames
                self._incomplete_since_last += frames

    def status(self) -> RecorderStatus:
        with self._changed:
            return RecorderStatus(
                self._writer.frames, Losses(**self._lost), self._queued_bytes, self._failure, self._done
            )

    def stop(self, reason: str | None = None) -> None:
        """Take no more frames, and return at once. `reason` is stored, to say why the recording ended early."""
        with self._changed:
            if self._accepting:
                self._accepting, self._stopped_by = False, reason
                self._changed.notify()

    def finish(self) -> RecorderStatus:
        """Stop, and wait for the queued frames to reach the disk."""
        self.stop()
        while True:
            written = self._writer.frames
            self._thread.join(_DISK_DEADLINE_S)
            if not self._thread.is_alive():
                return self.status()
            if self._writer.frames == written:
                self._fail(PolarlabError(f"The disk that holds {self.path} has stopped answering. Check it."))
                return self.status()

    def _run(self) -> None:
        try:
            while (frame := self._oldest_frame()) is not None:
                self._write(frame)
                with self._changed:
                    self._queued_bytes -= _cost_bytes(self._queue.popleft())
        except Exception as error:
            self._fail(error)
        with self._changed:
            self._lost["unwritten"] += len(self._queue)
            self._queue.clear()
            self._queued_bytes = 0
        try:
            self._writer.finish(self.status().losses, self._failure or self._stopped_by)
        except Exception as error:
            self._fail(error)
        self._done = True

    def _oldest_frame(self) -> RawFrame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or not self._accepting)
            return self._queue[0] if self._queue else None

    def _write(self, frame: RawFrame) -> None:
        cost_bytes = _cost_bytes(frame)
        if self._writer.frames == 0:
            self._require_space(cost_bytes * (self._planned or 1))
        elif cost_bytes > self._bytes_until_space_check:
            self._require_space(cost_bytes)
        self._writer.append(frame)
        self._bytes_until_space_check -= cost_bytes

    def _require_space(self, needed_bytes: int) -> None:
        try:
            free_bytes = shutil.disk_usage(self.path.parent).free
        except OSError as error:
            raise PolarlabError(f"Cannot reach {self.path.parent} ({error.strerror}). Check the disk.") from error
        if needed_bytes + RESERVED_BYTES > free_bytes:
            raise PolarlabError(
                f"The disk is too full for {self.path}: {(needed_bytes + RESERVED_BYTES) / 1e6:,.0f} MB are needed "
                f"and {free_bytes / 1e6:,.0f} MB are free. Free some space, record less, or choose another disk."
            )
        self._bytes_until_space_check = min(free_bytes - RESERVED_BYTES, _SPACE_CHECK_INTERVAL_BYTES)

    def _fail(self, error: Exception) -> None:
        _log.info("Recording to %s failed", self.path, exc_info=error)
        message = str(error) if isinstance(error, PolarlabError) else f"Recording failed with {error!r}. Report it."
        with self._changed:
            self._accepting, self._failure = False, self._failure or message


def _cost_bytes(frame: RawFrame) -> int:
    return frame.pixels.nbytes + _FRAME_OVERHEAD_BYTES


def _recorded_camera(info: CameraInfo, settings: CameraSettings) -> RecordedCamera:
    return RecordedCamera(
        id=info.id,
        name=info.name,
        serial_number=info.serial_number,
        simulated=info.simulated,
        layout=info.layout.name,
        sensor_size=(info.sensor_width, info.sensor_height),
        frame_rate_hz=settings.frame_rate_hz,
        state=dict(info.state),
    )
