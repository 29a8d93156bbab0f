"""The picture on which the operator draws, moves and resizes regions."""

from dataclasses import replace
from itertools import count

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPainterPath, QPainterPathStroker, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from polarlab.app.gui import theme
from polarlab.app.gui.live.painting import draw_marker, draw_notice
from polarlab.app.gui.widgets import image_over
from polarlab.app.workflows.measuring.live import Figure, Kind, Picture

MAX_FIGURES = 16
_COLOURS = ("#ffd24a", "#5cd6ff", "#ff8ad8", "#8cf07a", "#ff9a4d", "#b9a2ff", "#ffffff", "#4fe0c0")
_GRIP_PX = 7
_SHADOW = QColor(0, 0, 0, 190)


def colour_of(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


class MeasureCanvas(QWidget):
    edited = Signal()
    """The figures changed, and no drag is under way."""
    chosen = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.figures: list[Figure] = []
        self.selected: int | None = None
        self.tool = Kind.RECTANGLE
        self.picture: Picture | None = None
        self.notice = ""
        self.is_locked = False
        self._drag: tuple[Figure, QPointF, tuple[str, str] | None] | None = None
        self._is_new = False
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setMinimumSize(200, 150)

    def show_picture(self, picture: Picture | None, notice: str = "") -> None:
        self.picture, self.notice = picture, notice
        self.update()

    def select(self, index: int | None) -> None:
        self.selected = index
        self.update()
        self.chosen.emit()

    def delete_selected(self) -> None:
        if self.selected is not None and self._drag is None and not self.is_locked:
            del self.figures[self.selected]
            self.select(len(self.figures) - 1 if self.figures else None)
            self.edited.emit()

    def on_screen(self, x: float, y: float) -> QPointF:
        origin, scale = self._placement()
        return origin + QPointF(x, y) * scale

    def _placement(self) -> tuple[QPointF, float]:
        width, height = self.picture.frame_size if self.picture else (1, 1)
        scale = min(self.width() / width, self.height() / height)
        return QPointF(self.width() - width * scale, self.height() - height * scale) / 2, scale

    def _in_frame(self, point: QPointF) -> QPointF:
        origin, scale = self._placement()
        width, height = self.picture.frame_size if self.picture else (1, 1)
        at = (point - origin) / scale
        return QPointF(min(max(round(at.x()), 0), width), min(max(round(at.y()), 0), height))

    def _path(self, figure: Figure) -> QPainterPath:
        start, end = self.on_screen(figure.x0, figure.y0), self.on_screen(figure.x1, figure.y1)
        path = QPainterPath(start)
        if figure.kind is Kind.LINE:
            path.lineTo(end)
        else:
            (path.addEllipse if figure.kind is Kind.ELLIPSE else path.addRect)(QRectF(start, end).normalized())
        return path

    def _grips(self, figure: Figure) -> dict[tuple[str, str], QPointF]:
        """Each grip, by the two fields that it moves."""
        pairs = [("x0", "y0"), ("x1", "y1"), *([] if figure.kind is Kind.LINE else [("x0", "y1"), ("x1", "y0")])]
        return {(x, y): self.on_screen(getattr(figure, x), getattr(figure, y)) for x, y in pairs}

    def _hit(self, point: QPointF) -> tuple[int | None, tuple[str, str] | None]:
        if self.selected is not None:
            for fields, grip in self._grips(self.figures[self.selected]).items():
                if QLineF(grip, point).length() <= _GRIP_PX:
                    return self.selected, fields
        stroker = QPainterPathStroker(QPen(_SHADOW, _GRIP_PX * 1.5))
        paths = list(enumerate(map(self._path, self.figures)))[::-1]
        # Outlines come first, so that a region under another can be reached.
        hits = [index for index, path in paths if stroker.createStroke(path).contains(point)]
        if self.tool is not Kind.LINE:
            hits += [index for index, path in paths if path.contains(point)]
        return (hits[0] if hits else None), None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or self.picture is None:
            return
        (index, grip), at = self._hit(event.position()), self._in_frame(event.position())
        self._is_new = index is None and not self.is_locked and len(self.figures) < MAX_FIGURES
        if self._is_new:
            names = (f"{'Line' if self.tool is Kind.LINE else 'Region'} {number}" for number in count(1))
            name = next(name for name in names if all(name != figure.name for figure in self.figures))
            x, y = int(at.x()), int(at.y())
            self.figures.append(Figure(self.tool, name, x, y, x, y))
            index, grip = len(self.figures) - 1, ("x1", "y1")
        if index is not None and not self.is_locked:
            self._drag = self.figures[index], at, grip
        self.select(index)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag is None or self.selected is None or self.picture is None:
            index, grip = self._hit(event.position())
            shapes = Qt.CursorShape
            moving = shapes.SizeFDiagCursor if grip else shapes.SizeAllCursor
            self.setCursor(shapes.ArrowCursor if self.is_locked else shapes.CrossCursor if index is None else moving)
            return
        (figure, start, grip), at = self._drag, self._in_frame(event.position())
        if grip:
            ends = {name: getattr(figure, name) for name in ("x0", "y0", "x1", "y1")}
            ends.update({grip[0]: int(at.x()), grip[1]: int(at.y())})
            figure = replace(figure, **ends)
        else:
            width, height = self.picture.frame_size
            dx = min(max(int(at.x() - start.x()), -min(figure.x0, figure.x1)), width - max(figure.x0, figure.x1))
            dy = min(max(int(at.y() - start.y()), -min(figure.y0, figure.y1)), height - max(figure.y0, figure.y1))
            figure = replace(figure, x0=figure.x0 + dx, x1=figure.x1 + dx, y0=figure.y0 + dy, y1=figure.y1 + dy)
        self.figures[self.selected] = figure
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag is None or self.selected is None:
            return
        before, figure, self._drag = self._drag[0], self.figures[self.selected], None
        sides = abs(figure.x1 - figure.x0), abs(figure.y1 - figure.y0)
        if (max(sides) if figure.kind is Kind.LINE else min(sides)) < 4:
            if self._is_new:
                del self.figures[self.selected]
                self.select(None)
            else:
                self.figures[self.selected] = before
        elif figure != before:
            self.edited.emit()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            if (picture := self.picture) is None:
                draw_notice(painter, QRectF(self.rect()), self.notice)
                return
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            area = QRectF(self.on_screen(0, 0), self.on_screen(*picture.frame_size))
            painter.drawImage(area, image_over(picture.pixels))
            strokes = [QLineF(self.on_screen(*ends[:2]), self.on_screen(*ends[2:])) for ends in picture.strokes]
            if strokes:
                draw_marker(painter, strokes, "#ffffff")
            painter.setFont(theme.font(11))
            for index, figure in enumerate(self.figures):
                self._paint_figure(painter, figure, QColor(colour_of(index)), index == self.selected)

    def _paint_figure(self, painter: QPainter, figure: Figure, colour: QColor, is_selected: bool) -> None:
        path = self._path(figure)
        painter.strokePath(path, QPen(_SHADOW, 3.5))
        painter.strokePath(path, QPen(colour, 1.5))
        corner = self.on_screen(figure.x0, figure.y0) if figure.kind is Kind.LINE else path.boundingRect().topLeft()
        label = QRectF(
            corner.x(), max(corner.y() - 20, 0), painter.fontMetrics().horizontalAdvance(figure.name) + 8, 15
        )
        painter.fillRect(label, _SHADOW)
        painter.setPen(colour)
        painter.drawText(label, Qt.AlignmentFlag.AlignCenter, figure.name)
        for grip in self._grips(figure).values() if is_selected else ():
            painter.fillRect(QRectF(grip.x() - 3, grip.y() - 3, 6, 6), colour)
