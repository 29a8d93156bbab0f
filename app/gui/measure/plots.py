"""The regions' plots: along a line, against a polarizer's angle, and against time."""

from collections import deque
from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTabBar, QVBoxLayout, QWidget

from polarlab.app.gui import theme
from polarlab.app.gui.measure.canvas import colour_of
from polarlab.app.gui.measure.table import EXTRA_HEADINGS, HEADINGS
from polarlab.app.gui.plots import small_plot
from polarlab.app.gui.widgets import choice_box, plain_label, row
from polarlab.app.workflows.measuring.live import FAST_AXIS, ROTATION, Answer, Reading
from polarlab.processing.arrays import Array
from polarlab.processing.measuring import RegionStatistics, Shape

_PROFILE, _ANGLE, _TIME = range(3)
_PAGES = {
    "Profile": "Along the selected line, for each colour",
    "Angle": "Each region's intensity behind a polarizer at every angle",
    "Time": "Each region's latest readings, since it, the source, the calibration or the reference changed",
}
_QUANTITIES = HEADINGS | EXTRA_HEADINGS
_WRAPPING = ("aop", ROTATION, FAST_AXIS)
_PLOTTED_READINGS = 2000
_NO_REGIONS = "Drag on the picture to draw a region"
_Curves = list[tuple[Array, Array, str]]


class Plots(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._answer: Answer | None = None
        self._selected: int | None = None
        self._history: dict[Shape, deque[tuple[float, Array]]] = {}
        self.pages = QTabBar(drawBase=False, usesScrollButtons=False, expanding=False)
        self.pages.setStyleSheet("QTabBar::tab { padding: 6px 10px; }")
        for title, tip in _PAGES.items():
            self.pages.setTabToolTip(self.pages.addTab(title), tip)
        self.pages.setCurrentIndex(_ANGLE)
        choices = [(heading, key) for key, heading in _QUANTITIES.items()]
        self.quantity_box = choice_box("What the profile and the time plot show", choices)
        self.quantity_box.setCurrentIndex(1)
        self.plot = small_plot(152)
        self.plot.getPlotItem().setContentsMargins(0, 6, 8, 2)
        self.plot.getAxis("left").setWidth(52)
        self.plot.enableAutoRange()
        self.caption = plain_label(role="muted")
        self.caption.setAlignment(Qt.AlignmentFlag.AlignCenter)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 2, 2, 2)
        column.setSpacing(2)
        column.addLayout(row(self.pages, self.quantity_box))
        column.addWidget(self.plot)
        column.addWidget(self.caption)
        self.pages.currentChanged.connect(self._draw)
        self.quantity_box.activated.connect(self._draw)

    def choose_quantity(self, key: str) -> None:
        """For the time plot. A profile has only the plain quantities, so it is left alone."""
        if self.pages.currentIndex() != _PROFILE:
            self.quantity_box.setCurrentIndex(self.quantity_box.findData(key))

    def select(self, index: int | None) -> None:
        self._selected = index
        self._draw()

    def show_answer(self, answer: Answer | None) -> None:
        """A region's history ends when it is moved, and where its readings stop being comparable."""
        if _basis(answer) != _basis(self._answer):
            self._history.clear()
        self._answer, kept = answer, {}
        for reading in answer.readings if answer else ():
            if answer and (statistics := reading.statistics):
                past = kept[reading.shape] = self._history.get(reading.shape) or deque(maxlen=_PLOTTED_READINGS)
                values = _values(reading, statistics)
                if past and (past[-1][0] > answer.time_s or past[-1][1].shape != values.shape):
                    past.clear()
                if past and past[-1][0] == answer.time_s:
                    past.pop()
                past.append((answer.time_s, values))
        self._history = kept
        self._draw()

    def _draw(self) -> None:
        page, key, answer = self.pages.currentIndex(), self.quantity_box.currentData(), self._answer
        self.quantity_box.setVisible(page != _ANGLE)
        if answer is None:
            words, curves = "", _Curves()
        elif page == _PROFILE:
            words, curves = self._profile(answer.readings, key)
        else:
            words, curves = self._of_regions(answer, None if page == _ANGLE else key)
        curves = [curve for curve in curves if np.isfinite(curve[1]).any()]
        if curves and all(len(x) < 2 for x, _, _ in curves):
            words, curves = "One reading so far. The plot grows as frames arrive.", []
        self.plot.clear()
        self.plot.getAxis("bottom").setTickSpacing(*((45, 15) if page == _ANGLE else ()))
        self.caption.setText(words)
        for side in ("left", "bottom"):
            self.plot.getAxis(side).setStyle(showValues=bool(curves))
        for x, y, pen in curves:
            # No stroke joins the two sides of an angle's wrap.
            joined = np.append(np.abs(np.diff(y)) < (90 if page != _ANGLE and key in _WRAPPING else np.inf), False)
            self.plot.addItem(pg.PlotCurveItem(x, y, pen=pg.mkPen(pen), connect=joined, antialias=True))

    def _profile(self, readings: Sequence[Reading], key: str) -> tuple[str, _Curves]:
        profiles = {index: each.profile for index, each in enumerate(readings) if each.profile}
        if not profiles:
            return "Choose Line under Draw, and draw one", []
        if key not in HEADINGS:
            return "A profile shows S0, DoLP or AoP", []
        profile = profiles[self._selected] if self._selected in profiles else next(iter(profiles.values()))
        values = getattr(profile.statistics, key)
        pens = [theme.CHANNEL_COLOURS.get(name, theme.TEXT) for name in profile.statistics.colour_names]
        curves = [(profile.distance_px, values[:, colour], pen) for colour, pen in enumerate(pens)]
        return "Distance along the line (pixels)", curves

    def _of_regions(self, answer: Answer, key: str | None) -> tuple[str, _Curves]:
        """Against time or, without a key, the intensity against the polarizer's angle."""
        words, curves = _NO_REGIONS, _Curves()
        for index, reading in enumerate(answer.readings):
            if (statistics := reading.statistics) is None:
                continue
            colour = min(answer.request.colour, len(statistics.colour_names) - 1)
            name = statistics.colour_names[colour]
            if key is None:
                words, angles_deg = f"Intensity ({name}) against polarizer angle (°)", np.arange(0.0, 181, 3)
                curves.append((angles_deg, statistics.curve(angles_deg)[:, colour], colour_of(index)))
            elif key in HEADINGS or key in reading.extra:
                words, past = f"Seconds before the last frame ({name})", self._history.get(reading.shape, ())
                ages_s, line = np.array([time_s for time_s, _ in past]) - answer.time_s, [*_QUANTITIES].index(key)
                curves.append((ages_s, np.array([each[line, colour] for _, each in past]), colour_of(index)))
            elif not curves:
                words = "Set this up under Experiment first"
        return words, curves


def _basis(answer: Answer | None) -> object:
    if answer is None or answer.frame is None:
        return None
    return answer.run, answer.frame.calibration, answer.request.zero, answer.request.empty


def _values(reading: Reading, statistics: RegionStatistics) -> Array:
    """(quantity, colour)"""
    missing = np.full(len(statistics.colour_names), np.nan)
    measured = [getattr(statistics, key) for key in HEADINGS]
    return np.array([*measured, *(reading.extra.get(key, missing) for key in EXTRA_HEADINGS)])
