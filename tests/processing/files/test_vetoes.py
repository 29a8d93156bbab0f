"""Right answers that only look wrong, wrong ones that the files beside them show, and insisting."""

import cv2
import numpy as np
import pytest

import polarlab
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import IMX250MZR
from polarlab.processing.files.evidence import form_of, require_layout_fits
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.storage.decoding import Stack, StoredMosaic

Y, X = np.indices((128, 128))
SCENE = 80 + 150 * cv2.GaussianBlur(np.random.default_rng(0).normal(size=(128, 128)), (0, 0), 3)
CELLS = np.tile([[90, 45], [135, 0]], (64, 64))


def codes(light, seed=0):
    return np.rint(light + np.random.default_rng(seed).normal(0, 1, light.shape)).clip(0, 255).astype(np.uint8)


def behind(angles_deg):
    return SCENE * (1 + 0.4 * np.cos(np.radians(2 * (angles_deg - 30))))


def saved(folder, lights):
    for seed, (name, light) in enumerate(lights.items()):
        cv2.imwrite(str(folder / f"{name}.png"), codes(light, seed))
    return sorted(folder.iterdir())


def first(path, **stated):
    with polarlab.open(path, **stated) as opened:
        return opened[0]


@pytest.mark.parametrize(("square_px", "width_px"), [(1, 128), (1, 56), (2, 56)])
def test_a_fine_chequer_is_no_colour_filter(square_px, width_px):
    is_dark = (X // square_px + Y // square_px) % 2 * (width_px > X)
    require_layout_fits(codes(SCENE * (1 - 0.5 * is_dark)), IMX250MZR)


def test_flicker_that_fits_malus_only_loosely_is_no_set_of_angles():
    pages = [codes(SCENE * gain, seed)[..., None] for seed, gain in enumerate((1.1, 1.05, 0.9, 0.96))]
    assert form_of(Stack(4, lambda index: StoredMosaic(pages[index]))) is None


@pytest.mark.parametrize(
    ("lights", "advice"),
    [
        ({f"shot{n}": behind(angle) for n, angle in enumerate((0, 45, 90, 135), 8)}, "--angles"),
        ({f"cup_pol{angle}": behind(angle) for angle in (0, 90)}, "Two angles"),
    ],
    ids=["counted", "pair"],
)
def test_the_files_beside_a_whole_image_refuse_its_layout(tmp_path, lights, advice):
    for path in saved(tmp_path, lights):
        with pytest.raises(InputError, match=f"{advice}.*--insist"):
            first(path, layout="imx250mzr")
        assert first(path, layout="imx250mzr", insist=True).layout == IMX250MZR


@pytest.mark.parametrize(
    "lights",
    [
        {f"shot{n}": SCENE * gain for n, gain in enumerate((1, 1.1, 0.95, 1.2))},
        {f"shot{n}": behind(CELLS + 45 * n) for n in range(4)},
        {f"cup_pol{angle}": behind(CELLS + angle) for angle in (0, 90)},
        {"cup_45": SCENE, "cup_90": 2 * SCENE},
        {"cup_pol0": SCENE, "cup_pol90": SCENE},
    ],
    ids=["flicker", "turning", "two mosaics", "two exposures", "unpolarized"],
)
def test_mosaics_beside_one_another_open(tmp_path, lights):
    assert all(first(path, layout="imx250mzr").layout == IMX250MZR for path in saved(tmp_path, lights))


@pytest.mark.parametrize(
    ("lights", "stated"),
    [
        ({"a": SCENE * (1 - 0.5 * (X // 2 % 2) * (Y // 2 % 2))}, {"layout": "imx250mzr"}),
        ({f"a_{angle}": behind(angle) for angle in (0, 45, 90, 135)}, {"layout": "imx250mzr"}),
        ({"a": behind(CELLS)}, {"tiles": "90,45,135,0"}),
        ({f"a{n}": behind(CELLS + 45 * n) for n in range(4)}, {"angles": "0,45,90,135"}),
    ],
    ids=["grid", "named", "tiles", "angles"],
)
def test_insisting_overrules_the_samples_and_is_recorded(tmp_path, lights, stated):
    path = saved(tmp_path, lights)[0]
    with pytest.raises(InputError, match=r"add --insist\.$"):
        first(path, **stated)
    item = first(path, insist=True, **stated)
    assert isinstance(item, polarlab.RawFrame) == ("layout" in stated)
    image = polarlab.demosaic(item, method="bilinear") if "layout" in stated else item
    assert Provenance.of(image, None).settings["insisted"] is True
