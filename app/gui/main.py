"""Starts the window."""

import gc
import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QBuffer, QEvent, QEventLoop, QObject, QSize, Qt, QTimer, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from polarlab.app.gui.shell.projects import is_project
from polarlab.app.gui.shell.window import MainWindow
from polarlab.app.gui.shell.x11 import require_x11_libraries
from polarlab.app.gui.viewer.canvas import Canvas
from polarlab.app.gui.viewer.mueller.window import MuellerWindow
from polarlab.app.gui.widgets.theme import apply_theme
from polarlab.app.gui.workspaces.live.workspace import LiveWorkspace
from polarlab.app.gui.workspaces.measure.workspace import MeasureWorkspace
from polarlab.app.workflows.runtime.memory import frozen_from_gc, share_one_heap
from polarlab.app.workflows.runtime.places import start_logging
from polarlab.processing.core.errors import CancelledError, PolarlabError
from polarlab.processing.files.inputs import ImportPreset
from polarlab.processing.storage.writing import save_bytes

_FILL_TIMEOUT_S = 600.0
_SCREENSHOT_SIZE = QSize(1366, 768)
_log = logging.getLogger(__name__)


def run(
    path: Path | None = None,
    *,
    preset: ImportPreset | None = None,
    screenshot: Path | None = None,
) -> int:
    """Show a file, folder or project, or else the source used last, until the window is closed.

    With `screenshot`, save the window once its views are filled and return. Faults are then raised, not shown.
    """
    start_logging()
    start_application()
    with frozen_from_gc():
        window = MainWindow(remember=screenshot is None)
    try:
        with running(window):
            live = window.workspace(LiveWorkspace)
            live.canvas.installEventFilter(_FirstFrame(live.canvas))
            live.sources.asks = screenshot is None
            if screenshot is not None:
                window.setWindowState(Qt.WindowState.WindowNoState)
                window.resize(_SCREENSHOT_SIZE)
            window.show()
            if screenshot is None:
                window.find_devices()
            if path is None:
                live.sources.open_remembered()
            elif is_project(path):
                window.projects.open(path)
            else:
                live.sources.open_paths([path], preset)
            if screenshot is None:
                # Ending the application's own loop would stop every later loop in a script that called us.
                loop = QEventLoop()
                window.closed.connect(loop.quit)
                return loop.exec()
            wait_until_filled(window)
            save_screenshot(window, screenshot)
            return 0
    finally:
        window.shut_down()
        window.deleteLater()


class _FirstFrame(QObject):
    """Logs when a frame is first painted, so that the start of any kind of install can be timed."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint and isinstance(watched, Canvas) and watched.tiles and not watched.notice:
            watched.removeEventFilter(self)
            QTimer.singleShot(0, lambda: _log.info("The first frame is on screen."))
        return False


def start_application() -> QApplication:
    share_one_heap()
    existing = QApplication.instance()
    if existing is None:
        require_x11_libraries()
    application = existing if isinstance(existing, QApplication) else QApplication(sys.argv[:1])
    application.setApplicationName("Polarlab")
    # Wayland finds a window's icon by its desktop entry.
    application.setDesktopFileName("polarlab")
    apply_theme(application)
    return application


@contextmanager
def running(window: MainWindow) -> Iterator[None]:
    """Set the process up for a window: unexpected faults reach its banner, and Ctrl+C closes it cleanly."""
    hook, interval_s = sys.excepthook, sys.getswitchinterval()
    sys.excepthook = lambda _kind, error, _traceback: window.banner.show_error(error)
    qt_handler = qInstallMessageHandler(lambda _kind, _context, message: _log.info("Qt: %s", message))
    handlers = {
        number: signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    # Painting gives up the interpreter's lock many times a frame, and must get it back promptly.
    sys.setswitchinterval(0.0005)
    # A full collection over everything imported so far would hold up the window for several frames.
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        qInstallMessageHandler(qt_handler)
        sys.excepthook = hook
        sys.setswitchinterval(interval_s)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def wait_until_filled(window: MainWindow) -> None:
    """Run the window until its views are filled. Raises whatever its banner reports first."""
    live, deadline_s = window.workspace(LiveWorkspace), time.monotonic() + _FILL_TIMEOUT_S
    while True:
        run_events(0.1)
        if window.banner.error is not None:
            raise window.banner.error
        if not window.isVisible():
            raise CancelledError("The window was closed before its views were filled.")
        if window.projects.bar.isVisible():
            raise PolarlabError(f"{window.projects.bar.message.text()} Open it without --screenshot.")
        if not (window.projects.is_opening or live.sources.is_reading) and _is_filled(window):
            return
        if time.monotonic() > deadline_s:
            raise PolarlabError(f"The views were not filled in {_FILL_TIMEOUT_S:.0f} s. Try a smaller frame.")


def _is_filled(window: MainWindow) -> bool:
    """A project may have opened on another workspace than Live, and a Mueller file in a window of its own."""
    if mueller := window.findChild(MuellerWindow):
        return mueller.view.is_filled
    if (live := window.workspace(LiveWorkspace)).isVisible():
        return live.is_filled
    measure = window.workspace(MeasureWorkspace)
    return not measure.isVisible() or (measure.is_filled and measure.viewer.is_filled)


def run_events(duration_s: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * duration_s), loop.quit)
    loop.exec()


def save_screenshot(window: MainWindow, path: Path) -> None:
    window.workspace(LiveWorkspace).show_readings()
    QApplication.processEvents()
    encoded = QBuffer()
    (window.findChild(MuellerWindow) or window).grab().save(encoded, "PNG")
    save_bytes(path, bytes(encoded.data().data()), overwrite=True)
