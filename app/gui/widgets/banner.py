"""Errors, shown above the workspace without stopping it."""

import logging
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFrame, QHBoxLayout, QSizePolicy, QToolButton, QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, plain_label, push_button
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.app.workflows.runtime.places import log_file
from polarlab.processing.core.errors import PolarlabError

_MAX_MESSAGE_LENGTH = 600
_log = logging.getLogger(__name__)


def show_in_desktop(path: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))


class _Strip(QFrame):
    def __init__(self, role: str, dismiss_tip: str, *buttons: QWidget) -> None:
        super().__init__()
        self.setProperty("role", role)
        self.message = plain_label(wrap=True)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.dismiss_button = QToolButton()
        self.dismiss_button.setIcon(theme.icon("close"))
        self.dismiss_button.clicked.connect(lambda: self.dismiss())
        explain(self.dismiss_button, dismiss_tip)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(12, 5, 6, 5)
        layout.addWidget(self.message, 1)
        for button in (*buttons, self.dismiss_button):
            layout.addWidget(button)
        self.hide()

    def dismiss(self) -> None:
        self.hide()


class Banner(_Strip):
    def __init__(self) -> None:
        log_button = push_button("Show log", "Open the log file", lambda: show_in_desktop(log_file()))
        super().__init__("error", "Dismiss this message (Esc)", log_button)
        self.error: BaseException | None = None
        """The last error shown."""
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def show_error(self, error: BaseException) -> None:
        words = operator_message(error)
        # A fault that repeats with every frame must not flood the log.
        if self.isHidden() or words[:_MAX_MESSAGE_LENGTH] != self.message.text():
            _log.error("%s", words, exc_info=None if isinstance(error, PolarlabError) else error)
        self.error = error
        self.message.setText(words[:_MAX_MESSAGE_LENGTH])
        self.show()


class WarningBanner(_Strip):
    """For what went ahead, but perhaps not as the operator meant."""

    def __init__(self) -> None:
        super().__init__("caution", "Dismiss this warning (Esc)")
        self._is_dismissed = False

    def show_warning(self, words: str) -> None:
        """Files that play in a loop warn at every turn, so only a source's first warning is shown."""
        if self.isHidden() and not self._is_dismissed:
            self.message.setText(words[:_MAX_MESSAGE_LENGTH])
            self.show()

    def dismiss(self) -> None:
        self._is_dismissed |= not self.isHidden()
        self.hide()

    def reset(self) -> None:
        self._is_dismissed = False
        self.hide()
