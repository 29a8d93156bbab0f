"""Cameras that a search finds, through the real adapter and the genicam package's simulator producers."""

import threading
from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QPushButton

from polarlab.app.gui.importing.layout_dialog import LayoutDialog
from polarlab.app.workflows.devices.settings import remember_producer
from polarlab.app.workflows.live.saving.snapshot import save_raw
from polarlab.app.workflows.live.sources import Source
from polarlab.app.workflows.live.state import LiveState, Phase, Rates
from polarlab.drivers.errors import DeviceLostError
from polarlab.drivers.genicam import discovery
from polarlab.drivers.simulated.camera import SimulatedCamera
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR
from polarlab.processing.files.inputs import ImportPreset
from support.gentl import TLSIMU, TLSIMU_ID, VIKY
from support.window import legends_in


def wait_for_stream(operator):
    operator.wait_until_filled()
    first_id = operator.state.frame.frame_id
    operator.wait(lambda: operator.state.frame.frame_id > first_id + 2)


@pytest.fixture
def at_viky(idle):
    remember_producer(VIKY)
    idle.open_devices()
    idle.choose(idle.live.sources, "Simulated: Viky 0")
    wait_for_stream(idle)
    return idle


@pytest.mark.parametrize(("producer", "camera_id", "side"), [(VIKY, "viky-0", 400), (TLSIMU, TLSIMU_ID, 512)])
def test_the_window_streams_from_a_producer_added_by_hand(idle, producer, camera_id, side):
    panel = idle.open_devices()
    idle.click(panel.missing.producer_button)
    idle.pick_file(producer)

    def connect_buttons():
        return [each for each in panel.cameras.findChildren(QPushButton) if each.isVisible()]

    idle.wait(connect_buttons)
    idle.click(connect_buttons()[0])
    wait_for_stream(idle)
    assert (idle.state.camera.info.id, idle.state.frame.width) == (camera_id, side)
    assert idle.live.source_bar.simulated_badge.isVisible()
    idle.click(next(button for button in connect_buttons() if button.text() == "Disconnect"))
    idle.wait(lambda: idle.state.camera is None)


def test_a_camera_comes_back_at_launch_and_a_missing_one_is_not_replaced(at_viky, launch):
    at_viky.window.close()
    second = launch()
    wait_for_stream(second)
    assert second.state.camera.info.id == "viky-0"
    second.window.close()
    remember_producer(VIKY, keep=False)
    third = launch()
    third.wait(third.window.banner.isVisible)
    assert "viky-0, was not found" in third.window.banner.message.text()
    assert third.state.source is None


def test_the_feature_tree_searches_sets_and_explains(at_viky):
    camera = at_viky.live.panels.camera
    assert "no exposure" in camera.exposure_box.toolTip()
    at_viky.click(camera.features_button)
    dialog = camera.features
    at_viky.wait(lambda: dialog.items)
    dialog.tree.setCurrentItem(dialog.items["Width"])
    assert dialog.refusal.text()
    assert not dialog.set_button.isEnabled()
    at_viky.type_into(dialog.search_edit, "ball size")
    ball = dialog.items["BouncingBallSize"]
    assert (ball.isHidden(), dialog.items["Width"].isHidden()) == (False, True)
    dialog.tree.setCurrentItem(ball)
    at_viky.type_into(dialog.value_edit, "30")
    at_viky.wait(lambda: ball.text(1).startswith("30"))
    at_viky.type_into(dialog.value_edit, "big")
    at_viky.wait(dialog.refusal.isVisible)
    assert ball.text(1).startswith("30")


def test_an_unknown_model_asks_for_its_layout_once(idle, monkeypatch):
    known = discovery.model_named
    monkeypatch.setattr(discovery, "model_named", lambda name: replace(known(name), layout=None, simulated=False))
    remember_producer(VIKY)
    idle.open_devices()
    idle.choose(idle.live.sources, "Viky 0")
    dialog = idle.dialog(LayoutDialog)
    assert not dialog.accept_button.isEnabled()
    idle.click(dialog.layout_buttons["imx250mzr"])
    idle.click(dialog.accept_button)
    wait_for_stream(idle)
    idle.choose(idle.live.sources, "Simulated colour camera")
    idle.wait(lambda: idle.state.frame and idle.state.frame.layout == IMX250MYR)
    idle.choose(idle.live.sources, "Viky 0")
    idle.wait(lambda: idle.state.frame and idle.state.frame.layout == IMX250MZR)
    assert idle.live.reopen_action.isEnabled()


def test_a_pulled_cable_shows_until_the_camera_is_back(idle):
    plugged = threading.Event()
    plugged.set()

    def require_cable():
        if not plugged.is_set():
            raise DeviceLostError("The camera does not answer.")

    class Camera(SimulatedCamera):
        def next_frame(self, timeout_s):
            require_cable()
            return super().next_frame(timeout_s)

    def open_camera():
        require_cable()
        return Camera(layout=IMX250MZR, width=64, height=64)

    idle.window.services.session.open(Source("cable", "Camera", open_camera, simulated=True, reconnects=True))
    wait_for_stream(idle)
    plugged.clear()
    idle.wait(lambda: "reconnecting" in idle.live.status.connection.text())
    assert "reconnecting" in idle.live.panels.camera.exposure_box.toolTip()
    plugged.set()
    idle.wait(lambda: not idle.live.status.connection.isVisible() and idle.state.phase is Phase.STREAMING)


def test_the_status_bar_tells_incomplete_from_missing_frames(idle):
    rates = Rates(lost_frames=5, incomplete_frames=2, missing_frames=3)
    idle.live.status.show_readings(LiveState(Phase.STREAMING, rates=rates))
    assert idle.live.status.skipped.text() == "Skipped 0, lost 5 (2 incomplete, 3 missing)"


def test_a_plain_camera_gets_a_focus_aid_and_no_polarization_controls(idle, bench):
    idle.press("L")
    idle.open_devices()
    idle.choose(idle.live.sources, "Simulated rig camera")
    idle.press("Ctrl+D")
    focus = idle.live.panels.focus
    idle.wait(lambda: len(focus.trace) > 5 and "of the peak" in focus.peak_label.text())
    assert focus.peak >= max(focus.trace) > 0
    assert list(legends_in(idle.live.legends)) == ["Intensity"]
    assert not idle.live.panels.loupe.isVisible()
    assert not idle.live.panels.display.boxes["dolp_top"].isVisible()
    idle.click(focus.reset_button)
    assert (focus.peak, len(focus.trace)) == (0, 0)


def test_the_wheel_zooms_over_a_tiles_label(operator):
    operator.wheel(operator.canvas, operator.tile("DoLP").topLeft().toPoint() + QPoint(20, -10), 3)
    assert operator.live.view.region.width < 384


def test_a_warning_from_reading_a_file_reaches_the_window(operator, tmp_path):
    path = save_raw(operator.state.frame, tmp_path)
    operator.live.sources.open_paths([path], ImportPreset(layout="imx250mzr"))
    warnings = operator.window.warnings
    operator.wait(lambda: warnings.isVisible() and operator.state.phase is Phase.STILL)
    assert "Read with the layout that it records" in warnings.message.text()
    operator.choose(operator.live.sources, "Simulated mono camera")
    assert not warnings.isVisible()


def test_the_trigger_and_the_strobe_are_chosen_in_the_camera_section(idle):
    idle.window.services.session.open(Source("lines", "Lines", lambda: SimulatedCamera("mono", 96, 64)))
    idle.wait_until_filled()
    camera = idle.live.panels.camera
    idle.choose(camera.trigger_box, "Line0, falling")
    idle.choose(camera.strobe_box, "Line1")
    idle.wait(lambda: idle.state.camera.settings.lines == {"Trigger": "Line0:falling", "Strobe": "Line1"})
    assert "pulses set the pace" in camera.rate_box.toolTip()
    idle.choose(camera.strobe_box, "Off")
    idle.choose(camera.trigger_box, "Off")
    idle.wait(lambda: not idle.state.camera.settings.lines and camera.rate_box.isEnabled())
