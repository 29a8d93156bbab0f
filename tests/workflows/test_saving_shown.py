import csv
import json
from dataclasses import replace
from itertools import product
from threading import Event

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import polarlab
from polarlab.app.workflows.live.saving.plots import save_plot
from polarlab.app.workflows.live.saving.product import ShownProduct
from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.app.workflows.live.saving.tables import Curve, LinePlot, NumberTable
from polarlab.processing.applications import Handedness, Reference
from polarlab.processing.core.errors import CancelledError, InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR
from polarlab.processing.core.region import Region
from polarlab.processing.experiments import Photoelasticity
from polarlab.processing.experiments.scene import SceneChecks
from polarlab.processing.products import ProductChoice
from support.polariscope import frame_of


@pytest.fixture
def shown():
    """DoLP is 0.5 at 0° on the left, and 0.25 at 45° on the right. One corner is clipped."""
    left, right = np.tile([[0.2, 0.4], [0.4, 0.6]], (12, 8)), np.tile([[0.4, 0.5], [0.3, 0.4]], (12, 8))
    pixels = np.hstack([left, right])
    pixels[-4:, -4:] = 1
    return Shown(RawFrame.from_array(pixels, IMX250MZR), method="bilinear", pixel_size_um=12.5)


def saved(path, shown, name, **more):
    ShownProduct(shown, ProductChoice(name), **more).save_numbers(path, lambda _: None, Event())
    return path


def test_a_map_has_the_same_numbers_and_marks_in_each_format(shown, tmp_path):
    (source := tmp_path / "a,=1+1;@.png").write_bytes(cv2.imencode(".png", np.zeros((8, 8), np.uint8))[1])
    shown = replace(shown, region=Region(5, 3, 27, 21), path=source)
    with np.load(saved(tmp_path / "m.npz", shown, "aop")) as arrays:
        values, valid, record = arrays["values"], arrays["valid"], json.loads(arrays["description"].item())
    assert values.shape == (21, 27)
    assert values[5, [3, 20]] == pytest.approx([0, 45], abs=1e-3)
    assert (valid[5].all(), valid[-1, -1]) == (True, False)
    assert (record["unit"], record["region"], record["mark_bits"]["1"]) == ("°", [5, 3, 27, 21], "clipped")
    assert (record["provenance"]["method"], record["provenance"]["source"]["name"]) == ("bilinear", source.name)

    with tifffile.TiffFile(saved(tmp_path / "m.tif", shown, "aop")) as tiff:
        assert tiff.imagej_metadata["Labels"] == ["AoP (°)", "Valid", "Marks"]
        assert json.loads(tiff.imagej_metadata["Info"]) == record
        assert tiff.pages.first.resolution[0] == pytest.approx(1 / 12.5)
        assert np.array_equal(tiff.asarray()[:2], [values, valid])
    with pytest.raises(InputError, match="saved map"), polarlab.open(tmp_path / "m.tif", layout="imx250mzr"):
        pass

    comment, headings, *lines = saved(tmp_path / "m.csv", shown, "aop").read_text("utf-8-sig").splitlines()
    table = np.loadtxt(lines, delimiter=",").reshape(21, 27, 5)
    assert headings == "x,y,AoP (°),Valid,Marks"
    assert json.loads(comment[1:]) == record
    assert not set("=;@") & set(comment)
    assert table[2, 4, :2].tolist() == [9, 5]
    assert table[..., 2] == pytest.approx(values, rel=1e-6)
    assert np.array_equal(table[..., 3], valid)


def test_a_picture_of_a_part_is_that_part_of_the_whole(tmp_path):
    frame = RawFrame.from_array(np.random.default_rng(0).uniform(0.3, 0.4, (32, 40)), IMX250MYR)
    part = Region(7, 5, 21, 18)
    for name in ("s0", "raw", "dolp"):
        whole, cropped = (
            ShownProduct(Shown(frame, method="bilinear", region=region), ProductChoice(name)).picture(float, Event())
            for region in (None, part)
        )
        assert np.array_equal(whole[part.slices], cropped)
    planes = tifffile.imread(saved(tmp_path / "s0.tif", Shown(frame, method="bilinear"), "s0"))
    assert planes.shape == (9, 32, 40)
    assert planes[:3].mean() == pytest.approx(0.7, abs=0.01)


def test_retardance_is_saved_in_nm_with_its_inputs(tmp_path):
    steps = np.tile(np.repeat([40.0, 80.0], 32), (64, 1))
    empty, part = (frame_of(each, wavelengths_nm=(535,), gain_db=None) for each in (0, steps))
    experiment = Photoelasticity(Reference(empty), Handedness.RIGHT, (535,))
    shown = Shown(part, experiment=experiment, region=Region(10, 8, 50, 40))
    with np.load(saved(tmp_path / "r.npz", shown, "retardance")) as arrays:
        assert (arrays["unit"], arrays["values"].shape) == ("nm", (40, 50))
        assert arrays["values"][20, [5, 40]] == pytest.approx([40, 80], abs=0.5)
        assert json.loads(arrays["description"].item())["inputs"]["handedness"] == "right"


def test_a_difference_of_angles_goes_the_short_way_round(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.005, (32, 32))
    shown = Shown(
        RawFrame.from_array(np.tile([[0.2, 0.4], [0.4, 0.6]], (16, 16)) + noise, IMX250MZR), method="bilinear"
    )
    with np.load(saved(tmp_path / "d.npz", shown, "aop", minus="wiener")) as arrays:
        assert 0 < np.abs(arrays["values"]).max() < 5


def test_a_reviewed_scene_gives_its_own_planes_and_names_its_own_files(tmp_path):
    planes = np.random.default_rng(0).uniform(0.2, 0.4, (12, 16, 4, 1)).astype(np.float32)
    for name, angle in product("ab", range(4)):
        cv2.imwrite(str(tmp_path / f"{name}_{45 * angle}.png"), np.full((12, 16), ord(name) + angle, np.uint8))
    scene = SceneChecks(planes, (0, 45, 90, 135), ("Grey",))
    shown = Shown(scene.item, "b", experiment=scene, region=Region(2, 3, 8, 6), path=tmp_path)
    assert (shown.source().name, replace(shown, name="c").source()) == ("b", None)
    second = ShownProduct(replace(shown, path=None), scene.grid[0][1])
    second.save_numbers(tmp_path / "p.npz", float, Event())
    with np.load(tmp_path / "p.npz") as arrays:
        assert np.array_equal(arrays["values"], planes[3:9, 2:10, 1, 0])
    second.save_picture(tmp_path / "p.png", 16, None, float, Event())
    assert cv2.imread(str(tmp_path / "p.png"), cv2.IMREAD_UNCHANGED).shape == (6, 8, 3)


def test_a_cancelled_map_leaves_no_file(shown, tmp_path):
    cancel = Event()
    with pytest.raises(CancelledError):
        ShownProduct(shown, ProductChoice("dolp")).save_numbers(
            tmp_path / "m.csv", lambda done: done > 0.8 and cancel.set(), cancel
        )
    assert not list(tmp_path.iterdir())


def test_a_plot_is_saved_for_paper_and_as_numbers(tmp_path):
    x = np.arange(3.0)
    curves = [Curve("=$a$ <b>", x, np.array([179, 1, np.nan]), "#ffffff", ["", "clipped", ""], np.full(3, 0.5))]
    plot = LinePlot("Time (s)", "AoP (°)", [*curves, Curve("_b", x[:1], x[:1])], period=180)
    for suffix in (".csv", ".svg", ".png"):
        save_plot(tmp_path / f"p{suffix}", plot)
    assert list(csv.reader((tmp_path / "p.csv").read_text("utf-8-sig").splitlines())) == [
        ["Curve", "Time (s)", "AoP (°)", "Uncertainty", "Marks"],
        ["'=$a$ <b>", "0.0", "179.0", "0.5", ""],
        ["'=$a$ <b>", "1.0", "1.0", "0.5", "clipped"],
        ["'=$a$ <b>", "2.0", "", "0.5", ""],
        ["_b", "0.0", "0.0", "", ""],
    ]
    assert all(f">{text}<" in (tmp_path / "p.svg").read_text("utf-8") for text in ("=$a$ &lt;b&gt;", "_b", "clipped"))
    with Image.open(tmp_path / "p.png") as picture:
        assert picture.width / picture.info["dpi"][0] * 25.4 == pytest.approx(85, abs=0.05)
    assert NumberTable(["a", "b"], [["-1", -1]]).as_text("\t") == "a\tb\r\n'-1\t-1\r\n"
