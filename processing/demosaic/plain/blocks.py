"""Images as planes of 4×4 blocks: (16·n, rows, columns), where a block's n channels run fastest and its y slowest."""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic.tiles import BLOCK, Mosaic
from polarlab.processing.demosaic.tuned.faint import agreement_taps
from polarlab.processing.demosaic.tuned.interpolation import Interpolation
from polarlab.processing.demosaic.tuned.wiener import MARGIN, MIN_WIDTH, Wiener
from polarlab.processing.noise import MAX_DEVIATIONS

PIXELS = BLOCK * BLOCK
FILTER_REACH = MARGIN // BLOCK
"""In blocks, for every linear filter."""

TINY = np.float32(1e-30)
"""Stands in for a divisor of 0."""


class TileInputs(NamedTuple):
    """All that changes from one frame to the next."""

    samples: Array
    """(H, W), in whole blocks."""
    in_frame: Array
    """1 for each block of the frame, and 0 for those that continue it."""
    agreement_taps: Array
    variances: Array | None = None
    """Shot, then dark, if there is noise to remove."""


class Definition(Hashable, Protocol):
    """A method, prepared for one layout."""

    margin: int

    def channels(self, inputs: TileInputs) -> Array:
        """As planes, inside a `margin` of pixels."""


def inputs_of(mosaic: Mosaic, extent: Region) -> TileInputs:
    in_frame, noise = np.zeros((extent.height // BLOCK, extent.width // BLOCK), np.float32), mosaic.noise
    in_frame[Region(*(value // BLOCK for value in mosaic.bounds.intersection(extent).relative_to(extent))).slices] = 1
    variances = None if noise is None else np.square([noise.shot, noise.dark]).astype(np.float32)
    return TileInputs(mosaic.samples(extent), in_frame, agreement_taps(noise), variances)


def as_pixels(planes: Array, shrink: int = 1) -> Array:
    """To (H, W, 4, C) channels, each pixel the mean of `shrink` × `shrink`, which is 1, 2 or 4."""
    side, (_, rows, columns) = BLOCK // shrink, planes.shape
    if shrink > 1:
        planes = np.einsum("yaxbv->yxv", planes.reshape(side, shrink, side, shrink, -1)) / shrink**2
    pixels = planes.reshape(side, side, -1, rows, columns).transpose(3, 0, 4, 1, 2)
    return pixels.reshape(rows * side, columns * side, 4, -1)


def to_blocks(image: Array, side: int = BLOCK) -> Array:
    """From (n, H, W)."""
    count, height, width = image.shape
    blocks = image.reshape(count, height // side, side, width // side, side).transpose(2, 4, 0, 1, 3)
    return blocks.reshape(-1, height // side, width // side)


def from_blocks(planes: Array, side: int = BLOCK) -> Array:
    """To (n, H, W)."""
    _, rows, columns = planes.shape
    image = planes.reshape(side, side, -1, rows, columns).transpose(2, 3, 0, 4, 1)
    return image.reshape(-1, rows * side, columns * side)


def inner(planes: Array, margin: int) -> Array:
    return planes[:, margin : planes.shape[1] - margin, margin : planes.shape[2] - margin]


def mixed(matrix: Array, planes: Array) -> Array:
    """The matrix times each block's values."""
    product: Array = matrix @ planes.reshape(len(planes), -1)
    return product.reshape(-1, *planes.shape[1:])


def selection(indices: Array, count: int) -> Floats:
    """The matrix that picks these of so many values."""
    return np.eye(count, dtype=np.float32)[indices.ravel()]


def measured_places(layout: Layout) -> Array:
    """Which 16 of a block's values the sensor measures."""
    return np.arange(PIXELS) * 4 * layout.colours + layout.channel_indices(BLOCK, BLOCK).ravel()


def kernel_of(linear: Wiener | Interpolation) -> Floats:
    """The kernel with which `correlate` does to blocks what a filter does to samples: its answers to single ones."""
    side, margin = 2 * FILTER_REACH + 1, linear.margin if isinstance(linear, Interpolation) else MARGIN
    answers = []
    for y, x in np.ndindex(BLOCK, BLOCK):
        impulse = np.zeros((side * BLOCK, max(side * BLOCK, MIN_WIDTH)), np.float32)
        impulse[MARGIN + y, MARGIN + x] = 1
        answers.append(to_blocks(linear.filter(np.pad(impulse, margin)).transpose(2, 0, 1))[:, :side, :side])
    return np.ascontiguousarray(np.stack(answers, 1)[..., ::-1, ::-1])


def leeway(samples: Array, estimates: Array, variances: Array | None) -> Array | float:
    """How far noise lets an estimate lie from its sample."""
    if variances is None:
        return 0.0
    variance = variances[0] * np.maximum(np.maximum(estimates, samples), 0) + variances[1]
    room: Array = MAX_DEVIATIONS * np.sqrt(variance)
    return room


def strong_share(angles: Array, weak_dolp: float, strong_dolp: float) -> Array:
    """From 0 to 1 as the DoLP of (4, ...) intensities goes from weak to strong, and 0 where there is no light."""
    s0 = angles.sum(0) / 2
    divisor = np.where(s0 > 0, s0, np.float32(1))
    q, u = (angles[0] - angles[2]) / divisor, (angles[1] - angles[3]) / divisor
    dolp = np.where(s0 > 0, np.sqrt(q * q + u * u), 0)
    share: Array = np.clip((dolp - weak_dolp) / (strong_dolp - weak_dolp), 0, 1)
    return share
