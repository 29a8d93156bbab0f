"""Least squares on each pixel's own series, and what the residuals say of noise and misfit.

Noise differs from one pixel to the next, and a misfit hardly does. So the noise is measured on the differences between
neighbours' residuals. A misfit is then sought in each pixel, which finds motion, and in the means of blocks, which
finds drift that is too faint to show in one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from threading import Event
from typing import NamedTuple

import numpy as np
import scipy
from threadpoolctl import ThreadpoolController

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.progress import Progress
from polarlab.processing.polarimetry.mueller.fitting import fit_series
from polarlab.processing.polarimetry.mueller.marks import MAX_ELEMENT_ERROR, MuellerMark
from polarlab.processing.polarimetry.mueller.strips import MAX_THREADS, in_strips
from polarlab.processing.polarimetry.mueller.sweep import Place, PlateSweep

WHOLE_AREA_PX = 16
"""Pixels whose four angles are whole may have been interpolated, and then about this many share their noise."""

_BLOCK = 16
_FALSE_MARKS = 1e-6
_MAX_MISFIT_SHARE = {MuellerMark.MISFIT: 0.4, MuellerMark.MIXED: 0.8}
_NOISE_DOUBT = 1.3
_MAX_NOISE = 0.25
_SAMPLED_ROWS, _MAX_SAMPLED_PAIRS, _MIN_PAIRS, _MIN_FREEDOM = 16, 4096, 32, 4
_MEDIAN_SQUARE = 0.455


@dataclass(eq=False)
class SeriesSolution:
    """Arrays begin with (H, W, planes), as `Place.where` addresses them."""

    values: Floats
    """The unknowns, of which the first is the light's S0."""
    variances: Floats
    """Of one sample of the series."""
    marks: Bytes
    misfit: float
    """How far the disagreement in a typical block may move an element, as a share of M00."""
    frame_misfits: Array
    """The residual of each frame beyond its noise, as a share of the mean sample."""


class _Blocks(NamedTuple):
    """Of one strip."""

    is_misfit: Array
    """For each column."""
    errors: Array
    """For each block that holds sound pixels."""
    misfits: int
    frame_squares: Array
    level_squares: float


class _Fit:
    """Of one place."""

    def __init__(self, sweep: PlateSweep, place: Place, design: Array, harm: float | None) -> None:
        self.sweep, self.place, self.design = sweep, place, np.ascontiguousarray(design, np.float32)
        inverse = np.linalg.pinv(design)
        self.inverse = np.ascontiguousarray(inverse, np.float32)
        self.freedom = len(design) - design.shape[1]
        self.gain = float(np.linalg.norm(inverse, axis=1).max())
        # Unlike noise, a misfit does not average away. About half of it is taken to act on one element.
        self.harm = harm or self.gain * len(design) ** 0.5 / 2
        self.chance = _NOISE_DOUBT * scipy.special.chdtri(max(self.freedom, 1), _FALSE_MARKS) / max(self.freedom, 1)
        self.area = WHOLE_AREA_PX if len(place.analysers_deg) > 1 else 1
        # Where angles were interpolated, a local misfit is most likely an edge.
        self.mark = MuellerMark.MIXED if self.area > 1 and sweep.mosaic else MuellerMark.MISFIT
        self.variance_at = self._noise_curve(design)

    def solve(self, rows: slice, into: SeriesSolution) -> _Blocks | None:
        samples, marks = self.sweep.series(self.place, rows)
        result = into.values[self.place.where][rows]
        in_place = result.flags.c_contiguous
        values = result if in_place else np.empty(result.shape, np.float32)
        residuals = np.ascontiguousarray(samples, np.float32).reshape(len(samples), -1)
        planes = fit_series(residuals, self.design, self.inverse, values.reshape(marks.size, -1))
        light, level, squares = planes.reshape(3, *marks.shape)
        variance, blocks = self.variance_at(level), None
        marks |= (light < self.sweep.dark_s0) * np.uint8(MuellerMark.DARK)
        marks |= (variance * self.gain**2 > (_MAX_NOISE * light) ** 2) * np.uint8(MuellerMark.DARK)
        if self.freedom:
            counted = (marks == 0).astype(np.float32)
            squares /= self.freedom
            is_misfit = (squares - self.chance * variance) * self.harm**2 > (MAX_ELEMENT_ERROR * light) ** 2
            is_misfit &= marks == 0
            if is_misfit.any() and (lone := is_misfit & _are_few(is_misfit, counted)).any():
                counted[lone] = 0
            sums = np.zeros((len(samples), marks.shape[1]), np.float32)
            _add_rows(residuals.reshape(samples.shape), counted, sums)
            blocks = self._blocks(sums, counted, light, level, variance)
            is_misfit |= blocks.is_misfit & (marks == 0)
            marks |= is_misfit * np.uint8(self.mark)
            variance = np.maximum(variance, squares)
        if not in_place:
            result[:] = values
        into.variances[self.place.where][rows], into.marks[self.place.where][rows] = variance, marks
        return blocks

    def _blocks(self, sums: Floats, counted: Floats, *planes: Array) -> _Blocks:
        starts = np.arange(0, sums.shape[1], _BLOCK)
        count = np.add.reduceat(counted.sum(0), starts).astype(np.float64)
        used, count = count > 0, np.maximum(count, 1)
        light, level, variance = (np.add.reduceat((each * counted).sum(0), starts) / count for each in planes)
        residuals = np.add.reduceat(sums, starts, axis=1) / count
        of_chance = variance * np.minimum(self.area / count, 1) + self.sweep.rounding_variance
        squares, to_error = (residuals**2).sum(0) / self.freedom, self.harm / np.where(used, light, 1)
        is_misfit = (squares - self.chance * of_chance) * to_error**2 > MAX_ELEMENT_ERROR**2
        errors = np.sqrt(np.maximum(squares - of_chance, 0)) * to_error
        of_samples = (residuals**2 - of_chance * self.freedom / len(sums)) @ (count * used)
        of_frames = of_samples.reshape(len(self.sweep.items), -1).mean(1)
        columns = is_misfit.repeat(_BLOCK)[: sums.shape[1]]
        return _Blocks(columns, errors[used], int(is_misfit[used].sum()), of_frames, float(level**2 @ count))

    def _noise_curve(self, design: Array) -> Callable[[Array], Floats]:
        """A sample's variance by the mean of its series, measured in each octave of light that the frames hold."""
        samples, marks = sampled_series(self.sweep, self.place)
        step = max(min(self.area // 2, samples.shape[2] - 1), 1)
        sound = (marks[:, step:] | marks[:, :-step]) == 0
        thinned = np.flatnonzero(sound)[:: sound.size // _MAX_SAMPLED_PAIRS + 1]
        rows, columns = np.unravel_index(thinned, sound.shape)
        left, right = samples[:, rows, columns].astype(np.float64), samples[:, rows, columns + step]
        differences, levels = (left - right) / 2**0.5, np.maximum((left + right).mean(0) / 2, 1e-9)
        if self.freedom >= _MIN_FREEDOM:
            differences = np.linalg.qr(design, "complete")[0][:, design.shape[1] :].T @ differences
        octaves = np.floor(np.log2(levels))
        groups = [group for each in np.unique(octaves) if (group := octaves == each).sum() >= _MIN_PAIRS]
        if not groups and len(levels):
            groups = [levels > 0]
        is_merged = any(each.exposure_range > 1 for each in self.sweep.items)
        variance_of = _uneven_variance if is_merged else _white_variance
        known = [(np.median(levels[group]), variance_of(differences[:, group])) for group in groups] or [(1, 0)]
        # Shot noise goes on growing past the brightest.
        at, variances = np.array([*known, np.multiply(known[-1], 1e9)]).T
        return lambda level: np.interp(level, at, variances).astype(np.float32)


def sampled_series(sweep: PlateSweep, place: Place) -> tuple[Floats, Bytes]:
    """`series` for a few rows from all over the frame."""
    count = sweep.rows_at(place)
    step = count // _SAMPLED_ROWS or 1
    if len(place.analysers_deg) == 1 or step == 1:
        return sweep.series(place, slice(step // 2, None, step))
    samples, marks = zip(*(sweep.series(place, slice(y, y + 1)) for y in range(step // 2, count, step)), strict=True)
    return np.concatenate(samples, axis=1), np.concatenate(marks)


def solve_series(
    sweep: PlateSweep,
    places: Sequence[Place],
    designs: Sequence[Array],
    *,
    harm: float | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> SeriesSolution:
    """Each place has its design. `harm` is how far a unit of residual moves an element, if that does not say."""
    fits = [_Fit(sweep, place, design, harm) for place, design in zip(places, designs, strict=True)]
    shape = *sweep.shape, places[-1].where[2] + 1
    values = np.empty((*shape, designs[0].shape[1]), np.float32)
    solution = SeriesSolution(
        values, np.empty(shape, np.float32), np.empty(shape, np.uint8), 0.0, np.zeros(len(sweep.items))
    )

    def solve(rows: slice) -> list[_Blocks | None]:
        return [fit.solve(rows, solution) for fit in fits if rows.start < sweep.rows_at(fit.place)]

    # The sweep keeps one strip of whole pixels at a time.
    threads = MAX_THREADS if len(places[0].analysers_deg) == 1 else 1
    with _blas().limit(limits=1, user_api="blas"):
        strips = in_strips(solve, sweep.rows_at(places[0]), _BLOCK, progress, cancel, threads)
    if blocks := [each for strip in strips for each in strip if each and len(each.errors)]:
        errors, misfits = np.concatenate([each.errors for each in blocks]), sum(each.misfits for each in blocks)
        solution.misfit = float(np.median(errors))
        if misfits >= _MAX_MISFIT_SHARE[fits[0].mark] * len(errors):
            # Then the instrument is at fault, and also spoils what hides it, such as a polarizer.
            solution.marks |= np.uint8(MuellerMark.MISFIT)
            solution.misfit = float(np.median(np.sort(errors)[-misfits:]))
        squares = np.sum([each.frame_squares for each in blocks], axis=0)
        solution.frame_misfits = np.sqrt(np.maximum(squares, 0) / sum(each.level_squares for each in blocks))
    return solution


@cache
def _blas() -> ThreadpoolController:
    """Finding the libraries takes as long as a small sweep."""
    return ThreadpoolController()


def _are_few(found: Array, counted: Floats) -> Array:
    """For each column, whether under half of its block was found. An edge then says nothing of the pixels beside it."""
    starts = np.arange(0, found.shape[1], _BLOCK)
    are_few = 2 * np.add.reduceat(found.sum(0), starts) < np.add.reduceat(counted.sum(0), starts)
    return np.asarray(are_few.repeat(_BLOCK)[: found.shape[1]])


def _white_variance(differences: Array) -> float:
    """Of (dimensions, pairs). Texture and motion fill only a few directions, and outliers only a few pairs."""
    if differences.shape[1] >= 4 * len(differences):
        differences = np.linalg.eigh(differences @ differences.T)[1].T @ differences
        return float(np.median(np.median(differences**2, axis=1))) / _MEDIAN_SQUARE
    return _uneven_variance(differences)


def _uneven_variance(differences: Array) -> float:
    """Over all directions. In a bracket, the few samples that only a short exposure holds carry most of the noise."""
    return float(np.median(np.mean(differences**2, axis=0)))


@kernel
def _add_rows(residuals: Floats, counted: Floats, sums: Floats) -> None:
    for frame in range(len(residuals)):
        for y in range(len(counted)):
            for x in range(counted.shape[1]):
                sums[frame, x] += residuals[frame, y, x] * counted[y, x]
