"""What the window gives each of its workspaces, and what it expects of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QStatusBar, QWidget

from polarlab.app.gui.base.feed import DeviceFeed, Feed
from polarlab.app.gui.base.jobs import Jobs
from polarlab.app.gui.base.settings import Settings
from polarlab.app.gui.widgets.banner import Banner, WarningBanner
from polarlab.app.gui.widgets.folding import Fold
from polarlab.app.gui.widgets.saving import ask_where_to_save
from polarlab.app.workflows.devices.controller import DeviceController
from polarlab.app.workflows.live.session import LiveSession

MENUS = ("&File", "&Edit", "&View", "&Run", "&Devices", "&Window", "&Help")
"""The same in every workspace."""
_MESSAGE_MS = 20_000


@dataclass(frozen=True)
class Services:
    settings: Settings
    feed: Feed
    device_feed: DeviceFeed
    devices_action: QAction
    """Shows or hides the Devices panel. Put it in a workspace's toolbar."""
    jobs: Jobs
    banner: Banner
    warnings: WarningBanner
    status_bar: QStatusBar

    @property
    def session(self) -> LiveSession:
        return self.feed.session

    @property
    def devices(self) -> DeviceController:
        return self.device_feed.controller

    def announce(self, message: str) -> None:
        self.status_bar.showMessage(message, _MESSAGE_MS)

    def ask_and_save(self, parent: QWidget, what: str, suggestion: Path, write: Callable[[Path], object]) -> None:
        """`write` runs in a job, and may replace the file, since the dialog has asked."""

        def save(path: Path) -> None:
            self.jobs.start(
                f"Saving {what}", lambda _: write(path), lambda _: self.announce(f"Saved {path}"), must_finish=True
            )

        ask_where_to_save(parent, f"Save {what}", suggestion, save)


class Workspace(QWidget):
    """One page of the window. Its menus and shortcuts work only while it is shown."""

    title = ""
    manual_topic = ""
    """The link that F1 follows."""
    gestures: Sequence[tuple[str, str]] = ()
    """What the mouse and the keys do on its picture, for the list of shortcuts."""
    handed_over = Signal(str, object)
    """Asks the window to show the workspace with this title, and to open these paths there."""
    camera_requested = Signal(str)
    """Asks Live, which owns the source, to connect the camera with this id."""
    play_requested = Signal(object)
    """Asks Live to show or play these paths."""

    def __init__(self, services: Services) -> None:
        super().__init__()
        self.services = services
        self.menus: dict[str, list[QAction | None]] = {}
        """The entries under each title of `MENUS`; None is a separator."""

    def open_paths(self, paths: Sequence[Path]) -> bool:
        """Open files or folders that were dropped on the window, or return False to leave them to the others."""
        return False

    def folds(self) -> list[Fold]:
        """Its side panels, as `flanked` laid them out."""
        return self.findChildren(Fold)

    def make_room(self, wanted: bool) -> None:
        """The Devices panel is open in a narrow window, so hide what can be spared; or that is over."""

    def losses_on_closing(self) -> list[str]:
        """What would end or be discarded, a sentence each. The window asks once, for all workspaces."""
        return []

    def may_close(self, close: Callable[[], object]) -> bool:
        """Whether the window may close now. A workspace that asks the operator first calls `close` on a yes."""
        return True

    def shut_down(self) -> None:
        """Stop timers and bring the remembered settings up to date. The window is closing."""
