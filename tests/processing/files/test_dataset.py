import errno
import io
import itertools
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress

import cv2
import numpy as np
import pytest

from polarlab.app.cli.main import main
from polarlab.app.workflows.library.verify import verify
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.files.dataset.format import DamagedError, PlaneDetails
from polarlab.processing.files.dataset.reader import Dataset, is_dataset
from polarlab.processing.files.dataset.scene import CapturedPlane, CapturedScene
from polarlab.processing.files.dataset.writer import DatasetBusyError, DatasetWriter
from polarlab.processing.files.plan import Plan
from support.datasets import DETAILS, captured, make_dataset
from support.samples import SAMPLES

GREY = Plan.of({"scenes": ["a", "b"], "angles_deg": [0, 60.5, 120], "filters": [{"name": "clear", "slot": 4}]})


def level_of(scene):
    return round(float(scene.images()[0, 0, 0, 0]), 3)


def folders_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.is_dir())


def test_version_1_opens():
    dataset = Dataset(SAMPLES / "dataset-v1")
    scene = dataset.scene("apple")
    assert (dataset.names, dataset.remaining) == (("apple",), ("Gläser", "ruler"))
    assert scene.channels()[0, 0, 3] == pytest.approx([0.53, 0.63, 0.73], abs=1e-5)
    assert scene.images(originals=True)[0, 0, 0, 0] == pytest.approx(0.25, abs=1e-5)
    assert scene.raw("raw/R_0.tif").pixels[0, 0] == 100.25
    assert scene.record.details.verdict.shifts[0].x_px == 0.5
    assert verify(dataset.folder).whole


def test_another_library_reads_16_bit_rgb(tmp_path):
    make_dataset(tmp_path)
    assert folders_in(tmp_path) == ["a", "b"]
    blue_green_red = cv2.imread(str(tmp_path / "a" / "45.png"), cv2.IMREAD_UNCHANGED)
    assert blue_green_red[0, 0].tolist() == [46530, 39976, 33423]


def test_grey_scenes_at_other_angles(tmp_path):
    with DatasetWriter(tmp_path / "データ", GREY) as writer:
        writer.add("a", captured(GREY))
        scene = writer.dataset.scene("a")
    assert scene.images().shape == (6, 8, 3, 1)
    assert (scene.folder / "60.5.png").is_file()
    with pytest.raises(InputError, match="no images at 0°, 45°"):
        scene.channels()


def test_a_mosaic_keeps_its_layout_and_shows_its_colour(tmp_path):
    pixels = np.zeros((32, 32), np.uint16)
    pixels.reshape(8, 4, 8, 4)[:, :2, :, :2] = 4000
    frame = RawFrame.from_array(pixels, "imx250myr", white_level=4095)
    frame = frame.cropped(Region(1, 2, 28, 28))
    with DatasetWriter(tmp_path, Plan.of({"kind": "mosaic", "scenes": ["a"]})) as writer:
        writer.add("a", CapturedScene(DETAILS, [CapturedPlane(frame, PlaneDetails(role="mosaic"))]))
    (scene,) = Dataset(tmp_path)
    assert scene.raw().layout == frame.layout
    assert np.array_equal(scene.raw().pixels, frame.pixels)
    assert scene.thumbnail()[0, 0] == pytest.approx([255, 0, 0], abs=5)


@contextmanager
def before_each_file_operation(action):
    busy = False

    def watched(operation):
        def call(*arguments, **options):
            nonlocal busy
            if not busy:
                busy = True
                try:
                    action()
                finally:
                    busy = False
            return operation(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", watched(lambda _descriptor: None))
        patch.setattr(io, "open", watched(io.open))
        for name in ("rename", "replace", "mkdir", "unlink", "rmdir"):
            patch.setattr(os, name, watched(getattr(os, name)))
        yield


# What scene "a" holds after each step of `capture_annotate_retake`.
STATES = [None, (0.2, ""), (0.2, "keep"), (0.7, "keep")]


def capture_annotate_retake(folder, done):
    with DatasetWriter(folder, GREY) as writer:
        writer.add("a", captured(GREY, 0.2))
        done.append("accepted")
        writer.annotate("a", notes="keep")
        done.append("annotated")
        writer.add("a", captured(GREY, 0.7), retake=True)
        done.append("retaken")


def state_of(folder):
    if not is_dataset(folder):
        return None
    assert verify(folder).problems == ()
    return next(((level_of(scene), scene.record.notes) for scene in Dataset(folder)), None)


def assert_nothing_is_lost(folder, steps_done):
    state = state_of(folder)
    assert state in STATES[steps_done : steps_done + 2]
    with DatasetWriter(folder, GREY, resume=True) as writer:
        assert writer.dataset.remaining == (("b",) if state else ("a", "b"))
        assert folders_in(folder) == (["a"] if state else [])
    assert state_of(folder) == state
    assert not list(folder.rglob(".partial*"))


def test_a_kill_before_any_file_operation_loses_nothing(tmp_path):
    live, done, copies = tmp_path / "live", [], []
    live.mkdir()

    def copy_what_a_kill_would_leave():
        copy = shutil.copytree(live, tmp_path / str(len(copies)), ignore=shutil.ignore_patterns("*-lock"))
        copies.append((copy, len(done)))

    with before_each_file_operation(copy_what_a_kill_would_leave):
        capture_annotate_retake(live, done)
    assert any(folders_in(copy)[:1] == [".replaced-a"] and not (copy / "a").exists() for copy, _ in copies)
    with before_each_file_operation(lambda: None):
        for copy, steps_done in copies:
            assert_nothing_is_lost(copy, steps_done)


@pytest.mark.parametrize("lasting", [False, True])
def test_a_failure_of_any_file_operation_loses_nothing(tmp_path, lasting):
    for failing in itertools.count():
        folder, done, calls = tmp_path / str(failing), [], itertools.count()

        def fail(calls=calls, failing=failing):
            if (call := next(calls)) == failing or (lasting and call > failing):
                raise OSError(errno.ENOSPC, "No space left on device")

        with before_each_file_operation(fail), suppress(PolarlabError):
            capture_annotate_retake(folder, done)
        with before_each_file_operation(lambda: None):
            assert_nothing_is_lost(folder, len(done))
        if next(calls) <= failing:
            break
    assert failing > 50
    assert len(done) == 3


def test_one_writer_at_a_time_and_no_stale_lock(tmp_path):
    make_dataset(tmp_path)
    script = (
        "import sys; from polarlab.processing.files.dataset.writer import DatasetWriter;"
        "writer = DatasetWriter(sys.argv[1]); print(flush=True); sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        with pytest.raises(DatasetBusyError):
            DatasetWriter(tmp_path)
        other.kill()
        other.stdout.read()  # On Windows, an environment's python only launches the process that has the lock.
    with DatasetWriter(tmp_path), pytest.raises(DatasetBusyError):
        DatasetWriter(tmp_path)


@pytest.mark.parametrize("name", ["thesis.txt", "dataset.json"])
def test_a_foreign_folder_is_untouched(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="Choose"):
        DatasetWriter(tmp_path, GREY, resume=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_resuming_needs_the_same_plan_but_may_add_scenes(tmp_path):
    plan = make_dataset(tmp_path)
    with pytest.raises(InputError, match="--resume"):
        DatasetWriter(tmp_path, plan)
    with pytest.raises(InputError, match="frames was 4 and is now 9"):
        DatasetWriter(tmp_path, plan.changed(frames=9), resume=True)
    with pytest.raises(InputError, match="leaves out 1"):
        DatasetWriter(tmp_path, plan.with_scene_count(1), resume=True)
    DatasetWriter(tmp_path, plan.with_scene_count(3), resume=True).close()
    assert Dataset(tmp_path).remaining == ("scene-003",)


def test_only_an_accepted_retake_replaces_a_scene(tmp_path):
    plan = make_dataset(tmp_path)
    with DatasetWriter(tmp_path) as writer:
        staged = writer.stage("a", captured(plan, 0.1))
        with pytest.raises(InputError, match="already accepted"):
            writer.accept(staged)
        assert level_of(writer.dataset.scene("a")) == 0.5
        writer.accept(staged, retake=True)
        with pytest.raises(InputError, match="already accepted or discarded"):
            writer.accept(staged, retake=True)
        writer.stage("a", captured(plan, 0.3))
    assert level_of(Dataset(tmp_path).scene("a")) == 0.1
    assert folders_in(tmp_path) == ["a", "b"]


def test_verify_names_each_damaged_or_missing_file(tmp_path):
    make_dataset(tmp_path, ["a"])
    for path in [path for path in tmp_path.rglob("[!.]*") if path.is_file()]:
        data = path.read_bytes()
        path.write_bytes(data[:-1] + b"?")
        assert [str(path) in line and "damaged" in line for line in verify(tmp_path).problems] == [True]
        path.unlink()
        assert [str(path) in line and "missing" in line for line in verify(tmp_path).problems] == [True]
        path.write_bytes(data)
    assert verify(tmp_path).whole


def test_edited_metadata_and_images_are_not_read(tmp_path):
    make_dataset(tmp_path)
    record = tmp_path / "a" / "scene.json"
    record.write_text(record.read_text().replace("0.02", "0.03"))
    shutil.copy(tmp_path / "b" / "0.png", tmp_path / "b" / "45.png")
    with pytest.raises(DamagedError, match=r"scene\.json"):
        Dataset(tmp_path).scene("a")
    with pytest.raises(DamagedError, match=r"45\.png"):
        Dataset(tmp_path).scene("b").channels()


def test_verify_passes_an_unfinished_dataset_but_not_a_lost_scene(tmp_path, capsys):
    folder = tmp_path / "data"
    make_dataset(folder, taken=["a"])
    assert main(["verify", str(folder)]) == 0
    assert "unfinished" in capsys.readouterr().out
    shutil.rmtree(folder / "a")
    assert main(["verify", str(folder)]) == 1
    assert "scene a is missing" in capsys.readouterr().out
    assert Dataset(folder).remaining == ("a", "b")
