"""Working the window without a mouse."""

from collections.abc import Iterator

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QApplication,
    QLayout,
    QLineEdit,
    QPlainTextEdit,
    QScrollArea,
    QTextEdit,
    QToolBar,
    QToolButton,
    QWidget,
)

USES_TAB = "uses_tab"
"""A window's property, set once Tab has moved its focus. Qt's own attribute ends at the next other move."""
_EDITING_LETTERS = "ACVXYZ"
_KEYPAD = Qt.KeyboardModifier.KeypadModifier


def tab_stops(widget: QWidget) -> Iterator[QWidget]:
    """In the order of the layouts. Qt's own order is that in which controls happened to get their parents."""
    if not (widget.isVisible() and widget.isEnabled()):
        return
    is_tool = isinstance(widget, QToolButton) and isinstance(widget.parent(), QToolBar)
    takes_tab = widget.focusPolicy().value & Qt.FocusPolicy.TabFocus.value and widget.focusProxy() is None
    if is_tool or (takes_tab and not isinstance(widget, QScrollArea)):
        yield widget
    children = [child for child in widget.children() if isinstance(child, QWidget) and not child.isWindow()]
    layout = widget.layout()
    by_place = sorted(children, key=lambda child: (child.y(), child.x()))
    for child in dict.fromkeys((*(_laid_out(layout, children) if layout else ()), *by_place)):
        yield from tab_stops(child)


def step_focus(window: QWidget, *, forwards: bool) -> None:
    stops = list(tab_stops(window))[:: 1 if forwards else -1]
    if not stops:
        return
    current = window.focusWidget()
    stop = stops[(stops.index(current) + 1) % len(stops) if current in stops else 0]
    window.window().setProperty(USES_TAB, True)
    stop.setFocus(Qt.FocusReason.TabFocusReason if forwards else Qt.FocusReason.BacktabFocusReason)
    if isinstance(stop, QAbstractButton):
        stop.installEventFilter(_SpacePresses(stop))
    for area in window.findChildren(QScrollArea):
        if area.isAncestorOf(stop):
            area.ensureWidgetVisible(stop, 0, 24)


def _laid_out(layout: QLayout, widgets: list[QWidget]) -> Iterator[QWidget]:
    # Never `itemAt`: PySide keeps an item's wrapper after Qt has freed it, and hands it out for the next object there.
    inner = [child for child in layout.children() if isinstance(child, QLayout)]
    places: dict[int, QWidget | QLayout] = {layout.indexOf(each): each for each in widgets}
    places |= {layout.indexOf(each): each for each in inner}
    places.pop(-1, None)
    for _, part in sorted(places.items()):
        yield from _laid_out(part, widgets) if isinstance(part, QLayout) else (part,)


class TypingGuard(QObject):
    """Lets the window's shortcuts work from a box that is being typed in, and with the number that it shows.

    On Linux and macOS, a text box would take Ctrl+E, Ctrl+D and others for its own editing.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._watch)

    def _watch(self, _: QWidget | None, focus: QWidget | None) -> None:
        if isinstance(focus, QAbstractSpinBox | QLineEdit | QPlainTextEdit | QTextEdit):
            focus.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent) or not _is_command(event):
            return False
        if isinstance(watched, QAbstractSpinBox):
            watched.interpretText()
        event.ignore()
        return True


def _is_command(event: QKeyEvent) -> bool:
    key, held = event.key(), event.modifiers() & ~(Qt.KeyboardModifier.ShiftModifier | _KEYPAD)
    if Qt.Key.Key_F1 <= key <= Qt.Key.Key_F12:
        return True
    # Ctrl with Alt is AltGr on Windows, which types a character.
    editing = "Z" if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else _EDITING_LETTERS
    is_letter = Qt.Key.Key_A <= key <= Qt.Key.Key_Z and chr(key) not in editing
    return held == Qt.KeyboardModifier.ControlModifier and (is_letter or key in (Qt.Key.Key_Return, Qt.Key.Key_Enter))


class _SpacePresses(QObject):
    """Space presses a button that was reached by Tab. After a click, it stays the workspace's own shortcut."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            watched.removeEventFilter(self)
            self.deleteLater()
        elif isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            event.setAccepted(event.key() == Qt.Key.Key_Space)
        return False
