"""One sparse approximation of an image, kept in enough detail to take its gradient."""

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import inline_kernel, kernel
from polarlab.processing.demosaic.tuned.admm import AdmmSettings
from polarlab.processing.demosaic.tuned.dictionary import Dictionary, add_patch, empty_levels, gather, patch_window
from polarlab.processing.demosaic.tuned.omp import pursue


class Coding:
    """What a balanced `PatchCoder` makes of a whole image. The gradient holds chosen atoms and gains fixed."""

    def __init__(self, dictionary: Dictionary, image: Floats, offset: tuple[int, int], settings: AdmmSettings) -> None:
        side, (height, width, channels) = dictionary.side, image.shape
        stride, sparsity = side // 2, settings.chromatic_atoms
        y, x = np.ogrid[offset[0] : height - side + 1 : stride, offset[1] : width - side + 1 : stride]
        self._dictionary, self._corners = dictionary, (y * width + x).ravel()
        self._window = patch_window(side, stride, channels)
        self._signals, self._levels, brightness = _gather_all(image, self._corners, side)
        self._reduced = self._signals @ dictionary.analysis
        self.approximation = np.zeros_like(image)
        self._codes = _code_all(
            self._reduced @ dictionary.atoms.T,
            dictionary.atoms @ dictionary.atoms.T,
            sparsity,
            settings.least_contrast * brightness,
            dictionary.patches,
            self._levels,
            self._window,
            self._corners,
            self.approximation,
        )

    def add_gradient(self, by_approximation: Floats, total: Dictionary, *, to_image: bool) -> Floats:
        """Add the gradient by the dictionary to `total`. Return that by the image, or zeros unless `to_image`."""
        dictionary = self._dictionary
        by_reduced, by_means = _back_through_codes(
            by_approximation,
            self._corners,
            self._window,
            self._levels,
            self._reduced,
            *self._codes,
            dictionary.atoms,
            dictionary.patches.reshape(len(dictionary.patches), -1),
            total.atoms,
            total.patches.reshape(len(total.patches), -1),
        )
        total.analysis[...] += self._signals.T @ by_reduced
        by_image = np.zeros_like(by_approximation)
        if to_image:
            _back_through_gathering(by_reduced @ dictionary.analysis.T, by_means, self._levels, self._corners, by_image)
        return by_image


@kernel
def _gather_all(image: Floats, corners: Array, side: int) -> tuple[Floats, Floats, Floats]:
    count, line = len(corners), side * image.shape[2]
    signals, levels = np.empty((count, side * line), np.float32), empty_levels(count, line)
    brightness = np.empty(count, np.float32)
    for i in range(count):
        brightness[i] = gather(image, corners[i], side, True, signals, levels, i)
    return signals, levels, brightness


@kernel
def _code_all(
    correlations: Floats,
    gram: Floats,
    sparsity: int,
    min_gains: Floats,
    patches: Floats,
    levels: Floats,
    window: Floats,
    corners: Array,
    out: Floats,
) -> tuple[Array, Array, Floats, Floats]:
    """For each patch: how many atoms, which, their coefficients, and the R of their Gram matrix RᵀR."""
    count = len(corners)
    used, chosen = np.empty(count, np.int64), np.empty((count, sparsity), np.int64)
    coefficients, factors = np.empty((count, sparsity), np.float32), np.empty((count, sparsity, sparsity), np.float32)
    basis, zeros = np.empty((sparsity, len(gram)), np.float32), np.zeros(len(gram), np.float32)
    for i in range(count):
        used[i] = pursue(correlations, i, gram, basis, chosen[i], coefficients[i], min_gains[i], zeros[0], zeros)
        add_patch(patches, chosen[i], coefficients[i], used[i], levels, i, window, corners[i], out)
        for k in range(used[i]):
            for later in range(k, used[i]):
                factors[i, k, later] = basis[k, chosen[i, later]]
    return used, chosen, coefficients, factors


@kernel
def _back_through_codes(
    by_approximation: Floats,
    corners: Array,
    window: Floats,
    levels: Floats,
    reduced: Floats,
    used: Array,
    chosen: Array,
    coefficients: Floats,
    factors: Floats,
    atoms: Floats,
    patches: Floats,
    by_atoms: Floats,
    by_patches: Floats,
) -> tuple[Floats, Floats]:
    """Add to the last two, and return the gradients by the reduced patches and by each column of their means."""
    channels, line = by_approximation.shape[2], levels.shape[2]
    pitch, zero = by_approximation.shape[1] * channels, simd.repeated(np.float32(0))
    by_reduced, by_means = np.zeros_like(reduced), np.empty((len(corners), line), np.float32)
    by_patch, left = np.empty((1, patches.shape[1]), np.float32), np.empty((1, atoms.shape[1]), np.float32)
    pulls, sums = np.empty(chosen.shape[1], np.float32), np.empty(simd.WIDTH, np.float32)
    for i in range(len(corners)):
        for column in range(0, line, simd.WIDTH):
            gain, total = simd.load(levels, (3 * i + 1) * line + column), zero
            for row in range(line // channels):
                weight = simd.load(window, row * line + column)
                value = simd.load(by_approximation, corners[i] * channels + row * pitch + column)
                value = simd.multiply(weight, value)
                total = simd.add(total, value)
                simd.store(by_patch, row * line + column, simd.multiply(value, gain))
            simd.store(by_means, i * line + column, total)
        # The coefficients solve RᵀR·c = D·r, so their gradient goes back through the same two triangles.
        for k in range(used[i]):
            total = zero
            for at in range(0, by_patch.size, simd.WIDTH):
                atom = simd.load(patches, chosen[i, k] * by_patch.size + at)
                total = simd.multiply_add(atom, simd.load(by_patch, at), total)
            simd.store(sums, 0, total)
            pulls[k] = sums.sum()
            for earlier in range(k):
                pulls[k] -= factors[i, earlier, k] * pulls[earlier]
            pulls[k] /= factors[i, k, k]
            _add_row(by_patches, chosen[i, k], coefficients[i, k], by_patch, 0)
        left[:] = 0
        _add_row(left, 0, np.float32(1), reduced, i)
        for k in range(used[i] - 1, -1, -1):
            for later in range(k + 1, used[i]):
                pulls[k] -= factors[i, k, later] * pulls[later]
            pulls[k] /= factors[i, k, k]
            _add_row(by_reduced, i, pulls[k], atoms, chosen[i, k])
            _add_row(left, 0, -coefficients[i, k], atoms, chosen[i, k])
        for k in range(used[i]):
            _add_row(by_atoms, chosen[i, k], pulls[k], left, 0)
            _add_row(by_atoms, chosen[i, k], -coefficients[i, k], by_reduced, i)
    return by_reduced, by_means


@kernel
def _back_through_gathering(by_signals: Floats, by_means: Floats, levels: Floats, corners: Array, out: Floats) -> None:
    channels, line = out.shape[2], levels.shape[2]
    side, pitch = line // channels, out.shape[1] * channels
    shares = np.empty(line, np.float32)
    for i in range(len(corners)):
        for channel in range(channels):
            total = np.float32(0)
            for pixel in range(side):
                total += by_means[i, pixel * channels + channel]
            for pixel in range(side):
                shares[pixel * channels + channel] = total / (side * side)
        for column in range(0, line, simd.WIDTH):
            inverse, share = simd.load(levels, (3 * i + 2) * line + column), simd.load(shares, column)
            for row in range(side):
                value = simd.multiply_add(simd.load(by_signals, (i * side + row) * line + column), inverse, share)
                at = corners[i] * channels + row * pitch + column
                simd.store(out, at, simd.add(value, simd.load(out, at)))


@inline_kernel
def _add_row(target: Floats, target_row: int, factor: np.float32, source: Floats, source_row: int) -> None:
    size = target.shape[1]
    for at in range(0, size, simd.WIDTH):
        value, to = simd.load(source, source_row * size + at), target_row * size + at
        simd.store(target, to, simd.multiply_add(simd.repeated(factor), value, simd.load(target, to)))
