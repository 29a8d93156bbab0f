"""Finding, remembering, driving and testing devices."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import replace

import numpy as np
import pytest

from polarlab.app.workflows import devices
from polarlab.app.workflows.devices.controller import DeviceController
from polarlab.app.workflows.devices.motor_owner import MotorOwner
from polarlab.app.workflows.devices.report import CheckOutcome
from polarlab.app.workflows.devices.self_test import DeviceUnderTest, self_test
from polarlab.app.workflows.devices.settings import load_settings, remember_mounting, remember_port, settings_file
from polarlab.app.workflows.devices.state import Activity
from polarlab.drivers.catalogue import simulated
from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.motors import Mounting
from polarlab.drivers.simulated.bench import Bench, BenchCamera
from polarlab.drivers.simulated.motors import SimulatedRotator
from polarlab.processing.core.errors import CancelledError, InputError, PolarlabError

PATIENCE_S = 60


@pytest.fixture(autouse=True)
def bench(monkeypatch):
    bench = Bench(96, 64, speed_up=500)
    monkeypatch.setattr(simulated, "_bench", lambda: bench)
    monkeypatch.setattr(MotorOwner, "idle_s", 0.01)
    monkeypatch.setattr(MotorOwner, "reconnect_s", 0.01)
    return bench


@pytest.fixture
def controller():
    with DeviceController() as controller:
        controller.connect("rotator", "sim-rotator")
        controller.connect("wheel", "sim-wheel")
        controller.home()
        wait(controller, lambda state: state.rotator.status and state.rotator.status.homed)
        yield controller
        assert controller.close(PATIENCE_S)


@pytest.fixture
def endless_move(monkeypatch):
    """Set once a move has begun that only its cancellation ends."""
    begun = threading.Event()

    def move_to(self, angle_deg, cancel):
        begun.set()
        assert cancel.wait(PATIENCE_S)
        raise CancelledError

    monkeypatch.setattr(SimulatedRotator, "move_to", move_to)
    return begun


def wait(controller, condition=lambda state: True):
    def is_ready(state):
        return state.rotator.activity is state.wheel.activity is Activity.READY and condition(state)

    return controller.wait_until(is_ready, PATIENCE_S)


@pytest.mark.parametrize("open_device", [devices.open_camera, devices.open_rotator, devices.open_wheel])
def test_nothing_stands_in_for_a_missing_device(open_device):
    with pytest.raises(DeviceError, match=r"has the id '55000001'.*polarlab devices"):
        open_device("55000001")


def test_a_search_that_fails_hides_no_other_kind(monkeypatch):
    for maker, kind in ("genicam", "cameras"), ("thorlabs", "rotators"), ("thorlabs", "wheels"):
        monkeypatch.setattr(f"polarlab.drivers.{maker}.discovery.find_{kind}", lambda *_: 1 / 0)
    with DeviceController() as controller:
        controller.search()
        found = controller.wait_until(lambda state: not state.searching, PATIENCE_S).found
    assert [device.id for device in found.devices] == [
        "sim",
        "sim-mono",
        "sim-flawed",
        "sim-rig",
        "sim-rotator",
        "sim-wheel",
        "sim-water",
        "sim-sugar",
        "sim-empty",
        "sim-stress",
        "sim-sunlit",
        "sim-plates",
        "sim-light-plate",
        "sim-camera-plate",
    ]
    assert [problem.kind for problem in found.problems] == ["camera", "rotator", "wheel"]


def test_a_driver_that_does_not_load_is_not_blamed_on_the_cable(monkeypatch):
    monkeypatch.setitem(sys.modules, "polarlab.drivers.genicam.discovery", None)
    with pytest.raises(DeviceError, match=r"The camera driver did not load .* Install the system libraries"):
        devices.open_camera("lucid-1")


@pytest.mark.parametrize("text", ["{", '{"version": 3}', '{"rotators": {"sim-rotator": {"direction": 0}}}'])
def test_damaged_settings_are_neither_ignored_nor_overwritten(text):
    remember_port("COM9")
    settings_file().write_text(text)
    for action in (lambda: devices.open_rotator("sim-rotator"), lambda: remember_port("COM3")):
        with pytest.raises(PolarlabError, match=r"devices\.json"):
            action()
    assert settings_file().read_text() == text


@pytest.mark.parametrize("stored", ['"zero_deg": NaN', '"direction": 2', '"zero": 12'])
def test_a_damaged_mounting_is_not_read(stored):
    remember_mounting("sim-rotator", Mounting(12.5, -1))
    assert json.loads(settings_file().read_text())["rotators"] == {"sim-rotator": {"zero_deg": 12.5, "direction": -1}}
    settings_file().write_text(f'{{"rotators": {{"sim-rotator": {{{stored}}}}}}}')
    with pytest.raises(PolarlabError, match=r"devices\.json"):
        devices.open_rotator("sim-rotator")


def test_an_impossible_mounting_is_not_stored():
    with pytest.raises(InputError):
        remember_mounting("sim-rotator", Mounting(float("nan")))
    assert not settings_file().exists()


def test_orders_run_in_turn_and_the_next_controller_remembers(controller, bench):
    controller.set_mounting(Mounting(10, -1))
    controller.move_to(45)
    controller.jog(-5)
    controller.name_slots([" 赤 ", "G"])
    controller.set_wheel_fast(False)
    controller.move_wheel(3)
    state = wait(controller)
    assert (state.rotator.status.stage_deg, state.wheel.slot, state.errors) == (pytest.approx(-30), 3, ())
    controller.close()
    bench.wheel.fast = True
    with DeviceController() as later:
        later.connect_remembered()
        state = wait(later)
        assert state.rotator.status.angle_deg == pytest.approx(40)
        assert (state.wheel.slot_names, state.wheel.fast) == (("赤", "G", "", "", "", ""), False)
        later.disconnect("wheel")
        later.connect("rotator", "absent")
        state = later.wait_until(lambda state: state.errors, PATIENCE_S)
        assert (state.rotator.activity, state.rotator.info) == (Activity.DISCONNECTED, None)
    assert load_settings().connected["rotator"] == "sim-rotator"


def test_stop_interrupts_a_move_and_drops_those_that_wait(controller, endless_move):
    controller.move_to(90)
    controller.jog(5)
    assert endless_move.wait(PATIENCE_S)
    assert controller.state.rotator.activity is Activity.MOVING
    controller.stop()
    state = wait(controller)
    assert (state.rotator.status.stage_deg, state.errors) == (0, ())


def test_closing_interrupts_a_move(controller, endless_move):
    controller.move_to(90)
    assert endless_move.wait(PATIENCE_S)
    assert controller.close(PATIENCE_S / 2)


def test_a_job_borrows_the_motors_and_only_stop_gets_past_it(controller, monkeypatch):
    threads, status = set(), SimulatedRotator.status
    monkeypatch.setattr(
        SimulatedRotator, "status", lambda self: threads.add(threading.current_thread()) or status(self)
    )
    with controller.borrow_rotator("the capture") as rotator, controller.borrow_wheel() as wheel:
        rotator.mounting = Mounting(5)
        assert (rotator.move_to(45).stage_deg, wheel.move_to(2)) == (pytest.approx(50), 2)
        controller.jog(1)
        state = controller.take_state()
        assert "in use by the capture" in state.errors[0]
        assert (state.rotator.status.angle_deg, state.wheel.slot) == (pytest.approx(45), 2)
        with pytest.raises(DeviceError, match="in use"), controller.borrow_rotator():
            pass
        controller.stop()
        with pytest.raises(CancelledError):
            rotator.move_to(90)
    with pytest.raises(DeviceError, match="given back"):
        rotator.status()
    assert controller.state.rotator.mounting == Mounting()
    assert {thread.name for thread in threads} == {"devices: rotator"}


@pytest.mark.parametrize("by_operator", [False, True])
def test_a_borrowers_move_can_be_cancelled(controller, endless_move, by_operator):
    cancel = threading.Event()
    with controller.borrow_rotator() as rotator, ThreadPoolExecutor() as pool:
        move = pool.submit(rotator.move_to, 90, cancel)
        assert endless_move.wait(PATIENCE_S)
        (controller.stop if by_operator else cancel.set)()
        assert isinstance(move.exception(PATIENCE_S), CancelledError)
        assert rotator.move_by(2).angle_deg == pytest.approx(2)


def test_a_lost_motor_is_reported_once_and_comes_back(controller, monkeypatch):
    def gone(self):
        raise DeviceLostError("The cable is out.")

    with monkeypatch.context() as patch:
        patch.setattr(SimulatedRotator, "status", gone)
        state = controller.wait_until(lambda state: state.rotator.activity is Activity.LOST, PATIENCE_S)
        assert (state.errors, state.rotator.status) == (("The cable is out.",), None)
    assert wait(controller).errors == ()


def outcomes(device, kind):
    report = self_test([DeviceUnderTest("x", kind, lambda: nullcontext(device))])
    return {check.name: check.outcome for check in report.devices[0].checks}


def test_the_self_test_puts_borrowed_motors_back(controller):
    controller.move_to(12)
    controller.move_wheel(4)
    subjects = [
        DeviceUnderTest("r", "rotator", controller.borrow_rotator),
        DeviceUnderTest("w", "wheel", controller.borrow_wheel),
    ]
    report = self_test(subjects)
    assert report.count(CheckOutcome.PASSED) == 9 + 9, report.text()
    state = wait(controller)
    assert (state.rotator.status.angle_deg, state.wheel.slot) == (pytest.approx(12), 4)


def test_the_self_test_finds_a_rotator_that_stops_short(bench, monkeypatch):
    move_to = SimulatedRotator.move_to
    monkeypatch.setattr(SimulatedRotator, "move_to", lambda self, angle, cancel: move_to(self, 0.999 * angle, cancel))
    found = outcomes(bench.open_rotator(), "rotator")
    assert (found["Home"], found["Move to 135°"]) == (CheckOutcome.PASSED, CheckOutcome.FAILED)


class GammaCamera(BenchCamera):
    def capture(self, cancel=None):
        frame = super().capture(cancel)
        return replace(frame, pixels=frame.normalized().clip(0) ** 0.7, white_level=1.0, black_level=0.0)


class StaleCamera(BenchCamera):
    waiting = None

    def capture(self, cancel=None):
        fresh = super().capture(cancel)
        stale, self.waiting = self.waiting or fresh, fresh
        is_alike = (stale.pixel_format, self._clock is None) == (fresh.pixel_format, False)
        return replace(fresh, pixels=stale.pixels) if is_alike else fresh


class CappedCamera(BenchCamera):
    def capture(self, cancel=None):
        frame = super().capture(cancel)
        return replace(frame, pixels=np.full_like(frame.pixels, frame.black_level))


@pytest.mark.parametrize(
    ("make", "fresh", "linear"),
    [
        (BenchCamera, CheckOutcome.PASSED, CheckOutcome.PASSED),
        (GammaCamera, CheckOutcome.PASSED, CheckOutcome.FAILED),
        (StaleCamera, CheckOutcome.FAILED, CheckOutcome.PASSED),
        (CappedCamera, CheckOutcome.SKIPPED, CheckOutcome.SKIPPED),
    ],
)
def test_the_self_test_tells_a_cameras_faults_apart(bench, make, fresh, linear):
    with closing(make(bench)) as camera:
        before = camera.settings()
        found = outcomes(camera, "camera")
        assert (found["Fresh frames"], found["Linearity"], found["Put back"]) == (fresh, linear, CheckOutcome.PASSED)
        assert camera.settings() == before
