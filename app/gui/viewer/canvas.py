"""One widget that paints every tile of a view, and turns the mouse into pan, zoom, probe and detail moves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QRegion,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication

from polarlab.app.gui.viewer.views import method_name
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import image_over
from polarlab.app.gui.widgets.painting import crosshair, draw_focus, draw_marker, draw_notice, outline, snapped
from polarlab.app.gui.widgets.zoom import ARROWS, ZoomablePicture
from polarlab.app.workflows.live.state import Tile
from polarlab.app.workflows.live.view import DETAIL_METHODS, TileRequest
from polarlab.processing.core.conventions import COLOURS
from polarlab.processing.core.region import Region
from polarlab.processing.figures.views import Grid
from polarlab.processing.products import ProductChoice

_CAPTION_PX = 20
_GAP_PX = 4
_MARGIN_PX = 8
_PRODUCTS_GAP_PX = 8
_GRIP_PX = 6


@dataclass
class _Drag:
    tile: QRectF
    start: QPointF
    last: QPointF
    detail_offset: QPointF | None
    """From the pointer to the centre of the detail pane, in frame pixels, when that is what is being dragged."""
    moved: bool = False


class Canvas(ZoomablePicture):
    hovered = Signal(int, int)
    clicked = Signal(int, int)
    detail_moved = Signal(int, int)
    tile_activated = Signal(object)

    def __init__(self) -> None:
        super().__init__("Views")
        self.tile_rects: dict[ProductChoice, QRectF] = {}
        self.tiles: dict[ProductChoice, Tile] = {}
        self.detail: Region | None = None
        self.probe: tuple[int, int] | None = None
        self.is_plain = False
        """Whether the sensor lacks polarizers, so that S0 is simply its intensity."""
        self._grid: Grid = ()
        self._images: dict[ProductChoice, QImage] = {}
        self._pictures = QRegion()
        self._drag: _Drag | None = None
        self.setMinimumSize(540, 200)

    def arrange(self, grid: Grid, width: int, height: int) -> None:
        """Lay out tiles for a frame of this size."""
        size = QSizeF(width, height)
        if size != self.viewport.frame:
            self.viewport.frame = size
            self.viewport.fit()
        elif grid == self._grid:
            return
        self._grid = grid
        self._place_tiles()

    def clear(self) -> None:
        """The pan and zoom stay, for the next frame of the same size."""
        self._grid = ()
        self._place_tiles()

    def show_tiles(self, tiles: Sequence[Tile]) -> None:
        methods = {product: (tile.method, tile.model) for product, tile in self.tiles.items()}
        self._images = {tile.product: image_over(tile.pixels) for tile in tiles}
        self.tiles = {tile.product: tile for tile in tiles}
        same_captions = methods == {tile.product: (tile.method, tile.model) for tile in tiles}
        self.update(self._pictures if same_captions else QRegion(self.rect()))

    def show_markers(self, detail: Region | None, probe: tuple[int, int] | None) -> None:
        if (detail, probe) != (self.detail, self.probe):
            self.detail, self.probe = detail, probe
            self.update(self._pictures)

    def show_notice(self, notice: str) -> None:
        if notice != self.notice:
            self.notice = notice
            self.update()

    def requests(self) -> tuple[TileRequest, ...]:
        size = self.viewport.to_tile(self.viewport.visible_region()).size() * self.devicePixelRatioF()
        width, height = max(round(size.width()), 1), max(round(size.height()), 1)
        return tuple(TileRequest(product, width, height) for product in self.tile_rects)

    def _moved(self) -> None:
        self.update(self._pictures)
        self.view_changed.emit()

    def _place_tiles(self) -> None:
        self.tile_rects, self._pictures = {}, QRegion()
        if self._grid:
            rows, columns = len(self._grid), max(map(len, self._grid))
            # The 3×4 channels stand a little apart from the products beside them.
            apart = _PRODUCTS_GAP_PX if columns == 5 else 0
            width = max((self.width() - 2 * _MARGIN_PX - apart + _GAP_PX) // columns - _GAP_PX, 8)
            height = max((self.height() - _MARGIN_PX) // rows - _CAPTION_PX - _GAP_PX, 8)
            if rows > 1:
                shape = min(max(self.viewport.frame.width() / self.viewport.frame.height(), 0.5), 2.5)
                width, height = min(width, round(height * shape)), min(height, round(width / shape))
            self.viewport.tile = QSizeF(width, height)
            pitch = height + _CAPTION_PX + _GAP_PX
            top = (self.height() - rows * pitch) // 2 + _CAPTION_PX
            for row, products in enumerate(self._grid):
                left = (self.width() - len(products) * (width + _GAP_PX) + _GAP_PX - apart) // 2
                for column, product in enumerate(products):
                    x = left + column * (width + _GAP_PX) + (apart if column == 4 else 0)
                    self.tile_rects[product] = QRectF(x, top + row * pitch, width, height)
                    self._pictures += self.tile_rects[product].toRect()
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_tiles()
        self.view_changed.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), QColor(theme.CANVAS))
            draw_focus(painter, self)
            if self.notice:
                draw_notice(painter, self, self.notice)
                return
            if not event.region().subtracted(self._pictures).isEmpty():
                self._paint_captions(painter)
            self._paint_pictures(painter)

    def _paint_captions(self, painter: QPainter) -> None:
        middle = Qt.AlignmentFlag.AlignVCenter
        for product, place in self.tile_rects.items():
            caption = QRectF(place.x() + 1, place.y() - _CAPTION_PX, place.width() - 9, _CAPTION_PX)
            painter.setFont(theme.font(12, bold=True))
            painter.setPen(QColor(theme.CHANNEL_COLOURS["Grey" if product.colour is None else COLOURS[product.colour]]))
            title = (self.is_plain and product.record.plain_title) or product.title
            painter.drawText(caption, middle | Qt.AlignmentFlag.AlignLeft, title)
            if tile := self.tiles.get(product):
                painter.setFont(theme.font(11))
                painter.setPen(QColor(theme.ACCENT if tile.method in DETAIL_METHODS else theme.MUTED))
                painter.drawText(caption, middle | Qt.AlignmentFlag.AlignRight, method_name(tile.method, tile.model))

    def _paint_pictures(self, painter: QPainter) -> None:
        ratio, markers = self.devicePixelRatioF(), []
        if self.detail:
            markers.append((outline(self.viewport.to_tile(self.detail)), theme.ACCENT))
        if self.probe:
            markers.append((crosshair(self.viewport.to_tile(Region(*self.probe, 1, 1))), theme.TEXT))
        targets = {region: self.viewport.to_tile(region) for region in {tile.region for tile in self.tiles.values()}}
        for product, place in self.tile_rects.items():
            painter.resetTransform()
            painter.setClipRect(place)
            # Tiles are placed by their own region, so that they follow a drag before their successors arrive.
            if tile := self.tiles.get(product):
                target = snapped(targets[tile.region].translated(place.topLeft()), ratio)
                painter.drawImage(target, self._images[product])
            painter.translate(place.topLeft())
            for lines, colour in markers:
                draw_marker(painter, lines, colour)

    def _tile_at(self, position: QPointF) -> tuple[ProductChoice, QRectF] | None:
        places = () if self.notice else self.tile_rects.items()
        return next(((product, place) for product, place in places if place.contains(position)), None)

    def _pixel_at(self, in_tile: QPointF) -> tuple[int, int] | None:
        point, frame = self.viewport.to_frame(in_tile), self.viewport.frame
        inside = 0 <= point.x() < frame.width() and 0 <= point.y() < frame.height()
        return (math.floor(point.x()), math.floor(point.y())) if inside else None

    def _grips_detail(self, in_tile: QPointF) -> bool:
        """A small marker is held anywhere, and a large one by its edge, so that there is always room to pan."""
        if self.detail is None:
            return False
        marker = self.viewport.to_tile(self.detail)
        inner = marker.adjusted(_GRIP_PX, _GRIP_PX, -_GRIP_PX, -_GRIP_PX)
        is_large = marker.width() > self.viewport.tile.width() / 2 and not self.viewport.is_fitted
        outer = marker.adjusted(-_GRIP_PX, -_GRIP_PX, _GRIP_PX, _GRIP_PX)
        return outer.contains(in_tile) and not (is_large and inner.contains(in_tile))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not (found := self._tile_at(event.position())):
            return
        in_tile = event.position() - found[1].topLeft()
        if event.button() == Qt.MouseButton.RightButton:
            if pixel := self._pixel_at(in_tile):
                self.detail_moved.emit(*pixel)
            return
        offset = None
        if self.detail and event.button() == Qt.MouseButton.LeftButton and self._grips_detail(in_tile):
            offset = QPointF(*centre_of(self.detail)) - self.viewport.to_frame(in_tile)
        self._drag = _Drag(found[1], in_tile, in_tile, offset)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (drag := self._drag) is None:
            self._hover(event.position())
            return
        in_tile = event.position() - drag.tile.topLeft()
        drag.moved = drag.moved or (in_tile - drag.start).manhattanLength() >= QApplication.startDragDistance() / 2
        if not drag.moved:
            return
        if drag.detail_offset is None:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self.viewport.pan(in_tile - drag.last)
            self._moved()
        else:
            centre = self.viewport.to_frame(in_tile) + drag.detail_offset
            self.detail_moved.emit(round(centre.x()), round(centre.y()))
        drag.last = in_tile

    def _hover(self, position: QPointF) -> None:
        if not (found := self._tile_at(position)):
            self.unsetCursor()
            return
        in_tile = position - found[1].topLeft()
        self.setCursor(Qt.CursorShape.SizeAllCursor if self._grips_detail(in_tile) else Qt.CursorShape.CrossCursor)
        if pixel := self._pixel_at(in_tile):
            self.hovered.emit(*pixel)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, self._drag = self._drag, None
        if drag and not drag.moved and (pixel := self._pixel_at(drag.start)):
            self.clicked.emit(*pixel)
        self._hover(event.position())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (found := self._tile_at(event.position())):
            self.tile_activated.emit(found[0])

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Between tiles, zoom about the nearest point of the nearest one."""
        if self.notice or not self.tile_rects:
            return
        at = event.position()
        place = min(self.tile_rects.values(), key=lambda place: (_nearest_in(place, at) - at).manhattanLength())
        self.zoom(event.angleDelta().y() / 120, _nearest_in(place, at) - place.topLeft())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = ARROWS.get(event.key())
        if step and self.detail and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            x, y = centre_of(self.detail)
            self.detail_moved.emit(x + 32 * step[0], y + 32 * step[1])
        elif step and self.probe:
            self.clicked.emit(self.probe[0] + step[0], self.probe[1] + step[1])
        else:
            super().keyPressEvent(event)


def _nearest_in(place: QRectF, point: QPointF) -> QPointF:
    x = min(max(point.x(), place.left()), place.right())
    return QPointF(x, min(max(point.y(), place.top()), place.bottom()))


def centre_of(region: Region) -> tuple[int, int]:
    return region.x + region.width // 2, region.y + region.height // 2
