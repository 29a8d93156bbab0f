"""The mean Stokes values of a grid of cells, and how much noise is left in them."""

from typing import NamedTuple

import numpy as np

from polarlab.processing.arrays import Array

_TO_STOKES = np.array([[0.5, 0.5, 0.5, 0.5], [1, 0, -1, 0], [0, 1, 0, -1]])
_GRID = (-2, -1)
_NEIGHBOURS = ((np.s_[..., 1:], np.s_[..., :-1]), (np.s_[..., 1:, :], np.s_[..., :-1, :]))


class Estimate(NamedTuple):
    stokes: Array
    covariance: Array
    freedom: Array
    cells: Array
    clipped_cells: Array


def estimate(samples: Array, inside: Array, clipped: Array, offsets: Array) -> Estimate:
    """From samples (4, ..., rows, columns), by angle, and masks without the first axis.

    `offsets` (4, 2) is each angle's (x, y) from its cell's centre, in steps of the grid.
    """
    used = inside & ~clipped
    cells = used.sum(_GRID)
    shares = used / np.maximum(cells, 1)[..., None, None]
    samples = np.where(used, samples, 0)
    means = _mean(samples, cells)
    # The squared weights, summed, that each angle's mean gives its samples.
    noise_gain = np.ones_like(means) / np.maximum(cells, 1)
    roughness, slopes = np.zeros_like(means), []
    offsets = offsets.reshape(4, 2, *(1,) * cells.ndim)
    for axis, (after, before) in enumerate(_NEIGHBOURS):
        paired = used[after] & used[before]
        pairs = paired.sum(_GRID)
        steps = (samples[after] - samples[before]) * paired
        slope = _mean(steps, pairs)
        # The four angles lie apart, so a gradient would pass for polarization unless each is moved to the centre.
        means -= offsets[:, axis] * slope
        roughness += np.maximum(np.einsum("...ij,...ij->...", steps, steps) - pairs * slope**2, 0)
        weights = np.zeros(shares.shape, np.float32)
        weights[after] += paired
        weights[before] -= paired
        slopes.append(weights / np.maximum(pairs, 1).astype(np.float32)[..., None, None])
    for i, j in np.ndindex(2, 2):
        noise_gain += offsets[:, i] * offsets[:, j] * np.einsum("...ij,...ij->...", slopes[i], slopes[j])

    # I0 + I90 and I45 + I135 are the same light, so their difference holds the noise of all four but not the scene.
    excess = (samples[0] + samples[2]) - (samples[1] + samples[3])
    excess = (excess - _mean(excess, cells)[..., None, None]) * used
    total = np.where(cells > 1, _mean(excess**2, cells - 1), np.nan)
    # Within a crossed pair, the brighter sample is the noisier, by no more than shot noise would make it.
    shot, seen = _contrast(np.maximum(means, 0)), _contrast(roughness)
    variances = total / 4 * (1 + np.clip(seen, np.minimum(shot, 0), np.maximum(shot, 0))) * noise_gain
    return Estimate(
        np.einsum("sa,a...->...s", _TO_STOKES, np.where(cells > 0, means, np.nan)),
        np.einsum("sa,a...,ta->...st", _TO_STOKES, variances, _TO_STOKES),
        np.maximum(cells - 1, 0),
        cells,
        (inside & clipped).sum(_GRID),
    )


def with_noise_from_tiles(found: Estimate, samples: Array, used: Array, tile_px: int) -> Estimate:
    """For computed pixels, whose angles are not independent: judge noise by how neighbouring tiles differ."""
    rows, columns = (size // tile_px for size in used.shape[-2:])
    kept = np.s_[..., : rows * tile_px, : columns * tile_px]
    tiled = (*used.shape[:-2], rows, tile_px, columns, tile_px)
    whole: Array = np.asarray(used[kept].reshape(tiled).all((-3, -1)))
    tiles = np.tensordot(_TO_STOKES, np.where(used, samples, 0)[kept].reshape(4, *tiled).mean((-3, -1)), 1)
    scatter, pairs = np.zeros_like(found.covariance), np.zeros_like(found.cells)
    for after, before in _NEIGHBOURS:
        paired = whole[after] & whole[before]
        steps = (tiles[after] - tiles[before]) * paired
        scatter += np.einsum("s...ij,t...ij->...st", steps, steps)
        pairs += paired.sum(_GRID)
    scale = np.where(pairs > 0, tile_px**2 / np.maximum(2 * pairs * found.cells, 1), np.nan)
    return found._replace(covariance=scatter * scale[..., None, None], freedom=(pairs + 1) // 2)


def pooled(parts: list[Estimate]) -> Estimate:
    """One estimate from grids that share no sample, such as the two of green."""
    stokes, covariance, freedom, cells, clipped = (np.stack(values) for values in zip(*parts, strict=True))
    weights = (cells / np.maximum(cells.sum(0), 1))[..., None]
    # A grid of one cell cannot tell its own noise, and takes that of the others.
    per_cell = np.nan_to_num(covariance) * (cells * freedom)[..., None, None]
    divisor = np.where(freedom.sum(0) > 0, freedom.sum(0) * cells.sum(0), np.nan)
    mean = np.where(cells.sum(0)[..., None] > 0, (np.nan_to_num(stokes) * weights).sum(0), np.nan)
    return Estimate(mean, per_cell.sum(0) / divisor[..., None, None], freedom.sum(0), cells.sum(0), clipped.sum(0))


def _mean(values: Array, count: Array) -> Array:
    return np.asarray(values.sum(_GRID, dtype=np.float64) / np.maximum(count, 1))


def _contrast(by_angle: Array) -> Array:
    crossed = np.roll(by_angle, 2, 0)
    return np.asarray((by_angle - crossed) / np.maximum(by_angle + crossed, 1e-300))
