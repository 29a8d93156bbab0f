"""Dictionaries of patches, and the sparse approximation of an image by one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import bare_kernel, inline_kernel, kernel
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
            gram=simd.aligned(np.einsum("ik,jk->ij", dictionary.atoms, dictionary.atoms)),
            patches=simd.aligned(dictionary.patches),
            window=simd.aligned(patch_window(self.side, stride, channels)),
            # Each sample stands in for all channels of its pixel, and so does its noise.
            noise_gains=np.asarray(DOUBT * np.sqrt(channels) * lengths, np.float32),
            sparsity=sparsity,
            min_contrast=np.float32(min_contrast),
            balanced=balanced,
        )

    def reach(self, offset: int) -> int:
        """How far past a block its patches go, in pixels of whole blocks, along an axis with this offset."""
        reach = self.side - (1 if offset % self._stride else self._stride)
        return reach + -reach % BLOCK

    def add_approximation(
        self, image: Floats, wanted_blocks: Array, offset: tuple[int, int], out: Floats, noise: NoiseLevel | None = None
    ) -> None:
        """Add to `out` every patch, on a grid that starts at `offset`, that touches a wanted block.

        Rows above and below all the wanted blocks stay untouched, so that threads can each fill a band.
        What the `noise` of the mosaic's samples could explain is left out.
        """
        if not (rows := np.flatnonzero(wanted_blocks.any(1))).size:
            return
        top, bottom = rows[0] * BLOCK, (rows[-1] + 1) * BLOCK
        corners = _corners(wanted_blocks, offset[0] % self._stride, offset[1] % self._stride, self._stride, self.side)
        shot, dark = (noise.shot**2, noise.dark**2) if noise else (0, 0)
        _add_patches(image, corners, self._tables, np.float32(shot), np.float32(dark), top, out[top:bottom])


def patch_window(side: int, stride: int, channels: int) -> Floats:
    """A patch's weights, flat. It is surest of its middle, and those of all patches over a pixel add up to 1."""
    taper = np.sin(np.pi * (np.arange(side) + 0.5) / side).reshape(-1, stride)
    taper = (taper / taper.sum(0)).ravel()
    return np.repeat(np.outer(taper, taper).astype(np.float32), channels)


def _panels(matrix: Floats) -> Floats:
    """(rows, columns) as (columns / 16, rows, 16)."""
    return simd.aligned(matrix.reshape(len(matrix), -1, simd.WIDTH).swapaxes(0, 1))


@kernel
def _corners(wanted: Array, first_y: int, first_x: int, stride: int, side: int) -> Array:
    """The flat pixel indices of the corners of the patches that touch a wanted block, in reading order."""
    height, width = wanted.shape[0] * BLOCK, wanted.shape[1] * BLOCK
    corners = np.empty((height // stride) * (width // stride), np.int64)
    count = 0
    for y in range(first_y, height - side + 1, stride):
        columns = wanted[y // BLOCK] | wanted[(y + side // 2) // BLOCK] | wanted[(y + side - 1) // BLOCK]
        for x in range(first_x, width - side + 1, stride):
            # A patch spans three blocks at most.
            left, middle, right = (
                np.uintp(x // BLOCK),
                np.uintp((x + side // 2) // BLOCK),
                np.uintp((x + side - 1) // BLOCK),
            )
            touches = columns[left] | columns[middle] | columns[right]
            corners[count] = y * width + x
            count += touches
    return corners[:count]


# Patches are coded in batches, so that each table serves many while it is in a near cache.
_BATCH = 4 * GROUP


@kernel
def _add_patches(
    image: Floats,
    corners: Array,
    tables: _Tables,
    shot_variance: np.float32,
    dark_variance: np.float32,
    first_row: int,
    out: Floats,
) -> None:
    analysis, atoms, gram, patches, window, noise_gains, sparsity, min_contrast, balanced = tables
    count, side, _, channels = patches.shape
    size, taps = side * side * channels, np.arange(side * side * channels)
    signals, levels = np.zeros((_BATCH, size), np.float32), empty_levels(_BATCH, side * channels)
    reduced = np.empty((_BATCH, atoms.shape[1]), np.float32)
    correlations, brightness = np.empty((_BATCH, count), np.float32), np.empty(_BATCH, np.float32)
    basis = np.empty((sparsity, count), np.float32)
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
            corner = corners[first + i] - first_row * image.shape[1]
            add_patch(patches, chosen, coefficients, used, levels, i, window, corner, out)


@inline_kernel
def empty_levels(count: int, line: int) -> Floats:
    """For `gather`, which writes a little past each patch's lines."""
    return np.zeros((count + 1, 3, line), np.float32)[:count]


@bare_kernel
def gather(
    image: Floats, corner: int, side: int, balanced: bool, signals: Floats, levels: Floats, i: int
) -> np.float32:
    """Make row i of `signals` a patch less its channels' means, over their gains, and return its brightness.

    `levels[i]`, filled in rising order, becomes one line each of the means, the gains and their inverses. If
    `balanced`, a gain is about the root of its channel's share of the light. That evens out shot noise, and lets the
    same atoms serve grey surfaces and strongly coloured or polarized ones, whose detail is faint in the dim channels.
    """
    channels = image.shape[2]
    line, pitch, start = side * channels, image.shape[1] * channels, corner * channels
    means, gains, inverses = 3 * i * line, (3 * i + 1) * line, (3 * i + 2) * line
    zero, one = simd.repeated(np.float32(0)), simd.repeated(np.float32(1))
    share = simd.repeated(np.float32(1 / (side * side)))
    for column in range(0, line, simd.WIDTH):
        total = zero
        for y in range(side):
            total = simd.multiply_add(simd.load(image, start + y * pitch + column), share, total)
        simd.store(levels, means + column, total)
    # A pixel's channels are the first lanes. Each store covers what the one before left beyond them.
    mean, gain = zero, one
    for pixel in range(side):
        mean = simd.add(mean, simd.load(levels, means + pixel * channels))
    for pixel in range(side):
        simd.store(levels, means + pixel * channels, mean)
    brightness = np.float32(0)
    for channel in range(channels):
        brightness += abs(levels[i, 0, channel])
    brightness /= np.float32(channels)
    if balanced and brightness > 0:
        floor = simd.repeated(MIN_SHARE)
        light = simd.multiply(simd.subtract(one, floor), simd.magnitude(mean))
        gain = simd.square_root(simd.add(floor, simd.divide(light, simd.repeated(brightness))))
    inverse = simd.divide(one, gain)
    for pixel in range(side):
        simd.store(levels, gains + pixel * channels, gain)
    for pixel in range(side):
        simd.store(levels, inverses + pixel * channels, inverse)
    for column in range(0, line, simd.WIDTH):
        offset, scale = simd.load(levels, means + column), simd.load(levels, inverses + column)
        for y in range(side):
            value = simd.subtract(simd.load(image, start + y * pitch + column), offset)
            simd.store(signals, (i * side + y) * line + column, simd.multiply(value, scale))
    return brightness


@bare_kernel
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
    """Add a sum of atoms, with the means and gains that `gather` took out, to those of its rows that `out` has."""
    _, side, _, channels = patches.shape
    line, pitch = side * channels, out.shape[1] * channels
    means, row, column, place = 3 * i * line, corner * channels, 0, 0
    # Four sets of lanes at once, so that no sum waits for the one before. Atoms are read in order, for the cache.
    for at in range(0, side * line, 4 * simd.WIDTH):
        sum0 = sum1 = sum2 = sum3 = simd.repeated(np.float32(0))
        for k in range(used):
            weight, atom = simd.load_repeated(coefficients, k), chosen[k] * side * line + at
            sum0 = simd.multiply_add(weight, simd.load(patches, atom), sum0)
            sum1 = simd.multiply_add(weight, simd.load(patches, atom + simd.WIDTH), sum1)
            sum2 = simd.multiply_add(weight, simd.load(patches, atom + 2 * simd.WIDTH), sum2)
            sum3 = simd.multiply_add(weight, simd.load(patches, atom + 3 * simd.WIDTH), sum3)
        for detail in sum0, sum1, sum2, sum3:
            if 0 <= row < out.size:
                mean, gain = simd.load(levels, means + column), simd.load(levels, means + line + column)
                values, earlier = simd.multiply_add(detail, gain, mean), simd.load(out, row + column)
                simd.store(out, row + column, simd.multiply_add(simd.load(window, place), values, earlier))
            place, column = place + simd.WIDTH, column + simd.WIDTH
            if column == line:
                row, column = row + pitch, 0


@inline_kernel
def _multiply(rows: Floats, taps: Array, panels: Floats, out: Floats) -> None:
    inputs, outputs = rows.shape[1], out.shape[1]
    for panel in range(len(panels)):
        weights = panels[panel]
        for row in range(0, len(rows), GROUP):
            filter_group(rows, row * inputs, inputs, taps, weights, out, row * outputs + panel * simd.WIDTH, outputs)
