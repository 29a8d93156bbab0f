"""The viewer over a scene of whole angles, at capture and in a dataset."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QAction, QKeyEvent

from polarlab.app.gui.base.feed import Feed
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.overlay import Overlay
from polarlab.app.gui.viewer.viewer import Viewer
from polarlab.app.gui.viewer.views import Mode
from polarlab.app.gui.widgets.results import ENTER_KEYS
from polarlab.app.gui.widgets.zoom import ARROWS
from polarlab.app.workflows.live.playlist import PlayedItem
from polarlab.app.workflows.live.state import LiveState
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.experiments.scene import SceneChecks
from polarlab.processing.products import ProductChoice

GESTURES = (
    ("Double-click, or Enter", "Enlarge a picture, or go back. Enter starts at a suspect plane."),
    ("Arrow keys", "Show the enlarged picture's neighbour in its place"),
    ("Wheel, and drag", "Zoom and move all pictures together"),
    ("Click", "Pin the probe"),
)


class SceneViewer(Viewer):
    """Its Channels view holds the scene's own planes and residual. Call `shut_down` in the end."""

    def __init__(self, services: Services, name: str, owner: QObject) -> None:
        super().__init__(services, name, feed=Feed(owner))
        self.sections.needs_frame = True
        self.scene: SceneChecks | None = None
        self.enlarged: ProductChoice | None = None
        self.canvas.tile_activated.disconnect(self.view_bar.enlarge_or_return)
        self.canvas.tile_activated.connect(self._activate)
        self.view_bar.mode_actions[Mode.CHANNELS].triggered.connect(lambda: self.enlarge(None))
        self.playback_bar.setMaximumHeight(0)  # Its note on whole images would be wrong for a demosaiced scene.
        self.add_overlay(_Stepping(self))
        self._feed.arrived.connect(self._report)

    def show_scene(self, scene: SceneChecks | None, notice: str = "", *, name: str = "", path: Path = Path()) -> None:
        """Have it `prepared` in a job first. The zoom and an enlarged picture stay for the next."""
        self.scene = scene
        self.session.hold(PlayedItem(scene.item, path, None, 0, 1, name, (), 0) if scene else None)
        self.set_experiment(scene)
        self.show_notice(notice)
        if scene:
            self.enlarge(self.enlarged if any(self.enlarged in row for row in scene.grid) else None)

    @property
    def shows_scene(self) -> bool:
        """Whether its pictures are on screen."""
        return self.scene is not None and self.live_state.frame is self.scene.item and self.canvas.is_filled

    @property
    def view_menu(self) -> list[QAction | None]:
        return [*self.view_bar.mode_actions.values(), None, *self.view_bar.zoom.actions]

    def enlarge(self, choice: ProductChoice | None) -> None:
        self.enlarged = choice
        if self.scene:
            self.view_bar.set_own_grid(((choice,),) if choice else self.scene.grid)

    def shut_down(self) -> None:
        self._feed.close()

    def _activate(self, choice: ProductChoice) -> None:
        if self.view_bar.mode is Mode.CHANNELS:
            self.enlarge(None if self.enlarged else replace(choice, strokes=False))
        else:
            self.view_bar.enlarge_or_return(choice)

    def _report(self, state: LiveState) -> None:
        for message in state.errors:
            self.services.banner.show_error(PolarlabError(message))


class _Stepping(Overlay):
    """Stepping between two planes in one place makes a shift easy to see."""

    has_marks = False

    def __init__(self, viewer: SceneViewer) -> None:
        super().__init__(viewer)
        self._viewer = viewer
        viewer.canvas.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # Otherwise the window takes Esc, to dismiss a message.
        is_escape = isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape
        if is_escape and event.type() == QEvent.Type.ShortcutOverride and self._viewer.enlarged:
            event.accept()
            return True
        return False

    def key(self, event: QKeyEvent) -> bool:
        viewer, scene, enlarged = self._viewer, self._viewer.scene, self._viewer.enlarged
        if scene is None or viewer.view_bar.mode is not Mode.CHANNELS:
            return False
        if enlarged and event.key() in (*ENTER_KEYS, Qt.Key.Key_Escape):
            viewer.enlarge(None)
        elif enlarged and event.key() in ARROWS:
            across, down = ARROWS[event.key()]
            line = next(line for line, row in enumerate(scene.grid) if enlarged in row)
            row = scene.grid[(line + down) % len(scene.grid)]
            viewer.enlarge(row[(min(scene.grid[line].index(enlarged), len(row) - 1) + across) % len(row)])
        elif event.key() in ENTER_KEYS:
            viewer.enlarge(max((choice for row in scene.grid for choice in row), key=scene.is_suspect))
        else:
            return False
        return True
