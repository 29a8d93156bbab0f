"""Dictionaries of patches, and the sparse approximation of an image by one."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import inline_kernel, kernel
from polarlab.processing.demosaic.tiles import BLOCK
from polarlab.processing.demosaic.tuned.filters import GROUP, filter_group
from polarlab.processing.demosaic.tuned.omp import pursue
from polarlab.processing.noise import NoiseLevel

# A coefficient is dropped below this share of a sample's noise as its atom sees it. Each iteration drops again.
DOUBT = 0.45

# A black channel's gain is the root of this.
MIN_SHARE = np.float32(0.1)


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
    """(atoms, side, side, channels): the patch that each atom stands for. Tuning makes it a cleaner one."""

    @property
    def side(self) -> int:
        return int(self.patches.shape[1])


class _Tables(NamedTuple):
    """A dictionary, laid out for the kernel, and how to code with it."""

    analysis: Floats
    atoms: Floats
    gram: Floats
    patches: Floats
    window: Floats
    noise_gains: Floats
    sparsity: int
    min_contrast: np.float32
    balanced: bool


class PatchCoder:
    """Replaces an image by the weighted mean of its overlapping patches' sparse approximations."""

    def __init__(
        self, dictionary: Dictionary, sparsity: int, stride: int, min_contrast: float = 0.0, *, balanced: bool = False
    ) -> None:
        """No atom is spent on less than `min_contrast` times a patch's brightness. See `gather` for `balanced`."""
        self.side, self._stride, channels = dictionary.side, stride, dictionary.patches.shape[3]
        lengths = np.linalg.norm(np.einsum("ik,jk->ij", dictionary.atoms, dictionary.analysis), axis=1)
        self._tables = _Tables(
            analysis=_panels(dictionary.analysis),
            atoms=_panels(dictionary.atoms.T),
            # Not through BLAS, whose rounding depends on its number of threads.
            gram=np.ascontiguousarray(np.einsum("ik,jk->ij", dictionary.atoms, dictionary.atoms)),
            patches=np.ascontiguousarray(dictionary.patches),
            window=patch_window(self.side, stride, channels),
            # Each sample stands in for all channels of its pixel, and so does its noise.
            noise_gains=np.asarray(DOUBT * np.sqrt(channels) * lengths, np.float32),
            sparsity=sparsity,
            min_contrast=np.float32(min_contrast),
            balanced=balanced,
        )

    def add_approximation(
        self, image: Floats, wanted_blocks: Array, offset: tuple[int, int], out: Floats, noise: NoiseLevel | None = None
    ) -> None:
        """Add to `out` every patch, on a grid that starts at `offset`, that touches a wanted block.

        What the `noise` of the mosaic's samples could explain is left out.
        """
        corners = _corners(wanted_blocks, offset[0] % self._stride, offset[1] % self._stride, self._stride, self.side)
        shot, dark = (noise.shot**2, noise.dark**2) if noise else (0, 0)
        _add_patches(image, corners, self._tables, np.float32(shot), np.float32(dark), out)


def patch_window(side: int, stride: int, channels: int) -> Floats:
    """A patch's weights, flat. It is surest of its middle, and those of all patches over a pixel add up to 1."""
    taper = np.sin(np.pi * (np.arange(side) + 0.5) / side).reshape(-1, stride)
    taper = (taper / taper.sum(0)).ravel()
    return np.repeat(np.outer(taper, taper).astype(np.float32), channels)


def _panels(matrix: Floats) -> Floats:
    """(rows, columns) as (columns / 16, rows, 16)."""
    return np.ascontiguousarray(matrix.reshape(len(matrix), -1, simd.WIDTH).swapaxes(0, 1))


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
    image: Floats, corners: Array, tables: _Tables, shot_variance: np.float32, dark_variance: np.float32, out: Floats
) -> None:
    analysis, atoms, gram, patches, window, noise_gains, sparsity, min_contrast, balanced = tables
    count, side, _, channels = patches.shape
    size = side * side * channels
    signals, levels = np.zeros((_BATCH, size), np.float32), np.empty((_BATCH, 3, side * channels), np.float32)
    reduced, correlations = np.empty((_BATCH, atoms.shape[1]), np.float32), np.empty((_BATCH, count), np.float32)
    basis, taps, brightness = np.empty((sparsity, count), np.float32), np.arange(size), np.empty(_BATCH, np.float32)
    chosen, coefficients = np.empty(sparsity, np.int64), np.empty(sparsity, np.float32)
    for first in range(0, corners.size, _BATCH):
        batch = min(_BATCH, corners.size - first)
        for i in range(batch):
            brightness[i] = gather(image, corners[first + i], side, balanced, signals, levels, i)
        _multiply(signals, taps, analysis, reduced)
        _multiply(reduced, taps[: reduced.shape[1]], atoms, correlations)
        for i in range(batch):
            min_gain, noise = min_contrast * brightness[i], np.sqrt(shot_variance * brightness[i] + dark_variance)
            used = pursue(correlations, i, gram, basis, chosen, coefficients, min_gain, noise, noise_gains)
            add_patch(patches, chosen, coefficients, used, levels, i, window, corners[first + i], out)


@inline_kernel
def gather(
    image: Floats, corner: int, side: int, balanced: bool, signals: Floats, levels: Floats, i: int
) -> np.float32:
    """Make row i of `signals` a patch less its channels' means, over their gains, and return its brightness.

    `levels[i]` becomes one line each of the means, the gains and their inverses. If `balanced`, a gain is about the
    root of its channel's share of the light. That evens out shot noise, and lets the same atoms serve grey surfaces
    and strongly coloured or polarized ones, whose detail is faint in the dim channels.
    """
    channels = image.shape[2]
    line, pitch, start = side * channels, image.shape[1] * channels, corner * channels
    means, inverses = 3 * i * line, (3 * i + 2) * line
    zero, one = np.float32(0), np.float32(1)
    share = simd.repeated(np.float32(1 / (side * side)))
    for column in range(0, line, simd.WIDTH):
        total = simd.repeated(zero)
        for row in range(side):
            total = simd.multiply_add(simd.load(image, start + row * pitch + column), share, total)
        simd.store(levels, means + column, total)
    brightness = zero
    for channel in range(channels):
        mean = zero
        for pixel in range(side):
            mean += levels[i, 0, np.uintp(pixel * channels + channel)]
        levels[i, 0, channel] = mean
        brightness += abs(mean)
    brightness /= np.float32(channels)
    for channel in range(channels):
        mean, gain = levels[i, 0, channel], one
        if balanced and brightness > 0:
            gain = np.sqrt(MIN_SHARE + (one - MIN_SHARE) * abs(mean) / brightness)
        inverse = one / gain
        for pixel in range(side):
            at = np.uintp(pixel * channels + channel)
            levels[i, 0, at], levels[i, 1, at], levels[i, 2, at] = mean, gain, inverse
    for column in range(0, line, simd.WIDTH):
        offset, scale = simd.load(levels, means + column), simd.load(levels, inverses + column)
        for row in range(side):
            value = simd.subtract(simd.load(image, start + row * pitch + column), offset)
            simd.store(signals, (i * side + row) * line + column, simd.multiply(value, scale))
    return brightness


@inline_kernel
def add_patch(
    patches: Floats,
    chosen: Array,
    coefficients: Floats,
    used: int,
    levels: Floats,
    i: int,
    window: Floats,
    corner: int,
    out: Floats,
) -> None:
    """Add a sum of atoms to an image, with the means and gains that `gather` took out. Sides are multiples of 4."""
    _, side, _, channels = patches.shape
    line, pitch = side * channels, out.shape[1] * channels
    for column in range(0, line, simd.WIDTH):
        mean, gain = simd.load(levels, 3 * i * line + column), simd.load(levels, (3 * i + 1) * line + column)
        # Four rows at once, so that no sum waits for the one before.
        for row in range(0, side, 4):
            at, target = row * line + column, corner * channels + row * pitch + column
            sum0 = sum1 = sum2 = sum3 = simd.repeated(np.float32(0))
            for k in range(used):
                weight, atom = simd.load_repeated(coefficients, k), chosen[k] * side * line + at
                sum0 = simd.multiply_add(weight, simd.load(patches, atom), sum0)
                sum1 = simd.multiply_add(weight, simd.load(patches, atom + line), sum1)
                sum2 = simd.multiply_add(weight, simd.load(patches, atom + 2 * line), sum2)
                sum3 = simd.multiply_add(weight, simd.load(patches, atom + 3 * line), sum3)
            _blend(simd.multiply_add(sum0, gain, mean), window, at, out, target)
            _blend(simd.multiply_add(sum1, gain, mean), window, at + line, out, target + pitch)
            _blend(simd.multiply_add(sum2, gain, mean), window, at + 2 * line, out, target + 2 * pitch)
            _blend(simd.multiply_add(sum3, gain, mean), window, at + 3 * line, out, target + 3 * pitch)


@inline_kernel
def _blend(values: Any, window: Floats, at: int, out: Floats, target: int) -> None:
    simd.store(out, target, simd.multiply_add(simd.load(window, at), values, simd.load(out, target)))


@inline_kernel
def _multiply(rows: Floats, taps: Array, panels: Floats, out: Floats) -> None:
    inputs, outputs = rows.shape[1], out.shape[1]
    for panel in range(len(panels)):
        weights = panels[panel]
        for row in range(0, len(rows), GROUP):
            filter_group(rows, row * inputs, inputs, taps, weights, out, row * outputs + panel * simd.WIDTH, outputs)
