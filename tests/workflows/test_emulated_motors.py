"""The controller and the self-test on the real drivers, over the emulators."""

from contextlib import closing, nullcontext

import pytest
from serial.tools.list_ports_common import ListPortInfo

from polarlab.app.cli.main import main
from polarlab.app.workflows.devices.controller import DeviceController
from polarlab.app.workflows.devices.motor_owner import MotorOwner
from polarlab.app.workflows.devices.search import find_devices
from polarlab.app.workflows.devices.self_test import DeviceUnderTest, self_test
from polarlab.app.workflows.devices.settings import load_settings, remember_port
from polarlab.app.workflows.devices.state import Activity
from polarlab.drivers.motors import Mounting
from polarlab.drivers.simulated.emulators.ell14 import ELL14Emulator
from polarlab.drivers.simulated.emulators.kdc101 import KDC101Emulator
from polarlab.drivers.simulated.fw102c_emulator import FW102CEmulator
from polarlab.drivers.simulated.k10cr1_emulator import K10CR1Emulator
from polarlab.drivers.simulated.mechanics import StageMechanism
from polarlab.drivers.thorlabs.k10cr1 import K10CR1
from support.motors import needs_terminal, once_moving

pytestmark = needs_terminal
PATIENCE_S = 60


@pytest.mark.parametrize(("emulate", "last_check"), [(K10CR1Emulator, "Move by -1°"), (FW102CEmulator, "Slot 1")])
def test_the_self_test_passes_on_a_named_port(emulate, last_check, tmp_path):
    report = tmp_path / "report.txt"
    with emulate(speed_up=50) as emulator:
        assert main(["devices", "--port", emulator.port, "--self-test", "-o", str(report)]) == 0
    assert f"passed   {last_check}" in report.read_text("utf-8")
    assert "SIMULATED" not in report.read_text("utf-8")


def test_the_self_test_passes_a_stage_that_is_good_enough_to_capture_with(tmp_path):
    report = tmp_path / "report.txt"
    with K10CR1Emulator(speed_up=200) as emulator, closing(K10CR1(emulator.port)) as rotator:
        emulator.end_error_deg = 0.05
        self_test([DeviceUnderTest("stage", "rotator", lambda: nullcontext(rotator))]).write(report)
    assert "passed   Move to 45°: read back 45.050°" in report.read_text("utf-8")


def test_a_cable_pulled_during_the_self_test_is_in_the_report(tmp_path):
    report = tmp_path / "report.txt"
    with K10CR1Emulator(speed_up=20) as emulator, once_moving(emulator.stage, emulator.vanish):
        assert main(["devices", "--port", emulator.port, "--self-test", "-o", str(report)]) == 1
    assert "was disconnected" in report.read_text("utf-8")


def test_a_wheel_that_vanishes_loses_its_slot_and_is_connected_again(tmp_path, monkeypatch):
    monkeypatch.setattr(MotorOwner, "reconnect_s", 0.05)
    port = tmp_path / "port"
    remember_port(str(port))
    with DeviceController() as controller, FW102CEmulator(speed_up=50) as first, FW102CEmulator() as second:
        port.symlink_to(first.port)
        controller.connect("wheel", find_devices(kinds=["wheel"]).devices[0].id)
        controller.move_wheel(3)
        controller.wait_until(lambda state: state.wheel.slot == 3, PATIENCE_S)
        first.vanish()
        port.unlink()
        lost = controller.wait_until(lambda state: state.wheel.activity is Activity.LOST, PATIENCE_S)
        assert lost.wheel.slot is None
        assert "was disconnected" in lost.errors[0]
        port.symlink_to(second.port)
        assert controller.wait_until(lambda state: state.wheel.info, PATIENCE_S).wheel.slot == 1


def test_three_rotators_keep_their_roles(tmp_path, capsys):
    stages = {role: StageMechanism(200) for role in ("rotator", "light-plate", "camera-plate")}
    ids = dict(zip(stages, ("kdc-27000001", "ell14-11400001", "ell14-11400002"), strict=True))
    with KDC101Emulator(stages["rotator"]) as cube, ELL14Emulator(stages["light-plate"], stages["camera-plate"]) as bus:
        for emulator in (cube, bus):
            remember_port(emulator.port)
        found = find_devices(kinds=["rotator"])
        with pytest.MonkeyPatch.context() as patch:
            # Each connection would scan the bus again.
            patch.setattr("polarlab.app.workflows.devices.search.find_devices", lambda **_: found)
            for role, device_id in ids.items():
                assert main(["devices", device_id, "--role", role, "--remember"]) == 0
            assert "Thorlabs ELL14 (role: camera-plate)" in capsys.readouterr().out
            with DeviceController() as controller:
                controller.connect_remembered()
                controller.set_mounting(Mounting(100, -1), "camera-plate")
                for role, angle_deg in zip(stages, (10, 20, 30), strict=True):
                    controller.home(role)
                    controller.move_to(angle_deg, role)
                state = controller.wait_until(
                    lambda state: all(one.activity is Activity.READY for one in state.rotators.values()), PATIENCE_S
                )
                assert state.errors == ()
                assert [stage.position() for stage in stages.values()] == pytest.approx([10, 20, 70], abs=0.002)
                controller.connect("rotator", ids["light-plate"])
                assert "is connected in the role light-plate" in controller.take_state().errors[0]
                with controller.borrow_rotator(role="light-plate") as plate:
                    assert plate.info.id == ids["light-plate"]
            assert (load_settings().connected, bus.interruptions) == (ids, 0)
            assert main(["devices", ids["light-plate"], "--role", "rotator", "--remember"]) == 0
            assert load_settings().connected == {"rotator": ids["light-plate"], "camera-plate": ids["camera-plate"]}
            assert main(["devices", "--self-test", *ids.values(), "-o", str(tmp_path / "report.txt")]) == 0
    assert (tmp_path / "report.txt").read_text("utf-8").count("passed   Move by -1°") == 3


def test_status_arrives_during_a_homing():
    with K10CR1Emulator(speed_up=5) as emulator, DeviceController() as controller:
        emulator.faults.jammed = True
        remember_port(emulator.port)
        controller.connect("rotator", find_devices(kinds=["rotator"]).devices[0].id)
        controller.home()
        homing = controller.wait_until(lambda state: state.rotator.status and state.rotator.status.moving, PATIENCE_S)
        assert homing.rotator.activity is Activity.HOMING


def test_a_remembered_port_is_left_alone_once_another_device_has_its_name(monkeypatch):
    emulator = K10CR1Emulator(speed_up=50)
    usb = ListPortInfo(emulator.port, skip_link_detection=True)
    usb.vid, usb.pid, usb.serial_number = 0x0403, 0x6001, "A1"
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: [usb])
    with emulator:
        remember_port(emulator.port)
        usb.serial_number = "B2"
        assert all(found.simulated for found in find_devices().devices)
        assert not emulator.received
        usb.serial_number = "A1"
        assert any(found.connection == emulator.port for found in find_devices().devices)
