"""`wiener`: the linear filter with the least squared error that is also exact on uniform scenes.

A model stores how channels covary over distance, not a filter, so the best filter for any layout is solved when
it is first needed.

Far samples tell much the same to all the pixels of a 4×4 block. With colour, sixteen weighted sums therefore
summarize a block's wide surroundings, and each output is made of those and of its own nearest samples. That is about as
accurate as 128 samples for every output, for two thirds of the arithmetic.
"""

from threading import Lock

import numpy as np
from threadpoolctl import threadpool_limits

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic.tiles import BLOCK, Mosaic
from polarlab.processing.demosaic.tuned.filters import GROUP, add_to_group, empty_group, filter_group, store_group

MARGIN = 8
MIN_WIDTH = GROUP * BLOCK
LAGS = 2 * MARGIN + BLOCK
"""A covariance is needed at distances below this many pixels."""

# Without and with colour: how many of the nearest samples make an output, and how many make a block's summary.
_TAPS = {1: (64, 0), 3: (48, 256)}
_SUMMARY_ROUNDS = 6

# The limit on BLAS's threads is global, so designs that overlapped could leave it in force.
_DESIGNING = Lock()

# Every sample that a block can reach, from the block's corner.
_ROWS, _COLUMNS = np.mgrid[-MARGIN : MARGIN + BLOCK, -MARGIN : MARGIN + BLOCK].reshape(2, -1)


class Wiener:
    tile_size = (1248, 32)

    def __init__(self, layout: Layout, covariance: Array) -> None:
        """`covariance[dy, dx, a, b]` is between channels a and b of pixels dy rows and dx columns apart."""
        self._channels = 4 * layout.colours
        near_count, wide_count = _TAPS[layout.colours]
        block = _Block(layout, covariance)
        # A block's outputs are computed sixteen at a time, each such panel from the samples nearest to it.
        panels = np.arange(BLOCK * BLOCK * self._channels).reshape(-1, simd.WIDTH)
        self._near = np.array([block.nearest(panel, near_count) for panel in panels])
        self._wide = block.nearest(panels.ravel(), wide_count)
        # BLAS's threads would make the rounding depend on their number, and take seconds on a busy computer.
        with _DESIGNING, threadpool_limits(1, "blas"):
            summary = block.summary(self._wide, panels, self._near) if wide_count else np.zeros((_ROWS.size, 0))
            weights = np.array([block.weights(*pair, summary) for pair in zip(panels, self._near, strict=True)])
        near, wide, summed = map(simd.aligned, (weights[:, :near_count], summary[self._wide], weights[:, near_count:]))
        self._weights = near, wide, summed

    @property
    def multiply_adds_a_pixel(self) -> float:
        return sum(part.size for part in self._weights) / BLOCK**2

    def solve(self, mosaic: Mosaic, tile: Region) -> tuple[Floats, Region]:
        tile = tile._replace(width=max(tile.width, MIN_WIDTH))
        return self.filter(mosaic.samples(tile.grown(MARGIN))), tile

    def empty_for(self, samples: Floats) -> Floats:
        return simd.empty((*(side - 2 * MARGIN for side in samples.shape), self._channels))

    def filter(self, samples: Floats, out: Floats | None = None) -> Floats:
        """The channels inside a `MARGIN`, which are whole blocks and at least `MIN_WIDTH` wide."""
        out = self.empty_for(samples) if out is None else out
        places = (_ROWS + MARGIN) * samples.shape[1] + _COLUMNS + MARGIN
        _filter(samples, places[self._near], places[self._wide], *self._weights, out)
        return out


class _Block:
    """The least-squares problem of one block. Samples and outputs go by their flat indices."""

    def __init__(self, layout: Layout, covariance: Array) -> None:
        identity = np.eye(4 * layout.colours)
        self._y, self._x, channel = np.indices((BLOCK, BLOCK, len(identity))).reshape(3, -1)
        rows, columns = _ROWS[:, None], _COLUMNS[:, None]
        seen = layout.channel_indices(BLOCK, BLOCK)[rows % BLOCK, columns % BLOCK]
        self._among = covariance[abs(rows - rows.T), abs(columns - columns.T), seen, seen.T].astype(np.float64)
        self._to_outputs = covariance[abs(rows - self._y), abs(columns - self._x), seen, channel].astype(np.float64)
        self._sample_channels, self._output_channels = identity[seen[:, 0]], identity[:, channel]
        self._variance = self._among.diagonal().mean()

    def nearest(self, outputs: Array, count: int) -> Array:
        distances = np.hypot(_ROWS - self._y[outputs].mean(), _COLUMNS - self._x[outputs].mean())
        # Adding the farthest, and so the smallest, terms first keeps rounding low.
        return np.argsort(distances, kind="stable")[:count][::-1]

    def weights(self, outputs: Array, taps: Array, summary: Array) -> Array:
        """The (taps + sums, outputs) weights on some samples, and on the sums of a (samples, sums) summary."""

        def of_inputs(of_samples: Array) -> Array:
            return np.vstack([of_samples[taps], summary.T @ of_samples])

        among, membership = of_inputs(of_inputs(self._among).T), of_inputs(self._sample_channels)
        # A trace of noise keeps the system solvable for scenes that had none.
        among += 1e-9 * self._variance * np.eye(len(among))
        # Lagrange multipliers make the weights on an output's own channel add up to 1, and on every other to 0.
        system = np.block([[among, membership], [membership.T, np.zeros((membership.shape[1],) * 2)]])
        wanted = np.vstack([of_inputs(self._to_outputs[:, outputs]), self._output_channels[:, outputs]])
        return np.linalg.solve(system, wanted)[: len(among)]

    def summary(self, wide: Array, panels: Array, near: Array) -> Array:
        """The (samples, 16) sums of the `wide` samples that best stand in for them beside each panel's `near` ones.

        By turns, the panels are fitted to the sums, and the sums become the principal components of what the panels'
        near taps leave of the filter that would use all the wide samples.
        """
        summary, ideal = np.zeros((_ROWS.size, 0)), np.zeros((_ROWS.size, panels.size))
        ideal[wide] = self.weights(panels.ravel(), wide, summary)
        # Errors on uniform scenes are forbidden, so here they weigh heavily.
        metric = (self._among + 100 * self._variance * self._sample_channels @ self._sample_channels.T)[wide][:, wide]
        for _ in range(_SUMMARY_ROUNDS):
            left = ideal.copy()
            for panel, taps in zip(panels, near, strict=True):
                left[np.ix_(taps, panel)] -= self.weights(panel, taps, summary)[: len(taps)]
            components = np.linalg.eigh(left[wide].T @ metric @ left[wide]).eigenvectors[:, -simd.WIDTH :]
            # Rounded now, so that the panels are fitted to the sums as they will be computed.
            summary = np.zeros((_ROWS.size, simd.WIDTH))
            summary[wide] = np.linalg.qr(left[wide] @ components).Q.astype(np.float32)
        return summary


@kernel
def _filter(
    samples: Floats,
    near: Array,
    wide: Array,
    near_weights: Floats,
    wide_weights: Floats,
    summary_weights: Floats,
    out: Floats,
) -> None:
    height, width, channels = out.shape
    panels_a_row = BLOCK * channels // simd.WIDTH
    summaries = np.empty(width // BLOCK * simd.WIDTH, np.float32)
    summary_taps = np.arange(summary_weights.shape[1])
    for y in range(height):
        corner = y // BLOCK * BLOCK * samples.shape[1]
        if wide.size and y % BLOCK == 0:
            for unclamped_x in range(0, width, MIN_WIDTH):
                x = min(unclamped_x, width - MIN_WIDTH)
                at = x // BLOCK * simd.WIDTH
                filter_group(samples, corner + x, BLOCK, wide, wide_weights, summaries, at, simd.WIDTH)
        for place in range(panels_a_row):
            panel = y % BLOCK * panels_a_row + place
            taps, weights, shares = near[panel], near_weights[panel], summary_weights[panel]
            for unclamped_x in range(0, width, MIN_WIDTH):
                x = min(unclamped_x, width - MIN_WIDTH)
                sums = add_to_group(empty_group(), summaries, x // BLOCK * simd.WIDTH, simd.WIDTH, summary_taps, shares)
                sums = add_to_group(sums, samples, corner + x, BLOCK, taps, weights)
                store_group(sums, out, (y * width + x) * channels + place * simd.WIDTH, BLOCK * channels)
