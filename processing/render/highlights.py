"""Neutral highlights. White balance would turn a glint pink, since the sensor's green fills up first."""

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import kernel

_FIRST_DOUBT, _FULL = 0.5, 0.9
"""The brightest angle of a colour. Interpolation dilutes a saturated sample, so the doubt begins well below white."""


@kernel
def mended_highlights(values: Floats, channels: Floats, places: Array, gains: Floats) -> Floats:
    """(3, len(places)): the (3, n) values at the places that are marked as clipped, given the (4, 3, n) channels.

    A full colour says only that there was at least so much, and rises to the brightest balanced one. So a white
    glint turns white, while a red lamp, whose full colour is its brightest already, stays red.
    """
    mended = np.empty((3, len(places)), np.float32)
    for k, i in enumerate(places):
        brightest = max(values[0, i] * gains[0], values[1, i] * gains[1], values[2, i] * gains[2])
        for c in range(3):
            peak = max(channels[0, c, i], channels[1, c, i], channels[2, c, i], channels[3, c, i])
            fullness = min(max((peak - _FIRST_DOUBT) / (_FULL - _FIRST_DOUBT), 0), 1)
            mended[c, k] = values[c, i] + fullness * (brightest / gains[c] - values[c, i])
    return mended
