import threading

import pytest
from PySide6.QtWidgets import QInputDialog, QLabel, QPushButton

from polarlab.app.workflows.devices import controller
from polarlab.app.workflows.devices.settings import load_settings, remember_connected, remember_port
from polarlab.app.workflows.devices.state import Activity
from polarlab.drivers.simulated.k10cr1_emulator import K10CR1Emulator
from polarlab.processing.core.layout import IMX250MYR, MONO
from support.motors import needs_terminal
from support.questions import answer

pytestmark = pytest.mark.usefixtures("bench")


def texts(widget):
    return " ".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())


def homed_rotator(operator):
    rotator = operator.open_devices().rotator
    operator.connect(rotator, "Simulated rotator")
    assert "Home the rotator first" in rotator.go_button.toolTip()
    operator.click(rotator.home_button)
    operator.wait(lambda: rotator.position_label.text() == "0.000°")
    return rotator


def test_the_panel_fits_a_small_screen_and_says_what_is_missing(idle):
    idle.press("Ctrl+D")
    idle.wait_for_search()
    panel = idle.window.devices_panel
    assert (idle.window.width(), idle.window.height()) == (1366, 700)
    idle.wait(lambda: "No GenTL producer" in texts(panel.missing))
    assert "No real camera" in texts(panel.cameras)
    assert panel.rotator.device_box.currentIndex() == -1
    assert not panel.rotator.connect_button.isEnabled()


def test_a_search_that_hangs_does_not_hold_up_the_view(operator, monkeypatch):
    release, find = threading.Event(), controller.find_devices
    monkeypatch.setattr(controller, "find_devices", lambda: release.wait(120) and find())
    operator.press("Ctrl+D")
    first_id = operator.state.frame.frame_id
    operator.wait(lambda: operator.state.frame.frame_id > first_id + 3)
    assert operator.window.devices_panel.search_button.text() == "Searching…"
    release.set()
    operator.wait_for_search()
    assert operator.live.sources.currentText() == "Simulated colour camera"


def test_the_rotator_goes_jogs_and_keeps_its_mounting(launch):
    first = launch(source=False)
    rotator = homed_rotator(first)
    assert rotator.simulated_tag.isVisible()
    first.type_into(rotator.angle_box, "45")
    first.wait(lambda: rotator.position_label.text() == "45.000°")
    first.click(rotator.back_button)
    first.wait(lambda: rotator.position_label.text() == "40.000°")
    first.click(rotator.zero_button)
    first.wait(lambda: rotator.position_label.text() == "0.000°")
    first.click(rotator.reverse_box)
    first.wait(lambda: first.window.services.device_feed.state.rotator.mounting.direction == -1)
    first.click(rotator.forward_button)
    first.wait(lambda: rotator.position_label.text() == "5.000°")
    assert first.window.services.devices.state.rotator.status.stage_deg == pytest.approx(35, abs=1e-3)
    first.window.close()

    second = launch(source=False)
    second.window.find_devices()
    rotator = second.window.devices_panel.rotator
    second.wait(lambda: rotator.position_label.text() == "5.000°")
    assert (rotator.zero_box.value(), rotator.reverse_box.isChecked()) == (40, True)


def test_stop_ends_a_long_move(idle):
    rotator, devices = homed_rotator(idle), idle.window.services.devices
    idle.type_into(rotator.angle_box, "700")
    assert devices.state.rotator.activity is Activity.MOVING
    idle.click(rotator.stop_button)
    idle.wait(lambda: devices.state.rotator.activity is Activity.READY)
    assert devices.state.rotator.status.angle_deg < 699
    assert not idle.window.banner.isVisible()


def test_the_wheel_moves_and_keeps_its_names_and_speed(idle):
    wheel = idle.open_devices().wheel
    idle.connect(wheel, "Simulated filter wheel")
    idle.click(wheel.slot_buttons[3])
    idle.wait(lambda: wheel.slot_label.text() == "Slot 4 is in the beam")
    assert [button.isChecked() for button in wheel.slot_buttons] == [False, False, False, True, False, False]
    idle.type_into(wheel.name_edits[5], "<b>532 nm")
    idle.choose(wheel.speed_box, "Slow")
    idle.wait(lambda: load_settings().wheel("sim-wheel").fast is False)
    assert load_settings().wheel("sim-wheel").slot_names[5] == "<b>532 nm"
    idle.click(wheel.connect_button)
    idle.wait(lambda: not wheel.controls.isVisible() and not load_settings().connected)


def test_a_missing_motor_is_reported_and_not_replaced(idle):
    remember_connected("rotator", "k10cr1-55000001")
    idle.window.find_devices()
    idle.wait(idle.window.banner.isVisible)
    assert "55000001" in idle.window.banner.message.text()
    assert idle.window.services.devices.state.rotator.info is None


def test_a_port_is_added_and_removed_by_hand(idle, tmp_path):
    missing, port = idle.open_devices().missing, str(tmp_path / "port")
    idle.click(missing.port_button)
    dialog = idle.dialog(QInputDialog)
    dialog.setTextValue(port)
    dialog.accept()
    idle.wait(lambda: port in texts(missing))
    assert load_settings().ports == (port,)
    idle.click(next(b for b in missing.findChildren(QPushButton) if b.text() == "Remove" and b.isVisible()))
    idle.wait(lambda: not load_settings().ports)


def test_the_self_test_saves_its_report(idle, tmp_path):
    panel = idle.open_devices()
    assert "Connect a device" in panel.self_test.run_button.toolTip()
    idle.connect(panel.wheel, "Simulated filter wheel")
    idle.choose(idle.live.sources, "Simulated rig camera")
    idle.wait_until_filled()
    idle.click(panel.self_test.run_button)
    assert panel.self_test.controls.bar.isVisible()
    idle.wait(panel.self_test.save_button.isEnabled)
    idle.click(panel.self_test.save_button)
    idle.pick_file(path := tmp_path / "report.txt")
    idle.wait(path.exists)
    assert "(wheel sim-wheel), SIMULATED" in path.read_text("utf-8")
    assert "(camera sim-rig), SIMULATED" in path.read_text("utf-8")


def test_here_makes_a_negative_reading_zero_and_not_a_whole_turn(idle):
    rotator = homed_rotator(idle)
    idle.click(rotator.back_button)
    idle.wait(lambda: rotator.position_label.text() == "-5.000°")
    idle.click(rotator.zero_button)
    idle.wait(lambda: rotator.position_label.text() == "0.000°")


@needs_terminal
def test_the_panel_follows_a_real_driver_until_its_cable_is_pulled(idle):
    with K10CR1Emulator(speed_up=20) as emulator:
        remember_port(emulator.port)
        rotator, shown = idle.open_devices().rotator, []
        idle.window.services.device_feed.arrived.connect(lambda *_: shown.append(rotator.position_label.text()))
        idle.connect(rotator, "Thorlabs K10CR1 · 55000001")
        assert not rotator.simulated_tag.isVisible()
        idle.click(rotator.home_button)
        idle.wait(lambda: rotator.position_label.text() == "0.000°")
        shown.clear()
        idle.type_into(rotator.angle_box, "720")
        idle.wait(lambda: len({text for text in shown if text[0].isdigit()} - {"0.000°", "720.000°"}) >= 2)
        emulator.vanish()
        idle.wait(lambda: rotator.status_label.text().startswith("Lost") and idle.window.banner.isVisible())
        assert not rotator.position_label.isVisible()


def test_a_rotator_serves_in_one_role_at_a_time(idle):
    panel = idle.open_devices()
    plate = panel.rotators["camera-plate"]
    idle.connect(plate, "Simulated rotator")
    idle.click(plate.home_button)
    idle.wait(lambda: plate.position_label.text() == "0.000°")
    assert panel.rotator.device_box.findData("sim-rotator") == -1
    assert not panel.rotator.controls.isVisible()
    assert panel.self_test.run_button.isEnabled()
    assert load_settings().connected == {"camera-plate": "sim-rotator"}


def test_a_plain_camera_offers_intensity_in_place_of_s0(idle):
    bar = idle.live.view_bar
    bar.offer(MONO, None)
    assert (bar.product_box.currentText(), bar.product_box.findText("S0")) == ("Intensity", -1)
    bar.product_box.activated.emit(bar.product_box.currentIndex())
    bar.offer(IMX250MYR, None)
    assert (bar.product_box.currentText(), bar.product_box.findText("Intensity")) == ("S0", -1)


def test_a_zero_that_was_set_is_not_replaced_by_one_click(idle):
    rotator, feed = homed_rotator(idle), idle.window.services.device_feed
    idle.type_into(rotator.zero_box, "10")
    idle.wait(lambda: feed.state.rotator.mounting.zero_deg == 10 and rotator.zero_button.isEnabled())
    idle.click(rotator.zero_button)
    assert "10.000°" in answer(idle, "Replace")
    idle.wait(lambda: feed.state.rotator.mounting.zero_deg == pytest.approx(0, abs=1e-3))


def test_a_simulated_motor_brings_the_rig_camera_and_a_loan_holds_the_self_test_back(idle):
    panel = idle.open_devices()
    assert "Simulated rig camera" not in texts(panel.cameras)
    idle.connect(panel.wheel, "Simulated filter wheel")
    idle.wait(lambda: "Simulated rig camera" in texts(panel.cameras))
    with idle.window.services.devices.borrow_wheel("the capture"):
        idle.wait(lambda: "in use by the capture" in panel.self_test.run_button.toolTip())
    idle.wait(panel.self_test.run_button.isEnabled)
