"""From a folder of someone else's frames to S3 in every view, table and export."""

import csv
import json

import cv2
import numpy as np
import pytest

import polarlab
from polarlab.app.cli.main import main
from polarlab.processing.images.formats import output_formats
from polarlab.processing.images.items import layout_of, preview_planes
from polarlab.processing.images.probe import probe_channels
from polarlab.processing.products import offered_products
from support.plate_sweeps import AXES_DEG, even, stokes_of, sweep_of

# Its length is 0.9, and it rises 30° above the sphere's equator.
STATE = (0.6 * 0.9 * np.sqrt(0.75), -0.8 * 0.9 * np.sqrt(0.75), -0.45)
EXPECTED = {"s3": -0.315, "dop": 0.9, "ellipticity": -15, "handedness": -1}


def run(*words):
    return main([str(word) for word in words])


def write_sweep(folder, frames):
    folder.mkdir()
    for axis_deg, frame in zip(AXES_DEG, frames, strict=True):
        cv2.imwrite(str(folder / f"qwp_{(axis_deg + 90) % 180 - 90:g}deg.png"), frame.pixels)
    return folder


@pytest.fixture(scope="module")
def reduced(tmp_path_factory):
    frames = sweep_of(even(STATE, 3, side=64), "imx250myr", [80, 90, 100], 2, rng=np.random.default_rng(0))
    folder = write_sweep(tmp_path_factory.mktemp("stokes") / "sweep", frames)
    options = "--layout", "imx250myr", "--bits", 12, "--black-level", 40
    assert run("measure-stokes", folder, "-o", folder / "light.npz", *options) == 0
    return folder / "light.npz"


def test_the_file_holds_s3_and_what_follows_from_it(reduced):
    with np.load(reduced) as arrays:
        assert arrays["s0"].shape == arrays["s3"].shape == (64, 64, 3)
        assert {name: arrays[name].mean() for name in EXPECTED} == pytest.approx(EXPECTED, rel=0.01)
    assert run("verify", reduced) == 0


def test_regions_have_them_with_uncertainties(reduced, tmp_path, capsys):
    assert run("measure", reduced, "--roi", "8,8,40,40", "--json", "--csv", tmp_path / "log.csv") == 0
    report = json.loads(capsys.readouterr().out)
    row = next(csv.DictReader((tmp_path / "log.csv").read_text("utf-8-sig").splitlines()))
    for key, name in ("s3", "s3"), ("dop", "dop"), ("ellipticity_deg", "ellipticity"):
        assert report[f"{key}_low95"][0] < EXPECTED[name] < report[f"{key}_high95"][0]
        assert report[f"{key}_uncertainty"][0] < 0.02 * abs(EXPECTED[name])
        assert float(row[key]) == pytest.approx(report[key][0])
    assert report["handedness"] == [-1] * 3
    assert run("measure", reduced, "--line", "8,8,50,40") == 0
    assert "left" in capsys.readouterr().out


def test_views_and_the_probe_have_them_only_with_s3(reduced):
    with polarlab.open(reduced) as opened:
        image = opened[0]
    linear = polarlab.PolarImage.from_stokes(image.s0, image.s1, image.s2)
    offered, fewer = ({each.name for each in offered_products(layout_of(item))} for item in (image, linear))
    assert offered - fewer == set(EXPECTED)
    for name, value in EXPECTED.items():
        assert polarlab.product(image, f"{name}@green").values.mean() == pytest.approx(value, rel=0.01)
        with pytest.raises(polarlab.InputError, match="needs S3"):
            polarlab.picture(linear, name)
    assert preview_planes(image, polarlab.Region(4, 8, 40, 30), 7, 5).s3 == pytest.approx(-0.315, abs=0.02)
    total = probe_channels(9, 9, image.channels[9, 9], image.validity[9, 9], "", image.s3[9, 9]).total
    assert (total.s3, total.dop, total.ellipticity_deg, total.handedness) == pytest.approx((-0.945, 0.9, -15, -1), 0.05)


@pytest.mark.parametrize("name", ["h5", "mat", "exr", "tiff", "png16", "zarr"])
def test_every_format_keeps_them(reduced, tmp_path, name):
    with polarlab.open(reduced) as opened:
        image = opened[0]
    format = next(each for each in output_formats().values() if each.is_numeric and name in each.name + each.suffix)
    image.save(path := tmp_path / f"light{format.suffix}", format=format.name)
    with polarlab.open(path) as opened:
        assert stokes_of(opened[0]) == pytest.approx(stokes_of(image), abs=1e-4)


@pytest.mark.parametrize("layout", ["imx250mzr", "imx250myr", "mono"])
def test_intervals_cover_the_truth(layout):
    colours, rng = 1 + 2 * (layout == "imx250myr"), np.random.default_rng(1)
    frames = sweep_of(even(STATE, colours, side=96), layout, 80, 2, rng=rng)
    image = polarlab.measure_stokes(frames, AXES_DEG, retardance_deg=80).image
    found = [polarlab.measure(image, (16 * x, 16 * y, 16, 16)) for x, y in np.ndindex(6, 6)]
    for name in ("s3", "dop", "ellipticity"):
        low, high = np.array([getattr(each.circular, f"{name}_interval") for each in found]).T
        assert np.mean((low < EXPECTED[name]) & (high > EXPECTED[name])) >= 0.88
        assert np.mean(high - low) < 14 * np.std(high + low) / 2


def test_a_plain_camera_needs_the_retardance_and_says_what_it_assumed(tmp_path, capsys):
    frames = sweep_of(even((0.5, 0.5, 0)), "mono", rng=np.random.default_rng(2))
    words = "measure-stokes", write_sweep(tmp_path / "in", frames), "-o", tmp_path / "out.npz", "--layout", "mono"
    assert run(*words, "--bits", 12) == 1
    assert "--retardance-deg" in capsys.readouterr().err
    assert run(*words, "--bits", 12, "--retardance-deg", 90) == 0
    assert run("measure", tmp_path / "out.npz", "--roi", "4,4,20,20") == 0
    assert "[axis assumed]" in capsys.readouterr().out


def test_convert_draws_the_views_of_s3_only_where_there_is_one(tmp_path, capsys):
    ones = np.ones((16, 16, 1), np.float32)
    polarlab.PolarImage.from_stokes(ones, 0 * ones, 0 * ones, 0.5 * ones).save(tmp_path / "full.npz")
    polarlab.PolarImage.from_stokes(ones, 0 * ones, 0 * ones).save(tmp_path / "linear.npz")
    for form, view in ("picture", "ellipticity"), ("figure", "s3,dop"):
        options = ["-o", str(tmp_path / form), "--format", form, "--view", view]
        assert main(["convert", str(tmp_path / "full.npz"), *options]) == 0
        assert len(list((tmp_path / form).glob("full.*.png"))) == 1
        assert main(["convert", str(tmp_path / "linear.npz"), *options]) == 1
        assert "needs S3" in capsys.readouterr().err
