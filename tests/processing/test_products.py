"""Every product through the one way to its picture and its numbers, against hand-computed answers."""

import numpy as np
import pytest

from polarlab import InputError, PolarImage, Region
from polarlab.processing.display import ColourMap, DisplaySettings
from polarlab.processing.experiments.scene import RESIDUAL_TOP, SceneChecks
from polarlab.processing.images.validity import Invalid
from polarlab.processing.products import ProductChoice, offered_products
from polarlab.processing.render.colour_maps import colour_table
from polarlab.processing.render.numbers import product_map
from polarlab.processing.render.panels import PanelMaker
from polarlab.processing.render.strokes import with_strokes_drawn

DISPLAY = DisplaySettings()
USUAL = (0, 45, 90, 135)


def planes_of(unpolarized, polarized, aop_deg, angles_deg=USUAL, shape=(64, 96), colours=3):
    """By Malus's law."""
    levels = unpolarized / 2 + polarized * np.cos(np.radians(np.subtract(angles_deg, aop_deg))) ** 2
    return np.broadcast_to(np.float32(levels)[:, None], (*shape, len(angles_deg), colours)).copy()


@pytest.mark.parametrize("seed", range(3))
def test_glare_free_keeps_only_the_unpolarized_light_whatever_the_glare(seed):
    diffuse, glare, aop_deg, angle_deg = np.random.default_rng(seed).uniform(0.1, (0.5, 0.6, 180, 180))
    image = PolarImage.from_channels(planes_of(diffuse, glare, aop_deg))
    assert product_map(image, ProductChoice("glare-free")).values == pytest.approx(diffuse / 2, abs=1e-6)
    passed = diffuse / 2 + glare * np.cos(np.radians(angle_deg - aop_deg)) ** 2
    assert product_map(image, ProductChoice("polarizer", 2, angle_deg)).values == pytest.approx(passed, abs=1e-5)


def test_a_number_of_all_colours_has_the_marks_of_each():
    planes = planes_of(0.4, 0.2, 30)
    planes[5, 7, :, 2] = 0
    image = PolarImage.from_channels(planes)
    assert np.argwhere(~product_map(image, ProductChoice("dolp")).valid).tolist() == [[5, 7, 0]]
    assert product_map(image, ProductChoice("dolp", 1)).valid.all()


@pytest.mark.parametrize("size", [(96, 64), (48, 32), (72, 48)])
def test_strokes_lie_in_the_same_places_and_direction_at_every_size(size):
    planes = planes_of(0.2, 0.4, 30)
    planes[:, 48:] = 0.3
    panel = PanelMaker(PolarImage.from_channels(planes), size=size).panel(ProductChoice("dolp", strokes=True), DISPLAY)
    right, down = (panel.strokes[:, 1] - panel.strokes[:, 0]).T
    assert np.degrees(np.arctan2(-down, right)) == pytest.approx(30, abs=0.01)
    assert len(panel.strokes) == 16 * 21
    assert panel.strokes.mean(1)[:, 0].max() * 96 / size[0] == pytest.approx(46.5, abs=1e-3)
    changed = (with_strokes_drawn(panel) != panel.pixels).any(axis=(0, 2))
    assert changed[: size[0] // 2].any()
    assert not changed[size[0] // 2 + 4 :].any()


def test_a_map_without_its_reference_is_neither_offered_nor_painted():
    maker = PanelMaker(PolarImage.from_channels(planes_of(0.2, 0.4, 30)))
    assert not [each for each in offered_products(maker.layout) if each.needs_reference]
    with pytest.raises(InputError, match="Retardance needs a reference"):
        maker.panel(ProductChoice("retardance"), DISPLAY)


@pytest.mark.parametrize("angles_deg", [USUAL, (0, 60, 120), (135, 90, 45, 0), tuple(range(0, 360, 30))])
def test_a_scene_at_any_angles_gives_its_products_and_its_own_planes(angles_deg):
    planes = planes_of(0.2, 0.3, 20, angles_deg)
    planes[3, 4, 1, 0] = 1
    scene = SceneChecks(planes, angles_deg, "RGB", {(1, 2)})
    assert (scene.item.dolp[9, 9], scene.item.aop[9, 9]) == (pytest.approx(0.6, abs=1e-5), pytest.approx(20, abs=1e-3))
    assert scene.item.validity[3, 4, 0] & Invalid.CLIPPED
    choices = [choice for row in scene.grid for choice in row]
    assert [each.title for each in choices if scene.is_suspect(each)] == [f"{angles_deg[1]}° B"]
    assert np.array_equal(product_map(scene.item, choices[1], scene).values, planes[:, :, 1, :1])
    assert (choices[-1].name == "residual") == (len(angles_deg) > 3)


def test_two_angles_offer_no_polarization():
    scene = SceneChecks(planes_of(0.2, 0.3, 20, (0, 90)), (0, 90), "RGB")
    maker = PanelMaker(scene.item, experiment=scene)
    assert [each.name for each in offered_products(maker.layout, scene)] == ["s0", "raw"]
    assert [maker.panel(each, DISPLAY).title for each in scene.grid[0]] == ["0° R", "90° R"]


def test_the_residual_shows_a_shifts_fringes_however_small_its_picture():
    planes = planes_of(0.5, 0, 0)
    planes[:, 40:44, 0, 1] += 2 * RESIDUAL_TOP
    planes[:, 44:48, 0, 1] -= 2 * RESIDUAL_TOP
    scene, table = SceneChecks(planes, USUAL, "RGB"), colour_table(ColourMap.SIGNED).tolist()
    residual = scene.grid[-1][-1]
    small = scene.paint(residual, DISPLAY, scene.item.bounds, 12, 8)[4, :, :3].tolist()
    assert (small[0], small[5] in (table[0], table[-1])) == (table[255], True)
    zoomed = scene.paint(residual, DISPLAY, Region(40, 0, 8, 8), 8, 8)[4, :, :3].tolist()
    assert (zoomed[1], zoomed[6]) == (table[-1], table[0])
