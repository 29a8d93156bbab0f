"""Side panels that fold away behind a handle."""

from typing import Literal

from PySide6.QtCore import QEvent, QObject, QSize, Qt, Signal
from PySide6.QtWidgets import QBoxLayout, QLayout, QSizePolicy, QToolButton, QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain
from polarlab.app.gui.widgets.layouts import column, stack

Edge = Literal["left", "right"]
_HANDLE_PX = 12


class Fold(QWidget):
    """A panel and its handle. Where the panel's owner hides it, the handle goes too."""

    changed = Signal()

    def __init__(self, panel: QWidget, edge: Edge) -> None:
        super().__init__()
        self.panel, self.edge = panel, edge
        is_hidden = panel.isHidden() and panel.testAttribute(Qt.WidgetAttribute.WA_WState_ExplicitShowHide)
        self._holder = column(panel)
        self.handle = QToolButton()
        self.handle.setProperty("role", "handle")
        self.handle.setIconSize(QSize(_HANDLE_PX, _HANDLE_PX))
        self.handle.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Expanding)
        self.handle.setFixedWidth(_HANDLE_PX)
        self.handle.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.handle.clicked.connect(lambda: self.set_folded(not self.is_folded))
        parts = (self._holder, self.handle) if edge == "left" else (self.handle, self._holder)
        self.setLayout(layout := stack(*parts, grows=self._holder, across=True))
        layout.setSpacing(0)
        self.is_folded: bool = False
        self._show_handle()
        if is_hidden:
            self.hide()
        panel.installEventFilter(self)

    def set_folded(self, is_folded: bool) -> None:
        if is_folded != self.is_folded:
            self.is_folded = is_folded
            self._holder.setVisible(not is_folded)
            self._show_handle()
            self.changed.emit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.ShowToParent, QEvent.Type.HideToParent):
            self.setVisible(event.type() == QEvent.Type.ShowToParent)
        return False

    def _show_handle(self) -> None:
        self.handle.setIcon(theme.icon("left" if (self.edge == "left") != self.is_folded else "right"))
        explain(self.handle, f"{'Bring this panel back' if self.is_folded else 'Fold this panel away'} (F9 for both)")


def flanked(middle: QWidget | QLayout, *, left: QWidget | None = None, right: QWidget | None = None) -> QBoxLayout:
    """A page's body between its side panels. The window remembers which are folded, and has a key for them."""
    parts = left and Fold(left, "left"), middle, right and Fold(right, "right")
    layout = stack(*(part for part in parts if part is not None), grows=middle, across=True)
    layout.setSpacing(0)
    return layout


def unfold(control: QWidget) -> None:
    """Bring back the panel that holds `control`."""
    holder = control.parentWidget()
    while holder is not None and not isinstance(holder, Fold):
        holder = holder.parentWidget()
    if holder is not None:
        holder.set_folded(False)
