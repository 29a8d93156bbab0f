"""What every rotator and wheel must do, judged by where the bench's parts really are."""

import math
from contextlib import closing
from threading import Event

import pytest

from polarlab.drivers.errors import DeviceError
from polarlab.drivers.motors import Mounting
from polarlab.drivers.simulated.bench import Bench
from polarlab.drivers.simulated.mechanics import WheelMechanism
from polarlab.drivers.simulated.scene import Scene
from polarlab.processing.core.errors import CancelledError
from support.motors import SPEED_UP, emulated_rotator, emulated_wheel, needs_terminal, once_moving


def kinds(*models):
    return ["simulated", *(pytest.param(model, marks=needs_terminal) for model in models)]


def near(rotator, expected_deg):
    """Within half a count of the stage's encoder."""
    half_count_deg = {"Thorlabs PRM1Z8": 0.5 / 1919.6, "Thorlabs ELL14": 180 / 143_360}.get(rotator.info.name, 1e-4)
    return pytest.approx(expected_deg, abs=half_count_deg)


def is_elliptec(rotator):
    """It stays within one turn, is far quicker, and ends a move that it has begun."""
    return rotator.info.name == "Thorlabs ELL14"


def placed(rotator, stage_deg):
    return near(rotator, stage_deg % 360 if is_elliptec(rotator) else stage_deg)


@pytest.fixture
def bench():
    # By colour: S0 of 0.8, 0.6 and 0.4, each half polarized at 45°.
    scene = Scene.uniform(32, 32, [[0.8, 0.6, 0.4], [0, 0, 0], [0.4, 0.3, 0.2]])
    return Bench(32, 32, speed_up=SPEED_UP, scene=scene)


@pytest.fixture(params=kinds("K10CR1", "K10CR2", "PRM1Z8", "ELL14"))
def rotator(request, bench):
    if request.param == "simulated":
        with closing(bench.open_rotator()) as device:
            yield device
    else:
        with emulated_rotator(bench.stage, model=request.param) as (device, _):
            assert device.info.name == f"Thorlabs {request.param}"
            yield device


@pytest.fixture(params=kinds("FW102C", "FW212C"))
def wheel(request, bench):
    if request.param == "simulated":
        with closing(bench.open_wheel()) as device:
            yield device
    else:
        bench.wheel = WheelMechanism({"FW102C": 6, "FW212C": 12}[request.param], SPEED_UP)
        with emulated_wheel(bench.wheel) as (device, _):
            assert device.info.name == f"Thorlabs {request.param}"
            yield device


def test_only_jogs_are_allowed_before_homing(rotator, bench):
    start_deg = bench.stage.position()
    with pytest.raises(DeviceError, match="Home it"):
        rotator.move_to(45)
    assert not rotator.move_by(5).homed
    assert bench.stage.position() == near(rotator, start_deg + 5)
    status = rotator.home()
    assert (status.homed, status.moving, status.stage_deg, bench.stage.position()) == (True, False, 0, 0)


def test_a_move_returns_at_rest_on_target(rotator, bench):
    rotator.home()
    for angle_deg in (45, 45, 45.01, -30, 400):
        status = rotator.move_to(angle_deg)
        assert bench.stage.remaining_s() == 0
        assert (status.angle_deg, bench.stage.position()) == (near(rotator, angle_deg), placed(rotator, angle_deg))
        assert status == rotator.status()


def test_zero_and_direction(rotator, bench):
    rotator.home()
    rotator.mounting = Mounting(10, -1)
    assert rotator.move_to(45).stage_deg == near(rotator, -35)
    from_deg = rotator.status().angle_deg
    assert rotator.move_by(5).angle_deg == near(rotator, from_deg + 5)
    assert bench.stage.position() == placed(rotator, 5 - from_deg)


def test_impossible_angles_move_nothing(rotator, bench):
    rotator.home()
    for angle_deg in (math.nan, math.inf, 16_000):
        for move in (rotator.move_to, rotator.move_by):
            with pytest.raises(DeviceError, match="cannot turn"):
                move(angle_deg)
    assert bench.stage.position() == 0


def test_cancelling_stops_the_stage(rotator, bench):
    rotator.home()
    cancel = Event()
    if is_elliptec(rotator):
        bench.stage.speed_up = 3
    with once_moving(bench.stage, cancel.set), pytest.raises(CancelledError):
        rotator.move_to(14_000, cancel)
    assert bench.stage.remaining_s() == 0
    assert bench.stage.position() == placed(rotator, rotator.status().stage_deg)
    assert bench.stage.position() < 14_000


def test_stop_ends_a_move_begun_elsewhere(rotator, bench):
    bench.stage.move_to(1000 if is_elliptec(rotator) else 14_000)
    assert rotator.status().moving
    assert not rotator.stop().moving
    assert bench.stage.remaining_s() == 0


def test_rotator_time_and_closing(rotator):
    # 5° on each of two 1 s ramps, and 35° at 10°/s. An ELL14 turns at 430°/s, and settles in 0.1 s.
    expected_s = (0.1 + 45 / 430, 0.1 + 2.5 / 430) if is_elliptec(rotator) else (5.5, 1)
    assert [rotator.move_time_s(step_deg) * SPEED_UP for step_deg in (-45, 2.5)] == pytest.approx(expected_s)
    rotator.close()
    rotator.close()
    with pytest.raises(DeviceError, match="closed"):
        rotator.status()


def test_every_slot_is_reached(wheel, bench):
    assert wheel.slot_count == bench.wheel.slot_count
    for slot in (*range(wheel.slot_count, 0, -1), 1, 4):
        assert wheel.move_to(slot) == slot
        assert (bench.wheel.remaining_s(), bench.wheel.slot(), wheel.slot()) == (0, slot, slot)


def test_impossible_slots_move_nothing(wheel):
    for slot in (0, wheel.slot_count + 1, 2.5, True, "2"):
        with pytest.raises(DeviceError, match="has no slot"):
            wheel.move_to(slot)
    assert wheel.slot() == 1


def test_the_wheels_buttons_are_noticed(wheel, bench):
    wheel.move_to(2)
    bench.wheel.speed_up = math.inf
    bench.wheel.move_to(5)
    assert wheel.slot() == 5
    assert wheel.move_to(2) == bench.wheel.slot() == 2


def test_a_cancelled_wheel_is_next_read_at_rest(wheel, bench):
    bench.wheel.speed_up = 6
    cancel = Event()
    with once_moving(bench.wheel, cancel.set), pytest.raises(CancelledError):
        wheel.move_to(4, cancel)
    assert wheel.slot() == 4
    assert bench.wheel.remaining_s() == 0


def test_wheel_speed_and_closing(wheel, bench):
    assert wheel.is_fast()
    assert wheel.move_time_s(1, wheel.slot_count) * SPEED_UP == pytest.approx(1)
    wheel.set_fast(False)
    assert (wheel.is_fast(), bench.wheel.fast) == (False, False)
    assert wheel.move_time_s(1, 3) * SPEED_UP == pytest.approx(4)
    wheel.close()
    wheel.close()
    with pytest.raises(DeviceError, match="closed"):
        wheel.slot()


def test_the_camera_sees_the_polarizer(rotator, bench):
    camera = bench.open_camera()
    rotator.home()
    for angle_deg, expected in ((0, 0.4), (45, 0.6), (90, 0.4), (135, 0.2)):
        rotator.move_to(angle_deg)
        assert camera.capture().normalized().mean() == pytest.approx(expected, abs=0.002)


def test_the_camera_sees_the_filters(wheel, bench):
    bench.true_mounting = Mounting(bench.stage.position())
    camera = bench.open_camera()
    for slot, expected in enumerate((0.4, 0.3, 0.2, 0.3, 0.0), 1):
        wheel.move_to(slot)
        assert camera.capture().normalized().mean() == pytest.approx(expected, abs=0.002)
