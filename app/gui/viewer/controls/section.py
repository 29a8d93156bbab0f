"""What a viewer expects of each section of the side panels, and how it keeps them up to date."""

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.layouts import SidePanel
from polarlab.app.workflows.live.state import LiveState

_READINGS_INTERVAL_MS = 100


class Section(QWidget):
    view_changed = Signal()
    """Emit this when the section wants something else on screen."""

    title = ""

    def __init__(self, services: Services) -> None:
        super().__init__()
        self.services = services

    def applies_to(self, state: LiveState) -> bool:
        """Otherwise it is not shown. Asked when the source, its phase or the kind of frame changes."""
        return True

    def show_state(self, state: LiveState, previous: LiveState) -> None:
        """Called with every state, so keep it cheap."""

    def show_readings(self, state: LiveState) -> None:
        """Called a few times a second while the section is visible, for numbers and plots."""


class Sections(QObject):
    """Each is hidden while it cannot apply."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.needs_frame = False
        """None is shown without one."""
        self._frames: dict[Section, QWidget] = {}
        self._state, self._ticks = LiveState(), 0
        self.timer = QTimer(self, interval=_READINGS_INTERVAL_MS)
        self.timer.timeout.connect(self._show_some_readings)

    def add(self, panel: SidePanel, section: Section) -> None:
        self._frames[section] = panel.add_section(section.title, section)
        section.show_state(self._state, LiveState())
        self.suit()

    def show_state(self, state: LiveState, previous: LiveState) -> None:
        self._state = state
        for section in self._frames:
            section.show_state(state, previous)
        if (state.phase, state.source, not state.playback) != (previous.phase, previous.source, not previous.playback):
            self.suit()

    def suit(self) -> None:
        may_show = self._state.frame is not None or not self.needs_frame
        for section, frame in self._frames.items():
            frame.setVisible(may_show and section.applies_to(self._state))

    def show_readings(self) -> None:
        for section in self._frames:
            section.show_readings(self._state)

    def _show_some_readings(self) -> None:
        """The sections take turns, so that no tick holds up a frame for long."""
        self._ticks += 1
        for section in list(self._frames)[self._ticks % 2 :: 2]:
            if section.isVisible():
                section.show_readings(self._state)
