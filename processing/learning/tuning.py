"""Tuning a dictionary through the solver (task-driven learning: Mairal, Bach and Ponce, 2012).

K-SVD fits atoms to true patches, but ADMM codes estimates, whose errors the atoms then copy. Here ADMM demosaics
known scenes, and gradient descent moves the dictionary so that the result comes nearer the truth. Once OMP has
chosen its atoms, every step is linear, so the gradient is the same steps transposed, in reverse. The polarimetric
view weighs little and is left out.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import permutations

import numpy as np
import scipy
from numpy.random import Generator

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.layout import SONY_LAYOUTS, Layout
from polarlab.processing.demosaic.plain.blocks import from_blocks, kernel_of
from polarlab.processing.demosaic.tiles import BLOCK
from polarlab.processing.demosaic.tuned.adaptive_wiener import AdaptiveWiener
from polarlab.processing.demosaic.tuned.admm import OFFSETS, AdmmSettings
from polarlab.processing.demosaic.tuned.dictionary import Dictionary
from polarlab.processing.demosaic.tuned.wiener import MARGIN, Wiener
from polarlab.processing.learning.coding_gradient import Coding
from polarlab.processing.learning.crops import ANGLE_WAVES, varied

_CELL_PX = 16
_CROPS_A_STEP = 2
# The largest step, relative to a value's typical size.
_RATE = 0.05
_POLARIZATION_WEIGHT = 1.2
# Some crops get other layouts and more iterations than the defaults, so that the dictionary serves those too.
_OTHER_LAYOUTS_SHARE, _LONGER_SHARE = 0.1, 0.15
# Errors below this RMS, or below this share of the crop's mean square, are not worth chasing.
_MIN_ERROR, _MIN_POWER_SHARE = 1e-3, 0.1
_MIN_S0 = 0.05

_INSIDE = np.s_[MARGIN:-MARGIN, MARGIN:-MARGIN]
_SETTINGS = AdmmSettings()


def tune_dictionary(
    dictionary: Dictionary,
    covariance: Array,
    crops: Sequence[Array],
    steps: int,
    rng: Generator,
    after_step: Callable[[], None] = lambda: None,
) -> Dictionary:
    """Learn from what `draw_crop` gives, by Adam."""
    sony = SONY_LAYOUTS[crops[0].shape[3]]
    # Mirrors and turns of the scenes stand for the other orders of the angles.
    others = [Layout((0, *rest), sony.colour_phase) for rest in permutations((45, 90, 135))]
    solver_for = cache(partial(UnrolledAdmm, covariance=covariance))
    waves = _Waves(dictionary.side, sony.colours)
    values = [waves.of(dictionary.analysis.T), dictionary.atoms.copy(), waves.of(dictionary.patches)]
    sizes = [_typical_size(value) for value in values]
    means, squares = ([np.zeros_like(value) for value in values] for _ in range(2))
    for step in range(1, steps + 1):
        total = Dictionary(*(np.zeros_like(part) for part in vars(dictionary).values()))
        for _ in range(_CROPS_A_STEP):
            layout = others[rng.integers(len(others))] if rng.random() < _OTHER_LAYOUTS_SHARE else sony
            iterations = _SETTINGS.most_iterations + (int(rng.integers(1, 4)) if rng.random() < _LONGER_SHARE else 0)
            scene = varied(crops[int(rng.integers(len(crops)))], rng)
            solver_for(layout).add_gradient(dictionary, scene, iterations, total)
        gradients = waves.of(total.analysis.T), total.atoms, waves.of(total.patches)
        # A short warm-up, a steady fall to nothing, and Adam's corrections for starting from zero.
        pace = _RATE * min(step / 20, 1) * (1 - (step - 1) / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for value, gradient, mean, square, size in zip(values, gradients, means, squares, sizes, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            value -= pace * size * mean / (np.sqrt(square) + 1e-12)
        values[1] /= np.linalg.norm(values[1], axis=1, keepdims=True)
        dictionary = Dictionary(
            np.ascontiguousarray(waves.as_patches(values[0]).T),
            values[1].copy(),
            waves.as_patches(values[2]).reshape(dictionary.patches.shape),
        )
        after_step()
    return dictionary


def _typical_size(rows: Floats) -> Floats:
    """For each column, between its own RMS and that of all, so that unused ones can come into use."""
    overall = np.mean(rows**2)
    return np.asarray(((np.mean(rows**2, 0) + 0.01 * overall) * overall) ** 0.25)


class _Waves:
    """Patches as cosines over space, angle and colour, in which gradients are nearly independent, as Adam needs."""

    def __init__(self, side: int, colours: int) -> None:
        space, colour = (scipy.fft.dct(np.eye(size), axis=0, norm="ortho") for size in (side, colours))
        # Without the constant wave, no step can give an atom a mean.
        self._space = np.kron(space, space)[1:].astype(np.float32)
        self._channels = np.kron(ANGLE_WAVES, colour).astype(np.float32)

    def of(self, patches: Floats) -> Floats:
        mixed = patches.reshape(-1, len(self._channels)) @ self._channels.T
        return (self._space @ mixed.reshape(len(patches), -1, len(self._channels))).reshape(len(patches), -1)

    def as_patches(self, waves: Floats) -> Floats:
        mixed = waves.reshape(-1, len(self._channels)) @ self._channels
        return (self._space.T @ mixed.reshape(len(waves), -1, len(self._channels))).reshape(len(waves), -1)


class UnrolledAdmm:
    """ADMM at its default settings inside a scene's margin, and the gradient of its error."""

    def __init__(self, layout: Layout, covariance: Array) -> None:
        self._layout, self._linear = layout, AdaptiveWiener(layout, covariance)
        self._spreads = _spread(self._linear.ordinary), _spread(self._linear.polarized)

    def add_gradient(self, dictionary: Dictionary, scene: Floats, iterations: int, total: Dictionary) -> float:
        """Add the gradient of a scene's loss to `total`, and return the loss."""
        height, width = scene.shape[:2]
        count = scene[0, 0].size
        samples = self._layout.mosaic(scene)
        measured = count * np.arange(samples.size).reshape(height, width) + self._layout.channel_indices(height, width)
        measured, inner = measured[_INSIDE], samples[_INSIDE]
        trust = 2 / (2 + _SETTINGS.rho_chromatic)

        surroundings = _continued(samples)
        estimate = self._linear.filter(surroundings, self._linear.shares(surroundings))
        shares = self._linear.shares(samples)
        start, multipliers, codings = estimate, np.zeros_like(inner), []
        for offset in OFFSETS[:iterations]:
            codings.append(Coding(dictionary, estimate, offset, _SETTINGS))
            estimate = start.copy()
            estimate[_INSIDE] = codings[-1].approximation[_INSIDE]
            fit = estimate.ravel()[measured]
            updated = trust * (multipliers + inner - fit)
            solved = fit + updated - multipliers
            estimate.ravel()[measured], multipliers = solved + updated, updated
        estimate.ravel()[measured] = solved
        result = estimate[_INSIDE] + self._linear.filter(np.pad(inner - solved, MARGIN), shares)
        loss, by_result = _loss(result.reshape(scene[_INSIDE].shape), scene[_INSIDE])

        by_estimate = np.zeros_like(estimate)
        by_estimate[_INSIDE] = by_result.reshape(result.shape)
        by_solved = by_estimate.ravel()[measured] - _transposed_filter(by_result, self._spreads, shares)[_INSIDE]
        by_updated = np.zeros_like(inner)
        for coding in reversed(codings):
            by_misfit = trust * (by_updated + by_solved)
            by_fit = np.zeros_like(estimate)
            by_fit[_INSIDE] = by_estimate[_INSIDE]
            by_fit.ravel()[measured] = by_solved - by_misfit
            by_multipliers = by_misfit - by_solved
            by_estimate = coding.add_gradient(by_fit, total, to_image=coding is not codings[0])
            by_solved = by_estimate.ravel()[measured]
            by_updated = by_multipliers + by_solved
        return loss


def _spread(linear: Wiener) -> Floats:
    """What each sample within reach adds to the outputs of one block, as (outputs, reach, reach)."""
    return np.stack([from_blocks(of_output)[0] for of_output in kernel_of(linear)])


def _transposed_filter(outputs: Floats, spreads: Sequence[Floats], shares: Floats) -> Floats:
    (rows, columns), reach = shares.shape, spreads[0].shape[1] // BLOCK
    blocks = outputs.reshape(rows, BLOCK, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
    ordinary, polarized = (blocks @ spread.reshape(len(spread), -1) for spread in spreads)
    mixed = (ordinary + shares.reshape(-1, 1) * (polarized - ordinary)).reshape(rows, columns, *2 * (reach, BLOCK))
    samples = np.zeros((rows + reach - 1, BLOCK, columns + reach - 1, BLOCK), np.float32)
    for top, left in np.ndindex(reach, reach):
        samples[top : top + rows, :, left : left + columns] += mixed[:, :, top, :, left].swapaxes(1, 2)
    return samples.reshape(len(samples) * BLOCK, -1)


def _continued(samples: Floats) -> Floats:
    """With a margin that repeats the outermost blocks."""
    blocks = samples.reshape(len(samples) // BLOCK, BLOCK, -1, BLOCK)
    padded = np.pad(blocks, [(MARGIN // BLOCK,) * 2, (0, 0)] * 2, "edge")
    return padded.reshape(len(padded) * BLOCK, -1)


def _loss(result: Floats, truth: Floats) -> tuple[float, Floats]:
    """The logarithms of the squared errors of the channels and of S1/S0 and S2/S0, and their gradient.

    Logarithms make a smooth part count as much as a busy one.
    """
    error, truth = (np.ascontiguousarray(np.moveaxis(array, 2, 0)) for array in (result - truth, truth))
    weights = 1 / np.maximum(truth.sum(0) / 2, _MIN_S0)
    shares = np.clip((truth[:2] - truth[2:]) * weights, -1, 1)
    share_error = (error[:2] - error[2:] - shares * error.sum(0) / 2) * weights
    (plain, by_error), (polarized, by_share) = _log_power(error), _log_power(share_error)
    by_difference = _POLARIZATION_WEIGHT * by_share * weights
    gradient = by_error + np.concatenate([by_difference, -by_difference]) - (shares * by_difference).sum(0) / 2
    return plain + _POLARIZATION_WEIGHT * polarized, np.ascontiguousarray(np.moveaxis(gradient, 0, 2))


def _log_power(error: Floats) -> tuple[float, Floats]:
    """The mean over square cells of the logarithm of their mean square, for (planes, H, W, C), and its gradient."""
    cells = error.reshape(len(error), error.shape[1] // _CELL_PX, _CELL_PX, error.shape[2] // _CELL_PX, -1)
    powers = np.einsum("pyaxb,pyaxb->yx", cells, cells) * np.float32(cells[0, :, 0, :, 0].size / cells.size)
    floored = powers + _MIN_POWER_SHARE * powers.mean() + _MIN_ERROR**2
    weights = 2 / cells.size * (1 / floored + _MIN_POWER_SHARE * np.mean(1 / floored))
    return float(np.log(floored).mean()), (cells * weights[:, None, :, None]).reshape(error.shape)
