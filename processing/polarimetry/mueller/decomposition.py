"""The decomposition of Lu and Chipman: the light meets a diattenuator, a retarder, and last a depolarizer."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import inline_kernel, kernel
from polarlab.processing.core.errors import InputError
from polarlab.processing.polarimetry.mueller.image import MuellerImage
from polarlab.processing.polarimetry.mueller.marks import MuellerMark, allowance, unphysical
from polarlab.processing.polarimetry.mueller.strips import STRIP_PX, in_strips

_POLARIZING, _DEPOLARIZED = int(MuellerMark.POLARIZING), int(MuellerMark.DEPOLARIZED)
_NO_AXIS, _DARK = int(MuellerMark.NO_AXIS), int(MuellerMark.DARK)
_OF_MATRIX = 0xFF
_MAX_STEPS = 12


class Quantity(NamedTuple):
    title: str
    unit: str
    spoiled_by: int
    """The marks under which it is not to be read."""
    period_deg: float = 0.0


QUANTITIES = {
    "diattenuation": Quantity("Diattenuation", "", _OF_MATRIX),
    "retardance_deg": Quantity("Retardance", "°", _OF_MATRIX | _POLARIZING | _DEPOLARIZED),
    "axis_deg": Quantity("Fast axis", "°", _OF_MATRIX | _POLARIZING | _DEPOLARIZED | _NO_AXIS, 180),
    "depolarization": Quantity("Depolarization", "", _OF_MATRIX | _POLARIZING),
}


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Each is shaped like the matrices without their last two axes, and is finite."""

    diattenuation: Floats
    retardance_deg: Floats
    """From 0 to 180, linear and circular together. A rotation by 10° counts as 20°."""
    axis_deg: Floats
    """Of the retarder's fast state, counted as AoP is."""
    depolarization: Floats
    """1 less the mean of the depolarizer's three factors."""
    marks: Array
    """`MuellerMark` bits, as 16-bit integers."""

    def is_valid(self, name: str) -> Array:
        return np.asarray(self.marks & QUANTITIES[name].spoiled_by == 0)

    def masked(self, name: str) -> Floats:
        """NaN where it is not valid."""
        return np.asarray(np.where(self.is_valid(name), getattr(self, name), np.float32("nan")))


def decompose(matrices: MuellerImage | Array, noise: Array | float = 0.0) -> Decomposition:
    """Of an image, or of (..., 4, 4) matrices whose normalized elements have the given noise."""
    validity = None
    if isinstance(matrices, MuellerImage):
        noise, validity, matrices = matrices.noise, matrices.validity, matrices.mueller
    matrices = np.ascontiguousarray(matrices, np.float32)
    if matrices.shape[-2:] != (4, 4):
        raise InputError(f"Mueller matrices are shaped (..., 4, 4), not {matrices.shape}.")
    shape, flat = matrices.shape[:-2], matrices.reshape(-1, 4, 4)
    deviations = np.broadcast_to(np.asarray(noise, np.float32), shape).ravel()
    marks = (unphysical(flat, deviations) if validity is None else validity.ravel()).astype(np.uint16)
    values = np.zeros((len(flat), len(QUANTITIES)), np.float32)
    in_strips(lambda at: _decompose(flat[at], allowance(deviations[at]), values[at], marks[at]), len(flat), STRIP_PX)
    diattenuation, retardance, axis, depolarization = (each.reshape(shape) for each in values.T)
    return Decomposition(diattenuation, retardance, axis, depolarization, marks.reshape(shape))


@kernel
def _decompose(matrices: Floats, allowed: Floats, values: Floats, marks: Array) -> None:
    rest, turn, cofactors = np.empty((3, 3)), np.empty((3, 3)), np.empty((3, 3))
    for n in range(len(matrices)):
        m, total = matrices[n], 0.0
        for i in range(4):
            for j in range(4):
                total += m[i, j]
        if not (m[0, 0] > 0 and math.isfinite(total)):
            marks[n] |= _DARK
            continue
        scale = 1 / np.float64(m[0, 0])
        d = m[0, 1] * scale, m[0, 2] * scale, m[0, 3] * scale
        strength = math.sqrt(d[0] ** 2 + d[1] ** 2 + d[2] ** 2)
        values[n, 0] = min(strength, 1.0)
        if strength > 1 - allowed[n]:
            marks[n] |= _POLARIZING
            continue
        # The lower right of M times the diattenuator's inverse.
        root = math.sqrt(1 - strength**2)
        for i in range(3):
            along = (m[i + 1, 1] * d[0] + m[i + 1, 2] * d[1] + m[i + 1, 3] * d[2]) / (1 + root) - m[i + 1, 0]
            for j in range(3):
                rest[i, j] = (m[i + 1, j + 1] * root + along * d[j]) * scale / root**2
                turn[i, j] = rest[i, j] + 1e-7 * (i == j)
        weakest = _nearest_rotation(turn, cofactors)
        kept = 0.0
        for i in range(3):
            for j in range(3):
                kept += rest[i, j] * turn[i, j]
        values[n, 3] = max(1 - abs(kept) / 3, 0.0)
        values[n, 1], values[n, 2], linear_sine = _retarder(turn)
        doubt = allowed[n] / root
        if weakest < doubt:
            marks[n] |= _DEPOLARIZED
        elif linear_sine * weakest < doubt:
            marks[n] |= _NO_AXIS


@inline_kernel
def _nearest_rotation(turn: Array, cofactors: Array) -> float:
    """In place, by Newton's iteration for the polar factor. Returns about the smallest singular value that it had."""
    weakest, sign = 0.0, 1.0
    for step in range(_MAX_STEPS):
        size = inverse_size = 0.0
        for i, a, b in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            for j, c, d in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
                cofactors[i, j] = turn[a, c] * turn[b, d] - turn[a, d] * turn[b, c]
                size, inverse_size = size + turn[i, j] ** 2, inverse_size + cofactors[i, j] ** 2
        volume = turn[0, 0] * cofactors[0, 0] + turn[0, 1] * cofactors[0, 1] + turn[0, 2] * cofactors[0, 2]
        if volume == 0:
            return 0.0
        if step == 0:
            weakest = abs(volume) / math.sqrt(inverse_size)
        # A depolarizer that mirrors takes the sign, so that the retarder is a rotation.
        sign, balance = math.copysign(1.0, volume), math.sqrt(math.sqrt(inverse_size / size) / abs(volume))
        for i in range(3):
            for j in range(3):
                turn[i, j] = sign * (balance * turn[i, j] + cofactors[i, j] * (1 / (balance * volume))) / 2
        if size * inverse_size < 9.00001 * volume**2:
            break
    return weakest


@inline_kernel
def _retarder(turn: Array) -> tuple[float, float, float]:
    """The retardance and the fast axis in degrees, and the linear part of the retardance's sine."""
    a, b, c = (turn[1, 2] - turn[2, 1]) / 2, (turn[2, 0] - turn[0, 2]) / 2, (turn[0, 1] - turn[1, 0]) / 2
    cos, linear_sine = (turn[0, 0] + turn[1, 1] + turn[2, 2] - 1) / 2, math.sqrt(a * a + b * b)
    retardance = math.degrees(math.atan2(math.sqrt(a * a + b * b + c * c), cos))
    if cos < 0:
        # Towards half a wave the sine vanishes, and the symmetric part gives the direction better.
        line = math.atan2(turn[0, 1] + turn[1, 0], turn[0, 0] - turn[1, 1]) / 2
        side = math.copysign(1.0, a * math.cos(line) + b * math.sin(line))
        a, b = side * math.cos(line), side * math.sin(line)
    axis = math.degrees(math.atan2(b, a)) / 2
    return retardance, axis + 180 if axis < -1e-4 else abs(axis), linear_sine
