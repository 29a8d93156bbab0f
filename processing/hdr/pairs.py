"""What two exposures of one scene say of their ratio, their black level and their noise.

With black at 0 and white at 1, a linear sensor gives short − b = (long − b) / ratio, where b is the error of the
black level. Samples are grouped by their level in the longer exposure, and the line is the one that most groups lie on.
"""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.noise import NoiseLevel

FADE_START, FADE_END = 0.8, 0.96
"""Between these shares of its ceiling, where sensors begin to bend, an exposure hands over to the shorter ones."""

_MIN_GROUP = 12
_CLEAR_DEVIATIONS = 3
_EVEN_SHARE, _EVEN_LEVEL = 0.15, 0.01
# As shares of a group's level: how far a sound sensor may be off the line, and how far it usually is.
_MAX_BEND, _USUAL_BEND = 0.02, 0.005
_MAX_BLACK_ERROR = 0.15
_EDGES = np.r_[-np.inf, 2.0 ** np.arange(-11, -1, 0.5), 0.5, 0.6, 0.7, 0.8, np.inf]


def usable_share(samples: Floats, ceiling: float) -> Floats:
    """1 for a sample that is well below the ceiling, and 0 near it. A sudden end would bias the samples around it."""
    share = np.float32(FADE_END * ceiling) - samples
    share *= np.float32(1 / ((FADE_END - FADE_START) * ceiling))
    return np.asarray(share.clip(0, 1, out=share))


class Measured(NamedTuple):
    value: float
    error: float


@dataclass(frozen=True, eq=False)
class Pair:
    """Each array has one entry for a group of samples."""

    long: Array
    short: Array
    scatter: Array
    """The standard deviation of one sample's disagreement, on the shorter exposure's scale."""
    counts: Array
    errors: Array
    """Of `short`."""
    agreeing_share: float = 1.0
    """Of the samples that both exposures hold, those in groups that lie on the line."""

    @staticmethod
    def of(short: Floats, long: Floats, beside: Floats, floor: float, ceiling: float, step: float) -> "Pair":
        """From the same samples of both, and the nearest ones of their channels in the longer."""
        # Grouped by their own values, the samples of an even patch would be sorted by their noise.
        is_even = np.abs(long - beside) < _EVEN_SHARE * np.abs(beside) + _EVEN_LEVEL
        levels, rows = np.where(is_even, beside, long), []
        weights, places = usable_share(levels, ceiling) * (long < FADE_END * ceiling), np.digitize(levels, _EDGES)
        places[weights == 0] = 0
        for place in np.flatnonzero(np.bincount(places)[1:] >= _MIN_GROUP) + 1:
            chosen = np.flatnonzero(places == place)
            _, level, scatter, _, _ = row = _group(short[chosen], long[chosen], weights[chosen], step)
            # Noise that is cut off at the lowest code lifts a mean.
            if level - floor > _CLEAR_DEVIATIONS * max(scatter, step / 2):
                rows.append(row)
        return Pair(*np.reshape(rows, (-1, 5)).T)._on_best_line()

    def _on_best_line(self) -> "Pair":
        if not len(self.long):
            return self
        # In texture, noise has a say in which samples a group holds, and so does not all average away.
        reach = _MAX_BEND * np.abs(self.short) + 4 * self.errors + self.scatter / 2
        lines = [(short / long, 0.0) for short, long in zip(self.short, self.long, strict=True) if long > 0]
        for i, j in combinations(range(len(self.long)), 2):
            slope = (self.short[j] - self.short[i]) / (self.long[j] - self.long[i])
            offset = self.short[i] - slope * self.long[i]
            if slope > 0 and abs(offset) < _MAX_BLACK_ERROR * (1 - slope):
                lines.append((slope, offset))
        slopes, offsets = np.reshape(lines or [(0, 0)], (-1, 2)).T[..., None]
        misses = (self.short - slopes * self.long - offsets) / reach
        # A line through two groups fits one more than a line through black does, whatever they hold.
        votes = np.sqrt(self.counts)
        scores = np.maximum(1 - misses**2, 0) @ votes - (offsets[:, 0] != 0) * np.median(votes) / 2
        kept = np.abs(misses[np.argmax(scores)]) <= 1
        arrays = (each[kept] for each in (self.long, self.short, self.scatter, self.counts, self.errors))
        return Pair(*arrays, agreeing_share=float(self.counts[kept].sum() / self.counts.sum()))  # type: ignore[misc]

    def black_error(self, ratio: float) -> Measured:
        """`ratio` need only be rough."""
        if len(self.long) < 2 or ratio < 1.5:
            return Measured(0, math.inf)
        errors = np.sqrt(self.errors**2 + (_USUAL_BEND * self.long / ratio) ** 2 + (self.scatter / ratio) ** 2 / 4)
        design = np.stack([self.long, np.ones_like(self.long)], 1) / errors[:, None]
        covariance = np.linalg.pinv(design.T @ design)
        slope, offset = covariance @ design.T @ (self.short / errors)
        if not 0 < slope < 0.8 or np.ptp(self.long) < 0.2 * self.long.max():
            return Measured(0, math.inf)
        return Measured(offset / (1 - slope), math.sqrt(covariance[1, 1]) / (1 - slope))

    def inverse_ratio(self, black_error: Measured) -> Measured:
        """Short over long. Groups near black say little, since they all share the doubt about where that is."""
        long, short = self.long - black_error.value, self.short - black_error.value
        variances = self.errors**2 + black_error.error**2
        weights = long * (long > _CLEAR_DEVIATIONS * np.sqrt(variances)) / variances
        if not (total := float(weights @ long)) > 0:
            return Measured(0, math.inf)
        error = math.hypot(np.linalg.norm(weights * self.errors), weights.sum() * black_error.error)
        return Measured(float(weights @ short) / total, error / total)


def _group(short: Floats, long: Floats, weights: Floats, step: float) -> tuple[float, ...]:
    """Its two means, without the samples that have moved."""
    order = np.argsort(long)
    low, high = order[: len(order) // 2], order[len(order) // 2 :]
    rise = np.median(long[high]) - np.median(long[low])
    slope = np.clip((np.median(short[high]) - np.median(short[low])) / rise, 0, 1) if rise > 0 else 0
    misses = short - slope * long
    misses -= np.median(misses)
    kept = np.abs(misses) <= 4 * 1.4826 * np.median(np.abs(misses)) + 2 * step + 1e-3 * abs(np.median(short))
    weights = weights[kept].astype(np.float64)
    level, scatter = np.average(short[kept], weights=weights), float(misses[kept].std())
    # Without noise to hide it, every sample may be rounded the same way.
    rounding = step**2 / 12 * math.exp(-(min(scatter / step / 0.4, 3) ** 6)) if step else 0
    error = math.sqrt(scatter**2 / weights.sum() + rounding + (1e-5 * level) ** 2 + 1e-18)
    return np.average(long[kept], weights=weights), level, scatter, weights.sum(), error


def noise_in(pairs: list[Pair], ratios: list[float], black_error: float, step: float) -> NoiseLevel | None:
    """Of one frame. Detail is the same in both exposures of a pair, so it cannot pass for noise."""
    design = np.concatenate(
        [
            np.stack([np.maximum(pair.short - black_error, 0) * (1 + 1 / r), np.full(len(pair.short), 1 + r**-2)], 1)
            for pair, r in zip(pairs, ratios, strict=True)
        ]
    )
    if not len(design):
        return None
    variances = np.concatenate([pair.scatter**2 for pair in pairs]) + 1e-18
    weights = np.sqrt(np.minimum(np.concatenate([pair.counts for pair in pairs]), 400))
    # Each group counts by its relative error, first against its own variance and then against the fit's.
    expected = np.maximum(variances, max(step**2 / 12, 0.1 * variances.min()))
    for _ in range(3):
        rows = weights / expected / np.maximum(variances / expected / 2, 1)
        shot, dark = scipy.optimize.nnls(design * rows[:, None], variances * rows)[0]
        expected = design @ (shot, dark) + step**2 / 12 + 1e-18
    return NoiseLevel(math.sqrt(shot), math.sqrt(max(dark, step**2 / 12)))
