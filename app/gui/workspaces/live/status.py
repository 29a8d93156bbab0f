"""The live view's part of the status bar."""

from PySide6.QtWidgets import QHBoxLayout, QWidget

from polarlab.app.gui.viewer.views import method_name
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, plain_label, say
from polarlab.app.workflows.live.state import LiveState, Phase


class LiveStatus(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.progress, self.frame, self.camera, self.display, self.skipped = (plain_label() for _ in range(5))
        self.connection = plain_label()
        self.connection.setStyleSheet(f"color: {theme.WARNING}; font-weight: bold")
        self.is_source_shown = True
        """Otherwise what is said of the frame would pass for that of another picture."""
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for label, tip in (
            (self.connection, "The picture is not the camera's live view just now."),
            (self.progress, "What is in view comes first, and then the rest of the frame, as an export would give it."),
            (self.frame, "The frame's size in pixels, its layout, and the exposure and gain that a file states"),
            (self.camera, "Frames a second that arrive from the camera"),
            (self.display, "Frames a second that reach the screen"),
            (
                self.skipped,
                "Skipped: passed over for a newer frame. Incomplete: arrived damaged. Missing: never came.",
            ),
        ):
            explain(label, tip)
            layout.addWidget(label)

    def show_readings(self, state: LiveState) -> None:
        frame, rates, is_live = state.frame, state.rates, state.phase in (Phase.STREAMING, Phase.PAUSED)
        method = method_name(state.progress_method or "")
        display = "Paused" if state.phase is Phase.PAUSED else f"Display {rates.display_hz:.1f} fps"
        lost = f", lost {rates.lost_frames}" if rates.lost_frames else ""
        if rates.incomplete_frames or rates.missing_frames:
            lost += f" ({rates.incomplete_frames} incomplete, {rates.missing_frames} missing)"
        is_away = state.phase is Phase.RECONNECTING
        layout = str(state.raw.layout) if state.raw else "whole channels"
        if (raw := state.raw) and state.shown:
            layout += f" · {1000 * raw.exposure_s:.4g} ms" if raw.exposure_s else ""
            layout += "" if raw.gain_db is None else f" · {raw.gain_db:.3g} dB"
        borrowed = f"In use by {state.borrower}" if state.borrower else ""
        for label, text in (
            (self.connection, "Camera lost, reconnecting…" if is_away else borrowed),
            (self.progress, "" if state.progress is None else f"Refining by {method}: {state.progress:.0%}"),
            (self.frame, f"{frame.width}×{frame.height} · {layout}" if frame else ""),
            (self.camera, f"Camera {rates.camera_hz:.1f} fps" if is_live else ""),
            (self.display, display if is_live else ""),
            (self.skipped, f"Skipped {rates.skipped_frames}{lost}" if is_live or is_away else ""),
        ):
            say(label, text if self.is_source_shown or label in (self.connection, self.camera) else "")
