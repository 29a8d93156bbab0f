"""The strip under or beside the views that says how to read their colours."""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from polarlab.app.gui.viewer.tiles import TiledPicture
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, image_over
from polarlab.processing.core.arrays import Bytes
from polarlab.processing.display import Legend, MarkColours
from polarlab.processing.render.colour_maps import colour_bar, half_wheel
from polarlab.processing.render.marks import mark_swatch

_HEIGHT_PX, _COLUMN_PX = 52, 176
_BAR_WIDTHS_PX = (110, 220)
_WHEEL_PX = 166
_SPACING_PX = 22
_RADIUS_PX = 27
_SWATCH_PX, _KEY_ROW_PX, _KEY_ROWS = 11, 14, 3
_BESIDE_GAIN = 1.04
"""The legends leave their usual place only for pictures that are this much larger."""
_OVERSAMPLING = 2
"""Keeps the colours sharp on a dense screen."""
_Align = Qt.AlignmentFlag

Key = dict[str, list[Bytes]]
"""For each mark, how it looks on each of the scales."""


class LegendStrip(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.legends: list[Legend] = []
        self.setMinimumHeight(_HEIGHT_PX)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        explain(
            self,
            "Intensities are linear, with the sensor's white at 1. AoP is in degrees, counter-clockwise from image "
            "right. Clipped pixels have a saturated raw sample nearby. Dark ones have too little light to trust, or "
            "samples cut off at zero. Faulty ones are at a hot or dead pixel, or read a DoLP over 1.",
        )

    def show_legends(self, legends: Iterable[Legend]) -> None:
        """Equal legends are shown once."""
        if (distinct := list(dict.fromkeys(legends))) != self.legends:
            self.legends = distinct
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            if self.legends:
                painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
                painter.setFont(theme.font(11))
                (self._paint_column if self.height() > self.width() else self._paint_row)(painter, self._key())

    def _key(self) -> Key:
        swatches: dict[str, dict[object, Bytes]] = {}
        for legend in self.legends:
            for name, rgb in legend.key.items():
                swatches.setdefault(name, {}).setdefault(rgb, _swatch(legend, name))
        return {name: list(each.values()) for name, each in swatches.items()}

    def _paint_row(self, painter: QPainter, key: Key) -> None:
        wheels = sum(legend.is_wheel for legend in self.legends)
        bars, key_px = len(self.legends) - wheels, _key_column_px(painter, key) * math.ceil(len(key) / _KEY_ROWS)
        fixed_px = wheels * _WHEEL_PX + key_px + _SPACING_PX * (len(self.legends) + 1)
        bar_px = min(max((self.width() - fixed_px) // max(bars, 1), _BAR_WIDTHS_PX[0]), _BAR_WIDTHS_PX[1])
        whole_px = fixed_px + bars * bar_px
        shrink = min(self.width() / whole_px, 1)
        painter.scale(shrink, shrink)
        left = (round(self.width() / shrink) - whole_px) // 2 + _SPACING_PX
        for legend in self.legends:
            width = _WHEEL_PX if legend.is_wheel else bar_px
            _paint_legend(painter, QRectF(left, 4, width, _HEIGHT_PX), legend)
            left += width + _SPACING_PX
        _paint_key(painter, QPointF(left, 4), key, _KEY_ROWS)

    def _paint_column(self, painter: QPainter, key: Key) -> None:
        pitch = _HEIGHT_PX + 12
        whole_px = pitch * len(self.legends) + _KEY_ROW_PX * len(key)
        shrink = min(self.height() / whole_px, 1)
        painter.scale(shrink, shrink)
        top = (round(self.height() / shrink) - whole_px) // 2
        for index, legend in enumerate(self.legends):
            _paint_legend(painter, QRectF(4, top + index * pitch, _COLUMN_PX - 16, _HEIGHT_PX), legend)
        _paint_key(painter, QPointF(4, top + pitch * len(self.legends)), key, len(key))


class LegendedCanvas(QWidget):
    """The legends lie under the canvas or beside it, whichever leaves the pictures larger."""

    def __init__(self, canvas: TiledPicture, legends: LegendStrip) -> None:
        super().__init__()
        self._canvas, self._legends = canvas, legends
        canvas.setParent(self)
        legends.setParent(self)
        self.setMinimumSize(320, 160 + _HEIGHT_PX)

    def share_room(self) -> None:
        width, height = self.width(), self.height()
        above, beside = QSize(width, height - _HEIGHT_PX), QSize(width - _COLUMN_PX, height)
        if self._canvas.scale_in(beside) > _BESIDE_GAIN * self._canvas.scale_in(above):
            self._legends.setGeometry(QRect(beside.width(), 0, _COLUMN_PX, height))
            self._canvas.resize(beside)
        else:
            self._legends.setGeometry(QRect(0, above.height(), width, _HEIGHT_PX))
            self._canvas.resize(above)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.share_room()


@lru_cache(maxsize=64)
def _swatch(legend: Legend, name: str) -> Bytes:
    if legend.key.keys() == set(MarkColours._fields):
        return mark_swatch(legend, name, _SWATCH_PX)
    return np.full((_SWATCH_PX, _SWATCH_PX, 3), legend.key[name], np.uint8)


def _paint_legend(painter: QPainter, area: QRectF, legend: Legend) -> None:
    (_paint_wheel if legend.is_wheel else _paint_bar)(painter, area, legend)


def _paint_bar(painter: QPainter, area: QRectF, legend: Legend) -> None:
    _text(painter, area, _Align.AlignLeft, legend.title, theme.TEXT)
    _text(painter, area, _Align.AlignRight, legend.note)
    bar = colour_bar(legend, _OVERSAMPLING * _BAR_WIDTHS_PX[1])
    painter.drawImage(QRectF(area.x(), area.y() + 17, area.width(), 9), image_over(bar))
    for align, fraction in ((_Align.AlignLeft, 0), (_Align.AlignHCenter, 0.5), (_Align.AlignRight, 1)):
        _text(painter, area.adjusted(0, 28, 0, 0), align, legend.label_at(fraction))


def _paint_wheel(painter: QPainter, area: QRectF, legend: Legend) -> None:
    centre, ground = QPointF(area.x() + _RADIUS_PX + 28, area.y() + 41), QColor(theme.CANVAS)
    wheel = half_wheel(legend, _OVERSAMPLING * _RADIUS_PX, (ground.red(), ground.green(), ground.blue()))
    place = QRectF(centre.x() - _RADIUS_PX, centre.y() - _RADIUS_PX, 2 * _RADIUS_PX, _RADIUS_PX)
    painter.drawImage(place, image_over(wheel))
    level = QRectF(area.x(), centre.y() - 13, 26, 16)
    _text(painter, level, _Align.AlignRight, "180°")
    _text(painter, level.translated(place.right() + 3 - level.x(), 0), _Align.AlignLeft, "0°")
    _text(painter, QRectF(place.x() + 2, area.y(), place.width(), 16), _Align.AlignHCenter, "90°")
    beside = QRectF(place.right() + 3, area.y() - 1, area.right() - place.right() + 14, area.height())
    _text(painter, beside, _Align.AlignLeft, legend.title, theme.TEXT)
    note = f"rim: DoLP {legend.rim_dolp:g}" if legend.rim_dolp else legend.note
    _text(painter, beside.adjusted(0, 13, 0, 0), _Align.AlignLeft, note)


def _key_column_px(painter: QPainter, key: Key) -> int:
    swatches_px = max(map(len, key.values()), default=0) * (_SWATCH_PX + 2)
    return swatches_px + max((painter.fontMetrics().horizontalAdvance(name) + 12 for name in key), default=0)


def _paint_key(painter: QPainter, corner: QPointF, key: Key, rows: int) -> None:
    column_px, swatches_px = _key_column_px(painter, key), max(map(len, key.values()), default=0) * (_SWATCH_PX + 2)
    for index, (name, swatches) in enumerate(key.items()):
        x, y = corner.x() + index // rows * column_px, corner.y() + index % rows * _KEY_ROW_PX
        for place, swatch in enumerate(swatches):
            painter.drawImage(QPointF(x + place * (_SWATCH_PX + 2), y + 1), image_over(swatch))
        _text(painter, QRectF(x + swatches_px + 3, y, column_px, 16), _Align.AlignLeft, name)


def _text(painter: QPainter, area: QRectF, align: Qt.AlignmentFlag, text: str, colour: str = theme.MUTED) -> None:
    painter.setPen(QColor(colour))
    painter.drawText(area, align | _Align.AlignTop | Qt.TextFlag.TextDontClip, text)
