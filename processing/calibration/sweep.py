"""Each pixel's gain, efficiency and angle, from a Malus curve fitted as a polarizer turns."""

import cmath
import math

import numpy as np

from polarlab.processing.arrays import Array
from polarlab.processing.calibration.channels import divide_by_colour, local_mean, polarization, sites
from polarlab.processing.calibration.fitting import SURROUNDINGS_SIDE, is_unsound, light_of, require_few
from polarlab.processing.calibration.model import Calibration
from polarlab.processing.errors import InputError
from polarlab.processing.frames import RawFrame

_LEAST_DOLP = 0.5
_LEAST_COVERAGE = 0.3
_MOST_DISAGREEMENT_DEG = 3.0
_MOST_ANGLE_ERROR_DEG = 15.0


class Sweep:
    """Keeps five sums a pixel, however many frames are added.

    Each frame is scaled by its own mean of each colour, so a drifting or partly polarized lamp does no harm. Angles
    count from the mean axis of the sensor's analysers, so the rotator's zero and direction do not matter.

    That scaling also hides any gain that all pixels of one angle share. Six or more known angles recover it. By hand
    it cannot be told from a polarized lamp, and the four angles are taken to be equally sensitive on average.
    """

    def __init__(self, base: Calibration | None = None) -> None:
        self._base = base
        self._sums: Array | None = None
        self._clipped: Array = np.zeros((), bool)
        self._normal = np.zeros((3, 3))
        self._by_hand = False
        self._means: list[Array] = []
        self.angles_deg: list[float] = []
        self.measured_deg: list[float] = []
        """The AoP that the sensor saw in each frame."""

    def add(self, frame: RawFrame, angle_deg: float | None = None) -> float:
        """Add a frame, or a mean of frames, and return its measured AoP. A refused frame leaves the sweep as it was.

        Without `angle_deg`, the measured AoP stands in for it.
        """
        if not frame.layout.is_polarized:
            raise InputError("A plain mono sensor measures no polarization. Take only darks and a flat field.")
        if angle_deg is not None and not math.isfinite(angle_deg):
            raise InputError(f"The polarizer's angle is {angle_deg}. Give it in degrees.")
        if self.angles_deg and self._by_hand != (angle_deg is None):
            raise InputError("Only some frames of the sweep have an angle. Give one for all of them, or for none.")
        base = self._base or Calibration.blank(frame)
        light, clipped, means = light_of(frame, base)
        seen = polarization(means)
        if abs(seen) < _LEAST_DOLP:
            raise InputError(f"The light's DoLP is only {abs(seen):.2f}. Fill the view with the polarizer.")
        measured_deg = math.degrees(cmath.phase(seen)) / 2 % 180
        self._base, self._by_hand = base, angle_deg is None
        self.measured_deg.append(measured_deg)
        self.angles_deg.append(measured_deg if angle_deg is None else float(angle_deg))
        doubled = math.radians(2 * self.angles_deg[-1])
        basis = np.array([1, math.cos(doubled), math.sin(doubled)])
        divide_by_colour(light, frame.layout, means.mean(axis=0))
        if self._sums is None:
            self._sums = np.zeros((5, *light.shape), np.float32)
        for total, factor in zip(self._sums, (*basis, math.cos(2 * doubled), math.sin(2 * doubled)), strict=True):
            total += light * np.float32(factor)
        self._means.append(means / means.mean(axis=0))
        self._normal += np.outer(basis, basis)
        self._clipped = self._clipped | clipped
        return measured_deg

    @property
    def coverage(self) -> float:
        """How well the angles fix a Malus curve: 1 when spread evenly over half a turn, 0 with fewer than three."""
        return max(2 * float(np.linalg.eigvalsh(self._normal)[0]) / max(len(self.angles_deg), 1), 0.0)

    @property
    def can_fit(self) -> bool:
        return self.coverage >= _LEAST_COVERAGE

    def fit(self, polarizer_dolp: float = 1.0) -> Calibration:
        """The base with the sweep added. `polarizer_dolp` is (r − 1) / (r + 1) for an extinction ratio of r."""
        base = self._base
        if base is None or self._sums is None or not self.can_fit:
            raise InputError("The sweep's angles are too few or too close. Spread them evenly over half a turn.")
        if not _LEAST_DOLP <= polarizer_dolp <= 1:
            raise InputError(f"The polarizer's DoLP is given as {polarizer_dolp}. Give one from {_LEAST_DOLP} to 1.")
        sense = self._sense()
        mean, cosine, sine = curves = np.empty((3, *base.defects.shape), np.float32)
        for pixels, _, colour in sites(base.layout):
            a, b = self._rescaling(colour)
            # The sums as they would be had each frame been multiplied by 1 + a·cos 2θ + b·sin 2θ.
            rescaled = np.array([[1, a, b, 0, 0], [a / 2, 1, 0, a / 2, b / 2], [b / 2, 0, 1, -b / 2, a / 2]])
            factors = np.linalg.solve(self._normal, rescaled).astype(np.float32)
            curves[:, *pixels] = np.tensordot(factors, self._sums[:, *pixels], 1)
        usable = ~(base.defects | self._clipped)
        response = mean / local_mean(mean, base.layout, usable, SURROUNDINGS_SIDE)
        usable &= ~is_unsound(response)
        axis = (cosine + np.complex64(1j * sense) * sine) / np.where(usable, mean, np.float32(1))
        for pixels, angle, _ in sites(base.layout):
            axis[pixels] *= (-1j) ** angle
        axis *= cmath.exp(-1j * cmath.phase(axis.sum(where=usable, dtype=np.complex128)))
        efficiency, error_deg = np.abs(axis) / polarizer_dolp, np.angle(axis, deg=True) / 2
        usable &= ~is_unsound(efficiency / np.median(efficiency)) & (np.abs(error_deg) < _MOST_ANGLE_ERROR_DEG)
        defects = require_few(~usable, "Check the layout and that the polarizer fills the view")
        maps = {
            "response": np.where(usable, response, 1),
            "efficiency": np.where(usable, efficiency, np.median(efficiency)),
            "angle_error_deg": np.where(usable, error_deg, 0),
        }
        angles = tuple(self.angles_deg)
        return base.with_part("sweep", defects, maps, sweep_angles_deg=angles, angles_estimated=self._by_hand)

    def _rescaling(self, colour: int) -> Array:
        """The factors of cos 2θ and sin 2θ that make the four angles' means most nearly Malus curves."""
        doubled = np.radians(2 * np.array(self.angles_deg))
        basis = np.stack([np.ones_like(doubled), np.cos(doubled), np.sin(doubled)], axis=1)
        terms = np.array(self._means)[:, :, colour, None] * basis[:, None]
        columns = terms.reshape(len(basis), -1)
        left_over = (columns - basis @ np.linalg.lstsq(basis, columns)[0]).reshape(-1, 3)
        factors, _, _, strengths = np.linalg.lstsq(left_over[:, 1:], -left_over[:, 0])
        is_fixed = not self._by_hand and len(basis) >= 6 and strengths[-1] > 0.2 * math.sqrt(len(basis))
        return factors if is_fixed else np.zeros(2)

    def _sense(self) -> int:
        misses = {sense: disagreement_deg(self.measured_deg, self.angles_deg, sense) for sense in (1, -1)}
        sense = min(misses, key=misses.__getitem__)
        if misses[sense] > _MOST_DISAGREEMENT_DEG:
            raise InputError(
                f"The light's angle is up to {misses[sense]:.1f}° from the polarizer's. "
                "Check the layout, and that the polarizer is tight in its mount."
            )
        return sense


def disagreement_deg(measured_deg: list[float], angles_deg: list[float], sense: int) -> float:
    """The largest gap between two series of axes, once their common offset is taken out."""
    gaps = np.exp(2j * np.radians(np.array(measured_deg) - sense * np.array(angles_deg)))
    return float(np.abs(np.angle(gaps * gaps.sum().conjugate(), deg=True)).max() / 2)
