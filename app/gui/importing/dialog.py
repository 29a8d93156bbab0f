"""Asks what a file does not state, and previews each answer. Nothing is chosen in advance."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from polarlab.app.gui.base.jobs import Jobs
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
from polarlab.processing.core.layout import MONO, Layout
from polarlab.processing.files.formats.import_preset import ImportPreset


class ImportDialog(HeadedDialog):
    """`open` it, and connect `chosen`. It starts from `preset`, and reads the file off the window's thread."""

    chosen = Signal(object)
    """The `ImportPreset`, with which the file's first frame has been read."""

    def __init__(
        self,
        path: Path,
        preset: ImportPreset,
        jobs: Jobs,
        parent: QWidget,
        *,
        others: int = 0,
        trial: ImportTrial | None = None,
        accept_words: str = "Open",
    ) -> None:
        """`others` is how many more files the answer is for. `trial` is that of `preset`, if it is already made."""
        super().__init__(parent, "How was this file taken?", accept_words)
        self.preset = preset
        self._path, self._jobs, self._others, self._trial = path, jobs, others, trial or ImportTrial(path)
        self._tried: ImportPreset | None = None
        self.is_reading = self._accepts_when_tried = self._is_done = False
        self._lay_out()
        self._show_preset(preset)
        if trial:
            self._tried = preset.changed(layout=None)
        self._show_trial()
        # A focus ring around the first choice would look like a guess.
        self.setFocus()

    def accept(self) -> None:
        self._accepts_when_tried = self.is_reading
        if not self.is_reading and self.accept_button.isEnabled():
            self.chosen.emit(self.preset)
            super().accept()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Enter in a field asks for its preview, and must not open the file unseen.
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if not (is_enter and self.fields.isAncestorOf(self.focusWidget())):
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        # It grows downwards when the file has been read, which on a low screen would hide its buttons.
        below_px = self.frameGeometry().bottom() - (room := self.screen().availableGeometry()).bottom()
        if self.isVisible() and below_px > 0 and self.height() > event.oldSize().height() > 0:
            self.move(self.x(), max(self.y() - below_px, room.top()))

    def done(self, result: int) -> None:
        self._is_done = True
        super().done(result)

    def _lay_out(self) -> None:
        self.fields = ImportFields()
        self.fields.changed.connect(self._check)
        self.fields.offset_changed.connect(self._show_trial)
        self.layouts, self.depths, self.previews = LayoutChoices(), DepthChoices(), ProductPreviews()
        self.layouts.chosen.connect(self._check)
        self.layouts.other_edit.textEdited.connect(self._show_trial)
        self.depths.chosen.connect(self._check)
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
        self.column.addLayout(body, 1)
        self.column.addLayout(row(self.load_button, self.save_button, self.note, self.buttons))

    def _show_preset(self, preset: ImportPreset) -> None:
        name, *offset = (preset.layout or "").split("+")
        x, y = map(int, offset or (0, 0))
        self.depths.bits = preset.bits
        self.fields.show_preset(preset, (x, y))
        self.layouts.choose(name, is_tiled=bool(preset.tiles))

    def _check(self) -> None:
        """Gather the choices, read the file again if they change its samples, and say what stands in the way."""
        fields, is_tiled = self.fields, self.layouts.tiles_button.isChecked()
        disable_because(fields.tiles_box, None if is_tiled else "Choose Four tiles first.")
        for box in (fields.x_box, fields.y_box):
            disable_because(box, "Tiles have no mosaic." if is_tiled else None)
        fault = ""
        try:
            tiles = fields.tiles_box.currentData() if is_tiled else None
            self.preset = ImportPreset.of(fields.values() | {"bits": self.depths.bits, "tiles": tiles})
            if self.preset != self._tried and not self.is_reading:
                self._try(self.preset)
            if name := self.layouts.name:
                self.preset = self.preset.changed(layout=Layout.parse(name).cropped(*fields.offset))
        except InputError as error:
            fault = str(error)
        if not (fault or self.is_reading):
            fault = self._trial.fault or ("" if is_tiled else self._trial.mosaic_fault)
        reason = fault or self._missing()
        self.problem.setText(without_options(reason))
        self.problem.setStyleSheet(f"color: {theme.WARNING if fault else theme.MUTED}")
        disable_because(self.accept_button, reason)
        disable_because(self.save_button, reason or ("The file is being read." if self.is_reading else None))
        self.accept_button.setDefault(not reason)
        self._show_products(is_valid=not fault)

    def _missing(self) -> str:
        trial, preset = self._trial, self.preset
        if trial.headerless_bytes is not None and not (preset.pixel_format and preset.size):
            return "Choose a pixel format and a size first."
        if self.layouts.tiles_button.isChecked() and not preset.tiles:
            return "Choose the tile order first."
        if trial.needs_layout and not (preset.layout or preset.tiles):
            return "Choose a layout first."
        return "Choose a bit depth first." if trial.needs_bits and not preset.bits else ""

    def _try(self, preset: ImportPreset) -> None:
        """One reading at a time. Choices that are made meanwhile are tried when it ends."""
        path, self._tried, self.is_reading = self._path, preset, True

        def show(trial: ImportTrial) -> None:
            if not self._is_done:
                self._trial, self.is_reading = trial, False
                self._show_trial()
                if self._accepts_when_tried:
                    self.accept()

        length = self._trial.headerless_bytes
        self._jobs.start(
            "",
            lambda _: try_preset(path, preset),
            show,
            lambda error: show(ImportTrial(path, length, fault=str(error))),
        )

    def _show_trial(self) -> None:
        trial, sample = self._trial, self._trial.sample
        name = self.fontMetrics().elidedText(self._path.name, Qt.TextElideMode.ElideMiddle, 480)
        facts = [name + (f" and {self._others} more" if self._others else "")]
        facts += [f"{sample.width}×{sample.height}"] if sample else []
        facts += [f"{trial.count} frames"] if trial.count > 1 else []
        self.heading.setText(" · ".join(facts))
        self.fields.show_trial(trial)
        self.layouts.show_trial(trial, self.fields.offset)
        self.depths.show_trial(trial)
        self._check()

    def _show_products(self, *, is_valid: bool) -> None:
        trial, layout = self._trial, self.preset.parsed_layout
        item = trial.whole if self.preset.tiles or not trial.needs_layout else None
        shown = item or (replace(trial.sample, layout=layout or MONO) if trial.sample else None)
        self.previews.show_item(shown if is_valid else None)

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
