"""Reducing a mosaic to the size of the screen, as its rows go by.

Binning superpixels would take each angle from a different place, and so turn every gradient into polarization.
Here a screen pixel is the mean, over its own area, of the mosaic smoothed three times by a box one period wide.
That filter has a triple zero at each of the mosaic's carriers, so the weights that fall on every angle and colour
have the same sum, centroid and second moments: unpolarized light stays unpolarized on any quadratic ramp.
Only detail sharp enough to reach the carriers themselves still leaks, as it does in any linear method.

The rows pass through a ring that stays in the cache, so a calibration can hand them over as it corrects them.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Floats, kernel_samples
from polarlab.processing.core.compiled import inner_kernel, kernel
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.defects import examine
from polarlab.processing.images.quick.defect_watch import DefectWatch

MAX_LEAD = 24
"""A feed may have written this many rows past those that it last called ready."""

_MARGIN = 28
"""For the neighbours of defects, and for what a calibration needs around those."""

_SMOOTHINGS = 3
_CHECKED_ROWS, _EXAMINED_SAMPLES, _REDUCED_ROWS, _MENDED_SAMPLES = range(4)


class Taps(NamedTuple):
    """Along one axis, output i weighs the samples from `base[i]` on; those in `first[i]:stop[i]` count."""

    base: Array
    first: Array
    stop: Array
    weights: Floats


class Scratch(NamedTuple):
    """Kernels that make no arrays compile far sooner."""

    patches: Floats
    in_column: Array
    before: Array
    sums: Floats
    interleaved: Floats
    block: Floats
    phases: Floats


class Reduction(NamedTuple):
    """The work on an area of a frame. Places count from its corner, and row y is kept at y modulo a ring's length."""

    ring: Floats
    clipped_ring: Array
    has_clipped: Array
    """For each row of the ring. `clipped_ring` is written only where it has."""
    rows: Taps
    columns: Taps
    lane_weights: Floats
    """The columns' weights, repeated for each row phase."""
    channel_of: Array
    gains: Floats
    levels: Floats
    """Black, the clip level, and black as a share of the range."""
    period: int
    suspects: Array
    height: int
    done: Array
    """How far each step has come."""
    channels: Floats
    """(4·C, h, w)"""
    clipped: Array
    """Whether any sample behind a screen pixel is."""
    doubts: Floats
    """The row, column and possible error of each stand-in."""
    scratch: Scratch


Feed = Callable[[RawFrame, Reduction], None]
"""Writes the rows of the frame, which is cropped to the area, into the ring, and calls `advance` as it goes."""


def reduce_mosaic(
    frame: RawFrame, region: Region, width: int, height: int, feed: Feed, watch: DefectWatch | None
) -> Reduction:
    """The finished work. It stays on one thread: on two cores, a second one only waits for the camera's."""
    period = frame.layout.period
    rows = reduction_taps(region.y, region.height, height, frame.height, period)
    columns = reduction_taps(region.x, region.width, width, frame.width, period)
    channel_of = frame.layout.channel_indices(4, 4) if frame.layout.is_polarized else np.zeros((4, 4))
    max_weight = rows.weights.max() * columns.weights.max() * 16 / np.count_nonzero(channel_of == 0)
    places = watch.suspects(frame, _reach(rows, columns), max_weight) if watch else np.empty(0, np.int64)
    suspects = np.stack(np.divmod(places, frame.width), axis=1)
    job, area = _plan(frame, rows, columns, channel_of.astype(np.int64), suspects)
    feed(frame.cropped(area), job)
    doubts = job.doubts[: job.done[_MENDED_SAMPLES]]
    if watch:
        y, x = doubts[:, :2].astype(np.int64).T
        watch.confirm((y + area.y) * frame.width + x + area.x)
        # Dead lines are not mended, so there is no bound to their error.
        lines = np.c_[watch.dead_lines - (area.y, area.x), np.full(len(watch.dead_lines), np.inf)]
        doubts = np.concatenate([doubts, lines], dtype=np.float32)
    return job._replace(doubts=doubts)


def _reach(rows: Taps, columns: Taps) -> Region:
    """All the samples that enter the picture. Its corner lies on multiples of 4."""
    left, top = int(columns.base[0]), int(rows.base[0])
    return Region(left, top, int(columns.stop[-1]) - left, int(rows.stop[-1]) - top)


def _plan(frame: RawFrame, rows: Taps, columns: Taps, channel_of: Array, suspects: Array) -> tuple[Reduction, Region]:
    """The work, and the area of the frame that it is to be fed."""
    size = len(rows.base), len(columns.base)
    layout, span = frame.layout, frame.white_level - frame.black_level
    reach = _reach(rows, columns)
    area = reach.grown(_MARGIN).intersection(frame.bounds)
    inside = (suspects >= (reach.y, reach.x)) & (suspects < (reach.y + reach.height, reach.x + reach.width))
    suspects = np.ascontiguousarray(suspects[inside[:, 0] & inside[:, 1]] - (area.y, area.x))
    kept = min(rows.weights.shape[1] + 2 * (layout.period + 1) + MAX_LEAD, area.height)
    gains = (16 / np.bincount(channel_of.ravel()) / span).astype(np.float32)
    clip_level = np.float32(frame.clip_level)
    if float(clip_level) < frame.clip_level:
        clip_level = np.nextafter(clip_level, np.float32(np.inf))
    job = Reduction(
        ring=np.empty((kept, area.width), np.float32),
        clipped_ring=np.empty((kept, area.width), np.bool_),
        has_clipped=np.zeros(kept, np.bool_),
        rows=_counted_from(area.y, rows),
        columns=_counted_from(area.x, columns),
        lane_weights=np.repeat(columns.weights, 4),
        channel_of=np.ascontiguousarray(channel_of),
        gains=gains,
        levels=np.array([frame.black_level, clip_level, frame.black_level / span], np.float32),
        period=layout.period,
        suspects=suspects,
        height=int(area.height),
        done=np.zeros(4, np.int64),
        channels=np.empty((4 * layout.colours if layout.is_polarized else 1, *size), np.float32),
        clipped=np.zeros(size, np.bool_),
        doubts=np.empty((len(suspects), 3), np.float32),
        scratch=_scratch(columns, area.width, layout.period),
    )
    return job, area


def _scratch(columns: Taps, width: int, period: int) -> Scratch:
    count, taps = columns.weights.shape
    length = columns.base[-1] + taps - columns.base[0]
    return Scratch(
        patches=np.empty((2, (2 * period + 3) ** 2), np.float32),
        in_column=np.empty(width, np.bool_),
        before=np.zeros(width + 1, np.int32),
        sums=np.zeros((4, length), np.float32),
        interleaved=np.empty(4 * length, np.float32),
        block=np.zeros(256, np.float32),
        phases=np.empty((16, count + -count % 16), np.float32),
    )


def _counted_from(start: int, taps: Taps) -> Taps:
    return Taps(taps.base - start, taps.first - start, taps.stop - start, taps.weights)


def feed_samples(frame: RawFrame, job: Reduction) -> None:
    _feed_samples(kernel_samples(frame.pixels), job)


@lru_cache(maxsize=16)
def reduction_taps(start: int, length: int, count: int, size: int, period: int) -> Taps:
    """Weights that reduce `length` of an axis's `size` samples to `count`. Rows begin and end on multiples of 4."""
    smoothing = np.ones(1)
    for _ in range(_SMOOTHINGS):
        if len(smoothing) + period - 1 <= size:
            smoothing = np.convolve(smoothing, np.full(period, 1 / period))
    step = length / count
    edges = start + np.arange(count + 1)[:, None] * length / count - (len(smoothing) - 1) / 2
    cells = np.floor(edges[:-1]).astype(np.int64) + np.arange(math.ceil(step) + 1)
    shares = np.maximum(np.minimum(cells + 1, edges[1:]) - np.maximum(cells, edges[:-1]), 0) / step
    # At a border the whole filter moves inwards. Cutting it short would part the channels' centroids.
    cells = np.clip(cells, 0, size - len(smoothing))
    base = cells[:, 0] // 4 * 4
    boxes = np.zeros((count, cells.shape[1] + 3))
    np.add.at(boxes, (np.arange(count)[:, None], cells - base[:, None]), shares)
    weights = np.zeros((count, boxes.shape[1] + len(smoothing) + 3), np.float32)
    for shift, weight in enumerate(smoothing):
        weights[:, shift : shift + boxes.shape[1]] += weight * boxes
    used = weights > 0
    first, stop = used.argmax(axis=1), weights.shape[1] - used[:, ::-1].argmax(axis=1)
    return Taps(base, base + first, base + stop, np.ascontiguousarray(weights[:, : (stop.max() + 3) // 4 * 4]))


@kernel
def _feed_samples(samples: Array, job: Reduction) -> None:
    for y in range(len(samples)):
        line, row = samples[y], job.ring[y % len(job.ring)]
        for x in range(line.size):
            row[x] = line[x]
        if y % 8 == 7 or y == len(samples) - 1:
            advance(job, y + 1)


@inner_kernel
def advance(job: Reduction, ready: int) -> None:
    """Do all that the area's first rows allow."""
    ring, done, suspects = job.ring, job.done, job.suspects
    # Before any is mended: a hot pixel that clipped may yet be light.
    for y in range(done[_CHECKED_ROWS], ready):
        slot = y % len(ring)
        job.has_clipped[slot] = _find_clipped(ring[slot], job.levels[1], job.clipped_ring[slot])
    done[_CHECKED_ROWS] = ready
    sound = ready if ready == job.height else ready - job.period - 1
    while done[_EXAMINED_SAMPLES] < len(suspects) and suspects[done[_EXAMINED_SAMPLES], 0] < sound:
        y, x = suspects[done[_EXAMINED_SAMPLES], 0], suspects[done[_EXAMINED_SAMPLES], 1]
        excess, doubt = examine(ring, job.height, job.period, y, x, job.levels[0], job.scratch.patches)
        if excess:
            ring[y % len(ring), x] -= excess
            entry = job.doubts[done[_MENDED_SAMPLES]]
            entry[0], entry[1], entry[2] = y, x, doubt
            done[_MENDED_SAMPLES] += 1
        done[_EXAMINED_SAMPLES] += 1
    stop = count_up_to(job.rows.stop, sound)
    if stop > done[_REDUCED_ROWS]:
        _reduce_rows(job, done[_REDUCED_ROWS], stop)
        _mark_clipped(job, done[_REDUCED_ROWS], stop)
        done[_REDUCED_ROWS] = stop


@inner_kernel
def count_up_to(rising: Array, limit: int) -> int:
    """numba's own `searchsorted` would add seconds to the first start."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rising[middle] <= limit else (low, middle)
    return low


@inner_kernel
def _find_clipped(row: Floats, level: np.float32, out: Array) -> bool:
    count = np.int32(0)
    for x in range(row.size):
        count = np.int32(count + np.int32(row[x] >= level))
    if count:
        for x in range(row.size):
            out[x] = row[x] >= level
    return bool(count)


@inner_kernel
def _mark_clipped(job: Reduction, first: int, stop: int) -> None:
    lefts, rights, width = job.columns.first, job.columns.stop, job.ring.shape[1]
    in_column, before = job.scratch.in_column, job.scratch.before
    for i in range(first, stop):
        has_any = False
        for y in range(job.rows.first[i], job.rows.stop[i]):
            if job.has_clipped[y % len(job.ring)]:
                row = job.clipped_ring[y % len(job.ring)]
                for x in range(width):
                    in_column[x] = row[x] | (in_column[x] & has_any)
                has_any = True
        if has_any:
            count, marks = 0, job.clipped[i]
            for x in range(width):
                count += in_column[x]
                before[x + 1] = count
            for j in range(marks.size):
                marks[j] = before[np.uintp(rights[j])] > before[np.uintp(lefts[j])]


@inner_kernel
def _sum_phase(ring: Floats, left: int, first: int, stop: int, weights: Floats, base: int, sums: Floats) -> None:
    """Every fourth row, three at a time. A row that is lacking is the first again, with no weight."""
    for x in range(sums.size if first >= stop else 0):
        sums[x] = 0
    for y in range(first, stop, 12):
        y1, y2 = y + 4 if y + 4 < stop else y, y + 8 if y + 8 < stop else y
        a, b, c = ring[y % len(ring)][left:], ring[y1 % len(ring)][left:], ring[y2 % len(ring)][left:]
        u, v, w = weights[y - base], weights[y1 - base] * np.float32(y1 > y), weights[y2 - base] * np.float32(y2 > y)
        if y == first:
            for x in range(sums.size):
                sums[x] = u * a[x] + v * b[x] + w * c[x]
        else:
            for x in range(sums.size):
                sums[x] += u * a[x] + v * b[x] + w * c[x]


@inner_kernel
def _reduce_rows(job: Reduction, first: int, stop: int) -> None:
    """Sum down the columns into a line for each row phase, then along it with all 16 phases side by side."""
    rows, bases, weights, out = job.rows, job.columns.base, job.lane_weights, job.channels
    left, taps, width = bases[0], job.columns.weights.shape[1], out.shape[2]
    _, _, _, sums, interleaved, block, phases = job.scratch
    filled, black = job.columns.stop[-1] - left, job.levels[2]
    for i in range(first, stop):
        for y in range(rows.first[i], rows.first[i] + 4):
            _sum_phase(job.ring, left, y, rows.stop[i], rows.weights[i], rows.base[i], sums[y % 4][:filled])
        _interleave(sums[0], sums[1], sums[2], sums[3], interleaved)
        for j in range(width):
            start, total = 4 * (bases[j] - left), simd.repeated(np.float32(0))
            for k in range(0, 4 * taps, 16):
                weight = simd.load(weights, 4 * taps * j + k)
                total = simd.multiply_add(simd.load(interleaved, start + k), weight, total)
            simd.store(block, 16 * (j & 15), total)
            if j & 15 == 15 or j == width - 1:
                simd.transpose(block, phases, j & ~15, phases.shape[1])
        begun = 0
        for phase in range(16):
            channel = job.channel_of[phase % 4, phase // 4]
            line, gain, values = out[channel, i], job.gains[channel], phases[phase]
            if begun >> channel & 1:
                for j in range(width):
                    line[j] += gain * values[j]
            else:
                for j in range(width):
                    line[j] = gain * values[j] - black
            begun |= 1 << channel


@inner_kernel
def _interleave(a: Floats, b: Floats, c: Floats, d: Floats, out: Floats) -> None:
    for x in range(a.size):
        out[4 * x], out[4 * x + 1], out[4 * x + 2], out[4 * x + 3] = a[x], b[x], c[x], d[x]
