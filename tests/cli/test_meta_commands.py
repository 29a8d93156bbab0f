import json
from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from polarlab.app.cli.main import main
from polarlab.app.workflows.meta import train as training
from polarlab.processing.core.errors import CancelledError
from polarlab.processing.metaoptics.design_file import load_design, save_design
from polarlab.processing.metaoptics.optics.mask import Mask
from polarlab.processing.metaoptics.recipe import Recipe
from polarlab.processing.metaoptics.recipe_file import load_recipe


def meta(*arguments):
    return main(["meta", *map(str, arguments)])


def test_evaluate_scores_every_shipped_design_under_both_lights(capsys):
    assert meta("evaluate", "--json", "--scenes", 1) == 0
    out, err = capsys.readouterr()
    assert err.count("green and red are inferred") == 1
    rows = json.loads(out)
    assert [row["mask"] for row in rows] == 4 * ["trained", "random", "none"] + 2 * ["grating"]
    for row in rows:
        assert row["psnr"] == pytest.approx(-10 * np.log10(row["mse"]))
        assert {row["light"], row["other_light"]["light"]} == {"coherent", "incoherent"}
        assert row["other_gauge"]["gauge"] == "ey-real"
        assert row["baselines"]["zero_polarization"]["skills"] == [1, 0, 0, 0]
        assert 0 < row["throughput"] < 1.001
        assert row["fps"] > 0
        assert row["lit_surround"]["psnr"] != row["weak_s3"]["psnr"] != row["psnr"]
        errors_nm = [] if (row["stage"], row["mask"]) == (1, "none") else [-10, 10]
        assert [each["nm"] for each in row["width_errors"]] == errors_nm


def test_evaluate_solves_the_pillars_anew_when_asked(tmp_path, capsys):
    design = load_design("stage1-mono-trained")
    # Two pillars keep the solver quick. The transmissions that the file holds are false, and pass no light.
    a_um = np.where(np.indices(design.mask.a_um.shape).sum(0) % 2, 0.1, 0.15)
    mask = Mask(a_um, a_um, design.mask.theta_rad, 0 * design.mask.t_a, 0 * design.mask.t_b)
    save_design(path := tmp_path / "two.npz", replace(design, mask=mask))
    rows = []
    for atoms in [], ["--atoms", "table"], ["--atoms", "solver"]:
        assert meta("evaluate", path, "--json", "--scenes", 1, "--size", 32, "--width-error", 0, *atoms) == 0
        rows += json.loads(capsys.readouterr().out)
    assert [(row["atoms"], row["width_errors"]) for row in rows[1:]] == [("table", []), ("solver", [])]
    assert rows[0]["throughput"] == 0
    assert 0.1 < rows[2]["throughput"] == pytest.approx(rows[1]["throughput"], rel=0.02)


def test_simulate_writes_what_it_scored_and_evaluate_agrees(tmp_path, capsys):
    assert meta("simulate", "--design", "stage1-mono-trained", "-o", tmp_path) == 0
    assert meta("simulate", "-o", tmp_path) == 1
    assert "already exists" in capsys.readouterr().err
    with np.load(tmp_path / "truth.npz") as truth, np.load(tmp_path / "recovered.npz") as recovered:
        mse = np.mean((truth["stokes"] - recovered["stokes"]) ** 2)
    assert json.loads((tmp_path / "scores.json").read_text())["scores"]["mse"] == pytest.approx(mse, rel=1e-4)
    assert meta("evaluate", "stage1-mono-trained", "--scenes", 1) == 0
    assert f"{-10 * np.log10(mse):.2f}" in capsys.readouterr().out.splitlines()[2]


def test_a_camera_frame_takes_the_ordinary_light_design(tmp_path, capsys):
    np.save(tmp_path / "frame.npy", np.full((32, 48), 128, np.uint8))
    assert meta("simulate", tmp_path / "frame.npy", "--layout", "imx250mzr", "-o", tmp_path / "out", "--json") == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["design"]["name"] == "ordinary-light.npz"
    assert "S3, so it is taken as 0" in err


def test_training_without_torch_says_how_to_get_it(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("polarlab.processing.core.extras.find_spec", lambda name: None)
    assert meta("train", "two-cores", "-o", tmp_path / "d.npz") == 1
    assert "pip install" in capsys.readouterr().err


def test_a_resumed_training_equals_an_unbroken_one(tmp_path, capsys):
    path, whole, resumed = tmp_path / "tiny.toml", tmp_path / "whole.npz", tmp_path / "resumed.npz"
    path.write_text("sensor_px = 16\nwidths = [4, 8]\ndropout = 0.1\nscenes = 20\nsteps = 6\nvalidate_every = 2")
    assert meta("train", path, "-o", whole) == 0
    assert "Step 6 of 6: training loss" in capsys.readouterr().err
    recipe, cancel, notes, losses = load_recipe(path), Event(), [], []
    with pytest.raises(CancelledError):
        training.train(recipe, resumed, progress=lambda done: done < 0.5 or cancel.set(), cancel=cancel)
    assert not resumed.exists()
    training.train(recipe, resumed, on_note=notes.append, on_losses=lambda *row: losses.append(row))
    assert notes == ["Resuming from step 3 of 6."]
    first, second = load_design(whole), load_design(resumed)
    assert first.history == second.history == tuple(losses)
    assert first.decoder_onnx == second.decoder_onnx
    assert np.array_equal(first.mask.theta_rad, second.mask.theta_rad)
    assert not training.checkpoint_of(resumed).exists()


def test_images_that_join_the_folder_later_leave_the_splits_alone(tmp_path, capsys):
    def add_images(numbers):
        for number in numbers:
            np.save(folder / f"{number:02}.npy", np.tile(np.float32([1, 0.5, 0, 0]) * (number + 1) / 40, (16, 16, 1)))

    def scored():
        assert meta("evaluate", design, "--json") == 0
        return json.loads(capsys.readouterr().out)[0] | {"fps": 0}

    (folder := tmp_path / "scenes").mkdir()
    add_images(range(10, 20))
    recipe = Recipe(sensor_px=16, widths=(4, 8), scenes=20, steps=4, data=str(folder), data_axes="HWS")
    design, cancel = tmp_path / "design.npz", Event()
    with pytest.raises(CancelledError):
        training.train(recipe, design, progress=lambda done: cancel.set(), cancel=cancel)
    add_images([0])
    training.train(recipe, design)
    assert load_design(design).image_names == tuple(f"{number}.npy" for number in range(10, 20))
    before = scored()
    add_images(range(1, 10))
    assert scored() == before
    (folder / "12.npy").unlink()
    assert meta("evaluate", design) == 1
    assert "has lost images" in capsys.readouterr().err
