"""Hot, warm and dead pixels, found from the frame itself.

A sample's detail is its distance from the median of the eight nearest samples of its own channel. Light never
falls on one pixel alone, so real detail is shared with the adjacent pixels, whatever their channel. What is left
after taking off the median of their detail is the sample's excess. A sample is defective if

- its excess dwarfs that of all the others around it but one, which may be a second defect;
- at most one of those eight samples of its channel resembles it, unlike at a corner; and
- the pixels that touch it, but one, show none of the glow that a lens gives to a real speck.

The sample less its excess then stands in for it. Only ratios count, so neither exposure nor gain need be known.
`dead_lines` adds the samples of dead rows and columns.

That search is too slow for whole frames of a stream. There a `DefectWatch` screens the samples by how far each lies
outside the middle two of its four nearest, and `examine` judges only those that dwarf their square's mean in this.
"""

from typing import NamedTuple

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import inline_kernel, inner_kernel, kernel
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.dead_lines import MIN_LIGHT, dead_line_samples, sides

WINDOW_REACH = 4
"""A sample's excess is compared with those up to this many pixels away."""

MIN_PROMINENCE = 2.0
"""How many times the excess around it a defect has. In even light that is about five deviations of the noise."""

MIN_CONTRAST = 0.075
"""The excess, as a share of the stand-in. Less moves the DoLP of no other pixel by 0.03."""

MAX_GLOW = 0.08
"""The mean detail of the three least affected touching pixels, as a share of the excess."""

_F = np.float32
_STRIP_PIXELS = 100_000


class Defects(NamedTuple):
    """One entry for each. Values have black at 0 and white at 1."""

    rows: Array
    columns: Array
    stand_ins: Floats
    excesses: Floats
    doubts: Floats
    """The largest excess among the sound samples around it, and so how far off the stand-in may be."""


def find_defects(frame: RawFrame, region: Region) -> Array:
    """Which samples of a region are defective, as (h, w) booleans. Any region equals that part of the whole."""
    found = np.zeros((region.height, region.width), np.bool_)
    found[defects_in(frame, region)[:2]] = True
    return found


def defects_in(frame: RawFrame, region: Region) -> Defects:
    """Row by row, with places counted from the region's corner."""
    period, tables = frame.layout.period, [np.empty((0, 5))]
    if frame.layout.is_polarized and min(frame.width, frame.height) >= 2 * period:
        # Strips stay in the cache.
        rows = max(_STRIP_PIXELS // max(region.width, 1), 64)
        for top in range(0, region.height, rows):
            strip = Region(region.x, region.y + top, region.width, min(rows, region.height - top))
            around = strip.grown(WINDOW_REACH + 1 + period).intersection(frame.bounds)
            is_float = frame.pixels.dtype.kind == "f"
            samples, part = frame.normalized(around), strip.relative_to(around)
            lines = dead_line_samples(samples, period, MIN_LIGHT / frame.exposure_range, *part)
            tables.append(_merged(lines, _search(samples, period, *part, is_float)))
            tables[-1][:, 0] += top
    found = np.concatenate(tables)
    places, values = found[:, :2].astype(np.intp), found[:, 2:].astype(_F)
    return Defects(places[:, 0], places[:, 1], values[:, 0], values[:, 1], values[:, 2])


def _merged(lines: Array, singles: Array) -> Array:
    """Row by row, and each sample once."""
    if not len(lines):
        return singles
    both = np.concatenate([lines, singles])
    return np.asarray(both[np.unique(both[:, :2], axis=0, return_index=True)[1]])


@inline_kernel
def _low(a: _F, b: _F) -> _F:
    return a if a < b else b


@inline_kernel
def _high(a: _F, b: _F) -> _F:
    return a if a > b else b


@inline_kernel
def _sorted_four(a: _F, b: _F, c: _F, d: _F) -> tuple[_F, _F, _F, _F]:
    a, b, c, d = _low(a, b), _high(a, b), _low(c, d), _high(c, d)
    a, c, b, d = _low(a, c), _high(a, c), _low(b, d), _high(b, d)
    return a, _low(b, c), _high(b, c), d


@inline_kernel
def _largest_three(first: _F, second: _F, third: _F, new: _F) -> tuple[_F, _F, _F]:
    return _high(first, new), _high(second, _low(first, new)), _high(third, _low(second, new))


@inline_kernel
def _ring_median(above: Floats, level: Floats, below: Floats, left: int, x: int, right: int) -> _F:
    """Of the eight values around `level[x]`. Pairing two sorted fours end to end parts their halves."""
    i, j, k = np.uintp(left), np.uintp(x), np.uintp(right)
    a, b, c, d = _sorted_four(above[i], above[j], above[k], level[i])
    e, f, g, h = _sorted_four(below[i], below[j], below[k], level[k])
    lower = _high(_high(_low(a, h), _low(b, g)), _high(_low(c, f), _low(d, e)))
    upper = _low(_low(_high(a, h), _high(b, g)), _low(_high(c, f), _high(d, e)))
    return (lower + upper) * _F(0.5)


@kernel
def _less_medians(values: Floats, step: int, margin: int) -> Floats:
    """Each value less the median of the eight that are `step` away. The first and last `margin` rows are left unset."""
    (height, width), out = values.shape, np.empty_like(values)
    for y in range(margin, height - margin):
        up, down = sides(y, step, height)
        above, level, below, line = values[up], values[y], values[down], out[y]
        for x in range(width - 2 * step):
            at = np.uintp(x + step)
            line[at] = level[at] - _ring_median(above, level, below, x, x + step, x + 2 * step)
        for offset in range(step):
            for x in offset, width - 1 - offset:
                left, right = sides(x, step, width)
                line[x] = level[x] - _ring_median(above, level, below, left, x, right)
    return out


@kernel
def _search(samples: Floats, period: int, left: int, top: int, width: int, height: int, is_float: bool) -> Array:
    """A row of `Defects` for each one in a part of the samples."""
    margin = min(top, len(samples) - top - height)
    details = _less_medians(samples, period, 0)
    excesses = _less_medians(details, 1, max(margin - WINDOW_REACH, 0))
    last_row, last_column = samples.shape[0] - 1, samples.shape[1] - 1
    found, suspects, blank = [], np.ones(samples.shape[1], np.uint8), np.zeros(samples.shape[1], _F)
    for y in range(top, top + height):
        above, level, below = excesses[y - 1] if y else blank, excesses[y], excesses[y + 1] if y < last_row else blank
        # Nearly every sample has two rivals among the adjacent ones already, which a vector loop finds.
        for x in range(last_column - 1):
            i, j, k = np.uintp(x), np.uintp(x + 1), np.uintp(x + 2)
            _, _, c, d = _sorted_four(abs(above[i]), abs(above[j]), abs(above[k]), abs(level[i]))
            _, _, g, h = _sorted_four(abs(below[i]), abs(below[j]), abs(below[k]), abs(level[k]))
            second = _high(_low(d, h), _high(c, g))
            least = _high(_F(MIN_PROMINENCE) * second, _F(MIN_CONTRAST) * abs(samples[y, j] - level[j]))
            suspects[j] = abs(level[j]) > least
        for x in range(left, left + width):
            if not suspects[np.uintp(x)]:
                continue
            excess, stand_in = level[x], samples[y, x] - level[x]
            doubt = _doubt(excesses, y, x)
            if not abs(excess) > max(_F(MIN_PROMINENCE) * doubt, _F(MIN_CONTRAST) * abs(stand_in)):
                continue
            # A lone impulse on exact zeros comes from no sensor: someone is asking for a method's response.
            if _stands_alone(samples, details, period, y, x, excess) and not (is_float and doubt == stand_in == 0):
                found.append((float(y - top), float(x - left), np.float64(stand_in), np.float64(excess), doubt))
    table = np.empty((len(found), 5))
    for row, entry in enumerate(found):
        table[row] = entry
    return table


@inline_kernel
def _doubt(excesses: Floats, y: int, x: int) -> np.float64:
    """The third largest excess in the window, or any that is already too large for the one at its centre."""
    first = second = third = _F(0)
    for row in range(max(y - WINDOW_REACH, 0), min(y + WINDOW_REACH + 1, excesses.shape[0])):
        for column in range(max(x - WINDOW_REACH, 0), min(x + WINDOW_REACH + 1, excesses.shape[1])):
            size = abs(excesses[np.uintp(row), np.uintp(column)])
            first, second, third = _largest_three(first, second, third, size)
        if _F(MIN_PROMINENCE) * third >= abs(excesses[y, x]):
            break
    return np.float64(third)


@inner_kernel
def _stands_alone(samples: Floats, details: Floats, period: int, y: int, x: int, excess: _F) -> bool:
    (up, down), (left, right) = sides(y, period, samples.shape[0]), sides(x, period, samples.shape[1])
    alike = 0
    for row in up, y, down:
        for column in left, x, right:
            alike += (samples[y, x] - samples[row, column]) / excess < 0.5
    (up, down), (left, right) = sides(y, 1, samples.shape[0]), sides(x, 1, samples.shape[1])
    a, b, c, _ = _sorted_four(
        details[up, x] / excess, details[down, x] / excess, details[y, left] / excess, details[y, right] / excess
    )
    # The sample itself is one of those alike.
    return bool(alike <= 2 and a + b + c < 3 * MAX_GLOW)


@inner_kernel
def examine(ring: Floats, height: int, period: int, y: int, x: int, black: _F, scratch: Floats) -> tuple[_F, _F]:
    """A sample's excess, or 0 if it is sound, and its doubt. Only the adjacent samples count as its rivals.

    Row y of `height` is `ring[y % len(ring)]`. `scratch` has two rows of (2·period + 3)² values.
    """
    top, left = max(y - period - 1, 0), max(x - period - 1, 0)
    rows, columns = min(y + period + 2, height) - top, min(x + period + 2, ring.shape[1]) - left
    samples = scratch[0][: rows * columns].reshape(rows, columns)
    details = scratch[1][: rows * columns].reshape(rows, columns)
    for row in range(rows):
        slot = np.uintp((top + row) % len(ring))
        for column in range(columns):
            samples[row, column] = ring[slot, np.uintp(left + column)]
    y, x = y - top, x - left
    (y0, y1), (x0, x1) = sides(y, 1, rows), sides(x, 1, columns)
    for row in y0, y, y1:
        up, down = sides(row, period, rows)
        for column in x0, x, x1:
            before, after = sides(column, period, columns)
            median = _ring_median(samples[up], samples[row], samples[down], before, column, after)
            details[row, column] = samples[row, column] - median
    shared = _ring_median(details[y0], details[y], details[y1], x0, x, x1)
    excess, first, second, third = details[y, x] - shared, _F(0), _F(0), _F(0)
    for row in y0, y, y1:
        for column in x0, x, x1:
            first, second, third = _largest_three(first, second, third, abs(details[row, column] - shared))
    least = max(_F(MIN_PROMINENCE) * third, _F(MIN_CONTRAST) * abs(samples[y, x] - excess - black))
    return excess if abs(excess) > least and _stands_alone(samples, details, period, y, x, excess) else _F(0), third
