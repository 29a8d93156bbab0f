"""Controls that change pictures, and never numbers."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QDoubleSpinBox

from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.controls.section import Section
from polarlab.app.gui.viewer.views import NO_COLOUR, NO_FRAME
from polarlab.app.gui.widgets.controls import check_box, choice_box, disable_because, number_box, push_button
from polarlab.app.gui.widgets.layouts import form, row
from polarlab.app.workflows.live.state import LiveState
from polarlab.processing.display import AopMap, DisplaySettings
from polarlab.processing.images.items import white_balance_of


class _Remembered(Remembered):
    settings: DisplaySettings = DisplaySettings()


def _box(tip: str, lowest: float, highest: float, step: float, decimals: int = 2, suffix: str = "") -> QDoubleSpinBox:
    box = number_box(tip, suffix, decimals, step)
    box.setRange(lowest, highest)
    return box


class DisplaySection(Section):
    title = "Display"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._remembered = services.settings.section("display", _Remembered)
        self._no_balance: str | None = ""
        self.boxes = {
            "gamma": _box("Gamma of the pictures: 1 is linear, and 2.2 suits most screens", 0.2, 5, 0.1, 1),
            "brightness": _box("Gain of the intensity pictures, as a factor", 0.01, 1000, 0.25, suffix=" ×"),
            "dolp_top": _box("The DoLP at the top of its scale. Lower it to see weak polarization.", 0.01, 1, 0.05),
            "stokes_top": _box("S1 and S2 are shown from minus to plus this, for each colour", 0.01, 100, 0.05),
        }
        for name, box in self.boxes.items():
            box.valueChanged.connect(lambda value, name=name: self._change(**{name: value}))
        self.balance_boxes = [
            _box(f"White balance: the gain of {colour} in colour pictures, as a factor", 0.1, 9.99, 0.05)
            for colour in ("red", "green", "blue")
        ]
        for box in self.balance_boxes:
            box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
            box.setProperty("role", "narrow")
            box.setAlignment(Qt.AlignmentFlag.AlignCenter)
            box.valueChanged.connect(lambda: self._change(white_balance=[each.value() for each in self.balance_boxes]))
        tip = "Set the white balance once, so that the frame is grey on average (W)"
        self.balance_button = push_button("Auto", tip, self._balance)
        self.balance_button.setStyleSheet("padding: 2px 6px")
        self.map_box = choice_box(
            "AoP's colours. With even hues, no angle stands out.", [("Even", AopMap.EVEN), ("HSV", AopMap.HSV)]
        )
        self.map_box.activated.connect(lambda: self._change(aop_map=self.map_box.currentData()))
        self.marks_box = check_box("Mark invalid", "Paint over pixels whose numbers cannot be trusted (M)")
        self.marks_box.clicked.connect(lambda checked: self._change(mark_invalid=checked))
        tip = "Return to the default display. None of these settings changes a number."
        self.reset_button = push_button("Reset", tip, lambda: self._change(**vars(DisplaySettings())))

        self._form = layout = form(self)
        layout.addRow("Gamma", self.boxes["gamma"])
        layout.addRow("Brightness", self.boxes["brightness"])
        layout.addRow("White", row(*self.balance_boxes, self.balance_button))
        layout.addRow("DoLP top", self.boxes["dolp_top"])
        layout.addRow("S1, S2 top", self.boxes["stokes_top"])
        layout.addRow("AoP hues", self.map_box)
        layout.addRow(row(self.marks_box, self.reset_button))
        self._show_settings()
        self.show_state(LiveState(), LiveState())

    @property
    def settings(self) -> DisplaySettings:
        return self._remembered.settings

    def show_state(self, state: LiveState, previous: LiveState) -> None:
        is_polarized = not state.is_plain
        if is_polarized != self._form.isRowVisible(self.map_box):
            for field in (self.boxes["dolp_top"], self.boxes["stokes_top"], self.map_box):
                self._form.setRowVisible(field, is_polarized)
        reason = NO_FRAME if state.layout is None else NO_COLOUR if state.layout.colours == 1 else None
        if reason != self._no_balance:
            self._no_balance = reason
            for control in (*self.balance_boxes, self.balance_button):
                disable_because(control, reason)

    def _balance(self) -> None:
        if frame := self.services.session.state.frame:
            self._change(white_balance=white_balance_of(frame))

    def _change(self, **values: Any) -> None:
        self._remembered.settings = replace(self.settings, **values)
        self._show_settings()
        self.view_changed.emit()

    def _show_settings(self) -> None:
        values = (*(getattr(self.settings, name) for name in self.boxes), *self.settings.white_balance)
        for box, value in zip((*self.boxes.values(), *self.balance_boxes), values, strict=True):
            with QSignalBlocker(box):
                box.setValue(value)
        self.map_box.setCurrentIndex(list(AopMap).index(self.settings.aop_map))
        self.marks_box.setChecked(self.settings.mark_invalid)
