"""Which exposure of a merged frame each pixel is demosaiced and judged in.

Beside a light that is thousands of times brighter, a method's slightest leak outweighs a shadow. So each pixel is
treated as in the longest exposure whose clipping would not have spoiled it, and is too dark if it is so in that one.
"""

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.defects import defects_in

MAX_SCALED_SAMPLE = 2.0
"""On a longer exposure's scale, samples are held to this. It leaves room, so that no smooth slope gets a bend."""


def exposure_indices(frame: RawFrame, region: Region, spoiled_levels: Floats) -> Bytes:
    """(h, w) indices into the ratios of a merged frame. Any region equals that part of the whole."""
    assert frame.merged is not None
    period = frame.layout.period
    around = region.grown(max(len(spoiled_levels), period)).intersection(frame.bounds)
    inner, samples = region.relative_to(around).slices, frame.normalized(around)
    rows, columns, stand_ins, _, _ = defects_in(frame, around)
    samples[rows, columns] = stand_ins
    s0 = _dimmest_s0(samples, period)[inner] / np.float32(MAX_SCALED_SAMPLE)
    levels, indices = np.append(spoiled_levels, np.float32(-np.inf)), np.zeros(s0.shape, np.uint8)
    for index, ratio in enumerate(frame.merged.ratios[1:], 1):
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
