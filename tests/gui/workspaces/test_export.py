import csv
import shlex
import threading

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication, QMessageBox, QToolBar
from typer.testing import CliRunner

from polarlab.app.cli.main import app
from polarlab.app.gui.workspaces.capture.workspace import CaptureWorkspace
from polarlab.app.gui.workspaces.datasets.workspace import DatasetsWorkspace
from polarlab.app.gui.workspaces.export import workspace
from polarlab.app.gui.workspaces.export.dialog import ExportDialog
from polarlab.app.gui.workspaces.export.workspace import BatchWorkspace
from polarlab.app.gui.workspaces.library.workspace import LibraryWorkspace
from polarlab.app.workflows.batch import running
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.files.export_reading import read_export
from polarlab.processing.files.figure import read_picture_record
from polarlab.processing.files.formats.import_preset import ImportPreset
from support.questions import answer
from support.window import write_mosaic


@pytest.fixture
def frames(tmp_path):
    (folder := tmp_path / "day 1 & 'é'").mkdir()
    ImportPreset(layout="imx250mzr").save(tmp_path / "camera.toml")
    return [write_mosaic(folder / f"f{number}.png") for number in range(3)]


def show(operator, kind):
    page = operator.window.workspace(kind)
    page.handed_over.emit(page.title, [])
    return page


def fill(operator, form, folder):
    operator.choose(form.method_box, "Bilinear")
    form.destination.box.setText(str(folder))


def export(operator, dialog):
    operator.wait(lambda: "Working" not in dialog.size_label.text())
    assert "to write, about" in dialog.size_label.text()
    operator.click(dialog.accept_button)
    operator.wait(lambda: not any(job.must_finish for job in operator.window.services.jobs.running))
    assert not operator.window.banner.isVisible(), operator.window.banner.message.text()


def queue(operator, frames, tmp_path):
    page = show(operator, BatchWorkspace)
    operator.drop(frames[0].parent)
    operator.drop(tmp_path / "camera.toml")
    operator.wait(lambda: "imx250mzr" in page.preset_label.text())
    fill(operator, page.form, tmp_path / "out")
    return page


def run(operator, page, button):
    operator.click(page.findChild(QToolBar).widgetForAction(button))
    operator.wait(lambda: page.job is None)
    return page.controls.message.text()


def test_an_export_is_made_smaller_and_its_size_is_shown(idle, frames, tmp_path):
    def shown_kb():
        idle.wait(lambda: "Working" not in dialog.size_label.text())
        return float(dialog.size_label.text().split("about ")[1].split(" kB")[0])

    idle.open_as(frames[0], "imx250mzr")
    idle.press("Ctrl+E")
    dialog = idle.dialog(ExportDialog)
    form = dialog.form
    fill(idle, form, tmp_path / "out")
    # 5120 pixels of nine numbers and a mark, and 10 kB of description.
    assert shown_kb() == pytest.approx(5.12 * 37 + 10, abs=0.1)
    idle.click(form.smaller.half_box)
    idle.choose(form.smaller.binning_box, "2×2: size ÷ 4")
    assert shown_kb() == pytest.approx(1.28 * 19 + 10, abs=0.1)
    idle.click(form.smaller.compress_box)
    idle.wait(lambda: "before compression" in dialog.size_label.text())

    for box, unfit in (
        (form.format_boxes["mat"], form.smaller.half_box),
        (form.product_boxes["raw"], form.smaller.binning_box),
    ):
        idle.click(box)
        assert not unfit.isEnabled()
        assert form.settings()().size.stated.keys() < {"compress", "half", "binning"}
        idle.click(box)
    export(idle, dialog)
    with np.load(path := tmp_path / "out" / "f0.npz") as saved:
        assert (saved["dolp"].shape, saved["dolp"].dtype) == ((32, 40, 1), np.float16)
        assert saved["dolp"] == pytest.approx(np.full((32, 40, 1), 0.5), abs=1e-3)
    assert path.stat().st_size < 1280 * 19 / 2

    idle.press("Ctrl+E")
    dialog = idle.dialog(ExportDialog)
    assert dialog.form.settings()().size.stated == {"compress": True}
    for name in ("npz", "ome-zarr"):
        idle.click(dialog.form.format_boxes[name])
    fill(idle, dialog.form, tmp_path / "out")
    export(idle, dialog)
    assert read_export(tmp_path / "out" / "f0.ozx").dolp.mean() == pytest.approx(0.5, abs=1e-4)


def test_a_camera_frame_is_exported_and_the_settings_are_shared(operator, tmp_path):
    operator.press("Ctrl+E")
    dialog = operator.dialog(ExportDialog)
    assert dialog.form.method_box.currentText() == "The best"
    fill(operator, dialog.form, tmp_path / "out")
    operator.click(dialog.form.format_boxes["npz"])
    assert not dialog.accept_button.isEnabled()
    for box in (dialog.form.format_boxes["npz"], dialog.form.format_boxes["figure"], dialog.form.product_boxes["raw"]):
        operator.click(box)
    export(operator, dialog)
    with np.load(next((tmp_path / "out").glob("*.npz"))) as saved:
        assert saved["raw"].shape == (320, 384)
    assert len(list((tmp_path / "out").glob("*.channels.png"))) == 1
    assert show(operator, BatchWorkspace).form.format_boxes["figure"].isChecked()


def test_a_range_is_counted_through_the_files_that_play(idle, frames, tmp_path):
    idle.live.sources.open_paths(frames, ImportPreset(layout="imx250mzr"))
    idle.wait(lambda: idle.state.shown)
    idle.press("Ctrl+E")
    dialog = idle.dialog(ExportDialog)
    fill(idle, dialog.form, tmp_path / "out")
    dialog.first_box.stepUp()
    export(idle, dialog)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["f1.npz", "f2.npz"]
    with np.load(tmp_path / "out" / "f1.npz") as saved:
        assert saved["dolp"] == pytest.approx(0.5, abs=1e-5)


def test_the_scene_on_screen_is_exported_from_datasets(idle, tmp_path):
    for scene in ("apple", "pear"):
        (folder := tmp_path / "set" / scene).mkdir(parents=True)
        for angle, level in ((0, 150), (45, 100), (90, 50), (135, 100)):
            write_mosaic(folder / f"{scene}_{angle}.png", [[level] * 2] * 2)
    page = show(idle, DatasetsWorkspace)
    idle.drop(tmp_path / "set")
    idle.wait(lambda: page.scene.entry)
    page.scene_list.setCurrentRow(1)
    page.export_action.trigger()
    dialog = idle.dialog(ExportDialog)
    fill(idle, dialog.form, tmp_path / "out")
    idle.click(dialog.one_button)
    export(idle, dialog)
    assert [path.name for path in (tmp_path / "out").rglob("*.npz")] == ["pear.npz"]


def test_a_batch_goes_past_a_bad_file_and_its_command_finds_the_work_done(idle, frames, tmp_path):
    frames[1].write_bytes(b"no picture")
    page = queue(idle, frames, tmp_path)
    assert "2 files to write" in run(idle, page, page.dry_action)
    assert not (tmp_path / "out").exists()
    assert "2 files written" in run(idle, page, page.start_action)
    folder = page.queue.topLevelItem(0)
    rows = {folder.child(row).text(0): folder.child(row) for row in range(3)}
    assert [rows[frame.name].text(1) for frame in frames] == ["Done", "Failed", "Done"]
    assert page.cause_label.text().startswith("f1.png: This is not")
    assert "2 files finished before" in run(idle, page, page.start_action)
    page.report_action.trigger()
    idle.pick_file(tmp_path / "report.csv")
    idle.wait((tmp_path / "report.csv").exists)
    lines = csv.DictReader((tmp_path / "report.csv").read_text("utf-8-sig").splitlines())
    assert sorted(line["status"] for line in lines) == ["failed", "skipped", "skipped"]
    QApplication.clipboard().clear()
    page.command_action.trigger()
    idle.wait(QApplication.clipboard().text)
    if "'\"'" in (command := QApplication.clipboard().text()):
        assert "Skipped 2 finished files" in CliRunner().invoke(app, shlex.split(command)[1:]).output
    else:
        assert "day 1 & ''é''" in command


def test_a_batch_gives_photographs_the_look_that_its_command_does(idle, frames, tmp_path):
    page = queue(idle, frames, tmp_path)
    for name in ("picture", "npz"):
        idle.click(page.form.format_boxes[name])
    idle.choose(page.form.view_box, "Glare-free")
    ImportPreset(layout="imx250myr").save(tmp_path / "colour.toml")
    idle.drop(tmp_path / "colour.toml")
    idle.wait(lambda: "imx250myr" in page.preset_label.text())
    assert "3 files written" in run(idle, page, page.start_action)
    words = ["--layout", "imx250myr", "--method", "bilinear", "--format", "picture", "--view", "glare-free"]
    again = CliRunner().invoke(app, ["convert", str(frames[0].parent), "-o", str(tmp_path / "out"), *words])
    assert "Skipped 3 finished files" in again.output


def test_a_library_selection_gets_its_layout_from_the_import_dialog(idle, frames, tmp_path):
    idle.window.workspace(LibraryWorkspace).handed_over.emit("Batch", frames[:1])
    page = idle.window.workspace(BatchWorkspace)
    assert page.isVisible()
    fill(idle, page.form, tmp_path / "out")
    idle.click(page.form.format_boxes["mp4"])
    assert "1 input failed" in run(idle, page, page.dry_action)
    assert page.cause_label.text().endswith("Click Choose under Import settings, and state the layout.")
    assert "--" not in page.cause_label.text()
    idle.click(page.import_button)
    dialog = idle.dialog()
    idle.wait(lambda: dialog.layouts.buttons["imx250mzr"].isVisible() and not dialog.is_reading)
    idle.click(dialog.layouts.buttons["imx250mzr"])
    idle.wait(dialog.accept_button.isEnabled)
    idle.click(dialog.accept_button)
    idle.wait(lambda: "imx250mzr" in page.preset_label.text())
    run(idle, page, page.start_action)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["f0.npz", "f0.overview.mp4"]


def test_a_batch_that_fails_as_a_whole_leaves_its_queue_waiting(idle, frames, tmp_path, monkeypatch):
    page, is_shown = queue(idle, frames, tmp_path), threading.Event()

    def fail(plan, **options):
        is_shown.wait(60)
        raise PolarlabError("No scheduler answers.")

    monkeypatch.setattr(workspace, "run_batch", fail)
    page.start_action.trigger()
    idle.wait(lambda: page.controls.message.text() == "0 of 3 frames exported")
    is_shown.set()
    idle.wait(lambda: page.job is None)
    assert page.controls.message.text() == "No scheduler answers."
    assert (page.queue.topLevelItem(0).text(1), page.queue.topLevelItem(0).childCount()) == ("Waiting", 0)
    assert page.losses_on_closing()


def test_a_queue_is_not_emptied_or_left_unasked(idle, frames, tmp_path):
    page = queue(idle, frames, tmp_path)
    page.clear_action.trigger()
    assert "import settings" in answer(idle, "Keep it")
    run(idle, page, page.dry_action)
    idle.key("Ctrl+Q")
    assert "queue has work left" in answer(idle, "Keep working")
    assert "3 files written" in run(idle, page, page.start_action)
    assert not page.losses_on_closing()
    page.clear_action.trigger()
    answer(idle, "Empty it")
    idle.wait(lambda: not page.queue.paths)
    assert not page.report_action.isEnabled()


def test_closing_during_a_batch_asks_and_leaves_only_whole_files(idle, frames, tmp_path, monkeypatch):
    calls, is_held, demosaic = [], threading.Event(), running.demosaic

    def hold_the_second(frame, **options):
        calls.append(frame)
        if len(calls) == 2:
            is_held.set()
            options["cancel"].wait(120)
        return demosaic(frame, **options)

    monkeypatch.setattr(running, "demosaic", hold_the_second)
    page = queue(idle, frames, tmp_path)
    page.start_action.trigger()
    idle.wait(is_held.is_set)
    idle.wait(lambda: page.queue.topLevelItem(0).childCount() == 3)
    idle.wait(lambda: page.queue.topLevelItem(0).child(1).text(1) == "Working, 0%")
    idle.key("Ctrl+Q")
    assert "batch will end" in answer(idle, "Keep working")
    assert not page.job.cancel.is_set()
    idle.key("Ctrl+Q")
    answer(idle, "Close")
    idle.wait(idle.window.isHidden)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["f0.npz"]


def test_a_new_plan_asks_before_it_discards_edits(idle):
    editor = show(idle, CaptureWorkspace).editor
    idle.type_into(editor.frames, "77")
    idle.click(editor.new_button)
    answer(idle, "Keep editing")
    assert editor.plan.frames == 77
    idle.click(editor.new_button)
    answer(idle, "Discard")
    idle.wait(lambda: editor.plan.frames != 77)
    idle.click(editor.new_button)
    assert not any(box.isVisible() for box in editor.findChildren(QMessageBox))


def test_what_a_batch_or_an_export_doubts_is_shown(idle, frames, tmp_path):
    write_mosaic(frames[0].with_suffix(".jpg"))
    np.full((2, 16, 16), 9, np.uint8).tofile(stack := frames[0].with_name("stack.raw"))
    (preset := ImportPreset.of({"layout": "imx250mzr", "size": "16x16", "pixel_format": "Mono8"})).save(
        tmp_path / "camera.toml", overwrite=True
    )
    page = queue(idle, frames, tmp_path)
    run(idle, page, page.dry_action)
    assert "JPEG" in page.warning_label.text()
    assert "stack.raw is read as 2 frames" in page.warning_label.text()

    idle.key("Alt+1")
    idle.live.sources.open_paths([stack], preset)
    idle.wait(idle.live.export_action.isEnabled)
    idle.key("Ctrl+E")
    dialog = idle.dialog(ExportDialog)
    idle.click(dialog.all_button)
    idle.wait(lambda: "Working" not in dialog.size_label.text())
    assert "read as 2 frames" in dialog.size_label.text()


def test_the_frame_on_screen_is_exported_as_it_is_shown(idle, tmp_path):
    idle.open_as(write_mosaic(tmp_path / "half.png"), "imx250myr")
    idle.choose(show(idle, BatchWorkspace).form.method_box, "Bilinear")
    live = show(idle, type(idle.live))
    idle.choose(live.method_box, "Neural")
    idle.choose(live.view_bar.product_box, "DoLP")
    idle.choose(live.view_bar.colour_box, "Red")
    idle.wait(lambda: [tile.method for tile in idle.state.tiles] == ["neural"])
    idle.press("Ctrl+E")
    dialog = idle.dialog(ExportDialog)
    dialog.form.destination.box.setText(str(tmp_path / "out"))
    idle.click(dialog.form.format_boxes["figure"])
    assert not dialog.form.product_boxes["validity"].isEnabled()
    export(idle, dialog)
    record = read_picture_record(tmp_path / "out" / "half.dolp.png")
    assert (record.picture["colour"], record.provenance.method) == (0, "neural")
    assert show(idle, BatchWorkspace).form.method_box.currentText() == "Bilinear"
