"""Asking how another program's dataset stores its angles."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from polarlab.app.gui.widgets.controls import choice_box, disable_because, explain, paragraph, say
from polarlab.app.gui.widgets.dialog import HeadedDialog
from polarlab.app.gui.widgets.layouts import form
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import IMX250MYR
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.scenes.decoding import BAYER_ORDERS


class AnglesDialog(HeadedDialog):
    """`open` it, and connect `chosen`."""

    chosen = Signal(object)
    """The `ImportPreset`: the one given, with these answers."""

    def __init__(self, path: Path, preset: ImportPreset, parent: QWidget) -> None:
        super().__init__(parent, "How are the angles stored?", "Open")
        self.setMinimumWidth(440)
        self._preset = preset
        self.heading.setText(self.fontMetrics().elidedText(path.name, Qt.TextElideMode.ElideMiddle, 320))
        angles = ", ".join(f"{angle:g}" for angle in preset.angles or ())
        self.angles_edit = QLineEdit(angles, placeholderText="From the files' names; or such as 0, 45, 90, 135")
        explain(self.angles_edit, "The polarizer's angle for each page, channel or numbered file, in their order")
        self.axes_edit = QLineEdit(preset.axes or "", placeholderText="From the shape; or such as HWAC")
        explain(self.axes_edit, "An array's axes: N scenes, A angles, H height, W width and C colours")
        self.array_edit = QLineEdit(preset.array or "", placeholderText="The only one; or its name")
        explain(self.array_edit, "Which array of a MAT, NPZ or HDF5 file holds the images")
        self.bayer_box = choice_box(
            "The colours of the first 2×2 pixels, if the images are a colour camera's raw frames",
            [("None", None), *((order, IMX250MYR.with_bayer_order(order).name) for order in BAYER_ORDERS)],
        )
        self.bayer_box.setCurrentIndex(max(self.bayer_box.findData(preset.layout), 0))
        self.rows_box = choice_box(
            "Which way the rows run, in FITS files that do not say",
            [("As the files say", None), ("Top row first", "top-down"), ("Bottom row first", "bottom-up")],
        )
        self.rows_box.setCurrentIndex(max(self.rows_box.findData(preset.row_order), 0))
        self.problem = paragraph("muted")
        fields = QWidget()
        rows = form(fields)
        for label, edit in ("Angles", self.angles_edit), ("Axes", self.axes_edit), ("Array", self.array_edit):
            rows.addRow(label, edit)
            edit.textChanged.connect(self._check)
        rows.addRow("Row order", self.rows_box)
        rows.addRow("Bayer pattern", self.bayer_box)
        for part in (fields, self.problem, self.buttons):
            self.column.addWidget(part)
        self._check()

    def accept(self) -> None:
        self.chosen.emit(self._stated())
        super().accept()

    def _stated(self) -> ImportPreset:
        edits = {"angles": self.angles_edit, "axes": self.axes_edit, "array": self.array_edit}
        typed = {key: edit.text().strip() or None for key, edit in edits.items()}
        return self._preset.changed(layout=self.bayer_box.currentData(), row_order=self.rows_box.currentData(), **typed)

    def _check(self) -> None:
        fault = ""
        try:
            self._stated()
        except InputError as error:
            fault = str(error)
        say(self.problem, fault)
        disable_because(self.accept_button, fault or None)
