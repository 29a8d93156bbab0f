"""A pupil for ordinary light, whose three sectors throw six separate images: S0 ± S1, S0 ± S2 and S0 ± S3.

Each sector gives two orthogonal states opposite phase ramps ±ψ. The linear states get theirs from the pillars'
sides, and the circular ones from turning a half-wave pillar. The middle of the sensor is left to what is not steered.
"""

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.metaoptics.library import AtomLibrary
from polarlab.processing.metaoptics.recipe import Recipe

_LEVELS = 32
_CANDIDATES_A_SIDE = 96
_SHIFTS = np.array([(1, 0), (0, 1), (1, 1)])


def three_sector_pillars(recipe: Recipe, library: AtomLibrary) -> tuple[Array, Array, Array]:
    """The sides a and b in µm and the rotation in radians of each cell."""
    sampling, cells, wavelength_um = recipe.sampling, recipe.mask_cells, recipe.wavelengths_um[0]
    sides_um = np.linspace(*library.surrogate.side_range_um, _CANDIDATES_A_SIDE, dtype=np.float32)
    a_um, b_um = (grid.ravel() for grid in np.meshgrid(sides_um, sides_um))
    t_a, t_b = (t[library.materials.band(wavelength_um)] for t in library.surrogate.transmissions(a_um, b_um))

    # Each state's ramp may start at any phase, so take the pair of starts that the library serves best.
    ramp = np.exp(2j * np.pi * np.arange(_LEVELS) / _LEVELS)[:, None]
    starts = ramp[::2, 0]
    best_error, steering = np.inf, np.zeros(_LEVELS, int)
    errors_b = [np.abs(t_b - start * ramp.conj()) ** 2 for start in starts]
    for start in starts:
        error_a = np.abs(t_a - start * ramp) ** 2
        for error_b in errors_b:
            errors = error_a + error_b
            if (total := errors.min(1).sum()) < best_error:
                best_error, steering = total, errors.argmin(1)
    half_wave = np.argmax(np.abs(t_a - t_b) - np.abs(t_a + t_b))

    positions_um = (np.arange(cells) + 0.5 - cells / 2) * sampling.mask_px * sampling.pitch_um / cells
    y_per_px, x_per_px = np.meshgrid(
        *2 * [positions_um * sampling.pitch_um / (wavelength_um * sampling.focal_um)], indexing="ij"
    )
    sector = (np.arctan2(y_per_px, x_per_px) // (2 * np.pi / 3)).astype(int) % 3
    shift_px = _SHIFTS[sector] * (recipe.sensor_px // recipe.fold)
    level = np.round(_LEVELS * (shift_px[..., 0] * x_per_px + shift_px[..., 1] * y_per_px)).astype(int) % _LEVELS
    pillar = np.where(sector == 2, half_wave, steering[level])
    theta_rad = np.choose(sector, [0, np.pi / 4, np.pi * level / _LEVELS]).astype(np.float32)
    return a_um[pillar], b_um[pillar], theta_rad
