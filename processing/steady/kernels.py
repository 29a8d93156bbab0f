"""The two passes over a frame's samples."""

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import inline_kernel, kernel

BLOCK = 8
"""The side of the squares of samples that are averaged, or let go, together."""

COUNT, ENERGY, TOTAL, PEAK = 0, 1, 2, 9
"""Planes of `weigh_evidence`. The six patterns lie between the last two."""

_F = np.float32


@kernel
def weigh_evidence(
    samples: Array, mean: Floats, variances: Floats, weights: Floats, slope: _F, offset: _F, floor: _F
) -> Floats:
    """Sums over each block of z, a sample's distance from its mean in deviations of the noise, as (10, rows, columns).

    They are the number of samples, Σz², Σz, Σ±z for three patterns of the four angles and three of the four colour
    cells, and the largest Σz² of a quarter. A sample of value x has the variance max(slope·x + offset, floor).
    """
    (height, width), (rows, columns) = samples.shape, variances.shape
    evidence = np.empty((10, rows, columns), _F)
    spreads, shares = np.empty(columns * BLOCK, _F), np.empty(columns * BLOCK, _F)
    sums, squares = np.empty((4, columns * BLOCK), _F), np.empty((2, columns * BLOCK), _F)
    for row in range(rows):
        _spread_out(variances[row], spreads)
        _spread_out(weights[row], shares)
        sums[:], squares[:] = 0, 0
        lines = min(BLOCK, height - row * BLOCK)
        for line in range(lines):
            new, old, total, square = (
                samples[row * BLOCK + line],
                mean[row * BLOCK + line],
                sums[line % 4],
                squares[line // 4],
            )
            for x in range(width):
                step = _F(new[x]) - old[x]
                # The best guess at the level shares no noise with the step.
                variance = slope * (old[x] + shares[x] * step) + offset
                z = step / np.sqrt((variance if variance > floor else floor) * (_F(1) + spreads[x]))
                total[x] += z
                square[x] += z * z
        for column in range(columns):
            evidence[COUNT, row, column] = lines * min(BLOCK, width - column * BLOCK)
        _reduce(sums, squares, evidence, row)
    return evidence


@inline_kernel
def _spread_out(values: Floats, out: Floats) -> None:
    for column in range(len(values)):
        for x in range(BLOCK):
            out[np.uintp(column * BLOCK + x)] = values[column]


@inline_kernel
def _four(line: Floats, x: int) -> tuple[_F, _F, _F, _F]:
    return line[np.uintp(x)], line[np.uintp(x + 1)], line[np.uintp(x + 2)], line[np.uintp(x + 3)]


@inline_kernel
def _along(line: Floats, x: int) -> tuple[_F, _F, _F]:
    """Eight values, summed with the signs ++++, +−+− and ++−−."""
    (a, b, c, d), (e, f, g, h) = _four(line, x), _four(line, x + 4)
    a, b, c, d = a + e, b + f, c + g, d + h
    return (a + b) + (c + d), (a - b) + (c - d), (a + b) - (c + d)


@inline_kernel
def _quarter(line: Floats, x: int) -> _F:
    a, b, c, d = _four(line, x)
    return (a + b) + (c + d)


@inline_kernel
def _reduce(sums: Floats, squares: Floats, evidence: Floats, row: int) -> None:
    first, second, third, fourth, upper, lower = sums[0], sums[1], sums[2], sums[3], squares[0], squares[1]
    for column in range(evidence.shape[2]):
        x = column * BLOCK
        (a, a1, a2), (b, b1, b2) = _along(first, x), _along(second, x)
        (c, c1, c2), (d, d1, d2) = _along(third, x), _along(fourth, x)
        p, q, r, s = _quarter(upper, x), _quarter(upper, x + 4), _quarter(lower, x), _quarter(lower, x + 4)
        evidence[ENERGY, row, column] = (p + q) + (r + s)
        evidence[TOTAL, row, column] = (a + b) + (c + d)
        evidence[3, row, column] = (a - b) + (c - d)
        evidence[4, row, column] = (a1 + b1) + (c1 + d1)
        evidence[5, row, column] = (a1 - b1) + (c1 - d1)
        evidence[6, row, column] = (a + b) - (c + d)
        evidence[7, row, column] = (a2 + b2) + (c2 + d2)
        evidence[8, row, column] = (a2 + b2) - (c2 + d2)
        evidence[PEAK, row, column] = max(p, q, r, s)


@kernel
def blend(samples: Array, mean: Floats, weights: Floats, clip_level: _F, out: Floats) -> None:
    """A clipped sample says too little to be averaged: it stays as it is, and the next one starts afresh."""
    shares = np.empty(weights.shape[1] * BLOCK, _F)
    for y in range(len(samples)):
        if y % BLOCK == 0:
            _spread_out(weights[y // BLOCK], shares)
        new, old, line = samples[y], mean[y], out[y]
        for x in range(len(new)):
            sample, before, share = _F(new[x]), old[x], shares[x]
            is_kept = (share < _F(1)) & (sample < clip_level) & (before < clip_level)
            line[x] = before + share * (sample - before) if is_kept else sample
