import csv
import json

import numpy as np
import pytest
import tifffile

from polarlab.app.cli.main import main
from polarlab.processing.calibration import Calibration
from polarlab.processing.files.inputs import ImportPreset, open_input
from support.real_data import DATA, needs_real_data


@pytest.fixture
def stack(tmp_path):
    cell = np.tile(np.array([[10, 20], [30, 40]], np.uint8), (16, 16))
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([cell * n for n in range(1, 6)]), photometric="minisblack")
    return ["measure", str(tmp_path / "stack.tif"), "--layout", "imx250mzr"]


def test_one_region_of_one_frame_is_one_object(stack, capsys):
    assert main([*stack, "--roi", "0,0,8,8", "--frames", "0", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [*found["s0"], *found["dolp"], *found["aop"]] == pytest.approx([50 / 255, 0.632456, 170.78253])
    assert found["cells"] == [16]


@needs_real_data
def test_four_real_polarizers(capsys):
    regions = [f"--roi={x},1040,200,200" for x in (260, 920, 1500, 2080)]
    assert main(["measure", str(DATA / "raw" / "mono-polarizers.png"), "--layout=imx250mzr", *regions, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [each["aop"][0] for each in found] == pytest.approx([83.2, 43.7, 175.2, 135.7], abs=0.2)
    assert [each["dolp"][0] for each in found] == pytest.approx([0.501, 0.416, 0.396, 0.429], abs=0.005)


def test_averages_are_logged_and_plotted_and_never_overwritten(stack, tmp_path, capsys):
    log = tmp_path / "log.csv"
    command = [*stack, "--line", "=$\\x$=2,16,30,16", "--average", "2", "--csv", str(log)]
    plots = {kind: tmp_path / f"{kind}.svg" for kind in ("profile", "curves", "time")}
    assert main([*command, *(f"--plot={kind}={path}" for kind, path in plots.items())]) == 0
    assert "Only 1 of 2" in capsys.readouterr().err
    written = log.read_text("utf-8-sig")
    rows = list(csv.DictReader(written.splitlines()))
    assert [float(row["s0"]) * 255 for row in rows] == pytest.approx([75, 175, 250])
    assert rows[0]["region"] == "'=$\\x$"
    assert all("<svg" in path.read_text("utf-8") for path in plots.values())
    assert main(command) == 1
    assert log.read_text("utf-8-sig") == written


def test_a_calibration_corrects_the_average_and_is_named(stack, tmp_path, capsys):
    with open_input(stack[1], ImportPreset(layout="imx250mzr")) as opened:
        blank = Calibration.blank(opened[0])
    # With these gains, samples of 10, 20 over 30, 40 are unpolarized light.
    flat = np.tile([[0.4, 0.8], [1.2, 1.6]], (16, 16))
    calibration = blank.with_part("flat", blank.defects, {"flat": flat})
    calibration.save(tmp_path / "sensor.npz")
    assert main([*stack, "--roi=0,0,16,16", "--average=5", f"--calibration={tmp_path / 'sensor.npz'}", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["dolp"], found["aop"]) == (pytest.approx([0], abs=1e-5), [None])
    assert found["provenance"]["calibration"] == calibration.name


def test_a_live_camera(capsys):
    assert main(["measure", "--camera", "sim", "--ellipse", "100,100,40,40", "--average", "2", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["averaged_frames"], found["provenance"]["simulated"]) == (2, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "no region"),
        ("--roi 1,2,3", "four whole numbers"),
        ("--roi 0,0,99,9", "inside"),
        ("--roi 0,0,8,8 --frames 9:", "5 frames"),
        ("--roi 0,0,8,8 --plot profile=a.png", "--line"),
        ("--roi 0,0,8,8 --gain-db 3", "for cameras"),
    ],
)
def test_mistakes_end_in_one_line(stack, capsys, options, cause):
    assert main([*stack, *options.split()])
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
