"""Optical rotation against a reference.

Positive is dextrorotatory: clockwise as the camera sees it, so that AoP falls. Uncertainties are standard ones.
Arrays are (C,), and NaN where there is no answer.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from polarlab.processing.applications.marks import Doubt, Doubted, doubts_of
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.measuring import RegionStatistics
from polarlab.processing.measuring.statistics import NORMAL_95, interval_around

MIN_DOLP = 0.1
"""Below this, the sensor's own false polarization of about 1% moves the angle by degrees."""
WEAK_DOLP = 0.5
_NEAR_WRAP_DEG = 80.0
_ROUNDING_DEG = 1e-3
_UNEVEN_DEG, _UNEVEN_SHARE = 0.5, 0.02
_SENSOR_DOLP_SHARE, _CHANGED_DOLP_SHARE = 0.02, 0.1
# R's and B's rotations over G's. Biot's 1/λ² gives about 0.76 and 1.35, and light of one wavelength gives 1.
_USUAL_RATIOS = np.array([[0.65, 1, 1.15], [0.9, 1, 1.6]])
_POSSIBLE_RATIOS = np.array([[0.55, 1, 1], [1, 1, 1.75]])

SIGN = "Positive rotation is dextrorotatory: clockwise as the camera sees it, so that AoP falls."
WRAP = (
    "Rotations that differ by 180° look alike. Unless the colours tell them apart, the one within 90° of the "
    "expected rotation is given."
)


@dataclass(frozen=True, eq=False)
class Rotation(Doubted):
    degrees: Array
    uncertainty_deg: Array
    interval_deg: Array
    """(C, 2): low and high at 95%."""
    light_doubts: tuple[Doubt, ...] = ()
    wrap_doubts: tuple[Doubt, ...] = ()
    """About the number of half turns, which a scale or a series may settle."""
    is_expected: bool = False
    """Whether a rough value was stated."""

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        return self.light_doubts + self.wrap_doubts

    @property
    def colours(self) -> int:
        return len(self.degrees)


def optical_rotation(
    sample: RegionStatistics,
    reference: RegionStatistics | None,
    expected_deg: float | Array = 0.0,
    parts: tuple[RegionStatistics, RegionStatistics] | None = None,
) -> Rotation:
    """From one region's statistics with and without the sample.

    `parts` are both again from `measure_parts`. They reveal a rotation that is not the same all over the region.
    """
    if reference is None:
        raise InputError("Rotation needs a reference. Zero on the cell filled with solvent first.")
    if sample.aop.shape != reference.aop.shape:
        raise InputError("The reference has other colours than the sample. Take a new reference.")
    if not np.isfinite(expected_deg).all():
        raise InputError("The expected rotation is not a number. Give it in degrees.")
    beyond_deg, noise_deg = _turn(sample, reference, expected_deg)
    degrees, known = expected_deg + beyond_deg, np.isfinite(beyond_deg)
    uneven_deg = _unevenness_deg(*parts, degrees) if parts else np.zeros_like(degrees)
    change = _dolp_change(sample, reference)
    # A rotation leaves DoLP as it was. What moves the polarization along itself can move it as far sideways.
    seen_deg = np.hypot(uneven_deg, np.degrees(np.minimum(change, _SENSOR_DOLP_SHARE)) / 2)
    uncertainty = np.hypot(noise_deg, seen_deg)
    noise_reach_deg = np.hypot(*(each.aop_interval[:, 1] - each.aop for each in (sample, reference)))
    degrees, wrap_doubts = _with_colours_unwrapped(degrees, uncertainty, np.abs(beyond_deg) > _NEAR_WRAP_DEG)

    doubts = (
        Doubt(
            "no rotation", f"No rotation in {{}}: the light is clipped, dark or has a DoLP under {MIN_DOLP}.", ~known
        ),
        *doubts_of(sample),
        *doubts_of(reference, "reference"),
        Doubt(
            "weakly polarized",
            f"DoLP is under {WEAK_DOLP} in {{}}, so stray light may shift the angle. Use a better polarizer.",
            known & (np.minimum(sample.dolp, reference.dolp) < WEAK_DOLP),
        ),
        Doubt(
            "DoLP changed",
            "DoLP in {} is not the reference's, so more than a rotation has happened. Look for stray light, a "
            "cloudy sample or a strained window.",
            known & (change > _CHANGED_DOLP_SHARE),
        ),
        Doubt(
            "uneven",
            "The rotation in {} is not the same all over the region. Keep the region inside the cell.",
            uneven_deg > np.maximum(_UNEVEN_DEG, _UNEVEN_SHARE * np.abs(degrees)),
        ),
    )
    interval = interval_around(degrees, np.hypot(noise_reach_deg, NORMAL_95 * seen_deg))
    return Rotation(degrees, uncertainty, interval, doubts, wrap_doubts, bool(np.any(expected_deg)))


def wrapped(degrees: Array) -> Array:
    """Into (−90, 90]."""
    return np.asarray(90 - (90 - degrees) % 180)


def beyond_chance(chi_square: Array, freedom: Array | int) -> Array:
    """The share of a scatter's variance that noise cannot explain. Noise alone gives 0 in 99 cases of 100."""
    limit = scipy.special.chdtri(np.maximum(freedom, 1), 0.01)
    return np.where(np.greater(freedom, 0), 1 - limit / np.fmax(chi_square, limit), 0)


def _turn(sample: RegionStatistics, reference: RegionStatistics, near_deg: float | Array) -> tuple[Array, Array]:
    """How far the rotation lies from `near_deg`, and its uncertainty."""
    is_polarized = np.minimum(sample.dolp, reference.dolp) >= MIN_DOLP
    beyond_deg = np.where(is_polarized, wrapped(reference.aop - sample.aop - near_deg), np.nan)
    uncertainty = np.hypot(sample.aop_uncertainty, reference.aop_uncertainty)
    return beyond_deg, np.where(np.isfinite(beyond_deg), uncertainty, np.nan)


def _unevenness_deg(sample: RegionStatistics, reference: RegionStatistics, degrees: Array) -> Array:
    """How far the parts stray from the whole. A rim in the region shifts the mean by up to this, however many parts."""
    beyond_deg, noise_deg = _turn(sample, reference, degrees)
    used = np.isfinite(noise_deg)
    squares = np.where(used, beyond_deg**2, 0)
    chi_square = (squares / np.fmax(noise_deg, _ROUNDING_DEG) ** 2).sum(0)
    weights = np.where(used, np.hypot(sample.s1, sample.s2) * sample.cells, 0)
    variance = (weights * squares).sum(0) / np.maximum(weights.sum(0), 1e-300)
    return np.asarray(np.sqrt(variance * beyond_chance(chi_square, used.sum(0) - 1)))


def _dolp_change(sample: RegionStatistics, reference: RegionStatistics) -> Array:
    """As a share of the greater, and 0 within noise."""
    step = sample.dolp_uncorrected - reference.dolp_uncorrected
    noise = np.hypot(sample.dolp_uncertainty, reference.dolp_uncertainty)
    share = np.abs(step) / np.fmax(np.maximum(sample.dolp, reference.dolp), MIN_DOLP)
    return np.asarray(np.nan_to_num(share * np.sqrt(beyond_chance((step / np.fmax(noise, 1e-5)) ** 2, 1))))


def _with_colours_unwrapped(degrees: Array, uncertainty: Array, is_near_wrap: Array) -> tuple[Array, tuple[Doubt, ...]]:
    """Rotation grows from red to blue, so three colours that break that order reveal a wrap."""
    near_wrap = Doubt("near the wrap", "The rotation in {} is near the wrap. State the expected value.", is_near_wrap)
    if len(degrees) != 3 or np.isfinite(degrees).sum() < 2 or np.isnan(degrees[1]):
        return degrees, (near_wrap,)
    slack_deg = 0.5 + 4 * np.hypot(uncertainty, 1.75 * uncertainty[1])

    def follows(turns: Array, ratios: Array) -> bool:
        low, high = np.sort(ratios * turns[1], 0)
        return not ((turns < low - slack_deg) | (turns > high + slack_deg)).any()

    usual = _USUAL_RATIOS.mean(0) * degrees[1]
    if follows(unwrapped := usual + wrapped(degrees - usual), _USUAL_RATIOS):
        return unwrapped, ()
    if follows(degrees, _POSSIBLE_RATIOS):
        return degrees, (near_wrap,)
    advice = "The rotation does not grow from red to blue, so it has probably wrapped. State the expected value."
    return degrees, (Doubt("colours disagree", advice, np.isfinite(degrees)),)
