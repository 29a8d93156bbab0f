"""The soak's script: what an operator does, and what befalls the devices, in a seeded order."""

import random
import shutil
import time
from collections import Counter, defaultdict

from PySide6.QtWidgets import QDialog
from soak_lab import COLOUR, FULL_SIZE, MONO, RIG
from soak_watch import damage_in

from polarlab.app.gui.workspaces.export.dialog import ExportDialog
from polarlab.app.workflows.library.verify import verify
from polarlab.app.workflows.live.state import Phase
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.drivers.simulated.faults import BenchFaults
from polarlab.processing.files.recording.reader import Recording

_ON_CABLES = (COLOUR, MONO, FULL_SIZE, RIG)
_OTHERS = ("Simulated colour camera", "Simulated mono camera", "Simulated flawed camera", "Simulated stressed part")
_LONGEST_RECORDING_S = 20
_LARGEST_RECORDING_BYTES = 600e6
_BENCH_FAULTS = (
    BenchFaults(),
    BenchFaults(lamp=2000),
    BenchFaults(lamp=1e-5),
    BenchFaults(flicker=0.3, hot_pixels=0.01),
)


class Script:
    """Every choice is dealt from a shuffled pack, so that all of it has been done within the first minutes."""

    def __init__(self, operator, seed):
        self.operator, self.live, self.lab, self.watch = operator, operator.live, operator.lab, operator.watch
        self.camera = self.live.panels.camera
        self.done, self.totals = Counter(), Counter()
        self.moves = [
            *[self.switch_camera, self.switch_method, self.switch_workspace] * 2,
            *(self.open_files, self.play_recording, self.switch_view, self.switch_region, self.zoom_and_pan),
            *(self.change_exposure, self.freeze, self.snapshot, self.export, self.measure, self.rearrange),
            *(self.unplug_camera, self.damage_frames, self.silence_camera, self.spoil_light),
            *(self.unplug_motor, self.stall_motor),
        ]
        self._random, self._packs = random.Random(seed), defaultdict(list)
        self._recorder, self._recording_since_s = None, 0.0

    def deal(self, choices, pack=None):
        choices = list(choices)
        if not (left := self._packs[pack or tuple(map(str, choices))]):
            left += self._random.sample(choices, len(choices))
        return left.pop()

    def play_one(self):
        """One move, and a moment to watch it. A camera is recorded whenever one is running."""
        move = self.deal(self.moves, "moves")
        move()
        self.done[move.__name__.replace("_", " ")] += 1
        self.record()
        self._linger()
        self.operator.read_banners()

    def _linger(self):
        self.operator.rest(self._random.uniform(0.02, 0.1) if self.lab.short else self._random.uniform(0.1, 0.9))

    def record(self):
        operator, bar = self.operator, self.live.record_bar
        if self._recorder and self._is_due():
            self.stop_recording()
        if self._recorder is None and operator.state.camera and bar.record_action.isEnabled():
            kind = self.deal(("plain", "plain", "plain", "count", "time", "time-lapse", "pre-trigger"))
            operator.choose(bar.limit_box, {"count": 1, "time": 2}.get(kind, 0))
            bar.interval_box.setValue(0.2)
            bar.lapse_box.setChecked(kind == "time-lapse")
            bar.armed_box.setChecked(kind == "pre-trigger")
            operator.use(bar.record_action)
            self._recorder, self._recording_since_s = bar.recorder, time.monotonic()
            if kind == "pre-trigger":
                self._linger()
                operator.try_to_use(bar.trigger_action)

    def _is_due(self):
        path, age_s = self._recorder.path, time.monotonic() - self._recording_since_s
        is_large = path.exists() and path.stat().st_size > _LARGEST_RECORDING_BYTES
        return is_large or age_s > _LONGEST_RECORDING_S or not self._recorder.accepting

    def stop_recording(self):
        """The file must agree with what the window said. Only the newest is kept."""
        operator, bar, recorder = self.operator, self.live.record_bar, self._recorder
        if recorder is None:
            return
        said = []
        hear = operator.services.status_bar.messageChanged.connect(said.append)
        if was_running := bar.recorder is not None:
            operator.try_to_use(bar.record_action)
        operator.wait("the recording's end", lambda: bar.recorder is None)
        operator.services.status_bar.disconnect(hear)
        self._recorder, status = None, recorder.status()
        self.totals["seconds recording"] += time.monotonic() - self._recording_since_s
        self.watch.require(status.failure is None or "come back" in status.failure, f"Recording: {status.failure}")
        if not status.written:
            self.watch.require(not recorder.path.exists(), "A recording without frames left a file.")
            return
        is_told = not was_running or any(f" {status.written} frame" in words for words in said)
        self.watch.require(is_told, f"Of a recording of {status.written} frames the window said {said}.")
        operator.meanwhile(self.check_recording, recorder.path, status)
        for older in sorted(recorder.path.parent.glob("recording*"), key=lambda path: path.stat().st_mtime_ns)[:-1]:
            older.unlink()

    def check_recording(self, path, status):
        for problem in verify(path).problems:
            self.watch.fault(f"{path}: {problem}")
        with Recording(path) as recording:
            stored, gaps = (len(recording), recording.ending.losses), recording.gaps()
        reported = status.written, status.losses
        self.watch.require(stored == reported, f"{path} holds {stored}, but {reported} was reported.")
        in_gaps = sum(gap.missing or 0 for gap in gaps)
        self.watch.require(in_gaps <= status.losses.total, f"{path} lacks {in_gaps} frames: {status.losses}.")
        self.totals.update({"recordings verified": 1, "frames verified": status.written})
        self.totals.update({"frames reported lost": status.losses.total, "MB recorded": path.stat().st_size / 1e6})

    def finish_saving(self):
        """Wait for snapshots and exports, read them, and delete them."""
        operator = self.operator
        operator.wait("the jobs", lambda: not any(job.must_finish for job in operator.services.jobs.running))
        self.stop_recording()
        for words in operator.meanwhile(damage_in, default_output_folder()):
            self.watch.fault(words)
        shutil.rmtree(default_output_folder() / "exports", ignore_errors=True)
        for path in default_output_folder().glob("snapshot*"):
            self.totals["snapshot files verified"] += 1
            path.unlink()

    def open_camera(self, name):
        self.stop_recording()
        self.operator.open_camera(name)
        self.record()

    def _with_a_cable(self):
        source = self.operator.state.source
        if source is None or source.name not in _ON_CABLES:
            self.open_camera(self.deal((COLOUR, MONO)))
        return self.operator.state.source.name

    def switch_camera(self):
        names = [name for name in (*_ON_CABLES, *_OTHERS) if not (self.lab.short and name == FULL_SIZE)]
        self.open_camera(self.deal(names))

    def _open(self, path):
        operator = self.operator
        self.stop_recording()
        operator.show("Live")
        before = operator.state.shown
        operator.drop(path)
        operator.wait(
            path.name, lambda: operator.state.shown not in (None, before) and not self.live.sources.is_reading
        )

    def open_files(self):
        self._open(self.deal((self.lab.frames, self.lab.frames / "frame 3.tif", self.lab.export)))
        self._linger()
        self.switch_view()
        self._linger()
        self.switch_camera()

    def play_recording(self):
        self.stop_recording()
        if (path := self.live.record_bar.last_path) is None:
            return
        self._open(path)
        bar = self.live.playback_bar
        self.operator.try_to_use(bar.play_action)
        self.operator.choose(bar.speed_box, self.deal(range(bar.speed_box.count())))
        self._linger()
        self.operator.drag(bar.scrubber, (self._random.random(), 0.5), (self._random.random(), 0.5))
        self._linger()
        self.switch_camera()

    def switch_method(self):
        self.operator.show("Live")
        live, bar = self.live, self.live.compare_bar
        self.operator.choose(live.method_box, self.deal(range(live.method_box.count()), "methods"))
        self.operator.choose(bar.method_box, self.deal(range(bar.method_box.count()), "second methods"))
        switches = live.panels.loupe.open_action, bar.open_action, bar.difference_action, live.steady_action
        self.operator.try_to_use(switches[self.deal(range(len(switches)), "switches")])

    def switch_view(self):
        self.operator.show("Live")
        bar = self.live.view_bar
        self.operator.choose(bar.product_box, self.deal(range(bar.product_box.count()), "products"))
        self.operator.choose(bar.colour_box, self.deal(range(bar.colour_box.count()), "colours"))
        self.operator.try_to_use(bar.mode_actions[self.deal(bar.mode_actions)])

    def switch_workspace(self):
        bar = self.operator.window.tab_bar
        title = self.deal(bar.tabText(index) for index in range(1, bar.count()))
        self.operator.show(title)
        if title == "Datasets":
            self.operator.drop(self.lab.dataset)

    def _point(self):
        return self._random.uniform(0.15, 0.85), self._random.uniform(0.15, 0.85)

    def zoom_and_pan(self):
        self.operator.show("Live")
        for _ in range(3):
            self.operator.try_to_use(self._random.choice(self.live.view_bar.zoom.actions))
            self.operator.drag(self.live.canvas, self._point(), self._point())
            self.operator.rest(0.05)

    def switch_region(self):
        """Typed regions are odd as often as even, which changes the layout."""
        way = self.deal(("typed", "cropped", "whole"))
        if way == "cropped":
            self.zoom_and_pan()
        self.operator.show("Live")
        if way != "typed":
            self.operator.try_to_use(self.camera.crop_button if way == "cropped" else self.camera.whole_button)
            return
        for box in reversed(self.camera.region_boxes):
            if box.isEnabled():
                box.setValue(self._random.randint(round(box.minimum()), round(box.maximum())))
                self.operator.rest(0.05)

    def change_exposure(self):
        self.operator.show("Live")
        self.operator.choose(self.camera.format_box, self._random.randrange(2))
        if self.deal((True, False)):
            self.operator.try_to_use(self.camera.auto_button)
        elif self.camera.exposure_box.isEnabled():
            self.camera.exposure_box.setValue(self._random.uniform(1, 30))

    def freeze(self):
        self.operator.show("Live")
        self.operator.try_to_use(self.live.source_bar.pause_action)
        self._linger()
        self.zoom_and_pan()
        if self.operator.state.phase is Phase.PAUSED:
            self.operator.try_to_use(self.live.source_bar.pause_action)

    def snapshot(self):
        """The products of a full-size frame take a minute or so of one core, so those are cancelled."""
        self.operator.show("Live")
        frame = self.operator.state.frame
        self.operator.try_to_use(self.live.snapshot_action)
        self._cancel_if_large(frame)

    def _cancel_if_large(self, frame):
        if frame is not None and frame.pixels.size > 10**6:
            self._linger()
            jobs = self.operator.services.jobs
            while any(job.must_finish for job in jobs.running):
                self.operator.window.job_status.cancel_button.click()
                self.operator.wait("a cancelled job", lambda: not any(job.cancel.is_set() for job in jobs.running))

    def export(self):
        operator = self.operator
        operator.show("Live")
        frame = operator.state.frame
        operator.try_to_use(self.live.export_action)
        if dialog := operator.dialog(ExportDialog):
            operator.choose(dialog.form.method_box, "Bilinear")
            dialog.form.destination.box.setText(str(default_output_folder() / "exports" / str(self.done["export"])))
            self._linger()
            operator.try_to_use(dialog.accept_button)
            if left_open := operator.dialog(QDialog):
                left_open.reject()
            self._cancel_if_large(frame)

    def measure(self):
        operator = self.operator
        page = operator.show("Measure")
        page.viewer.view_bar.choose(product=self.deal(("s0", "dolp", "aop", "glare-free", "polarizer"), "measured"))
        operator.try_to_use(page.regions.tool_buttons[self.deal(tuple(page.regions.tool_buttons), "tools")])
        page.plots.pages.setCurrentIndex(self.deal(range(page.plots.pages.count()), "plots"))
        self._linger()
        operator.drag(page.viewer.canvas, self._point(), self._point())
        operator.try_to_use(page.courses.action)
        self._linger()
        if len(page.overlay.shapes) > 3:
            operator.try_to_use(page.regions.delete_action)
            operator.say_yes()

    def rearrange(self):
        self.operator.try_to_use(self.operator.services.devices_action)
        self.operator.window.resize(*self.deal(((1366, 768), (1280, 700), (1600, 940))))

    def unplug_camera(self):
        operator = self.operator
        cable = self.lab.bench.cables["camera"] if self._with_a_cable() == RIG else self.lab.link.cable
        cable.pull()
        operator.wait("the loss of the camera", lambda: operator.state.phase is Phase.RECONNECTING)
        self._linger()
        cable.plug_in()
        operator.wait("the camera's return", lambda: operator.state.phase is not Phase.RECONNECTING)

    def damage_frames(self):
        if self._with_a_cable() == RIG:
            self.open_camera(COLOUR)
        link = self.lab.link
        link.frames_to_damage = self._random.randint(1, 10)
        self.operator.wait("the damaged frames", lambda: not link.frames_to_damage)
        self.operator.wait("their count", lambda: self.operator.state.rates.incomplete_frames)

    def silence_camera(self):
        self._with_a_cable()
        self.lab.link.is_silent.set()
        self._linger()
        self.switch_view()
        self.lab.link.is_silent.clear()

    def spoil_light(self):
        self.open_camera(RIG)
        self.lab.bench.faults = self.deal(_BENCH_FAULTS)
        self._linger()
        self.lab.bench.faults = BenchFaults()

    def _start_motors(self):
        panel = self.operator.window.devices_panel
        self.operator.await_motors()
        self.operator.use(panel.rotator.home_button)
        self.operator.await_motors()
        panel.rotator.angle_box.setValue(self._random.uniform(90, 350))
        self.operator.use(panel.rotator.go_button)
        self.operator.use(self._random.choice(panel.wheel.slot_buttons))
        self.operator.rest(0.05)

    def unplug_motor(self):
        kind, feed = self.deal(("rotator", "wheel")), self.operator.services.device_feed
        self._start_motors()
        self.lab.bench.pull_cable(kind)
        self.operator.wait(f"the loss of the {kind}", lambda: getattr(feed.state, kind).activity == "lost")
        self.lab.bench.plug_in()

    def stall_motor(self):
        self._start_motors()
        self.lab.bench.stage.stop()
        self.operator.await_motors()
