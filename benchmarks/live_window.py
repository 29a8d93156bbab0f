"""How the real window runs under its default settings, at 1366×768, on a 2448×2048 camera.

The camera is simulated, and so takes more of the processor than a real one. Each line ends with its target, and the
exit status says whether all were met.

Run it on a quiet machine, on a desktop or with: xvfb-run -s "-screen 0 1366x768x24" python benchmarks/live_window.py
"""

import argparse
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import pairwise

import numpy as np
import psutil
from PySide6.QtCore import QEvent, QObject, Qt, QTimer

from polarlab.app.gui.main import run_events, running, start_application, wait_until_filled
from polarlab.app.gui.shell.window import MainWindow
from polarlab.app.gui.viewer.views import Mode
from polarlab.app.gui.workspaces.live.workspace import LiveWorkspace
from polarlab.app.workflows.calibration.store import save_calibration
from polarlab.app.workflows.live.sources import Source
from polarlab.app.workflows.live.state import Phase
from polarlab.drivers.simulated.camera import SimulatedCamera
from polarlab.drivers.simulated.flawed import FlawedCamera
from polarlab.drivers.simulated.scene import Layer, Pose, Scene
from polarlab.processing import Region
from polarlab.processing.calibration import Calibration
from polarlab.processing.core.stokes import dolp_and_aop, stokes
from polarlab.processing.demosaic import METHODS, best_method, demosaic
from polarlab.processing.demosaic.tiles import available_cores
from polarlab.processing.images.preview import demosaiced_planes
from polarlab.processing.render.painting import Painter

THREADS = {"camera": "live: camera", "preview": "live: The preview", "window": "MainThread"}
CAMERA_HZ, FASTEST_CAMERA_HZ = 24.0, 75.0
HEARTBEAT_MS = 5
SETTLING_S = 4
"""Auto has tried its methods by then."""

PAUSES = 5
BAR_SIDE, BAR_TOP, BAR_PX_PER_S, TRAIL_PX = 256, 100, 120, 16


class Bench(QObject):
    """Works the window, and notes the pictures that it really painted, which may be fewer than it was handed."""

    def __init__(self, window, duration_s):
        super().__init__(window)
        self.window, self.live, self.duration_s = window, window.workspace(LiveWorkspace), duration_s
        self.session, self.canvas = window.services.session, self.live.canvas
        self.painted, self.stalls_ms, self.missed = [], [], []
        self.showing, self.first_painted_s = None, 0.0
        self.canvas.installEventFilter(self)

    def eventFilter(self, watched, event):  # noqa: N802
        if event.type() == QEvent.Type.Paint and (tiles := self.canvas.tiles.values()):
            methods = "+".join(sorted({tile.method for tile in tiles}))
            self.painted.append((time.perf_counter(), next(iter(tiles)).frame_id, methods))
            if self.showing != self.painted[-1][1:]:
                self.first_painted_s, self.showing = self.painted[-1][0], self.painted[-1][1:]
        return False

    def report(self, text, target, is_met):
        print(f"  {text} (target: {target}){'' if is_met else '  MISSED'}", flush=True)
        self.missed += [text] * (not is_met)

    def wait_for(self, condition, timeout_s=60):
        deadline_s = time.perf_counter() + timeout_s
        while not condition():
            if time.perf_counter() > deadline_s:
                sys.exit(f"The window did not get there in {timeout_s} s. {self.window.banner.error or ''}")
            run_events(0.01)

    def open(self, source):
        if isinstance(source, str):
            self.live.sources.open_camera(source)
        else:
            self.session.open(source)
        name = getattr(source, "id", source)
        self.wait_for(lambda: self.live.state.source and self.live.state.source.id == name and self.live.state.frame)
        wait_until_filled(self.window)

    def show(self, mode, *, actual_size, camera_hz=CAMERA_HZ):
        self.live.view_bar.mode_actions[mode].trigger()
        (self.canvas.zoom_to_actual_size if actual_size else self.canvas.zoom_to_fit)()
        self.session.change_camera(frame_rate_hz=camera_hz)
        wait_until_filled(self.window)
        run_events(SETTLING_S)

    @contextmanager
    def watching(self):
        """Note the longest stall of the window's thread."""
        self.painted, beats_s = [], [time.perf_counter()]
        heartbeat = QTimer(interval=HEARTBEAT_MS, timerType=Qt.TimerType.PreciseTimer)
        heartbeat.timeout.connect(lambda: beats_s.append(time.perf_counter()))
        heartbeat.start()
        yield
        heartbeat.stop()
        self.stalls_ms.append(1000 * max(b - a for a, b in pairwise([*beats_s, time.perf_counter()])))

    def stream(self, title, min_hz, method=None):
        first_id, before_s, began_s = self.live.state.frame.frame_id, processor_times_s(), time.perf_counter()
        with self.watching():
            run_events(self.duration_s)
        elapsed_s, methods = (
            time.perf_counter() - began_s,
            {each: by for _, each, by in self.painted if each > first_id},
        )
        count, changes = max(len(methods), 1), sum(a != b for a, b in pairwise(methods.values()))
        region, camera_hz = self.live.view.region, (self.live.state.frame.frame_id - first_id) / elapsed_s
        made = ", ".join(f"{name} {number / count:.0%}" for name, number in Counter(methods.values()).most_common())
        print(
            f"\n{title}: {len(self.canvas.tiles)} × {region.width}×{region.height} px, camera {camera_hz:.1f} frames/s"
        )
        self.report(f"{count / elapsed_s:.1f} frames/s painted", f"{min_hz} or more", count / elapsed_s >= min_hz)
        is_met = not changes and (method is None or set(methods.values()) == {method})
        self.report(f"Made by {made}, with {changes} changes", f"{method or 'one method'} throughout", is_met)
        used = (f"{part} {1000 * (s - before_s[part]) / count:.1f}" for part, s in processor_times_s().items())
        print(f"  Processor time a painted frame, ms: {', '.join(used)}")

    def compare_with_export(self):
        """Whether the tiles on screen are those of the whole frame's export by their method."""
        state, view = self.live.state, self.live.view
        method, region = state.tiles[0].method, state.tiles[0].region
        differing = len(state.tiles)
        if method in METHODS:
            image = demosaic(state.frame, method=method, calibration=state.calibration)
            planes = demosaiced_planes(image.channels, image.validity, region, region.width, region.height)
            painter = Painter(planes, state.layout)
            differing -= sum(
                np.array_equal(each.pixels, painter.paint(each.product, view.display)) for each in state.tiles
            )
        self.report(f"{differing} tiles differ from an export by {method}", "0", not differing)

    def recover(self, cause, method):
        run_events(SETTLING_S)
        made_by = self.showing[1]
        self.report(f"Made by {made_by}, {SETTLING_S} s after {cause}", method, made_by == method)

    def shows_held_frame_by(self, method):
        return self.showing == (self.live.state.frame.frame_id, method)

    def pause(self, title):
        waits_s, method = [], best_method()
        for number in range(PAUSES):
            with self.watching():
                began_s = time.perf_counter()
                self.live.source_bar.pause_action.trigger()
                self.wait_for(lambda: self.live.state.phase is Phase.PAUSED and self.shows_held_frame_by(method))
                # A stream that this method painted may have shown the frame before the pause.
                waits_s.append(max(self.first_painted_s - began_s, 0))
                # The rest of the frame follows, and must not stall the window either.
                self.wait_for(lambda: self.live.state.settled) if number == 0 else run_events(0.3)
            if number == 0:
                print(f"\n{title}, paused {PAUSES} times")
                self.compare_with_export()
            self.live.source_bar.pause_action.trigger()
            run_events(1.5)
        text = f"Painted by {method} after {np.median(waits_s):.2f} s, at most {max(waits_s):.2f} s"
        self.report(text, "0.5 s or less", max(waits_s) <= 0.5)

    def steady(self):
        camera = SimulatedCamera(scene=bar_scene())
        camera.apply(replace(camera.settings(), gain_db=24.0))
        self.open(Source("bar", "A dim wall, and a bar that crosses it", lambda: camera, simulated=True))
        self.show(Mode.CHANNELS, actual_size=True)
        # The first use may compile it.
        self.live.steady_action.trigger()
        self.wait_for(lambda: (steadied := self.live.state.frame.steadied) and steadied.frames > 2)
        self.live.steady_action.trigger()
        run_events(SETTLING_S)
        before = self.live.state.frame
        with self.watching():
            self.live.steady_action.trigger()
            run_events(1)
        after, tile = self.live.state.frame, self.live.state.tiles[0]
        self.live.steady_action.trigger()
        method = tile.method if tile.method in METHODS else "wiener"
        errors = [dolp_error(camera, frame, method, tile.region) for frame in (before, after)]
        print(f"\nSteady at 24 dB, by {method}")
        text = f"RMS error of DoLP {errors[0]:.4f}, and {errors[1]:.4f} a second later"
        self.report(text, "half or less", errors[1] <= errors[0] / 2)
        share = trail_share(camera, after)
        self.report(f"{share:.1%} of a moving edge is left after two frames", "under 1%", share < 0.01)


def warm_up():
    """The first use of each method may compile it."""
    with closing(SimulatedCamera(width=64, height=64)) as camera:
        for method in "wiener", "admm", best_method():
            image = demosaic(camera.capture(), method=method)
            demosaiced_planes(image.channels, image.validity, image.bounds, 64, 64)


def bar_scene():
    """The bar is twice as bright as the wall. It keeps clear of the middle, which is what the window shows."""
    wall, bar = Scene.uniform(2448, 2048, (0.015, 0.003, 0.002)), np.ones((BAR_SIDE, BAR_SIDE), np.float32)
    light = np.broadcast_to(np.reshape([0.03, 0.0, 0.0], (1, 3, 1)), (1, 3, 3))
    moving = Layer(bar[None], bar, lambda time_s: Pose(200 + BAR_PX_PER_S * time_s % 1900, BAR_TOP, light))
    return replace(wall, moving=(moving,))


def dolp_error(camera, frame, method, region):
    truth = dolp_and_aop(*stokes(camera.truth(frame.cropped(region))))[0]
    return float(np.sqrt(np.mean((demosaic(frame, method=method, region=region).dolp - truth) ** 2)))


def trail_share(camera, frame):
    """Of the bar's contrast, in the strip that it had just left two frames earlier."""
    rows = frame.cropped(Region(0, BAR_TOP + 8, frame.width, BAR_SIDE - 16))
    truth = rows.layout.mosaic(camera.truth(rows))
    profile = truth.mean(axis=0)
    edge = int(np.argmax(profile > 0.75 * profile.max()) - 2 * BAR_PX_PER_S / CAMERA_HZ) - 1
    excess = (rows.normalized() - truth)[:, edge - TRAIL_PX : edge].mean()
    return abs(float(excess / (profile.max() - profile[:TRAIL_PX].mean())))


def store_calibration():
    """The flawed camera's true defects stand in for measured ones: applying them costs the same."""
    with closing(FlawedCamera()) as camera:
        frame, truth = camera.capture(), camera.sensor_truth
    defects, ones = truth.hot_light > 0, np.ones(frame.pixels.shape)
    dark = frame.black_level + truth.black_offset * (frame.white_level - frame.black_level)
    sweep = {"response": truth.gain, "efficiency": truth.efficiency * ones, "angle_error_deg": truth.angle_error_deg}
    calibration = Calibration.blank(frame).with_part("dark", defects, {"dark": dark, "dark_rate": 0 * ones})
    save_calibration(calibration.with_part("sweep", defects, sweep))


def processor_times_s():
    """By thread name. Much of the work runs on short-lived threads, so it is what the others leave of the total."""
    names = {thread.native_id: thread.name for thread in threading.enumerate()}
    used_s = {names.get(thread.id): thread.user_time + thread.system_time for thread in psutil.Process().threads()}
    parts = {part: used_s[name] for part, name in THREADS.items()}
    return parts | {"the rest": time.process_time() - sum(parts.values())}


def measure_camera(bench, name, camera_id, parts):
    bench.open(camera_id)
    if (camera_id == "sim-flawed") != (bench.live.state.calibration is not None):
        sys.exit(f"The view is not {name.lower()}. {bench.live.state.calibration_fault or ''}")
    if "out" in parts:
        bench.show(Mode.CHANNELS, actual_size=False, camera_hz=FASTEST_CAMERA_HZ)
        bench.stream(f"{name}, zoomed out", 60)
    if "tiles" in parts:
        bench.show(Mode.CHANNELS, actual_size=True)
        bench.stream(f"{name}, all tiles at 1:1", 20, "admm")
        bench.compare_with_export()
        bench.recover("the export", "admm")
        bench.pause(f"{name}, all tiles at 1:1")
        bench.recover("the pauses", "admm")
    if "large" in parts:
        bench.show(Mode.SINGLE, actual_size=True)
        bench.stream(f"{name}, one large view at 1:1", 20)
        bench.pause(f"{name}, one large view at 1:1")


def main():
    parts, cameras = ["out", "tiles", "large", "steady"], {"Plain": "sim", "Calibrated": "sim-flawed"}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="for each rate")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--cameras", nargs="*", type=str.title, choices=list(cameras), default=list(cameras))
    parser.add_argument("--folded", action="store_true", help="fold the side panels away, which enlarges the tiles")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["POLARLAB_HOME"] = home
        application = start_application()
        scale = application.devicePixelRatio()
        print(f"Qt platform: {application.platformName()}, at {scale:.0%} scale, on {available_cores()} cores")
        warm_up()
        if "Calibrated" in options.cameras:
            store_calibration()
        window = MainWindow(remember=False)
        try:
            with running(window):
                window.resize(1366, 768)
                window.show()
                bench = Bench(window, options.seconds)
                for fold in bench.live.folds():
                    fold.set_folded(options.folded)
                for name in options.cameras:
                    measure_camera(bench, name, cameras[name], options.parts)
                if "steady" in options.parts:
                    bench.steady()
                stall_ms = max(bench.stalls_ms, default=0)
                print("\nThroughout")
                bench.report(f"Longest stall of the window's thread: {stall_ms:.0f} ms", "50 or less", stall_ms <= 50)
                return 1 if bench.missed else 0
        finally:
            window.shut_down()


if __name__ == "__main__":
    sys.exit(main())
