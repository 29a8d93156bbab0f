"""The chosen scene: its planes and products, its verdict, and its tags and notes."""

import threading
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.mueller.view import MuellerView
from polarlab.app.gui.viewer.scene import SceneViewer
from polarlab.app.gui.viewer.verdicts import reasons_for, suspect_planes
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import disable_because, explain, paragraph, push_button
from polarlab.app.gui.widgets.layouts import column
from polarlab.app.gui.widgets.results import lay_out_page
from polarlab.app.gui.workspaces.datasets.annotations import Annotations, split_tags
from polarlab.app.gui.workspaces.datasets.browser import standing_colour
from polarlab.app.workflows.datasets.browse import facts_of, mueller_of, planes_of, standing_of, verdict_of
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.experiments.scene import SceneChecks
from polarlab.processing.files.scenes.finding import SceneSource

if TYPE_CHECKING:
    from polarlab.processing.polarimetry.mueller import MuellerImage

_NOT_OURS = "Only a readable scene that Polarlab captured can keep tags and notes."


class ScenePage(QWidget):
    def __init__(self, services: Services, annotations: Annotations) -> None:
        super().__init__()
        self.entry: SceneSource | None = None
        self._jobs, self._annotations = services.jobs, annotations
        self._folder = Path()
        self._reading: Job | None = None
        self._turn = threading.Lock()
        self.viewer = SceneViewer(services, "dataset_view", self)
        self.standing, self.reasons, self.facts = paragraph(), paragraph(), paragraph("muted")
        self.standing.setFont(theme.font(13, bold=True))
        self.tags_box = QLineEdit(placeholderText="Tags, such as train or test")
        explain(self.tags_box, "Separate tags with commas. Scenes tagged test are scored, and never trained on.")
        self.notes_box = QPlainTextEdit(placeholderText="Notes", tabChangesFocus=True)
        self.notes_box.setFixedHeight(110)
        explain(self.notes_box, "Saved with the scene as you type")
        self.saving = paragraph("muted")
        self.retry_button = push_button("Save again", "Try again to save the tags and notes", annotations.save)
        self.mueller = MuellerView(services)
        self.mueller.hide()
        panel = self._panel = lay_out_page(self, self.viewer, self.mueller)
        panel.add_section("Verdict", column(self.standing, self.reasons))
        panel.add_section("Tags and notes", column(self.tags_box, self.notes_box, self.saving, self.retry_button))
        self.viewer.add_section(panel, self.viewer.probe)
        self._capture_section = panel.add_section("Capture", column(self.facts))
        self.viewer.add_section(panel, self.viewer.display)
        self.tags_box.textEdited.connect(self._edit)
        self.notes_box.textChanged.connect(self._edit)
        annotations.changed.connect(self._show_saving)
        self._show_saving()

    def show_entry(self, folder: Path, entry: SceneSource | None, notice: str = "") -> None:
        if self._reading:
            self._reading.cancel.set()
        self.entry = None  # Filling the boxes is no edit.
        self.tags_box.setText(", ".join(entry.tags) if entry else "")
        self.notes_box.setPlainText(entry.notes if entry else "")
        self.entry, self._folder = entry, folder
        for box in (self.tags_box, self.notes_box):
            disable_because(box, None if entry and entry.stored and entry.stored.folder != folder else _NOT_OURS)
        self._panel.setVisible(entry is not None)
        self.standing.setText(standing_of(entry) if entry else "")
        self.standing.setStyleSheet(f"color: {standing_colour(entry) if entry else theme.TEXT}")
        self.reasons.setText(_reasons(entry) if entry else "")
        self.facts.setText("\n".join(facts_of(entry)) if entry else "")
        self._capture_section.setVisible(bool(self.facts.text()))
        self.viewer.show_scene(None, f"Reading {entry.name}…" if entry else notice)
        self.mueller.show_image(None, notice=f"Reading {entry.name}…" if entry else notice)
        if entry:
            self._reading = self._jobs.start(
                "",
                partial(self._read, entry),
                partial(self._show, entry.name),
                lambda error: self._show(entry.name, None, operator_message(error)),
            )

    def _show(self, name: str, scene: "SceneChecks | MuellerImage | None", fault: str = "") -> None:
        is_mueller = not (scene is None or isinstance(scene, SceneChecks))
        self.viewer.setVisible(not is_mueller)
        self.mueller.setVisible(is_mueller)
        if scene is None or isinstance(scene, SceneChecks):
            self.viewer.show_scene(scene, fault, name=name, path=self._folder)
        else:
            self.mueller.show_image(scene, name)

    def _read(self, entry: SceneSource, job: Job) -> "SceneChecks | MuellerImage":
        # Holding an arrow key must not have every scene in memory at once.
        with self._turn:
            raise_if_cancelled(job.cancel)
            if mueller := mueller_of(entry):
                return mueller
            scene = planes_of(entry, job.cancel)
            raise_if_cancelled(job.cancel)
            suspects = suspect_planes(verdict) if (verdict := verdict_of(entry)) else set()
            planes = scene.planes, scene.angles_deg, scene.colours, suspects, scene.is_measured
            return SceneChecks(*planes, image=scene.image, simulated=entry.simulated).prepared()

    def _edit(self) -> None:
        if self.entry:
            self.entry.tags, self.entry.notes = split_tags(self.tags_box.text()), self.notes_box.toPlainText()
            self._annotations.note(self._folder, self.entry)

    def _show_saving(self) -> None:
        fault = self._annotations.fault
        self.saving.setText(fault or ("Saving…" if self._annotations.unsaved else ""))
        self.saving.setStyleSheet(f"color: {theme.ERROR if fault else theme.MUTED}")
        self.retry_button.setVisible(bool(fault))


def _reasons(entry: SceneSource) -> str:
    if (verdict := verdict_of(entry)) is None:
        return entry.fault or "No verdict is stored with this scene. A sound one shows only noise in Residual."
    return reasons_for(verdict)
