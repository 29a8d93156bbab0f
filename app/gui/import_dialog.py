"""Asks for the layout or bit depth that a file does not state. Nothing is chosen in advance."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import (
    QButtonGroup,
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QLineEdit,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from polarlab.app.gui import theme
from polarlab.app.gui.widgets import disable_because, explain, image_over, plain_label, row
from polarlab.app.workflows.opening import Question, depth_preview, layout_preview
from polarlab.processing.arrays import Bytes
from polarlab.processing.errors import InputError
from polarlab.processing.layout import IMX250MYR, IMX250MZR, MONO, Layout

_LAYOUTS = {
    IMX250MYR: "Colour polarization",
    IMX250MZR: "Mono polarization",
    MONO: "No polarization",
}
_LAYOUT_PREVIEW = QSize(176, 232)
_DEPTH_PREVIEW = QSize(120, 80)


class ImportDialog(QDialog):
    def __init__(self, question: Question, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("How was this file taken?")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.chosen_layout: Layout | None = None
        self.chosen_bits: int | None = None
        self.layout_buttons: dict[str, QToolButton] = {}
        self.depth_buttons: dict[int, QToolButton] = {}
        self.other_edit = QLineEdit(placeholderText="Angles row by row, then any Bayer order: 0,45,135,90:RGGB")
        self.other_problem = plain_label(role="warning", wrap=True)
        self._question = question

        column = QVBoxLayout(self)
        column.setContentsMargins(16, 12, 16, 12)
        more = f" and {len(question.files) - 1} more" if len(question.files) > 1 else ""
        name = self.fontMetrics().elidedText(question.files[0].name, Qt.TextElideMode.ElideMiddle, 380)
        heading = plain_label(f"{name}{more} · {question.sample.width}×{question.sample.height}")
        heading.setFont(theme.font(14, bold=True))
        column.addWidget(heading)
        if question.needs_layout:
            self._ask_layout(column)
        if question.white_levels:
            self._ask_depth(column)
        buttons = QDialogButtonBox()
        self.open_button = buttons.addButton("Open", QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        column.addWidget(buttons)
        # A focus ring around the first choice would look like a guess.
        self.setFocus()
        self._check()

    def _ask_layout(self, column: QVBoxLayout) -> None:
        text = (
            "The file does not say which sensor took it. Each choice shows the picture, a close-up of a smooth "
            "part, and DoLP. A grid in the close-up means a wrong choice; so does a colour choice without colour."
        )
        column.addWidget(plain_label(text, "muted", wrap=True))
        group, choices = QButtonGroup(self), QHBoxLayout()
        for layout, words in _LAYOUTS.items():
            button = self._choice(group, choices, f"{words}\n{layout}", _LAYOUT_PREVIEW)
            self._show_layout(button, layout)
            button.clicked.connect(lambda _=False, layout=layout: self._choose_layout(layout))
            self.layout_buttons[layout.name] = button
        self._other_button = self._choice(group, choices, "Another layout\n(type it below)", _LAYOUT_PREVIEW)
        self._show_layout(self._other_button, None)
        self._other_button.clicked.connect(lambda: self._read_other(self.other_edit.text()))
        self._other_button.clicked.connect(lambda: self.other_edit.setFocus())
        explain(self.other_edit, "Add +X+Y for a frame that was cropped at that offset, as in imx250myr+2+0.")
        self.other_edit.textEdited.connect(self._read_other)
        column.addLayout(choices)
        column.addLayout(row(plain_label("Another layout "), self.other_edit))
        column.addWidget(self.other_problem)
        self.other_problem.hide()
        self.other_edit.editingFinished.connect(lambda: self.other_problem.setVisible(bool(self.other_problem.text())))

    def _ask_depth(self, column: QVBoxLayout) -> None:
        sample = self._question.sample
        text = f"Its brightest sample, {sample.pixels.max()}, fits several bit depths. The depth sets where white is."
        column.addWidget(plain_label(text, "muted", wrap=True))
        group, choices = QButtonGroup(self), QHBoxLayout()
        for depth, white_level in self._question.white_levels.items():
            button = self._choice(group, choices, f"{depth} bits", _DEPTH_PREVIEW)
            size = _DEPTH_PREVIEW * self.devicePixelRatioF()
            self._show_picture(button, depth_preview(sample, white_level, size.width(), size.height()))
            explain(button, f"White is {white_level:.0f}")
            button.clicked.connect(lambda _=False, depth=depth: self._choose_bits(depth))
            self.depth_buttons[depth] = button
        choices.addStretch()
        column.addLayout(choices)

    def _choice(self, group: QButtonGroup, choices: QHBoxLayout, text: str, size: QSize) -> QToolButton:
        button = QToolButton()
        button.setText(text)
        button.setCheckable(True)
        button.setIconSize(size)
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        button.setProperty("role", "choice")
        group.addButton(button)
        choices.addWidget(button)
        return button

    def _show_layout(self, button: QToolButton, layout: Layout | None) -> None:
        size = _LAYOUT_PREVIEW * self.devicePixelRatioF()
        if layout is None:
            blank = QPixmap(size)
            blank.fill(theme.CANVAS)
            button.setIcon(QIcon(blank))
        else:
            self._show_picture(button, layout_preview(self._question.sample, layout, size.width(), size.height()))

    def _show_picture(self, button: QToolButton, pixels: Bytes) -> None:
        button.setIcon(QIcon(QPixmap.fromImage(image_over(pixels))))

    def _read_other(self, text: str) -> None:
        layout, problem = None, ""
        try:
            layout = Layout.parse(text)
        except InputError as error:
            problem = str(error) if text else ""
        self.other_problem.setText(problem)
        self.other_problem.hide()
        self._other_button.setChecked(True)
        self._show_layout(self._other_button, layout)
        self._choose_layout(layout)

    def _choose_layout(self, layout: Layout | None) -> None:
        self.chosen_layout = layout
        self._check()

    def _choose_bits(self, bits: int) -> None:
        self.chosen_bits = bits
        self._check()

    def _check(self) -> None:
        reason = None
        if self._question.needs_layout and self.chosen_layout is None:
            reason = "Choose a layout first."
        elif self._question.white_levels and self.chosen_bits is None:
            reason = "Choose a bit depth first."
        disable_because(self.open_button, reason)
        self.open_button.setDefault(reason is None)
