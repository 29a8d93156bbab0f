"""Brings back a project's calibration, model and source, asking wherever that is not plain."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.shell.project_bar import ProjectBar, Ways
from polarlab.app.gui.shell.project_parts import ProjectParts
from polarlab.app.gui.widgets.saving import ask_for_file, ask_for_folder
from polarlab.app.workflows.live.state import LiveState
from polarlab.app.workflows.project.file import Obstacle, Project, SourceFinding
from polarlab.app.workflows.project.record import ROLES, Role

_CAMERA = (
    "The project uses the camera {}. Its regions, pixel size and reference hold only if the camera, "
    "the lens and the light stand as they did."
)


class ProjectSource(QObject):
    """The source comes last, so that no number is shown without its calibration and model."""

    arrived = Signal()
    """Its frame is on screen, or it has no source."""
    left = Signal()
    """The operator opened another source."""

    def __init__(self, services: Services, parts: ProjectParts, bar: ProjectBar) -> None:
        super().__init__(bar)
        self.awaited: Project | None = None
        self.was_helped = False
        """Whether the operator located a file, or accepted another."""
        self.roles: list[Role] = []
        """The files that are still to be found."""
        self._services, self._parts, self._bar, self._picker = services, parts, bar, parts.live.sources
        self._wanted: object = None
        self._is_open = False
        self._job: Job | None = None
        self._picker.opened.connect(self._follow_picker)
        services.feed.arrived.connect(self._follow_frames)

    @property
    def is_busy(self) -> bool:
        return self.awaited is not None and self._bar.isHidden()

    def start(self, project: Project) -> None:
        self.stop()
        self.awaited, self.was_helped = project, False
        self.roles = [role for role in ROLES if role in project.settings.files]
        self._go_on(project)

    def stop(self) -> None:
        if self._job:
            self._job.cancel.set()
        self.awaited, self._wanted, self._is_open = None, None, False
        self._bar.hide()

    def _go_on(self, project: Project) -> None:
        camera = project.settings.camera
        if self.roles:
            self._find(project)
        elif camera is None:
            self._bar.hide()
            self.arrived.emit()
        elif self._picker.is_built_in(camera):
            self._connect(camera)
        else:
            self._bar.offer(
                _CAMERA.format(camera), {"Connect it": ("Look for this camera", partial(self._connect, camera))}
            )

    def _connect(self, camera: str) -> None:
        self._wanted = camera
        self._picker.find_camera(camera)

    def _find(self, project: Project, at: Sequence[Path] = (), *, on_network: bool = False) -> None:
        if project is not self.awaited:
            return
        role = self.roles[0]
        self._bar.hide()
        self.was_helped |= bool(at)
        self._job = self._services.jobs.start(
            "Opening the project",
            lambda _: project.find(role, at=at, on_network=on_network),
            partial(self._show_finding, project, role),
        )

    def _show_finding(self, project: Project, role: Role, found: SourceFinding) -> None:
        if found.obstacle is None:
            self._use(project, role, found.paths)
            return

        def accept() -> None:
            self.was_helped = True
            self._use(project, role, found.paths)

        ways = {"Locate…": ("Show where it is now", partial(self._locate, project, role, is_folder=False))}
        if role == "source" and not Path(project.settings.files[role].links[0].name).suffix.strip("."):
            ways["Locate a folder…"] = "Show where it is now", partial(self._locate, project, role, is_folder=True)
        on: dict[Obstacle, Ways] = {
            Obstacle.ON_NETWORK: {"Open it": ("Reach that computer", partial(self._find, project, on_network=True))},
            Obstacle.CHANGED: {"Use it all the same": ("Check that the regions still lie on the sample", accept)},
            Obstacle.MISSING: {} if role == "source" else {"Go on without it": ("Numbers may differ", accept)},
        }
        self._bar.offer(f"{found.words} The rest of the project is kept.", {**ways, **on[found.obstacle]})

    def _locate(self, project: Project, role: Role, *, is_folder: bool) -> None:
        files = project.settings.files[role]
        ask = ask_for_folder if is_folder else ask_for_file
        title = f"Locate {files.links[0].name}"
        ask(self._bar.window(), title, project.folder, lambda path: self._find(project, files.beside(path)))

    def _use(self, project: Project, role: Role, paths: list[Path]) -> None:
        if role == "source":
            self._bar.hide()
            self._wanted = paths
            self._picker.open_paths(paths, project.settings.importing)
        else:
            self._parts.use(role, paths[0] if paths else None)
            self.roles.remove(role)
            self._go_on(project)

    def _follow_picker(self) -> None:
        camera, paths, _ = self._picker.source
        if self.awaited is None or not (camera or paths):
            return
        if (camera or paths) != self._wanted:
            self.left.emit()
            return
        self._is_open = True
        self._bar.hide()
        if paths:
            self._services.session.pause()
            self._services.session.seek(self.awaited.settings.frame)

    def _follow_frames(self, state: LiveState) -> None:
        is_there = not state.playback or (state.shown is not None and state.shown.position == state.playback.position)
        if self._is_open and state.frame and is_there:
            self._is_open = False
            # Every workspace must have seen this frame first.
            QTimer.singleShot(0, self, self.arrived.emit)
