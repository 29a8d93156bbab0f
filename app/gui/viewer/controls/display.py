"""Controls that change pictures, and never numbers."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from pydantic import PrivateAttr
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.controls.photograph import PhotographControls
from polarlab.app.gui.viewer.controls.section import Section
from polarlab.app.gui.viewer.views import NO_FRAME
from polarlab.app.gui.widgets.controls import check_box, choice_box, disable_because, number_box, push_button
from polarlab.app.gui.widgets.layouts import form, side_by_side
from polarlab.app.workflows.live.state import LiveState
from polarlab.processing.core.region import Region
from polarlab.processing.display import MAP_TOP_FIELDS, SEQUENTIAL_MAPS, AopMap, DisplaySettings
from polarlab.processing.files.opened import Item
from polarlab.processing.products import ProductChoice
from polarlab.processing.render.fitting import MAX_BRIGHTNESS, MIN_TOP, fitted_display

_FADE_TIP = (
    "AoP turns grey below this DoLP at the sensor's white, and below more in dimmer light, where it is only noise. "
    "0 never fades it."
)
_NUMBERS = {
    "brightness": ("Brightness", "Gain of the intensity pictures, as a factor", 0.01, MAX_BRIGHTNESS, 0.25, 2),
    "dolp_top": (
        "DoLP top",
        "The DoLP at the top of its scale. Lower it to see weak polarization.",
        MIN_TOP,
        1,
        0.05,
        2,
    ),
    "stokes_top": ("S1, S2 top", "S1 and S2 are shown from minus to plus this, for each colour", MIN_TOP, 100, 0.05, 3),
    "retardance_top": ("Retardance", "The top of the scale, in its own unit. Auto widens it as needed.", 0, 1e5, 10, 1),
    "stress_top_mpa": ("Stress", "The top of the scale, in MPa. Auto widens it as needed.", 0, 1e5, 0.5, 2),
    "aop_fade_dolp": ("AoP fade", _FADE_TIP, 0, 1, 0.01, 3),
}
"""By field: its label, tip, lowest and highest value, step and decimals."""
_OPTIONAL = ("retardance_top", "stress_top_mpa")


class _Remembered(Remembered):
    settings: DisplaySettings = DisplaySettings()
    unfitted: DisplaySettings | None = None
    """While the scales are a file's, those to go back to with a camera."""
    _fitting: Job | None = PrivateAttr(None)
    _is_awaited: bool = PrivateAttr(default=False)


class DisplaySection(Section):
    """All sections of a window show the same settings."""

    pick_wanted = Signal(str, object)
    """A prompt, and what to call with the (x, y) of the pixel that the operator clicks."""

    fitted = Signal()

    title = "Display"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._remembered = services.settings.section("display", _Remembered)
        self._jobs, self._state = services.jobs, LiveState()
        self._choices: frozenset[ProductChoice] = frozenset()
        self.region: Region | None = None
        """What is in view, which `fit` then fits."""
        self.photograph = PhotographControls(
            services, lambda: self.settings, lambda: _as_shown(self._state), self.pick_wanted.emit
        )
        self.photograph.changed.connect(self._change_to)
        self.photograph.auto_box.clicked.connect(lambda checked: self.fit() if checked else None)
        self.balance_button = self.photograph.balance_button
        self.boxes = {name: self._number_box(name) for name in _NUMBERS}
        self.dolp_map_box = choice_box("DoLP's colours", [(each.title(), each) for each in SEQUENTIAL_MAPS])
        self.dolp_map_box.activated.connect(lambda: self._change(dolp_map=self.dolp_map_box.currentData()))
        self.map_box = choice_box(
            "AoP's colours. With even hues, no angle stands out.", [("Even", AopMap.EVEN), ("HSV", AopMap.HSV)]
        )
        self.map_box.activated.connect(lambda: self._change(aop_map=self.map_box.currentData()))
        self.marks_box = check_box("Mark invalid", "Outline and hatch pixels whose numbers cannot be trusted (M)")
        self.marks_box.clicked.connect(lambda checked: self._change(mark_invalid=checked))
        self.fit_button = push_button("Fit scales", "Fit the scales to what is in view, once (T)", self.fit)
        tip = "Return to the default display. None of these settings changes a number."
        self.reset_button = push_button("Reset", tip, lambda: self.restore(DisplaySettings()))

        self._form = layout = form(self)
        layout.addRow(side_by_side(self.fit_button, self.reset_button))
        for name, box in self.boxes.items():
            layout.addRow(_NUMBERS[name][0], box)
            if name == "dolp_top":
                layout.addRow("DoLP map", self.dolp_map_box)
        layout.addRow("AoP hues", self.map_box)
        layout.addRow(self.marks_box)
        layout.addRow(self.photograph)
        self.boxes |= self.photograph.boxes
        self._show_settings()
        self._suit()

    @property
    def settings(self) -> DisplaySettings:
        return self._remembered.settings

    @property
    def is_fitting(self) -> bool:
        """Whether a file that was just opened still waits for its scales."""
        return self._remembered._is_awaited and self._remembered._fitting in self._jobs.running

    def restore(self, settings: DisplaySettings) -> None:
        """A fit that is under way is dropped."""
        self._stop_fitting()
        self._remembered.unfitted = None
        self._show(settings)

    def fit(self) -> None:
        """To what is in view. Maps against a reference go back to their own fit."""
        state, before, region = self._state, self.settings, self.region

        def work(_: Job) -> DisplaySettings:
            item, tops = _as_shown(state), dict.fromkeys(MAP_TOP_FIELDS.values())
            return replace(fitted_display(item, before, region) if item else before, **tops)  # type: ignore[arg-type]

        self._start_fitting(work, is_awaited=False)

    def fit_file(self, item: Item) -> None:
        """To a file that was just opened, until `leave_file`."""
        before = self.settings
        self._remembered.unfitted = self._remembered.unfitted or before
        self._start_fitting(lambda _: fitted_display(item, before), is_awaited=True)

    def leave_file(self) -> None:
        """A camera gets back the scales that it had, with whatever the operator has set since."""
        if self._remembered.unfitted:
            self.restore(self._remembered.unfitted)

    def show_products(self, choices: Iterable[ProductChoice]) -> None:
        """Only the controls that have a say in these are shown."""
        if (chosen := frozenset(choices)) != self._choices:
            self._choices = chosen
            self._suit()

    def show_state(self, state: LiveState, previous: LiveState) -> None:
        layout, self._state = self._state.layout, state
        if state.layout != layout:
            self._suit()

    def showEvent(self, event: QShowEvent) -> None:
        self._show_settings()

    def _start_fitting(self, work: Callable[[Job], DisplaySettings], *, is_awaited: bool) -> None:
        """What the operator sets meanwhile stays."""
        self._stop_fitting()
        before = self.settings

        def take(fitted: DisplaySettings) -> None:
            self.fitted.emit()
            self._show(replace(fitted, **_changes(before, self.settings)))

        self._remembered._fitting, self._remembered._is_awaited = self._jobs.start("", work, take), is_awaited
        self._jobs.changed.emit()  # Viewers ask `is_fitting`, which was not yet true as the job began.

    def _stop_fitting(self) -> None:
        if job := self._remembered._fitting:
            job.cancel.set()
        self._remembered._fitting = None

    def _number_box(self, name: str) -> QDoubleSpinBox:
        _, tip, lowest, highest, step, decimals = _NUMBERS[name]
        box = number_box(tip, " ×" * (name == "brightness"), decimals, step)
        box.setRange(lowest, highest)
        if not lowest:
            box.setSpecialValueText("Auto" if name in _OPTIONAL else "Off")
        box.valueChanged.connect(lambda value: self._change(**{name: (value or None) if name in _OPTIONAL else value}))
        return box

    def _suit(self) -> None:
        state, names = self._state, {choice.name for choice in self._choices} or {"s0", "dolp", "aop"}
        greys = [each for each in self._choices if each.record.in_colour] if self._choices else [ProductChoice("s0")]
        names = names - {"dolp", "aop"} if state.is_plain else names
        rows: dict[QWidget, object] = {
            self.boxes["brightness"]: greys,
            self.photograph: greys,
            self.boxes["dolp_top"]: names & {"dolp", "composite"},
            self.dolp_map_box: "dolp" in names,
            self.boxes["stokes_top"]: names & {"s1", "s2"},
            self.boxes["retardance_top"]: "retardance" in names,
            self.boxes["stress_top_mpa"]: "stress" in names,
            self.boxes["aop_fade_dolp"]: "aop" in names,
            self.map_box: names & {"aop", "composite", "fast-axis"},
        }
        for field, applies in rows.items():
            self._form.setRowVisible(field, bool(applies))
        is_in_colour = any(each.colour is None and not each.record.from_mosaic for each in greys)
        self.photograph.suit(state.layout, is_in_colour=is_in_colour)
        disable_because(self.fit_button, NO_FRAME if state.layout is None else None)

    def _change_to(self, settings: DisplaySettings) -> None:
        self._change(**_changes(self.settings, settings))

    def _change(self, **values: Any) -> None:
        if unfitted := self._remembered.unfitted:
            self._remembered.unfitted = replace(unfitted, **values)
        self._show(replace(self.settings, **values))

    def _show(self, settings: DisplaySettings) -> None:
        self._remembered.settings = settings
        self._show_settings()
        self.view_changed.emit()

    def _show_settings(self) -> None:
        settings = self.settings
        for name in _NUMBERS:
            with QSignalBlocker(box := self.boxes[name]):
                box.setValue(getattr(settings, name) or 0)
        self.dolp_map_box.setCurrentIndex(SEQUENTIAL_MAPS.index(settings.dolp_map))
        self.map_box.setCurrentIndex(list(AopMap).index(settings.aop_map))
        self.marks_box.setChecked(settings.mark_invalid)
        self.photograph.show_settings()


def _as_shown(state: LiveState) -> Item | None:
    return state.calibration.apply(state.raw) if state.calibration and state.raw else state.frame


def _changes(before: DisplaySettings, after: DisplaySettings) -> dict[str, Any]:
    return {name: value for name, value in vars(after).items() if value != getattr(before, name)}
