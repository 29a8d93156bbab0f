"""Closes the window during each kind of long job.

Each function starts its job, yields while it is under way, and after the closing checks what is particular to it.
What is common to all, from threads to whole files, is checked by `at_the_window`.
"""

import multiprocessing
import shutil
import time
from contextlib import contextmanager
from importlib.util import find_spec

from soak_lab import COLOUR, RIG
from soak_operator import at_the_window

from polarlab.app.gui.workspaces.capture.zero_dialog import ZeroDialog
from polarlab.app.gui.workspaces.export.dialog import ExportDialog
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.files.dataset.reader import Dataset
from polarlab.processing.files.dataset.writer import DatasetWriter
from polarlab.processing.files.recording.reader import Recording

_ENDLESS_RECIPE = "sensor_px = 16\nwidths = [4]\nscenes = 20\nbatch = 1\nsteps = 100000\nvalidate_every = 10\n"
_EXITS = []


def closing_during(name, *, patient=False, needs=()):
    """A patient operator waits for the work that the window waits for, where the others close it a second time."""

    def register(function):
        _EXITS.append((name, contextmanager(function), patient, needs))
        return function

    return register


def close_during_each(lab, watch, only=None):
    """Yields a row of words for each kind of job."""
    for name, job, patient, needs in _EXITS:
        if only and not any(word in name for word in only):
            continue
        if missing := [package for package in needs if find_spec(package) is None]:
            yield name, f"skipped, without {missing[0]}"
            continue
        faults, words = watch.faults.total(), "did not close"
        with at_the_window(lab, watch, f"Closing during {name}") as operator, job(operator) as is_running:
            was_running, began_s = is_running(), time.monotonic()
            operator.close(patient=patient)
            words = f"{'asked, and ' * bool(operator.questions)}closed in {time.monotonic() - began_s:.1f} s"
            words += "" if was_running else ", after the job's end"
            watch.require(was_running or lab.short, f"The {name} had ended before the window was closed.")
        kept = sum(path.is_file() for path in default_output_folder().rglob("*"))
        yield name, f"{words}; {kept} files kept" + "; FAULT" * (watch.faults.total() > faults)


def _under_way(operator, *, beyond=0.0):
    """Wait until the newest titled job has made progress, and return a check of whether it still runs."""
    jobs = operator.services.jobs
    job = operator.wait("the job", lambda: [job for job in jobs.running if job.title])[-1]
    if beyond is not None:
        operator.wait("progress", lambda: (job.fraction or 0) > beyond or job not in jobs.running)
    return lambda: job in jobs.running


def _saved(pattern):
    return list(default_output_folder().rglob(pattern))


@closing_during("recording", patient=True)
def _recording(operator):
    operator.open_camera(COLOUR)
    operator.use(operator.live.record_bar.record_action)
    recorder = operator.live.record_bar.recorder
    written = operator.wait("frames", lambda: recorder.status().written)
    yield lambda: recorder.accepting
    with Recording(recorder.path) as recording:
        operator.watch.require(len(recording) == recorder.status().written >= written, "The recording lost frames.")


@closing_during("recording from an unplugged camera", patient=True)
def _unplugged_recording(operator):
    operator.open_camera(COLOUR)
    operator.use(operator.live.record_bar.record_action)
    recorder = operator.live.record_bar.recorder
    operator.wait("frames", lambda: recorder.status().written)
    operator.lab.link.cable.pull()
    operator.wait("the loss", lambda: recorder.status().camera_is_away)
    operator.lab.link.cable.plug_in()
    yield lambda: recorder.accepting
    operator.watch.require(_saved("recording*"), "The recording is gone.")


@closing_during("snapshot, waiting for it", patient=True)
def _awaited_snapshot(operator):
    operator.open_camera(COLOUR)
    operator.live.snapshots.content_actions["all"].trigger()
    operator.use(operator.live.snapshot_action)
    yield _under_way(operator, beyond=None)
    operator.watch.require(len(_saved("snapshot*")) == 3, "The snapshot lacks one of its three files.")


@closing_during("snapshots")
def _snapshots(operator):
    operator.live.snapshots.content_actions["all"].trigger()
    operator.open_camera("Simulated colour camera")
    for _ in range(3):
        operator.use(operator.live.snapshot_action)
    yield _under_way(operator, beyond=None)
    operator.watch.require(len(_saved("snapshot*.tif")) == 3, "A raw frame was not saved.")


@closing_during("export")
def _export(operator):
    operator.drop(operator.lab.frames)
    operator.wait("the frames", lambda: operator.state.shown)
    operator.use(operator.live.export_action)
    dialog = operator.wait("the dialog", lambda: operator.dialog(ExportDialog))
    operator.use(dialog.all_button)
    operator.choose(dialog.form.method_box, "Bilinear")
    operator.use(dialog.accept_button)
    yield _under_way(operator, beyond=0.1)


@closing_during("batch")
def _batch(operator):
    page = operator.show("Batch")
    operator.drop(operator.lab.frames)
    operator.choose(page.form.method_box, "ADMM")
    operator.use(page.start_action)
    is_running = _under_way(operator)
    operator.wait("the first file", lambda: _saved("[!.]*.npz") or not is_running())
    yield is_running
    operator.watch.require(_saved("*.npz"), "The batch's finished files are gone.")


def _at_the_rig(operator):
    operator.open_camera(RIG)
    operator.connect_motors()
    page = operator.show("Capture")
    operator.type_into(page.dataset.folder_edit, default_output_folder() / "scenes")
    for field, text in ((page.editor.scenes, 50), (page.editor.frames, 2), (page.editor.settle, 0)):
        operator.type_into(field, text)
    return page


@closing_during("capture")
def _capture(operator):
    page = _at_the_rig(operator)
    page.unattended_box.setChecked(True)
    operator.use(page.start_action)
    is_running = _under_way(operator)
    operator.wait("a scene", lambda: page.state.stored or not is_running())
    stored = len(page.state.stored)
    yield is_running
    with DatasetWriter(folder := default_output_folder() / "scenes") as writer:
        kept = len(Dataset(folder))
        operator.watch.require(
            kept >= stored and kept + len(writer.dataset.remaining) == 50, "The capture cannot be resumed."
        )


@closing_during("search for the zero")
def _zero(operator):
    operator.use(_at_the_rig(operator).zero_button)
    operator.use(operator.wait("the dialog", lambda: operator.dialog(ZeroDialog)).measure_button)
    yield _under_way(operator)
    _require_still(operator)


@closing_during("self-test")
def _self_test(operator):
    operator.use(operator.services.devices_action)
    operator.connect_motors()
    operator.use(operator.window.devices_panel.self_test.run_button)
    yield _under_way(operator, beyond=0.2)
    _require_still(operator)


@closing_during("homing")
def _homing(operator):
    stage = operator.lab.bench.stage
    operator.connect_motors()
    usual, stage.speed_up = stage.speed_up, 0.001
    operator.use(operator.window.devices_panel.rotator.home_button)
    operator.wait("the stage to move", stage.remaining_s)
    stage.speed_up = usual
    yield stage.remaining_s
    _require_still(operator)


def _require_still(operator):
    operator.watch.require(not operator.lab.bench.stage.remaining_s(), "The rotator turns on after closing.")


@closing_during("calibration")
def _calibration(operator):
    page = operator.show("Calibrate")
    page.frames_box.setValue(4)
    operator.use(page.simulate_action)
    operator.wait("the second step", lambda: page.run.guide.done)
    yield _under_way(operator, beyond=None)


@closing_during("measurement log")
def _measurement_log(operator):
    operator.open_camera(COLOUR)
    page = operator.show("Measure")
    operator.wait("the picture", lambda: page.is_filled and page.viewer.is_filled)
    operator.drag(page.viewer.canvas, (0.45, 0.45), (0.55, 0.55))
    operator.use(page.log.action)
    operator.pick_file(path := default_output_folder() / "log.csv")
    rows = operator.wait("rows", lambda: path.exists() and path.read_bytes().count(b"\n") > 3)
    yield lambda: rows


def _dataset_page(operator, name):
    space = operator.show("Datasets")
    operator.drop(operator.lab.dataset)
    operator.wait("the dataset", lambda: space.listing and not operator.services.jobs.running)
    space.pages.setCurrentWidget(page := getattr(space, name))
    operator.use(page.start_button)


@closing_during("training")
def _training(operator):
    _dataset_page(operator, "train")
    operator.wait("the training's process", multiprocessing.active_children)
    yield _under_way(operator, beyond=None if operator.lab.short else 0)
    operator.watch.require(not _saved("*"), "A training that was cancelled left files.")


@closing_during("evaluation")
def _evaluation(operator):
    _dataset_page(operator, "evaluate")
    yield _under_way(operator)


@closing_during("verification")
def _verification(operator):
    _dataset_page(operator, "verify")
    yield _under_way(operator, beyond=None)


@closing_during("dataset export")
def _dataset_export(operator):
    _dataset_page(operator, "export")
    yield _under_way(operator)


@closing_during("library scan and verification")
def _library(operator):
    shutil.copytree(operator.lab.frames, default_output_folder(), dirs_exist_ok=True)
    shutil.copytree(operator.lab.dataset, default_output_folder() / "scenes")
    page = operator.show("Library")
    operator.wait("the cards", lambda: page.shelf.entries)
    page.view.selectAll()
    operator.use(page.verify_action)
    yield _under_way(operator, beyond=None)


@closing_during("metasurface simulation and scoring")
def _meta_simulation(operator):
    page = operator.show("Metasurface")
    operator.wait("the scores", lambda: page.is_filled)
    yield page.isVisible


@closing_during("metasurface training", needs=("torch", "onnx"))
def _meta_training(operator):
    (recipe := operator.lab.frames.with_name("endless.toml")).write_text(_ENDLESS_RECIPE)
    page = operator.show("Metasurface").train
    operator.drop(recipe)
    operator.use(page.start_button)
    operator.wait("the training", multiprocessing.active_children if operator.lab.short else lambda: page.losses)
    yield lambda: page.job
    operator.watch.require(operator.lab.short or _saved("*.checkpoint"), "The training cannot be resumed.")


@closing_during("metasurface export")
def _meta_export(operator):
    space = operator.show("Metasurface")
    space.pages.setCurrentIndex(space.pages.count() - 1)
    operator.use(space.fabricate.start_button)
    yield _under_way(operator, beyond=None if operator.lab.short else 0)
