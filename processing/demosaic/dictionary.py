"""Dictionaries of patches, and the sparse approximation of an image by one."""

from dataclasses import dataclass

import numpy as np

from polarlab.processing import lanes
from polarlab.processing.arrays import Array, Floats
from polarlab.processing.compiled import inline_kernel, kernel
from polarlab.processing.demosaic.filters import GROUP, filter_group
from polarlab.processing.demosaic.omp import pursue
from polarlab.processing.demosaic.tiles import BLOCK


@dataclass(frozen=True, eq=False)
class Dictionary:
    """Atoms for square patches, from which each channel's mean has been removed.

    Pursuit works on `patch @ analysis`, where `atoms` have unit length. That space has fewer dimensions than a
    patch, and may stress faint differences of colour and polarization, which would otherwise never win an atom.
    """

    analysis: Floats
    """(side·side·channels, dimensions)"""
    atoms: Floats
    """(atoms, dimensions)"""
    patches: Floats
    """(atoms, side, side, channels): each atom as the patch that it stands for."""

    @property
    def side(self) -> int:
        return int(self.patches.shape[1])


class PatchCoder:
    """Replaces an image by the weighted mean of its overlapping patches' sparse approximations."""

    def __init__(self, dictionary: Dictionary, sparsity: int, stride: int, least_contrast: float = 0.0) -> None:
        """No atom is spent on less than `least_contrast` times a patch's brightness."""
        self._least_contrast = np.float32(least_contrast)
        self.side, self._sparsity, self._stride = dictionary.side, sparsity, stride
        self._analysis, self._atoms = _panels(dictionary.analysis), _panels(dictionary.atoms.T)
        # Not through BLAS, whose rounding depends on its number of threads.
        self._gram = np.ascontiguousarray(np.einsum("ik,jk->ij", dictionary.atoms, dictionary.atoms))
        self._patches = np.ascontiguousarray(dictionary.patches)
        # A patch is surest of its middle. The weights of all patches over any one pixel add up to 1.
        taper = np.sin(np.pi * (np.arange(self.side) + 0.5) / self.side).reshape(-1, stride)
        taper = (taper / taper.sum(0)).ravel()
        self._window = np.repeat(np.outer(taper, taper).astype(np.float32), dictionary.patches.shape[3])

    def add_approximation(self, image: Floats, wanted_blocks: Array, offset: tuple[int, int], out: Floats) -> None:
        """Add to `out` every patch, on a grid that starts at `offset`, that touches a wanted block."""
        corners = _corners(wanted_blocks, offset[0] % self._stride, offset[1] % self._stride, self._stride, self.side)
        _add_patches(
            image,
            corners,
            self._analysis,
            self._atoms,
            self._gram,
            self._patches,
            self._window,
            self._sparsity,
            self._least_contrast,
            out,
        )


def _panels(matrix: Floats) -> Floats:
    """(rows, columns) as (columns / 16, rows, 16)."""
    return np.ascontiguousarray(matrix.reshape(len(matrix), -1, lanes.WIDTH).swapaxes(0, 1))


@kernel
def _corners(wanted: Array, first_y: int, first_x: int, stride: int, side: int) -> Array:
    """The flat pixel indices of the corners of the patches that touch a wanted block, in reading order."""
    height, width = wanted.shape[0] * BLOCK, wanted.shape[1] * BLOCK
    corners = np.empty((height // stride) * (width // stride), np.int64)
    count = 0
    for y in range(first_y, height - side + 1, stride):
        for x in range(first_x, width - side + 1, stride):
            touches = False
            for row in range(y // BLOCK, (y + side - 1) // BLOCK + 1):
                for column in range(x // BLOCK, (x + side - 1) // BLOCK + 1):
                    touches |= wanted[row, column]
            corners[count] = y * width + x
            count += touches
    return corners[:count]


# Patches are coded in batches, so that a panel of weights serves many while it is in the nearest cache.
_BATCH = 4 * GROUP


@kernel
def _add_patches(
    image: Floats,
    corners: Array,
    analysis: Floats,
    atoms: Floats,
    gram: Floats,
    patches: Floats,
    window: Floats,
    sparsity: int,
    least_contrast: np.float32,
    out: Floats,
) -> None:
    count, side, _, channels = patches.shape
    line, pitch, size = side * channels, image.shape[1] * channels, side * side * channels
    signals, means = np.zeros((_BATCH, size), np.float32), np.empty((_BATCH, line), np.float32)
    reduced, correlations = np.empty((_BATCH, atoms.shape[1]), np.float32), np.empty((_BATCH, count), np.float32)
    basis, taps = np.empty((sparsity, count), np.float32), np.arange(size)
    chosen, coefficients = np.empty(sparsity, np.int64), np.empty(sparsity, np.float32)
    for first in range(0, corners.size, _BATCH):
        batch = min(_BATCH, corners.size - first)
        for i in range(batch):
            _gather(image, corners[first + i] * channels, pitch, side, signals, means, i)
        _multiply(signals, taps, analysis, reduced)
        _multiply(reduced, taps[: reduced.shape[1]], atoms, correlations)
        for i in range(batch):
            brightness = np.float32(0)
            for channel in range(channels):
                brightness += abs(means[i, channel])
            least_gain = least_contrast * brightness / np.float32(channels)
            used = pursue(correlations, i, gram, basis, chosen, coefficients, least_gain)
            for row in range(side):
                for column in range(0, line, lanes.WIDTH):
                    at, target = row * line + column, corners[first + i] * channels + row * pitch + column
                    value = lanes.load(means, i * line + column)
                    for k in range(used):
                        atom = lanes.load(patches, chosen[k] * size + at)
                        value = lanes.multiply_add(lanes.load_repeated(coefficients, k), atom, value)
                    lanes.store(out, target, lanes.multiply_add(lanes.load(window, at), value, lanes.load(out, target)))


@inline_kernel
def _gather(image: Floats, start: int, pitch: int, side: int, signals: Floats, means: Floats, i: int) -> None:
    """Row i of `signals` becomes the patch less its means, and that of `means` one line of them."""
    line = means.shape[1]
    channels = line // side
    share, minus_one = lanes.repeated(np.float32(1 / (side * side))), lanes.repeated(np.float32(-1))
    for column in range(0, line, lanes.WIDTH):
        total = lanes.repeated(np.float32(0))
        for row in range(side):
            total = lanes.multiply_add(lanes.load(image, start + row * pitch + column), share, total)
        lanes.store(means, i * line + column, total)
    for channel in range(channels):
        mean = np.float32(0)
        for pixel in range(side):
            mean += means[i, pixel * channels + channel]
        for pixel in range(side):
            means[i, pixel * channels + channel] = mean
    for row in range(side):
        for column in range(0, line, lanes.WIDTH):
            value = lanes.load(image, start + row * pitch + column)
            value = lanes.multiply_add(lanes.load(means, i * line + column), minus_one, value)
            lanes.store(signals, (i * side + row) * line + column, value)


@inline_kernel
def _multiply(rows: Floats, taps: Array, panels: Floats, out: Floats) -> None:
    inputs, outputs = rows.shape[1], out.shape[1]
    for panel in range(len(panels)):
        weights = panels[panel]
        for row in range(0, len(rows), GROUP):
            filter_group(rows, row * inputs, inputs, taps, weights, out, row * outputs + panel * lanes.WIDTH, outputs)
