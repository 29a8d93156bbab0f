"""A metalens: pillars laid out by phase level at the lattice period, seen at the coarser pitch of the simulation."""

from dataclasses import dataclass

import numpy as np

from polarlab.processing.metaoptics.optics.backend import Tensor, as_complex64, constant, namespace, phasors
from polarlab.processing.metaoptics.optics.propagation import lens_phase_rad, radii_squared_um2

CORRECTION_TERMS = 3


@dataclass(frozen=True, eq=False)
class Metalens:
    """Each lattice site holds the unrotated pillar of the level k whose phase, 2πk / levels, is nearest its own."""

    a_um: Tensor
    b_um: Tensor
    """(levels,): the sides along x and y."""
    t_a: Tensor
    t_b: Tensor
    """(wavelengths, levels)"""
    correction_rad: Tensor
    """Added to the ideal phase, as multiples of (r / half width)², to the fourth, and to the sixth power."""
    focal_um: float
    wavelength_um: float
    """Where the ideal phase focuses at `focal_um`."""
    width_um: float
    """The side of the square aperture."""

    def phase_rad(self, radius_squared_um2: Tensor) -> Tensor:
        relative = radius_squared_um2 / (self.width_um / 2) ** 2
        ideal = lens_phase_rad(radius_squared_um2, self.wavelength_um, self.focal_um)
        return ideal + sum(self.correction_rad[k] * relative ** (k + 1) for k in range(CORRECTION_TERMS))

    def transmission(self, grid_px: int, pitch_um: float) -> Tensor:
        """(wavelengths, 2, grid, grid): for x and y polarization.

        The levels repeat with the phase φ, so the lens is a sum of diffraction orders exp(imφ). Order 1 focuses and
        order 0 passes straight on. The others count as lost, since this pitch would alias them into the image. They
        are faint at the design wavelength; at other wavelengths they are not, and this is only a rough model.
        """
        xp = namespace(self.t_a)
        levels = xp.stack([self.t_a, self.t_b], 1)
        focusing = (levels * constant(levels, _first_order, levels.shape[-1])).mean(-1)
        wave = phasors(self.phase_rad(constant(levels, radii_squared_um2, grid_px, pitch_um)))
        return levels.mean(-1)[..., None, None] + focusing[..., None, None] * wave


def _first_order(levels: int) -> Tensor:
    return as_complex64(np.exp(-2j * np.pi * np.arange(levels) / levels))
