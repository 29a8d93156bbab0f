"""The Help menu's lists: the shortcuts, and the version with its conventions."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QGridLayout, QHBoxLayout, QMainWindow, QVBoxLayout, QWidget

from polarlab.app.gui import theme
from polarlab.app.gui.widgets import plain_label
from polarlab.app.gui.workspace import Workspace
from polarlab.processing.conventions import CONVENTIONS

_MOST_LINES = 22
_Groups = Mapping[str, Sequence[tuple[str, str]]]


def show_shortcuts(window: QMainWindow, workspace: Workspace) -> None:
    groups = {
        title.iconText(): [
            (entry.shortcut().toString(QKeySequence.SequenceFormat.NativeText), entry.iconText())
            for entry in menu.actions()
            if not entry.shortcut().isEmpty()
        ]
        for title in window.menuBar().actions()
        if isinstance(menu := title.menu(), QWidget)
    }
    _show_groups(window, f"Shortcuts in {workspace.title}", {**groups, "On the picture": workspace.gestures})


def show_about(window: QMainWindow) -> None:
    groups = {"Polarlab": [("Version", version("polarlab"))], "Conventions": list(CONVENTIONS.items())}
    _show_groups(window, "About Polarlab", groups)


def _show_groups(parent: QWidget, title: str, groups: _Groups) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    columns: list[list[tuple[str, str]]] = []
    for heading, pairs in groups.items():
        if pairs:
            if not columns or len(columns[-1]) + len(pairs) >= _MOST_LINES:
                columns.append([])
            columns[-1] += [(heading, ""), *pairs]
    body = QHBoxLayout()
    body.setSpacing(32)
    for lines in columns:
        body.addLayout(_grid(lines))
    buttons = QDialogButtonBox()
    buttons.addButton("Close", QDialogButtonBox.ButtonRole.RejectRole).setDefault(True)
    buttons.rejected.connect(dialog.reject)
    whole = QVBoxLayout(dialog)
    whole.setContentsMargins(20, 8, 20, 16)
    whole.addLayout(body)
    whole.addWidget(buttons)
    dialog.show()


def _grid(lines: Iterable[tuple[str, str]]) -> QGridLayout:
    """A line without a meaning is a heading."""
    grid = QGridLayout()
    grid.setHorizontalSpacing(16)
    grid.setVerticalSpacing(5)
    for line, (name, meaning) in enumerate(lines):
        if meaning:
            grid.addWidget(plain_label(name, "muted"), line, 0)
            grid.addWidget(plain_label(meaning), line, 1)
        else:
            grid.addWidget(heading := plain_label(name), line, 0, 1, 2)
            heading.setFont(theme.font(bold=True))
            heading.setContentsMargins(0, 8, 0, 0)
    grid.setRowStretch(grid.rowCount(), 1)
    return grid
