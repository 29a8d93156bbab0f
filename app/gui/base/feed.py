"""Carries the states of the live session and of the device controller onto the window's thread."""

import gc
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from polarlab.app.workflows.devices.controller import DeviceController
from polarlab.app.workflows.devices.state import DevicesState
from polarlab.app.workflows.live.session import LiveSession
from polarlab.app.workflows.live.state import LiveState, Phase


class _Feed(QObject):
    arrived = Signal(object, object)
    """The new state and the one before it."""
    _ready = Signal()
    _supplier: LiveSession | DeviceController

    def __init__(self, state: Any, parent: QObject) -> None:
        super().__init__(parent)
        self.state = state
        self._closed = False
        self._ready.connect(self._take, Qt.ConnectionType.QueuedConnection)

    def close(self) -> None:
        self._closed = True
        self._supplier.close()

    def _notify(self) -> None:
        if not self._closed:
            self._ready.emit()

    def _take(self) -> None:
        if not self._closed:
            previous, self.state = self.state, self._supplier.take_state()
            self.arrived.emit(self.state, previous)


class Feed(_Feed):
    state: LiveState

    def __init__(self, parent: QObject) -> None:
        super().__init__(LiveState(), parent)
        self.session = self._supplier = LiveSession(self._notify)
        self.arrived.connect(self._collect_between_cameras)

    def _collect_between_cameras(self, state: LiveState, previous: LiveState) -> None:
        """The collector counts objects, not bytes, so frames in the cycles of closed dialogs would stay for hours."""
        if state.phase is Phase.OPENING and previous.frame is not None:
            gc.collect()


class DeviceFeed(_Feed):
    state: DevicesState

    def __init__(self, parent: QObject) -> None:
        super().__init__(DevicesState(), parent)
        self.controller = self._supplier = DeviceController(self._notify)
