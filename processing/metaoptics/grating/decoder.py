"""Stokes values from a grating's images.

At each spatial frequency a colour's four images are y = diag(h)·A·s + noise, where A is the instrument matrix, and h
holds each image's blur, smear and part of a pixel. With H = diag(h)·A, noise N and expected power P, the estimate of
least squared error is s = (Hᴴ·N⁻¹·H + P⁻¹)⁻¹·Hᴴ·N⁻¹·y. It is linear, so it follows the exposure.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.metaoptics.grating.denoising import remove_noise
from polarlab.processing.metaoptics.grating.part import SIGMAS_PER_FWHM, Grating
from polarlab.processing.metaoptics.grating.system import frequencies_per_px, overlap, pupil_transfer, shift_transfer

RINGS = 48
TYPICAL_S0 = 0.5

_MAX_FREQUENCY_PER_PX = 0.75
_MIN_VARIANCE = 1e-7
"""Stands for what the model leaves out, where a sensor has no noise."""
_MIN_POWER = 1e-7
_SPILL = 5
"""Spilt light counts as noise of this many times its share of an image."""
_POWER_MARGIN = 2
"""Expecting more power than scenes have keeps edges sharp, and leaves the noise to the step that can spare them."""


@dataclass(frozen=True, eq=False)
class GratingDecoder:
    grating: Grating
    matrices: Array
    """(wavelengths, 4 images, S0 to S3)"""
    gains: Array
    """For each colour, the images' unit over that of the noise."""
    bandwidth_nm: float
    read_noise: float
    full_well_e: float

    def decode(self, images: Floats) -> Floats:
        """(batch, wavelengths, 4, scene, scene) from (batch, rows, columns)."""
        geometry, side = self.grating.geometry, self._side
        if images.shape[1:] != geometry.sensor_shape:
            wanted, given = ("×".join(map(str, shape[::-1])) for shape in (geometry.sensor_shape, images.shape[1:]))
            raise InputError(f"This design decodes images of {wanted} pixels, not {given}. Crop them to its sensor.")
        scene_px, margin_px = geometry.scene_px, geometry.guard_px // 2
        inner = slice(margin_px, margin_px + scene_px)
        stokes = np.empty((len(images), len(self.matrices), 4, scene_px, scene_px), np.float32)
        for image, planes in zip(images, stokes, strict=True):
            for colour, corners_px in enumerate(np.round(geometry.corners_px).astype(int) - margin_px):
                windows = np.zeros((4, side, side), np.float32)
                for window, corner_px in zip(windows, corners_px, strict=True):
                    in_window, on_sensor = overlap(corner_px, scene_px + 2 * margin_px, geometry.sensor_shape)
                    window[in_window] = image[on_sensor]
                spectra = scipy.fft.rfft2(windows)
                for plane, weights in zip(planes[colour], self._filters[colour], strict=True):
                    mixed = spectra[0] * weights[0]
                    for order in (1, 2, 3):
                        mixed += spectra[order] * weights[order]
                    plane[:] = scipy.fft.irfft2(mixed, (side, side), overwrite_x=True)[inner, inner]
        return stokes

    def denoised(self, stokes: Floats, noise_share: float) -> Floats:
        """Of what `decode` gave. A frame that holds a value which is not finite is left as it is."""
        result = np.array(stokes, np.float32)
        for planes in result:
            if np.isfinite(planes).all():
                remove_noise(planes, noise_share * self._noise_variances)
        return result

    @cached_property
    def _noise_variances(self) -> Array:
        """(wavelengths, 4): what the recipe's noise leaves in each component."""
        squares = [(np.abs(weights) ** 2).mean((2, 3)) for weights in self._filters]
        return np.array([each @ self._image_variances(at) * self.gains[at] ** 2 for at, each in enumerate(squares)])

    def _image_variances(self, colour: int) -> Array:
        light = TYPICAL_S0 * np.abs(self.matrices[colour, :, 0] / self.gains[colour])
        return np.asarray(self.read_noise**2 + light / self.full_well_e + _MIN_VARIANCE)

    @property
    def _side(self) -> int:
        geometry = self.grating.geometry
        return int(2 * scipy.fft.next_fast_len((geometry.scene_px + geometry.guard_px) // 2, real=True))

    @cached_property
    def _filters(self) -> list[Array]:
        """For each colour, (4 components, 4 images, rows, columns)."""
        return [self._filter(colour) for colour in range(len(self.matrices))]

    def _filter(self, colour: int) -> Array:
        geometry, side, matrix = self.grating.geometry, self._side, self.matrices[colour] / self.gains[colour]
        down, across = frequencies_per_px(side)
        spread = self.bandwidth_nm / SIGMAS_PER_FWHM / (1000 * geometry.wavelengths_um[colour])
        transfers = pupil_transfer(self.grating, colour, side) * np.stack(
            [
                np.exp(-2 * (np.pi * spread * (down * shift_px[0] + across * shift_px[1])) ** 2)
                * shift_transfer(corner_px - np.round(corner_px), side)
                for shift_px, corner_px in zip(geometry.shifts_px[colour], geometry.corners_px[colour], strict=True)
            ]
        )
        # What smears past the gaps lands in other images, and must not be sharpened.
        spilt_px = max(SIGMAS_PER_FWHM * spread * np.abs(geometry.shifts_px[colour]).max() - geometry.guard_px - 1, 0)
        variances = self._image_variances(colour) + (_SPILL * matrix[:, 0] * spilt_px / geometry.scene_px) ** 2
        rings = np.hypot(down, across) * RINGS / _MAX_FREQUENCY_PER_PX - 0.5
        powers = np.exp([np.interp(rings, np.arange(RINGS), each) for each in np.log(self.grating.spectra)])
        normal = np.tensordot(np.abs(transfers) ** 2, matrix[:, :, None] * (matrix.T / variances).T[:, None], (0, 0))
        normal[..., range(4), range(4)] += np.moveaxis(1 / (_POWER_MARGIN * powers[[0, 1, 1, 1]]), 0, -1)
        weights = np.linalg.solve(normal, matrix.T / variances) / self.gains[colour]
        return np.ascontiguousarray(np.moveaxis(weights, (2, 3), (0, 1)) * transfers.conj(), np.complex64)


def scene_spectra(scenes: Floats) -> Array:
    """`Grating.spectra` of (scenes, wavelengths, 4, side, side), so that noise of variance 1 has a power of 1.

    No kind of polarization is expected more than another, or less than a twentieth as much as brightness.
    """
    side = scenes.shape[-1]
    # The field stop's dark surround is part of what is decoded.
    power = np.mean([(np.abs(scipy.fft.rfft2(scene, (side + 4,) * 2)) ** 2).mean(0) for scene in scenes], 0) / side**2
    rings = (np.hypot(*frequencies_per_px(side + 4)) * RINGS / _MAX_FREQUENCY_PER_PX).astype(int).ravel()
    counts = np.bincount(rings)
    found = np.flatnonzero(counts)
    brightness, polarization = (
        np.interp(np.arange(RINGS), found, np.bincount(rings, each.ravel())[found] / counts[found])
        for each in (power[0], power[1:].mean(0))
    )
    return np.asarray(np.maximum([brightness, np.maximum(polarization, brightness / 20)], _MIN_POWER))
