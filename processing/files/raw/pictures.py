"""What PNG and TIFF share as pictures: alpha, and the gamma that a colour profile states."""

import struct

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.storage.decoding import Gamma

_HEADER_BYTES = 128
_MAX_TAGS = 100


def without_named_alpha(planes: Array) -> Array:
    """Writers also call a fourth angle or frame alpha. True alpha lies over grey, or is mostly clear or opaque."""
    if planes.shape[2] not in (2, 4):
        return planes
    colours, alpha = planes[..., :-1], planes[..., -1]
    is_mask = np.mean((alpha == alpha.min()) | (alpha == alpha.max())) > 0.5
    return colours if is_mask or (colours == colours[..., :1]).all() else planes


def gamma_of_profile(profile: bytes) -> Gamma | None:
    """By its curve for grey or green. None if it has none, or cannot be read."""
    try:
        (count,) = struct.unpack_from(">I", profile, _HEADER_BYTES)
        for index in range(min(count, _MAX_TAGS)):
            name, start, length = struct.unpack_from(">4sII", profile, _HEADER_BYTES + 4 + 12 * index)
            if name in (b"kTRC", b"gTRC"):
                return _gamma_of_curve(profile[start : start + length])
    except (struct.error, ValueError, ZeroDivisionError):
        pass
    return None


def _gamma_of_curve(curve: bytes) -> Gamma | None:
    if curve.startswith(b"para"):
        kind, exponent = struct.unpack_from(">H2xi", curve, 8)
        return "srgb" if kind >= 3 and abs(exponent / 2**16 - 2.4) < 0.01 else 2**16 / int(exponent)
    (count,) = struct.unpack_from(">I", curve, 8)
    table = np.frombuffer(curve, ">u2", count, 12)
    if count < 2:
        return 256 / int(table[0]) if count else None
    dim, middle = np.interp([0.1, 0.5], np.linspace(0, 1, count), table / 65535)
    if abs(dim - 0.0100) < 0.001 and abs(middle - 0.2140) < 0.002:
        return "srgb"
    return float(np.log(0.5) / np.log(middle)) if 0 < middle < 1 else None
