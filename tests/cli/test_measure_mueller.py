import json

import numpy as np
import pytest
import tifffile

import polarlab
from polarlab.app.cli.main import main
from polarlab.processing.polarimetry.mueller import read_mueller
from support.mueller_frames import GEARED, IMPERFECT, MIXED, field, sweep

STATED = ["--layout", "imx250mzr", "--bits", "12"]


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, (name, matrix) in enumerate({"air": np.eye(4), "sample": MIXED}.items()):
        (tmp_path / name).mkdir()
        frames = sweep(field(matrix), "imx250mzr", plates=IMPERFECT, seed=seed)
        for (first, second), frame in zip(GEARED, frames, strict=True):
            tifffile.imwrite(tmp_path / name / f"{first:g}_{second:g}.tif", frame.pixels)


def test_folders_become_a_file_that_verifies_and_reopens(folders, capsys, tmp_path):
    assert main(["measure-mueller", "sample", "--air", "air", "-o", "m.npz", "--grid", "grid.png", *STATED]) == 0
    with np.load("m.npz") as stored:
        arrays = dict(stored)
    np.testing.assert_allclose(arrays["mueller"].mean((0, 1, 2)), MIXED, atol=0.005)
    assert np.nanmedian(arrays["axis_deg"]) == pytest.approx(25, abs=0.3)
    image = polarlab.measure_mueller("sample", "air", layout="imx250mzr", bits=12)
    assert np.array_equal(image.mueller, read_mueller("m.npz").mueller)
    assert main(["verify", "m.npz"]) == 0
    capsys.readouterr()
    assert main(["measure-mueller", "m.npz", "--roi", "all=0,0,32,32", "--json", "--maps", "maps.svg"]) == 0
    (row,) = json.loads(capsys.readouterr().out)["regions"]
    assert abs(row["retardance_deg"] - 50) < 3 * row["retardance_deg_uncertainty"] < 1
    assert "Depolarization" in (tmp_path / "maps.svg").read_text("utf-8")
    arrays["mueller"][0, 0, 0, 1, 1] += 0.1
    np.savez("changed.npz", **arrays)
    assert main(["verify", "changed.npz"]) == 1
    assert main(["measure-mueller", "changed.npz", "--roi", "0,0,8,8"]) == 1
    assert "was changed or damaged" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sample"], "Nothing is asked for"),
        (["sample", "-o", "m.tif"], "End its name in .npz"),
        (["air", "--air", "sample", "-o", "m.npz"], "Take the sample out"),
        (["sample", "--air", "air", "--retardance-deg", "80", "-o", "m.npz"], "Leave out"),
        (["sample", "--retardance-deg", "180", "-o", "m.npz"], "do not determine"),
    ],
)
def test_mistakes_end_in_one_line(folders, capsys, tmp_path, arguments, words):
    assert main(["measure-mueller", *arguments, *STATED]) == 1
    assert words in capsys.readouterr().err
    assert not (tmp_path / "m.npz").exists()
