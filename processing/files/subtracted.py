"""Finding what had clipped before a dark frame was subtracted, and so now lies short of white."""

import numpy as np

from polarlab.processing.core.arrays import Array

# All are shares of white.
_MAX_DARK = 0.2
_MAX_DARK_NOISE = 0.002
"""Shot noise spreads real light near white wider than this: by 0.01 at a full well of 10,000 electrons."""
_PILE_WIDTHS = (0.016, 0.012, 0.008, 0.004, 0.002, 0.001, 0.0002)

_MIN_PILE_SAMPLES = 5
_MIN_PILE_CONTRAST = 3
_TAIL_SIGMAS = 6
_MIN_LEVELS = 16
_SAMPLES_FOR_LEVELS = 4096


def with_clipping_restored(samples: Array, white_level: float) -> Array:
    """With the samples that pile up at their top put back at white, where they are marked."""
    if not _may_be_subtracted(samples, white_level):
        return samples
    top = float(samples.max())
    if (
        not (1 - _MAX_DARK) * white_level < top < white_level
        or (floor := _pile_floor(samples, top, white_level)) is None
    ):
        return samples
    return np.where(samples >= floor, samples.dtype.type(white_level), samples)


def _may_be_subtracted(samples: Array, white_level: float) -> bool:
    """Cameras give unsigned codes. Shares of white may be rendered, so only negative ones tell."""
    if samples.dtype.kind == "f":
        return white_level > 1 or bool(samples.min() < 0)
    return samples.dtype.kind == "i" and white_level <= np.iinfo(samples.dtype).max


def _pile_floor(samples: Array, top: float, white_level: float) -> float | None:
    """Where a pile begins that is far denser than what lies below it, and too narrow to be light."""
    depths = (top - samples[samples >= top - 2 * _PILE_WIDTHS[0] * white_level].astype(np.float64)) / white_level
    for width in _PILE_WIDTHS:
        pile = depths[depths <= width]
        below = np.count_nonzero(depths <= 2 * width) - len(pile)
        if len(pile) >= _MIN_PILE_SAMPLES + _MIN_PILE_CONTRAST * below and pile.std() <= _MAX_DARK_NOISE:
            reach = max(_PILE_WIDTHS[-1], pile.mean() + _TAIL_SIGMAS * pile.std())
            return None if _is_noiseless(samples) else float(top - reach * white_level)
    return None


def _is_noiseless(samples: Array) -> bool:
    """A drawn test pattern is nothing but piles."""
    step = samples.size // _SAMPLES_FOR_LEVELS | 1
    return len(np.unique(samples.reshape(-1)[::step])) < _MIN_LEVELS
