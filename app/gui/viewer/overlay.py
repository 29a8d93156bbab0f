"""What a workspace lays over the pictures of a viewer."""

from dataclasses import dataclass

from PySide6.QtCore import QObject, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter

from polarlab.app.gui.widgets.viewport import Viewport
from polarlab.app.gui.widgets.zoom import ZoomablePicture


@dataclass(frozen=True)
class Pointer:
    in_tile: QPointF
    """In screen pixels from the corner of the tile that it is over, or in which its drag began."""
    in_frame: QPointF
    """In frame pixels. It may lie outside the frame."""
    modifiers: Qt.KeyboardModifier


class Overlay(QObject):
    """It is painted on every tile, and is offered the left button and the keys before the canvas.

    The other buttons and the wheel always pan, zoom or open the menu.
    """

    changed = Signal()
    """Emit this to be painted again."""

    canvas: ZoomablePicture
    """Set when it is added."""
    has_marks = True
    """Otherwise it is not asked to paint."""

    @property
    def viewport(self) -> Viewport:
        return self.canvas.viewport

    def paint(self, painter: QPainter) -> None:
        """The painter's origin is the tile's corner. `viewport.point_in_tile` places a point of the frame."""

    def press(self, pointer: Pointer) -> bool:
        """Returns whether it takes the press, and so every `drag` up to the `release`."""
        return False

    def drag(self, pointer: Pointer) -> None:
        pass

    def release(self, pointer: Pointer) -> None:
        pass

    def hover(self, pointer: Pointer) -> Qt.CursorShape | None:
        """No button is down. Returns the cursor, or None to leave it to the canvas."""
        return None

    def double_click(self, pointer: Pointer) -> bool:
        return False

    def key(self, event: QKeyEvent) -> bool:
        return False
