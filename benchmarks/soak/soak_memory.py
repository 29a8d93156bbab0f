"""Whether the soaked window grows.

Its memory swings by a gigabyte with what it is doing, so a leak shows only between moments when it does the same. At
each checkpoint the operator visits every workspace with one camera and comes to rest in one view. The process is
measured as it then is: the soak neither collects garbage nor trims the heap, beyond what the window does on any
change of camera. The mean and the peak between checkpoints are printed too.
"""

import sys
import threading
import time
from statistics import fmean, median
from typing import NamedTuple

import psutil
from PySide6.QtCore import QObject
from soak_lab import COLOUR
from soak_watch import idle_timers

MAX_GROWTH = 0.05
COMPARED = 3
"""Medians of this many checkpoints are compared: those around the end of the warm-up, and the last."""

_MAX_NEW_HANDLES = 8


class Checkpoint(NamedTuple):
    minutes: float
    resident_mb: float
    mean_mb: float
    peak_mb: float
    """Like the mean, of all the time since the checkpoint before."""
    threads: int
    handles: int
    qt_objects: int


class Gauge(threading.Thread):
    def __init__(self):
        super().__init__(name="soak: memory", daemon=True)
        self.checkpoints, self.ended = [], threading.Event()
        self._process, self._between_mb = psutil.Process(), []

    def run(self):
        while not self.ended.wait(0.1):
            self._between_mb.append(self._resident_mb())

    def _resident_mb(self):
        return self._process.memory_info().rss / 1e6

    def take(self, script, began_s):
        operator, process, samples = script.operator, self._process, []
        _come_to_rest(script)
        for _ in range(15):
            operator.rest(0.01 if script.lab.short else 0.1)
            samples.append(self._resident_mb())
        handles = process.num_handles() if sys.platform == "win32" else process.num_fds()
        minutes, qt_objects = (time.monotonic() - began_s) / 60, len(operator.window.findChildren(QObject))
        between_mb, self._between_mb = self._between_mb + samples, []
        memory_mb = median(samples), fmean(between_mb), max(between_mb)
        self.checkpoints.append(point := Checkpoint(minutes, *memory_mb, process.num_threads(), handles, qt_objects))
        return point


def _come_to_rest(script):
    operator, live = script.operator, script.live
    window = operator.window
    operator.show("Live")
    script.open_camera(COLOUR)
    operator.choose(live.method_box, 0)
    for switch in (live.panels.loupe.open_action, live.compare_bar.open_action, live.steady_action):
        if switch.isChecked():
            switch.trigger()
    operator.choose(script.camera.format_box, 1)
    operator.use(next(iter(live.view_bar.mode_actions.values())))
    live.canvas.zoom_to_fit()
    if operator.services.devices_action.isChecked():
        operator.use(operator.services.devices_action)
    window.resize(1366, 768)
    script.finish_saving()
    # Each workspace keeps what it last showed, which must be as large every time.
    script.record()
    for index in range(1, window.tab_bar.count()):
        page = operator.show(window.tab_bar.tabText(index))
        operator.rest(0.02 if script.lab.short else 0.4)
        operator.wait(f"{page.title} to fill", lambda page=page: getattr(page, "is_filled", True))
    operator.show("Live")
    operator.wait("the networks to be closed", lambda: script.lab.short or not idle_timers())
    script.open_camera(COLOUR)
    script.stop_recording()
    operator.wait("the views", lambda: live.is_filled and not operator.services.jobs.running)


def judge(checkpoints, watch):
    """The warm-up ends at the third checkpoint. Returns the verdict in words."""
    early, late = checkpoints[1 : 1 + COMPARED], checkpoints[1 + COMPARED :][-COMPARED:]
    if len(late) < COMPARED:
        return "Memory was not judged: that takes a run of seven checkpoints."
    before, after = (Checkpoint(*map(median, zip(*points, strict=True))) for points in (early, late))
    growth = after.resident_mb / before.resident_mb - 1
    words = f"Memory at rest went from {before.resident_mb:.0f} MB to {after.resident_mb:.0f} MB: {growth:+.1%}."
    watch.require(growth < MAX_GROWTH, words)
    for name in ("threads", "handles"):
        counts = getattr(before, name), getattr(after, name)
        watch.require(counts[1] <= counts[0] + _MAX_NEW_HANDLES, f"The {name} grew from {counts[0]} to {counts[1]}.")
    return words
