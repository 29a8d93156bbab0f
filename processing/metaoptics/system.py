"""The 4f system: scene, lens, mask in the Fourier plane, lens, sensor. Images are returned upright."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from polarlab.processing.metaoptics.backend import Tensor, centred, functions_for, like, single
from polarlab.processing.metaoptics.jones import Gauge, apply_jones, field_of, intensity_of, stokes_responses
from polarlab.processing.metaoptics.metalens import Metalens
from polarlab.processing.metaoptics.propagation import lens_phase_rad, propagate, radii_squared_um2, transfer_function
from polarlab.processing.metaoptics.sampling import Sampling

Light = Literal["coherent", "incoherent"]
"""The paper's coherent, fully polarized field, or the incoherent, partly polarized light of ordinary scenes."""

_STRIP_ROWS = 64


@dataclass(frozen=True, eq=False)
class System:
    """What does not depend on the scene is worked out once. Light that the optics lose stays lost."""

    sampling: Sampling
    wavelengths_um: tuple[float, ...]
    distances_um: Tensor
    """Scene to lens to mask, and mask to lens to sensor, in float64. Refractive lenses focus at the first."""
    mask: Tensor | None = None
    """The Jones matrices of square cells that fill `sampling.mask_px`. All around them is opaque."""
    metalenses: tuple[Metalens, Metalens] | None = None
    """In place of ideal refractive lenses."""

    def image(self, stokes: Tensor, light: Light, gauge: Gauge = "ex-real") -> Tensor:
        """The noise-free (batch, sensor, sensor) intensity. A smaller scene lies in the middle of a dark field."""
        side = self.sampling.sensor_px
        if light == "coherent":
            field = centred(field_of(stokes, gauge), side)
            return intensity_of(self.by_angular_spectrum(field) if self.metalenses else self.by_fft(field))
        _, fft = functions_for(stokes)
        spectrum = fft.rfft2(centred(stokes, side), (2 * side,) * 2) * like(self._stokes_transfer, stokes)
        return fft.irfft2(spectrum.sum((1, 2)))[..., :side, :side]

    def by_angular_spectrum(self, field: Tensor, out_px: int | None = None) -> Tensor:
        """The field at the sensor, through all four stretches of free space."""
        xp, _ = functions_for(field)
        transfers, lenses = self._transfers, [like(lens, field) for lens in self._lenses]
        field = propagate(lenses[0] * propagate(centred(field, self.sampling.grid_px), transfers[0]), transfers[0])
        if self.mask is not None:
            at_mask = apply_jones(like(self._mask_by_pixel, field), centred(field, self.sampling.mask_px))
            field = centred(at_mask, self.sampling.grid_px)
        field = propagate(lenses[1] * propagate(field, transfers[1]), transfers[1])
        return xp.flip(centred(field, out_px or self.sampling.sensor_px), (-2, -1))

    def by_fft(self, field: Tensor) -> Tensor:
        """The same for ideal lenses, up to a common phase: the mask multiplies the scene's spectrum."""
        if self.mask is None:
            return field
        xp, fft = functions_for(field)
        side, transfer = self.sampling.sensor_px, like(self._jones_transfer, field)

        def filtered(rows: Tensor, jones: Tensor) -> Tensor:
            return fft.ifft(apply_jones(jones, fft.fft(rows, 2 * side, -1)), None, -1)[..., :side]

        # One axis at a time skips the rows that hold only padding, and those that are cropped away.
        rows = fft.fft(field, 2 * side, -2)
        if xp is not np:
            return fft.ifft(filtered(rows, transfer), None, -2)[..., :side, :]
        # Strips stay in the processor's cache, where the whole spectrum would not.
        rows = rows.astype(np.result_type(rows, transfer), copy=False)
        for first in range(0, 2 * side, _STRIP_ROWS):
            strip = np.s_[..., first : first + _STRIP_ROWS, :]
            rows[strip] = filtered(rows[strip], transfer[strip])
        return fft.ifft(rows, None, -2, overwrite_x=True)[..., :side, :]

    @cached_property
    def point_spread(self) -> Tensor:
        """The image of each Stokes component of a point at index `sensor_px`, as (wavelengths, 4, 2·sensor, 2·sensor).

        With metalenses, it is that of the middle of the field, and incoherent images assume it everywhere.
        """
        side, count = self.sampling.sensor_px, len(self.wavelengths_um)
        if self.mask is not None and not self.metalenses:
            spread = self._cell_spread[:, None, None]
            return stokes_responses(spread @ self.mask @ spread.swapaxes(-1, -2))
        xp, _ = functions_for(self.distances_um)
        points = np.zeros((2, count, 2, 2 * side, 2 * side), np.complex64)
        points[0, :, 0, side, side] = points[1, :, 1, side, side] = 1
        fields = like(points, self.distances_um)
        if self.metalenses:
            fields = self.by_angular_spectrum(fields, 2 * side)
        return stokes_responses(xp.moveaxis(fields, 0, 2))

    @cached_property
    def _cell_spread(self) -> Tensor:
        """(wavelengths, 2·sensor, cells): along one axis, the exact response to the band that each cell passes."""
        assert self.mask is not None
        xp, _ = functions_for(self.mask)
        sampling, cells = self.sampling, self.mask.shape[-1]
        edges_um = (np.arange(cells + 1) / cells - 0.5) * sampling.mask_px * sampling.pitch_um
        scaled = like(edges_um * sampling.pitch_um / np.reshape(self.wavelengths_um, (-1, 1, 1)), self.mask)
        edges_per_px = xp.clip(scaled / self.distances_um[0], -0.5, 0.5)
        width, middle = (
            edges_per_px[..., 1:] - edges_per_px[..., :-1],
            (edges_per_px[..., 1:] + edges_per_px[..., :-1]) / 2,
        )
        offsets_px = like(np.arange(-sampling.sensor_px, sampling.sensor_px, dtype=float)[:, None], self.mask)
        return single(width * xp.sinc(width * offsets_px) * xp.exp(2j * np.pi * middle * offsets_px))

    @cached_property
    def _jones_transfer(self) -> Tensor:
        _, fft = functions_for(self.mask)
        spread = fft.fft(fft.ifftshift(self._cell_spread, 1), None, 1)[:, None, None]
        return spread @ self.mask @ spread.swapaxes(-1, -2)

    @cached_property
    def _stokes_transfer(self) -> Tensor:
        _, fft = functions_for(self.point_spread)
        return fft.rfft2(fft.ifftshift(self.point_spread, (-2, -1)))

    @cached_property
    def _transfers(self) -> list[Tensor]:
        grid_px, pitch_um = self.sampling.grid_px, self.sampling.pitch_um
        return [transfer_function(grid_px, pitch_um, self.wavelengths_um, self.distances_um[i]) for i in (0, 1)]

    @cached_property
    def _lenses(self) -> list[Tensor]:
        grid_px, pitch_um = self.sampling.grid_px, self.sampling.pitch_um
        if self.metalenses:
            return [lens.transmission(grid_px, pitch_um) for lens in self.metalenses]
        xp, _ = functions_for(self.distances_um)
        radii = like(radii_squared_um2(grid_px, pitch_um), self.distances_um)
        phases = xp.stack([lens_phase_rad(radii, each, self.distances_um[0]) for each in self.wavelengths_um])
        return [single(xp.exp(1j * phases))[:, None]] * 2

    @cached_property
    def _mask_by_pixel(self) -> Tensor:
        assert self.mask is not None
        pixels = self.sampling.mask_px
        cell = like((2 * np.arange(pixels) + 1) * self.mask.shape[-1] // (2 * pixels), self.mask)
        return self.mask[..., cell, :][..., cell]


def with_noise(image: Tensor, standard_normal: Tensor, read_noise: float, full_well_e: float) -> Tensor:
    """Shot and read noise, where an intensity of 1 frees `full_well_e` electrons and `read_noise` is in that unit."""
    xp, _ = functions_for(image)
    return image + standard_normal * xp.sqrt(xp.clip(image, 0, None) / full_well_e + (read_noise**2 + 1e-12))
