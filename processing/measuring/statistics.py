"""DoLP and AoP, with their uncertainties, from mean Stokes values and their covariance."""

from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist

import numpy as np
import scipy

from polarlab.processing.core.arrays import Array, Bytes
from polarlab.processing.core.conventions import COLOUR_NAMES
from polarlab.processing.core.showable import Showable
from polarlab.processing.core.stokes import intensity_behind_polarizer
from polarlab.processing.images.validity import DARK_CELL_SUM, IMPOSSIBLE_DOLP, Invalid, in_words
from polarlab.processing.measuring.circular import CircularStatistics

NORMAL_95 = NormalDist().inv_cdf(0.975)
_ROUNDING_DOLP = 1e-6
# What a good calibration may leave of fully polarized light.
_MAX_CALIBRATED_DOLP = 1.005


@dataclass(frozen=True, eq=False, repr=False)
class RegionStatistics(Showable):
    """Arrays are (C,), one value a colour, or (points, C) in a profile. What cannot be told is NaN.

    Uncertainties are standard ones, of the mean. They count noise, the false polarization of edges and texture,
    rounding, and samples cut off at zero. Intervals are 95%, as a last axis of low and high.
    """

    stokes: Array
    """(..., C, 3): mean S0, S1 and S2."""
    covariance: Array
    """(..., C, 3, 3), of those means."""
    degrees_of_freedom: Array
    cells: Array
    """How many 2×2 cells, or pixels of a whole image, were used."""
    clipped_cells: Array
    """How many more were left out."""
    s0: Array
    s0_uncertainty: Array
    s0_interval: Array
    dolp: Array
    """Less the upward bias that noise gives it. It passes 1 only where it is marked impossible."""
    dolp_uncorrected: Array
    """The plain ratio, never clamped."""
    dolp_uncertainty: Array
    dolp_interval: Array
    aop: Array
    """In degrees within [0, 180). NaN is "no angle": the polarization cannot be told from none."""
    aop_uncertainty: Array
    aop_interval: Array
    """Around `aop` without wrapping, so that it may pass 0 or 180."""
    marks: Bytes
    """`Invalid` bits, 0 where the numbers can be believed. `marks_in_words` says them."""
    imbalance: Array
    """(I0 + I90 − I45 − I135) / S0 where that is too large for sound, linear samples and has widened the intervals.

    It is 0 elsewhere. Gamma, a wrong layout and light that flickered between four exposures all cause it.
    """
    circular: CircularStatistics | None = None
    """S3, DoP, ellipticity and handedness, for an image that has S3."""

    @property
    def s1(self) -> Array:
        return self.stokes[..., 1]

    @property
    def s2(self) -> Array:
        return self.stokes[..., 2]

    @property
    def has_angle(self) -> Array:
        return np.asarray(np.isfinite(self.aop))

    @property
    def colour_names(self) -> tuple[str, ...]:
        return COLOUR_NAMES[self.s0.shape[-1]]

    def in_words(self, *point: int) -> list[tuple[str, ...]]:
        """For each colour its name, S0, DoLP, AoP and marks. A profile takes the index of a point."""
        rows: list[tuple[str, ...]] = []
        for colour, name in enumerate(self.colour_names):
            at = (*point, colour)
            s0 = plus_minus(self.s0[at], self.s0_uncertainty[at], "z.6g") or "no S0"
            dolp = plus_minus(self.dolp[at], self.dolp_uncertainty[at], ".5f") or "no DoLP"
            aop = plus_minus(round(self.aop[at], 3) % 180, self.aop_uncertainty[at], ".3f", "°") or "no angle"
            rows.append((name, s0, dolp, aop, marks_in_words(self.marks[at])))
        return rows

    def __repr__(self) -> str:
        if self.s0.ndim > 1:
            return f"<RegionStatistics of {len(self.s0)} points, {np.count_nonzero(self.marks.any(1))} marked>"
        rows = ("{}: S0 {}, DoLP {}, AoP {}, {}".format(*row).removesuffix(", ") for row in self.in_words())
        return f"<RegionStatistics {'; '.join(rows)}>"

    def curve(self, angles_deg: Array) -> Array:
        """A region's intensity behind an ideal polarizer at each angle, as (angles, C)."""
        return intensity_behind_polarizer(self.s0, self.s1, self.s2, np.asarray(angles_deg)[:, None])

    @staticmethod
    def of(
        stokes: Array,
        scatter: Array,
        freedom: Array,
        cells: Array,
        clipped_cells: Array,
        marks: Array | int = 0,
        allowance: Array | float = 0,
        imbalance: Array | float = 0,
        s3: Array | None = None,
        *,
        exposure_range: float = 1,
    ) -> "RegionStatistics":
        """The covariance is `scatter`, which biases DoLP, plus an `allowance` for errors that may be absent."""
        covariance = scatter + allowance
        s0, s1, s2 = np.moveaxis(stokes, -1, 0)
        coverage_factor = scipy.special.stdtrit(np.where(freedom > 0, freedom, np.nan), 0.975)
        doubled_rad = np.arctan2(s2, s1)
        cos, sin = np.cos(doubled_rad), np.sin(doubled_rad)
        with np.errstate(divide="ignore", invalid="ignore"):
            lit_s0 = np.where(s0 > 0, s0, np.nan)
            plain = np.hypot(s1, s2) / lit_s0
            radial = _deviation(covariance, -plain, cos, sin) / lit_s0
            sideways = _deviation(covariance, np.zeros_like(s0), -sin, cos) / lit_s0
            # Noise at right angles to the polarization adds to its square (Wardle and Kronberg, 1974).
            added = np.minimum(_deviation(scatter, np.zeros_like(s0), -sin, cos) / lit_s0, radial)
            dolp = np.sqrt(np.maximum(plain**2 - np.nan_to_num(added) ** 2, 0))
            interval = _rice_interval(plain, radial * coverage_factor / NORMAL_95)
            # Fieller's interval: the directions from which the sideways part could be noise.
            sine = coverage_factor * sideways / plain
            has_angle = (plain > _ROUNDING_DOLP) & ~(interval[..., 0] <= 0) & ~(sine >= 1)
            aop = np.where(has_angle, np.degrees(doubled_rad) / 2 % 180 % 180, np.nan)
            aop_uncertainty = np.where(has_angle, np.degrees(sideways / plain) / 2, np.nan)
            aop_interval = interval_around(aop, np.degrees(np.arcsin(sine)) / 2)
        s0_uncertainty = np.sqrt(np.maximum(covariance[..., 0, 0], 0))
        s0_interval = interval_around(s0, coverage_factor * s0_uncertainty)
        is_dark = (s0 < DARK_CELL_SUM / 2 / exposure_range) | (s0_interval[..., 0] <= 0)
        is_impossible = plain > np.fmin(_MAX_CALIBRATED_DOLP + 2 * coverage_factor * radial, IMPOSSIBLE_DOLP)
        circular = None
        if s3 is not None:
            circular = CircularStatistics.of(stokes, scatter, np.asarray(allowance), s3, coverage_factor)
            slack = 2 * coverage_factor * circular.dop_uncertainty
            is_impossible |= circular.dop > np.fmin(_MAX_CALIBRATED_DOLP + slack, IMPOSSIBLE_DOLP)
            top = np.where(is_impossible, np.inf, 1)
            ends = np.minimum(circular.dop_interval, np.stack([top - circular.dop_uncertainty, top], -1).clip(0))
            circular = replace(circular, dop=np.minimum(circular.dop, top), dop_interval=ends)
        # Chance carries fully polarized light a little past 1. Its interval then ends at 1, but keeps a width.
        highest = np.stack([np.maximum(1 - np.maximum(radial, plain - 1), 0), np.ones_like(radial)], -1)
        return RegionStatistics(
            stokes=stokes,
            covariance=covariance,
            degrees_of_freedom=freedom,
            cells=cells,
            clipped_cells=clipped_cells,
            s0=s0,
            s0_uncertainty=s0_uncertainty,
            s0_interval=s0_interval,
            dolp=np.where(is_impossible, dolp, np.minimum(dolp, 1)),
            dolp_uncorrected=plain,
            dolp_uncertainty=radial,
            dolp_interval=np.where(is_impossible[..., None], interval, np.minimum(interval, highest)),
            aop=aop,
            aop_uncertainty=aop_uncertainty,
            aop_interval=aop_interval,
            marks=np.asarray(marks | is_dark * Invalid.DARK | is_impossible * Invalid.IMPOSSIBLE, np.uint8),
            imbalance=imbalance + np.zeros_like(s0),
            circular=circular,
        )


def marks_in_words(marks: int | np.integer) -> str:
    """Such as "clipped, too dark", and "" for none."""
    return ", ".join(in_words(int(marks)))


def plus_minus(value: float, uncertainty: float, spec: str, unit: str = "") -> str:
    """Such as "12.345° ± 0.02°", and "" for no value. `spec` is the value's format."""
    return f"{value:{spec}}{unit} ± {uncertainty_in_words(uncertainty, unit)}" if np.isfinite(value) else ""


def uncertainty_in_words(uncertainty: float, unit: str = "") -> str:
    return f"{uncertainty:.2g}{unit}" if np.isfinite(uncertainty) else "unknown"


def interval_around(centre: Array, reach: Array) -> Array:
    return np.stack([centre - reach, centre + reach], -1)


def _deviation(covariance: Array, *weights: Array) -> Array:
    vector = np.stack(weights, -1)
    return np.asarray(np.sqrt(np.maximum(np.einsum("...i,...ij,...j", vector, covariance, vector), 0)))


def _rice_interval(seen: Array, deviation: Array) -> Array:
    """Every true length within whose 95% reach the seen one lies. It holds down to no polarization at all."""
    true, reach = _rice_reach()
    ratio = seen / np.maximum(deviation, 1e-300)
    low = seen - deviation * np.interp(ratio, true + reach, reach)
    high = seen + deviation * np.interp(ratio, true - reach, reach)
    return np.stack([np.maximum(low, 0), high], -1)


@cache
def _rice_reach() -> tuple[Array, Array]:
    """For true lengths of a vector with unit noise, how near to them the seen length falls 95% of the time."""
    true = np.concatenate([np.arange(0, 5, 0.05), np.arange(5, 30)])
    low, high = np.full_like(true, 1), np.full_like(true, 3)
    for _ in range(20):
        reach = (low + high) / 2
        inner, outer = np.maximum(true - reach, 0), true + reach
        chance = scipy.special.chndtr(outer**2, 2, true**2) - scipy.special.chndtr(inner**2, 2, true**2)
        low, high = np.where(chance < 0.95, reach, low), np.where(chance < 0.95, high, reach)
    return true, reach
