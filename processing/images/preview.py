"""A frame's channels at the size of the screen.

Binning superpixels would take each angle from a different place, and so turn every gradient into polarization.
Here a screen pixel is the mean, over its own area, of the mosaic smoothed three times by a box one period wide.
That filter has a triple zero at each of the mosaic's carriers, so the weights that fall on every angle and colour
have the same sum, centroid and second moments: unpolarized light stays unpolarized on any quadratic ramp.
Only detail sharp enough to reach the carriers themselves still leaks, as it does in any linear method.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.cut_off import bias_of_means, clear_level
from polarlab.processing.images.validity import DARK_CELL_SUM, Invalid, dark_planes, is_cut_off, is_impossible
from polarlab.processing.noise import single_exposure_noise

CLIPPED_BIT = 1
DARK_BITS = (2, 4, 8)
"""One for each colour: too dark, or biased by samples cut off at zero. More light is the cure for both."""
FAULTY_BITS = (16, 32, 64)
"""One for each colour: at a defective pixel, or more than fully polarized."""

_SMOOTHINGS = 3
_CLIPPED, _DEFECTIVE, _IMPOSSIBLE = int(Invalid.CLIPPED), int(Invalid.DEFECTIVE), int(Invalid.IMPOSSIBLE)
_DIM = int(Invalid.DARK | Invalid.CUT_OFF)


@dataclass(frozen=True, eq=False)
class Planes:
    """What pictures are painted from."""

    channels: Floats
    """(4, C, h, w). A plain sensor has (1, 1, h, w)."""
    marks: Bytes
    """(h, w) of `CLIPPED_BIT`, `DARK_BITS` and `FAULTY_BITS`."""


class _Taps(NamedTuple):
    """Along one axis, output i weighs the samples from `base[i]` on; those in `first[i]:stop[i]` count."""

    base: Array
    first: Array
    stop: Array
    weights: Floats


def quick_planes(frame: RawFrame, region: Region, width: int, height: int) -> Planes:
    """Reduce a region of a mosaic to `width` × `height`, in one pass and without demosaicing it."""
    region.require_inside(frame.width, frame.height)
    layout = frame.layout
    if min(frame.width, frame.height) < layout.period:
        raise InputError(f"A {frame.width}×{frame.height} frame is too small to hold each channel of {layout}.")
    rows = reduction_taps(region.y, region.height, height, frame.height, layout.period)
    columns = reduction_taps(region.x, region.width, width, frame.width, layout.period)
    channel_of = layout.channel_indices(4, 4) if layout.is_polarized else np.zeros((4, 4), np.int64)
    span = frame.white_level - frame.black_level
    gains = (16 / np.bincount(channel_of.ravel()) / span).astype(np.float32)
    channels, samples = np.empty((len(gains), height, width), np.float32), _samples(frame)
    _reduce_mosaic(samples, rows, columns, channel_of, gains, np.float32(frame.black_level / span), channels)
    planes = channels.reshape(-1, layout.colours, height, width)
    return Planes(planes, _marks(frame, samples, planes, rows, columns))


def demosaiced_planes(channels: Floats, validity: Bytes, region: Region, width: int, height: int) -> Planes:
    """Reduce a region of (H, W, 4, C) channels and their mask to `width` × `height`.

    A screen pixel is the mean of its area. It is clipped or defective if any of that is, and otherwise as most of it.
    """
    region.require_inside(channels.shape[1], len(channels))
    rows = reduction_taps(region.y, region.height, height, len(channels), 1)
    columns = reduction_taps(region.x, region.width, width, channels.shape[1], 1)
    planes, marks = np.empty((4, channels.shape[3], height, width), np.float32), np.zeros((height, width), np.uint8)
    interleaved = np.ascontiguousarray(channels, np.float32).reshape(len(channels), -1)
    _reduce_channels(interleaved, rows, columns, planes.reshape(-1, height, width))
    _reduce_validity(np.ascontiguousarray(validity, np.uint8), rows, columns, marks)
    return Planes(planes, marks)


def raw_planes(frame: RawFrame, region: Region) -> Planes:
    """The samples themselves. Nothing is interpolated, so a clipped sample spoils no other."""
    part = frame.cropped(region)
    clipped = np.ascontiguousarray(part.pixels >= part.clip_level).view(np.uint8)
    marks = clipped if frame.layout.is_polarized else clipped | dark_planes(frame, region)[0] * np.uint8(DARK_BITS[0])
    return Planes(np.ascontiguousarray(part.normalized())[None, None], marks)


def flags_of(marks: int, colours: int) -> Bytes:
    """A screen pixel's marks as each colour's `Invalid` bits."""
    bits = zip(DARK_BITS[:colours], FAULTY_BITS, strict=False)
    flags = [Invalid.DARK * bool(marks & dark) | Invalid.DEFECTIVE * bool(marks & faulty) for dark, faulty in bits]
    return np.array(flags, np.uint8) | np.uint8(_CLIPPED * bool(marks & CLIPPED_BIT))


def _samples(frame: RawFrame) -> Array:
    """The pixels in one of three forms, so that kernels are compiled at most three times."""
    dtype = frame.pixels.dtype if frame.pixels.dtype in (np.uint8, np.uint16) else np.float32
    samples = np.ascontiguousarray(frame.pixels, dtype).view()
    samples.flags.writeable = False
    return samples


def _marks(frame: RawFrame, samples: Array, channels: Floats, rows: _Taps, columns: _Taps) -> Bytes:
    """Clipped where any sample behind a screen pixel is. The rest is judged on its mean cell."""
    marks = np.zeros(channels.shape[2:], np.uint8)
    _mark_clipped(samples, rows.first, rows.stop, columns.first, columns.stop, float(frame.clip_level), marks)
    noise = single_exposure_noise(frame)
    level = clear_level(frame, noise) if noise else -math.inf
    for colour in range(channels.shape[1]):
        if len(channels) == 1:
            marks |= (channels[0, 0] < DARK_CELL_SUM / 4) * np.uint8(DARK_BITS[0])
            continue
        lines = [angle.reshape(-1) for angle in channels[:, colour]]
        low = _mark_cells(lines[0], lines[1], lines[2], lines[3], colour, level, marks.reshape(-1))
        if noise and low.any():
            cells = np.array([line[low] for line in lines])
            is_biased = is_cut_off(bias_of_means(cells.min(axis=0), frame, noise), cells.sum(axis=0) / 2)
            marks.reshape(-1)[low] |= is_biased * np.uint8(DARK_BITS[colour])
    return marks


@kernel
def _mark_cells(i0: Floats, i45: Floats, i90: Floats, i135: Floats, colour: int, level: float, marks: Bytes) -> Array:
    """Mark one colour where it is dark or impossible, and say where else a channel is below a level."""
    dark_bit, faulty_bit, low = np.uint8(DARK_BITS[colour]), np.uint8(FAULTY_BITS[colour]), np.empty(i0.size, np.bool_)
    for i in range(marks.size):
        total = (i0[i] + i90[i]) + (i45[i] + i135[i])
        is_dark, is_faulty = total < DARK_CELL_SUM, is_impossible(total / 2, i0[i] - i90[i], i45[i] - i135[i])
        marks[i] |= dark_bit * is_dark | faulty_bit * is_faulty
        low[i] = (min(min(i0[i], i90[i]), min(i45[i], i135[i])) < level) & (not is_dark)
    return low


@kernel
def _reduce_validity(validity: Bytes, rows: _Taps, columns: _Taps, marks: Bytes) -> None:
    colours = validity.shape[2]
    for i in range(marks.shape[0]):
        band = validity[rows.first[i] : rows.stop[i]]
        for j in range(marks.shape[1]):
            first, stop = columns.first[j], columns.stop[j]
            for colour in range(colours):
                anywhere = dim = impossible = 0
                for y in range(len(band)):
                    for x in range(first, stop):
                        bits = band[y, np.uintp(x), colour]
                        anywhere |= bits
                        dim += bits & _DIM != 0
                        impossible += bits & _IMPOSSIBLE != 0
                if anywhere:
                    area = len(band) * (stop - first)
                    is_faulty = anywhere & _DEFECTIVE != 0 or 2 * impossible > area
                    marks[i, j] |= CLIPPED_BIT * (anywhere & _CLIPPED != 0)
                    marks[i, j] |= DARK_BITS[colour] * (2 * dim > area) | FAULTY_BITS[colour] * is_faulty


@lru_cache(maxsize=16)
def reduction_taps(start: int, length: int, count: int, size: int, period: int) -> _Taps:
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
    return _Taps(base, base + first, base + stop, np.ascontiguousarray(weights[:, : (stop.max() + 3) // 4 * 4]))


@kernel
def _add_weighted(sums: Floats, line: Array, weight: np.float32) -> None:
    for x in range(line.size):
        sums[x] += weight * np.float32(line[x])


@kernel
def _reduce_mosaic(
    samples: Array, rows: _Taps, columns: _Taps, channel_of: Array, gains: Floats, black: np.float32, out: Floats
) -> None:
    """Sum down the columns into a line for each row phase, then along it with all 16 phases side by side."""
    left, right, taps = columns.base[0], columns.stop[-1], columns.weights.shape[1]
    length, width = columns.base[-1] + taps - left, out.shape[2]
    sums, interleaved = np.empty((4, length), np.float32), np.empty(4 * length, np.float32)
    phases, weights = np.empty(16 * width, np.float32), np.repeat(columns.weights, 4)
    for i in range(out.shape[1]):
        sums[:] = 0
        for y in range(rows.first[i], rows.stop[i]):
            _add_weighted(sums[y % 4], samples[y, left:right], rows.weights[i, y - rows.base[i]])
        _interleave(sums[0], sums[1], sums[2], sums[3], interleaved)
        for j in range(width):
            start, total = 4 * (columns.base[j] - left), simd.repeated(np.float32(0))
            for k in range(0, 4 * taps, 16):
                weight = simd.load(weights, 4 * taps * j + k)
                total = simd.multiply_add(simd.load(interleaved, start + k), weight, total)
            simd.store(phases, 16 * j, total)
        for channel in range(out.shape[0]):
            out[channel, i] = -black
        for phase in range(16):
            channel = channel_of[phase % 4, phase // 4]
            line, gain, values = out[channel, i], gains[channel], phases[phase:]
            for j in range(width):
                line[j] += gain * values[np.uint64(16 * j)]


@kernel
def _interleave(a: Floats, b: Floats, c: Floats, d: Floats, out: Floats) -> None:
    for x in range(a.size):
        out[4 * x], out[4 * x + 1], out[4 * x + 2], out[4 * x + 3] = a[x], b[x], c[x], d[x]


@kernel
def _reduce_channels(interleaved: Floats, rows: _Taps, columns: _Taps, out: Floats) -> None:
    depth, left, right = out.shape[0], columns.first[0], columns.stop[-1]
    sums = np.empty((right - left) * depth, np.float32)
    pixels = sums.reshape(-1, depth)
    for i in range(out.shape[1]):
        sums[:] = 0
        for y in range(rows.first[i], rows.stop[i]):
            _add_weighted(sums, interleaved[y, left * depth : right * depth], rows.weights[i, y - rows.base[i]])
        for j in range(out.shape[2]):
            first, stop, base = columns.first[j], columns.stop[j], columns.base[j]
            for channel in range(0, depth, 4):
                a = b = c = d = np.float32(0)
                for x in range(first, stop):
                    weight, at = columns.weights[j, np.uint64(x - base)], np.uint64(x - left)
                    a += weight * pixels[at, channel]
                    b += weight * pixels[at, channel + 1]
                    c += weight * pixels[at, channel + 2]
                    d += weight * pixels[at, channel + 3]
                out[channel, i, j], out[channel + 1, i, j] = a, b
                out[channel + 2, i, j], out[channel + 3, i, j] = c, d


@kernel
def _mark_clipped(
    samples: Array, tops: Array, bottoms: Array, lefts: Array, rights: Array, level: float, marks: Bytes
) -> None:
    left, right = lefts[0], rights[-1]
    peaks, higher = np.empty(right - left, samples.dtype), np.empty(right - left, samples.dtype)
    clipped_before = np.zeros(right - left + 1, np.int32)
    for i in range(marks.shape[0]):
        line = samples[tops[i], left:right]
        for x in range(line.size):
            peaks[x] = line[x]
        for y in range(tops[i] + 1, bottoms[i]):
            line = samples[y, left:right]
            for x in range(line.size):
                higher[x] = line[x] if line[x] > peaks[x] else peaks[x]
            # Raising floats in place would compile to conditional stores, which are several times slower.
            peaks, higher = higher, peaks
        count = 0
        for x in range(peaks.size):
            count += peaks[x] >= level
            clipped_before[x + 1] = count
        if count:
            for j in range(marks.shape[1]):
                if clipped_before[rights[j] - left] > clipped_before[lefts[j] - left]:
                    marks[i, j] = CLIPPED_BIT
