import errno
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from polarlab.app.gui.workspaces.capture import rig_section
from polarlab.app.gui.workspaces.capture.zero_dialog import ZeroDialog
from polarlab.app.workflows.capture.state import Decision
from polarlab.drivers.motors import Mounting
from polarlab.processing.display import ColourMap, DisplaySettings
from polarlab.processing.experiments.scene import RESIDUAL_TOP, SceneChecks
from polarlab.processing.files.dataset import writer as dataset_writer
from polarlab.processing.files.dataset.reader import Dataset
from polarlab.processing.files.plan import Plan
from polarlab.processing.render.colour_maps import colour_table
from polarlab.processing.render.panels import PanelMaker
from support.desk import Desk
from support.questions import answer
from support.window import LEFT, legends_in


@pytest.fixture
def desk(idle, tmp_path, monkeypatch):
    monkeypatch.setattr(rig_section, "SIMULATED_SIZE", (240, 180))
    return Desk(idle, tmp_path / "day 1")


def test_scenes_are_judged_retaken_accepted_and_handed_to_datasets(desk):
    page = desk.page
    desk.wait(lambda: "a plain mono camera, the rotator and the filter wheel" in page.start_action.toolTip())
    assert not page.start_action.isEnabled()
    desk.simulate(2)
    desk.wait(lambda: "free" in page.dataset.forecast_label.text() and page.stage.live.gallery.pictures)
    assert page.simulated_badge.isVisible()
    desk.click("Start")
    desk.shoot()
    titles = [product.title for product in page.stage.viewer.canvas.tiles]
    assert titles[:12] == [f"{angle}° {colour}" for colour in "RGB" for angle in (0, 45, 90, 135)]
    assert titles[12:] == ["S0", "DoLP", "AoP", "Residual"]
    assert list(legends_in(page.stage.viewer.legends)) == ["Intensity", *titles[12:15], "I0 + I90 − I45 − I135"]
    assert page.decisions.summary.text() == "Good"
    assert (desk.window.width(), desk.window.height()) == (1366, 700)
    desk.answer(Decision.RETAKE)
    desk.answer(Decision.ACCEPT)
    desk.shoot()
    desk.answer(Decision.ACCEPT)
    desk.finish()
    assert desk.states() == ["accepted"] * 2
    assert "open the dataset in Datasets" in page.message.text()
    assert [scene.record.details.attempts for scene in Dataset(desk.folder)] == [2, 1]

    before = [scene.record.details.started_s for scene in Dataset(desk.folder)]
    page.scenes.setCurrentItem(page.scenes.topLevelItem(0))
    desk.wait(page.retake_button.isEnabled)
    desk.operator.click(page.retake_button)
    desk.shoot()
    assert Dataset(desk.folder).scene("scene-001").record.details.started_s == before[0]
    desk.answer(Decision.ACCEPT)
    desk.finish()
    first, second = (scene.record.details.started_s for scene in Dataset(desk.folder))
    assert first > before[1] == second
    desk.click("Open in Datasets")
    assert desk.window.tab_bar.tabText(desk.window.tab_bar.currentIndex()) == "Datasets"


def test_a_shift_is_named_and_corrected_by_one_key(desk):
    desk.simulate(1)
    bench = desk.page.rig.bench
    bench.faults = replace(bench.faults, wedge_px=1.0)
    desk.click("Start")
    desk.shoot()
    assert "shift" in desk.page.decisions.summary.text()
    desk.answer(Decision.CORRECT)
    desk.finish()
    assert Dataset(desk.folder).scene("scene-001").record.shifts_corrected


def test_a_full_disk_leaves_a_message_and_a_resume_button(desk, monkeypatch):
    def fill_up(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    desk.simulate(2)
    desk.operator.click(desk.page.unattended_box)
    with monkeypatch.context() as patch:
        patch.setattr(dataset_writer, "write_scene", fill_up)
        desk.click("Start")
        desk.finish()
    assert "space" in desk.window.banner.message.text().lower()
    desk.click("Resume")
    desk.finish()
    assert len(Dataset(desk.folder)) == 2
    assert not desk.window.banner.isVisible()


def test_connected_devices_pause_lose_a_cable_and_resume(bench, desk):
    desk.plan(2)
    panel = desk.operator.open_devices()
    desk.operator.live.sources.open_camera("sim-rig")
    desk.operator.connect(panel.rotator, "Simulated rotator")
    desk.operator.connect(panel.wheel, "Simulated filter wheel")
    desk.click("Start")
    desk.shoot()
    desk.click("Pause")
    desk.answer(Decision.ACCEPT)
    desk.wait(lambda: desk.page.state.stored)
    desk.click("Go on")
    desk.answer(Decision.CAPTURE)
    bench.pull_cable("wheel")
    desk.finish()
    assert "wheel" in desk.window.banner.message.text().lower()
    assert desk.states()[1] == "to do"
    desk.wait(lambda: "Waiting for the filter wheel" in desk.page.message.text())
    assert "Filter wheel: lost" in desk.page.rig.devices_label.text()
    bench.plug_in()
    desk.wait(lambda: desk.page.message.text() == "Ready. Click Resume, or press Ctrl+Enter.")
    desk.operator.type_into(panel.rotator.zero_box, "3")
    desk.wait(lambda: "zero 3.00°" in desk.page.rig.devices_label.text())
    desk.click("Resume")
    desk.shoot()
    assert "zero or direction has changed" in desk.page.caution.text()
    desk.answer(Decision.ACCEPT)
    desk.finish()
    assert len(Dataset(desk.folder)) == 2
    assert desk.window.width() == 1366


def test_closing_during_a_run_asks_and_keeps_what_was_accepted(desk):
    def reply(text):
        desk.window.close()
        box = desk.operator.dialog(QMessageBox)
        desk.operator.click(next(button for button in box.buttons() if button.text() == text))

    desk.simulate(3)
    desk.click("Start")
    desk.shoot()
    reply("Keep capturing")
    desk.answer(Decision.ACCEPT)
    reply("End it and close")
    desk.wait(desk.window.isHidden)
    with dataset_writer.DatasetWriter(desk.folder) as writer:
        assert writer.dataset.remaining == ("scene-002", "scene-003")


def test_a_polarization_camera_needs_no_motors(desk):
    desk.simulate(1)
    desk.operator.choose(desk.page.editor.kind_box, "Polarization camera")
    desk.click("Start")
    desk.shoot()
    assert len(desk.page.stage.viewer.canvas.tiles) == 15
    desk.answer(Decision.ACCEPT)
    desk.finish()
    assert Dataset(desk.folder).scene("scene-001").raw().layout.name == "imx250myr"


def test_the_guide_finds_the_zero_and_direction(desk):
    desk.simulate(1)
    desk.page.rig.bench.true_mounting = Mounting(10.0, -1)
    desk.wait(desk.page.zero_button.isEnabled)
    desk.operator.click(desk.page.zero_button)
    dialog = desk.operator.dialog(ZeroDialog)
    desk.operator.click(dialog.measure_button)
    desk.wait(dialog.measure_button.isEnabled)
    assert dialog.instruction.text().startswith("Step 2"), dialog.problem.text()
    desk.operator.click(dialog.measure_button)
    desk.wait(dialog.use_button.isEnabled)
    desk.operator.click(dialog.use_button)
    desk.wait(lambda: "direction -1" in desk.page.rig.devices_label.text())
    assert float(desk.page.rig.devices_label.text().split()[2].rstrip("°,")) == pytest.approx(10, abs=0.1)


def test_the_editor_keeps_every_field_and_explains_mistakes(desk, tmp_path):
    editor = desk.page.editor
    values = {
        "angles_deg": [0.0, 22.5, 60.0, 120.0],
        "filters": [{"name": "IR", "slot": 4, "exposure_s": 0.0123}],
        "exposure_s": 0.5,
        "settle_s": 0.25,
        "dark_slot": "none",
        "retries": 0,
        "correct_shifts": True,
        "tags": ["polarized", "day 1"],
        "scenes": ["りんご", {"name": "glass", "tags": ["test", "wet"]}],
    }
    Plan.of(values).save(tmp_path / "given.toml")
    desk.operator.drop(tmp_path / "given.toml")
    desk.wait(lambda: editor.plan == Plan.of(values))
    for field, wrong, words in (
        (editor.frames, "0", "Frames: It should be greater"),
        (editor.angles, "0 22,5 90", "Write decimals with a point"),
        (editor.angles, "0 90 180", "three different angles"),
        (editor.settle, "soon", "Settling: 'soon' is not a number"),
    ):
        right = field.text()
        desk.operator.type_into(field, wrong)
        desk.page.refresh()
        assert words in desk.page.message.text()
        assert not desk.page.start_action.isEnabled()
        assert not editor.save_button.isEnabled()
        desk.operator.type_into(field, right)
    desk.operator.click(editor.save_button)
    desk.operator.pick_file(tmp_path / "saved.toml")
    desk.wait((tmp_path / "saved.toml").exists)
    assert Plan.load(tmp_path / "saved.toml") == Plan.of(values)


def test_a_hidden_live_workspace_demosaics_nothing(operator):
    QTest.mouseClick(operator.window.tab_bar, LEFT, pos=operator.window.tab_bar.tabRect(3).center())
    operator.wait(lambda: operator.state.loupe is None and not operator.state.tiles)


def test_pictures_lie_on_the_scales_of_their_legends():
    def colour(levels, title):
        planes = np.broadcast_to(np.float32(levels)[:, None], (8, 8, 4, 3))
        scene = SceneChecks(planes, (0, 45, 90, 135), "RGB")
        choice = next(each for each in scene.grid[-1] if each.title.startswith(title))
        return PanelMaker(scene.item, experiment=scene).panel(choice, DisplaySettings()).pixels[4, 4, :3].tolist()

    assert colour([0.25, 0.1, 0.25, 0.4], "DoLP") == colour_table(ColourMap.VIRIDIS)[round(0.6 * 255)].tolist()
    assert colour([0.25, 0.1, 0.25, 0.4], "AoP") == colour_table("even")[270].tolist()
    assert colour([0.25, 0.1, 0.25, 0.4], "Residual") == colour_table(ColourMap.SIGNED)[255].tolist()
    assert colour([0.25 + RESIDUAL_TOP, 0.1, 0.25, 0.4], "Residual") == colour_table(ColourMap.SIGNED)[-1].tolist()


def test_the_run_says_what_to_press_and_asks_before_it_drops_a_taken_scene(desk):
    page, buttons = desk.page, desk.page.decisions.buttons
    desk.simulate(2)
    desk.click("Start")
    desk.wait(lambda: page.message.text() == "Arrange scene-001, and then press G.")
    assert "running" in page.open_action.toolTip()
    desk.shoot()
    assert page.message.text() == "Accept or retake scene-001 before you touch it."
    assert [decision for decision, button in buttons.items() if button.isDefault()] == [Decision.ACCEPT]
    desk.answer(Decision.SKIP)
    answer(desk.operator, "Keep")
    desk.operator.click(desk.window.job_status.cancel_button)
    answer(desk.operator, "Keep capturing")
    desk.answer(Decision.ACCEPT)
    desk.shoot()
    desk.click("Cancel")
    answer(desk.operator, "End the run")
    desk.finish()
    assert Dataset(desk.folder).names == ("scene-001",)
    assert not page.losses_on_closing()


def test_an_edited_plan_is_lost_neither_to_a_dataset_nor_to_closing(desk, tmp_path):
    page, stored = desk.page, Plan.of({"scenes": 3, "frames": 9})
    with dataset_writer.DatasetWriter(other := tmp_path / "other", stored):
        pass
    assert not page.losses_on_closing()
    desk.plan(7)
    assert "not saved" in page.losses_on_closing()[0]
    page.dataset.folder_edit.selectAll()
    QTest.keyClicks(page.dataset.folder_edit, str(other))
    desk.wait(lambda: page.dataset.survey and page.dataset.survey.plan)
    page.refresh()
    assert not page.findChildren(QMessageBox), "The operator is still typing."
    QTest.keyClick(page.dataset.folder_edit, Qt.Key.Key_Return)
    answer(desk.operator, "Keep editing")
    assert len(page.editor.plan.scenes) == 7

    desk.operator.click(page.rig.simulate_box)
    desk.click("Resume")
    answer(desk.operator, "Discard")
    desk.wait(lambda: page.editor.plan == stored)
    assert not page.losses_on_closing()


def test_the_editor_marks_the_wrong_field_and_keeps_a_kind_that_is_chosen_again(desk):
    editor = desk.page.editor
    for field, right in ((editor.frames, "4"), (editor.filters[1][1], "2"), (editor.angles, "0 45 90")):
        desk.operator.type_into(field, "x")
        assert editor.wrong_field is field
        assert editor.save_button.property("reason") == editor.problem
        desk.operator.type_into(field, right)
        assert editor.wrong_field is None
    desk.operator.click(editor.darks_box)
    assert "Tick Darks" in editor.dark_slot.toolTip()
    desk.operator.choose(editor.kind_box, editor.kind_box.currentText())
    assert not editor.plan.darks


def test_the_zero_is_found_with_enter_and_not_dropped_unasked(desk):
    desk.simulate(1)
    desk.wait(desk.page.zero_button.isEnabled)
    desk.operator.click(desk.page.zero_button)
    dialog = desk.operator.dialog(ZeroDialog)
    for wanted in (dialog.measure_button, dialog.use_button):
        QTest.keyClick(dialog, Qt.Key.Key_Return)
        assert not dialog.measure_button.isEnabled()
        desk.wait(wanted.isEnabled)
        assert dialog.focusWidget() is wanted
        assert not dialog.reference_box.isEnabled()
    QTest.keyClick(dialog, Qt.Key.Key_Escape)
    answer(desk.operator, "Keep")
    assert dialog.isVisible()
    QTest.keyClick(dialog, Qt.Key.Key_Escape)
    answer(desk.operator, "Discard")
    desk.wait(lambda: not desk.page.findChildren(ZeroDialog))
