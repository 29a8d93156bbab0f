"""The real drivers against emulators that misbehave."""

import struct
import time
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from threading import Event

import pytest

from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.simulated.emulators.kdc101 import KDC101Emulator
from polarlab.drivers.simulated.mechanics import StageMechanism
from polarlab.drivers.thorlabs.kdc101 import KDC101
from polarlab.drivers.thorlabs.port import Port
from polarlab.processing.core.errors import CancelledError
from support.motors import emulated_rotator, emulated_wheel, fails_in_time, needs_terminal, once_moving, quick_deadlines

pytestmark = needs_terminal
PASSING_FAULTS = [
    ("drop_replies", 2),
    ("garble_replies", 3),
    ("delay_replies", 1),
    ("ignore_moves", 1),
    ("stop_short", 1),
]
HOME = bytes.fromhex("43 04 01 00 50 01")


both_apt_stages = pytest.mark.parametrize("homed", ["K10CR1", "PRM1Z8"], indirect=True)
every_stage = pytest.mark.parametrize("homed", ["K10CR1", "PRM1Z8", "ELL14"], indirect=True)


@pytest.fixture
def homed(request):
    with emulated_rotator(model=getattr(request, "param", "K10CR1")) as (rotator, emulator):
        rotator.home()
        yield rotator, emulator


@pytest.fixture
def turret():
    with emulated_wheel() as pair:
        yield pair


def test_reference_bytes_for_45_degrees(homed):
    rotator, emulator = homed
    rotator.move_to(45)
    assert bytes.fromhex("53 04 06 00 d0 01 01 00 00 c0 5d 00") in list(emulator.received)
    assert (rotator.info.id, rotator.info.firmware, rotator.info.simulated) == ("k10cr-55000001", "1.0.3", False)


@pytest.mark.parametrize("homed", ["PRM1Z8"], indirect=True)
def test_reference_bytes_of_a_servo(homed):
    rotator, emulator = homed
    rotator.move_to(45)
    sent = list(emulator.received)
    # 1919.64 counts a degree, 42,941.66 for each °/s and 14.66 for each °/s².
    assert bytes.fromhex("53 04 06 00 d0 01 01 00 70 51 01 00") in sent
    assert bytes.fromhex("13 04 0e 00 d0 01") + struct.pack("<H3l", 1, 0, 147, 429_417) in sent
    assert bytes.fromhex("40 04 0e 00 d0 01") + struct.pack("<3H2l", 1, 2, 1, 429_417, 7679) in sent
    assert (rotator.info.id, rotator.info.name) == ("kdc-27000001", "Thorlabs PRM1Z8")


@pytest.mark.parametrize("homed", ["PRM1Z8"], indirect=True)
def test_a_servo_that_hunts_is_at_rest_and_is_not_taken_to_have_homed(homed):
    rotator, emulator = homed
    emulator.jitter_counts, emulator.faults.ignore_moves = 3, 2
    with fails_in_time(DeviceError, "did not start"):
        rotator.home()
    for angle_deg in (45, 45, -10):
        assert rotator.move_to(angle_deg).angle_deg == pytest.approx(angle_deg, abs=3.5 / 1919.6)


@pytest.mark.parametrize("stage_id", [0, 5, 9])
def test_a_servo_with_another_stage_is_only_asked_who_it_is(stage_id):
    with KDC101Emulator(stage_id=stage_id) as emulator:
        with pytest.raises(DeviceError, match="not set to drive a PRM1Z8"):
            KDC101(emulator.port)
        assert {message[:2] for message in list(emulator.received)} == {b"\x05\x00"}


def test_nothing_follows_closely_on_a_command_that_has_no_reply(monkeypatch):
    sent, write = [], Port.write
    monkeypatch.setattr(
        Port, "write", lambda port, data: (sent.append((data[:2], time.monotonic())), write(port, data))
    )
    monkeypatch.setattr("polarlab.drivers.thorlabs.apt._KEEP_ALIVE_S", 0)
    deadlines = replace(quick_deadlines(), pause_s=0.03)
    with KDC101Emulator(speed_up=200) as emulator, closing(KDC101(emulator.port, deadlines)) as rotator:
        rotator.status()
        rotator.home()
    unanswered = {b"\x12\x00", b"\x10\x02", b"\x13\x04", b"\x40\x04", b"\x92\x04"}
    assert unanswered <= {message for message, _ in sent}
    assert min(next_s - sent_s for (message, sent_s), (_, next_s) in pairwise(sent) if message in unanswered) >= 0.03


def test_parameters_are_written_and_read_back_before_homing():
    with emulated_rotator() as (rotator, emulator):
        assert HOME not in list(emulator.received)
        emulator.power_cycle()
        emulator.received.clear()
        assert rotator.home().homed
        sent = list(emulator.received)
    before = sent[: sent.index(HOME)]
    velocity = bytes.fromhex("13 04 0e 00 d0 01") + struct.pack("<H3l", 1, 0, 15_020, 73_300_775)
    homing = bytes.fromhex("40 04 0e 00 d0 01") + struct.pack("<3H2l", 1, 2, 1, 73_300_775, 546_133)
    assert before[before.index(velocity) + 1][:2] == b"\x14\x04"
    assert before[before.index(homing) + 1][:2] == b"\x41\x04"


def test_parameters_that_do_not_stick_prevent_homing():
    with emulated_rotator() as (rotator, emulator):
        emulator.power_cycle()
        emulator.faults.ignore_settings = True
        with fails_in_time(DeviceError, "did not keep"):
            rotator.home()
        assert HOME not in list(emulator.received)


def test_a_36_second_home_with_no_reply_is_confirmed_by_polling():
    with emulated_rotator(StageMechanism(100, position_deg=350)) as (rotator, emulator):
        emulator.announces_arrival = False
        assert rotator.home().homed
        assert emulator.stage.position() == 0


def test_homing_can_be_cancelled():
    with emulated_rotator(StageMechanism(1, position_deg=350)) as (rotator, emulator):
        cancel = Event()
        with once_moving(emulator.stage, cancel.set), fails_in_time(CancelledError, "Cancelled"):
            rotator.home(cancel)
        status = rotator.status()
        assert (status.moving, status.homed) == (False, False)


@pytest.mark.parametrize("action", [lambda rotator: rotator.home(), lambda rotator: rotator.move_to(45)])
@both_apt_stages
def test_a_jammed_stage_is_stopped(homed, action):
    rotator, emulator = homed
    emulator.faults.jammed = True
    with fails_in_time(DeviceError, "was still"):
        action(rotator)
    assert not rotator.status().moving


def test_status_that_lags_does_not_end_a_small_move_or_a_second_home(homed):
    rotator, emulator = homed
    emulator.start_lag_s = 0.05
    emulator.stage.speed_up = 10
    rotator.home()
    assert emulator.stage.reading() == (0, False, False, True)
    assert rotator.move_to(0.05).angle_deg == pytest.approx(0.05, abs=1e-4)


@both_apt_stages
def test_an_ignored_home_does_not_pass_for_done(homed):
    rotator, emulator = homed
    emulator.faults.ignore_moves = 99
    with fails_in_time(DeviceError, "did not start"):
        rotator.home()


def test_a_near_miss_is_reported_as_it_is_and_a_wide_one_refused(homed):
    rotator, emulator = homed
    emulator.bare_announcements = True
    emulator.end_error_deg = 0.05
    assert rotator.move_to(45).angle_deg == pytest.approx(45.05, abs=1e-4)
    emulator.end_error_deg = -0.2
    with fails_in_time(DeviceError, "stopped at 89.80°, short of 90.00°"):
        rotator.move_to(90)


@pytest.mark.parametrize(("fault", "count"), PASSING_FAULTS)
@every_stage
def test_the_rotator_recovers(homed, fault, count):
    rotator, emulator = homed
    emulator.faults.delay_s = 0.15
    tolerance_deg = 0.5 / 1919.6 if rotator.info.name == "Thorlabs PRM1Z8" else 1e-4
    for action, expected_deg in ((lambda: rotator.move_by(45), 45), (rotator.home, 0)):
        setattr(emulator.faults, fault, count)
        status = action()
        assert (status.angle_deg, emulator.stage.position()) == pytest.approx((expected_deg,) * 2, abs=tolerance_deg)
        assert getattr(emulator.faults, fault) == 0


@every_stage
def test_a_garbled_reply_never_gives_a_wrong_position(homed, turret):
    (rotator, stage_emulator), (wheel, wheel_emulator) = homed, turret
    expected = rotator.move_to(45)
    for _ in range(25):
        stage_emulator.faults.garble_replies = wheel_emulator.faults.garble_replies = 1
        assert (rotator.status(), wheel.slot()) == (expected, 1)


@both_apt_stages
def test_a_power_cut_during_a_move_is_named(homed):
    rotator, emulator = homed
    with once_moving(emulator.stage, emulator.power_cycle), fails_in_time(DeviceError, "lost its home"):
        rotator.move_to(14_000)


@pytest.mark.parametrize("fault", ["vanish", "stall"])
@every_stage
def test_a_rotator_lost_during_a_move(homed, fault):
    assert_is_lost(*homed, homed[1].stage, fault)


@pytest.mark.parametrize("fault", ["vanish", "stall"])
def test_a_wheel_lost_during_a_move(turret, fault):
    assert_is_lost(*turret, turret[1].wheel, fault)


def assert_is_lost(motor, emulator, mechanism, fault):
    mechanism.speed_up = 0.1
    strike = emulator.vanish if fault == "vanish" else lambda: setattr(emulator.faults, "stalled", True)
    with once_moving(mechanism, strike), fails_in_time(DeviceLostError, "Check its cable"):
        motor.move_to(4)
    with pytest.raises(DeviceLostError):
        motor.move_to(1)


def test_the_wheel_is_darkened_and_its_memory_left_alone(turret):
    wheel, emulator = turret
    assert emulator.switches["sensors"] == 0
    assert wheel.info.firmware == "1.04"
    assert {command for command in list(emulator.received) if b"=" in command or b"save" in command} == {b"sensors=0\r"}


@pytest.mark.parametrize(("pause_s", "prompt"), [(0.022, b"> "), (0, b" ")])
def test_slow_replies_and_a_missing_prompt_are_read_back(turret, pause_s, prompt):
    wheel, emulator = turret
    emulator.pause_s, emulator.prompt = pause_s, prompt
    assert wheel.move_to(3) == emulator.wheel.slot() == 3
    sent = list(emulator.received)
    assert b"pos?\r" in sent[sent.index(b"pos=3\r") :]


@pytest.mark.parametrize(("fault", "count"), PASSING_FAULTS)
def test_the_wheel_recovers(turret, fault, count):
    wheel, emulator = turret
    emulator.faults.delay_s = 0.15
    setattr(emulator.faults, fault, count)
    assert wheel.move_to(4) == emulator.wheel.slot() == 4
    assert getattr(emulator.faults, fault) == 0


def test_the_wheel_arrives_without_its_prompt(turret):
    wheel, emulator = turret
    emulator.wheel.speed_up = 10
    with once_moving(emulator.wheel, lambda: setattr(emulator.faults, "drop_replies", 1)):
        assert wheel.move_to(4) == 4


def test_a_wheel_that_fails_for_good(turret):
    wheel, emulator = turret
    emulator.faults.stop_short, emulator.faults.ignore_settings = 99, True
    with fails_in_time(DeviceError, "stopped at slot 2, short of slot 3"):
        wheel.move_to(3)
    with fails_in_time(DeviceError, "did not keep speed=0"):
        wheel.set_fast(False)
    emulator.faults.jammed = True
    with fails_in_time(DeviceLostError, "does not answer"):
        wheel.move_to(5)
