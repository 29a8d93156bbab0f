"""The keys that give the picture more room, and the way back."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QDoubleSpinBox, QLineEdit, QMainWindow

from polarlab.app.gui.base.workspace import Workspace
from polarlab.app.gui.shell.room import SidePanels, WholeScreen
from polarlab.app.gui.widgets.controls import action


class RoomActions(QObject):
    def __init__(
        self, window: QMainWindow, panels: SidePanels, whole_screen: WholeScreen, current: Callable[[], Workspace]
    ) -> None:
        super().__init__(window)
        self._window, self._panels, self._whole_screen, self._current = window, panels, whole_screen, current
        tip = "Give the picture the whole screen. Esc returns."
        self.picture_action = action(window, "Picture on the w&hole screen", "F11", tip, self._lift, icon="screen")
        self.actions = (
            action(window, "Fold or unfold the &side panels", "F9", "Give the picture their room", self._fold),
            self.picture_action,
            action(window, "F&ull screen", "Shift+F11", "Fill it with the window, or go back", self._fill_screen),
        )

    def step_back(self) -> None:
        """Out of the whole screen, or else out of a box."""
        focus = self._window.focusWidget()
        is_typing = isinstance(focus, QLineEdit | QDoubleSpinBox)
        if self._whole_screen.is_on or (self._window.isFullScreen() and not is_typing):
            self._fill_screen()
        elif not isinstance(focus, QLineEdit):
            if isinstance(focus, QDoubleSpinBox):
                # Leaving the box would apply what is half typed.
                focus.setValue(focus.value())
            self._current().setFocus()

    def _fold(self) -> None:
        if not self._whole_screen.is_on:
            self._panels.toggle(self._current())

    def _lift(self) -> None:
        if self._whole_screen.is_on or not self._whole_screen.enter(self._current()):
            self._fill_screen()

    def _fill_screen(self) -> None:
        if self._whole_screen.is_on:
            self._whole_screen.leave()
            self._current().setFocus()
        else:
            self._window.setWindowState(self._window.windowState() ^ Qt.WindowState.WindowFullScreen)
