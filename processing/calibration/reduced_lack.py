"""Making good the angle and efficiency errors in a picture that is already reduced.

What a sample lacks is linear in S1 and S2. A screen pixel's channel therefore lacks its samples' mean weights times
its own S1 and S2, but for how far both vary within it. That remainder averages out as the weights' scatter does.
"""

import numpy as np

from polarlab.processing.calibration.correcting import WEIGHT_STEP
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.region import Region
from polarlab.processing.images.quick.reduction import feed_samples, reduce_mosaic

MAX_SCATTER = 0.006
"""Of the mean weights, from one screen pixel to the next."""

_MIN_STEP_PX = 6
"""In a finer picture, reading the mean weights takes as long as correcting the samples."""

_ZERO = 1 << 15


def reduced_weights(
    weights: Array, layout: Layout, place: Region, region: Region, width: int, height: int
) -> Floats | None:
    """(2, 4, C, h, w) for a region of the frame at `place`, or None where the samples must be corrected one by one."""
    if not weights.size or min(width, height) < 2 or region.area < _MIN_STEP_PX**2 * width * height:
        return None
    means = np.empty((2, 4, layout.colours, height, width), np.float32)
    for axis, mean in zip(weights, means, strict=True):
        # As a camera's counts, for which the reduction is compiled already.
        counts = axis[place.slices].view(np.uint16) ^ np.uint16(_ZERO)
        frame = RawFrame(counts, layout, white_level=_ZERO + 1 / WEIGHT_STEP, black_level=float(_ZERO))
        mean[:] = reduce_mosaic(frame, region, width, height, feed_samples, None).channels.reshape(mean.shape)
    variances = (np.square(np.diff(means, axis=axis)).mean(axis=(1, 3, 4)).sum(axis=0) / 2 for axis in (3, 4))
    return means if max(each.max() for each in variances) <= MAX_SCATTER**2 else None


def add_reduced_lack(weights: Floats, channels: Floats) -> None:
    s1, s2 = channels[0] - channels[2], channels[1] - channels[3]
    for channel, w1, w2 in zip(channels, *weights, strict=True):
        channel += w1 * s1
        channel += w2 * s2
