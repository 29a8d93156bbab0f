"""The table of the regions' numbers, and their plots."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTabBar, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from polarlab.app.gui import theme
from polarlab.app.gui.measure.canvas import colour_of
from polarlab.app.gui.plots import small_plot
from polarlab.app.gui.widgets import choice_box, explain, plain_tip, row
from polarlab.app.workflows.measuring.live import CONCENTRATION, FAST_AXIS, RETARDANCE, ROTATION, Answer, Reading
from polarlab.processing.arrays import Array
from polarlab.processing.measuring import Shape

_HEADINGS = {"s0": "S0", "dolp": "DoLP", "aop": "AoP (°)"}
_EXTRA_HEADINGS = {
    ROTATION: "Rotation (°)",
    CONCENTRATION: "Conc. (g/mL)",
    RETARDANCE: "Retardance (°)",
    FAST_AXIS: "Fast axis (°)",
}
_PROFILE, _ANGLE, _TIME = range(3)
_PLOTTED_READINGS = 2000


def with_uncertainty(value: float, uncertainty: float, sign: str = "") -> str:
    """To the uncertainty's second digit."""
    if not math.isfinite(value):
        return "–"
    if not math.isfinite(uncertainty):
        return f"{value:{sign}.3g}"
    decimals = min(max(1 - math.floor(math.log10(uncertainty)), 0), 5) if uncertainty > 0 else 4
    return f"{value:{sign}z.{decimals}f} ± {max(uncertainty, 1e-5 * (uncertainty > 0)):.{decimals}f}"


class RegionTable(QTableWidget):
    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._owners: list[int] = []
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setFont(theme.font(11))
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(18)
        self.verticalHeader().setDefaultSectionSize(18)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        explain(self, "± is one standard uncertainty of the mean, from noise alone. Clipped cells are left out.")
        self.cellClicked.connect(lambda line, _: self.picked.emit(self._owners[line]))

    def show_readings(self, readings: Sequence[Reading]) -> None:
        extras = [key for key in _EXTRA_HEADINGS if any(key in reading.extra for reading in readings)]
        headings = ["Region", "Colour", *_HEADINGS.values(), *map(_EXTRA_HEADINGS.__getitem__, extras), "Clipped"]
        lines = [(index, cells) for index, reading in enumerate(readings) for cells in _lines(reading, extras)]
        self._owners = [index for index, _ in lines]
        self.setRowCount(len(lines))
        self.setColumnCount(len(headings))
        self.setHorizontalHeaderLabels(headings)
        for column, heading in enumerate(headings):
            modes = QHeaderView.ResizeMode
            is_narrow = heading in ("Colour", "Clipped")
            self.horizontalHeader().setSectionResizeMode(column, modes.ResizeToContents if is_narrow else modes.Stretch)
        for line, (index, cells) in enumerate(lines):
            for column, text in enumerate(cells):
                if (item := self.item(line, column)) is None:
                    self.setItem(line, column, item := QTableWidgetItem())
                    item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                item.setText(text)
                item.setToolTip(plain_tip(readings[index].fault or text))
                warns = column == len(cells) - 1 and text != "0"
                item.setForeground(QColor(colour_of(index) if column == 0 else theme.WARNING if warns else theme.TEXT))


def _lines(reading: Reading, extras: Sequence[str]) -> list[list[str]]:
    if (statistics := reading.statistics) is None:
        return [[reading.figure.name, *["–"] * (5 + len(extras))]]
    lines = []
    for colour, name in enumerate(statistics.colour_names):
        cells = [
            with_uncertainty(getattr(statistics, key)[colour], getattr(statistics, f"{key}_uncertainty")[colour])
            for key in _HEADINGS
        ]
        for key in extras:
            value, doubt = (reading.extra.get(each, [math.nan] * 3)[colour] for each in (key, f"{key}_uncertainty"))
            if key in (RETARDANCE, FAST_AXIS) and math.isfinite(value):
                cells.append(f"{value:.1f}")
            else:
                cells.append(with_uncertainty(value, doubt, "+" if key == ROTATION else ""))
        lines.append([reading.figure.name, name, *cells, str(statistics.clipped_cells[colour])])
    return lines


class Plots(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._answer: Answer | None = None
        self._selected: int | None = None
        self._history: dict[Shape, deque[tuple[float, Array]]] = {}
        self.pages = QTabBar(drawBase=False, usesScrollButtons=False)
        for title in ("Profile", "Angle", "Time"):
            self.pages.addTab(title)
        self.pages.setCurrentIndex(_ANGLE)
        choices = [(heading, index) for index, heading in enumerate(_HEADINGS.values())]
        self.quantity_box = choice_box("What the profile and the time plot show", choices)
        self.quantity_box.setCurrentIndex(1)
        self.plot = small_plot(172)
        self.plot.getAxis("bottom").setHeight(34)
        self.plot.getAxis("left").setWidth(48)
        self.plot.enableAutoRange()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        column.addLayout(row(self.pages, self.quantity_box))
        column.addWidget(self.plot)
        self.pages.currentChanged.connect(self._draw)
        self.quantity_box.activated.connect(self._draw)

    def clear_history(self) -> None:
        self._history.clear()

    def select(self, index: int | None) -> None:
        self._selected = index
        self._draw()

    def show_answer(self, answer: Answer | None) -> None:
        """A region's history ends when it is moved, and when time runs backwards."""
        self._answer, kept = answer, {}
        for reading in answer.readings if answer else ():
            if answer and (statistics := reading.statistics):
                past = kept[reading.shape] = self._history.get(reading.shape) or deque(maxlen=_PLOTTED_READINGS)
                values = np.stack([getattr(statistics, key) for key in _HEADINGS])
                if past and (past[-1][0] > answer.time_s or past[-1][1].shape != values.shape):
                    past.clear()
                if not past or past[-1][0] < answer.time_s:
                    past.append((answer.time_s, values))
        self._history = kept
        self._draw()

    def _draw(self) -> None:
        page, quantity = self.pages.currentIndex(), self.quantity_box.currentIndex()
        self.quantity_box.setEnabled(page != _ANGLE)
        readings = self._answer.readings if self._answer else ()
        shown = self._answer.request.colour if self._answer else 1
        curves: list[tuple[Array, Array, str]] = []
        words = "Drag on the picture to draw a region"
        if page == _PROFILE:
            words = "Draw a line to see its profile"
            lines = {index: each for index, each in enumerate(readings) if each.profile}
            line = lines.get(-1 if self._selected is None else self._selected) or next(iter(lines.values()), None)
            if line and (profile := line.profile):
                words, values = "Distance along the line (pixels)", getattr(profile.statistics, [*_HEADINGS][quantity])
                pens = [theme.CHANNEL_COLOURS.get(name, theme.TEXT) for name in profile.statistics.colour_names]
                curves = [(profile.distance_px, values[:, colour], pen) for colour, pen in enumerate(pens)]
        for index, reading in enumerate(readings if page != _PROFILE else ()):
            if (statistics := reading.statistics) is None or self._answer is None:
                continue
            colour = min(shown, len(statistics.colour_names) - 1)
            name = statistics.colour_names[colour]
            if page == _ANGLE:
                words, angles_deg = f"Intensity ({name}) against polarizer angle (°)", np.arange(0.0, 181, 3)
                curves.append((angles_deg, statistics.curve(angles_deg)[:, colour], colour_of(index)))
            else:
                words, past = f"Seconds before the last frame ({name})", self._history[reading.shape]
                ages_s = np.array([time_s for time_s, _ in past]) - self._answer.time_s
                curves.append((ages_s, np.array([each[quantity, colour] for _, each in past]), colour_of(index)))
        self.plot.clear()
        self.plot.getAxis("bottom").setTickSpacing(*((45, 15) if page == _ANGLE else ()))
        self.plot.setLabel("bottom", words, color=theme.MUTED)
        for x, y, pen in curves:
            if np.isfinite(y).any():
                # No stroke joins the two sides of AoP's wrap.
                joined = np.append(np.abs(np.diff(y)) < (90 if page != _ANGLE and quantity == 2 else np.inf), False)
                self.plot.addItem(pg.PlotCurveItem(x, y, pen=pg.mkPen(pen), connect=joined, antialias=True))
