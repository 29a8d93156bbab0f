"""The retardance of a region.

An even region is read from its mean light, which has the least noise and none of noise's bias. Any other is the mean
of its cells as vectors along twice their axes, which is the retardance of its mean stress.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polarlab.processing.applications.photoelasticity.folds import Folding
from polarlab.processing.applications.photoelasticity.marks import ASSUMPTIONS, UNSEEN, RetardanceMark
from polarlab.processing.applications.photoelasticity.observation import (
    MAX_COLOUR_DOLP,
    MAX_REFERENCE_DOLP,
    Observation,
    Solution,
)
from polarlab.processing.applications.photoelasticity.orders import (
    MAX_MISFIT,
    UNSEEN_VARIANCE,
    OrderReader,
    joint_marks,
)
from polarlab.processing.applications.photoelasticity.scan import MAX_RETARDANCE_NM, NO_FIT
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.images.validity import DARK_CELL_SUM, Invalid
from polarlab.processing.measuring import RegionStatistics, Shape

MAX_EVEN_SPREAD = 0.04
"""In DoLP, beyond noise."""

MIN_MARKED_SHARE = 0.02
"""A region takes the marks of this share of its cells."""

_SAME_ORDER_NM = 60.0
_SAMPLED_CELLS = 400
_OWN_MARKS = int(
    RetardanceMark.NEAR_FOLD
    | RetardanceMark.AMBIGUOUS
    | RetardanceMark.MISFIT
    | RetardanceMark.BEYOND_RANGE
    | RetardanceMark.TOO_FINE
)
"""Those that mean light can tell better than its cells."""


@dataclass(frozen=True, eq=False)
class MeanLight:
    """Arrays are (C,), as in a `Observation`."""

    change: Array
    reference: Array
    variance: Array
    transmittance: Array
    marks: Array
    spread: Array
    """The variance of the cells' `change` beyond their noise."""

    @property
    def is_even(self) -> bool:
        return bool(self.spread.max() < MAX_EVEN_SPREAD**2)


class Mean(NamedTuple):
    """Arrays are (K,), as in a `Solution`. What cannot be told is NaN."""

    vector_nm: Array
    variance_nm2: Array
    axis_variance_rad2: Array
    """Of twice the axis."""
    spread_nm: Array
    marks: Array


def _cells_in(shape: Shape, seen: Observation) -> tuple[Array, Array, Array]:
    """The rows and columns of the cells that a shape covers, and the share of each that it does."""
    bounds, side = shape.bounds, seen.cell_px
    top, left = max(bounds.y // side, 0), max(bounds.x // side, 0)
    bottom = min(-(-(bounds.y + bounds.height) // side), seen.marks.shape[1])
    right = min(-(-(bounds.x + bounds.width) // side), seen.marks.shape[2])
    x, y = np.arange(left * side, right * side) + 0.5, np.arange(top * side, bottom * side) + 0.5
    shares = shape.contains(x, y[:, None]).reshape(bottom - top, side, right - left, side).sum(1).sum(2) / side**2
    down, across = np.nonzero(shares)
    if not down.size:
        raise InputError(f"The {shape} holds no pixel. Make it larger.")
    return top + down, left + across, shares[down, across]


def mean_light(sample: RegionStatistics, reference: RegionStatistics, shape: Shape, seen: Observation) -> MeanLight:
    (after, after_variance), (before, before_variance) = _linear(sample), _linear(reference)
    rows, columns, shares = _cells_in(shape, seen)
    change, noise = seen.change[:, rows, columns], seen.noise[:, rows, columns]
    is_seen = (seen.marks[:, rows, columns] & UNSEEN == 0) & (shares >= shares.max() / 2)
    count = np.maximum(is_seen.sum(1), 1)
    centre, cell_noise = (change * is_seen).sum(1) / count, (noise * is_seen).sum(1) / count
    spread = np.maximum((np.abs(change - centre[:, None]) ** 2 * is_seen).sum(1) / count - 2.4 * cell_noise, 0)
    variance = after_variance + before_variance
    # Too few samples cannot tell their own noise, and take the picture's.
    variance = np.where(np.isfinite(variance), variance, cell_noise / count)
    marks = (sample.marks | reference.marks).astype(np.uint32)
    is_lit = (sample.s0 >= DARK_CELL_SUM / 2) & (reference.s0 >= DARK_CELL_SUM / 2)
    marks |= (~is_lit & (marks & Invalid.CLIPPED.value == 0)) * np.uint32(Invalid.DARK)
    transmittance = np.where(is_lit, sample.s0, 1) / np.where(is_lit, reference.s0, 1)
    return MeanLight(
        np.where(is_lit, after - before, 0), np.where(is_lit, before, 0), variance, transmittance, marks, spread
    )


def _linear(statistics: RegionStatistics) -> tuple[Array, Array]:
    """(S1 + i·S2) / S0, and the variance of its worse direction, widened where few samples estimate it."""
    s0 = np.where(statistics.s0 > 0, statistics.s0, np.nan)
    q, u = statistics.s1 / s0, statistics.s2 / s0
    one, zero = np.ones_like(q), np.zeros_like(q)
    rows = np.stack([-q, one, zero, -u, zero, one], -1).reshape(-1, 2, 3)
    (qq, qu), (_, uu) = np.moveaxis(rows @ statistics.covariance @ rows.mT, 0, -1)
    freedom = np.where(statistics.degrees_of_freedom > 2, statistics.degrees_of_freedom, np.nan)
    return q + 1j * u, ((qq + uu) / 2 + np.hypot((qq - uu) / 2, qu)) / s0**2 * (1 + 2 / (freedom - 2))


def mean_in(
    shape: Shape, light: MeanLight, seen: Observation, solution: Solution, reader: OrderReader | Folding
) -> Mean:
    rows, columns, shares = _cells_in(shape, seen)
    cell_marks = solution.marks[:, rows, columns]
    weights = shares * (cell_marks & UNSEEN == 0)
    count = np.where(weights.any(1), weights.sum(1), np.nan)

    def mean(values: Array) -> Array:
        return np.asarray((values * weights).sum(1) * (1 / count))

    bits = 1 << np.arange(32, dtype=np.uint32)
    bits = bits[bits & np.bitwise_or.reduce(cell_marks, None) != 0]
    marks = np.zeros(len(cell_marks), np.uint32)
    for bit in bits:
        marks |= ((cell_marks & bit != 0) @ shares > MIN_MARKED_SHARE * shares.sum()) * bit
    vectors_nm, variances_nm2 = solution.vector_nm[:, rows, columns], solution.variance_nm2[:, rows, columns]
    vector_nm, sizes_nm = mean(vectors_nm), np.abs(vectors_nm)
    cell_noise = seen.noise[:, rows, columns]

    is_joint = isinstance(reader, OrderReader)
    max_dolp = MAX_COLOUR_DOLP if is_joint else MAX_REFERENCE_DOLP
    own_marks = light.marks | (np.abs(light.reference) > max_dolp) * np.uint32(RetardanceMark.NOT_CIRCULAR)
    variance = light.variance + light.spread**2 * light.is_even
    if isinstance(reader, OrderReader):
        own_marks, is_unseen = joint_marks(own_marks[:, None])
        variance = np.where(is_unseen[:, 0] & (light.marks != Invalid.CLIPPED), UNSEEN_VARIANCE, variance)
        gains = _gains(reader, sizes_nm[0])
        from_cell_noise = 1 / np.maximum((gains / np.maximum(cell_noise, 1e-12)).sum(0, keepdims=True), 1e-6)
        from_noise = mean(1 / np.maximum((gains / np.maximum(variance, 1e-12)[:, None]).sum(0, keepdims=True), 1e-6))
    else:
        change, reference = seen.change[:, rows, columns], seen.reference[:, rows, columns]
        floor = reader.read(change, reference, 0 * cell_noise)[1]
        from_cell_noise = np.maximum(reader.read(change, reference, cell_noise)[1] - floor, 0)
        from_noise = mean(np.maximum(reader.read(change, reference, variance[:, None])[1] - floor, 0))
    spread_nm = np.sqrt(np.maximum(mean(np.abs(sizes_nm - mean(sizes_nm)[:, None]) ** 2) - mean(from_cell_noise), 0))
    # Errors of the model are common to all cells, and do not average out.
    variance_nm2 = mean(np.sqrt(np.maximum(variances_nm2 - from_cell_noise, 0))) ** 2 + from_noise

    # Marks too few for the region's own must not leave their guesses uncounted.
    is_guess = cell_marks & ~np.uint32(ASSUMPTIONS | RetardanceMark.NEAR_FOLD.value | Invalid.DEFECTIVE.value) != 0
    variance_nm2 += mean(is_guess * np.maximum(sizes_nm, mean(sizes_nm)[:, None])) ** 2 / 4

    strength = np.abs(light.change) ** 2
    if light.is_even:
        if isinstance(reader, OrderReader):
            is_known = not marks[0] & (RetardanceMark.AMBIGUOUS | RetardanceMark.MISFIT | RetardanceMark.TOO_FINE)
            found = _even(reader, light, variance, vector_nm[0] if is_known else None)
            found[2][0] |= marks[0] & RetardanceMark.BEYOND_RANGE * is_known
        else:
            found = reader.read(light.change, light.reference, variance)
        vector_nm, variance_nm2 = (np.where(np.isnan(count), np.nan, each) for each in found[:2])
        marks = marks & ~np.uint32(_OWN_MARKS) | found[2].astype(np.uint32)
    else:
        strength = (np.abs(seen.change[:, rows, columns]) ** 2).mean(1) * (np.abs(vector_nm) / mean(sizes_nm)) ** 2
    certainty = strength / np.maximum(variance, 1e-14)
    axis_variance_rad2 = 1 / np.maximum(certainty.sum(keepdims=True) if is_joint else certainty, 1e-12)
    return Mean(vector_nm, variance_nm2, axis_variance_rad2, spread_nm, marks | own_marks)


def _gains(reader: OrderReader, sizes_nm: Array) -> Array:
    """(C, N): the squared change of each colour for one nm."""
    knots_nm = np.linspace(0, max(sizes_nm.max(initial=0), 1), _SAMPLED_CELLS)
    slopes = reader.models[0].response(knots_nm)[1].imag
    return np.array([np.interp(sizes_nm, knots_nm, each**2) for each in slopes.T])


def _even(
    reader: OrderReader, light: MeanLight, variance: Array, known_nm: complex | None
) -> tuple[Array, Array, Array]:
    """`known_nm` is the mean of the cells, where their order is not in doubt."""
    change = light.change * (variance < UNSEEN_VARIANCE)
    found, axis, marks = reader.read(change[None], light.reference[None], variance[None], light.transmittance[None])
    best = 0
    if known_nm is not None:
        along_nm = (known_nm * axis[0].conj()).real
        apart_nm = np.abs(found.retardance_nm[0] - along_nm) + (found.cost[0] >= NO_FIT) * NO_FIT
        if apart_nm.min() < _SAME_ORDER_NM:
            best = int(apart_nm.argmin())
            marks &= ~int(RetardanceMark.AMBIGUOUS)
            marks |= (found.misfit[0, best] > MAX_MISFIT) * int(RetardanceMark.MISFIT)
        else:
            marks |= int(RetardanceMark.AMBIGUOUS)
    retardance_nm = found.retardance_nm[:, best] if found.cost[0, best] < NO_FIT else np.array([np.nan])
    marks |= (np.abs(retardance_nm) > MAX_RETARDANCE_NM) * int(RetardanceMark.BEYOND_RANGE)
    # Colours that disagree by more than they should are each worth less.
    widening = np.clip(found.misfit[:, best] / 2, 1, MAX_MISFIT)
    return retardance_nm * axis, found.variance_nm2[:, best] * widening, marks
