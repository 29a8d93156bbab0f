"""The 4f system: scene, lens, mask in the Fourier plane, lens, sensor. Images are returned upright."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from polarlab.processing.metaoptics.metalens import Metalens
from polarlab.processing.metaoptics.optics.backend import (
    Tensor,
    as_complex64,
    centred,
    constant,
    fft_for,
    like,
    namespace,
    phasors,
)
from polarlab.processing.metaoptics.optics.jones import Gauge, apply_jones, field_of, intensity_of, stokes_responses
from polarlab.processing.metaoptics.optics.propagation import (
    lens_phase_rad,
    propagate,
    radii_squared_um2,
    transfer_function,
)
from polarlab.processing.metaoptics.optics.sampling import Sampling

Coherence = Literal["coherent", "incoherent"]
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

    @property
    def sensor_shape(self) -> tuple[int, int]:
        return self.sampling.sensor_px, self.sampling.sensor_px

    @property
    def surround_px(self) -> int:
        return surround_px(self.sampling.sensor_px)

    def image(self, stokes: Tensor, light: Coherence, gauge: Gauge = "ex-real") -> Tensor:
        """The noise-free (batch, sensor, sensor) intensity.

        A smaller scene lies in the middle of a dark field. A larger one lights the surround, up to `surround_px`.
        """
        side = self.sampling.sensor_px
        lit = min(max(stokes.shape[-1], side), side + 2 * surround_px(side))
        if light == "coherent":
            field = centred(field_of(stokes, gauge), lit)
            return intensity_of(self.by_angular_spectrum(field) if self.metalenses else self.by_fft(field))
        fft = fft_for(stokes)
        spectrum = fft.rfft2(centred(stokes, lit), (2 * side,) * 2) * like(self._stokes_transfer, stokes)
        return centred(fft.irfft2(spectrum.sum((1, 2)))[..., :lit, :lit], side)

    def periodic_image(self, tiles: Tensor, light: Coherence, gauge: Gauge = "ex-real") -> Tensor:
        """Through ideal lenses, of a scene that repeats a tile. It needs no padding, so it is quick to train on."""
        fft = fft_for(tiles)
        small = replace(self, sampling=replace(self.sampling, sensor_px=tiles.shape[-1] // 2), metalenses=None)
        if light == "incoherent":
            return fft.irfft2((fft.rfft2(tiles) * small._stokes_transfer).sum((1, 2)))
        field = field_of(tiles, gauge)
        if self.mask is not None:
            field = fft.ifft2(apply_jones(small._jones_transfer, fft.fft2(field)))
        return intensity_of(field)

    def by_angular_spectrum(self, field: Tensor, out_px: int | None = None) -> Tensor:
        """The field at the sensor, through all four stretches of free space."""
        xp = namespace(field)
        transfers, lenses = self._transfers, [like(lens, field) for lens in self._lenses]
        field = propagate(lenses[0] * propagate(centred(field, self.sampling.grid_px), transfers[0]), transfers[0])
        if self.mask is not None:
            at_mask = apply_jones(like(self._mask_by_pixel, field), centred(field, self.sampling.mask_px))
            field = centred(at_mask, self.sampling.grid_px)
        field = propagate(lenses[1] * propagate(field, transfers[1]), transfers[1])
        return xp.flip(centred(field, out_px or self.sampling.sensor_px), axis=(-2, -1))

    def by_fft(self, field: Tensor) -> Tensor:
        """The same for ideal lenses, up to a common phase: the mask multiplies the scene's spectrum."""
        side, lit = self.sampling.sensor_px, field.shape[-1]
        if self.mask is None:
            return centred(field, side)
        fft = fft_for(field)
        transfer, seen = like(self._jones_transfer, field), slice((lit - side) // 2, (lit + side) // 2)
        if not isinstance(field, np.ndarray):
            return fft.ifft2(apply_jones(transfer, fft.fft2(field, (2 * side,) * 2)))[..., seen, seen]

        def filtered(rows: Tensor, jones: Tensor) -> Tensor:
            return fft.ifft(apply_jones(jones, fft.fft(rows, 2 * side, -1)), None, -1)[..., seen]

        # One axis at a time skips the rows that hold only padding, and those that are cropped away.
        rows = fft.fft(field, 2 * side, -2)
        # Strips stay in the processor's cache, where the whole spectrum would not.
        imaged = np.empty((*rows.shape[:-1], side), np.result_type(rows, transfer))
        for first in range(0, 2 * side, _STRIP_ROWS):
            strip = np.s_[..., first : first + _STRIP_ROWS, :]
            imaged[strip] = filtered(rows[strip], transfer[strip])
        return fft.ifft(imaged, None, -2, overwrite_x=True)[..., seen, :]

    @cached_property
    def point_spread(self) -> Tensor:
        """The image of each Stokes component of a point at index `sensor_px`, as (wavelengths, 4, 2·sensor, 2·sensor).

        With metalenses, it is that of the middle of the field, and incoherent images assume it everywhere.
        """
        side, count = self.sampling.sensor_px, len(self.wavelengths_um)
        if self.mask is not None and not self.metalenses:
            spread = self._cell_spread[:, None, None]
            return stokes_responses(spread @ self.mask @ spread.swapaxes(-1, -2))
        xp = namespace(self.distances_um)
        fields = constant(self.distances_um, _points, count, side)
        if self.metalenses:
            fields = self.by_angular_spectrum(fields, 2 * side)
        return stokes_responses(xp.moveaxis(fields, 0, 2))

    @cached_property
    def _cell_spread(self) -> Tensor:
        """(wavelengths, 2·sensor, cells): along one axis, the exact response to the band that each cell passes."""
        assert self.mask is not None
        xp = namespace(self.mask)
        sampling, cells = self.sampling, self.mask.shape[-1]
        scaled = constant(self.mask, _cell_edges, sampling, cells, tuple(self.wavelengths_um))
        edges_per_px = (scaled / self.distances_um[0]).clip(-0.5, 0.5)
        low, high = edges_per_px[..., :-1], edges_per_px[..., 1:]
        width, middle = high - low, (high + low) / 2
        offsets_px = constant(self.mask, np.arange, -1.0 * sampling.sensor_px, sampling.sensor_px)[:, None]
        return as_complex64(width * xp.sinc(width * offsets_px) * xp.exp(2j * np.pi * middle * offsets_px))

    @cached_property
    def _jones_transfer(self) -> Tensor:
        fft = fft_for(self.mask)
        spread = fft.fft(fft.ifftshift(self._cell_spread, axes=1), None, 1)[:, None, None]
        return spread @ self.mask @ spread.swapaxes(-1, -2)

    @cached_property
    def _stokes_transfer(self) -> Tensor:
        fft = fft_for(self.point_spread)
        return fft.rfft2(fft.ifftshift(self.point_spread, axes=(-2, -1)))

    @cached_property
    def _transfers(self) -> list[Tensor]:
        grid_px, pitch_um = self.sampling.grid_px, self.sampling.pitch_um
        return [transfer_function(grid_px, pitch_um, self.wavelengths_um, self.distances_um[i]) for i in (0, 1)]

    @cached_property
    def _lenses(self) -> list[Tensor]:
        grid_px, pitch_um = self.sampling.grid_px, self.sampling.pitch_um
        if self.metalenses:
            return [lens.transmission(grid_px, pitch_um) for lens in self.metalenses]
        xp = namespace(self.distances_um)
        radii = constant(self.distances_um, radii_squared_um2, grid_px, pitch_um)
        phases = xp.stack([lens_phase_rad(radii, each, self.distances_um[0]) for each in self.wavelengths_um])
        return [phasors(phases)[:, None]] * 2

    @cached_property
    def _mask_by_pixel(self) -> Tensor:
        assert self.mask is not None
        xp = namespace(self.mask)
        cell = constant(self.mask, _cell_of_pixel, self.sampling.mask_px, self.mask.shape[-1])
        return xp.take(xp.take(self.mask, cell, axis=-2), cell, axis=-1)


def surround_px(sensor_px: int) -> int:
    """How far a lit surround reaches past each edge. Light from farther out would wrap around the simulation."""
    return sensor_px // 4


def _points(colours: int, side: int) -> Tensor:
    """The fields of a point polarized along x, and of one along y."""
    points = np.zeros((2, colours, 2, 2 * side, 2 * side), np.complex64)
    points[0, :, 0, side, side] = points[1, :, 1, side, side] = 1
    return points


def _cell_edges(sampling: Sampling, cells: int, wavelengths_um: tuple[float, ...]) -> Tensor:
    """(wavelengths, 1, cells + 1): divided by the focal length, they are in cycles a pixel."""
    edges_um = (np.arange(cells + 1) / cells - 0.5) * sampling.mask_px * sampling.pitch_um
    return edges_um * sampling.pitch_um / np.reshape(wavelengths_um, (-1, 1, 1))


def _cell_of_pixel(pixels: int, cells: int) -> Tensor:
    return (2 * np.arange(pixels) + 1) * cells // (2 * pixels)


def with_noise(image: Tensor, standard_normal: Tensor, read_noise: float, full_well_e: float) -> Tensor:
    """Shot and read noise, where an intensity of 1 frees `full_well_e` electrons and `read_noise` is in that unit."""
    xp = namespace(image)
    return image + standard_normal * xp.sqrt(image.clip(min=0) / full_well_e + (read_noise**2 + 1e-12))
