"""Free space by the band-limited angular spectrum (Matsushima and Shimobaba, 2009), and thin lenses."""

from collections.abc import Sequence

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.metaoptics.optics.backend import (
    Tensor,
    constant,
    fft_for,
    like,
    phasors,
)


def transfer_function(grid_px: int, pitch_um: float, wavelengths_um: Sequence[float], distance_um: Tensor) -> Tensor:
    """(wavelengths, 1, grid, grid), in the FFT's order, without the phase that all plane waves share."""
    rad_per_um, reach_um = constant(distance_um, _plane_waves, grid_px, pitch_um, tuple(wavelengths_um))
    return phasors(rad_per_um * distance_um) * (abs(distance_um) <= reach_um)


def _plane_waves(grid_px: int, pitch_um: float, wavelengths_um: tuple[float, ...]) -> Array:
    """Each wave's rate of phase, and how far it goes before it would leave the window and wrap around."""
    per_um = np.abs(np.fft.fftfreq(grid_px, pitch_um))
    inverse_um = 1 / np.reshape(wavelengths_um, (-1, 1, 1, 1))
    axial_squared = inverse_um**2 - per_um[:, None] ** 2 - per_um**2
    rad_per_um = 2 * np.pi * (np.sqrt(np.maximum(axial_squared, 0)) - inverse_um)
    steepest = np.maximum(np.maximum(per_um[:, None], per_um), 1e-30)
    reach_um = grid_px * pitch_um / 2 * np.sqrt(np.maximum((inverse_um / steepest) ** 2 - 1, 0))
    return np.stack([rad_per_um, np.where(axial_squared > 0, reach_um, -1)])


def propagate(field: Tensor, transfer: Tensor) -> Tensor:
    fft = fft_for(field)
    return fft.ifft2(fft.fft2(field) * like(transfer, field))


def radii_squared_um2(grid_px: int, pitch_um: float) -> Array:
    positions_um = (np.arange(grid_px) - (grid_px - 1) / 2) * pitch_um
    return np.asarray(positions_um[:, None] ** 2 + positions_um**2)


def lens_phase_rad(radius_squared_um2: Tensor, wavelength_um: float, focal_um: Tensor) -> Tensor:
    return -2 * np.pi / wavelength_um * ((radius_squared_um2 + focal_um**2) ** 0.5 - focal_um)
