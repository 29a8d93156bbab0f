"""Which exposure of a merged frame each pixel is demosaiced and judged in.

Beside a light that is thousands of times brighter, a method's slightest leak outweighs a shadow. So each pixel is
treated as in the longest exposure whose clipping would not have spoiled it, and is too dark if it is so in that one.
"""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.defects import defects_in

MAX_SCALED_SAMPLE = 2.0
"""On a longer exposure's scale, samples are held to this. It leaves room, so that no smooth slope gets a bend."""

_STEPS_BETWEEN = (2, 4)


class ExposureScales(NamedTuple):
    """Each (h, w): by how much a pixel is brightened first."""

    judging: Floats
    """A weak colour has samples from a longer exposure than the strongest allows, so stops between exposures count."""
    solving: Floats
    """An exposure's own, which is less work, unless only a stop between keeps a brighter neighbour off the pixel."""


def exposure_scales(frame: RawFrame, region: Region, spoiled_levels: Floats) -> ExposureScales:
    """Any region equals that part of the whole."""
    period, ratios = frame.layout.period, frame.exposure_ratios
    around = region.grown(max(len(spoiled_levels), period)).intersection(frame.bounds)
    inner, samples = region.relative_to(around).slices, frame.normalized(around)
    rows, columns, stand_ins, _, _ = defects_in(frame, around)
    samples[rows, columns] = stand_ins
    s0 = _dimmest_s0(samples, period)[inner] / np.float32(MAX_SCALED_SAMPLE)
    levels = np.append(spoiled_levels, np.float32(-np.inf))

    def unspoiled(scale: float) -> Array:
        is_held = (samples < np.float32(1 / scale)).view(np.uint8)
        if is_held.all() or not is_held.any():
            return np.full(s0.shape, bool(is_held.flat[0]))
        distances = np.asarray(cv2.distanceTransform(is_held, cv2.DIST_C, 3, dstType=cv2.CV_32F))[inner]
        return np.asarray(s0 * np.float32(scale) >= levels[np.minimum(distances, len(levels) - 1).astype(np.intp)])

    judging, solving = np.ones(s0.shape, np.float32), np.ones(s0.shape, np.float32)
    suits_low = np.ones(s0.shape, np.bool_)
    for low, high in pairwise(ratios):
        for scale in (low * step for step in _STEPS_BETWEEN if low * step < 0.8 * high):
            suits = unspoiled(scale)
            judging[suits] = solving[suits & ~suits_low] = scale
        suits_low = unspoiled(high)
        judging[suits_low] = solving[suits_low] = high
    return ExposureScales(judging, solving)


def _dimmest_s0(samples: Floats, period: int) -> Array:
    """Of the 2×2 squares around each pixel, which take in every colour."""
    padded = np.pad(samples, ((0, 1), (0, 1)), "reflect")
    rows = padded[:-1] + padded[1:]
    return np.asarray(cv2.erode((rows[:, :-1] + rows[:, 1:]) / 2, np.ones((period + 1,) * 2, np.uint8)))
