"""What to export, how and where: one form, shared by the dialog and the queue."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QWidget

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.controls.display import DisplaySection
from polarlab.app.gui.viewer.controls.model_box import MODEL_FILTER, ModelBox
from polarlab.app.gui.viewer.controls.noise_box import NoiseBox
from polarlab.app.gui.widgets.controls import (
    COLOUR_CHOICES,
    check_box,
    choice_box,
    disable_because,
    explain,
    number_box,
)
from polarlab.app.gui.widgets.layouts import form, row
from polarlab.app.gui.widgets.saving import Destination, ask_for_file
from polarlab.app.gui.workspaces.export.choices import AS_LIVE, BEST, RememberedExport, Screen
from polarlab.app.gui.workspaces.export.preset_box import PresetBox
from polarlab.app.gui.workspaces.export.size_boxes import NO_NUMBERS, SizeBoxes
from polarlab.app.workflows.batch import ExportSettings
from polarlab.app.workflows.calibration.store import Choice
from polarlab.processing.core.errors import InputError
from polarlab.processing.demosaic import DENOISING_METHODS, LEARNED_METHODS, METHODS
from polarlab.processing.display import DisplaySettings
from polarlab.processing.figures.views import FigureSettings, view_titles
from polarlab.processing.images.formats import FORMATS, Format, numeric_formats, picture_formats
from polarlab.processing.images.products import DEFAULT_PRODUCTS, PRODUCT_TITLES
from polarlab.processing.products import PRODUCTS

_SHIPPED, _BROWSE = "shipped", "browse"
_METHOD_TIP = (
    "How mosaics are demosaiced, whatever the views use. The best is Neural, or ADMM with a model that has no network."
)
_STEADY_TIP = "Average each frame with those before it, wherever the scene is still. Never remembered."


class ExportForm(QWidget):
    changed = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__()
        self._session = services.session
        self._window = services.status_bar.window()
        self._remembered = services.settings.section("export", RememberedExport)
        self._absent: dict[str, str] = {}
        self._screen = Screen(None, None, None, "auto")
        self._from_screen: dict[str, object] = {}
        self.product_boxes = {name: check_box(title, "Store it as numbers") for name, title in PRODUCT_TITLES.items()}
        numbers = {
            name: check_box(each.title, f"{each.help or each.title} ({each.suffix})")
            for name, each in numeric_formats().items()
        }
        tip = "The view, with its legends and the display settings of Live. For looking at, not for measuring."
        pictures = {name: check_box(each.title, tip) for name, each in picture_formats().items()}
        explain(pictures["picture"], "One PNG for each product, one pixel to a sensor pixel, with no frame or legend")
        self.format_boxes = numbers | pictures
        self.bits_box = check_box("16 bits", "For a picture that will be edited further")
        self.marks_box = check_box("Marks on photographs", "Mark clipped, dark and faulty pixels there too, as in maps")
        self.preset_box = PresetBox(services)
        self.smaller = SizeBoxes(self._remembered, self)
        self.view_box = choice_box("What pictures, figures and videos show")
        self.colour_box = choice_box(
            "The colour behind the pictures. Numbers always hold every colour.", COLOUR_CHOICES
        )
        self._has_colour = False
        self.fps_box = number_box("The video's frames a second", " frames a second", 1)
        self.fps_box.setRange(0, 240)
        self.fps_box.setSpecialValueText("As recorded")
        methods = [(method.title, name) for name, method in METHODS.items()][::-1]
        self.method_box = choice_box(_METHOD_TIP, [("The best", BEST), *methods])
        self.noise_box = NoiseBox(services)
        self.smooth_box = check_box("Smooth more", "It shrinks small patches of faint polarization. Never remembered.")
        self.steady_box = check_box("Steady", _STEADY_TIP)
        self.model_box = choice_box("What the learned methods know")
        self.model_box.setMinimumWidth(60)
        self.destination = Destination()
        explain(self.destination.box, "The folder to save in. Nothing there is replaced.")
        self.overwrite_box = check_box("Replace earlier exports", "Also those made in another way. Never remembered.")
        self.rows = form(self)
        self.rows.setVerticalSpacing(9)
        self.rows.addRow("Numbers", _grid(numbers.values()))
        self._number_rows = {
            "Holding": _grid(self.product_boxes.values()),
            "Smaller": _grid(self.smaller.boxes),
        }
        for label, boxes in self._number_rows.items():
            self.rows.addRow(label, boxes)
        self.rows.addRow("Pictures", _grid(pictures.values()))
        self._view_row, self._fps_row = _side_by_side(self.view_box, self.colour_box), row(self.fps_box)
        self._plain_row = _grid((self.bits_box,))
        self._plain_row.addWidget(self.marks_box, 0, 1, 1, 2)
        self.rows.addRow("Preset", self.preset_box)
        self.rows.addRow("View", self._view_row)
        self.rows.addRow("Plain picture", self._plain_row)
        self.rows.addRow("Video rate", self._fps_row)
        self.rows.addRow("Method", _side_by_side(self.method_box, self.steady_box))
        self._noise_row = _side_by_side(self.noise_box, self.smooth_box)
        self.rows.addRow("Noise", self._noise_row)
        self.rows.addRow("Model", self.model_box)
        self.rows.addRow("Save in", self.destination)
        self.rows.addRow("", self.overwrite_box)
        self._fill()
        for name, box in self.product_boxes.items():
            box.clicked.connect(lambda on, name=name: self._tick("products", name, on))
        for name, box in self.format_boxes.items():
            box.clicked.connect(lambda on, name=name: self._tick("formats", name, on))
        self.smaller.changed.connect(self.changed)
        self.view_box.activated.connect(lambda: self._change("view", self.view_box.currentData()))
        self.method_box.activated.connect(lambda: self._change("method", self.method_box.currentData()))
        self.noise_box.changed.connect(lambda text: self._change("noise", text))
        self.model_box.activated.connect(self._choose_model)
        self.fps_box.valueChanged.connect(lambda fps: self._change("fps", fps))
        self.destination.box.textChanged.connect(lambda text: self._change("folder", text))
        self.bits_box.clicked.connect(lambda on: self._change("sixteen_bits", on))
        self.preset_box.changed.connect(self._refresh)
        for box in self.marks_box, self.overwrite_box, self.smooth_box, self.steady_box:
            box.clicked.connect(self.changed)
        self.colour_box.activated.connect(self.changed)

    def follow(self, screen: Screen, *, has_colour: bool) -> None:
        """Begin from what is on screen, in place of what an earlier export chose."""
        self._screen, self._has_colour = screen, has_colour
        self._from_screen = {"method": screen.method or BEST, "noise": screen.noise, "model": AS_LIVE}
        if screen.view:
            self._from_screen["view"] = screen.view
        self.steady_box.setChecked(screen.steady)
        self.colour_box.setCurrentIndex(screen.colour + 1 if has_colour and screen.colour is not None else 0)
        self._fill()

    def rule_out(self, products: dict[str, str]) -> None:
        """Products that this source lacks, each with the reason. The remembered choice stays for other sources."""
        self._absent = products
        self._fill()

    def settings(self, calibration: Choice | None = None, **more: Any) -> Callable[[], ExportSettings]:
        """Raises `InputError` for a choice that would export nothing. Call the result in a job: it reads the model."""
        formats = tuple(name for name, box in self.format_boxes.items() if box.isChecked())
        products = tuple(name for name, box in self.product_boxes.items() if box.isChecked())
        if not formats:
            raise InputError("Choose at least one format.")
        if not products and any(FORMATS[name].is_numeric for name in formats):
            raise InputError("Choose what the numbers hold.")
        figure, method = self._figure(), self.method_box.currentData()
        is_plain = "picture" in formats
        return partial(
            ExportSettings,
            formats=formats,
            products=products or DEFAULT_PRODUCTS,
            views=(figure.view,),
            figure=figure,
            bits=16 if is_plain and self.bits_box.isChecked() else 8,
            marks=(is_plain and self.marks_box.isChecked()) or None,
            experiment=self._screen.experiment,
            fps=(self.fps_box.value() or None) if any(FORMATS[name].is_video for name in formats) else None,
            method="" if method == BEST else method,
            noise=self.noise_box.noise if method in (BEST, *DENOISING_METHODS) else "auto",
            model=self._model() if method in (BEST, *LEARNED_METHODS) else None,
            smooth=self.smooth_box.isChecked() and self.smooth_box.isEnabled(),
            steady=self.steady_box.isChecked(),
            compress=self.smaller.compress_box.isChecked(),
            half=self.smaller.half_box.isChecked(),
            binning=self.smaller.binning_box.currentData(),
            calibration=calibration or self._session.calibration_choice,
            overwrite=self.overwrite_box.isChecked(),
            **more,
        )

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        self._fill()
        self.changed.emit()

    def _figure(self) -> FigureSettings:
        size_um = self._screen.pixel_size_um
        if preset := self.preset_box.preset:
            return replace(preset, pixel_size_um=size_um) if size_um else preset
        section = self._window.findChild(DisplaySection)
        display = self._screen.display or (section.settings if section else DisplaySettings())
        view, colour = self.view_box.currentData(), self.colour_box.currentData()
        return FigureSettings(view, colour, display, pixel_size_um=size_um, scale_bar=size_um is not None)

    def _live_model(self) -> Path | None:
        box = self._window.findChild(ModelBox)
        return box.chosen.path if box and box.chosen else None

    def _model(self) -> Path | None:
        choice = self.model_box.currentData()
        return self._live_model() if choice == AS_LIVE else None if choice == _SHIPPED else Path(choice)

    def _choose_model(self) -> None:
        if (choice := self.model_box.currentData()) != _BROWSE:
            self._change("model", choice)
            return
        self._fill()
        ask_for_file(
            self, "Choose a model", self.destination.folder, lambda path: self._change("model", str(path)), MODEL_FILTER
        )

    def _tick(self, field: str, name: str, is_on: bool) -> None:
        others = tuple(each for each in getattr(self._remembered, field) if each != name)
        self._change(field, (*others, name) if is_on else others)

    def _change(self, field: str, value: object) -> None:
        if getattr(self._chosen, field) != value:
            self._from_screen.pop(field, None)
            if field == "view" and value not in view_titles(has_s3=True):
                self._from_screen[field] = value
            else:
                setattr(self._remembered, field, value)
            self._refresh()

    @property
    def _chosen(self) -> RememberedExport:
        return self._remembered.model_copy(update=self._from_screen)

    def _fill(self) -> None:
        chosen, live_model = self._chosen, self._live_model()
        for name, box in self.format_boxes.items():
            box.setChecked(name in chosen.formats)
        # A remembered format may have gone with its package.
        formats = [FORMATS[name] for name in chosen.formats if name in self.format_boxes]
        no_numbers = None if any(each.is_numeric for each in formats) else NO_NUMBERS
        possible = [name for name in self.product_boxes if name not in self._absent]
        for name, box in self.product_boxes.items():
            box.setChecked(name in possible and (name in chosen.products or len(possible) == 1))
            disable_because(box, self._absent.get(name) or no_numbers)
        if any(self.product_boxes[name].isChecked() for name in DEFAULT_PRODUCTS if name != "validity"):
            self.product_boxes["validity"].setChecked(True)
            disable_because(self.product_boxes["validity"], no_numbers or "It goes with all computed numbers.")
        products = [name for name, box in self.product_boxes.items() if box.isChecked()]
        self.smaller.suit([each for each in formats if each.is_numeric], products)
        self.model_box.clear()
        self.model_box.addItem(f"As in Live: {live_model.stem if live_model else 'shipped'}", AS_LIVE)
        self.model_box.addItem("Shipped", _SHIPPED)
        if chosen.model not in (AS_LIVE, _SHIPPED, _BROWSE):
            self.model_box.addItem(Path(chosen.model).stem, chosen.model)
        self.model_box.addItem("From a file…", _BROWSE)
        self._fill_pictures([each for each in formats if each.is_picture])
        lists = {self.method_box: chosen.method, self.model_box: chosen.model}
        for choices, value in lists.items():
            choices.setCurrentIndex(choices.findData(value))
        if self.fps_box.value() != chosen.fps:
            self.fps_box.setValue(chosen.fps)
        if self.destination.box.text() != chosen.folder:
            self.destination.box.setText(chosen.folder)
        self.noise_box.show_choice(chosen.noise)
        has_model, denoises = (chosen.method in (BEST, *methods) for methods in (LEARNED_METHODS, DENOISING_METHODS))
        disable_because(self.model_box, None if has_model else "This method uses no model.")
        disable_because(self.noise_box, None if denoises else "This method removes no noise.")
        disable_because(self.smooth_box, None if denoises else "This method does not smooth.")
        self.rows.setRowVisible(self.model_box, has_model)
        self.rows.setRowVisible(self._noise_row, denoises)
        for boxes in self._number_rows.values():
            self.rows.setRowVisible(boxes, not no_numbers)

    def _fill_pictures(self, formats: Sequence[Format]) -> None:
        chosen, screen = self._chosen, self._screen
        maps = screen.experiment.products if screen.experiment else ()
        views = view_titles(has_s3=screen.has_s3)
        views = views | {name: PRODUCTS[name].title for name in maps if PRODUCTS[name].is_listed}
        if screen.view and screen.view not in views:
            views = {screen.view: "As on screen"} | views
        self.view_box.clear()
        for name, title in views.items():
            self.view_box.addItem(title, name)
        self.view_box.setCurrentIndex(self.view_box.findData(chosen.view if chosen.view in views else "overview"))
        self.bits_box.setChecked(chosen.sixteen_bits)
        has_view = bool(formats) and self.preset_box.preset is None
        self.rows.setRowVisible(self.preset_box, bool(formats))
        self.rows.setRowVisible(self._view_row, has_view)
        self.colour_box.setVisible(has_view and self._has_colour)
        self.rows.setRowVisible(self._plain_row, any(each.name == "picture" for each in formats))
        self.rows.setRowVisible(self._fps_row, any(each.is_video for each in formats))


def _side_by_side(main: QWidget, other: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    layout.setSpacing(8)
    layout.addWidget(main, 1)
    layout.addWidget(other)
    return layout


def _grid(boxes: Iterable[QWidget]) -> QGridLayout:
    grid = QGridLayout()
    grid.setSpacing(4)
    for index, box in enumerate(boxes):
        grid.addWidget(box, *divmod(index, 3))
    for column in range(3):
        grid.setColumnMinimumWidth(column, 98)
        grid.setColumnStretch(column, 1)
    return grid
