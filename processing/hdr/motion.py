"""Where two exposures disagree by more than their noise, because something moved or the light changed."""

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.filters import grown
from polarlab.processing.hdr.pairs import FADE_END
from polarlab.processing.noise import NoiseLevel

_NEAR_PX, _WIDE_PX = 5, 15
MOTION_REACH_PX = _WIDE_PX // 2 + 1
"""No sample further off has a say."""

# As a share of the level: what a sound sensor's two exposures may differ by.
_TOLERANCE = 0.01
# In deviations. Noise alone passes each limit less than once in a million, also if it is a fifth more than was thought.
_MAX_NEAR_SQUARE, _MAX_NEAR_MEAN, _MAX_WIDE_MEAN = 4.2, 1.7, 0.5
# One sample alone, such as a stuck one, is no motion.
_MAX_MISS, _MAX_WIDE_MISS = 7.0, 2.5
_F = np.float32


def has_moved(short: Floats, long: Floats, ratio: float, ceiling: float, noise: NoiseLevel) -> Array:
    """(h, w) booleans. Both exposures have black at 0."""
    top = _F(FADE_END * ceiling)
    expected = np.minimum(long, top) * _F(1 / ratio)
    misses = short - expected
    # A sample near the ceiling says only that there was at least so much.
    np.minimum(misses, 0, out=misses, where=long >= top)
    level = np.maximum(expected, 0)
    variance = level * (_F(noise.shot**2 * (1 + 1 / ratio)) + _F(_TOLERANCE**2) * level)
    # In the dark, counts of a few electrons have longer tails than their variance says.
    variance += _F(noise.dark**2 * (1 + ratio**-2) + (2 * noise.shot**2) ** 2 + 1e-14)
    misses /= np.sqrt(variance)
    misses.clip(-_MAX_MISS, _MAX_MISS, out=misses)
    moved = _means(misses * misses, _NEAR_PX) > _MAX_NEAR_SQUARE
    moved |= np.abs(_means(misses, _NEAR_PX)) > _MAX_NEAR_MEAN
    # Near black, noise that is cut off and codes that are rounded down shift whole areas.
    misses *= level > _F(4 * noise.dark)
    moved |= np.abs(_means(misses.clip(-_MAX_WIDE_MISS, _MAX_WIDE_MISS), _WIDE_PX)) > _MAX_WIDE_MEAN
    return grown(moved)


def _means(values: Floats, side: int) -> Array:
    """Nothing lies beyond the border, since a mirrored sample would count twice."""
    return np.asarray(cv2.blur(values, (side, side), borderType=cv2.BORDER_CONSTANT))
