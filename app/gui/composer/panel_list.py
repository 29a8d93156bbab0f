"""Which panels a figure has, and in what order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QMenu, QWidget

from polarlab.app.gui.base.saving_menu import add_entry
from polarlab.app.gui.widgets.controls import (
    COLOUR_CHOICES,
    check_box,
    choice_box,
    disable_because,
    explain,
    number_box,
    push_button,
)
from polarlab.app.gui.widgets.layouts import form, row
from polarlab.processing.core.layout import Layout
from polarlab.processing.products import Product, ProductChoice

_PLACE = Qt.ItemDataRole.UserRole


class PanelList(QWidget):
    changed = Signal(object)
    """The `ProductChoice`s in their new order."""

    def __init__(self, layout: Layout, products: Sequence[Product]) -> None:
        super().__init__()
        self._layout = layout
        self.choices: list[ProductChoice] = []
        self.entries = QListWidget()
        self.entries.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.entries.setFixedHeight(150)
        explain(self.entries, "The panels, row by row. Drag one to move it.")
        self.add_button = push_button("Add", "Add a panel", lambda: None)
        self.add_button.setMenu(menu := QMenu(self))
        for product in products:
            add_entry(menu, ProductChoice(product.name).title_on(layout), product.help, partial(self._add, product))
        self.remove_button = push_button("Remove", "Remove the selected panel", self._remove)
        self.up_button = push_button("↑", "Move the selected panel earlier", partial(self._move, -1))
        self.down_button = push_button("↓", "Move the selected panel later", partial(self._move, 1))
        self.colour_box = choice_box("The selected panel's colour", COLOUR_CHOICES)
        self.angle_box = number_box("The polarizer's angle, counter-clockwise from right", "°", 1, 5)
        self.angle_box.setRange(0, 180)
        self.strokes_box = check_box("AoP as strokes", "Draw the direction of polarization over the selected panel")
        self.rows = form(self)
        self.rows.addRow(self.entries)
        self.rows.addRow(row(self.add_button, self.remove_button, self.up_button, self.down_button))
        self.rows.addRow("Colour", self.colour_box)
        self.rows.addRow("Angle", self.angle_box)
        self.rows.addRow(self.strokes_box)
        self.entries.currentRowChanged.connect(self._show_selected)
        self.entries.model().rowsMoved.connect(self._dropped, Qt.ConnectionType.QueuedConnection)
        self.colour_box.activated.connect(lambda: self._edit(colour=self.colour_box.currentData()))
        self.angle_box.valueChanged.connect(lambda angle_deg: self._edit(polarizer_deg=angle_deg))
        self.strokes_box.clicked.connect(lambda is_on: self._edit(strokes=is_on))

    def show_choices(self, choices: Sequence[ProductChoice], selected: int | None = None) -> None:
        self.choices, selected = list(choices), self.entries.currentRow() if selected is None else selected
        with QSignalBlocker(self.entries):
            self.entries.clear()
            for place, choice in enumerate(choices):
                entry = QListWidgetItem(choice.title_on(self._layout) + ", with strokes" * choice.strokes, self.entries)
                entry.setData(_PLACE, place)
            self.entries.setCurrentRow(min(max(selected, 0), len(choices) - 1))
        self._show_selected()

    def _show_selected(self) -> None:
        if (place := self.entries.currentRow()) < 0:
            return
        choice = self.choices[place]
        is_derived = self._layout.is_polarized and not choice.record.from_mosaic
        self.rows.setRowVisible(self.colour_box, is_derived and self._layout.colours == 3)
        self.rows.setRowVisible(self.angle_box, choice.record.takes_angle)
        self.rows.setRowVisible(self.strokes_box, is_derived and not choice.record.has_strokes)
        self.colour_box.setCurrentIndex(0 if choice.colour is None else choice.colour + 1)
        with QSignalBlocker(self.angle_box):
            self.angle_box.setValue(choice.polarizer_deg)
        self.strokes_box.setChecked(choice.strokes)
        disable_because(self.remove_button, None if len(self.choices) > 1 else "A figure needs one panel.")
        disable_because(self.up_button, None if place else "It is the first.")
        disable_because(self.down_button, None if place + 1 < len(self.choices) else "It is the last.")

    def _set(self, choices: Sequence[ProductChoice], selected: int) -> None:
        self.show_choices(choices, selected)
        self.changed.emit(self.choices)

    def _add(self, product: Product) -> None:
        """A second panel of one product takes the next angle or colour. With none left, the first is selected."""
        colours = (None, 0, 1, 2) if self._layout.colours == 3 and not product.from_mosaic else (None,)
        angles_deg = (0, 90, 45, 135) if product.takes_angle else (0,)
        kinds = [ProductChoice(product.name, colour, angle_deg) for colour in colours for angle_deg in angles_deg]
        if new := [each for each in kinds if each not in self.choices]:
            self._set([*self.choices, new[0]], len(self.choices))
        else:
            self.entries.setCurrentRow(self.choices.index(kinds[0]))

    def _remove(self) -> None:
        place = self.entries.currentRow()
        self._set(self.choices[:place] + self.choices[place + 1 :], place)

    def _move(self, step: int) -> None:
        place, choices = self.entries.currentRow(), list(self.choices)
        choices.insert(place + step, choices.pop(place))
        self._set(choices, place + step)

    def _dropped(self) -> None:
        places = [self.entries.item(each).data(_PLACE) for each in range(self.entries.count())]
        self._set([self.choices[place] for place in places], self.entries.currentRow())

    def _edit(self, **values: Any) -> None:
        """A change that would repeat another panel selects that one instead."""
        place, choices = self.entries.currentRow(), list(self.choices)
        if (edited := replace(choices[place], **values)) not in choices:
            choices[place] = edited
        self._set(choices, choices.index(edited))
