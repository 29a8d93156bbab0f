"""Regenerates the manual's screenshots from the simulated scene: python docs/screenshots.py [FOLDER]"""

import os
import sys
import tempfile
from pathlib import Path

import cv2

from polarlab.app.gui.import_dialog import ImportDialog
from polarlab.app.gui.live.views import Mode
from polarlab.app.gui.live.workspace import LiveWorkspace
from polarlab.app.gui.main import run_events, running, save_screenshot, start_application, wait_until_filled
from polarlab.app.gui.window import MainWindow
from polarlab.app.workflows.devices import Activity
from polarlab.app.workflows.opening import open_files


def photograph(window, folder, scratch):
    live = window.workspace(LiveWorkspace)
    window.resize(1366, 720)
    window.show()
    live.sources.open_remembered()
    for mode, name in ((Mode.CHANNELS, "live"), (Mode.COMPOSITE, "composite")):
        live.view_bar.mode_actions[mode].trigger()
        wait_until_filled(window)
        run_events(3)  # The rates need a few seconds of frames.
        save_screenshot(window, folder / f"{name}.png")

    frame, mosaic = live.state.frame, scratch / "bench.png"
    mosaic.write_bytes(cv2.imencode(".png", cv2.convertScaleAbs(frame.normalized().clip(0, 1), alpha=255))[1].tobytes())
    dialog = ImportDialog(open_files([mosaic], None, None), window)
    dialog.show()
    run_events(0.3)
    dialog.grab().save(str(folder / "open.png"))
    dialog.close()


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
        finally:
            window.shut_down()


if __name__ == "__main__":
    main()
