"""The bar above the canvas: which view, of which product and colour, and how close."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydantic import ConfigDict
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAction, QActionGroup, QResizeEvent
from PySide6.QtWidgets import QComboBox

from polarlab.app.gui.base.settings import Remembered, Settings
from polarlab.app.gui.viewer.canvas import Canvas
from polarlab.app.gui.viewer.state import ViewChoice
from polarlab.app.gui.viewer.views import NO_POLARIZATION, Mode, grid_for
from polarlab.app.gui.widgets.controls import COLOUR_CHOICES, action, choice_box, disable_because, number_box, plain_tip
from polarlab.app.gui.widgets.layouts import ToolBar, spacer
from polarlab.app.gui.widgets.zoom import ZoomControls
from polarlab.processing.core.layout import IMX250MYR, Layout
from polarlab.processing.figures.views import Grid
from polarlab.processing.products import PRODUCTS, ProductChoice, offered_products
from polarlab.processing.products.maps import MapSource

_MODES = {
    Mode.OVERVIEW: ("0", "S0, DoLP and AoP, large"),
    Mode.CHANNELS: ("1", "Every angle and colour, beside S0, DoLP and AoP"),
    Mode.ANGLES: ("2", "The picture behind each of the four polarizers"),
    Mode.SINGLE: ("3", "One product, large"),
    Mode.COMPOSITE: ("4", "AoP as hue and DoLP as brightness"),
    Mode.RAW: ("5", "The sensor's own samples; zoom in to see the mosaic"),
}
_GROUPS = (Mode.OVERVIEW, Mode.CHANNELS, Mode.ANGLES)
_FIRST_LISTED = ("s0", "glare-free", "polarizer", "dolp", "aop", "composite", "strokes")


class _Remembered(Remembered, ViewChoice):
    model_config = ConfigDict(frozen=False, extra="ignore")


def offer_products(box: QComboBox, layout: Layout, experiment: MapSource | None, groups: Sequence[Mode] = ()) -> None:
    """List what this sensor and experiment can show, the most used first. Each entry holds its name."""

    def rank(name: str) -> int:
        return -1 if PRODUCTS[name].needs_reference else (*_FIRST_LISTED, name).index(name)

    names = sorted((each.name for each in offered_products(layout, experiment)), key=rank)
    entries = [(mode.value, mode.value, _MODES[mode][1]) for mode in groups]
    for product in map(PRODUCTS.__getitem__, names):
        entries.append(
            (product.name, product.title if layout.is_polarized else product.plain_title or "", product.help)
        )
    if [entry[:2] for entry in entries] != [(box.itemData(row), box.itemText(row)) for row in range(box.count())]:
        box.clear()
        for row, (name, title, tip) in enumerate(entries):
            box.addItem(title, name)
            box.setItemData(row, plain_tip(tip), Qt.ItemDataRole.ToolTipRole)
        box.setMaxVisibleItems(box.count())
        box.view().setMinimumWidth(box.view().sizeHintForColumn(0) + 24)


class ViewBar(ToolBar):
    changed = Signal()

    def __init__(
        self, settings: Settings, name: str, first: ViewChoice, canvas: Canvas, tools: Sequence[QAction]
    ) -> None:
        super().__init__(has_words=False)
        self._remembered = settings.section(name, _Remembered)
        for field, value in first:
            if field not in self._remembered.model_fields_set:
                setattr(self._remembered, field, value)
        self._layout = IMX250MYR
        self._experiment: MapSource | None = None
        self._before_enlarging: ViewChoice | None = None
        self._own_grid: Grid | None = None
        group = QActionGroup(self)
        # The keys belong to the canvas, so that they work whatever the bar has room for.
        self.mode_actions = {
            mode: group.addAction(action(canvas, mode, key, tip, partial(self.choose, mode=mode), checkable=True))
            for mode, (key, tip) in _MODES.items()
        }
        self.product_box = choice_box("The product to show large")
        self.product_box.setPlaceholderText("One product…")
        self.product_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.product_box.setMinimumContentsLength(11)
        self.product_box.activated.connect(self._choose_listed)
        self.angle_box = number_box("The virtual polarizer's angle, counter-clockwise from image right", "°", 1, 5)
        self.angle_box.setRange(0, 180)
        self.angle_box.setWrapping(True)
        self.angle_box.setFixedWidth(76)
        self.angle_box.valueChanged.connect(lambda angle_deg: self.choose(polarizer_deg=angle_deg))
        self.colour_box = choice_box("The colour behind the products and the angle pictures", COLOUR_CHOICES)
        self.colour_box.setMinimumContentsLength(9)
        self.colour_box.activated.connect(lambda: self.choose(colour=self.colour_box.currentData()))
        for box in (self.product_box, self.colour_box):
            box.setMinimumWidth(64)
        self._entries = {box: self.addWidget(box) for box in (self.product_box, self.angle_box, self.colour_box)}
        tip = "Draw AoP over the pictures as strokes, longer where DoLP is higher"
        self.strokes_action = action(self, "Strokes", "", tip, self._switch_strokes, checkable=True)
        self.addWidget(spacer())
        self._tools = list(tools)
        canvas.addActions(self._tools)
        self.addActions(self._tools)
        self.zoom = ZoomControls(self, canvas)
        canvas.addActions(self.zoom.actions)
        self._show_choice()

    @property
    def choice(self) -> ViewChoice:
        return ViewChoice(**dict(self._remembered))

    @property
    def mode(self) -> Mode:
        return self._remembered.mode if self._has(self._remembered.mode) else Mode.SINGLE

    @property
    def colour(self) -> int | None:
        return self._remembered.colour

    @property
    def grid(self) -> Grid:
        chosen = self._remembered
        if self._own_grid and self.mode is Mode.CHANNELS:
            return tuple(tuple(replace(each, strokes=chosen.strokes) for each in row) for row in self._own_grid)
        offered = [each.name for each in offered_products(self._layout, self._experiment)]
        single = chosen.product if chosen.product in offered else "s0"
        return grid_for(self.mode, single, self.colour, self._layout, chosen.polarizer_deg, strokes=chosen.strokes)

    def offer(self, layout: Layout | None, experiment: MapSource | None) -> None:
        """Choices that this sensor or experiment cannot meet are kept for the next one that can."""
        self._layout, self._experiment = layout or self._layout, experiment
        self._show_choice()

    def set_own_grid(self, grid: Grid) -> None:
        """It stands in for the sensor's channels."""
        self._own_grid = grid
        self.choose()

    def _has(self, mode: Mode) -> bool:
        return mode.exists_for(self._layout) or (mode is Mode.CHANNELS and self._own_grid is not None)

    def choose(self, **choices: object) -> None:
        """Set fields of `ViewChoice`."""
        # The colour that came with an enlarged tile leaves with it.
        if self._before_enlarging and choices.get("mode", Mode.SINGLE) is not Mode.SINGLE:
            choices.setdefault("colour", self._before_enlarging.colour)
        if choices.keys() & {"mode", "colour"}:
            self._before_enlarging = None
        for name, value in choices.items():
            setattr(self._remembered, name, value)
        self._show_choice()
        self.changed.emit()

    def enlarge_or_return(self, product: ProductChoice) -> None:
        if sum(map(len, self.grid)) > 1:
            before = self.choice
            self.choose(mode=Mode.SINGLE, product=product.name, colour=product.colour)
            self._before_enlarging = before
        elif self._before_enlarging:
            self.choose(mode=self._before_enlarging.mode, colour=self._before_enlarging.colour)
        else:
            self.choose(mode=Mode.CHANNELS)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_choice()
        super().resizeEvent(event)

    def _show_choice(self) -> None:
        layout, products = self._layout, [product for row in self.grid for product in row]
        for mode, entry in self.mode_actions.items():
            disable_because(entry, None if self._has(mode) else NO_POLARIZATION)
        self.mode_actions[self.mode].setChecked(True)
        is_raw = products[0].record.from_mosaic
        self._entries[self.angle_box].setVisible(any(product.record.takes_angle for product in products))
        self._entries[self.colour_box].setVisible(layout.colours == 3 and not is_raw)
        self.strokes_action.setVisible(layout.is_polarized and not (is_raw or products[0].record.has_strokes))
        self.strokes_action.setChecked(self._remembered.strokes)
        self.colour_box.setCurrentIndex(0 if self.colour is None or layout.colours == 1 else self.colour + 1)
        with QSignalBlocker(self.angle_box):
            self.angle_box.setValue(self._remembered.polarizer_deg)
        listed = self._fit_entries()
        offer_products(self.product_box, layout, self._experiment, listed)
        name = self.mode.value if self.mode in _GROUPS else products[0].name
        self.product_box.setCurrentIndex(self.product_box.findData(name))

    def _fit_entries(self) -> Sequence[Mode]:
        """A narrow bar leaves the zoom's steps and the tools to the menu, and returns the views that go in the list."""
        groups = [self.mode_actions[mode] for mode in _GROUPS]
        has_groups, has_tools, has_steps = (self.width() >= width_px for width_px in self._widths_px())
        zoom_out, zoom_in, fit, _ = self.zoom.actions
        for entries, before, is_wanted in (
            (groups, self._entries[self.product_box], has_groups and self._has(Mode.CHANNELS)),
            (self._tools, self.zoom.label_entry, has_tools),
            ((zoom_out, zoom_in), fit, has_steps),
        ):
            for entry in entries:
                if is_wanted and entry.isEnabled():
                    if entry not in self.actions():
                        self.insertAction(before, entry)
                else:
                    self.removeAction(entry)
        return () if has_groups else [mode for mode in _GROUPS if self._has(mode)]

    def _widths_px(self) -> tuple[int, int, int]:
        """What the bar needs to hold the views' buttons, also the tools, and also the zoom's steps."""
        letter_px, icon_px = self.fontMetrics().averageCharWidth(), 34
        groups_px = 76 * letter_px + 220 + 80 * self._entries[self.angle_box].isVisible()
        tools_px = groups_px + icon_px * len(self._tools)
        return groups_px, tools_px, tools_px + 2 * icon_px

    def _choose_listed(self) -> None:
        name = self.product_box.currentData()
        if name in _GROUPS:
            self.choose(mode=Mode(name))
        else:
            self.choose(mode=Mode.SINGLE, product=name)

    def _switch_strokes(self) -> None:
        self.choose(strokes=self.strokes_action.isChecked())
