import errno
import json
import os
import random
import threading
import zlib
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from polarlab.app.workflows.library.verify import verify
from polarlab.processing import Layout
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.files.reading import read_frame
from polarlab.processing.files.recording import writer as recording_writer
from polarlab.processing.files.recording.format import Losses, RecordedCamera, RecordingHeader
from polarlab.processing.files.recording.reader import DamagedFrameError, Gap, Recording
from polarlab.processing.files.recording.writer import RecordingWriter
from polarlab.processing.storage.metadata import FrameMetadata
from support.samples import SAMPLES

SAMPLE = SAMPLES / "recording-v1.tif"
CAMERA = RecordedCamera(
    id="c",
    name="カメラ",
    serial_number="7",
    simulated=True,
    layout="imx250myr",
    sensor_size=(8, 6),
    state={"Gamma": "1"},
)


def ramp(frame_id, dtype=np.uint16):
    pixels = (np.arange(48).reshape(6, 8) * (80 if dtype == np.uint16 else 1) + frame_id % 100).astype(dtype)
    white = 4095.0 if dtype == np.uint16 else 255.0
    return RawFrame(pixels, Layout.parse("imx250myr"), white, 2.0, 0.004, 1.5, 1e9 + frame_id, frame_id, simulated=True)


FRAMES = [ramp(5), ramp(6), ramp(9, np.uint8).cropped(Region(1, 2, 5, 3)), ramp(0)]


def write(path, frames=FRAMES, *, finish=True):
    writer = RecordingWriter(path, RecordingHeader(camera=CAMERA))
    for frame in frames:
        writer.append(frame)
    if finish:
        writer.finish(Losses(camera_gap=2))
    writer.close()
    return path


def assert_same(frames, expected):
    for frame, other in zip(frames, expected, strict=True):
        np.testing.assert_array_equal(frame.pixels, other.pixels, strict=True)
        assert FrameMetadata.of(frame) == FrameMetadata.of(other)


def pixel_spans(path):
    with tifffile.TiffFile(path) as tiff:
        return [(page.dataoffsets[0], page.dataoffsets[0] + page.databytecounts[0]) for page in tiff.pages]


@pytest.mark.parametrize("stored", [False, True], ids=["new", "version 1"])
def test_frames_read_back_through_changes_of_region_depth_and_ids(tmp_path, stored):
    with Recording(SAMPLE if stored else write(tmp_path / "録画")) as recording:
        assert_same(recording, FRAMES)
        assert_same([recording[-1], recording[np.int64(2)]], [FRAMES[3], FRAMES[2]])
        assert recording.header.camera == CAMERA
        assert recording.ending.losses == Losses(camera_gap=2)
        assert recording.gaps() == [Gap(2, 2), Gap(3, None)]
        assert recording.metadata(2).sensor_offset == (1, 2)
        with pytest.raises(IndexError):
            recording[4]


@pytest.mark.parametrize("finish", [True, False])
def test_other_programs_open_it(tmp_path, finish, capfd):
    # Every page points at the one header, which Pillow takes for damage unless a frame outweighs it.
    frames = [replace(frame, pixels=np.tile(frame.pixels, (8, 8))) for frame in FRAMES]
    path = write(tmp_path / "run.tif", frames, finish=finish)
    with tifffile.TiffFile(path) as tiff, Image.open(path) as image:
        from_opencv = cv2.imreadmulti(str(path), flags=cv2.IMREAD_UNCHANGED)[1]
        assert len(tiff.pages) == image.n_frames == len(from_opencv) == 4
        for index, frame in enumerate(frames):
            image.seek(index)
            for pixels in (tiff.pages[index].asarray(), np.asarray(image), from_opencv[index]):
                np.testing.assert_array_equal(pixels, frame.pixels, strict=True)
            description = json.loads(tiff.pages[index].description)
            assert description["frame"]["frame_id"] == frame.frame_id
            assert description["samples_crc32"] == zlib.crc32(frame.pixels.tobytes())
        assert json.loads(tiff.pages[0].tags["DocumentName"].value)["camera"]["name"] == "カメラ"
    assert capfd.readouterr().err == ""


def test_an_even_recording_is_a_stack_and_a_single_frame_is_a_snapshot(tmp_path):
    assert tifffile.imread(write(tmp_path / "stack.tif", map(ramp, range(20)))).shape == (20, 6, 8)
    assert_same([read_frame(write(tmp_path / "one.tif", FRAMES[:1]))], FRAMES[:1])


def test_a_cut_at_any_byte_leaves_every_whole_frame(tmp_path):
    path = write(tmp_path / "run.tif")
    ends = [end for _, end in pixel_spans(path)]
    header_end = path.read_bytes().index(b"\0", 32)
    with path.open("r+b", buffering=0) as file:
        for size in reversed(range(path.stat().st_size)):
            file.truncate(size)
            if size < header_end:
                with pytest.raises(InputError):
                    Recording(path)
                continue
            with Recording(path) as recording:
                whole = sum(end <= size for end in ends)
                assert (len(recording), recording.finished) == (whole, False)
                if size in ends or size + 1 in ends or size % 97 == 0:
                    assert_same(recording, FRAMES[:whole])


@pytest.mark.parametrize("room", [0, 1, 60, 400, "pixels", "link"])
def test_a_full_disk_leaves_a_file_that_every_reader_opens(tmp_path, monkeypatch, room):
    page_bytes = np.diff([end for _, end in pixel_spans(write(tmp_path / "probe", FRAMES[:2]))])[0]
    left = {"pixels": page_bytes - 5, "link": page_bytes}.get(room, room)

    class FillingFile(recording_writer.FileIO):
        def write(self, data):
            nonlocal left
            if left == 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            written = super().write(data[:left])
            left -= written
            return written

    monkeypatch.setattr(recording_writer, "FileIO", FillingFile)
    writer = RecordingWriter(tmp_path / "run.tif", RecordingHeader(camera=CAMERA))
    writer.append(FRAMES[0])
    with pytest.raises(PolarlabError, match="disk is full"):
        writer.append(FRAMES[1])
    writer.close()
    assert len(pixel_spans(writer.path)) == 1
    with Recording(writer.path) as recording:
        assert_same(recording, FRAMES[: 2 if room == "link" else 1])
    (problem,) = verify(writer.path).problems
    assert "cut off" in problem


@pytest.mark.parametrize("finish", [True, False])
def test_damage_costs_only_the_frames_that_it_touches(tmp_path, finish):
    frames = [ramp(number) for number in range(7)]
    path = write(tmp_path / "run.tif", frames, finish=finish)
    spans, data = pixel_spans(path), bytearray(path.read_bytes())
    data[spans[1][0] : spans[2][1]] = bytes(spans[2][1] - spans[1][0])
    data[spans[5][0]] ^= 1
    # A power cut can leave zeros where the last pages should be.
    path.write_bytes(data if finish else data + bytes(9000))
    with Recording(path) as recording:
        assert len(recording) == 7
        assert_same([recording[index] for index in (0, 3, 4, 6)], [frames[index] for index in (0, 3, 4, 6)])
        with pytest.raises(DamagedFrameError, match="Frame 5"):
            recording[5]
    assert "from 0: 1 to 2, 5." in verify(path).problems[-1]


def test_no_flipped_bit_outside_the_padding_goes_unnoticed(tmp_path):
    path = write(tmp_path / "run.tif", FRAMES[:2])
    data, generator = path.read_bytes(), random.Random(1)
    first_page, header_end = data.index(b"PLFRAME"), data.index(b"\0", 32)
    places = [*range(32), *range(first_page, first_page + 320), *range(len(data) - 30, len(data))]
    places += generator.sample([*range(header_end), *range(first_page, len(data))], 200)
    for place in places:
        path.write_bytes(data[:place] + bytes([data[place] ^ 1 << generator.randrange(8)]) + data[place + 1 :])
        try:
            whole = verify(path).whole
        except InputError:
            whole = False
        assert not whole, place


def test_a_long_recording_opens_without_reading_its_pages(tmp_path, monkeypatch):
    path, sizes, read = write(tmp_path / "run.tif", map(ramp, range(1100))), [], Recording._read
    monkeypatch.setattr(Recording, "_read", lambda self, at, size: sizes.append(size) or read(self, at, size))
    with Recording(path) as recording:
        assert recording[1050].frame_id == 1050
    assert sum(sizes) < 8000


def test_a_newer_version_asks_for_an_update(tmp_path):
    writer = RecordingWriter(tmp_path / "run", RecordingHeader(camera=CAMERA).model_copy(update={"version": 2}))
    writer.append(FRAMES[0])
    writer.finish()
    with pytest.raises(InputError, match=r"version 2\. Update"):
        Recording(writer.path)


def test_frames_are_synced_while_recording_and_a_failed_sync_is_not_passed_off_as_finished(tmp_path, monkeypatch):
    monkeypatch.setattr(recording_writer, "SYNC_INTERVAL_S", 0.01)
    writer = RecordingWriter(tmp_path / "run.tif", RecordingHeader(camera=CAMERA))
    writer.append(ramp(0))
    syncing, appended = threading.Event(), threading.Event()

    def fail_slowly(_):
        syncing.set()
        appended.wait(60)
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(recording_writer.os, "fsync", fail_slowly)
        writer.append(ramp(1))
        assert syncing.wait(60)
        writer.append(ramp(2))
        appended.set()
    with pytest.raises(PolarlabError, match="Input/output error"):
        writer.finish()
    with Recording(writer.path) as recording:
        assert (len(recording), recording.finished) == (3, False)


def test_a_first_frame_that_ends_in_ctrl_z_survives_the_text_mode_of_windows(tmp_path, monkeypatch):
    def open_as_windows(path, flags, *more, real=os.open):
        if flags & os.O_RDWR and Path(path).read_bytes().endswith(b"\x1a"):
            os.truncate(path, Path(path).stat().st_size - 1)
        return real(path, flags, *more)

    monkeypatch.setattr(os, "open", open_as_windows)
    frames = [RawFrame.from_array(np.full((4, 4), 0x1A, np.uint8), "imx250mzr")] * 2
    with Recording(write(tmp_path / "a.tif", frames)) as recording:
        assert_same(recording, frames)
