"""The probe's and the regions' numbers: a row for each, and the matrix of the chosen one."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QGridLayout, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, plain_label, plain_tip
from polarlab.app.gui.widgets.layouts import stack
from polarlab.app.gui.widgets.words import with_uncertainty
from polarlab.app.workflows.live.saving.tables import NumberTable

if TYPE_CHECKING:
    from polarlab.processing.polarimetry.mueller import MuellerRegion

_HEIGHT_PX = 104


class MuellerReadings(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.readings: dict[str, MuellerRegion] = {}
        self.rows = QTreeWidget()
        self.rows.setRootIsDecorated(False)
        self.rows.setHeaderHidden(True)
        self.rows.setFont(theme.font(11))
        self.rows.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.rows.currentItemChanged.connect(self._show_matrix)
        explain(self.rows, "The decomposition of each mean matrix. ± is one standard uncertainty.")
        self.heading = plain_label(role="muted")
        self.elements = [plain_label() for _ in range(16)]
        matrix = QWidget()
        grid = QGridLayout(matrix)
        grid.setContentsMargins(8, 2, 8, 2)
        grid.setSpacing(1)
        grid.addWidget(self.heading, 0, 0, 1, 4)
        for index, label in enumerate(self.elements):
            label.setAlignment(Qt.AlignmentFlag.AlignRight)
            grid.addWidget(label, 1 + index // 4, index % 4)
        for label in (self.heading, *self.elements):
            label.setFont(theme.font(11))
        matrix.setFixedWidth(216)
        explain(matrix, "The mean matrix of the chosen row, divided by its M00. Amber numbers cannot be trusted.")
        self.setFixedHeight(_HEIGHT_PX)
        self.setLayout(stack(matrix, self.rows, grows=self.rows, across=True))
        self._show_matrix()

    @property
    def chosen(self) -> str:
        return item.text(0) if (item := self.rows.currentItem()) else ""

    def show_readings(self, readings: "dict[str, MuellerRegion]", chosen: str = "") -> None:
        chosen, self.readings = chosen or self.chosen, readings
        self.rows.clear()
        self.rows.setHeaderHidden(not readings)
        for name, reading in readings.items():
            cells = {"Region": name, **_cells(reading)}
            self.rows.setHeaderLabels(list(cells))
            item = QTreeWidgetItem(self.rows, list(cells.values()))
            item.setToolTip(0, plain_tip(f"{reading.shape}: the mean of {reading.pixels} pixels"))
            for column in range(len(cells) * bool(reading.marks)):
                item.setForeground(column, QColor(theme.WARNING))
            if name == chosen or self.rows.currentItem() is None:
                self.rows.setCurrentItem(item)
        self._show_matrix()

    def table(self) -> NumberTable | None:
        rows = [{"name": name, **reading.row()} for name, reading in self.readings.items()]
        return NumberTable(list(rows[0]), [list(row.values()) for row in rows]) if rows else None

    def _show_matrix(self) -> None:
        reading = self.readings.get(self.chosen)
        if reading is None:
            self.heading.setText("Click a pixel, or drag a region.")
        else:
            self.heading.setText(f"{self.chosen}, ± {max(reading.matrix_uncertainty.max(), 1e-4):.4f}")
        for index, label in enumerate(self.elements):
            label.setText(f"{reading.matrix.flat[index]:z.4f}" if reading else "")
            label.setStyleSheet(f"color: {theme.WARNING}" if reading and reading.marks else "")


def _cells(reading: "MuellerRegion") -> dict[str, str]:
    from polarlab.processing.polarimetry.mueller import QUANTITIES

    # The marks come first, where a narrow window cannot hide them.
    cells = {"Marks": ", ".join(reading.notes)}
    for name, (title, unit, *_) in QUANTITIES.items():
        cells[title] = with_uncertainty(*pair) + unit if (pair := reading.values[name]) else "–"
    return cells | {"M00": f"{reading.m00:.4g}"}
