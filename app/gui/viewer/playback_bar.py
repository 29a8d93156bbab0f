"""The scrubber under the views of recordings and files."""

from contextlib import suppress
from datetime import datetime

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QSlider, QStyle

from polarlab.app.gui.viewer.views import method_name
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import (
    action,
    check_box,
    choice_box,
    disable_because,
    explain,
    plain_label,
    plain_tip,
    say,
)
from polarlab.app.gui.widgets.layouts import ToolBar, fill_column
from polarlab.app.workflows.live.session import LiveSession
from polarlab.app.workflows.live.state import LiveState, Playback
from polarlab.processing.images.image import NO_METHOD, PolarImage

_SPEEDS = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0)
_HANDLE_PX = 11


class Scrubber(QSlider):
    """The handle goes where it is clicked. Amber ticks mark gaps, and a green one the trigger."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.marks: dict[int, str] = {}
        """The colour of the tick before each of these positions."""
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        explain(self, "Drag to any frame. Amber ticks mark lost frames, and a green one the trigger.")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setSliderDown(True)
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        x = round(event.position().x() - _HANDLE_PX / 2)
        self.setValue(QStyle.sliderValueFromPosition(0, self.maximum(), x, self.width() - _HANDLE_PX))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.setSliderDown(False)

    def paintEvent(self, event: QPaintEvent) -> None:
        step_px = (self.width() - _HANDLE_PX) / max(self.maximum(), 1)
        ticks = {round(_HANDLE_PX / 2 + (at - 0.5) * step_px): colour for at, colour in self.marks.items()}
        with QPainter(self) as painter:
            for x, colour in ticks.items():
                painter.fillRect(x - 1, self.height() // 2 - 8, 2, 16, QColor(colour))
        super().paintEvent(event)


class PlaybackBar(QFrame):
    def __init__(self, session: LiveSession) -> None:
        super().__init__()
        self.setProperty("role", "panel")
        self._playback: Playback | None = None
        self._gaps: dict[int, int | None] = {}
        self.controls = bar = ToolBar(has_words=False)
        self.step_actions = (
            action(bar, "Previous frame", "PgUp ,", "One frame back", lambda: session.step(-1), icon="previous"),
            action(bar, "Next frame", "PgDown .", "One frame on", lambda: session.step(1), icon="next"),
        )
        self.play_action = action(bar, "Play", "", "Play or pause (Space)", session.toggle_pause, icon="play")
        bar.insertAction(self.step_actions[1], self.play_action)
        self.scrubber = Scrubber()
        self.scrubber.valueChanged.connect(session.seek)
        self.scrubber.sliderPressed.connect(session.pause)
        self.speed_box = choice_box("The speed of playback", [(f"{speed:g}×", speed) for speed in _SPEEDS])
        self.speed_box.activated.connect(lambda: session.change_playback(speed=self.speed_box.currentData()))
        self.loop_box = check_box("Loop", "Start again after the last frame")
        self.loop_box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.loop_box.clicked.connect(lambda loop: session.change_playback(loop=loop))
        for widget in (self.scrubber, self.speed_box, self.loop_box):
            bar.addWidget(widget)
        self.place_label, self.note_label = plain_label(), plain_label(role="warning", wrap=True)
        fill_column(self, bar, self.place_label, self.note_label, spacing_px=0).setContentsMargins(0, 0, 0, 3)
        for label in (self.place_label, self.note_label):
            label.setContentsMargins(10, 2, 10, 0)
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.show_state(LiveState())

    def show_state(self, state: LiveState) -> None:
        if state.playback is not self._playback and state.playback is not None:
            self._show_playback(state.playback)
        self._playback = state.playback
        has_many = state.playback is not None and state.playback.count > 1
        place, note = self._place(state) if has_many else "", _note(state)
        self.controls.setVisible(has_many)
        for entry in self.step_actions:
            disable_because(entry, None if has_many else "No recording or sequence of files is open.")
        self.place_label.setVisible(has_many)
        if place != self.place_label.text():
            self.place_label.setText(place)
            self.place_label.setToolTip(plain_tip(place))
        say(self.note_label, note)
        self.setVisible(has_many or bool(note))

    def _show_playback(self, playback: Playback) -> None:
        before = self._playback
        if before is None or (before.gaps, before.trigger_position) != (playback.gaps, playback.trigger_position):
            self._gaps = dict(playback.gaps)
            self.scrubber.marks = dict.fromkeys(self._gaps, theme.WARNING)
            if playback.trigger_position is not None:
                self.scrubber.marks[playback.trigger_position] = theme.CHANNEL_COLOURS["G"]
            self.scrubber.update()
        with QSignalBlocker(self.scrubber):
            self.scrubber.setMaximum(playback.count - 1)
            if not self.scrubber.isSliderDown():
                self.scrubber.setValue(playback.position)
        if before is None or before.playing != playback.playing:
            self.play_action.setIcon(theme.icon("pause" if playback.playing else "play"))
        self.speed_box.setCurrentIndex(self.speed_box.findData(playback.speed))
        self.loop_box.setChecked(playback.loop)

    def _place(self, state: LiveState) -> str:
        shown, frame, playback = state.shown, state.raw, state.playback
        if shown is None or playback is None:
            return ""
        parts = [f"{shown.position + 1} of {playback.count}", shown.name]
        if frame and frame.time_s is not None:
            parts.append(f"id {frame.frame_id}")
            if playback.start_s is not None:
                parts.append(f"{frame.time_s - playback.start_s:.3f} s")
            with suppress(OverflowError, OSError, ValueError):
                parts.append(datetime.fromtimestamp(frame.time_s).isoformat(" ", "milliseconds"))
        if shown.position in self._gaps:
            missing = self._gaps[shown.position]
            parts.append(f"{missing} lost before it" if missing else "the camera restarted before it")
        if shown.position == playback.trigger_position:
            parts.append("first after the trigger")
        return " · ".join(parts)


def _note(state: LiveState) -> str:
    notes = list(state.shown.notes if state.shown else ())
    if isinstance(state.frame, PolarImage):
        method = state.frame.method
        made = "" if method == NO_METHOD else f", made by {method_name(method)}"
        made += " and denoised" * state.frame.denoised
        notes.append(f"These are the image's own channels{made}. Nothing is demosaiced here, and Raw shows their mean.")
    return " ".join(notes)
