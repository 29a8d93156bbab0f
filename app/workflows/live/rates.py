"""Frame rates and frame counts for the status bar."""

import time
from collections import deque
from dataclasses import replace

from polarlab.app.workflows.live.state import Rates
from polarlab.drivers.camera import FrameCounters

_WINDOW_S = 2.0


class RateMeter:
    def __init__(self) -> None:
        self._times_s: deque[float] = deque(maxlen=512)

    def tick(self) -> None:
        self._times_s.append(now_s := time.perf_counter())
        while len(self._times_s) > 2 and self._times_s[0] < now_s - _WINDOW_S:
            self._times_s.popleft()

    def hz(self) -> float:
        """The recent rate, or 0 once events have plainly stopped."""
        if len(self._times_s) < 2 or self._times_s[-1] <= self._times_s[0]:
            return 0.0
        interval_s = (self._times_s[-1] - self._times_s[0]) / (len(self._times_s) - 1)
        return 1 / interval_s if time.perf_counter() - self._times_s[-1] < max(1.0, 3 * interval_s) else 0.0


class RateCounter:
    """The counts of one source. The store's lock guards it."""

    def __init__(self) -> None:
        self.offered = 0
        self.counters = FrameCounters()
        self.loupe = RateMeter()
        self.camera, self._display = RateMeter(), RateMeter()
        self._last_id: int | None = None
        self._last_shown = self._skipped = self._lost = 0

    def count_arrival(self, frame_id: int, *, offered: bool) -> None:
        self.camera.tick()
        self.offered += offered
        if self._last_id is not None:
            self._lost += max(frame_id - self._last_id - 1, 0)
        self._last_id = frame_id

    def restart_ids(self) -> None:
        """The next id does not follow from the last, so their gap is no loss."""
        self._last_id = None

    def count_shown(self, serial: int) -> None:
        if serial > self._last_shown:
            self._display.tick()
            self._skipped += serial - self._last_shown - 1
            self._last_shown = serial

    def now(self) -> Rates:
        return replace(
            self.idle(),
            camera_hz=self.camera.hz(),
            display_hz=self._display.hz(),
            loupe_hz=self.loupe.hz(),
        )

    def idle(self) -> Rates:
        incomplete, missing = self.counters.incomplete, self.counters.missing
        lost = max(self._lost, incomplete + missing)
        return Rates(
            skipped_frames=self._skipped, lost_frames=lost, incomplete_frames=incomplete, missing_frames=missing
        )
