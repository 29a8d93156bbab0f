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
_BANDS, _MIN_BAND_CELLS = 32, 12
# Squares are trimmed at 3 deviations, which leaves this share of the variance.
_TRIM, _TRIMMED_SHARE = 3.0**2, 0.9733
_MAX_OVER_STATED = 1.5
_KEPT_SHARE = 0.85
# A scene of one brightness does not tell shot noise from dark noise. The sensor's law then decides, at this weight.
_LAW_CELLS = 4
_MIN_DEVIATION = 1e-5


class VarianceLine(NamedTuple):
    """A sample of value x, in the frame's own units, has the variance max(slope·x + offset, floor)."""

    slope: float
    offset: float
    floor: float


class TemporalNoise:
    """For frames with the same settings. It keeps a running variance for each band of levels."""

    def __init__(self) -> None:
        self.line = VarianceLine(0, 0, 0)
        self._levels, self._variances, self._counts = np.zeros((3, _BANDS))

    def update(self, before: RawFrame, frame: RawFrame) -> None:
        self._add(*_in_bands(*_residuals(before, frame)))
        span, has_steps = frame.white_level - frame.black_level, frame.pixels.dtype.kind != "f"
        # A value between two codes flips between them, however little noise it has.
        floor = (counts_per_step(frame.white_level) / span / 2 if has_steps else _MIN_DEVIATION) ** 2
        # Noise looks smaller where it is cut off at either end, or lost in rounding.
        room = np.minimum(self._levels + frame.black_level / span, 1 - self._levels)
        is_known = self._counts >= _MIN_BAND_CELLS
        is_whole = is_known & (room > 2 * np.sqrt(self._variances)) & (self._variances > floor)
        used, black, white = is_whole if is_whole.any() else is_known, 0.0, 0.0
        if used.any():
            levels, variances = self._levels[used], self._variances[used]
            if stated := noise_of(frame):
                variances = np.minimum(variances, _MAX_OVER_STATED * stated.variance(levels.astype(np.float32)))
            black, white = _fitted(levels, np.maximum(variances, floor), self._counts[used])
            # The true black may lie above the stated one, or the darkest parts were left out.
            floor = max(floor, min(float(variances.min()), (IMX250.read_noise_e * (white - black)) ** 2))
        slope = (white - black) * span
        self.line = VarianceLine(slope, black * span**2 - slope * frame.black_level, max(floor, black) * span**2)

    def _add(self, levels: Array, variances: Array, counts: Array) -> None:
        # Noise hardly changes while the settings hold, so a rise beyond chance is motion.
        chance = 3 * np.sqrt(2 / np.maximum(counts, 1) + 2 / np.maximum(self._counts, 1))
        limits = np.where(self._counts >= 4 * _MIN_BAND_CELLS, (1 + chance) * self._variances, np.inf)
        variances = np.minimum(variances, limits)
        self._counts = np.where(counts > 0, _KEPT_SHARE * self._counts + counts, self._counts)
        shares = counts / np.maximum(self._counts, 1)
        self._levels += shares * (levels - self._levels)
        self._variances += shares * (variances - self._variances)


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


def _in_bands(levels: Array, squares: Array) -> tuple[Array, Array, Array]:
    """For each band of levels: its level, its variance, and how many cells say so. None do where it shows no noise."""
    bands = (np.cbrt(np.minimum(levels, 1)) * (_BANDS - 0.5)).astype(np.intp)
    counts = np.bincount(bands, minlength=_BANDS)
    # Whole counts may leave most squares at zero, so the trimming starts wide and closes in.
    variances = np.full(_BANDS, np.inf)
    for _ in range(8):
        kept = squares <= _TRIM * variances[bands]
        sizes = np.maximum(np.bincount(bands, kept, _BANDS), 1)
        variances = np.bincount(bands, squares * kept, _BANDS) / sizes / _TRIMMED_SHARE
    return np.bincount(bands, levels, _BANDS) / np.maximum(counts, 1), variances, counts * (variances > 0)


def _fitted(levels: Array, variances: Array, counts: Array) -> tuple[float, float]:
    """The variances at black and white of the line with the least relative error. High bands may be motion."""
    read = IMX250.read_noise_e**2
    per_electron = (np.sqrt(levels**2 + 4 * read * variances) - levels) / (2 * read)
    typical = np.median(per_electron.repeat(np.ceil(counts / _MIN_BAND_CELLS).astype(int)))
    levels, variances = np.r_[levels, 1], np.r_[variances, read * typical**2 + typical]
    shares, trust = np.stack([1 - levels, levels], 1), np.sqrt(np.r_[counts, _LAW_CELLS])
    expected = np.maximum(variances, (read * typical**2 + typical * levels) / 2)
    # A band's own variance would give most weight to those that are low by chance.
    for _ in range(2):
        weights = trust / expected
        ends = np.linalg.lstsq(shares * weights[:, None], np.minimum(variances, 2 * expected) * weights, rcond=None)[0]
        expected = np.maximum(shares @ ends, variances.min())
    return float(ends[0]), float(ends.max())
