"""The Help menu: the manual, the shortcuts, and the version with its conventions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QGridLayout, QHBoxLayout, QMainWindow, QVBoxLayout, QWidget

from polarlab.app.gui.base.workspace import Workspace
from polarlab.app.gui.shell.manual import ManualWindow
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.banner import show_in_desktop
from polarlab.app.gui.widgets.controls import action, key_words, plain_label
from polarlab.app.workflows.runtime.places import log_file
from polarlab.processing.core.conventions import CONVENTIONS

_MAX_LINES = 22
_Groups = Mapping[str, Sequence[tuple[str, str]]]


class Help:
    def __init__(self, window: QMainWindow, current: Callable[[], Workspace]) -> None:
        self.manual: ManualWindow | None = None
        self._window, self._current = window, current
        tip = "List the keys and mouse gestures"
        self.actions = [
            action(window, "&Manual", "F1", "Read about this workspace, or search the manual", self._show_manual),
            action(window, "&Shortcuts", "Shift+F1", tip, lambda: _show_shortcuts(window, current())),
            action(window, "Show the &log", "", "Open the log file", lambda: show_in_desktop(log_file())),
            action(window, "&About Polarlab", "", "The version and the conventions", lambda: _show_about(window)),
        ]

    def close(self) -> None:
        if self.manual:
            self.manual.close()

    def _show_manual(self) -> None:
        self.manual = self.manual or ManualWindow(self._window)
        self.manual.show_topic(self._current().manual_topic)


def _show_shortcuts(window: QMainWindow, workspace: Workspace) -> None:
    groups = {
        title.iconText(): [
            (key_words(entry.shortcut()), entry.iconText())
            for entry in menu.actions()
            if not entry.shortcut().isEmpty()
        ]
        for title in window.menuBar().actions()
        if isinstance(menu := title.menu(), QWidget)
    }
    _show_groups(window, f"Shortcuts in {workspace.title}", {**groups, "On the picture": workspace.gestures})


def _show_about(window: QMainWindow) -> None:
    groups = {"Polarlab": [("Version", version("polarlab"))], "Conventions": list(CONVENTIONS.items())}
    _show_groups(window, "About Polarlab", groups)


def _show_groups(parent: QWidget, title: str, groups: _Groups) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    columns: list[list[tuple[str, str]]] = []
    for heading, pairs in groups.items():
        if pairs:
            if not columns or len(columns[-1]) + len(pairs) >= _MAX_LINES:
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
