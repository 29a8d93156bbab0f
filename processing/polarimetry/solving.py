"""Stokes values at every pixel, from a sweep and its plate.

A sample behind its one analyser sees all four Stokes values in the course of a sweep, so it needs no demosaicing and
edges make no false polarization. Its neighbours' analysers, pooled with it, give much less noise. Each pixel takes the
pooled values as far as its own samples agree with them.
"""

from typing import NamedTuple

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.noise import IMX250
from polarlab.processing.polarimetry.misfit import Residuals
from polarlab.processing.polarimetry.plate import WavePlate
from polarlab.processing.polarimetry.sweep import PlateSweep, SamplePlane

MAX_NOISE_GAIN = 25.0
"""From a sample's noise to a Stokes value's, for each frame. Evenly spread angles behind a quarter wave give 6.5."""
_MAX_BORROWED_ERROR = 0.03


class SolvedColour(NamedTuple):
    stokes: Floats
    """(4, H, W)."""
    undetermined: Array
    """Where the angles leave a pixel to rely on neighbours that saw other light."""
    noise_gains: Array
    """For S0 to S3: the variance of a mean of n pixels is at most this times a sample's, over n."""


def require_determined(gram: Array, plate: WavePlate, analysers_deg: tuple[int, ...]) -> None:
    for colour, retardance_deg in enumerate(plate.retardance_deg):
        responses = [plate.response(colour, analyser) for analyser in analysers_deg]
        normal = np.mean([each.T @ gram @ each for each in responses], 0) / gram[0, 0]
        if np.linalg.eigvalsh(normal)[0] < MAX_NOISE_GAIN**-2:
            raise InputError(
                f"These angles with a retardance of {retardance_deg:.4g}° do not determine all four Stokes values. "
                "Use a plate near a quarter wave, at 8 or more angles spread over half a turn, such as 0, 22.5, 45."
            )


def solve_colour(sweep: PlateSweep, plate: WavePlate, colour: int, residuals: Residuals) -> SolvedColour:
    planes = [sweep.planes[index] for index in sweep.of_colour(colour)]
    responses = [plate.response(colour, plane.analyser_deg) for plane in planes]
    normals = [each.T @ sweep.gram @ each for each in responses]
    pooling = np.linalg.inv(np.sum(normals, 0))
    pooled = np.zeros((4, sweep.height, sweep.width), np.float32)
    for plane, response in zip(planes, responses, strict=True):
        pooled[:, *plane.at[:2]] += _times(pooling @ response.T, sweep.moments(plane))
    nowhere = np.zeros(pooled.shape[1:], np.bool_)
    if sweep.period == 1:
        return SolvedColour(pooled, nowhere, np.diag(pooling))

    for values in pooled:
        values[:] = _spread(values, sweep.period)
    own, disagreement, noise = np.zeros_like(pooled), np.zeros_like(pooled[0]), np.zeros_like(pooled[0])
    gains, is_whole = np.diag(pooling) * len(planes), True
    for plane, response, normal in zip(planes, responses, normals, strict=True):
        strengths, directions = np.linalg.eigh(normal)
        known = strengths > sweep.count / MAX_NOISE_GAIN**2
        whitening, near = directions[:, known] / np.sqrt(strengths[known]), pooled[:, *plane.at]
        misses = _times(whitening.T @ response.T, sweep.moments(plane)) - _times(whitening.T @ normal, near)
        own[:, *plane.at] = near + _times(whitening, misses)
        disagreement[plane.at], noise[plane.at] = np.mean(misses**2, 0), residuals.noise[plane.at]
        gains, is_whole = np.maximum(gains, np.sum(whitening**2, 1)), is_whole and bool(known.all())
    disagreement, noise = (_spread(each, sweep.period) / len(planes) for each in (disagreement, noise))
    if not residuals.freedom:
        noise = _usual_noise(disagreement, pooled[0])
    gains = gains * sweep.period**2 / len(planes)
    trust = np.clip(1 - 1.5 * noise / (disagreement + np.float32(1e-30)), 0, 1)
    for values, sharp in zip(pooled, own, strict=True):
        values += trust * (_filled(sharp, sweep, planes) - values)
    if is_whole:
        return SolvedColour(pooled, nowhere, gains)
    borne = sweep.count * (_MAX_BORROWED_ERROR / 6 * pooled[0]) ** 2
    return SolvedColour(pooled, disagreement > 4 * noise + borne, gains)


def _usual_noise(disagreement: Array, s0: Floats) -> Floats:
    """For a sweep too short to show its noise: the sensor's at its lowest gain, or less where most pixels have less."""
    usual = np.asarray(IMX250.noise_at(0).variance(np.asarray(s0 / 2, np.float32)), np.float32)
    return usual * np.float32(min(1.5 * np.median(disagreement / usual), 1))


def _times(matrix: Array, planes: Floats) -> Floats:
    return np.tensordot(matrix.astype(np.float32), planes, 1)


def _spread(mosaic: Floats, period: int) -> Floats:
    """The sum of all channels, each interpolated linearly. The border repeats whole periods."""
    taps = (1 - np.abs(np.arange(1 - period, period)) / period).astype(np.float32)
    padded = np.concatenate([mosaic[:period], mosaic, mosaic[-period:]])
    padded = np.concatenate([padded[:, :period], padded, padded[:, -period:]], 1)
    return np.asarray(cv2.sepFilter2D(padded, -1, taps, taps)[period:-period, period:-period], np.float32)


def _filled(values: Floats, sweep: PlateSweep, planes: list[SamplePlane]) -> Floats:
    """One colour at the pixels of the others. Positive weights, alike for S0 to S3, invent no polarization."""
    if sweep.layout is None or sweep.layout.colour_phase is None:
        return values
    colour, phases = planes[0].colour, sweep.layout.colour_phase
    cells = [cell for cell in np.ndindex(2, 2) if sum(cell) == colour]
    total = np.zeros_like(values)
    for cell in cells:
        known = [np.flatnonzero((np.arange(values.shape[i]) + phases[i]) // 2 % 2 == cell[i]) for i in (0, 1)]
        part = values[known[0]].take(known[1], 1)
        for axis in (1, 0):
            place = np.interp(np.arange(values.shape[axis]), known[axis], np.arange(len(known[axis])))
            before = place.astype(np.intp)
            share = np.expand_dims(place - before, 1 - axis).astype(np.float32)
            part = part.take(before, axis) * (1 - share) + part.take(before + 1, axis, mode="clip") * share
        total += part / len(cells)
    for plane in planes:
        total[plane.at] = values[plane.at]
    return total
