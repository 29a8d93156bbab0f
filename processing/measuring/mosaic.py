"""The mean Stokes values of areas of a mosaic.

The angles lie a pixel apart, so in a plain mean each sees a slightly different area, and every slope or edge at the
border passes for polarization. Weights that fade across the border give all of them the same area. Where something
else begins right at the border the plain mean is the better one, so both are taken, and the surer one prevails.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.layout import Layout
from polarlab.processing.images.validity import Invalid
from polarlab.processing.measuring.aliasing import Decoys, decoys_of_all, decoys_of_detail
from polarlab.processing.measuring.estimate import (
    PLANE,
    TO_EXCESS,
    TO_STOKES,
    Estimate,
    outer,
    polarized_part,
    ratio,
    unexplained,
)
from polarlab.processing.measuring.levels import with_errors_of_levels
from polarlab.processing.measuring.samples import Samples
from polarlab.processing.measuring.weights import centred, fade_reach_px, faded, normalized, site_planes

# As shares of S0: how far sites that should agree differ on a sound sensor that has not been calibrated.
EXCESS_TOLERANCE, _GREENS_TOLERANCE = 0.05, 0.02
# Stripes of the mosaic's period that part the two greens disturb red and blue this many times as much.
_GREENS_LEVER = np.array([3, 1, 3])

_MAX_DEFECTIVE_SHARE = 0.05
# The relative uncertainty of a polarization whose light all comes from a hairline.
_HAIRLINE_DOUBT = 1.5
# Edges are often polarized about this much, whatever their region's mean.
_EDGE_DOLP = 0.3
# It holds back the greens' correction, which would otherwise fit the decoys' own noise.
_RIDGE = 0.15
# What the plain mean's variance has beyond this multiple of its noise counts against it this many times more.
_NOISE_MARGIN, _PLAIN_HANDICAP = 1.3, 3.0
_NARROWED_SHARE = 0.5
_GREEN_FACTOR = 2.5


class _Design(NamedTuple):
    """Matrices that act on the means of a layout's sites."""

    angles: Array
    """(C, 4, sites)"""
    stokes: Array
    """(C, 3, sites)"""
    spare: Array
    """(4 or 0, sites): the differences between the two greens."""
    odd: Array
    """(sites, sites): keeps the patterns that change sign from one green to the other, and from red to blue."""


class _Candidate(NamedTuple):
    stokes: Array
    covariance: Array
    allowance: Array
    freedom: Array
    doubt: Array
    """(N,): the variance of its polarization, in all colours together."""
    noise: Array
    """(N,): what noise alone would make of `doubt`."""
    imbalance: Array


def margin_px(layout: Layout) -> int:
    """How far beyond an area samples are read."""
    return fade_reach_px(layout.period) + layout.period


def measure_mosaic(samples: Samples, cover: Array, layout: Layout) -> Estimate:
    """From N patches of whole periods that begin with a whole cell. `cover` is each pixel's share in its area."""
    design, period = _design(layout), layout.period
    clipped = samples.clipped & ~samples.defective
    usable, is_clipped = samples.present & ~_whole_cells(clipped), np.asarray((clipped & (cover > 0)).any(PLANE))
    planes, inside = site_planes(samples.values, period), site_planes(cover * usable, period)
    totals, even = inside.sum(PLANE, dtype=np.float64), normalized(inside)

    weights = centred(even)
    plain_means = (weights * planes).sum(PLANE, dtype=np.float64)
    deviations = planes - (even * planes).sum(PLANE, keepdims=True, dtype=np.float64).astype(np.float32)
    decoys = decoys_of_all(deviations, even, _shares(plain_means))
    noise_gain = ratio((weights**2).sum((1, 2, 3)), (even**2).sum((1, 2, 3)))
    plain = _solved(design, plain_means, decoys, ~is_clipped, noise_gain)

    weights, is_narrowed = faded(cover, usable, period)
    means = (weights * planes).sum(PLANE, dtype=np.float64)
    shares = _shares(means)
    decoys = decoys_of_detail(planes, site_planes(usable, period), weights, shares)
    # Every pixel tells the brightness, so that is taken from exactly the area.
    means += shares * ratio((totals * (plain_means - means)).sum(1), (totals * shares).sum(1))[:, None]
    soft = _solved(design, means, decoys, ~is_clipped, np.ones(len(means)))
    stokes, covariance, allowance, freedom = _blended(soft, plain, is_narrowed)

    of_colour = (design.angles.sum(1) > 0).T
    all_cells, clipped_cells = (
        site_planes(each, period).sum(PLANE, dtype=np.float64) @ of_colour / 4
        for each in (cover, cover * _whole_cells(samples.clipped))
    )
    cells = np.floor(all_cells - clipped_cells + 1e-3).astype(int) * ((totals == 0) @ of_colour == 0)
    is_defective = (cover * samples.defective).sum(PLANE) > _MAX_DEFECTIVE_SHARE * cover.sum(PLANE)
    marks = is_clipped * Invalid.CLIPPED | is_defective * Invalid.DEFECTIVE
    if samples.moved is not None:
        marks |= (samples.moved & (cover > 0)).any(PLANE) * Invalid.MOVED
    found = Estimate(
        np.where(cells[..., None] > 0, stokes, np.nan),
        np.where(((cells > 0) & (freedom[:, None] > 0))[..., None, None], covariance, np.nan),
        freedom[:, None] * (cells > 0),
        cells,
        np.ceil(clipped_cells - 1e-3).astype(int),
        np.broadcast_to(marks[:, None], cells.shape),
        allowance,
        np.where(soft.freedom[:, None] > 0, soft.imbalance, plain.imbalance) * (cells > 0),
    )
    spread = (even * deviations**2).sum(PLANE)
    lift = np.zeros_like(spread) if samples.lift is None else (even * site_planes(samples.lift, period)).sum(PLANE)
    spread, lift = (np.einsum("cak,nk->nca", design.angles, each) for each in (spread, lift))
    return with_errors_of_levels(found, spread, lift, samples.step, samples.exposures)


def _solved(design: _Design, means: Array, decoys: Decoys, is_whole: Array, noise_gain: Array) -> _Candidate:
    count, sites = means.shape
    among = decoys.covariance * noise_gain[:, None, None]
    rows = np.broadcast_to(design.stokes, (count, *design.stokes.shape))
    s0, excess = means @ design.stokes[:, 0].T, TO_EXCESS @ design.angles
    conflict = unexplained(means @ excess.T, ((excess @ among) * excess).sum(-1), EXCESS_TOLERANCE * s0)
    imbalance = ratio(means @ excess.T, s0) * (conflict > 0)
    if design.spare.size:
        # The two greens differ only by error. The decoys show how that error goes with the error of each result.
        spread, difference = design.spare @ among @ design.spare.T, np.linalg.norm(means @ design.spare.T, axis=1) / 2
        level = np.trace(spread, axis1=1, axis2=2) / 4
        # A difference that the decoys do not explain is the sensor's own, and says nothing of the other colours.
        ridge = level * (_RIDGE + 8 / (decoys.freedom + 0.1)) + 16 * unexplained(difference, level / 2) + 1e-30
        slopes = np.linalg.solve(spread + ridge[:, None, None] * np.eye(4), design.spare[None])
        rows = rows - rows @ (design.odd @ among @ design.spare.T @ slopes * is_whole[:, None, None])[:, None]
        conflict += np.outer(
            unexplained(difference, level / 2, _GREENS_TOLERANCE * s0[:, 1]) * is_whole, _GREENS_LEVER**2
        )
    stokes = np.einsum("ncsk,nk->ncs", rows, means)
    relative = ratio(stokes, stokes[..., :1]).clip(-1, 1)
    covariance = rows @ among[:, None] @ rows.swapaxes(2, 3)
    allowance = decoys.on_rays(rows, stokes)
    if design.spare.size:
        # Regular lines may have no harmonic near green's frequencies, and yet one on them. Red and blue see the others.
        seen = allowance[..., 1, 1] + allowance[..., 2, 2]
        lack = np.maximum(_GREEN_FACTOR * seen[:, ::2].min(1) - seen[:, 1], 0)
        allowance[:, 1] += lack[:, None, None] * np.diag([0, 0.5, 0.5])
    allowance += conflict[..., None, None] * np.diag([1 / 4, 1, 1])
    # A hairline's false polarization follows its brightness, as true polarization would, and so escapes the decoys.
    allowance += outer(_HAIRLINE_DOUBT * decoys.fine_share(means)[:, None, None] * stokes * [0, 1, 1])
    polarized = polarized_part(stokes)
    doubt = ((polarized @ (covariance + allowance)) * polarized).sum((1, 2, 3))

    # The decoys leave out the brightness that all sites share. It is as noisy as what they do hold.
    common = np.trace(among, axis1=1, axis2=2) * sites / (sites - 1)
    covariance += common[:, None, None, None] * outer(np.einsum("csk,nk->ncs", design.stokes, _shares(means)))
    # In polarized light, the detail that is folded onto S1 and S2 is folded onto S0 as well.
    folded = ((relative[..., 1:] ** 2).sum(-1) + _EDGE_DOLP**2) * (allowance[..., 1, 1] + allowance[..., 2, 2]) / 2
    noise = ((excess @ among) * excess).sum((1, 2))
    allowance = allowance + folded[..., None, None] * outer(relative)
    return _Candidate(stokes, covariance, allowance, decoys.freedom, doubt, noise, imbalance)


def _blended(soft: _Candidate, plain: _Candidate, is_narrowed: Array) -> tuple[Array, Array, Array, Array]:
    # Among equally textured samples the soft weights do better, though the decoys cannot tell.
    rival = plain.doubt + _PLAIN_HANDICAP * np.maximum(plain.doubt - _NOISE_MARGIN * plain.noise, 0)
    odds = ratio(soft.doubt + 1e-30, rival + 1e-30).clip(0, 1e9) ** 3
    share = np.where(soft.freedom > 0, odds / (1 + odds) * (plain.freedom > 0), 1)
    gap, part = plain.stokes - soft.stokes, share[:, None, None, None]
    # Narrowed weights measure a slightly different area, which only the gap between the two reveals.
    disagreement = (1 - part) * np.maximum(part, _NARROWED_SHARE * is_narrowed[:, None, None, None]) * outer(gap)
    return (
        soft.stokes + share[:, None, None] * gap,
        (1 - part) * soft.covariance + part * plain.covariance,
        (1 - part) * soft.allowance + part * plain.allowance + disagreement,
        (1 - share) * soft.freedom + share * plain.freedom,
    )


def _shares(means: Array) -> Array:
    light = np.maximum(means, 0) + 1e-30
    return np.asarray(light / light.sum(1, keepdims=True))


def _whole_cells(marked: Array) -> Array:
    if not marked.any():
        return marked
    rows = marked[:, ::2] | marked[:, 1::2]
    return np.asarray((rows[..., ::2] | rows[..., 1::2]).repeat(2, 1).repeat(2, 2))


@lru_cache(maxsize=64)
def _design(layout: Layout) -> _Design:
    channels = layout.channel_indices(layout.period, layout.period).ravel()
    seen = np.eye(4 * layout.colours)[channels]
    angles = (seen / seen.sum(0)).T.reshape(4, layout.colours, -1).swapaxes(0, 1)
    same = np.eye(len(channels))
    opposite = np.roll(same.reshape(-1, layout.period, layout.period), (2, 2), PLANE).reshape(same.shape)
    return _Design(angles, TO_STOKES @ angles, scipy.linalg.null_space(seen.T).T, (same - opposite) / 2)
