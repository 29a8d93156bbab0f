"""The loupe: a small part of the frame at its actual size, by a good method however far the views are zoomed out."""

import math

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QHideEvent, QMouseEvent, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.canvas import centre_of
from polarlab.app.gui.viewer.controls.section import Section
from polarlab.app.gui.viewer.state import ProductName
from polarlab.app.gui.viewer.view_bar import offer_products
from polarlab.app.gui.viewer.views import Mode, grid_for, is_steadied, tile_maker
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import action, choice_box, explain, image_over, plain_label
from polarlab.app.gui.widgets.layouts import fill_column, row
from polarlab.app.gui.widgets.painting import crosshair, draw_marker, draw_notice, snapped
from polarlab.app.gui.widgets.viewport import actual_size_scale
from polarlab.app.workflows.live.state import LiveState, Phase, Tile
from polarlab.app.workflows.live.view import LOUPE_SIDE, LoupeRequest
from polarlab.processing.core.conventions import COLOURS
from polarlab.processing.core.region import Region
from polarlab.processing.files.opened import Item
from polarlab.processing.images.items import layout_of

_NO_FRAME = "A part of the frame appears here, at its actual size."


class _Remembered(Remembered):
    product: ProductName = "s0"
    is_open: bool = False


class LoupePane(QWidget):
    moved = Signal(int, int)
    clicked = Signal(int, int)

    def __init__(self) -> None:
        super().__init__()
        self.tile: Tile | None = None
        self.region: Region | None = None
        """Where the pane has been put. The tile may still be on its way there."""
        self.probe: tuple[int, int] | None = None
        self.notice = ""
        self._press: tuple[QPointF, tuple[int, int]] | None = None
        self._dragged = False
        self.setFixedSize(LOUPE_SIDE, LOUPE_SIDE)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        explain(self, "Drag this picture, or the blue square in any view, to look elsewhere. Click to pin the probe.")

    @property
    def scale(self) -> float:
        return actual_size_scale(self.devicePixelRatioF())

    def _place(self, part: Region, region: Region) -> QRectF:
        corner = QPointF(part.x - region.x - region.width / 2, part.y - region.y - region.height / 2) * self.scale
        return QRectF(corner + QRectF(self.rect()).center(), QSizeF(part.width, part.height) * self.scale)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            if self.tile is None or self.region is None:
                draw_notice(painter, self, self.notice)
                return
            # Held by the hand, the picture slides; otherwise it stays whole until its successor arrives.
            region = self.region if self._press else self.tile.region
            target = snapped(self._place(self.tile.region, region), self.devicePixelRatioF())
            painter.drawImage(target, image_over(self.tile.pixels))
            if self.probe:
                draw_marker(painter, crosshair(self._place(Region(*self.probe, 1, 1), region)), theme.TEXT)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.region and event.button() == Qt.MouseButton.LeftButton:
            self._press, self._dragged = (event.position(), centre_of(self.region)), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press:
            start, (x, y) = self._press
            shift = (event.position() - start) / self.scale
            self._dragged = self._dragged or shift.manhattanLength() > 3
            if self._dragged:
                self.moved.emit(x - round(shift.x()), y - round(shift.y()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._press and not self._dragged and self.tile:
            region = self.tile.region
            place = self._place(region, region)
            if place.contains(event.position()):
                offset = (event.position() - place.topLeft()) / self.scale
                self.clicked.emit(region.x + math.floor(offset.x()), region.y + math.floor(offset.y()))
        self._press = None
        self.update()


class LoupeSection(Section):
    title = "Loupe"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        # The name under which 0.2.0 stored the product.
        self._remembered = services.settings.section("detail", _Remembered)
        self._centre: tuple[int, int] | None = None
        self.is_awaited = False
        """Whether the session has been asked for the pane, so that its absence is a fault."""
        self.product_box = choice_box("What the loupe shows")
        self.product_box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.product_box.activated.connect(lambda: self._choose(self.product_box.currentData()))
        self.product_box.setMaximumWidth(104)
        self.caption = plain_label()
        self.caption.setStyleSheet(f"color: {theme.ACCENT}")
        self.caption.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.caption.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        explain(self.caption, "The method that made this picture, and its pictures a second")
        tip = "Show a part of the frame at its actual size. Drag its square to move it."
        self.open_action = action(self, "&Loupe", "L", tip, self._switch, icon="loupe", checkable=True)
        self.removeAction(self.open_action)
        self.open_action.setChecked(self._remembered.is_open)
        self.close_button = QToolButton()
        self.close_button.setIcon(theme.icon("close"))
        self.close_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.close_button.setAccessibleName("Close the loupe")
        self.close_button.clicked.connect(self.open_action.trigger)
        explain(self.close_button, "Close the loupe (L)")
        self.pane = LoupePane()
        self.pane.moved.connect(self.move_to)
        fill_column(self, row(self.product_box, self.caption, self.close_button), self.pane, spacing_px=4)

    def applies_to(self, state: LiveState) -> bool:
        return self.open_action.isChecked() and not state.is_plain

    def move_to(self, x: int, y: int) -> None:
        self._centre = x, y
        if not self.open_action.isChecked() and self.open_action.isEnabled():
            self.open_action.trigger()
        self.view_changed.emit()

    def start_at(self, centre: tuple[int, int] | None) -> None:
        self._centre = centre

    def request(self, frame: Item | None, colour: int | None, polarizer_deg: float) -> LoupeRequest | None:
        """A pane that is out of sight costs nothing."""
        if frame is None or not self.isVisible():
            self.pane.region = None
            return None
        product = grid_for(Mode.SINGLE, self._remembered.product, colour, layout_of(frame), polarizer_deg)[0][0]
        request = LoupeRequest(product, self._centre, round(LOUPE_SIDE / self.pane.scale))
        self.pane.region = request.region_in(frame)
        offer_products(self.product_box, layout_of(frame), None)
        self.product_box.setCurrentIndex(self.product_box.findData(product.name))
        self.pane.update()
        return request

    def show_state(self, state: LiveState, previous: LiveState) -> None:
        notice = _NO_FRAME if state.frame is None else "Starting. A method's first run takes longer."
        if state.is_plain:
            notice = "A plain sensor needs no demosaicing."
        elif state.model_fault:
            notice = "The chosen model cannot be used. Choose another under Model."
        elif state.settled and state.loupe is None and self.is_awaited:
            notice = "This method cannot run. Choose another under Method, or another model."
        if state.loupe is not self.pane.tile or notice != self.pane.notice:
            self.pane.tile, self.pane.notice = state.loupe, notice
            self.pane.update()
            self._show_caption(state)

    def _show_caption(self, state: LiveState) -> None:
        """With each picture, so that it never names the method of the one before."""
        tile, rate_hz = state.loupe, state.rates.loupe_hz
        if tile is None:
            self.caption.clear()
            return
        colour = "" if tile.product.colour is None else COLOURS[tile.product.colour]
        # With "(own)" or "steady" there is no room for the rate.
        rate = f"{rate_hz:.0f}/s" if rate_hz >= 1 and state.phase is Phase.STREAMING and not tile.model else ""
        self.caption.setText(
            " · ".join(filter(None, (colour, tile_maker(tile), "steady" if is_steadied(state) else rate)))
        )

    def showEvent(self, event: QShowEvent) -> None:
        self.view_changed.emit()

    def hideEvent(self, event: QHideEvent) -> None:
        self.view_changed.emit()

    def _switch(self) -> None:
        self._remembered.is_open = self.open_action.isChecked()

    def _choose(self, name: str) -> None:
        self._remembered.product = name
        self.view_changed.emit()
