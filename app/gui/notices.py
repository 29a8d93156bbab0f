"""Brings what is logged as a warning while a file is read, on any thread, to the window."""

import logging

from PySide6.QtCore import QObject, Signal

_LOGGER = "polarlab.processing.files"


class _Forwarder(logging.Handler):
    def __init__(self, warnings: "FileWarnings") -> None:
        super().__init__(logging.WARNING)
        self._warnings = warnings

    def emit(self, record: logging.LogRecord) -> None:
        self._warnings.logged.emit(record.getMessage())


class FileWarnings(QObject):
    logged = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._handler = _Forwarder(self)
        logging.getLogger(_LOGGER).addHandler(self._handler)

    def close(self) -> None:
        logging.getLogger(_LOGGER).removeHandler(self._handler)
