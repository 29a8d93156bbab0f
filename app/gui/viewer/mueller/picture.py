"""A gallery whose pictures all show one part of a frame, which is zoomed, probed and marked out in any of them."""

from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent

from polarlab.app.gui.viewer.gallery import Gallery
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain
from polarlab.app.gui.widgets.viewport import Viewport
from polarlab.app.gui.widgets.zoom import ARROWS
from polarlab.processing.core.region import Region
from polarlab.processing.render.sheet import Sheet

_TIP = (
    "Click to probe a pixel, and drag to measure a region. The wheel zooms, and Shift+drag moves. "
    "Double-click or press Enter to enlarge a picture."
)
_MIN_DRAG_PX = 4
_MIN_SHOWN_PX = 8
_ZOOM_STEP = 1.5
_ZOOM_KEYS: dict[int, int] = {Qt.Key.Key_Plus: 1, Qt.Key.Key_Equal: 1, Qt.Key.Key_Minus: -1}


class ProbedGallery(Gallery):
    part_changed = Signal()
    probed = Signal(object)
    marked_out = Signal(object)
    """Each with a `Region` of the frame."""

    def __init__(self) -> None:
        super().__init__()
        self.probe: Region | None = None
        self.regions: dict[str, Region] = {}
        self._viewport = Viewport()
        self._shown = Region(0, 0, 1, 1)
        self._pressed: tuple[QRectF, QPointF] | None = None
        """The picture that a drag began in, and where."""
        self._dragged: Region | None = None
        self._is_panning = False
        explain(self, _TIP)

    @property
    def wanted(self) -> Region:
        """The part that the next sheet should show."""
        return self._viewport.visible_region()

    def set_frame_size(self, width: int, height: int) -> None:
        if (size := QSizeF(width, height)) != self._viewport.frame:
            self._viewport.frame = self._viewport.tile = size
            self._viewport.fit()
            self.probe, self.regions = None, {}

    def show_part(self, sheet: Sheet | None, part: Region, notice: str = "") -> None:
        self._shown = part
        self.show_sheet(sheet, notice)

    def zoom(self, steps: float, about: QPointF | None = None) -> None:
        """`about` is a point of the frame."""
        viewport = self._viewport
        max_scale = max(min(viewport.frame.width(), viewport.frame.height()) / _MIN_SHOWN_PX, 1)
        anchor = viewport.middle if about is None else viewport.point_in_tile(about.x(), about.y())
        viewport.set_scale(min(max(viewport.scale * _ZOOM_STEP**steps, 1), max_scale), anchor)
        self.part_changed.emit()

    def fit(self) -> None:
        self._viewport.fit()
        self.part_changed.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            painter.setFont(theme.font(11))
            for index, place in enumerate(self.places().values()):
                painter.setClipRect(place)
                # White over black shows on every colour of the scales.
                for colour, width_px in (("black", 3), ("white", 1)):
                    painter.setPen(QPen(QColor(colour), width_px))
                    for region in filter(None, (*self.regions.values(), self._dragged)):
                        painter.drawRect(self._on_screen(region, place))
                    if self.probe:
                        painter.drawEllipse(self._on_screen(self.probe, place).center(), 4, 4)
                # Names in every picture would hide much of each.
                for name, region in () if index else self.regions.items():
                    tag = QRectF(self._on_screen(region, place).topLeft(), QSizeF(7 * len(name) + 6, 14))
                    painter.fillRect(tag, QColor(0, 0, 0, 170))
                    painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, name)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        place = self._place_at(event.position())
        if place and event.button() in (Qt.MouseButton.LeftButton, Qt.MouseButton.MiddleButton):
            has_shift = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self._is_panning = has_shift or event.button() == Qt.MouseButton.MiddleButton
            self._pressed = place, event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is None:
            return
        place, start = self._pressed
        if self._is_panning:
            self._viewport.pan((event.position() - start) * self._viewport.tile.width() / place.width())
            self._pressed = place, event.position()
            self.part_changed.emit()
        elif self._dragged or (event.position() - start).manhattanLength() >= _MIN_DRAG_PX:
            (left, right), (top, bottom) = map(
                sorted, zip(self._pixel_at(start, place), self._pixel_at(event.position(), place), strict=True)
            )
            self._dragged = Region(left, top, right - left + 1, bottom - top + 1)
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed, dragged, self._pressed, self._dragged = self._pressed, self._dragged, None, None
        if dragged:
            self.marked_out.emit(dragged)
        elif pressed and not self._is_panning:
            self.probed.emit(Region(*self._pixel_at(pressed[1], pressed[0]), 1, 1))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if place := self._place_at(event.position()):
            self.zoom(event.angleDelta().y() / 120, QPointF(*self._pixel_at(event.position(), place)))

    def event(self, event: QEvent) -> bool:
        # The menus hold these keys for the workspace's other viewer.
        is_asked = event.type() == QEvent.Type.ShortcutOverride
        if is_asked and isinstance(event, QKeyEvent) and event.text() in ("+", "=", "-", "f"):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _ZOOM_KEYS:
            self.zoom(_ZOOM_KEYS[event.key()])
        elif event.key() == Qt.Key.Key_F:
            self.fit()
        elif event.key() in ARROWS and self.probe and len(self.places()) > 1:
            (across, down), frame = ARROWS[event.key()], self._viewport.frame.toSize()
            x, y = self.probe.x + across, self.probe.y + down
            if 0 <= x < frame.width() and 0 <= y < frame.height():
                self.probed.emit(Region(x, y, 1, 1))
        else:
            super().keyPressEvent(event)

    def _place_at(self, point: QPointF) -> QRectF | None:
        return next((place for place in self.places().values() if place.contains(point)), None)

    def _pixel_at(self, point: QPointF, place: QRectF) -> tuple[int, int]:
        """The nearest one of those shown."""
        x, y, width, height = self._shown
        across, down = (point.x() - place.x()) / place.width(), (point.y() - place.y()) / place.height()
        return x + min(max(int(across * width), 0), width - 1), y + min(max(int(down * height), 0), height - 1)

    def _on_screen(self, region: Region, place: QRectF) -> QRectF:
        across, down = place.width() / self._shown.width, place.height() / self._shown.height
        corner = QPointF((region.x - self._shown.x) * across, (region.y - self._shown.y) * down)
        return QRectF(place.topLeft() + corner, QSizeF(region.width * across, region.height * down))
