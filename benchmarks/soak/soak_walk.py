"""A seeded random walk of clicks and keys through every workspace, and through the menus and dialogs that they open.

Unlike the script of moves it knows no control by name, so it also tries those that are added later.
"""

import contextlib
import random
import time
from collections import Counter, deque
from unittest.mock import patch

from PySide6.QtCore import QEventLoop, QPoint, QPointF, QSize, Qt, QTimer
from PySide6.QtGui import QContextMenuEvent, QDesktopServices, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QLabel,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QWidget,
)
from soak_lab import COLOUR
from soak_operator import LEFT, at_the_window
from soak_watch import pat_watchdog

from polarlab.app.workflows.runtime.places import default_output_folder

_PLAIN = Qt.KeyboardModifier.NoModifier
_LEAVING_KEYS = ("Tab", "Tab", "Tab", "Shift+Backtab", "Esc", "Return")
_KEYS = (*_LEAVING_KEYS, "Space", "Left", "Right", "Up", "Down", "Shift+Left", "Ctrl+Right", "Home", "End", "Del")
_NUMBERS = ("0", "1", "2", "3.5", "-4", "12", "36", "2,5", "1e9", "x", "")
_WORDS = (*_NUMBERS, "0 45 90 135", "sample", "<b>$x$", "=1+1")
"""None is a path that leads out of the walk's folder."""
_MAX_VISIT_STEPS = 60
_STRAY_STEPS = 4
_MAX_JOB_S = 3
_PAUSE_MS = 25
_SCREEN = QSize(1366, 768 - 48 - 32)
"""Less Windows' task bar and title bar."""


class Walk:
    def __init__(self, operator, seed, steps):
        self.operator, self.window, self.random = operator, operator.window, random.Random(seed)
        self.done, self.latest = Counter(), deque(maxlen=12)
        self._steps, self._taken, self._started_s = steps, 0, {}
        self._visit_steps = max(min(steps // self.window.tab_bar.count(), _MAX_VISIT_STEPS), 1)
        self._loop = QEventLoop()
        # It neither quits, nor browses above its own folder, nor names a computer to send frames to.
        next(each for each in self.window.actions() if each.shortcut().toString() == "Ctrl+Q").blockSignals(True)
        operator.show("Library").up_action.blockSignals(True)
        operator.show("Batch").scheduler_box.setReadOnly(True)
        for title, path in (("Batch", operator.lab.frames), ("Datasets", operator.lab.dataset)):
            operator.show(title).open_paths([path])

    def run(self):
        QTimer.singleShot(0, self._step)
        self._loop.exec()

    def _step(self):
        pat_watchdog()
        watch, bar = self.operator.watch, self.window.tab_bar
        known = len(watch.faults)
        if self._taken >= self._steps:
            self._loop.quit()
            self._close_all()
            return
        # Asked for first, since a click on a menu's button returns only once that menu has closed.
        QTimer.singleShot(_PAUSE_MS, lambda: self._report_and_step(known))
        visit, step = divmod(self._taken, self._visit_steps)
        self._taken += 1
        if step == 0:
            self._close_all()
        # A click may lead to another workspace, and this one must still get its share.
        if step % _STRAY_STEPS == 0 and self._front() is self.window:
            bar.setCurrentIndex(visit % bar.count())
        title = bar.tabText(bar.currentIndex())
        self.done[title] += 1
        self._cancel_long_jobs()
        needed = self.window.minimumSizeHint()
        watch.require(needed.boundedTo(_SCREEN) == needed, f"{title} needs {needed}, which is more than the screen.")
        self._move(self._front())

    def _report_and_step(self, known):
        if len(self.operator.watch.faults) > known:
            print(f"By step {self._taken}, after:", *self.latest, sep="\n  ", flush=True)
        self._step()

    def _front(self):
        dialogs = [each for each in self.window.findChildren(QDialog) if each.isVisible()]
        return QApplication.activePopupWidget() or QApplication.activeModalWidget() or [self.window, *dialogs][-1]

    def _close_all(self):
        for _ in range(10):
            if (front := self._front()) is not self.window:
                front.close()

    def _cancel_long_jobs(self):
        self._started_s = {job: self._started_s.get(job, time.monotonic()) for job in self.window.services.jobs.running}
        for job, started_s in self._started_s.items():
            if job.title and time.monotonic() - started_s > _MAX_JOB_S:
                job.cancel.set()

    def _note(self, what, widget):
        name = widget.text() if isinstance(widget, QAbstractButton) else widget.property("tip") or ""
        self.latest.append(f"{what} {type(widget).__name__} {name[:50]}")
        if (top := widget.window()) is not self.window:
            self.done[f"of these, in {type(top).__name__}"] += 1

    def _move(self, front):
        if isinstance(front, QFileDialog):
            self._pick_file(front)
        elif isinstance(front, QMenu):
            self._choose(front)
        elif front is not self.window and self.random.random() < 0.1:
            self._note("Close", front)
            front.close()
        else:
            moves = {self._click: 9, self._press: 5, self._gesture: 3, self._type: 2}
            moves |= {self._shortcut: 2, self._open_menu: 1} if front is self.window else {}
            self.random.choices(list(moves), moves.values())[0](front)

    def _pick_file(self, dialog):
        lab, mode = self.operator.lab, dialog.fileMode()
        if mode == QFileDialog.FileMode.AnyFile:
            path = default_output_folder() / f"saved-{self._taken}"
        elif mode == QFileDialog.FileMode.Directory:
            path = self.random.choice((lab.frames, lab.dataset, default_output_folder()))
        else:
            path = self.random.choice((lab.frames / "frame 0.tif", lab.export))
        self._note(f"Pick {path.name} in", dialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    def _open_menu(self, window):
        bar = window.menuBar()
        QTest.mouseClick(bar, LEFT, pos=bar.actionGeometry(self.random.choice(bar.actions())).center())

    def _choose(self, menu):
        entries = [each for each in menu.actions() if each.isEnabled() and each.isVisible() and not each.isSeparator()]
        if entries and self.random.random() < 0.9:
            menu.setActiveAction(entry := self.random.choice(entries))
            self._note(f"Choose {entry.text()} in", menu)
            QTest.keyClick(menu, Qt.Key.Key_Return)
        else:
            menu.close()

    def _reachable(self, front, kind):
        """Those that a pointer could hit, except the workspaces' tabs."""
        top = self.window.whole_screen if front is self.window and self.window.whole_screen.is_on else front
        found = [each for each in top.findChildren(QWidget) if isinstance(each, kind) and each.isVisible()]
        return [
            each for each in found if each.isEnabled() and each.window() is front and each is not self.window.tab_bar
        ]

    def _point_in(self, widget):
        return QPoint(self.random.randrange(widget.width() or 1), self.random.randrange(widget.height() or 1))

    def _click(self, front):
        if not (controls := self._reachable(front, QAbstractButton | QComboBox)):
            self._press(front)
            return
        self._note("Click", control := self.random.choice(controls))
        if not isinstance(control, QComboBox):
            QTest.mouseClick(control, LEFT, pos=QPoint(min(8, control.width() // 2), control.height() // 2))
        elif control.count():
            self.operator.choose(control, self.random.randrange(control.count()))

    def _gesture(self, front):
        """Anywhere, so mostly on pictures, plots and lists."""
        widget = front.childAt(place := self._point_in(front))
        if widget is None or widget is self.window.tab_bar or isinstance(widget, QLineEdit | QLabel):
            return
        start, end = widget.mapFrom(front, place), self._point_in(widget)
        self._note(kind := self.random.choice(("Click", "Drag", "Drag", "Double-click", "Wheel", "Menu")), widget)
        if kind == "Click":
            QTest.mouseClick(widget, LEFT, pos=start)
        elif kind == "Double-click":
            QTest.mouseDClick(widget, LEFT, pos=start)
            QTest.mouseRelease(widget, LEFT, pos=start)
        elif kind == "Drag":
            QTest.mousePress(widget, LEFT, pos=start)
            QTest.mouseMove(widget, end)
            QTest.mouseRelease(widget, LEFT, pos=end)
        elif kind == "Wheel":
            at, turn = QPointF(start), QPoint(0, 120 * self.random.choice((-3, -1, 1, 5)))
            how = Qt.MouseButton.NoButton, _PLAIN, Qt.ScrollPhase.NoScrollPhase, False
            QApplication.sendEvent(widget, QWheelEvent(at, widget.mapToGlobal(at), QPoint(), turn, *how))
        else:
            event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, start, widget.mapToGlobal(start))
            QApplication.sendEvent(widget, event)

    def _type(self, front):
        boxes = self._reachable(front, QAbstractSpinBox | QLineEdit | QPlainTextEdit)
        if boxes := [box for box in boxes if not (box.isReadOnly() or isinstance(box.parent(), QAbstractSpinBox))]:
            box = self.random.choice(boxes)
            text = self.random.choice(_NUMBERS if isinstance(box, QAbstractSpinBox) else _WORDS)
            self._note(f"Type {text!r} into", box)
            box.setFocus()
            box.selectAll()
            QTest.keyClick(box, Qt.Key.Key_Backspace)
            QTest.keyClicks(box, text)

    def _press(self, front, keys=None):
        front.activateWindow()
        focus = front.focusWidget() or front
        # A key in the middle of a folder's path would make it some other folder.
        if isinstance(focus, QLineEdit) or not keys:
            keys = self.random.choice(_LEAVING_KEYS if isinstance(focus, QLineEdit) else _KEYS)
        self._note(f"Press {keys} on", focus)
        QTest.keySequence(focus, QKeySequence(keys))

    def _shortcut(self, window):
        entries = [entry for title in window.menuBar().actions() for entry in title.menu().actions()]
        keys = [keys for entry in entries if (keys := entry.shortcut().toString())]
        self._press(window, self.random.choice([each for each in keys if not each.startswith("Alt+")]))


def walk(lab, watch, seed, steps):
    """Returns the number of steps in each workspace, and in each kind of dialog."""
    done = Counter()
    with (
        at_the_window(lab, watch, "The walk") as operator,
        contextlib.chdir(default_output_folder()),
        patch.object(QDesktopServices, "openUrl"),
    ):
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
        operator.open_camera(COLOUR)
        walker = Walk(operator, seed, steps)
        walker.run()
        done = walker.done
        operator.window.shut_down()
    return done
