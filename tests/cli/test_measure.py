import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import tifffile

from polarlab.app.cli.main import main
from polarlab.processing.applications import Reference
from polarlab.processing.calibration import Calibration
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.experiments import Experiment, MeasurementLog, OpticalRotation, columns_of
from polarlab.processing.files.inputs import ImportPreset, open_input
from polarlab.processing.images.image import PolarImage
from polarlab.processing.measuring import Rectangle
from support.real_data import DATA, needs_real_data
from support.solutions import light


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
    cell = np.tile(np.array([[99, 100], [100, 101]], np.uint8), (16, 16))
    tifffile.imwrite(stack[1], np.stack([cell * n for n in (1, 2, 1, 2, 1)]), photometric="minisblack")
    with open_input(stack[1], ImportPreset(layout="imx250mzr")) as opened:
        blank = Calibration.blank(opened[0])
    # With these gains, samples of 99, 100 over 100, 101 are unpolarized light.
    flat = np.tile([[0.99, 1], [1, 1.01]], (16, 16))
    calibration = blank.with_part("flat", blank.defects, {"flat": flat})
    calibration.save(tmp_path / "sensor.npz")
    assert main([*stack, "--roi=0,0,16,16", "--average=5", f"--calibration={tmp_path / 'sensor.npz'}", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["dolp"], found["aop"]) == (pytest.approx([0], abs=1e-5), [None])
    assert (found["provenance"]["calibration"], found["marks"]) == (calibration.name, [""])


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


def test_a_mean_of_unlike_frames_is_marked_and_is_no_reference(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    scenes = {"water": [20] * 4, "filled late": [20, 20, 7, 7], "flicker": [7] * 4}
    for name, angles in scenes.items():
        frames = [light(angle, s0=0.5 + 0.1 * n, seed=n).pixels for n, angle in enumerate(angles)]
        tifffile.imwrite(f"{name}.tif", np.stack(frames), photometric="minisblack")
    options = ["--layout=imx250mzr", "--bits=12", "--black-level=200", "--roi=8,8,48,48", "--json"]
    for name, marks in (("filled late", ["unsteady"]), ("flicker", [""])):
        assert main(["measure-rotation", f"{name}.tif", "--reference=water.tif", *options]) == 0
        assert json.loads(capsys.readouterr().out)["marks"] == marks
    assert main(["measure-rotation", "flicker.tif", "--reference=filled late.tif", *options]) == 1
    assert "The scene changes" in capsys.readouterr().err


def test_a_full_disk_leaves_whole_rows(tmp_path):
    resource = pytest.importorskip("resource")
    result = Experiment().measure(light(20), {"cell": Rectangle(8, 8, 48, 48)})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with MeasurementLog(path := tmp_path / "log.csv", result.experiment) as log:
        log.write(result)
        whole = path.read_bytes()
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) + 60, limits[1]))
        try:
            with pytest.raises(PolarlabError, match="Cannot write"):
                log.write(result)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == whole
    resource.setrlimit(resource.RLIMIT_FSIZE, (60, limits[1]))
    try:
        with pytest.raises(PolarlabError, match="Cannot write"):
            MeasurementLog(tmp_path / "second.csv", result.experiment)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path]


def test_a_log_keeps_names_and_has_one_writer(tmp_path):
    names = ["Marker 1", "a;c", "10x"]
    result = Experiment().measure(light(20), dict.fromkeys(names, Rectangle(8, 8, 48, 48)))
    with MeasurementLog(path := tmp_path / "log.csv", result.experiment) as log:
        log.write(result)
        with pytest.raises(PolarlabError, match="Another run is writing"):
            MeasurementLog(path, result.experiment, overwrite=True)
    assert {row["region"] for row in csv.DictReader(path.read_text("utf-8-sig").splitlines())} == set(names)
    assert list(tmp_path.iterdir()) == [path]


def test_the_columns_of_version_1_are_all_kept():
    released = """time_utc frame averaged_frames region shape colour s0 s0_uncertainty s0_low95 s0_high95 dolp
        dolp_uncertainty dolp_low95 dolp_high95 aop_deg aop_deg_uncertainty aop_deg_low95 aop_deg_high95 s1 s2
        dolp_uncorrected cells clipped_cells rotation_deg rotation_uncertainty_deg concentration_g_per_ml
        concentration_uncertainty_g_per_ml ambiguity_g_per_ml source simulated calibration convention log_version"""
    columns = columns_of(OpticalRotation(Reference(light(20))))
    assert [name for name in columns if name in released.split()] == released.split()
    assert len(set(columns)) == len(columns)


def test_an_export_that_was_smoothed_is_marked():
    image = PolarImage.from_channels(np.full((32, 32, 4), 0.3, np.float32))
    for settings, marks in (({}, ""), ({"noise": 1}, "smoothed"), ({"noise": 1, "keep_faint": True}, "")):
        found = Experiment().measure(replace(image, settings=settings), {"all": Rectangle(0, 0, 32, 32)})
        assert found.regions["all"].marks == (marks,)
