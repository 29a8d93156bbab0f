import csv
import json

import pytest

from polarlab import Line, Polygon, RegionSet
from polarlab.app.cli.main import main
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from support.solutions import light

SHAPES = {"tip": Polygon([(8, 8), (48, 8), (8, 38)]), "cut": Line(8, 8, 38, 48)}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_raw_tiff(tmp_path / "water.tif", frame := light(40, 1.0, seed=1))
    write_raw_tiff(tmp_path / "sugar.tif", light(30, 1.0, seed=2))
    RegionSet.of(frame, SHAPES, 100).save("regions.json")
    RegionSet(width=frame.width + 2, height=frame.height, shapes=SHAPES).save("wider.json")


def test_saved_and_typed_regions_give_sizes_spreads_and_histograms(tmp_path, capsys):
    asked = ["measure", "sugar.tif", "--regions", "regions.json", "--polygon", "8,8,48,8,8,38"]
    assert main([*asked, "--json", "--csv", "log.csv", "--plot", "profile=cut.svg"]) == 0
    tip, cut, typed = json.loads(capsys.readouterr().out)
    assert (typed["region"], typed["dolp"]) == ("Region 3", tip["dolp"])
    assert (tip["area_mm2"][0], cut["length_mm"][0], cut["area_mm2"][0]) == (pytest.approx(6), 5, None)
    edges, shares = tip["histograms"]["aop_deg"][0].values()
    assert (edges[0] < 30 < edges[-1], sum(shares)) == (True, pytest.approx(1))
    row = next(csv.DictReader((tmp_path / "log.csv").read_text("utf-8-sig").splitlines()))
    assert (row["shape"], row["pixel_size_um"]) == ("polygon 8,8,48,8,8,38", "100")
    assert float(row["aop_spread_deg"]) == pytest.approx(tip["aop_spread_deg"][0])
    assert "Distance (mm)" in (tmp_path / "cut.svg").read_text("utf-8")


def test_a_typed_pixel_size_overrules_the_files_in_an_experiment(capsys):
    asked = ["measure-rotation", "sugar.tif", "--reference", "water.tif", "--regions", "regions.json"]
    assert main([*asked, "--pixel-size", "50um"]) == 0
    assert "tip (polygon 8,8,48,8,8,38; 1.5 mm²)" in capsys.readouterr().out
    assert main([*asked, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["rotation_deg"][0] == pytest.approx(10, abs=0.2)


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ("--regions wider.json", "were drawn on a frame of"),
        ("--regions sugar.tif", "not valid JSON"),
        ("--regions regions.json --roi tip=0,0,8,8", "Two regions are named"),
        ("--regions regions.json --pixel-size 12.5", "such as 12.5um"),
        ("--polygon 0,0,8,8", "3 to 256"),
        ("--polygon 0,0,8,8,9000,0", "does not lie inside"),
    ],
)
def test_mistakes_leave_no_log(asked, cause, tmp_path, capsys):
    assert main(["measure", "sugar.tif", *asked.split(), "--csv", "log.csv"]) != 0
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "log.csv").exists()
