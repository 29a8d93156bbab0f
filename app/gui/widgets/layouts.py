"""Rows, columns, bars and panels, in which controls are arranged."""

from collections.abc import Iterable

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction, QActionEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLayout,
    QScrollArea,
    QSizePolicy,
    QToolBar,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, plain_label


class ToolBar(QToolBar):
    """Where it is too narrow for all that it holds, buttons that have an icon drop their words."""

    def __init__(self, *, has_words: bool = True) -> None:
        super().__init__(iconSize=QSize(16, 16))
        self._has_words, self._words_px = has_words, 0
        if has_words:
            self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)

    def add_simulated_badge(self, tip: str) -> QAction:
        """Returns the entry that shows or hides it."""
        explain(badge := plain_label("SIMULATED", "badge"), tip)
        return self.addWidget(badge)

    def actionEvent(self, event: QActionEvent) -> None:
        super().actionEvent(event)
        # A list that kept the focus after a click would take the next shortcut for a search of its entries.
        if isinstance(box := self.widgetForAction(event.action()), QComboBox):
            box.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest) and self._has_words:
            wanted_px = self.sizeHint().width() + self._words_px
            if self._words_px and wanted_px <= self.width():
                self._words_px = 0
                self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            elif not self._words_px and wanted_px > self.width():
                self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
                self._words_px = max(wanted_px - self.sizeHint().width(), 1)
        return super().event(event)


def stack(*parts: QWidget | QLayout, grows: QWidget | QLayout, across: bool = False) -> QBoxLayout:
    """Panes that touch, one under another or else side by side."""
    layout = QHBoxLayout() if across else QVBoxLayout()
    layout.setSpacing(1 if across else 0)
    _fill(layout, parts, grows)
    return layout


def _fill(layout: QBoxLayout, parts: Iterable[QWidget | QLayout], grows: QWidget | QLayout | None = None) -> None:
    layout.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        if isinstance(part, QWidget):
            layout.addWidget(part, int(part is grows))
        else:
            layout.addLayout(part, int(part is grows))


def spacer() -> QWidget:
    """Pushes what follows it in a toolbar to the right."""
    widget = QWidget()
    widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    return widget


def row(*widgets: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget, 1 if widget.sizePolicy().horizontalPolicy() == QSizePolicy.Policy.Ignored else 0)
    return layout


def fill_column(holder: QWidget, *parts: QWidget | QLayout, spacing_px: int | None = None) -> QVBoxLayout:
    """Lay the parts out in `holder`, one under another and without margins."""
    layout = QVBoxLayout(holder)
    if spacing_px is not None:
        layout.setSpacing(spacing_px)
    _fill(layout, parts)
    return layout


def column(*widgets: QWidget) -> QWidget:
    fill_column(holder := QWidget(), *widgets, spacing_px=5)
    return holder


def side_by_side(*widgets: QWidget) -> QWidget:
    holder, layout = QWidget(), row(*widgets)
    layout.setContentsMargins(0, 0, 0, 0)
    holder.setLayout(layout)
    return holder


def form(parent: QWidget) -> QFormLayout:
    layout = QFormLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setHorizontalSpacing(8)
    layout.setVerticalSpacing(5)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return layout


class SidePanel(QScrollArea):
    """A column of sections that fold away. `folded` holds the titles of those that are, and is kept up to date."""

    def __init__(self, width_px: int, folded: set[str]) -> None:
        super().__init__(widgetResizable=True)
        self._folded = folded
        self.setFixedWidth(width_px)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        body = QFrame()
        body.setProperty("role", "panel")
        body.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._column = fill_column(body, spacing_px=0)
        self._column.addStretch(1)
        self.setWidget(body)
        self.verticalScrollBar().rangeChanged.connect(self._keep_width)
        self._keep_width(0, 0)

    def _keep_width(self, _: int, hidden_px: int) -> None:
        """The scroll bar takes the margin's place, so that no control shrinks when it comes."""
        self._column.setContentsMargins(0, 0, 0 if hidden_px else theme.SCROLL_BAR_PX, 0)

    def add_section(self, title: str, content: QWidget) -> QWidget:
        """Returns the section with its heading, to hide where it does not apply."""
        heading = QToolButton()
        heading.setText(title)
        heading.setProperty("role", "heading")
        heading.setIconSize(QSize(11, 11))
        heading.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        heading.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        explain(heading, "Fold or unfold this section")

        def fold(folded: bool) -> None:
            (self._folded.add if folded else self._folded.discard)(title)
            heading.setIcon(theme.icon("right" if folded else "down"))
            content.setVisible(not folded)

        section = QFrame()
        section.setProperty("role", "section")
        fill_column(section, heading, content, spacing_px=2).setContentsMargins(10, 3, 2, 7)
        self._column.insertWidget(self._column.count() - 1, section)
        heading.clicked.connect(lambda: fold(title not in self._folded))
        fold(title in self._folded)
        return section
