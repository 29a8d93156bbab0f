import csv
import json
import multiprocessing
import runpy
from functools import partial
from threading import Event

import imagecodecs
import numpy as np
import pytest
from scipy import io

from polarlab.app.cli.main import main
from polarlab.app.workflows.datasets.evaluate import EvaluateSettings, evaluate
from polarlab.app.workflows.datasets.export import DatasetExportSettings, export_dataset
from polarlab.app.workflows.datasets.train import TrainSettings
from polarlab.app.workflows.datasets.train import train as train_model
from polarlab.processing import demosaic
from polarlab.processing.core.errors import CancelledError
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.demosaic.model import load_model
from polarlab.processing.files.reading import read_frame
from polarlab.processing.files.scenes.ground_truth import open_ground_truth
from polarlab.processing.learning.scenes import generate_scenes
from support.real_data import DATA, needs_real_data

train_in_subprocess = partial(train_model, in_subprocess=True)
NAMES = ("test/=1+1", "train/007", "train/cup")
PEER_SCORER = DATA.parent / "tools" / "score.py"


def save(folder, scene):
    folder.mkdir(parents=True)
    for index, angle in enumerate((0, 45, 90, 135)):
        codes = np.rint(scene[:, :, index] * 65535).astype(np.uint16)
        (folder / f"{angle}.png").write_bytes(imagecodecs.png_encode(codes))


@pytest.fixture
def dataset(tmp_path):
    for name, scene in zip(NAMES, generate_scenes(3, seed=5, size=64), strict=True):
        save(tmp_path / "set" / name, scene[:56])
    return tmp_path / "set"


def run(*arguments):
    return main(list(map(str, arguments)))


def test_a_model_learns_from_train_scenes_and_knows_them_after_an_export(dataset, tmp_path, capsys):
    model, exported = tmp_path / "own.npz", tmp_path / "kaust"
    assert run("train", dataset, "-o", model, "--patches", 1000, "--rounds", 1) == 0
    assert "Left out 1 of 3" in capsys.readouterr().err
    assert imagecodecs.imread(tmp_path / "own-atoms.png").std() > 20
    scoring = ["--method", "wiener", "--model", model, "--model", "shipped"]
    assert run("evaluate", dataset, *scoring, "--crops", tmp_path / "crops") == 0
    out, err = capsys.readouterr()
    assert out.startswith("1 scene,")
    assert "Warning" not in err
    assert len(list((tmp_path / "crops").iterdir())) == 1
    assert run("export-dataset", dataset, "-o", exported, "--format", "kaust") == 0
    assert run("evaluate", exported, *scoring, "--all") == 0
    assert "wiener (own.npz) was trained on 2 of the 3" in capsys.readouterr().err


def test_the_networks_are_adapted_to_a_dataset(dataset, tmp_path, capsys):
    path = tmp_path / "mine.npz"
    assert run("train", dataset, "-o", path, "--steps", 3) == 2
    assert "Add --network" in capsys.readouterr().err
    assert run("train", dataset, "-o", path, "--patches", 1000, "--rounds", 1, "--network", "--steps", 3) == 0
    assert sorted(each.name for each in tmp_path.iterdir()) == ["mine-atoms.png", "mine.npz", "set"]
    raw = IMX250MYR.mosaic(next(generate_scenes(1, seed=6, size=64)))
    mine, shipped, linear = (
        demosaic(raw, IMX250MYR, method, model=model).channels
        for method, model in [(None, path), ("neural", None), ("wiener", None)]
    )
    assert 0 < np.std(mine - shipped) < 0.3 * np.std(linear - shipped)


def test_training_in_a_subprocess_finishes_or_is_cancelled(dataset, tmp_path):
    fractions, cancel = [], Event()
    result = train_in_subprocess(
        TrainSettings(tmp_path / "own.npz", dataset, patches=1000, rounds=1), progress=fractions.append
    )
    assert result.scenes == NAMES[1:]
    assert load_model(result.model).description == "2 scenes of set, seed 0"
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)
    with pytest.raises(CancelledError):
        train_in_subprocess(TrainSettings(tmp_path / "no" / "m.npz"), progress=lambda _: cancel.set(), cancel=cancel)
    assert not list((tmp_path / "no").iterdir())
    assert "polarlab-train" not in [child.name for child in multiprocessing.active_children()]


def test_a_folder_that_takes_no_file_is_found_before_training(tmp_path, monkeypatch, capsys):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr("pathlib.Path.touch", refuse)
    monkeypatch.setattr(
        "polarlab.app.workflows.datasets.train.train_model", lambda *_, **__: pytest.fail("It trained.")
    )
    assert main(["train", "-o", str(tmp_path / "model.npz")]) == 1
    assert "permission was denied" in capsys.readouterr().err


def test_reports_keep_names_as_text_and_perfect_scores_valid(tmp_path, capsys):
    for name in ("=1+1", "007", "mar-1", "cup"):
        save(tmp_path / "flat" / name, np.ones((44, 44, 4, 3)))
    command = ["evaluate", tmp_path / "flat", "--method", "bilinear", "--per-scene"]
    assert run(*command, "--json", "--mono") == 0
    report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    mean = report["methods"][0]["mean"]
    assert (mean["psnr_db"], mean["ciede2000"], report["layout"]) == ("Infinity", None, "imx250mzr")
    assert "perfect" in report["warnings"][0]
    assert run(*command, "-o", tmp_path / "scores.csv") == 0
    rows = csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines())
    assert {row["scene"] for row in rows} == {"", "'=1+1", "'007", "'mar-1", "cup"}
    assert run(*command, "-o", tmp_path / "scores.csv") == 1


@pytest.mark.parametrize("layout", ["tokyo", "kaust", "mosaics"])
def test_exports_read_back(dataset, tmp_path, layout):
    settings = DatasetExportSettings(dataset, tmp_path / "out", layout)
    result, scenes = export_dataset(settings), open_ground_truth(dataset).scenes
    truth = scenes[0].load()
    assert json.loads(result.manifest.read_bytes())["scenes"][0]["sources"][1]["name"] == "45.png"
    assert imagecodecs.imread(result.contact_sheets[0]).std() > 10
    assert run("export-dataset", dataset, "-o", settings.output, "--format", layout) == 1
    if layout == "mosaics":
        np.testing.assert_array_equal(read_frame(result.files[0]).normalized(), IMX250MYR.mosaic(truth))
        assert run("evaluate", settings.output) == 1
        return
    for before, after in zip(scenes, open_ground_truth(settings.output).scenes, strict=True):
        assert (before.name, before.tags) == (after.name, after.tags)
        np.testing.assert_allclose(after.load(), before.load(), rtol=0, atol=1e-12)
    stored = io.loadmat(result.files[0])
    if layout == "tokyo":
        np.testing.assert_array_equal(stored["RGB_45"], truth[:, :, 1])
    else:
        np.testing.assert_allclose(stored["Itot"], truth.sum(2) / 2, atol=1e-6)
        s2 = stored["Itot"] * stored["DoLP"] * np.sin(2 * np.radians(stored["AoLP"]))
        np.testing.assert_allclose(s2, truth[:, :, 1] - truth[:, :, 3], atol=1e-6)


def test_a_cancelled_export_leaves_nothing(dataset, tmp_path):
    cancel = Event()
    with pytest.raises(CancelledError):
        export_dataset(
            DatasetExportSettings(dataset, tmp_path / "out", "tokyo"), progress=lambda _: cancel.set(), cancel=cancel
        )
    assert not list((tmp_path / "out").iterdir())


@needs_real_data
@pytest.mark.skipif(not PEER_SCORER.is_file(), reason="no independent scorer beside the real data")
@pytest.mark.parametrize(("name", "mono"), [("kaust-plate", False), ("tokyo-cup2-small", False), ("wen-15", True)])
def test_scores_agree_with_an_independent_scorer(name, mono):
    folder = DATA / "scenes" / name
    score = runpy.run_path(str(PEER_SCORER))["score"]
    for result in evaluate(EvaluateSettings(folder, ("bicubic", "wiener"), mono=mono)).results:
        ours = result.mean.psnr_db, result.mean.s0_db, result.mean.dolp_db, result.mean.aop_deg
        assert ours == pytest.approx(score(result.method, [folder], mono)[0], abs=0.001)
