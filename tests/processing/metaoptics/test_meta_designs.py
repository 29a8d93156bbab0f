"""What the manual claims of the shipped designs, on the scenes that their training held out."""

from functools import cache

import numpy as np
import pytest

from polarlab.processing.metaoptics.data import load_split
from polarlab.processing.metaoptics.design_file import load_design, shipped_design_names
from polarlab.processing.metaoptics.fabrication.solving import with_solver_values
from polarlab.processing.metaoptics.library import load_library
from polarlab.processing.metaoptics.optics.jones import intensity_of
from polarlab.processing.metaoptics.recipe_file import load_recipe
from polarlab.processing.metaoptics.scenes.generated import stokes_scene, with_weak_s3
from polarlab.processing.metaoptics.scoring import expose, quick_scores

SCENES = 6


@cache
def scenes_of(colours, light):
    return load_split(
        load_recipe(f"stage1-{colours}-none" if light == "coherent" else "ordinary-light"), "test", SCENES
    )


def scored(design, scenes=None, **options):
    """The design's scores and the guess's, without SSIM."""
    scenes = scenes_of(design.recipe.colours, design.recipe.light) if scenes is None else scenes
    taken = expose(design, design.system(), scenes, **options)
    return quick_scores(np.concatenate(taken.estimate), np.concatenate(taken.truth))


@cache
def held_out(name):
    return scored(load_design(name))


@pytest.mark.parametrize("name", shipped_design_names())
def test_a_shipped_design_comes_from_its_recipe_and_the_shipped_atoms(name):
    design = load_design(name)
    assert design.recipe == load_recipe(name)
    assert design.library_checksum == load_library().checksum


@pytest.mark.parametrize(
    ("family", "lead_db"), [("stage1-mono", 4.6), ("stage1-rgb", 3.1), ("stage2-mono", 4), ("stage2-rgb", 2)]
)
def test_the_trained_mask_leads_baselines_that_had_the_same_training(family, lead_db):
    designs = [load_design(name) for name in names_of(family)]
    recipes = {each.recipe.model_copy(update={"mask": "none", "start_from": None}) for each in designs}
    assert [each.history[-1][0] for each in designs] == 3 * [recipes.pop().steps]
    assert not recipes
    assert designs[0].atom_values == "table"
    (trained, guess), (random, _), (none, _) = map(held_out, names_of(family))
    assert trained.psnr >= max(random.psnr, none.psnr, guess.psnr) + lead_db
    assert min(trained.skills) >= 0.6


@pytest.mark.parametrize("name", ["stage1-mono-trained", "stage1-rgb-trained"])
def test_stage_1_bears_a_width_error_a_lit_surround_and_weak_s3(name):
    design = load_design(name)
    cases = [
        scored(design, lit_surround=True),
        scored(design, with_weak_s3(scenes_of(design.recipe.colours, "coherent"))),
    ]
    for error_nm in -10, 10:
        made, _ = with_solver_values(design, load_library(), width_error_nm=error_nm, orders=None, max_pillars=0)
        cases.append(scored(made))
    assert min(scores.psnr for scores, _ in cases) >= held_out(name)[0].psnr - 1.5


@pytest.mark.parametrize("handedness", [-1, 1])
def test_a_disc_of_circular_light_is_read_with_its_own_handedness(handedness):
    design = load_design("stage1-mono-trained")
    radius_px = np.hypot(*np.indices((256, 256)) - 127.5)
    # With time going as exp(−iωt), (1, −i) points right and then down, so it turns clockwise.
    field = np.where(radius_px < 24, np.reshape([0.5, -0.5j * handedness], (2, 1, 1)), 0.5)
    stokes = design.decode(intensity_of(design.system().by_fft(field[None, None])))
    assert stokes[0, 0, 3][radius_px < 20].mean() == pytest.approx(0.5 * handedness, abs=0.2)


def names_of(family):
    return [f"{family}-{mask}" for mask in ("trained", "random", "none")]


def test_generated_scenes_are_physical_and_brightness_says_nothing_of_polarization():
    s0, *vector = np.stack([stokes_scene(5, index, 32, 1)[0] for index in range(200)], 1)
    normalized = np.array(vector) / s0
    assert np.linalg.norm(normalized, axis=0).max() < 1.0001
    assert np.mean(normalized**2, axis=(1, 2, 3)) == pytest.approx([0.19] * 3, abs=0.04)
    assert max(abs(np.corrcoef(s0.ravel(), each.ravel())[0, 1]) for each in (*normalized, *normalized**2)) < 0.1
    assert (np.ptp(normalized, axis=(2, 3)).max(0) < 1e-4).sum() > 5
