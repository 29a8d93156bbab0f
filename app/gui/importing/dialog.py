"""Asks what a file does not state, and previews each answer. The samples and the folder's last answer preselect."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.importing.answers import FolderAnswers
from polarlab.app.gui.importing.choices import DepthChoices, LayoutChoices, ProductPreviews
from polarlab.app.gui.importing.fields import ImportFields
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import disable_because, explain, plain_label, push_button
from polarlab.app.gui.widgets.dialog import HeadedDialog
from polarlab.app.gui.widgets.layouts import row, stack
from polarlab.app.gui.widgets.saving import ask_for_file, ask_where_to_save
from polarlab.app.gui.widgets.words import without_options
from polarlab.app.workflows.library.importing import ImportTrial, try_preset
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.layout import IMX250MYR, Layout
from polarlab.processing.files.formats.import_preset import ImportPreset

_FORMS = {
    "tiles": ("tiles", "four tiles"),
    "angles": ("angles", "a page for each angle"),
    "interleaved": ("angles", "a channel for each angle"),
}
_CHECK_AOP = "No picture tells the order of the angles, so check AoP on something that you know."


class ImportDialog(HeadedDialog):
    """`open` it, and connect `chosen`. It starts from `preset`, and reads the file off the window's thread."""

    chosen = Signal(object)
    """The `ImportPreset`, with which the file's first frame has been read."""

    def __init__(
        self,
        path: Path,
        preset: ImportPreset,
        services: Services,
        parent: QWidget,
        *,
        others: int = 0,
        trial: ImportTrial | None = None,
        accept_words: str = "Open",
    ) -> None:
        """`others` is how many more files the answer is for. `trial` is that of `preset`, if it is already made."""
        super().__init__(parent, "How was this file taken?", accept_words)
        self.preset = preset
        self._open_questions: set[str] = set()
        """Which of the form, bits and axes the samples may still preselect."""
        self._preselected: dict[str, str] = {}
        self._path, self._jobs, self._others = path, services.jobs, others
        self._trial, self._tried = trial or ImportTrial(path), preset if trial else None
        self._answers = FolderAnswers(services.settings)
        self.is_reading = self._accepts_when_tried = self._is_done = False
        self._lay_out()
        recalled = self._answers.recall(path) if preset == ImportPreset() else None
        self._show_preset(recalled or preset)
        self._is_recalled = recalled is not None
        self._show_trial()
        # A focus ring around the first choice would look like a guess.
        self.setFocus()

    def accept(self) -> None:
        self._accepts_when_tried = self.is_reading
        if not self.is_reading and self.accept_button.isEnabled():
            self._answers.remember(self._path, self.preset)
            self.chosen.emit(self.preset)
            super().accept()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Enter in a field asks for its preview, and must not open the file unseen.
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if not (is_enter and self.fields.isAncestorOf(self.focusWidget())):
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        # It grows when the file has been read, which on a small screen would hide its buttons.
        below_px = self.frameGeometry().bottom() - (room := self.screen().availableGeometry()).bottom()
        if self.isVisible() and below_px > 0 and self.height() > event.oldSize().height() > 0:
            self.move(self.x(), max(self.y() - below_px, room.top()))
        beyond_px = self.frameGeometry().right() - room.right()
        if self.isVisible() and beyond_px > 0 and self.width() > event.oldSize().width() > 0:
            self.move(max(self.x() - beyond_px, room.left()), self.y())

    def done(self, result: int) -> None:
        self._is_done = True
        super().done(result)

    def _lay_out(self) -> None:
        self.fields = ImportFields()
        self.layouts, self.depths, self.previews = LayoutChoices(), DepthChoices(), ProductPreviews()
        for signal in (self.layouts.chosen, self.layouts.other_edit.textEdited):
            signal.connect(lambda *_: self._answer("form"))
        self.depths.chosen.connect(lambda: self._answer("bits"))
        self.fields.axes_box.editTextChanged.connect(lambda: self._settle("axes"))
        self.fields.changed.connect(self._answer)
        self.origin = plain_label(role="muted", wrap=True)
        self.problem = plain_label(role="warning", wrap=True)
        self.problem.setContentsMargins(8, 18, 0, 0)
        self.problem.setAlignment(Qt.AlignmentFlag.AlignTop)
        right = QVBoxLayout()
        right.addWidget(self.layouts)
        right.addWidget(self.depths)
        right.addLayout(stack(self.previews, self.problem, grows=self.problem, across=True))
        right.addStretch(1)
        body = QHBoxLayout()
        body.setSpacing(16)
        body.addWidget(self.fields, 0, Qt.AlignmentFlag.AlignTop)
        body.addLayout(right, 1)
        right.setSpacing(6)

        self.load_button = push_button("Load a preset…", "Take the settings from a saved preset", self._load)
        self.save_button = push_button("Save as a preset…", "For this dialog, and for --import-preset", self._save)
        self.note = plain_label(role="muted")
        explain(self.accept_button, "Read the files as they are shown here")
        self.cancel_button.setAutoDefault(False)
        self.column.addWidget(self.origin)
        self.column.addLayout(body, 1)
        self.column.addLayout(row(self.load_button, self.save_button, self.note, self.buttons))

    def _show_preset(self, preset: ImportPreset) -> None:
        name, *offset = (preset.layout or "").split("+")
        x, y = map(int, offset or (0, 0))
        self.depths.bits = preset.bits
        self.fields.show_preset(preset, (x, y))
        self.layouts.choose(name, "tiles" if preset.tiles else "angles" if preset.angles else None)
        stated = {"form": preset.layout or preset.tiles or preset.angles, "bits": preset.bits, "axes": preset.axes}
        self._open_questions = {key for key, value in stated.items() if not value}
        self._preselected = {}
        self._is_recalled, self._has_bayer = False, bool(preset.angles and preset.layout)

    def _settle(self, question: str) -> None:
        """The samples never overrule the operator."""
        self._open_questions.discard(question)
        self._preselected.pop(question, None)

    def _answer(self, question: str = "") -> None:
        self._settle(question)
        self._is_recalled = False
        self._show_trial()

    def _preselect(self) -> None:
        """From the latest samples, since another size, array or axis order gives others."""
        trial, samples, found = self._trial, self._trial.samples, {}
        if "axes" in self._open_questions and trial.likely_axes:
            with QSignalBlocker(self.fields):
                self.fields.axes_box.setEditText(trial.likely_axes)
            found["axes"] = f"the axes {trial.likely_axes}"
        if "form" in self._open_questions:
            form, words = _FORMS.get(samples.form or "", (None, "")) if trial.needs_layout else (None, "")
            layout = samples.layout if trial.needs_layout and trial.sample else None
            self.layouts.choose(layout.name if layout else "", form)
            found["form"] = words or (("colour" if layout.colours == 3 else "mono") if layout else "")
        # Once it is stated, the reading no longer tells that it was needed.
        if "bits" in self._open_questions and (trial.needs_bits or self.depths.bits):
            self.depths.bits = samples.bits if samples.bits in trial.white_levels else None
            found["bits"] = f"{self.depths.bits} bits" if self.depths.bits else ""
        self._preselected |= found

    def _drop_unfitting_answer(self) -> None:
        """A folder may hold several cameras' files, and these samples outrank what was said of others."""
        trial, stated, seen = self._trial, self.preset.parsed_layout, self._trial.samples.layout
        is_other_sensor = (
            stated and seen and not self._has_bayer and stated.is_polarized and stated.colours != seen.colours
        )
        is_unused = (
            stated and not (trial.needs_layout or trial.lacks_bayer_order),
            self.preset.bits and not trial.white_levels,
            self.preset.gamma and not trial.samples.has_gamma,
            self.preset.series and not trial.series_count,
        )
        if trial.fault or is_other_sensor or any(is_unused):
            self._show_preset(ImportPreset())

    def _gathered(self) -> ImportPreset:
        fields, form = self.fields, self.layouts.form
        values = {
            "bits": self.depths.bits,
            "tiles": fields.tiles_box.currentData() if form == "tiles" else None,
            "angles": (fields.angles_box.currentText().strip() or None) if form == "angles" else None,
        }
        return ImportPreset.of(fields.values() | values)

    def _check(self) -> None:
        """Gather the choices, read the file again if they have changed, and say what stands in the way."""
        trial, form, fault = self._trial, self.layouts.form, ""
        # It is kept, since a reading with an order no longer lacks one.
        self._has_bayer |= trial.lacks_bayer_order
        has_bayer = self._has_bayer and (form == "angles" or not trial.needs_layout)
        self.fields.show_form(form, trial, has_bayer=has_bayer)
        try:
            self.preset = self._gathered()
            if has_bayer:
                order = self.fields.bayer_box.currentData()
                self.preset = self.preset.changed(layout=IMX250MYR.with_bayer_order(order) if order else None)
            elif name := self.layouts.name:
                self.preset = self.preset.changed(layout=Layout.parse(name).cropped(*self.fields.offset))
        except InputError as error:
            fault = str(error)
        if self.preset != self._tried and not self.is_reading:
            self._try(self.preset)
        if not (fault or self.is_reading):
            fault = trial.fault or ("" if form else trial.mosaic_fault)
        reason = fault or self._missing()
        self.problem.setText(without_options(reason))
        self.problem.setStyleSheet(f"color: {theme.WARNING if fault else theme.MUTED}")
        disable_because(self.accept_button, without_options(reason))
        disable_because(self.save_button, reason or ("The file is being read." if self.is_reading else None))
        self.accept_button.setDefault(not reason)
        shown = trial.reading or trial.plain
        self.previews.show_item(shown.item if shown and not fault else None)
        preselected = ", ".join(filter(None, self._preselected.values()))
        words = f"Preselected from the samples: {preselected}. " * bool(preselected)
        self.origin.setText("As you last answered for this folder. " * self._is_recalled + words + _CHECK_AOP)

    def _missing(self) -> str:
        trial, preset, form = self._trial, self.preset, self.layouts.form
        if trial.headerless_bytes is not None and not (preset.pixel_format and preset.size):
            return "Choose a pixel format and a size first."
        if trial.needs_array and not preset.array:
            return "Choose an array first."
        if trial.needs_row_order and not preset.row_order:
            return "Choose the row order first."
        if form and not (preset.tiles or preset.angles):
            return "Choose the tile order first." if form == "tiles" else "Type or choose the angles first."
        if trial.needs_layout and not (preset.layout or form):
            return "Choose a layout first."
        if trial.needs_bits and not preset.bits:
            return "Choose a bit depth first."
        return trial.reading.gamma_fault if trial.reading and trial.needs_gamma and not preset.gamma else ""

    def _try(self, preset: ImportPreset) -> None:
        """One reading at a time. Choices that are made meanwhile are tried when it ends."""
        path, earlier, self._tried, self.is_reading = self._path, self._trial, preset, True

        def show(trial: ImportTrial) -> None:
            if self._is_done:
                return
            self._trial, self.is_reading, accepted = trial, False, self.preset
            if self._is_recalled and preset == self.preset:
                self._drop_unfitting_answer()
            self._show_trial()
            # What the samples have preselected meanwhile has not been seen.
            self._accepts_when_tried &= self.preset == accepted
            if self._accepts_when_tried:
                self.accept()

        self._jobs.start(
            "",
            lambda _: try_preset(path, preset, earlier),
            show,
            lambda error: show(ImportTrial(path, earlier.headerless_bytes, fault=str(error), alone=earlier.alone)),
        )

    def _show_trial(self) -> None:
        self._preselect()
        trial, first = self._trial, self._trial.reading or self._trial.plain
        name = self.fontMetrics().elidedText(self._path.name, Qt.TextElideMode.ElideMiddle, 480)
        facts = [
            name + (f" and {self._others} more" if self._others and not self.fields.series_box.isChecked() else "")
        ]
        facts += [f"{first.item.width}×{first.item.height}"] if first else []
        facts += [f"{trial.count} frames"] if trial.count > 1 else []
        self.heading.setText(" · ".join(facts))
        self.fields.show_trial(trial)
        self.layouts.show_trial(trial, self.fields.offset)
        self.depths.show_trial(trial)
        self._check()

    def _load(self) -> None:
        def load(path: Path) -> None:
            try:
                self._show_preset(ImportPreset.load(path))
            except InputError as error:
                self.problem.setText(str(error))
            else:
                self._show_trial()

        ask_for_preset(self, self._path.parent, load)

    def _save(self) -> None:
        def save(path: Path) -> None:
            try:
                # The file dialog has asked before replacing a file.
                self.preset.save(path, overwrite=True)
            except (PolarlabError, OSError) as error:
                self.problem.setText(operator_message(error))
            else:
                short = self.fontMetrics().elidedText(path.name, Qt.TextElideMode.ElideMiddle, 240)
                self.note.setText(f'Saved. Commands take it as --import-preset "{short}"')
                explain(self.note, str(path))

        ask_where_to_save(self, "Save an import preset", self._path.parent / "import.toml", save)


def ask_for_preset(parent: QWidget, folder: Path, on_chosen: Callable[[Path], object]) -> None:
    ask_for_file(parent, "Load an import preset", folder, on_chosen, "Import presets (*.toml)", "All files (*)")
