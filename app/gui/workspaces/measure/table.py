"""The table of the regions' numbers."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QTableWidget, QTableWidgetItem

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, plain_tip
from polarlab.app.gui.widgets.painting import draw_notice
from polarlab.app.gui.widgets.zoom import ARROWS
from polarlab.app.gui.workspaces.measure.overlay import colour_of
from polarlab.processing.experiments import Column, Experiment, RegionResult, Result

_PADDING_PX = 22
_TIP = "± is one standard uncertainty of the mean. A number with a mark should not be believed."


def with_uncertainty(value: float, uncertainty: float, sign: str = "") -> str:
    """To the uncertainty's second digit."""
    if not math.isfinite(value):
        return "–"
    if not math.isfinite(uncertainty):
        return f"{value:{sign}.4g}"
    decimals = min(max(1 - math.floor(math.log10(uncertainty)), 0), 5) if uncertainty > 0 else 4
    return f"{value:{sign}z.{decimals}f} ± {max(uncertainty, 1e-5 * (uncertainty > 0)):.{decimals}f}"


class RegionTable(QTableWidget):
    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._owners: list[int] = []
        self._notice = ""
        self._marked: int | None = None
        self._readings: Sequence[RegionResult] = ()
        self._headings: list[str] = []
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setTabKeyNavigation(False)
        self.setFont(theme.font(11))
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(18)
        self.verticalHeader().setDefaultSectionSize(18)
        explain(self, _TIP)
        self.cellClicked.connect(lambda line, _: self.picked.emit(self._owners[line]))

    def sizeHint(self) -> QSize:
        return QSize(600, 190)

    def mark(self, index: int | None) -> None:
        self._marked = index
        for line, owner in enumerate(self._owners):
            for column in range(self.columnCount()):
                if item := self.item(line, column):
                    item.setBackground(QColor(theme.SELECTED) if owner == index else QBrush())
            if owner == index and (first := self.item(line, 0)):
                self.scrollToItem(first)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = ARROWS.get(event.key(), (0, 0))[1]
        if step and self._readings:
            self.picked.emit(0 if self._marked is None else (self._marked + step) % len(self._readings))
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._owners:
            with QPainter(self.viewport()) as painter:
                draw_notice(painter, self.viewport(), self._notice)

    def show_result(self, result: Result | None, notice: str) -> None:
        """The notice stands in for missing readings."""
        if notice != self._notice:
            self._notice = notice
            self.viewport().update()
        self._readings = readings = list(result.regions.values()) if result else []
        columns = shown_columns(result)
        # Marks come before the numbers, which may run out of a narrow window.
        headings = ["Region", "Colour", "Marks", *(each.heading for each in columns), "Clipped"]
        lines = [(index, cells) for index, reading in enumerate(readings) for cells in _lines(reading, columns)]
        self._owners = [index for index, _ in lines]
        self.setRowCount(len(lines))
        self.setColumnCount(len(headings))
        self.setHorizontalHeaderLabels(headings)
        for line, (index, cells) in enumerate(lines):
            marks = cells[headings.index("Marks")]
            tip = plain_tip(" ".join([marks + "." * bool(marks), *readings[index].warnings]).strip() or _TIP)
            for column, text in enumerate(cells):
                if (item := self.item(line, column)) is None:
                    self.setItem(line, column, item := QTableWidgetItem())
                    item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                item.setText(text)
                item.setBackground(QColor(theme.SELECTED) if index == self._marked else QBrush())
                item.setToolTip(tip)
                warns = (marks and column > 1) or (headings[column] == "Clipped" and text != "0")
                item.setForeground(QColor(colour_of(index) if column == 0 else theme.WARNING if warns else theme.TEXT))
        self._widen(headings, [cells for _, cells in lines])

    def _widen(self, headings: list[str], lines: list[list[str]]) -> None:
        """No number is ever cut short. Columns only grow, so that they stand still while digits come and go."""
        is_new, self._headings = headings != self._headings, headings
        metrics = self.fontMetrics()
        for column, texts in enumerate(zip(headings, *lines, strict=True)):
            needed = max(map(metrics.horizontalAdvance, texts)) + _PADDING_PX
            if is_new or needed > self.columnWidth(column):
                self.setColumnWidth(column, needed)


def shown_columns(result: Result | None) -> list[Column]:
    """Those of the log that have a heading, less what the experiment has not been set up to give."""
    given = {key for region in result.regions.values() for key in region.values} if result else set()
    columns = result.experiment.columns if result else Experiment.columns
    return [each for each in columns if each.heading and (each.key in given or each in Experiment.columns)]


def _lines(reading: RegionResult, columns: Sequence[Column]) -> list[list[str]]:
    if (statistics := reading.statistics) is None:
        return [[reading.name, "–", "refused", *["–"] * (len(columns) + 1)]]
    lines = []
    for colour, (name, marks) in enumerate(zip(reading.colours, reading.marks, strict=True)):
        cells = [with_uncertainty(*reading.with_error(each, colour), "+" * each.is_signed) for each in columns]
        lines.append([reading.name, name, marks, *cells, str(statistics.clipped_cells[colour])])
    return lines
