"""A sheet of pictures with its legends."""

import math

from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from polarlab.app.gui import theme
from polarlab.app.gui.capture.pictures import Picture, Sheet
from polarlab.app.gui.live.legends import LegendStrip
from polarlab.app.gui.live.painting import draw_notice
from polarlab.app.gui.widgets import explain, image_over

_GAP_PX = 4
_MOST_COLUMNS = 8


class Gallery(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.legends = LegendStrip()
        """To be placed under the gallery."""
        self.sheet: Sheet | None = None
        self.notice = ""
        self._enlarged: str | None = None
        self.setMinimumSize(240, 160)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        explain(self, "Click a picture to enlarge it, and again to go back.")

    def show_sheet(self, sheet: Sheet | None, notice: str = "") -> None:
        if sheet is not self.sheet or notice != self.notice:
            self.sheet, self.notice = sheet, notice
            if not any(picture.title == self._enlarged for picture in self.pictures):
                self._enlarged = None
            self.legends.legends = sheet.legends if sheet else {}
            self.legends.update()
            self.update()

    @property
    def pictures(self) -> list[Picture]:
        return [picture for row in self.sheet.rows for picture in row] if self.sheet else []

    def places(self) -> dict[Picture, QRectF]:
        if self.sheet is None:
            return {}
        rows, pictures = self.sheet.rows, self.pictures
        if self._enlarged:
            rows = (tuple(picture for picture in pictures if picture.title == self._enlarged)[:1],)
        elif max(map(len, rows)) > _MOST_COLUMNS:
            count = math.ceil(math.sqrt(len(pictures)))
            rows = tuple(tuple(pictures[start : start + count]) for start in range(0, len(pictures), count))
        columns, (height, width) = max(map(len, rows)), pictures[0].pixels.shape[:2]
        room = QSizeF((self.width() - _GAP_PX) / columns - _GAP_PX, (self.height() - _GAP_PX) / len(rows) - _GAP_PX)
        size = QSizeF(width, height).scaled(room, Qt.AspectRatioMode.KeepAspectRatio).toSize()
        across, down = size.width() + _GAP_PX, size.height() + _GAP_PX
        left, top = (self.width() - across * columns + _GAP_PX) // 2, (self.height() - down * len(rows) + _GAP_PX) // 2
        return {
            picture: QRectF(left + column * across, top + line * down, size.width(), size.height())
            for line, row in enumerate(rows)
            for column, picture in enumerate(row)
        }

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CANVAS))
            if self.sheet is None:
                draw_notice(painter, QRectF(self.rect()), self.notice)
            painter.setFont(theme.font(11))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            for picture, place in self.places().items():
                image, size = image_over(picture.pixels), (place.size() * self.devicePixelRatioF()).toSize()
                # The painter's own filter skips pixels when it shrinks a picture by more than half.
                if 2 * size.width() < image.width():
                    image = image.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)
                painter.drawImage(place, image)
                label = QRectF(place.x(), place.y(), painter.fontMetrics().horizontalAdvance(picture.title) + 8, 16)
                painter.fillRect(label, QColor(0, 0, 0, 170))
                painter.setPen(QPen(QColor(theme.ERROR if picture.is_suspect else theme.TEXT), 2))
                painter.drawText(label, Qt.AlignmentFlag.AlignCenter, picture.title)
                if picture.is_suspect:
                    painter.drawRect(place)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        under = (picture.title for picture, place in self.places().items() if place.contains(event.position()))
        self._enlarged = None if self._enlarged else next(under, None)
        self.update()
