"""The selected region's main numbers, large enough to read from the bench."""

import math
from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QLabel, QSizePolicy

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import choice_box, explain, paragraph, plain_label, say
from polarlab.app.gui.widgets.layouts import row
from polarlab.app.gui.widgets.words import with_uncertainty
from polarlab.app.gui.workspaces.measure.overlay import colour_of
from polarlab.app.gui.workspaces.measure.table import UNCERTAINTY_TIP, shown_columns, size_of
from polarlab.processing.experiments import Column, Experiment, Result
from polarlab.processing.experiments.experiment import AOP, DOLP, S0

_PLACES = 3
_DIGITS_PX = 28
_GREEN = 1


class Readout(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "panel")
        self.title, self.size_label, self.marks = _label(13, bold=True), _label(12, "muted"), paragraph("warning")
        self.size_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        colours = ("Red", 0), ("Green", _GREEN), ("Blue", 2), ("All colours", None)
        self.colour_box = choice_box("The colour of the readout, the table and the plots", colours)
        self.colour_box.setCurrentIndex(_GREEN)
        self.headings = [_label(12, "muted") for _ in range(_PLACES)]
        self.values = [_label(_DIGITS_PX) for _ in range(_PLACES)]
        self.uncertainties = [_label(13, "muted") for _ in range(_PLACES)]
        grid = QGridLayout(self)
        grid.setContentsMargins(14, 8, 10, 10)
        grid.setVerticalSpacing(0)
        grid.addLayout(row(self.title, self.size_label, self.colour_box), 0, 0, 1, _PLACES)
        grid.setRowMinimumHeight(0, 24)
        grid.setRowMinimumHeight(1, 6)
        for place, labels in enumerate(zip(self.headings, self.values, self.uncertainties, strict=True)):
            grid.setColumnStretch(place, 1)
            for line, label in enumerate(labels, 2):
                grid.addWidget(label, line, place)
                explain(label, UNCERTAINTY_TIP)
        self.marks.setFont(theme.font(13, bold=True))
        grid.addWidget(self.marks, 5, 0, 1, _PLACES)

    @property
    def colour(self) -> int | None:
        """None stands for all."""
        colour: int | None = self.colour_box.currentData()
        return colour

    @colour.setter
    def colour(self, colour: int | None) -> None:
        self.colour_box.setCurrentIndex(self.colour_box.count() - 1 if colour is None else colour)

    def show_result(self, result: Result | None, selected: int | None) -> None:
        """Without a selection it shows the first region. Of all colours it shows green."""
        readings = list(result.regions.values()) if result else []
        index = selected if selected is not None and selected < len(readings) else 0
        reading = readings[index] if readings else None
        colours = reading.colours if reading else ()
        colour = min(_GREEN if self.colour is None else self.colour, len(colours) - 1)
        marks = "" if reading is None else reading.marks[colour] if colours else "refused"
        name = reading.name if reading else "No region"
        self.title.setText(name + f" · {colours[colour]}" if len(colours) > 1 else name)
        _tint(self.title, colour_of(index) if reading else theme.MUTED)
        self.size_label.setText(f"{size_of(reading, result)}  " if reading and result else "")
        say(self.marks, f"⚠ {marks}" * bool(marks))
        for place, column in enumerate(_foremost(shown_columns(result))):
            numbers = reading.with_error(column, colour) if reading and colours else (math.nan, math.nan)
            value, _, uncertainty = with_uncertainty(*numbers, "+" * column.is_signed).partition(" ")
            self.headings[place].setText(column.heading)
            _fit(self.values[place], value)
            _tint(self.values[place], theme.WARNING if marks else theme.TEXT if reading else theme.DISABLED)
            self.uncertainties[place].setText(uncertainty or " ")


def _foremost(columns: Sequence[Column]) -> list[Column]:
    """What an experiment adds comes first."""
    own = [each for each in columns if each.uncertainty_key and each not in Experiment.columns]
    return [*own[-_PLACES:], DOLP, AOP, S0][:_PLACES]


def _label(size_px: int, role: str = "", *, bold: bool = False) -> QLabel:
    """Its text never moves its neighbours."""
    label = plain_label(role=role)
    label.setFont(theme.font(size_px, bold=bold))
    label.setFixedHeight(label.fontMetrics().height())
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return label


def _fit(label: QLabel, text: str) -> None:
    """A number that was cut short would read as another, so a long one is set smaller."""
    label.setText(text)
    size_px = label.font().pixelSize()
    fitting_px = size_px * (label.width() - 4) // max(label.fontMetrics().horizontalAdvance(text), 1)
    if size_px != (wanted_px := max(min(fitting_px, _DIGITS_PX), 12)) and wanted_px != size_px + 1:
        label.setFont(theme.font(wanted_px))


def _tint(label: QLabel, colour: str) -> None:
    if (look := f"color: {colour}") != label.styleSheet():
        label.setStyleSheet(look)
