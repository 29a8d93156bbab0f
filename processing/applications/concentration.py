"""The concentration that causes an optical rotation. Arrays are (C,), and NaN where there is no answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from polarlab.processing.applications.marks import Doubt, Doubted, marks_of
from polarlab.processing.applications.rotation import Rotation, beyond_chance, wrapped
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.measuring.statistics import NORMAL_95, interval_around

MAX_G_PER_ML = 1.0
"""Half turns are sought up to this, which is more than water holds of most things."""
_MAX_HALF_TURNS = 8
_SUCROSE_SHARE_PER_C = 0.00047
_ONE_WAVELENGTH_SHARE = 0.05
_COLOURS_AGREE_SHARE, _COLOURS_AGREE_DEG = 0.02, 0.1
_ROUNDING_DEG = 1e-3


@dataclass(frozen=True, eq=False)
class Concentration(Doubted):
    g_per_ml: Array
    uncertainty_g_per_ml: Array
    interval_g_per_ml: Array
    """(C, 2): low and high at 95%."""
    ambiguity_g_per_ml: Array
    """Concentrations that differ by this much, half a turn, look alike."""
    rotation: Rotation
    """The one that it was made from, with the half turns that the scale has settled."""
    scale_doubts: tuple[Doubt, ...] = ()

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        return self.scale_doubts + self.rotation.doubts

    @property
    def colours(self) -> int:
        return len(self.g_per_ml)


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
    """From the stated uncertainties, or from the noise of a series."""
    basis: str
    path_dm: float | None = None
    path_uncertainty_dm: float | None = None
    specific_rotations: tuple[float, ...] = ()
    wavelengths_nm: tuple[float, ...] = ()
    series_g_per_ml: tuple[float, ...] = ()
    series_deg: Array | None = None
    """(solutions, C), unwrapped."""
    scatter_deg: Array | float = 0.0
    """How far a series strays from its line. The next solution will stray as far."""
    doubts: tuple[Doubt, ...] = ()

    @staticmethod
    def from_specific_rotation(
        specific_rotations: Sequence[float],
        wavelengths_nm: Sequence[float],
        path_dm: float,
        path_uncertainty_dm: float = 0.0,
    ) -> "Scale":
        """Biot's law. Specific rotations are in ° mL / (g dm), each at its wavelength, and are taken as exact."""
        values = np.array(specific_rotations, float)
        if not 0 < path_dm < math.inf:
            raise InputError(f"The path cannot be {path_dm:g} dm long. Give its length in dm: 100 mm is 1 dm.")
        if not 0 <= path_uncertainty_dm < path_dm:
            raise InputError("The path's uncertainty must be 0 or more, and less than the path. Give it in dm.")
        if len(values) not in (1, 3) or not (np.isfinite(values).all() and values.all()):
            raise InputError("Give one specific rotation, or three for R, G and B, none of them 0.")
        if len(wavelengths_nm) != len(values) or not all(100 <= each <= 3000 for each in wavelengths_nm):
            raise InputError("Each specific rotation needs its wavelength. Give as many, in nm from 100 to 3000.")
        stated = path_dm, path_uncertainty_dm, tuple(values.tolist()), tuple(wavelengths_nm)
        return Scale(values * path_dm, np.abs(values) * path_uncertainty_dm, "specific rotation", *stated)

    @staticmethod
    def of_sucrose(wavelengths_nm: Sequence[float], path_dm: float, path_uncertainty_dm: float = 0.0) -> "Scale":
        values = [sucrose_specific_rotation(each) for each in wavelengths_nm]
        scale = Scale.from_specific_rotation(values, wavelengths_nm, path_dm, path_uncertainty_dm)
        return replace(scale, basis="sucrose")

    @staticmethod
    def from_series(series: Sequence[tuple[float, Rotation]]) -> "Scale":
        """A line through zero, fitted to known concentrations in g/mL and their rotations in one cell.

        The weakest solution must turn the light by under 90°. Stronger ones are unwrapped from it.
        """
        ordered = sorted(series, key=lambda point: point[0])
        if not all(0 <= known < math.inf for known, _ in ordered) or not any(known for known, _ in ordered):
            raise InputError("A series needs concentrations of 0 or more, and one above 0. Give them in g/mL.")
        known, rotations = np.array([point[0] for point in ordered]), [point[1] for point in ordered]
        turns = np.array([each.degrees for each in rotations])
        weakest = int(np.flatnonzero(known)[0])
        for index in range(weakest + 1, len(known)):
            predicted = known[:index] @ turns[:index] / (known[:index] @ known[:index]) * known[index]
            turns[index] = predicted + wrapped(turns[index] - predicted)
        weights = known / (known @ known)
        slope = weights @ turns
        # All points share the reference's noise, so their uncertainties are added as if wholly correlated.
        noise = weights @ np.array([each.uncertainty_deg for each in rotations])
        variance = ((turns - np.outer(known, slope)) ** 2).sum(0) / max(len(known) - 1, 1)
        scatter = np.sqrt(variance)
        clear = np.abs(slope) > 3 * np.fmax(noise, scatter / math.sqrt(known @ known))
        if not clear.any():
            raise InputError("The series' rotations do not follow its concentrations. Check them, and the reference.")
        theirs = (*(doubt for each in rotations for doubt in each.light_doubts), *rotations[weakest].wrap_doubts)
        doubts = [
            Doubt(f"series {each.mark}", f"In the series: {each.advice}", each.where) for each in theirs if each.mark
        ]
        doubts.append(Doubt("no scale", "The series gives no line in {}. Check its solutions.", ~clear))
        return Scale(
            np.where(clear, slope, np.nan),
            noise,
            "series",
            series_g_per_ml=tuple(known.tolist()),
            series_deg=turns,
            scatter_deg=scatter,
            doubts=tuple(doubts),
        )

    @property
    def description(self) -> str:
        if known := self.series_g_per_ml:
            return f"a series of {len(known)} up to {known[-1]:g} g/mL"
        pairs = zip(self.specific_rotations, self.wavelengths_nm, strict=True)
        return f"{self.path_dm:g} dm; specific rotation " + ", ".join(f"{a:.5g} at {nm:g} nm" for a, nm in pairs)

    def concentration(self, rotation: Rotation, temperature_c: float | None = None) -> Concentration:
        """Sucrose away from 20 °C is not corrected, but is that much less certain."""
        if len(self.deg_per_g_per_ml) not in (1, rotation.colours):
            raise InputError("A mono camera needs one specific rotation, not three. Use light of one wavelength.")
        if len(self.deg_per_g_per_ml) < rotation.colours:
            _require_one_wavelength(rotation)
        slope = np.broadcast_to(self.deg_per_g_per_ml, rotation.degrees.shape)
        rotation, may_have_wrapped = _unwrapped(rotation, slope)
        value, size, known = rotation.degrees / slope, np.abs(slope), np.array(self.series_g_per_ml)

        scale_deg = np.abs(value) * self.uncertainty
        own_deg = np.hypot(rotation.uncertainty_deg, scale_deg)
        reach_deg = np.hypot(rotation.interval_deg[:, 1] - rotation.degrees, NORMAL_95 * scale_deg)
        if known.size > 1:
            # The scatter holds the noise too, and a few solutions tell it only roughly.
            scatter_deg = self.scatter_deg * np.sqrt(1 + value**2 / (known @ known))
            own_deg = np.maximum(own_deg, scatter_deg)
            reach_deg = np.maximum(reach_deg, scipy.special.stdtrit(known.size - 1, 0.975) * scatter_deg)
        # A wrong path moves every colour alike, so it cannot explain their disagreeing.
        apart_deg, disagree = _disagreement_deg(rotation, slope, own_deg if known.size else rotation.uncertainty_deg)
        warmth_c = temperature_c - 20 if temperature_c is not None and self.basis == "sucrose" else 0
        added_deg = np.hypot(apart_deg, _SUCROSE_SHARE_PER_C * warmth_c * rotation.degrees)
        uncertainty, reach = np.hypot(own_deg, added_deg) / size, np.hypot(reach_deg, NORMAL_95 * added_deg) / size

        top = (1 + _COLOURS_AGREE_SHARE) * known[-1] if known.size else math.inf
        doubts = (
            Doubt(
                "negative",
                "A concentration is negative: the rotation wrapped, or the substance or zero is wrong.",
                value < -4 * uncertainty,
            ),
            Doubt(
                "beyond the series",
                "The concentration lies beyond the series. Add a stronger solution to it.",
                value > top + 4 * uncertainty,
            ),
            Doubt(
                "colours disagree",
                "The colours give different concentrations. Check the wavelengths, and zero again if the light moved.",
                disagree & np.isfinite(value),
            ),
            Doubt(
                "may have wrapped",
                "In this cell, another possible concentration would look the same. State the expected rotation.",
                may_have_wrapped & np.isfinite(value),
            ),
        )
        interval = interval_around(value, reach)
        return Concentration(value, uncertainty, interval, 180 / size, rotation, doubts + self.doubts)


def _unwrapped(rotation: Rotation, slope: Array) -> tuple[Rotation, bool]:
    """The half turns at which all colours give one concentration, and whether another would do as well."""
    known = np.isfinite(rotation.degrees / slope)
    if not known.any():
        return rotation, False
    anchor = np.flatnonzero(known)[known.sum() // 2]
    steps = np.array(sorted(range(-_MAX_HALF_TURNS, _MAX_HALF_TURNS + 1), key=abs))
    strengths = (rotation.degrees[anchor] + 180 * steps) / slope[anchor]
    predicted = np.outer(strengths, slope)
    misses = wrapped(rotation.degrees - predicted)
    noise_deg = 4 * np.hypot(rotation.uncertainty_deg, 1.4 * rotation.uncertainty_deg[anchor])
    slack = 1 + 0.04 * np.abs(predicted) + noise_deg
    fits = ~(np.abs(misses) > slack).any(1) & ((steps == 0) | ((strengths > 0) & (strengths <= MAX_G_PER_ML)))
    worst_deg = np.nanmax(np.abs(misses), 1)
    fits &= worst_deg <= 3 * worst_deg[fits].min(initial=np.inf) + np.nanmax(noise_deg, initial=0) + 1
    if not (fits[0] or fits.sum() == 1):
        return rotation, False
    chosen = int(np.argmax(fits))
    is_told = fits.sum() == 1 and _is_dispersed(slope[known])
    shift = np.where(known, 180 * np.rint((predicted[chosen] - rotation.degrees) / 180), 0)
    moved = replace(rotation, degrees=rotation.degrees + shift, interval_deg=rotation.interval_deg + shift[:, None])
    return replace(moved, wrap_doubts=()) if is_told else moved, bool(fits.sum() > 1 and not rotation.is_expected)


def _disagreement_deg(rotation: Rotation, slope: Array, uncertainty_deg: Array) -> tuple[Array, bool]:
    """The error that unlike concentrations reveal in each colour, and whether it is too large to pass unmarked."""
    value = rotation.degrees / slope
    used = np.isfinite(value * uncertainty_deg) & (np.array(marks_of(rotation.light_doubts, rotation.colours)) == "")
    if used.sum() < 2:
        return np.zeros_like(value), False
    weights = (slope / np.fmax(uncertainty_deg, _ROUNDING_DEG))[used] ** 2
    mean = np.average(value[used], weights=weights)
    share = np.sqrt(beyond_chance(weights @ (value[used] - mean) ** 2, int(used.sum()) - 1))
    error_deg = np.ptp(value[used]) * np.abs(slope)
    if _is_dispersed(slope[used]):
        # A light or camera that has turned adds one angle to every colour, and shifts them more than it parts them.
        offset_deg = np.polyfit(slope[used], rotation.degrees[used], 1)[1]
        error_deg = np.maximum(error_deg, abs(offset_deg))
    tolerance = max(_COLOURS_AGREE_SHARE * abs(mean), _COLOURS_AGREE_DEG / np.abs(slope[used]).max())
    return share * error_deg, bool(share > 0.7 and np.ptp(value[used]) > tolerance)


def _is_dispersed(slope: Array) -> bool:
    return bool(np.ptp(slope) > 0.1 * np.abs(slope).max())


def _require_one_wavelength(rotation: Rotation) -> None:
    degrees, uncertainty = rotation.degrees, rotation.uncertainty_deg
    allowed = 5 * np.hypot.outer(uncertainty, uncertainty) + _ONE_WAVELENGTH_SHARE * np.abs(degrees)
    if (np.abs(wrapped(np.subtract.outer(degrees, degrees))) > allowed).any():
        raise InputError(
            "The colours turn by different angles, so the light is not of one wavelength. "
            "Give a specific rotation for each colour, or use a series."
        )
