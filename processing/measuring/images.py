"""The mean Stokes values of areas of an image that has no mosaic beside it."""

from dataclasses import replace

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import CLIPPED_FRACTION, RawFrame
from polarlab.processing.core.layout import SONY_LAYOUTS, Layout
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import METHODS
from polarlab.processing.images.cut_off import lift_by_cutting
from polarlab.processing.images.image import BAYER_PLANES, FROM_STOKES, MISFIT, NO_METHOD, PolarImage
from polarlab.processing.images.items import binning_of
from polarlab.processing.images.validity import Invalid
from polarlab.processing.measuring.binned import with_errors_of_blocks
from polarlab.processing.measuring.estimate import (
    PLANE,
    TO_EXCESS,
    TO_STOKES,
    Estimate,
    covariance_of_angles,
    outer,
    ratio,
    unexplained,
)
from polarlab.processing.measuring.full_stokes import with_s3
from polarlab.processing.measuring.levels import with_errors_of_levels
from polarlab.processing.measuring.mosaic import margin_px, measure_mosaic
from polarlab.processing.measuring.patches import Patches
from polarlab.processing.measuring.samples import Samples, padded_to, samples_of, step_of
from polarlab.processing.measuring.weights import normalized
from polarlab.processing.noise import NoiseLevel

_MAX_MARKED_SHARE, _MAX_LEAKED_SHARE = 0.05, 0.01
# Smoothing takes up to this factor from the variance of the decoys, and none from that of the mean.
_SMOOTHING_LOSS = 1.5
_TO_EXCESS = TO_EXCESS.astype(np.float32)
_ROUNDING = 1e-6
# Bilinear colours share their noise. The variance of a mean of R, G or B is this many times what it seems from the
# pixels' own scatter, and from the steps between neighbours.
_SHARED_BY_EXCESS, _SHARED_BY_NEIGHBOURS = np.array([64 / 9, 16 / 5, 64 / 9]), np.array([64 / 3, 16 / 3, 64 / 3])
_NEIGHBOURS = ((np.s_[..., 1:], np.s_[..., :-1]), (np.s_[..., 1:, :], np.s_[..., :-1, :]))


def measure_image(image: PolarImage, patches: Patches) -> Estimate:
    found = _linear_estimate(image, patches)
    return found if image.s3 is None else with_s3(found, image, patches)


def _linear_estimate(image: PolarImage, patches: Patches) -> Estimate:
    within = patches.bounds.intersection(image.bounds)
    channels = np.ascontiguousarray(np.moveaxis(image.channels[within.slices], (3, 2), (0, 1)))
    from_stokes = np.abs(np.einsum("a,cayx", _TO_EXCESS, channels)).max() <= _ROUNDING * np.abs(channels).max()
    # An export's rounding gives computed channels an excess, which says nothing of their noise.
    from_stokes |= MISFIT in image.settings or FROM_STOKES in image.settings
    found = _of_pixels(image, channels, patches, within, from_stokes)
    found = _by_its_making(image, patches, found, from_stokes)
    return found._replace(marks=found.marks | _marks_of_merging(image, patches, within))


def _marks_of_merging(image: PolarImage, patches: Patches, within: Region) -> Array:
    """(N, C). Beside something far brighter, a merged frame's dark pixels hold a leak that may outweigh the rest."""
    validity, cover = np.moveaxis(image.validity[within.slices], 2, 0), patches.shares(within)[:, None]

    def total(values: Array) -> Array:
        return np.asarray((cover * patches.cut_from(padded_to(values, within, patches.bounds))).sum(PLANE))

    marks = np.zeros((len(cover), image.colours), np.uint8)
    if (moved := validity & np.uint8(Invalid.MOVED) > 0).any():
        marks |= (total(moved) > 0) * np.uint8(Invalid.MOVED)
    if image.exposure_range > 1 and (dark := validity & np.uint8(Invalid.DARK) > 0).any():
        light = np.moveaxis(np.abs(image.channels[within.slices]).sum(2), 2, 0)
        marks |= (total(light * dark) > _MAX_LEAKED_SHARE * total(light)) * np.uint8(Invalid.DARK)
    return marks


def _by_its_making(image: PolarImage, patches: Patches, found: Estimate, from_stokes: bool) -> Estimate:
    if image.method == NO_METHOD:
        return found

    if binning_of(image) > 1:
        return _with_removed_noise(image, with_errors_of_blocks(found, image, patches), _sensor_cells(image, found))

    # Demosaiced pixels share their noise and their false polarization. Both show in the mosaic that they make.
    origin = image.frame_metadata
    keeps_samples = image.method in METHODS.where(lambda method: image.colours in method.keeps_samples_for)
    has_samples = origin is not None and keeps_samples and not (from_stokes or image.denoised)
    remade = _of_mosaic(image, patches, has_samples)
    if has_samples:
        is_raw = origin is not None and origin.calibration is None
        return remade if is_raw else remade._replace(marks=remade.marks | found.marks & Invalid.CUT_OFF)
    allowance = remade.allowance + outer(found.stokes - remade.stokes)
    found = found._replace(
        covariance=remade.covariance, freedom=remade.freedom, marks=found.marks | remade.marks, allowance=allowance
    )
    return _with_removed_noise(image, found, remade.cells)


def _sensor_cells(image: PolarImage, found: Estimate) -> Array:
    shares = np.array([1 / 4, 1 / 2, 1 / 4]) if image.colours == 3 else 1
    return np.asarray(found.cells * binning_of(image) ** 2 / 4 * shares)


def _with_removed_noise(image: PolarImage, found: Estimate, cells: Array) -> Estimate:
    covariance = _SMOOTHING_LOSS * found.covariance
    noise = image.settings.get("noise")
    if isinstance(noise, dict):
        angles = np.maximum(found.stokes @ np.linalg.pinv(TO_STOKES).T, 0)
        variances = NoiseLevel(noise.get("shot", 0), noise.get("dark", 0)).merged_variance(
            angles, image.exposure_ratios
        )
        covariance = covariance + covariance_of_angles(ratio(variances, cells[..., None]))
    return found._replace(covariance=covariance)


def _of_pixels(image: PolarImage, channels: Array, patches: Patches, within: Region, from_stokes: bool) -> Estimate:
    """As if every pixel had been measured at all four angles. `channels` is (C, 4, rows, columns)."""
    validity = np.moveaxis(image.validity[within.slices], 2, 0)
    clipped, defective = (validity & np.uint8(bit) > 0 for bit in (Invalid.CLIPPED, Invalid.DEFECTIVE))
    lifts = None if from_stokes else lift_by_cutting([plane for colour in channels for plane in colour], 1)
    lift = None if lifts is None else np.reshape(lifts, channels.shape)
    samples = Samples(
        channels, validity & np.uint8(Invalid.CUT_OFF) == 0, clipped, defective, lift, step_of(channels), 1
    )
    samples = samples.padded(within, patches.bounds).each(patches.cut_from)
    cover = patches.shares(within)[:, None]

    used = cover * ~(samples.clipped | samples.defective)
    pixels = used.sum(PLANE, dtype=np.float64)
    weights = normalized(used)[:, :, None]
    means = ratio((used[:, :, None] * samples.values).sum(PLANE, dtype=np.float64), pixels[..., None])
    deviations = samples.values - means.astype(np.float32)[..., None, None]
    covariance, freedom = _by_neighbours(deviations, weights) if from_stokes else _by_excess(deviations, weights, means)
    if image.settings.get(BAYER_PLANES) and image.colours == 3:
        # Blocks share noise only along their rims.
        shared = (_SHARED_BY_NEIGHBOURS if from_stokes else _SHARED_BY_EXCESS) ** (1 / binning_of(image))
        covariance = covariance * shared[:, None, None]
        freedom = np.floor(freedom / 4)
    # Light that changed between the four exposures leaves an excess in the means. Any of the four may be at fault.
    flicker = unexplained(means @ TO_EXCESS, 4 * covariance[..., 0, 0], _ROUNDING * means.sum(-1))
    misfit = image.settings.get(MISFIT)
    unfitted = unexplained(misfit * means @ TO_STOKES[0], np.zeros(1)) if isinstance(misfit, float) else 0
    allowance = (flicker + unfitted)[..., None, None] * np.diag([1 / 4, 1, 1])

    def share(marked: Array) -> Array:
        return ratio((cover * marked).sum(PLANE), cover.sum(PLANE))

    marks = (share(samples.clipped) > 0) * Invalid.CLIPPED
    marks |= (share(samples.defective) > _MAX_MARKED_SHARE) * Invalid.DEFECTIVE
    marks |= (share(~samples.present) > _MAX_MARKED_SHARE) * Invalid.CUT_OFF
    found = Estimate(
        np.where(pixels[..., None] > 0, means @ TO_STOKES.T, np.nan),
        np.where(freedom[..., None, None] > 0, covariance, np.nan),
        freedom,
        np.rint(pixels).astype(int),
        np.ceil((cover * samples.clipped).sum(PLANE)).astype(int),
        marks,
        allowance,
        ratio(means @ TO_EXCESS, means @ TO_STOKES[0]) * (flicker > 0),
    )
    mean_lift = np.zeros_like(means) if samples.lift is None else (weights * samples.lift).sum(PLANE)
    return with_errors_of_levels(found, (weights * deviations**2).sum(PLANE), mean_lift, samples.step, 1)


def _by_excess(deviations: Array, weights: Array, means: Array) -> tuple[Array, Array]:
    """The excess holds the noise of all four angles, and nothing of the scene."""
    freedom = np.maximum(np.round(ratio(np.ones(1), (weights**2).sum((2, 3, 4))), 3) - 1, 0)
    excess = np.einsum("a,ncayx->ncyx", _TO_EXCESS, deviations)
    total = ratio((weights[:, :, 0] * excess**2).sum(PLANE), freedom)
    roughness = sum(
        ((deviations[after] - deviations[before]) ** 2 * weights[after] * weights[before]).sum(PLANE)
        for after, before in _NEIGHBOURS
    )
    # Within a crossed pair, the brighter sample is the noisier, by no more than shot noise would make it.
    shot = _contrast(np.maximum(means, 0))
    variances = (
        total[..., None] / 4 * (1 + np.clip(_contrast(np.asarray(roughness)), np.minimum(shot, 0), np.maximum(shot, 0)))
    )
    return covariance_of_angles(variances), freedom


def _by_neighbours(deviations: Array, weights: Array) -> tuple[Array, Array]:
    """Stokes values have no excess, so texture counts as noise."""
    stokes, used = np.einsum("sa,ncayx->ncsyx", TO_STOKES, deviations), weights > 0
    scatter, pairs = np.zeros((*stokes.shape[:3], 3)), np.zeros(stokes.shape[:2])
    for after, before in _NEIGHBOURS:
        paired = used[after] & used[before]
        steps = (stokes[after] - stokes[before]) * paired
        scatter += np.einsum("ncsyx,nctyx->ncst", steps, steps)
        pairs += paired.sum((2, 3, 4))
    return scatter * ratio((weights**2).sum((2, 3, 4)), 2 * pairs)[..., None, None], np.ceil(pairs / 2)


def _contrast(by_angle: Array) -> Array:
    crossed = np.roll(by_angle, 2, -1)
    return ratio(by_angle - crossed, by_angle + crossed)


def _of_mosaic(image: PolarImage, patches: Patches, has_samples: bool) -> Estimate:
    origin, whole = image.frame_metadata, image.bounds
    layout = Layout.parse(origin.layout).cropped(image.region.x, image.region.y) if origin else None
    if layout is None or layout.colours != image.colours or not layout.is_polarized:
        layout = SONY_LAYOUTS[image.colours]
    patches = patches.aligned(layout, margin_px(layout))
    within = patches.bounds.grown(2 * layout.period).intersection(whole)
    values = layout.cropped(within.x, within.y).mosaic(image.channels[within.slices])
    frame = RawFrame(values, layout.cropped(within.x, within.y), 1.0)
    if origin and has_samples:
        codes = values * (origin.white_level - origin.black_level) + origin.black_level
        codes = np.where(np.abs(codes - np.rint(codes)) < 2e-5 * origin.white_level, np.rint(codes), codes)
        frame = replace(frame, pixels=codes, white_level=origin.white_level, black_level=origin.black_level)

    # The mask also marks all within reach of a clipped sample. Where the samples are kept, that one is still white.
    clipped = np.asarray((image.validity[within.slices] & np.uint8(Invalid.CLIPPED)).any(2))
    if has_samples:
        clipped &= values >= CLIPPED_FRACTION - 1e-4
    samples = samples_of(frame, patches.bounds.relative_to(within), clipped).each(patches.cut_from)
    return measure_mosaic(samples, patches.shares(whole), layout.cropped(patches.bounds.x, patches.bounds.y))
