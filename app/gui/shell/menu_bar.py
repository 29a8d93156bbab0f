"""The top of the window: menus that stay put on the left, and the workspaces on the right."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QMenuBar, QTabBar, QToolButton, QWidget

from polarlab.app.gui.base.workspace import MENUS, Workspace

Menus = Mapping[str, Sequence[QAction | None]]


class MenuBar(QMenuBar):
    def __init__(self, purposes: Mapping[type[Workspace], str], *tools: QAction) -> None:
        super().__init__(nativeMenuBar=False)
        self._menus = {title: self.addMenu(title) for title in MENUS}
        for menu in self._menus.values():
            menu.setToolTipsVisible(True)
        self.tabs = QTabBar(drawBase=False, usesScrollButtons=False, expanding=False)
        self.tabs.setProperty("role", "workspaces")
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for number, (kind, purpose) in enumerate(purposes.items(), 1):
            self.tabs.setTabToolTip(self.tabs.addTab(kind.title), f"{purpose} (Alt+{number})")
        # Beside the menus, the tabs take no height from the views.
        self._corner = QWidget()
        line = QHBoxLayout(self._corner)
        line.setContentsMargins(0, 0, 6, 0)
        line.setSpacing(10)
        line.addWidget(self.tabs)
        for tool in tools:
            line.addWidget(button := QToolButton())
            button.setIconSize(QSize(16, 16))
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            button.setDefaultAction(tool)
        self.setCornerWidget(self._corner, Qt.Corner.TopRightCorner)

    def fill(self, own: Menus, added: Menus) -> None:
        """A menu that has nothing for this workspace keeps its place, greyed."""
        assert added.keys() <= self._menus.keys(), f"A workspace's menus must be among {MENUS}."
        for title, menu in self._menus.items():
            # After `clear`, PySide would take the entries of submenus for deleted.
            for entry in menu.actions():
                menu.removeAction(entry)
                if entry.isSeparator():
                    entry.deleteLater()
            for item in (*added.get(title, ()), None, *own.get(title, ())):
                if item is None:
                    menu.addSeparator()
                else:
                    menu.addAction(item)
            menu.menuAction().setEnabled(not all(each.isSeparator() for each in menu.actions()))
