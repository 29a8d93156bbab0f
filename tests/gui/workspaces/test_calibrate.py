import re

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from polarlab.app.gui.workspaces.calibrate.workspace import CalibrateWorkspace
from polarlab.app.workflows.calibration.store import stored_files
from polarlab.drivers.catalogue.simulated import shared_light
from polarlab.drivers.motors import Mounting
from polarlab.processing.calibration import Calibration
from polarlab.processing.core.region import Region
from support.questions import answer
from support.window import LEFT


@pytest.fixture
def page(idle):
    page = idle.window.workspace(CalibrateWorkspace)
    page.handed_over.emit(page.title, [])
    yield page
    shared_light().show("scene")


def pick(button, text):
    menu = button.menu()
    menu.popup(button.pos())
    entry = next(each for each in menu.actions() if each.text() == text)
    QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(entry).center())


def simulate(operator, page):
    operator.click(operator.button("Simulate it all"))
    operator.wait(lambda: page.outcome or operator.window.banner.isVisible())
    assert page.outcome, page.controls.message.text()


def test_a_simulated_calibration_is_saved_and_corrects_the_live_view(idle, page, tmp_path):
    assert not page.measure_button.isEnabled()
    idle.type_into(page.frames_box, "4")
    simulate(idle, page)
    assert page.outcome.result.report.improved
    assert len(page.maps.pictures) == 6
    assert idle.window.width() == 1366
    assert not stored_files()
    assert page.simulated_badge.isVisible()
    assert "save the calibration" in page.instruction.text()
    assert "not saved" in page.losses_on_closing()[0]
    idle.click(page.back_button)
    answer(idle, "Keep")
    assert page.outcome
    idle.click(page.save_button)
    idle.wait(lambda: idle.state.calibration and page.save_button.isEnabled())
    assert not page.losses_on_closing()
    saved = stored_files()[0].stat().st_mtime_ns
    idle.click(page.save_button)
    idle.click(idle.dialog(QMessageBox).defaultButton())
    assert stored_files()[0].stat().st_mtime_ns == saved
    idle.click(page.file_button)
    idle.pick_file(copy := tmp_path / "copy.npz")
    idle.wait(lambda: page.controls.message.text() == f"Saved as {copy}")
    assert Calibration.load(copy).name == page.outcome.result.calibration.name

    page.handed_over.emit("Live", [])
    button, session = idle.live.calibration, idle.window.services.session
    session.change_camera(region=Region(64, 32, 128, 128))
    idle.wait(lambda: idle.state.frame.width == 128 and idle.state.probe)
    assert button.text() == "Calibrated"
    assert idle.state.frame.calibration is None
    idle.press("Space")
    idle.open_loupe()
    idle.wait(lambda: idle.state.settled and idle.state.probe.method == "neural")
    corrected = idle.state
    pick(button, "Off")
    idle.wait(lambda: idle.state.settled and not idle.state.calibration)
    assert button.text() == "Calibration off"
    assert idle.state.probe.raw_value == corrected.probe.raw_value
    assert idle.state.probe.total.s0 != corrected.probe.total.s0
    assert (idle.state.loupe.pixels != corrected.loupe.pixels).any()

    pick(button, "The camera's own")
    idle.press("Space")
    session.change_camera(gain_db=6.0)
    idle.wait(lambda: idle.state.calibration_fault)
    assert idle.state.calibration is None
    assert "gain" in button.reason.text()


def test_the_rotator_sweeps_once_it_is_connected_and_its_zero_is_near(bench, idle, page):
    def measure():
        idle.wait(page.measure_button.isEnabled)
        idle.click(page.measure_button)
        idle.wait(lambda: page.controls.job is None)

    idle.type_into(page.frames_box, "2")
    idle.choose(page.task_box, "Calibrate with the rotator")
    page.camera_requested.emit("sim-flawed")
    measure()
    measure()
    idle.wait(lambda: page.hindrance.text() == "Connect the rotator in Devices.")
    rotator = idle.open_devices().rotator
    idle.connect(rotator, "Simulated rotator")
    shared_light().true_mounting = Mounting(30.0)
    measure()
    assert "the camera sees 150°" in page.controls.message.text()
    idle.type_into(rotator.zero_box, "27")
    idle.wait(lambda: idle.window.services.device_feed.state.rotator.mounting.zero_deg == 27)
    measure()
    report = page.outcome.result.report
    assert report.improved
    assert idle.window.banner.isHidden()
    assert float(re.search(r"zero lies at (\S+)°", page.report.text())[1]) == pytest.approx(-3, abs=0.3)
    assert report.after.region_aop_deg < 0.1


@pytest.mark.parametrize(("dolp", "fitting_refuses"), [(0.82, False), (0.96, True)])
def test_a_poor_polarizer_is_refused_until_its_dolp_is_typed(idle, page, monkeypatch, dolp, fitting_refuses):
    monkeypatch.setattr(shared_light(), "polarizer_dolp", dolp)
    idle.type_into(page.frames_box, "2")
    idle.click(idle.button("Simulate it all"))
    idle.wait(lambda: "state the polarizer's DoLP" in page.controls.message.text())
    assert (page.run.guide.step is None) == fitting_refuses
    assert not page.save_button.isEnabled()
    idle.type_into(page.polarizer_edit, "82")
    assert "from 0.5 to 1" in page.hindrance.text()
    idle.type_into(page.polarizer_edit, str(dolp).replace(".", ","))
    while not page.outcome:
        idle.wait(page.measure_button.isEnabled)
        idle.click(page.measure_button)
        idle.wait(lambda: page.controls.job is None)
        assert "DoLP" not in page.controls.message.text()
    assert f"stated polarizer DoLP of {dolp}" in page.report.text()
    assert page.outcome.result.calibration.efficiency.mean() == pytest.approx(99 / 101, abs=0.003)


def test_the_quick_check_passes_on_the_simulated_camera(idle, page):
    idle.choose(page.task_box, "Quick check")
    assert not page.frames_box.isEnabled()
    simulate(idle, page)
    assert "Angle sense: passed" in page.report.text()
    assert not page.save_button.isEnabled()


def test_a_file_that_is_no_calibration_is_named_and_not_applied(operator, tmp_path):
    (path := tmp_path / "notes.npz").write_text("notes")
    button = operator.live.calibration
    pick(button, "From a file…")
    operator.pick_file(path)
    operator.wait(button.reason.isVisible)
    assert "notes.npz" in button.reason.text()
    assert button.text().startswith("Not calibrated")


def test_the_steps_go_by_keyboard_and_a_skipped_one_is_not_ticked(idle, page):
    idle.wait(lambda: "Simulate it all" in page.stage.gallery.notice)
    assert page.instruction.text().startswith("Step 1 of 9. ")
    assert "Devices" in page.hindrance.text()
    idle.type_into(page.frames_box, "2")
    page.camera_requested.emit("sim-flawed")
    idle.wait(page.measure_button.isEnabled)
    assert page.stage.gallery.sheet or "first picture" in page.stage.gallery.notice
    assert " ms, " in page.camera_label.text()
    idle.window.activateWindow()
    idle.wait(idle.window.isActiveWindow)
    QTest.keyClick(page.frames_box, Qt.Key.Key_Return, Qt.KeyboardModifier.ControlModifier)
    idle.wait(page.skip_button.isEnabled)
    idle.click(page.skip_button)
    assert page.steps_label.text().count("✓") == 1
    assert "Flat field (skipped)" in page.steps_label.text()
    idle.click(page.back_button)
    assert "Flat field (optional)" in page.steps_label.text()
