"""The optical path, drawn from the scene at the top to the decoder, with words beside each element."""

import re

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QToolTip, QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, plain_tip
from polarlab.app.workflows.meta.live_path import Beam, Element, OpticalPath, Part

_WIDTH_PX = 244
_AXIS_PX, _REACH_PX, _BEAM_PX = 48, 40, 13
_TEXT_LEFT_PX = 98
_TOP_PX, _MAX_PITCH_PX = 16, 96
_PILLARS_PX = (5, 8, 3, 7, 4, 9, 6)
_SPACE_IN_QUANTITY = re.compile(r" (?=(px|[nµm]m)\b|×)|(?<=×) ")
_GREEN_UM = (0.495, 0.585)


class PathDiagram(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.path: OpticalPath | None = None
        self.setFixedWidth(_WIDTH_PX)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName("Optical path")
        explain(self, "The optical path, not to scale. Point at an element to learn what it does.")

    def show_path(self, path: OpticalPath | None) -> None:
        if path != self.path:
            self.path = path
            self.setAccessibleDescription(" ".join(f"{each.title}: {each.facts}." for each in self._levels()))
            self.update()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            above = [each for each, y in self._levels().items() if y - _TOP_PX <= event.y()]
            if above:
                QToolTip.showText(event.globalPos(), plain_tip(above[-1].purpose), self)
                return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            if self.path is None:
                return
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            levels = self._levels()
            bends = [y for each, y in levels.items() if each.part not in (Part.FILTER, Part.DECODER)]
            _paint_light(painter, self.path.beams, bends)
            for element, y in levels.items():
                _paint_part(painter, element.part, y, self._pitch_px)
                room = QRectF(_TEXT_LEFT_PX, y - 8, _WIDTH_PX - _TEXT_LEFT_PX - 2, self._pitch_px - 2)
                _paint_words(painter, element, room)

    @property
    def _pitch_px(self) -> float:
        return min((self.height() - _TOP_PX) / len(self.path.elements), _MAX_PITCH_PX) if self.path else 0

    def _levels(self) -> dict[Element, float]:
        elements = self.path.elements if self.path else ()
        return {each: _TOP_PX + round(index * self._pitch_px) for index, each in enumerate(elements)}


def _paint_light(painter: QPainter, beams: tuple[Beam, ...], levels: list[float]) -> None:
    """The light of the scene's middle point. A beam that the mask tilts is focused off the axis."""
    scene, first_lens, mask, second_lens, sensor = levels

    def band(colour: str, alpha: int, *cuts: tuple[float, float, float]) -> None:
        left, right = ([QPointF(_AXIS_PX + x + side * half, y) for y, x, half in cuts] for side in (-1, 1))
        fill = QColor(colour)
        fill.setAlpha(alpha)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(fill)
        painter.drawPolygon(QPolygonF(left + right[::-1]))

    colours = [_colour_of(beam.wavelength_um) for beam in beams]
    entering = colours[0] if len(set(colours)) == 1 else theme.TEXT
    band(entering, 70, (scene, 0, 0), (first_lens, 0, _BEAM_PX), (mask, 0, _BEAM_PX))
    for beam, colour in zip(beams, colours, strict=True):
        x, blur = beam.offset * (_REACH_PX - _BEAM_PX / 2), beam.blur * _BEAM_PX
        band(colour, 70, (mask, 0, _BEAM_PX), (second_lens, x, _BEAM_PX), (sensor, x, blur))


def _paint_part(painter: QPainter, part: Part, y: float, pitch_px: float) -> None:
    left, right = _AXIS_PX - _REACH_PX, _AXIS_PX + _REACH_PX
    pen, glass = QPen(QColor(theme.TEXT), 1.2), QColor(theme.SELECTED)
    painter.setPen(pen)
    painter.setBrush(glass)
    match part:
        case Part.SCENE | Part.STOP:
            painter.drawLine(QLineF(_AXIS_PX - 12, y, _AXIS_PX + 12, y))
            if part is Part.STOP:
                for x in (left, _AXIS_PX + 12):
                    painter.fillRect(QRectF(x, y - 2, _REACH_PX - 12, 5), QColor(theme.DISABLED))
        case Part.FILTER:
            painter.drawRect(QRectF(_AXIS_PX - 24, y - 2, 48, 4))
        case Part.LENS:
            painter.drawEllipse(QPointF(_AXIS_PX, y), _REACH_PX + 4, 5)
        case Part.METALENS | Part.MASK:
            reach = _REACH_PX if part is Part.METALENS else 22
            painter.drawRect(QRectF(_AXIS_PX - reach, y - 3, 2 * reach, 3))
            for index, x in enumerate(range(_AXIS_PX - reach + 1, _AXIS_PX + reach - 2, 5)):
                width_px = _PILLARS_PX[index % len(_PILLARS_PX)] / 2.5
                painter.fillRect(QRectF(x, y, width_px, 7), QColor(theme.WARNING))
        case Part.OPENING:
            for x in (left, _AXIS_PX + _BEAM_PX + 3):
                painter.fillRect(QRectF(x, y - 2, _REACH_PX - _BEAM_PX - 3, 4), QColor(theme.DISABLED))
        case Part.SENSOR:
            painter.setBrush(QColor(theme.CONTROL))
            for x in range(left, right, 8):
                painter.drawRect(QRectF(x, y, 8, 6))
        case Part.DECODER:
            tip = QPointF(_AXIS_PX, y - 10)
            painter.setPen(QPen(QColor(theme.MUTED), 1.2))
            painter.drawLines([QLineF(tip, tip + QPointF(*to)) for to in ((0, 20 - pitch_px), (-4, -6), (4, -6))])
            painter.setBrush(QColor(theme.CONTROL))
            painter.drawRoundedRect(box := QRectF(left + 6, y - 8, 2 * _REACH_PX - 12, 22), 4, 4)
            painter.setPen(pen)
            painter.setFont(theme.font(11))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, "S0 to S3")


def _paint_words(painter: QPainter, element: Element, room: QRectF) -> None:
    painter.setPen(QColor(theme.TEXT))
    painter.setFont(theme.font(11, bold=True))
    painter.drawText(room, Qt.AlignmentFlag.AlignTop, element.title)
    painter.setPen(QColor(theme.MUTED))
    painter.setFont(theme.font(11))
    facts = _SPACE_IN_QUANTITY.sub("\N{NO-BREAK SPACE}", element.facts)
    painter.drawText(room.adjusted(0, 15, 0, 0), Qt.AlignmentFlag.AlignTop | Qt.TextFlag.TextWordWrap, facts)


def _colour_of(wavelength_um: float) -> str:
    return theme.CHANNEL_COLOURS["BGR"[sum(wavelength_um > edge for edge in _GREEN_UM)]]
