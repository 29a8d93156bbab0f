"""What the manual claims of the shipped designs, on the scenes that their training held out."""

from functools import cache

import numpy as np
import pytest

from polarlab.processing.metaoptics.data import load_split
from polarlab.processing.metaoptics.design_file import load_design, shipped_design_names
from polarlab.processing.metaoptics.library import load_library
from polarlab.processing.metaoptics.recipe_file import load_recipe
from polarlab.processing.metaoptics.scenes import stokes_scene
from polarlab.processing.metaoptics.scoring import baseline_scores, expose, score


@cache
def held_out(name, count):
    design = load_design(name)
    taken = expose(design, design.system(), load_split(design.recipe, "test", count), design.recipe.light)
    return score(taken.estimate, taken.truth), baseline_scores(taken.truth)


@pytest.mark.parametrize("name", shipped_design_names())
def test_a_shipped_design_comes_from_its_recipe_and_the_shipped_atoms(name):
    design = load_design(name)
    assert design.recipe == load_recipe(name)
    assert design.library_checksum == load_library().checksum


@pytest.mark.parametrize(("family", "margin_db"), [("stage1-mono", 2.0), ("stage1-rgb", 0.5), ("stage2-mono", 2.3)])
def test_the_trained_mask_beats_the_baselines_by_the_stated_margin(family, margin_db):
    assert len({(each.steps, each.batch, each.widths) for each in map(load_recipe, names_of(family))}) == 1
    (trained, zero), (random, _), (none, _) = (held_out(name, 101) for name in names_of(family))
    assert trained.psnr - max(random.psnr, none.psnr) == pytest.approx(margin_db, abs=0.1)
    assert trained.psnr > zero.psnr


def names_of(family):
    return [f"{family}-{mask}" for mask in ("trained", "random", "none")]


def test_the_ordinary_light_design_recovers_every_component():
    assert min(held_out("ordinary-light", 6)[0].skills) >= 0.5


def test_generated_scenes_are_physical_and_brightness_says_nothing_of_polarization():
    s0, *vector = np.stack([stokes_scene(5, index, 32, 1)[0] for index in range(200)], 1)
    normalized = np.array(vector) / s0
    assert np.linalg.norm(normalized, axis=0).max() < 1.0001
    assert np.mean(normalized**2, axis=(1, 2, 3)) == pytest.approx([0.19] * 3, abs=0.04)
    assert max(abs(np.corrcoef(s0.ravel(), each.ravel())[0, 1]) for each in (*normalized, *normalized**2)) < 0.1
    assert (np.ptp(normalized, axis=(2, 3)).max(0) < 1e-4).sum() > 5
