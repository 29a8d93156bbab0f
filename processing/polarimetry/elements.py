"""Mueller matrices of ideal elements. Angles count as AoP does, and arrays of them give (..., 4, 4)."""

import numpy as np

from polarlab.processing.core.arrays import Array


def polarizer(angle_deg: Array | float) -> Array:
    doubled = 2 * np.radians(np.asarray(angle_deg, np.float64))
    passed = np.stack([np.ones_like(doubled), np.cos(doubled), np.sin(doubled), np.zeros_like(doubled)], -1)
    return np.asarray(passed[..., :, None] * passed[..., None, :] / 2)


def retarder(retardance_deg: Array | float, axis_deg: Array | float) -> Array:
    """With its fast axis at 0°, S2 becomes S2·cos δ + S3·sin δ, and S3 becomes S3·cos δ − S2·sin δ."""
    delay, axis = np.radians(np.array(np.broadcast_arrays(retardance_deg, axis_deg), np.float64))
    c, s, cos, sin = np.cos(2 * axis), np.sin(2 * axis), np.cos(delay), np.sin(delay)
    zero, one = np.zeros_like(c), np.ones_like(c)
    rows = (
        (one, zero, zero, zero),
        (zero, c * c + s * s * cos, c * s * (1 - cos), -s * sin),
        (zero, c * s * (1 - cos), s * s + c * c * cos, c * sin),
        (zero, s * sin, -c * sin, cos),
    )
    return np.stack([np.stack(row, -1) for row in rows], -2)
