"""The detail pane: a small part of the frame, at its actual size, through ADMM or the network."""

import math
from functools import partial
from typing import Annotated

from pydantic import AfterValidator
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QActionGroup, QColor, QHideEvent, QMouseEvent, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from polarlab.app.gui.base.settings import Remembered, one_of
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.canvas import centre_of
from polarlab.app.gui.viewer.section import Section
from polarlab.app.gui.viewer.views import PRODUCT_NAMES, method_name, product_for
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import action, choice_box, explain, image_over
from polarlab.app.gui.widgets.layouts import fill_column, row
from polarlab.app.gui.widgets.painting import crosshair, draw_marker, draw_notice, snapped
from polarlab.app.gui.widgets.viewport import actual_size_scale
from polarlab.app.gui.workspaces.live.view_bar import ProductTitle, offer_products
from polarlab.app.workflows.live.state import LiveState, Phase, Tile
from polarlab.app.workflows.live.view import DETAIL_METHOD, DETAIL_METHODS, DETAIL_SIDE, DetailRequest
from polarlab.processing.core.conventions import COLOURS
from polarlab.processing.core.region import Region
from polarlab.processing.files.opened import Item
from polarlab.processing.images.items import layout_of

_NO_FRAME = "A part of the frame appears here, at its actual size."


class _Remembered(Remembered):
    product: ProductTitle = "S0"
    method: Annotated[str, AfterValidator(one_of(DETAIL_METHODS))] = DETAIL_METHOD


class DetailPane(QWidget):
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
        self.setFixedSize(DETAIL_SIDE, DETAIL_SIDE)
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
        if self.region:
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


class DetailSection(Section):
    title = "Detail"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._remembered = services.settings.section("detail", _Remembered)
        self._centre: tuple[int, int] | None = None
        self.is_awaited = False
        """Whether the session has been asked for the pane, so that its absence is a fault."""
        self.product_box = choice_box("What the detail pane shows", [(title, title) for title in PRODUCT_NAMES])
        self.product_box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.product_box.setCurrentText(self._remembered.product)
        self.product_box.activated.connect(lambda: self._choose(self.product_box.currentData()))
        self.caption = self._method_button()
        self.pane = DetailPane()
        self.pane.moved.connect(self.move_to)
        fill_column(self, row(self.product_box, self.caption), self.pane, spacing_px=4)

    @property
    def method(self) -> str:
        return self._remembered.method

    def move_to(self, x: int, y: int) -> None:
        self._centre = x, y
        self.view_changed.emit()

    def start_at(self, centre: tuple[int, int] | None) -> None:
        self._centre = centre

    def request(self, frame: Item | None, colour: int | None) -> DetailRequest | None:
        """A pane that is out of sight costs nothing."""
        if frame is None or not self.isVisible():
            self.pane.region = None
            return None
        product = product_for(self._remembered.product, colour, layout_of(frame))
        request = DetailRequest(product, self._centre, round(DETAIL_SIDE / self.pane.scale))
        self.pane.region = request.region_in(frame)
        offer_products(self.product_box, self._remembered.product, layout_of(frame))
        self.pane.update()
        return request

    def show_state(self, state: LiveState, previous: LiveState) -> None:
        notice = (
            _NO_FRAME if state.frame is None else f"Starting {method_name(self.method)}. Its first run takes longer."
        )
        if state.is_plain:
            notice = "A plain sensor needs no demosaicing."
        elif state.model_fault:
            notice = "The chosen model cannot be used. Choose another under Model."
        elif state.settled and state.detail is None and self.is_awaited:
            notice = f"{method_name(self.method)} cannot run. Choose another method above, or another model."
        if state.detail is not self.pane.tile or notice != self.pane.notice:
            self.pane.tile, self.pane.notice = state.detail, notice
            self.pane.update()

    def show_readings(self, state: LiveState) -> None:
        tile, rate_hz = state.detail, state.rates.detail_hz
        rate = f" · {rate_hz:.1f}/s" if rate_hz and state.phase is Phase.STREAMING else ""
        colour = "" if tile is None or tile.product.colour is None else f"{COLOURS[tile.product.colour]} · "
        # With "(own)" there is no room for the rate, and with a colour none for both.
        scale = " · 1:1" if (tile and tile.model) or not rate else rate if colour else f" · 1:1{rate}"
        self.caption.setText(
            f"{colour}{method_name(tile.method, tile.model)}{scale}" if tile else method_name(self.method)
        )

    def showEvent(self, event: QShowEvent) -> None:
        self.view_changed.emit()

    def hideEvent(self, event: QHideEvent) -> None:
        self.view_changed.emit()

    def _method_button(self) -> QToolButton:
        button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        button.setText(method_name(self.method))
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setStyleSheet(f"QToolButton {{ color: {theme.ACCENT}; padding: 3px 9px 3px 0 }}")
        explain(button, "Choose the method of this pane, and of paused frames under Quick")
        button.setMenu(menu := QMenu(button))
        group = QActionGroup(menu)
        for method in DETAIL_METHODS:
            entry = action(menu, method_name(method), "", "", partial(self._choose_method, method), checkable=True)
            group.addAction(entry).setChecked(method == self.method)
        return button

    def _choose_method(self, method: str) -> None:
        self._remembered.method = method
        self.view_changed.emit()

    def _choose(self, title: str) -> None:
        self._remembered.product = title
        self.view_changed.emit()
