"""The linear steps of `admm`: a Wiener filter that expects more fringes where light is strongly polarized.

A mosaic cannot tell fine stripes of polarization from finer stripes of brightness. In ordinary light the second
are far more likely. In stressed plastic before a screen they are not.
"""

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.layout import Layout
from polarlab.processing.demosaic.bands import ALONE, RowBands
from polarlab.processing.demosaic.tiles import BLOCK
from polarlab.processing.demosaic.tuned.wiener import MARGIN, Wiener

# The second filter expects this many times the variance in S1 and S2, and takes over between these DoLPs.
_BOOST = 40
WEAK_DOLP, STRONG_DOLP = 0.2, 0.45

_MIN_BAND_BLOCKS = 16


class AdaptiveWiener:
    def __init__(self, layout: Layout, covariance: Array) -> None:
        polarized_part = np.kron((np.eye(4) - np.roll(np.eye(4), 2, 0)) / 2, np.eye(layout.colours))
        boost = np.eye(4 * layout.colours) + (_BOOST**0.5 - 1) * polarized_part
        self.ordinary = Wiener(layout, covariance)
        self.polarized = Wiener(layout, np.einsum("yxab,ia,jb->yxij", covariance, boost, boost))
        self._angle_at = layout.angle_indices(BLOCK, BLOCK)

    def shares(self, samples: Floats) -> Floats:
        """The second filter's share in each block inside a `MARGIN`, from the DoLP of the 5×5 blocks around it."""
        return _shares(samples, self._angle_at, WEAK_DOLP, STRONG_DOLP)

    def filter(self, samples: Floats, shares: Floats, bands: RowBands = ALONE) -> Floats:
        """Like `Wiener.filter`."""
        channels = self.ordinary.empty_for(samples)

        def fill(first: int, stop: int) -> None:
            top, bottom = first * BLOCK, stop * BLOCK
            self.ordinary.filter(samples[top : bottom + 2 * MARGIN], channels[top:bottom])
            rows = np.flatnonzero(shares[first:stop].any(1))
            if rows.size:
                top, bottom = top + rows[0] * BLOCK, top + (rows[-1] + 1) * BLOCK
                other = self.polarized.filter(samples[top : bottom + 2 * MARGIN])
                _mix(channels[top:bottom], other, shares[top // BLOCK : bottom // BLOCK])

        bands.map(fill, 0, len(shares), _MIN_BAND_BLOCKS)
        return channels


@kernel
def _shares(samples: Floats, angle_at: Array, weak_dolp: float, strong_dolp: float) -> Floats:
    rows, columns, reach = samples.shape[0] // BLOCK, samples.shape[1] // BLOCK, 2 * MARGIN // BLOCK
    sums = np.zeros((rows, columns, 4))
    for y in range(rows * BLOCK):
        for x in range(columns * BLOCK):
            sums[y // BLOCK, x // BLOCK, np.uintp(angle_at[y % BLOCK, x % BLOCK])] += samples[y, x]
    shares = np.empty((rows - reach, columns - reach), np.float32)
    for row in range(rows - reach):
        for column in range(columns - reach):
            i0 = i45 = i90 = i135 = 0.0
            for y in range(reach + 1):
                for x in range(reach + 1):
                    weight, block = (1 + min(y, reach - y)) * (1 + min(x, reach - x)), sums[row + y, column + x]
                    i0, i45 = i0 + weight * block[0], i45 + weight * block[1]
                    i90, i135 = i90 + weight * block[2], i135 + weight * block[3]
            s0 = (i0 + i45 + i90 + i135) / 2
            dolp = np.sqrt((i0 - i90) ** 2 + (i45 - i135) ** 2) / s0 if s0 > 0 else 0.0
            shares[row, column] = min(max((dolp - weak_dolp) / (strong_dolp - weak_dolp), 0), 1)
    return shares


@kernel
def _mix(channels: Floats, other: Floats, shares: Floats) -> None:
    line = BLOCK * channels.shape[2]
    for y in range(len(channels)):
        for column in range(shares.shape[1]):
            share, first = simd.repeated(shares[y // BLOCK, column]), (y * shares.shape[1] + column) * line
            for at in range(first, first + line, simd.WIDTH):
                own = simd.load(channels, at)
                simd.store(channels, at, simd.multiply_add(share, simd.subtract(simd.load(other, at), own), own))
