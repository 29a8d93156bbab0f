"""The bar above the canvas: which view, of which product and colour, and how close."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal, cast

from pydantic import AfterValidator
from PySide6.QtCore import Signal
from PySide6.QtGui import QAction, QActionGroup, QResizeEvent, QStandardItemModel
from PySide6.QtWidgets import QComboBox

from polarlab.app.gui.base.settings import Remembered, Settings, one_of
from polarlab.app.gui.viewer.canvas import Canvas
from polarlab.app.gui.viewer.views import NO_COLOUR, NO_POLARIZATION, PRODUCT_NAMES, Mode, grid_for, product_for
from polarlab.app.gui.widgets.controls import action, choice_box, disable_because
from polarlab.app.gui.widgets.layouts import ToolBar, spacer
from polarlab.app.gui.widgets.zoom import ZoomControls
from polarlab.processing.core.layout import IMX250MYR, Layout
from polarlab.processing.figures.views import Grid
from polarlab.processing.products import ProductChoice

ProductTitle = Annotated[str, AfterValidator(one_of(PRODUCT_NAMES))]

_MIN_WIDTH_FOR_TOOLS_PX = 780
_MODE_TIPS = {
    Mode.CHANNELS: "Every angle and colour, beside S0, DoLP and AoP",
    Mode.ANGLES: "The picture behind each of the four polarizers",
    Mode.SINGLE: "One product, large",
    Mode.COMPOSITE: "AoP as hue and DoLP as brightness",
    Mode.RAW: "The sensor's own samples; zoom in to see the mosaic",
}


class _Remembered(Remembered):
    mode: Mode = Mode.CHANNELS
    product: ProductTitle = "DoLP"
    colour: Literal[0, 1, 2] | None = None


def offer_products(box: QComboBox, chosen: str, layout: Layout) -> None:
    """Disable the products that a sensor lacks, and show the one that is really on screen."""
    model = cast(QStandardItemModel, box.model())
    for index, choice in enumerate(map(ProductChoice, PRODUCT_NAMES.values())):
        model.item(index).setEnabled(choice.exists_for(layout))
        model.item(index).setToolTip(choice.record.help if choice.exists_for(layout) else NO_POLARIZATION)
    box.setItemText(box.findData("S0"), ProductChoice("s0").title_on(layout))
    box.setCurrentIndex(box.findData(product_for(chosen, None, layout).title))


class ViewBar(ToolBar):
    changed = Signal()

    def __init__(self, settings: Settings, canvas: Canvas, tools: Sequence[QAction]) -> None:
        super().__init__(has_words=False)
        self._remembered = settings.section("view", _Remembered)
        self._layout = IMX250MYR
        self._before_enlarging: _Remembered | None = None
        group = QActionGroup(self)
        self.mode_actions: dict[Mode, QAction] = {}
        for key, (mode, tip) in enumerate(_MODE_TIPS.items(), 1):
            choose = partial(self._choose, mode=mode)
            self.mode_actions[mode] = group.addAction(action(self, mode, str(key), tip, choose, checkable=True))
        self.addSeparator()
        self.product_box = choice_box("The product to show large", [(title, title) for title in PRODUCT_NAMES])
        self.product_box.setPlaceholderText("Product…")
        self.product_box.activated.connect(
            lambda: self._choose(mode=Mode.SINGLE, product=self.product_box.currentData())
        )
        self.colour_box = choice_box(
            "The colour behind S0, S1, S2, DoLP, AoP and the angle pictures",
            [("All colours", None), ("Red", 0), ("Green", 1), ("Blue", 2)],
        )
        self.colour_box.activated.connect(lambda: self._choose(colour=self.colour_box.currentData()))
        self.product_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.product_box.setMinimumContentsLength(7)
        self.product_box.view().setMinimumWidth(self.product_box.view().sizeHintForColumn(0) + 24)
        for box in (self.product_box, self.colour_box):
            box.setMinimumWidth(64)
            self.addWidget(box)
        self.addWidget(spacer())
        self._tools, self._after_tools = list(tools), len(self.actions())
        self.zoom = ZoomControls(self, canvas)
        self.set_layout(self._layout)

    @property
    def mode(self) -> Mode:
        return self._remembered.mode if self._remembered.mode.exists_for(self._layout) else Mode.SINGLE

    @property
    def colour(self) -> int | None:
        return self._remembered.colour

    @property
    def grid(self) -> Grid:
        return grid_for(self.mode, self._remembered.product, self.colour, self._layout)

    def set_layout(self, layout: Layout) -> None:
        """Choices that this sensor cannot meet are kept for the next one that can."""
        self._layout = layout
        for mode, entry in self.mode_actions.items():
            disable_because(entry, None if mode.exists_for(layout) else NO_POLARIZATION)
        self.mode_actions[self.mode].setChecked(True)
        offer_products(self.product_box, self._remembered.product, layout)
        if self.mode is not Mode.SINGLE:
            self.product_box.setCurrentIndex(-1)
        disable_because(self.colour_box, None if layout.colours == 3 else NO_COLOUR)
        self.colour_box.setCurrentIndex(0 if self.colour is None or layout.colours == 1 else self.colour + 1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """A narrow bar leaves the tools to the menu and their keys."""
        if self.width() < _MIN_WIDTH_FOR_TOOLS_PX:
            for tool in self._tools:
                self.removeAction(tool)
        elif self._tools[0] not in self.actions():
            self.insertActions(self.actions()[self._after_tools], self._tools)
        super().resizeEvent(event)

    def enlarge_or_return(self, product: ProductChoice) -> None:
        if len(self.grid) > 1:
            before = self._remembered.model_copy()
            self._choose(mode=Mode.SINGLE, product=ProductChoice(product.name).title, colour=product.colour)
            self._before_enlarging = before
        elif self._before_enlarging:
            self._choose(mode=self._before_enlarging.mode, colour=self._before_enlarging.colour)
        else:
            self._choose(mode=Mode.CHANNELS)

    def _choose(self, **choices: object) -> None:
        # The colour that came with an enlarged tile leaves with it.
        if self._before_enlarging and choices.get("mode", Mode.SINGLE) is not Mode.SINGLE:
            choices.setdefault("colour", self._before_enlarging.colour)
        self._before_enlarging = None
        for name, value in choices.items():
            setattr(self._remembered, name, value)
        self.set_layout(self._layout)
        self.changed.emit()
