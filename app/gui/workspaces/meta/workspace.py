"""The Metasurface workspace: the simulated 4f camera and its optics, beside training and fabrication."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtWidgets import QComboBox, QStackedWidget, QTabBar, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.keeping import grabber, offer_saving
from polarlab.app.gui.base.task import START_KEY
from polarlab.app.gui.base.workspace import Services, Workspace
from polarlab.app.gui.importing.dialog import ImportDialog
from polarlab.app.gui.viewer.gallery import GESTURES, Gallery
from polarlab.app.gui.widgets.controls import action, choice_box, explain, paragraph, plain_label, say
from polarlab.app.gui.widgets.layouts import ToolBar, spacer, stack
from polarlab.app.gui.widgets.results import lay_out_page
from polarlab.app.gui.widgets.saving import ask_for_file
from polarlab.app.gui.workspaces.meta.controls import LIGHT_WORDS, DesignControls, NoiseControls, SceneControls, select
from polarlab.app.gui.workspaces.meta.diagram import PathDiagram
from polarlab.app.gui.workspaces.meta.fabricate import FabricatePage
from polarlab.app.gui.workspaces.meta.lab import LabPage
from polarlab.app.gui.workspaces.meta.pictures import sheet_of
from polarlab.app.gui.workspaces.meta.scores import ScoreTable
from polarlab.app.gui.workspaces.meta.train import DesignTrainPage
from polarlab.app.workflows.library.importing import ImportQuestion
from polarlab.app.workflows.live.state import LiveState, Phase
from polarlab.app.workflows.meta.live import SimulatedExposure, SimulationRequest
from polarlab.app.workflows.meta.live_path import optical_path
from polarlab.app.workflows.meta.live_scenes import (
    AxesNeededError,
    FileScene,
    SceneKind,
    StreamFrame,
    is_design_file,
    read_scene,
)
from polarlab.app.workflows.meta.live_worker import MetaWorker, SimulationAnswer
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.demosaic import BEST_METHOD
from polarlab.processing.files.inputs import ImportPreset
from polarlab.processing.metaoptics.design import Design
from polarlab.processing.metaoptics.design_file import load_design
from polarlab.processing.metaoptics.scenes.files import ARRAY_SUFFIXES
from polarlab.processing.render.sheet import Sheet

_CAMERA, _OPTICS, _TRAIN, _FABRICATE, _LAB = range(5)
_PAGES = (
    ("Camera", "The simulated camera's pictures and scores"),
    ("Optics", "The design's mask and point spreads"),
    ("Train", "Train a design of your own from a recipe"),
    ("Fabricate", "Check the design, and write its layout"),
    ("Lab", "Calibrate a grating camera that you have built, and decode its frames"),
)
_LEGENDS_TIP = (
    "White is S0 = 1. Each scale follows the scene in steps, and colours are stretched so that weak values show. "
    "Values past the end of a scale take its last colour. θ is the direction of side a."
)


class MetaWorkspace(Workspace):
    title = "Metasurface"
    manual_topic = "metasurface.md"
    gestures = (*GESTURES, START_KEY)
    _answered = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.design: Design | None = None
        self.answer: SimulationAnswer[Sheet] | None = None
        self._worker: MetaWorker[Sheet] | None = None
        self._request: SimulationRequest | None = None
        self._file: FileScene | None = None
        self._scene_path = Path()
        self._opening: Job | None = None
        self._source = False, False
        self._design_name = ""
        self._is_closed = False
        self.scene, self.designs, self.noise = SceneControls(), DesignControls(), NoiseControls()
        self.scores, self.gallery, self.diagram = ScoreTable(), Gallery(), PathDiagram()
        self.gallery.offer_saving(services, "metasurface")
        offer_saving(self.scores, services, "scores", picture=grabber(self.scores), numbers=self.scores.numbers)
        offer_saving(self.diagram, services, "light path", picture=grabber(self.diagram))
        explain(self.gallery.legends, _LEGENDS_TIP)
        self.statement, self.caution = paragraph(), paragraph("warning")
        self.train, self.fabricate = DesignTrainPage(services), FabricatePage(services)
        self.lab = LabPage(services)
        self._lay_out()
        self.setFocusProxy(self.gallery)
        self.menus = {"&File": [self.scene_action, self.design_action]}

        self._answered.connect(self._show_answer, Qt.ConnectionType.QueuedConnection)
        for controls in (self.scene, self.designs, self.noise):
            controls.changed.connect(self._ask)
        for signal in (self.pages.currentChanged, *(box.activated for box in self._entries)):
            signal.connect(self._ask)
        self.scene.axes_box.returnPressed.connect(lambda: self.open_scene(self._scene_path))
        self.train.use_requested.connect(self.open_design)
        services.feed.arrived.connect(self._hear_live)

    @property
    def is_filled(self) -> bool:
        """Whether what was last asked for is on screen, or has failed with a message."""
        return self.answer is not None and self.answer.request is self._request

    def open_paths(self, paths: Sequence[Path]) -> bool:
        if len(paths) == 1 and self.isVisible() and self.pages.currentIndex() == _LAB:
            return self.lab.open_path(paths[0])
        if len(paths) != 1 or paths[0].is_dir() or not self.isVisible():
            return False
        if paths[0].suffix.lower() == ".toml":
            self.pages.setCurrentIndex(_TRAIN)
            self.train.choose_file(paths[0])
        else:
            (self.open_design if is_design_file(paths[0]) else self.open_scene)(paths[0])
        return True

    def open_design(self, path: Path) -> None:
        def show(design: Design) -> None:
            self._design_name = str(path)
            self.design = design
            self.designs.choose_file(path)
            if self.pages.currentIndex() == _TRAIN:
                self.pages.setCurrentIndex(_CAMERA)

        self.services.jobs.start(f"Opening {path.name}", lambda job: load_design(path), show)

    def open_scene(self, path: Path, preset: ImportPreset | None = None) -> None:
        def show(found: FileScene | ImportQuestion) -> None:
            self.scene.ask_for_axes(is_needed=bool(axes) and path.suffix.lower() in ARRAY_SUFFIXES)
            if isinstance(found, ImportQuestion):
                dialog = ImportDialog(path, preset or ImportPreset(), self.services, self.window(), trial=found.trial)
                dialog.chosen.connect(partial(self.open_scene, path))
                dialog.open()
                return
            if isinstance(self.services.banner.error, AxesNeededError):
                self.services.banner.hide()
            self._file = found
            self.scene.show_file(path)
            self.pages.setCurrentIndex(_CAMERA)
            self._ask()

        def fail(error: BaseException) -> None:
            self.services.banner.show_error(error)
            if isinstance(error, AxesNeededError):
                self.pages.setCurrentIndex(_CAMERA)
                self.scene.ask_for_axes(is_needed=True)
                self.scene.axes_box.setFocus()

        jobs, axes = self.services.jobs, self.scene.axes_box.text().strip() or None
        if self._opening:
            self._opening.cancel.set()
        self._scene_path = path
        self._opening = jobs.start(f"Opening {path.name}", lambda job: read_scene(path, axes, preset), show, fail)

    def losses_on_closing(self) -> list[str]:
        return self.train.controls.losses_on_closing() + self.lab.losses_on_closing()

    def shut_down(self) -> None:
        self._is_closed = True
        if self._worker:
            self._worker.close()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show and self._worker is None and not self._is_closed:
            self._worker = MetaWorker(sheet_of, self._answered.emit)
            if (layout := self.services.feed.state.layout) and layout.is_polarized:
                select(self.scene.kind_box, SceneKind.STREAM.value)
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self._ask()
        return super().event(event)

    def _lay_out(self) -> None:
        self.pages = QTabBar(drawBase=False, usesScrollButtons=False)
        for title, tip in _PAGES:
            self.pages.setTabToolTip(self.pages.addTab(title), tip)
        self.colour_box = choice_box("The colour whose Stokes values and point spreads are shown")
        self.polarized_box, self.error_box = _range_box("S1 to S3"), _range_box("Errors")
        self.rate_label = plain_label(role="muted")
        bar = ToolBar()
        bar.addWidget(self.pages)
        bar.addSeparator()
        tip = "Simulate a frame or a Stokes array"
        self.scene_action = action(
            bar, "Open a &scene…", "Ctrl+O", tip, lambda: self._browse("scene", self.open_scene), icon="open"
        )
        tip = "Use a design that you trained"
        self.design_action = action(
            bar, "Open a &design…", "", tip, lambda: self._browse("design", self.open_design), icon="open"
        )
        for widget in (spacer(), self.rate_label):
            bar.addWidget(widget)
        self._entries = {box: bar.addWidget(box) for box in (self.colour_box, self.polarized_box, self.error_box)}
        for label in (self.statement, self.caution):
            label.setContentsMargins(10, 3, 10, 0)
        self.caution.hide()
        view, pictures = QWidget(), QWidget()
        beside = stack(self.diagram, self.gallery, grows=self.gallery, across=True)
        beside.setSpacing(0)
        pictures.setLayout(stack(beside, self.gallery.legends, grows=beside))
        panel = lay_out_page(view, self.statement, self.caution, pictures)
        sections = {"Scene": self.scene, "Camera": self.designs, "Scores": self.scores, "Noise": self.noise}
        added = {title: panel.add_section(title, content) for title, content in sections.items()}
        self._frame_sections = added["Scene"], added["Scores"], added["Noise"]
        self._stack = QStackedWidget()
        for page in (view, self.train, self.fabricate, self.lab):
            self._stack.addWidget(page)
        self.pages.currentChanged.connect(self._turn_to)
        self.setLayout(stack(bar, self._stack, grows=self._stack))

    def _turn_to(self, page: int) -> None:
        self._stack.setCurrentIndex(max(page - 1, 0))
        self._show_entries()

    def _show_entries(self) -> None:
        page = self.pages.currentIndex()
        self._entries[self.colour_box].setVisible(page in (_CAMERA, _OPTICS) and self.colour_box.count() > 1)
        for box in (self.polarized_box, self.error_box):
            self._entries[box].setVisible(page == _CAMERA)
        for section in self._frame_sections:
            section.setVisible(page == _CAMERA)

    def _browse(self, what: str, on_chosen: Callable[[Path], None]) -> None:
        ask_for_file(self, f"Open a {what}", default_output_folder(), on_chosen)

    def _hear_live(self, state: LiveState) -> None:
        if self.isVisible() and self.scene.kind is SceneKind.STREAM and self._source != self._source_now():
            self._ask()
        else:
            self._offer_frame(state)

    def _offer_frame(self, state: LiveState) -> None:
        if self._worker and self._request:
            frame, is_moving = state.unsteadied().frame, state.phase in (Phase.STREAMING, Phase.PLAYING)
            self._worker.offer_frame(StreamFrame(frame, state.calibration, is_moving) if frame else None)

    def _source_now(self) -> tuple[bool, bool]:
        """Whether the source is in colour, and whether it has more frames than one."""
        state = self.services.feed.state
        if self.scene.kind is not SceneKind.STREAM:
            return bool(self._file and self._file.is_colour), False
        is_footage = bool(state.camera or (state.playback and state.playback.count > 1))
        return bool(state.layout and state.layout.colours > 1), is_footage

    def _ask(self) -> None:
        if self._worker is None or self._is_closed:
            return
        self._request = None
        if self.isVisible():
            self._source = is_colour, is_footage = self._source_now()
            self.scene.show_source(is_footage=is_footage)
            self.designs.default_for(self.scene.kind, is_colour=is_colour)
            if self.designs.name != self._design_name:
                self._load(self.designs.name)
            elif self.design is not None:
                self._show_design(self.design)
                self._request = self._request_for(self.design)
        self._offer_frame(self.services.feed.state)
        self._worker.ask(self._request)
        if self._request is None:
            self.rate_label.clear()

    def _request_for(self, design: Design) -> SimulationRequest | None:
        if self.pages.currentIndex() not in (_CAMERA, _OPTICS):
            return None
        request = SimulationRequest(
            design,
            self.scene.kind,
            self._file,
            self.scene.number,
            self.scene.sensor_px,
            self.designs.light,
            self.noise.noise,
            bandwidth_nm=self.designs.bandwidth_nm,
            paused=self.scene.pause_box.isChecked(),
            field_px=self.scene.field_box.currentData(),
            colour=self.colour_box.currentIndex(),
            polarized_top=self.polarized_box.currentData(),
            error_top=self.error_box.currentData(),
        )
        if self.pages.currentIndex() == _OPTICS:
            # The optics do not depend on the scene, so they need not wait for one.
            return replace(request, scene=SceneKind.SIMULATED, shows_optics=True, paused=True)
        return request

    def _load(self, name: str) -> None:
        def show(design: Design) -> None:
            if name == self._design_name:
                self.design = design
                self._ask()

        def fail(error: BaseException) -> None:
            self.services.banner.show_error(error)
            if name == self._design_name:
                self._show_nothing("This design cannot be opened. Choose another.")

        self._design_name, self.design = name, None
        self.fabricate.set_design("", None)
        self.lab.set_design("", None)
        if self.gallery.sheet is None:
            self._show_nothing("Preparing the simulation…")
        self.services.jobs.start("", lambda job: load_design(name), show, fail)

    def _show_design(self, design: Design) -> None:
        self.scene.show_design(design)
        self.designs.show_design(design)
        self.noise.show_design(design)
        self.fabricate.set_design(self._design_name, design, self.scene.sensor_px)
        self.lab.set_design(self._design_name, design)
        names = [f"{1000 * each:.0f} nm" for each in design.recipe.wavelengths_um]
        if names != [self.colour_box.itemText(index) for index in range(self.colour_box.count())]:
            self.colour_box.clear()
            self.colour_box.addItems(names)
            self.colour_box.setCurrentIndex(len(names) // 2)
        self._show_entries()

    def _show_nothing(self, notice: str) -> None:
        self.gallery.show_sheet(None, notice)
        self.scores.show_scores(None)
        self.diagram.show_path(None)
        self.statement.clear()
        self.rate_label.clear()
        self.caution.hide()

    def _show_answer(self) -> None:
        answer = self._worker.take() if self._worker else None
        if answer is None or answer is self.answer or answer.request is not self._request or self._is_closed:
            return
        self.answer = answer
        if (outcome := answer.outcome) is None:
            self._show_nothing(answer.fault)
            return
        self.gallery.show_sheet(answer.shown)
        self.scores.show_scores(outcome)
        self.diagram.show_path(optical_path(outcome.design, outcome.system, outcome.light))
        self.statement.setText(_statement(Path(self._design_name).stem, answer.request, outcome))
        say(self.caution, "" if answer.request.shows_optics else " ".join(_cautions(answer.request, outcome)))
        is_moving = answer.rate_hz and not outcome.is_held
        self.rate_label.setText(f"{answer.rate_hz:.1f} frames/s  " if is_moving else "")


def _range_box(what: str) -> QComboBox:
    tops = [(f"{what}: ±{top:g}", top) for top in (0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1)]
    return choice_box(f"{what}: the ends of the scale", [(f"{what}: automatic", None), *tops])


def _statement(name: str, request: SimulationRequest, outcome: SimulatedExposure) -> str:
    design = request.design
    assumed, simulated = LIGHT_WORDS[design.recipe.light], LIGHT_WORDS[outcome.light]
    opening = f"The design {name} assumes {assumed}"
    if design.grating:
        return f"{opening}, filtered to lines of up to {design.recipe.bandwidth_nm:g} nm in width."
    ending = ", which is simulated." if assumed == simulated else f". Simulating {simulated}."
    return f"{opening}{ending} {design.size_caveat(outcome.system.sensor_shape[0]) or ''}".strip()


def _cautions(request: SimulationRequest, outcome: SimulatedExposure) -> list[str]:
    cautions = []
    if (bandwidth_nm := outcome.design.recipe.bandwidth_nm) > request.design.recipe.bandwidth_nm:
        cautions.append(f"Lines of {bandwidth_nm:g} nm are wider than that, so the images smear, and may overlap.")
    if not outcome.knows_s3:
        cautions.append("This source does not measure S3, so it is unknown and taken as 0.")
    if outcome.method:
        cautions.append(f"A moving stream is demosaiced by {outcome.method}; pause it for {BEST_METHOD}.")
    if outcome.light != outcome.design.recipe.light:
        cautions.append("The decoder was not trained for this light.")
    if caveat := outcome.design.colour_caveat:
        cautions.append(caveat)
    if outcome.light == "coherent":
        cautions.append("The coherent model discards unpolarized light, so the truth is the scene's polarized part.")
    return cautions
