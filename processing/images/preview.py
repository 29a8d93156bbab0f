"""A frame's channels at the size of the screen."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.cut_off import bias_of_means, clear_level
from polarlab.processing.images.quick.defect_watch import DefectWatch
from polarlab.processing.images.quick.reduction import (
    Feed,
    Taps,
    count_up_to,
    feed_samples,
    reduce_mosaic,
    reduction_taps,
)
from polarlab.processing.images.validity import (
    DARK_CELL_SUM,
    MAX_SPOILED_DOLP,
    Invalid,
    dark_planes,
    is_cut_off,
    is_impossible,
)
from polarlab.processing.noise import single_exposure_noise

CLIPPED_BIT = 1
DARK_BITS = (2, 4, 8)
"""One for each colour: too dark, or biased by samples cut off at zero. More light is the cure for both."""
FAULTY_BITS = (16, 32, 64)
"""One for each colour: at a defective pixel, or more than fully polarized."""
MOVED_BIT = 128
"""Set with every colour's faulty bit, where that is because the scene moved between frames."""

_CLIPPED, _DEFECTIVE, _IMPOSSIBLE = int(Invalid.CLIPPED), int(Invalid.DEFECTIVE), int(Invalid.IMPOSSIBLE)
_MOVED = int(Invalid.MOVED)
_DIM = int(Invalid.DARK | Invalid.CUT_OFF)
_UNBELIEVABLE = int(Invalid.IMPOSSIBLE | Invalid.UNDETERMINED)


@dataclass(frozen=True, eq=False)
class Planes:
    """What pictures are painted from."""

    channels: Floats
    """(4, C, h, w). A plain sensor has (1, 1, h, w)."""
    marks: Bytes
    """(h, w) of `CLIPPED_BIT`, `DARK_BITS` and `FAULTY_BITS`."""
    s3: Floats | None = None
    """(C, h, w), where it was measured."""


def quick_planes(
    frame: RawFrame,
    region: Region,
    width: int,
    height: int,
    watch: DefectWatch | None = None,
    feed: Feed = feed_samples,
    amend: Callable[[Floats], None] | None = None,
) -> Planes:
    """Reduce a region of a mosaic to `width` × `height`, in one pass and without demosaicing it.

    Hot and dead pixels are replaced, and marked where the doubt about their stand-ins shows. Dead lines are marked.
    A stream passes the same `watch` with each frame. `amend` may change the channels before they are judged.
    """
    region.require_inside(frame.width, frame.height)
    layout = frame.layout
    if min(frame.width, frame.height) < layout.period:
        raise InputError(f"A {frame.width}×{frame.height} frame is too small to hold each channel of {layout}.")
    job = reduce_mosaic(frame, region, width, height, feed, watch or DefectWatch())
    channels, marks = job.channels.reshape(-1, layout.colours, height, width), job.clipped.view(np.uint8)
    if amend:
        amend(channels)
    judged, gains = channels, job.gains
    if frame.merged:
        judged, gains = (each * np.float32(frame.exposure_range) for each in (channels, gains))
        _mark_moved(frame, region, marks)
    _mark_light(frame, judged, marks)
    if len(job.doubts):
        _mark_doubts(job.doubts, job.rows, job.columns, job.channel_of, gains, judged, marks)
    return Planes(channels, marks)


def demosaiced_planes(
    channels: Floats, validity: Bytes, region: Region, width: int, height: int, s3: Floats | None = None
) -> Planes:
    """Reduce a region of (H, W, 4, C) channels and their mask to `width` × `height`.

    A screen pixel is the mean of its area. It is clipped or defective if any of that is, and otherwise as most of it.
    """
    region.require_inside(channels.shape[1], len(channels))
    planes, marks = np.empty((4, channels.shape[3], height, width), np.float32), np.zeros((height, width), np.uint8)
    interleaved = np.ascontiguousarray(channels, np.float32).reshape(len(channels), -1)
    if (width, height) == region[2:] and region.x % 1 == region.y % 1 == 0:
        # The same result, in half the time.
        left, top = int(region.x), int(region.y)
        _split_channels(interleaved, left, top, planes.reshape(-1, height, width))
        for colour, flags in enumerate(cv2.split(validity[top : top + height, left : left + width])):
            marks |= np.asarray(cv2.LUT(flags, _marks_by_flags(colour)), np.uint8)
        part = np.s_[top : top + height, left : left + width]
        return Planes(planes, marks, None if s3 is None else np.ascontiguousarray(np.moveaxis(s3[part], 2, 0)))
    rows = reduction_taps(region.y, region.height, height, len(channels), 1)
    columns = reduction_taps(region.x, region.width, width, channels.shape[1], 1)
    _reduce_channels(interleaved, rows, columns, planes.reshape(-1, height, width))
    _reduce_validity(np.ascontiguousarray(validity, np.uint8), rows, columns, marks)
    return Planes(planes, marks, None if s3 is None else _reduced(s3, rows, columns, width, height))


def _reduced(values: Floats, rows: Taps, columns: Taps, width: int, height: int) -> Floats:
    """From (H, W, C) to (C, height, width). The kernel takes its planes four at a time."""
    padded, out = np.zeros((*values.shape[:2], 4), np.float32), np.empty((4, height, width), np.float32)
    read = np.s_[rows.first[0] : rows.stop[-1], columns.first[0] : columns.stop[-1]]
    padded[*read, : values.shape[2]] = values[read]
    _reduce_channels(padded.reshape(len(padded), -1), rows, columns, out)
    return out[: values.shape[2]]


def raw_planes(frame: RawFrame, region: Region) -> Planes:
    """The samples themselves. Nothing is interpolated, so a clipped sample spoils no other."""
    part = frame.cropped(region)
    clipped = np.ascontiguousarray(part.pixels >= part.clip_level).view(np.uint8)
    marks = clipped if frame.layout.is_polarized else clipped | dark_planes(frame, region)[0] * np.uint8(DARK_BITS[0])
    return Planes(np.ascontiguousarray(part.normalized())[None, None], marks)


def flags_of(marks: int, channels: Floats) -> Bytes:
    """The marks of a screen pixel with these (4, C) channels, as each colour's `Invalid` bits."""
    flags = np.full(channels.shape[1], _CLIPPED * bool(marks & CLIPPED_BIT), np.uint8)
    for colour, (i0, i45, i90, i135) in enumerate(channels.T):
        fault = _IMPOSSIBLE if is_impossible(((i0 + i90) + (i45 + i135)) / 2, i0 - i90, i45 - i135) else _DEFECTIVE
        fault = _MOVED if marks & MOVED_BIT else fault
        flags[colour] |= int(Invalid.DARK) * bool(marks & DARK_BITS[colour]) | fault * bool(marks & FAULTY_BITS[colour])
    return flags


@cache
def _marks_by_flags(colour: int) -> Bytes:
    """What `_reduce_validity` makes of a single pixel, for each value of one colour's mask."""
    validity, marks = np.zeros((1, 256, 3), np.uint8), np.zeros((1, 256), np.uint8)
    validity[0, :, colour] = np.arange(256)
    _reduce_validity(validity, reduction_taps(0, 1, 1, 1, 1), reduction_taps(0, 256, 256, 256, 1), marks)
    return marks


def _mark_moved(frame: RawFrame, region: Region, marks: Bytes) -> None:
    left, top = math.floor(region.x), math.floor(region.y)
    whole = Region(left, top, math.ceil(region.x + region.width) - left, math.ceil(region.y + region.height) - top)
    if (moved := frame.moved_in(whole)) is not None:
        shares = cv2.resize(moved.astype(np.float32), marks.shape[::-1], interpolation=cv2.INTER_AREA)
        marks |= (shares > 0) * np.uint8(MOVED_BIT | sum(FAULTY_BITS[: frame.layout.colours]))


def _mark_light(frame: RawFrame, channels: Floats, marks: Bytes) -> None:
    """All that is judged on a screen pixel's mean cell."""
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


@kernel
def _mark_doubts(
    doubts: Array, rows: Taps, columns: Taps, channel_of: Array, gains: Floats, channels: Floats, marks: Bytes
) -> None:
    """Where a stand-in's error may move the DoLP of its colour, or of all, by `MAX_SPOILED_DOLP`."""
    colours = channels.shape[1]
    for k in range(len(doubts)):
        y, x = int(doubts[k, 0]), int(doubts[k, 1])
        channel = channel_of[y % 4, x % 4]
        left, right = count_up_to(columns.stop, x), count_up_to(columns.first, x)
        for i in range(count_up_to(rows.stop, y), count_up_to(rows.first, y)):
            for j in range(left, right):
                weight = rows.weights[i, y - rows.base[i]] * columns.weights[j, x - columns.base[j]]
                spoiled_s0, total = doubts[k, 2] * weight * gains[channel] / MAX_SPOILED_DOLP, 0.0
                if spoiled_s0 <= DARK_CELL_SUM / 2:
                    continue
                for colour in range(colours):
                    s0 = 0.0
                    for angle in range(4):
                        s0 += channels[angle, colour, i, j] / 2
                    marks[i, j] |= FAULTY_BITS[colour] * (colour == channel % colours and s0 < spoiled_s0)
                    total += s0
                for colour in range(colours):
                    marks[i, j] |= FAULTY_BITS[colour] * (total < spoiled_s0)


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
def _reduce_validity(validity: Bytes, rows: Taps, columns: Taps, marks: Bytes) -> None:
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
                        impossible += bits & _UNBELIEVABLE != 0
                if anywhere:
                    area = len(band) * (stop - first)
                    is_faulty = anywhere & (_DEFECTIVE | _MOVED) != 0 or 2 * impossible > area
                    marks[i, j] |= CLIPPED_BIT * (anywhere & _CLIPPED != 0) | MOVED_BIT * (anywhere & _MOVED != 0)
                    marks[i, j] |= DARK_BITS[colour] * (2 * dim > area) | FAULTY_BITS[colour] * is_faulty


@kernel
def _split_channels(interleaved: Floats, left: int, top: int, out: Floats) -> None:
    depth, height, width = out.shape
    for y in range(height):
        for channel in range(depth):
            values, line = interleaved[top + y, left * depth + channel :], out[channel, y]
            for x in range(width):
                line[x] = values[np.uintp(x * depth)]


@kernel
def _add_weighted(sums: Floats, line: Array, weight: np.float32) -> None:
    for x in range(line.size):
        sums[x] += weight * np.float32(line[x])


@kernel
def _reduce_channels(interleaved: Floats, rows: Taps, columns: Taps, out: Floats) -> None:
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
