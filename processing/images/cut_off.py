"""The bias of samples whose noise was cut off at the lowest code.

Without a black level to stand on, a channel near zero loses the lower half of its noise and reads too high. Behind
a crossed analyser in dim light, that lowers the DoLP of fully polarized light by several hundredths.
One curve gives the bias from a mean and its noise. A mask takes that noise from the gain, so that a mark does not
depend on the region asked for. A measured region takes it from its own samples, and so needs no gain.
"""

from statistics import NormalDist

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.filters import grown
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.noise import NoiseLevel, single_exposure_noise

_REACH = 3  # In periods of the mosaic.
_CLEAR_DEVIATIONS = 3.0
_AROUND = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.float32) / 8
_DARKEST_SHARE = 0.1
_MIN_DARK_PAIRS = 32
_MAX_LIFTED_LEVEL = 0.25

# Unit noise about these levels, once it is cut off at zero, has these means and deviations.
_LEVELS = np.linspace(-0.5, 4, 46)
_KEPT, _DENSITY = (np.vectorize(each)(_LEVELS) for each in (NormalDist().cdf, NormalDist().pdf))
_MEANS = _LEVELS * _KEPT + _DENSITY
_DEVIATIONS = np.sqrt((_LEVELS**2 + 1) * _KEPT + _LEVELS * _DENSITY - _MEANS**2)
_LIFTS = _MEANS - _LEVELS
# A mask follows chords of that curve, from level 0 to 2 by halves. They lie above it, and so err towards marking.
_CHORDS = np.r_[0, _MEANS[5:26:5], _CLEAR_DEVIATIONS], np.r_[0, _LIFTS[5:26:5], 0]


def cut_off_bias(frame: RawFrame, region: Region) -> Floats | None:
    """By how much a cell's four samples add up too high, as (h, w, C) shares of white. None if they do nowhere."""
    sensed = frame.correction.original if frame.correction else frame
    layout, period = frame.layout, frame.layout.period
    if sensed.bounds != frame.bounds or not layout.is_polarized or min(frame.width, frame.height) < period:
        return None
    around = region.grown((_REACH + 2) * period).intersection(frame.bounds)
    around = around.union(Region(around.x - around.x % period, around.y - around.y % period, 0, 0))
    if frame.exposure_range > 1:
        # A merged frame's darkest samples are those of its longest exposure.
        of_longest = cut_off_bias(frame.cropped(around).as_longest_exposure(), region.relative_to(around))
        return None if of_longest is None else of_longest / np.float32(frame.exposure_range)
    noise = single_exposure_noise(frame)
    # Without a gain, zeros are counted, and a steadied frame has averaged them away.
    pixels = (sensed if noise else sensed.unsteadied()).pixels[around.slices]
    span = frame.white_level - frame.black_level
    if pixels.min() > (frame.black_level + clear_level(frame, noise) * span if noise else 0):
        return None
    rows, columns = (side // period for side in pixels.shape)
    colour_at = layout.colour_indices(period, period)
    sums = np.zeros((rows, columns, layout.colours), np.float32)
    for (y, x), colour in np.ndenumerate(colour_at):
        codes = pixels[y::period, x::period][:rows, :columns].astype(np.float32)
        if noise:
            bias = _from_noise(codes, frame, noise, span)
        else:
            bias = _from_zeros(codes, 0.0 if pixels.dtype.kind == "f" else 1.0) / np.float32(span)
        if pixels.dtype.kind != "u":
            bias *= _sums(codes < 0, _REACH) == 0
        sums[..., colour] += bias * np.float32(4 / np.count_nonzero(colour_at == colour))
    inner = region.relative_to(around)
    sums = sums.take(np.arange(inner.x, inner.x + inner.width) // period, 1, mode="clip")
    return sums.take(np.arange(inner.y, inner.y + inner.height) // period, 0, mode="clip")


def clear_level(frame: RawFrame, noise: NoiseLevel) -> float:
    """The normalized level above which no noise is cut off."""
    return _CLEAR_DEVIATIONS * (noise.dark + _CLEAR_DEVIATIONS * noise.shot**2) + _lowest(frame)


def bias_of_means(means: Array, frame: RawFrame, noise: NoiseLevel) -> Floats:
    """How much of each normalized local mean of a channel is bias, given the noise of one exposure."""
    bias, low = np.zeros(means.shape, np.float32), means < clear_level(frame, noise)
    deviations = np.sqrt(noise.variance(means[low]))
    bias[low] = deviations * np.interp((means[low] - _lowest(frame)) / deviations, *_CHORDS)
    return bias


def lift_by_cutting(planes: list[Array], exposures: int, min_noise: float = 0) -> list[Array] | None:
    """By how much samples are too high on average, because noise cannot carry them below zero. None for not at all.

    Each plane holds one channel, with the lowest code at 0. A mean of exposures has no zeros left to count, but its
    noise, scaled to one exposure, still tells how often each was cut off.
    """
    lowest = min(float(plane.min(initial=np.inf)) for plane in planes)
    reach = 4 * min_noise if exposures == 1 else _MAX_LIFTED_LEVEL
    if not 0 <= lowest <= reach or min(min(plane.shape) for plane in planes) < 3:
        return None
    level, seen = _darkest_level_and_noise(planes)
    seen *= exposures**0.5
    noise = max(seen / float(np.interp(level / seen, _MEANS / _DEVIATIONS, _DEVIATIONS)), min_noise) if seen else 0
    if not level < _MEANS[-1] * noise:
        return None
    around = (np.asarray(cv2.filter2D(plane, -1, _AROUND), np.float32) for plane in planes)
    return [(noise * np.interp(each / noise, _MEANS, _LIFTS)).astype(np.float32) for each in around]


def _darkest_level_and_noise(planes: list[Array]) -> tuple[float, float]:
    """From pairs of neighbours, which are chosen by the rows above and below so that their own noise has no say."""
    left, right = (np.concatenate([plane[1:-1, part].ravel() for plane in planes]) for part in np.s_[:-1, 1:])
    beside = (plane[2:] + plane[:-2] for plane in planes)
    levels = np.concatenate([(each[:, :-1] + each[:, 1:]).ravel() for each in beside])
    count = min(max(round(_DARKEST_SHARE * levels.size), _MIN_DARK_PAIRS), levels.size)
    darkest = np.argpartition(levels, count - 1)[:count]
    steps = np.abs(left[darkest] - right[darkest])
    # Steps across an edge are not noise.
    even = steps <= 5 * np.quantile(steps, 0.8)
    return float((left + right)[darkest[even]].mean() / 2), float(np.sqrt(np.mean(steps[even] ** 2) / 2))


def _lowest(frame: RawFrame) -> float:
    return -frame.black_level / (frame.white_level - frame.black_level)


def _sums(values: Array, reach: int) -> Floats:
    """Over squares. Running sums would round differently in each region."""
    padded, (height, width) = np.pad(values.astype(np.float32), reach, "symmetric"), values.shape
    lines = sum(padded[first : first + height] for first in range(2 * reach + 1))
    return np.asarray(sum(np.asarray(lines)[:, first : first + width] for first in range(2 * reach + 1)))


def _from_noise(codes: Floats, frame: RawFrame, noise: NoiseLevel, span: float) -> Floats:
    """From the mean code alone, which also serves an average of exposures, where no zero is left to see."""
    bias = bias_of_means((_sums(codes, 1) / np.float32(9) - np.float32(frame.black_level)) / span, frame, noise)
    # Beside something bright, the mean says too little.
    return grown(bias)


def _from_zeros(codes: Floats, step: float) -> Floats:
    """Noise scatters zeros among higher codes, whose height gives its size. The zeros of a black thing lie together."""
    zeros, padded = codes == 0, np.pad(codes, 1, "symmetric")
    flanks = np.maximum(
        np.minimum(padded[:-2, 1:-1], padded[2:, 1:-1]), np.minimum(padded[1:-1, :-2], padded[1:-1, 2:])
    )
    count = (2 * _REACH + 1) ** 2
    shares, heights = _sums(zeros, _REACH) / count, _sums(zeros * np.maximum(flanks - step / 2, 0), _REACH) / count
    # This follows a normal distribution to a third, from a tenth of the samples at zero to a half.
    return np.asarray(14 * np.minimum(shares, 0.5) ** 2 * heights, np.float32)
