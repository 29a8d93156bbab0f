"""A grating as it is made, and what each of its orders does to polarized light."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from polarlab.processing.core.arrays import Array
from polarlab.processing.metaoptics.grating.geometry import GratingGeometry, Pair
from polarlab.processing.metaoptics.optics.jones import jones_of_pillars, stokes_responses
from polarlab.processing.metaoptics.optics.mask import Mask

SIGMAS_PER_FWHM = math.sqrt(8 * math.log(2))

_LINE_REACH_SIGMAS = 3.5


@dataclass(frozen=True, eq=False)
class Grating:
    """One supercell, repeated across a square pupil between two ideal lenses."""

    geometry: GratingGeometry
    mask: Mask
    """The supercell, as `geometry.cells`."""
    designed: Mask
    """What an uncalibrated decoder takes the supercell for. A width error changes only `mask`."""
    dispersion_per_nm: Array
    """(2, wavelengths, rows, columns): the slope of log t with the wavelength, along side a and along side b."""
    lattice_um: float
    pitch_um: float
    f_number: float
    spectra: Array
    """(2, rings): the power that the decoder expects in S0, and in each other component, from 0 to 0.75 cycles/px."""

    @property
    def periods_um(self) -> tuple[float, float]:
        """The supercell's height and width."""
        rows, columns = self.geometry.period_pillars
        return rows * self.lattice_um, columns * self.lattice_um

    @property
    def focal_um(self) -> float:
        """Of both lenses. It puts the images where the geometry wants them."""
        geometry = self.geometry
        return float(geometry.steps_px[0, 0] * self.pitch_um * self.periods_um[0] / geometry.wavelengths_um[0])

    @property
    def repeats(self) -> Pair:
        """How many supercells fill the pupil, down and across."""
        rows, columns = (max(round(self.focal_um / self.f_number / period_um), 1) for period_um in self.periods_um)
        return rows, columns

    @property
    def pupil_um(self) -> tuple[float, float]:
        return self.repeats[0] * self.periods_um[0], self.repeats[1] * self.periods_um[1]

    def cutoffs_per_px(self, colour: int) -> Array:
        """The finest detail that the pupil passes in ordinary light, down and across."""
        return np.divide(self.pupil_um, self.geometry.wavelengths_um[colour] * self.focal_um / self.pitch_um)

    def responses(self, mask: Mask, colour: int, orders: ArrayLike, offsets_nm: Array) -> Array:
        """(offsets, orders, 4): each order's power for S0 to S3, at wavelengths beside the middle of a line."""
        changes = np.exp(self.dispersion_per_nm[:, colour, None] * offsets_nm[:, None, None])
        values = np.stack([mask.t_a[colour], mask.t_b[colour]])[:, None] * changes
        t_a, t_b = values / np.maximum(np.abs(values), 1)
        return stokes_rows(order_jones(jones_of_pillars(t_a, t_b, mask.theta_rad), orders))

    def matrices(self, bandwidth_nm: float, mask: Mask | None = None) -> Array:
        """(wavelengths, 4 images, S0 to S3): the instrument matrices of the part, or of another `mask`."""
        offsets_nm, weights = line_samples(bandwidth_nm, 15)
        colours = range(len(self.geometry.wavelengths_um))
        rows = [self.responses(mask or self.mask, colour, self.geometry.orders, offsets_nm) for colour in colours]
        return np.asarray(np.einsum("j,wjok->wok", weights, rows))


def line_samples(bandwidth_nm: float, count: int) -> tuple[Array, Array]:
    """Even steps across a Gaussian line, in nm from its middle, and their shares of its power."""
    sigmas = np.linspace(-_LINE_REACH_SIGMAS, _LINE_REACH_SIGMAS, count) if bandwidth_nm else np.zeros(1)
    weights = np.exp(-(sigmas**2) / 2)
    return sigmas * bandwidth_nm / SIGMAS_PER_FWHM, weights / weights.sum()


def order_weights(cells: tuple[int, ...], orders: ArrayLike) -> Array:
    """(orders, rows, columns): each cell's share in each order's Fourier coefficient.

    The optics turn the image by 180°, so a phase that falls along the mask's columns moves the upright image right.
    """
    per_cell = np.asarray(orders) / cells
    turns = np.einsum("oa,ayx->oyx", per_cell, np.indices(cells) + 0.5)
    return np.asarray(np.sinc(per_cell).prod(1)[:, None, None] * np.exp(2j * np.pi * turns) / math.prod(cells))


def order_jones(jones: Array, orders: ArrayLike) -> Array:
    """(..., 2, 2, orders) from the cells' (..., 2, 2, rows, columns)."""
    return np.tensordot(jones, order_weights(jones.shape[-2:], orders), ((-2, -1), (1, 2)))


def stokes_rows(jones: Array) -> Array:
    """(count, orders, 4) from (count, 2, 2, orders)."""
    return np.asarray(stokes_responses(jones).swapaxes(1, 2))
