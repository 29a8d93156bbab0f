"""How smoothly the real window runs: the 15-tile view of 2448×2048 frames, beside the ADMM pane and then alone.

The camera gives 24 frames a second for the first, and 75, its most, for the second. It is simulated, and so takes
more of the processor than a real one.

Run it on a quiet machine, on a desktop or with: xvfb-run -s "-screen 0 1366x768x24" python benchmarks/live_window.py
"""

import argparse
import os
import sys
import tempfile
import threading
import time
from contextlib import closing
from itertools import pairwise

import numpy as np
import psutil
from PySide6.QtCore import QEvent, QObject, Qt, QTimer

from polarlab.app.gui.main import run_events, running, start_application, wait_until_filled
from polarlab.app.gui.shell.window import MainWindow
from polarlab.app.gui.workspaces.live.workspace import LiveWorkspace
from polarlab.app.workflows.calibration.store import save_calibration
from polarlab.drivers.simulated.flawed import FlawedCamera
from polarlab.processing.calibration import Calibration
from polarlab.processing.demosaic.tiles import available_cores

THREADS = {"camera": "live: camera", "preview": "live: The preview", "window": "MainThread"}
HEARTBEAT_MS = 5
IN_FULL = 0.98
"""The share of a camera's frames that counts as all of them, since the count begins and ends between frames."""


class PaintedFrames(QObject):
    """The different frames that a widget really painted, which may be fewer than it was handed."""

    def __init__(self, widget, shown_frame_id):
        super().__init__(widget)
        self.ids = set()
        self._shown_frame_id = shown_frame_id
        self._earlier = shown_frame_id()
        widget.installEventFilter(self)

    def eventFilter(self, watched, event):  # noqa: N802
        if event.type() == QEvent.Type.Paint and self._shown_frame_id() != self._earlier:
            self.ids.add(self._shown_frame_id())
        return False


def calibrate(window):
    """The flawed camera's true defects stand in for measured ones: applying them costs the same."""
    with closing(FlawedCamera()) as camera:
        frame, truth = camera.capture(), camera.sensor_truth
    defects, ones = truth.hot_light > 0, np.ones(frame.pixels.shape)
    dark = frame.black_level + truth.black_offset * (frame.white_level - frame.black_level)
    sweep = {"response": truth.gain, "efficiency": truth.efficiency * ones, "angle_error_deg": truth.angle_error_deg}
    calibration = Calibration.blank(frame).with_part("dark", defects, {"dark": dark, "dark_rate": 0 * ones})
    save_calibration(calibration.with_part("sweep", defects, sweep))
    window.workspace(LiveWorkspace).sources.open_camera("sim-flawed")


def processor_times_s():
    """By thread name. Demosaicing runs on short-lived threads, so it is what the others leave of the total."""
    names = {thread.native_id: thread.name for thread in threading.enumerate()}
    used_s = {names.get(thread.id): thread.user_time + thread.system_time for thread in psutil.Process().threads()}
    parts = {part: used_s[name] for part, name in THREADS.items()}
    return parts | {"the pane and the rest": time.process_time() - sum(parts.values())}


def open_camera(window, calibrated):
    live = window.workspace(LiveWorkspace)
    window.resize(1366, 768)
    window.show()
    if calibrated:
        calibrate(window)
    else:
        live.sources.open_remembered()
    wait_until_filled(window)
    if calibrated and live.state.calibration is None:
        sys.exit(f"The view is not calibrated. {live.state.calibration_fault}")


def measure(window, duration_s, camera_hz, least_tiles_hz, least_detail_hz=None):
    """Whether the targets are met. Without one for the pane, it is hidden."""
    live = window.workspace(LiveWorkspace)
    section = live.panels.detail
    section.setVisible(least_detail_hz is not None)
    window.services.session.change_camera(frame_rate_hz=camera_hz)
    run_events(2)

    pane = section.pane
    tiles = PaintedFrames(live.canvas, lambda: next(iter(live.canvas.tiles.values())).frame_id)
    details = PaintedFrames(pane, lambda: pane.tile and pane.tile.frame_id)
    first_id, before_s, beats_s = live.state.frame.frame_id, processor_times_s(), [time.perf_counter()]
    heartbeat = QTimer(interval=HEARTBEAT_MS, timerType=Qt.TimerType.PreciseTimer)
    heartbeat.timeout.connect(lambda: beats_s.append(time.perf_counter()))
    heartbeat.start()
    run_events(duration_s)
    heartbeat.stop()
    beats_s.append(time.perf_counter())
    used_s = {part: seconds - before_s[part] for part, seconds in processor_times_s().items()}
    live.canvas.removeEventFilter(tiles)
    pane.removeEventFilter(details)

    elapsed_s, frame = beats_s[-1] - beats_s[0], live.state.frame
    tiles_hz, detail_hz = len(tiles.ids) / elapsed_s, len(details.ids) / elapsed_s
    stall_ms = 1000 * max(later - earlier for earlier, later in pairwise(beats_s))
    print(f"\nCamera: {frame.width}×{frame.height}, {(frame.frame_id - first_id) / elapsed_s:.1f} frames/s")
    print(f"{len(live.canvas.tiles)}-tile view: {tiles_hz:.1f} frames/s painted (target: {least_tiles_hz:.1f} or more)")
    if least_detail_hz is not None:
        name = f"{pane.tile.region.width}×{pane.tile.region.height} {pane.tile.method} pane"
        print(f"{name}: {detail_hz:.1f} updates/s (target: {least_detail_hz} or more)")
    print(f"Longest stall of the window's thread: {stall_ms:.0f} ms (target: 100 or less)")
    print(f"Processor time, on {available_cores()} cores:")
    for part, seconds in used_s.items():
        per_frame_ms = 1000 * seconds / max(len(tiles.ids), 1)
        print(f"  {part:22}{seconds / elapsed_s:5.0%} of a core,{per_frame_ms:6.1f} ms a painted frame")
    return tiles_hz >= least_tiles_hz and detail_hz >= (least_detail_hz or 0) and stall_ms <= 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--calibrated", action="store_true", help="correct each frame of the simulated flawed camera")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["POLARLAB_HOME"] = home
        application = start_application()
        print(f"Qt platform: {application.platformName()}, at {application.devicePixelRatio():.0%} scale")
        window = MainWindow(remember=False)
        try:
            with running(window):
                open_camera(window, options.calibrated)
                with_pane = measure(window, options.seconds, 24.0, IN_FULL * 24, least_detail_hz=5)
                alone = measure(window, options.seconds, 75.0, 60)
                return 0 if with_pane and alone else 1
        finally:
            window.shut_down()


if __name__ == "__main__":
    sys.exit(main())
