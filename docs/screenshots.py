"""Regenerates the manual's screenshots from the simulated scene: python docs/screenshots.py [FOLDER]"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from polarlab.app.gui.composer import open_composer
from polarlab.app.gui.importing.dialog import ImportDialog
from polarlab.app.gui.main import run_events, running, save_screenshot, start_application, wait_until_filled
from polarlab.app.gui.shell.window import MainWindow
from polarlab.app.gui.viewer.views import Mode
from polarlab.app.gui.workspaces.capture.workspace import CaptureWorkspace
from polarlab.app.gui.workspaces.datasets.workspace import DatasetsWorkspace
from polarlab.app.gui.workspaces.library.workspace import LibraryWorkspace
from polarlab.app.gui.workspaces.live.workspace import LiveWorkspace
from polarlab.app.gui.workspaces.measure.workspace import MeasureWorkspace
from polarlab.app.gui.workspaces.meta.workspace import MetaWorkspace
from polarlab.app.workflows.capture.state import Decision
from polarlab.app.workflows.datasets.browse import annotate
from polarlab.app.workflows.devices.state import Activity
from polarlab.app.workflows.live.saving.snapshot import save_snapshot
from polarlab.drivers.simulated.faults import BenchFaults
from polarlab.processing.core.region import Region
from polarlab.processing.files.dataset.reader import Dataset
from polarlab.processing.files.inputs import ImportPreset, open_input
from polarlab.processing.measuring import Ellipse


def photograph(window, folder, scratch):
    live = window.workspace(LiveWorkspace)
    window.resize(1366, 720)
    window.show()
    live.sources.open_remembered()
    photograph_overview(window, folder)
    live.panels.loupe.open_action.trigger()
    for mode, name in ((Mode.CHANNELS, "live"), (Mode.COMPOSITE, "composite")):
        live.view_bar.mode_actions[mode].trigger()
        wait_until_filled(window)
        run_events(3)  # The rates need a few seconds of frames.
        save_screenshot(window, folder / f"{name}.png")
    photograph_comparison(window, folder)

    frame, mosaic = live.state.frame, scratch / "bench.raw"
    mosaic.write_bytes((frame.normalized().clip(0, 1) * 4095).astype("<u2").tobytes())
    preset = ImportPreset(size=(frame.width, frame.height), pixel_format="Mono16")
    dialog = ImportDialog(mosaic, preset, window.services, window)
    dialog.show()
    run_until(lambda: not dialog.is_reading)
    run_events(0.3)
    dialog.grab().save(str(folder / "open.png"))
    dialog.close()


def photograph_overview(window, folder):
    """With the panels folded, and then the figure of what it shows."""
    live = window.workspace(LiveWorkspace)
    live.view_bar.mode_actions[Mode.OVERVIEW].trigger()
    for fold in live.folds():
        fold.set_folded(True)
    wait_until_filled(window)
    run_events(3)
    save_screenshot(window, folder / "overview.png")
    live.source_bar.pause_action.trigger()
    composer = open_composer(window.services, live.viewer.shown(), window)
    composer.resize(1280, 680)
    composer.controls.change(width_mm=180, inset=(1500, 240, 400, 400), scale_bar=True, pixel_size_um=100)
    run_until(lambda: composer.is_drawn)
    composer.grab().save(str(folder / "composer.png"))
    composer.close()
    live.source_bar.pause_action.trigger()
    for fold in live.folds():
        fold.set_folded(False)


def photograph_comparison(window, folder):
    live = window.workspace(LiveWorkspace)
    switches = live.source_bar.pause_action, live.compare_bar.open_action, live.panels.loupe.open_action
    for entry in (*switches, live.view_bar.mode_actions[Mode.SINGLE], live.compare_bar.wipe_action):
        entry.trigger()
    run_events(0.3)
    live.canvas.zoom(10, live.canvas.viewport.point_in_tile(1700, 440))
    live.canvas.zoom_to_actual_size()
    live.canvas.zoom(3)
    run_events(0.3)
    wait_until_filled(window)
    save_screenshot(window, folder / "compare.png")
    for entry in switches[:2]:
        entry.trigger()
    live.canvas.zoom_to_fit()


def photograph_devices(window, folder):
    live, devices = window.workspace(LiveWorkspace), window.services.devices
    live.view_bar.mode_actions[Mode.SINGLE].trigger()
    window.services.devices_action.trigger()
    run_until(lambda: window.services.device_feed.state.found.devices)
    live.sources.open_camera("sim-rig")
    devices.connect("rotator", "sim-rotator")
    devices.connect("wheel", "sim-wheel")
    run_until(lambda: devices.state.rotator.info and devices.state.wheel.info)
    devices.home()
    devices.move_to(15)
    run_until(lambda: devices.state.rotator.status.homed and devices.state.rotator.activity is Activity.READY)
    wait_until_filled(window)
    save_screenshot(window, folder / "devices.png")


def photograph_capture(window, folder, scratch):
    capture = window.workspace(CaptureWorkspace)
    window.workspace(LiveWorkspace).sources.close_camera()
    if window.services.devices_action.isChecked():
        window.services.devices_action.trigger()
    window.tab_bar.setCurrentIndex(3)
    capture.rig.simulate_box.setChecked(True)
    capture.dataset.folder_edit.setText(str(scratch / "captures" / "still lifes of day 1"))
    answers = capture.decisions.answers
    for step in (capture.start_action, *[answers[Decision.CAPTURE], answers[Decision.ACCEPT]] * 2):
        run_until(step.isEnabled)
        step.trigger()
    run_until(answers[Decision.CAPTURE].isEnabled)
    capture.rig.bench.faults = BenchFaults(wedge_px=0.4)
    answers[Decision.CAPTURE].trigger()
    run_until(answers[Decision.ACCEPT].isEnabled)
    save_screenshot(window, folder / "capture.png")
    capture.run.cancel()
    run_until(lambda: capture.run is None)


def photograph_datasets(window, folder, scratch):
    datasets, dataset = window.workspace(DatasetsWorkspace), scratch / "still lifes"
    capture = [sys.executable, "-c", "from polarlab.app.cli.main import main; main()", "capture", "--simulate"]
    subprocess.run([*capture, "--scenes", "6", "-o", dataset], check=True)
    for number, name in enumerate(Dataset(dataset).names):
        annotate(dataset, name, ["test" if number % 3 == 2 else "train"], "" if number else "Lamp on for 20 minutes.")
    datasets.handed_over.emit(datasets.title, [dataset])
    run_until(lambda: datasets.scene.viewer.shows_scene and not window.services.jobs.running)
    run_events(1)  # For the probe.
    save_screenshot(window, folder / "datasets.png")


def photograph_library(window, folder, scratch):
    library, shelf = window.workspace(LibraryWorkspace), scratch / "Polarlab"
    command = [sys.executable, "-c", "from polarlab.app.cli.main import main; main()"]
    (shelf / "older work").mkdir(parents=True)
    subprocess.run([*command, "capture", "--simulate", "--scenes", "2", "-o", shelf / "still lifes"], check=True)
    subprocess.run([*command, "record", "--camera", "sim", "--frames", "12", "-o", shelf / "bench.tif"], check=True)
    recorded = (shelf / "bench.tif").read_bytes()
    (shelf / "interrupted.tif").write_bytes(recorded[: len(recorded) // 2])
    with open_input(shelf / "bench.tif") as recording:
        frame = recording[0]
    for x, y in ((0, 0), (frame.width // 8 * 4, frame.height // 8 * 4)):
        snapshot = save_snapshot(
            frame.cropped(Region(x, y, frame.width // 2, frame.height // 2)),
            shelf,
            products=("stokes",),
            method="bilinear",
        )
    (shelf / "half copied.tif").write_bytes(snapshot.read_bytes()[:5000])
    (shelf / "vendor.raw").write_bytes(frame.pixels.tobytes())
    window.tab_bar.setCurrentIndex(5)
    library.show_folder(shelf)
    run_until(lambda: library.shelf.entries and all(map(library.shelf.known, library.shelf.entries)))
    row = [entry.path.name for entry in library.shelf.entries].index("interrupted.tif")
    library.view.setCurrentIndex(library.shelf.index(row))
    save_screenshot(window, folder / "library.png")


def photograph_metasurface(window, folder):
    meta = window.workspace(MetaWorkspace)
    meta.scene.pause_box.setChecked(True)
    meta.handed_over.emit(meta.title, [])
    meta.scene.kind_box.setCurrentIndex(0)
    meta.designs.design_box.setCurrentText("Ordinary light, RGB")
    meta.designs.design_box.activated.emit(meta.designs.design_box.currentIndex())
    run_until(lambda: meta.is_filled)
    save_screenshot(window, folder / "metasurface.png")


def photograph_measure(window, folder):
    measure, sources = window.workspace(MeasureWorkspace), window.workspace(LiveWorkspace).sources
    measure.handed_over.emit(measure.title, [])

    def look_at(camera):
        sources.open_camera(camera)
        feed = window.services.feed
        run_until(lambda: feed.state.frame and feed.state.source.id == camera)
        first_s = feed.state.frame.time_s
        run_until(lambda: measure.answer and measure.answer.time_s > first_s)

    look_at("sim-water")
    measure.rotation.take_button.click()
    look_at("sim-sugar")
    middles = enumerate(((306, 256), (918, 256), (306, 768), (918, 768)), 1)
    measure.overlay.change({f"Cell {number}": Ellipse(x - 130, y - 130, 260, 260) for number, (x, y) in middles}, 1)
    measure.rotation.way_box.setCurrentText("Sucrose")
    measure.rotation.wavelengths_edit.setText("610 535 465")
    measure.rotation.wavelengths_edit.editingFinished.emit()
    measure.viewer.view_bar.choose(product="aop", strokes=True)
    run_until(lambda: measure.is_filled)
    run_events(5)  # For the frame rates and the plot.
    run_until(lambda: measure.is_filled and measure.viewer.is_filled)
    save_screenshot(window, folder / "measure.png")


def run_until(condition):
    for _ in range(1200):
        run_events(0.1)
        if condition():
            return
    raise TimeoutError("The simulated bench did not get there.")


def main():
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "images"
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as home:
        os.environ["POLARLAB_HOME"] = home
        # The search must not touch real cameras or motors.
        os.environ.update(POLARLAB_SIMULATOR_PRODUCERS_ONLY="1", POLARLAB_SERIAL_PORTS=str(Path(home, "none")))
        os.environ.pop("GENICAM_GENTL64_PATH", None)
        start_application()
        window = MainWindow(remember=False)
        try:
            with running(window):
                photograph(window, folder, Path(home))
                photograph_devices(window, folder)
                photograph_capture(window, folder, Path(home))
                photograph_datasets(window, folder, Path(home))
                photograph_library(window, folder, Path(home))
                photograph_metasurface(window, folder)
                photograph_measure(window, folder)
        finally:
            window.shut_down()


if __name__ == "__main__":
    main()
