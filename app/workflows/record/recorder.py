"""Taking frames from a camera's thread to the disk, without ever holding the camera up."""

import logging
import math
import shutil
import threading
from collections import Counter, deque
from dataclasses import dataclass
from pathlib import Path

from polarlab.app.workflows.record.plan import TIME_SLACK_S, FrameSelector, RecordingPlan, Wanted
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.drivers.camera import CameraInfo, CameraSettings, line_of
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.recording.format import Losses, RecordedCamera, RecordingHeader
from polarlab.processing.files.recording.writer import RecordingWriter
from polarlab.processing.storage.claim import NameClaim
from polarlab.processing.storage.writing import make_folder

QUEUE_BYTES = 512 * 2**20
RESERVED_BYTES = 32 * 10**6
"""Left free on the disk, for the recording's ending and for other programs."""

_FRAME_OVERHEAD_BYTES = 2560
_SPACE_CHECK_INTERVAL_BYTES = 128 * 2**20
_DISK_DEADLINE_S = 120.0
_DEMANDING_BYTES_PER_S = 100e6
_POLL_S = 0.25
_DELIVERY_S = 1.0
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
    armed: bool = False
    """Waiting for the trigger."""
    before_trigger_frames: int = 0
    before_trigger_s: float = 0.0
    buffer_is_full: bool = False
    """The byte limit, not the time asked for, decides how far back the pre-trigger buffer reaches."""
    elapsed_s: float = 0.0
    fraction: float | None = None
    """None for a recording without a limit."""
    completed: bool = False
    """It has met a limit of its plan."""
    skipped: int = 0
    """Passed over on purpose by a time-lapse."""
    camera_is_away: bool = False
    free_bytes: int = 0
    awaited_line: str | None = None
    """The trigger's line, while no pulses come."""


class Recorder:
    """Records until its plan is met, `stop` is called, or the disk fails. Any thread may call it."""

    def __init__(
        self,
        path: Path,
        info: CameraInfo,
        settings: CameraSettings,
        plan: RecordingPlan | None = None,
        *,
        overwrite: bool = False,
        queue_bytes: int = QUEUE_BYTES,
    ) -> None:
        self.path, self.plan = Path(path), plan or RecordingPlan()
        header = RecordingHeader(
            camera=_recorded_camera(info, settings),
            planned_frames=self.plan.frames,
            planned_duration_s=self.plan.duration_s,
            interval_s=self.plan.interval_s,
            pre_trigger_s=self.plan.pre_trigger_s,
        )
        self._writer = RecordingWriter(self.path, header, overwrite=overwrite)
        make_folder(self.path.parent)
        self._camera_hz, self._queue_limit_bytes = settings.frame_rate_hz, queue_bytes
        self._trigger, self._exposure_s = settings.trigger, settings.exposure_s or 0.0
        self._bytes_until_space_check = self._free_bytes = 0
        self._require_space(0)
        self._claim = NameClaim(self.path)

        self._changed = threading.Condition()
        self._selector = FrameSelector(self.plan.interval_s, settings.frame_rate_hz)
        self._queue: deque[RawFrame] = deque()
        self._buffer: deque[Wanted] = deque()
        self._armed = self.plan.pre_trigger_s is not None
        self._queued_bytes = self._buffered_bytes = self._frame_bytes = 0
        self._accepted = self._before_trigger = self._skipped = self._lost_since_accepted = 0
        self._before_trigger_s = 0.0
        self._start_s: float | None = None
        self._lost: Counter[str] = Counter()
        self._gaps: list[tuple[int, int]] = []
        self.accepting = True
        self._done = self._completed = self._buffer_is_full = self._was_away = False
        self._failure: str | None = None
        self._stopped_by: str | None = None
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    @property
    def is_demanding(self) -> bool:
        """Whether other work should leave it the processor: its stream is fast, or the disk is falling behind."""
        is_fast = self._frame_bytes * (self.plan.rate_hz(self._camera_hz) or 0) > _DEMANDING_BYTES_PER_S
        return self.accepting and (is_fast or self._queued_bytes > self._queue_limit_bytes / 8)

    def offer(self, frame: RawFrame) -> None:
        """Queue the frame, skip it, or count it as lost. Never waits for the disk."""
        with self._changed:
            if not self.accepting:
                return
            self._frame_bytes = _cost_bytes(frame)
            wanted = self._selector.take(frame)
            if self._start_s is None and not self._armed:
                self._start_s = self._selector.time_s
            if (late_s := self._selector.time_s + TIME_SLACK_S - self._end_s()) >= 0:
                if wanted is not None:
                    after_end = math.floor(late_s * (self.plan.rate_hz(self._camera_hz) or 0))
                    for cause, count in wanted.lost_before.most_common():
                        self._lost[cause] += max(count - after_end, 0)
                        after_end = max(after_end - count, 0)
                self.accepting, self._completed = False, True
            elif wanted is None:
                self._skipped += 1
            elif self._armed:
                self._hold(wanted)
            else:
                self._enqueue(wanted)
                if self._accepted - self._before_trigger == self.plan.frames:
                    self.accepting, self._completed = False, True
            self._changed.notify()

    def trigger(self) -> None:
        """Store what the pre-trigger buffer holds, and go on from here."""
        with self._changed:
            if not (self._armed and self.accepting):
                return
            self._queue_limit_bytes += self._buffered_bytes
            if self._buffer:
                self._buffer[0].lost_before.clear()
            self._before_trigger, self._armed, self._was_away = len(self._buffer), False, False
            while self._buffer:
                self._enqueue(self._buffer.popleft())
            self._was_away = self._selector.is_away
            self._changed.notify()

    def count_incomplete(self, frames: int) -> None:
        """Call before offering the frame that follows them, so that their ids do not count as a camera gap too."""
        with self._changed:
            if self.accepting:
                self._selector.count_incomplete(frames)

    def note_silence(self) -> None:
        """The camera answered, but had no frame. Pulses may cease, and then no frame shows that the time is up."""
        with self._changed:
            now_s = self._selector.time_s + self._selector.silence_s()
            if self._trigger and self.accepting and now_s > self._end_s() + self._exposure_s + _DELIVERY_S:
                self.stop()
                self._completed = True

    def lose_camera(self) -> None:
        """The camera is away. If it comes back, the recording goes on in the same file."""
        with self._changed:
            self._selector.is_away = self._was_away = True

    def status(self) -> RecorderStatus:
        with self._changed:
            plan, written = self.plan, self._writer.frames
            elapsed_s = 0.0 if self._start_s is None else self._selector.time_s - self._start_s
            elapsed_s = min(elapsed_s, plan.duration_s or math.inf)
            progress = (max(written - self._before_trigger, 0), plan.frames), (elapsed_s, plan.duration_s)
            is_quiet = self.accepting and (not self._frame_bytes or self._selector.silence_s() > _DELIVERY_S)
            return RecorderStatus(
                written,
                Losses(**(self._lost + self._unsettled_losses())),
                self._queued_bytes,
                self._failure,
                self._done,
                armed=self._armed and self.accepting,
                before_trigger_frames=len(self._buffer) or self._before_trigger,
                before_trigger_s=self._before_trigger_s,
                buffer_is_full=self._buffer_is_full,
                elapsed_s=elapsed_s,
                fraction=max((part / whole for part, whole in progress if whole), default=None),
                completed=self._completed,
                skipped=self._skipped,
                camera_is_away=self.accepting and self._selector.is_away,
                free_bytes=self._free_bytes,
                awaited_line=line_of(self._trigger) if self._trigger and is_quiet else None,
            )

    def stop(self, reason: str | None = None) -> None:
        """Take no more frames, and return at once. `reason` is stored, to say why the recording ended early."""
        with self._changed:
            if self.accepting:
                self._lost += self._unsettled_losses()
                self.accepting, self._stopped_by = False, reason
                self._changed.notify()

    def abort(self, failure: str) -> None:
        """Stop against the operator's wish. What has been taken is still stored."""
        with self._changed:
            if self.accepting:
                self.stop(failure)
                self._failure = failure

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

    def _end_s(self) -> float:
        return math.inf if self._start_s is None else self._start_s + (self.plan.duration_s or math.inf)

    def _unsettled_losses(self) -> Counter[str]:
        return self._selector.lost_since_last(self._end_s()) if self.accepting and not self._armed else Counter()

    def _hold(self, wanted: Wanted) -> None:
        buffer = self._buffer
        buffer.append(wanted)
        self._buffered_bytes += _cost_bytes(wanted.frame)
        while buffer:
            is_old = wanted.time_s - buffer[0].time_s + TIME_SLACK_S >= (self.plan.pre_trigger_s or 0)
            if not is_old and self._buffered_bytes <= self.plan.pre_trigger_bytes:
                break
            self._buffer_is_full = not is_old
            self._buffered_bytes -= _cost_bytes(buffer.popleft().frame)
        self._before_trigger_s = wanted.time_s - buffer[0].time_s if buffer else 0.0

    def _enqueue(self, wanted: Wanted) -> None:
        self._lost += wanted.lost_before
        self._lost_since_accepted += wanted.lost_before.total()
        self._was_away |= wanted.lost_before["disconnected"] > 0
        if self._queue and self._queued_bytes + _cost_bytes(wanted.frame) > self._queue_limit_bytes:
            self._lost["queue_full"] += 1
            self._lost_since_accepted += 1
            return
        if self._accepted and (self._was_away or (self.plan.interval_s and self._lost_since_accepted)):
            self._gaps.append((self._accepted, self._lost_since_accepted))
        self._queue.append(wanted.frame)
        self._queued_bytes += _cost_bytes(wanted.frame)
        self._accepted += 1
        self._lost_since_accepted, self._was_away = 0, False

    def _run(self) -> None:
        try:
            self._require_space_for_plan()
            while self._write_oldest():
                pass
        except Exception as error:
            self._fail(error)
        with self._changed:
            self._lost["unwritten"] += len(self._queue)
            self._queue.clear()
            self._buffer.clear()
            self._queued_bytes = 0
        trigger_index = None if self.plan.pre_trigger_s is None else self._before_trigger
        try:
            reason = self._failure or self._stopped_by
            self._writer.finish(self.status().losses, reason, trigger_index, tuple(self._gaps))
        except Exception as error:
            self._fail(error)
        self._claim.close()
        self._done = True

    def _require_space_for_plan(self) -> None:
        """At the first frame, even while armed: a refusal at the trigger would lose the event."""
        with self._changed:
            self._changed.wait_for(lambda: self._frame_bytes or not self.accepting)
        plan, frame_bytes = self.plan, self._frame_bytes
        buffered = math.ceil((plan.pre_trigger_s or 0) * (plan.rate_hz(self._camera_hz) or 0)) * frame_bytes
        expected = plan.expected_frames(self._camera_hz) or 1
        self._require_space(expected * frame_bytes + min(buffered, plan.pre_trigger_bytes))

    def _write_oldest(self) -> bool:
        with self._changed:
            while self.accepting and not self._queue:
                self._changed.wait(_POLL_S)
                selector = self._selector
                if selector.is_away and selector.time_s + selector.silence_s() > self._end_s():
                    self.abort("The camera was lost, and did not come back in time. Check its cable and power.")
            if not self._queue:
                return False
            frame = self._queue[0]
        cost_bytes = _cost_bytes(frame)
        if cost_bytes > self._bytes_until_space_check:
            self._require_space(cost_bytes)
        self._writer.append(frame)
        self._bytes_until_space_check -= cost_bytes
        with self._changed:
            self._queued_bytes -= _cost_bytes(self._queue.popleft())
            self._free_bytes -= cost_bytes
        return True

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
        self._free_bytes = free_bytes
        self._bytes_until_space_check = min(free_bytes - RESERVED_BYTES, _SPACE_CHECK_INTERVAL_BYTES)

    def _fail(self, error: Exception) -> None:
        _log.info("Recording to %s failed", self.path, exc_info=error)
        with self._changed:
            self.stop()
            self._failure = self._failure or operator_message(error, "Recording")


def status_in_words(status: RecorderStatus) -> str:
    """One line for a recording that is under way."""
    if status.armed:
        full = ", all that its memory allows" if status.buffer_is_full else ""
        words = f"Armed: the buffer holds {status.before_trigger_s:.1f} s ({status.before_trigger_frames} frames){full}"
    else:
        lost = f"{status.losses.total} lost: {status.losses}" if status.losses.total else "none lost"
        words = f"{status.written} stored · {status.elapsed_s:.1f} s · {status.free_bytes / 1e9:.1f} GB free · {lost}"
    if status.camera_is_away:
        return f"Waiting for the camera · {words}"
    return f"Waiting for a pulse on {status.awaited_line} · {words}" if status.awaited_line else words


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
        state={**info.state, **settings.lines},
    )
