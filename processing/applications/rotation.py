"""Optical rotation against a reference, and the concentration that causes it.

Positive is dextrorotatory: clockwise as the camera sees it, so that AoP falls. Uncertainties are standard ones.
Arrays are (C,), and NaN where there is no answer.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polarlab.processing.arrays import Array
from polarlab.processing.errors import InputError
from polarlab.processing.measuring import RegionStatistics

LEAST_DOLP = 0.1
"""Below this, the sensor's own false polarization of about 1% moves the angle by degrees."""
WEAK_DOLP = 0.5
_NEAR_WRAP_DEG = 80.0
_COLOURS_AGREE = 0.05

SIGN = "Positive rotation is dextrorotatory: clockwise as the camera sees it, so that AoP falls."
WRAP = "Rotations that differ by 180° look alike: the one within 90° of the expected rotation is given."


@dataclass(frozen=True, eq=False)
class Rotation:
    degrees: Array
    uncertainty_deg: Array
    interval_deg: Array
    """(C, 2): low and high at 95%."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Concentration:
    g_per_ml: Array
    uncertainty_g_per_ml: Array
    ambiguity_g_per_ml: Array
    """Concentrations that differ by this much, half a turn, look alike."""
    warnings: tuple[str, ...] = ()


def optical_rotation(
    sample: RegionStatistics, reference: RegionStatistics | None, expected_deg: float | Array = 0.0
) -> Rotation:
    """From one region's statistics with and without the sample. The result lies within 90° of `expected_deg`."""
    if reference is None:
        raise InputError("Rotation needs a reference. Zero on the cell filled with solvent first.")
    if sample.aop.shape != reference.aop.shape:
        raise InputError("The reference has other colours than the sample. Take a new reference.")
    if not np.isfinite(expected_deg).all():
        raise InputError("The expected rotation is not a number. Give it in degrees.")
    dolp = np.minimum(sample.dolp, reference.dolp)
    beyond_deg = np.where(dolp >= LEAST_DOLP, _wrapped(reference.aop - sample.aop - expected_deg), np.nan)
    degrees, known = expected_deg + beyond_deg, np.isfinite(beyond_deg)
    uncertainty = np.where(known, np.hypot(sample.aop_uncertainty, reference.aop_uncertainty), np.nan)
    reach = np.hypot(*(each.aop_interval[:, 1] - each.aop for each in (sample, reference)))

    findings = (
        (~known, f"No rotation in {{}}: the light is clipped, dark or has a DoLP under {LEAST_DOLP}."),
        (known & (dolp < WEAK_DOLP), "The light is weakly polarized in {}: stray light may shift the angle."),
        (np.abs(beyond_deg) > _NEAR_WRAP_DEG, "The rotation in {} is near the wrap. State the expected value."),
        (known & (sample.clipped_cells + reference.clipped_cells > 0), "Cells clip in {}. Shorten the exposure."),
    )
    names = np.array(sample.colour_names)
    warnings = [text.format(", ".join(names[found])) for found, text in findings if found.any()]
    if (np.abs(np.diff(degrees)) > 90).any():
        warnings.append("The colours differ by over 90°, so one has probably wrapped. State the expected value.")
    return Rotation(degrees, uncertainty, np.stack([degrees - reach, degrees + reach], -1), tuple(warnings))


def sucrose_specific_rotation(wavelength_nm: float) -> float:
    """In ° mL / (g dm), in water at 20 °C, by Lowry and Richards's one-term Drude fit."""
    if not 380 <= wavelength_nm <= 1000:
        raise InputError(f"Sucrose's rotation is not known here at {wavelength_nm:g} nm. Use 380 to 1000 nm.")
    return 21.648 / ((wavelength_nm / 1000) ** 2 - 0.0213)


@dataclass(frozen=True, eq=False)
class Scale:
    """Degrees of rotation for each g/mL, in one cell: one value for light of one wavelength, or else one a colour."""

    deg_per_g_per_ml: Array
    uncertainty: Array
    description: str
    top_g_per_ml: float = math.inf
    """The strongest solution of a series."""

    @staticmethod
    def from_specific_rotation(
        specific_rotations: Sequence[float], wavelengths_nm: Sequence[float], path_dm: float
    ) -> "Scale":
        """Biot's law. Specific rotations are in ° mL / (g dm), each at its wavelength, and are taken as exact."""
        values = np.array(specific_rotations, float)
        if not 0 < path_dm < math.inf:
            raise InputError(f"The path cannot be {path_dm:g} dm long. Give its length in dm: 100 mm is 1 dm.")
        if len(values) not in (1, 3) or not (np.isfinite(values).all() and values.all()):
            raise InputError("Give one specific rotation, or three for R, G and B, none of them 0.")
        if len(wavelengths_nm) != len(values) or not all(100 <= each <= 3000 for each in wavelengths_nm):
            raise InputError("Each specific rotation needs its wavelength. Give as many, in nm from 100 to 3000.")
        stated = ", ".join(f"{value:.5g} at {nm:g} nm" for value, nm in zip(values, wavelengths_nm, strict=True))
        return Scale(values * path_dm, np.zeros_like(values), f"{path_dm:g} dm; specific rotation {stated}")

    @staticmethod
    def from_series(series: Sequence[tuple[float, Rotation]]) -> "Scale":
        """A line through zero, fitted to known concentrations in g/mL and their rotations in one cell.

        The weakest solution must turn the light by under 90°. Stronger ones are unwrapped from it.
        """
        ordered = sorted(series, key=lambda point: point[0])
        if not all(0 <= known < math.inf for known, _ in ordered) or not any(known for known, _ in ordered):
            raise InputError("A series needs concentrations of 0 or more, and one above 0. Give them in g/mL.")
        known = np.array([point[0] for point in ordered])
        turns = np.array([point[1].degrees for point in ordered])
        for index in range(1, len(known)):
            if known[index - 1]:
                predicted = turns[index - 1] * known[index] / known[index - 1]
                turns[index] = predicted + _wrapped(turns[index] - predicted)
        weights = known / (known @ known)
        slope = weights @ turns
        # All points share the reference's noise, so their uncertainties are added as if wholly correlated.
        noise = weights @ np.array([point[1].uncertainty_deg for point in ordered])
        scatter = np.sqrt(((turns - np.outer(known, slope)) ** 2).sum(0) / max(len(known) - 1, 1) / (known @ known))
        uncertainty = np.fmax(noise, scatter)
        clear = np.abs(slope) > 3 * uncertainty
        if not clear.any():
            raise InputError("The series' rotations do not follow its concentrations. Check them, and the reference.")
        description = f"a series of {len(known)} up to {known[-1]:g} g/mL"
        return Scale(np.where(clear, slope, np.nan), uncertainty, description, float(known[-1]))

    def expected_deg(self, g_per_ml: float) -> Array:
        """What to give `optical_rotation` for a solution of about this strength."""
        return np.asarray(np.nan_to_num(self.deg_per_g_per_ml) * g_per_ml)

    def concentration(self, rotation: Rotation) -> Concentration:
        degrees = rotation.degrees
        if len(self.deg_per_g_per_ml) not in (1, len(degrees)):
            raise InputError("A mono camera needs one specific rotation, not three. Use light of one wavelength.")
        if len(self.deg_per_g_per_ml) < len(degrees):
            _require_one_wavelength(rotation)
        slope = np.broadcast_to(self.deg_per_g_per_ml, degrees.shape)
        value = degrees / slope
        uncertainty = np.hypot(rotation.uncertainty_deg, value * self.uncertainty) / np.abs(slope)
        warnings = []
        if (value < -4 * uncertainty).any():
            warnings.append("A concentration is negative: the rotation wrapped, or the substance or zero is wrong.")
        if (value > self.top_g_per_ml + 4 * uncertainty).any():
            warnings.append("The concentration lies beyond the series. Add a stronger solution to it.")
        if _disagree(value, uncertainty):
            warnings.append("The colours give different concentrations. Check the wavelengths, and for a wrap.")
        return Concentration(value, uncertainty, 180 / np.abs(slope), tuple(warnings))


def _require_one_wavelength(rotation: Rotation) -> None:
    if _disagree(rotation.degrees, rotation.uncertainty_deg):
        raise InputError(
            "The colours turn by different angles, so the light is not of one wavelength. "
            "Give a specific rotation for each colour, or use a series."
        )


def _disagree(values: Array, uncertainties: Array) -> bool:
    """Whether two colours differ by more than both noise and a few percent."""
    allowed = 5 * np.hypot.outer(uncertainties, uncertainties) + _COLOURS_AGREE * np.abs(values)
    return bool((np.abs(np.subtract.outer(values, values)) > allowed).any())


def _wrapped(degrees: Array) -> Array:
    return np.asarray(90 - (90 - degrees) % 180)
