"""The Live workspace: it gathers what its parts want on screen, and hands them what the session made."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field
from PySide6.QtCore import QEvent, QSize, Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton, QHBoxLayout, QToolBar, QVBoxLayout, QWidget

from polarlab.app.gui import theme
from polarlab.app.gui.export.subjects import export_live
from polarlab.app.gui.live.calibration import CalibrationButton
from polarlab.app.gui.live.camera import CameraSection
from polarlab.app.gui.live.canvas import Canvas
from polarlab.app.gui.live.detail import DetailSection
from polarlab.app.gui.live.display import DisplaySection
from polarlab.app.gui.live.focus import FocusSection
from polarlab.app.gui.live.histogram import HistogramSection
from polarlab.app.gui.live.legends import LegendStrip
from polarlab.app.gui.live.model_box import ModelBox
from polarlab.app.gui.live.noise_box import NoiseBox, RememberedNoise
from polarlab.app.gui.live.playback_bar import PlaybackBar
from polarlab.app.gui.live.probe import ProbeSection
from polarlab.app.gui.live.record_bar import RecordBar
from polarlab.app.gui.live.section import Section
from polarlab.app.gui.live.snapshots import Snapshots
from polarlab.app.gui.live.sources import SourcePicker
from polarlab.app.gui.live.status import LiveStatus
from polarlab.app.gui.live.view_bar import ViewBar
from polarlab.app.gui.live.views import NO_FRAME, NO_MOSAIC, NO_POLARIZATION, method_name
from polarlab.app.gui.settings import Remembered, one_of
from polarlab.app.gui.widgets import SidePanel, action, choice_box, disable_because, explain, plain_label, spacer
from polarlab.app.gui.workspace import Services, Workspace
from polarlab.app.workflows.live import (
    DETAIL_SIDE,
    QUICK,
    ImageFrame,
    LiveState,
    Phase,
    RecordingUnderWayError,
    Shown,
    View,
)
from polarlab.processing.demosaic import METHODS
from polarlab.processing.files.dataset import is_dataset
from polarlab.processing.files.export_reading import is_export
from polarlab.processing.files.plan import MANIFEST_NAME
from polarlab.processing.frames import RawFrame
from polarlab.processing.layout import MONO

LEFT_SECTIONS: tuple[type[Section], ...] = (CameraSection, HistogramSection, DisplaySection)
RIGHT_SECTIONS: tuple[type[Section], ...] = (DetailSection, FocusSection, ProbeSection)

_READINGS_INTERVAL_MS = 100
_SHOWCASE_DETAIL = (0.66, 0.20)
_SHOWCASE_PROBE = (0.56, 0.88)
_Kind = TypeVar("_Kind", bound=Section)


class _Remembered(Remembered):
    method: Annotated[str, AfterValidator(one_of((QUICK, *METHODS)))] = QUICK
    noise: RememberedNoise = "auto"
    folded: set[str] = Field(default_factory=set)
    panels_shown: bool = True


class LiveWorkspace(Workspace):
    title = "Live"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.state = LiveState()
        self.view = View()
        self._remembered = services.settings.section("live", _Remembered)
        self._ticks = 0
        self._is_crowded = False
        self._frames: dict[type[Section], QWidget] = {}
        self.sources = SourcePicker(services)
        self.snapshots = Snapshots(services)
        self.model_box = ModelBox(services)
        self.noise_box = NoiseBox(services, self._remembered.noise)
        self.canvas = Canvas()
        self.legends = LegendStrip()
        self.view_bar = ViewBar(services.settings, self.canvas)
        self.record_bar = RecordBar(services)
        self.playback_bar = PlaybackBar(services.session)
        self.status = LiveStatus()
        services.status_bar.addPermanentWidget(self.status)
        self.calibration = CalibrationButton(services)
        services.status_bar.addPermanentWidget(self.calibration)
        self._sections: list[Section] = []
        self._panels = (self._panel(252, LEFT_SECTIONS), self._panel(DETAIL_SIDE + 26, RIGHT_SECTIONS))
        self._detail, self._probe = self.section(DetailSection), self.section(ProbeSection)
        self._display = self.section(DisplaySection)
        self._lay_out(self._tool_bar())
        self._fill_menus()

        self.canvas.view_changed.connect(self._request_view)
        self.canvas.hovered.connect(self._probe.follow)
        self.canvas.clicked.connect(self._probe.pin)
        self.canvas.detail_moved.connect(self._detail.move_to)
        self.canvas.tile_activated.connect(self._probe.undo_pin)
        self.canvas.tile_activated.connect(self.view_bar.enlarge_or_return)
        self.view_bar.changed.connect(self._request_view)
        self.model_box.changed.connect(self._request_view)
        self.noise_box.changed.connect(self._choose_noise)
        self._detail.pane.clicked.connect(self._probe.pin)
        self.section(CameraSection).crop_requested.connect(self._crop_to_view)
        self.sources.opened.connect(self._show_phase)
        self.sources.opened.connect(self.canvas.setFocus)
        self.record_bar.changed.connect(self._show_phase)
        services.feed.arrived.connect(self._show_state)
        self._readings_timer = QTimer(self, interval=_READINGS_INTERVAL_MS)
        self._readings_timer.timeout.connect(self._show_some_readings)
        self._readings_timer.start()
        self._follow_buttons()
        self._show_phase()

    def section(self, kind: type[_Kind]) -> _Kind:
        return next(section for section in self._sections if isinstance(section, kind))

    @property
    def shown(self) -> Shown | None:
        """The input and the item on screen, unless the picture is a camera's."""
        return self.state.shown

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
        if any(request.product not in self.canvas.tiles for request in view.tiles):
            return False
        has_detail = state.detail is not None or view.detail is None or not state.frame.layout.is_polarized
        return has_detail and (state.settled or state.phase in (Phase.STREAMING, Phase.PLAYING))

    def show_readings(self) -> None:
        self.status.show_readings(self.state)
        for section in self._sections:
            section.show_readings(self.state)

    def open_paths(self, paths: Sequence[Path]) -> bool:
        if len(paths) == 1 and (paths[0].name == MANIFEST_NAME or is_dataset(paths[0])):
            return False
        if len(paths) == 1 and paths[0].suffix.lower() == ".npz" and not is_export(paths[0]):
            self.model_box.choose(paths[0])
        elif self.may_change_source():
            self.sources.open_paths(paths)
        return True

    def make_room(self, wanted: bool) -> None:
        self._is_crowded = wanted
        self._show_panels(self._remembered.panels_shown)

    def shut_down(self) -> None:
        self._readings_timer.stop()
        self.record_bar.shut_down()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide, QEvent.Type.DevicePixelRatioChange):
            self._request_view()
        return super().event(event)

    def _panel(self, width_px: int, kinds: Sequence[type[Section]]) -> SidePanel:
        panel = SidePanel(width_px, self._remembered.folded)
        for kind in kinds:
            section = kind(self.services)
            self._frames[kind] = panel.add_section(section.title, section)
            section.view_changed.connect(self._request_view)
            self._sections.append(section)
        return panel

    def _tool_bar(self) -> QToolBar:
        bar = QToolBar(iconSize=QSize(16, 16), toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        bar.addWidget(self.sources)
        bar.addSeparator()
        tip = "Open raw PNG or TIFF mosaics. Several play as a sequence."
        self.open_action = action(bar, "&Open…", "Ctrl+O", tip, lambda: self.sources.browse(folder=False), icon="open")
        tip = "Hold this frame and put all of it through the detail pane's method, or go on"
        self.pause_action = action(bar, "Pause", "Space", tip, self._toggle_pause, icon="pause")
        tip = "Save the raw frame on screen, and its products by the best method"
        self.snapshot_action = action(bar, "&Snapshot", "Ctrl+S", tip, self._save_snapshot, icon="snapshot")
        tip = "Export this frame, a range or all, as numbers or pictures"
        self.export_action = action(self, "&Export…", "Ctrl+E", tip, self._export)
        self.snapshot_action.setAutoRepeat(False)
        self.pause_action.setAutoRepeat(False)
        bar.addWidget(spacer())
        badge = plain_label("SIMULATED", "badge")
        explain(badge, "These frames are computed, not measured. Snapshots of them say so too.")
        self.simulated_badge = bar.addWidget(badge)
        bar.addWidget(spacer())
        bar.addWidget(plain_label("Method ", "muted"))
        self.method_box = choice_box(
            "How the views are demosaiced. Quick keeps up with the camera, and gives way to the detail pane's "
            "method on a paused or still frame. The others work on the whole frame, as often as they can.",
            [(method_name(method), method) for method in (QUICK, *METHODS)],
        )
        self.method_box.setCurrentIndex(self.method_box.findData(self._remembered.method))
        self.method_box.activated.connect(self._choose_method)
        bar.addWidget(self.method_box)
        bar.addWidget(plain_label(" Model ", "muted"))
        bar.addWidget(self.model_box)
        bar.addWidget(plain_label(" Noise ", "muted"))
        bar.addWidget(self.noise_box)
        for choice in (self.model_box, self.noise_box):
            choice.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        bar.addSeparator()
        bar.addAction(self.services.devices_action)
        # A list that kept the focus would take the next shortcut for a search of its entries.
        for box in (self.method_box, self.view_bar.product_box, self.view_bar.colour_box, self._detail.product_box):
            box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        return bar

    def _lay_out(self, tool_bar: QToolBar) -> None:
        middle = QVBoxLayout()
        middle.addWidget(self.view_bar)
        middle.addWidget(self.calibration.reason)
        middle.addWidget(self.canvas, 1)
        middle.addWidget(self.legends)
        middle.addWidget(self.record_bar)
        middle.addWidget(self.playback_bar)
        body = QHBoxLayout()
        body.setSpacing(1)
        middle.setSpacing(0)
        body.addWidget(self._panels[0])
        body.addLayout(middle, 1)
        body.addWidget(self._panels[1])
        whole = QVBoxLayout(self)
        whole.setContentsMargins(0, 0, 0, 0)
        whole.setSpacing(0)
        whole.addWidget(tool_bar)
        whole.addLayout(body, 1)
        self._show_panels(self._remembered.panels_shown)
        self.setFocusProxy(self.canvas)

    def _fill_menus(self) -> None:
        def pressing(text: str, keys: str, button: QAbstractButton) -> QAction:
            return action(self, text, keys, text.replace("&", ""), button.click)

        sources, snapshots, camera = self.sources, self.snapshots, self.section(CameraSection)
        self.reopen_action = action(self, "&Reopen with another layout…", "", "Choose again", sources.reopen)
        tip = "Play its frames"
        self.folder_action = action(self, "Open a &folder…", "Ctrl+Shift+O", tip, lambda: sources.browse(folder=True))
        self.review_action = action(self, "Play the &last recording", "Ctrl+L", "Open it here", self._review)
        balance = pressing("Auto &white balance", "W", self._display.balance_button)
        expose = pressing("Auto &exposure", "E", camera.auto_button)
        features = pressing("All &features…", "Ctrl+F", camera.features_button)
        self._followers = {
            balance: self._display.balance_button,
            expose: camera.auto_button,
            features: camera.features_button,
        }
        self.menus = {
            "&File": [
                self.open_action,
                self.folder_action,
                self.reopen_action,
                self.review_action,
                None,
                self.export_action,
                self.snapshot_action,
                action(self, "Save snapshots &in…", "", "Choose a folder", lambda: snapshots.choose_folder(self)),
                action(self, "Show s&napshots", "", "Open their folder", snapshots.show_folder),
            ],
            "&Camera": [
                self.pause_action,
                self.record_bar.record_action,
                self.record_bar.trigger_action,
                expose,
                features,
            ],
            "&View": [
                *self.view_bar.mode_actions.values(),
                None,
                *self.view_bar.zoom_actions,
                None,
                balance,
                pressing("Show or hide the &marks", "M", self._display.marks_box),
                pressing("&Pin or free the probe", "P", self._probe.pinned_box),
                action(self, "&Copy the probe's values", "Ctrl+C", "Copy them for a spreadsheet", self._probe.copy),
                action(
                    self, "Show or hide the &side panels", "F9", "Give the views the whole window", self._toggle_panels
                ),
            ],
        }

    def _request_view(self) -> None:
        frame, display, model = self.state.frame, self._display.settings, self.model_box.chosen
        if not self.isVisible():
            self.services.session.set_view(View(model=model))
            return
        detail = self._detail.request(frame, self.view_bar.colour)
        if frame is None:
            self.canvas.clear()
            self.legends.describe((), display, MONO)
            self.view = View(display=display, method=self._remembered.method, model=model)
        else:
            self.canvas.is_plain = not frame.layout.is_polarized
            self.canvas.arrange(self.view_bar.grid, frame.width, frame.height)
            probe = self._detail.pane.probe = self._probe.pixel_in(frame)
            self.canvas.show_markers(self._detail.pane.region, probe)
            self.legends.describe(
                (*self.canvas.tile_rects, *([detail.product] if detail else [])), display, frame.layout
            )
            region = self.canvas.viewport.visible_region()
            self.view = View(self.canvas.requests(), region, display, self._remembered.method, detail, probe, model)
        self.view = replace(self.view, detail_method=self._detail.method, noise=self.noise_box.noise)
        self.view_bar.show_zoom()
        self.services.session.set_view(self.view)

    def _show_state(self, state: LiveState, previous: LiveState) -> None:
        self.state = state
        if state.tiles is not previous.tiles:
            self.canvas.show_tiles(state.tiles)
        for section in self._sections:
            section.show_state(state, previous)
        self.record_bar.show_state(state)
        self.playback_bar.show_state(state)
        self._follow_buttons()
        if (geometry := _geometry(state)) != _geometry(previous):
            if state.frame:
                self.view_bar.set_layout(state.frame.layout)
                if self.canvas.viewport.frame.toSize() != QSize(state.frame.width, state.frame.height):
                    self._place_markers(state.frame)
            self._request_view()
        if geometry != _geometry(previous) or _situation(state) != _situation(previous):
            self._show_phase()

    def _place_markers(self, frame: RawFrame) -> None:
        """Start in the middle; but the middle of the simulated scene is bare wall, so there start on the exhibits."""
        is_showcase = self.state.source is not None and self.state.source.simulated
        for section, (across, down) in ((self._detail, _SHOWCASE_DETAIL), (self._probe, _SHOWCASE_PROBE)):
            section.start_at((round(across * frame.width), round(down * frame.height)) if is_showcase else None)

    def _show_phase(self) -> None:
        state, frame = self.state, self.state.frame
        can_play = state.playback is not None and state.playback.count > 1
        is_paused = state.phase is Phase.PAUSED or (can_play and state.phase is Phase.STILL)
        self.pause_action.setText(("Play" if can_play else "Resume") if is_paused else "Pause")
        self.pause_action.setIcon(theme.icon("play" if is_paused else "pause"))
        is_live = is_paused or state.phase in (Phase.STREAMING, Phase.PLAYING)
        disable_because(self.pause_action, None if is_live else "No camera or sequence is running.")
        no_mosaic = NO_MOSAIC if isinstance(frame, ImageFrame) else None
        disable_because(self.export_action, None if frame else NO_FRAME)
        disable_because(self.snapshot_action, no_mosaic if frame else NO_FRAME)
        is_plain = frame is not None and not frame.layout.is_polarized
        for box in (self.method_box, self.model_box, self.noise_box):
            disable_because(box, NO_POLARIZATION if is_plain else no_mosaic)
        self._frames[DetailSection].setVisible(not is_plain)
        self._frames[FocusSection].setVisible(is_plain)
        no_choice = "Nothing is open whose layout or depth you chose."
        busy = str(RecordingUnderWayError()) if self.record_bar.recorder else None
        disable_because(self.reopen_action, busy if self.sources.has_stated_layout else no_choice)
        disable_because(self.review_action, busy if self.record_bar.last_path else "Nothing has been recorded yet.")
        for control in (self.sources, self.open_action, self.folder_action):
            disable_because(control, busy)
        self.record_bar.setVisible(bool(busy) or (state.source is not None and state.phase is not Phase.STILL))
        is_simulated = bool(frame.simulated if frame else state.source and state.source.simulated)
        self.simulated_badge.setVisible(is_simulated)
        name = self.sources.currentText()
        self.window().setWindowTitle(f"{name} – Polarlab" if name else "Polarlab")
        waiting = "Nothing is open. Choose a source, or drop raw PNG or TIFF mosaics here."
        if self.sources.is_searching:
            waiting = "Looking for the camera used last time…"
        self.canvas.show_notice("" if frame else waiting if state.phase is Phase.IDLE else f"Opening {name}…")

    def _show_some_readings(self) -> None:
        """The two panels take turns, so that no tick holds up a frame for long."""
        self._ticks += 1
        for section in self._sections:
            if section.isVisible() and self._panels[self._ticks % 2].isAncestorOf(section):
                section.show_readings(self.state)
        if self._ticks % 4 == 0:
            self.status.show_readings(self.state)

    def _follow_buttons(self) -> None:
        for entry, button in self._followers.items():
            entry.setEnabled(button.isEnabled())
            entry.setToolTip(button.toolTip())

    def _toggle_pause(self) -> None:
        if self.state.phase in (Phase.PAUSED, Phase.STILL):
            self.services.session.resume()
        else:
            self.services.session.pause()

    def _review(self) -> None:
        if path := self.record_bar.last_path:
            self.open_paths([path])

    def _export(self) -> None:
        export_live(self.state, self.sources.playlist, self.services, self)

    def _save_snapshot(self) -> None:
        if self.state.frame:
            self.snapshots.save(self.state.frame, self.model_box.chosen, self.noise_box.noise)

    def _choose_method(self) -> None:
        self._remembered.method = self.method_box.currentData()
        self._request_view()

    def _choose_noise(self, text: str) -> None:
        self._remembered.noise = text
        self._request_view()

    def _crop_to_view(self) -> None:
        if frame := self.state.frame:
            visible, (left, top) = self.canvas.viewport.visible_region(), frame.sensor_offset
            self.services.session.change_camera(region=visible._replace(x=visible.x + left, y=visible.y + top))

    def _toggle_panels(self) -> None:
        self._show_panels(not self._remembered.panels_shown)

    def _show_panels(self, shown: bool) -> None:
        self._remembered.panels_shown = shown
        self._panels[0].setVisible(shown)
        self._panels[1].setVisible(shown and not self._is_crowded)


def _geometry(state: LiveState) -> object:
    """What the arrangement of the window depends on."""
    frame = state.frame
    return frame and (frame.width, frame.height, frame.layout, frame.simulated, type(frame))


def _situation(state: LiveState) -> object:
    return state.phase, state.source, state.playback and state.playback.count
