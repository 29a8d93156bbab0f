"""Real-time pacing for cameras that make their own frames."""

import math
import time


class FrameClock:
    """Frames begin a period apart, and each is ready once it has been exposed."""

    def __init__(self, frame_rate_hz: float, exposure_s: float = 0.0) -> None:
        self.started_s = time.perf_counter()
        self.period_s = 1 / frame_rate_hz
        self._exposure_s = exposure_s

    def newest(self) -> int:
        """The number, from 0, of the last frame that is ready; negative before the first."""
        return math.floor((time.perf_counter() - self.started_s - self._exposure_s) / self.period_s)

    def wait_for(self, number: int, timeout_s: float) -> bool:
        """Sleep until this frame is ready or the time is up, and say whether it is ready."""
        remaining_s = self.started_s + number * self.period_s + self._exposure_s - time.perf_counter()
        timeout_s = max(timeout_s, 0.0)
        if remaining_s > 0:
            time.sleep(min(remaining_s, timeout_s))
        return remaining_s <= timeout_s
