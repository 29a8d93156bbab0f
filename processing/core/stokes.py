"""Stokes values, DoLP and AoP, as `conventions` defines them."""

import math

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import inline_kernel, kernel
from polarlab.processing.core.simd import multiply_add

_F = np.float32

MIN_HANDED_SHARE = 0.05
"""Of S3 in S0. Below it, the sign at one pixel would be that of its noise."""

# Half the arctangent in degrees on 0..1, as an odd polynomial with the highest power first; good to 1e-5°.
HALF_ARCTAN_DEG = tuple(
    _F(90 / math.pi * term)
    for term in (
        -0.0040540580,
        0.0218612288,
        -0.0559098861,
        0.0964200441,
        -0.1390853351,
        0.1994653599,
        -0.3332985605,
        0.9999993329,
    )
)


def stokes(channels: Array) -> tuple[Array, Array, Array]:
    """S0, S1 and S2, each (..., C), of channels (..., 4, C)."""
    i0, i45, i90, i135 = np.moveaxis(channels, -2, 0)
    return ((i0 + i90) + (i45 + i135)) / 2, i0 - i90, i45 - i135


def dolp_and_aop(s0: Array, s1: Array, s2: Array) -> tuple[Floats, Floats]:
    """DoLP within 0..1 and AoP in degrees within [0, 180), in the shape of the Stokes values."""
    dolp, aop_deg = np.empty(np.shape(s0), _F), np.empty(np.shape(s0), _F)
    s0, s1, s2 = (np.array(values, _F, order="C").reshape(-1) for values in (s0, s1, s2))
    fill_dolp_and_aop(s0, s1, s2, dolp.reshape(-1), aop_deg.reshape(-1))
    return dolp, aop_deg


def exact_dolp_and_aop(s0: Array, s1: Array, s2: Array) -> tuple[Array, Array]:
    """The plain definition of `dolp_and_aop`, in the values' own precision. This DoLP is not limited to 0..1."""
    dolp = np.hypot(s1, s2) / np.where(s0 == 0, np.inf, s0)
    return dolp, np.degrees(np.arctan2(s2, s1)) / 2 % 180


def dop_of(s0: Array, s1: Array, s2: Array, s3: Array) -> Floats:
    """Within 0..1, and 0 where S0 is not positive."""
    return np.asarray(np.minimum(np.hypot(np.hypot(s1, s2), s3) / np.where(s0 > 0, s0, np.inf), 1), _F)


def ellipticity_deg_of(s1: Array, s2: Array, s3: Array) -> Floats:
    return np.asarray(np.degrees(np.arctan2(s3, np.hypot(s1, s2))) / 2, _F)


def handedness_of(s0: Array, s3: Array) -> Floats:
    """+1 for right, −1 for left, and 0 for neither."""
    return np.asarray(np.where((np.abs(s3) >= MIN_HANDED_SHARE * s0) & (s0 > 0), np.sign(s3), 0), _F)


def intensity_behind_polarizer(s0: Array, s1: Array, s2: Array, angle_deg: Array | float) -> Array:
    """Malus's law for an ideal analyser. The arguments broadcast."""
    doubled_rad = 2 * np.radians(angle_deg)
    intensity: Array = (s0 + s1 * np.cos(doubled_rad) + s2 * np.sin(doubled_rad)) / 2
    return intensity


@inline_kernel
def dolp_of(s0: _F, s1: _F, s2: _F) -> _F:
    # Dividing before squaring keeps very dim and very bright floats within range.
    q, u = s1 / s0, s2 / s0
    return min(np.sqrt(multiply_add(q, q, u * u)), _F(1)) if s0 > 0 else _F(0)


@inline_kernel
def aop_deg_of(s1: _F, s2: _F) -> _F:
    """Half of atan2, without branches or library calls, so that loops over it vectorize."""
    along, across = np.abs(s1), np.abs(s2)
    larger = max(along, across)
    ratio = min(along, across) / larger if larger > 0 else _F(0)
    square, series = ratio * ratio, _F(0)
    for term in HALF_ARCTAN_DEG:
        series = multiply_add(series, square, term)
    angle = series * ratio
    angle = _F(45) - angle if across > along else angle
    angle = _F(90) - angle if s1 < 0 else angle
    angle = _F(180) - angle if s2 < 0 else angle
    return angle if angle < 180 else _F(0)


@kernel
def fill_dolp_and_aop(s0: Floats, s1: Floats, s2: Floats, dolp: Floats, aop_deg: Floats) -> None:
    """All five arrays are flat and of one length."""
    for i in range(s0.size):
        dolp[i], aop_deg[i] = dolp_of(s0[i], s1[i], s2[i]), aop_deg_of(s1[i], s2[i])
