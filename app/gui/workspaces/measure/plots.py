"""The regions' plots: along a line, against a polarizer's angle, and against time."""

from collections import deque
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTabBar, QVBoxLayout, QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import choice_box, plain_label
from polarlab.app.gui.widgets.layouts import row
from polarlab.app.gui.widgets.plots import small_plot
from polarlab.app.gui.workspaces.measure.overlay import colour_of
from polarlab.app.gui.workspaces.measure.table import shown_columns
from polarlab.app.workflows.measuring.live import MeasureAnswer
from polarlab.processing.core.arrays import Array
from polarlab.processing.experiments import Column, Experiment
from polarlab.processing.experiments.experiment import DOLP, values_of
from polarlab.processing.measuring import Shape, marks_in_words

_PROFILE, _ANGLE, _TIME = range(3)
_PAGES = {
    "Profile": "Along the selected line, for each colour",
    "Angle": "Each region's intensity behind a polarizer at every angle",
    "Time": "Each region's latest readings, since it, the source, the calibration or the experiment changed",
}
_PLOTTED_READINGS = 2000
_NO_REGIONS = "Drag on the picture to draw a region"


class _Curve(NamedTuple):
    x: Array
    y: Array
    pen: str
    marks: list[str]
    """One text a point."""


class _Point(NamedTuple):
    time_s: float
    values: dict[str, Array]
    marks: tuple[str, ...]


class Plots(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._answer: MeasureAnswer | None = None
        self._selected: int | None = None
        self._history: dict[Shape, deque[_Point]] = {}
        self._columns: list[Column] = []
        self._wanted = DOLP
        self.pages = QTabBar(drawBase=False, usesScrollButtons=False, expanding=False)
        self.pages.setStyleSheet("QTabBar::tab { padding: 6px 10px; }")
        for title, tip in _PAGES.items():
            self.pages.setTabToolTip(self.pages.addTab(title), tip)
        self.pages.setCurrentIndex(_ANGLE)
        self.quantity_box = choice_box("What the profile and the time plot show")
        self._offer(shown_columns(None))
        self.plot = small_plot(152)
        self.plot.getPlotItem().setContentsMargins(0, 6, 8, 2)
        self.plot.getAxis("left").setWidth(52)
        self.plot.enableAutoRange()
        self.caption = plain_label(role="muted", wrap=True)
        self.caption.setAlignment(Qt.AlignmentFlag.AlignCenter)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 2, 2, 2)
        column.setSpacing(2)
        column.addLayout(row(self.pages, self.quantity_box))
        column.addWidget(self.plot)
        column.addWidget(self.caption)
        self.pages.currentChanged.connect(self._draw)
        self.quantity_box.activated.connect(self._choose)

    def choose_quantity(self, column: Column) -> None:
        """For the time plot. A profile has only the plain quantities, so it is left alone."""
        if self.pages.currentIndex() != _PROFILE:
            self._wanted = column
            self._offer(self._columns)

    def select(self, index: int | None) -> None:
        self._selected = index
        self._draw()

    def show_answer(self, answer: MeasureAnswer | None) -> None:
        """A region's history ends when it is moved, and where its readings stop being comparable."""
        if _basis(answer) != _basis(self._answer):
            self._history.clear()
        elif answer and self._answer and answer.request.experiment.inputs() != self._answer.request.experiment.inputs():
            # A concentration from another path, say, does not continue the curve.
            plain = {each.key for each in Experiment.columns}
            for point in chain.from_iterable(self._history.values()):
                for key in point.values.keys() - plain:
                    del point.values[key]
        self._answer, kept = answer, {}
        if answer and (columns := shown_columns(answer.result)) != self._columns:
            self._offer(columns)
        for reading in answer.readings if answer else ():
            if answer and reading.statistics:
                past = kept[reading.shape] = self._history.get(reading.shape) or deque(maxlen=_PLOTTED_READINGS)
                if past and (past[-1].time_s > answer.time_s or len(past[-1].marks) != len(reading.marks)):
                    past.clear()
                if past and past[-1].time_s == answer.time_s:
                    past.pop()
                values = {each.key: reading.value(each.key) for each in self._columns}
                past.append(_Point(answer.time_s, values, reading.marks))
        self._history = kept
        self._draw()

    def _offer(self, columns: list[Column]) -> None:
        self._columns = columns
        self.quantity_box.clear()
        self.quantity_box.addItems([each.heading for each in columns])
        self.quantity_box.setCurrentIndex(columns.index(self._wanted if self._wanted in columns else DOLP))

    def _choose(self, index: int) -> None:
        self._wanted = self._columns[index]
        self._draw()

    def _draw(self) -> None:
        page, column, answer = self.pages.currentIndex(), self._columns[self.quantity_box.currentIndex()], self._answer
        self.quantity_box.setVisible(page != _ANGLE)
        if answer is None:
            words, curves = "", list[_Curve]()
        elif page == _PROFILE:
            words, curves = self._profile(answer, column.key)
        else:
            words, curves = self._of_regions(answer, None if page == _ANGLE else column.key)
        curves = [curve for curve in curves if np.isfinite(curve.y).any()]
        if curves and all(len(curve.x) < 2 for curve in curves):
            words, curves = "One reading so far. The plot grows as frames arrive.", []
        marks = dict.fromkeys(mark for curve in curves for text in curve.marks if text for mark in text.split(", "))
        self.plot.clear()
        self.plot.getAxis("bottom").setTickSpacing(*((45, 15) if page == _ANGLE else ()))
        self.caption.setText(words + f". ×: {', '.join(marks)}" * bool(marks))
        for side in ("left", "bottom"):
            self.plot.getAxis(side).setStyle(showValues=bool(curves))
        for x, y, pen, texts in curves:
            # No stroke joins the two sides of an angle's wrap.
            joined = np.append(np.abs(np.diff(y)) < (90 if page != _ANGLE and column.wraps else np.inf), False)
            self.plot.addItem(pg.PlotCurveItem(x, y, pen=pg.mkPen(pen), connect=joined, antialias=True))
            if (crossed := np.array(list(map(bool, texts))) & np.isfinite(y)).any():
                crosses = pg.ScatterPlotItem(x[crossed], y[crossed], symbol="x", size=7, pen=None, brush=theme.WARNING)
                self.plot.addItem(crosses)

    def _profile(self, answer: MeasureAnswer, key: str) -> tuple[str, list[_Curve]]:
        if not (profiles := answer.profiles):
            return "Choose Line under Draw, and draw one", []
        profile = profiles[self._selected] if self._selected in profiles else next(iter(profiles.values()))
        if (values := values_of(profile.statistics).get(key)) is None:
            return "A profile shows S0, DoLP or AoP", []
        curves = []
        for colour, name in enumerate(profile.statistics.colour_names):
            marks = [marks_in_words(bits) if bits else "" for bits in profile.statistics.marks[:, colour].tolist()]
            pen = theme.CHANNEL_COLOURS.get(name, theme.TEXT)
            curves.append(_Curve(profile.distance_px, values[:, colour], pen, marks))
        return "Distance along the line (pixels)", curves

    def _of_regions(self, answer: MeasureAnswer, key: str | None) -> tuple[str, list[_Curve]]:
        """Against time or, without a key, the intensity against the polarizer's angle."""
        words, curves = _NO_REGIONS, []
        for index, reading in enumerate(answer.readings):
            if (statistics := reading.statistics) is None:
                continue
            colour = min(answer.request.framing.colour, len(reading.colours) - 1)
            name = reading.colours[colour]
            if key is None:
                words, x = f"Intensity ({name}) against polarizer angle (°)", np.arange(0.0, 181, 3)
                y, own = statistics.curve(x)[:, colour], marks_in_words(statistics.marks[colour])
                marks = [own * (angle % 15 == 0) for angle in x.tolist()]
            else:
                words, past = f"Seconds before the last frame ({name})", self._history.get(reading.shape, ())
                known = [each for each in past if key in each.values]
                x = np.array([each.time_s for each in known]) - answer.time_s
                y = np.array([each.values[key][colour] for each in known])
                marks = [each.marks[colour] for each in known]
            curves.append(_Curve(x, y, colour_of(index), marks))
        return words, curves


def _basis(answer: MeasureAnswer | None) -> object:
    if answer is None or answer.frame is None:
        return None
    return answer.run, answer.calibration
