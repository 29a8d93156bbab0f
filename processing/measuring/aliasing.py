"""How much noise, edges and texture disturb the means of a mosaic's sites.

A site is one place in the mosaic's period, and its samples form a plane. The plane's mean is its spectrum at zero
frequency, onto which the scene's detail at the mosaic's own frequencies is folded. That cannot be seen, but the
spectrum a little way off holds much the same noise and detail, and none of the mean. So the same sums are taken
again at those frequencies, as decoys, and their scatter is the error of the mean.

A straight edge or line puts all its detail on one ray of the spectrum. A ray that stands out therefore counts in full.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from polarlab.processing.core.arrays import Array
from polarlab.processing.measuring.estimate import polarized_part, ratio
from polarlab.processing.measuring.weights import period_of

# In cycles a pixel. Below the band lies the scene's true polarization, and above it coarser detail than is folded.
_MIN_FREQUENCY, _NEAR_FREQUENCY, _FAR_FREQUENCY, _MAX_FREQUENCY = 1 / 16, 1 / 8, 3 / 16, 1 / 4
# The near part of the band gives the scatter alone if it has this many degrees of freedom.
_MIN_NEAR_FREEDOM = 20
_MAX_SPECTRUM_PX = 512
_RAY_SIGNIFICANCE = 3.0
# A line of some widths has less detail in the band than at the mosaic's frequencies.
_RAY_FACTOR = 2.0
# On a mono sensor, what has faded in the band's outer part is true polarization. That part includes 1/6, since lines
# every 6 pixels have no other harmonic in the band.
_OUTER_FREQUENCY, _FAR_FACTOR = 0.15, 2.0
_SITES_AND_PLANE = (1, 2, 3)


@dataclass(frozen=True, eq=False)
class Decoys:
    """Of N areas. Bins are in the order of their rays."""

    sums: Array
    """(N, sites, bins)"""
    brightness: Array
    """(N, bins): the power of the part that is only a change of brightness, which has been taken out of `sums`."""
    gains: Array
    """(N, bins): a decoy's variance under plain noise, with that of the mean as 1."""
    band: "_Band"
    freedom_per_bin: Array
    covariance: Array
    """(N, sites, sites), of the sites' means."""
    freedom: Array

    def on_rays(self, rows: Array, stokes: Array) -> Array:
        """What the strongest ray adds to the (N, C, 3, 3) covariance of the `stokes` that `rows` make of the sites."""
        count, colours = rows.shape[:2]
        if self.band.ray_starts.size < 2:
            return np.zeros((count, colours, 3, 3))
        rows = rows.reshape(count, 3 * colours, -1).astype(np.float32)
        sums = (rows @ self.sums.view(np.float32)).reshape(count, colours, 3, -1)
        polarized = polarized_part(stokes).astype(np.float32) @ sums
        by_bin = (polarized[..., ::2] ** 2 + polarized[..., 1::2] ** 2).sum(2)
        powers, far_powers = self._by_ray(by_bin)
        gains, far_gains = self._by_ray(self.gains[:, None])
        others = ratio(powers.sum(-1, keepdims=True) - powers, gains.sum(-1, keepdims=True) - gains)
        terms = self._by_ray(np.ones(1))[0] * self.freedom_per_bin[:, None, None]
        beyond = ratio(powers, gains) - others * (1 + _RAY_SIGNIFICANCE / np.sqrt(terms + 1e-9))
        beyond = np.where(far_gains > 0, np.minimum(beyond, _FAR_FACTOR * ratio(far_powers, far_gains)), beyond)
        best = beyond.argmax(-1)[..., None]
        scale = _RAY_FACTOR * np.take_along_axis(ratio(np.maximum(beyond, 0), powers), best, -1)
        ray_of_bin = np.searchsorted(self.band.ray_starts, np.arange(self.band.is_far.size), "right") - 1
        on_best = (ray_of_bin == best) & ~self.band.is_far
        return np.asarray(scale[..., None] * ((sums * on_best.repeat(2, -1)[:, :, None]) @ sums.mT))

    def fine_share(self, means: Array) -> Array:
        """(N,): from 0 in even light to about 1 where all the light comes from a hairline or a point."""
        if not self.band.ray_starts.size:
            return np.zeros(len(means))
        powers, gains = (self._by_ray(each)[0] for each in (self.brightness, self.gains))
        return np.minimum(ratio(ratio(powers, gains).max(-1), means.sum(1) ** 2), 1)

    def _by_ray(self, by_bin: Array) -> tuple[Array, Array]:
        """Sums over each ray short of the far end, and over its outer part."""
        band = self.band
        short, far = (np.add.reduceat(by_bin * part, band.ray_starts, -1) for part in (~band.is_far, band.is_outer))
        return short, far


def decoys_of_detail(planes: Array, usable: Array, weights: Array, shares: Array) -> Decoys:
    """From each sample's difference from its neighbours, so that smooth changes of the light count for nothing.

    The first three are (N, sites, rows, columns), and each site's weights add up to 1. `shares` is (N, sites): each
    site's share of the light.
    """
    detail, axes = np.zeros_like(planes), np.zeros(planes.shape, np.uint8)
    for values, sound, out, counted in ((planes, usable, detail, axes), (planes.mT, usable.mT, detail.mT, axes.mT)):
        whole = sound[..., :-2] & sound[..., 1:-1] & sound[..., 2:]
        out[..., 1:-1] += (2 * values[..., 1:-1] - values[..., :-2] - values[..., 2:]) * whole
        counted[..., 1:-1] += whole
    squares = weights**2
    # Beside a border, a sample has neighbours along one axis or none. Its detail then has 6 or 0 parts of noise in 20.
    present = ratio((squares * (axes * (4 * axes + 2))).sum(_SITES_AND_PLANE), 20 * squares.sum(_SITES_AND_PLANE))

    size = _spectrum_size(planes)
    lags = scipy.fft.irfft2(_window_power(weights, size), size)
    gains = scipy.fft.rfft2(ratio(lags, lags[:, :1, :1]) * _detail_lags(*size)).real * present[:, None, None]
    return _decoys(weights * detail, squares, shares, gains)


def decoys_of_all(deviations: Array, weights: Array, shares: Array) -> Decoys:
    """From each sample's difference from its site's mean. For sharp-edged weights, through which even a slope leaks."""
    window = _window_power(weights, _spectrum_size(weights))
    return _decoys(weights * deviations, weights**2, shares, 1 - ratio(window, window[:, :1, :1]))


def _decoys(weighted: Array, squares: Array, shares: Array, gains: Array) -> Decoys:
    size, period = _spectrum_size(weighted), period_of(weighted)
    band = _band(*size, period)
    # The filter's gain is partly undone, so that the far end of the band does not decide alone.
    gains = np.maximum(gains[:, band.rows, band.columns], 0)
    scale = ratio(np.ones(1), np.sqrt(gains + 1e-3 * gains.max(1, keepdims=True, initial=0)))
    gains = gains * scale
    sums = np.ascontiguousarray(_spectrum(weighted, size)[..., band.rows, band.columns], np.complex64)
    sums *= band.phases
    sums *= np.sqrt(scale, dtype=np.float32)[:, None]
    common = sums.sum(1)
    sums -= shares.astype(np.float32)[..., None] * common[:, None]

    # Neighbouring bins are alike as far as the weights leave part of the plane empty.
    squares = ratio(squares, squares.max(_SITES_AND_PLANE, keepdims=True))
    samples = ratio(squares.sum(_SITES_AND_PLANE) ** 2, (squares**2).sum(_SITES_AND_PLANE)) / period**2
    freedom_per_bin = 2 * np.minimum(samples / (size[0] * size[1]), 1)
    used = band.is_near | (freedom_per_bin * band.is_near.sum() < _MIN_NEAR_FREEDOM)[:, None] & ~band.is_far
    parts, total = (sums * used[:, None]).view(np.float32).astype(np.float64), (gains * used).sum(1)
    freedom = np.minimum(freedom_per_bin * ratio(total**2, (gains**2 * used).sum(1)), samples - 1)
    freedom = np.where((samples > 1.01) & (total > 1e-2), np.maximum(freedom, 1), 0)
    covariance = ratio(parts @ parts.mT, total[:, None, None])
    return Decoys(sums, np.abs(common) ** 2, gains, band, freedom_per_bin, covariance, freedom)


def _spectrum_size(planes: Array) -> tuple[int, int]:
    rows, columns = (
        min(scipy.fft.next_fast_len(side), _MAX_SPECTRUM_PX // period_of(planes)) for side in planes.shape[2:]
    )
    return rows, columns


def _spectrum(planes: Array, size: tuple[int, int]) -> Array:
    """Larger planes are folded first, which gives exactly their spectrum at fewer frequencies."""
    (rows, columns), (height, width) = size, planes.shape[-2:]
    if height > rows or width > columns:
        folded = np.zeros((*planes.shape[:-2], rows, columns), planes.dtype)
        for top, left in ((top, left) for top in range(0, height, rows) for left in range(0, width, columns)):
            part = planes[..., top : top + rows, left : left + columns]
            folded[..., : part.shape[-2], : part.shape[-1]] += part
        planes = folded
    return np.asarray(scipy.fft.rfft2(planes, size))


def _window_power(weights: Array, size: tuple[int, int]) -> Array:
    """Two sites at opposite corners of the period stand for all."""
    return np.asarray((np.abs(_spectrum(weights[:, [0, -1]], size)) ** 2).sum(1))


@lru_cache(maxsize=32)
def _detail_lags(height: int, width: int) -> Array:
    """The autocorrelation of the filter that gives the detail."""
    down, across = ((2 * np.sin(np.pi * each)) ** 2 for each in (scipy.fft.fftfreq(height), scipy.fft.rfftfreq(width)))
    return np.asarray(scipy.fft.irfft2((down[:, None] + across) ** 2, (height, width)))


class _Band(NamedTuple):
    rows: Array
    columns: Array
    is_near: Array
    is_far: Array
    is_outer: Array
    phases: Array
    """(sites, bins): they put each site in its place."""
    ray_starts: Array


@lru_cache(maxsize=32)
def _band(height: int, width: int, period: int) -> _Band:
    fy, fx = np.broadcast_arrays(scipy.fft.fftfreq(height, period)[:, None], scipy.fft.rfftfreq(width, period))
    radius, is_unique = np.hypot(fx, fy), (fx > 0) | (fy > 0) | (fy == -0.5 / period)
    highest = _MAX_FREQUENCY if period == 2 else _FAR_FREQUENCY
    rows, columns = np.nonzero((radius >= _MIN_FREQUENCY) & (radius <= highest) & is_unique)
    # Rays are a bin or two wide, and the axes and diagonals are among them.
    count = 4 * max(round(max(height, width) * period / 16), 1)
    rays = np.rint(np.arctan2(fy * height, fx * width)[rows, columns] / np.pi * count).astype(int) % count
    order = np.argsort(rays, kind="stable")
    bins = rows[order], columns[order]
    y, x = np.divmod(np.arange(period**2)[:, None], period)
    phases = np.exp(-2j * np.pi * (y * fy[bins] + x * fx[bins])).astype(np.complex64)
    return _Band(
        *bins,
        radius[bins] <= _NEAR_FREQUENCY,
        radius[bins] > _FAR_FREQUENCY,
        (radius[bins] > _OUTER_FREQUENCY) & (period == 2),
        phases,
        np.unique(rays[order], return_index=True)[1],
    )
