"""The light of a frame on a grid of cells, one to each period of the mosaic.

The sites of a period lie up to three pixels apart, and fringes change much over that distance. So each site's samples
are moved to the cell's centre by a polynomial, which neither blurs the fringes nor turns a gradient into polarization.
I0 + I90 − I45 − I135 is zero for any light, so what remains of it measures the noise and the detail that was lost.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.filters import grown, lagrange_taps
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import SONY_LAYOUTS
from polarlab.processing.images.cut_off import cut_off_bias
from polarlab.processing.images.defects import defects_in
from polarlab.processing.images.image import NO_METHOD, PolarImage
from polarlab.processing.images.validity import DARK_CELL_SUM, Invalid, is_cut_off
from polarlab.processing.noise import ratios_holding

MAX_NOISE = 0.025
"""Noise in DoLP above which cells are averaged with their neighbours."""

_MIN_CUT_OFF_NOISE = 0.05
"""With less noise in DoLP, what is cut off at zero biases no retardance by a nanometre."""

_MAX_SMOOTHING_CELLS = 4.0
_MAX_IMAGE_CELLS = 1280
_REACH = 3
_MEDIAN_OF_SQUARED_NORMAL = 0.455
_SAMPLED_CELLS = 20_000
_KEPT_MARKS = np.uint8(0xFF & ~Invalid.IMPOSSIBLE.value)


@dataclass(frozen=True, eq=False)
class CellLight:
    """Arrays are (C, rows, columns). Cell (0, 0) starts at the frame's corner, and the last may overhang."""

    s0: Floats
    linear: Array
    """(S1 + i·S2) / S0."""
    noise: Floats
    """The variance of each part of `linear` that noise causes."""
    leak: Floats
    """The further variance where detail is too fine."""
    marks: Bytes
    """`Invalid` bits."""
    cell_px: int
    blur_cells: int
    """How far averaging against noise has spread each cell's light."""


def cell_light_of(source: RawFrame | PolarImage) -> CellLight:
    channels, marks, cell_px = _mosaic_cells(source) if isinstance(source, RawFrame) else _image_cells(source)
    s0, linear, excess = _ratios(channels)
    excess = excess if isinstance(source, RawFrame) else _detail(linear)
    # In a merged frame, noise goes with the light that the longest unclipped exposure gathered.
    scales = ratios_holding(source.exposure_ratios, channels.max(0)) if source.exposure_range > 1 else np.float32(1)
    shot = _shot_variance(excess, s0 * scales, marks)
    lit = _sampled(s0 * scales)[:, _sampled(marks).max(0) == 0]
    noise = math.sqrt(np.median(shot[:, 0] / lit)) if lit.size else 0.0
    width = 0.0
    if noise > MAX_NOISE:
        # This is the width at which `_smoothed` lowers white noise by the wanted factor.
        width = min(max(0.42 * noise / MAX_NOISE, 0.55), _MAX_SMOOTHING_CELLS)
        s0, linear, _ = _ratios(np.array([_smoothed(planes, width) for planes in channels]))
        excess = _smoothed(excess, width)
        shot = _shot_variance(excess, s0 * scales, marks)
        marks |= np.array([grown(plane & np.uint8(Invalid.CLIPPED), math.ceil(2 * width)) for plane in marks])
    is_noisy = noise > _MIN_CUT_OFF_NOISE
    if is_noisy and isinstance(source, RawFrame) and (bias := cut_off_bias(source, source.bounds)) is not None:
        marks |= is_cut_off(np.moveaxis(bias[::cell_px, ::cell_px], -1, 0), s0) * np.uint8(Invalid.CUT_OFF)
    marks |= (s0 < DARK_CELL_SUM / 2) * np.uint8(Invalid.DARK)
    variance = shot / np.maximum(s0 * scales, np.float32(DARK_CELL_SUM / 20))
    # At the border the polynomials reach outwards, which is noisier.
    variance[:, (0, -1)] *= 2
    variance[:, :, (0, -1)] *= 2
    local = np.array([cv2.blur(plane * plane, (3, 3)) for plane in excess]) / 2
    leak = np.maximum(local - 3 * variance, 0)
    return CellLight(s0, linear, variance.astype(np.float32), leak.astype(np.float32), marks, cell_px, math.ceil(width))


def _ratios(channels: Floats) -> tuple[Floats, Array, Floats]:
    """From (4, C, rows, columns): S0, the linear part, and the excess of one crossed pair over the other."""
    i0, i45, i90, i135 = channels
    first, second = i0 + i90, i45 + i135
    s0 = (first + second) / 2
    scale = 1 / np.maximum(s0, np.float32(DARK_CELL_SUM / 20))
    linear = np.empty(s0.shape, np.complex64)
    linear.real, linear.imag = (i0 - i90) * scale, (i45 - i135) * scale
    return s0, linear, (first - second) * scale


def _detail(linear: Array) -> Floats:
    """Stands in for the excess where pixels were computed, with the same gain for white noise."""
    taps = np.array([1, -2, 1], np.float32) / np.float32(6**0.5)
    return np.array([cv2.sepFilter2D(each.real + each.imag, -1, taps, taps) for each in linear], np.float32)


def _sampled(planes: Array) -> Array:
    step = max(int(math.sqrt(planes[0].size / _SAMPLED_CELLS)), 1)
    return planes[:, ::step, ::step].reshape(len(planes), -1)


def _shot_variance(excess: Floats, s0: Floats, marks: Bytes) -> Floats:
    """The variance of S1 at an S0 of 1, as (C, 1, 1). The median ignores edges."""
    s0 = _sampled(s0)
    squares, sound = _sampled(excess) ** 2 * s0 / 2, (_sampled(marks) == 0) & (s0 > DARK_CELL_SUM / 2)
    medians = [np.median(each[used]) if used.any() else 0 for each, used in zip(squares, sound, strict=True)]
    return np.array(medians, np.float32)[:, None, None] / np.float32(_MEDIAN_OF_SQUARED_NORMAL)


def _smoothed(planes: Floats, width: float) -> Floats:
    """Adding back the blurred loss cancels a Gaussian's first error, which would flatten the fringes."""
    once = [cv2.GaussianBlur(plane, (0, 0), width) for plane in planes]
    return np.array([2 * plane - cv2.GaussianBlur(plane, (0, 0), width) for plane in once], np.float32)


def _mosaic_cells(frame: RawFrame) -> tuple[Floats, Bytes, int]:
    layout, period = frame.layout, frame.layout.period
    if not layout.is_polarized:
        raise InputError("A plain sensor measures no polarization. Use a frame from a polarization camera.")
    if min(frame.width, frame.height) < 2 * period:
        raise InputError(f"A {frame.width}×{frame.height} frame is too small for a map. Record a larger one.")
    if frame.pixels.dtype.kind == "f" and not np.isfinite(frame.pixels).all():
        raise InputError("The mosaic holds NaN or infinite samples. Replace them with numbers first.")
    shape = -(-frame.height // period), -(-frame.width // period)
    rows, columns, stand_ins, _, _ = defects_in(frame, frame.bounds)
    span = frame.white_level - frame.black_level
    indices = layout.channel_indices(period, period)
    shares = 1 / (np.bincount(indices.ravel()) * span)
    channels = np.zeros((4 * layout.colours, *shape), np.float32)
    clipped = np.zeros((layout.colours, *shape), np.uint8)
    for (y, x), channel in np.ndenumerate(indices):
        plane = frame.pixels[y::period, x::period].astype(np.float32)
        here = (rows % period == y) & (columns % period == x)
        plane[rows[here] // period, columns[here] // period] = frame.black_level + span * stand_ins[here]
        clipped[channel % layout.colours, : plane.shape[0], : plane.shape[1]] |= plane >= frame.clip_level
        margins = [(_REACH, _REACH + cells - size) for cells, size in zip(shape, plane.shape, strict=True)]
        down, across = (lagrange_taps(((period - 1) / 2 - site) / period).astype(np.float32) for site in (y, x))
        padded = np.pad(plane, margins, "reflect", reflect_type="odd")
        share = float(shares[channel])
        moved = cv2.sepFilter2D(padded, -1, across * share, down, delta=-frame.black_level * share)
        channels[channel] += moved[_REACH:-_REACH, _REACH:-_REACH]
    marks = np.array([grown(plane) for plane in clipped]) * np.uint8(Invalid.CLIPPED)
    marks[:, rows // period, columns // period] |= np.uint8(Invalid.DEFECTIVE)
    if (has_moved := frame.moved_in(frame.bounds)) is not None:
        marks |= grown(has_moved, 2 * period)[::period, ::period] * np.uint8(Invalid.MOVED)
    return channels.reshape(4, -1, *shape), marks, period


def _image_cells(image: PolarImage) -> tuple[Floats, Bytes, int]:
    """Means over squares. Demosaiced pixels share their noise over a period, so that is the least square."""
    period = 1 if image.method == NO_METHOD else SONY_LAYOUTS[image.colours].period
    cell_px = max(period, math.ceil(max(image.width, image.height) / _MAX_IMAGE_CELLS))
    margins = (0, -image.height % cell_px), (0, -image.width % cell_px)

    def in_cells(plane: Array) -> Array:
        padded = np.pad(plane, margins, "edge")
        return padded.reshape(len(padded) // cell_px, cell_px, -1, cell_px)

    colours = range(image.colours)
    channels = [[in_cells(image.channels[:, :, angle, each]).mean((1, 3)) for each in colours] for angle in range(4)]
    marks = [np.bitwise_or.reduce(in_cells(image.validity[..., each]), (1, 3)) for each in colours]
    return np.array(channels, np.float32), np.array(marks, np.uint8) & _KEPT_MARKS, cell_px
