"""How smoothly the real window runs: the 15-tile view of 2448×2048 frames at 24 a second, beside the ADMM pane.

Run it on a quiet machine, on a desktop or with: xvfb-run -s "-screen 0 1366x768x24" python benchmarks/live_window.py
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import closing
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt, QTimer

from polarlab.app.gui.live.detail import DetailSection
from polarlab.app.gui.live.workspace import LiveWorkspace
from polarlab.app.gui.main import run_events, running, start_application, wait_until_filled
from polarlab.app.gui.window import MainWindow
from polarlab.app.workflows.calibration import save_calibration
from polarlab.drivers.simulated.flawed import FlawedCamera
from polarlab.processing.calibration import Calibration

HEARTBEAT_MS = 5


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


def measure(window, duration_s, calibrated):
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
    window.services.session.change_camera(frame_rate_hz=24.0)
    run_events(2)

    pane = live.section(DetailSection).pane
    tiles = PaintedFrames(live.canvas, lambda: next(iter(live.canvas.tiles.values())).frame_id)
    details = PaintedFrames(pane, lambda: pane.tile.frame_id)
    first_id, cpu_s, beats_s = live.state.frame.frame_id, time.thread_time(), [time.perf_counter()]
    heartbeat = QTimer(interval=HEARTBEAT_MS, timerType=Qt.TimerType.PreciseTimer)
    heartbeat.timeout.connect(lambda: beats_s.append(time.perf_counter()))
    heartbeat.start()
    run_events(duration_s)
    heartbeat.stop()
    beats_s.append(time.perf_counter())

    elapsed_s, frame, region = beats_s[-1] - beats_s[0], live.state.frame, pane.tile.region
    tiles_hz, detail_hz = len(tiles.ids) / elapsed_s, len(details.ids) / elapsed_s
    stall_ms = 1000 * max(later - earlier for earlier, later in pairwise(beats_s))
    print(f"Camera: {frame.width}×{frame.height}, {(frame.frame_id - first_id) / elapsed_s:.1f} frames/s")
    print(f"{len(live.canvas.tiles)}-tile view: {tiles_hz:.1f} frames/s painted (target: 20 or more)")
    print(f"{region.width}×{region.height} {pane.tile.method} pane: {detail_hz:.1f} updates/s (target: 2 or more)")
    print(f"Longest stall of the window's thread: {stall_ms:.0f} ms (target: 100 or less)")
    print(f"The window's thread used {(time.thread_time() - cpu_s) / elapsed_s:.0%} of one of {os.cpu_count()} cores")
    return tiles_hz >= 20 and detail_hz >= 2 and stall_ms <= 100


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
                return 0 if measure(window, options.seconds, options.calibrated) else 1
        finally:
            window.shut_down()


if __name__ == "__main__":
    sys.exit(main())
