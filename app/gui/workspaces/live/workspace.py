"""The Live workspace: it gathers what its parts want on screen, and hands them what the session made."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QEvent, QSize, QTimer
from PySide6.QtWidgets import QToolButton

from polarlab.app.gui.base.workspace import Services, Workspace
from polarlab.app.gui.viewer.canvas import Canvas
from polarlab.app.gui.viewer.cells import Cell
from polarlab.app.gui.viewer.controls.model_box import ModelBox
from polarlab.app.gui.viewer.controls.noise_box import NoiseBox
from polarlab.app.gui.viewer.legends import LegendStrip
from polarlab.app.gui.viewer.playback_bar import PlaybackBar
from polarlab.app.gui.viewer.source_bar import SourceBar
from polarlab.app.gui.viewer.sources import SourcePicker
from polarlab.app.gui.viewer.view_bar import ViewBar
from polarlab.app.gui.viewer.views import NO_FRAME, NO_MOSAIC, NO_POLARIZATION, is_steadied, method_name
from polarlab.app.gui.widgets.controls import action, choice_box, disable_because, plain_label
from polarlab.app.gui.widgets.layouts import stack
from polarlab.app.gui.workspaces.export.subjects import export_live
from polarlab.app.gui.workspaces.live.calibration import CalibrationButton
from polarlab.app.gui.workspaces.live.compare_bar import CompareBar
from polarlab.app.gui.workspaces.live.panels import Panels
from polarlab.app.gui.workspaces.live.record_bar import RecordBar
from polarlab.app.gui.workspaces.live.remembered import QUALITIES, RememberedLive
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
from polarlab.processing.images.items import layout_of

_READINGS_INTERVAL_MS = 100
_NOTHING_OPEN = "Nothing is open. Choose a camera at the top left, or drop frames, a recording or a folder here."
_METHOD_TIP = (
    "How the views are demosaiced. Auto takes the best method that keeps up at this zoom, and the export's on a "
    "paused or still frame. Quick is only a preview. Each picture says which one made it."
)
_STEADY_TIP = "Average frames where the scene is still, to calm the noise. Products and exports of this frame follow."


class LiveWorkspace(Workspace):
    title = "Live"
    manual_topic = "live-view.md"
    gestures = (
        ("Wheel", "Zoom about the pointer"),
        ("Drag", "Pan every view"),
        ("Drag the square", "Move the loupe"),
        ("Click", "Pin the probe"),
        ("Double-click", "Enlarge a tile, or go back"),
        ("Right-click", "Open the loupe here"),
        ("Drag the line", "Move the wipe"),
        ("Arrow keys", "Move the probe by a pixel"),
        ("Shift+arrow keys", "Move the loupe"),
        ("Ctrl+arrow keys", "Move the wipe"),
    )

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.state = LiveState()
        self.view = View()
        self._remembered = services.settings.section("live", RememberedLive)
        self._ticks = 0
        self._is_crowded = False
        self.sources = SourcePicker(services)
        self.snapshots = Snapshots(services, lambda: self.state.raw)
        self.method_box = choice_box(_METHOD_TIP, [(method_name(method), method) for method in QUALITIES])
        self.method_box.setCurrentIndex(self.method_box.findData(self._remembered.quality))
        self.model_box = ModelBox(services)
        self.noise_box = NoiseBox(services, self._remembered.noise)
        self.canvas = Canvas()
        self.legends = LegendStrip()
        self.compare_bar = CompareBar(services)
        self.record_bar = RecordBar(services)
        self.playback_bar = PlaybackBar(services.session)
        self.status = LiveStatus()
        services.status_bar.addPermanentWidget(self.status)
        self.calibration = CalibrationButton(services)
        services.status_bar.addPermanentWidget(self.calibration)
        self.panels = Panels(services, self._remembered.folded, self)
        self._loupe, self._probe = self.panels.loupe, self.panels.probe
        self._tools = [self._loupe.open_action, self.compare_bar.open_action]
        self.view_bar = ViewBar(services.settings, self.canvas, self._tools)
        self._fill_tool_bar()
        self._lay_out()
        self._fill_menus()

        self.canvas.view_changed.connect(self._request_view)
        self.canvas.hovered.connect(self._probe.follow)
        self.canvas.clicked.connect(self._probe.pin)
        self.canvas.loupe_moved.connect(self._loupe.move_to)
        self.canvas.tile_activated.connect(self._probe.undo_pin)
        self.canvas.tile_activated.connect(self.view_bar.enlarge_or_return)
        self.view_bar.changed.connect(self._request_view)
        self.compare_bar.changed.connect(self._request_view)
        self.compare_bar.save_requested.connect(self._save_comparison)
        self._loupe.open_action.toggled.connect(self._make_way_for_loupe)
        self.panels.view_changed.connect(self._request_view)
        self.method_box.activated.connect(self._choose_method)
        self.model_box.changed.connect(self._request_view)
        self.noise_box.changed.connect(self._choose_noise)
        self._loupe.pane.clicked.connect(lambda x, y: self._probe.pin(x, y, in_loupe=True))
        self.panels.camera.crop_requested.connect(self._crop_to_view)
        self.sources.opened.connect(self._show_phase)
        self.sources.opened.connect(self.canvas.setFocus)
        self.record_bar.changed.connect(self._show_phase)
        services.feed.arrived.connect(self._show_state)
        self._readings_timer = QTimer(self, interval=_READINGS_INTERVAL_MS)
        self._readings_timer.timeout.connect(self._show_some_readings)
        self._readings_timer.start()
        self._show_phase()

    def may_change_source(self) -> bool:
        """If not, the operator is told why."""
        if self.record_bar.recorder is not None:
            self.services.banner.show_error(RecordingUnderWayError())
        return self.record_bar.recorder is None

    @property
    def is_filled(self) -> bool:
        """Whether every view on screen has its picture; on a still frame, its final one."""
        state, view = self.state, self.view
        if state.frame is None or not view.tiles or state.histogram is None or state.probe is None:
            return False
        if not self.canvas.is_filled:
            return False
        has_loupe = state.loupe is not None or view.loupe is None or state.is_plain
        return has_loupe and (state.settled or state.phase in (Phase.STREAMING, Phase.PLAYING))

    def show_readings(self) -> None:
        self.status.show_readings(self.state)
        self.panels.show_readings(self.state)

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
        self._is_crowded = wanted
        self._show_panels()

    def losses_on_closing(self) -> list[str]:
        recorder = self.record_bar.recorder
        return ["The recording will end. What it has stored is kept."] if recorder and recorder.accepting else []

    def shut_down(self) -> None:
        self._readings_timer.stop()
        self.record_bar.shut_down()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide, QEvent.Type.DevicePixelRatioChange):
            self._request_view()
        return super().event(event)

    def _fill_tool_bar(self) -> None:
        tip = "Hold this frame and refine it, or go on"
        bar = SourceBar(self.services.session, self.sources, lambda folder: self.sources.browse(folder=folder), tip)
        self.source_bar = bar
        tip = "Save the raw frame on screen. The arrow adds products, and shows their size."
        self.snapshot_action = action(self, "&Snapshot", "Ctrl+S", tip, self._save_snapshot, icon="snapshot")
        self.snapshot_action.setAutoRepeat(False)
        tip = "Export this frame, a range or all, as numbers or pictures"
        self.export_action = action(self, "&Export…", "Ctrl+E", tip, self._export, icon="export")
        bar.insertActions(bar.middle, [self.snapshot_action, self.export_action])
        if isinstance(button := bar.widgetForAction(self.snapshot_action), QToolButton):
            button.setMenu(self.snapshots.menu)
            button.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
        for title, box in (("Method", self.method_box), ("Model", self.model_box), ("Noise", self.noise_box)):
            bar.addWidget(plain_label(f" {title}", "muted"))
            bar.addWidget(box)
            box.setMinimumWidth(70)
        self.steady_action = action(self, "S&teady", "S", _STEADY_TIP, self._request_view, checkable=True)
        bar.addAction(self.steady_action)
        bar.addSeparator()
        bar.addAction(self.services.devices_action)

    def _lay_out(self) -> None:
        above = self.view_bar, self.compare_bar, self.calibration.reason
        middle = stack(*above, self.canvas, self.legends, self.record_bar, self.playback_bar, grows=self.canvas)
        body = stack(self.panels.left, middle, self.panels.right, grows=middle, across=True)
        self.setLayout(stack(self.source_bar, body, grows=body))
        self._show_panels()
        self.setFocusProxy(self.canvas)

    def _fill_menus(self) -> None:
        snapshots, bar, recording = self.snapshots, self.source_bar, self.record_bar
        self.reopen_action = action(self, "&Reopen with another layout…", "", "Choose again", self.sources.reopen)
        self.review_action = action(self, "Play the &last recording", "Ctrl+L", "Open it here", self._review)
        panels = action(self, "Show or hide the &side panels", "", "Give the views the window", self._toggle_panels)
        self.menus = {
            "&File": [
                *(bar.open_action, bar.folder_action, self.reopen_action, self.review_action, None),
                *(self.export_action, self.compare_bar.save_action, self.snapshot_action, snapshots.menu.menuAction()),
                action(self, "Save snapshots &in…", "", "Choose a folder", lambda: snapshots.choose_folder(self)),
                action(self, "Show s&napshots", "", "Open their folder", snapshots.show_folder),
            ],
            "&View": [
                *(*self.view_bar.mode_actions.values(), None, *self.view_bar.zoom.actions, None),
                *(*self._tools, self.steady_action, None, *self.panels.view_actions, panels),
            ],
            "&Camera": [
                *(bar.pause_action, recording.record_action, recording.trigger_action, None),
                *(*self.panels.camera_actions, None, *self.playback_bar.step_actions),
            ],
        }

    def _request_view(self) -> None:
        frame, model, steady = self.state.frame, self.model_box.chosen, self.steady_action.isChecked()
        if not self.isVisible():
            self._loupe.is_awaited = False
            self.services.session.set_view(View(model=model))
            return
        display = replace(self.panels.display.settings, difference_top=self.compare_bar.difference_top)
        cells = self.compare_bar.lay_out(self.view_bar.grid if frame else ())
        loupe = self._loupe.request(frame, self.view_bar.colour)
        view = View(
            display=display, method=self._remembered.quality, model=model, noise=self.noise_box.noise, steady=steady
        )
        if frame is None:
            self.canvas.clear()
            self.legends.show_legends(())
        else:
            canvas, layout = self.canvas, layout_of(frame)
            canvas.is_plain = self.state.is_plain
            canvas.arrange(cells, frame.width, frame.height)
            region = canvas.viewport.visible_region()
            probe = self._loupe.pane.probe = self._probe.pixel_in(frame, region)
            canvas.show_markers(self._loupe.pane.region, probe)
            shown = [*canvas.places, *([Cell(loupe.product)] if loupe else [])]
            self.legends.show_legends(cell.legend(display, layout) for cell in shown)
            view = replace(view, tiles=canvas.requests(), region=region, compare=self.compare_bar.method)
            # These two have filters to design, for which the first picture should not wait.
            if canvas.tiles:
                side, in_loupe = canvas.side_under_probe(self._probe.side), self._probe.in_loupe and loupe is not None
                view = replace(view, loupe=loupe, probe=probe, probe_side=side, probe_in_loupe=in_loupe)
        self.view = view
        self._loupe.is_awaited = self.view.loupe is not None
        self.view_bar.zoom.show_zoom()
        self.services.session.set_view(self.view)

    def _show_state(self, state: LiveState, previous: LiveState) -> None:
        self.state = state
        was_blank = not self.canvas.tiles
        if state.tiles is not previous.tiles:
            self.canvas.show_tiles(state.tiles, is_steadied=is_steadied(state))
        self.panels.show_state(state, previous)
        self.record_bar.show_state(state, previous)
        self.playback_bar.show_state(state)
        if _geometry(state) != _geometry(previous):
            if state.frame:
                self.view_bar.set_layout(layout_of(state.frame))
                if self.canvas.viewport.frame.toSize() != QSize(state.frame.width, state.frame.height):
                    self.panels.place_markers(state.frame, is_showcase=bool(state.source and state.source.simulated))
            self._show_phase()
            self._request_view()
            return
        if was_blank and self.canvas.tiles:
            self._request_view()
        if _situation(state) != _situation(previous):
            self._show_phase()

    def _show_phase(self) -> None:
        state, frame = self.state, self.state.frame
        self.source_bar.show_state(state)
        no_mosaic = NO_MOSAIC if frame and not state.raw else None
        disable_because(self.export_action, None if frame else NO_FRAME)
        disable_because(self.snapshot_action, no_mosaic if frame else NO_FRAME)
        for control in (self.method_box, self.model_box, self.noise_box, self.compare_bar.open_action):
            disable_because(control, NO_POLARIZATION if state.is_plain else no_mosaic)
        disable_because(self.steady_action, no_mosaic)
        self.panels.suit_sensor(is_plain=state.is_plain)
        no_choice = "Nothing is open whose layout or depth you chose."
        busy = str(RecordingUnderWayError()) if self.record_bar.recorder else None
        disable_because(self.reopen_action, busy if self.sources.has_stated_layout else no_choice)
        disable_because(self.review_action, busy if self.record_bar.last_path else "Nothing has been recorded yet.")
        for control in (self.sources, self.source_bar.open_action, self.source_bar.folder_action):
            disable_because(control, busy)
        self.record_bar.setVisible(bool(busy) or (state.source is not None and state.phase is not Phase.STILL))
        name = self.sources.currentText()
        self.window().setWindowTitle(f"{name} – Polarlab" if name else "Polarlab")
        waiting = "Looking for the camera used last time…" if self.sources.is_searching else _NOTHING_OPEN
        self.canvas.show_notice("" if frame else waiting if state.phase is Phase.IDLE else f"Opening {name}…")
        self.view_bar.zoom.show_zoom()

    def _show_some_readings(self) -> None:
        """The two panels take turns, so that no tick holds up a frame for long."""
        self._ticks += 1
        self.panels.show_readings(self.state, self.panels.right if self._ticks % 2 else self.panels.left)
        if self._ticks % 4 == 0:
            self.status.show_readings(self.state)

    def _review(self) -> None:
        if path := self.record_bar.last_path:
            self.open_paths([path])

    def _export(self) -> None:
        export_live(self.state, self.view, self.sources.playlist, self.services, self)

    def _save_snapshot(self) -> None:
        if raw := self.state.raw:
            method = self.view.method if self.view.method in METHODS else None
            self.snapshots.save(raw, self.model_box.chosen, self.noise_box.noise, method)

    def _save_comparison(self) -> None:
        self.compare_bar.save(self.state, self.view, self.snapshots.folder)

    def _make_way_for_loupe(self, is_open: bool) -> None:
        if is_open and not self._remembered.panels_shown:
            self._toggle_panels()

    def _choose_method(self) -> None:
        self._remembered.quality = self.method_box.currentData()
        self._request_view()

    def _choose_noise(self, text: str) -> None:
        self._remembered.noise = text
        self._request_view()

    def _crop_to_view(self) -> None:
        if frame := self.state.raw:
            visible, (left, top) = self.canvas.viewport.visible_region(), frame.sensor_offset
            self.services.session.change_camera(region=visible._replace(x=visible.x + left, y=visible.y + top))

    def _toggle_panels(self) -> None:
        self._remembered.panels_shown = not self._remembered.panels_shown
        self._show_panels()

    def _show_panels(self) -> None:
        self.panels.left.setVisible(self._remembered.panels_shown)
        self.panels.right.setVisible(self._remembered.panels_shown and not self._is_crowded)


def _geometry(state: LiveState) -> object:
    """What the arrangement of the window depends on."""
    frame = state.frame
    return frame and (frame.width, frame.height, state.layout, frame.simulated, type(frame))


def _situation(state: LiveState) -> object:
    return state.phase, state.source, state.playback and state.playback.count
