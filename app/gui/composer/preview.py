"""The figure as it will be saved, on which the crop and the inset are dragged."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.painting import draw_marker, draw_notice, outline, snapped
from polarlab.processing.core.region import Region
from polarlab.processing.figures.annotations import Placing
from polarlab.processing.figures.views import FigureSettings

_MARGIN_PX, _MIN_DRAG_PX = 18, 5


@dataclass(frozen=True)
class Drawn:
    settings: FigureSettings
    image: QImage
    placings: Sequence[Placing]
    dpi: float


class Preview(QWidget):
    dragged = Signal(object)
    """A `Region` of the image."""

    def __init__(self) -> None:
        super().__init__()
        self.drawn: Drawn | None = None
        self.notice = ""
        self.movable: Region | None = None
        """A drag that starts inside it moves it."""
        self._scaled = QImage()
        self._start: tuple[Placing, QPointF] | None = None
        self._part: Region | None = None
        self.setMouseTracking(True)
        self.setMinimumSize(240, 200)
        self.setAccessibleName("The figure's preview")

    def show_drawn(self, drawn: Drawn | None, notice: str = "") -> None:
        self.drawn, self.notice, self._scaled = drawn, notice, QImage()
        self.update()

    @property
    def paper(self) -> QRectF:
        room = QSizeF(self.width() - 2 * _MARGIN_PX, self.height() - 2 * _MARGIN_PX)
        size = QSizeF(self.drawn.image.size()).scaled(room, Qt.AspectRatioMode.KeepAspectRatio) if self.drawn else room
        corner = QPointF(self.width() - size.width(), self.height() - size.height()) / 2
        return snapped(QRectF(corner, size), self.devicePixelRatioF())

    def on_screen(self, placing: Placing, region: Region) -> QRectF:
        x, y, width, height = (value * self._scale for value in placing.on_page(region))
        return QRectF(x, y, width, height).translated(self.paper.topLeft())

    @property
    def _scale(self) -> float:
        return self.paper.width() / self.drawn.image.width() if self.drawn else 1

    def _placing_at(self, point: QPointF) -> Placing | None:
        placings = self.drawn.placings if self.drawn else ()
        return next((each for each in placings if self.on_screen(each, each.part).contains(point)), None)

    def _grips(self, placing: Placing, point: QPointF) -> bool:
        return self.movable is not None and self.on_screen(placing, self.movable).contains(point)

    def _in_image(self, placing: Placing, point: QPointF) -> tuple[int, int]:
        point = (point - self.paper.topLeft()) / self._scale
        return placing.in_image(point.x(), point.y())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        placing = self._placing_at(event.position()) if event.button() == Qt.MouseButton.LeftButton else None
        self._start, self._part = (placing, event.position()) if placing else None, None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point, shapes = event.position(), Qt.CursorShape
        if self._start is None:
            placing = self._placing_at(point)
            over_panel = shapes.SizeAllCursor if placing and self._grips(placing, point) else shapes.CrossCursor
            self.setCursor(over_panel if placing else shapes.ArrowCursor)
            return
        placing, start = self._start
        (x0, y0), (x1, y1), whole = self._in_image(placing, start), self._in_image(placing, point), placing.part
        if (moved := self.movable) and self._grips(placing, start):
            x = min(max(moved.x + x1 - x0, whole.x), whole.x + whole.width - moved.width)
            y = min(max(moved.y + y1 - y0, whole.y), whole.y + whole.height - moved.height)
            self._part = moved._replace(x=x, y=y)
        else:
            is_meant = min(abs(point.x() - start.x()), abs(point.y() - start.y())) >= _MIN_DRAG_PX
            self._part = Region(min(x0, x1), min(y0, y1), abs(x1 - x0), abs(y1 - y0)) if is_meant else None
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        part, self._start, self._part = self._part, None, None
        self.update()
        if part and part.area:
            self.dragged.emit(part)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.CANVAS)
            if self.drawn is None:
                draw_notice(painter, self, self.notice)
                return
            paper = self.paper
            if self._scaled.size() != (size := (paper.size() * self.devicePixelRatioF()).toSize()):
                self._scaled = self.drawn.image.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)
            painter.fillRect(paper.adjusted(-8, -8, 8, 8), "white")
            painter.drawImage(paper, self._scaled)
            for placing in self.drawn.placings if self._part else ():
                draw_marker(painter, outline(self.on_screen(placing, self._part or placing.part)), theme.ACCENT)
