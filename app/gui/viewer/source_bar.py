"""The start of the tool bar in Live and Measure: what is on screen, and whether it runs."""

from collections.abc import Callable

from PySide6.QtWidgets import QComboBox

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import action, disable_because
from polarlab.app.gui.widgets.layouts import ToolBar, spacer
from polarlab.app.workflows.live.session import LiveSession
from polarlab.app.workflows.live.state import LiveState, Phase


class SourceBar(ToolBar):
    def __init__(self, session: LiveSession, box: QComboBox, browse: Callable[[bool], object], pause_tip: str) -> None:
        """`browse` is told whether a folder is wanted."""
        super().__init__()
        box.setPlaceholderText("Choose a source")
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setMinimumContentsLength(21)
        box.setMinimumWidth(150)
        self.addWidget(box)
        self.addSeparator()
        tip = "Open frames, a recording or an export. Several files play as a sequence."
        self.open_action = action(self, "&Open…", "Ctrl+O", tip, lambda: browse(False), icon="open")
        self.folder_action = action(box, "Open a &folder…", "Ctrl+Shift+O", "Play its frames", lambda: browse(True))
        self.pause_action = action(self, "Pause", "Space", pause_tip, session.toggle_pause, icon="pause")
        self.pause_action.setAutoRepeat(False)
        self.middle = self.addWidget(spacer())
        """Insert a workspace's own buttons before this."""
        self.simulated_badge = self.add_simulated_badge(
            "These frames are computed, not measured. What is saved from them says so too."
        )
        self.addWidget(spacer())
        self.show_state(LiveState())

    def show_state(self, state: LiveState) -> None:
        can_play = state.playback is not None and state.playback.count > 1
        is_paused = state.phase is Phase.PAUSED or (can_play and state.phase is Phase.STILL)
        if (text := ("Play" if can_play else "Resume") if is_paused else "Pause") != self.pause_action.text():
            self.pause_action.setText(text)
            self.pause_action.setIcon(theme.icon("play" if is_paused else "pause"))
        is_live = is_paused or state.phase in (Phase.STREAMING, Phase.PLAYING)
        disable_because(self.pause_action, None if is_live else "No camera or sequence is running.")
        subject = state.frame or state.source
        self.simulated_badge.setVisible(subject is not None and subject.simulated)
