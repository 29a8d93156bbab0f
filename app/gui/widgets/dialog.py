"""The frame of a dialog that asks for settings."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout, QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import plain_label


class HeadedDialog(QDialog):
    """A subclass fills `column` under the heading, and ends it with `buttons`."""

    def __init__(self, parent: QWidget, title: str, accept_words: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.heading = plain_label()
        self.heading.setFont(theme.font(14, bold=True))
        self.buttons = QDialogButtonBox()
        self.accept_button = self.buttons.addButton(accept_words, QDialogButtonBox.ButtonRole.AcceptRole)
        self.cancel_button = self.buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(16, 12, 16, 12)
        self.column.addWidget(self.heading)
