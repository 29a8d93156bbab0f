"""Transmissions of a set of pillars, from our solver or another."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from polarlab.processing.core.errors import InputError

_TOLERANCE_UM = 1e-6


@dataclass(frozen=True, eq=False)
class AtomTable:
    """`sides_um` is (atoms, 2), holding a and b. `transmission` is (wavelengths, atoms), for light along a."""

    sides_um: NDArray[np.float64]
    transmission: NDArray[np.complex64]

    def within(self, side_range_um: tuple[float, float]) -> "AtomTable":
        kept = _is_within(self.sides_um, side_range_um)
        return AtomTable(self.sides_um[kept], self.transmission[:, kept])


def design_range_um(period_um: float) -> tuple[float, float]:
    """Sides whose pillars clear their neighbours at any rotation: 60 to 250 nm at a period of 400 nm."""
    return round(0.15 * period_um, 7), round(0.625 * period_um, 7)


def check_side_range(side_range_um: tuple[float, float], period_um: float) -> None:
    low, high = side_range_um
    if not 0 < low < high <= period_um:
        raise InputError(
            f"Sides from {low:g} to {high:g} um do not fit a period of {period_um:g} um. "
            "Give a rising range in micrometres, above 0 and up to the period."
        )


def table_sides(
    period_um: float, side_range_um: tuple[float, float], steps: int, design_steps: int
) -> NDArray[np.float64]:
    """A grid from an eighth of the period to all of it, replaced by a finer one over the range that designs use."""
    whole, fine = _grid(period_um / 8, period_um, steps), _grid(*side_range_um, design_steps)
    return np.unique(np.concatenate([whole[~_is_within(whole, side_range_um)], fine]), axis=0)


def _grid(low_um: float, high_um: float, steps: int) -> NDArray[np.float64]:
    sides = np.linspace(low_um, high_um, steps).round(7)
    return np.stack(np.meshgrid(sides, sides, indexing="ij"), axis=-1).reshape(-1, 2)


def _is_within(sides_um: NDArray[np.float64], side_range_um: tuple[float, float]) -> NDArray[np.bool_]:
    low, high = side_range_um
    return np.asarray(((sides_um >= low - _TOLERANCE_UM) & (sides_um <= high + _TOLERANCE_UM)).all(axis=1))
