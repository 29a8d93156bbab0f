"""Asks which frames to merge or reduce, does it, and offers the result."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QLineEdit, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.task import TaskControls, main_button
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.importing.dialog import ImportDialog
from polarlab.app.gui.widgets import typed
from polarlab.app.gui.widgets.controls import (
    choice_box,
    disable_because,
    explain,
    file_dialog,
    plain_label,
    push_button,
)
from polarlab.app.gui.widgets.dialog import HeadedDialog
from polarlab.app.gui.widgets.layouts import form, side_by_side
from polarlab.app.gui.widgets.saving import Destination, ask_for_folder, unused_path
from polarlab.app.gui.workspaces.combine.kinds import (
    AIR,
    AXIS_OFFSET,
    COMBINATIONS,
    EXPOSURES,
    REFERENCE,
    RETARDANCE,
    Combination,
    CombineRequest,
    in_field_words,
)
from polarlab.app.workflows.library.importing import ImportQuestion, question_about
from polarlab.app.workflows.polarimetry.folder import open_sweep
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.inputs import ImportPreset, input_suffixes
from polarlab.processing.files.reading import find_frames, natural

_FIELDS = {
    EXPOSURES: ("as recorded", "One for each frame, in the order of their names, with spaces between them"),
    AIR: ("none: the plates are taken as stated", "A folder of such frames without the sample, to calibrate on"),
    REFERENCE: ("none", "A folder with a sweep of light that is linear at 0°, from which the plate is fitted"),
    RETARDANCE: ("fitted", "One value. Or one for each colour of a Stokes sweep, or each plate of a Mueller sweep."),
    AXIS_OFFSET: ("fitted", "The plate's true fast axis less the one in the frames' names"),
}


class CombineDialog(HeadedDialog):
    opened = Signal(object)
    """The paths to show."""

    def __init__(self, services: Services, parent: QWidget) -> None:
        super().__init__(parent, "Merge or reduce frames", "Show the result")
        self.setMinimumSize(600, 400)
        self.heading.setText("Frames that you took by other means")
        self.output: Path | None = None
        self._services, self._preset = services, ImportPreset()
        self._files: list[Path] = []
        """Those that were picked one by one, for as long as the box of the frames is not typed in."""
        self.kind_box = choice_box("What to make of the frames", [(each.title, None) for each in COMBINATIONS])
        self.hint = plain_label(role="muted", wrap=True)
        self.frames_edit, self.destination = QLineEdit(), Destination()
        explain(self.frames_edit, "The folder that holds the frames. A bracket may also be one stack.")
        self.files_button = push_button("Files…", "Choose the bracket's frames one by one", self._ask_for_files)
        self.edits = {label: QLineEdit(placeholderText=empty) for label, (empty, _) in _FIELDS.items()}
        self._form = form(fields := QWidget())
        self._form.addRow("Frames", side_by_side(self.frames_edit, self._browser(self.frames_edit), self.files_button))
        self._rows: dict[str, QWidget] = {}
        for label, edit in self.edits.items():
            explain(edit, _FIELDS[label][1])
            self._rows[label] = side_by_side(edit, self._browser(edit)) if label in (AIR, REFERENCE) else edit
            self._form.addRow(label, self._rows[label])
        self._form.addRow("Save in", self.destination)
        self.start_button = main_button("Start", "Make the result, and save it under a new name", self._start)
        tip = "State the layout, depth or levels of files that do not, or that state them wrongly"
        self.options_button = push_button("Import options…", tip, partial(self._start, always_ask=True))
        self.controls = TaskControls(services, self.start_button, self.options_button)
        self.cancel_button.setText("Close")
        self._fields = fields
        for part in (self.kind_box, self.hint, fields, self.controls):
            self.column.addWidget(part)
        self.column.addStretch(1)
        self.column.addWidget(self.buttons)
        self.kind_box.currentIndexChanged.connect(self._refresh)
        self.frames_edit.textChanged.connect(self._change_frames)
        self.controls.refreshed.connect(self._refresh)
        self.accepted.connect(lambda: self.opened.emit([self.output]))
        self._refresh()

    @property
    def kind(self) -> Combination:
        return COMBINATIONS[self.kind_box.currentIndex()]

    def done(self, result: int) -> None:
        if job := self.controls.job:
            job.cancel.set()
            self.controls.job = None  # Its end must not reach widgets that are gone.
        super().done(result)

    def _browser(self, edit: QLineEdit) -> QWidget:
        def ask() -> None:
            ask_for_folder(self, "Choose the frames' folder", self._nearby, lambda path: edit.setText(str(path)))

        return push_button("Folder…", "Choose a folder", ask)

    @property
    def _nearby(self) -> Path:
        path = self._files[0] if self._files else Path(self.frames_edit.text())
        return path.parent if path.is_absolute() else Path.home()

    def _ask_for_files(self) -> None:
        def take(names: list[str]) -> None:
            files = sorted(map(Path, names), key=natural)
            self.frames_edit.setText(", ".join(path.name for path in files))
            self._files = files

        dialog = file_dialog(self, "Choose the bracket's frames", self._nearby, QFileDialog.FileMode.ExistingFiles)
        dialog.filesSelected.connect(take)
        dialog.open()

    def _change_frames(self) -> None:
        # What was stated of one set of files never opens another unasked.
        self._files, self._preset = [], ImportPreset()
        self._refresh()

    def _refresh(self) -> None:
        kind, busy = self.kind, "Wait for the work's end, or cancel it." if self.controls.job else None
        self.hint.setText(kind.hint)
        self.files_button.setVisible(not kind.plates)
        self.edits[RETARDANCE].setPlaceholderText("from the air, or else 90" if AIR in kind.fields else "fitted")
        for label, field in self._rows.items():
            self._form.setRowVisible(field, label in kind.fields)
        for part in (self.kind_box, self._fields):
            disable_because(part, busy)
        for button in (self.start_button, self.options_button):
            disable_because(button, busy or (None if self.frames_edit.text().strip() else "Choose the frames first."))
        disable_because(self.accept_button, busy or (None if self.output else "Nothing has been made yet."))

    def _start(self, *, always_ask: bool = False) -> None:
        kind, files, text, preset = self.kind, self._files, self.frames_edit.text(), self._preset
        texts, folder = {label: edit.text() for label, edit in self.edits.items()}, self.destination.folder

        def work(job: Job) -> ImportQuestion | tuple[Path, list[str]]:
            paths = files if files and not kind.plates else [typed.path(text, "Frames")]
            frames = _frames_in(paths, kind.plates)
            if question := question_about(frames, preset, always_ask=always_ask, alone=True):
                return question
            stem, suffix = kind.ending.split(".")
            named = paths[0].parent.name if len(paths) > 1 else paths[0].name if paths[0].is_dir() else paths[0].stem
            output = unused_path(folder, named + stem, f".{suffix}")
            try:
                return output, list(map(in_field_words, kind.make(CombineRequest(paths, texts, preset), output, job)))
            except InputError as error:
                raise InputError(in_field_words(str(error))) from error

        self.output = None
        self.controls.run("Reading the frames", work, self._show)

    def _show(self, outcome: ImportQuestion | tuple[Path, list[str]]) -> None:
        if isinstance(outcome, ImportQuestion):
            trial, services = outcome.trial, self._services
            dialog = ImportDialog(
                trial.path, self._preset, services, self, others=outcome.others, trial=trial, accept_words="Start"
            )
            dialog.chosen.connect(self._start_with)
            dialog.open()
        else:
            self.output, sentences = outcome
            self.controls.say("\n".join((f"Saved {self.output}", *sentences)))

    def _start_with(self, preset: ImportPreset) -> None:
        self._preset = preset
        self._start()


def _frames_in(paths: list[Path], plates: int) -> list[Path]:
    if plates:
        return list(open_sweep(paths[0], plates).files)
    if frames := find_frames(paths[0], input_suffixes()) if paths[0].is_dir() else paths:
        return frames
    raise InputError(f"{paths[0]} holds no frames. Choose the bracket's folder.")
