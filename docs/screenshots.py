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


def main():
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "images"
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as home:
        os.environ["POLARLAB_HOME"] = home
        start_application()
        window = MainWindow(remember=False)
        try:
            with running(window):
                photograph(window, folder, Path(home))
        finally:
            window.shut_down()


if __name__ == "__main__":
    main()
