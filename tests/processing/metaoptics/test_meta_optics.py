"""The 4f system against closed forms, hand-computed cases and slower, more direct simulations."""

import re
from dataclasses import replace

import numpy as np
import pytest
import skimage.data

from polarlab.processing.core.errors import InputError
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.metalens import Metalens
from polarlab.processing.metaoptics.optics.backend import centred
from polarlab.processing.metaoptics.optics.jones import apply_jones, field_of, intensity_of, jones_of_pillars
from polarlab.processing.metaoptics.optics.mask import Mask
from polarlab.processing.metaoptics.optics.propagation import propagate, radii_squared_um2, transfer_function
from polarlab.processing.metaoptics.optics.sampling import BLUE_UM, RGB_UM, Sampling
from polarlab.processing.metaoptics.recipe import Recipe
from polarlab.processing.metaoptics.system import System, with_noise

BLUE = (BLUE_UM,)


def system_of(sampling, wavelengths_um, mask=None, metalenses=None):
    return System(sampling, wavelengths_um, np.full(2, sampling.focal_um), mask, metalenses)


def photograph(side):
    return skimage.data.camera().reshape(side, 512 // side, side, -1).mean((1, 3)) / 255


def no_mask_psnr_db(sampling):
    picture = photograph(sampling.sensor_px)
    field = np.tile(np.sqrt(picture), (1, 3, 2, 1, 1)).astype(np.complex64)
    clear = np.tile(np.eye(2, dtype=np.complex64)[..., None, None], (3, 1, 1, 1, 1))
    seen = abs(system_of(sampling, RGB_UM, clear).by_angular_spectrum(field)[0, :, 0]) ** 2
    return -10 * np.log10(((seen - picture) ** 2).mean((1, 2)))


def smooth_mask(cells, colours):
    """It polarizes, and no flip or transposition leaves it the same."""
    y, x = np.meshgrid(*2 * [np.linspace(-1, 1, cells)], indexing="ij")
    each = np.arange(1, colours + 1)[:, None, None]
    t_a = (0.8 + 0.2 * x) * np.exp(1j * (4 * x + each * y**2))
    t_b = (0.7 - 0.2 * y) * np.exp(1j * (each - 3 * y + 2 * x * y))
    return Mask(x, y, 0.4 + x + 0.5 * y, t_a.astype(np.complex64), t_b.astype(np.complex64))


def spot(side, width_px):
    return np.exp(-radii_squared_um2(side, 1) / width_px**2)


def relative_error(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize("sampling", [Sampling(256, 8, 40e3, 448, 768), Sampling(64, 8, 10e3, 112, 192)])
def test_an_empty_system_forms_the_image_in_every_colour(sampling):
    sampling.require_working(RGB_UM)
    assert no_mask_psnr_db(sampling).min() >= 45


def test_a_gaussian_beam_spreads_curves_and_lags_as_its_closed_form_says():
    waist_um, distance_um, radii = 60, 30e3, radii_squared_um2(192, 8)
    beam = propagate(np.exp(-radii / waist_um**2), transfer_function(192, 8, RGB_UM, distance_um))[:, 0]
    growth = 1 + 1j * distance_um * np.reshape(RGB_UM, (3, 1, 1)) / (np.pi * waist_um**2)
    np.testing.assert_allclose(beam, np.exp(-radii / waist_um**2 / growth) / growth, atol=2e-5)


def test_light_that_leaves_the_window_does_not_come_back_at_its_other_side():
    beam = spot(128, 12) * np.exp(2j * np.pi * 0.3 * np.arange(128))
    one_window_across_um = 128 * 8**2 / (0.3 * BLUE_UM)
    assert abs(propagate(beam, transfer_function(128, 8, BLUE, one_window_across_um))).max() < 1e-4


@pytest.mark.parametrize(("colours", "side"), [("rgb", 64), ("mono", 256)])
def test_the_shortcut_matches_the_angular_spectrum_at_the_trained_size_and_scaled(colours, side):
    recipe = Recipe(colours=colours)
    count = len(recipe.wavelengths_um)
    distances_um = np.full(2, 1.02 * recipe.sampling.focal_um)
    design = Design(recipe, distances_um, smooth_mask(recipe.mask_cells, count), None, b"", "")
    system = design.system(side)
    scene = np.stack([photograph(side), 1j * photograph(side).T]) * spot(side, side / 3)
    field = np.tile(scene, (1, count, 1, 1, 1)).astype(np.complex64)
    quick, full = system.by_fft(field), system.by_angular_spectrum(field)
    common_phase = np.exp(1j * np.angle((full * quick.conj()).sum((2, 3, 4), keepdims=True)))
    assert relative_error(quick * common_phase, full) < 0.02
    for wrong in (system.mask[..., ::-1], system.mask[..., ::-1, :], system.mask.swapaxes(-1, -2)):
        assert relative_error(intensity_of(replace(system, mask=wrong).by_fft(field)), intensity_of(full)) > 0.1
    np.testing.assert_allclose(centred(system.point_spread, 64), centred(design.system().point_spread, 64), atol=1e-6)


def test_a_wave_heading_right_crosses_the_right_half_of_the_mask():
    right_half = np.eye(2)[None, :, :, None, None] * np.array([[0, 1], [0, 1]])
    system = system_of(Sampling.working(32, BLUE), BLUE, right_half)
    field = np.tile(spot(32, 6) * np.exp(2j * np.pi * 0.25 * np.arange(32)), (1, 1, 2, 1, 1))
    for through in (system.by_fft, system.by_angular_spectrum):
        assert intensity_of(through(field)).sum() == pytest.approx(intensity_of(field).sum(), rel=0.01)
        assert intensity_of(through(field.conj())).sum() < 0.01


def uniform_plate(t_a, t_b, theta_deg):
    return jones_of_pillars(np.full((1, 1, 1), t_a + 0j), np.full((1, 1, 1), t_b + 0j), np.radians(theta_deg))


# Delaying y by a quarter wave turns (1, −i) into (1, 1), which a polarizer at 45° passes. (1, −i) has S3 = 1.
CIRCULAR_ANALYSER = np.einsum("wijyx,wjkyx->wikyx", uniform_plate(1, 0, 45), uniform_plate(1, 1j, 0))


@pytest.mark.parametrize(("light", "gauge"), [("coherent", "ex-real"), ("coherent", "ey-real"), ("incoherent", None)])
@pytest.mark.parametrize(
    ("mask", "coherent", "incoherent"),
    [
        (None, 0.7, 1),
        (uniform_plate(1, 0, 0), 0.45, 0.6),
        (uniform_plate(1, 0, 45), 0.2, 0.35),
        (uniform_plate(0.5, 0.5j, 30), 0.175, 0.25),
        (CIRCULAR_ANALYSER, 0.65, 0.8),
    ],
)
def test_polarizers_and_wave_plates_pass_what_they_should(mask, coherent, incoherent, light, gauge):
    stokes = np.reshape([1, 0.2, -0.3, 0.6], (1, 1, 4, 1, 1)) * photograph(16)
    image = system_of(Sampling.working(16, BLUE), BLUE, mask).image(stokes, light, gauge)[0]
    np.testing.assert_allclose(image, (coherent if light == "coherent" else incoherent) * photograph(16), atol=1e-5)


def test_a_field_with_positive_s3_turns_clockwise():
    field = field_of(np.reshape([2.0, 0, 0, 2], (4, 1, 1))).ravel()
    right, down = (1, 0), (0, -1)
    np.testing.assert_allclose(
        [(field * np.exp(-1j * turn)).real for turn in (0, np.pi / 2)], [right, down], atol=1e-12
    )


def test_incoherent_light_is_the_average_of_coherent_frames_with_random_phases():
    rng = np.random.default_rng(0)
    system = system_of(Sampling.working(16, BLUE), BLUE, smooth_mask(9, 1).jones())
    # Two independent polarized parts make partly polarized light.
    parts = rng.normal(size=(2, 1, 2, 16, 16, 2)) @ [1, 1j]
    ex, ey = parts[:, :, 0], parts[:, :, 1]
    cross = 2 * ex * ey.conj()
    stokes = np.stack([abs(ex) ** 2 + abs(ey) ** 2, abs(ex) ** 2 - abs(ey) ** 2, cross.real, cross.imag], 2).sum(0)
    frames = (parts * np.exp(2j * np.pi * rng.random((2000, 2, 1, 1, 16, 16)))).sum(1).astype(np.complex64)
    average = intensity_of(system.by_fft(frames)).mean(0)
    assert relative_error(system.image(stokes[None], "incoherent")[0], average) < 0.03
    stokes[:, 3] *= -1
    assert relative_error(system.image(stokes[None], "incoherent")[0], average) > 0.06


def test_a_lossless_mask_keeps_the_energy_and_cannot_see_uniform_polarization():
    mask = smooth_mask(57, 3)
    jones = jones_of_pillars(mask.t_a / abs(mask.t_a), mask.t_b / abs(mask.t_b), mask.theta_rad)
    system = system_of(Sampling.working(64, RGB_UM), RGB_UM, jones)
    field = np.tile(spot(64, 4), (1, 3, 2, 1, 1)).astype(np.complex64)
    for seen in (system.by_fft(field), system.by_angular_spectrum(field), apply_jones(jones, centred(field, 57))):
        assert intensity_of(seen).sum() == pytest.approx(intensity_of(field).sum(), rel=2e-3)
    np.testing.assert_allclose(system.point_spread.sum((2, 3)), 3 * [[1, 0, 0, 0]], atol=0.01)


def test_noise_has_the_variance_of_counted_electrons_plus_the_readout():
    assert with_noise(np.array(0.25), 1, 0.012, 10_000) == pytest.approx(0.25 + 0.013)


def test_two_orders_match_a_metalens_simulated_pillar_by_pillar():
    sampling, sites = Sampling.working(16, BLUE), 20
    grid_px, focal_um, fine_px = sampling.grid_px, sampling.focal_um, sampling.grid_px * sites
    levels_rad = 2 * np.pi * np.arange(256) / 256
    t = (0.7 * np.exp(1j * (levels_rad + 0.5)) + 0.25j)[None]
    lens = Metalens(None, None, t, t, np.array([1.0, 0, 0]), focal_um, BLUE_UM, 8.0 * grid_px)
    pillars = t[0, np.rint(lens.phase_rad(radii_squared_um2(fine_px, 0.4)) / levels_rad[1]).astype(int) % 256]
    transfer = transfer_function(fine_px, 0.4, BLUE, focal_um)[0, 0]
    fine = np.roll(spot(fine_px, 2.5 * sites), (sites, 2 * sites), (0, 1))
    for _ in range(2):
        fine = propagate(pillars * propagate(fine, transfer), transfer)
    # Turned upright by hand, so this also shows that the optics invert.
    wanted = centred(abs(fine[::-1, ::-1]) ** 2, 16 * sites)[sites // 2 :: sites, sites // 2 :: sites]
    field = np.tile(np.roll(spot(16, 2.5), (1, 2), (0, 1)), (1, 1, 2, 1, 1))
    seen = system_of(sampling, BLUE, None, (lens, lens)).by_angular_spectrum(field)
    assert relative_error(abs(seen[0, 0, 0]) ** 2, wanted) < 0.03


def suggestion_for(sampling):
    with pytest.raises(InputError, match="cannot work") as refusal:
        sampling.require_working(RGB_UM)
    values = {name: float(value) for name, value in re.findall(r"(\w+) = ([\d.]*\d)", str(refusal.value))}
    return Recipe(colours="rgb", sensor_px=sampling.sensor_px, **values).sampling


@pytest.mark.parametrize(
    "row", [(0.4, 94, 256, 256), (0.4, 100, 448, 768), (4, 10e3, 448, 768), (8, 40e3, 256, 256), (8, 40e3, 256, 512)]
)
def test_unworkable_samplings_are_refused_with_values_that_form_an_image(row):
    assert suggestion_for(Sampling(256, *row)).grid_px == 768
    quarter = Sampling(256, *row).scaled_to(64)
    assert no_mask_psnr_db(quarter).min() < 45 <= no_mask_psnr_db(suggestion_for(quarter)).min()


def test_every_suggestion_is_accepted():
    rng = np.random.default_rng(0)
    for _ in range(200):
        sensor_px, pitch_um, focal_um = 16 * int(rng.integers(1, 65)), 10 ** rng.uniform(-3, 2), 10 ** rng.uniform(1, 7)
        suggestion_for(Sampling(sensor_px, pitch_um, focal_um, int(rng.integers(1, 5000)), 15)).require_working(RGB_UM)
