"""Running a method over a frame in tiles, on all cores.

Tiles lie on a grid of 4×4 blocks that is tied to the frame, and each reads as far around itself as its method
reaches. A pixel therefore comes out the same, bit for bit, whichever region or tile it is computed in.
"""

import os
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from functools import lru_cache
from itertools import pairwise
from threading import Event
from typing import Protocol

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.core.region import Region
from polarlab.processing.core.stokes import fill_dolp_and_aop
from polarlab.processing.demosaic.bands import ALONE, RowBands
from polarlab.processing.images.defects import defects_in
from polarlab.processing.images.exposure_map import MAX_SCALED_SAMPLE
from polarlab.processing.noise import NoiseLevel

BLOCK = 4

# Past this, memory bandwidth is spent, and more threads would only hold more tiles.
_MAX_THREADS = 16

_MIN_SURVEYED_PIXELS, _SURVEY_MARGIN, _SURVEY_ROWS = 250_000, 16, 128


class Mosaic:
    """A frame's samples, continued past its edges by repeating the outermost period."""

    def __init__(
        self, frame: RawFrame, cancel: Event | None, noise: NoiseLevel | None = None, *, mends: bool = True
    ) -> None:
        self._frame, self._mends = frame, mends
        self._surveyed, self._defects = Region(0, 0, 0, 0), (np.empty(0), np.empty(0), np.empty(0))
        self.noise = noise
        """What a method that can should remove. Without it, the samples are taken as exact."""
        self.scale: float | None = None
        """Brings a merged frame's samples to the scale of one of its longer exposures."""
        self.cancel = cancel
        self.bands = ALONE
        """How a solver may share a tile's work."""
        row, column = frame.layout.colour_phase or (0, 0)
        self._origin = (-column, -row)
        self.layout: Layout = frame.layout.cropped(*self._origin)
        """The layout at the corner of every block. With colour, that is a red cell's corner."""
        self.bounds = self.in_whole_blocks(frame.bounds)

    def in_whole_blocks(self, region: Region) -> Region:
        x = region.x - (region.x - self._origin[0]) % BLOCK
        y = region.y - (region.y - self._origin[1]) % BLOCK
        width, height = region.x + region.width - x, region.y + region.height - y
        return Region(x, y, width + -width % BLOCK, height + -height % BLOCK)

    def survey(self, region: Region, pool: Executor) -> None:
        """Find a large region's defects once, where its overlapping tiles would each look for them."""
        if not self._mends or region.width * region.height < _MIN_SURVEYED_PIXELS:
            return
        whole = region.grown(_SURVEY_MARGIN).intersection(self._frame.bounds)

        def in_band(top: int) -> tuple[Array, Array, Array]:
            raise_if_cancelled(self.cancel)
            band = Region(whole.x, top, whole.width, _SURVEY_ROWS).intersection(whole)
            rows, columns, stand_ins, _, _ = defects_in(self._frame, band)
            return rows + top, columns + whole.x, stand_ins

        bands = pool.map(in_band, range(whole.y, whole.y + whole.height, _SURVEY_ROWS))
        rows, columns, stand_ins = (np.concatenate(part) for part in zip(*bands, strict=True))
        self._surveyed, self._defects = whole, (rows, columns, stand_ins)

    def _defects_in(self, region: Region) -> tuple[Array, Array, Array]:
        if region.intersection(self._surveyed) != region:
            return defects_in(self._frame, region)[:3]
        first, stop = np.searchsorted(self._defects[0], [region.y, region.y + region.height])
        rows, columns, stand_ins = (part[first:stop] for part in self._defects)
        inside = (region.x <= columns) & (columns < region.x + region.width)
        return rows[inside] - region.y, columns[inside] - region.x, stand_ins[inside]

    def samples(self, region: Region) -> Floats:
        """Any region, with black at 0 and white at 1, and with stand-ins for defective samples."""
        frame = self._frame
        rows, outside_rows = _continued(region.y, region.height, frame.height, self.layout.period)
        columns, outside_columns = _continued(region.x, region.width, frame.width, self.layout.period)
        left, top = int(columns.min()), int(rows.min())
        source = Region(left, top, int(columns.max()) + 1 - left, int(rows.max()) + 1 - top)
        known = frame.normalized(source)
        if frame.pixels.dtype.kind == "f" and not np.isfinite(known).all():
            raise InputError("The mosaic holds NaN or infinite samples. Replace them with numbers first.")
        if self._mends:
            y, x, stand_ins = self._defects_in(source)
            known[y, x] = stand_ins
        if self.scale:
            np.minimum(known * np.float32(self.scale), MAX_SCALED_SAMPLE, out=known)
        if source == region:
            return known
        inside, samples = region.intersection(frame.bounds), np.empty((region.height, region.width), np.float32)
        samples[inside.relative_to(region).slices] = known[inside.relative_to(source).slices]
        samples[outside_rows] = known[rows[outside_rows, None] - top, columns - left]
        samples[:, outside_columns] = known[rows[:, None] - top, columns[outside_columns] - left]
        return samples


@lru_cache(maxsize=256)
def _continued(start: int, count: int, size: int, period: int) -> tuple[Array, Array]:
    """Along one axis: where each wanted sample is found, and which of them lie outside the frame."""
    wanted = np.arange(start, start + count)
    found = np.where(wanted < 0, wanted % period, wanted)
    found = np.where(wanted >= size, size - period + (wanted - size) % period, found)
    return found, np.flatnonzero(found != wanted)


class Solver(Protocol):
    """A method, prepared for one layout."""

    @property
    def tile_size(self) -> tuple[int, int]:
        """The largest (width, height) worth solving at once."""

    def solve(self, mosaic: Mosaic, tile: Region) -> tuple[Floats, Region]:
        """C-ordered (h, w, 4·C) channels, and the region that they cover, which holds `tile`."""


def solve_in_tiles(
    solver: Solver, mosaic: Mosaic, region: Region, threads: int | None, progress: Progress | None
) -> tuple[Floats, Floats, Floats, Floats]:
    """The channels, S0, DoLP and AoP of a region."""
    shape = (region.height, region.width, mosaic.layout.colours)
    channels = np.empty((*shape[:2], 4, shape[2]), np.float32)
    s0, dolp, aop = (np.empty(shape, np.float32) for _ in range(3))
    rows = [array.reshape(region.height, -1) for array in (channels, s0, dolp, aop)]

    def fill(tile: Region) -> None:
        raise_if_cancelled(mosaic.cancel)
        solved, covered = solver.solve(mosaic, tile)
        wanted = tile.intersection(region)
        source, target = wanted.relative_to(covered), wanted.relative_to(region)
        _store(solved.reshape(len(solved), -1), source.x, source.y, *target, shape[2], *rows)

    tiles = split_into_tiles(mosaic.in_whole_blocks(region), *solver.tile_size)
    threads = min(threads or available_cores(), _MAX_THREADS)
    # Threads work far apart: two that first touch the same page of output would both wait while it is cleared.
    run = -(-len(tiles) // threads)
    tiles = [tile for start in range(run) for tile in tiles[start::run]]
    pool = ThreadPoolExecutor(threads, "demosaic")
    # With few tiles, threads would be left waiting.
    mosaic.bands = RowBands(pool, threads if len(tiles) < 2 * threads and len(tiles) % threads else 1)
    try:
        mosaic.survey(region, pool)
        for finished, future in enumerate(as_completed([pool.submit(fill, tile) for tile in tiles]), 1):
            future.result()
            if progress:
                progress(finished / len(tiles))
    finally:
        mosaic.bands = ALONE
        pool.shutdown(cancel_futures=True)
    return channels, s0, dolp, aop


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def split_into_tiles(region: Region, max_width: int, max_height: int) -> list[Region]:
    def edges(start: int, size: int, most: int) -> list[int]:
        count = -(-size // most)
        return [start + size // BLOCK * i // count * BLOCK for i in range(count + 1)]

    return [
        Region(left, top, right - left, bottom - top)
        for top, bottom in pairwise(edges(region.y, region.height, max_height))
        for left, right in pairwise(edges(region.x, region.width, max_width))
    ]


@kernel
def _store(
    solved: Floats,
    from_x: int,
    from_y: int,
    x: int,
    y: int,
    width: int,
    height: int,
    colours: int,
    channels: Floats,
    s0: Floats,
    dolp: Floats,
    aop: Floats,
) -> None:
    """Copy a tile out and derive its products while each row is still in the cache. Arrays are (rows, values)."""
    s1, s2 = np.empty(width * colours, np.float32), np.empty(width * colours, np.float32)
    first, last = x * colours, (x + width) * colours
    half = simd.repeated(np.float32(0.5))
    for row in range(height):
        source = solved[from_y + row, 4 * colours * from_x :]
        target, total = channels[y + row, 4 * first : 4 * last], s0[y + row, first:last]
        for i in range(target.size):
            target[i] = source[i]
        if colours == 1:
            for i in range(width):
                i0, i45, i90, i135 = source[4 * i], source[4 * i + 1], source[4 * i + 2], source[4 * i + 3]
                total[i], s1[i], s2[i] = ((i0 + i90) + (i45 + i135)) * np.float32(0.5), i0 - i90, i45 - i135
        else:
            # Whole lanes overhang their four pixels, so the last few of a row are left to the plain loop.
            in_fours = max(width - 2, 0) // 4 * 4
            for pixel in range(0, in_fours, 4):
                at, i = 12 * pixel, 3 * pixel
                a, b = simd.load_triples(source, at, 12), simd.load_triples(source, at + 3, 12)
                c, d = simd.load_triples(source, at + 6, 12), simd.load_triples(source, at + 9, 12)
                simd.store(total, i, simd.multiply(simd.add(simd.add(a, c), simd.add(b, d)), half))
                simd.store(s1, i, simd.subtract(a, c))
                simd.store(s2, i, simd.subtract(b, d))
            for pixel in range(in_fours, width):
                for colour in range(3):
                    at, i = 12 * pixel + colour, 3 * pixel + colour
                    i0, i45, i90, i135 = source[at], source[at + 3], source[at + 6], source[at + 9]
                    total[i], s1[i], s2[i] = ((i0 + i90) + (i45 + i135)) * np.float32(0.5), i0 - i90, i45 - i135
        fill_dolp_and_aop(total, s1, s2, dolp[y + row, first:last], aop[y + row, first:last])
