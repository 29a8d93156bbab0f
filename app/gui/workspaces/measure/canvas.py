"""The picture under the regions."""

from PySide6.QtCore import QLineF, QPointF, QSizeF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent

from polarlab.app.gui.viewer.overlay import Pointer
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import image_over
from polarlab.app.gui.widgets.painting import draw_focus, draw_marker, draw_notice, snapped
from polarlab.app.gui.widgets.zoom import ZoomablePicture
from polarlab.app.gui.workspaces.measure.overlay import RegionOverlay
from polarlab.app.workflows.measuring.pictures import MeasurePicture

# Each picture is made between two measurements, so a larger one would slow the log.
_MAX_PICTURE_PX = 1024


class MeasureCanvas(ZoomablePicture):
    def __init__(self, overlay: RegionOverlay) -> None:
        super().__init__("Picture with regions")
        self.overlay, overlay.canvas = overlay, self  # type: ignore[assignment]
        overlay.changed.connect(self.update)
        self.picture: MeasurePicture | None = None
        self._panned_from: QPointF | None = None
        self._is_held = False
        self.setMinimumSize(200, 150)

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

    def on_screen(self, x: float, y: float) -> QPointF:
        return self.viewport.point_in_tile(x, y)

    def _pointer(self, event: QMouseEvent) -> Pointer:
        return Pointer(event.position(), self.viewport.to_frame(event.position()), event.modifiers())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.picture is None or self._is_held:
            return
        if event.button() == Qt.MouseButton.LeftButton:
            self._is_held = self.overlay.press(self._pointer(event))
        else:
            self._panned_from = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._panned_from is not None:
            self.viewport.pan(event.position() - self._panned_from)
            self._panned_from = event.position()
            self._moved()
        elif self._is_held:
            self.overlay.drag(self._pointer(event))
        elif cursor := self.overlay.hover(self._pointer(event)):
            self.setCursor(cursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._panned_from = None
        if self._is_held and event.button() == Qt.MouseButton.LeftButton:
            self._is_held = False
            self.overlay.release(self._pointer(event))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not self.overlay.double_click(self._pointer(event)):
            self.mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.picture:
            self.zoom(event.angleDelta().y() / 120, event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self.overlay.key(event):
            super().keyPressEvent(event)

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
            self.overlay.paint(painter)
