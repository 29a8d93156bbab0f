import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from polarlab.app.workflows.library.verify import verify
from polarlab.app.workflows.record import recorder
from polarlab.app.workflows.record import run as record
from polarlab.app.workflows.record.plan import RecordingPlan
from polarlab.app.workflows.record.recorder import RESERVED_BYTES, Recorder
from polarlab.app.workflows.record.run import record_frames
from polarlab.drivers.camera import CameraInfo, CameraSettings, FrameCounters
from polarlab.drivers.errors import DeviceLostError
from polarlab.processing import Layout
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.files.recording.format import Losses
from polarlab.processing.files.recording.reader import Gap, Recording
from polarlab.processing.files.recording.writer import RecordingWriter

INFO = CameraInfo("c", "Camera C", Layout.parse("mono"), 1000, 1000, serial_number="42", state={"Gamma": "1.0"})
SETTINGS = CameraSettings(0.001, 0.0, 100.0, "Mono8", Region(0, 0, 1000, 1000))
MEGABYTE_FRAME = RawFrame(np.zeros((1000, 1000), np.uint8), INFO.layout, 255.0)


def frame(frame_id):
    return replace(MEGABYTE_FRAME, frame_id=frame_id)


class ScriptedCamera:
    """Plays frame ids, "damaged" and errors, and then repeats `afterwards`."""

    info = INFO

    def __init__(self, *script, afterwards=None):
        self.script, self.afterwards, self.incomplete, self.streaming = iter(script), afterwards, 7, False

    def settings(self):
        return SETTINGS

    def counters(self):
        return FrameCounters(incomplete=self.incomplete)

    def start(self):
        self.streaming = True

    def stop(self):
        self.streaming = False

    def next_frame(self, timeout_s):
        step = next(self.script, self.afterwards)
        if isinstance(step, BaseException):
            raise step
        if isinstance(step, int):
            return frame(step)
        self.incomplete += step == "damaged"
        time.sleep(0.001)
        return None


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.tif"


def test_each_loss_is_counted_once_under_its_cause(path):
    camera = ScriptedCamera(10, "damaged", 12, 16, "damaged", 19, 20)
    status = record_frames(camera, path, RecordingPlan(4))
    assert (status.written, status.losses, status.failure) == (4, Losses(camera_gap=4, incomplete=2), None)
    assert not camera.streaming
    with Recording(path) as recording:
        assert recording.ending.losses == status.losses
        assert recording.ending.stopped_by is None
        assert recording.gaps() == [Gap(1, 1), Gap(2, 3), Gap(3, 2)]
        assert (recording.header.camera.serial_number, recording.header.camera.state) == ("42", {"Gamma": "1.0"})


def test_a_stalled_disk_neither_blocks_the_camera_nor_fills_the_memory(path, monkeypatch):
    disk_is_back, append = threading.Event(), RecordingWriter.append
    monkeypatch.setattr(RecordingWriter, "append", lambda *arguments: disk_is_back.wait(60) and append(*arguments))
    taker = Recorder(path, INFO, SETTINGS, queue_bytes=3_500_000)
    for number in range(10):
        taker.offer(frame(number))
    assert taker.status().written == 0
    assert taker.status().queued_bytes <= 3_500_000
    disk_is_back.set()
    status = taker.finish()
    assert (status.written, status.losses, status.done) == (3, Losses(queue_full=7), True)


@pytest.mark.parametrize(
    ("afterwards", "message"),
    [(DeviceLostError("Unplugged."), "Unplugged"), ("damaged", "only damaged frames"), (None, "sent no frame")],
)
def test_a_failing_camera_ends_it_with_its_frames_kept(path, monkeypatch, afterwards, message):
    monkeypatch.setattr(record, "SILENCE_S", 0.3)
    status = record_frames(ScriptedCamera(0, 1, afterwards=afterwards), path, RecordingPlan(5))
    assert message in status.failure
    assert (status.written, status.losses.incomplete > 0) == (2, afterwards == "damaged")
    verdict = verify(path)
    assert verdict.whole
    assert message in verdict.notes[0]


def test_a_camera_that_sends_nothing_does_not_replace_the_old_file(path):
    path.write_text("precious")
    assert (
        record_frames(ScriptedCamera(DeviceLostError("Unplugged.")), path, RecordingPlan(5), overwrite=True).written
        == 0
    )
    assert [file.read_text() for file in path.parent.iterdir()] == ["precious"]


def test_a_hard_interrupt_still_finishes_the_file(path):
    with pytest.raises(KeyboardInterrupt):
        record_frames(ScriptedCamera(0, 1, KeyboardInterrupt()), path, RecordingPlan(5))
    with Recording(path) as recording:
        assert (len(recording), recording.ending.stopped_by) == (2, "It was interrupted.")


def test_free_space_is_checked_before_and_during(path, monkeypatch):
    def usage(_):
        return SimpleNamespace(free=RESERVED_BYTES + room - (path.stat().st_size if path.exists() else 0))

    monkeypatch.setattr(recorder.shutil, "disk_usage", usage)
    room = -1
    with pytest.raises(PolarlabError, match="too full"):
        Recorder(path, INFO, SETTINGS)
    room = 3_500_000
    assert "too full" in record_frames(ScriptedCamera(0, 1, 2, 3), path, RecordingPlan(4)).failure
    assert not path.exists()

    taker = Recorder(path, INFO, SETTINGS)
    for number in range(4):
        taker.offer(frame(number))
    status = taker.finish()
    assert (status.written, status.losses) == (3, Losses(unwritten=1))
    assert "too full" in status.failure
    assert verify(path).whole


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_name_has_one_recorder_at_a_time(path, has_begun):
    first = Recorder(path, INFO, SETTINGS, overwrite=True)
    if has_begun:
        first.offer(frame(0))
    with pytest.raises(PolarlabError, match="Another run is writing"):
        record_frames(ScriptedCamera(7), path, RecordingPlan(1), overwrite=True)
    assert record_frames(ScriptedCamera(7), path.with_name("other.tif"), RecordingPlan(1)).written == 1
    first.offer(frame(1))
    first.finish()
    with Recording(path) as recording:
        assert recording[len(recording) - 1].frame_id == 1
    assert record_frames(ScriptedCamera(7), path, RecordingPlan(1), overwrite=True).written == 1
    assert {each.name for each in path.parent.iterdir()} == {path.name, "other.tif"}
