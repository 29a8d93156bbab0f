"""The Calibrate workspace: guided steps beside a live picture, then the report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QHBoxLayout, QStackedWidget, QVBoxLayout, QWidget

from polarlab.app.gui import theme
from polarlab.app.gui.calibrate.work import Outcome, Run
from polarlab.app.gui.capture.gallery import Gallery
from polarlab.app.gui.capture.stage import Stage
from polarlab.app.gui.questions import confirm
from polarlab.app.gui.saving import ask_where_to_save, unused_path
from polarlab.app.gui.task import TaskControls
from polarlab.app.gui.widgets import (
    SidePanel,
    choice_box,
    column,
    disable_because,
    form,
    number_box,
    paragraph,
    push_button,
    side_by_side,
)
from polarlab.app.gui.workspace import Services, Workspace
from polarlab.app.workflows.calibration import CalibrationGuide, CalibrationResult, QuickCheck, save_calibration
from polarlab.app.workflows.calibration.guide import DEFAULT_FRAMES
from polarlab.app.workflows.calibration.store import path_for
from polarlab.app.workflows.live import Phase
from polarlab.app.workflows.places import default_output_folder
from polarlab.processing.calibration import SUFFIX

_BY_HAND, _BY_ROTATOR, _CHECK = range(3)
_SIMULATED_CAMERA = "sim-flawed"
_PANEL_WIDTH_PX = 340


class CalibrateWorkspace(Workspace):
    title = "Calibrate"
    camera_requested = Signal(str)

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.outcome: Outcome | None = None
        self._is_saved = self._runs_alone = False
        self.task_box = choice_box(
            "The quick check confirms layout, angle sense and linearity. Do it first on a new camera.",
            [
                ("Calibrate, turning by hand", _BY_HAND),
                ("Calibrate with the rotator", _BY_ROTATOR),
                ("Quick check", _CHECK),
            ],
        )
        self.frames_box = number_box(
            "How many frames each light is averaged over. More leave less noise in the result."
        )
        self.frames_box.setRange(2, 1024)
        self.frames_box.setValue(DEFAULT_FRAMES)
        self.task_box.activated.connect(self._begin)
        self.frames_box.valueChanged.connect(self._begin)
        self.camera_label, self.steps_label, self.instruction = paragraph("muted"), paragraph("muted"), paragraph()
        self.instruction.setFont(theme.font(14, bold=True))
        tip = "Open the simulated flawed camera, and go through every step on it"
        self.simulate_button = push_button("Simulate it all", tip, partial(self._after_asking, self._simulate))
        tip = "Forget the steps done so far"
        self.restart_button = push_button("Start again", tip, partial(self._after_asking, self._begin))
        self.measure_button = push_button("Measure", "Do this step now", self._measure)
        self.back_button = push_button("Back", "Do the last step again", self._back)
        self.skip_button = push_button("Skip", "Leave this step out", self._skip)
        self.controls = TaskControls(services, self.measure_button, self.back_button, self.skip_button)
        tip = "Store it, so that it is applied to this camera's frames"
        self.save_button = push_button("Save as this camera's", tip, self._save)
        self.file_button = push_button("Save a file…", "Save a copy, to keep or to use elsewhere", self._ask_for_file)
        self.stage, self.maps, self.report = Stage(services.jobs), Gallery(), paragraph()
        self.report.setTextFormat(Qt.TextFormat.RichText)
        self.report.setMargin(12)
        self._pictures = QStackedWidget()
        self._lay_out()
        self._timer = QTimer(self, interval=200)
        self._timer.timeout.connect(self._tick)
        self._timer.start()
        self._begin()
        self.controls.refreshed.connect(self._refresh)

    def may_close(self, close: Callable[[], object]) -> bool:
        def discard() -> None:
            self._begin()
            close()

        if has_unsaved := self._has_unsaved:
            self._ask_to_discard(discard)
        return not has_unsaved

    def shut_down(self) -> None:
        self._timer.stop()

    @property
    def _has_unsaved(self) -> bool:
        guide = self.run.guide
        return isinstance(guide, CalibrationGuide) and guide.done > 0 and not self._is_saved

    @property
    def _result(self) -> CalibrationResult | None:
        return self.outcome.result if self.outcome and isinstance(self.outcome.result, CalibrationResult) else None

    def _lay_out(self) -> None:
        settings, panel = QWidget(), SidePanel(_PANEL_WIDTH_PX, set())
        rows = form(settings)
        rows.addRow("Task", self.task_box)
        rows.addRow("Frames", self.frames_box)
        starts = side_by_side(self.simulate_button, self.restart_button)
        panel.add_section("Set-up", column(self.camera_label, settings, starts))
        panel.add_section("Steps", column(self.steps_label, self.instruction, self.controls))
        panel.add_section("Result", side_by_side(self.save_button, self.file_button))
        self._pictures.addWidget(self.stage)
        self._pictures.addWidget(column(self.maps, self.maps.legends))
        body = QHBoxLayout(self)
        body.setContentsMargins(0, 0, 0, 0)
        body.setSpacing(1)
        body.addWidget(panel)
        middle = QVBoxLayout()
        middle.addWidget(self._pictures, 1)
        middle.addWidget(self.report)
        body.addLayout(middle, 1)

    def _begin(self) -> None:
        task, frames = self.task_box.currentData(), round(self.frames_box.value())
        guide = QuickCheck() if task == _CHECK else CalibrationGuide(by_hand=task == _BY_HAND, frames=frames)
        self.run, self._runs_alone = Run(self.services, guide), False
        self.controls.say("")
        self._show_outcome(None)

    def _after_asking(self, action: Callable[[], object]) -> None:
        if self._has_unsaved:
            self._ask_to_discard(action)
        else:
            action()

    def _ask_to_discard(self, action: Callable[[], object]) -> None:
        words = "The calibration is not saved. Discard the steps that you have measured?"
        confirm(self, "Discard the calibration", words, yes="Discard", no="Keep", on_yes=action)

    def _simulate(self) -> None:
        if self.task_box.currentData() == _BY_ROTATOR:
            self.task_box.setCurrentIndex(_BY_HAND)
        self._begin()
        camera = self.services.feed.state.camera
        if camera is None or camera.info.id != _SIMULATED_CAMERA:
            self.camera_requested.emit(_SIMULATED_CAMERA)
        self._runs_alone = True

    def _tick(self) -> None:
        live = self.services.feed.state
        is_simulated = live.camera is not None and live.camera.info.id == _SIMULATED_CAMERA
        if self._runs_alone and is_simulated and self.controls.job is None and self._obstacle() is None:
            self._measure()
        if self.isVisible():
            self._refresh()
            if self._pictures.currentWidget() is self.stage:
                frame = live.frame if live.camera else None
                self.stage.show_live(lambda _: frame, "Live, not calibrated", 0.0)

    def _obstacle(self) -> str | None:
        """Why the current step cannot be measured."""
        live, rotator = self.services.feed.state, self.services.device_feed.state.rotator
        if self.run.guide.step is None:
            return "All steps are done." if self.outcome else None
        if live.camera is None or live.phase is Phase.RECONNECTING or not live.camera.info.layout.is_polarized:
            return "Connect a polarization camera in Devices, or press Simulate it all."
        if live.borrower:
            return f"The camera is in use by {live.borrower}. Wait for its end."
        if self.run.needs_rotator and rotator.info is None:
            return "Connect the rotator in Devices."
        if self.run.needs_rotator and rotator.info and rotator.info.simulated and not live.camera.info.simulated:
            return "A simulated rotator turns nothing before a real camera. Connect the real one in Devices."
        return None

    def _refresh(self) -> None:
        guide, camera = self.run.guide, self.services.feed.state.camera
        step, busy = guide.step, "Wait for the step's end, or cancel it." if self.controls.job else None
        obstacle = busy or self._obstacle()
        self.camera_label.setText(f"Camera: {camera.info.name if camera else 'none'}")
        marks = ["✓"] * guide.done + ["▸"] + ["·"] * len(guide.steps)
        self.steps_label.setText(
            "\n".join(f"{mark} {each.title}" for mark, each in zip(marks, guide.steps, strict=False))
        )
        ending = "All steps are done." if self.outcome else "All frames are taken. The report is next."
        hindrance = f"\n{obstacle}" if step and obstacle and not busy else ""
        self.instruction.setText((step.instruction if step else ending) + hindrance)
        disable_because(self.measure_button, obstacle)
        disable_because(self.back_button, busy or (None if guide.done else "This is the first step."))
        disable_because(self.skip_button, busy or (None if step and step.optional else "This step is needed."))
        for control in (self.task_box, self.frames_box):
            disable_because(control, busy or ("Press Start again to change this." if self._has_unsaved else None))
        for button in (self.simulate_button, self.restart_button):
            disable_because(button, busy)
        for button in (self.save_button, self.file_button):
            disable_because(button, busy or (None if self._result else "Finish a calibration first."))

    def _measure(self) -> None:
        # Only a step that succeeds hands on to the next, so a fault or Cancel ends a simulation.
        step, goes_on, self._runs_alone = self.run.guide.step, self._runs_alone, False

        def done(outcome: Outcome | None) -> None:
            self._runs_alone = goes_on and outcome is None
            self.controls.say("")
            self._show_outcome(outcome)

        self.controls.run(step.title if step else "Fitting", self.run.advance, done, must_finish=False)

    def _back(self) -> None:
        self.run.guide.back()
        self._show_outcome(None)

    def _skip(self) -> None:
        self.run.guide.skip()
        self._refresh()

    def _show_outcome(self, outcome: Outcome | None) -> None:
        self.outcome, self._is_saved = outcome, False
        self.maps.show_sheet(outcome.maps if outcome else None)
        self._pictures.setCurrentIndex(1 if outcome and outcome.maps else 0)
        self.report.setText(outcome.as_html() if outcome else "")
        self.report.setVisible(outcome is not None)
        self._refresh()

    def _save(self) -> None:
        assert self._result is not None
        calibration = self._result.calibration

        def save() -> None:
            title = "Saving the calibration"
            self.controls.run(title, lambda _: save_calibration(calibration), self._saved, must_finish=True)

        if path_for(calibration.info.frame.serial_number).exists():
            words = "This camera already has a calibration. Replace it with the new one?"
            confirm(self, "Replace the calibration", words, yes="Replace", no="Keep", on_yes=save)
        else:
            save()

    def _ask_for_file(self) -> None:
        def write(path: Path) -> Path:
            assert result is not None
            result.calibration.save(path, overwrite=True)
            return path

        def save(path: Path) -> None:
            self.controls.run("Saving the calibration", lambda _: write(path), self._saved, must_finish=True)

        result = self._result
        ask_where_to_save(self, "Save the calibration", unused_path(default_output_folder(), "camera", SUFFIX), save)

    def _saved(self, path: Path) -> None:
        self.controls.say(f"Saved as {path}")
        self._is_saved = True
        self.services.session.choose_calibration(self.services.session.calibration_choice)
