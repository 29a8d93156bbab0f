"""Giving the picture more room: folding the side panels away, and lifting it onto the whole screen."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from pydantic import Field
from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QFrame, QLabel, QMainWindow, QSplitter, QWidget

from polarlab.app.gui.base.settings import Remembered, Settings
from polarlab.app.gui.base.workspace import Workspace
from polarlab.app.gui.viewer.gallery import Gallery
from polarlab.app.gui.viewer.viewer import Viewer
from polarlab.app.gui.widgets.controls import plain_label
from polarlab.app.gui.widgets.folding import Fold
from polarlab.app.gui.widgets.keyboard import tab_stops
from polarlab.app.gui.widgets.layouts import fill_column
from polarlab.app.gui.widgets.results import PictureView

_HINT_MS = 2500


class _Remembered(Remembered):
    folded: set[str] = Field(default_factory=set)


class SidePanels:
    """Each side of a workspace folds as one, on all of its pages, and stays so at the next launch."""

    def __init__(self, settings: Settings) -> None:
        self._folded = settings.section("panels", _Remembered).folded

    def adopt(self, workspace: Workspace) -> None:
        for fold in workspace.folds():
            fold.set_folded(_name(workspace, fold) in self._folded)
            fold.changed.connect(partial(self._follow, workspace, fold))

    def toggle(self, workspace: Workspace) -> None:
        folds = [fold for fold in workspace.folds() if fold.isVisible()]
        is_any_open = not all(fold.is_folded for fold in folds)
        for fold in folds:
            fold.set_folded(is_any_open)

    def _follow(self, workspace: Workspace, changed: Fold) -> None:
        (self._folded.add if changed.is_folded else self._folded.discard)(_name(workspace, changed))
        for fold in workspace.folds():
            if fold.edge == changed.edge:
                fold.set_folded(changed.is_folded)


def _name(workspace: Workspace, fold: Fold) -> str:
    return f"{workspace.title} {fold.edge}"


class WholeScreen(QFrame):
    """Covers the window with widgets borrowed from it. What lies beneath is still shown, so its keys still work."""

    def __init__(self, window: QMainWindow, messages: Sequence[QWidget]) -> None:
        """The `messages` come along, so that no fault is hidden."""
        super().__init__(window)
        self._window, self._messages = window, messages
        self._stand_ins: dict[QWidget, QWidget] = {}
        self._was_full_screen = False
        self.setProperty("role", "cover")
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self._column = fill_column(self, spacing_px=0)
        self._hint = plain_label("Press Esc to return", "hint")
        self._hint.setParent(self)
        self.badge = plain_label("SIMULATED", "badge")
        self.badge.setParent(self)
        self._covered_badges: list[QLabel] = []
        self._hint_timer = QTimer(self, singleShot=True, interval=_HINT_MS)
        self._hint_timer.timeout.connect(self._hint.hide)
        self.hide()

    @property
    def is_on(self) -> bool:
        return bool(self._stand_ins)

    def enter(self, workspace: Workspace) -> bool:
        """False if it shows no picture."""
        if not (parts := _picture_of(workspace)):
            return False
        picture = parts[0]
        for widget in (*self._messages, *parts):
            is_hidden = widget.isHidden()
            stand_in = self._stand_ins[widget] = QWidget()
            _swap(widget, stand_in)
            self._column.addWidget(widget, int(widget is picture))
            widget.setHidden(is_hidden)
        self._covered_badges = [each for each in workspace.findChildren(QLabel) if each.property("role") == "badge"]
        for each in (self._window, *self._covered_badges):
            each.installEventFilter(self)
        self._follow_badges()
        self._stand_ins[picture].show()
        self._stand_ins[picture].installEventFilter(self)
        self._was_full_screen = self._window.isFullScreen()
        self._window.setWindowState(self._window.windowState() | Qt.WindowState.WindowFullScreen)
        self._cover()
        self.show()
        self.raise_()
        self._hint.show()
        self._hint.raise_()
        self._hint_timer.start()
        for stop in islice(tab_stops(picture), 1):
            stop.setFocus()
        return True

    def leave(self) -> None:
        if not self.is_on:
            return
        for each in (self._window, *self._covered_badges):
            each.removeEventFilter(self)
        self._covered_badges = []
        while self._stand_ins:
            widget, stand_in = self._stand_ins.popitem()
            stand_in.removeEventFilter(self)
            is_hidden = widget.isHidden()
            self._column.removeWidget(widget)
            _swap(stand_in, widget)
            widget.setHidden(is_hidden)
            stand_in.hide()
            stand_in.deleteLater()
        self.hide()
        if not self._was_full_screen:
            self._window.setWindowState(self._window.windowState() & ~Qt.WindowState.WindowFullScreen)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched in self._covered_badges:
            if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
                self._follow_badges()
        elif event.type() == QEvent.Type.Resize:
            self._cover()
        elif event.type() == QEvent.Type.Hide and not event.spontaneous():
            # The workspace has turned to another page, and this picture is out of date.
            QTimer.singleShot(0, self, self.leave)
        return False

    def _follow_badges(self) -> None:
        self.badge.setVisible(any(each.isVisible() for each in self._covered_badges))
        self.badge.raise_()

    def _cover(self) -> None:
        self.setGeometry(self._window.rect())
        self.badge.adjustSize()
        self.badge.move((self.width() - self.badge.width()) // 2, 24)
        self._hint.adjustSize()
        self._hint.move((self.width() - self._hint.width()) // 2, 56)


def _picture_of(workspace: Workspace) -> list[QWidget]:
    """The largest on screen, and then what goes under it."""
    pictures = [each for each in workspace.findChildren(QWidget) if isinstance(each, Viewer | Gallery | PictureView)]
    match max(filter(QWidget.isVisible, pictures), key=lambda each: each.width() * each.height(), default=None):
        case Viewer() as viewer:
            return [viewer.stage, viewer.playback_bar]
        case Gallery() as gallery:
            return [gallery, *([gallery.legends] if gallery.legends.isVisible() else ())]
        case picture:
            return [picture] if picture else []


def _swap(old: QWidget, new: QWidget) -> None:
    holder = old.parentWidget()
    if isinstance(holder, QSplitter):
        holder.replaceWidget(holder.indexOf(old), new)
    elif holder and (layout := holder.layout()):
        layout.replaceWidget(old, new)
