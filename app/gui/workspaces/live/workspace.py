"""The Live workspace: the viewer, with the choice of source, the camera's controls, snapshots and recording."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QToolButton

from polarlab.app.gui.base.workspace import Services, Workspace
from polarlab.app.gui.viewer.controls.method import RememberedLive
from polarlab.app.gui.viewer.source_bar import SourceBar
from polarlab.app.gui.viewer.sources import SourcePicker
from polarlab.app.gui.viewer.viewer import Viewer, geometry_of
from polarlab.app.gui.viewer.views import NO_FRAME, NO_MOSAIC
from polarlab.app.gui.widgets.controls import action, disable_because
from polarlab.app.gui.widgets.folding import flanked
from polarlab.app.gui.widgets.layouts import stack
from polarlab.app.gui.workspaces.export.subjects import export_live
from polarlab.app.gui.workspaces.live.calibration import CalibrationButton
from polarlab.app.gui.workspaces.live.panels import Panels
from polarlab.app.gui.workspaces.live.record_bar import RecordBar
from polarlab.app.gui.workspaces.live.snapshots import Snapshots
from polarlab.app.gui.workspaces.live.status import LiveStatus
from polarlab.app.workflows.live.camera import RecordingUnderWayError
from polarlab.app.workflows.live.state import LiveState, Phase
from polarlab.app.workflows.live.view import View
from polarlab.processing.demosaic import METHODS
from polarlab.processing.files.dataset.reader import is_dataset
from polarlab.processing.files.export_reading import is_export
from polarlab.processing.files.plan import MANIFEST_NAME
from polarlab.processing.files.raw.containers import array_shapes

_READINGS_INTERVAL_MS = 400
_NOTHING_OPEN = "Nothing is open. Choose a camera at the top left, or drop frames, a recording or a folder here."


class LiveWorkspace(Workspace):
    title = "Live"
    manual_topic = "live-view.md"
    gestures = (
        ("Wheel", "Zoom about the pointer"),
        ("Drag", "Pan every view"),
        ("Drag the square", "Move the loupe"),
        ("Click", "Pin the probe"),
        ("Double-click", "Enlarge a tile, or go back"),
        ("Right-click", "Copy or save a view, or open the loupe there"),
        ("Drag the line", "Move the wipe"),
        ("Arrow keys", "Move the probe by a pixel"),
        ("Shift+arrow keys", "Move the loupe"),
        ("Ctrl+arrow keys", "Move the wipe"),
    )

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.state = LiveState()
        self._project_name = ""
        self._remembered = services.settings.section("live", RememberedLive)
        self._fitted_to: object = None
        self.sources = SourcePicker(services)
        self.snapshots = Snapshots(services, lambda: self.state.raw)
        self.viewer = viewer = Viewer(services, has_tools=True)
        self.canvas, self.view_bar, self.legends = viewer.canvas, viewer.view_bar, viewer.legends
        self.compare_bar, self.playback_bar, methods = viewer.compare_bar, viewer.playback_bar, viewer.methods
        self.method_box, self.model_box, self.noise_box = methods.method_box, methods.model_box, methods.noise_box
        self.steady_action = viewer.steady_action
        self.record_bar = RecordBar(services)
        self.status = LiveStatus()
        services.status_bar.addPermanentWidget(self.status)
        self.calibration = CalibrationButton(services)
        services.status_bar.addPermanentWidget(self.calibration)
        self.panels = Panels(viewer, self._remembered.folded, self)
        self._fill_tool_bar()
        self._lay_out()
        self._fill_menus()

        self.compare_bar.save_requested.connect(lambda: viewer.save_comparison(self.snapshots.folder))
        self.sources.opened.connect(self._show_phase)
        self.sources.opened.connect(self.canvas.setFocus)
        self.record_bar.changed.connect(self._show_phase)
        services.feed.arrived.connect(self._show_state)
        self._readings_timer = QTimer(self, interval=_READINGS_INTERVAL_MS)
        self._readings_timer.timeout.connect(lambda: self.status.show_readings(self.state))
        self._readings_timer.start()
        self._show_phase()

    def may_change_source(self) -> bool:
        """If not, the operator is told why."""
        if self.record_bar.recorder is not None:
            self.services.banner.show_error(RecordingUnderWayError())
        return self.record_bar.recorder is None

    @property
    def is_filled(self) -> bool:
        return self.viewer.is_filled

    @property
    def view(self) -> View:
        return self.viewer.view

    def note_source_shown(self, is_shown: bool) -> None:
        self.status.is_source_shown = is_shown
        self.status.show_readings(self.state)

    def show_project(self, name: str) -> None:
        self._project_name = name
        self._show_phase()

    def show_readings(self) -> None:
        self.status.show_readings(self.state)
        self.viewer.sections.show_readings()

    def open_paths(self, paths: Sequence[Path]) -> bool:
        if len(paths) == 1 and (paths[0].name == MANIFEST_NAME or is_dataset(paths[0])):
            return False
        if (
            len(paths) == 1
            and paths[0].suffix.lower() == ".npz"
            and not (is_export(paths[0]) or array_shapes(paths[0]))
        ):
            self.model_box.choose(paths[0])
        elif self.may_change_source():
            self.sources.open_paths(paths)
        return True

    def make_room(self, wanted: bool) -> None:
        self.panels.right.setVisible(not wanted)

    def losses_on_closing(self) -> list[str]:
        recorder = self.record_bar.recorder
        return ["The recording will end. What it has stored is kept."] if recorder and recorder.accepting else []

    def shut_down(self) -> None:
        self._readings_timer.stop()
        self.record_bar.shut_down()

    def _fill_tool_bar(self) -> None:
        tip = "Hold this frame and refine it, or go on"
        bar = SourceBar(self.services.session, self.sources, lambda folder: self.sources.browse(folder=folder), tip)
        self.source_bar = bar
        tip = "Save the raw frame on screen. The arrow adds products, and shows their size."
        self.snapshot_action = action(self, "&Snapshot", "Ctrl+S", tip, self._save_snapshot, icon="snapshot")
        self.snapshot_action.setAutoRepeat(False)
        tip = "Take as many exposures as the glints and shadows need, and save them merged. Hold the scene still."
        self.bracket_action = action(self, "H&DR snapshot", "Ctrl+Shift+H", tip, self._save_bracket)
        self.bracket_action.setAutoRepeat(False)
        tip = "Export this frame, a range or all, as numbers or pictures"
        self.export_action = action(self, "&Export…", "Ctrl+E", tip, self._export, icon="export")
        bar.insertActions(bar.middle, [self.snapshot_action, self.export_action])
        if isinstance(button := bar.widgetForAction(self.snapshot_action), QToolButton):
            button.setMenu(self.snapshots.menu)
            button.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
        self.viewer.methods.add_to(bar)
        bar.addAction(self.steady_action)
        bar.addSeparator()
        bar.addAction(self.services.devices_action)

    def _lay_out(self) -> None:
        middle = stack(self.calibration.reason, self.viewer, self.record_bar, grows=self.viewer)
        body = flanked(middle, left=self.panels.left, right=self.panels.right)
        self.setLayout(stack(self.source_bar, body, grows=body))
        self.setFocusProxy(self.canvas)

    def _fill_menus(self) -> None:
        snapshots, bar, recording = self.snapshots, self.source_bar, self.record_bar
        self.reopen_action = action(self, "&Reopen with another layout…", "", "Choose again", self.sources.reopen)
        self.review_action = action(self, "Play the &last recording", "Ctrl+L", "Open it here", self._review)
        self.menus = {
            "&File": [
                *(bar.open_action, bar.folder_action, self.reopen_action, self.review_action, None),
                *(self.export_action, self.viewer.figure_action, self.compare_bar.save_action),
                *(self.snapshot_action, self.bracket_action, snapshots.menu.menuAction()),
                action(self, "Save snapshots &in…", "", "Choose a folder", lambda: snapshots.choose_folder(self)),
                action(self, "Show s&napshots", "", "Open their folder", snapshots.show_folder),
            ],
            "&Edit": [self.panels.copy_action],
            "&View": [
                *(*self.view_bar.mode_actions.values(), None, *self.view_bar.zoom.actions, None),
                *(*self.viewer.tools, self.steady_action, None, *self.panels.view_actions),
            ],
            "&Run": [
                *(bar.pause_action, recording.record_action, recording.trigger_action, None),
                *self.playback_bar.step_actions,
            ],
            "&Devices": [*self.panels.camera_actions],
        }

    def _show_state(self, state: LiveState, previous: LiveState) -> None:
        self.state = state
        self._fit_scales(state)
        self.panels.follow_controls()
        self.record_bar.show_state(state, previous)
        if _situation(state) != _situation(previous):
            self._show_phase()

    def _fit_scales(self, state: LiveState) -> None:
        """Once for each opening, so that they hold still through a recording."""
        opened = (state.playback.paths, state.layout) if state.playback and state.frame else None
        if opened and opened != self._fitted_to and state.frame:
            self.viewer.display.fit_file(state.frame)
        elif state.source:
            self.viewer.display.leave_file()
        self._fitted_to = opened

    def _show_phase(self) -> None:
        state, frame = self.state, self.state.frame
        self.source_bar.show_state(state)
        no_mosaic = NO_MOSAIC if frame and not state.raw else None
        disable_because(self.export_action, None if frame else NO_FRAME)
        disable_because(self.snapshot_action, no_mosaic if frame else NO_FRAME)
        no_choice = "Nothing is open whose layout or depth you chose."
        busy = str(RecordingUnderWayError()) if self.record_bar.recorder else None
        disable_because(self.bracket_action, busy if state.camera else "It needs a camera. Choose one as the source.")
        disable_because(self.reopen_action, busy if self.sources.has_stated_layout else no_choice)
        disable_because(self.review_action, busy if self.record_bar.last_path else "Nothing has been recorded yet.")
        for control in (self.sources, self.source_bar.open_action, self.source_bar.folder_action):
            disable_because(control, busy)
        self.record_bar.setVisible(bool(busy) or (state.source is not None and state.phase is not Phase.STILL))
        name = self.sources.currentText()
        self.window().setWindowTitle(" – ".join(filter(None, (self._project_name, name, "Polarlab"))))
        waiting = "Looking for the camera used last time…" if self.sources.is_searching else _NOTHING_OPEN
        self.viewer.show_notice("" if frame else waiting if state.phase is Phase.IDLE else f"Opening {name}…")

    def _review(self) -> None:
        if path := self.record_bar.last_path:
            self.open_paths([path])

    def _export(self) -> None:
        export_live(self.state, self.view, self.sources.playlist, self.services, self, self.viewer.pixel_size_um)

    def _save_snapshot(self) -> None:
        if raw := self.state.raw:
            method = self.view.method if self.view.method in METHODS else None
            self.snapshots.save(raw, self.model_box.chosen, self.noise_box.noise, method)

    def _save_bracket(self) -> None:
        method = self.view.method if self.view.method in METHODS else None
        self.snapshots.save_bracket(self.model_box.chosen, self.noise_box.noise, method)


def _situation(state: LiveState) -> object:
    return geometry_of(state), state.phase, state.source, state.playback and state.playback.count
