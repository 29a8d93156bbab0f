from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from polarlab.processing.core.errors import InputError
from polarlab.processing.metaoptics import grating_design
from polarlab.processing.metaoptics.data import load_split
from polarlab.processing.metaoptics.design_file import load_design, save_design
from polarlab.processing.metaoptics.fabrication.solving import with_solver_values
from polarlab.processing.metaoptics.grating import search
from polarlab.processing.metaoptics.grating.geometry import plan_geometry
from polarlab.processing.metaoptics.grating.system import GratingSystem
from polarlab.processing.metaoptics.library import load_library, save_library
from polarlab.processing.metaoptics.optics.mask import Mask
from polarlab.processing.metaoptics.rcwa import solve_atoms
from polarlab.processing.metaoptics.recipe_file import recipe_of
from polarlab.processing.metaoptics.scoring import SensorNoise, expose, quick_scores, self_calibrated

shipped = cache(load_design)


def shrunk(name, side):
    """The same supercell between shorter lenses."""
    design = shipped(name)
    recipe = design.recipe.model_copy(update={"sensor_px": side})
    return replace(design, recipe=recipe, grating=replace(design.grating, geometry=recipe.geometry))


def scored(design, scenes, **options):
    taken = expose(design, design.system(), scenes, **options)
    return quick_scores(np.concatenate(taken.estimate), np.concatenate(taken.truth))[0]


@pytest.mark.parametrize("name", ["ordinary-light", "ordinary-light-rgb"])
def test_a_shipped_grating_reaches_35_db_and_keeps_it_at_10_nm_once_calibrated(name):
    design = shipped(name)
    scenes = load_split(design.recipe, "test", 3)
    own = scored(design, scenes)
    assert own.psnr >= 35
    assert min(own.skills) >= 0.98
    assert scored(design, scenes, lit_surround=True).psnr >= own.psnr - 0.5
    for error_nm in -10, 10:
        made = with_solver_values(design, load_library(), width_error_nm=error_nm)[0]
        assert scored(made, scenes[:1]).psnr < own.psnr - 3
        assert scored(self_calibrated(made), scenes).psnr >= own.psnr - 0.5


@pytest.mark.parametrize(("name", "colour"), [("ordinary-light", 0), ("ordinary-light-rgb", 2)])
def test_the_image_is_that_of_the_whole_pupil_by_direct_integration(name, colour):
    design = shrunk(name, 16).in_light(0)
    grating, mask, wavelength_um = design.grating, design.grating.mask, design.recipe.wavelengths_um[colour]
    field = np.array([0.8, 0.6 * np.exp(-0.7j)])
    cross = field[0] * field[1].conj()
    cos, sin = np.cos(mask.theta_rad), np.sin(mask.theta_rad)
    along, across = (
        mask.t_a[colour] * (cos * field[0] + sin * field[1]),
        mask.t_b[colour] * (cos * field[1] - sin * field[0]),
    )
    behind = np.array([cos * along - sin * across, sin * along + cos * across])

    # A blob is smooth enough for its pixels to stand for it. The lens takes a pupil's x to exp(−2πi·x·u/λf) at the
    # sensor's u, and the upright image has −u. Points are half a pixel apart.
    lenses = []
    for axis in 0, 1:
        cells, repeats = mask.a_um.shape[axis], grating.repeats[axis]
        cell_um = grating.periods_um[axis] / cells
        upright_px = (
            np.arange(-16, 2 * grating.geometry.sensor_shape[axis] + 16) / 2 - grating.geometry.zero_order_px[axis] - 8
        )
        per_um = upright_px[:, None] * grating.pitch_um / (wavelength_um * grating.focal_um)
        terms = np.exp(2j * np.pi * per_um * cell_um * np.arange(cells * repeats)) * np.sinc(per_um * cell_um)
        scale = np.sqrt(cell_um * grating.pitch_um / (2 * wavelength_um * grating.focal_um * cells * repeats))
        fine = np.linspace(-0.125, 0.125, 2)[:, None, None] * grating.pitch_um / (wavelength_um * grating.focal_um)
        terms = terms * np.exp(2j * np.pi * fine * cell_um * np.arange(cells * repeats))
        lenses.append(scale * terms.reshape(2, -1, repeats, cells).sum(2))
    spread = np.mean(
        [(np.abs(rows @ behind @ columns.T) ** 2).sum(0) for rows in lenses[0] for columns in lenses[1]], 0
    )
    blurs = [
        np.exp(-((np.arange(count)[:, None] - np.arange(-16, 2 * count + 16) / 2) ** 2) / 8)
        for count in design.system().sensor_shape
    ]
    expected = blurs[0] @ spread @ blurs[1].T

    scene = np.zeros((1, len(design.recipe.wavelengths_um), 4, 16, 16))
    blob = np.exp(-((np.indices((16, 16)) - 8) ** 2).sum(0) / 8)
    scene[0, colour] = np.multiply.outer([1, 0.28, 2 * cross.real, 2 * cross.imag], blob)
    np.testing.assert_allclose(design.system().image(scene)[0], expected, atol=0.005 * expected.max())


def test_half_wave_plates_that_turn_counter_clockwise_to_the_right_send_right_handed_light_right():
    # Right-handed light is (1, −i), and a half-wave plate at θ gives it the phase −2θ. That falls along x, which
    # deflects to −x, and the upright image moves to +x. A staircase of 16 steps keeps sinc²(1/16) of the light.
    grating, ones = shipped("ordinary-light").grating, np.ones((1, 16, 16))
    plates = Mask(ones[0], ones[0], ones[0] * np.pi * np.arange(16) / 16, ones + 0j, -ones + 0j)
    rows = grating.responses(plates, 0, [(0, 1), (0, -1), (0, 0)], np.zeros(1))[0]
    assert rows == pytest.approx(np.sinc(1 / 16) ** 2 / 2 * np.array([[1, 0, 0, 1], [1, 0, 0, -1], [0] * 4]), abs=1e-6)


def test_a_line_smears_a_point_by_its_share_of_the_deflection():
    design = shrunk("ordinary-light", 64).in_light(20)
    grating = replace(design.grating, dispersion_per_nm=0 * design.grating.dispersion_per_nm)
    row, column = np.round(grating.geometry.corners_px[0, 3]).astype(int) + 32
    profile = GratingSystem(grating, 20).point_spread[0, 0, row, column - 15 : column + 16]
    assert np.interp(0.5, profile[:14:-1] / profile[15], np.arange(15, -1, -1)) == pytest.approx(
        70 * 20 / 435.8, rel=0.04
    )


def test_the_stored_dispersion_predicts_the_solver_beside_the_line():
    grating, materials = shipped("ordinary-light").grating, load_library().materials.at_bands([0])
    a_um, b_um = grating.mask.a_um[0, :6], grating.mask.b_um[0, :6]
    middle, beside = (
        np.array(solve_atoms(replace(materials, wavelengths_um=(each,)), a_um, b_um, 7)) for each in (0.4358, 0.4378)
    )
    predicted = middle * np.exp(2 * grating.dispersion_per_nm[:, :, 0, :6])
    assert np.abs(predicted - beside).mean() < 0.25 * np.abs(middle - beside).mean()


def test_deconvolving_the_smear_gains_and_a_missing_field_stop_ruins_the_image():
    design = shrunk("ordinary-light", 64)
    scenes, wide = load_split(design.recipe, "test", 3), design.in_light(12)
    blind = expose(design.in_light(0), wide.system(), scenes)
    assert np.mean((blind.estimate - scenes) ** 2) > 1.3 * scored(wide, scenes).mse
    unstopped = expose(design, replace(design.system(), has_field_stop=False), scenes, lit_surround=True)
    assert np.mean((unstopped.estimate - scenes) ** 2) > 30 * scored(design, scenes).mse


@pytest.mark.parametrize("brightness", [1e-3, 1, 50])
def test_even_states_and_fine_stripes_of_polarization_are_read_at_any_exposure(brightness):
    design, rng = shrunk("ordinary-light-rgb", 48), np.random.default_rng(1)
    states = np.concatenate([np.ones((3, 1)), rng.uniform(-0.55, 0.55, (3, 3))], 1)
    scenes = np.ones((2, 3, 4, 48, 48), np.float32) * states[..., None, None].astype(np.float32)
    scenes[1, :, 1] = 0.3 * np.sin(np.arange(48) * np.pi / 3)
    estimate = expose(design, design.system(), brightness * scenes, noise=SensorNoise()).estimate / brightness
    # The field's own sharp edge rings.
    errors = (estimate - scenes)[..., 16:-16, 16:-16]
    assert np.abs(errors).max() < 0.02
    assert np.abs(errors.mean((3, 4))).max() < 0.005


def test_planned_images_never_overlap_and_lie_on_the_sensor():
    rng = np.random.default_rng(0)
    for _ in range(30):
        wavelengths_um = tuple(rng.uniform(0.4, 0.9) * np.cumprod([1, *rng.uniform(1.1, 1.3, 2)]))
        side = 2 * int(rng.integers(8, 150))
        geometry = plan_geometry(side, wavelengths_um, int(rng.integers(1, 4)))
        corners_px = geometry.corners_px.reshape(-1, 2)
        assert (np.abs(corners_px[:, None] - corners_px).max(-1) < side + 4).sum() == 12
        assert corners_px.min() >= 0
        assert (corners_px + side <= geometry.sensor_shape).all()
        assert geometry.zero_order_px[1] + side < 0


def test_a_recipe_makes_a_grating_for_the_wavelength_of_its_library(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_STARTS", 1)
    monkeypatch.setattr(grating_design, "_DISPERSION_ORDERS", 2)
    library = load_library()
    # Maxwell's equations have no scale, so the same table serves at twice the lengths.
    materials = replace(library.materials, wavelengths_um=(0.8716, 1.0922, 1.4), period_um=0.8, height_um=1.6)
    table = replace(library.table, sides_um=2 * library.table.sides_um)
    surrogate = replace(library.surrogate, side_range_um=(0.12, 0.5))
    save_library(replace(library, materials=materials, table=table, surrogate=surrogate), tmp_path / "ir.npz")
    recipe = recipe_of({"mask": "grating", "colours": "rgb", "library": "ir.npz", "sensor_px": 32}, tmp_path)
    save_design(tmp_path / "d.npz", grating_design.design_grating(recipe))
    design = load_design(tmp_path / "d.npz")
    assert design.recipe.wavelengths_um == materials.wavelengths_um
    assert min(scored(design, load_split(design.recipe, "test", 3)).skills) > 0.97


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"wavelengths_nm": [500, 505, 600]}, "fall on another's"),
        ({"wavelengths_nm": [400, 600, 800]}, "fall on another's"),
        ({"wavelengths_nm": [500, 600]}, "one value"),
        ({"light": "coherent"}, "incoherent"),
        ({"steps": 10}, "steps has no effect"),
        ({"f_number": 40}, "cut off"),
        ({"mask": "trained", "bandwidth_nm": 1}, "needs mask"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        recipe_of({"version": 2, "mask": "grating"} | values)


@pytest.mark.parametrize(("name", "nm"), [("ordinary-light", np.nan), ("ordinary-light", 31), ("stage1-mono-none", 1)])
def test_a_bandwidth_that_cannot_be_simulated_is_refused(name, nm):
    with pytest.raises(InputError, match="bandwidth"):
        load_design(name).in_light(nm)


def test_the_noise_is_normal_with_the_variance_of_its_light():
    noise = (
        SensorNoise(0.01, 1000).added_to(np.full((301, 333), 0.3), np.random.default_rng(0), quickly=True).ravel() - 0.3
    )
    assert noise.var() == pytest.approx(4e-4, rel=0.02)
    assert np.mean(np.abs(noise) > 0.04) == pytest.approx(0.0455, abs=0.003)
    assert abs(noise.mean()) < 3e-4


def test_the_three_sector_design_of_0_2_0_still_reads_every_component():
    design = load_design(Path(__file__).parents[2] / "samples" / "design-three-sector-v1.npz")
    assert (design.recipe.mask, design.grating) == ("three-sector", None)
    assert min(scored(design, load_split(design.recipe, "test", 2)).skills) >= 0.9
