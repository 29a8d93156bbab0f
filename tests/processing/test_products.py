"""Every product through the one way to its picture and its numbers, against hand-computed answers."""

import numpy as np
import pytest

import polarlab
from polarlab import InputError, PolarImage, Region
from polarlab.app.workflows.live.renderer import TileRenderer
from polarlab.app.workflows.live.view import TileRequest, View
from polarlab.processing.applications import Handedness, Reference, Specimen
from polarlab.processing.display import ColourMap, DisplaySettings
from polarlab.processing.experiments import Photoelasticity
from polarlab.processing.experiments.scene import RESIDUAL_TOP, SceneChecks
from polarlab.processing.images.validity import Invalid
from polarlab.processing.products import ProductChoice, offered_products
from polarlab.processing.render.colour_maps import colour_table
from polarlab.processing.render.numbers import product_map
from polarlab.processing.render.panels import PanelMaker
from polarlab.processing.render.strokes import with_strokes_drawn
from support.polariscope import empty_like, frame_of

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


@pytest.fixture(scope="module")
def plate():
    """50 nm on the left and nothing on the right, 5 mm thick at 50 brewsters."""
    frame = frame_of(np.where(np.arange(96) < 48, 50.0, 0.0) * np.ones((64, 1)), 30.0, (64, 96), wavelengths_nm=(535,))
    reference = Reference(empty_like(frame, wavelengths_nm=(535,)))
    return frame, Photoelasticity(reference, Handedness.RIGHT, (535,), Specimen(5, 50), 130)


@pytest.mark.parametrize(
    ("view", "unit", "value"), [("retardance", "nm", 50), ("fast-axis", "°", 30), ("stress", "MPa", 0.2)]
)
def test_a_plates_maps_as_numbers(plate, view, unit, value):
    found = polarlab.product(plate[0], view, experiment=plate[1])
    assert (found.unit, found.values.shape, found.valid[8:56, 8:40].all()) == (unit, (64, 96, 1), True)
    assert found.values[8:56, 8:40].mean() == pytest.approx(value, rel=0.02)
    assert np.isnan(found.values[8:56, 56:]).mean() > 0.95 if view == "fast-axis" else found.uncertainty.min() > 0


def test_the_screen_a_picture_and_a_crop_show_the_same_map_on_its_legends_scale(plate):
    (frame, experiment), choice = plate, ProductChoice("retardance")
    display = DisplaySettings(retardance_top=100)
    view = View((TileRequest(choice, 96, 64),), display=display, experiment=experiment)
    (tile,) = TileRenderer(frame, frame.bounds).render(view)
    assert (tile.legend.high, tile.legend.unit, tile.note) == (100, " nm", "")
    assert np.median(tile.pixels[8:56, 8:40, :3], (0, 1)) == pytest.approx(colour_table(ColourMap.VIRIDIS)[128], abs=3)
    assert np.array_equal(tile.pixels[..., :3], polarlab.picture(frame, "retardance", display, experiment=experiment))
    part = polarlab.demosaic(frame, method="bilinear", region=(32, 16, 32, 32))
    deep = polarlab.picture(part, "retardance", display, experiment=experiment, bits=16)
    assert np.abs(deep / 257 - tile.pixels[16:48, 32:64, :3]).max() <= 2


def test_a_map_that_cannot_be_made_says_why_while_the_other_tiles_show(plate):
    frame = plate[0].cropped(Region(0, 0, 48, 48))
    tiles = TileRequest(ProductChoice("retardance"), 48, 48), TileRequest(ProductChoice("strokes"), 48, 48)
    empty, strokes = TileRenderer(frame, Region(16, 8, 32, 32)).render(View(tiles, experiment=plate[1]))
    assert (empty.note.startswith("The reference no longer matches"), empty.legend) == (True, None)
    assert strokes.strokes.mean(1).min(0) == pytest.approx((16.7, 8.7), abs=0.3)
