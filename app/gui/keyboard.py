"""Working the window without a mouse."""

from collections.abc import Iterator

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QLayout, QScrollArea, QToolBar, QToolButton, QWidget

USES_TAB = "uses_tab"
"""A window's property, set once Tab has moved its focus. Qt's own attribute ends at the next other move."""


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
    for child in dict.fromkeys((*(_laid_out(layout) if layout else ()), *by_place)):
        yield from tab_stops(child)


def step_focus(window: QWidget, *, forwards: bool) -> None:
    stops = list(tab_stops(window))[:: 1 if forwards else -1]
    if not stops:
        return
    current = window.focusWidget()
    stop = stops[(stops.index(current) + 1) % len(stops) if current in stops else 0]
    window.setProperty(USES_TAB, True)
    stop.setFocus(Qt.FocusReason.TabFocusReason if forwards else Qt.FocusReason.BacktabFocusReason)
    if isinstance(stop, QAbstractButton):
        stop.installEventFilter(_SpacePresses(stop))
    for area in window.findChildren(QScrollArea):
        if area.isAncestorOf(stop):
            area.ensureWidgetVisible(stop, 0, 24)


def _laid_out(layout: QLayout) -> Iterator[QWidget]:
    for item in filter(None, map(layout.itemAt, range(layout.count()))):
        if widget := item.widget():
            yield widget
        elif inner := item.layout():
            yield from _laid_out(inner)


class _SpacePresses(QObject):
    """Space presses a button that was reached by Tab. After a click, it stays the workspace's own shortcut."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            watched.removeEventFilter(self)
            self.deleteLater()
        elif isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            event.setAccepted(event.key() == Qt.Key.Key_Space)
        return False
