"""The look of intensity pictures: white balance, colour matrix and tone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QSizePolicy, QSlider, QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.views import NO_COLOUR, NO_FRAME
from polarlab.app.gui.widgets.controls import (
    check_box,
    disable_because,
    explain,
    guard_wheel,
    number_box,
    plain_label,
    push_button,
)
from polarlab.app.gui.widgets.layouts import form, side_by_side
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import Layout
from polarlab.processing.display import TONE_RANGES, DisplaySettings
from polarlab.processing.files.opened import Item
from polarlab.processing.render.chart import fitted_to_chart
from polarlab.processing.render.fitting import balanced, balanced_at

_Pick = Callable[[str, Callable[[int, int], None]], object]

_SLIDERS = {
    "tone_map": (
        "Tone map",
        "Show this many stops below white on a logarithmic scale, for a merged frame's shadows",
        1,
    ),
    "black_point": ("Black", "The share of white that is shown as black. Raise it to cut through haze.", 3),
    "midtones": ("Midtones", "Brighten or darken the shadows by this many stops, while white stays white", 1),
    "contrast": ("Contrast", "From a straight tone curve at 0 to a strong S at 1", 2),
    "saturation": ("Saturation", "0 is grey, and 1 is as the sensor or the chart gives it", 2),
    "gamma": ("Gamma", "1 is linear, and 2.2 suits most screens", 1),
}
"""By field: its label, tip and decimals."""
_RANGES = TONE_RANGES | {"gamma": (0.2, 5.0)}
_MAX_SLID_BLACK = 0.2
_NARROW_PX = 46


def _narrow_box(tip: str, decimals: int, lowest: float, highest: float) -> QDoubleSpinBox:
    box = number_box(tip, "", decimals, 0.1 if decimals == 1 else 5 / 10**decimals)
    box.setRange(lowest, highest)
    box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
    box.setProperty("role", "narrow")
    box.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return box


class PhotographControls(QWidget):
    changed = Signal(DisplaySettings)

    def __init__(
        self, services: Services, settings: Callable[[], DisplaySettings], item: Callable[[], Item | None], pick: _Pick
    ) -> None:
        super().__init__()
        self._services, self._settings, self._item, self._pick = services, settings, item, pick
        tip = "Fitting the scales, as on opening a file, also sets these. Changing one by hand turns it off."
        self.auto_box = check_box("Automatic", tip)
        self.auto_box.clicked.connect(lambda checked: self.changed.emit(replace(settings(), auto_look=checked)))
        self.balance_boxes = [
            _narrow_box(f"White balance: the gain of {colour} in colour pictures, as a factor", 2, 0.1, 9.99)
            for colour in ("red", "green", "blue")
        ]
        for box in self.balance_boxes:
            box.valueChanged.connect(lambda: self._set(white_balance=[each.value() for each in self.balance_boxes]))
        tip = "Set the white balance once, from what looks nearly grey in the frame (W)"
        self.balance_button = push_button("Balance", tip, lambda: self._derive(balanced))
        self.grey_button = push_button(
            "Pick grey", "Click something grey or white to set the white balance", self._ask_grey
        )
        self.chart_button = push_button("", "", self._use_chart)
        buttons = self.balance_button, self.grey_button, self.chart_button
        for button in buttons:
            button.setStyleSheet("padding: 4px 4px")
        self.boxes: dict[str, QDoubleSpinBox] = {}
        self.sliders: dict[str, QSlider] = {}

        self._form = layout = form(self)
        layout.setContentsMargins(0, 6, 0, 0)
        heading = plain_label("Photograph", "muted")
        heading.setStyleSheet("font-weight: bold")
        heading.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        layout.addRow(side_by_side(heading, self.auto_box))
        self._colour_rows = [side_by_side(*buttons), side_by_side(*self.balance_boxes)]
        layout.addRow(self._colour_rows[0])
        layout.addRow("White", self._colour_rows[1])
        for name, (label, *_) in _SLIDERS.items():
            layout.addRow(label, field := self._slider_row(name))
            self._colour_rows += [field] * (name == "saturation")

    def suit(self, layout: Layout | None, *, is_in_colour: bool) -> None:
        reason = NO_FRAME if layout is None else NO_COLOUR if layout.colours == 1 else None
        for control in (*self.balance_boxes, self.balance_button, self.grey_button, self.chart_button):
            disable_because(control, reason)
        for field in self._colour_rows:
            self._form.setRowVisible(field, is_in_colour and not reason)

    def show_settings(self) -> None:
        settings = self._settings()
        for name, box in self.boxes.items():
            with QSignalBlocker(box), QSignalBlocker(self.sliders[name]):
                box.setValue(getattr(settings, name))
                self.sliders[name].setValue(round(box.value() * 10 ** box.decimals()))
        for box, gain in zip(self.balance_boxes, settings.white_balance, strict=True):
            with QSignalBlocker(box):
                box.setValue(gain)
        self.auto_box.setChecked(settings.auto_look)
        if settings.colour_matrix:
            self.chart_button.setText("Drop chart")
            explain(self.chart_button, "Go back to the sensor's own colours")
        else:
            self.chart_button.setText("Chart…")
            explain(self.chart_button, "Correct the colours from a 24-patch ColorChecker in the picture")

    def _slider_row(self, name: str) -> QWidget:
        (_, tip, decimals), (lowest, highest) = _SLIDERS[name], _RANGES[name]
        box = self.boxes[name] = _narrow_box(tip, decimals, lowest, highest)
        box.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        box.setFixedWidth(_NARROW_PX)
        box.valueChanged.connect(lambda value: self._set(**{name: value}))
        slider = self.sliders[name] = QSlider(Qt.Orientation.Horizontal)
        highest = _MAX_SLID_BLACK if name == "black_point" else highest
        slider.setRange(round(lowest * 10**decimals), round(highest * 10**decimals))
        slider.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        slider.valueChanged.connect(lambda position: box.setValue(position / 10**decimals))
        explain(slider, tip)
        guard_wheel(slider)
        return side_by_side(slider, box)

    def _set(self, **values: Any) -> None:
        settings = self._settings()
        self.changed.emit(replace(settings, **values, auto_look=settings.auto_look and "gamma" in values))

    def _derive(self, derive: Callable[..., DisplaySettings]) -> None:
        if item := self._item():
            try:
                self.changed.emit(derive(item, display=self._settings()))
            except InputError as error:
                self._services.banner.show_error(error)

    def _ask_grey(self) -> None:
        self._pick("Click something grey or white.", lambda x, y: self._derive(partial(balanced_at, x=x, y=y)))

    def _use_chart(self) -> None:
        if self._settings().colour_matrix:
            self.changed.emit(replace(self._settings(), colour_matrix=None))
        else:
            self._ask_corner(())

    def _ask_corner(self, corners: tuple[tuple[int, int], ...]) -> None:
        if len(corners) == 4:
            self._derive(partial(self._with_chart, corners=corners))
        else:
            prompt = f"Click the middle of each of the chart's four corner patches: {len(corners) + 1} of 4."
            self._pick(prompt, lambda x, y: self._ask_corner((*corners, (x, y))))

    def _with_chart(
        self, item: Item, corners: tuple[tuple[int, int], ...], display: DisplaySettings
    ) -> DisplaySettings:
        fit = fitted_to_chart(item, corners, display)
        self._services.announce(f"Colours fitted to {fit.patches} patches, to a mean ΔE of {fit.mean_delta_e:.1f}")
        return fit.display
