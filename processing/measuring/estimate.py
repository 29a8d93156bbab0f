"""What every way of measuring hands on: mean Stokes values, and how far off they may be."""

from typing import NamedTuple

import numpy as np

from polarlab.processing.core.arrays import Array

TO_STOKES = np.array([[0.5, 0.5, 0.5, 0.5], [1, 0, -1, 0], [0, 1, 0, -1]])
TO_EXCESS = np.array([1.0, -1, 1, -1])
"""I0 + I90 and I45 + I135 are the same light, so their difference is zero for any scene."""
PLANE = (-2, -1)


class Estimate(NamedTuple):
    """Of N areas in C colours. Arrays are (N, C), or begin so."""

    stokes: Array
    covariance: Array
    """Of the errors that are left to chance."""
    freedom: Array
    cells: Array
    clipped_cells: Array
    marks: Array
    allowance: Array
    """More covariance, for errors that the data suggest and that may well be absent."""
    imbalance: Array
    """The excess as a share of S0 where the allowance counts it, and else 0."""
    circular: Array | None = None
    """(N, C, 3), where S3 was measured: its mean, its variance by chance, and its allowance."""


def outer(vectors: Array) -> Array:
    return np.asarray(vectors[..., :, None] * vectors[..., None, :])


def ratio(numerator: Array, denominator: Array) -> Array:
    """0 where there is nothing to divide by."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.inf))


def covariance_of_angles(variances: Array) -> Array:
    """From (..., 4) variances of independent errors in the four angles."""
    return np.asarray(np.einsum("sa,...a,ta->...st", TO_STOKES, variances, TO_STOKES))


def unexplained(seen: Array, variance: Array, tolerance: Array | float = 0) -> Array:
    """Of a value that should be 0: the variance whose 95% interval spans all beyond chance and a tolerance."""
    beyond = np.sqrt(np.maximum(seen**2 - 16 * variance, 0)) - np.abs(tolerance)
    return np.asarray(np.maximum(beyond / 2, 0) ** 2)


def polarized_part(stokes: Array) -> Array:
    """(..., 2, 3): turns errors of Stokes values into those of S1/S0 and S2/S0, times S0."""
    return np.asarray(np.eye(3)[1:] - ratio(stokes[..., 1:], stokes[..., :1]).clip(-1, 1)[..., None] * [1, 0, 0])
