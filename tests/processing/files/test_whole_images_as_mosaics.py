"""A whole image behind a polarizer reads as unpolarized light under a layout, so nothing may lead there."""

import numpy as np
import pytest
import tifffile

import polarlab
from polarlab.processing.core.errors import InputError

CELLS = np.tile([[90, 45], [135, 0]], (64, 64))


def behind(angles_deg, dolp=0.3, seed=0):
    light = np.linspace(60, 120, 128) * (1 + dolp * np.cos(np.radians(2 * (angles_deg - 30))))
    return np.rint(light + np.random.default_rng(seed).normal(0, 1, (128, 128))).astype(np.uint8)


@pytest.mark.parametrize(("angles_deg", "is_in_doubt"), [(0, True), (CELLS, False)], ids=["whole", "mosaic"])
def test_a_layout_is_advised_outright_only_for_a_mosaic(tmp_path, angles_deg, is_in_doubt):
    tifffile.imwrite(path := tmp_path / "horizontal.tif", behind(angles_deg))
    with pytest.raises(InputError, match="--layout") as refusal, polarlab.open(path) as opened:
        opened[0]
    assert ("take no layout" in str(refusal.value)) == is_in_doubt


@pytest.mark.parametrize(
    ("pages", "dolp", "warns"), [((0, 60, 120), 0.3, True), ((CELLS,) * 3, 0.3, False), ((CELLS,) * 3, 0, False)]
)
def test_three_angle_pages_under_a_layout_get_a_warning(tmp_path, caplog, pages, dolp, warns):
    frames = np.array([behind(each, dolp, seed) for seed, each in enumerate(pages)])
    tifffile.imwrite(path := tmp_path / "stack.tif", frames, photometric="minisblack", metadata=None)
    with polarlab.open(path, layout="imx250mzr") as opened:
        opened[0]
    assert ("--angles" in caplog.text) == warns


def test_colour_pages_are_pointed_to_their_angles(tmp_path):
    pages = np.array([behind(angle)[..., None] // [1, 2, 3] for angle in (0, 60, 120)], np.uint8)
    tifffile.imwrite(path := tmp_path / "stack.tif", pages, photometric="rgb", metadata=None)
    with pytest.raises(InputError, match="--angles"), polarlab.open(path) as opened:
        opened[0]
    with polarlab.open(path, angles=[0, 60, 120]) as opened:
        assert opened[0].dolp.mean() == pytest.approx(0.3, abs=0.01)


def test_angles_and_colours_on_one_axis_are_told_how_to_open(tmp_path):
    planes = np.stack([behind(angle)[..., None] // [1, 2, 3] for angle in (0, 45, 90, 135)], 2).astype(np.uint8)
    np.save(path := tmp_path / "scene.npy", planes.reshape(128, 128, 12))
    with pytest.raises(InputError, match="--axes HWAC"):
        polarlab.open(path, angles=[0, 45, 90, 135])
    np.save(path, planes)
    with polarlab.open(path, angles=[0, 45, 90, 135]) as opened:
        assert opened[0].dolp.mean() == pytest.approx(0.3, abs=0.01)
