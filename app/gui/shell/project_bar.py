"""Says what is not as a project saved it, with the ways on."""

from collections.abc import Callable, Mapping

from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import paragraph, push_button

Ways = Mapping[str, tuple[str, Callable[[], object]]]
"""By a button's words: its tip, and what it does."""


class ProjectBar(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.message = paragraph("warning")
        self.buttons: dict[str, QPushButton] = {}
        self._line = QHBoxLayout(self)
        self._line.setContentsMargins(12, 8, 12, 8)
        self._line.addWidget(self.message, 1)
        self.setStyleSheet(f"ProjectBar {{ border-bottom: 1px solid {theme.WARNING} }}")
        self.hide()

    def offer(self, words: str, ways: Ways) -> None:
        for button in self.buttons.values():
            button.hide()
            button.deleteLater()
        self.buttons = {text: push_button(text, tip, way) for text, (tip, way) in ways.items()}
        for button in self.buttons.values():
            self._line.addWidget(button)
        self.message.setText(words)
        self.show()
