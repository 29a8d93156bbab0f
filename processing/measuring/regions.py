"""Statistics of shapes, and profiles along lines."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import SONY_LAYOUTS, Layout
from polarlab.processing.core.region import Region
from polarlab.processing.core.showable import Showable
from polarlab.processing.images.image import NO_METHOD, PolarImage
from polarlab.processing.images.items import binning_of
from polarlab.processing.lengths import checked_pixel_size_um
from polarlab.processing.measuring.estimate import Estimate
from polarlab.processing.measuring.images import measure_image
from polarlab.processing.measuring.mosaic import margin_px, measure_mosaic
from polarlab.processing.measuring.patches import Patches
from polarlab.processing.measuring.samples import Samples, samples_of
from polarlab.processing.measuring.shapes import Line, Rectangle, Shape
from polarlab.processing.measuring.spread import RegionSpread, spread_of_image, spread_of_mosaic
from polarlab.processing.measuring.statistics import RegionStatistics

_PROFILE_STEPS = 3
_MIN_PART_STEPS = 4
# A profile is measured in stretches, so that a long slanted line does not cost its whole bounding box.
_STRETCH_PX = 256
_STRETCH_SAMPLES = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Showable):
    distance_px: Array
    """(points,), from the line's first end."""
    statistics: RegionStatistics
    """With arrays of (points, C). Each point averages three periods of the mosaic, so neighbours overlap."""
    distance_mm: Array | None = None
    """On the sample, where the pixel size is known."""

    def __repr__(self) -> str:
        return f"<Profile over {self.distance_px[-1]:g} px: {self.statistics!r}>"


def measure(source: RawFrame | PolarImage, shape: Shape | Sequence[int] | None = None) -> RegionStatistics:
    """What `measure_region` gives for a shape, for (x, y, width, height), or by default for all of the source."""
    if not isinstance(source, RawFrame | PolarImage):
        raise InputError(f"A {type(source).__name__} cannot be measured. Pass one frame or image, such as frames[0].")
    if shape is None or isinstance(shape, Shape):
        return measure_region(source, shape or source.bounds)
    return measure_region(source, Region.of(shape))


def measure_region(source: RawFrame | PolarImage, shape: Shape | Region) -> RegionStatistics:
    """S0, DoLP and AoP per colour. An image that still has its mosaic is measured on that.

    A few pixels around the shape are read too, so give the whole frame rather than a crop.
    Raises `InputError` for a shape that leaves the frame, and for a sensor without polarizers.
    """
    shape, (x, y, width, height) = _placed(source, shape)
    return _only(source, _measured(source, Patches(np.array([x]), np.array([y]), width, height, shape.contains)))


def measure_with_spread(source: RawFrame | PolarImage, shape: Shape | Region) -> tuple[RegionStatistics, RegionSpread]:
    """What `measure_region` gives, and how S0, DoLP and AoP vary within the shape, from one reading of its samples."""
    shape, bounds = _placed(source, shape)
    patches = Patches(np.array([bounds.x]), np.array([bounds.y]), bounds.width, bounds.height, shape.contains)
    if isinstance(source, PolarImage) and source.frame is None:
        return _only(source, measure_image(source, patches)), spread_of_image(source, bounds, patches.shares(bounds)[0])
    samples, cover, layout = _cut(source, patches)
    spread = spread_of_mosaic(samples.each(lambda array: array[0]), cover[0], layout)
    return _only(source, measure_mosaic(samples, cover, layout)), spread


def image_pixel_size_um(source: RawFrame | PolarImage, pixel_size_um: float | None) -> float | None:
    """The size on the sample of one of the source's own pixels, from that of a sensor pixel: binning widens it."""
    if pixel_size_um is None:
        return None
    return checked_pixel_size_um(pixel_size_um) * binning_of(source)


def measure_parts(source: RawFrame | PolarImage, shape: Shape | Region, across: int = 4) -> RegionStatistics:
    """A shape cut into a grid of up to `across` parts each way, row by row, with arrays of (parts, C).

    No part is too narrow to have an uncertainty. One that the shape misses is NaN.
    """
    shape, bounds = _placed(source, shape)
    if across < 1:
        raise InputError(f"A shape cannot be cut into {across} parts. Choose 1 or more.")

    def edges(start: int, length: int) -> Array:
        count = min(max(length // (_MIN_PART_STEPS * _step_px(source)), 1), across)
        return np.asarray(start + np.arange(count + 1) * length // count)

    columns, rows = edges(bounds.x, bounds.width), edges(bounds.y, bounds.height)
    (left, top), (right, bottom) = (
        [each.reshape(-1, 1, 1) for each in np.meshgrid(columns[ends], rows[ends])] for ends in np.s_[:-1, 1:]
    )

    def cover(x: Array, y: Array) -> Array:
        return np.asarray(shape.contains(x, y) & ((x > left) & (x < right)) & ((y > top) & (y < bottom)))

    width, height = int((right - left).max()), int((bottom - top).max())
    found = _measured(source, Patches(left.ravel(), top.ravel(), width, height, cover))
    return RegionStatistics.of(*found, exposure_range=source.exposure_range)


def line_profile(source: RawFrame | PolarImage, line: Line, pixel_size_um: float | None = None) -> Profile:
    """Statistics at every period of the mosaic along a line, each averaged across the line's width."""
    line.require_inside(source.width, source.height)
    step_px = _step_px(source)
    # A narrower band could not tell a gradient across it from polarization.
    line = replace(line, width=max(line.width, _PROFILE_STEPS * step_px if step_px > 1 else 1.5))
    distance_px = np.arange(0, line.length_px + 1e-9, step_px)
    points = min(_STRETCH_PX / step_px, _STRETCH_SAMPLES / (line.width + 32) ** 2)
    stretches = np.array_split(distance_px, math.ceil(distance_px.size / points))
    found = [_measured(source, _along(line, each, _PROFILE_STEPS * step_px)) for each in stretches]
    statistics = RegionStatistics.of(
        *(np.concatenate(each) for each in zip(*found, strict=True) if each[0] is not None),
        exposure_range=source.exposure_range,
    )
    size_um = image_pixel_size_um(source, pixel_size_um)
    return Profile(distance_px, statistics, distance_px * size_um / 1000 if size_um else None)


def _along(line: Line, distance_px: Array, length_px: int) -> Patches:
    def cover(x: Array, y: Array) -> Array:
        along, across = line.along_and_across(x, y)
        inside = length_px / 2 - np.abs(along - distance_px[:, None, None]), line.width / 2 - np.abs(across)
        # Pixels on the rim count in part, so that the area's centre is the point itself.
        return np.asarray((inside[0] + 0.5).clip(0, 1) * (inside[1] + 0.5).clip(0, 1))

    cos, sin = (line.x1 - line.x0) / line.length_px, (line.y1 - line.y0) / line.length_px
    width, height = (abs(a) * (length_px + 1) + abs(b) * (line.width + 1) for a, b in ((cos, sin), (sin, cos)))
    x, y = line.x0 + cos * distance_px - width / 2, line.y0 + sin * distance_px - height / 2
    return Patches(np.floor(x).astype(int), np.floor(y).astype(int), math.ceil(width) + 1, math.ceil(height) + 1, cover)


def _placed(source: RawFrame | PolarImage, shape: Shape | Region) -> tuple[Shape, Region]:
    shape = Rectangle(*shape) if isinstance(shape, Region) else shape
    shape.require_inside(source.width, source.height)
    if isinstance(shape, Line):
        # A narrower band would miss some of the mosaic's sites.
        shape = replace(shape, width=max(shape.width, 1.5 * _step_px(source)))
    return shape, shape.bounds.intersection(source.bounds)


def _step_px(source: RawFrame | PolarImage) -> int:
    """The period of the mosaic that the source is, or was made from."""
    if isinstance(source, RawFrame):
        return source.layout.period
    return 1 if source.method == NO_METHOD and source.frame is None else SONY_LAYOUTS[source.colours].period


def _only(source: RawFrame | PolarImage, found: Estimate) -> RegionStatistics:
    return RegionStatistics.of(
        *(values[0] for values in found if values is not None), exposure_range=source.exposure_range
    )


def _measured(source: RawFrame | PolarImage, patches: Patches) -> Estimate:
    if isinstance(source, PolarImage) and source.frame is None:
        return measure_image(source, patches)
    return measure_mosaic(*_cut(source, patches))


def _cut(source: RawFrame | PolarImage, patches: Patches) -> tuple[Samples, Array, Layout]:
    """The patches of the source's mosaic, each pixel's share in their areas, and their layout."""
    frame, shown = (source, source.bounds) if isinstance(source, RawFrame) else (source.frame, source.region)
    assert frame is not None
    frame.layout.angle_indices(1, 1)  # This refuses a sensor without polarizers.
    layout = frame.layout.cropped(shown.x, shown.y)
    patches = patches.aligned(layout, margin_px(layout))
    area = patches.bounds
    samples = samples_of(frame, area._replace(x=area.x + shown.x, y=area.y + shown.y)).each(patches.cut_from)
    cover = patches.shares(shown._replace(x=0, y=0))
    if ((cover > 0) & ~samples.present).any():
        raise InputError("Some samples in the region are NaN or infinite. Replace them, or move the region.")
    return samples, cover, layout.cropped(area.x, area.y)
