"""The picture on which the operator draws, moves and resizes regions."""

from collections import deque
from dataclasses import replace
from itertools import count

from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QPainterPathStroker,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import image_over
from polarlab.app.gui.widgets.painting import draw_focus, draw_marker, draw_notice, snapped
from polarlab.app.gui.widgets.zoom import ARROWS, ZoomablePicture
from polarlab.app.workflows.measuring.live import Roi, ShapeKind
from polarlab.app.workflows.measuring.pictures import MeasurePicture

MAX_ROIS = 16
MAX_NAME_LENGTH = 40
NO_REGIONS = "Drag on the picture to draw a region first."
_COLOURS = ("#ffd24a", "#5cd6ff", "#ff8ad8", "#8cf07a", "#ff9a4d", "#b9a2ff", "#ffffff", "#4fe0c0")
_GRIP_PX = 7
_MIN_SIDE_PX = 4
_KEY_STEP_PX = 4
_UNDO_STEPS = 100
# Each picture is made between two measurements, so a larger one would slow the log.
_MAX_PICTURE_PX = 1024
_SHADOW = QColor(0, 0, 0, 190)


def colour_of(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


class MeasureCanvas(ZoomablePicture):
    edited = Signal()
    """The regions changed, and no drag is under way."""
    chosen = Signal()

    def __init__(self) -> None:
        super().__init__("Picture with regions")
        self.rois: list[Roi] = []
        self.selected: int | None = None
        self.tool = ShapeKind.RECTANGLE
        self.picture: MeasurePicture | None = None
        self.is_locked = False
        self._earlier: deque[tuple[list[Roi], int | None]] = deque(maxlen=_UNDO_STEPS)
        self._before_drag: list[Roi] = []
        self._drag: tuple[Roi, QPointF, tuple[str, str] | None] | None = None
        self._panned_from: QPointF | None = None
        self.setMinimumSize(200, 150)

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    @property
    def settled_rois(self) -> list[Roi]:
        """Without the drag that is under way."""
        return self._before_drag if self._drag else self.rois

    @property
    def picture_side_px(self) -> int:
        """The longer side, in the screen's own pixels, of a picture that is sharp here."""
        size = self.viewport.to_tile(self.viewport.visible_region()).size() * self.devicePixelRatioF()
        return min(max(round(size.width()), round(size.height()), 1), _MAX_PICTURE_PX)

    def show_picture(self, picture: MeasurePicture | None, notice: str) -> None:
        """The notice stands in for a missing picture."""
        self.picture, self.notice = picture, "" if picture else notice
        if picture and QSizeF(*picture.frame_size) != self.viewport.frame:
            self.viewport.frame = QSizeF(*picture.frame_size)
            self.zoom_to_fit()
        self.update()

    def select(self, index: int | None) -> None:
        self.selected = index
        self.update()
        self.chosen.emit()

    def change(self, rois: list[Roi], selected: int | None) -> bool:
        """One step that can be undone. It is refused during a drag, and while the regions are locked."""
        if self._drag or self.is_locked:
            return False
        self._earlier.append((self.rois, self.selected))
        self._put(rois, selected)
        return True

    def start_with(self, rois: list[Roi]) -> None:
        """Those of another source or crop. No drag or undo reaches across."""
        self._earlier.clear()
        self._drag, self.rois = None, rois
        self.select(None)

    def undo(self) -> None:
        if self._earlier and not (self._drag or self.is_locked):
            self._put(*self._earlier.pop())

    def add_in_the_middle(self) -> None:
        x, y, width, height = self.viewport.visible_region()
        reach = max(min(width, height) // 10, _MIN_SIDE_PX)
        x, y, rise = x + width // 2, y + height // 2, 0 if self.tool is ShapeKind.LINE else reach
        roi = Roi(self.tool, self._new_name(), x - reach, y - rise, x + reach, y + rise)
        if self._is_usable(roi) and self.change([*self.rois, roi], len(self.rois)):
            self.setFocus()

    def on_screen(self, x: float, y: float) -> QPointF:
        return self.viewport.point_in_tile(x, y)

    def _put(self, rois: list[Roi], selected: int | None) -> None:
        self.rois = rois
        self.select(selected)
        self.edited.emit()

    def _new_name(self) -> str:
        names = (f"{'Line' if self.tool is ShapeKind.LINE else 'Region'} {number}" for number in count(1))
        return next(name for name in names if all(name != roi.name for roi in self.rois))

    def _in_frame(self, point: QPointF) -> QPointF:
        at, frame = self.viewport.to_frame(point), self.viewport.frame
        return QPointF(min(max(round(at.x()), 0), frame.width()), min(max(round(at.y()), 0), frame.height()))

    def _shifted(self, roi: Roi, dx: int, dy: int) -> Roi:
        """As far as the frame allows."""
        frame = self.viewport.frame.toSize()
        dx = max(min(dx, frame.width() - max(roi.x0, roi.x1)), -min(roi.x0, roi.x1))
        dy = max(min(dy, frame.height() - max(roi.y0, roi.y1)), -min(roi.y0, roi.y1))
        return replace(roi, x0=roi.x0 + dx, x1=roi.x1 + dx, y0=roi.y0 + dy, y1=roi.y1 + dy)

    def _is_usable(self, roi: Roi) -> bool:
        sides = abs(roi.x1 - roi.x0), abs(roi.y1 - roi.y0)
        is_inside = min(roi.x0, roi.x1, roi.y0, roi.y1) >= 0
        return is_inside and (max(sides) if roi.kind is ShapeKind.LINE else min(sides)) >= _MIN_SIDE_PX

    def _path(self, roi: Roi) -> QPainterPath:
        start, end = self.on_screen(roi.x0, roi.y0), self.on_screen(roi.x1, roi.y1)
        path = QPainterPath(start)
        if roi.kind is ShapeKind.LINE:
            path.lineTo(end)
        else:
            (path.addEllipse if roi.kind is ShapeKind.ELLIPSE else path.addRect)(QRectF(start, end).normalized())
        return path

    def _grips(self, roi: Roi) -> dict[tuple[str, str], QPointF]:
        """Each grip, by the two fields that it moves."""
        pairs = [("x0", "y0"), ("x1", "y1"), *([] if roi.kind is ShapeKind.LINE else [("x0", "y1"), ("x1", "y0")])]
        return {(x, y): self.on_screen(getattr(roi, x), getattr(roi, y)) for x, y in pairs}

    def _hit(self, point: QPointF) -> tuple[int | None, tuple[str, str] | None]:
        if self.selected is not None:
            for fields, grip in self._grips(self.rois[self.selected]).items():
                if QLineF(grip, point).length() <= _GRIP_PX:
                    return self.selected, fields
        stroker = QPainterPathStroker(QPen(_SHADOW, _GRIP_PX * 1.5))
        paths = list(enumerate(map(self._path, self.rois)))[::-1]
        # Outlines come first, so that a region under another can be reached.
        hits = [index for index, path in paths if stroker.createStroke(path).contains(point)]
        if self.tool is not ShapeKind.LINE:
            hits += [index for index, path in paths if path.contains(point)]
        return (hits[0] if hits else None), None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.picture is None or self._drag:
            return
        if event.button() != Qt.MouseButton.LeftButton:
            self._panned_from = event.position()
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            return
        (index, grip), at = self._hit(event.position()), self._in_frame(event.position())
        self._before_drag, self.rois = self.rois, list(self.rois)
        if index is None and not self.is_locked and len(self.rois) < MAX_ROIS:
            x, y = int(at.x()), int(at.y())
            self.rois.append(Roi(self.tool, self._new_name(), x, y, x, y))
            index, grip = len(self.rois) - 1, ("x1", "y1")
        if index is not None and not self.is_locked:
            self._drag = self.rois[index], at, grip
        self.select(index)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._panned_from is not None:
            self.viewport.pan(event.position() - self._panned_from)
            self._panned_from = event.position()
            self._moved()
            return
        if self._drag is None or self.selected is None:
            index, grip = self._hit(event.position())
            shapes = Qt.CursorShape
            moving = shapes.SizeFDiagCursor if grip else shapes.SizeAllCursor
            self.setCursor(shapes.ArrowCursor if self.is_locked else shapes.CrossCursor if index is None else moving)
            return
        (roi, start, grip), at = self._drag, self._in_frame(event.position())
        if grip:
            ends = {name: getattr(roi, name) for name in ("x0", "y0", "x1", "y1")}
            ends.update({grip[0]: int(at.x()), grip[1]: int(at.y())})
            roi = replace(roi, **ends)
        else:
            roi = self._shifted(roi, int(at.x() - start.x()), int(at.y() - start.y()))
        self.rois[self.selected] = roi
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._panned_from = None
        if self._drag is None or (index := self.selected) is None or event.button() != Qt.MouseButton.LeftButton:
            return
        drawn, self.rois, self._drag = self.rois, self._before_drag, None
        self.selected = index if index < len(self.rois) else None
        if drawn == self.rois or not (self._is_usable(drawn[index]) and self.change(drawn, index)):
            self.select(self.selected)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.picture:
            self.zoom(event.angleDelta().y() / 120, event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (arrow := ARROWS.get(event.key())) is None or (index := self.selected) is None:
            super().keyPressEvent(event)
            return
        is_fine = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        dx, dy = (each * (1 if is_fine else max(round(_KEY_STEP_PX / self.viewport.scale), 1)) for each in arrow)
        roi = self.rois[index]
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            end = self._in_frame(self.on_screen(roi.x1 + dx, roi.y1 + dy))
            roi = replace(roi, x1=int(end.x()), y1=int(end.y()))
        else:
            roi = self._shifted(roi, dx, dy)
        if roi != self.rois[index] and self._is_usable(roi):
            self.change([*self.rois[:index], roi, *self.rois[index + 1 :]], index)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.viewport.tile = QSizeF(self.size())
        self.view_changed.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            if (picture := self.picture) is None:
                draw_notice(painter, self, self.notice)
                draw_focus(painter, self)
                return
            # Close up, the sensor's pixels show as squares, so that an edge can be put between two.
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.magnification < 1)
            area = snapped(self.viewport.to_tile(picture.region), self.devicePixelRatioF())
            painter.drawImage(area, image_over(picture.panel.pixels))
            draw_focus(painter, self)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            strokes = [QLineF(self.on_screen(*ends[:2]), self.on_screen(*ends[2:])) for ends in picture.strokes]
            if strokes:
                draw_marker(painter, strokes, "#ffffff")
            painter.setFont(theme.font(11))
            for index, roi in enumerate(self.rois):
                self._paint_roi(painter, roi, QColor(colour_of(index)), index == self.selected)

    def _paint_roi(self, painter: QPainter, roi: Roi, colour: QColor, is_selected: bool) -> None:
        path = self._path(roi)
        if not path.controlPointRect().adjusted(-1, -1, 1, 1).intersects(QRectF(self.rect())):
            return
        painter.strokePath(path, QPen(_SHADOW, 3.5))
        painter.strokePath(path, QPen(colour, 1.5))
        corner = self.on_screen(roi.x0, roi.y0) if roi.kind is ShapeKind.LINE else path.boundingRect().topLeft()
        label = QRectF(
            max(corner.x(), 0), max(corner.y() - 20, 0), painter.fontMetrics().horizontalAdvance(roi.name) + 8, 15
        )
        painter.fillRect(label, _SHADOW)
        painter.setPen(colour)
        painter.drawText(label, Qt.AlignmentFlag.AlignCenter, roi.name)
        for grip in self._grips(roi).values() if is_selected else ():
            painter.fillRect(QRectF(grip.x() - 3, grip.y() - 3, 6, 6), colour)
