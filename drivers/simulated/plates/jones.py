"""Mueller matrices, derived from what each element does to the electric field.

The reductions write theirs down directly, so a slip in either place shows as a disagreement. A field is the real part
of (Ex, Ey)·exp(−iωt), with x right and y up as the camera sees them. Angles and retardances broadcast.
"""

import numpy as np

from polarlab.processing.core.arrays import Array

# Stokes value k is E†·σk·E. The field (1, −i) runs from right to down, which is clockwise, and has S3 > 0.
_SIGMAS = np.array([[[1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]], [[0, 1j], [-1j, 0]]])
_TO_STOKES = _SIGMAS.transpose(0, 2, 1).reshape(4, 4)


def retarder(retardance_deg: Array | float, fast_axis_deg: Array | float) -> Array:
    """The field across the fast axis arrives late."""
    return _mueller(_linear(1.0, np.exp(1j * np.radians(retardance_deg)), fast_axis_deg))


def polarizer(axis_deg: Array | float, leak: Array | float = 0.0) -> Array:
    """`leak` is the share that it passes of crossed light."""
    return _mueller(_linear(1.0, np.sqrt(leak), axis_deg))


def optical_rotator(turn_deg: Array | float) -> Array:
    """It adds `turn_deg` to AoP."""
    cosine, sine = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    return _mueller(_matrix(cosine, -sine, sine, cosine))


def ellipse(aop_deg: Array | float, ellipticity_deg: Array | float, dop: Array | float = 1.0) -> Array:
    """(..., 4): Stokes values whose S0 is 1. An ellipticity of 45° is right-handed circular light."""
    aop_rad, ellipticity_rad = np.broadcast_arrays(np.radians(aop_deg), np.radians(ellipticity_deg))
    major, minor = np.cos(ellipticity_rad), -1j * np.sin(ellipticity_rad)
    cosine, sine = np.cos(aop_rad), np.sin(aop_rad)
    field = np.stack([major * cosine - minor * sine, major * sine + minor * cosine], -1)
    polarized = np.einsum("...i,kij,...j->...k", field.conj(), _SIGMAS, field).real
    share = np.asarray(dop)[..., None]
    stokes: Array = share * polarized + (1 - share) * np.eye(4)[0]
    return stokes


def _linear(along: complex, across: Array | complex, axis_deg: Array | float) -> Array:
    cosine, sine = np.cos(np.radians(axis_deg)), np.sin(np.radians(axis_deg))
    mixed = (along - across) * cosine * sine
    return _matrix(along * cosine**2 + across * sine**2, mixed, mixed, along * sine**2 + across * cosine**2)


def _matrix(*elements: Array) -> Array:
    rows = np.stack(np.broadcast_arrays(*elements), -1)
    return rows.reshape(*rows.shape[:-1], 2, 2)


def _mueller(jones: Array) -> Array:
    coherence = jones[..., :, None, :, None] * jones.conj()[..., None, :, None, :]
    both_sides = np.kron(_TO_STOKES, _TO_STOKES.conj() / 2)
    mueller: Array = (coherence.reshape(-1, 16) @ both_sides.T).real.reshape(*jones.shape[:-2], 4, 4)
    return mueller
