"""The focus aid: how sharp the view is now, the best so far, and the last few seconds."""

from collections import deque

import numpy as np
from PySide6.QtWidgets import QSizePolicy

from polarlab.app.gui.base.keeping import offer_saving
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.controls.section import Section
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, plain_label, push_button
from polarlab.app.gui.widgets.layouts import fill_column, row
from polarlab.app.gui.widgets.plots import add_curve, small_plot
from polarlab.app.workflows.live.saving.tables import Curve, LinePlot
from polarlab.app.workflows.live.state import LiveState
from polarlab.processing.files.opened import Item

_TRACE_FRAMES = 200


class FocusSection(Section):
    title = "Focus"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.trace: deque[float] = deque(maxlen=_TRACE_FRAMES)
        self.peak = 0.0
        self._frame: Item | None = None
        self._subject: object = None
        self.value_label, self.peak_label = plain_label(), plain_label(role="muted")
        self.value_label.setFont(theme.font(20, bold=True))
        self.value_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        explain(self.value_label, "Contrast between neighbouring pixels, in the middle of the view. Focus to raise it.")
        self.reset_button = push_button("Reset", "Forget the peak", self._reset)
        self._plot = small_plot(110)
        for side in ("left", "bottom"):
            self._plot.hideAxis(side)
        self._plot.setRange(xRange=(1 - _TRACE_FRAMES, 0), yRange=(0, 1.1), padding=0)
        explain(self._plot, f"The last {_TRACE_FRAMES} frames. The amber line is the peak.")
        self._peak_line, self._curve = add_curve(self._plot, theme.WARNING), add_curve(self._plot, theme.ACCENT)
        offer_saving(self._plot, services, "focus", plot=self._trace_plot)
        fill_column(self, row(self.value_label, self.reset_button), self.peak_label, self._plot, spacing_px=3)

    def applies_to(self, state: LiveState) -> bool:
        return state.is_plain

    def show_state(self, state: LiveState, previous: LiveState) -> None:
        frame, raw = state.frame, state.raw
        # A peak from another source or another part of the scene could never be reached.
        subject = frame and (raw and (raw.source, raw.sensor_offset), [tile.region for tile in state.tiles[:1]])
        if subject != self._subject:
            self._subject = subject
            self._reset()
        if state.focus is not None and frame is not self._frame:
            self._frame = frame
            self.trace.append(state.focus)
            self.peak = max(self.peak, state.focus)

    def show_readings(self, state: LiveState) -> None:
        focus, peak = state.focus, self.peak
        self.value_label.setText("–" if focus is None else f"{focus:.4f}")
        if focus is None:
            self.peak_label.setText("Too dark, clipped or small to measure" if state.frame else "")
        else:
            self.peak_label.setText(f"{focus / peak:.0%} of the peak, {peak:.4f}" if peak else "No contrast")
        self._curve.setData(np.arange(1 - len(self.trace), 1), np.array(self.trace) / (peak or 1))
        self._peak_line.setData([-_TRACE_FRAMES, 0], [1, 1])

    def _trace_plot(self) -> LinePlot | None:
        curve = Curve("Focus", np.arange(1 - len(self.trace), 1), np.array(self.trace), theme.ACCENT)
        return LinePlot("Frames from the last", "Contrast", [curve]) if self.trace else None

    def _reset(self) -> None:
        self.trace.clear()
        self.peak, self._frame = 0.0, None
