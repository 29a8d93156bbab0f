import csv
import json
import shutil
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from threading import Event

import h5py
import numpy as np
import pytest
import tifffile

from polarlab.app.cli.main import main
from polarlab.app.workflows.batch import (
    ExportSettings,
    FrameRange,
    OutputOutcome,
    Report,
    plan_batch,
    run_batch,
    running,
)
from polarlab.app.workflows.batch.planning import plan_frame
from polarlab.processing import demosaic
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.export_reading import read_provenance
from polarlab.processing.images.formats import output_formats
from support.clips import clip_frame, write_clip
from support.datasets import make_dataset
from support.full_disk import files_limited_to
from support.samples import SAMPLES


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def solved(monkeypatch):
    ids = []
    monkeypatch.setattr(running, "demosaic", lambda frame, **how: ids.append(frame.frame_id) or demosaic(frame, **how))
    return ids


def convert(command):
    return main(["convert", "--layout", "imx250mzr", "--method", "bilinear", "-o", "out", *command.split()])


def write_frame(name, s0=1):
    Path(name).parent.mkdir(exist_ok=True)
    tifffile.imwrite(name, s0 * np.tile(np.float32([[0.25, 0.5], [0.5, 0.75]]), (8, 10)))


def s0_by_name(folder="out"):
    values = {}
    for path in Path(folder).rglob("*.npz"):
        with np.load(path) as products:
            values[path.stem] = round(float(products["s0"].mean()), 3)
    return values


def times():
    return {path: path.stat().st_mtime_ns for path in Path().rglob("*") if path.is_file()}


def test_every_format_shares_one_demosaicing_and_is_recognised_later(solved):
    write_clip(Path("clip.tif"), 4)
    command = "clip.tif --frames 1:3 --view dolp --format npz,ome-tiff,png16,mat,hdf5,exr --format figure,mp4"
    assert convert(command) == 0
    assert solved == [1, 2]
    assert s0_by_name() == {"clip-000001": 0.08, "clip-000002": 0.12}
    assert read_provenance(Path("out/clip/clip-000002.exr")).source_frame == 2
    with h5py.File("out/clip-000001-000002.h5") as file:
        np.testing.assert_allclose(file["s0"][:, 8, 8, 0], [0.08, 0.12], atol=1e-6)
    assert Path("out/clip-000001-000002.dolp.mp4").is_file()
    before = times()
    assert convert(command) == 0
    assert (times(), solved) == (before, [1, 2])


@pytest.mark.parametrize("change", ["--method bicubic", "--products dolp", "--layout imx250myr", "--black-level 0.1"])
def test_an_output_made_otherwise_is_neither_skipped_nor_replaced(change, capsys):
    write_frame("a.tif")
    convert("a.tif")
    before = times()
    assert convert(f"a.tif {change}") == 1
    assert "other settings" in capsys.readouterr().err
    assert times() == before
    assert convert(f"a.tif {change} --overwrite") == 0
    assert times() != before


@pytest.mark.parametrize("name", output_formats())
def test_a_cut_output_is_not_taken_as_finished(name):
    clip = write_clip(Path("clip.tif"), 1)
    settings = ExportSettings(method="bilinear", formats=(name,), views=("dolp",))

    def status(**changes):
        return plan_batch([clip], Path("out"), replace(settings, **changes)).report().outcomes[0].status

    run_batch(plan_batch([clip], Path("out"), settings))
    assert status() == "skipped"
    output = min(path for path in Path("out").rglob("*") if path.is_file() and path.suffix != ".json")
    whole = output.read_bytes()
    for size in (0, len(whole) // 2, len(whole) - 20):
        output.write_bytes(whole[:size])
        assert (status(), status(overwrite=True)) == ("failed", "planned")


def test_a_damaged_output_is_not_taken_as_finished(capsys):
    write_clip(Path("clip.tif"), 2)
    assert convert("clip.tif --format hdf5") == 0
    with h5py.File("out/clip.h5", "r+") as file:
        file["dolp"][1, 2, 2] = 0.123
    assert (convert("clip.tif --format hdf5"), main(["verify", "out/clip.h5"])) == (1, 1)
    said = capsys.readouterr()
    assert "damaged" in said.err
    assert "dolp of frame 1 does not match" in said.out
    assert (convert("clip.tif --format hdf5 --overwrite"), main(["verify", "out/clip.h5"])) == (0, 0)


@pytest.mark.parametrize("name", ["hdf5", "ome-tiff", "ome-zarr", "mp4"])
def test_a_disk_that_fills_in_the_middle_of_a_stack_gives_its_cause(name):
    clips = [write_clip(Path("clip.tif"), 2)]
    settings = ExportSettings(method="bilinear", formats=(name,), views=("dolp",))
    run_batch(plan_batch(clips, Path("roomy"), settings))
    plan = plan_batch(clips, Path("out"), settings)
    with files_limited_to(2000):
        (outcome,) = run_batch(plan).outcomes
    assert "Cannot write out/clip." in outcome.message
    assert "File too large" in outcome.message
    assert not list(Path("out").iterdir())


def test_choices_that_whole_images_ignore_are_named(capsys):
    write_frame("a.tif")
    convert("a.tif")
    assert "Warning" not in capsys.readouterr().err
    assert main(["convert", "out/a.npz", "-o", "plain"]) == 0
    assert "Warning" not in capsys.readouterr().err
    assert main(["convert", "out/a.npz", "-o", "again", "--method", "admm", "--noise", "24dB"]) == 0
    assert "--method and --noise cannot change them" in capsys.readouterr().err
    assert read_provenance(Path("again/a.npz")).method == "bilinear"


@pytest.mark.parametrize(("name", "stem"), [("NUL", "_NUL"), ("12:30", "12_30"), ("run. ", "run"), ("../up", "_up")])
def test_outputs_get_names_that_windows_allows(name, stem):
    run_batch(plan_frame(clip_frame(0), Path("out"), name, ExportSettings(method="bilinear")))
    assert list(s0_by_name()) == [stem]


def test_a_name_without_a_folder_does_not_clash_with_itself(tmp_path, monkeypatch):
    """Windows puts `NUL` into no folder, wherever the program runs."""
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path.anchor)
        plan = plan_frame(clip_frame(0), tmp_path / "out", "NUL", ExportSettings(method="bilinear"))
    assert [target.path.name for job in plan.jobs for target in job.targets] == ["_NUL.npz"]


@pytest.mark.parametrize("name", ["report-v1.json", "report-v1.csv"])
def test_a_report_keeps_its_first_format(name):
    outcomes = (
        OutputOutcome(Path("=偏光.png"), None, "", "failed", message="It is damaged, or no picture."),
        OutputOutcome(Path("run.tif"), Path("run"), "npz", "written", 3, 2, 1024),
    )
    sample = SAMPLES / name
    shutil.copyfile(sample, name)
    Report(outcomes).save(Path(name))
    written = Path(name).read_text("utf-8").replace(version("polarlab"), "0.1.0")
    assert written == sample.read_text("utf-8")


def test_a_cancelled_recording_resumes(solved):
    clip, cancel = write_clip(Path("clip.tif"), 5), Event()
    settings = ExportSettings(method="bilinear", formats=("npz", "hdf5"))

    def stop_after_two(_):
        if Path("out/clip/clip-000001.npz").exists():
            cancel.set()

    report = run_batch(plan_batch([clip], Path("out"), settings), progress=stop_after_two, cancel=cancel)
    assert report.cancelled
    assert [(outcome.status, outcome.files) for outcome in report.outcomes] == [("cancelled", 2), ("cancelled", 0)]
    assert [path.name for path in Path("out").iterdir()] == ["clip"]
    solved.clear()
    fractions = []
    report = run_batch(plan_batch([clip], Path("out"), ExportSettings(method="bilinear")), progress=fractions.append)
    assert (solved, report.outcomes[0].finished_before) == ([2, 3, 4], 2)
    assert (fractions, fractions[-1]) == (sorted(fractions), 1)


def test_one_stem_across_runs_and_after_a_move():
    for s0, folder in enumerate("xy", 1):
        write_frame(f"{folder}/a.tif", s0)
        assert convert(f"{folder} --overwrite") == 0
    assert s0_by_name() == {"a": 1, "y-a-tif": 2}
    Path("x").rename("moved")
    before = times()
    assert convert("y moved --overwrite") == 0
    assert times() == before


def test_an_input_is_never_overwritten():
    write_frame("a.tif")
    convert("a.tif")
    original = Path("out/a.npz").read_bytes()
    assert convert("out/a.npz --products dolp --overwrite") == 0
    assert Path("out/a.npz").read_bytes() == original
    assert len(list(Path("out").iterdir())) == 2


def test_outputs_in_the_input_folder_are_not_inputs():
    write_frame("out/a.tif")
    command = "out --format npz,ome-tiff,png16,exr,figure --view dolp"
    assert convert(command) == 0
    before = times()
    assert convert(command) == 0
    assert times() == before
    assert convert("out -o elsewhere") == 0
    assert s0_by_name("elsewhere") == {"a": 1}


def test_a_dry_run_writes_nothing_and_foretells_the_size(capsys):
    clip = write_clip(Path("clip.tif"), 3)
    assert convert("clip.tif --dry-run") == 0
    assert "3 files" in capsys.readouterr().out
    assert not Path("out").exists()
    plan = plan_batch([clip], Path("out"), ExportSettings(method="bilinear"))
    run_batch(plan)
    assert plan.size_bytes == pytest.approx(sum(path.stat().st_size for path in Path("out/clip").iterdir()), rel=0.2)


def test_the_report_lists_a_bad_file_and_keeps_names_as_text():
    write_frame("a.tif")
    Path("=1+1.png").write_text("notes")
    assert convert("=1+1.png a.tif --report report.csv") == 1
    rows = csv.DictReader(Path("report.csv").read_text("utf-8-sig").splitlines())
    assert [(row["source"], row["status"]) for row in rows] == [("'=1+1.png", "failed"), ("a.tif", "written")]
    assert convert("=1+1.png a.tif --report report.json") == 1
    outcomes = json.loads(Path("report.json").read_text())["outcomes"]
    assert [(row["source"], row["status"]) for row in outcomes] == [("=1+1.png", "failed"), ("a.tif", "skipped")]
    Path("mine.csv").write_text("measurements")
    assert convert("a.tif --report mine.csv") == 1
    assert Path("mine.csv").read_text() == "measurements"


def test_a_dataset_gives_a_file_for_each_scene(solved):
    make_dataset(Path("set"))
    assert convert("set --format npz,hdf5") == 0
    assert sorted(path.name for path in Path("out/set").iterdir()) == ["a.h5", "a.npz", "b.h5", "b.npz"]
    before = times()
    assert convert("set --format npz,hdf5") == 0
    assert (times(), solved) == (before, [])


def test_an_input_that_changed_while_it_waited_fails():
    clip = write_clip(Path("clip.tif"), 2)
    plan = plan_batch([clip], Path("out"), ExportSettings(method="bilinear"))
    write_clip(clip, 3, noise=9)
    assert "has changed" in run_batch(plan).failures[0].message
    assert not s0_by_name()


def test_a_frame_in_memory_is_exported_by_the_chosen_method():
    preview = demosaic(clip_frame(0), method="bilinear")
    report = run_batch(plan_frame(preview, Path("out"), "shot", ExportSettings(method="bicubic")))
    assert read_provenance(report.outcomes[0].output).method == "bicubic"
    assert run_batch(plan_frame(clip_frame(1), Path("out"), "shot", ExportSettings(method="bicubic"))).failures
    assert s0_by_name() == {"shot": 0.04}


def test_ranges_read_as_slices():
    texts = {"7": [7], "2 : 4": [2, 3], "8:": [8, 9], ":2": [0, 1], "::4": [0, 4, 8]}
    assert {text: list(FrameRange.parse(text).within(10)) for text in texts} == texts
    for text in ("", "4:2", "1-5", "-1", "::0", "1.5"):
        with pytest.raises(InputError, match="START:STOP"):
            FrameRange.parse(text)
