import colorsys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from polarlab.processing import InputError
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR, MONO
from polarlab.processing.display import AopMap, ColourMap, DisplaySettings
from polarlab.processing.figures.views import channel_choices
from polarlab.processing.images.preview import CLIPPED_BIT, DARK_BITS, Planes
from polarlab.processing.products import PRODUCTS, ProductChoice
from polarlab.processing.render.colour_maps import colour_table
from polarlab.processing.render.painting import Painter

LINEAR = DisplaySettings(gamma=1.0, aop_map=AopMap.HSV)
EVERY_PRODUCT = [
    ProductChoice(name) for name in PRODUCTS.where(lambda each: not (each.needs_reference or each.needs_s3))
]


def paint(light, product, display=LINEAR, marks=0):
    """The colour of one pixel whose (4, C) or (4,) channels are given."""
    channels = np.array(light, np.float32).reshape(4, -1, 1, 1)
    layout = IMX250MYR if channels.shape[1] == 3 else IMX250MZR
    pixel = Painter(Planes(channels, np.full((1, 1), marks, np.uint8)), layout).paint(product, display)[0, 0]
    assert pixel[3] == 255
    return tuple(pixel[:3].tolist())


def malus(angle_deg, dolp=1.0):
    return 0.4 * (1 + dolp * np.cos(2 * np.radians(np.array([0, 45, 90, 135]) - angle_deg)))


def lab(table):
    return cv2.cvtColor(table[None].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0]


def test_intensities_follow_gamma_brightness_and_white_balance():
    light = np.outer([0.2, 0.4, 0.6, 0.4], [1, 0.5, 0.25])
    assert paint(light, ProductChoice("i90", 0)) == (153, 153, 153)
    assert paint(light, ProductChoice("i45")) == pytest.approx((102, 51, 25.5), abs=0.5)
    assert paint(light, ProductChoice("s0"), DisplaySettings(gamma=1, white_balance=(1, 2, 4))) == (102, 102, 102)
    assert paint(light, ProductChoice("s0", colour=0), DisplaySettings(gamma=2, brightness=0.4)) == (102, 102, 102)
    assert paint(light, ProductChoice("raw")) == (57, 57, 57)


def test_polarization_lands_on_its_place_in_the_legend():
    light = (0.75, 0.5, 0.25, 0.5)
    assert paint(light, ProductChoice("dolp"), DisplaySettings(dolp_top=0.625)) == tuple(
        colour_table(ColourMap.VIRIDIS)[204]
    )
    assert paint(light, ProductChoice("dolp"), DisplaySettings(dolp_top=0.1)) == tuple(
        colour_table(ColourMap.VIRIDIS)[-1]
    )
    assert paint(light, ProductChoice("s1")) == tuple(colour_table(ColourMap.SIGNED)[-1])
    assert paint(light, ProductChoice("s2")) == (0, 0, 0)
    for angle_deg in (0, 30, 60, 135, 179.9):
        hue = 255 * np.array(colorsys.hsv_to_rgb(angle_deg / 180, 1, 1))
        assert paint(malus(angle_deg), ProductChoice("aop")) == pytest.approx(hue, abs=1.5)
        assert paint(malus(angle_deg, 0.5), ProductChoice("composite")) == pytest.approx(hue / 2, abs=1.5)


def test_all_colours_means_summed_stokes_values_whatever_the_display_settings():
    light = np.stack([malus(10), malus(170), np.zeros(4)], axis=1)
    assert paint(light, ProductChoice("aop")) == (255, 0, 0)
    assert paint(light, ProductChoice("dolp")) == tuple(
        colour_table(ColourMap.VIRIDIS)[round(255 * np.cos(np.radians(20)))]
    )
    assert paint(light, ProductChoice("aop", colour=1)) == tuple(colour_table(AopMap.HSV)[340])
    tinted = DisplaySettings(gamma=3, white_balance=(4, 1, 2), brightness=5, aop_map=AopMap.HSV)
    for quantity in ("s1", "s2", "dolp", "aop", "composite"):
        assert paint(light, ProductChoice(quantity), tinted) == paint(light, ProductChoice(quantity))


@pytest.mark.parametrize("product", EVERY_PRODUCT, ids=lambda product: product.title)
def test_marks_are_unlike_any_value_and_can_be_switched_off(product):
    light = np.stack([malus(20, 0.5)] * 3, axis=1)
    for aop_map in AopMap:
        display = DisplaySettings(aop_map=aop_map)
        scale, plain = product.legend(display, IMX250MYR), paint(light, product, display)
        assert paint(light, product, display, CLIPPED_BIT | sum(DARK_BITS)) == scale.marks.clipped
        assert paint(light, product, display, sum(DARK_BITS)) == (plain if product.name == "raw" else scale.marks.dark)
        assert paint(light, product, display, DARK_BITS[2]) == plain
        assert paint(light, product, DisplaySettings(aop_map=aop_map, mark_invalid=False), 15) == plain
        for mark in lab(np.array([scale.marks.clipped, scale.marks.dark])):
            assert np.linalg.norm(lab(colour_table(scale.colours, scale.gamma)) - mark, axis=1).min() > 10


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -3, 1e30])
def test_wild_values_paint_without_harm(value):
    channels = np.full((4, 3), 0.5)
    channels[0] = value
    for product in EVERY_PRODUCT:
        assert len(paint(channels, product)) == 3


def test_the_maps_are_perceptually_orderly():
    assert (np.diff(lab(colour_table(ColourMap.VIRIDIS))[::4, 0]) > 0).all()
    # CIELAB is an independent judge, and is itself uneven in hue.
    even, hsv = (lab(colour_table(aop_map))[::10] for aop_map in (AopMap.EVEN, AopMap.HSV))
    even_steps, hsv_steps = (np.linalg.norm(wheel - np.roll(wheel, 1, axis=0), axis=1) for wheel in (even, hsv))
    assert np.ptp(even[:, 0]) < 6
    assert even_steps.max() / even_steps.min() < hsv_steps.max() / hsv_steps.min() / 5
    lightness = lab(colour_table(ColourMap.SIGNED))[:, 0]
    assert np.abs(lightness - lightness[::-1]).max() < 3


def test_products_and_settings_are_checked():
    assert [len(channel_choices(layout)) for layout in (IMX250MYR, IMX250MZR, MONO)] == [12, 4, 0]
    assert [product.title for product in EVERY_PRODUCT if product.exists_for(MONO)] == ["S0", "Raw mosaic"]
    assert channel_choices(IMX250MYR)[5].title == "45° G"
    for build in (
        lambda: ProductChoice("i30"),
        lambda: ProductChoice("s0", colour=3),
        lambda: DisplaySettings(gamma=0),
    ):
        with pytest.raises(InputError):
            build()


def test_the_polarizers_products_follow_malus_in_every_colour():
    light = np.outer(malus(30, 0.5), [1, 0.5, 0.25])
    for choice, passed in (
        (ProductChoice("polarizer", polarizer_deg=75), 0.4),
        (ProductChoice("polarizer", polarizer_deg=30), 0.6),
        (ProductChoice("glare-free"), 0.2),
        (ProductChoice("greatest"), 0.6),
    ):
        assert paint(light, choice) == pytest.approx(255 * passed * np.array([1, 0.5, 0.25]), abs=0.6)
    assert paint(light, ProductChoice("glare-free", colour=1)) == pytest.approx([25.5] * 3, abs=0.6)


def test_a_product_of_the_wrong_shape_is_refused(monkeypatch):
    short = replace(PRODUCTS["dolp"], derive=lambda light: light.dolp[0])
    monkeypatch.setattr(ProductChoice, "record", short)
    with pytest.raises(InputError, match="not shaped as S0"):
        paint(malus(0), ProductChoice("dolp"))
