"""Neutral highlights. White balance would turn a glint pink, since the sensor's green fills up first."""

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import kernel

_FIRST_DOUBT, _FULL = 0.7, 0.95
"""The brightest angle of a colour. Interpolation dilutes a saturated sample, so the doubt begins well below white."""


@kernel
def mended_highlights(values: Floats, channels: Floats, places: Array, gains: Floats) -> Floats:
    """(3, len(places)): the (3, n) values at the places that are marked as clipped, given the (4, 3, n) channels.

    A full colour says only that there was at least so much. It rises to the lesser of the other two, once balanced,
    which whitens a white glint, and leaves skin and a red lamp as they are. Where all are full, all become equal.
    """
    mended, balanced = np.empty((3, len(places)), np.float32), np.empty(3, np.float32)
    for k, i in enumerate(places):
        all_full = 1.0
        for c in range(3):
            peak = max(channels[0, c, i], channels[1, c, i], channels[2, c, i], channels[3, c, i])
            fullness = min(max((peak - _FIRST_DOUBT) / (_FULL - _FIRST_DOUBT), 0), 1)
            own, lesser = values[c, i] * gains[c], min(values[c - 1, i] * gains[c - 1], values[c - 2, i] * gains[c - 2])
            balanced[c], all_full = own + fullness * max(lesser - own, 0), min(all_full, fullness)
        brightest = max(balanced[0], balanced[1], balanced[2])
        for c in range(3):
            mended[c, k] = (balanced[c] + all_full * (brightest - balanced[c])) / gains[c]
    return mended
