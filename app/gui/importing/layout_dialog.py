"""Asks for the layout of a camera whose model is not known. Nothing is chosen in advance."""

from PySide6.QtWidgets import QLineEdit, QRadioButton, QWidget

from polarlab.app.gui.widgets.controls import disable_because, explain, paragraph, plain_label
from polarlab.app.gui.widgets.dialog import HeadedDialog
from polarlab.app.gui.widgets.layouts import row
from polarlab.drivers.genicam.models import model_named
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import IMX250MYR, IMX250MZR, MONO, Layout

_LAYOUTS = {
    IMX250MYR: "Colour polarization (Sony IMX250MYR or IMX264MYR)",
    IMX250MZR: "Mono polarization (Sony IMX250MZR or IMX264MZR)",
    MONO: "Plain mono, without polarizers",
}


class LayoutDialog(HeadedDialog):
    def __init__(self, camera_name: str, parent: QWidget) -> None:
        super().__init__(parent, "Which sensor does this camera have?", "Open")
        self.setMinimumWidth(480)
        self.chosen_layout: Layout | None = None
        self.layout_buttons = {layout.name: QRadioButton(words) for layout, words in _LAYOUTS.items()}
        self._other_button = QRadioButton("Another")
        self.other_edit = QLineEdit(placeholderText="Such as 0,45,135,90:RGGB")
        explain(self.other_edit, "The polarizers' angles row by row, and then any Bayer order")
        self.problem = paragraph("muted")
        self.other_edit.textEdited.connect(lambda: self._other_button.setChecked(True))
        self.other_edit.textEdited.connect(self._check)
        self.heading.setText(camera_name)
        self.heading.setWordWrap(True)
        advice = (
            model_named(camera_name).advice or "Polarlab does not know this model. Its data sheet names its sensor."
        )
        text = f"{advice} A wrong layout gives wrong angles. Your answer is remembered for this camera."
        for widget in (plain_label(text, "muted", wrap=True), *self.layout_buttons.values()):
            self.column.addWidget(widget)
        self.column.addLayout(row(self._other_button, self.other_edit))
        self.column.addWidget(self.problem)
        self.column.addWidget(self.buttons)
        for button in (*self.layout_buttons.values(), self._other_button):
            button.toggled.connect(self._check)
        self.setFocus()
        self._check()

    def _check(self) -> None:
        typed = self.other_edit.text() if self._other_button.isChecked() else ""
        name = next((name for name, button in self.layout_buttons.items() if button.isChecked()), typed)
        reason = None
        try:
            self.chosen_layout = Layout.parse(name)
        except InputError as error:
            self.chosen_layout, reason = None, str(error) if name else "Choose a layout first."
        disable_because(self.accept_button, reason)
        self.problem.setText(reason or "")
        self.accept_button.setDefault(reason is None)
