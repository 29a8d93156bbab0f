"""What the window gives each of its workspaces, and what it expects of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QStatusBar, QWidget

from polarlab.app.gui.banner import Banner
from polarlab.app.gui.feed import Feed
from polarlab.app.gui.jobs import Jobs
from polarlab.app.gui.settings import Settings
from polarlab.app.workflows.live import LiveSession


@dataclass(frozen=True)
class Services:
    settings: Settings
    feed: Feed
    jobs: Jobs
    banner: Banner
    status_bar: QStatusBar

    @property
    def session(self) -> LiveSession:
        return self.feed.session


class Workspace(QWidget):
    """One page of the window. Its menus and shortcuts work only while it is shown."""

    title = ""

    def __init__(self, services: Services) -> None:
        super().__init__()
        self.services = services
        self.menus: dict[str, list[QAction | None]] = {}
        """The entries under each menu's title; None is a separator."""

    def open_paths(self, paths: Sequence[Path]) -> bool:
        """Open files or folders that were dropped on the window, or return False to leave them to the others."""
        return False

    def shut_down(self) -> None:
        """Stop timers and bring the remembered settings up to date. The window is closing."""
