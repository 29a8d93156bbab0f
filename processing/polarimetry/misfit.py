"""What the frames of a sweep leave unexplained: noise, or light that moved or changed."""

from typing import NamedTuple

import cv2
import numpy as np
import scipy

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.polarimetry.plate import WavePlate
from polarlab.processing.polarimetry.sweep import LAG_PX, PlateSweep

MAX_MISFIT = 0.003
"""As a share of S0. The fit swallows most of a slow change, so this much left over goes with errors near 0.01."""

_FALSE_ALARMS = 1e-6
_SAMPLED, _MIN_BIN_SAMPLES, _MAX_BINS = 200_000, 150, 24
_WIDE_WINDOWS_PX = (7, 25)
_TINY = np.float32(1e-20)


class Residuals(NamedTuple):
    """Variances of one frame's sample, shaped as the samples. They are 0 where the fit has no `freedom` left."""

    total: Floats
    shared: Floats
    """The part that the sample `LAG_PX` further on has too. Noise averages to 0 in it."""
    noise: Floats
    """What samples of that level have, where the scene is smooth."""
    freedom: int


def residuals_of(sweep: PlateSweep, plate: WavePlate | None) -> Residuals:
    """Without a plate, what no plate at all could explain."""
    total, shared, freedom = sweep.squares.copy(), sweep.lagged.copy(), 0
    for plane in sweep.planes:
        response = plate.response(plane.colour, plane.analyser_deg) if plate else np.eye(5)
        whitening = _span(sweep.basis @ response).T @ np.linalg.pinv(sweep.basis.T, 1e-6)
        fitted = np.tensordot(whitening.astype(np.float32), sweep.sums[:, *plane.at], 1)
        lag, freedom = LAG_PX // sweep.period, sweep.count - len(whitening)
        total[plane.at] -= np.einsum("kyx,kyx->yx", fitted, fitted)
        shared[plane.at] -= np.einsum("kyx,kyx->yx", fitted[:, lag:, lag:], fitted[:, :-lag, :-lag])
    scale = np.float32(1 / freedom if freedom else 0)
    total, shared = np.maximum(total, 0) * scale, _centred(shared * scale)
    return Residuals(total, shared, _noise(sweep, total, shared, freedom) if freedom else total, freedom)


def changed_samples(sweep: PlateSweep, residuals: Residuals, s0: Floats) -> Array:
    """Where the misfit is both too large for noise and large enough to matter. `s0` is that of each sample."""
    total, shared, noise, freedom = residuals
    if not freedom:
        return np.zeros(total.shape, np.bool_)
    judged = (sweep.marks == 0) & (s0 > sweep.dark_s0)
    total, shared = total * judged, shared * _of_pairs(judged.astype(np.float32))
    borne = (MAX_MISFIT * s0) ** 2 + np.float32(sweep.step**2 / 6) + _TINY
    changed = np.zeros(total.shape, np.bool_)
    for side in (1, 3):
        chance = float(scipy.special.chdtri(freedom * side**2, _FALSE_ALARMS)) / (freedom * side**2)
        # The noise itself is known only roughly.
        changed |= _mean(total, side) > _mean(1.3 * chance * noise + borne, side)
    # Limited, so that a few wild samples do not mark all around them.
    noise, borne = _of_pairs(noise + _TINY), _of_pairs(borne)
    excess = np.clip(shared / (noise + borne), -4, 4) - borne / (noise + borne)
    for side in _WIDE_WINDOWS_PX:
        changed |= _mean(excess, side) > 6 * _mean(noise / (noise + borne), side) / (side * np.sqrt(freedom))
    return changed


def frame_misfits(sweep: PlateSweep, residuals: Residuals, plate: WavePlate | None, field: float = 0.9) -> Array:
    """Each frame's misfit as a share of S0, less what noise explains, over the calmest share of the `field`."""
    s0, used = block_light(sweep)
    powers = np.zeros((sweep.count, *used.shape))
    for index, plane in enumerate(sweep.planes):
        span = _span(sweep.basis @ (plate.response(plane.colour, plane.analyser_deg) if plate else np.eye(5)))
        left = np.tensordot(np.eye(sweep.count) - span @ span.T, sweep.blocks[:, index], 1)
        powers[:, index] = left**2
    # Without noise, an even block is rounded as one.
    noise = sweep.block_means(residuals.noise)
    rounding = np.where(noise < sweep.step**2 / 8, sweep.step**2 / 12, 0)
    noise = (noise / sweep.block_samples + rounding) * residuals.freedom / sweep.count
    powers, weights = (powers - noise)[:, used], s0[used] ** 2
    if not weights.size:
        return np.zeros(sweep.count)
    # What moved in a corner is marked there, and says nothing of the rest.
    shares = powers.sum(0) / weights
    kept = shares <= np.quantile(shares, field)
    return np.asarray(np.sqrt(np.maximum(powers[:, kept].sum(1) / weights[kept].sum(), 0)))


def require_sense(sweep: PlateSweep, residuals: Residuals) -> None:
    """Each analyser alone fits a mirrored bench just as well. Only the four together tell."""
    s0, used = block_light(sweep)
    noise = sweep.block_means(residuals.noise) / sweep.block_samples
    turns = np.exp(2j * np.outer(np.radians(sweep.axes_deg), [0, 1, 2]))
    for colour in range(sweep.colours if sweep.is_polarized else 0):
        planes = sweep.of_colour(colour)
        if not (lit := used[planes].all(0)).any():
            continue
        waves = (sweep.blocks[:, planes] / s0[planes].mean(0))[:, :, lit] * 4 / len(planes)
        phases = np.exp(2j * np.radians([sweep.planes[index].analyser_deg for index in planes]))
        linear = phases @ (waves - waves.mean(0))
        own, mirrored = (np.mean(np.abs(z - turns @ np.linalg.pinv(turns) @ z) ** 2) for z in (linear, linear.conj()))
        excess = np.mean(np.abs(phases**2 @ (waves - waves.mean(0))) ** 2)
        chance = 8 * np.mean((noise[planes] / s0[planes] ** 2)[:, lit]) + 0.003**2
        if np.mean(np.abs(linear) ** 2) < chance and np.median(np.abs(phases @ waves.mean(0))) > 0.15 + 4 * np.sqrt(
            chance
        ):
            raise InputError("The light is polarized, yet the frames are all alike. Check that the plate turned.")
        if own > 4 * mirrored + chance:
            raise InputError(
                "The plate turns against its named angles, as this layout sees it. Count them counter-clockwise as "
                "the camera sees the plate, or check that the layout is not mirrored."
            )
        if excess > 0.3 * np.mean(np.abs(linear) ** 2) + chance + 0.01**2:
            raise InputError("The four analysers disagree throughout the sweep. Check the layout, and undo any gamma.")


def block_light(sweep: PlateSweep) -> tuple[Array, Array]:
    """Each block's S0, and whether it is unclipped and among the well lit."""
    means = sweep.blocks.mean(0)
    s0 = np.array([2 * means[sweep.of_colour(plane.colour)].mean(0) for plane in sweep.planes])
    used = sweep.unclipped_blocks() & (s0 > 0)
    return np.where(used, s0, 1), used & (s0 > np.percentile(s0[used], 90) / 10) if used.any() else used


def _centred(of_pairs: Array) -> Floats:
    """Values of pairs of samples, each placed halfway between its two."""
    return np.pad(of_pairs, [(LAG_PX // 2, LAG_PX // 2)] * 2 + [(0, 0)] * (of_pairs.ndim - 2), "symmetric")


def _of_pairs(variances: Array) -> Floats:
    deviations = np.sqrt(variances)
    return _centred(deviations[LAG_PX:, LAG_PX:] * deviations[:-LAG_PX, :-LAG_PX])


def _span(design: Array) -> Array:
    """(frames, rank), orthonormal."""
    return np.asarray(scipy.linalg.orth(design, 1e-3))


def _mean(values: Array, side: int) -> Array:
    flat = np.ascontiguousarray(values, np.float32).reshape(*values.shape[:2], -1)
    return np.asarray(cv2.blur(flat, (side, side))).reshape(values.shape)


def _noise(sweep: PlateSweep, total: Floats, shared: Floats, freedom: int) -> Floats:
    """It is read from the sweep itself, since frames may come from any sensor, averaged or merged."""
    mean = sweep.mean()
    # Motion shows in proportion to the slope, which the mean of the sweep tells.
    slope = sum(np.abs(np.roll(mean, sweep.period, axis) - np.roll(mean, -sweep.period, axis)) for axis in (0, 1))
    sound = np.flatnonzero((sweep.marks == 0) & (mean > 0))
    sound = sound[:: len(sound) // _SAMPLED | 1]
    if not len(sound):
        return np.zeros_like(total)
    sound = sound[np.argsort(mean.flat[sound])]
    median_of_one = scipy.special.chdtri(freedom, 0.5) / freedom
    levels, variances = [], []
    for part in np.array_split(sound, min(max(len(sound) // _MIN_BIN_SAMPLES, 1), _MAX_BINS)):
        slopes = np.asarray(slope).flat[part]
        calm = part[slopes <= np.median(slopes)]
        variance = np.median(total.flat[calm]) / median_of_one
        # Limited, since a pair whose other sample is clipped or far brighter would outweigh the rest.
        likeness = np.clip(np.mean(np.clip(shared.flat[calm] / (variance + _TINY), -2, 2)), 0, 1)
        levels.append(np.median(mean.flat[calm]))
        variances.append(variance * (1 - likeness if likeness**2 * len(calm) * freedom > 16 else 1))
    # Noise grows with the level, but more slowly. A bin that breaks either rule holds something that changed.
    level, variance = np.array(levels), np.array(variances) + sweep.step**2 / 24
    variance = np.minimum(variance, 2 * np.minimum.accumulate(variance[::-1])[::-1])
    variance = np.minimum(variance, 8 * np.minimum.accumulate(variance / level**2) * level**2)
    beyond = np.maximum(mean / np.float32(level[-1]), 1)
    return np.asarray(np.interp(mean, level, variance) * beyond, np.float32)
