"""What is the ELL14's own: a shared wire, a count within one turn, and no word of being homed."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from polarlab.drivers.errors import DeviceError, DeviceLostError
from polarlab.drivers.simulated.emulators.ell14 import ELL14Emulator
from polarlab.drivers.simulated.mechanics import StageMechanism
from polarlab.drivers.thorlabs.discovery import find_rotators, find_wheels
from polarlab.drivers.thorlabs.ell14 import ELL14
from polarlab.drivers.thorlabs.port import Deadlines
from support.motors import SPEED_UP, emulated_bus, fails_in_time, needs_terminal, once_moving, quick_deadlines

pytestmark = needs_terminal
COUNT_DEG = 360 / 143_360
BRIEF = Deadlines(reply_s=0.2)


def stages(count):
    return [StageMechanism(SPEED_UP) for _ in range(count)]


@pytest.fixture
def pair():
    with emulated_bus(*stages(2)) as (rotators, emulator):
        for rotator in rotators:
            rotator.home()
        yield *rotators, emulator


def test_reference_bytes(pair):
    _, second, emulator = pair
    for angle_deg in (45, -90, 359.9999):
        second.move_to(angle_deg)
    moves = [command for command in list(emulator.received) if command[1:3] in (b"ho", b"ma")]
    assert moves == [b"0ho0", b"1ho0", b"1ma00004600", b"1ma0001A400", b"1ma00000000"]
    assert (second.info.id, second.info.firmware, second.status().angle_deg) == ("ell14-11400002", "17", 360)


def test_the_scale_is_the_mounts_own():
    with ELL14Emulator(*stages(1)) as emulator:
        emulator.mounts[0].counts_per_turn, emulator.faults.garble_replies = 262_144, 1
        with closing(ELL14(emulator.port, "0", quick_deadlines())) as rotator:
            rotator.home()
            assert rotator.move_to(90).angle_deg == emulator.stage.position() == 90


def test_two_threads_share_the_wire(pair):
    *rotators, emulator = pair

    def sweep(rotator, mount, step_deg):
        for number in range(1, 6):
            reached_deg = rotator.move_to(number * step_deg).angle_deg
            assert (reached_deg, mount.stage.position()) == pytest.approx((number * step_deg,) * 2, abs=COUNT_DEG)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(sweep, rotators, emulator.mounts, (12, 60)))
    rotators[0].close()
    assert rotators[1].status().angle_deg == pytest.approx(300, abs=COUNT_DEG)


def test_a_jittering_count_below_zero_is_no_whole_turn(pair):
    rotator, _, emulator = pair
    mount = emulator.mounts[0]
    mount.jitter_counts, mount.end_error_deg = 2, -0.05
    for angle_deg in (90, 0, 720):
        assert rotator.move_to(angle_deg).angle_deg == pytest.approx(angle_deg - 0.05, abs=3 * COUNT_DEG)
    mount.end_error_deg = -0.2
    with fails_in_time(DeviceError, "did not confirm 90.00°"):
        rotator.move_to(90)


def test_a_mount_that_is_mute_while_it_moves(pair):
    rotator, _, emulator = pair
    emulator.mounts[0].is_mute_while_moving = True
    emulator.stage.speed_up = 2
    assert rotator.move_to(180).angle_deg == emulator.stage.position() == 180


def test_a_lost_announcement_costs_no_move(pair):
    rotator, _, emulator = pair
    emulator.stage.speed_up = 5
    with once_moving(emulator.stage, lambda: setattr(emulator.faults, "drop_replies", 1)):
        assert rotator.move_to(180).angle_deg == 180


@pytest.mark.parametrize("target_deg", [0, 270])
def test_a_power_cut_during_a_move_is_followed_by_a_homing(pair, target_deg):
    rotator, _, emulator = pair
    rotator.move_to(135)
    emulator.stage.speed_up = 1

    def cut():
        emulator.power_cycle()
        emulator.stage.speed_up = SPEED_UP

    with once_moving(emulator.stage, cut):
        status = rotator.move_to(target_deg)
    assert (status.homed, status.angle_deg, emulator.stage.position()) == (True, target_deg, pytest.approx(target_deg))


def test_a_power_cut_at_rest_is_noticed(pair):
    rotator, _, emulator = pair
    rotator.move_to(45)
    emulator.power_cycle()
    with pytest.raises(DeviceError, match="Home it"):
        rotator.move_to(90)


@pytest.mark.parametrize(("code", "words", "homed"), [(8, "overheating", True), (10, "a sensor fault", False)])
def test_a_reported_fault_fails_a_move_that_reads_back_well(pair, code, words, homed):
    rotator, _, emulator = pair
    emulator.mounts[0].fault_code = code
    with fails_in_time(DeviceError, words):
        rotator.move_to(45)
    assert rotator.status().homed == homed


def test_a_jam_an_ignored_homing_and_endless_work(pair):
    rotator, _, emulator = pair
    emulator.faults.jammed = True
    with fails_in_time(DeviceError, "did not confirm 45.00°. It reports a mechanical time-out"):
        rotator.move_to(45)
    emulator.faults.ignore_moves = 99
    with fails_in_time(DeviceError, "did not confirm home"):
        rotator.home()
    assert not rotator.status().homed
    emulator.mounts[0].stuck = True
    with fails_in_time(DeviceError, "was still moving"):
        rotator.home()


def test_one_mount_is_lost_and_comes_back_while_the_other_works(pair):
    first, second, emulator = pair
    emulator.mounts[0].unplugged = True
    with fails_in_time(DeviceLostError, "address 0 does not answer"):
        first.status()
    assert second.move_to(45).angle_deg == 45
    first.close()
    emulator.mounts[0].unplugged = False
    with closing(ELL14(emulator.port, "0", quick_deadlines())) as again:
        assert not again.status().homed


def test_a_replugged_bus_opens_before_every_mount_has_noticed(tmp_path):
    port = tmp_path / "port"
    with ELL14Emulator(*stages(2)) as old:
        port.symlink_to(old.port)
        first, second = (ELL14(str(port), address, quick_deadlines()) for address in "01")
    with fails_in_time(DeviceLostError, "disconnected"):
        first.status()
    first.close()
    port.unlink()
    with ELL14Emulator(*stages(2)) as new, closing(second):
        port.symlink_to(new.port)
        with closing(ELL14(str(port), "0", quick_deadlines())) as again:
            with pytest.raises(DeviceLostError):
                second.status()
            second.close()
            assert again.home().homed


def test_a_search_of_an_open_bus_names_what_it_cannot_use():
    with emulated_bus(*stages(1)) as (_, emulator):
        kind = type(emulator.mounts[0])
        emulator.mounts += [
            kind(StageMechanism(), "3", 10_900_001, module_type=9),
            kind(StageMechanism(), "5", 11_400_005),
            kind(StageMechanism(), "5", 11_400_006),
            kind(StageMechanism(), "A", 11_400_010),
        ]
        search = find_rotators([emulator.port], BRIEF)
        assert [found.id for found in search.devices] == ["ell14-11400001", "ell14-11400010"]
        assert "ELL9" in search.problems[0].cause
        assert "share that address" in search.problems[1].remedy
        assert find_wheels([emulator.port]).devices == ()
        assert {command[1:] for command in list(emulator.received)} == {b"in"}
        with pytest.raises(DeviceError, match="in use"):
            search.devices[0].open()
        with pytest.raises(DeviceError, match="cannot have the address"):
            ELL14(emulator.port, "10")
