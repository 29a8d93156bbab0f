"""Dead rows and columns, whose samples resemble each other too much to be found one by one.

A line is dead where it stays dark for a whole run, while its own channels are lit on both sides and the lines that
touch it are not dimmed. No polarization darkens both of its angles, and no lens casts so sharp a shadow.
"""

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import inline_kernel, kernel

RUN_REACH = 6
"""A run goes this many samples each way along the line."""

MAX_DEAD_SHARE = 0.05
"""A dead sample holds less than this share of the light around it."""

MIN_LIGHT = 0.005
"""The mean of a run's own channels on each side, with white at 1. In less, noise alone gives zeros."""

MIN_TOUCHING_SHARE = 0.75
"""What each touching line keeps of the light that its own channels have further out."""


@kernel
def dead_line_samples(
    samples: Floats, period: int, min_light: float, left: int, top: int, width: int, height: int
) -> Array:
    """A row of `Defects` for each sample of a dead line in a part of the samples. The mean of its sides stands in."""
    found, (rows, columns) = [], samples.shape
    for y in range(top, top + height):
        up, down = sides(y, period, rows)
        above, level, below = samples[up], samples[y], samples[down]
        # Few rows have a suspect, which a vector loop shows.
        suspects = 0
        for x in range(columns - 2 * period):
            i, j, k = np.uintp(x), np.uintp(x + period), np.uintp(x + 2 * period)
            suspects += _is_dip(level[i], level[j], level[k]) | _is_dip(above[j], level[j], below[j])
        for x in range(left, left + width):
            if not suspects and period <= x < columns - period:
                continue
            before, after = sides(x, period, columns)
            if _is_dip(level[before], level[x], level[after]) and _is_dead(samples, period, min_light, y, x):
                stand_in, doubt = _stand_in(samples, period, y, x)
            elif _is_dip(above[x], level[x], below[x]) and _is_dead(samples.T, period, min_light, x, y):
                stand_in, doubt = _stand_in(samples.T, period, x, y)
            else:
                continue
            found.append((float(y - top), float(x - left), stand_in, level[x] - stand_in, doubt))
    table = np.empty((len(found), 5))
    for row, entry in enumerate(found):
        table[row] = entry
    return table


@inline_kernel
def sides(at: int, step: int, size: int) -> tuple[int, int]:
    """A neighbour beyond the border is replaced by the one opposite."""
    return at - step if at >= step else at + step, at + step if at + step < size else at - step


@inline_kernel
def _is_dip(before: np.float32, own: np.float32, after: np.float32) -> bool:
    """One channel may be dimmer than its run's mean, so this first look is lenient."""
    limit = own * np.float32(0.5 / MAX_DEAD_SHARE)
    return bool((before > limit) & (after > limit) & (before > 0) & (after > 0))


@kernel
def _is_dead(samples: Floats, period: int, min_light: float, y: int, x: int) -> bool:
    """Whether column `x` is, around row `y`."""
    run, columns = samples[max(y - RUN_REACH, 0) : y + RUN_REACH + 1], samples.shape[1]
    before, after = sides(x, period, columns)
    light = min(run[:, before].mean(), run[:, after].mean())
    if not (light > min_light and run[:, x].max() < MAX_DEAD_SHARE * light):
        return False
    # One hot pixel or glint on black is no lit side.
    for side in before, after:
        if run[:, side].sum() - run[:, side].max() <= min_light * (len(run) - 1):
            return False
    for step in -1, 1:
        further = x + step * (1 + period)
        if 0 <= further < columns and run[:, x + step].sum() < MIN_TOUCHING_SHARE * run[:, further].sum():
            return False
    return True


@kernel
def _stand_in(samples: Floats, period: int, y: int, x: int) -> tuple[float, float]:
    """For a sample of a dead column, and its doubt: the whole range of six sound ones, as a line's errors add up."""
    (up, down), (before, after) = sides(y, period, samples.shape[0]), sides(x, period, samples.shape[1])
    low, high = np.inf, -np.inf
    for row in up, y, down:
        for column in before, after:
            low, high = min(low, samples[row, column]), max(high, samples[row, column])
    return (np.float64(samples[y, before]) + samples[y, after]) / 2, high - low
