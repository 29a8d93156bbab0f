"""The saving menu, worked as an operator does."""

from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication, QMenu


def choose(widget, point, text):
    """Right-click, and take the entry."""
    QApplication.sendEvent(widget, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, widget.mapToGlobal(point)))
    menu = next(each for each in widget.window().findChildren(QMenu) if each.isVisible())
    entries = {each.text(): each for each in menu.actions()}
    menu.close()
    entries[text].trigger()


def save(operator, path):
    operator.pick_file(path)
    operator.wait(lambda: path.name in operator.window.services.status_bar.currentMessage())
    return path
