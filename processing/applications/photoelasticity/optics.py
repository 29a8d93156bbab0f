"""Each colour band's response to retardance, and the tolerances of that model.

A retarder turns light of one wavelength by the phase 2πΔ/λ. A band sees the mean of exp(i·phase), whose length falls
as Δ grows. An `Optics` holds the numbers that decide this mean, with their covariance: each colour's centre, its
squared width and its contrast, and the shares of the neighbouring colours that it also sees.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from polarlab.processing.core.arrays import Array

WIDTH_UNIT_NM = 30.0
"""Squared widths count in this unit, which gives all of an `Optics`' numbers a like size."""

CONTRAST_UNCERTAINTY = 0.02
"""Analysers and polarizers lose up to about 5% of the contrast, and circular light cannot reveal how much."""

CALIBRATED_CONTRAST_UNCERTAINTY = 0.008
"""What the polarizer still loses, once the camera is calibrated."""

_WIDTH_PENALTIES = {0.0: 0.0, 13.0: 0.0, 20.0: 2.0, 25.5: 2.0, 30.0: 0.0, 34.0: 1.0, 37.5: 3.0}
"""Lasers and LEDs are narrow, and white light through a colour filter is broad. Little lies between."""

NARROW_AND_BROAD_NM = (12.0, 30.0)
DISPERSIONS = (0.0, 0.033)
"""Little, as in glass and quartz, and much, as in polycarbonate."""

_LOOSE_PENALTY = 2.0
_LEAKS = ((0, 1), (1, 0), (1, 2), (2, 1))
"""Pairs of a colour and the one that leaks into it."""


@dataclass(frozen=True, eq=False)
class Optics:
    """One model of the light. Where several fit what is known, all are tried."""

    values: Array
    """For C colours: C logarithms of centres in nm, C squared widths, C contrasts, and for three colours 4 leaks."""
    covariance: Array
    penalty: float = 0.0
    """Twice the negative logarithm of its odds."""
    is_loose: bool = False
    """Such a model allows for scattering, crosstalk and dispersion. It may raise doubt, and gives no valid value."""

    @property
    def colours(self) -> int:
        return 1 if self.values.size == 3 else 3

    @property
    def centres_nm(self) -> Array:
        return np.asarray(np.exp(self.values[: self.colours]))

    @property
    def widths_nm(self) -> Array:
        """Standard deviations."""
        return np.asarray(WIDTH_UNIT_NM * np.sqrt(np.maximum(self.values[self.colours : 2 * self.colours], 0)))

    @property
    def contrasts(self) -> Array:
        return self.values[2 * self.colours : 3 * self.colours]

    def distance_from(self, other: "Optics") -> float:
        """Squared, in the other's standard deviations."""
        apart = self.values - other.values
        return float(apart @ np.linalg.solve(other.covariance, apart))

    def moved(self, *, dispersion: float = 0.0, contrast: float = 0.0, leak: float = 0.0) -> "Optics":
        count = self.colours
        shifts = np.repeat([0, 0, contrast, leak], [count, count, count, self.values.size - 3 * count])
        shifts[:count] = dispersion * _outwards(self.centres_nm.tolist())
        return replace(self, values=self.values + shifts)

    def response(self, retardance_nm: Array) -> tuple[Array, Array, Array]:
        """For (N,) signed retardances: the mean turn (N, C), its slope per nm, and its derivatives by `values`.

        The real part weighs the linear light that arrives across the axis, and the imaginary part the circular light.
        """
        count, centres_nm, contrasts = self.colours, self.centres_nm, self.contrasts
        phase = 2 * np.pi * retardance_nm[:, None] / centres_nm
        unit = (WIDTH_UNIT_NM / centres_nm) ** 2
        spread = np.maximum(self.values[count : 2 * count], 0) * unit
        # A Gaussian in wavelength, with the phase expanded to second order.
        skew = 1 - 2j * phase * spread
        turn = np.exp(1j * phase - phase**2 * spread / (2 * skew)) / np.sqrt(skew)
        by_phase = turn * (1j - phase * spread / skew)

        def dimmed(each: Array) -> Array:
            return np.asarray(each.real + 1j * contrasts * each.imag)

        mixing = np.eye(count)
        for share, (colour, other) in zip(self.values[3 * count :], _LEAKS, strict=False):
            mixing[colour, [colour, other]] += -share, share
        seen = dimmed(turn)
        own = dimmed(-phase * by_phase), dimmed(turn * unit * (1j * phase - phase**2 / 2)), 1j * turn.imag
        derivatives = np.zeros((len(phase), count, self.values.size), complex)
        derivatives[..., : 3 * count] = np.concatenate([mixing * each[:, None] for each in own], 2)
        for index, (colour, other) in enumerate(_LEAKS if count > 1 else ()):
            derivatives[:, colour, 3 * count + index] = seen[:, other] - seen[:, colour]
        return seen @ mixing.T, dimmed(by_phase * 2 * np.pi / centres_nm) @ mixing.T, derivatives


class Tolerance(NamedTuple):
    """Standard deviations of what may differ from the stated light."""

    centre: float
    """Of each colour, as a share of it."""
    width: float
    """Between the colours, as a share of the squared width."""
    contrast: float
    leak: float
    dispersion: float = 0.0
    """Birefringence that falls with wavelength acts as if the outer bands lay further apart, by this share."""


EXACT = Tolerance(0.0003, 0.01, 0.002, 0.0005)
USUAL = Tolerance(0.004, 0.1, CONTRAST_UNCERTAINTY, 0.004, 0.003)
LOOSE = Tolerance(0.008, 0.2, 0.1, 0.06, 0.012)


def optics_of(
    centres_nm: Sequence[float], widths_nm: Sequence[float] | float, tolerance: Tolerance, width_error: float = 0.13
) -> Optics:
    """`width_error` is common to all colours, in the unit of squared widths."""
    count = len(centres_nm)
    squares = np.broadcast_to(np.square(widths_nm) / WIDTH_UNIT_NM**2, count)
    leaks = len(_LEAKS) if count > 1 else 0
    own = (
        np.full(count, tolerance.centre),
        tolerance.width * (0.4 + squares),
        np.full(count, 0.3 * tolerance.contrast),
        np.full(leaks, 0.7 * tolerance.leak),
    )
    shared = (
        tolerance.dispersion * _outwards(centres_nm),
        np.full(count, width_error),
        np.full(count, tolerance.contrast),
        np.full(leaks, 0.7 * tolerance.leak),
    )
    blocks, common = np.repeat(range(4), [count, count, count, leaks]), np.concatenate(shared)
    covariance = np.diag(np.concatenate(own) ** 2) + np.outer(common, common) * (blocks[:, None] == blocks)
    values = np.concatenate([np.log(centres_nm), squares, np.ones(count), np.zeros(leaks)])
    return Optics(values, covariance)


def stated_optics(centres_nm: Sequence[float], widths_nm: Sequence[float] | None, tolerance: Tolerance) -> list[Optics]:
    """The models of light that is known only by what its user says: one for each width that it may have."""
    if widths_nm is not None:
        return [optics_of(centres_nm, widths_nm, tolerance, 0.06)]
    return [replace(optics_of(centres_nm, nm, tolerance), penalty=penalty) for nm, penalty in _WIDTH_PENALTIES.items()]


def loose_optics(centres_nm: Sequence[float], widths_nm: Sequence[float] | None) -> list[Optics]:
    """Models of all that a user may have overlooked."""
    widths: Sequence[Sequence[float] | float] = NARROW_AND_BROAD_NM if widths_nm is None else [widths_nm]
    models = (optics_of(centres_nm, each, LOOSE, 0.3) for each in widths)
    moved = (optics.moved(dispersion=each, contrast=-0.08, leak=0.04) for optics in models for each in DISPERSIONS)
    return [replace(optics, penalty=_LOOSE_PENALTY, is_loose=True) for optics in moved]


def dispersive_optics(centres_nm: Sequence[float], widths_nm: Sequence[float] | None) -> list[Optics]:
    """Loose models in which dispersion alone was overlooked. They fit too closely to matter but in mean light."""
    widths: Sequence[Sequence[float] | float] = (6.0, 14.0, 30.0) if widths_nm is None else [widths_nm]
    models = (optics_of(centres_nm, each, USUAL._replace(dispersion=0.009)) for each in widths)
    moved = (optics.moved(dispersion=dispersion) for optics in models for dispersion in (0.015, 0.035))
    return [replace(optics, penalty=_LOOSE_PENALTY + 1, is_loose=True) for optics in moved]


def _outwards(centres_nm: Sequence[float]) -> Array:
    return np.asarray(np.sign(np.array(centres_nm) - np.median(centres_nm)))


def loosened(optics: Optics) -> Optics:
    """The loose model that goes with light which is well known: the part may still scatter, or disperse."""
    extra = optics_of(optics.centres_nm.tolist(), 0.0, Tolerance(0.002, 0, 0.12, 0, 0.015), 0).covariance
    values = optics.values.copy()
    values[2 * optics.colours : 3 * optics.colours] *= 0.9
    return Optics(values, optics.covariance + extra, optics.penalty + 2 * _LOOSE_PENALTY, is_loose=True)
