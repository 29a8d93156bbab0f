"""Asks what a file does not state, and previews each answer. Nothing is chosen in advance."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QIcon, QKeyEvent, QPixmap
from PySide6.QtWidgets import (
    QButtonGroup,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from polarlab.app.gui import theme
from polarlab.app.gui.banner import operator_words
from polarlab.app.gui.import_fields import ImportFields, without_options
from polarlab.app.gui.jobs import Jobs
from polarlab.app.gui.widgets import disable_because, explain, file_dialog, image_over, plain_label, push_button, row
from polarlab.app.workflows.importing import Trial, try_preset
from polarlab.app.workflows.previews import depth_preview, layout_preview, product_previews, thumbnail
from polarlab.processing.arrays import Bytes
from polarlab.processing.errors import InputError, PolarlabError
from polarlab.processing.files.import_preset import ImportPreset
from polarlab.processing.layout import IMX250MYR, IMX250MZR, MONO, Layout

_LAYOUTS = {
    IMX250MYR: ("Colour polarization", "Sony's colour sensor: polarizers at 90°, 45° over 135°, 0°, under RGGB"),
    IMX250MZR: ("Mono polarization", "Sony's mono sensor: polarizers at 90°, 45° over 135°, 0°"),
    MONO: ("No polarization", "A plain sensor, which measures intensity only"),
}
_LAYOUT_PREVIEW = QSize(132, 176)
_DEPTH_PREVIEW = QSize(72, 44)
_PRODUCT_PREVIEW = QSize(168, 126)
_PRODUCTS = ("Intensity", "DoLP", "AoP")
_ADVICE = (
    "Each choice shows the picture, a close-up of a smooth part, and DoLP.\n"
    "A grid in the close-up means a wrong choice; so does a colour choice without colour."
)


class ImportDialog(QDialog):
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
        trial: Trial | None = None,
        accept_words: str = "Open",
    ) -> None:
        """`others` is how many more files the answer is for. `trial` is that of `preset`, if it is already made."""
        super().__init__(parent)
        self.setWindowTitle("How was this file taken?")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.preset = preset
        self.layout_buttons: dict[str, QToolButton] = {}
        self.depth_buttons: dict[int, QToolButton] = {}
        self._path, self._jobs, self._others, self._trial = path, jobs, others, trial or Trial(path)
        self._bits: int | None = None
        self._tried: ImportPreset | None = None
        self._is_trying = self._accepts_when_tried = self._is_done = False
        self._lay_out(accept_words)
        self._show_preset(preset)
        if trial:
            self._tried = preset.changed(layout=None)
        self._show_trial()
        # A focus ring around the first choice would look like a guess.
        self.setFocus()

    @property
    def is_reading(self) -> bool:
        return self._is_trying

    def accept(self) -> None:
        self._accepts_when_tried = self._is_trying
        if not self._is_trying and self.open_button.isEnabled():
            self.chosen.emit(self.preset)
            super().accept()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Enter in a field asks for its preview, and must not open the file unseen.
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if not (is_enter and self.fields.isAncestorOf(self.focusWidget())):
            super().keyPressEvent(event)

    def done(self, result: int) -> None:
        self._is_done = True
        super().done(result)

    def _lay_out(self, accept_words: str) -> None:
        self.heading = plain_label()
        self.heading.setFont(theme.font(14, bold=True))
        self.fields = ImportFields()
        self.fields.changed.connect(self._check)
        self.fields.offset_changed.connect(self._show_trial)
        self._layout_group, self._depth_group = QButtonGroup(self), QButtonGroup(self)
        self._layout_group.buttonClicked.connect(self._check)
        choices = QHBoxLayout()
        for layout, (words, tip) in _LAYOUTS.items():
            self.layout_buttons[layout.name] = _choice(self._layout_group, choices, f"{words}\n{layout}", tip)
        tip = "A mosaic with its angles or colours in another order"
        self._other_button = _choice(self._layout_group, choices, "Another layout\n(type it below)", tip)
        tip = "The camera has sorted its samples into four pictures, side by side"
        self.tiles_button = _choice(self._layout_group, choices, "Four tiles\n(one for each angle)", tip)
        self.other_edit = QLineEdit(placeholderText="Angles row by row, then any Bayer order: 0,45,135,90:RGGB")
        explain(self.other_edit, "The four angles of a 2×2 cell, in degrees. A colour sensor adds its Bayer order.")
        self.other_edit.textEdited.connect(lambda: self._other_button.setChecked(True))
        self.other_edit.textEdited.connect(self._show_trial)
        self._other_button.clicked.connect(lambda: self.other_edit.setFocus())
        self._layouts = QWidget()
        layouts = QVBoxLayout(self._layouts)
        layouts.setContentsMargins(0, 0, 0, 0)
        layouts.addWidget(plain_label(_ADVICE, "muted"))
        layouts.addLayout(choices)
        layouts.addLayout(row(plain_label("Another layout "), self.other_edit))

        self._depth_words = plain_label(role="muted")
        self._depths = QHBoxLayout()
        self._depths.setAlignment(Qt.AlignmentFlag.AlignLeft)
        self.previews = [QLabel() for _ in _PRODUCTS]
        products = QHBoxLayout()
        for preview, title in zip(self.previews, _PRODUCTS, strict=True):
            preview.setFixedSize(_PRODUCT_PREVIEW)
            titled = QVBoxLayout()
            titled.setSpacing(2)
            titled.addWidget(plain_label(f"{title}, as chosen", "muted"))
            titled.addWidget(preview)
            products.addLayout(titled)
        self.problem = plain_label(role="warning", wrap=True)
        self.problem.setContentsMargins(8, 18, 0, 0)
        self.problem.setAlignment(Qt.AlignmentFlag.AlignTop)
        products.addWidget(self.problem, 1)
        right = QVBoxLayout()
        right.addWidget(self._layouts)
        right.addWidget(self._depth_words)
        right.addLayout(self._depths)
        right.addLayout(products)
        right.addStretch(1)
        body = QHBoxLayout()
        body.setSpacing(16)
        body.addWidget(self.fields, 0, Qt.AlignmentFlag.AlignTop)
        body.addLayout(right, 1)
        right.setSpacing(6)

        self.load_button = push_button("Load a preset…", "Take the settings from a saved preset", self._load)
        self.save_button = push_button("Save as a preset…", "For this dialog, and for --import-preset", self._save)
        self.note = plain_label(role="muted")
        buttons = QDialogButtonBox()
        self.open_button = buttons.addButton(accept_words, QDialogButtonBox.ButtonRole.AcceptRole)
        explain(self.open_button, "Read the files as they are shown here")
        buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole).setAutoDefault(False)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.setContentsMargins(16, 12, 16, 12)
        column.addWidget(self.heading)
        column.addLayout(body, 1)
        column.addLayout(row(self.load_button, self.save_button, self.note, buttons))

    def _show_preset(self, preset: ImportPreset) -> None:
        name, *offset = (preset.layout or "").split("+")
        x, y = map(int, offset or (0, 0))
        self._bits = preset.bits
        self.fields.show_preset(preset, (x, y))
        self.other_edit.setText("" if name in self.layout_buttons else name)
        self._layout_group.setExclusive(False)
        chosen = self.tiles_button if preset.tiles else self.layout_buttons.get(name, name and self._other_button)
        for button in self._layout_group.buttons():
            button.setChecked(button is chosen)
        self._layout_group.setExclusive(True)

    def _at_offset(self, name: str) -> Layout:
        return Layout.parse(name).cropped(round(self.fields.x_box.value()), round(self.fields.y_box.value()))

    def _check(self) -> None:
        """Gather the choices, read the file again if they change its samples, and say what stands in the way."""
        fields, is_tiled = self.fields, self.tiles_button.isChecked()
        disable_because(fields.tiles_box, None if is_tiled else "Choose Four tiles first.")
        for box in (fields.x_box, fields.y_box):
            disable_because(box, "Tiles have no mosaic." if is_tiled else None)
        typed = self.other_edit.text().strip() if self._other_button.isChecked() else ""
        name = next((name for name, button in self.layout_buttons.items() if button.isChecked()), typed)
        fault = ""
        try:
            tiles = fields.tiles_box.currentData() if is_tiled else None
            self.preset = ImportPreset.of(fields.values() | {"bits": self._bits, "tiles": tiles})
            if self.preset != self._tried and not self._is_trying:
                self._try(self.preset)
            if name:
                self.preset = self.preset.changed(layout=self._at_offset(name))
        except InputError as error:
            fault = str(error)
        if not (fault or self._is_trying):
            fault = self._trial.fault or ("" if is_tiled else self._trial.mosaic_fault)
        reason = fault or self._missing()
        self.problem.setText(without_options(reason))
        self.problem.setStyleSheet(f"color: {theme.WARNING if fault else theme.MUTED}")
        disable_because(self.open_button, reason)
        disable_because(self.save_button, reason or ("The file is being read." if self._is_trying else None))
        self.open_button.setDefault(not reason)
        self._show_products(is_valid=not fault)

    def _missing(self) -> str:
        trial, preset = self._trial, self.preset
        if trial.headerless_bytes is not None and not (preset.pixel_format and preset.size):
            return "Choose a pixel format and a size first."
        if self.tiles_button.isChecked() and not preset.tiles:
            return "Choose the tile order first."
        if trial.needs_layout and not (preset.layout or preset.tiles):
            return "Choose a layout first."
        return "Choose a bit depth first." if trial.needs_bits and not preset.bits else ""

    def _try(self, preset: ImportPreset) -> None:
        """One reading at a time. Choices that are made meanwhile are tried when it ends."""
        path, self._tried, self._is_trying = self._path, preset, True

        def show(trial: Trial) -> None:
            if not self._is_done:
                self._trial, self._is_trying = trial, False
                self._show_trial()
                if self._accepts_when_tried:
                    self.accept()

        length = self._trial.headerless_bytes
        self._jobs.start(
            "", lambda _: try_preset(path, preset), show, lambda error: show(Trial(path, length, fault=str(error)))
        )

    def _show_trial(self) -> None:
        trial, sample = self._trial, self._trial.sample
        name = self.fontMetrics().elidedText(self._path.name, Qt.TextElideMode.ElideMiddle, 480)
        facts = [name + (f" and {self._others} more" if self._others else "")]
        facts += [f"{sample.width}×{sample.height}"] if sample else []
        facts += [f"{trial.count} frames"] if trial.count > 1 else []
        self.heading.setText(" · ".join(facts))
        self.fields.show_trial(trial)
        self._layouts.setVisible(trial.needs_layout)
        size = _LAYOUT_PREVIEW * self.devicePixelRatioF()
        for name, button in (*self.layout_buttons.items(), (self.other_edit.text(), self._other_button)):
            try:
                pixels = layout_preview(sample, self._at_offset(name), size.width(), size.height()) if sample else None
            except InputError:
                pixels = None
            _show_on(button, pixels, _LAYOUT_PREVIEW)
            disable_because(button, trial.mosaic_fault)
        item = sample or trial.whole
        _show_on(self.tiles_button, thumbnail(item, size.width(), size.height()) if item else None, _LAYOUT_PREVIEW)
        self._show_depths()
        self._check()

    def _show_depths(self) -> None:
        sample, levels = self._trial.sample, self._trial.white_levels
        if list(levels) != list(self.depth_buttons):
            for button in self.depth_buttons.values():
                self._depth_group.removeButton(button)
                button.hide()
                button.deleteLater()
            self.depth_buttons = {
                depth: _choice(self._depth_group, self._depths, f"{depth} bits", f"White is then {white:.0f}")
                for depth, white in levels.items()
            }
            for depth, button in self.depth_buttons.items():
                button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
                button.clicked.connect(lambda _=False, depth=depth: self._choose_bits(depth))
        size = _DEPTH_PREVIEW * self.devicePixelRatioF()
        self._depth_group.setExclusive(False)
        for depth, button in self.depth_buttons.items():
            plain = replace(sample, black_level=0.0) if sample else None
            pixels = depth_preview(plain, levels[depth], size.width(), size.height()) if plain else None
            _show_on(button, pixels, _DEPTH_PREVIEW)
            button.setChecked(depth == self._bits)
        self._depth_group.setExclusive(True)
        brightest = f"Its brightest sample is {sample.pixels.max()}. " if sample else ""
        white = f" It is now {sample.white_level:.0f}." if sample and not self._trial.needs_bits else ""
        self._depth_words.setText(f"{brightest}The bit depth sets where white is.{white}")
        self._depth_words.setVisible(bool(levels))

    def _choose_bits(self, bits: int) -> None:
        self._bits = bits
        self._check()

    def _show_products(self, *, is_valid: bool) -> None:
        trial, layout = self._trial, self.preset.parsed_layout
        item = trial.whole if self.preset.tiles or not trial.needs_layout else None
        shown = item or (replace(trial.sample, layout=layout or MONO) if trial.sample else None)
        size = _PRODUCT_PREVIEW * self.devicePixelRatioF()
        pictures = product_previews(shown, size.width(), size.height()) if shown and is_valid else []
        for index, preview in enumerate(self.previews):
            pixmap = _pixmap(pictures[index] if index < len(pictures) else None, size)
            pixmap.setDevicePixelRatio(self.devicePixelRatioF())
            preview.setPixmap(pixmap)

    def _preset_dialog(self, title: str, mode: QFileDialog.FileMode) -> QFileDialog:
        dialog = file_dialog(self, title, self._path.parent, mode)
        dialog.setNameFilters(["Import presets (*.toml)", "All files (*)"])
        return dialog

    def _load(self) -> None:
        def load(name: str) -> None:
            try:
                self._show_preset(ImportPreset.load(name))
            except InputError as error:
                self.problem.setText(str(error))
            else:
                self._show_trial()

        dialog = self._preset_dialog("Load an import preset", QFileDialog.FileMode.ExistingFile)
        dialog.fileSelected.connect(load)
        dialog.open()

    def _save(self) -> None:
        def save(name: str) -> None:
            try:
                # The file dialog has asked before replacing a file.
                self.preset.save(name, overwrite=True)
            except (PolarlabError, OSError) as error:
                self.problem.setText(operator_words(error))
            else:
                short = self.fontMetrics().elidedText(Path(name).name, Qt.TextElideMode.ElideMiddle, 240)
                self.note.setText(f'Saved. Commands take it as --import-preset "{short}"')
                explain(self.note, name)

        dialog = self._preset_dialog("Save an import preset", QFileDialog.FileMode.AnyFile)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("toml")
        dialog.fileSelected.connect(save)
        dialog.open()


def _choice(group: QButtonGroup, choices: QHBoxLayout, text: str, tip: str) -> QToolButton:
    button = QToolButton()
    explain(button, tip)
    button.setText(text)
    button.setCheckable(True)
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
    button.setProperty("role", "choice")
    group.addButton(button)
    choices.addWidget(button)
    return button


def _show_on(button: QToolButton, pixels: Bytes | None, size: QSize) -> None:
    button.setIconSize(size)
    button.setIcon(QIcon(_pixmap(pixels, size)))


def _pixmap(pixels: Bytes | None, blank_size: QSize) -> QPixmap:
    if pixels is not None:
        return QPixmap.fromImage(image_over(pixels))
    blank = QPixmap(blank_size)
    blank.fill(theme.CANVAS)
    return blank
