"""The window's log holds every input of its numbers, and agrees with the commands'."""

import csv
import shlex
import time
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication

from polarlab.app.cli.main import main
from polarlab.app.workflows.measuring.live import MeasureRequest
from polarlab.processing.applications import Reference
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.measuring import Rectangle
from support.measure import enter, look_at, shown, view
from support.solutions import light
from support.window import legends_in

CELL = {"cell": Rectangle(8, 8, 48, 48)}


@pytest.fixture
def page(idle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return enter(idle)


def run(line):
    assert main(shlex.split(line)) == 0


def rows_in(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def open_file(operator, page, path, frame=None):
    if frame is not None:
        write_raw_tiff(path, frame)
    operator.live.sources.open_paths([path])
    operator.wait(lambda: page.is_filled and page.answer.origin.source == path.name)


def add_cell(operator, page):
    page.overlay.change(CELL, 0)
    operator.wait(lambda: page.is_filled)


def start_log(operator, page, path):
    page.log.action.trigger()
    operator.pick_file(path)
    operator.wait(page.log.badge.isVisible)


def stop_log(operator, page, path):
    page.log.action.trigger()
    operator.wait(lambda: not page.log.badge.isVisible())
    return rows_in(path)


def load_reference(operator, page, controls, path):
    page.experiments.setCurrentWidget(controls)
    operator.click(controls.load_button)
    operator.pick_file(path)
    operator.wait(lambda: controls.reference and page.is_filled)


def choose_sucrose(operator, page, wavelengths):
    operator.choose(page.rotation.way_box, "Sucrose")
    operator.type_into(page.rotation.wavelengths_edit, wavelengths)


def test_a_path_that_changes_is_in_every_row_and_no_other_experiment_is(idle, page, tmp_path):
    look_at(idle, page, "Simulated cells of water")
    page.overlay.change({"cell": Rectangle(260, 52, 56, 56)}, 0)
    idle.click(page.rotation.take_button)
    look_at(idle, page, "Simulated empty circular light")
    page.experiments.setCurrentWidget(page.birefringence)
    idle.click(page.birefringence.take_button)
    view(idle, page, "Retardance")
    look_at(idle, page, "Simulated cells of sugar solution")
    page.experiments.setCurrentWidget(page.rotation)
    choose_sucrose(idle, page, "610 535 465")
    idle.wait(lambda: page.is_filled)
    assert "Retardance" not in legends_in(page.viewer.legends)

    start_log(idle, page, log := tmp_path / "log.csv")
    idle.wait(lambda: rows_in(log))
    assert page.viewer.view_bar.product_box.findText("Retardance") < 0
    idle.type_into(page.rotation.path_box, "2")
    idle.wait(lambda: page.is_filled and rows_in(log)[-1]["path_dm"] == "2")
    headings = [page.table.horizontalHeaderItem(column).text() for column in range(page.table.columnCount())]
    rows = stop_log(idle, page, log)
    assert not [name for name in (*headings, *rows[0]) if "retardance" in name.lower()]
    assert {row["path_dm"] for row in rows} == {"1", "2"}
    for row in rows:
        degrees, path_dm, specific = (float(row[key]) for key in ("rotation_deg", "path_dm", "specific_rotation"))
        assert float(row["concentration_g_per_ml"]) == pytest.approx(degrees / path_dm / specific, rel=1e-6)
        assert float(row["concentration_g_per_ml"]) * path_dm == pytest.approx(0.2, abs=0.01)
        assert row["wavelength_nm"] == {"R": "610", "G": "535", "B": "465"}[row["colour"]]
        assert (row["source"], row["reference"][:9], row["experiment"]) == ("sim-sugar", "sim-water", "rotation")
        assert all(row[key] for key in ("reference_sha256", "exposure_s", "white_level", "shape", "log_version"))


@pytest.fixture
def recording(idle, page, tmp_path):
    run("record --camera sim-mono --frames 120 --frame-rate 200 --exposure-ms 4 --region 0,0,64,64 -o run.tif")
    open_file(idle, page, tmp_path / "run.tif")
    session = idle.window.services.session
    session.pause()
    session.seek(0)
    idle.wait(lambda: idle.state.shown.position == 0 and not idle.state.playback.playing)
    add_cell(idle, page)
    return session


def test_a_recording_that_loops_faster_than_it_is_measured_is_logged_as_by_the_command(
    idle, page, recording, tmp_path, monkeypatch
):
    run("measure run.tif --roi cell=8,8,48,48 --csv command.csv")
    measure = MeasureRequest.measure
    monkeypatch.setattr(MeasureRequest, "measure", lambda *arguments: time.sleep(0.005) or measure(*arguments))
    recording.change_playback(speed=10)
    recording.resume()
    idle.wait(lambda: idle.state.playback.playing and idle.state.shown.position > 0)
    start_log(idle, page, log := tmp_path / "window.csv")
    idle.wait(lambda: "120 rows" in page.log.badge.text())
    for is_late in (True, False):
        idle.wait(lambda is_late=is_late: (idle.state.shown.position >= 60) == is_late)
    rows = stop_log(idle, page, log)
    assert [(row["source"], int(row["frame"])) for row in rows] == [("run.tif", frame) for frame in range(120)]
    assert rows == rows_in(tmp_path / "command.csv")


def test_scrubbing_logs_each_frame_once_in_the_commands_groups(idle, page, recording, tmp_path):
    run("measure run.tif --roi cell=8,8,48,48 --frames 10:91 --average 4 --csv command.csv")
    idle.type_into(page.regions.average_box, "4")

    def go_to(position):
        page.viewer.playback_bar.scrubber.setValue(position)
        idle.wait(lambda: idle.state.shown.position == position)

    go_to(10)
    start_log(idle, page, log := tmp_path / "window.csv")
    for position in (50, 3, 51, 90, 20):
        go_to(position)
    rows = stop_log(idle, page, log)
    assert [row["frames"] for row in rows] == [*(f"{first}..{first + 3}" for first in range(10, 90, 4)), "90"]
    assert rows == rows_in(tmp_path / "command.csv")


RAMP = np.sin(np.radians(np.linspace(5, 80, 64)))[:, None]


@pytest.mark.parametrize(
    ("panel", "empty", "sample", "options"),
    [
        ("rotation", light(20), light(6.7, seed=1), "--path-dm 1 --specific-rotation sucrose --wavelength-nm 589"),
        ("birefringence", light(0, 0), light(75, RAMP, seed=1), "--handedness right"),
    ],
)
def test_the_command_the_log_and_the_copy_have_the_same_rows(idle, page, tmp_path, panel, empty, sample, options):
    Reference(empty).save(tmp_path / "empty.npz")
    open_file(idle, page, tmp_path / "sample.tif", sample)
    run(f"measure-{panel} sample.tif --reference empty.npz --roi cell=8,8,48,48 {options} --csv command.csv")
    choose_sucrose(idle, page, "589")
    load_reference(idle, page, getattr(page, panel), tmp_path / "empty.npz")
    add_cell(idle, page)
    start_log(idle, page, log := tmp_path / "window.csv")
    [row] = stop_log(idle, page, log)
    page.copy_action.trigger()
    [copied] = csv.DictReader(QApplication.clipboard().text().splitlines(), delimiter="\t")
    [written] = rows_in(tmp_path / "command.csv")
    assert list(row.items()) == list(copied.items()) == list(written.items())
    assert row["experiment"] == panel


def test_regions_references_and_series_cross_to_another_source_only_when_asked(idle, page, tmp_path):
    controls = page.rotation
    open_file(idle, page, tmp_path / "water.tif", light(20, seed=1))
    add_cell(idle, page)
    idle.click(controls.take_button)
    idle.choose(controls.way_box, "Series")

    for name, degrees in (("known", 10), ("unknown", 5)):
        open_file(idle, page, tmp_path / f"{name}.tif", light(20 - degrees, seed=degrees))
        assert not page.overlay.shapes
        idle.click(page.regions.reuse_button)
        page.overlay.select(0)
        idle.wait(lambda: page.is_filled)
        assert "rotation_deg" not in page.answer.readings[0].values
        assert ("belongs to water.tif" in controls.state_label.text(), controls.scale) == (True, None)
        idle.click(controls.adopt_button)
        idle.wait(lambda: page.is_filled)
        assert shown(page, "Rotation (°)") == pytest.approx(degrees, abs=0.1)
        if name == "known":
            idle.type_into(controls.known_box, "0.2")
            idle.click(controls.add_button)
    assert shown(page, "Conc. (g/mL)") == pytest.approx(0.1, abs=0.002)

    open_file(idle, page, tmp_path / "another cell.tif", light(70, seed=3))
    add_cell(idle, page)
    controls._use(Reference(light(80)))
    idle.wait(lambda: page.is_filled)
    assert "concentration_g_per_ml" not in page.answer.readings[0].values
    assert "belongs to known.tif" in controls.scale_label.text()
    assert not controls.add_button.isEnabled()
    idle.click(controls.adopt_series_button)
    idle.wait(lambda: page.is_filled)
    assert shown(page, "Conc. (g/mL)") == pytest.approx(0.2, abs=0.002)


def test_a_cameras_own_snapshot_does_not_share_its_regions(idle, page, tmp_path):
    look_at(idle, page, "Simulated mono camera")
    open_file(idle, page, tmp_path / "snapshot.tif", idle.state.frame)
    add_cell(idle, page)
    idle.click(page.rotation.take_button)
    look_at(idle, page, "Simulated mono camera")
    assert not page.overlay.shapes
    assert "belongs to snapshot.tif" in page.rotation.state_label.text()
    open_file(idle, page, tmp_path / "snapshot.tif")
    assert (page.overlay.shapes, shown(page, "Rotation (°)")) == (CELL, 0)


def test_impossible_light_shows_its_ratio_and_its_mark_everywhere(idle, page, tmp_path, capsys):
    # A black level that is stated too high leaves 0.64 of an S0 of 0.8.
    open_file(idle, page, tmp_path / "wrong.tif", replace(light(22.5, 1.0, seed=1), black_level=200 + 0.08 * 3895))
    add_cell(idle, page)
    assert shown(page, "DoLP") == pytest.approx(1.25, abs=0.005)
    assert page.table.item(0, 2).text() == "DoLP over 1"
    assert "DoLP over 1" in page.instrument.readout.marks.text()
    assert "DoLP over 1" in page.plots.caption.text()
    view(idle, page, "Glare-free")
    [tile] = page.viewer.live_state.tiles
    [legend] = page.viewer.legends.legends
    assert (tile.pixels[..., :3] == legend.marks.faulty).all(-1).mean() > 0.1

    run("measure wrong.tif --roi 8,8,48,48 --csv log.csv --plot time=time.svg --plot curves=curves.svg")
    [row], printed = rows_in(tmp_path / "log.csv"), capsys.readouterr().out
    assert (float(row["dolp"]), row["marks"]) == (pytest.approx(1.25, abs=0.005), "DoLP over 1")
    assert "[DoLP over 1]" in printed
    assert all("DoLP over 1" in (tmp_path / name).read_text("utf-8") for name in ("time.svg", "curves.svg"))
    run("measure-views wrong.tif -o views.npz")
    with np.load("views.npz") as views:
        assert (np.median(views["least"]) < -0.05, views["validity"].all()) == (True, True)
    assert "DoLP over 1" in capsys.readouterr().err
