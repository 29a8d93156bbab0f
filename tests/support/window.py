"""An operator for the window's tests, who uses only the mouse and the keyboard."""

import cv2
import numpy as np
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QToolButton

from polarlab.app.gui.importing.dialog import ImportDialog
from polarlab.app.gui.shell.window import WORKSPACES
from polarlab.app.gui.workspaces.live.workspace import LiveWorkspace

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
PLAIN = Qt.KeyboardModifier.NoModifier

# I0, I45, I90, I135 = 150, 100, 50, 100 on a Sony sensor: DoLP 0.5 at 0°.
HALF_POLARIZED_CELL = [[50, 100], [100, 150]]


def write_mosaic(path, cell=HALF_POLARIZED_CELL, dtype=np.uint8, size=(64, 80)):
    pixels = np.tile(np.array(cell, dtype), (size[0] // 2, size[1] // 2))
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())
    return path


class Operator:
    def __init__(self, qtbot, window):
        self.qtbot, self.window = qtbot, window
        self.live = window.workspace(LiveWorkspace)
        self.canvas = self.live.canvas

    @property
    def state(self):
        return self.live.state

    def wait(self, condition):
        """The deadline allows for kernels that are compiled on first use."""
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)

    def wait_until_filled(self):
        self.wait(lambda: self.window.banner.isVisible() or (self.live.is_filled and not self.live.sources.is_reading))
        assert not self.window.banner.isVisible(), self.window.banner.message.text()

    def show(self, title):
        """Click a workspace's tab, and return the workspace."""
        bar, index = self.window.tab_bar, [kind.title for kind in WORKSPACES].index(title)
        QTest.mouseClick(bar, LEFT, pos=bar.tabRect(index).center())
        return self.window.workspace(WORKSPACES[index])

    def open_loupe(self):
        self.press("L")
        self.wait(lambda: self.state.loupe)
        self.wait_until_filled()

    def titles(self):
        return [product.title for product in self.canvas.tile_rects]

    def wait_for_tiles(self, *titles):
        self.wait(lambda: [product.title for product in self.canvas.tiles] == list(titles))

    def press(self, keys):
        self.window.activateWindow()
        self.wait(self.window.isActiveWindow)
        self.canvas.setFocus()
        QTest.keySequence(self.canvas, QKeySequence(keys))

    def click(self, widget):
        QTest.mouseClick(widget, LEFT, pos=QPoint(8, widget.height() // 2))

    def button(self, text):
        return next(each for each in self.window.findChildren(QToolButton) if each.text() == text and each.isVisible())

    def type_into(self, box, text):
        box.setFocus()
        box.selectAll()
        QTest.keyClicks(box, text)
        QTest.keyClick(box, Qt.Key.Key_Return)

    def choose(self, box, text):
        box.showPopup()
        box.view().setCurrentIndex(box.model().index(box.findText(text), 0))
        QTest.keyClick(box.view(), Qt.Key.Key_Return)

    def tile(self, title):
        return next(place for product, place in self.canvas.tile_rects.items() if product.title == title)

    def point(self, title, x, y):
        """Where the middle of a frame pixel lies on the canvas, in a tile that shows the whole frame."""
        place, frame = self.tile(title), self.state.frame
        scale = min(place.width() / frame.width, place.height() / frame.height)
        return (place.center() + QPointF(x + 0.5 - frame.width / 2, y + 0.5 - frame.height / 2) * scale).toPoint()

    def drag(self, widget, start, end):
        QTest.mousePress(widget, LEFT, pos=start)
        QTest.mouseMove(widget, (start + end) / 2)
        QTest.mouseMove(widget, end)
        QTest.mouseRelease(widget, LEFT, pos=end)

    def wheel(self, widget, at, notches):
        turn, phase = QPoint(0, 120 * notches), Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(at, widget.mapToGlobal(at), QPoint(), turn, Qt.MouseButton.NoButton, PLAIN, phase, False)
        QApplication.sendEvent(widget, event)

    def drop(self, *paths):
        """Returns what the file manager is told was done with the files."""
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        offered, shift = Qt.DropAction.CopyAction | Qt.DropAction.MoveAction, Qt.KeyboardModifier.ShiftModifier
        QApplication.sendEvent(self.window, QDragEnterEvent(QPointF(600, 300), offered, data, LEFT, shift))
        event = QDropEvent(QPointF(600, 300), offered, data, LEFT, shift)
        QApplication.sendEvent(self.window, event)
        return event.dropAction()

    def dialog(self, kind=ImportDialog):
        def shown():
            return next((each for each in self.window.findChildren(kind) if each.isVisible()), None)

        self.wait(shown)
        return shown()

    def key(self, keys):
        """Press keys wherever the focus is."""
        self.window.activateWindow()
        self.wait(self.window.isActiveWindow)
        QTest.keySequence(QApplication.focusWidget() or self.window, QKeySequence(keys))

    def pick_file(self, path):
        dialog = self.dialog(QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    def take_snapshot_with_products(self):
        self.live.snapshots.content_actions["all"].trigger()
        self.press("Ctrl+S")

    def open_devices(self):
        self.click(self.button("Devices"))
        self.wait_for_search()
        return self.window.devices_panel

    def wait_for_search(self):
        feed = self.window.services.device_feed
        self.wait(lambda: feed.state.found.devices and not (feed.state.searching or feed.controller.state.searching))

    def connect(self, section, name):
        self.choose(section.device_box, name)
        self.click(section.connect_button)
        self.wait(section.controls.isVisible)

    def open_as(self, path, layout):
        self.drop(path)
        dialog = self.dialog()
        self.click(dialog.layouts.buttons[layout])
        self.click(dialog.accept_button)
        self.wait(
            lambda: self.state.frame and self.state.frame.layout.name == layout and not self.state.frame.simulated
        )
        self.wait_until_filled()


def legends_in(strip):
    return {legend.title: legend for legend in strip.legends}
