"""Statistics of shapes, and profiles along lines."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from polarlab.processing.arrays import Array
from polarlab.processing.errors import InputError
from polarlab.processing.frames import RawFrame
from polarlab.processing.image import NO_METHOD, PolarImage
from polarlab.processing.measuring.cells import Estimate, estimate, pooled, with_noise_from_tiles
from polarlab.processing.measuring.shapes import Line, Rectangle, Shape
from polarlab.processing.measuring.statistics import RegionStatistics
from polarlab.processing.region import Region
from polarlab.processing.validity import Invalid

_CORRELATION_TILE_PX = 16
_PROFILE_STEPS = 3


@dataclass(frozen=True, eq=False)
class Profile:
    distance_px: Array
    """(points,), from the line's first end."""
    statistics: RegionStatistics
    """With arrays of (points, C). Each point averages three periods of the mosaic, so neighbours overlap."""


@dataclass(frozen=True, eq=False)
class _Grid:
    """Evenly spaced cells of one colour. `x` and `y` are their centres."""

    colour: int
    samples: Array
    clipped: Array
    x: Array
    y: Array
    step_px: int
    offsets: Array
    tile_px: int | None = 0
    """For computed pixels, the side of a tile beyond which their noise is taken as independent. None if unknown."""

    def estimate(self, samples: Array, inside: Array, clipped: Array) -> Estimate:
        found = estimate(samples, inside, clipped, self.offsets)
        if self.tile_px is None:
            return found._replace(covariance=np.full_like(found.covariance, np.nan), freedom=0 * found.freedom)
        return with_noise_from_tiles(found, samples, inside & ~clipped, self.tile_px) if self.tile_px else found


def measure_region(source: RawFrame | PolarImage, shape: Shape | Region) -> RegionStatistics:
    """S0, DoLP and AoP per colour. An image that still has its mosaic is measured on that.

    Raises `InputError` for a shape that leaves the frame, and for a sensor without polarizers.
    """
    shape = Rectangle(*shape) if isinstance(shape, Region) else shape
    source = _undemosaiced(source)
    shape.require_inside(source.width, source.height)
    return _statistics(
        [
            (grid.colour, grid.estimate(grid.samples, shape.contains(grid.x, grid.y[:, None]), grid.clipped))
            for grid in _grids(source, shape.bounds)
        ]
    )


def line_profile(source: RawFrame | PolarImage, line: Line) -> Profile:
    """Statistics at every period of the mosaic along a line, each averaged across the line's width."""
    source = _undemosaiced(source)
    line.require_inside(source.width, source.height)
    step_px = source.layout.period if isinstance(source, RawFrame) else 1
    # A narrower band could not tell a gradient across it from polarization.
    line = replace(line, width=max(line.width, _PROFILE_STEPS * step_px if step_px > 1 else 1.5))
    distance_px = np.arange(0, line.length_px + 1e-9, step_px)
    reach = math.ceil(math.hypot(line.width / step_px, _PROFILE_STEPS) / 2)
    chunks = np.array_split(distance_px, math.ceil(distance_px.size * (2 * reach + 1) ** 2 / 1e6))
    found = []
    for grid in _grids(source, line.bounds.grown(2 * step_px)):
        parts = [_along(grid, line, chunk, reach) for chunk in chunks]
        found.append((grid.colour, Estimate(*map(np.concatenate, zip(*parts, strict=True)))))
    return Profile(distance_px, _statistics(found))


def _along(grid: _Grid, line: Line, distance_px: Array, reach: int) -> Estimate:
    share, around = distance_px / line.length_px, np.arange(-reach, reach + 1)
    if not grid.clipped.size:
        raise InputError("The frame is too small for a profile. Measure a larger one.")
    columns, rows = (
        np.rint((start + share * (end - start) - centres[0]) / grid.step_px).astype(int)[:, None] + around
        for start, end, centres in ((line.x0, line.x1, grid.x), (line.y0, line.y1, grid.y))
    )
    columns, rows = columns[:, None, :], rows[:, :, None]
    column, row = columns.clip(0, grid.x.size - 1), rows.clip(0, grid.y.size - 1)
    along, across = line.along_and_across(grid.x[column], grid.y[row])
    near = np.abs(along - distance_px[:, None, None]) <= _PROFILE_STEPS * grid.step_px / 2
    inside = near & (np.abs(across) <= line.width / 2) & (column == columns) & (row == rows)
    return grid.estimate(grid.samples[:, row, column], inside, grid.clipped[row, column])


def _statistics(found: list[tuple[int, Estimate]]) -> RegionStatistics:
    colours = [pooled([part for colour, part in found if colour == each]) for each in sorted(dict(found))]
    axis = colours[0].cells.ndim
    return RegionStatistics.of(*(np.stack(values, axis) for values in zip(*colours, strict=True)))


def _undemosaiced(source: RawFrame | PolarImage) -> RawFrame | PolarImage:
    if isinstance(source, PolarImage) and source.frame is not None:
        return source.frame.cropped(source.region)
    return source


def _grids(source: RawFrame | PolarImage, bounds: Region) -> Iterator[_Grid]:
    bounds = bounds.intersection(Region(0, 0, source.width, source.height))
    return _mosaic_grids(source, bounds) if isinstance(source, RawFrame) else _image_grids(source, bounds)


def _mosaic_grids(frame: RawFrame, bounds: Region) -> Iterator[_Grid]:
    part = frame.cropped(bounds)
    layout, period = part.layout, part.layout.period
    angles, colours = layout.angle_indices(6, 6), layout.colour_indices(6, 6)
    if part.pixels.dtype.kind == "f" and not np.isfinite(part.pixels).all():
        raise InputError("Some samples in the region are NaN or infinite. Replace them, or move the region.")
    first_row, first_column = (phase % 2 for phase in layout.colour_phase or (0, 0))
    for cell_row, cell_column in np.ndindex(period // 2, period // 2):
        top, left = first_row + 2 * cell_row, first_column + 2 * cell_column
        y, x = np.arange(top, part.height - 1, period), np.arange(left, part.width - 1, period)
        sites = [divmod(int(site), 2) for site in np.argsort(angles[top : top + 2, left : left + 2], None)]
        raw = np.stack([part.pixels[top + i :: period, left + j :: period][: y.size, : x.size] for i, j in sites])
        samples = np.subtract(raw, part.black_level, dtype=np.float32)
        samples /= np.float32(part.white_level - part.black_level)
        clipped, offsets = raw.max(0) >= part.clip_level, (np.array(sites)[:, ::-1] - 0.5) / period
        yield _Grid(int(colours[top, left]), samples, clipped, bounds.x + x + 1, bounds.y + y + 1, period, offsets)


def _image_grids(image: PolarImage, bounds: Region) -> Iterator[_Grid]:
    x, y = bounds.x + np.arange(bounds.width) + 0.5, bounds.y + np.arange(bounds.height) + 0.5
    for colour in range(image.colours):
        samples = np.moveaxis(image.channels[*bounds.slices, :, colour], -1, 0)
        clipped = image.validity[*bounds.slices, colour] & np.uint8(Invalid.CLIPPED) > 0
        excess = np.abs((samples[0] + samples[2]) - (samples[1] + samples[3])).max()
        from_stokes = excess <= 1e-6 * np.abs(samples).max()
        tile_px = _CORRELATION_TILE_PX if image.method != NO_METHOD else int(from_stokes)
        # Denoising hides from every comparison of neighbours some of the noise that a region's mean still has.
        yield _Grid(colour, samples, clipped, x, y, 1, np.zeros((4, 2)), None if image.denoised else tile_px)
