"""Correcting a frame in one pass, a row of cells at a time.

A sample's angle and efficiency errors are made good from the local S1 and S2. A cell that an edge cuts shows false
polarization, so these are medians over the 3×3 nearest cells of the same colour, which keep steps and drop such cells.
They are held within the S0 of the sample's own cell, or a thin dark line would get its bright ground's correction.
"""

from typing import NamedTuple

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats, kernel_samples
from polarlab.processing.core.compiled import bare_kernel, inline_kernel, inner_kernel, kernel
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.quick.reduction import Reduction, advance

MARGIN = 16
"""No corrected sample depends on one that is further away."""

WEIGHT_STEP = 2.0**-15
_KEPT_CELL_ROWS = 16
_MAX_DOLP = 1.25
"""Leaves room for noise."""

Levels = tuple[np.float32, np.float32, np.float32, np.float32]
"""Black, the clip level, the level given to clipped samples, and the highest that any other gets."""


class Tables(NamedTuple):
    scale: Floats
    """1 / gain, and 0 at defects."""
    weights: Array
    """(2, H, W) int16 factors of S1 and S2, in `WEIGHT_STEP`s; empty without a sweep."""
    defects: Array
    """(N, 2) rows and columns, sorted."""
    headroom: float
    """No unclipped sample is lifted this far, with white at 1."""


class Levelling(NamedTuple):
    """A sample is levelled to (sample − (lowest_dark + dark·dark_step)) · scale·scale_step."""

    dark: Array
    scale: Array
    lowest_dark: np.float32 = np.float32(0)
    dark_step: np.float32 = np.float32(1)
    scale_step: np.float32 = np.float32(1)

    def compact(self) -> "Levelling":
        """In 16 bits, for a stream: reading the maps takes longer than using them. Defects have no say in the steps."""
        is_sound = (self.scale > 0).view(np.uint8)
        lowest, highest, _, _ = cv2.minMaxLoc(self.dark, is_sound)
        dark_step, scale_step = (np.float32(span / 0xFFFF or 1) for span in (highest - lowest, self.scale.max()))
        dark, scale = _in_steps(self.dark, lowest, float(dark_step)), _in_steps(self.scale, 0, float(scale_step))
        return Levelling(dark, np.maximum(scale, is_sound, out=scale), np.float32(lowest), dark_step, scale_step)


def _in_steps(values: Array, lowest: float, step: float) -> Array:
    return np.asarray(cv2.addWeighted(values, 1 / step, values, 0, -lowest / step, dtype=cv2.CV_16U))


def ceiling_of(frame: RawFrame, tables: Tables) -> np.float32:
    """The level given to clipped samples."""
    return np.float32(frame.black_level + tables.headroom * (frame.white_level - frame.black_level))


def correct(frame: RawFrame, place: Region, maps: Levelling, tables: Tables, job: Reduction | None = None) -> Floats:
    """The corrected samples of a frame that lies at `place` in the maps. With a `job`, they only feed that."""
    raw = kernel_samples(frame.pixels)
    ceiling = ceiling_of(frame, tables)
    levels = np.float32(frame.black_level), np.float32(frame.clip_level), ceiling, np.nextafter(ceiling, np.float32(0))
    first, stop = np.searchsorted(tables.defects[:, 0], [place.y, place.y + place.height])
    defects = tables.defects[first:stop] - (place.y, place.x)
    defects = defects[(defects[:, 1] >= 0) & (defects[:, 1] < place.width)]
    layout, out = frame.layout, np.empty(raw.shape, np.float32) if job is None else job.ring
    top, left = (phase % 2 for phase in layout.colour_phase or frame.sensor_offset[::-1])
    doubled = np.radians(2 * np.array(layout.cropped(left, top).angles_deg or (0, 0, 0, 0)))
    signs = (np.rint([np.cos(doubled), np.sin(doubled)]) * WEIGHT_STEP).astype(np.float32)
    step = 2 if layout.colour_phase else 1
    rows, columns = _cells(frame.height, top, step), _cells(frame.width, left, step)
    corner = place.y, place.x
    _correct(raw, maps, corner, tables.weights, defects, levels, layout.period, signs, rows, columns, out, job)
    return out


def _cells(size: int, first: int, step: int) -> tuple[int, int, int, Array]:
    """Along one axis: the first whole cell's pixel, the cell count, the median's reach, and each pixel's centre."""
    count = (size - first) // 2
    reach = step if count >= 3 * step else 0
    centres = (np.arange(size) - first) // 2
    centres += (np.maximum(reach - centres, 0) + step - 1) // step * step
    centres -= (np.maximum(centres - (count - 1 - reach), 0) + step - 1) // step * step
    return first, count, reach, centres


@inline_kernel
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@inner_kernel
def _medians(before: Floats, at: Floats, after: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = _median(before[i], at[i], after[i])


@bare_kernel
def _levelled(sample: np.float32, maps: Levelling, y: int, x: int, levels: Levels) -> np.float32:
    black, clip, ceiling, highest = levels
    dark = maps.lowest_dark + np.float32(maps.dark[np.uintp(y), np.uintp(x)]) * maps.dark_step
    value = (sample - dark) * (np.float32(maps.scale[np.uintp(y), np.uintp(x)]) * maps.scale_step) + black
    value = highest if value > highest else value
    return ceiling if sample >= clip else value


@inner_kernel
def _replacement(
    raw: Array, maps: Levelling, corner: tuple[int, int], levels: Levels, period: int, y: int, x: int, found: Floats
) -> float:
    """The median of the nearest sound samples of the same channel. With none, the sample counts as clipped."""
    (top, left), count = corner, 0
    for dy, dx in ((0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (1, 1), (-1, 1), (1, -1)):
        row, column = y + dy * period, x + dx * period
        inside = 0 <= row < raw.shape[0] and 0 <= column < raw.shape[1]
        if count < 4 and inside and maps.scale[top + row, left + column] > 0:
            value = _levelled(np.float32(raw[row, column]), maps, top + row, left + column, levels)
            at = count
            while at > 0 and found[at - 1] > value:
                found[at] = found[at - 1]
                at -= 1
            found[at] = value
            count += 1
    if count == 0 or found[count // 2] >= levels[2]:
        return float(levels[2])
    return float(found[(count - 1) // 2] + found[count // 2]) / 2


@inner_kernel
def _cell_stokes(upper: Floats, lower: Floats, signs: Floats, s1: Floats, s2: Floats) -> None:
    a1, b1, c1, d1 = signs[0, 0], signs[0, 1], signs[0, 2], signs[0, 3]
    a2, b2, c2, d2 = signs[1, 0], signs[1, 1], signs[1, 2], signs[1, 3]
    for i in range(len(s1)):
        a, b, c, d = upper[2 * i], upper[2 * i + 1], lower[2 * i], lower[2 * i + 1]
        s1[i] = a1 * a + b1 * b + c1 * c + d1 * d
        s2[i] = a2 * a + b2 * b + c2 * c + d2 * d


@inner_kernel
def _cell_bounds(upper: Floats, lower: Floats, black: np.float32, first: int, count: int, out: Floats) -> None:
    """For each pixel, the largest S1 or S2 that its cell's S0 allows. Those outside whole cells take the nearest."""
    inner, factor, blacks = out[first:], np.float32(_MAX_DOLP * WEIGHT_STEP / 2), np.float32(4 * black)
    for i in range(count):
        total = upper[2 * i] + upper[2 * i + 1] + lower[2 * i] + lower[2 * i + 1]
        inner[2 * i] = inner[2 * i + 1] = abs(total - blacks) * factor
    for x in range(first):
        out[x] = inner[0]
    for x in range(2 * count, len(inner)):
        inner[x] = inner[2 * count - 1]


@inner_kernel
def _spread(cells: Floats, columns: tuple[int, int, int, Array], out: Floats) -> None:
    """From a value for each centre cell to one for each pixel."""
    first, _, reach, centres = columns
    start = first + 2 * reach
    inner = out[start:]
    for i in range(len(cells)):
        inner[2 * i] = inner[2 * i + 1] = cells[i]
    for x in range(start):
        out[x] = cells[centres[x] - reach]
    for x in range(start + 2 * len(cells), len(out)):
        out[x] = cells[centres[x] - reach]


@inner_kernel
def _add_lack(w1: Array, w2: Array, s1: Floats, s2: Floats, bounds: Floats, levels: Levels, row: Floats) -> None:
    ceiling, highest = levels[2], levels[3]
    for x in range(len(row)):
        sample, bound = row[x], bounds[x]
        own1, own2 = min(max(s1[x], -bound), bound), min(max(s2[x], -bound), bound)
        value = sample + np.float32(w1[x]) * own1 + np.float32(w2[x]) * own2
        value = highest if value > highest else value
        row[x] = ceiling if sample >= ceiling else value


@kernel
def _correct(
    raw: Array,
    maps: Levelling,
    corner: tuple[int, int],
    weights: Array,
    defects: Array,
    levels: Levels,
    period: int,
    signs: Floats,
    rows: tuple[int, int, int, Array],
    columns: tuple[int, int, int, Array],
    out: Floats,
    job: Reduction | None,
) -> None:
    """Row y goes to y modulo the length of `out`."""
    top, left = corner
    height, width = raw.shape
    first_y, cell_rows, reach_y, centres = rows
    first_x, cell_columns, reach_x, _ = columns
    cells = np.empty((2, cell_columns), np.float32)
    kept = np.empty((2, _KEPT_CELL_ROWS, cell_columns - 2 * reach_x), np.float32)
    medians, found = np.empty(kept.shape[2], np.float32), np.empty(4, np.float32)
    stokes, bounds = np.empty((2, width), np.float32), np.empty((_KEPT_CELL_ROWS, width), np.float32)
    levelled, finished, defect, spread_centre = 0, 0, 0, -1
    for cell_row in range(cell_rows):
        if job is not None and cell_row % 4 == 3:
            advance(job, int(finished))
        y = first_y + 2 * cell_row
        while levelled < (height if cell_row == cell_rows - 1 else y + 2):
            row = out[levelled % len(out)]
            for x in range(width):
                row[x] = _levelled(np.float32(raw[np.uintp(levelled), x]), maps, top + levelled, left + x, levels)
            while defect < len(defects) and defects[defect, 0] == levelled:
                x = defects[defect, 1]
                row[x] = _replacement(raw, maps, corner, levels, period, levelled, x, found)
                defect += 1
            levelled += 1
        if weights.size == 0:
            finished = levelled
            continue
        upper, lower = out[y % len(out)][first_x:], out[(y + 1) % len(out)][first_x:]
        _cell_stokes(upper, lower, signs, cells[0], cells[1])
        _cell_bounds(upper, lower, levels[0], first_x, cell_columns, bounds[cell_row % _KEPT_CELL_ROWS])
        for axis in range(2):
            line = cells[axis]
            _medians(line, line[reach_x:], line[2 * reach_x :], kept[axis, cell_row % _KEPT_CELL_ROWS])
        while finished < levelled and centres[finished] + reach_y <= cell_row:
            centre = centres[finished]
            if centre != spread_centre:
                above, below = (centre - reach_y) % _KEPT_CELL_ROWS, (centre + reach_y) % _KEPT_CELL_ROWS
                for axis in range(2):
                    _medians(kept[axis, above], kept[axis, centre % _KEPT_CELL_ROWS], kept[axis, below], medians)
                    _spread(medians, columns, stokes[axis])
                spread_centre = centre
            w1, w2 = weights[0, top + finished][left:], weights[1, top + finished][left:]
            own_row = min(max((finished - first_y) // 2, 0), cell_rows - 1)
            row = out[finished % len(out)]
            _add_lack(w1, w2, stokes[0], stokes[1], bounds[own_row % _KEPT_CELL_ROWS], levels, row)
            finished += 1
    if job is not None:
        advance(job, height)
