import json
from dataclasses import replace
from threading import Event

import gdstk
import numpy as np
import pytest
from typer.testing import CliRunner

from polarlab.app.cli.meta.group import meta
from polarlab.app.workflows.meta.export import export_design
from polarlab.app.workflows.meta.export_settings import FabricationSettings
from polarlab.app.workflows.meta.export_tolerance import Case, rescore, survival_of
from polarlab.processing.core.errors import CancelledError, InputError
from polarlab.processing.metaoptics.design_file import load_design, save_design
from polarlab.processing.metaoptics.fabrication.solving import library_of
from polarlab.processing.metaoptics.scoring import DesignScores
from polarlab.processing.storage.writing import OutputExistsError

DESIGN = "stage1-mono-trained"


def test_the_command_writes_a_scaled_mask_that_matches_its_table(tmp_path):
    folder = tmp_path / "маска"
    options = ["--size", "32", "--orders", "2", "--solves", "60", "--scenes", "2"]
    result = CliRunner().invoke(meta, ["export", DESIGN, "-o", str(folder), *options], catch_exceptions=False)
    assert "solved by RCWA at ±2" in result.stdout
    design, report = load_design(DESIGN), json.loads((folder / "report.json").read_text())
    system = design.system(32)
    assert report["distances_um"]["lens1_to_mask"] == system.distances_um[0] < 0.6 * design.distances_um[0]
    cases = report["scoring"]["cases"]
    assert [case["width_error_nm"] for case in cases] == [0, 0, -10, 10]
    assert len({case["scores"]["psnr"] for case in cases}) == 4

    table = np.genfromtxt(folder / "mask.csv", delimiter=",", names=True)
    assert table["a_nm"] == pytest.approx(1000 * design.mask.a_um.ravel(), abs=0.501)
    (top,) = gdstk.read_gds((folder / "mask.gds").rename(tmp_path / "mask.gds")).top_level()
    assert np.ravel(top.bounding_box()) == pytest.approx(np.array([-4, -4, 4, 4]) * system.sampling.mask_px)
    assert sum(each.repetition.size for each in top.references) == (20 * system.sampling.mask_px) ** 2
    for line, reference in list(zip(table, top.references, strict=True))[::97]:
        assert np.mean(reference.bounding_box(), 0) == pytest.approx([line["x_um"], line["y_um"]], abs=1e-3)
        corners = reference.cell.polygons[0].points @ [1000, 1000j]
        side_a = line["a_nm"] * np.exp(1j * np.radians(line["rotation_deg"]))
        assert corners[0] - corners[1] == pytest.approx(side_a, abs=0.15)
    with np.load(folder / "psf.npz") as arrays:
        assert arrays["point_spread"].shape == (1, 4, 64, 64)
    with pytest.raises(OutputExistsError):
        export_design(FabricationSettings(DESIGN, folder))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"design": "stage1-mono-none"}, "nothing to fabricate"),
        ({"min_gap_nm": 399}, r"gap of .* row \d+, column \d+ .* limit of 399 nm"),
        ({"design": "stage2-mono-none", "size_px": 128}, "only with the"),
        ({"min_gap_nm": float("nan")}, "cannot be nan"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        export_design(FabricationSettings(**{"design": DESIGN, "folder": tmp_path / "out"} | changes))
    assert not list(tmp_path.iterdir())


def test_another_library_is_refused(tmp_path):
    save_design(tmp_path / "other.npz", replace(load_design(DESIGN), library_checksum="ab" * 32))
    with pytest.raises(InputError, match="checksum abababababab"):
        export_design(FabricationSettings(tmp_path / "other.npz", tmp_path / "out"))


def test_cancelling_while_writing_leaves_no_file(tmp_path):
    cancel, settings = Event(), FabricationSettings(DESIGN, tmp_path, rescore="table", scenes=1)
    with pytest.raises(CancelledError):
        export_design(settings, progress=lambda done: cancel.set() if done > 0.91 else None, cancel=cancel)
    assert not list(tmp_path.iterdir())


def test_a_report_says_that_colour_metalenses_measure_only_blue(tmp_path):
    design = load_design("stage2-rgb-none")
    # Narrow lenses keep their layouts small.
    lenses = tuple(replace(lens, width_um=8.0) for lens in design.metalenses)
    save_design(tmp_path / "narrow.npz", replace(design, metalenses=lenses))
    settings = FabricationSettings(tmp_path / "narrow.npz", tmp_path / "out", rescore="table", scenes=1)
    assert "green and red are inferred" in export_design(settings).summary


def test_stage_2_does_not_survive_10_nm():
    design, settings = load_design("stage2-mono-trained"), FabricationSettings("", rescore="table", scenes=1)
    survival = rescore(design, library_of(design), settings).survival
    assert survival.outcome == "fails"
    assert survival.loss_db > 5


def test_pillars_that_touch_when_wider_fail_whatever_they_score():
    design = load_design(DESIGN)
    # Squares of 275 nm at 45° are 11 nm apart, and 10 nm more on each side closes 14 nm.
    sides_um, theta_rad = np.full_like(design.mask.a_um, 0.275), np.full_like(design.mask.a_um, np.pi / 4)
    design = replace(design, mask=replace(design.mask, a_um=sides_um, b_um=sides_um, theta_rad=theta_rad))
    survival = rescore(design, library_of(design), FabricationSettings("", size_px=32, orders=2, scenes=1)).survival
    assert survival.outcome == "fails"
    assert "the wider pillars of mask touch within the cell at row 0" in survival.words


def test_the_verdict_comes_before_anything_is_written_and_the_report_names_another_size(tmp_path):
    heard, settings = [], FabricationSettings(DESIGN, tmp_path / "out", size_px=32, rescore="table", scenes=1)
    result = export_design(settings, on_verdict=lambda survival: heard.append((survival, list(tmp_path.iterdir()))))
    assert heard == [(result.survival, [])]
    assert (tmp_path / "out/report.txt").read_text("utf-8").startswith(result.survival.words)
    assert "trained at 256 pixels, and may do far worse at 32" in result.summary
    assert "On 1 held-out scene in" in result.summary


def test_without_a_folder_the_command_only_checks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(meta, ["export", DESIGN, "--rescore", "table", "--scenes", "2"])
    assert result.stdout.startswith("This design survives a width error of ±10 nm")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("plain_db", "calibrated_db", "outcome", "words"),
    [
        ((30, 30, 28.6, 29), (), "survives", "30.0 dB become 28.6"),
        ((30, 30, 30, 28.4), (), "fails", "tighter tolerance"),
        ((30, 20, 20, 20), (), "fails", "even as drawn"),
        ((15, 15, 15, 15), (), "fails", "recovers no polarization"),
        ((36, 36, 25, 27), (36, 35.8, 35.6), "survives-calibrated", "25.0 at worst, or 35.6 once calibrated"),
        ((36, 36, 25, 27), (36, 35.8, 33), "fails", "33.0 once calibrated"),
        ((30, 30, 30, float("nan")), (), "fails", "does not survive"),
    ],
)
def test_the_verdict_follows_the_worst_version(plain_db, calibrated_db, outcome, words):
    def case(psnr, error_nm, solving="table", calibrated=False):
        return Case("", error_nm, solving, DesignScores(psnr, 1, 0, ()), 1, (1.0, 1.0), calibrated)

    cases = [case(plain_db[0], 0, None), *map(case, plain_db[1:], (0, -10, 10))]
    cases += [case(psnr, nm, calibrated=True) for psnr, nm in zip(calibrated_db, (0, -10, 10), strict=False)]
    survival = survival_of(cases, guess_db=16)
    assert survival.outcome == outcome
    assert words in survival.words
    assert survival.is_certain


def test_a_loss_that_other_scenes_might_put_past_the_limit_is_marked():
    def case(error_nm, mses):
        return Case("", error_nm, "table", DesignScores(-10 * np.log10(np.mean(mses)), 1, 0, ()), 1, mses)

    # By hand: 10·log10(1.3) = 1.14, and 4.343 · t(3) of 3.182 · (0.2309 / 1.3) / √4 = 1.23.
    survival = survival_of([case(0, (0.01,) * 4), case(10, (0.011, 0.015) * 2)], guess_db=10)
    assert (survival.outcome, survival.is_certain) == ("survives", False)
    assert "4 scenes put the loss at 1.1 ± 1.2 dB" in survival.words
