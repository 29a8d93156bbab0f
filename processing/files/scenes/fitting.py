"""One image from whole images at any three or more angles, by least squares."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from polarlab.processing.checks.malus import analyser_matrix, determines_stokes, unexplained_basis
from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import CLIPPED_FRACTION
from polarlab.processing.core.words import in_words
from polarlab.processing.images.cut_off import lift_by_cutting
from polarlab.processing.images.image import BAYER_PLANES, MISFIT, PolarImage
from polarlab.processing.images.validity import DARK_CELL_SUM, Invalid, is_cut_off

_MAX_NOISE_GAIN = 10.0
_BLOCKS_ACROSS = 8
# An angle that the others hardly check cannot be the cause of a misfit.
_MIN_CHECKED = 0.2
_TENT = np.outer([1, 2, 1], [1, 2, 1]).astype(np.float32) / 4
_PLUS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]], np.float32) / 4


def angles_in_words(angles_deg: Sequence[float]) -> str:
    words = [f"{angle:g}°" for angle in angles_deg]
    return in_words(words, "and") if len(words) <= 8 else f"{len(words)} angles from {words[0]} to {words[-1]}"


def are_usual(angles_deg: Sequence[float]) -> bool:
    return sorted(angle % 180 for angle in angles_deg) == list(ANGLES_DEG)


def noise_gain(angles_deg: Sequence[float]) -> float:
    """The noise of S1 and S2 in their worst direction, against that of the usual four angles."""
    if not determines_stokes(angles_deg):
        return np.inf
    return float(np.linalg.norm(np.linalg.pinv(analyser_matrix(angles_deg))[1:], 2) / np.sqrt(2))


def fitted_image(
    planes: Floats, angles_deg: Sequence[float], bayer: str | None, settings: dict[str, object], *, simulated: bool
) -> PolarImage:
    """From (H, W, A, C) light with white at 1. The usual four angles stay as they were measured."""
    is_usual = are_usual(angles_deg)
    if is_usual and (order := np.argsort(np.mod(angles_deg, 180)).tolist()) != sorted(order):
        planes, angles_deg = planes[:, :, order], ANGLES_DEG
    if is_usual and not bayer:
        return PolarImage.from_channels(planes, settings=settings, simulated=simulated)
    if (gain := noise_gain(angles_deg)) > _MAX_NOISE_GAIN:
        raise InputError(
            f"{angles_in_words(angles_deg)} lie too close together to tell polarization. Spread them over a half turn."
        )
    weights = np.linalg.pinv(analyser_matrix(angles_deg)).astype(np.float32)
    clipped = _in_colour((planes.max(2) >= CLIPPED_FRACTION).astype(np.float32), bayer) > 0
    bias = _in_colour(_cut_off_bias(planes, np.hypot(*weights[1:]), 2 if bayer else 1), bayer)
    settings = settings | ({BAYER_PLANES: bayer} if bayer else {})
    if is_usual:
        channels = np.stack([_in_colour(planes[:, :, index], bayer) for index in range(len(ANGLES_DEG))], 2)
        image = PolarImage.from_channels(channels, settings=settings, simulated=simulated)
    else:
        s0, s1, s2 = (_in_colour(np.einsum("a,yxac->yxc", row, planes), bayer) for row in weights)
        settings |= {MISFIT: round(_error_of_misfit(planes, angles_deg), 6)}
        image = PolarImage.from_stokes(s0, s1, s2, settings=settings, simulated=simulated)
    marks: Bytes = image.validity | clipped * np.uint8(Invalid.CLIPPED)
    marks |= (image.s0 < gain * DARK_CELL_SUM / 2) * np.uint8(Invalid.DARK)
    marks |= is_cut_off(bias, image.s0) * np.uint8(Invalid.CUT_OFF)
    return replace(image, known_validity=marks)


def misfit_of(planes: Floats, angles_deg: Sequence[float]) -> float:
    """What no light gives, as a share of S0: for the usual angles, I0 + I90 - I45 - I135."""
    residuals = _residuals(planes, angles_deg)
    return float(np.median(2 * np.sqrt(np.mean(residuals**2, 1)))) if residuals.size else 0.0


def _residuals(planes: Floats, angles_deg: Sequence[float]) -> Array:
    """(blocks, K) shares of S0. Large blocks pass over noise and shifts, and dark and clipped ones are left out."""
    step = max(min(planes.shape[:2]) // 256, 1)
    part = planes[::step, ::step]
    sums, peaks, counts = part.mean(3, dtype=np.float64), part.max((2, 3)), np.ones((*part.shape[:2], 1))
    for axis, size in enumerate(part.shape[:2]):
        across = min(_BLOCKS_ACROSS, size)
        starts = np.arange(across) * size // across
        sums, counts = np.add.reduceat(sums, starts, axis), np.add.reduceat(counts, starts, axis)
        peaks = np.maximum.reduceat(peaks, starts, axis)
    means = (sums / counts)[peaks < CLIPPED_FRACTION]
    s0 = means @ np.linalg.pinv(analyser_matrix(angles_deg))[0]
    lit = s0 >= DARK_CELL_SUM / 2
    return np.asarray(means[lit] @ unexplained_basis(angles_deg) / s0[lit, None])


def _error_of_misfit(planes: Floats, angles_deg: Sequence[float]) -> float:
    """How far S1 and S2 are off, as a share of S0, if the light changed for one image and so left the misfit."""
    residuals = _residuals(planes, angles_deg)
    if not residuals.size:
        return 0.0
    checked = np.linalg.norm(unexplained_basis(angles_deg), axis=1)
    effects = np.hypot(*np.linalg.pinv(analyser_matrix(angles_deg))[1:])
    worst = (effects / np.where(checked > _MIN_CHECKED, checked, np.inf)).max()
    return float(worst * np.linalg.norm(np.median(residuals, 0)))


def _cut_off_bias(planes: Floats, weights: Array, period: int) -> Floats:
    """(H, W, C): the most that samples which were cut off at zero add to S1 and S2."""
    bias = np.zeros_like(planes[:, :, 0])
    for y, x, angle, colour in np.ndindex(period, period, *planes.shape[2:]):
        if lifts := lift_by_cutting([np.ascontiguousarray(planes[y::period, x::period, angle, colour])], 1):
            bias[y::period, x::period, colour] += weights[angle] * lifts[0]
    return bias


def _in_colour(plane: Floats, bayer: str | None) -> Floats:
    """Bilinear colours of an (H, W, 1) Bayer image. All angles get the same weights, so edges gain no polarization."""
    if not bayer:
        return plane
    sampled = np.zeros((3, *plane.shape[:2]), np.float32)
    for (y, x), letter in zip(np.ndindex(2, 2), bayer, strict=True):
        sampled["RGB".index(letter), y::2, x::2] = plane[y::2, x::2, 0]
    # OpenCV's default border mirrors about the last pixel, which keeps the pattern's phase.
    filled = [cv2.filter2D(each, -1, kernel) for each, kernel in zip(sampled, (_TENT, _PLUS, _TENT), strict=True)]
    return np.asarray(np.stack(filled, 2), np.float32)
