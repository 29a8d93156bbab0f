"""The File menu's projects: opening, saving, and asking before work is lost."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.composer.remembered import composed
from polarlab.app.gui.shell.project_bar import ProjectBar
from polarlab.app.gui.shell.project_parts import ProjectParts, substance_of
from polarlab.app.gui.shell.project_source import ProjectSource
from polarlab.app.gui.widgets.controls import action, disable_because, plain_tip
from polarlab.app.gui.widgets.questions import confirm
from polarlab.app.gui.widgets.saving import ask_for_file, ask_how_to_save, unused_path
from polarlab.app.workflows.project.file import Project
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.core.errors import PolarlabError
from polarlab.processing.measuring.region_file import PROJECT_SUFFIX

_MAX_RECENT = 8
_OF_THE_SOURCE = ("importing", "frame", "camera", "drawn_on", "calibration_name", "series_applies")
_LOGGING = "A measurement log is running. Stop it before you open a project."


class _Remembered(Remembered):
    recent: tuple[Path, ...] = ()


class Projects(QObject):
    def __init__(
        self,
        window: QWidget,
        services: Services,
        parts: Callable[[], ProjectParts],
        workspace: Callable[[], str],
        show_workspace: Callable[[str], object],
    ) -> None:
        """`parts` builds the workspaces that it needs, so it is called only once a project is wanted."""
        super().__init__(window)
        self.path: Path | None = None
        self.bar = ProjectBar()
        self._window, self._services, self._make_parts = window, services, parts
        self._workspace, self._show_workspace = workspace, show_workspace
        self._remembered = services.settings.section("projects", _Remembered)
        self._saved: object = None
        self._reading: Job | None = None
        self._unplaced: Project | None = None
        """One whose regions fit nothing on screen. They are saved again until others are drawn."""
        self._first_figure = composed(services)
        self.recent_menu = QMenu("Recent projects", window, toolTipsVisible=True)
        self.recent_menu.aboutToShow.connect(self._list_recent)
        tip = "Keep the source, views, regions, experiment and figure in one file"
        self.open_action = action(window, "Open pro&ject…", "Ctrl+P", "Go on where it was saved", self._browse)
        self.save_action = action(window, "Save project", "Ctrl+Shift+S", tip, lambda: self.save())
        self.save_as_action = action(window, "Save project as…", "", tip, lambda: self._ask_where(None))
        self.close_action = action(window, "Close project", "", "Go on working outside it", self._ask_to_close)
        self._enable()

    @property
    def actions(self) -> list[QAction | None]:
        opening = self.open_action, self.recent_menu.menuAction()
        return [*opening, self.save_action, self.save_as_action, self.close_action, None]

    @property
    def is_changed(self) -> bool:
        return self.path is not None and substance_of(self._gather()) != self._saved

    @property
    def is_opening(self) -> bool:
        return self._reading in self._services.jobs.running or (self.path is not None and self._source.is_busy)

    def losses(self) -> list[str]:
        return [f"The project {self.path.stem} has unsaved changes."] if self.path and self.is_changed else []

    def open(self, path: Path) -> None:
        """Nothing changes until the file has been read, and the operator has agreed to what would be lost."""
        if self._reading:
            self._reading.cancel.set()
        self._reading = self._services.jobs.start(
            "Opening the project", lambda _: Project.load(path), partial(self._ask_to_take, path.absolute())
        )

    def save(self, then: Callable[[], object] | None = None) -> None:
        """`then` is called once the file is whole."""
        if self.path:
            self._write(self.path, then)
        else:
            self._ask_where(then)

    @cached_property
    def _parts(self) -> ProjectParts:
        return self._make_parts()

    @cached_property
    def _source(self) -> ProjectSource:
        source = ProjectSource(self._services, self._parts, self.bar)
        source.arrived.connect(self._arrive)
        source.left.connect(self._leave)
        return source

    def _gather(self) -> Project:
        """What could not be put in the window yet stays as it was saved."""
        project, awaited = self._parts.gather(self._workspace()), self._source.awaited
        if awaited:
            now, then = project.settings, awaited.settings
            files = now.files | {role: then.files[role] for role in self._source.roles}
            uses = now.references | {
                name: then.references[name]
                for name, reference in project.references.items()
                if reference is awaited.references.get(name)
            }
            kept = {name: getattr(then, name) for name in _OF_THE_SOURCE}
            project = project.changed(files=files, references=uses, **kept)
            return replace(project, regions=awaited.regions, folder=awaited.folder)
        if self._unplaced and project.regions is None:
            project = project.changed(drawn_on=self._unplaced.settings.drawn_on)
            return replace(project, regions=self._unplaced.regions)
        return project

    def _browse(self) -> None:
        ask_for_file(self._window, "Open a project", self._folder, self.open, f"Polarlab projects (*{PROJECT_SUFFIX})")

    @property
    def _folder(self) -> Path:
        return self._remembered.recent[0].parent if self._remembered.recent else default_output_folder()

    def _ask_to_take(self, path: Path, project: Project) -> None:
        if not self._may_open():
            return
        losses = [*self.losses(), *self._parts.measure.losses_on_closing()]
        if self.path is None:
            now = self._gather()
            if now.regions not in (None, project.regions):
                losses.append("The present regions are in no project.")
            if now.settings.figure not in (self._first_figure, project.settings.figure):
                losses.append("The present figure is in no project.")
        # Saving may rewrite the very file that was read.
        take, reopen = partial(self._take, path, project), partial(self.open, path)
        self._ask("Open a project", losses, f"Open {path.stem} all the same?", "Open", take, reopen)

    def _ask_to_close(self) -> None:
        self._ask("Close the project", self.losses(), "Close it all the same?", "Close it", self._close, self._close)

    def _ask(
        self,
        title: str,
        losses: list[str],
        question: str,
        yes: str,
        unsaved: Callable[[], object],
        saved: Callable[[], object],
    ) -> None:
        if losses:
            words, first = "\n".join((*losses, "", question)), ("Save first", partial(self.save, saved))
            confirm(self._window, title, words, yes=yes, no="Keep working", on_yes=unsaved, other=first)
        else:
            unsaved()

    def _may_open(self) -> bool:
        if self._parts.measure.overlay.is_locked:
            self._services.banner.show_error(PolarlabError(_LOGGING))
            return False
        return self._parts.live.may_change_source()

    def _take(self, path: Path, project: Project) -> None:
        if not self._may_open():
            return
        self._source.stop()
        self._parts.live.sources.close_source()
        self._parts.close_composer()
        self._unplaced = None
        self._show_workspace(self._parts.restore(project))
        self._note_saved(path, project)
        self._source.start(project)
        self._saved = substance_of(self._gather())

    def _arrive(self) -> None:
        if (awaited := self._source.awaited) is None:
            return
        self._source.stop()
        self._unplaced = None if self._parts.arrive(awaited) else awaited
        if self._parts.notes:
            self.bar.offer(" ".join(dict.fromkeys(self._parts.notes)), {"Dismiss": ("Hide this note", self.bar.hide)})
        is_as_saved = self._parts.inputs_match(awaited) and not self._source.was_helped
        self._saved = substance_of(self._gather()) if is_as_saved else None

    def _leave(self) -> None:
        self._unplaced = self._source.awaited
        self._source.stop()

    def _close(self) -> None:
        self._source.stop()
        self.path = self._unplaced = None
        self._parts.note_saved(None)
        self._show_path()

    def _ask_where(self, then: Callable[[], object] | None) -> None:
        paths = [self.path] if self.path else self._parts.live.sources.source[1]
        folder, stem = (paths[0].parent, paths[0].stem) if paths else (self._folder, "project")
        suggestion = unused_path(folder, stem, PROJECT_SUFFIX)
        kinds = {"Polarlab projects": PROJECT_SUFFIX}
        ask_how_to_save(self._window, "Save the project", suggestion, kinds, lambda path, _: self._write(path, then))

    def _write(self, path: Path, then: Callable[[], object] | None) -> None:
        project = self._gather()
        # The dialog asked only about the name that was typed.
        is_named = is_project(path)
        path = path if is_named else path.with_name(path.name + PROJECT_SUFFIX)

        def note(_: None) -> None:
            self._saved = substance_of(project)
            self._note_saved(path.absolute(), project)
            self._services.announce(f"Saved the project as {path}")
            if then:
                then()

        self._services.jobs.start(
            "Saving the project", lambda _: project.save(path, overwrite=is_named), note, must_finish=True
        )

    def _note_saved(self, path: Path, project: Project) -> None:
        self.path = path
        self._parts.note_saved(project)
        self._remembered.recent = tuple(dict.fromkeys((path, *self._remembered.recent)))[:_MAX_RECENT]
        self._show_path()

    def _show_path(self) -> None:
        self._parts.live.show_project(self.path.stem if self.path else "")
        self._enable()

    def _enable(self) -> None:
        disable_because(self.close_action, None if self.path else "No project is open.")
        disable_because(self.recent_menu.menuAction(), None if self._remembered.recent else "None was saved yet.")

    def _list_recent(self) -> None:
        self.recent_menu.clear()
        for path in self._remembered.recent:
            entry = self.recent_menu.addAction(f"{path.stem}  ({path.parent.name})".replace("&", "&&"))
            entry.setToolTip(plain_tip(str(path)))
            entry.triggered.connect(lambda _=False, path=path: self.open(path))


def is_project(path: Path) -> bool:
    return path.suffix.lower() == PROJECT_SUFFIX
