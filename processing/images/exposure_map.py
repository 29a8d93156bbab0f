"""Which exposure of a merged frame each pixel is demosaiced and judged in.

Beside a light that is thousands of times brighter, a method's slightest leak outweighs a shadow. So each pixel is
treated as in the longest exposure whose clipping would not have spoiled it, and is too dark if it is so in that one.
"""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.defects import defects_in

MAX_SCALED_SAMPLE = 2.0
"""On a longer exposure's scale, samples are held to this. It leaves room, so that no smooth slope gets a bend."""

_STEPS_BETWEEN = (2, 4)


def judging_scales(frame: RawFrame, region: Region, spoiled_levels: Floats) -> Floats:
    """(h, w): by how much each pixel of a merged frame is brightened before it is judged too dark.

    A weak colour has samples from a longer exposure than the one that the strongest allows, so stops between count.
    """
    ratios = frame.exposure_ratios
    between = (low * step for low, high in pairwise(ratios) for step in _STEPS_BETWEEN if low * step < 0.8 * high)
    scales = sorted((*ratios, *between))
    return np.array(scales, np.float32)[exposure_indices(frame, region, spoiled_levels, scales)]


def exposure_indices(frame: RawFrame, region: Region, spoiled_levels: Floats, ratios: Sequence[float]) -> Bytes:
    """(h, w) indices into rising `ratios`, which begin with 1. Any region equals that part of the whole."""
    period = frame.layout.period
    around = region.grown(max(len(spoiled_levels), period)).intersection(frame.bounds)
    inner, samples = region.relative_to(around).slices, frame.normalized(around)
    rows, columns, stand_ins, _, _ = defects_in(frame, around)
    samples[rows, columns] = stand_ins
    s0 = _dimmest_s0(samples, period)[inner] / np.float32(MAX_SCALED_SAMPLE)
    levels, indices = np.append(spoiled_levels, np.float32(-np.inf)), np.zeros(s0.shape, np.uint8)
    for index, ratio in enumerate(ratios[1:], 1):
        is_held = (samples < np.float32(1 / ratio)).view(np.uint8)
        if is_held.all():
            indices[:] = index
        elif is_held.any():
            distances = np.asarray(cv2.distanceTransform(is_held, cv2.DIST_C, 3, dstType=cv2.CV_32F))[inner]
            indices[s0 * np.float32(ratio) >= levels[np.minimum(distances, len(levels) - 1).astype(np.intp)]] = index
    return indices


def _dimmest_s0(samples: Floats, period: int) -> Array:
    """Of the 2×2 squares around each pixel, which take in every colour."""
    padded = np.pad(samples, ((0, 1), (0, 1)), "reflect")
    rows = padded[:-1] + padded[1:]
    return np.asarray(cv2.erode((rows[:, :-1] + rows[:, 1:]) / 2, np.ones((period + 1,) * 2, np.uint8)))
