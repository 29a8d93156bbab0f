import math
import time
from dataclasses import replace
from threading import Event

import pytest

from polarlab.drivers.motors import Mounting
from polarlab.drivers.simulated.bench import Bench
from polarlab.drivers.simulated.scene import Scene
from polarlab.processing.core.errors import CancelledError, InputError
from polarlab.processing.core.region import Region


@pytest.fixture
def bench():
    bench = Bench(32, 32, speed_up=1000, scene=Scene.uniform(32, 32, (0.8, 0.8, 0)))
    bench.open_rotator().home()
    return bench


def level(frame):
    return pytest.approx(frame.normalized().mean(), abs=0.002)


def test_the_polarizer_stays_in_the_beam_when_a_region_is_set_and_taken_back(bench):
    bench.open_rotator().move_to(45)
    camera = bench.open_camera()
    whole = camera.settings()
    assert level(camera.capture()) == 0.4
    camera.apply(replace(whole, region=Region(0, 0, 16, 16)))
    camera.apply(whole)
    camera.start()
    assert level(camera.next_frame(5)) == 0.4


def test_frames_held_from_before_a_move_are_never_captured(bench):
    camera = bench.open_camera()
    camera.start()
    time.sleep(0.3)
    bench.open_rotator().move_to(45)
    assert level(camera.next_frame(5)) == 0.8
    held = camera.next_frame(5)
    assert level(held) == 0.8
    fresh = camera.capture()
    assert level(fresh) == 0.4
    assert fresh.frame_id > held.frame_id
    assert level(camera.next_frame(5)) == 0.4


def test_a_late_reader_gets_the_oldest_frames_and_a_count(bench):
    camera = bench.open_camera()
    camera.start()
    time.sleep(0.3)
    ids = [camera.next_frame(5).frame_id for _ in range(4)]
    assert ids[:3] == [0, 1, 2]
    assert camera.counters().missing == ids[3] - 3 > 0


def test_a_stored_zero_corrects_a_mounting_error(bench):
    camera, rotator = bench.open_camera(), bench.open_rotator()
    bench.true_mounting = Mounting(10)
    rotator.move_to(45)
    assert level(camera.capture()) == 0.8 * math.cos(math.radians(35)) ** 2
    rotator.mounting = Mounting(10)
    rotator.move_to(45)
    assert level(camera.capture()) == 0.4


def test_the_scene_can_be_swapped(bench):
    camera = bench.open_camera()
    camera.capture()
    bench.scene = Scene.uniform(32, 32, (0.2, 0, 0))
    assert level(camera.capture()) == 0.1
    with pytest.raises(InputError, match="32×32"):
        bench.scene = Scene.uniform(16, 16, (1, 0, 0))


def test_devices_are_marked_and_a_capture_can_be_cancelled(bench):
    camera = bench.open_camera()
    infos = [camera.info, bench.open_rotator().info, bench.open_wheel().info]
    assert [info.id for info in infos if info.simulated] == ["sim-rig", "sim-rotator", "sim-wheel"]
    assert camera.capture().simulated
    cancel = Event()
    cancel.set()
    with pytest.raises(CancelledError):
        camera.capture(cancel)


@pytest.mark.parametrize("mounting", [(math.nan, 1), (0, 0), (0, 2)])
def test_impossible_mountings_are_refused(mounting):
    with pytest.raises(InputError):
        Mounting(*mounting)
