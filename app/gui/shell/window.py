"""The main window: a shell of menus, banner and status bar around the workspaces."""

from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QByteArray, QMargins, QMimeData, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QWidget

from polarlab.app.gui.base.feed import DeviceFeed, Feed
from polarlab.app.gui.base.jobs import Jobs
from polarlab.app.gui.base.notices import FileWarnings
from polarlab.app.gui.base.settings import Remembered, Settings
from polarlab.app.gui.base.workspace import Services, Workspace
from polarlab.app.gui.shell.closing import CloseGuard
from polarlab.app.gui.shell.computing import Computing
from polarlab.app.gui.shell.help import Help
from polarlab.app.gui.shell.job_status import JobStatus
from polarlab.app.gui.shell.menu_bar import MenuBar, Menus
from polarlab.app.gui.shell.project_parts import ProjectParts
from polarlab.app.gui.shell.projects import Projects, is_project
from polarlab.app.gui.shell.room import SidePanels, WholeScreen
from polarlab.app.gui.shell.room_actions import RoomActions
from polarlab.app.gui.widgets.banner import Banner, WarningBanner
from polarlab.app.gui.widgets.controls import action
from polarlab.app.gui.widgets.keyboard import TypingGuard, step_focus
from polarlab.app.gui.widgets.layouts import stack
from polarlab.app.gui.workspaces.calibrate.workspace import CalibrateWorkspace
from polarlab.app.gui.workspaces.capture.workspace import CaptureWorkspace
from polarlab.app.gui.workspaces.datasets.workspace import DatasetsWorkspace
from polarlab.app.gui.workspaces.devices.panel import DevicesPanel
from polarlab.app.gui.workspaces.export.workspace import BatchWorkspace
from polarlab.app.gui.workspaces.library.workspace import LibraryWorkspace
from polarlab.app.gui.workspaces.live.workspace import LiveWorkspace
from polarlab.app.gui.workspaces.measure.workspace import MeasureWorkspace
from polarlab.app.gui.workspaces.meta.workspace import MetaWorkspace
from polarlab.app.workflows.devices.state import DevicesState
from polarlab.app.workflows.live.state import LiveState
from polarlab.app.workflows.runtime.places import settings_folder
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.core.registry import all_faults

_PURPOSES: dict[type[Workspace], str] = {
    LiveWorkspace: "See, record and play frames",
    CalibrateWorkspace: "Measure the camera's own errors, so that they are corrected",
    MeasureWorkspace: "Read regions, rotation and birefringence",
    CaptureWorkspace: "Capture ground truth with a polarizer and filters",
    DatasetsWorkspace: "Review captured scenes, and train or score methods on them",
    LibraryWorkspace: "Browse all that is saved",
    BatchWorkspace: "Export many files at once",
    MetaWorkspace: "Simulate and design a full-Stokes camera",
}
WORKSPACES = tuple(_PURPOSES)
"""In the order of a day's work."""
_SHOWING_THE_SOURCE = (LiveWorkspace, CalibrateWorkspace, MeasureWorkspace, CaptureWorkspace)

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
        self._typing_guard = TypingGuard(self)
        self._remember = remember
        self._closed = self._wants_motors = False
        self.help = Help(self, lambda: self._current)
        self.banner = Banner()
        self.warnings = WarningBanner()
        self.load_faults = WarningBanner()
        if faults := all_faults():
            self.load_faults.show_warning(" ".join(faults))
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
        self.job_status = JobStatus(self.services.jobs, self.statusBar())
        self.statusBar().addPermanentWidget(self.job_status)
        self.computing = Computing(self.services.settings)
        self.statusBar().addPermanentWidget(self.computing)
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().setContentsMargins(0, 0, 8, 0)
        # However much it has to say, it must not push the window past the edge of the screen.
        self.statusBar().setMinimumWidth(1)

        self._workspaces: list[Workspace] = []
        """Those that have been built."""
        self._is_crowded = False
        self.projects = Projects(
            self, self.services, self._project_parts, lambda: self._current.title, self._show_titled
        )
        self._guard = CloseGuard(self, self._workspaces, self.services.jobs, self.job_status, self.projects)
        self._side_panels = SidePanels(self.services.settings)
        self.whole_screen = WholeScreen(self, (self.banner, self.warnings))
        self._room = RoomActions(self, self._side_panels, self.whole_screen, lambda: self._current)
        self._menu_bar = MenuBar(_PURPOSES, self._room.picture_action)
        self.setMenuBar(self._menu_bar)
        self.tab_bar = self._menu_bar.tabs
        self._pages = QStackedWidget()
        self.devices_panel = DevicesPanel(self.services)
        self.devices_panel.hide()
        self.devices_panel.cameras.connect_requested.connect(self._change_camera)
        self.devices_panel.cameras.disconnect_requested.connect(self._change_camera)
        beside = stack(self._pages, self.devices_panel, grows=self._pages, across=True)
        body = QWidget()
        body.setLayout(stack(self.banner, self.load_faults, self.warnings, self.projects.bar, beside, grows=beside))
        self.setCentralWidget(body)

        self._menus = self._own_menus()
        self.tab_bar.currentChanged.connect(self._show_page)
        self._show_page(0)

        self._remembered = self.services.settings.section("window", _Remembered)
        if not self.restoreGeometry(QByteArray.fromBase64(self._remembered.geometry.encode(errors="replace"))):
            self.resize(self.screen().availableSize().shrunkBy(_FRAME_MARGINS).boundedTo(_ROOMY))

    def workspace(self, kind: type[_Kind]) -> _Kind:
        """Each is built when it is first wanted, so that the first frame waits only for Live."""
        for built in self._workspaces:
            if isinstance(built, kind):
                return built
        workspace = kind(self.services)
        self._workspaces.append(workspace)
        self._pages.addWidget(workspace)
        workspace.handed_over.connect(self._hand_over)
        workspace.camera_requested.connect(self._change_camera)
        workspace.play_requested.connect(self._play)
        if isinstance(workspace, MeasureWorkspace):
            live = self.workspace(LiveWorkspace)
            workspace.share_sources(live.sources, live.may_change_source)
            workspace.lend_to(live.viewer)
        self._side_panels.adopt(workspace)
        workspace.make_room(self._is_crowded)
        return workspace

    @property
    def _current(self) -> Workspace:
        return self.workspace(WORKSPACES[self.tab_bar.currentIndex()])

    def _show(self, kind: type[Workspace]) -> None:
        self.tab_bar.setCurrentIndex(WORKSPACES.index(kind))

    def _show_titled(self, title: str) -> None:
        self._show(next((kind for kind in WORKSPACES if kind.title == title), LiveWorkspace))

    def _project_parts(self) -> ProjectParts:
        return ProjectParts(self.services, self.workspace(LiveWorkspace), self.workspace(MeasureWorkspace))

    def _show_page(self, index: int) -> None:
        self.whole_screen.leave()
        self._pages.setCurrentWidget(workspace := self.workspace(WORKSPACES[index]))
        self._menu_bar.fill(self._menus, workspace.menus)
        self.workspace(LiveWorkspace).note_source_shown(isinstance(workspace, _SHOWING_THE_SOURCE))
        workspace.setFocus()

    def _change_camera(self, camera_id: str | None = None) -> None:
        """None disconnects it."""
        live = self.workspace(LiveWorkspace)
        if not live.may_change_source():
            return
        if camera_id is None:
            live.sources.close_camera()
        else:
            live.sources.open_camera(camera_id)

    def _hand_over(self, title: str, paths: list[Path]) -> None:
        self._show_titled(title)
        self._current.open_paths(paths)

    def _play(self, paths: list[Path]) -> None:
        self._show(LiveWorkspace)
        self.workspace(LiveWorkspace).sources.open_paths(paths)

    def _combine(self) -> None:
        from polarlab.app.gui.workspaces.combine.dialog import CombineDialog

        dialog = CombineDialog(self.services, self)
        dialog.opened.connect(self._play)
        dialog.open()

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
        self.whole_screen.leave()
        is_shown = self.services.devices_action.isChecked()
        if not is_shown:
            self.devices_panel.hide()
        self._make_room()
        self.devices_panel.setVisible(is_shown)

    def _make_room(self) -> None:
        self._is_crowded = self.services.devices_action.isChecked() and self.width() < _ROOMY.width()
        # The workspaces' own minimum shrinks too late to keep the panel from pushing the window wider.
        self._pages.setMinimumWidth(_CROWDED_WIDTH_PX if self._is_crowded else 0)
        for workspace in self._workspaces:
            workspace.make_room(self._is_crowded)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.devices_panel.isVisible():
            self._make_room()

    def _own_menus(self) -> Menus:
        action(self, "Dismiss the message", "Esc", "Hide the error or warning, or leave a box", self._escape)
        show, step = self._show, self._step_workspace
        return {
            "&File": [
                action(
                    self,
                    "Merge or reduce frames…",
                    "",
                    "HDR, full Stokes or Mueller, from your own frames",
                    self._combine,
                ),
                None,
                *self.projects.actions,
                action(self, "&Quit", "Ctrl+Q", "Close Polarlab", self._guard.ask_and_close),
            ],
            "&Window": [
                *(
                    action(self, each.title, f"Alt+{number}", "Show this workspace", partial(show, each))
                    for number, each in enumerate(WORKSPACES, 1)
                ),
                None,
                action(self, "&Next workspace", "Ctrl+Tab", "Show the one to the right", lambda: step(1)),
                action(self, "&Previous workspace", "Ctrl+Shift+Tab", "Show the one to the left", lambda: step(-1)),
                None,
                *self._room.actions,
                None,
                action(
                    self, "&Jobs", "Ctrl+J", "List all that is running, with its time left", self.job_status.open_list
                ),
            ],
            "&Devices": [
                self.services.devices_action,
                action(self, "&Stop the motors", "Ctrl+.", "Stop every motor now", self.services.devices.stop),
                None,
                *self.computing.choices.values(),
            ],
            "&Help": self.help.actions,
        }

    def _step_workspace(self, step: int) -> None:
        self.tab_bar.setCurrentIndex((self.tab_bar.currentIndex() + step) % self.tab_bar.count())

    def _escape(self) -> None:
        if self.banner.isVisible() or self.warnings.isVisible() or self.load_faults.isVisible():
            self.load_faults.hide()
            self.banner.hide()
            self.warnings.dismiss()
        else:
            self._room.step_back()

    def focusNextPrevChild(self, forwards: bool) -> bool:
        # Qt also calls this when the focused control is disabled or hidden. Space must not then press another.
        if (focus := self.focusWidget()) and not (focus.isEnabled() and focus.isVisible()):
            focus.clearFocus()
        else:
            step_focus(self.whole_screen if self.whole_screen.is_on else self, forwards=forwards)
        return True

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _local_paths(event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        # Accepting a move would let the file manager delete the original.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        paths = _local_paths(event.mimeData())
        if project := next(filter(is_project, paths), None):
            self.projects.open(project)
            return
        for kind in (type(self._current), *WORKSPACES):
            if self.workspace(kind).open_paths(paths):
                self._show(kind)
                return

    def closeEvent(self, event: QCloseEvent) -> None:
        # Only the close button asks. A signal to end the program has nobody to answer.
        if self._guard.lets_close(may_ask=event.spontaneous()):
            self.shut_down()
        else:
            event.ignore()

    def _show_session_errors(self, state: LiveState | DevicesState) -> None:
        if state.errors:
            self.banner.show_error(PolarlabError(" ".join(dict.fromkeys(state.errors))))

    def shut_down(self) -> None:
        """Save the settings, and end every thread. Safe to call twice."""
        if self._closed:
            return
        self._closed = True
        self.whole_screen.leave()
        self._remembered.geometry = bytes(self.saveGeometry().toBase64().data()).decode()
        for workspace in self._workspaces:
            workspace.shut_down()
        if self._remember:
            self.services.settings.save()
        self.hide()
        self.help.close()
        # Jobs go first, since one may have a device to give back.
        self.services.jobs.close()
        self.services.device_feed.close()
        self.services.feed.close()
        self._file_warnings.close()
        self.computing.shut_down()
        self.closed.emit()


def _local_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
