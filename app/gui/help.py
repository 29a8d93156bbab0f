"""The Help menu's two dialogs."""

from collections.abc import Iterable
from importlib.metadata import version

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QGridLayout, QMainWindow, QMenu, QWidget

from polarlab.app.gui.widgets import plain_label
from polarlab.processing.conventions import CONVENTIONS

_GESTURES = (
    ("Wheel", "Zoom about the pointer"),
    ("Drag", "Pan every view"),
    ("Drag the square", "Move the detail pane"),
    ("Click", "Pin the probe"),
    ("Double-click", "Enlarge a tile, or go back"),
    ("Right-click", "Bring the detail pane here"),
    ("Arrow keys", "Move the probe by a pixel"),
    ("Shift+arrow keys", "Move the detail pane"),
)


def show_shortcuts(window: QMainWindow) -> None:
    keys = [
        (entry.shortcut().toString(QKeySequence.SequenceFormat.NativeText), entry.iconText())
        for menu in window.menuBar().findChildren(QMenu)
        for entry in menu.actions()
        if not entry.shortcut().isEmpty()
    ]
    _show_table(window, "Shortcuts", [*keys, *_GESTURES], columns=2)


def show_about(window: QMainWindow) -> None:
    _show_table(window, "About Polarlab", [("Polarlab", version("polarlab")), *CONVENTIONS.items()], columns=1)


def _show_table(parent: QWidget, title: str, entries: Iterable[tuple[str, str]], columns: int) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    grid = QGridLayout(dialog)
    grid.setContentsMargins(20, 16, 20, 16)
    grid.setHorizontalSpacing(20)
    pairs = list(entries)
    rows = -(-len(pairs) // columns)
    for index, (name, meaning) in enumerate(pairs):
        column, line = divmod(index, rows)
        grid.addWidget(plain_label(name, "muted"), line, 2 * column)
        grid.addWidget(plain_label(meaning), line, 2 * column + 1)
    dialog.show()
