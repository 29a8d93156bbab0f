"""The mean of several frames of one still light, from a camera or from files."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from threading import Event

import numpy as np

from polarlab.processing.checks.light import FrameReading, read_frame
from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.measuring.averaging import MAX_AVERAGED_FRAMES, FrameAverager


class MixedFramesError(InputError):
    """Frames that belong together were taken with different settings."""


@dataclass(frozen=True, eq=False)
class Average:
    frame: RawFrame
    """In the sensor's counts. A sample that clipped in any frame is white."""
    readings: tuple[FrameReading, ...]
    started_s: float
    finished_s: float

    def above(self, dark: "Average | None") -> Floats:
        """With the dark, or else the stated black level, at 0, and the sensor's range as 1."""
        frame = self.frame
        if dark is None:
            return frame.normalized()
        light: Floats = frame.pixels - dark.frame.pixels
        light /= np.float32(frame.white_level - frame.black_level)
        return light


def average(frames: Iterable[RawFrame], cancel: Event | None = None) -> Average:
    averager, first = FrameAverager(MAX_AVERAGED_FRAMES, sliding=False), None
    readings: list[FrameReading] = []
    for frame in islice(frames, MAX_AVERAGED_FRAMES):
        raise_if_cancelled(cancel)
        first = first or frame
        if readings and not averager.continues_with(frame):
            require_same_settings(first, frame)
            raise MixedFramesError(
                "The frames of this step were not all taken alike. Use frames of one camera and format."
            )
        averager.push(frame)
        readings.append(read_frame(frame))
    if first is None:
        raise InputError("There is no frame for this step. Give at least one.")
    mean = averager.mean()
    mean = replace(first, pixels=np.asarray(mean.pixels, np.float32), averaged_frames=mean.averaged_frames)
    return Average(mean, tuple(readings), first.time_s or time.time(), time.time())


def require_same_settings(first: RawFrame, frame: RawFrame, *, exposure: bool = True) -> None:
    def settings(each: RawFrame) -> dict[str, object]:
        return {
            "camera": each.serial_number,
            "region": (each.sensor_offset, each.pixels.shape),
            "layout": each.layout,
            "pixel format": each.white_level,
            "black level": each.black_level,
            "gain": each.gain_db,
            "exposure": each.exposure_s if exposure else None,
        }

    before = settings(first)
    if changed := " and ".join(name for name, value in settings(frame).items() if value != before[name]):
        raise MixedFramesError(f"The {changed} changed since the first frame. Change back, or start again.")
