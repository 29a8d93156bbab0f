"""Gathers a project from the parts of the window, and hands them one."""

from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError
from PySide6.QtWidgets import QDialog

from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.composer.remembered import composer_state, source_key
from polarlab.app.gui.viewer.state import QUALITIES, ViewerState
from polarlab.app.gui.workspaces.live.workspace import LiveWorkspace
from polarlab.app.gui.workspaces.measure.instrument import InstrumentState
from polarlab.app.gui.workspaces.measure.reference import ReferenceControls
from polarlab.app.gui.workspaces.measure.workspace import MeasureWorkspace
from polarlab.app.workflows.live.view import AUTO
from polarlab.app.workflows.project.file import Project
from polarlab.app.workflows.project.links import LinkedFiles
from polarlab.app.workflows.project.record import ExperimentName, ProjectRecord, ReferenceUse, Role
from polarlab.processing.figures.views import FigureSettings
from polarlab.processing.storage.metadata import Record

_NO_VIEWS = "The project's views are not known here, and are left as they were. Install what provides them."
_OTHER_FIELD = "The project's regions were drawn on another camera, size or crop. They are kept, and come back with it."


class WindowState(Record):
    workspace: str = LiveWorkspace.title
    live: ViewerState = ViewerState()
    measure: ViewerState = ViewerState()
    instrument: InstrumentState = InstrumentState()
    figure_screen: FigureSettings | None = None
    """What the viewer showed when the figure was last composed."""


class ProjectParts:
    def __init__(self, services: Services, live: LiveWorkspace, measure: MeasureWorkspace) -> None:
        self._services, self.live, self.measure = services, live, measure
        self.notes: list[str] = []
        """What is not as the project saved it."""
        self._panels: dict[ExperimentName, ReferenceControls] = {
            "rotation": measure.rotation,
            "birefringence": measure.birefringence,
        }

    def gather(self, workspace: str) -> Project:
        live, measure, state = self.live, self.measure, self._services.feed.state
        camera, paths, preset = live.sources.source
        calibration, is_calibrating = live.calibration.choice
        files: dict[Role, list[Path]] = {
            "source": paths,
            "calibration": [calibration] if calibration and is_calibrating else [],
            "model": [model.path] if (model := live.viewer.methods.model) else [],
        }
        figure, drawn_on = composer_state(self._services), measure.field if state.frame else None
        views = {"live": live.viewer.state(), "measure": measure.viewer.state()}
        window = WindowState(
            workspace=workspace, instrument=measure.instrument.state(), figure_screen=figure.screen, **views
        )
        references = {name: panel.reference for name, panel in self._panels.items() if panel.reference}
        settings = ProjectRecord(
            files={role: LinkedFiles.to(each) for role, each in files.items() if each},
            importing=preset,
            frame=state.shown.position if state.shown else 0,
            camera=camera,
            drawn_on=replace(drawn_on, source="") if drawn_on else None,
            method=live.viewer.methods.method,
            noise=live.viewer.methods.noise_text,
            is_calibrating=is_calibrating,
            calibration_name=state.calibration.name if state.calibration else None,
            averaged_frames=round(measure.regions.average_box.value()),
            experiment="rotation" if measure.experiments.currentWidget() is measure.rotation else "birefringence",
            references={
                name: ReferenceUse(name=panel.reference_name, applies=not panel.is_foreign)
                for name, panel in self._panels.items()
                if panel.reference
            },
            rotation=measure.rotation.setup,
            series_applies=not measure.rotation.is_series_foreign,
            birefringence=measure.birefringence.setup,
            display=live.viewer.display.settings,
            figure=figure.settings,
            window=window.model_dump(mode="json"),
        )
        has_regions = drawn_on and (measure.overlay.shapes or measure.overlay.pixel_size_um)
        return Project(settings, measure.regions.region_set() if has_regions else None, references)

    def restore(self, project: Project) -> str:
        """All that needs no source. Returns the title of its workspace."""
        settings, measure, methods = project.settings, self.measure, self.live.viewer.methods
        self.notes.clear()
        # Until its source is there, what was measured on it belongs to no other.
        owner = f"the project's source, {source_name(settings)}"
        for name, panel in self._panels.items():
            use = settings.references.get(name)
            panel.restore(project.references.get(name), use.name if use else "", owner)
        measure.rotation.restore_setup(settings.rotation, owner)
        measure.birefringence.restore_setup(settings.birefringence)
        measure.experiments.setCurrentWidget(self._panels[settings.experiment])
        measure.regions.average_box.setValue(settings.averaged_frames)
        if settings.drawn_on and project.regions:
            measure.put_regions(replace(settings.drawn_on, source=owner), project.regions)
        methods.choose_noise(settings.noise)
        self.live.calibration.choose(None, is_on=settings.is_calibrating)
        self.use("model", None)
        return self._restore_views(project).workspace

    def close_composer(self) -> None:
        """It would go on composing the figure of the frame before."""
        for dialog in self.live.window().findChildren(QDialog):
            if dialog.inherits("Composer"):
                dialog.close()

    def use(self, role: Role, path: Path | None) -> None:
        """A calibration or a model."""
        if role == "calibration":
            self.live.calibration.choose(path)
        else:
            for viewer in (self.live.viewer, self.measure.viewer):
                viewer.methods.model_box.restore(path)

    def arrive(self, project: Project) -> bool:
        """Its source's frame is on screen. Returns whether the regions fit it."""
        settings, measure, state = project.settings, self.measure, self._services.feed.state
        field, warn = measure.field, self.notes.append
        if field is None or state.frame is None:
            return False
        drawn_on = replace(settings.drawn_on or field, source=field.source)
        measure.put_regions(drawn_on, project.regions)
        for name, use in settings.references.items():
            if use.applies and self._panels[name].reference is project.references[name]:
                self._panels[name].serve()
        if settings.series_applies and settings.rotation.series:
            measure.rotation.adopt_series()
        self._restore_views(project)
        if shown := self.live.viewer.shown():
            composer_state(self._services).source = source_key(shown)
        if project.regions and drawn_on != field:
            warn(_OTHER_FIELD)
        if (now := state.calibration.name if state.calibration else None) != (then := settings.calibration_name):
            was, present = (f"the calibration of {name}" if name else "no calibration" for name in (then, now))
            warn(f"The project was saved with {was}, and now has {present}. Its numbers may differ.")
        return drawn_on == field

    def inputs_match(self, project: Project) -> bool:
        """They may have been edited while its source was awaited."""
        now = self.gather("")
        names = "rotation", "birefringence", "experiment", "averaged_frames", "noise", "is_calibrating"
        is_same = all(getattr(now.settings, name) == getattr(project.settings, name) for name in names)
        return is_same and now.references == project.references

    def note_saved(self, project: Project | None) -> None:
        """What it holds is no longer lost on closing."""
        for name, panel in self._panels.items():
            panel.in_project = project.references.get(name) if project else None
        self.measure.rotation.series_in_project = project.settings.rotation.series if project else ()
        self.measure.birefringence.bands_in_project = project.settings.birefringence.bands if project else None

    def _restore_views(self, project: Project) -> WindowState:
        settings, warn = project.settings, self.notes.append
        method = settings.method if settings.method in QUALITIES else AUTO
        if method != settings.method:
            warn(f"The project's method, {settings.method}, is not installed. The views use Auto.")
        try:
            window = WindowState.model_validate(settings.window)
        except ValidationError:
            warn(_NO_VIEWS)
            window = WindowState(live=self.live.viewer.state(), measure=self.measure.viewer.state())
        for viewer, state in ((self.live.viewer, window.live), (self.measure.viewer, window.measure)):
            viewer.restore(state.model_copy(update={"method": method}))
            viewer.display.restore(settings.display)
        self.measure.instrument.restore(window.instrument)
        figure = composer_state(self._services)
        figure.settings, figure.screen, figure.source = settings.figure, window.figure_screen, ""
        return window


def source_name(settings: ProjectRecord) -> str:
    return settings.files["source"].name if "source" in settings.files else settings.camera or "none"


def substance_of(project: Project) -> object:
    """What is worth a question before it is lost. Looking about is not: the workspace, the frame and the zoom."""
    looking = {"zoom", "centre"}
    window = {"workspace": True, "figure_screen": True, "live": looking, "measure": looking}
    ignored = dict.fromkeys(("frame", "calibration_name", "drawn_on"), True)
    settings = project.settings.model_dump(exclude={"window": window, **ignored})  # type: ignore[arg-type]
    return settings, project.regions, dict(project.references)
