"""Answering what the window asks."""

from PySide6.QtWidgets import QApplication, QMessageBox


def answer(operator, text):
    """Returns the question."""
    box = operator.dialog(QMessageBox)
    question = box.text()
    operator.click(next(button for button in box.buttons() if button.text() == text))
    QApplication.processEvents()
    return question
