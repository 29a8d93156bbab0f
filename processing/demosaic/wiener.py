"""`wiener`: the linear filter with the least squared error that is also exact on uniform scenes.

A model stores how channels covary over distance, not a filter, so the best filter for any layout is solved when
it is first needed.
"""

import numpy as np

from polarlab.processing import lanes
from polarlab.processing.arrays import Array, Floats
from polarlab.processing.compiled import kernel
from polarlab.processing.demosaic.filters import GROUP, filter_group
from polarlab.processing.demosaic.tiles import BLOCK, Mosaic
from polarlab.processing.layout import Layout
from polarlab.processing.region import Region

MARGIN = 8
LEAST_WIDTH = GROUP * BLOCK
LAGS = 2 * MARGIN + BLOCK
"""A covariance is needed at distances below this many pixels."""

# How many of the nearest samples each output is made of, without and with colour.
_TAPS = {1: 64, 3: 128}


class Wiener:
    tile_size = (1248, 32)

    def __init__(self, layout: Layout, covariance: Array) -> None:
        """`covariance[dy, dx, a, b]` is between channels a and b of pixels dy rows and dx columns apart."""
        self._channels = 4 * layout.colours
        # A block's outputs are computed sixteen at a time, each such panel from the samples nearest to it.
        outputs = np.indices((BLOCK, BLOCK, self._channels)).reshape(3, -1, lanes.WIDTH).swapaxes(0, 1)
        rows, columns, weights = zip(*(_design(layout, covariance, *panel) for panel in outputs), strict=True)
        self._rows, self._columns = np.array(rows) + MARGIN, np.array(columns) + MARGIN
        self._weights = np.array(weights, np.float32)

    def solve(self, mosaic: Mosaic, tile: Region) -> tuple[Floats, Region]:
        tile = tile._replace(width=max(tile.width, LEAST_WIDTH))
        return self.filter(mosaic.samples(tile.grown(MARGIN))), tile

    def filter(self, samples: Floats) -> Floats:
        """The channels inside a `MARGIN`, which are whole blocks and at least `LEAST_WIDTH` wide."""
        height, width = (side - 2 * MARGIN for side in samples.shape)
        out = np.empty((height, width, self._channels), np.float32)
        _filter(samples, self._rows * samples.shape[1] + self._columns, self._weights, out)
        return out


def _design(layout: Layout, covariance: Array, y: Array, x: Array, channel: Array) -> tuple[Array, Array, Array]:
    """The rows, columns and (taps, outputs) weights that predict these outputs of a block."""
    rows, columns = np.mgrid[-MARGIN : MARGIN + BLOCK, -MARGIN : MARGIN + BLOCK].reshape(2, -1)
    distances = np.hypot(rows - y.mean(), columns - x.mean())
    # Adding the farthest, and so the smallest, terms first keeps rounding low.
    nearest = np.argsort(distances, kind="stable")[: _TAPS[layout.colours]][::-1]
    rows, columns = rows[nearest, None], columns[nearest, None]
    seen = layout.channel_indices(BLOCK, BLOCK)[rows % BLOCK, columns % BLOCK]
    among_taps = covariance[abs(rows - rows.T), abs(columns - columns.T), seen, seen.T]
    to_outputs = covariance[abs(rows - y), abs(columns - x), seen, channel]
    # A trace of noise keeps the system solvable for scenes that had none.
    among_taps = among_taps + 1e-9 * among_taps.diagonal().mean() * np.eye(len(rows))
    # Lagrange multipliers make the weights on an output's own channel add up to 1, and on every other to 0.
    identity = np.eye(4 * layout.colours)
    membership = identity[seen[:, 0]]
    system = np.block([[among_taps, membership], [membership.T, 0 * identity]])
    weights = np.linalg.solve(system, np.vstack([to_outputs, identity[:, channel]]))
    return rows[:, 0], columns[:, 0], weights[: len(rows)]


@kernel
def _filter(samples: Floats, taps: Array, weights: Floats, out: Floats) -> None:
    height, width, channels = out.shape
    panels_a_row = BLOCK * channels // lanes.WIDTH
    for y in range(height):
        corner = y // BLOCK * BLOCK * samples.shape[1]
        for place in range(panels_a_row):
            panel = y % BLOCK * panels_a_row + place
            panel_taps, panel_weights = taps[panel], weights[panel]
            for unclamped_x in range(0, width, GROUP * BLOCK):
                x = min(unclamped_x, width - GROUP * BLOCK)
                at = (y * width + x) * channels + place * lanes.WIDTH
                filter_group(samples, corner + x, BLOCK, panel_taps, panel_weights, out, at, BLOCK * channels)
