"""The Measure workspace: regions on the live picture, their numbers, and the experiments built on them."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtWidgets import QApplication, QScrollArea, QSplitter, QTabWidget, QWidget

from polarlab.app.gui.base.workspace import Services, Workspace
from polarlab.app.gui.viewer.legends import LegendStrip
from polarlab.app.gui.viewer.playback_bar import PlaybackBar
from polarlab.app.gui.viewer.source_bar import SourceBar
from polarlab.app.gui.viewer.sources import SourcePicker
from polarlab.app.gui.widgets.controls import action, choice_box, disable_because, explain, paragraph, say
from polarlab.app.gui.widgets.layouts import SidePanel, column, stack
from polarlab.app.gui.workspaces.measure.birefringence import BirefringenceControls
from polarlab.app.gui.workspaces.measure.canvas import MeasureCanvas
from polarlab.app.gui.workspaces.measure.log_switch import LogSwitch
from polarlab.app.gui.workspaces.measure.overlay import NO_REGIONS, RegionOverlay
from polarlab.app.gui.workspaces.measure.picture_bar import PictureBar
from polarlab.app.gui.workspaces.measure.plots import Plots
from polarlab.app.gui.workspaces.measure.reference import ReferenceControls
from polarlab.app.gui.workspaces.measure.regions import LOCKED, RegionControls
from polarlab.app.gui.workspaces.measure.remembered import RememberedMeasure
from polarlab.app.gui.workspaces.measure.rotation import RotationControls
from polarlab.app.gui.workspaces.measure.table import RegionTable
from polarlab.app.workflows.live.state import LiveState, Phase
from polarlab.app.workflows.measuring.live import FieldOfView, MeasureAnswer, MeasureRequest
from polarlab.app.workflows.measuring.pictures import MAPS, Framing
from polarlab.app.workflows.measuring.worker import MeasureWorker
from polarlab.processing.experiments.table import as_tabbed_text
from polarlab.processing.images.items import layout_of

_NO_SOURCE = "Nothing is open. Choose a camera at the top left, or drop a frame or a recording here."
_NO_READINGS = "Drag on the picture to draw a region. Its numbers appear here."
_ELSEWHERE = " Regions that were drawn on another source, size or crop come back with it."
_UNCHECKED = "These regions are from the last time. Check that they lie on the sample, and select one."
_NOT_LOGGED = (
    "The log gets no rows, since its regions or its reference belong to another source or crop. Go back, or stop it."
)
_LOST = "The camera is not answering. These numbers are of its last frame."


class MeasureWorkspace(Workspace):
    title = "Measure"
    manual_topic = "measuring.md#measure-regions"
    gestures = (
        ("Drag", "Draw, move or resize a region"),
        ("Wheel", "Zoom about the pointer"),
        ("Right-drag", "Pan"),
        ("Arrow keys", "Move the region"),
        ("Shift+arrow keys", "Resize the region"),
        ("Ctrl+arrow keys", "Move by one sensor pixel"),
    )
    _answered = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.answer: MeasureAnswer | None = None
        self._request: MeasureRequest | None = None
        self._picker: SourcePicker | None = None
        self._may_change_source: Callable[[], bool] = lambda: True
        self._remembered = services.settings.section("measure", RememberedMeasure)
        self._field: FieldOfView | None = None
        self._unchecked = {each.drawn_on for each in self._remembered.regions}
        self._worker = MeasureWorker(self._answered.emit)
        self.overlay = RegionOverlay()
        self.canvas = MeasureCanvas(self.overlay)
        self.legends, self.table, self.plots = LegendStrip(), RegionTable(), Plots()
        self.picture_bar, self.playback_bar = PictureBar(self.canvas), PlaybackBar(services.session)
        self.regions = RegionControls(services, self.overlay, self)
        self.rotation, self.birefringence = RotationControls(services), BirefringenceControls(services)
        self.log = LogSwitch(services, self._worker, self)
        self._lay_out()
        self._fill_menus()
        self.setFocusProxy(self.canvas)
        self._show_answer()

        self._answered.connect(self._show_answer, Qt.ConnectionType.QueuedConnection)
        self.picture_bar.show_box.currentIndexChanged.connect(self._follow_picture)
        self.experiments.currentChanged.connect(self._follow_experiment)
        for controls in (self.rotation, self.birefringence):
            controls.referenced.connect(lambda controls=controls: self.plots.choose_quantity(controls.plotted))
            controls.referenced.connect(lambda controls=controls: self._choose_experiment(controls))
        for signal in (
            *(self.picture_bar.changed, self.canvas.view_changed, self.overlay.edited, self.log.switched),
            *(self.rotation.changed, self.birefringence.changed, self.experiments.currentChanged),
            self.regions.average_box.valueChanged,
        ):
            signal.connect(self._ask)
        self.log.switched.connect(self._show_answer)
        self.overlay.chosen.connect(self._show_selection)
        self.table.picked.connect(self.overlay.select)
        services.feed.arrived.connect(self._offer_frame)
        self._offer_frame(services.feed.state, LiveState())

    @property
    def is_filled(self) -> bool:
        """Whether what was last asked for is on screen, or has failed with a message."""
        return self.answer is not None and self.answer.request is self._request

    def share_sources(self, picker: SourcePicker, may_change_source: Callable[[], bool]) -> None:
        """Offer the Live workspace's sources here too."""

        def follow() -> None:
            self.source_box.setCurrentIndex(picker.currentIndex())

        def choose(index: int) -> None:
            if may_change_source():
                picker.activated.emit(index)
            follow()

        self._picker, self._may_change_source = picker, may_change_source
        self.source_box.setModel(picker.model())
        self.source_box.view().setMinimumWidth(picker.view().minimumWidth())
        self.source_box.activated.connect(choose)
        picker.currentIndexChanged.connect(follow)
        follow()

    def open_paths(self, paths: Sequence[Path]) -> bool:
        if not self.isVisible() or self._picker is None:
            return False
        if self._may_change_source():
            self._picker.open_paths(paths)
        return True

    def make_room(self, wanted: bool) -> None:
        self._panel.setVisible(not wanted)

    def losses_on_closing(self) -> list[str]:
        losses = ["The measurement log will end. Its rows are kept."] if self._worker.log else []
        return [*losses, *self.rotation.losses(), *self.birefringence.losses()]

    def shut_down(self) -> None:
        self._keep_regions()
        self._remembered.is_birefringence = self.experiments.currentWidget() is self.birefringence
        self._worker.close()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide, QEvent.Type.DevicePixelRatioChange):
            self._ask()
            self._show_source(self.services.feed.state)
        if event.type() == QEvent.Type.Show:
            # The source may have changed since these numbers were last seen.
            self._show_answer()
        return super().event(event)

    def _lay_out(self) -> None:
        self.source_box = choice_box("The camera or files to measure. The Live workspace shows the same.")
        bar = self.source_bar = SourceBar(self.services.session, self.source_box, self._browse, "Hold it, or go on")
        bar.insertAction(bar.middle, self.log.action)
        bar.addAction(self.services.devices_action)

        self.experiments = QTabWidget(usesScrollButtons=False)
        self.experiments.addTab(self.rotation, "Optical rotation")
        self.experiments.addTab(self.birefringence, "Birefringence")
        self.experiments.setCurrentIndex(int(self._remembered.is_birefringence))
        explain(self.experiments.tabBar(), "Only this experiment's reference is applied. The other's is kept.")
        self._panel = SidePanel(300, self._remembered.folded)
        self._panel.add_section("Regions", self.regions)
        self._panel.add_section("Experiment", self.experiments)

        self.status, self.caution, self.key_label = paragraph("muted"), paragraph("warning"), paragraph("muted")
        self.key_label.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        explain(self.legends, "Intensities have the sensor's white at 1. Angles run counter-clockwise from the right.")
        words = column(self.status, self.caution)
        words.setContentsMargins(8, 8, 8, 4)
        notes = QScrollArea(widgetResizable=True, alignment=Qt.AlignmentFlag.AlignTop)
        notes.setWidget(_pane(words, filler := QWidget(), grows=filler))
        notes.setMinimumHeight(40)
        beside = _pane(notes, self.legends, self.key_label, self.plots, grows=notes)
        beside.setFixedWidth(350)
        picture = _pane(self.picture_bar, self.canvas, self.playback_bar, grows=self.canvas)
        middle = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=3)
        middle.addWidget(_pane(picture, beside, grows=picture, across=True))
        middle.addWidget(self.table)
        middle.setStretchFactor(0, 1)
        body = stack(middle, self._panel, grows=middle, across=True)
        self.setLayout(stack(bar, body, grows=body))

    def _fill_menus(self) -> None:
        bar, regions = self.source_bar, self.regions
        self.copy_action = action(self, "&Copy the table", "Ctrl+C", "Copy it for a spreadsheet", self._copy)
        self.menus = {
            "&File": [bar.open_action, bar.folder_action, None, self.log.action, self.copy_action],
            "&Regions": [regions.undo_action, None, regions.add_action, regions.delete_action, regions.clear_action],
            "&View": [*self.picture_bar.zoom.actions],
            "&Camera": [bar.pause_action, *self.playback_bar.step_actions],
        }

    def _browse(self, folder: bool) -> None:
        if self._picker and self._may_change_source():
            self._picker.browse(folder=folder)

    def _copy(self) -> None:
        if self.answer and self.answer.result:
            QApplication.clipboard().setText(as_tabbed_text(self.answer.result, self.answer.origin))

    @property
    def _chosen(self) -> ReferenceControls:
        return self.rotation if self.experiments.currentWidget() is self.rotation else self.birefringence

    def _choose_experiment(self, controls: QWidget) -> None:
        if not self._worker.log:
            self.experiments.setCurrentWidget(controls)

    def _follow_picture(self) -> None:
        if self.picture_bar.shown in MAPS:
            self._choose_experiment(self.birefringence)

    def _follow_experiment(self) -> None:
        if self._chosen is not self.birefringence and self.picture_bar.shown in MAPS:
            self.picture_bar.show_box.setCurrentText(Framing.show)

    def _offer_frame(self, state: LiveState, previous: LiveState) -> None:
        field = FieldOfView.shown_in(state, self._field)
        is_changed = field != self._field or state.phase is not previous.phase
        if field and field != self._field:
            self._keep_regions()
            self._field = field
            if self._remembered.claim_unnamed(field):
                self._unchecked.add(field)
            self.overlay.start_with(self._remembered.regions_on(field), self._remembered.pixel_size_on(field))
            self.regions.offer(self._remembered.latest_like(field))
            self.rotation.show_source(field)
            self.birefringence.show_source(field)
            self._ask()
        self._worker.offer(state, self.services.session.calibration_choice)
        if self.isVisible():
            self._show_source(state)
            if is_changed:
                self._show_answer()

    def _keep_regions(self) -> None:
        if self._field:
            self._remembered.keep_regions(self._field, self.overlay.shapes, self.overlay.pixel_size_um)

    def _show_source(self, state: LiveState) -> None:
        self.source_bar.show_state(state)
        self.playback_bar.show_state(state)

    def _ask(self) -> None:
        bar, canvas = self.picture_bar, self.canvas
        bar.zoom.show_zoom()
        self._request = None
        if self.isVisible() or self._worker.log:
            framing = Framing(
                show=bar.shown,
                colour=bar.colour_box.currentData(),
                polarizer_deg=bar.angle_box.value(),
                has_strokes=bar.strokes_box.isChecked(),
                visible=None if canvas.viewport.is_fitted else canvas.viewport.visible_region(),
                side_px=canvas.picture_side_px,
            )
            overlay, averaged_frames = self.overlay, round(self.regions.average_box.value())
            self._request = MeasureRequest(
                overlay.shapes, self._field, self._chosen.experiment, averaged_frames, framing, overlay.pixel_size_um
            )
        self._worker.ask(self._request)

    def _show_answer(self) -> None:
        self.answer, errors = self._worker.take()
        if self.answer and not (self.answer.request.drawn_on == self.answer.field_of_view == self._field):
            self.answer = None
        for error in errors:
            self.services.banner.show_error(error)
        answer, is_logging = self.answer, self._worker.log is not None
        picture, result = (answer.picture, answer.result) if answer else (None, None)
        self.overlay.is_locked = self.rotation.is_logging = self.birefringence.is_logging = is_logging
        waiting = _NO_SOURCE if self.services.feed.state.phase is Phase.IDLE else "Waiting for a frame…"
        self.canvas.show_picture(picture, " ".join(answer.cautions) if answer else waiting)
        self.picture_bar.zoom.show_zoom()
        self.picture_bar.offer_colours(layout_of(answer.frame).colours if answer and answer.frame else 3)
        self.legends.show_legends([picture.panel.legend] if picture and picture.panel.legend else [])
        self.plots.show_answer(answer)
        has_others = any(each.drawn_on != self._field for each in self._remembered.regions)
        self.table.show_result(result, _NO_READINGS + _ELSEWHERE * has_others if picture else "")
        self.regions.refresh()
        self.rotation.show_answer(answer)
        self.birefringence.show_answer(answer)
        self._offer_selected()
        no_regions = None if self.overlay.shapes else NO_REGIONS
        self.log.refresh(self.canvas.notice or no_regions)
        disable_because(self.copy_action, self.canvas.notice or no_regions)
        disable_because(self.experiments.tabBar(), LOCKED if is_logging else None)
        say(self.key_label, picture.key if picture else "")
        say(self.status, answer.statement if answer else "")
        self._show_cautions()
        if self._request and not (is_logging or self.isVisible()):
            self._ask()

    def _show_cautions(self) -> None:
        own = {
            _LOST: self.services.feed.state.phase is Phase.RECONNECTING,
            _UNCHECKED: self._field in self._unchecked,
            _NOT_LOGGED: bool((log := self._worker.log) and self._request and not log.accepts(self._request)),
        }
        cautions = [*(text for text, applies in own.items() if applies), *self.answer.cautions] if self.answer else []
        say(self.caution, "\n".join(cautions))

    def _show_selection(self) -> None:
        index = self.overlay.selected
        if self._field and (index is not None or not self.overlay.shapes):
            self._unchecked.discard(self._field)
            self._show_cautions()
        self.table.mark(index)
        self.plots.select(index)
        self._offer_selected()

    def _offer_selected(self) -> None:
        index, readings = self.overlay.selected, self.answer.readings if self.answer else []
        for controls in (self.rotation, self.birefringence):
            controls.show_selected(readings[index] if index is not None and index < len(readings) else None)


def _pane(*parts: QWidget, grows: QWidget, across: bool = False) -> QWidget:
    pane = QWidget()
    pane.setLayout(stack(*parts, grows=grows, across=across))
    return pane
