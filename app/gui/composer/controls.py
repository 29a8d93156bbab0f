"""The composer's controls. Each shows one field of the `FigureSettings`, or of its display, and asks to change it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from polarlab.app.gui.composer.panel_list import PanelList
from polarlab.app.gui.composer.remembered import COLUMN_MM, PAGE_MM, with_crop
from polarlab.app.gui.widgets.controls import check_box, choice_box, explain, number_box, paragraph, push_button
from polarlab.app.gui.widgets.layouts import SidePanel, form, row
from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.display import SEQUENTIAL_MAPS, AopMap
from polarlab.processing.figures.views import LETTERS, LIMITS, MAX_TITLE_LENGTH, Corner, FigureSettings, view_of
from polarlab.processing.lengths import length_in_words, parse_pixel_size_um
from polarlab.processing.products import offered_products

_PANEL_PX = 250
_SHOWN_WITH = {
    "dolp_map": {"dolp"},
    "dolp_top": {"dolp", "composite"},
    "stokes_top": {"s1", "s2"},
    "aop_map": {"aop", "composite"},
    "retardance_top": {"retardance"},
    "stress_top_mpa": {"stress"},
}


class ComposerControls(QObject):
    changed = Signal(object)
    """New `FigureSettings`."""
    refused = Signal(str)
    fit_wanted = Signal()

    def __init__(self, shown: Shown, settings: FigureSettings, parent: QWidget) -> None:
        super().__init__(parent)
        self.settings, self._layout = settings, shown.layout
        self.boxes: dict[str, Any] = {}
        """By the name of their field."""
        self._rows: dict[str, QFormLayout] = {}
        self._showers: list[Callable[[], object]] = []
        self.left, self.right = SidePanel(_PANEL_PX, set()), SidePanel(_PANEL_PX, set())
        products = offered_products(shown.layout, shown.experiment)
        has_mosaic = getattr(shown.item, "frame", shown.item) is not None
        self.panels = PanelList(shown.layout, [each for each in products if has_mosaic or not each.from_mosaic])
        self.panels.changed.connect(lambda choices: self.change(view=view_of(choices), colour=None))
        self.left.add_section("Panels", self.panels)
        self._form = self.panels.rows
        self._number("columns", "Columns", "How many panels lie side by side", unset="Automatic")
        self._add_parts()
        self._add_colours()
        self._add_page()
        self._add_words()
        self.show_settings(settings)

    def _add_parts(self) -> None:
        self._section(self.left, "Crop and inset")
        for name, label, empty in (("crop", "Crop", "The whole frame"), ("inset", "Inset", "None")):
            tip = f"The {name} in pixels: x, y, width, height. It is easier to drag on the preview."
            self._typed(name, label, tip, empty, _parsed_region, lambda part: ", ".join(map(str, part)))
        corners = [("Automatic", None), *((each.replace("-", " ").capitalize(), each.value) for each in Corner)]
        self._choice("inset_corner", "Corner", "Where the inset lies in each panel", corners)
        self._number("inset_share", "Size", "The inset's share of a panel's width or height", decimals=2, step=0.02)

    def _add_colours(self) -> None:
        self._section(self.left, "Colours")
        maps = [(each.capitalize(), each.value) for each in SEQUENTIAL_MAPS]
        self._choice("dolp_map", "DoLP map", "The colours of DoLP", maps)
        self._number("dolp_top", "DoLP top", "The DoLP at the top of its bar", "", 3, 0.05, (0.001, 1))
        self._number("stokes_top", "S1, S2 top", "They run from minus to plus this", "", 4, 0.05, (1e-4, 100))
        hues = [("Even", AopMap.EVEN.value), ("HSV", AopMap.HSV.value)]
        self._choice("aop_map", "AoP hues", "With even hues, no angle stands out", hues)
        tip = "The top of its bar, in the map's unit"
        self._number("retardance_top", "Retardance top", tip, "", 1, 10, (0, 1e5), unset="Fitted")
        self._number("stress_top_mpa", "Stress top", tip, " MPa", 2, 1, (0, 1e5), unset="Fitted")
        self._check("mark_invalid", "Mark invalid pixels", "Outline the pixels whose numbers cannot be trusted")
        self.fit_button = push_button("Fit the scales", "Fit the scales to what the panels show", self.fit_wanted.emit)
        self._form.addRow(self.fit_button)

    def _add_page(self) -> None:
        self._section(self.right, "Page")
        self._number("width_mm", "Width", "On paper", " mm", 1, 5)
        self.width_buttons = [
            push_button(words, f"{width_mm:g} mm", partial(self._ask, "width_mm", width_mm))
            for words, width_mm in (("One column", COLUMN_MM), ("Two columns", PAGE_MM))
        ]
        self._form.addRow(row(*self.width_buttons))
        self._number("font_pt", "Font", "Of titles and letters. Numbers are a little smaller.", " pt", 1, 0.5)
        self._number("dpi", "Resolution", "Of the PNG, and of the panels in a PDF or an SVG", " dpi", 0, 100)

    def _add_words(self) -> None:
        self._section(self.right, "Labels")
        letters = [("None", ""), *((f"{each}, {each.replace('a', 'b').replace('A', 'B')}", each) for each in LETTERS)]
        self._choice("letters", "Letters", "A letter before each panel's title", letters)
        self._check("panel_titles", "Panel titles", "Name each panel")
        self._check("colour_bars", "Colour bars", "A bar under each panel, or under those that share a scale")
        self._check("scale_bar", "Scale bar", "On the first panel. Without a pixel size, it counts pixels.")
        tip = "Of one sensor pixel on the sample, such as 12.5 um"
        self._typed("pixel_size_um", "Pixel size", tip, "Such as 12.5 um", parse_pixel_size_um, length_in_words)
        self.size_hint = paragraph("muted")
        self.size_hint.setText("Not known? In Measure, draw the Ruler along a known length.")
        self._form.addRow(self.size_hint)
        self._section(self.right, "Caption")
        self._typed("title", "Title", "Above the panels", "None", str, str)
        self.boxes["title"].setMaxLength(MAX_TITLE_LENGTH)
        caption = QPlainTextEdit(placeholderText="A caption under the panels", tabChangesFocus=True)
        caption.setFixedHeight(84)
        explain(caption, "A paragraph under the panels")
        caption.textChanged.connect(lambda: self._ask("caption", caption.toPlainText()))
        self._add(
            "caption", "", caption, lambda text: None if text == caption.toPlainText() else caption.setPlainText(text)
        )
        self._check("provenance", "Source and method", "Print them under the figure. The file holds them either way.")

    def show_settings(self, settings: FigureSettings) -> None:
        self.settings, choices = settings, [choice for each in settings.grid(self._layout) for choice in each]
        if choices != self.panels.choices:
            self.panels.show_choices(choices)
        for show in self._showers:
            show()
        names = {choice.name for choice in choices}
        applies = {field: bool(names & products) for field, products in _SHOWN_WITH.items()}
        applies |= dict.fromkeys(("inset_corner", "inset_share"), settings.inset is not None)
        for field, is_shown in (applies | {"pixel_size_um": settings.scale_bar, "columns": len(choices) > 1}).items():
            self._rows[field].setRowVisible(self.boxes[field], is_shown)
        self._rows["pixel_size_um"].setRowVisible(self.size_hint, settings.scale_bar and not settings.pixel_size_um)

    def change(self, **values: Any) -> None:
        settings = self.settings
        try:
            settings = with_crop(settings, values["crop"]) if "crop" in values else replace(settings, **values)
        except InputError as error:
            self.refused.emit(str(error))
        is_new = settings != self.settings
        self.show_settings(settings)
        if is_new:
            self.changed.emit(settings)

    def _ask(self, name: str, value: Any) -> None:
        if hasattr(self.settings.display, name):
            self.change(display=replace(self.settings.display, **{name: value}))
        else:
            self.change(**{name: value} | ({"width_px": None} if name == "width_mm" else {}))

    def _value(self, name: str) -> Any:
        return getattr(self.settings.display if hasattr(self.settings.display, name) else self.settings, name)

    def _section(self, panel: SidePanel, title: str) -> None:
        panel.add_section(title, body := QWidget())
        self._form = form(body)

    def _add(self, name: str, label: str, box: QWidget, show_value: Callable[[Any], object]) -> None:
        def show() -> None:
            with QSignalBlocker(box):
                show_value(self._value(name))

        self.boxes[name], self._rows[name] = box, self._form
        self._showers.append(show)
        if label:
            self._form.addRow(label, box)
        else:
            self._form.addRow(box)

    def _number(
        self,
        name: str,
        label: str,
        tip: str,
        suffix: str = "",
        decimals: int = 0,
        step: float = 1,
        limits: tuple[float, float] | None = None,
        unset: str = "",
    ) -> None:
        """With words for `unset`, 0 stands for None."""
        box: QDoubleSpinBox = number_box(tip, suffix, decimals, step)
        low, high = limits or LIMITS[name][1:]
        box.setRange(0 if unset else low, high)
        box.setSpecialValueText(unset)
        box.valueChanged.connect(lambda value: self._ask(name, (value if decimals else round(value)) or None))
        self._add(name, label, box, lambda value: box.setValue(value or 0))

    def _choice(self, name: str, label: str, tip: str, choices: list[tuple[str, Any]]) -> None:
        box: QComboBox = choice_box(tip, choices)
        values = [value for _, value in choices]
        box.activated.connect(lambda index: self._ask(name, values[index]))
        self._add(name, label, box, lambda value: box.setCurrentIndex(values.index(value)))

    def _check(self, name: str, text: str, tip: str) -> None:
        box: QCheckBox = check_box(text, tip)
        box.clicked.connect(lambda is_on: self._ask(name, is_on))
        self._add(name, "", box, box.setChecked)

    def _typed(
        self, name: str, label: str, tip: str, empty: str, parse: Callable[[str], Any], words: Callable[[Any], str]
    ) -> None:
        box = QLineEdit(placeholderText=empty, clearButtonEnabled=True)
        explain(box, tip)

        def text_of(value: Any) -> str:
            return words(value) if value else ""

        def take() -> None:
            # The words may be rounded, so they are only read once they are changed.
            if (text := box.text().strip()) != text_of(self._value(name)):
                try:
                    self._ask(name, parse(text) if text or parse is str else None)
                except InputError as error:
                    self.refused.emit(str(error))
                    self.show_settings(self.settings)

        box.editingFinished.connect(take)
        box.textEdited.connect(lambda text: None if text else take())
        self._add(name, label, box, lambda value: box.setText(text_of(value)))


def _parsed_region(text: str) -> Region:
    try:
        return Region.of(map(int, text.replace(",", " ").split()))
    except ValueError:
        raise InputError("A part is four whole numbers: x, y, width, height. Or drag it on the preview.") from None
