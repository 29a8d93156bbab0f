"""Drawing that the pictures of every workspace share."""

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.keyboard import USES_TAB

_SHADOW = QColor(0, 0, 0, 170)
_MAX_NOTICE_WIDTH_PX = 560


def snapped(rectangle: QRectF, device_pixel_ratio: float) -> QRectF:
    """On whole screen pixels, so that a picture of the same size is copied rather than resampled."""
    x, y, width, height = (
        round(value * device_pixel_ratio) / device_pixel_ratio
        for value in (rectangle.x(), rectangle.y(), rectangle.width(), rectangle.height())
    )
    return QRectF(x, y, width, height)


def outline(rectangle: QRectF) -> list[QLineF]:
    corners = [rectangle.topLeft(), rectangle.topRight(), rectangle.bottomRight(), rectangle.bottomLeft()]
    return [QLineF(corners[index - 1], corner) for index, corner in enumerate(corners)]


def crosshair(pixel: QRectF) -> list[QLineF]:
    """Four arms that leave the pixel itself uncovered."""
    gap = pixel.width() / 2 + 2
    return [
        QLineF(pixel.center() + arm * gap, pixel.center() + arm * (gap + 4))
        for arm in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1))
    ]


def draw_marker(painter: QPainter, lines: list[QLineF], colour: str) -> None:
    """A dark edge keeps the lines visible on any picture."""
    for pen in (QPen(_SHADOW, 3), QPen(QColor(colour), 1)):
        painter.setPen(pen)
        painter.drawLines(lines)


def draw_focus(painter: QPainter, picture: QWidget) -> None:
    """Only for those who use Tab: for the others a picture nearly always has the focus."""
    if picture.hasFocus() and picture.window().property(USES_TAB):
        painter.setPen(QColor(theme.ACCENT))
        painter.drawRect(picture.rect().adjusted(0, 0, -1, -1))


def draw_notice(painter: QPainter, widget: QWidget, text: str) -> None:
    """In the middle, in lines that are short enough to read."""
    margin_px = max((widget.width() - _MAX_NOTICE_WIDTH_PX) // 2, 12)
    area = widget.rect().adjusted(margin_px, 0, -margin_px, 0)
    painter.setPen(QColor(theme.MUTED))
    painter.drawText(area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, text)
