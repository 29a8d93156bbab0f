"""What has been demosaiced of one frame. The views, the loupe and the probe share it, so no part is solved twice."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from threading import Event, Lock
from typing import NamedTuple

import numpy as np

from polarlab.app.workflows.live.calibrator import Calibrator
from polarlab.app.workflows.live.model import ChosenModel, model_for
from polarlab.processing.core.arrays import Bytes, Floats
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import Progress
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import demosaic
from polarlab.processing.demosaic.model import Model
from polarlab.processing.demosaic.reduced import demosaic_reduced
from polarlab.processing.gpu import Device
from polarlab.processing.images.preview import Planes, demosaiced_planes
from polarlab.processing.noise import Noise

# A region costs about as much as if it had this margin, for what its method reads around it and for each call's setup.
_COST_MARGIN_PX = 24


def work_of(region: Region) -> int:
    """What a method's time for a region is roughly proportional to."""
    return region.grown(_COST_MARGIN_PX).area


@dataclass(frozen=True)
class SolveSettings:
    """All that decides the numbers, apart from the frame. What the method does not use is None."""

    method: str
    model: ChosenModel | None
    noise: Noise
    device: Device | None
    calibrator: Calibrator
    shrink: int = 1
    """Above 1, the GPU sends back only the means of squares with this side."""


class _Arrays(NamedTuple):
    region: Region
    channels: Floats
    validity: Bytes


class Solved:
    """Any thread may read it while others add to it. A piece equals that part of the whole frame's result."""

    def __init__(self, frame: RawFrame, recipe: SolveSettings) -> None:
        self.frame, self.recipe = frame, recipe
        self.denoised = False
        self._arrays: _Arrays | None = None
        self._pieces: tuple[Region, ...] = ()
        self._adding = Lock()

    def covers(self, region: Region) -> bool:
        return not self._gaps(region)

    def missing(self, region: Region) -> list[Region]:
        """What to solve so that it covers the region: the gaps, or one piece around them if that is less work."""
        gaps = self._gaps(region)
        if len(gaps) < 2:
            return gaps
        around = gaps[0]
        for gap in gaps:
            around = around.union(gap)
        return [around] if work_of(around) <= sum(map(work_of, gaps)) else gaps

    def solve(
        self, region: Region, threads: int | None, cancel: Event, *, held: bool, progress: Progress | None = None
    ) -> None:
        """Cover the region. More of a held frame will follow, so room is made for all of it."""
        recipe = self.recipe
        for piece, frame, model in self._unsolved(region):
            image = demosaic(
                frame,
                method=recipe.method,
                region=piece,
                model=model,
                noise=recipe.noise,
                device=recipe.device,
                threads=threads,
                progress=progress,
                cancel=cancel,
            )
            self.denoised = image.denoised
            self._add(_Arrays(piece, image.channels, image.validity), held)

    def planes(self, region: Region, width: int, height: int) -> Planes:
        """Of a region that it covers."""
        assert self._arrays is not None
        extent, channels, validity = self._arrays
        return demosaiced_planes(channels, validity, region.relative_to(extent), width, height)

    def pixel(self, x: int, y: int) -> tuple[Floats, Bytes]:
        """The (4, C) channels and (C,) `Invalid` bits of a pixel that it covers."""
        assert self._arrays is not None
        extent, channels, validity = self._arrays
        return channels[y - extent.y, x - extent.x], validity[y - extent.y, x - extent.x]

    def _unsolved(self, region: Region) -> Iterator[tuple[Region, RawFrame, Model | None]]:
        """Each missing piece, with the frame as corrected for it and the model that solves it."""
        recipe = self.recipe
        model = model_for(recipe.method, recipe.model, self.frame.layout)
        for piece in self.missing(region):
            yield piece, recipe.calibrator.corrected_for(self.frame, piece, recipe.method, model), model

    def _gaps(self, region: Region) -> list[Region]:
        gaps = [region] if region.area else []
        for piece in self._pieces:
            gaps = [rest for gap in gaps for rest in gap.without(piece)]
        return gaps

    def _add(self, new: _Arrays, held: bool) -> None:
        with self._adding:
            if (arrays := self._arrays) is None:
                arrays = new
            else:
                if not arrays.region.contains(new.region):
                    # Pages that are never written take no memory.
                    extent = self.frame.bounds if held else arrays.region.union(new.region)
                    shape, colours = (extent.height, extent.width), self.frame.layout.colours
                    channels = np.zeros((*shape, 4, colours), np.float32)
                    old, arrays = arrays, _Arrays(extent, channels, np.zeros((*shape, colours), np.uint8))
                    _copy(old, arrays)
                _copy(new, arrays)
            # In this order, so that a reader who finds a piece finds its numbers too.
            self._arrays = arrays
            self._pieces = (new.region, *(piece for piece in self._pieces if not new.region.contains(piece)))


class SolvedReduced(Solved):
    """For a stream that is zoomed out. It holds one piece, at a fraction of its size."""

    def missing(self, region: Region) -> list[Region]:
        # A picture that is on screen may still need what is there.
        return [] if self.covers(region) else [reduce(Region.union, self._pieces, region)]

    def solve(
        self, region: Region, threads: int | None, cancel: Event, *, held: bool, progress: Progress | None = None
    ) -> None:
        recipe = self.recipe
        for piece, frame, model in self._unsolved(region):
            extent, channels, validity, self.denoised = demosaic_reduced(
                frame,
                recipe.method,
                piece,
                recipe.shrink,
                model=model,
                noise=recipe.noise,
                device=recipe.device,
                cancel=cancel,
            )
            self._arrays = _Arrays(extent, channels, validity)
            self._pieces = (piece,)

    def planes(self, region: Region, width: int, height: int) -> Planes:
        assert self._arrays is not None
        extent, channels, validity = self._arrays
        # In fractions of a square, so that the picture lies exactly where its region does.
        place = Region._make(value / self.recipe.shrink for value in region.relative_to(extent))
        return demosaiced_planes(channels, validity, place, width, height)

    def pixel(self, x: int, y: int) -> tuple[Floats, Bytes]:
        """Those of the square that holds it."""
        assert self._arrays is not None
        extent, channels, validity = self._arrays
        place = (y - extent.y) // self.recipe.shrink, (x - extent.x) // self.recipe.shrink
        return channels[place], validity[place]


def unsolved(frame: RawFrame, recipe: SolveSettings) -> Solved:
    return (SolvedReduced if recipe.shrink > 1 else Solved)(frame, recipe)


def _copy(part: _Arrays, into: _Arrays) -> None:
    place = part.region.relative_to(into.region).slices
    into.channels[place], into.validity[place] = part.channels, part.validity
