"""Denoising a steadied frame, whose noise is low where the scene is still and whole where it has moved."""

from collections.abc import Callable
from copy import copy

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic.tiles import Mosaic, Solver
from polarlab.processing.noise import NoiseLevel

# A block with less than this share of the still parts' exposures has nearly twice their noise.
_MIN_STILL_SHARE = 0.3
# About what a method reads around a region.
_MARGIN_PX = 24

MakeSolver = Callable[[NoiseLevel | None], Solver]
"""Prepares a method for a level of noise."""


def solver_for_noise(frame: RawFrame, noise: NoiseLevel | None, make: MakeSolver) -> Solver:
    """`noise` is that of one frame."""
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
        for within in _boxes_around(has_moved):
            box = within._replace(x=inside.x + within.x, y=inside.y + within.y)
            moved, extent = self._moved.solve(mosaic, mosaic.in_whole_blocks(box))
            source, target = moved[box.relative_to(extent).slices], channels[box.relative_to(covered).slices]
            np.copyto(target, source, where=has_moved[within.slices][..., None])
        return channels, covered


def _boxes_around(marked: Array) -> list[Region]:
    """One for each patch, or one for all if that is less work."""
    values = marked.view(np.uint8)
    boxes = [Region(*map(int, each[:4])) for each in cv2.connectedComponentsWithStats(values)[2][1:]]
    around = Region(*cv2.boundingRect(values))
    is_cheaper = sum(box.grown(_MARGIN_PX).area for box in boxes) < around.grown(_MARGIN_PX).area
    return boxes if is_cheaper else [around]
