"""How regions and the ruler look on a picture."""

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

from polarlab.app.gui.widgets.viewport import Viewport
from polarlab.app.gui.workspaces.measure.outline import Outline, Tool

_SHADOW = QColor(0, 0, 0, 190)
_TICK_PX = 6
_LABEL_PX = 16


def path_of(outline: Outline, viewport: Viewport, *, is_closed: bool = True) -> QPainterPath:
    points, path = [viewport.point_in_tile(*point) for point in outline.points], QPainterPath()
    if outline.is_box:
        (path.addEllipse if outline.kind is Tool.ELLIPSE else path.addRect)(QRectF(*points).normalized())
    else:
        path.addPolygon(QPolygonF(points))
        if outline.kind is Tool.POLYGON and is_closed:
            path.closeSubpath()
    return path


def paint_outline(
    painter: QPainter, viewport: Viewport, outline: Outline, colour: QColor, label: str, *, is_selected: bool
) -> None:
    path = path_of(outline, viewport)
    if not path.controlPointRect().adjusted(-1, -1, 1, 1).intersects(QRectF(QPointF(), viewport.tile)):
        return
    if outline.kind in (Tool.LINE, Tool.RULER):
        _add_ticks(path, viewport, outline)
    elif outline.kind is Tool.POLYGON and is_selected:
        # Where edges cross, only the tint tells what is measured.
        painter.fillPath(path, QColor(colour.red(), colour.green(), colour.blue(), 28))
    _stroke(painter, path, colour)
    if label:
        top = viewport.point_in_tile(*min(outline.points, key=lambda point: point[::-1]))
        _paint_label(painter, viewport, path.boundingRect().topLeft() if outline.is_box else top, label, colour)
    for index, grip in enumerate(outline.grips if is_selected else ()):
        is_middle = outline.kind is Tool.POLYGON and index >= len(outline.points)
        _paint_grip(painter, viewport.point_in_tile(*grip), colour, is_hollow=is_middle)


def paint_unfinished(painter: QPainter, viewport: Viewport, outline: Outline, colour: QColor) -> None:
    """A polygon whose last point is the pointer."""
    _stroke(painter, path_of(outline, viewport, is_closed=False), colour)
    for point in outline.points[:-1]:
        _paint_grip(painter, viewport.point_in_tile(*point), colour, is_hollow=False)


def _stroke(painter: QPainter, path: QPainterPath, colour: QColor) -> None:
    painter.strokePath(path, QPen(_SHADOW, 3.5))
    painter.strokePath(path, QPen(colour, 1.5))


def _add_ticks(path: QPainterPath, viewport: Viewport, outline: Outline) -> None:
    """Across both ends. A line's are as wide as the band that it measures."""
    ends = [viewport.point_in_tile(*point) for point in outline.points]
    if ends[0] != ends[1]:
        across = QLineF(*ends).normalVector().unitVector()
        reach_px = _TICK_PX if outline.kind is Tool.RULER else outline.width / 2 * viewport.scale
        for end in ends:
            path.moveTo(end - (across.p2() - across.p1()) * reach_px)
            path.lineTo(end + (across.p2() - across.p1()) * reach_px)


def _paint_label(painter: QPainter, viewport: Viewport, above: QPointF, text: str, colour: QColor) -> None:
    width = painter.fontMetrics().horizontalAdvance(text) + 8
    x = max(min(above.x(), viewport.tile.width() - width), 0)
    area = QRectF(x, max(above.y() - _LABEL_PX - 6, 0), width, _LABEL_PX)
    painter.fillRect(area, _SHADOW)
    painter.setPen(colour)
    painter.drawText(area, Qt.AlignmentFlag.AlignCenter, text)


def _paint_grip(painter: QPainter, at: QPointF, colour: QColor, *, is_hollow: bool) -> None:
    painter.setPen(QPen(colour if is_hollow else _SHADOW, 1))
    painter.setBrush(_SHADOW if is_hollow else colour)
    if is_hollow:
        painter.drawEllipse(at, 2.5, 2.5)
    else:
        painter.drawRect(QRectF(at.x() - 3.5, at.y() - 3.5, 7, 7))
