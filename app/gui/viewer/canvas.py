"""One widget that paints every tile of a view, and turns the mouse into pan, zoom, probe, loupe and wipe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from PySide6.QtCore import QEvent, QLineF, QPoint, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QRegion,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication

from polarlab.app.gui.viewer.cells import CAPTION_PX, Cell, Cells, places_of
from polarlab.app.gui.viewer.overlay import Overlay, Pointer
from polarlab.app.gui.viewer.views import tile_maker
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import image_over
from polarlab.app.gui.widgets.painting import crosshair, draw_focus, draw_marker, draw_notice, outline, snapped
from polarlab.app.gui.widgets.viewport import actual_size_scale
from polarlab.app.gui.widgets.zoom import ARROWS, ZoomablePicture
from polarlab.app.workflows.live.state import Tile
from polarlab.app.workflows.live.view import TileRequest
from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.conventions import COLOURS
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import METHODS
from polarlab.processing.figures.views import Side
from polarlab.processing.products import ProductChoice

_GRIP_PX = 6
_WIPE_STEP = 0.05
_OF_MEANS = "Of means: zoom to 1:1"
"""Fine differences cancel in a reduced picture, so two methods seem to agree more than they do."""


@dataclass
class _Drag:
    cell: Cell
    tile: QRectF
    start: QPointF
    last: QPointF
    button: Qt.MouseButton
    loupe_offset: QPointF | None = None
    """From the pointer to the centre of the loupe, in frame pixels, when that is what is being dragged."""
    holds_wipe: bool = False
    overlay: Overlay | None = None
    moved: bool = False
    owes_menu: bool = False


class Canvas(ZoomablePicture):
    hovered = Signal(int, int, object)
    clicked = Signal(int, int, object)
    """A pixel, and the `Side` of the cell, or None for the keyboard."""
    loupe_moved = Signal(int, int)
    tile_activated = Signal(object)

    def __init__(self) -> None:
        super().__init__("Views")
        self.places: dict[Cell, QRectF] = {}
        self.tile_rects: dict[ProductChoice, QRectF] = {}
        self.tiles: dict[ProductChoice, Tile] = {}
        """These two hold the first method's alone."""
        self.wipe = 0.5
        """Where the second method begins, as a share of a tile's width."""
        self.loupe: Region | None = None
        self.probe: tuple[int, int] | None = None
        self.is_plain = False
        """Whether the sensor lacks polarizers, so that S0 is simply its intensity."""
        self._cells: Cells = ()
        self._shown: dict[tuple[ProductChoice, Side], tuple[Tile, QImage]] = {}
        self._makers: dict[tuple[ProductChoice, Side], str] = {}
        self._is_steadied = False
        self._pictures = QRegion()
        self._drag: _Drag | None = None
        self._has_just_panned = False
        self.overlays: list[Overlay] = []
        self.pixel_size_um: float | None = None
        self.setMinimumSize(300, 160)

    def add_overlay(self, overlay: Overlay) -> None:
        """Those added first are offered the mouse and keys first."""
        overlay.canvas = self
        overlay.changed.connect(lambda: self.update(self._pictures))
        self.overlays.append(overlay)

    def arrange(self, cells: Cells, width: int, height: int) -> None:
        """Lay out tiles for a frame of this size."""
        size = QSizeF(width, height)
        if size != self.viewport.frame:
            self.viewport.frame = size
            self.viewport.fit()
        elif cells == self._cells:
            return
        self._cells = cells
        self._place_tiles()

    def clear(self) -> None:
        """The pan and zoom stay, for the next frame of the same size."""
        self._cells = ()
        self._place_tiles()

    def show_tiles(self, tiles: Sequence[Tile], *, is_steadied: bool = False) -> None:
        self._shown = {(tile.product, tile.side): (tile, image_over(tile.pixels)) for tile in tiles}
        self.tiles = {tile.product: tile for tile in tiles if tile.side is Side.FIRST}
        before, self._makers = self._makers, {key: tile_maker(tile) for key, (tile, _) in self._shown.items()}
        same_captions = before == self._makers and is_steadied == self._is_steadied
        self._is_steadied = is_steadied
        self.update(self._pictures if same_captions else QRegion(self.rect()))

    def caption(self, cell: Cell) -> str:
        """What made the pixels that a cell shows now."""
        makers = " | ".join(filter(None, (self._makers.get((cell.product, side)) for side in cell.sides)))
        return makers and makers + " · steady" * self._is_steadied

    def side_under_probe(self, pointed: Side) -> Side:
        """`pointed` is the side of the cell in which the probe was placed. Under a wipe its place decides."""
        if self.probe and self._has_wipe:
            is_second = self.viewport.point_in_tile(self.probe[0] + 0.5, 0).x() >= self._wipe_x
        else:
            is_second = pointed is Side.SECOND and any(Side.SECOND in cell.sides for cell in self.places)
        return Side.SECOND if is_second else Side.FIRST

    @property
    def is_filled(self) -> bool:
        return all((cell.product, side) in self._shown for cell in self.places for side in cell.sides)

    @property
    def _has_wipe(self) -> bool:
        return any(len(cell.sides) > 1 for cell in self.places)

    @property
    def _wipe_x(self) -> int:
        return round(self.wipe * self.viewport.tile.width())

    def _move_wipe(self, share: float) -> None:
        self.wipe = min(max(share, 0), 1)
        self._moved()

    def show_markers(self, loupe: Region | None, probe: tuple[int, int] | None) -> None:
        if (loupe, probe) != (self.loupe, self.probe):
            self.loupe, self.probe = loupe, probe
            self.update(self._pictures)

    def show_notice(self, notice: str) -> None:
        if notice != self.notice:
            self.notice = notice
            self.update()

    def requests(self) -> tuple[TileRequest, ...]:
        size = self.viewport.to_tile(self.viewport.visible_region()).size() * self.devicePixelRatioF()
        width, height = max(round(size.width()), 1), max(round(size.height()), 1)
        return tuple(TileRequest(cell.product, width, height, side) for cell in self.places for side in cell.sides)

    def request_at(self, point: QPoint) -> TileRequest | None:
        """The picture under a point. Under a wipe, that of the side on which the point lies."""
        if not (found := self._tile_at(QPointF(point))):
            return None
        cell, place = found
        side = cell.sides[-1 if point.x() - place.x() >= self._wipe_x else 0]
        return next(each for each in self.requests() if (each.product, each.side) == (cell.product, side))

    def pixel_under(self, point: QPointF) -> tuple[int, int] | None:
        found = self._tile_at(point)
        return found and self.pixel_at(point - found[1].topLeft())

    def _moved(self) -> None:
        self.update(self._pictures)
        self.view_changed.emit()

    def _place_tiles(self) -> None:
        was_actual_size = bool(self.places) and not self.viewport.is_fitted and math.isclose(self.magnification, 1)
        self.places, self._pictures = places_of(self._cells, self.size(), self.viewport.frame), QRegion()
        self.tile_rects = {cell.product: place for cell, place in self.places.items() if Side.FIRST in cell.sides}
        for place in self.places.values():
            self.viewport.tile = place.size()
            self._pictures += place.toRect()
        # Any other zoom keeps the same part in view, but 1:1 was chosen for its pixels.
        if was_actual_size:
            self.viewport.set_scale(actual_size_scale(self.devicePixelRatioF()), self.viewport.middle)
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
        for cell, place in self.places.items():
            product, caption = (
                cell.product,
                QRectF(place.x() + 1, place.y() - CAPTION_PX, place.width() - 9, CAPTION_PX),
            )
            painter.setFont(theme.font(12, bold=True))
            painter.setPen(QColor(theme.CHANNEL_COLOURS["Grey" if product.colour is None else COLOURS[product.colour]]))
            title = product.label or (self.is_plain and product.record.plain_title) or product.title
            painter.drawText(caption, middle | Qt.AlignmentFlag.AlignLeft, title)
            room_px = int(caption.width()) - painter.fontMetrics().horizontalAdvance(title) - 4
            if shown := self._shown.get((product, cell.sides[0])):
                painter.setFont(theme.font(11))
                painter.setPen(QColor(theme.ACCENT if shown[0].method in METHODS else theme.MUTED))
                words = painter.fontMetrics().elidedText(self.caption(cell), Qt.TextElideMode.ElideRight, room_px)
                painter.drawText(caption, middle | Qt.AlignmentFlag.AlignRight, words)

    def _paint_pictures(self, painter: QPainter) -> None:
        ratio, markers = self.devicePixelRatioF(), []
        if self.loupe:
            markers.append((outline(self.viewport.to_tile(self.loupe)), theme.ACCENT))
        if self.probe:
            markers.append((crosshair(self.viewport.to_tile(Region(*self.probe, 1, 1))), theme.TEXT))
        painting = [each for each in self.overlays if each.has_marks]
        regions = {tile.region for tile, _ in self._shown.values()}
        targets = {region: self.viewport.to_tile(region) for region in regions}
        for cell, place in self.places.items():
            painter.resetTransform()
            edges = (0, self._wipe_x, place.width()) if len(cell.sides) > 1 else (0, place.width())
            for side, (left, right) in zip(cell.sides, pairwise(edges), strict=True):
                # Tiles are placed by their own region, so that they follow a drag before their successors arrive.
                if shown := self._shown.get((cell.product, side)):
                    tile, image = shown
                    painter.setClipRect(QRectF(place.x() + left, place.y(), right - left, place.height()))
                    painter.drawImage(snapped(targets[tile.region].translated(place.topLeft()), ratio), image)
                    if side is Side.DIFFERENCE and image.width() < tile.region.width:
                        _paint_note(painter, place, _OF_MEANS)
                    elif tile.note:
                        _paint_note(painter, place, tile.note)
                    if tile.is_suspect:
                        _paint_suspicion(painter, place)
                    if tile.strokes is not None:
                        self._paint_strokes(painter, tile.strokes, place.topLeft())
                elif side is Side.DIFFERENCE:
                    painter.setClipRect(place)
                    _paint_note(painter, place, "Waiting for both methods")
            painter.setClipRect(place)
            painter.translate(place.topLeft())
            for lines, colour in markers:
                draw_marker(painter, lines, colour)
            if len(cell.sides) > 1:
                draw_marker(painter, _wipe_lines(self._wipe_x, place.height()), theme.TEXT)
            for overlay in painting:
                painter.save()
                overlay.paint(painter)
                painter.restore()

    def _paint_strokes(self, painter: QPainter, strokes: Floats, corner: QPointF) -> None:
        origin = corner + self.viewport.point_in_tile(0, 0)
        ends = (strokes * self.viewport.scale + (origin.x(), origin.y())).reshape(-1, 4).tolist()
        if ends:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            draw_marker(painter, [QLineF(*each) for each in ends], "#ffffff")
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, on=False)

    def _pointer(self, in_tile: QPointF, event: QMouseEvent) -> Pointer:
        return Pointer(in_tile, self.viewport.to_frame(in_tile), event.modifiers())

    def _tile_at(self, position: QPointF) -> tuple[Cell, QRectF] | None:
        places = () if self.notice else self.places.items()
        return next(((cell, place) for cell, place in places if place.contains(position)), None)

    def _grips_wipe(self, cell: Cell, in_tile: QPointF) -> bool:
        return len(cell.sides) > 1 and abs(in_tile.x() - self._wipe_x) <= _GRIP_PX

    def pixel_at(self, in_tile: QPointF) -> tuple[int, int] | None:
        point, frame = self.viewport.to_frame(in_tile), self.viewport.frame
        inside = 0 <= point.x() < frame.width() and 0 <= point.y() < frame.height()
        return (math.floor(point.x()), math.floor(point.y())) if inside else None

    def _grips_loupe(self, in_tile: QPointF) -> bool:
        """A small marker is held anywhere, and a large one by its edge, so that there is always room to pan."""
        if self.loupe is None:
            return False
        marker = self.viewport.to_tile(self.loupe)
        inner = marker.adjusted(_GRIP_PX, _GRIP_PX, -_GRIP_PX, -_GRIP_PX)
        is_large = marker.width() > self.viewport.tile.width() / 2 and not self.viewport.is_fitted
        outer = marker.adjusted(-_GRIP_PX, -_GRIP_PX, _GRIP_PX, _GRIP_PX)
        return outer.contains(in_tile) and not (is_large and inner.contains(in_tile))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._has_just_panned = False
        is_second_button = self._drag and event.buttons() & self._drag.button and event.button() != self._drag.button
        if is_second_button or not (found := self._tile_at(event.position())):
            return
        in_tile = event.position() - found[1].topLeft()
        self._drag = drag = _Drag(*found, in_tile, in_tile, event.button())
        if drag.button == Qt.MouseButton.LeftButton:
            drag.overlay = next((each for each in self.overlays if each.press(self._pointer(in_tile, event))), None)
            drag.holds_wipe = self._grips_wipe(drag.cell, in_tile)
            if self.loupe and self._grips_loupe(in_tile):
                drag.loupe_offset = QPointF(*centre_of(self.loupe)) - self.viewport.to_frame(in_tile)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (drag := self._drag) is None:
            self._hover(event)
            return
        in_tile = event.position() - drag.tile.topLeft()
        if drag.overlay:
            drag.overlay.drag(self._pointer(in_tile, event))
            return
        drag.moved = drag.moved or (in_tile - drag.start).manhattanLength() >= QApplication.startDragDistance() / 2
        if not drag.moved:
            return
        if drag.holds_wipe:
            self._move_wipe(in_tile.x() / drag.tile.width())
        elif drag.loupe_offset is None:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self.viewport.pan(in_tile - drag.last)
            self._moved()
        else:
            centre = self.viewport.to_frame(in_tile) + drag.loupe_offset
            self.loupe_moved.emit(round(centre.x()), round(centre.y()))
        drag.last = in_tile

    def _hover(self, event: QMouseEvent) -> None:
        if not (found := self._tile_at(event.position())):
            self.unsetCursor()
            return
        in_tile, shapes = event.position() - found[1].topLeft(), Qt.CursorShape
        own = shapes.SizeAllCursor if self._grips_loupe(in_tile) else shapes.CrossCursor
        own = shapes.SplitHCursor if self._grips_wipe(found[0], in_tile) else own
        wanted = (overlay.hover(self._pointer(in_tile, event)) for overlay in self.overlays)
        self.setCursor(next((shape for shape in wanted if shape is not None), own))
        if pixel := self.pixel_at(in_tile):
            self.hovered.emit(*pixel, found[0].sides[0])

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (drag := self._drag) is None or event.button() != drag.button:
            return
        self._drag, self._has_just_panned = None, drag.moved
        if drag.overlay:
            drag.overlay.release(self._pointer(event.position() - drag.tile.topLeft(), event))
        elif drag.owes_menu and not drag.moved:
            self.customContextMenuRequested.emit(event.position().toPoint())
        elif drag.button == Qt.MouseButton.LeftButton and not drag.moved and (pixel := self.pixel_at(drag.start)):
            self.clicked.emit(*pixel, drag.cell.sides[0])
        self._hover(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (found := self._tile_at(event.position())):
            pointer = self._pointer(event.position() - found[1].topLeft(), event)
            if not any(overlay.double_click(pointer) for overlay in self.overlays):
                self.tile_activated.emit(found[0].product)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Between tiles, zoom about the nearest point of the nearest one."""
        if self.notice or not self.places:
            return
        at = event.position()
        place = min(self.places.values(), key=lambda place: (_nearest_in(place, at) - at).manhattanLength())
        self.zoom(event.angleDelta().y() / 120, _nearest_in(place, at) - place.topLeft())

    def event(self, event: QEvent) -> bool:
        """A drag with the right button pans, so its menu waits for a release, and comes only after a click."""
        is_by_mouse = isinstance(event, QContextMenuEvent) and event.reason() == QContextMenuEvent.Reason.Mouse
        if is_by_mouse and (self._drag or self._has_just_panned):
            if self._drag:
                self._drag.owes_menu = True
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if any(overlay.key(event) for overlay in self.overlays):
            return
        step = ARROWS.get(event.key())
        if step and self.loupe and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            x, y = centre_of(self.loupe)
            self.loupe_moved.emit(x + 32 * step[0], y + 32 * step[1])
        elif step and self._has_wipe and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._move_wipe(self.wipe + _WIPE_STEP * step[0])
        elif step and self.probe:
            self.clicked.emit(self.probe[0] + step[0], self.probe[1] + step[1], None)
        else:
            super().keyPressEvent(event)


def _wipe_lines(x: float, height: float) -> list[QLineF]:
    """The line, with an arrowhead to each side of its middle."""
    middle = height / 2
    heads = [QLineF(x + 9 * way, middle, x + 4 * way, middle + rise) for way in (-1, 1) for rise in (-5, 5)]
    return [QLineF(x, 0, x, height), *heads]


def _paint_suspicion(painter: QPainter, place: QRectF) -> None:
    _paint_note(painter, place, "Suspect")
    painter.setPen(QPen(QColor(theme.ERROR), 3))
    painter.drawRect(place.adjusted(1, 1, -1, -1))


def _paint_note(painter: QPainter, place: QRectF, text: str) -> None:
    painter.setFont(theme.font(11))
    area = QRectF(0, 0, painter.fontMetrics().horizontalAdvance(text) + 8, 16)
    area.moveCenter(QPointF(place.center().x(), place.bottom() - 8))
    painter.fillRect(area, QColor(theme.CANVAS))
    painter.setPen(QColor(theme.WARNING))
    painter.drawText(area, Qt.AlignmentFlag.AlignCenter, text)


def _nearest_in(place: QRectF, point: QPointF) -> QPointF:
    x = min(max(point.x(), place.left()), place.right())
    return QPointF(x, min(max(point.y(), place.top()), place.bottom()))


def centre_of(region: Region) -> tuple[int, int]:
    return region.x + region.width // 2, region.y + region.height // 2
