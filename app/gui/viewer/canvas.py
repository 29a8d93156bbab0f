"""Turns the mouse and keys into pan, zoom, probe, loupe and wipe, after offering them to the overlays."""

import math
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QKeyEvent,
    QMouseEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication

from polarlab.app.gui.viewer.cells import Cell
from polarlab.app.gui.viewer.overlay import Overlay, Pointer
from polarlab.app.gui.viewer.tiles import TiledPicture
from polarlab.app.gui.widgets.zoom import ARROWS
from polarlab.app.workflows.live.view import TileRequest
from polarlab.processing.core.region import Region

_GRIP_PX = 6
_WIPE_STEP = 0.05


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


class Canvas(TiledPicture):
    hovered = Signal(int, int, object)
    clicked = Signal(int, int, object)
    """A pixel, and the `Side` of the cell, or None for the keyboard."""
    loupe_moved = Signal(int, int)
    tile_activated = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._drag: _Drag | None = None
        self._has_just_panned = False

    def add_overlay(self, overlay: Overlay) -> None:
        """Those added first are offered the mouse and keys first."""
        overlay.canvas = self
        overlay.changed.connect(lambda: self.update(self._pictures))
        self.overlays.append(overlay)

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

    def _move_wipe(self, share: float) -> None:
        self.wipe = min(max(share, 0), 1)
        self._moved()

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


def _nearest_in(place: QRectF, point: QPointF) -> QPointF:
    x = min(max(point.x(), place.left()), place.right())
    return QPointF(x, min(max(point.y(), place.top()), place.bottom()))


def centre_of(region: Region) -> tuple[int, int]:
    return region.x + region.width // 2, region.y + region.height // 2
