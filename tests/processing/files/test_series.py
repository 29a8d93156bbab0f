import json

import h5py
import numpy as np
import pytest
import tifffile

import polarlab
from polarlab.app.cli.main import main
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset, find_inputs
from polarlab.processing.files.series import series_among

LAYOUT = {"layout": "imx250mzr"}


def write_frames(folder, names, dtype=np.uint8):
    """Each is even, and 10 brighter than the last."""
    folder.mkdir(exist_ok=True)
    for index, name in enumerate(names):
        tifffile.imwrite(folder / name, np.full((16, 16), 100 + 10 * index, dtype))
    return folder


def levels(opened):
    return [int(frame.pixels[0, 0]) for frame in opened]


@pytest.mark.parametrize(
    ("names", "stem"),
    [
        (["f8.tif", "f9.tif", "f10.tif"], "f"),
        (["0000.tif", "0001.tif", "0002.tif"], "shots"),
        (["cam2_007_raw12.tif", "cam2_008_raw12.tif", "cam2_009_raw12.tif"], "cam2_raw12"),
        (["shot (1).tif", "shot (2).tif", "shot (3).tif"], "shot"),
        (["at-09.59.58.tif", "at-09.59.59.tif", "at-10.00.00.tif"], "at"),
    ],
)
def test_a_folder_of_numbered_frames_is_one_series(tmp_path, names, stem):
    folder = write_frames(tmp_path / "shots", [*names, "dark.tif"])
    with polarlab.open(folder, **LAYOUT) as opened:
        assert (opened.kind, opened.stem, levels(opened)) == ("series", stem, [100, 110, 120])
        assert opened.source(1).name == names[1]
    with polarlab.open(folder / names[1], series=True, **LAYOUT) as opened:
        assert levels(opened) == [100, 110, 120]
    with polarlab.open(folder / names[1], **LAYOUT) as opened:
        assert levels(opened) == [110]


@pytest.mark.parametrize("name", ["run{a}_{b}.tif", "{b}_cam{a}.tif"])
def test_counters_that_start_alike_are_separate_series(tmp_path, name):
    write_frames(tmp_path, [name.format(a=a, b=b) for a in (1, 2) for b in (1, 2, 3)])
    assert [len(series.files) for series in series_among(tmp_path.iterdir())] == [3, 3]
    assert len(find_inputs([tmp_path], ImportPreset(**LAYOUT))) == 6
    firsts = [tmp_path / name.format(a=a, b=1) for a in (1, 2)]
    assert find_inputs([tmp_path], ImportPreset(series=True, **LAYOUT)) == firsts
    with pytest.raises(InputError, match=r"2 series.*--series"):
        polarlab.open(tmp_path, **LAYOUT)


def test_another_folder_opens_only_if_it_holds_one_input(tmp_path):
    with pytest.raises(InputError, match="no frames"):
        polarlab.open(tmp_path, **LAYOUT)
    with polarlab.open(write_frames(tmp_path, ["10ms.tif"]), **LAYOUT) as opened:
        assert levels(opened) == [100]
    with pytest.raises(InputError, match=r"2 separate inputs.*--series"):
        polarlab.open(write_frames(tmp_path, ["10ms.tif", "20ms.tif"]), **LAYOUT)
    with polarlab.open(tmp_path, series=True, **LAYOUT) as opened:
        assert levels(opened) == [100, 110]


def test_a_series_has_one_scale_and_names_its_gaps_and_faults(tmp_path):
    write_frames(tmp_path, [f"f{number}.tif" for number in (1, 2, 3, 6, 7)], np.uint16)
    tifffile.imwrite(tmp_path / "f7.tif", np.arange(60000, 60256, dtype=np.uint16).reshape(16, 16))
    tifffile.imwrite(tmp_path / "f2.tif", np.zeros((8, 8), np.uint16))
    with polarlab.open(tmp_path, **LAYOUT) as opened:
        assert opened[0].white_level == 65535
        assert "skips 2" in opened.notes[-1]
        with pytest.raises(InputError, match=r"f2\.tif is not of the series' size"):
            opened[1]


def test_the_images_of_angle_sets_are_no_series(tmp_path):
    write_frames(tmp_path, [f"scene{scene}_{angle}.tif" for scene in (1, 2) for angle in (0, 45, 90, 135)])
    assert len(find_inputs([tmp_path], ImportPreset(series=True))) == 2
    with polarlab.open(tmp_path / "scene2_45.tif", series=True) as opened:
        assert opened.kind == "angles"


def test_a_series_is_measured_and_converted_as_one(tmp_path, capsys):
    folder = write_frames(tmp_path / "shots", ["f1.tif", "f2.tif", "f3.tif"])
    assert main(["measure", str(folder), "--layout=imx250mzr", "--roi=0,0,16,16", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    np.testing.assert_allclose([row["s0"][0] for row in rows], np.array([200, 220, 240]) / 255, rtol=1e-5)
    convert = ["convert", *map(str, folder.iterdir()), "--series", "--layout=imx250mzr", "-o", str(tmp_path / "out")]
    convert += ["--method=bilinear", "--format=hdf5", "--products=dolp"]
    assert main(convert) == 0
    with h5py.File(tmp_path / "out" / "f.h5") as file:
        assert len(file["dolp"]) == 3
    tifffile.imwrite(folder / "f3.tif", np.full((16, 16), 50, np.uint8))
    assert main(convert) == 1, "an output whose last frame has changed is not finished"
