import time
import weakref
from pathlib import Path

import numpy as np
import pytest

from polarlab.drivers.errors import DeviceError
from polarlab.drivers.replay import ReplayCamera
from polarlab.processing.errors import InputError
from polarlab.processing.frames import RawFrame
from polarlab.processing.layout import IMX250MZR


def read(path):
    if path.stem == "gone":
        raise FileNotFoundError(2, "No such file or directory")
    if path.stem == "кривой":
        raise InputError("This is not a mosaic.")
    side = int(path.stem)
    return RawFrame(np.zeros((side, side), np.uint8), IMX250MZR, 255, exposure_s=0.25, simulated=side == 9)


def playing(*stems, read=read):
    camera = ReplayCamera([Path(f"{stem}.png") for stem in stems], read, frame_rate_hz=120)
    camera.start()
    return camera


def test_loops_in_order_and_a_slow_reader_misses_nothing():
    camera = playing(8, 9, 10)
    time.sleep(0.05)
    frames = [camera.next_frame(30) for _ in range(5)]
    assert [frame.width for frame in frames] == [8, 9, 10, 8, 9]
    assert [frame.frame_id for frame in frames] == [0, 1, 2, 3, 4]
    assert (frames[1].source, frames[1].exposure_s, frames[1].simulated) == ("9.png", 0.25, True)


def test_reads_lazily_and_holds_one_file():
    loaded = []

    def tracked(path):
        assert all(earlier() is None for earlier in loaded)
        frame = read(path)
        loaded.append(weakref.ref(frame.pixels.base))
        return frame

    camera = playing(*range(8, 1000), read=tracked)
    assert len(loaded) == 1
    for _ in range(3):
        camera.next_frame(30)
    assert len(loaded) == 3


@pytest.mark.parametrize(("stem", "cause"), [("gone", "No such file"), ("кривой", "not a mosaic")])
def test_a_bad_file_is_named_and_passed_over(stem, cause):
    camera = playing(stem, 8)
    assert camera.info.sensor_width == 8
    for _ in range(2):
        with pytest.raises(DeviceError, match=rf"{stem}\.png.*{cause}"):
            camera.next_frame(30)
        assert camera.next_frame(30).width == 8


@pytest.mark.parametrize(
    ("stems", "message"), [((), "no files"), (("gone",), "gone.png"), (("gone", "кривой"), "None of the 2 files")]
)
def test_nothing_to_play_is_refused(stems, message):
    with pytest.raises(DeviceError, match=message):
        playing(*stems)
