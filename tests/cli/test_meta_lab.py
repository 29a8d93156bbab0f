import json

import cv2
import numpy as np
import pytest
import tifffile

import polarlab
from polarlab.app.cli.main import main
from polarlab.app.workflows.meta.sensor_files import name_frames
from polarlab.processing.metaoptics.design_file import save_design
from support.grating_bench import Bench, small_design


def meta(*arguments):
    return main(["meta", *map(str, arguments)])


@pytest.mark.parametrize(
    "stems",
    [
        "H V D A R L",
        "run_a_H_001 run_a_V_002 run_a_D_003 run_a_A_004 run_a_R_005 run_a_L_006",
        "horizontal Vertical diagonal anti-diagonal RCP LCP",
        "0deg 90deg +45deg -45deg right left",
        "pol-0 pol-90 pol+45 pol-45 pol-rhc pol-lhc",
        "lin000 lin090 lin045 lin135 circ_R circ_L",
    ],
)
def test_frames_are_known_by_their_usual_names(tmp_path, stems):
    paths = [tmp_path / f"{stem}.png" for stem in (*stems.split(), "dark")]
    for path in (*paths, tmp_path / "scene.png"):
        path.touch()
    assert name_frames([tmp_path]) == dict(zip([*"HVDARL", "dark"], paths, strict=True))


def test_missing_and_doubtful_names_are_refused_until_they_are_stated(tmp_path):
    for stem in ("H_1", "H_2", "V", "D", "A", "R"):
        (tmp_path / f"{stem}.tif").touch()
    with pytest.raises(polarlab.InputError, match="could be frame H"):
        name_frames([tmp_path])
    with pytest.raises(polarlab.InputError, match="No frame is named L"):
        name_frames([tmp_path, f"H={tmp_path / 'H_2.tif'}"])


def test_a_rehearsal_gives_back_its_truth_with_provenance(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_design(tmp_path / "small.npz", small_design())
    assert meta("simulate", "--design", "small.npz", "--lab-frames", "-o", "out") == 0
    assert meta("calibrate", "out/frames", "--design", "small.npz", "-o", "camera.npz") == 0
    for output in ("scene.h5", "scene.png"):
        assert meta("decode", "out/frames/scene.tif", "--calibration", "camera.npz", "-o", output) == 0
    assert "Simulated: scene.tif through small.npz" in capsys.readouterr().out
    with polarlab.open("scene.h5") as opened, np.load("out/truth.npz") as truth:
        image, provenance = opened[0], opened.provenance
        found = np.array([image.s0, image.s1, image.s2, image.s3]).transpose(3, 0, 1, 2)[::-1]
        errors = np.square(found - truth["stokes"]).mean()
    assert -10 * np.log10(errors) > json.loads((tmp_path / "out/scores.json").read_text())["scores"]["psnr"] - 1
    assert (provenance.source.name, provenance.simulated, provenance.method) == ("scene.tif", True, "grating")
    np.testing.assert_array_equal(polarlab.decode_metasurface("out/frames/scene.tif", "camera.npz").s3, image.s3)


def test_plain_files_in_counts_and_a_stack_are_decoded(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    bench = Bench(small_design())
    save_design(tmp_path / "small.npz", bench.design)
    (tmp_path / "flats").mkdir()
    for name, frame in zip(("0", "90", "45", "135", "right", "left"), bench.six().values(), strict=True):
        cv2.imwrite(f"flats/{name}.png", frame.pixels)
    cv2.imwrite("flats/dark.png", bench.frame([0, 0, 0, 0]).pixels)
    tifffile.imwrite("run.tif", [bench.frame([1, 0, 0, s3]).pixels for s3 in (0.5, -0.25)])
    calibrate = "calibrate", "flats", "--design", "small.npz", "-o", "camera.npz", "--json"
    assert meta(*calibrate) != 0
    assert "--bits" in capsys.readouterr().err
    assert meta(*calibrate, "--bits", 12) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["turn_deg"], facts["scale"]) == pytest.approx((1.3, 1.04), abs=0.02)
    assert meta("decode", "run.tif", "--calibration", "camera.npz", "--bits", 12, "-o", "run.h5") == 0
    with polarlab.open("run.h5") as opened:
        assert [each.s3.mean() for each in opened] == pytest.approx([0.5, -0.25], abs=0.01)
    assert meta("decode", "run.tif", "--calibration", "small.npz", "-o", "other.h5") != 0
    assert "no metasurface calibration" in capsys.readouterr().err
