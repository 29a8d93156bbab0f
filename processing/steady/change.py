"""Where a frame differs from the running mean by more than noise.

Squares of 4 to 64 samples a side are tested, so that a change shows if it is strong or if it is wide. Three sums
count: that of all samples (brightness), those between the angles and between the colours (polarization alone, or
hue), and that of the squares (texture and thin lines, which leave the other sums at zero). What a small square has
let go is left out of the larger ones, so a moving thing does not free the still scene around it.
"""

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import inline_kernel, kernel
from polarlab.processing.core.filters import grown
from polarlab.processing.steady.kernels import COUNT, ENERGY, PEAK, TOTAL

_F = np.float32

# χ² with 16, 1 and 6 degrees of freedom passes these once in 10⁷.
_MAX_PEAK, _MAX_TOTAL, _MAX_PATTERNS = 64.23, 28.37, 43.34
# The noise is only estimated, so its variance may be this many times larger.
_NOISE_MARGIN = 1.08
# Half of the evidence carries over, so that a faint change that lasts adds up.
_CARRIED = 0.5
# Larger squares would see a lamp's and a sensor's own unrest, far below the noise that is left.
_WINDOW_STEPS = (1, 2, 4)


def changed_blocks(fresh: Floats, earlier: Floats) -> tuple[Array, Floats]:
    """Booleans for the blocks to let go, and the evidence to pass with the next frame's. `earlier` is used up."""
    evidence = earlier if earlier.size else np.zeros((PEAK, *fresh.shape[1:]), _F)
    changed = grown(_add_and_test(fresh, evidence))
    _forget(evidence, changed)
    pooled = evidence
    for side in _WINDOW_STEPS:
        if (found := _test_windows(pooled)).any():
            changed |= found.repeat(side, 0).repeat(side, 1)[: changed.shape[0], : changed.shape[1]]
        pooled = _halved(pooled, found)
    _forget(evidence, changed)
    return changed > 0, evidence


@inline_kernel
def _is_change(count: _F, excess: _F, total: _F, patterns: _F) -> bool:
    """`count` is the variance of each signed sum, and `excess` what Σz² has beyond its due. NaN is a change."""
    room = _F(_NOISE_MARGIN) * count
    # The upper tail of χ², which is longer than the normal one.
    max_excess = np.sqrt(_F(2 * _MAX_TOTAL) * room) + _F(0.7 * _MAX_TOTAL)
    return not ((excess <= max_excess) & (total**2 <= _F(_MAX_TOTAL) * room) & (patterns <= _F(_MAX_PATTERNS) * room))


@kernel
def _add_and_test(fresh: Floats, evidence: Floats) -> Array:
    _, rows, columns = evidence.shape
    changed, patterns = np.empty((rows, columns), np.uint8), np.empty(columns, _F)
    for y in range(rows):
        patterns[:] = 0
        for plane in range(TOTAL, PEAK):
            kept, new = evidence[plane, y], fresh[plane, y]
            for x in range(columns):
                kept[x] = _F(_CARRIED) * kept[x] + new[x]
                patterns[x] += kept[x] ** 2 * _F(plane != TOTAL)
        count, excess, total = evidence[COUNT, y], evidence[ENERGY, y], evidence[TOTAL, y]
        samples, energy, peak = fresh[COUNT, y], fresh[ENERGY, y], fresh[PEAK, y]
        for x in range(columns):
            count[x] = _F(_CARRIED**2) * count[x] + samples[x]
            excess[x] = _F(_CARRIED) * excess[x] + energy[x] - _F(_NOISE_MARGIN) * samples[x]
            changed[y, x] = _is_change(count[x], excess[x], total[x], patterns[x]) | (peak[x] > _F(_MAX_PEAK))
    return changed


@kernel
def _test_windows(evidence: Floats) -> Array:
    """Marks each 2×2 blocks that have changed together."""
    _, rows, columns = evidence.shape
    changed, sums = np.zeros((rows, columns), np.uint8), np.empty((TOTAL + 2, columns), _F)
    count, excess, total, patterns = sums[COUNT], sums[ENERGY], sums[TOTAL], sums[TOTAL + 1]
    for y in range(rows - 1):
        sums[:] = 0
        for plane in range(PEAK):
            upper, lower, out = evidence[plane, y], evidence[plane, y + 1], sums[min(plane, TOTAL + 1)]
            for x in range(columns - 1):
                value = (upper[x] + lower[x]) + (upper[np.uintp(x + 1)] + lower[np.uintp(x + 1)])
                out[x] += value * value if plane > TOTAL else value
        for x in range(columns - 1):
            if _is_change(count[x], excess[x], total[x], patterns[x]):
                changed[y : y + 2, x : x + 2] = 1
    return changed


@kernel
def _halved(evidence: Floats, left_out: Array) -> Floats:
    planes, rows, columns = evidence.shape
    sums = np.zeros((planes, (rows + 1) // 2, (columns + 1) // 2), _F)
    for plane in range(planes):
        for y in range(rows):
            line, skipped, out = evidence[plane, y], left_out[y], sums[plane, y // 2]
            for x in range(columns):
                out[np.uintp(x >> 1)] += _F(0) if skipped[x] else line[x]
    return sums


@kernel
def _forget(evidence: Floats, changed: Array) -> None:
    for y in range(changed.shape[0]):
        for x in range(changed.shape[1]):
            if changed[y, x]:
                evidence[:, y, x] = 0
