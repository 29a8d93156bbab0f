"""Carries the device controller's states onto the window's thread."""

from PySide6.QtCore import QObject, Qt, Signal

from polarlab.app.workflows.devices import DeviceController, DevicesState


class DeviceFeed(QObject):
    arrived = Signal(object, object)
    """The new state and the one before it."""
    _ready = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.state = DevicesState()
        self._closed = False
        self._ready.connect(self._take, Qt.ConnectionType.QueuedConnection)
        self.controller = DeviceController(self._notify)

    def close(self) -> None:
        self._closed = True
        self.controller.close()

    def _notify(self) -> None:
        if not self._closed:
            self._ready.emit()

    def _take(self) -> None:
        if not self._closed:
            previous, self.state = self.state, self.controller.take_state()
            self.arrived.emit(self.state, previous)
