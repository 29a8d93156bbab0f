"""A sheet on the screen, with its legends."""

import math
from collections.abc import Callable

from PySide6.QtCore import QEvent, QPoint, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from polarlab.app.gui.base.keeping import offer_saving
from polarlab.app.gui.base.saving_menu import SavingMenu
from polarlab.app.gui.base.sheet_entries import add_sheet
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.legends import LegendStrip
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, image_over
from polarlab.app.gui.widgets.layouts import stack
from polarlab.app.gui.widgets.painting import draw_notice
from polarlab.app.gui.widgets.results import ENTER_KEYS, paint_ground
from polarlab.app.gui.widgets.zoom import ARROWS
from polarlab.processing.render.painting import size_in_box
from polarlab.processing.render.sheet import Panel, Sheet, in_rows

GESTURES = (
    ("Click, or Enter", "Enlarge a picture, or go back"),
    ("Arrow keys", "Show the enlarged picture's neighbour in its place"),
)
USUAL_SIDE_PX = 720
_GAP_PX = 4
_MAX_COLUMNS = 8


class Gallery(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.legends = LegendStrip()
        self.sheet: Sheet | None = None
        self.notice = ""
        self._enlarged: str | None = None
        self.setMinimumSize(240, 160)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        explain(self, "Click a picture or press Enter to enlarge it, and again to go back. Arrow keys show the next.")

    def with_legends(self) -> QWidget:
        holder = QWidget()
        holder.setLayout(stack(self, self.legends, grows=self))
        return holder

    def offer_saving(self, services: Services, name: str | Callable[[], str]) -> SavingMenu:
        def panel_at(point: QPoint | None) -> Panel | None:
            under = (each for each, place in self.places().items() if point is not None and place.contains(point))
            return next(under, None)

        menu = offer_saving(self, services, name)
        menu.fillers.append(lambda point: add_sheet(menu, self.sheet, panel_at(point)))
        return menu

    @property
    def sharp_side_px(self) -> int:
        """The longer side that keeps an enlarged picture sharp on this screen, within what is quick to make."""
        return min(round(USUAL_SIDE_PX * self.devicePixelRatioF()), 2 * USUAL_SIDE_PX)

    def show_sheet(self, sheet: Sheet | None, notice: str = "") -> None:
        if sheet is not self.sheet or notice != self.notice:
            self.sheet, self.notice = sheet, notice
            if not any(picture.title == self._enlarged for picture in self.pictures):
                self._enlarged = None
            self.legends.show_legends(sheet.legends if sheet else ())
            self.update()

    @property
    def pictures(self) -> list[Panel]:
        return self.sheet.panels if self.sheet else []

    def places(self) -> dict[Panel, QRectF]:
        if self.sheet is None:
            return {}
        rows, pictures = self.sheet.rows, self.pictures
        if self._enlarged:
            rows = (tuple(picture for picture in pictures if picture.title == self._enlarged)[:1],)
        elif max(map(len, rows)) > _MAX_COLUMNS:
            rows = in_rows(pictures, math.ceil(math.sqrt(len(pictures))))
        columns, (height, width) = max(map(len, rows)), rows[0][0].pixels.shape[:2]
        room = QSizeF((self.width() - _GAP_PX) / columns - _GAP_PX, (self.height() - _GAP_PX) / len(rows) - _GAP_PX)
        size = QSizeF(width, height).scaled(room, Qt.AspectRatioMode.KeepAspectRatio).toSize()
        across, down = size.width() + _GAP_PX, size.height() + _GAP_PX
        left, top = (self.width() - across * columns + _GAP_PX) // 2, (self.height() - down * len(rows) + _GAP_PX) // 2
        return {
            picture: _fitted(picture, QRectF(left + column * across, top + line * down, size.width(), size.height()))
            for line, row in enumerate(rows)
            for column, picture in enumerate(row)
        }

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_ground(painter, self)
            if self.sheet is None:
                draw_notice(painter, self, self.notice)
                return
            painter.setFont(theme.font(11))
            for picture, place in self.places().items():
                image, size = image_over(picture.pixels), (place.size() * self.devicePixelRatioF()).toSize()
                # The painter's own filter skips pixels when it shrinks a picture by more than half.
                if 2 * size.width() < image.width():
                    image = image.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)
                is_blocky = self.sheet.shows_cells and size.width() >= image.width()
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, not is_blocky)
                painter.drawImage(place, image)
                title = painter.fontMetrics().elidedText(
                    picture.title, Qt.TextElideMode.ElideMiddle, int(place.width()) - 8
                )
                label = QRectF(place.x(), place.y(), painter.fontMetrics().horizontalAdvance(title) + 8, 16)
                painter.fillRect(label, QColor(0, 0, 0, 170))
                painter.setPen(QPen(QColor(theme.TEXT)))
                painter.drawText(label, Qt.AlignmentFlag.AlignCenter, title)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        under = (picture.title for picture, place in self.places().items() if place.contains(event.position()))
        self._enlarged = None if self._enlarged else next(under, None)
        self.update()

    def event(self, event: QEvent) -> bool:
        # Otherwise the window takes Esc, to dismiss a message.
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            event.setAccepted(self._enlarged is not None and event.key() == Qt.Key.Key_Escape)
            return event.isAccepted()
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.sheet is None:
            super().keyPressEvent(event)
        elif self._enlarged and event.key() in (*ENTER_KEYS, Qt.Key.Key_Escape):
            self._enlarged = None
        elif self._enlarged and event.key() in ARROWS:
            self._enlarged = _neighbour(self.sheet, self._enlarged, *ARROWS[event.key()]).title
        elif event.key() in ENTER_KEYS:
            self._enlarged = self.pictures[0].title
        else:
            super().keyPressEvent(event)
        self.update()


def _fitted(picture: Panel, cell: QRectF) -> QRectF:
    """A picture of another shape than the first is not stretched."""
    height, width = picture.pixels.shape[:2]
    across, down = size_in_box(width, height, int(cell.width()), int(cell.height()))
    return QRectF(cell.x() + (cell.width() - across) // 2, cell.y() + (cell.height() - down) // 2, across, down)


def _neighbour(sheet: Sheet, title: str, across: int, down: int) -> Panel:
    """Stepping between two planes in one place makes a shift easy to see."""
    line, column = next(
        (line, column) for line, row in enumerate(sheet.rows) for column, each in enumerate(row) if each.title == title
    )
    row = sheet.rows[(line + down) % len(sheet.rows)]
    return row[(min(column, len(row) - 1) + across) % len(row)]
