"""The table of the regions' numbers."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QHeaderView, QTableWidget, QTableWidgetItem

from polarlab.app.gui import theme
from polarlab.app.gui.live.painting import draw_notice
from polarlab.app.gui.live.zoom import ARROWS
from polarlab.app.gui.measure.canvas import colour_of
from polarlab.app.gui.widgets import explain, plain_tip
from polarlab.app.workflows.measuring.live import CONCENTRATION, FAST_AXIS, RETARDANCE, ROTATION, Reading
from polarlab.processing.files.spreadsheet import spreadsheet_text

HEADINGS = {"s0": "S0", "dolp": "DoLP", "aop": "AoP (°)"}
EXTRA_HEADINGS = {
    ROTATION: "Rotation (°)",
    CONCENTRATION: "Conc. (g/mL)",
    RETARDANCE: "Retardance (°)",
    FAST_AXIS: "Fast axis (°)",
}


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
        self._notice = ""
        self._marked: int | None = None
        self._readings: Sequence[Reading] = ()
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setTabKeyNavigation(False)
        self.setFont(theme.font(11))
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(18)
        self.verticalHeader().setDefaultSectionSize(18)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        explain(self, "± is one standard uncertainty of the mean, from noise alone. Clipped cells are left out.")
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

    def copy(self, statement: str) -> None:
        """As tab-separated text, with each uncertainty in a column of its own."""
        QApplication.clipboard().setText("\n".join((statement, *map("\t".join, _for_a_spreadsheet(self._readings)))))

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
                draw_notice(painter, QRectF(self.viewport().rect()), self._notice)

    def show_readings(self, readings: Sequence[Reading], notice: str) -> None:
        """The notice stands in for missing readings."""
        if notice != self._notice:
            self._notice = notice
            self.viewport().update()
        self._readings, extras = readings, _extras(readings)
        headings = ["Region", "Colour", *HEADINGS.values(), *map(EXTRA_HEADINGS.__getitem__, extras), "Clipped"]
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
                item.setBackground(QColor(theme.SELECTED) if index == self._marked else QBrush())
                item.setToolTip(plain_tip(readings[index].fault or text))
                warns = column == len(cells) - 1 and text != "0"
                item.setForeground(QColor(colour_of(index) if column == 0 else theme.WARNING if warns else theme.TEXT))


def _extras(readings: Sequence[Reading]) -> list[str]:
    return [key for key in EXTRA_HEADINGS if any(key in reading.extra for reading in readings)]


def _number(reading: Reading, key: str, colour: int) -> float:
    """NaN where there is none."""
    values = reading.extra.get(key, getattr(reading.statistics, key, None))
    return math.nan if values is None else float(values[colour])


def _for_a_spreadsheet(readings: Sequence[Reading]) -> list[list[str]]:
    headings = {}
    for key, heading in (*HEADINGS.items(), *((key, EXTRA_HEADINGS[key]) for key in _extras(readings))):
        headings[key] = heading
        if key not in (RETARDANCE, FAST_AXIS):
            headings[f"{key}_uncertainty"] = f"{heading} ±"
    lines = [["Region", "Colour", *headings.values(), "Clipped"]]
    for reading in readings:
        for colour, name in enumerate(reading.statistics.colour_names if reading.statistics else ()):
            numbers = [_number(reading, key, colour) for key in (*headings, "clipped_cells")]
            cells = [f"{number:.8g}" if math.isfinite(number) else "" for number in numbers]
            lines.append([spreadsheet_text(reading.figure.name), name, *cells])
    return lines


def _lines(reading: Reading, extras: Sequence[str]) -> list[list[str]]:
    if (statistics := reading.statistics) is None:
        return [[reading.figure.name, *["–"] * (5 + len(extras))]]
    lines = []
    for colour, name in enumerate(statistics.colour_names):
        cells = []
        for key in (*HEADINGS, *extras):
            value, doubt = _number(reading, key, colour), _number(reading, f"{key}_uncertainty", colour)
            if key in (RETARDANCE, FAST_AXIS) and math.isfinite(value):
                cells.append(f"{value:.1f}")
            else:
                cells.append(with_uncertainty(value, doubt, "+" if key == ROTATION else ""))
        lines.append([reading.figure.name, name, *cells, str(statistics.clipped_cells[colour])])
    return lines
