import threading
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from polarlab.app.workflows.library.verify import verify
from polarlab.app.workflows.live.camera import RecordingUnderWayError
from polarlab.app.workflows.live.playlist import Playlist
from polarlab.app.workflows.live.sources import Source
from polarlab.app.workflows.live.state import Phase
from polarlab.drivers.errors import DeviceLostError
from polarlab.drivers.simulated.camera import SimulatedCamera
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.files.inputs import Input
from polarlab.processing.files.recording.format import RecordedCamera, RecordingHeader
from polarlab.processing.files.recording.reader import Recording
from polarlab.processing.files.recording.writer import RecordingWriter
from polarlab.processing.images.image import PolarImage
from support.playlists import playlist_of
from support.window import HALF_POLARIZED_CELL, LEFT, write_mosaic

FRAME = RawFrame.from_array(np.tile(np.array(HALF_POLARIZED_CELL, np.uint8), (32, 40)), "imx250mzr")
IDS = [0, 1, 2, 6, 7, 8, 9, 10]


def cut_off_recording(path):
    camera = RecordedCamera(id="c", name="C", simulated=False, layout="imx250mzr", sensor_size=(80, 64))
    writer = RecordingWriter(path, RecordingHeader(camera=camera))
    for frame_id in [*IDS, 11]:
        writer.append(replace(FRAME, frame_id=frame_id, time_s=1e9 + frame_id / 50))
    writer.close()
    path.write_bytes(path.read_bytes()[:-100])
    return path


def test_a_count_is_recorded_from_the_trigger_and_played_back(operator):
    bar = operator.live.record_bar
    operator.choose(bar.limit_box, "For a count of")
    operator.type_into(bar.frames_box, "5")
    operator.click(bar.armed_box)
    operator.press("Ctrl+R")
    operator.wait(lambda: bar.recorder.status().before_trigger_frames >= 2)
    assert bar.status_label.text().startswith(" Armed")
    assert not bar.recorder.path.exists()
    operator.press("Ctrl+T")
    operator.wait(lambda: bar.recorder is None)
    with Recording(bar.last_path) as recording:
        count = len(recording)
        assert count - 5 == recording.ending.trigger_index >= 1
    operator.press("Ctrl+L")
    operator.wait(lambda: operator.live.state.shown)
    assert (operator.live.state.shown.path, operator.live.state.shown.count) == (bar.last_path, count)
    assert not bar.isVisible()


def test_nothing_takes_the_camera_from_a_recording_and_closing_finishes_it(operator, tmp_path):
    session = operator.window.services.session
    operator.press("Ctrl+R")
    recorder = operator.live.record_bar.recorder
    operator.drop(write_mosaic(tmp_path / "other.png"))
    assert "is recording" in operator.window.banner.message.text()
    assert not operator.live.sources.isEnabled()
    source = operator.state.source
    for attempt in (session.close_camera, session.borrow_camera().__enter__, lambda: session.open(source)):
        with pytest.raises(RecordingUnderWayError):
            attempt()
    operator.press("Space")
    written = recorder.status().written
    operator.wait(lambda: recorder.status().written > written + 2)
    operator.window.close()
    assert verify(recorder.path).whole


def test_a_recording_goes_on_when_the_camera_is_back(idle):
    pulled = threading.Event()

    class Plugged(SimulatedCamera):
        def next_frame(self, timeout_s):
            if pulled.is_set():
                pulled.clear()
                raise DeviceLostError("Unplugged.")
            return super().next_frame(timeout_s)

    idle.window.services.session.open(Source("c", "C", lambda: Plugged(width=96, height=64), reconnects=True))
    idle.wait(lambda: idle.state.frame)
    idle.press("Ctrl+R")
    bar, recorder = idle.live.record_bar, idle.live.record_bar.recorder
    idle.wait(lambda: recorder.status().written > 2)
    pulled.set()
    idle.wait(lambda: "the camera was away" in bar.status_label.text())
    written = recorder.status().written
    idle.wait(lambda: recorder.status().written > written + 2)
    idle.press("Ctrl+R")
    idle.wait(lambda: bar.recorder is None)
    assert "the camera was away" in idle.window.warnings.message.text()
    with Recording(bar.last_path) as recording:
        assert sum(gap.missing for gap in recording.gaps()) == recording.ending.losses.total


def test_a_cut_off_recording_is_stepped_scrubbed_and_played(idle, tmp_path):
    def wait_for(index):
        idle.wait(lambda: idle.live.state.shown and idle.live.state.shown.index == index)
        assert idle.state.frame.frame_id == IDS[index]

    bar = idle.live.playback_bar
    idle.window.services.session.play(Playlist.of_paths([cut_off_recording(tmp_path / "run.tif")]))
    wait_for(0)
    assert list(bar.scrubber.marks) == [3]
    assert idle.state.playback.rate_hz == pytest.approx(50, rel=1e-4)
    for _ in range(3):
        idle.press(".")
    wait_for(3)
    assert all(words in bar.place_label.text() for words in ("4 of 8", "id 6", "0.120 s", "3 lost before it"))
    QTest.mouseClick(bar.scrubber, LEFT, pos=QPoint(bar.scrubber.width() - 2, 5))
    wait_for(7)
    idle.press(",")
    wait_for(6)
    idle.choose(bar.speed_box, "0.25×")
    idle.press("Space")
    idle.wait(lambda: idle.live.state.shown.index < 6)
    idle.click(bar.loop_box)
    idle.wait(lambda: idle.state.phase is Phase.STILL and idle.live.state.shown.index == 7)
    assert idle.state.playback.speed == 0.25


def test_a_bad_file_is_named_and_the_others_still_show(idle, tmp_path):
    paths = [tmp_path / "a.tif", tmp_path / "bad.tif", cut_off_recording(tmp_path / "c.tif")]
    write_raw_tiff(paths[0], FRAME)
    paths[1].write_text("not a picture")
    idle.window.services.session.play(Playlist.of_paths(paths))
    idle.wait(lambda: idle.live.state.shown)
    idle.press(".")
    idle.wait(lambda: "bad.tif" in idle.window.banner.message.text())
    assert idle.live.state.shown.path == paths[0]
    idle.press(".")
    idle.wait(lambda: idle.live.state.shown.path == paths[2])
    assert (idle.live.state.shown.index, idle.live.state.shown.position, idle.state.playback.count) == (0, 2, 10)


def test_whole_images_show_their_own_channels_and_are_read_only_when_shown(idle, tmp_path):
    # Noise from pixel to pixel would not survive a mosaic.
    channels = np.random.default_rng(1).uniform(0.3, 0.6, (40, 50, 4, 3)).astype(np.float32)
    reads, closed = [], threading.Event()

    def read(index):
        reads.append(index)
        return PolarImage.from_channels(channels)

    idle.window.services.session.play(playlist_of(Input(tmp_path, "dataset", 1000, read, "set", release=closed.set)))
    idle.open_loupe()
    state = idle.state
    assert {tile.method for tile in (*state.tiles, state.loupe)} == {"stored"}
    expected = channels[state.probe.y, state.probe.x].T.tolist()
    assert [list(reading.channels) for reading in state.probe.colours] == expected
    assert state.probe.raw_value is None
    assert "own channels" in idle.live.playback_bar.note_label.text()
    assert not idle.live.snapshot_action.isEnabled()
    assert reads == [0]
    idle.window.services.session.close_camera()
    assert closed.wait(60)
