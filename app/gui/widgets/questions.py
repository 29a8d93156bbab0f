"""Asks the operator before something is lost."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QMessageBox, QWidget


def confirm(
    parent: QWidget,
    title: str,
    words: str,
    *,
    yes: str,
    no: str,
    on_yes: Callable[[], object],
    other: tuple[str, Callable[[], object]] | None = None,
) -> None:
    """Returns at once. Enter and Esc answer `no`, `other` is a third answer, and a parent asks one at a time."""
    if any(box.isVisible() for box in parent.findChildren(QMessageBox)):
        return
    box = QMessageBox(QMessageBox.Icon.Question, title, words, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for text, then in filter(None, (other, (yes, on_yes))):
        button = box.addButton(text, QMessageBox.ButtonRole.AcceptRole)
        button.clicked.connect(lambda _=False, then=then: QTimer.singleShot(0, parent, then))
    box.setDefaultButton(box.addButton(no, QMessageBox.ButtonRole.RejectRole))
    box.open()
