"""The table of the regions' numbers."""

import math
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QImage, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QTableWidget, QTableWidgetItem

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, plain_tip
from polarlab.app.gui.widgets.painting import draw_notice
from polarlab.app.gui.widgets.words import with_uncertainty
from polarlab.app.gui.widgets.zoom import ARROWS
from polarlab.app.gui.workspaces.measure.overlay import colour_of
from polarlab.app.workflows.measuring.charts import Pick, spread_in_words
from polarlab.app.workflows.measuring.live import MeasureAnswer
from polarlab.processing.experiments import Column, Experiment, RegionResult, Result
from polarlab.processing.experiments.experiment import AOP, CIRCULAR, DOLP, S0, SPREADS
from polarlab.processing.measuring.regions import image_pixel_size_um
from polarlab.processing.measuring.shapes import size_in_words

UNCERTAINTY_TIP = "± is one standard uncertainty of the mean. A number with a mark should not be believed."
_SPREAD_TIP = "σ is the standard deviation within the region."
_SPREAD_HEADINGS = {f"σ {each.heading}": each for each in (S0, DOLP, AOP)}
_PADDING_PX = 14
_ROW_PX = 20
_MIN_ROWS, _MAX_ROWS = 3, 12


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
        self.verticalHeader().setMinimumSectionSize(_ROW_PX)
        self.verticalHeader().setDefaultSectionSize(_ROW_PX)
        self.setShowGrid(False)
        self.setHorizontalScrollMode(QTableWidget.ScrollMode.ScrollPerPixel)
        explain(self, UNCERTAINTY_TIP)
        self.cellClicked.connect(lambda line, _: self.picked.emit(self._owners[line]))

    def sizeHint(self) -> QSize:
        """As high as its rows, with room for a scroll bar."""
        rows = min(max(self.rowCount(), _MIN_ROWS), _MAX_ROWS)
        return QSize(600, self.horizontalHeader().sizeHint().height() + rows * _ROW_PX + 12)

    def picture(self) -> QImage:
        """Of every row and column, also those that are scrolled away."""
        header, size = self.horizontalHeader(), self.size()
        self.resize(header.length() + 12, self.verticalHeader().length() + header.height() + 12)
        image = self.grab().toImage()
        self.resize(size)
        return image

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

    def show_result(self, result: Result | None, colour: int | None, notice: str) -> None:
        """One row a region, or without a `colour` one for each of its colours. The notice stands in for none."""
        if notice != self._notice:
            self._notice = notice
            self.viewport().update()
        self._readings = readings = list(result.regions.values()) if result else []
        columns = shown_columns(result)
        # Marks come before the numbers, which may run out of a narrow window.
        headings = ["Region", "Colour", "Marks", *(each.heading for each in columns), "Clipped", *_SPREAD_HEADINGS]
        headings.append("Size")
        lines = [
            (index, shown, [*_cells(reading, columns, shown), size_of(reading, result) if result else ""])
            for index, reading in enumerate(readings)
            for shown in [each for each, _ in Pick(DOLP, colour, None).colours_of(reading)] or [0]
        ]
        self._owners = [index for index, *_ in lines]
        if len(lines) != self.rowCount():
            self.setRowCount(len(lines))
            self.updateGeometry()
        if headings != self._headings:
            self.setColumnCount(len(headings))
            self.setHorizontalHeaderLabels(headings)
        self.setColumnHidden(headings.index("Colour"), all(len(each.colours) < 2 for each in readings))
        for line, (index, shown, cells) in enumerate(lines):
            reading, marks = readings[index], cells[headings.index("Marks")]
            tip = plain_tip(" ".join([marks + "." * bool(marks), *reading.warnings]).strip() or UNCERTAINTY_TIP)
            for column, text in enumerate(cells):
                if (item := self.item(line, column)) is None:
                    self.setItem(line, column, item := QTableWidgetItem())
                    item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                item.setText(text)
                item.setBackground(QColor(theme.SELECTED) if index == self._marked else QBrush())
                spread = _SPREAD_HEADINGS.get(headings[column]) if reading.colours else None
                item.setToolTip(f"{spread_in_words(reading, spread, shown)}. {_SPREAD_TIP}" if spread else tip)
                warns = (marks and column > 1) or (headings[column] == "Clipped" and text != "0")
                item.setForeground(QColor(colour_of(index) if column == 0 else theme.WARNING if warns else theme.TEXT))
        self._widen(headings, [cells for *_, cells in lines])

    def _widen(self, headings: list[str], lines: list[list[str]]) -> None:
        """No number is ever cut short. Columns only grow, so that they stand still while digits come and go."""
        is_new, self._headings = headings != self._headings, headings
        metrics = self.fontMetrics()
        for column, texts in enumerate(zip(headings, *lines, strict=True)):
            needed = max(map(metrics.horizontalAdvance, texts)) + _PADDING_PX
            needed = max(needed, self.horizontalHeader().sectionSizeHint(column))
            if is_new or needed > self.columnWidth(column):
                self.setColumnWidth(column, needed)


def shown_columns(result: Result | None) -> list[Column]:
    """Those of the log that have a heading, less what the experiment has not been set up to give."""
    given = {key for region in result.regions.values() for key in region.values} if result else set()
    columns = result.experiment.columns if result else Experiment.columns
    return [
        each for each in (*columns, *CIRCULAR) if each.heading and (each.key in given or each in Experiment.columns)
    ]


def size_of(reading: RegionResult, result: Result) -> str:
    return size_in_words(reading.shape, image_pixel_size_um(result.source, result.pixel_size_um))


def stem_of(answer: MeasureAnswer | None) -> str:
    """What the files of its numbers are named after."""
    return Path(answer.origin.source).stem if answer else "measurement"


def _cells(reading: RegionResult, columns: Sequence[Column], colour: int) -> list[str]:
    if (statistics := reading.statistics) is None:
        return [reading.name, "–", "refused", *["–"] * (len(columns) + len(_SPREAD_HEADINGS) + 1)]
    numbers = [with_uncertainty(*reading.with_error(each, colour), "+" * each.is_signed) for each in columns]
    spreads = [reading.value(SPREADS[each.key][0])[colour] for each in _SPREAD_HEADINGS.values()]
    return [
        *(reading.name, reading.colours[colour], reading.marks[colour], *numbers),
        str(statistics.clipped_cells[colour]),
        *(f"{each:#.2g}".rstrip(".") if math.isfinite(each) else "–" for each in spreads),
    ]
