"""Steady in the live view, in playback, in snapshots and in batches."""

from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from polarlab import demosaic, steady
from polarlab.app.cli.main import main
from polarlab.app.workflows.batch import ExportSettings, run_batch
from polarlab.app.workflows.batch.command import convert_command
from polarlab.app.workflows.batch.selection import Selection
from polarlab.app.workflows.live.playlist import Playlist
from polarlab.app.workflows.live.saving.snapshot import save_snapshot
from polarlab.processing.files.export_reading import read_export, read_provenance
from polarlab.processing.files.formats.raw_tiff import write_raw_tiff
from polarlab.processing.files.inputs import open_input
from polarlab.processing.images.products import DEFAULT_PRODUCTS
from support.live import OVERVIEW, stream, wait
from support.series import still, write_series

FRAMES = still(8)
STEADIED = list(steady(FRAMES))
PLAIN = replace(OVERVIEW, method="quick")
STEADY = replace(PLAIN, steady=True)


def count_in(state):
    return state.raw.steadied.frames if state.raw and state.raw.steadied else 0


def convert(*words):
    return main(["convert", *map(str, words), "--method", "bilinear"])


def assert_holds(path, frame):
    np.testing.assert_array_equal(read_export(path).channels, demosaic(frame, method="bilinear").channels)
    assert read_provenance(path).settings.get("steady") == (frame.steadied and frame.steadied.stated)


def test_a_stream_is_steadied_and_a_held_frame_can_be_switched(session):
    camera = stream(session, STEADY)
    for count, frame in enumerate(FRAMES[:4], 1):
        camera.feed.put(frame)
        state = wait(session, lambda state, frame=frame: count_in(state) and state.raw.unsteadied() is frame)
        assert count_in(state) == count
    held = state.frame
    np.testing.assert_array_equal(held.pixels, STEADIED[3].pixels)
    assert state.unsteadied().frame is FRAMES[3]
    session.pause()
    session.set_view(PLAIN)
    wait(session, lambda state: state.frame is FRAMES[3])
    session.set_view(STEADY)
    wait(session, lambda state: state.frame is held)
    session.resume()
    camera.feed.put(FRAMES[4])
    assert count_in(wait(session, lambda state: state.frame.frame_id == 4)) == 1


def test_playback_is_steadied_until_a_seek(session, tmp_path):
    def at(position):
        return wait(session, lambda state: state.settled and state.shown.position == position)

    session.set_view(STEADY)
    session.play(Playlist.of_paths([write_series(tmp_path / "run.tif", FRAMES)]))
    for position in range(3):
        np.testing.assert_array_equal(at(position).frame.pixels, STEADIED[position].pixels)
        session.step(1)
    assert count_in(at(3)) == 4
    for position in 6, 5:
        session.seek(position)
        np.testing.assert_array_equal(at(position).frame.pixels, FRAMES[position].pixels)


def test_pausing_playback_keeps_the_steadied_frame(session, tmp_path):
    session.set_view(STEADY)
    session.play(Playlist.of_paths([write_series(tmp_path / "run.tif", FRAMES * 100)]), playing=True)
    session.change_playback(speed=0.1)
    wait(session, lambda state: count_in(state) >= 4)
    with session.changed:
        shown = session.state.frame
        session.pause()
    assert wait(session).frame is shown


def test_a_snapshot_keeps_the_true_frame_beside_steadied_products(tmp_path):
    path = save_snapshot(STEADIED[-1], tmp_path, products=DEFAULT_PRODUCTS, method="bilinear")
    with open_input(path) as raw:
        assert raw[0].pixels.dtype == np.uint16
        np.testing.assert_array_equal(raw[0].pixels, FRAMES[-1].pixels)
    assert_holds(path.with_suffix(".npz"), STEADIED[-1])


@pytest.mark.parametrize("is_steady", [True, False])
def test_the_frame_on_screen_is_exported_as_shown_or_as_taken(tmp_path, is_steady):
    settings = ExportSettings(method="bilinear", steady=is_steady)
    run_batch(Selection(item=STEADIED[5]).plan(tmp_path, settings, Event()))
    assert_holds(tmp_path / "frame.npz", (STEADIED if is_steady else FRAMES)[5])
    assert ("--steady" in convert_command([], tmp_path, settings, None)) == is_steady


def test_a_range_is_led_in_and_resumes_to_the_same_numbers(tmp_path, capsys):
    words = write_series(tmp_path / "run.tif", FRAMES), "-o", tmp_path / "out", "--frames", "3::2"
    assert convert(*words, "--steady") == 0
    (tmp_path / "out/run/run-000007.npz").unlink()
    assert convert(*words, "--steady") == 0
    for index in 3, 5, 7:
        assert_holds(tmp_path / f"out/run/run-{index:06d}.npz", STEADIED[index])
    assert convert(*words) == 1
    assert "other settings (steady)" in capsys.readouterr().err


def test_a_folder_of_frames_is_a_series_and_one_frame_is_not(tmp_path, capsys):
    (folder := tmp_path / "frames").mkdir()
    for index, frame in enumerate(FRAMES[:4]):
        write_raw_tiff(folder / f"f{index + 8}.tif", frame)
    assert convert(folder, "-o", tmp_path / "out", "--steady") == 0
    for index in range(4):
        assert_holds(tmp_path / f"out/f{index + 8}.npz", STEADIED[index])
    assert convert(folder / "f8.tif", "-o", tmp_path / "one", "--steady") == 1
    assert "Steady needs several frames" in capsys.readouterr().err
    write_raw_tiff(folder / "f8.tif", FRAMES[7], overwrite=True)
    assert convert(folder, "-o", tmp_path / "out", "--steady") == 1
    assert "f11.npz already exists" in capsys.readouterr().err
