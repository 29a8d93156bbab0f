"""Which samples of a mosaic are worth examining for defects, found quickly enough for a stream."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from polarlab.processing.core.arrays import Array, kernel_samples
from polarlab.processing.core.compiled import inline_kernel, inner_kernel, kernel
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.dead_lines import sides
from polarlab.processing.images.defects import MIN_CONTRAST
from polarlab.processing.images.quick.whole_lines import whole_dead_lines

SWEEP_S = 0.1
"""Every row is screened this often, so a new defect shows no longer."""

_F = np.float32
_SQUARE = 16
_SCREENING_RATIO = 8.0
"""Times the mean of its square. In even light that is about five deviations of the noise."""

_MIN_DEFECT, _MIN_DEFECT_COUNTS = 0.001, 1.5
_MIN_SHOWN_CONTRAST = 0.01
"""A sample that changes a screen pixel's channel by a smaller share moves its DoLP by about 0.005 at most."""

_MAX_IGNORED_CONTRAST = 0.2
_KEPT_SWEEPS = 3


class DefectWatch:
    """For one view of one camera. Defects stay where they are, so frames in quick succession share the screening.

    Places are flat indices into the frame.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._time_s, self._swept = clock, -math.inf, 0
        self._fresh = self._known = self._found_at = np.empty(0, np.int64)
        self._lines_s = -math.inf
        self.dead_lines = np.empty((0, 2), np.int64)
        """The rows and columns of their samples, as `suspects` last found them."""

    def suspects(self, frame: RawFrame, region: Region, max_weight: float) -> Array:
        """Sorted: the recent defects, and the suspects of the rows that are due. No sample weighs more on screen."""
        if not frame.layout.is_polarized or min(frame.width, frame.height) < 2 * frame.layout.period:
            return self._known
        left, top = region.x // _SQUARE * _SQUARE, region.y // _SQUARE * _SQUARE
        across, bands = (
            -(-size // _SQUARE) for size in (region.x + region.width - left, region.y + region.height - top)
        )
        before_s, self._time_s = self._time_s, self._clock()
        if self._time_s - self._lines_s >= SWEEP_S:
            self.dead_lines, self._lines_s = whole_dead_lines(frame, region), self._time_s
        due = max(math.ceil(bands * min((self._time_s - before_s) / SWEEP_S, 1)), 1)
        first, self._swept = self._swept % bands, self._swept + due
        found = []
        for start, stop in (first, min(first + due, bands)), (0, first + due - bands):
            if stop > start:
                squares = Region(left, top + start * _SQUARE, across * _SQUARE, (stop - start) * _SQUARE)
                found.append(_screened(frame, squares.intersection(frame.bounds), max_weight))
        recent = self._swept - self._found_at < _KEPT_SWEEPS * bands
        self._fresh, self._known, self._found_at = np.concatenate(found), self._known[recent], self._found_at[recent]
        return _sorted_once(np.concatenate([self._known, self._fresh]))

    def confirm(self, places: Array) -> None:
        """Say which of the last suspects were defective."""
        new = self._fresh[np.isin(self._fresh, places, kind="sort")]
        self._known = np.concatenate([self._known, new])
        self._found_at = np.concatenate([self._found_at, np.full(len(new), self._swept)])


def _sorted_once(places: Array) -> Array:
    places.sort()
    return np.asarray(places[np.diff(places, prepend=-1) > 0])


def _screened(frame: RawFrame, squares: Region, max_weight: float) -> Array:
    """From the sensor's own samples, which are there before any is corrected."""
    sensed = frame.correction.original if frame.correction else frame
    period, around = frame.layout.period, squares.grown(_SQUARE).intersection(frame.bounds)
    samples = kernel_samples((sensed if sensed.bounds == frame.bounds else frame).pixels[around.slices])
    is_float = samples.dtype.kind == "f"
    floor = max(_MIN_DEFECT * (frame.white_level - frame.black_level), 0 if is_float else _MIN_DEFECT_COUNTS)
    # A defect lies outside its neighbours by half its excess or more.
    contrast = min(max(_MIN_SHOWN_CONTRAST / max_weight, 0.4 * MIN_CONTRAST), _MAX_IGNORED_CONTRAST)
    # Whole numbers stay in 16 bits, where twice as many fit a vector. Capped, a column of them cannot overflow.
    sums = np.empty(around.width, _F if is_float else np.uint16)
    cap = samples.dtype.type(np.inf if is_float else min(np.iinfo(samples.dtype).max, 0xFFFF // _SQUARE))
    limits = _F(frame.black_level), _F(floor), _F(contrast)
    lines, found = np.empty((_SQUARE + 2, around.width), samples.dtype), np.empty((squares.area // 8 + 1, 2), np.int32)
    count = _screen(samples, period, Region.of(squares.relative_to(around)), *limits, cap, sums, lines, found)
    rows, columns = found[:count].T
    return np.asarray((rows.astype(np.int64) + around.y) * frame.width + columns + around.x)


@inline_kernel
def _outlying(samples: Array, own: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """How far a sample lies outside the middle two of four: 0 on any slope, edge or straight line."""
    one, other = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    low, high = min(one, other), max(one, other)
    return samples.dtype.type(max(own, high) - high + (low - min(own, low)))


@inner_kernel
def _screen_row(
    above: Array, level: Array, below: Array, step: int, cap: Any, sums: Array, peaks: Array, higher: Array, out: Array
) -> None:
    width = level.size
    for x in range(width - 2 * step):
        i, j, k = np.uintp(x), np.uintp(x + step), np.uintp(x + 2 * step)
        out[j] = _outlying(level, level[j], level[i], level[k], above[j], below[j])
    for offset in range(2 * step):
        x = offset if offset < step else width - 2 * step + offset
        left, right = sides(x, step, width)
        out[x] = _outlying(level, level[x], level[left], level[right], above[x], below[x])
    for x in range(width):
        sums[x] += min(out[x], cap)
        higher[x] = max(out[x], peaks[x])


@kernel
def _screen(
    samples: Array,
    period: int,
    squares: Region,
    black: _F,
    floor: _F,
    contrast: _F,
    cap: Any,
    sums: Array,
    lines: Array,
    found: Array,
) -> int:
    """The number of places that it wrote to `found`."""
    (rows, columns), (left, top, width, height), count = samples.shape, squares, 0
    outlying, peaks, higher = lines, lines[_SQUARE], lines[_SQUARE + 1]
    for first in range(top, top + height, _SQUARE):
        last = min(first + _SQUARE, top + height)
        for x in range(columns):
            sums[x], peaks[x] = 0, 0
        for y in range(first, last):
            up, down = sides(y, period, rows)
            _screen_row(samples[up], samples[y], samples[down], period, cap, sums, peaks, higher, outlying[y - first])
            # Raising floats in place would compile to conditional stores, which are several times slower.
            peaks, higher = higher, peaks
        for start in range(left, left + width, _SQUARE):
            stop, total = min(start + _SQUARE, left + width), 0
            for x in range(start, stop):
                total += sums[np.uintp(x)]
            least = max(_SCREENING_RATIO * total / ((stop - start) * (last - first)), float(floor))
            for x in range(start, stop):
                if peaks[np.uintp(x)] > least:
                    for y in range(first, last):
                        size, light = outlying[y - first, x], float(samples[y, x] - black)
                        if size > least + contrast * max(light, 0.0) and count < len(found):
                            found[count, 0], found[count, 1] = y, x
                            count += 1
    return count
