"""Demosaicing frames whose noise differs from place to place.

A steadied frame's is low where the scene is still, and whole where it has moved. A merged frame's follows the
exposures that hold each part.
"""

from bisect import bisect
from collections.abc import Callable
from copy import copy
from functools import cache

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic.tiles import Mosaic, Solver
from polarlab.processing.images.exposure_map import exposure_scales
from polarlab.processing.images.validity import Spread
from polarlab.processing.noise import NoiseLevel

# A block with less than this share of the still parts' exposures has nearly twice their noise.
_MIN_STILL_SHARE = 0.3
# About what a method reads around a region.
_MARGIN_PX = 24

MakeSolver = Callable[[NoiseLevel | None], Solver]
"""Prepares a method for a level of noise."""


def solver_for_noise(frame: RawFrame, noise: NoiseLevel | None, make: MakeSolver, spread: Spread) -> Solver:
    """`noise` is that of one frame."""
    if frame.merged:
        return _ByExposure(frame, noise, make, spread)
    if frame.steadied is None or noise is None:
        return make(noise)
    return _ByStillness(frame, noise.of_mean(frame.steadied.exposures), make, noise)


class _ByStillness:
    """What has moved is denoised as it would be without Steady, and the rest only as much as it still needs."""

    def __init__(self, frame: RawFrame, low: NoiseLevel, make: MakeSolver, whole: NoiseLevel) -> None:
        assert frame.steadied is not None
        self._bounds, self._steadied, self._low = frame.bounds, frame.steadied, low
        self._still, self._moved = make(low), make(whole)
        self.tile_size = self._still.tile_size

    def solve(self, mosaic: Mosaic, tile: Region) -> tuple[Floats, Region]:
        inside = tile.intersection(self._bounds)
        has_moved = self._steadied.exposures_in(inside) < _MIN_STILL_SHARE * self._steadied.exposures
        if has_moved.all():
            return self._moved.solve(mosaic, tile)
        quiet = copy(mosaic)
        quiet.noise = self._low
        channels, covered = self._still.solve(quiet, tile)
        if not has_moved.any():
            return channels, covered
        # A solver may use its array again.
        channels = channels.copy()
        _solve_marked(self._moved, mosaic, has_moved, inside, channels[inside.relative_to(covered).slices])
        return channels, covered


class _ByExposure:
    """Each part is solved on the scale of the longest exposure that holds it, as a method is used to seeing light."""

    def __init__(self, frame: RawFrame, noise: NoiseLevel | None, make: MakeSolver, spread: Spread) -> None:
        assert frame.merged is not None
        self._frame, self._ratios, self._levels = frame, frame.merged.ratios, spread.spoiled_levels(frame.layout)
        self._noise, self._make = noise, cache(make)
        self.tile_size = self._make(self._noise_at(1)).tile_size

    def _noise_at(self, scale: float) -> NoiseLevel | None:
        if self._noise is None:
            return None
        # Scales come as float32.
        index = bisect(self._ratios, scale * 1.001) - 1
        own, stop = self._noise.of_bracket(self._ratios, index), round(scale / self._ratios[index])
        return NoiseLevel(own.shot * stop**0.5, own.dark * stop)

    def solve(self, mosaic: Mosaic, tile: Region) -> tuple[Floats, Region]:
        inside = tile.intersection(self._frame.bounds)
        scales = exposure_scales(self._frame, inside, self._levels).solving
        channels = np.empty((inside.height, inside.width, 4 * mosaic.layout.colours), np.float32)
        for scale in np.unique(scales).tolist():
            scaled = copy(mosaic)
            scaled.noise, scaled.scale = self._noise_at(scale), scale if scale > 1 else None
            _solve_marked(self._make(scaled.noise), scaled, scales == scale, inside, channels)
        channels /= scales[..., None]
        return channels, inside


def _solve_marked(solver: Solver, mosaic: Mosaic, marked: Array, region: Region, channels: Floats) -> None:
    """`marked` and `channels` both cover the region."""
    for within in _boxes_around(marked):
        box = within._replace(x=region.x + within.x, y=region.y + within.y)
        solved, extent = solver.solve(mosaic, mosaic.in_whole_blocks(box))
        source = solved[box.relative_to(extent).slices]
        np.copyto(channels[within.slices], source, where=marked[within.slices][..., None])


def _boxes_around(marked: Array) -> list[Region]:
    """One for each patch, or one for all if that is less work."""
    values = marked.view(np.uint8)
    boxes = [Region(*map(int, each[:4])) for each in cv2.connectedComponentsWithStats(values)[2][1:]]
    around = Region(*cv2.boundingRect(values))
    is_cheaper = sum(box.grown(_MARGIN_PX).area for box in boxes) < around.grown(_MARGIN_PX).area
    return boxes if is_cheaper else [around]
