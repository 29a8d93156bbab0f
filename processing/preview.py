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

from polarlab.processing import lanes
from polarlab.processing.arrays import Array, Bytes, Floats
from polarlab.processing.compiled import kernel
from polarlab.processing.errors import InputError
from polarlab.processing.frames import RawFrame
from polarlab.processing.region import Region
from polarlab.processing.validity import DARK_CELL_SUM, clipped_and_dark, clipping_reach

CLIPPED_BIT = 1
DARK_BITS = (2, 4, 8)
"""One for each colour."""

_SMOOTHINGS = 3


@dataclass(frozen=True, eq=False)
class Planes:
    """What pictures are painted from."""

    channels: Floats
    """(4, C, h, w). A plain sensor has (1, 1, h, w)."""
    marks: Bytes
    """(h, w) of `CLIPPED_BIT` and `DARK_BITS`."""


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
    return Planes(planes, _marks(frame, samples, planes, rows, columns, 0))


def demosaiced_planes(
    frame: RawFrame, channels: Floats, covered: Region, region: Region, width: int, height: int
) -> Planes:
    """Reduce a region to `width` × `height`, from the (H, W, 4, C) channels of the part `covered` of a frame."""
    inner = region.relative_to(covered)
    inner.require_inside(covered.width, covered.height)
    rows = reduction_taps(inner.y, inner.height, height, covered.height, 1)
    columns = reduction_taps(inner.x, inner.width, width, covered.width, 1)
    planes = np.empty((4, frame.layout.colours, height, width), np.float32)
    interleaved = np.ascontiguousarray(channels).reshape(covered.height, -1)
    _reduce_channels(interleaved, rows, columns, planes.reshape(-1, height, width))
    if (width, height) == (region.width, region.height):
        return Planes(planes, _exact_marks(frame, region))
    rows = rows._replace(first=rows.first + covered.y, stop=rows.stop + covered.y)
    columns = columns._replace(first=columns.first + covered.x, stop=columns.stop + covered.x)
    return Planes(planes, _marks(frame, _samples(frame), planes, rows, columns, clipping_reach(frame.layout)))


def raw_planes(frame: RawFrame, region: Region) -> Planes:
    """The samples themselves. Nothing is interpolated, so a clipped sample spoils no other."""
    part = frame.cropped(region)
    clipped = np.ascontiguousarray(part.pixels >= part.clip_level).view(np.uint8)
    marks = clipped if frame.layout.is_polarized else _exact_marks(frame, region)
    return Planes(np.ascontiguousarray(part.normalized())[None, None], marks)


def _samples(frame: RawFrame) -> Array:
    """The pixels in one of three forms, so that kernels are compiled at most three times."""
    dtype = frame.pixels.dtype if frame.pixels.dtype in (np.uint8, np.uint16) else np.float32
    samples = np.ascontiguousarray(frame.pixels, dtype).view()
    samples.flags.writeable = False
    return samples


def _exact_marks(frame: RawFrame, region: Region) -> Bytes:
    clipped, dark = clipped_and_dark(frame, region)
    marks: Bytes = clipped * np.uint8(CLIPPED_BIT)
    for bit, plane in zip(DARK_BITS, dark, strict=False):
        marks |= plane * np.uint8(bit)
    return marks


def _marks(frame: RawFrame, samples: Array, channels: Floats, rows: _Taps, columns: _Taps, reach: int) -> Bytes:
    """Clipped where any sample behind a screen pixel is; dark where its mean cell is."""
    marks = np.zeros(channels.shape[2:], np.uint8)
    spans = [
        np.clip(edge, 0, size)
        for taps, size in ((rows, frame.height), (columns, frame.width))
        for edge in (taps.first - reach, taps.stop + reach)
    ]
    _mark_clipped(samples, spans[0], spans[1], spans[2], spans[3], float(frame.clip_level), marks)
    for colour in range(channels.shape[1]):
        dark = channels[:, colour].sum(axis=0) < DARK_CELL_SUM * len(channels) / 4
        marks |= dark * np.uint8(DARK_BITS[colour])
    return marks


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
            start, total = 4 * (columns.base[j] - left), lanes.repeated(np.float32(0))
            for k in range(0, 4 * taps, 16):
                weight = lanes.load(weights, 4 * taps * j + k)
                total = lanes.multiply_add(lanes.load(interleaved, start + k), weight, total)
            lanes.store(phases, 16 * j, total)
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
