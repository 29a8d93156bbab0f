"""The Calibrate workspace: guided steps beside a live picture, then the report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QLineEdit, QStackedWidget

from polarlab.app.gui.base.task import START_KEY, TaskControls, main_button
from polarlab.app.gui.base.workspace import Services, Workspace
from polarlab.app.gui.viewer.gallery import GESTURES, Gallery
from polarlab.app.gui.viewer.stage import SceneStage
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import (
    action,
    choice_box,
    disable_because,
    explain,
    number_box,
    paragraph,
    push_button,
    say,
)
from polarlab.app.gui.widgets.folding import flanked
from polarlab.app.gui.widgets.layouts import SidePanel, ToolBar, column, side_by_side, spacer, stack
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.widgets.results import labelled
from polarlab.app.gui.widgets.saving import ask_where_to_save, unused_path
from polarlab.app.gui.workspaces.calibrate.work import CalibrationOutcome, CalibrationRun
from polarlab.app.workflows.calibration.check import QuickCheckGuide
from polarlab.app.workflows.calibration.guide import DEFAULT_FRAMES, CalibrationGuide, CalibrationResult
from polarlab.app.workflows.calibration.store import path_for, save_calibration
from polarlab.app.workflows.live.state import CameraState, Phase
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.drivers.simulated import flawed
from polarlab.processing.calibration import SUFFIX
from polarlab.processing.calibration.contrast import MIN_DOLP, MIN_EFFICIENCY, parse_polarizer_dolp
from polarlab.processing.core.errors import InputError

_BY_HAND, _BY_ROTATOR, _CHECK = range(3)
_PANEL_WIDTH_PX = 340
_NO_CAMERA = "Connect a polarization camera in Devices, or click Simulate it all."


class CalibrateWorkspace(Workspace):
    title = "Calibrate"
    manual_topic = "calibration.md"
    gestures = (*GESTURES, START_KEY)

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.outcome: CalibrationOutcome | None = None
        self._is_saved = self._runs_alone = False
        self._misstated: str | None = None
        self._skipped: set[int] = set()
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
        self.polarizer_edit = QLineEdit(placeholderText="Not known; or one, or R G B")
        explain(self.polarizer_edit, "The DoLP of the light behind the polarizer: 0.998 for an extinction of 1000:1")
        tip = "A sweep that shows less is refused. Lower it only for a sensor that is known to be poor."
        self.efficiency_box = number_box(tip, decimals=3, step=0.005)
        self.efficiency_box.setRange(MIN_DOLP, 0.999)
        self.efficiency_box.setValue(MIN_EFFICIENCY)
        self.polarizer_edit.textChanged.connect(self._restate)
        self.efficiency_box.valueChanged.connect(self._restate)
        self.task_box.activated.connect(self._begin)
        self.frames_box.valueChanged.connect(self._begin)
        self.camera_label, self.steps_label = paragraph("muted"), paragraph()
        explain(self.camera_label, "Set the exposure and gain in the Live workspace, before the first step")
        self.instruction, self.hindrance = paragraph(), paragraph("warning")
        self.instruction.setFont(theme.font(13))
        self.measure_button = main_button("Measure", "Do this step now", self._measure)
        self.back_button = push_button("Back", "Do the last step again", self._back)
        self.skip_button = push_button("Skip", "Leave this step out", self._skip)
        self.controls = TaskControls(services, self.measure_button, self.back_button, self.skip_button)
        tip = "Store it, so that it is applied to this camera's frames"
        self.save_button = push_button("Save as this camera's", tip, self._save)
        self.file_button = push_button("Save a file…", "Save a copy, to keep or to use elsewhere", self._ask_for_file)
        self.stage, self.maps, self.report = SceneStage(services, _NO_CAMERA), Gallery(), paragraph()
        self.maps.offer_saving(services, "calibration")
        self.report.setTextFormat(Qt.TextFormat.RichText)
        self.report.setMargin(12)
        self._pictures = QStackedWidget()
        self._lay_out(self._tool_bar())
        self.menus = {"&Run": [self.restart_action, self.simulate_action]}
        self._timer = QTimer(self, interval=200)
        self._timer.timeout.connect(self._tick)
        self._timer.start()
        self._begin()
        self.controls.refreshed.connect(self._refresh)

    def losses_on_closing(self) -> list[str]:
        return [
            "The calibration is not saved, and the steps that you have measured will be discarded."
        ] * self._has_unsaved

    def shut_down(self) -> None:
        self._timer.stop()

    @property
    def _has_unsaved(self) -> bool:
        guide = self.run.guide
        return isinstance(guide, CalibrationGuide) and guide.done > 0 and not self._is_saved

    @property
    def _result(self) -> CalibrationResult | None:
        return self.outcome.result if self.outcome and isinstance(self.outcome.result, CalibrationResult) else None

    def _tool_bar(self) -> ToolBar:
        bar = ToolBar()
        tip, begin = "Forget the steps done so far", partial(self._after_asking, self._begin)
        self.restart_action = action(bar, "Start &again", "", tip, begin, icon="previous")
        tip = "Open the simulated flawed camera, and go through every step on it, as if turning by hand"
        simulate = partial(self._after_asking, self._simulate)
        self.simulate_action = action(bar, "&Simulate it all", "", tip, simulate, icon="play")
        bar.addWidget(spacer())
        self.simulated_badge = bar.add_simulated_badge(
            "This camera is computed. Its calibration says nothing about a real one."
        )
        bar.addWidget(spacer())
        bar.addAction(self.services.devices_action)
        return bar

    def _lay_out(self, bar: ToolBar) -> None:
        stated = {"Polarizer DoLP": self.polarizer_edit, "Min. efficiency": self.efficiency_box}
        settings = labelled({"Task": self.task_box, "Frames": self.frames_box, **stated})
        panel = SidePanel(_PANEL_WIDTH_PX, set())
        panel.add_section("Set-up", column(settings, self.camera_label))
        panel.add_section("Steps", column(self.steps_label, self.controls))
        panel.add_section("Result", side_by_side(self.save_button, self.file_button))
        self._pictures.addWidget(self.stage)
        self._pictures.addWidget(self.maps.with_legends())
        words = column(self.instruction, self.hindrance)
        words.setContentsMargins(10, 5, 10, 5)
        middle = stack(words, self._pictures, self.report, grows=self._pictures)
        body = flanked(middle, left=panel)
        self.setLayout(stack(bar, body, grows=body))

    def _begin(self) -> None:
        task, frames = self.task_box.currentData(), round(self.frames_box.value())
        guide = QuickCheckGuide() if task == _CHECK else CalibrationGuide(by_hand=task == _BY_HAND, frames=frames)
        self.run, self._runs_alone = CalibrationRun(self.services, guide), False
        self._skipped.clear()
        self.controls.say("")
        self._restate()

    def _restate(self) -> None:
        """The frames stay, so a sweep that was refused or already fitted is only fitted again."""
        guide, self._misstated = self.run.guide, None
        if isinstance(guide, CalibrationGuide):
            lowest = self.efficiency_box.value()
            guide.min_efficiency = None if lowest == MIN_EFFICIENCY else lowest
            try:
                guide.polarizer_dolp = parse_polarizer_dolp(self.polarizer_edit.text())
            except InputError as error:
                self._misstated = str(error)
        self._show_outcome(None)

    def _after_asking(self, go_on: Callable[[], object]) -> None:
        if self._has_unsaved:
            words = "The calibration is not saved. Discard the steps that you have measured?"
            confirm(self, "Discard the calibration", words, yes="Discard", no="Keep", on_yes=go_on)
        else:
            go_on()

    def _simulate(self) -> None:
        if self.task_box.currentData() == _BY_ROTATOR:
            self.task_box.setCurrentIndex(_BY_HAND)
        self._begin()
        camera = self.services.feed.state.camera
        if camera is None or camera.info.id != flawed.CAMERA_ID:
            self.camera_requested.emit(flawed.CAMERA_ID)
        self._runs_alone = True

    def _tick(self) -> None:
        live = self.services.feed.state
        is_simulated = live.camera is not None and live.camera.info.id == flawed.CAMERA_ID
        if self._runs_alone and is_simulated and self.controls.job is None and self._obstacle() is None:
            self._measure()
        if self.isVisible():
            self._refresh()
            if self._pictures.currentWidget() is self.stage:
                frame = live.raw if live.camera else None
                self.stage.show_live(lambda _: frame, "Live, not calibrated", 0.0, has_camera=live.camera is not None)

    def _obstacle(self) -> str | None:
        """Why the current step cannot be measured."""
        live, rotator = self.services.feed.state, self.services.device_feed.state.rotator
        if self._misstated:
            return self._misstated
        if self.run.guide.step is None:
            return "All steps are done." if self.outcome else None
        if live.camera is None or live.phase is Phase.RECONNECTING or not live.camera.info.layout.is_polarized:
            return _NO_CAMERA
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
        self.camera_label.setText(f"Camera: {_in_words(camera) if camera else 'none'}")
        self.simulated_badge.setVisible(camera is not None and camera.info.simulated)
        self.steps_label.setText("\n".join(map(self._step_line, range(len(guide.steps)))))
        self.instruction.setText(self._instruction())
        say(self.hindrance, obstacle if (step or self._misstated) and obstacle and not busy else "")
        disable_because(self.measure_button, obstacle)
        disable_because(self.back_button, busy or (None if guide.done else "This is the first step."))
        disable_because(self.skip_button, busy or (None if step and step.optional else "This step is needed."))
        begun = busy or ("Click Start again to change this." if self._has_unsaved else None)
        is_check = isinstance(guide, QuickCheckGuide)
        disable_because(self.task_box, begun)
        disable_because(self.frames_box, begun or ("The quick check takes the frames it needs." if is_check else None))
        for box in (self.polarizer_edit, self.efficiency_box):
            disable_because(box, busy or ("The quick check does not need it." if is_check else None))
        for entry in (self.simulate_action, self.restart_action):
            disable_because(entry, busy)
        for button in (self.save_button, self.file_button):
            disable_because(button, busy or (None if self._result else "Finish a calibration first."))

    def _step_line(self, index: int) -> str:
        guide = self.run.guide
        step = guide.steps[index]
        if index in self._skipped:
            return f"–\u2002{step.title} (skipped)"
        if index < guide.done:
            return f"✓\u2002{step.title}"
        return f"{'▸' if index == guide.done else '·'}\u2002{step.title}{' (optional)' * step.optional}"

    def _instruction(self) -> str:
        guide = self.run.guide
        if guide.step is not None:
            return f"Step {guide.done + 1} of {len(guide.steps)}. {guide.step.instruction}"
        if self.outcome is None:
            return "All frames are taken. " + (
                "The report is next." if self.controls.job else "Click Measure for the report."
            )
        if self._has_unsaved:
            return "All steps are done. Read the report, and then save the calibration: until then it is not applied."
        return "All steps are done."

    def _measure(self) -> None:
        # Only a step that succeeds hands on to the next, so a fault or Cancel ends a simulation.
        step, goes_on, self._runs_alone = self.run.guide.step, self._runs_alone, False

        def done(outcome: CalibrationOutcome | None) -> None:
            self._runs_alone = goes_on and outcome is None
            self._show_outcome(outcome)

        self.controls.run(step.title if step else "Fitting", self.run.advance, done)

    def _back(self) -> None:
        def go_back() -> None:
            self.run.guide.back()
            self._skipped.discard(self.run.guide.done)
            self._show_outcome(None)

        if self._result and not self._is_saved:
            words = "The result is not saved. Discard it, and do the last step again?"
            confirm(self, "Discard the result", words, yes="Discard", no="Keep", on_yes=go_back)
        else:
            go_back()

    def _skip(self) -> None:
        self._skipped.add(self.run.guide.done)
        self.run.guide.skip()
        self._refresh()

    def _show_outcome(self, outcome: CalibrationOutcome | None) -> None:
        self.outcome, self._is_saved = outcome, False
        self.maps.show_sheet(outcome.maps if outcome else None)
        self._pictures.setCurrentIndex(1 if outcome and outcome.maps else 0)
        self.report.setText(outcome.as_html() if outcome else "")
        self.report.setVisible(outcome is not None)
        self._refresh()

    def _save(self) -> None:
        assert self._result is not None
        calibration = self._result.calibration
        stored = path_for(calibration.info.frame.serial_number)
        save = partial(self._write, lambda _: save_calibration(calibration), stored)
        if stored.exists():
            words = "This camera already has a calibration. Replace it with the new one?"
            confirm(self, "Replace the calibration", words, yes="Replace", no="Keep", on_yes=save)
        else:
            save()

    def _ask_for_file(self) -> None:
        assert self._result is not None
        save = partial(self._write, partial(self._result.calibration.save, overwrite=True))
        ask_where_to_save(self, "Save the calibration", unused_path(default_output_folder(), "camera", SUFFIX), save)

    def _write(self, write: Callable[[Path], object], path: Path) -> None:
        def saved(_: object) -> None:
            self.controls.say(f"Saved as {path}")
            self._is_saved = True
            self.services.session.choose_calibration(self.services.session.calibration_choice)

        self.controls.run("Saving the calibration", lambda _: write(path), saved, must_finish=True)


def _in_words(camera: CameraState) -> str:
    exposure_s, gain_db = camera.settings.exposure_s, camera.settings.gain_db
    exposure = [] if exposure_s is None else [f"{1000 * exposure_s:.4g} ms"]
    return ", ".join([camera.info.name, *exposure, *([] if gain_db is None else [f"{gain_db:.3g} dB"])])
