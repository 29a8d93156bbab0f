"""Which pixels hold numbers that cannot be trusted."""

import math
from dataclasses import dataclass
from enum import IntFlag
from functools import reduce

import cv2
import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.compiled import inline_kernel, kernel
from polarlab.processing.core.filters import grown
from polarlab.processing.core.frames import CLIPPED_FRACTION, RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.region import Region
from polarlab.processing.images.cut_off import cut_off_bias
from polarlab.processing.images.dead_lines import MAX_DEAD_SHARE
from polarlab.processing.images.defects import Defects, defects_in
from polarlab.processing.images.exposure_map import exposure_scales
from polarlab.processing.noise import IMX250, single_exposure_noise


class Invalid(IntFlag):
    """The bits of a validity mask, which is 0 where a pixel is valid."""

    CLIPPED = 1
    DARK = 2
    IMPOSSIBLE = 4
    DEFECTIVE = 8
    """A hot or dead pixel, or one within its reach."""
    CUT_OFF = 16
    """Samples that were cut off at the lowest code bias the value."""
    MOVED = 32
    """The scene moved or changed between the frames that make the value."""
    UNDETERMINED = 64
    """A sweep's angles, or what is known of its plate, leave the value open."""


_WORDS = {
    Invalid.CLIPPED: "clipped",
    Invalid.DARK: "too dark",
    Invalid.IMPOSSIBLE: "DoLP over 1",
    Invalid.DEFECTIVE: "defective pixel",
    Invalid.CUT_OFF: "cut off at zero",
    Invalid.MOVED: "moved",
    Invalid.UNDETERMINED: "undetermined",
}


def in_words(marks: int) -> list[str]:
    """What each of a mask's bits says."""
    return [words for bit, words in _WORDS.items() if int(marks) & bit]


DARK_CELL_SUM = 0.02
"""A cell whose four samples add up to less than this, with white at 1, is too dark: S0 is under 0.01."""

IMPOSSIBLE_DOLP = 1.05
"""Noise carries fully polarized light a little past 1, so only a DoLP beyond this is marked."""

MAX_CUT_OFF_DOLP = 0.01
"""Samples that were cut off at zero are marked where they may lower DoLP by more than this."""

MAX_SPOILED_DOLP = 0.03
"""A pixel beside a defect is marked where the defect's stand-in may move its DoLP by more than this."""

# A wrong sample's weight falls by this factor with each pixel of distance, or faster.
_FADING, _UNMENDED_FADING = 0.7, 0.8
# A defect with this many times the excess of its surroundings is no mere peak of their texture.
_SURE_PROMINENCE = 8.0
# The stand-in of any other is taken to be off by this many deviations of the noise.
_DOUBT_DEVIATIONS = 2.0
# A glint's unclipped rim lies up to this far from a clipped sample, and is bright enough to do the same harm.
_RIM_PX = 5
# Up to a period and this much further, clipping is marked however bright a pixel is.
_SURE_PX = 4
_CLIPPED, _IMPOSSIBLE, _DEFECTIVE = int(Invalid.CLIPPED), int(Invalid.IMPOSSIBLE), int(Invalid.DEFECTIVE)
_UNUSABLE = int(Invalid.CLIPPED | Invalid.DARK)
_DARK_STOPS = math.log2(2 / DARK_CELL_SUM)


@dataclass(frozen=True)
class Spread:
    """How far a method carries a wrong sample. The harm fades with distance, and shows longest in dim pixels."""

    reach_px: int
    """No sample further off enters a pixel."""
    px_per_stop: float = 2.5
    """How much further the harm of clipping goes for each halving of a pixel's S0 below 1."""
    mends_defects: bool = True

    def spoiled_levels(self, layout: Layout) -> Floats:
        """For each distance from a clipped sample, the S0 below which a pixel is spoiled."""
        sure = layout.period + _SURE_PX
        distances = np.arange(min(sure + int(self.px_per_stop * _DARK_STOPS), self.reach_px + _RIM_PX) + 1)
        return np.where(distances > sure, 2 ** ((sure - distances) / self.px_per_stop), np.inf).astype(np.float32)


def validity_mask(frame: RawFrame, region: Region, channels: Floats, s0: Floats, spread: Spread | None = None) -> Bytes:
    """`Invalid` bits as (H, W, C) for a region of a frame, whose demosaiced channels and S0 are given.

    Without the method's `spread`, clipping is marked only as far as every method carries it.
    """
    mask, near = _impossible_channels(np.ascontiguousarray(channels, np.float32)), clipping_reach(frame.layout)
    mends = spread is None or spread.mends_defects
    levels = spread.spoiled_levels(frame.layout) if spread else np.full(near + 1, np.inf, np.float32)
    scales = exposure_scales(frame, region, levels).judging if frame.merged else None
    dark = cv2.merge(dark_planes(frame, region, scales))
    mask |= np.asarray(dark, np.uint8).reshape(mask.shape) * np.uint8(Invalid.DARK)
    if (bias := cut_off_bias(frame, region)) is not None:
        mask |= is_cut_off(bias, s0, frame.exposure_range) * np.uint8(Invalid.CUT_OFF)
    reached = region.grown(near).intersection(frame.bounds)
    if (moved := frame.moved_in(reached)) is not None:
        mask |= grown(moved, near)[region.relative_to(reached).slices][..., None] * np.uint8(Invalid.MOVED)

    around = region.grown(max(len(levels) - 1, near + 1)).intersection(frame.bounds)
    inner, defects = region.relative_to(around), defects_in(frame, around)
    clipped = np.ascontiguousarray(frame.pixels[around.slices] >= frame.clip_level).view(np.uint8)
    if mends and (hot := clipped[defects.rows, defects.columns] > 0).any():
        # Their stand-ins keep these from spreading, but they may yet be light.
        clipped[defects.rows, defects.columns] = 0
        for y, x in zip(defects.rows[hot], defects.columns[hot], strict=True):
            beside = Region(x, y, 1, 1).grown(near).intersection(inner).relative_to(inner)
            mask[beside.slices] |= np.uint8(Invalid.CLIPPED)
    left, top, width, height = cv2.boundingRect(clipped)
    if width:
        reached = Region(left, top, width, height).grown(len(levels)).intersection(Region(0, 0, *clipped.shape[::-1]))
        if (part := reached.intersection(inner)).width > 0 and part.height > 0:
            distances = cv2.distanceTransform(1 - clipped[reached.slices], cv2.DIST_C, 3)
            within = np.ascontiguousarray(distances[part.relative_to(reached).slices], np.float32)
            _mark_spoiled(within, part.x - inner.x, part.y - inner.y, levels, np.ascontiguousarray(s0), mask)

    rows, columns, errors = _doubtful_samples(frame, around, defects, mends)
    reach, fading = (near + 1, _FADING) if mends else (len(levels) - 1, _UNMENDED_FADING)
    if frame.merged:
        errors, s0 = errors * np.float32(frame.exposure_range), s0 * np.float32(frame.exposure_range)
    _mark_defects(rows - inner.y, columns - inner.x, errors, reach, fading, np.ascontiguousarray(s0), mask)
    return mask


def is_cut_off(bias: Array, s0: Array, exposure_range: float = 1) -> Array:
    """The darkest channel's bias takes all of itself from S1 or S2, and adds half of itself to S0."""
    return np.asarray(1.5 * bias > MAX_CUT_OFF_DOLP * np.maximum(s0, DARK_CELL_SUM / 2 / exposure_range))


def validity_of_channels(channels: Array, s0: Array, s1: Array, s2: Array, *, can_clip: bool = True) -> Bytes:
    """`Invalid` bits as (H, W, C) where all four angles were measured at every pixel, which is then its own cell."""
    mask = (np.hypot(s1, s2) > IMPOSSIBLE_DOLP * np.maximum(s0, 0)) * np.uint8(Invalid.IMPOSSIBLE)
    mask |= (s0 < DARK_CELL_SUM / 2) * np.uint8(Invalid.DARK)
    if can_clip:
        mask |= is_white(channels) * np.uint8(Invalid.CLIPPED)
    return np.asarray(mask, np.uint8)


def is_white(channels: Array) -> Array:
    """(H, W, C) booleans: whether any angle is."""
    # Several times quicker than a maximum along so short an axis.
    return np.asarray(reduce(np.logical_or, np.moveaxis(channels >= CLIPPED_FRACTION, 2, 0)))


@inline_kernel
def is_impossible(s0: float, s1: float, s2: float) -> bool:
    return bool(np.float64(s1) ** 2 + np.float64(s2) ** 2 > (IMPOSSIBLE_DOLP * max(s0, 0)) ** 2)


@kernel
def _impossible_channels(channels: Floats) -> Bytes:
    height, width, _, colours = channels.shape
    mask = np.empty((height, width * colours), np.uint8)
    # A row is first sorted by angle, so that the test runs on vectors. Lanes overhang their four pixels.
    angles, pitch = np.empty((4, width * colours), np.float32), width * colours
    in_fours = max(width - 2, 0) // 4 * 4 if colours == 3 else 0
    for y in range(height):
        for x in range(0, in_fours, 4):
            for angle in range(4):
                simd.store(
                    angles, angle * pitch + 3 * x, simd.load_triples(channels, 12 * (y * width + x) + 3 * angle, 12)
                )
        for colour in range(colours):
            for angle in range(4):
                for x in range(in_fours, width):
                    angles[angle, np.uintp(x * colours + colour)] = channels[y, np.uintp(x), angle, colour]
        for i in range(pitch):
            i0, i45, i90, i135 = angles[0, i], angles[1, i], angles[2, i], angles[3, i]
            mask[y, i] = _IMPOSSIBLE * is_impossible(((i0 + i90) + (i45 + i135)) / 2, i0 - i90, i45 - i135)
    return mask.reshape(height, width, colours)


def clipping_reach(layout: Layout) -> int:
    """How many pixels away a clipped sample spoils the result of any method, in any light."""
    return 2 * layout.period - 1 if layout.is_polarized else 0


@kernel
def _mark_spoiled(distances: Floats, left: int, top: int, levels: Floats, s0: Floats, mask: Bytes) -> None:
    """A clipped sample spoils pixels of every colour. The distances cover a part of the mask."""
    for y in range(len(distances)):
        for x in range(distances.shape[1]):
            if distances[y, x] < len(levels):
                level = levels[int(distances[y, x])]
                for colour in range(mask.shape[2]):
                    mask[top + y, left + x, colour] |= _CLIPPED * (s0[top + y, left + x, colour] < level)


def _doubtful_samples(frame: RawFrame, region: Region, defects: Defects, mends: bool) -> tuple[Array, Array, Floats]:
    """The rows and columns of the defects, also those known to a calibration, and how far off their values may be."""
    rows, columns, stand_ins, excesses, doubts = defects
    errors = np.abs(excesses)
    if mends:
        noise = single_exposure_noise(frame) or IMX250.noise_at(0)
        of_noise = _DOUBT_DEVIATIONS * np.sqrt(noise.merged_variance(stand_ins, frame.exposure_ratios))
        is_dead = stand_ins + excesses < MAX_DEAD_SHARE * stand_ins
        errors = np.where(errors > _SURE_PROMINENCE * doubts, doubts, np.minimum(doubts, of_noise))
        # A dead sample is no peak of the texture. Its stand-in differs from it by the noise of both.
        errors = np.where(is_dead, np.maximum(doubts, math.sqrt(2) * of_noise), errors)
    replaced = frame.correction.defects if frame.correction else None
    if replaced is not None and replaced.shape == frame.pixels.shape:
        y, x = np.nonzero(replaced[region.slices])
        rows, columns = np.append(rows, y), np.append(columns, x)
        errors = np.append(errors, _ranges(frame, region.y + y, region.x + x))
    return rows, columns, errors.astype(np.float32)


@kernel
def _mark_defects(
    rows: Array, columns: Array, errors: Floats, reach: int, fading: float, s0: Floats, mask: Bytes
) -> None:
    """Each defect, and the usable values around it that its error may move by `MAX_SPOILED_DOLP`."""
    weights = fading ** np.arange(reach + 1)
    for i in range(len(rows)):
        for y in range(max(rows[i] - reach, 0), min(rows[i] + reach + 1, mask.shape[0])):
            for x in range(max(columns[i] - reach, 0), min(columns[i] + reach + 1, mask.shape[1])):
                distance = max(abs(y - rows[i]), abs(x - columns[i]))
                for colour in range(mask.shape[2]):
                    borne = MAX_SPOILED_DOLP * max(s0[y, x, colour], DARK_CELL_SUM / 2)
                    is_moved = errors[i] * weights[distance] > borne and not mask[y, x, colour] & _UNUSABLE
                    mask[y, x, colour] |= _DEFECTIVE * (distance == 0 or is_moved)


def _ranges(frame: RawFrame, rows: Array, columns: Array) -> Array:
    """Half the range of the nearest samples of each one's own channel: how far off their median may be."""
    steps = frame.layout.period * np.arange(-1, 2)
    y, x = rows[:, None] + steps, columns[:, None] + steps
    y = np.where((y < 0) | (y >= frame.height), rows[:, None], y)
    x = np.where((x < 0) | (x >= frame.width), columns[:, None], x)
    nearest = frame.pixels[y[:, :, None], x[:, None, :]].astype(np.float32)
    return np.asarray(np.ptp(nearest, axis=(1, 2)) / (2 * (frame.white_level - frame.black_level)))


def dark_planes(frame: RawFrame, region: Region, scales: Floats | None = None) -> list[Bytes]:
    """An (H, W) plane of 0 and 1 for each colour. `scales` says by which exposure of a merged frame a pixel goes."""
    surroundings = region.grown(2 * frame.layout.period).intersection(frame.bounds)
    limits = DARK_CELL_SUM / (frame.exposure_range if scales is None else scales)
    first_mono_cell = surroundings.x % 2, surroundings.y % 2
    return _dark(frame.cropped(surroundings), region.relative_to(surroundings), first_mono_cell, limits)


def _dark(frame: RawFrame, region: Region, first_mono_cell: tuple[int, int], limits: Array | float) -> list[Bytes]:
    """Whether the nearest whole cell of each colour is too dark. Green has two, which are averaged."""
    layout = frame.layout
    samples = frame.normalized()
    parts: list[list[tuple[Array, Array, Array]]] = [[] for _ in range(layout.colours)]
    if layout.colour_phase is None:
        cells = [(first_mono_cell[1], first_mono_cell[0], 0, 1.0)]
    else:
        row, column = layout.colour_phase
        cells = [((2 * y - row) % 4, (2 * x - column) % 4, y + x, 1 / (1 + (y != x))) for y, x in np.ndindex(2, 2)]
    period = layout.period
    for top, left, colour, weight in cells:
        upper, lower = samples[top:-1:period], samples[top + 1 :: period]
        pairs = upper + lower
        cell_sums = weight * (pairs[:, left:-1:period] + pairs[:, left + 1 :: period])
        rows = (np.arange(region.y, region.y + region.height) - top + period // 2 - 1) // period
        columns = (np.arange(region.x, region.x + region.width) - left + period // 2 - 1) // period
        parts[colour].append((cell_sums, rows, columns))
    return [_dark_plane(of_colour, limits) for of_colour in parts]


def _dark_plane(parts: list[tuple[Array, Array, Array]], limits: Array | float) -> Bytes:
    """From the weighted sums of each kind of cell, with the nearest one's row and column for each pixel."""

    def spread(cells: Array, rows: Array, columns: Array) -> Array:
        return cells.take(columns, 1, mode="clip").take(rows, 0, mode="clip")

    sums, rows, columns = parts[0]
    if sum(each.min() for each, _, _ in parts) >= np.max(limits) * 1.001:
        return np.zeros((len(rows), len(columns)), np.uint8)
    if len(parts) == 1 and isinstance(limits, float):
        return spread(sums < limits, rows, columns).view(np.uint8)
    return np.asarray(reduce(np.add, (spread(*each) for each in parts)) < limits).view(np.uint8)
