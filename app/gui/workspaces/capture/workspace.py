"""The Capture workspace: it starts a run, shows its state, and passes on the operator's answers."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QFrame, QProgressBar, QVBoxLayout

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.keeping import offer_saving_rows
from polarlab.app.gui.base.workspace import Services, Workspace
from polarlab.app.gui.viewer.scene import GESTURES
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import action, check_box, disable_because, paragraph, push_button, say
from polarlab.app.gui.widgets.folding import flanked
from polarlab.app.gui.widgets.layouts import SidePanel, ToolBar, spacer, stack
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.workspaces.capture.dataset_section import DatasetSection
from polarlab.app.gui.workspaces.capture.decisions import Decisions
from polarlab.app.gui.workspaces.capture.pictures import CapturePictures
from polarlab.app.gui.workspaces.capture.plan_editor import PlanEditor
from polarlab.app.gui.workspaces.capture.rig_section import RigSection
from polarlab.app.gui.workspaces.capture.scene_list import CapturedSceneList, Standing, standing_of
from polarlab.app.gui.workspaces.capture.zero_dialog import ZeroDialog
from polarlab.app.workflows.acquire.rig import ROTATOR
from polarlab.app.workflows.capture.run import CaptureRun
from polarlab.app.workflows.capture.state import CapturePhase, CaptureState, Decision, Review
from polarlab.app.workflows.live.state import Phase
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.files.dataset.reader import is_dataset

_INTERVAL_MS = 80
_SIMULATED_PICTURE_S = 0.5
_RUNNING = "A capture is running. Let it finish, or cancel it."
_NOT_RUNNING = "No capture is running."
_ALL_CAPTURED = "Every scene is captured. Add scenes, retake some, or open the dataset in Datasets."
_NO_CAMERA = "No camera is sending pictures. Connect one in Devices, or tick Simulated rig."


class CaptureWorkspace(Workspace):
    title = "Capture"
    manual_topic = "capture.md"
    gestures = GESTURES

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.run: CaptureRun | None = None
        self.state: CaptureState | None = None
        """Of the run under way, or else of the last one."""
        self._job: Job | None = None
        self._answered: CaptureState | None = None
        self._last_review: Review | None = None
        self._retakes: tuple[str, ...] = ()
        self._stored: dict[str, Standing] = {}
        self._is_unattended = self._is_leaving = self._wants_pause = self._awaits_cable = False
        self.dataset = DatasetSection(services)
        self.rig = RigSection(services)
        self.editor = PlanEditor(services)
        self.stage = CapturePictures(services, _NO_CAMERA)
        self.decisions = Decisions(self, self._decide)
        self.scenes = CapturedSceneList()
        offer_saving_rows(self.scenes, services, "scenes")
        self.message, self.caution = paragraph(), paragraph("warning")
        self.message.setFont(theme.font(13))
        self.scene_bar = QProgressBar(textVisible=False, maximum=1000)
        self.tally = paragraph("muted")
        self.zero_button = push_button("Find the polarizer's zero…", "Measure a reference polarizer", self._find_zero)
        self.retake_button = push_button(
            "Retake selected", "Each old scene stays until its new one is accepted", self._retake_selected
        )
        self._lay_out(self._tool_bar())
        self.open_action = action(self, "&Open a plan…", "Ctrl+O", "Open a plan file", self.editor.open_button.click)
        self.save_action = action(self, "&Save the plan…", "Ctrl+S", "Save the plan", self.editor.save_button.click)
        self.menus = {
            "&File": [self.open_action, self.save_action],
            "&View": self.stage.viewer.view_menu,
            "&Run": [self.start_action, self.pause_action, self.cancel_action, None],
        }
        self.menus["&Run"] += self.decisions.answers.values()
        self.dataset.plan_found.connect(
            lambda plan: self.editor.offer(plan, "This dataset resumes under its own plan.")
        )
        self.dataset.folder_edit.textChanged.connect(self._forget_run)
        self._timer = QTimer(self, interval=_INTERVAL_MS)
        self._timer.timeout.connect(self.refresh)
        self._timer.start()

    def open_paths(self, paths: Sequence[Path]) -> bool:
        if not self.isVisible() or self.run or len(paths) != 1:
            return False
        if paths[0].suffix.lower() == ".toml":
            self.editor.open_path(paths[0])
        elif is_dataset(paths[0]):
            self.dataset.folder_edit.setText(str(paths[0]))
        else:
            return False
        return True

    def make_room(self, wanted: bool) -> None:
        self._right.setVisible(not wanted or self.run is not None)
        self._left.setVisible(not wanted or self.run is None)

    def losses_on_closing(self) -> list[str]:
        return ["The capture plan has changes that are not saved."] * (self.editor.has_edits and self.run is None)

    def may_close(self, close: Callable[[], object]) -> bool:
        if self.run is None or self._is_leaving:
            return True

        def leave() -> None:
            self._is_leaving = self.run is not None
            self._cancel()
            close()

        words = "A capture is running. Accepted scenes are kept, and you can resume later. End it and close?"
        confirm(self, "Close Polarlab", words, yes="End it and close", no="Keep capturing", on_yes=leave)
        return False

    def shut_down(self) -> None:
        self._timer.stop()
        self.stage.viewer.shut_down()
        self._cancel()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show:
            self.refresh()
        return super().event(event)

    def refresh(self) -> None:
        if self.run and self._job:
            self.state = self.run.state
            self._job.report_progress(self.state.fraction)
            if self._job.cancel.is_set():
                self.run.cancel()
            if self._job not in self.services.jobs.running:
                self._end()
        if self.isVisible():
            if self.run is None:
                self._follow_cable()
                self.dataset.offer_plan(would_ask=self.editor.has_edits)
                self.dataset.refresh(self.editor.plan, self.rig.frame_size, self.rig.simulates)
            self._show_pictures()
            self._show_controls()

    def _follow_cable(self) -> None:
        """Once it is back, the fault that ended the run must not read as if it lasted."""
        awaited, self._awaits_cable = self._awaits_cable, self.rig.has_lost_device
        if awaited and not self._awaits_cable and self.state and self.state.phase is CapturePhase.FAILED:
            self.state = None

    @property
    def _asking(self) -> CapturePhase | None:
        """A key pressed twice must not answer the next question too, nor one whose pictures are not up yet."""
        state = self.state if self.run and not self._is_unattended else None
        if state is None or state is self._answered:
            return None
        return None if state.phase is CapturePhase.REVIEWING and self.stage.review is not state.review else state.phase

    def _show_pictures(self) -> None:
        state = self.state if self.run else None
        is_judging = state is not None and (
            self._is_unattended or state.phase in (CapturePhase.REVIEWING, CapturePhase.SAVING)
        )
        if is_judging and state and (review := state.review or self._last_review):
            self.stage.show_review(review, is_simulated=self.rig.is_simulated)
        else:
            is_held = not self.rig.simulates and self.services.feed.state.phase is Phase.PAUSED
            self.stage.end_review()
            self.stage.live.show_live(
                self.rig.viewfinder(self.editor.kind, self._asking is CapturePhase.WAITING),
                "Held: resume it in the Live workspace" if is_held else "Live",
                _SIMULATED_PICTURE_S if self.rig.simulates else 0.0,
                has_camera=self.rig.frame_size is not None,
            )
        self.decisions.show_review(self._asking, self.stage.review, is_turning=bool(state and state.turns))

    def _show_controls(self) -> None:
        plan, found, state = self.editor.plan, self.dataset.survey, self.state
        running = _RUNNING if self.run else None
        if found:
            self._stored = dict(found.stored)
        if running and state:
            self._stored.update((each.scene, standing_of(each.verdict, each.flagged)) for each in state.stored)
        if plan:
            self.scenes.show_scenes(plan.stored_names, self._stored, state.scene if running and state else "")
        lack = self.rig.missing(self.editor.kind, with_wheel=plan is None or self.editor.kind.needs_wheel(plan))
        obstacle = running or self.editor.problem or self.dataset.problem or lack
        is_whole = plan is not None and not self._retakes and all(name in self._stored for name in plan.stored_names)
        done = _ALL_CAPTURED if is_whole else None
        self.start_action.setText("Resume" if found and found.plan else "Start")
        disable_because(self.start_action, obstacle or done)
        self.pause_action.setText("Go on" if self._wants_pause else "Pause")
        for control in (self.pause_action, self.cancel_action):
            disable_because(control, None if running else _NOT_RUNNING)
        disable_because(self.save_action, running or self.editor.problem)
        disable_because(self.open_action, running)
        for part in (self.editor, self.dataset, self.rig.simulate_box, *self.rig.hand_boxes.values()):
            disable_because(part, running)
        by_hand = self.rig.by_hand(self.editor.kind)
        needs_hands = "Someone must be there to turn it by hand." if by_hand else None
        self.unattended_box.setChecked(self.unattended_box.isChecked() and not by_hand)
        disable_because(self.unattended_box, running or needs_hands)
        has_polarizer = ROTATOR in self.editor.kind.rotators
        self.zero_button.setVisible(has_polarizer or not self.editor.kind.rotators)
        no_motors = None if has_polarizer and not by_hand else "This plan drives no rotator."
        disable_because(self.zero_button, running or no_motors or self.editor.problem or lack)
        chosen = any(name in self._stored for name in self.scenes.selected)
        disable_because(self.retake_button, obstacle or (None if chosen else "Select accepted scenes in the list."))
        disable_because(self.datasets_action, None if self._stored else "No scene has been accepted yet.")
        self.rig.show_devices(self.editor.kind)
        self.simulated_badge.setVisible(self.rig.is_simulated)
        self._show_progress(None if running else obstacle, None if running else done)

    def _show_progress(self, obstacle: str | None, done: str | None) -> None:
        state, plan = self.state, self.editor.plan
        ready = f"Ready. Click {self.start_action.text()}, or press Ctrl+Enter."
        words = " ".join(filter(None, (self._activity(state) if state else "", obstacle or done))) or ready
        is_fault = bool(self.editor.problem) or (state is not None and state.phase is CapturePhase.FAILED)
        is_doubtful = obstacle or (state and state.phase.ended and state.stored and state.warnings)
        style = f"QLabel {{ color: {theme.ERROR if is_fault else theme.WARNING if is_doubtful else theme.TEXT}; }}"
        self.message.setText(words)
        say(self.caution, " ".join(state.warnings) if state and self.run else "")
        if style != self.message.styleSheet():
            self.message.setStyleSheet(style)
        self.scene_bar.setValue(round(1000 * state.scene_fraction) if state and self.run else 0)
        left = f", about {max(round(state.remaining_s / 60), 1)} min of rig time left" if state and self.run else ""
        count = len(self._stored.keys() - {plan.reference_name}) if plan else 0
        self.tally.setText(f"{count} of {len(plan.scenes)} scenes{left}" if plan else "")
        # It is read from the bench, with a hand on the mount.
        font = theme.font(22, bold=True) if state and self.run and state.turns else theme.font(13)
        if font != self.message.font():
            self.message.setFont(font)

    def _activity(self, state: CaptureState) -> str:
        """With what the operator is to do next."""
        if self._asking is CapturePhase.WAITING:
            return f"{state.activity}, and then press G."
        if self._asking is CapturePhase.REVIEWING and state.review and state.review.refused:
            return f"This take of {state.scene} gave no result. Retake it, or skip it."
        if self._asking is CapturePhase.REVIEWING:
            return f"Accept or retake {state.scene} before you touch it."
        if state.phase is CapturePhase.PAUSED:
            return "Paused. Click Go on, or press H."
        return state.activity

    def _start(self) -> None:
        plan, found = self.editor.plan, self.dataset.survey
        if plan is None or found is None or self.run:
            return
        self._is_unattended, self._wants_pause, self._awaits_cable = self.unattended_box.isChecked(), False, False
        run = self.run = CaptureRun(
            plan,
            found.folder,
            resume=found.plan is not None,
            retake=self._retakes,
            unattended=self._is_unattended,
            on_change=self._keep_review,
        )
        lend = self.rig.lender("the capture", self.editor.kind)

        def work(_: Job) -> None:
            with lend() as rig:
                run.run(rig)

        self.services.banner.hide()
        self.dataset.remember()
        self._job = self.services.jobs.start("Capturing", work, self._check_ending, must_finish=True)
        self._job.ask_to_cancel = self._ask_to_cancel
        self._job.stated_left_s = lambda: run.state.remaining_s or None
        self._swap_panels()
        self.setFocus()
        self.refresh()

    def _keep_review(self, state: CaptureState) -> None:
        """On the run's thread. An unattended run moves on before the window's timer would see its verdict."""
        self._last_review = state.review or self._last_review

    def _check_ending(self, _: None) -> None:
        if self.run and self.run.state.phase is CapturePhase.FAILED:
            # The operator may be in another workspace, or closing the window.
            self.services.jobs.failed.emit(self._job)
            self.services.banner.show_error(PolarlabError(self.run.state.activity))

    def _end(self) -> None:
        state = self.state
        retaken = {outcome.scene for outcome in state.stored} if state else set()
        has_failed = state is not None and state.phase is CapturePhase.FAILED
        self._retakes = tuple(name for name in self._retakes if has_failed and name not in retaken)
        if state and state.scene:
            self.editor.mark_kept()  # The dataset holds it now.
        else:
            self.dataset.offer_again()  # The run may have been refused for its plan.
        self.state = state if state and state.phase.ended else None
        self.run = self._job = self._last_review = None
        self._is_leaving = self._wants_pause = False
        self.dataset.read_again()
        self._swap_panels()

    def _swap_panels(self) -> None:
        self.make_room(self._left.isHidden() or self._right.isHidden())

    def _forget_run(self) -> None:
        self.state, self._retakes, self._stored = None, (), {}

    def _retake_selected(self) -> None:
        self._retakes = tuple(name for name in self.scenes.selected if name in self._stored)
        self._start()

    def _decide(self, decision: Decision) -> None:
        # One slip of a finger must not lose a scene, which is then cleared from the table.
        if decision is Decision.SKIP and self._asking is CapturePhase.REVIEWING and self.state:
            words = f"{self.state.scene} is taken, but not stored. Discard it, and go on to the next scene?"
            confirm(self, "Skip the scene", words, yes="Discard", no="Keep", on_yes=lambda: self._answer(decision))
        elif decision is Decision.SKIP and self.state and self.state.turns:
            words = f"{self.state.scene} is partly taken. Discard its frames, and go on to the next scene?"
            confirm(self, "Skip the scene", words, yes="Discard", no="Keep", on_yes=lambda: self._answer(decision))
        else:
            self._answer(decision)

    def _answer(self, decision: Decision) -> None:
        if self.run and self._asking:
            self._answered = self.state
            self.stage.live.stop()
            self.run.decide(decision)
            self.decisions.show_review(None, self.stage.review)

    def _toggle_pause(self) -> None:
        if self.run:
            self._wants_pause = not self._wants_pause
            (self.run.pause if self._wants_pause else self.run.resume)()

    def _ask_to_cancel(self) -> None:
        begun = CapturePhase.CAPTURING, CapturePhase.PAUSED, CapturePhase.REVIEWING
        if self.run and (self.run.state.phase in begun or self.run.state.turns):
            words = "The scene on the table is not stored yet. Accepted scenes are kept, and you can resume later."
            confirm(self, "Cancel the capture", words, yes="End the run", no="Keep capturing", on_yes=self._cancel)
        else:
            self._cancel()

    def _cancel(self) -> None:
        if self.run:
            self.run.cancel()

    def _find_zero(self) -> None:
        if plan := self.editor.plan:
            # Sheet polarizers are at their best in the green.
            ZeroDialog(self.services, self.rig, plan.filters[len(plan.filters) // 2].slot, self).open()

    def _open_in_datasets(self) -> None:
        if found := self.dataset.survey:
            self.handed_over.emit("Datasets", [found.folder])

    def _tool_bar(self) -> ToolBar:
        bar = ToolBar()
        tip = "Capture the scenes still to do"
        self.start_action = action(bar, "Start", "Ctrl+Return", tip, self._start, icon="play")
        self.pause_action = action(bar, "Pause", "H", "Hold the run, or go on", self._toggle_pause, icon="pause")
        self.cancel_action = action(
            bar, "Cancel", "", "End the run. Accepted scenes stay.", self._ask_to_cancel, icon="close"
        )
        bar.addSeparator()
        tip = "Ask nothing: accept good scenes, retry faulty ones, and then flag them"
        self.unattended_box = check_box("Unattended", tip)
        bar.addWidget(self.unattended_box)
        bar.addWidget(spacer())
        self.simulated_badge = bar.add_simulated_badge(
            "These scenes are computed, not measured. The dataset says so too."
        )
        bar.addWidget(spacer())
        tip = "Browse this dataset, train on it, evaluate it or export it"
        self.datasets_action = action(bar, "Open in Datasets", "", tip, self._open_in_datasets, icon="open")
        bar.addSeparator()
        bar.addAction(self.services.devices_action)
        return bar

    def _lay_out(self, tool_bar: ToolBar) -> None:
        self.rig.column.addWidget(self.zero_button)
        self._left = SidePanel(280, set())
        self.stage.viewer.add_section(self._left, self.stage.viewer.probe)
        for title, section in (("Devices", self.rig), ("Dataset", self.dataset), ("Plan", self.editor)):
            self._left.add_section(title, section)
        self._right = QFrame()
        self._right.setProperty("role", "panel")
        self._right.setFixedWidth(272)
        right = QVBoxLayout(self._right)
        right.addWidget(self.decisions, 1)
        right.addWidget(self.tally)
        right.addWidget(self.scenes, 1)
        right.addWidget(self.retake_button)
        self.message.setContentsMargins(10, 5, 10, 5)
        self.caution.setContentsMargins(10, 0, 10, 5)
        middle = stack(self.message, self.caution, self.scene_bar, self.stage, grows=self.stage)
        body = flanked(middle, left=self._left, right=self._right)
        self.setLayout(stack(tool_bar, body, grows=body))
        self.setFocusProxy(self.stage)
