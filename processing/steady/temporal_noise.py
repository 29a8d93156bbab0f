"""The noise of a series, measured between its frames.

In the difference of two frames, the diagonals of each 2×2 samples add up alike: both pairs see all of S0, whatever
the polarization. What is left is noise, and the finest detail of what moves. Outliers are trimmed, and a stated gain
bounds the result, so that motion does not pass for noise.
"""

from typing import NamedTuple

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.noise import IMX250, counts_per_step, noise_of

_SAMPLED_CELLS = 6000
_BINS, _MIN_BIN_CELLS = 24, 24
# Squares are trimmed at 3 deviations, which leaves this share of the variance.
_TRIM, _TRIMMED_SHARE = 3.0**2, 0.9733
_MAX_OVER_STATED = 1.5
# Noise hardly changes while the settings hold, so a sudden rise is motion.
_MAX_GROWTH = 1.02
# A scene of one brightness does not tell shot noise from dark noise. The sensor's law then decides, at this weight.
_LAW_CELLS = 4
_MIN_DEVIATION = 1e-5


class VarianceLine(NamedTuple):
    """A sample of value x, in the frame's own units, has the variance max(slope·x + offset, floor)."""

    slope: float
    offset: float
    floor: float


class TemporalNoise:
    """For frames with the same settings."""

    def __init__(self) -> None:
        self._line: Array | None = None
        """The variances at black and at white, as shares of the range squared."""

    def update(self, before: RawFrame, frame: RawFrame) -> VarianceLine:
        span, has_steps = frame.white_level - frame.black_level, frame.pixels.dtype.kind != "f"
        # A value between two codes flips between them, however little noise it has.
        floor = (counts_per_step(frame.white_level) / span / 2 if has_steps else _MIN_DEVIATION) ** 2
        levels, variances, counts = _binned(*_residuals(before, frame))
        if len(levels):
            # Noise looks smaller where it is cut off at either end, or lost in rounding.
            room = np.minimum(levels + frame.black_level / span, 1 - levels)
            is_whole = (room > 2 * np.sqrt(variances)) & (variances > floor)
            if is_whole.any():
                levels, variances, counts = levels[is_whole], variances[is_whole], counts[is_whole]
            if stated := noise_of(frame):
                variances = np.minimum(variances, _MAX_OVER_STATED * stated.variance(levels))
            self._learn(_fitted(levels, np.maximum(variances, floor), counts), levels, counts, floor)
        black, white = (0.0, 0.0) if self._line is None else self._line
        if black < floor and len(levels):
            # The true black may lie above the stated one, or the darkest parts were left out.
            floor = max(floor, min(float(variances.min()), (IMX250.read_noise_e * (white - black)) ** 2))
        slope = (white - black) * span
        return VarianceLine(slope, black * span**2 - slope * frame.black_level, max(floor, black) * span**2)

    def _learn(self, line: Array, levels: Array, counts: Array, floor: float) -> None:
        if self._line is not None:
            old, new = (np.maximum(np.interp(levels, (0, 1), each), floor) for each in (self._line, line))
            growth = float(np.average(new / old, weights=counts))
            line = (line / max(growth / _MAX_GROWTH, 1) + self._line) / 2
        self._line = line


def _residuals(before: RawFrame, frame: RawFrame) -> tuple[Array, Array]:
    """The level and the squared noise of cells all over the frame, with black at 0 and white at 1."""
    # An odd number of cells apart, so that every colour is met.
    step = 2 * (int((frame.pixels.size / 4 / _SAMPLED_CELLS) ** 0.5) | 1)
    sites = [np.s_[y : frame.height - 1 + y : step, x : frame.width - 1 + x : step] for y, x in np.ndindex(2, 2)]
    cells = np.array([each.pixels[site] for each in (before, frame) for site in sites], np.float32).reshape(8, -1)
    cells = cells[:, (np.abs(cells) < frame.clip_level).all(0)]
    cells = (cells - np.float32(frame.black_level)) / np.float32(frame.white_level - frame.black_level)
    a, b, c, d = cells[4:] - cells[:4]
    return np.maximum(cells.mean(0), 0), ((a + d) - (b + c)) ** 2 / 8


def _binned(levels: Array, squares: Array) -> tuple[Array, Array, Array]:
    """For each band of levels that shows noise: its level, its variance, and how many cells say so."""
    bins = (np.cbrt(levels / max(levels.max(initial=0), _MIN_DEVIATION)) * (_BINS - 0.5)).astype(np.intp)
    counts = np.bincount(bins, minlength=_BINS)
    # Whole counts may leave most squares at zero, so the trimming starts wide and closes in.
    variances = np.full(_BINS, np.inf)
    for _ in range(8):
        kept = squares <= _TRIM * variances[bins]
        sizes = np.maximum(np.bincount(bins, kept, _BINS), 1)
        variances = np.bincount(bins, squares * kept, _BINS) / sizes / _TRIMMED_SHARE
    used = (counts >= _MIN_BIN_CELLS) & (variances > 0)
    return np.bincount(bins, levels, _BINS)[used] / counts[used], variances[used], counts[used]


def _fitted(levels: Array, variances: Array, counts: Array) -> Array:
    """The variances at black and white of the line with the least relative error, which heeds low bands most."""
    read = IMX250.read_noise_e**2
    per_electron = np.median(((np.sqrt(levels**2 + 4 * read * variances) - levels) / (2 * read)).repeat(counts))
    dark = read * per_electron**2
    levels, variances = np.r_[levels, 1], np.r_[variances, dark + per_electron]
    weights = np.sqrt(np.r_[counts, _LAW_CELLS])
    design = np.stack([1 - levels, levels], 1) * (weights / variances)[:, None]
    black, white = np.linalg.lstsq(design, weights, rcond=None)[0]
    return np.array([black, max(white, black)])
