"""`polarlab merge` on files as other programs write them."""

import numpy as np
import pytest
import tifffile

import polarlab
from polarlab.app.cli.main import main
from support.brackets import bracket, mosaic_of, ramp

FRAMES = bracket(mosaic_of(ramp(), 0.4, 100))
READ_AS = ["--layout", "imx250myr", "--bits", "12"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bracket").mkdir()
    for frame, name in zip(FRAMES, ("100us", "0.8ms", "6,4 ms", "51.2ms", "0.4096s"), strict=True):
        tifffile.imwrite(tmp_path / "bracket" / f"cam2_{name}.tif", frame.pixels)
    tifffile.imwrite(tmp_path / "stack.tif", np.array([each.pixels for each in FRAMES[::-1]]))
    return tmp_path


@pytest.mark.parametrize("source", [["bracket"], ["stack.tif", "--exposures-ms", "409.6,51.2,6.4,0.8,0.1"]])
def test_the_result_opens_without_options(folder, source, capsys):
    assert main(["merge", str(folder / source[0]), *source[1:], *READ_AS, "-o", str(folder / "hdr.tif")]) == 0
    assert "add 72 dB" in capsys.readouterr().err
    with polarlab.open(folder / "hdr.tif") as opened:
        assert opened[0].exposure_s == pytest.approx(1e-4)
        darkest = polarlab.measure(opened[0], (428, 4, 48, 40))
    assert darkest.dolp == pytest.approx(0.4, abs=0.01)
    assert not darkest.marks.any()
    assert main(["verify", str(folder / "hdr.tif")]) == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "--exposures-ms"),
        (["--exposures-ms", "fast,slow"], "no list of exposures"),
        (["-o", "hdr.png"], "End its name in .tif"),
        (["-o", "stack.tif", "--overwrite"], "one of the bracket's frames"),
    ],
)
def test_mistakes_end_in_one_line(folder, options, words, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    assert main(["merge", "stack.tif", *READ_AS, "-o", "hdr.tif", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not (folder / "hdr.tif").exists()
