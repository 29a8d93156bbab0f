"""What S3, and the sweep that measured it, add to the estimate of an image's areas."""

from typing import Any, NamedTuple

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.images.image import FROM_SWEEP, MISFIT, PolarImage
from polarlab.processing.images.items import binning_of
from polarlab.processing.images.validity import Invalid
from polarlab.processing.measuring.estimate import PLANE, Estimate, ratio
from polarlab.processing.measuring.patches import Patches

_MAX_UNDETERMINED_SHARE = 0.05


class _SweepErrors(NamedTuple):
    noise: Array
    """(N, C, 4): the variances of the mean S0 to S3."""
    plate: Array
    """(C, 2): the standard errors of linear and circular polarization, as shares of themselves."""


def with_s3(found: Estimate, image: PolarImage, patches: Patches) -> Estimate:
    """S3 is the mean of the same pixels as the rest."""
    assert image.s3 is not None
    within, area = patches.bounds.intersection(image.bounds), patches.bounds

    def cut(values: Array) -> Array:
        padded = np.zeros((image.colours, area.height, area.width), values.dtype)
        padded[:, *within.relative_to(area).slices] = np.moveaxis(values[within.slices], 2, 0)
        return patches.cut_from(padded)

    s3, validity, cover = cut(image.s3), cut(image.validity), patches.shares(within)[:, None]
    used = cover * (validity & np.uint8(Invalid.CLIPPED | Invalid.DEFECTIVE) == 0)
    pixels = used.sum(PLANE, dtype=np.float64)
    mean = np.where(pixels > 0, ratio((used * s3).sum(PLANE, dtype=np.float64), pixels), np.nan)
    # The steps between neighbours hold the noise, and count texture as noise too.
    pairs = [((used[..., 1:] > 0) & (used[..., :-1] > 0), np.diff(s3, axis=-1))]
    pairs.append(((used[..., 1:, :] > 0) & (used[..., :-1, :] > 0), np.diff(s3, axis=-2)))
    steps = np.sum([(paired * step**2).sum(PLANE) for paired, step in pairs], 0)
    shrinking = ratio((used**2).sum(PLANE), pixels**2)
    scatter = ratio(steps, 2 * np.sum([paired.sum(PLANE) for paired, _ in pairs], 0)) * shrinking

    covariance, allowance = found.covariance, found.allowance
    misfit = image.settings.get(MISFIT)
    s3_allowance = (misfit * found.stokes[..., 0] / 2) ** 2 if isinstance(misfit, float) else np.zeros_like(mean)
    if sweep := _errors_of_sweep(image, found.stokes[..., 0], shrinking):
        # Neighbours share their noise, which their steps therefore understate.
        missing = np.maximum(sweep.noise[..., :3] - np.diagonal(covariance, 0, -2, -1), 0)
        covariance, scatter = covariance + missing[..., None] * np.eye(3), np.maximum(scatter, sweep.noise[..., 3])
        linear = np.hypot(found.stokes[..., 1], found.stokes[..., 2]) * sweep.plate[:, 0]
        allowance = allowance + linear[..., None, None] ** 2 * np.diag([0, 1, 1])
        s3_allowance = s3_allowance + (mean * sweep.plate[:, 1]) ** 2
    else:
        # Nothing says that S3 is surer than S1 and S2.
        scatter = np.maximum(scatter, (covariance[..., 1, 1] + covariance[..., 2, 2]) / 2)
    undetermined = ratio((cover * (validity & np.uint8(Invalid.UNDETERMINED) > 0)).sum(PLANE), cover.sum(PLANE))
    return found._replace(
        covariance=covariance,
        allowance=allowance,
        marks=found.marks | (undetermined > _MAX_UNDETERMINED_SHARE) * Invalid.UNDETERMINED,
        circular=np.stack([mean, scatter + 0 * covariance[..., 0, 0], s3_allowance], -1),
    )


def _errors_of_sweep(image: PolarImage, s0: Array, shrinking: Array) -> _SweepErrors | None:
    sweep: Any = image.settings.get(FROM_SWEEP)
    if sweep is None:
        return None
    try:
        levels, variances = np.array(sweep["noise"], np.float64)
        gains = np.array(sweep["noise_gains"], np.float64).reshape(image.colours, 4)
        plate = np.array(sweep["plate_errors"], np.float64).reshape(image.colours, 2)
    except (KeyError, TypeError, ValueError):
        raise InputError("This image's record of its sweep is damaged. Reduce the frames again.") from None
    of_mean = np.interp(s0 / 2, levels, variances) * shrinking / binning_of(image) ** 2
    return _SweepErrors(of_mean[..., None] * gains, plate)
