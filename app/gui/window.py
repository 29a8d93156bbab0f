"""The main window: a shell of menus, banner and status bar around the workspaces."""

from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QByteArray, QMargins, QMimeData, QSize, Qt, Signal
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import (
    QDoubleSpinBox,
    QHBoxLayout,
    QLineEdit,
    QMainWindow,
    QMenu,
    QStackedWidget,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from polarlab.app.gui.banner import Banner, WarningBanner, show_in_desktop
from polarlab.app.gui.calibrate.workspace import CalibrateWorkspace
from polarlab.app.gui.capture.workspace import CaptureWorkspace
from polarlab.app.gui.datasets.workspace import DatasetsWorkspace
from polarlab.app.gui.devices.panel import DevicesPanel
from polarlab.app.gui.export.workspace import BatchWorkspace
from polarlab.app.gui.feed import DeviceFeed, Feed
from polarlab.app.gui.help import show_about, show_shortcuts
from polarlab.app.gui.job_status import JobStatus
from polarlab.app.gui.jobs import Job, Jobs
from polarlab.app.gui.keyboard import step_focus
from polarlab.app.gui.library.workspace import LibraryWorkspace
from polarlab.app.gui.live.workspace import LiveWorkspace
from polarlab.app.gui.manual import ManualWindow
from polarlab.app.gui.measure.workspace import MeasureWorkspace
from polarlab.app.gui.meta.workspace import MetaWorkspace
from polarlab.app.gui.notices import FileWarnings
from polarlab.app.gui.questions import confirm
from polarlab.app.gui.settings import Remembered, Settings
from polarlab.app.gui.widgets import action
from polarlab.app.gui.workspace import Services, Workspace
from polarlab.app.workflows.devices import DevicesState
from polarlab.app.workflows.live import LiveState
from polarlab.app.workflows.places import log_file, settings_folder
from polarlab.processing.errors import PolarlabError

WORKSPACES: tuple[type[Workspace], ...] = (
    LiveWorkspace,
    CaptureWorkspace,
    DatasetsWorkspace,
    LibraryWorkspace,
    BatchWorkspace,
    MetaWorkspace,
    CalibrateWorkspace,
    MeasureWorkspace,
)

MANUAL_TOPICS = {
    LiveWorkspace: "live-view.md",
    CaptureWorkspace: "capture.md",
    DatasetsWorkspace: "demosaicing.md#train-and-score",
    LibraryWorkspace: "files.md#open",
    BatchWorkspace: "files.md#convert-and-export",
    MetaWorkspace: "metasurface.md",
    CalibrateWorkspace: "measuring.md#calibrate",
    MeasureWorkspace: "measuring.md#measure-regions",
}

_LAST_MENUS = ("&Devices", "&Window", "&Help")
_ROOMY = QSize(1600, 940)
_CROWDED_WIDTH_PX = 800
_FRAME_MARGINS = QMargins(4, 32, 4, 4)
_Kind = TypeVar("_Kind", bound=Workspace)


class _Remembered(Remembered):
    geometry: str = ""


class MainWindow(QMainWindow):
    closed = Signal()

    def __init__(self, *, remember: bool = True) -> None:
        """With `remember` off, the settings are read but never written."""
        super().__init__()
        self.setWindowTitle("Polarlab")
        self.setAcceptDrops(True)
        self._remember = remember
        self._closing = self._closed = self._wants_motors = False
        self.manual: ManualWindow | None = None
        self.banner = Banner()
        self.warnings = WarningBanner()
        self._file_warnings = FileWarnings(self)
        self._file_warnings.logged.connect(self.warnings.show_warning, Qt.ConnectionType.QueuedConnection)
        tip = "Connect, move and test cameras and motors"
        self.services = Services(
            settings=Settings(settings_folder() / "window.json"),
            feed=Feed(self),
            device_feed=DeviceFeed(self),
            devices_action=action(self, "&Devices", "Ctrl+D", tip, self._show_devices, icon="devices", checkable=True),
            jobs=Jobs(self.banner.show_error, self),
            banner=self.banner,
            warnings=self.warnings,
            status_bar=self.statusBar(),
        )
        self.services.feed.arrived.connect(self._show_session_errors)
        self.services.device_feed.arrived.connect(self._show_session_errors)
        self.services.device_feed.arrived.connect(self._connect_motors)
        self.services.jobs.changed.connect(self._on_jobs_changed)
        self.services.jobs.failed.connect(self._on_job_failed)
        self.job_status = JobStatus(self.services.jobs)
        self.statusBar().addPermanentWidget(self.job_status)
        self.statusBar().setSizeGripEnabled(False)
        # However much it has to say, it must not push the window past the edge of the screen.
        self.statusBar().setMinimumWidth(1)

        self._workspaces = [kind(self.services) for kind in WORKSPACES]
        self._tabs = QStackedWidget()
        self.tab_bar = QTabBar(drawBase=False, usesScrollButtons=False)
        self.tab_bar.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for number, workspace in enumerate(self._workspaces, 1):
            self._tabs.addWidget(workspace)
            self.tab_bar.addTab(workspace.title)
            self.tab_bar.setTabToolTip(number - 1, f"Show the {workspace.title} workspace (Alt+{number})")
            workspace.handed_over.connect(self._hand_over)
            if isinstance(workspace, LibraryWorkspace):
                workspace.play_requested.connect(self._play)
        self.tab_bar.currentChanged.connect(self._tabs.setCurrentIndex)
        self._tabs.currentChanged.connect(self.tab_bar.setCurrentIndex)
        # Beside the menus, the tabs take no height from the views.
        self.tab_bar.setStyleSheet("QTabBar::tab { padding: 3px 18px; font-weight: bold; }")
        self.menuBar().setNativeMenuBar(False)
        self.menuBar().setCornerWidget(self.tab_bar, Qt.Corner.TopLeftCorner)
        self.devices_panel = DevicesPanel(self.services)
        self.devices_panel.hide()
        live, cameras = self.workspace(LiveWorkspace), self.devices_panel.cameras
        cameras.connect_requested.connect(
            lambda name: live.sources.open_camera(name) if live.may_change_source() else None
        )
        cameras.disconnect_requested.connect(lambda: live.sources.close_camera() if live.may_change_source() else None)
        for workspace in self._workspaces:
            if isinstance(workspace, MeasureWorkspace):
                workspace.share_sources(live.sources, live.may_change_source)
            elif isinstance(workspace, CalibrateWorkspace):
                workspace.camera_requested.connect(cameras.connect_requested)
        beside = QHBoxLayout()
        beside.addWidget(self._tabs, 1)
        beside.addWidget(self.devices_panel)
        body = QWidget()
        column = QVBoxLayout(body)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.banner)
        column.addWidget(self.warnings)
        column.addLayout(beside, 1)
        self.setCentralWidget(body)

        self._menus = self._own_menus()
        self._tabs.currentChanged.connect(self._fill_menus)
        self._tabs.currentChanged.connect(lambda index: self._workspaces[index].setFocus())
        self._fill_menus()
        self._workspaces[0].setFocus()

        self._remembered = self.services.settings.section("window", _Remembered)
        if not self.restoreGeometry(QByteArray.fromBase64(self._remembered.geometry.encode(errors="replace"))):
            self.resize(self.screen().availableSize().shrunkBy(_FRAME_MARGINS).boundedTo(_ROOMY))

    def workspace(self, kind: type[_Kind]) -> _Kind:
        return next(workspace for workspace in self._workspaces if isinstance(workspace, kind))

    @property
    def _current(self) -> Workspace:
        return self._workspaces[self._tabs.currentIndex()]

    def _hand_over(self, title: str, paths: list[Path]) -> None:
        workspace = next(workspace for workspace in self._workspaces if workspace.title == title)
        self._tabs.setCurrentWidget(workspace)
        workspace.open_paths(paths)

    def _play(self, paths: list[Path]) -> None:
        self._tabs.setCurrentWidget(live := self.workspace(LiveWorkspace))
        live.sources.open_paths(paths)

    def find_devices(self) -> None:
        """Search, and then connect the motors that were left connected."""
        self.services.devices.search()
        self._wants_motors = True

    def _connect_motors(self, state: DevicesState) -> None:
        # A search holds ports for a moment, and a motor that was opened meanwhile would seem to be in use.
        if self._wants_motors and not state.searching:
            self._wants_motors = False
            self.services.devices.connect_remembered()

    def _show_devices(self) -> None:
        is_shown = self.services.devices_action.isChecked()
        if not is_shown:
            self.devices_panel.hide()
        self._make_room()
        self.devices_panel.setVisible(is_shown)

    def _make_room(self) -> None:
        is_crowded = self.services.devices_action.isChecked() and self.width() < _ROOMY.width()
        # The workspaces' own minimum shrinks too late to keep the panel from pushing the window wider.
        self._tabs.setMinimumWidth(_CROWDED_WIDTH_PX if is_crowded else 0)
        for workspace in self._workspaces:
            workspace.make_room(is_crowded)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.devices_panel.isVisible():
            self._make_room()

    def _own_menus(self) -> dict[str, list[QAction | None]]:
        action(self, "Dismiss the message", "Esc", "Hide the error or warning, or leave a box", self._escape)
        show, step = self._tabs.setCurrentWidget, self._step_workspace
        return {
            "&File": [action(self, "&Quit", "Ctrl+Q", "Close Polarlab", self._ask_and_close)],
            "&Window": [
                *(
                    action(self, each.title, f"Alt+{number}", "Show this workspace", partial(show, each))
                    for number, each in enumerate(self._workspaces, 1)
                ),
                None,
                action(self, "&Next workspace", "Ctrl+Tab", "Show the one to the right", lambda: step(1)),
                action(self, "&Previous workspace", "Ctrl+Shift+Tab", "Show the one to the left", lambda: step(-1)),
                action(self, "F&ull screen", "F11", "Fill the screen, or go back", self._toggle_full_screen),
            ],
            "&Devices": [
                self.services.devices_action,
                action(self, "&Stop the motors", "Ctrl+.", "Stop every motor now", self.services.devices.stop),
            ],
            "&Help": [
                action(self, "&Manual", "F1", "Read about this workspace, or search the manual", self._show_manual),
                action(self, "&Shortcuts", "Shift+F1", "List the keys and mouse gestures", self._show_shortcuts),
                action(self, "Show the &log", "", "Open the log file", lambda: show_in_desktop(log_file())),
                action(self, "&About Polarlab", "", "The version and the conventions", lambda: show_about(self)),
            ],
        }

    def _fill_menus(self) -> None:
        added = self._current.menus
        for menu in self.menuBar().findChildren(QMenu):
            if menu.title():
                menu.deleteLater()
        self.menuBar().clear()
        for title in sorted({**self._menus, **added}, key=_menu_place):
            menu = self.menuBar().addMenu(title)
            menu.setToolTipsVisible(True)
            for item in (*added.get(title, ()), None, *self._menus.get(title, ())):
                if item is None:
                    menu.addSeparator()
                else:
                    menu.addAction(item)

    def _step_workspace(self, step: int) -> None:
        self._tabs.setCurrentIndex((self._tabs.currentIndex() + step) % self._tabs.count())

    def _escape(self) -> None:
        focus = self.focusWidget()
        if self.banner.isVisible() or self.warnings.isVisible():
            self.banner.hide()
            self.warnings.dismiss()
        elif not isinstance(focus, QLineEdit):
            if isinstance(focus, QDoubleSpinBox):
                # Leaving the box would apply what is half typed.
                focus.setValue(focus.value())
            self._current.setFocus()

    def _show_manual(self) -> None:
        self.manual = self.manual or ManualWindow(self)
        self.manual.show_topic(MANUAL_TOPICS[type(self._current)])

    def _show_shortcuts(self) -> None:
        show_shortcuts(self, self._current)

    def focusNextPrevChild(self, forwards: bool) -> bool:
        step_focus(self, forwards=forwards)
        return True

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _local_paths(event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        # Accepting a move would let the file manager delete the original.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        paths = _local_paths(event.mimeData())
        for workspace in (self._current, *self._workspaces):
            if workspace.open_paths(paths):
                self._tabs.setCurrentWidget(workspace)
                return

    def _losses(self) -> list[str]:
        return [] if self._closing else [loss for each in self._workspaces for loss in each.losses_on_closing()]

    def _ask_and_close(self) -> None:
        if losses := self._losses():
            words = "\n".join((*losses, "", "Close Polarlab all the same?"))
            confirm(self, "Close Polarlab", words, yes="Close", no="Keep working", on_yes=self.close)
        else:
            self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        # Only the close button asks. A signal to end the program has nobody to answer.
        if event.spontaneous() and self._losses():
            event.ignore()
            self._ask_and_close()
        elif not all(workspace.may_close(self.close) for workspace in self._workspaces):
            event.ignore()
        elif any(job.must_finish for job in self.services.jobs.running):
            event.ignore()
            # Asked twice, the window stops waiting for what can be cancelled.
            if self._closing:
                for job in self.services.jobs.running:
                    job.cancel.set()
            self._closing = True
            self.job_status.announce_exit(True)
        else:
            self.shut_down()

    def _show_session_errors(self, state: LiveState | DevicesState) -> None:
        if state.errors:
            self.banner.show_error(PolarlabError(" ".join(dict.fromkeys(state.errors))))

    def _on_jobs_changed(self) -> None:
        if self._closing and not any(job.must_finish for job in self.services.jobs.running):
            self.close()

    def _on_job_failed(self, job: Job) -> None:
        # Closing now would hide that the work being waited for has failed.
        if job.must_finish:
            self._closing = False
            self.job_status.announce_exit(False)

    def shut_down(self) -> None:
        """Save the settings, and end every thread. Safe to call twice."""
        if self._closed:
            return
        self._closed = True
        self._remembered.geometry = bytes(self.saveGeometry().toBase64().data()).decode()
        for workspace in self._workspaces:
            workspace.shut_down()
        if self._remember:
            self.services.settings.save()
        self.hide()
        if self.manual:
            self.manual.close()
        # Jobs go first, since one may have a device to give back.
        self.services.jobs.close()
        self.services.device_feed.close()
        self.services.feed.close()
        self._file_warnings.close()
        self.closed.emit()


def _menu_place(title: str) -> int:
    return _LAST_MENUS.index(title) if title in _LAST_MENUS else -1


def _local_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
