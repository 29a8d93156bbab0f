"""A grating's design from its recipe. It takes seconds, and no torch."""

from dataclasses import replace
from threading import Event

import numpy as np
import scipy

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import Progress
from polarlab.processing.metaoptics.data import image_names, load_split
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.grating.decoder import scene_spectra
from polarlab.processing.metaoptics.grating.part import Grating
from polarlab.processing.metaoptics.grating.search import SupercellSearch
from polarlab.processing.metaoptics.library import AtomLibrary, load_library
from polarlab.processing.metaoptics.optics.mask import Mask
from polarlab.processing.metaoptics.rcwa import Materials, solve_atoms
from polarlab.processing.metaoptics.recipe import Recipe

MAX_CONDITION_NUMBER = 10

_WIDTH_ERRORS = (0, -1, -0.5, 0.5, 1)
"""As shares of the recipe's."""
_SPECTRUM_SCENES = 12
_DISPERSION_ORDERS = 5
_DISPERSION_STEP = 0.005
"""As a share of the wavelength, to each side."""


def design_grating(recipe: Recipe, progress: Progress | None = None, cancel: Event | None = None) -> Design:
    library = load_library(recipe.library)
    recipe = _with_wavelengths(recipe, library)
    geometry, bands = recipe.geometry, [library.materials.band(each) for each in recipe.wavelengths_um]
    spectra = scene_spectra(load_split(recipe, "training", _SPECTRUM_SCENES, cancel=cancel))
    sides_um, t_a, t_b = _candidates(library, bands, recipe.width_error_nm)

    def half(first: float) -> Progress | None:
        return progress and (lambda share: progress(first + share / 2))

    search = SupercellSearch(geometry, t_a, t_b, recipe.read_noise, recipe.full_well_e)
    pillars, theta_rad = search.best(recipe.seed, half(0), cancel)
    a_um, b_um = np.moveaxis(sides_um[pillars], -1, 0)
    mask = Mask(a_um, b_um, theta_rad, t_a[0][:, pillars], t_b[0][:, pillars])
    dispersion = _dispersion_per_nm(library.materials.at_bands(bands), mask, half(0.5), cancel)
    lattice_um = library.materials.period_um
    grating = Grating(geometry, mask, mask, dispersion, lattice_um, recipe.pitch_um, recipe.pupil_f_number, spectra)
    conditions = np.linalg.cond(grating.matrices(recipe.bandwidth_nm))
    if not conditions.max() <= MAX_CONDITION_NUMBER:
        worst_nm = 1000 * recipe.wavelengths_um[conditions.argmax()]
        raise InputError(
            f"These pillars cannot tell polarizations apart at {worst_nm:g} nm "
            f"(condition number {conditions.max():.3g}). Use a library of taller pillars, or of a higher index."
        )
    distances_um, names = np.full(2, grating.focal_um), image_names(recipe)
    return Design(
        recipe, distances_um, None, None, b"", library.checksum, image_names=names, atom_values="table", grating=grating
    )


def _with_wavelengths(recipe: Recipe, library: AtomLibrary) -> Recipe:
    """A library of as many wavelengths as the recipe has colours needs them named only once."""
    own_um = sorted(library.materials.wavelengths_um)
    if recipe.wavelengths_nm or not recipe.library or len(own_um) != len(recipe.wavelengths_um):
        return recipe
    return Recipe.model_validate(recipe.model_dump() | {"wavelengths_nm": [round(1000 * each, 6) for each in own_um]})


def _candidates(library: AtomLibrary, bands: list[int], width_error_nm: float) -> tuple[Array, Array, Array]:
    """The table's own pillars that stay in range, and (width errors, wavelengths, pillars) along each side."""
    (low_um, high_um), error_um = library.surrogate.side_range_um, width_error_nm / 1000
    sides_um = library.table.within((low_um + error_um, high_um - error_um)).sides_um
    sides_um = np.unique(np.sort(sides_um, 1), axis=0)[:, ::-1]
    table = scipy.interpolate.CloughTocher2DInterpolator(library.table.sides_um, library.table.transmission[bands].T)
    biased_um = (sides_um + error_um * np.array(_WIDTH_ERRORS)[:, None, None]).round(7)
    values = np.stack([table(biased_um), table(biased_um[..., ::-1])]).swapaxes(2, 3)
    known = np.isfinite(values).all((0, 1, 2))
    if known.sum() < 3:
        raise InputError(
            f"Too few of the library's pillars stay within its sides at ±{width_error_nm:g} nm. "
            "Lower width_error_nm, or make a library with a wider --side-range."
        )
    t_a, t_b = (values[..., known] / np.maximum(np.abs(values[..., known]), 1)).astype(np.complex64)
    return sides_um[known], t_a, t_b


def _dispersion_per_nm(materials: Materials, mask: Mask, progress: Progress | None, cancel: Event | None) -> Array:
    """A library holds single wavelengths, so the pillars in use are solved to each side of them."""
    middles_um = np.array(materials.wavelengths_um)
    beside = replace(
        materials,
        wavelengths_um=tuple(np.outer([1 - _DISPERSION_STEP, 1 + _DISPERSION_STEP], middles_um).ravel()),
        pillar_indices=2 * materials.pillar_indices,
        substrate_indices=2 * materials.substrate_indices,
    )
    solved = solve_atoms(beside, mask.a_um, mask.b_um, _DISPERSION_ORDERS, progress=progress, cancel=cancel)
    below, above = np.split(np.stack(solved), 2, 1)
    return np.asarray(np.log(above / below) / (2000 * _DISPERSION_STEP * middles_um[:, None, None]), np.complex64)
