"""Correcting only the parts of a frame that are looked at."""

import threading

import numpy as np

from polarlab.processing.calibration.model import Calibration
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region

_SIDE = 32


class PartlyCorrected:
    """One frame, corrected in squares as they are asked for. Any thread may ask."""

    def __init__(self, calibration: Calibration, frame: RawFrame) -> None:
        self._calibration, self._raw, self._lock = calibration, frame, threading.Lock()
        self._missing = np.ones((-(-frame.height // _SIDE), -(-frame.width // _SIDE)), np.bool_)
        # Memory that is never touched costs nothing.
        self._samples = np.zeros(frame.pixels.shape, np.float32)
        self._frame = calibration.holding(frame, self._samples)

    def within(self, region: Region) -> RawFrame:
        """A frame of the full size that equals the corrected one in this region. Elsewhere it may be blank."""
        x, y, width, height = region.intersection(self._raw.bounds)
        left, top = x // _SIDE, y // _SIDE
        with self._lock:
            missing = self._missing[top : -(-(y + height) // _SIDE), left : -(-(x + width) // _SIDE)]
            rows, columns = (np.flatnonzero(missing.any(axis)).tolist() for axis in (1, 0))
            if rows:
                squares = left + columns[0], top + rows[0], columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0]
                self._correct(Region(*(_SIDE * each for each in squares)).intersection(self._raw.bounds))
                missing[:] = False
            return self._frame

    def _correct(self, region: Region) -> None:
        if region == self._raw.bounds:
            self._frame = self._calibration.apply(self._raw)
        else:
            self._samples[region.slices] = self._calibration.apply(self._raw, region).pixels
