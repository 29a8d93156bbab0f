"""How a bracket's frames relate to each other: as stated, checked and refined by their own samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.hdr.pairs import Measured, Pair, noise_in
from polarlab.processing.noise import IMX250, NoiseLevel, counts_per_step, noise_of

MAX_RATIO_ERROR = 0.15
"""Flicker and a shutter's timing explain this much between two exposures. More is a mistake in what was stated."""

# Sensors gather light for up to this much longer than they are told to.
_MAX_EXTRA_S = 30e-6
# Half a code of 12 bits.
_USUAL_BLACK_ERROR = 1.2e-4
_MAX_OVER_KNOWN = 1.5
_MAX_SAMPLES = 150_000
_MIN_AGREEING_SHARE = 0.5
_MIN_CEILING, _MIN_PILE = 0.5, 16


@dataclass(frozen=True)
class Response:
    """Levels have the stated black at 0 and white at 1."""

    ratios: tuple[float, ...]
    """Each exposure over the shortest."""
    black_error: float
    ceiling: float
    """Where the sensor saturates."""
    step: float
    """Between two codes, or 0."""
    noise: NoiseLevel | None
    """Of one frame, where its gain or the samples tell."""
    max_noise: NoiseLevel
    """The more cautious of those two."""


def response_of(
    frames: Sequence[RawFrame], exposures_s: Sequence[float], is_still: Array | None = None, *, refines: bool = True
) -> Response:
    """The frames are in order, shortest first. Only samples that are still count, where that is known."""
    first = frames[0]
    span = first.white_level - first.black_level
    # Random places meet every channel alike, whatever the frame's width.
    size = first.pixels.size
    places = np.sort(np.random.default_rng(0).choice(size, min(size, _MAX_SAMPLES), replace=False))
    if is_still is not None and (kept := is_still.ravel()[places]).any():
        places = places[kept]
    rows, columns = np.divmod(places, first.width)
    period = first.layout.period
    next_columns = np.where(columns >= period, columns - period, columns + period).clip(max=first.width - 1)
    codes, beside = ([each.pixels[rows, at].astype(np.float32) for each in frames] for at in (columns, next_columns))
    samples, beside = ([(each - first.black_level) / span for each in part] for part in (codes, beside))
    stated = [longer / shorter for shorter, longer in pairwise(exposures_s)]
    step, ceiling = _step(first, codes[-1]) / span, _ceiling(samples[-2], samples[-1], stated[-1])
    # Some cameras and programs cut off at the black level.
    lowest = min(float(each.min()) for each in codes)
    floor = (lowest - first.black_level) / span if lowest in (0, first.black_level) else -math.inf
    pairs = [
        Pair.of(*both, near, floor, ceiling, step) for both, near in zip(pairwise(samples), beside[1:], strict=True)
    ]
    black_error, steps = Measured(0, 0), stated
    if refines:
        black_error = _black_error([pair.black_error(ratio) for pair, ratio in zip(pairs, stated, strict=True)])
        steps = [
            _ratio(pair, *times_s, black_error) for pair, times_s in zip(pairs, pairwise(exposures_s), strict=True)
        ]
    known, seen = noise_of(first), noise_in(pairs, steps, black_error.value, step / math.sqrt(first.averaged_frames))
    if known and seen and seen.shot > _MAX_OVER_KNOWN * known.shot:
        # Slight motion everywhere looks like noise, and would then hide itself.
        seen = NoiseLevel(_MAX_OVER_KNOWN * known.shot, seen.dark)
    told = [each for each in (known, seen) if each] or [IMX250.noise_at(0)]
    max_noise = NoiseLevel(max(each.shot for each in told), max(step, *(each.dark for each in told)))
    ratios = tuple(np.cumprod([1.0, *steps]).tolist())
    return Response(ratios, black_error.value, ceiling, step, known or seen, max_noise)


def _step(frame: RawFrame, codes: Floats) -> float:
    if frame.pixels.dtype.kind != "f" or frame.white_level >= 255:
        return max(counts_per_step(frame.white_level), int(np.gcd.reduce(_whole(codes))) if codes.std() > 256 else 1)
    gaps = np.diff(np.unique(codes))
    return float(gaps.min()) if len(gaps) > 32 and 2e-5 < gaps.min() < 0.005 else 0.0


def _whole(codes: Floats) -> Array:
    """Those below the top, which may have been set apart from the converter's steps."""
    return np.asarray(np.rint(codes[codes < codes.max()]), np.int64)


def _ceiling(short: Floats, long: Floats, ratio: float) -> float:
    """A sensor may saturate below white. Samples then pile up, where the shorter exposure says that there is more."""
    beyond = long[(short - max(float(short.min()), 0)) * ratio > 1.5 * long.max()]
    if len(beyond) < _MIN_PILE:
        return 1.0
    level = float(np.median(beyond))
    level -= 5 * float(np.median(np.abs(beyond - level)))
    is_pile = level > max(_MIN_CEILING, 0.85 * float(np.quantile(long, 0.999)))
    return min(level, 1.0) if is_pile else 1.0


def _black_error(found: list[Measured]) -> Measured:
    """0 unless the samples leave no doubt of it."""
    best = min(found, key=lambda each: each.error)
    agree = all(abs(each.value - best.value) <= 4 * each.error + abs(best.value) / 4 for each in found)
    if agree and abs(best.value) > 4 * best.error:
        return Measured(float(best.value), best.error)
    return Measured(0.0, min(math.hypot(*best), _USUAL_BLACK_ERROR))


def _ratio(pair: Pair, short_s: float, long_s: float, black_error: Measured) -> float:
    which = f"The frames of {short_s * 1e3:.4g} and {long_s * 1e3:.4g} ms"
    if pair.agreeing_share < _MIN_AGREEING_SHARE:
        raise InputError(
            f"{which} differ by no one factor, so the scene changed or the samples are not linear. "
            "Hold the camera and the light still, turn gamma off, and take the bracket again."
        )
    stated, (seen, error) = short_s / long_s, pair.inverse_ratio(black_error)
    if abs(seen - stated) <= 3 * error:
        return 1 / stated
    highest = (short_s + _MAX_EXTRA_S) / (long_s + _MAX_EXTRA_S) * (1 + MAX_RATIO_ERROR)
    if not stated / (1 + MAX_RATIO_ERROR) - 3 * error <= seen <= highest + 3 * error or seen <= 0:
        shown = f"{1 / seen:.3g}" if seen > 3 * error else "far more"
        raise InputError(
            f"{which} should differ by a factor of {1 / stated:.3g}, but their samples differ by {shown}. "
            "Check the exposures, their order and the black level, that nothing moved, and that gamma is off."
        )
    return 1 / seen
