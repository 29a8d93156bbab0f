"""The Measure workspace: regions on the live picture, their numbers, and the experiments built on them."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtWidgets import QSplitter, QTabWidget

from polarlab.app.gui.base.workspace import Services, Workspace
from polarlab.app.gui.viewer.controls.camera import CameraSection
from polarlab.app.gui.viewer.controls.histogram import HistogramSection
from polarlab.app.gui.viewer.source_bar import SourceBar
from polarlab.app.gui.viewer.sources import SourcePicker
from polarlab.app.gui.viewer.state import ViewChoice
from polarlab.app.gui.viewer.viewer import Viewer
from polarlab.app.gui.viewer.views import Mode
from polarlab.app.gui.widgets.controls import action, choice_box, disable_because, explain
from polarlab.app.gui.widgets.folding import flanked
from polarlab.app.gui.widgets.layouts import SidePanel, stack
from polarlab.app.gui.workspaces.measure.birefringence import BirefringenceControls
from polarlab.app.gui.workspaces.measure.course_switch import CourseSwitch
from polarlab.app.gui.workspaces.measure.instrument import InstrumentControls
from polarlab.app.gui.workspaces.measure.log_switch import LogSwitch
from polarlab.app.gui.workspaces.measure.overlay import NO_REGIONS, RegionOverlay
from polarlab.app.gui.workspaces.measure.reference import ReferenceControls
from polarlab.app.gui.workspaces.measure.regions import LOCKED, RegionControls
from polarlab.app.gui.workspaces.measure.remembered import RememberedMeasure
from polarlab.app.gui.workspaces.measure.rotation import RotationControls
from polarlab.app.workflows.live.state import LiveState, Phase
from polarlab.app.workflows.measuring.course import CoursePlan
from polarlab.app.workflows.measuring.live import FieldOfView, MeasureAnswer, MeasureRequest
from polarlab.app.workflows.measuring.worker import MeasureWorker
from polarlab.processing.experiments.table import calibration_of
from polarlab.processing.measuring import RegionSet

_PANEL_PX = 300
_NO_SOURCE = "Nothing is open. Choose a camera at the top left, or drop a frame or a recording here."
_WAITING = "Waiting for a frame…"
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
        ("Right-click", "Copy or save the picture, the plot or the table"),
        ("Drag on the time plot", "Go to that frame"),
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
        self.viewer = Viewer(services, "measure_view", ViewChoice(mode=Mode.SINGLE, product="s0"), has_probe=False)
        self._viewers = [self.viewer]
        self.overlay = RegionOverlay()
        self.viewer.add_overlay(self.overlay)
        self.regions = RegionControls(services, self.overlay, self)
        self.rotation, self.birefringence = RotationControls(services), BirefringenceControls(services)
        self.log, self.courses = LogSwitch(services, self._worker, self), CourseSwitch(services, self)
        self.instrument = InstrumentControls(services, self.courses)
        self.table, self.plots = self.instrument.table, self.instrument.plots
        self._lay_out()
        self._fill_menus()
        self.setFocusProxy(self.viewer)
        self._show_answer()

        self._answered.connect(self._show_answer, Qt.ConnectionType.QueuedConnection)
        for controls in (self.rotation, self.birefringence):
            controls.referenced.connect(lambda controls=controls: self.plots.choose_quantity(controls.plotted))
            controls.referenced.connect(lambda controls=controls: self._choose_experiment(controls))
        self.birefringence.referenced.connect(self._show_retardance)
        for signal in (
            *(self.overlay.edited, self.log.switched, self.regions.average_box.valueChanged),
            *(self.rotation.changed, self.birefringence.changed, self.experiments.currentChanged),
        ):
            signal.connect(self._ask)
        self.log.switched.connect(self._show_answer)
        self.viewer.changed.connect(lambda: self.instrument.follow_colour(self.viewer.view_bar.colour))
        self.overlay.chosen.connect(self._show_selection)
        self.table.picked.connect(self.overlay.select)
        services.feed.arrived.connect(self._offer_frame)
        self._offer_frame(services.feed.state, LiveState())

    @property
    def is_filled(self) -> bool:
        """Whether the numbers that were last asked for are on screen, or have failed with a message."""
        return self.answer is not None and self.answer.request is self._request

    @property
    def field(self) -> FieldOfView | None:
        return self._field

    def put_regions(self, drawn_on: FieldOfView, regions: RegionSet | None) -> None:
        """In place of those of that source and crop, whether it is on screen or not."""
        shapes, size_um = (regions.shapes, regions.pixel_size_um) if regions else ({}, None)
        self._unchecked.discard(drawn_on)
        self._remembered.keep_regions(drawn_on, shapes, size_um)
        if drawn_on == self._field:
            self.overlay.start_with(shapes, size_um)
            self._ask()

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

    def lend_to(self, viewer: Viewer) -> None:
        """Another viewer of the same source gets the reference and the pixel size too."""
        self._viewers.append(viewer)
        self._tell_viewers()

    def open_paths(self, paths: Sequence[Path]) -> bool:
        if not self.isVisible() or self._picker is None:
            return False
        if self._may_change_source():
            self._picker.open_paths(paths)
        return True

    def make_room(self, wanted: bool) -> None:
        self.panel.setVisible(not wanted)

    def losses_on_closing(self) -> list[str]:
        losses = ["The measurement log will end. Its rows are kept."] if self._worker.log else []
        return [*losses, *self.rotation.losses(), *self.birefringence.losses()]

    def shut_down(self) -> None:
        self._keep_regions()
        self._remembered.is_birefringence = self.experiments.currentWidget() is self.birefringence
        self.instrument.remember()
        self._worker.close()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self._ask()
        if event.type() == QEvent.Type.Show:
            # The source may have changed since these numbers were last seen.
            self._show_source(self.services.feed.state)
            self._show_answer()
        return super().event(event)

    def _lay_out(self) -> None:
        services = self.services
        self.source_box = choice_box("The camera or files to measure. The Live workspace shows the same.")
        bar = self.source_bar = SourceBar(services.session, self.source_box, self._browse, "Hold it, or go on")
        bar.insertAction(bar.middle, self.log.action)
        bar.addAction(services.devices_action)

        self.experiments = QTabWidget(usesScrollButtons=False)
        self.experiments.addTab(self.rotation, "Optical rotation")
        self.experiments.addTab(self.birefringence, "Birefringence")
        self.experiments.setCurrentIndex(int(self._remembered.is_birefringence))
        explain(self.experiments.tabBar(), "Only this experiment's reference is applied. The other's is kept.")
        measuring, seeing = (SidePanel(_PANEL_PX, self._remembered.folded) for _ in range(2))
        measuring.add_section("Regions", self.regions)
        measuring.add_section("Experiment", self.experiments)
        self.camera = CameraSection(services)
        for section in (self.camera, HistogramSection(services), self.viewer.display):
            self.viewer.add_section(seeing, section)
        self.panel = QTabWidget(usesScrollButtons=False)
        self.panel.setFixedWidth(_PANEL_PX)
        self.panel.addTab(measuring, "Measuring")
        self.panel.addTab(seeing, "Exposure and display")
        explain(self.panel.tabBar(), "The regions and the experiment, or the camera's settings and the picture's look")

        across = QSplitter(childrenCollapsible=False, handleWidth=3)
        for part, share in ((self.viewer, 4), (self.instrument, 3)):
            across.addWidget(part)
            across.setStretchFactor(across.indexOf(part), share)
        across.setSizes([600, 450])
        body = flanked(stack(across, self.table, grows=across), right=self.panel)
        self.setLayout(stack(bar, body, grows=body))

    def _fill_menus(self) -> None:
        bar, regions, view_bar = self.source_bar, self.regions, self.viewer.view_bar
        copy = self.instrument.copy_table
        self.copy_action = action(self, "&Copy the table", "Ctrl+C", "Copy it for a spreadsheet", copy)
        editing = regions.add_action, regions.delete_action, regions.clear_action
        running = bar.pause_action, *self.viewer.playback_bar.step_actions
        self.menus = {
            "&File": [
                *(bar.open_action, bar.folder_action, None, self.viewer.figure_action, None),
                *(regions.load_action, regions.save_action),
            ],
            "&Edit": [regions.undo_action, self.copy_action, None, *editing],
            "&View": [*view_bar.mode_actions.values(), None, *view_bar.zoom.actions],
            "&Run": [*running, None, self.log.action, self.courses.action],
        }

    def _browse(self, folder: bool) -> None:
        if self._picker and self._may_change_source():
            self._picker.browse(folder=folder)

    @property
    def _chosen(self) -> ReferenceControls:
        return self.rotation if self.experiments.currentWidget() is self.rotation else self.birefringence

    def _choose_experiment(self, controls: ReferenceControls) -> None:
        if not self._worker.log:
            self.experiments.setCurrentWidget(controls)

    def _show_retardance(self) -> None:
        """A clear part cannot be seen in S0."""
        if self.viewer.view_bar.choice.product == "s0":
            self.viewer.view_bar.choose(product="retardance")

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
        self.plots.view.follow(state.shown.position if state.shown else None)

    def _tell_viewers(self) -> None:
        experiment = self._chosen.experiment
        for viewer in self._viewers:
            viewer.set_pixel_size_um(self.overlay.pixel_size_um)
            if viewer.experiment is not experiment:
                viewer.set_experiment(experiment)

    def _ask(self) -> None:
        self._tell_viewers()
        self._request = None
        if self.isVisible() or self._worker.log:
            overlay, averaged_frames = self.overlay, round(self.regions.average_box.value())
            asked = dict(overlay.shapes), self._field, self._chosen.experiment, averaged_frames
            self._request = MeasureRequest(*asked, pixel_size_um=overlay.pixel_size_um)
        self._worker.ask(self._request)
        self._offer_course()

    def _offer_course(self) -> None:
        state, choice = self.services.feed.state, self.services.session.calibration_choice
        calibration = calibration_of(self.answer.frame) if self.answer and self.answer.frame else None
        plan = CoursePlan.of(state, self._request, choice) if self._request else None
        self.courses.offer(plan, calibration, None if self.overlay.shapes else NO_REGIONS)
        bar, entry = self.source_bar, self.courses.action
        if plan is None and not self.courses.is_running:
            bar.removeAction(entry)
        elif entry not in bar.actions():
            bar.insertAction(bar.middle, entry)

    def _show_answer(self) -> None:
        self.answer, errors = self._worker.take()
        if self.answer and not (self.answer.request.drawn_on == self.answer.field_of_view == self._field):
            self.answer = None
        for error in errors:
            self.services.banner.show_error(error)
        state, answer, is_logging = self.services.feed.state, self.answer, self._worker.log is not None
        self.overlay.is_locked = self.rotation.is_logging = self.birefringence.is_logging = is_logging
        notice = "" if state.frame else _NO_SOURCE if state.phase is Phase.IDLE else _WAITING
        self.viewer.show_notice(notice)
        self.viewer.set_mean(answer.mean if answer else None)
        has_others = any(each.drawn_on != self._field for each in self._remembered.regions)
        invitation = _NO_READINGS + _ELSEWHERE * has_others if answer and answer.result else ""
        self._offer_course()
        self.instrument.show_answer(answer, self.overlay.selected, invitation)
        self.regions.refresh()
        self.rotation.show_answer(answer)
        self.birefringence.show_answer(answer)
        self._offer_selected()
        obstacle = notice or (None if self.overlay.shapes else NO_REGIONS)
        self.log.refresh(obstacle)
        disable_because(self.copy_action, obstacle)
        disable_because(self.experiments.tabBar(), LOCKED if is_logging else None)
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
        self.instrument.show_cautions(cautions)

    def _show_selection(self) -> None:
        index = self.overlay.selected
        if self._field and (index is not None or not self.overlay.shapes):
            self._unchecked.discard(self._field)
            self._show_cautions()
        self.instrument.select(index)
        self._offer_selected()

    def _offer_selected(self) -> None:
        index, readings = self.overlay.selected, self.answer.readings if self.answer else []
        for controls in (self.rotation, self.birefringence):
            controls.show_selected(readings[index] if index is not None and index < len(readings) else None)
