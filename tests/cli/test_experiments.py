import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from polarlab.app.cli.main import main
from polarlab.drivers.simulated.experiments import stress_truth

MANUAL = "".join(
    (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8") for page in ("measuring.md", "stress.md")
)
BLOCKS = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
SUGAR, STRESS, VIEWS = (
    next(block.splitlines() for block in BLOCKS if f"polarlab measure-{command} " in block)
    for command in ("rotation", "birefringence", "views")
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(shlex.split(line.removeprefix("polarlab "))) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_the_manuals_sugar_experiment(run):
    assert [run(line) for line in SUGAR][-1].count("dextrorotatory") == 3
    found = json.loads(run(f"{SUGAR[-1]} --json"))
    assert found["rotation_deg"] == pytest.approx([12.3, 16.3, 22.2], abs=0.07)
    assert found["concentration_g_per_ml"] == pytest.approx([0.2] * 3, abs=5e-4)
    assert found["warnings"] == []

    wrapping = "measure-rotation sugar.tif --reference water.tif --roi 818,668,200,200"
    run(f"{wrapping} --standard 0.4=sugar.tif --average 2 --csv log.csv")
    rows = list(csv.DictReader(Path("log.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [float(row["rotation_deg"]) for row in rows] == pytest.approx([24.7, 32.7, 44.4] * 2, abs=0.1)
    assert [float(row["concentration_g_per_ml"]) for row in rows] == pytest.approx([0.4] * 6, abs=1e-3)

    assert "one wavelength" in run(f"{wrapping} --path-dm 1 --specific-rotation 66.5 --wavelength-nm 589", 1)
    assert "Give all three" in run(f"{wrapping} --specific-rotation 66.5", 1)
    assert "absent.npz" in run(wrapping.replace("water.tif", "absent.npz"), 1)
    assert "absent.npz" in run(f"{wrapping} --calibration absent.npz", 1)
    linear = "measure-birefringence sugar.tif --reference water.tif --handedness right -o maps.npz"
    assert "does not show circular light" in run(linear, 1)
    assert not Path("maps.npz").exists()


@pytest.fixture(autouse=True)
def no_lost_frames(monkeypatch):
    """A frame's id seeds its noise, so a busy machine that lost frames would change the last digit of a reading."""
    monkeypatch.setattr("polarlab.drivers.simulated.camera.BUFFERED_FRAMES", 10**6)


def test_the_manuals_stress_experiment(run):
    printed = [run(line) for line in [*STRESS[:-1], f"{STRESS[-1]} --roi Empty=940,20,200,150"]][-1]
    assert printed.count("(66.9 nm)") + printed.count("(66.8 nm)") == 3
    assert printed.count("fast axis") == 3
    assert printed.count("stress 0.143 MPa") == 3
    with np.load("stress.npz") as maps:
        plate = json.loads(str(maps["description"]))["regions"]["Region 1"]
        error_nm = maps["retardance_nm"][..., 1] - stress_truth(1224, 1024)[0]
        # The disc is squeezed from above and below, so its centre's fast axis is upright.
        assert np.median(maps["fast_axis_deg"][500:524, 430:452]) == pytest.approx(90, abs=0.5)
    assert plate["retardance_deg"][1] == pytest.approx(45, abs=0.1)
    assert plate["fast_axis_deg"] == pytest.approx([30] * 3, abs=0.1)
    assert np.median(np.abs(error_nm)) < 1.5
    assert "already exists" in run(STRESS[-1], 1)

    run(VIEWS[0].replace("run.tif", "part.tif"))
    with np.load("views.npz") as views:
        on_plate = [views[name][420:600, 950:1080, 1].mean() for name in ("least", "polarizer", "greatest")]
    assert on_plate == pytest.approx([0.14, 0.71, 0.71], abs=0.03)
    for name in ("stress.png", "views.png"):
        with Image.open(name) as picture:
            assert np.asarray(picture).std() > 20


def test_the_manuals_band_calibration(run):
    calibrate, use = next(block for block in BLOCKS if "measure-bands" in block).splitlines()
    for line in (*STRESS[:-1], calibrate):
        run(line)
    found = json.loads(run(f"{use} --json --csv log.csv"))
    # The disc's centre has 45 nm, and falls off to the sides.
    assert found["regions"]["Region 1"]["retardance_nm"] == pytest.approx([45] * 3, abs=1.5)
    row = next(csv.DictReader(Path("log.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert (row["bands"], row["band_plates"], row["wavelength_nm"]) == ("bands.npz", "plate 66.9±0.5 nm", "610")
    assert "Leave out --wavelength-nm" in run(f"{use} --wavelength-nm 535", 1)
    assert "Give both" in run(f"{use} --thickness-mm 6", 1)
    assert "band calibration" in run(use.replace("bands.npz", "empty.npz"), 1)
    assert "No bands near" in run(f"{calibrate.replace('66.9+-0.5', '200')} --overwrite", 1)
