"""What a viewer expects of each section of the side panels."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.workflows.live.state import LiveState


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
