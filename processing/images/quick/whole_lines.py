"""Dead rows and columns, found from a few lines across them. The full search is too slow for a stream."""

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.dead_lines import MAX_DEAD_SHARE, MIN_LIGHT, RUN_REACH, dead_line_samples

_CROSSINGS, _MIN_DIPS = 24, 3
_MAX_LINES = 32
"""Along each axis. A chart of fine black lines has more that look dead at first; the likeliest are examined."""


def whole_dead_lines(frame: RawFrame, region: Region) -> Array:
    """(N, 2) rows and columns of their samples in a region, but for those that a calibration has mended."""
    sensed = frame.correction.original if frame.correction else frame
    sensed = sensed if sensed.bounds == frame.bounds else frame
    period, found = frame.layout.period, [np.empty((0, 2), np.int64)]
    lines = [Region(x, 0, 1, frame.height) for x in _suspect_columns(sensed, sensed.pixels)]
    lines += [Region(0, y, frame.width, 1) for y in _suspect_columns(sensed, sensed.pixels.T)]
    for line in (each.intersection(region) for each in lines):
        if line.area and not (frame.correction and _is_mended(frame.correction.defects, line)):
            around = line.grown(RUN_REACH + period).intersection(frame.bounds)
            dead = dead_line_samples(sensed.normalized(around), period, MIN_LIGHT, *line.relative_to(around))
            found.append(dead[:, :2].astype(np.int64) + np.array([line.y, line.x]))
    return np.concatenate(found)


def _is_mended(defects: Array | None, line: Region) -> bool:
    return defects is not None and bool(defects[line.slices].all())


def _suspect_columns(frame: RawFrame, pixels: Array) -> list[int]:
    period, span = frame.layout.period, frame.white_level - frame.black_level
    # An odd step meets every channel of a line.
    light = pixels[:: len(pixels) // _CROSSINGS | 1].astype(np.float32) - np.float32(frame.black_level)
    # As in `sides`, the neighbour opposite replaces one beyond the border.
    padded = np.concatenate([light[:, period : 2 * period], light, light[:, -2 * period : -period]], axis=1)
    beside = np.minimum(padded[:, : -2 * period], padded[:, 2 * period :])
    dips = np.count_nonzero((beside > MIN_LIGHT * span) & (light < 2 * MAX_DEAD_SHARE * beside), axis=0)
    suspects = np.flatnonzero(dips >= _MIN_DIPS)
    return [int(x) for x in suspects[np.argsort(-dips[suspects], kind="stable")[:_MAX_LINES]]]
