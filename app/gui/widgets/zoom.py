"""What the pictures of Live and Measure share: their zoom, and its buttons."""

from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QToolBar, QWidget

from polarlab.app.gui.widgets.controls import action, explain, plain_label
from polarlab.app.gui.widgets.viewport import Viewport, actual_size_scale

ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}
_ZOOM_STEP = 1.25


class ZoomablePicture(QWidget):
    view_changed = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.viewport = Viewport()
        self.notice = ""
        """Shown instead of the picture."""
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName(name)

    @property
    def magnification(self) -> float:
        return self.viewport.scale / actual_size_scale(self.devicePixelRatioF())

    def zoom(self, steps: float, about: QPointF | None = None) -> None:
        scale = self.viewport.scale * _ZOOM_STEP**steps
        self.viewport.set_scale(scale, self.viewport.middle if about is None else about)
        self._moved()

    def zoom_to_actual_size(self) -> None:
        self.viewport.set_scale(actual_size_scale(self.devicePixelRatioF()), self.viewport.middle)
        self._moved()

    def zoom_to_fit(self) -> None:
        self.viewport.fit()
        self._moved()

    def _moved(self) -> None:
        self.update()
        self.view_changed.emit()


class ZoomControls:
    """They are added to the end of a tool bar."""

    def __init__(self, bar: QToolBar, picture: ZoomablePicture) -> None:
        self._picture = picture
        self.label = plain_label(role="muted")
        self.label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.label.setMinimumWidth(40)
        explain(self.label, "The zoom. At 100% each sensor pixel is shown.")
        self.label_entry = bar.addWidget(self.label)
        self.actions: list[QAction] = [
            action(bar, "Zoom out", "- Ctrl+-", "Zoom out", lambda: picture.zoom(-2), icon="zoom-out"),
            action(bar, "Zoom in", "+ = Ctrl++ Ctrl+=", "Zoom in", lambda: picture.zoom(2), icon="zoom-in"),
            action(bar, "Fit", "F Ctrl+0", "Show the whole frame", picture.zoom_to_fit, icon="fit"),
            action(bar, "1:1", "Z Ctrl+1", "Show the frame at its actual size", picture.zoom_to_actual_size),
        ]

    def show_zoom(self) -> None:
        self.label.setText("" if self._picture.notice else f"{self._picture.magnification:.0%}")
