"""Steadying a still scene by averaging its frames."""

from collections import deque
from dataclasses import replace

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame

MAX_AVERAGED_FRAMES = 10_000
MAX_HELD_BYTES = 2 * 10**9


class FrameAverager:
    """The mean of the last `frames` frames. It starts afresh when a frame was taken with other settings.

    A sample that clipped in any of them is white in the mean, so that it is still left out.
    With `sliding` off, it starts afresh whenever it is full, and holds no frames.
    """

    def __init__(self, frames: int, *, sliding: bool = True) -> None:
        if not 1 <= frames <= MAX_AVERAGED_FRAMES:
            raise InputError(f"Cannot average {frames} frames. Choose from 1 to {MAX_AVERAGED_FRAMES}.")
        self.frames, self._sliding = frames, sliding
        self._held: deque[RawFrame] = deque()
        self.reset()

    def reset(self) -> None:
        self.count = 0
        """How many frames the mean holds now."""
        self._held.clear()
        self._last: RawFrame | None = None
        self._sum: Array = np.zeros(0)
        self._clips: Array = np.zeros(0, np.int16)

    def continues_with(self, frame: RawFrame) -> bool:
        """Whether a frame has the settings of those in the mean."""
        last = self._last
        return (
            last is not None
            and not (last.steadied or last.merged or frame.merged)
            and frame.conditions == last.conditions
        )

    def push(self, frame: RawFrame) -> None:
        # Steadied frames share their noise, so their mean would count exposures that it does not hold.
        frame = frame if frame.correction else frame.unsteadied()
        if self._sliding and self.frames * frame.pixels.nbytes > MAX_HELD_BYTES:
            most = MAX_HELD_BYTES // frame.pixels.nbytes
            raise InputError(f"Averaging {self.frames} such frames takes too much memory. Choose {most} or fewer.")
        is_done = self.count == self.frames and not self._sliding
        if is_done or not self.continues_with(frame):
            self.reset()
        self._last = frame
        if self.frames == 1:
            self.count = 1
            return
        if not self.count:
            self._sum, self._clips = np.zeros(frame.pixels.shape), np.zeros(frame.pixels.shape, np.int16)
        self._sum += frame.pixels
        self._clips += frame.pixels >= frame.clip_level
        self.count += 1
        if self._sliding:
            self._held.append(frame)
        if self.count > self.frames:
            oldest = self._held.popleft()
            self._sum -= oldest.pixels
            self._clips -= oldest.pixels >= oldest.clip_level
            self.count -= 1

    def mean(self) -> RawFrame:
        """It has the time and id of the last frame."""
        if self._last is None:
            raise InputError("There is nothing to average yet. Add a frame first.")
        if self.count == 1:
            return self._last
        pixels = np.divide(self._sum, self.count, dtype=np.float32)
        pixels[self._clips > 0] = max(self._last.white_level, self._last.clip_level)
        return replace(self._last, pixels=pixels, averaged_frames=self.count * self._last.averaged_frames)
