"""The depth that samples most likely have. It is offered to the user, and never taken unasked."""

import numpy as np

from polarlab.processing.core.arrays import Array

_DEPTHS = (8, 10, 12, 14, 16)
_MAX_FLOAT_FRACTION = 2.0
_MIN_PLATEAU_SAMPLES = 8
# With this many different values, low bits that are all zero are no coincidence.
_MIN_LEVELS = 16


def likely_bits(pixels: Array) -> int | None:
    """None for floats from 0 to 1, and for dim samples, which fit any depth."""
    if pixels.dtype == np.uint8:
        return 8
    if pixels.dtype.kind not in "uif" or not pixels.size:
        return None
    brightest = float(pixels.max())
    if not _MAX_FLOAT_FRACTION < brightest < 2**16:
        return None
    fitting = next(bits for bits in _DEPTHS if brightest < 2**bits)
    if brightest >= 2**fitting - 2 and np.count_nonzero(pixels == brightest) >= _MIN_PLATEAU_SAMPLES:
        return fitting
    padding = _padding_bits(pixels) if pixels.dtype == np.uint16 else 0
    # Two empty bits under a low top are a coarser depth within 12 or 14 bits.
    if padding > 2 or (padding and fitting == 16):
        return 16 - padding
    return fitting if fitting >= 12 else None


def _padding_bits(pixels: Array) -> int:
    used = int(np.bitwise_or.reduce(pixels, axis=None))
    padding = next((count for count in (8, 6, 4, 2) if used % 2**count == 0), 0)
    if not padding:
        return 0
    codes = np.flatnonzero(np.bincount(pixels.ravel() >> padding))
    return padding if len(codes) >= _MIN_LEVELS or np.count_nonzero(np.diff(codes) == 1) >= 2 else 0
