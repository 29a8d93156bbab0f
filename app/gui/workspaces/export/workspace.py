"""The Batch workspace: a queue of inputs, beside the settings that they are exported with."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit
from rich.filesize import decimal

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.keeping import offer_saving_rows
from polarlab.app.gui.base.notices import batch_warnings
from polarlab.app.gui.base.task import TaskControls
from polarlab.app.gui.base.workspace import Services, Workspace
from polarlab.app.gui.importing.dialog import ImportDialog, ask_for_preset
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.banner import show_in_desktop
from polarlab.app.gui.widgets.controls import action, disable_because, explain, file_dialog, paragraph, push_button, say
from polarlab.app.gui.widgets.folding import flanked
from polarlab.app.gui.widgets.layouts import SidePanel, ToolBar, column, side_by_side, spacer, stack
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.widgets.words import report_words, warning_words
from polarlab.app.gui.workspaces.export.form import ExportForm
from polarlab.app.gui.workspaces.export.queue import QueueList
from polarlab.app.workflows.batch import OutputOutcome, Report, plan_batch, run_batch
from polarlab.app.workflows.batch.command import convert_command
from polarlab.app.workflows.batch.planning import with_photograph_look
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.words import counted
from polarlab.processing.display import DisplaySettings
from polarlab.processing.figures.views import FigureSettings
from polarlab.processing.files.inputs import ImportPreset, find_inputs

_RUNNING = "The batch is running. Let it finish, or cancel it."
_EMPTY = "Add something to the queue first."


class BatchWorkspace(Workspace):
    title = "Batch"
    manual_topic = "files.md#convert-and-export"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.report: Report | None = None
        self._preset = ImportPreset()
        self._is_unfinished = False
        self._folder = Path.home()
        # The batch's thread fills these three.
        self._warnings: list[str] = []
        self._new_outcomes: deque[OutputOutcome] = deque()
        self._frames: list[tuple[Path, int]] = []
        self.queue = QueueList()
        offer_saving_rows(self.queue, services, "batch")
        self.form = ExportForm(services)
        self.controls, self.preset_label = TaskControls(services), paragraph("muted")
        self.controls.cancel_button.hide()  # The toolbar has one.
        self.cause_label, self.warning_label = paragraph("fault"), paragraph("warning")
        for label in (self.controls.message, self.cause_label, self.warning_label):
            label.setContentsMargins(10, 6, 10, 6)
        self.scheduler_box = QLineEdit(placeholderText="None: work on this computer")
        explain(self.scheduler_box, "A running Dask scheduler, as tcp://HOST:8786. Your frames are sent to it.")
        self.import_button = push_button("Choose…", "Preview the selected input, or the first", self._ask_import)
        self.preset_button = push_button("Load a preset…", "Use saved import settings", self._ask_preset)
        self.forget_button = push_button("Clear", "Forget these settings", lambda: self._use_preset(ImportPreset()))
        self._lay_out(self._tool_bar())
        self.menus = {
            "&File": [self.files_action, self.folder_action, None, self.report_action, self.show_action],
            "&Edit": [self.remove_action, self.clear_action, None, self.command_action],
            "&Run": [self.dry_action, self.start_action, self.cancel_action],
        }
        self.controls.refreshed.connect(self._refresh)
        self.form.changed.connect(self._refresh)
        self.queue.itemSelectionChanged.connect(self._refresh)
        self._use_preset(self._preset)

    @property
    def job(self) -> Job | None:
        return self.controls.job

    def open_paths(self, paths: Sequence[Path]) -> bool:
        """What is added during a run waits for the next."""
        if len(paths) == 1 and paths[0].suffix.lower() == ".toml":
            self._load_preset(paths[0])
        elif paths:
            self._folder, self._is_unfinished = paths[0].parent, True
            self.queue.add(path.absolute() for path in paths)
            if self.job is None:
                self._say_how_many()
            self._refresh()
        return True

    def losses_on_closing(self) -> list[str]:
        if self.job and self.job.must_finish:
            return ["The batch will end. Its finished files are kept, and a later run skips them."]
        return ["The batch queue has work left, and will be forgotten."] * self._is_unfinished

    def may_close(self, close: Callable[[], object]) -> bool:
        self._cancel()
        return True

    def shut_down(self) -> None:
        self._cancel()

    def _run(self, *, dry: bool) -> None:
        paths, folder, scheduler = self.queue.paths, self.form.destination.folder, self._scheduler
        make_settings, has_preset = self.form.settings(importing=self._preset), self.form.preset_box.preset is not None

        self._warnings = []

        @batch_warnings(self._warnings.append)
        def work(job: Job) -> tuple[Report, int]:
            settings = make_settings()
            if not has_preset and settings.figure.display == DisplaySettings():
                settings = with_photograph_look(paths, folder, settings)
            plan = plan_batch(paths, folder, settings, progress=job.report_progress, cancel=job.cancel)
            if dry:
                return plan.report(), plan.free_bytes
            self._new_outcomes.extend(plan.report().outcomes)
            job.report_progress(0)
            self._frames = [(each.source.path, sum(1 for _ in each.frames_left())) for each in plan.jobs]
            report = run_batch(
                plan,
                scheduler=scheduler,
                progress=job.report_progress,
                cancel=job.cancel,
                on_outcome=self._new_outcomes.append,
            )
            return report, plan.free_bytes

        self.queue.keep(paths)
        self.report, self._frames, self._new_outcomes, self._is_unfinished = None, [], deque(), True
        title = "Checking the batch" if dry else "Running the batch"
        self.controls.run(title, work, partial(self._show_report, paths), must_finish=not dry, resumable=True)

    def _show_report(self, paths: list[Path], found: tuple[Report, int]) -> None:
        self.report, free_bytes = found
        self._frames = []
        self.queue.show_report(self.report)
        statuses = {each.status for each in self.report.outcomes}
        self._is_unfinished = self.queue.paths != paths or not statuses <= {"written", "skipped"}
        is_compressed = self.form.smaller.compress_box.isChecked()
        words = f"{report_words(self.report, is_compressed=is_compressed)} · {decimal(free_bytes)} free"
        is_tight = sum(each.size_bytes for each in self.report.outcomes if each.status == "planned") > free_bytes
        colour = theme.WARNING if self.report.failures or is_tight else theme.TEXT
        self.controls.say(words + " · That may not fit." * is_tight, colour)
        if not self.isVisible():
            self.services.status_bar.showMessage(f"Batch: {words}")

    def _cancel(self) -> None:
        if self.job:
            self.job.cancel.set()

    def _say_how_many(self) -> None:
        count, advice = len(self.queue.paths), "Dry run lists what would be written, and Start writes it."
        self.controls.say(f"{counted(count, 'input')} in the queue. {advice}" if count else "")

    def _refresh(self) -> None:
        if self.job:
            self._show_progress(self.job.fraction or 0)
        elif self._frames:  # The run failed as a whole, so its rows' states no longer hold.
            self._frames = []
            self.queue.keep(self.queue.paths)
        say(self.cause_label, self.queue.cause[:600])
        say(self.warning_label, warning_words(self._warnings[:]))
        running, obstacle = _RUNNING if self.job else None, None if self.queue.paths else _EMPTY
        disable_because(self.clear_action, running or obstacle)
        disable_because(self.import_button, running or obstacle)
        try:
            self.form.settings()
        except InputError as error:
            obstacle = str(error)
        for entry in (self.start_action, self.dry_action):
            disable_because(entry, running or obstacle)
        for part in (self.form, self.scheduler_box, self.preset_button):
            disable_because(part, running)
        disable_because(self.forget_button, running or "Nothing is stated." * (self._preset == ImportPreset()))
        disable_because(self.command_action, obstacle)
        disable_because(self.cancel_action, None if running else "No batch is running.")
        disable_because(
            self.remove_action, running or (None if self.queue.selected_paths else "Select what you added.")
        )
        disable_because(self.report_action, None if self.report else "Run the batch, or a dry run, first.")

    def _show_progress(self, fraction: float) -> None:
        while self._new_outcomes:
            self.queue.show_outcome(self._new_outcomes.popleft())
        total = sum(frames for _, frames in self._frames)
        done = fraction * total
        if total:
            self.controls.say(f"{int(done + 1e-6)} of {counted(total, 'frame')} exported")
        for path, frames in self._frames:
            if done + 1e-6 < frames:
                self.queue.show_progress(path, max(done, 0) / frames)
                break
            done -= frames

    @property
    def _scheduler(self) -> str | None:
        return self.scheduler_box.text().strip() or None

    def _browse(self, mode: QFileDialog.FileMode) -> None:
        dialog = file_dialog(self, "Add to the queue", self._folder, mode)
        dialog.filesSelected.connect(lambda names: self.open_paths([Path(name) for name in names]))
        dialog.open()

    def _keep(self, paths: Sequence[Path]) -> None:
        self.queue.keep(paths)
        self._warnings = []
        self.report, self._is_unfinished = None, self._is_unfinished and bool(paths)
        self._say_how_many()
        # One camera's layout must not pass unseen to the next camera's files.
        self._use_preset(self._preset if paths else ImportPreset())

    def _ask_to_empty(self) -> None:
        words = f"Take {counted(len(self.queue.paths), 'input')} off the queue, and forget the results"
        words += " and the import settings" * (self._preset != ImportPreset()) + "? No file is deleted."
        confirm(self, "Empty the queue", words, yes="Empty it", no="Keep it", on_yes=lambda: self._keep([]))

    def _remove(self) -> None:
        selected = set(self.queue.selected_paths)
        self._keep([path for path in self.queue.paths if path not in selected])

    def _ask_import(self) -> None:
        def ask(found: list[Path]) -> None:
            sample = found[0] if found else path
            dialog = ImportDialog(sample, preset, self.services, self, accept_words="Use these")
            dialog.chosen.connect(self._use_preset)
            dialog.open()

        path, preset = self.queue.sample_path, self._preset
        self.services.jobs.start("Opening", lambda _: find_inputs([path], preset), ask)

    def _ask_preset(self) -> None:
        ask_for_preset(self, self._folder, self._load_preset)

    def _load_preset(self, path: Path) -> None:
        self.services.jobs.start("Reading the preset", lambda _: ImportPreset.load(path), self._use_preset)

    def _use_preset(self, preset: ImportPreset) -> None:
        self._preset = preset
        stated = preset.model_dump(exclude={"format", "version"}, exclude_defaults=True)
        stated |= {"size": "{}×{}".format(*preset.size)} if preset.size else {}
        words = " · ".join(key.replace("_", " ") + f" {value}" * (value is not True) for key, value in stated.items())
        self.preset_label.setText(words or "None. Only files from other programs need their layout stated.")
        self._refresh()

    def _show_folder(self) -> None:
        if (folder := self.form.destination.folder).is_dir():
            show_in_desktop(folder)
        else:
            self.services.announce(f"Nothing has been saved in {folder} yet.")

    def _ask_report(self) -> None:
        if self.report:
            suggestion = self.form.destination.folder / "report.csv"
            self.services.ask_and_save(self, "the report", suggestion, partial(self.report.save, overwrite=True))

    def _copy_command(self) -> None:
        paths, folder, scheduler = self.queue.paths, self.form.destination.folder, self._scheduler
        make_settings, figure_file = self.form.settings(importing=self._preset), self.form.preset_box.path

        def work(_: Job) -> tuple[str, bool]:
            settings = make_settings()
            differs = settings.has_pictures and not figure_file and settings.figure != FigureSettings(settings.views[0])
            return convert_command(paths, folder, settings, scheduler, figure_file), differs

        def copy(found: tuple[str, bool]) -> None:
            QApplication.clipboard().setText(found[0])
            remark = (
                " Its pictures will have the default display settings. To keep these, save a figure preset." * found[1]
            )
            self.services.announce(f"Copied the command.{remark}")

        self.services.jobs.start("", work, copy)

    def _tool_bar(self) -> ToolBar:
        bar = ToolBar()
        files, folder = QFileDialog.FileMode.ExistingFiles, QFileDialog.FileMode.Directory
        tip = "Add frames or recordings"
        self.files_action = action(bar, "Add &files…", "Ctrl+O", tip, lambda: self._browse(files), icon="open")
        tip = "Add a dataset, or all that a folder holds"
        self.folder_action = action(bar, "Add a f&older…", "Ctrl+Shift+O", tip, lambda: self._browse(folder))
        self.remove_action = action(bar, "&Remove", "Del", "Take it off the queue. Its files stay.", self._remove)
        self.clear_action = action(bar, "&Empty the queue", "", "The files stay", self._ask_to_empty)
        bar.addSeparator()
        tip = "List what would be written, skipped or refused, and write nothing"
        self.dry_action = action(bar, "&Dry run", "F6", tip, lambda: self._run(dry=True))
        tip = "Export all that is not finished"
        self.start_action = action(bar, "&Start", "Ctrl+Return", tip, lambda: self._run(dry=False), icon="play")
        self.cancel_action = action(bar, "&Cancel", "", "Stop. Finished files stay.", self._cancel, icon="close")
        bar.addWidget(spacer())
        tip = "Open it in the file manager"
        self.show_action = action(bar, "S&how the folder", "", tip, self._show_folder)
        self.report_action = action(bar, "Save the re&port…", "Ctrl+S", "What became of each input", self._ask_report)
        tip = "Copy the polarlab convert command that does this batch"
        self.command_action = action(bar, "Copy the co&mmand", "Ctrl+Shift+C", tip, self._copy_command)
        return bar

    def _lay_out(self, tool_bar: ToolBar) -> None:
        panel = SidePanel(424, set())
        panel.add_section("Export", self.form)
        buttons = side_by_side(self.import_button, self.preset_button, self.forget_button)
        panel.add_section("Import settings", column(self.preset_label, buttons))
        panel.add_section("Dask scheduler", self.scheduler_box)
        middle = stack(self.controls, self.queue, self.warning_label, self.cause_label, grows=self.queue)
        body = flanked(middle, right=panel)
        self.setLayout(stack(tool_bar, body, grows=body))
        self.setFocusProxy(self.queue)
