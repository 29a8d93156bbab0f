"""Asks for a point in the picture."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout

from polarlab.app.gui.viewer.canvas import Canvas
from polarlab.app.gui.viewer.overlay import Overlay, Pointer
from polarlab.app.gui.widgets.controls import paragraph, push_button

OnPoint = Callable[[int, int], object]


class Picker(Overlay):
    canvas: Canvas
    has_marks = False

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._on_point: OnPoint | None = None
        self._has_just_picked = False
        self.bar, self.prompt = QFrame(), paragraph("warning")
        self.bar.setProperty("role", "panel")
        self.cancel_button = push_button("Cancel", "Pick nothing (Esc)", self.cancel)
        layout = QHBoxLayout(self.bar)
        layout.setContentsMargins(10, 3, 6, 3)
        layout.addWidget(self.prompt, 1)
        layout.addWidget(self.cancel_button)
        self.bar.hide()

    def ask(self, prompt: str, on_point: OnPoint) -> None:
        self._on_point = on_point
        self.prompt.setText(prompt)
        self.bar.show()
        self.canvas.installEventFilter(self)
        self.canvas.setFocus()

    def cancel(self) -> None:
        self._on_point = None
        self.canvas.removeEventFilter(self)
        self.bar.hide()

    def press(self, pointer: Pointer) -> bool:
        self._has_just_picked = self._on_point is not None
        return self._has_just_picked

    def release(self, pointer: Pointer) -> None:
        if (on_point := self._on_point) and (pixel := self.canvas.pixel_at(pointer.in_tile)):
            self.cancel()
            on_point(*pixel)

    def hover(self, pointer: Pointer) -> Qt.CursorShape | None:
        return Qt.CursorShape.PointingHandCursor if self._on_point else None

    def double_click(self, pointer: Pointer) -> bool:
        return self._has_just_picked

    def key(self, event: QKeyEvent) -> bool:
        if self._on_point is None or event.key() != Qt.Key.Key_Escape:
            return False
        self.cancel()
        return True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Esc is otherwise the window's."""
        is_escape = isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape
        if is_escape and event.type() == QEvent.Type.ShortcutOverride:
            event.accept()
        return False
