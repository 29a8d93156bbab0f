"""Where the dataset goes, what is there already, and what the rest will take."""

from datetime import datetime
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.controls import explain, paragraph, push_button
from polarlab.app.gui.widgets.layouts import fill_column, row
from polarlab.app.gui.widgets.saving import ask_for_folder
from polarlab.app.gui.workspaces.capture.scene_list import Survey, survey
from polarlab.app.workflows.capture.estimate import forecast
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.files.plan import Plan


class _Remembered(Remembered):
    folder: str = ""


class DatasetSection(QWidget):
    plan_found = Signal(object)
    """The plan of a dataset that has just been chosen."""

    def __init__(self, services: Services) -> None:
        super().__init__()
        self._jobs = services.jobs
        self._remembered = services.settings.section("capture dataset", _Remembered)
        self._surveying: Job | None = None
        self._forecasting: Job | None = None
        self._asked: object = None
        self._is_stale = True
        self._offered: Path | None = None
        self._fault = ""
        self.survey: Survey | None = None
        """None until the folder has been read."""
        self.folder_edit = QLineEdit()
        self.folder_edit.textChanged.connect(self.read_again)
        self.folder_edit.editingFinished.connect(lambda: self.folder_edit.setModified(False))
        self.folder_edit.setText(self._remembered.folder or _fresh_folder())
        explain(self.folder_edit, "A new or empty folder, or a dataset to resume")
        self.browse_button = push_button("…", "Choose a folder, or a dataset to resume", self._browse)
        self.new_button = push_button("New", "Name a new folder", lambda: self.folder_edit.setText(_fresh_folder()))
        self.forecast_label = paragraph("muted")
        fill_column(self, row(self.folder_edit, self.browse_button, self.new_button), self.forecast_label, spacing_px=4)

    @property
    def problem(self) -> str | None:
        return None if self.survey else self._fault or "Reading the folder…"

    def read_again(self) -> None:
        self.survey, self._fault, self._is_stale = None, "", True
        if self._surveying:
            self._surveying.cancel.set()

    def offer_plan(self, would_ask: bool) -> None:
        """Once for each folder. A question waits until typing is over, since a path may lead through a dataset."""
        found = self.survey
        if found and found.folder != self._offered and not (would_ask and self.folder_edit.isModified()):
            self._offered = found.folder
            if found.plan:
                self.plan_found.emit(found.plan)

    def offer_again(self) -> None:
        self._offered = None

    def remember(self) -> None:
        self._remembered.folder = self.folder_edit.text()

    def refresh(self, plan: Plan | None, frame_size: tuple[int, int] | None, is_sped_up: bool) -> None:
        """A folder may be on a slow drive, so jobs look at it, one at a time."""
        if self._is_stale and self._surveying not in self._jobs.running:
            self._is_stale = False
            # Windows copies paths in quotes.
            folder = Path(self.folder_edit.text().strip().strip('"'))
            if folder.is_absolute() or str(folder).startswith("~"):
                self._surveying = self._jobs.start("", lambda _: survey(folder.expanduser()), self._show, self._fail)
            else:
                self._fault = "Give the dataset's folder by its whole path."
        found = self.survey
        if (plan, frame_size, found, is_sped_up) == self._asked or self._forecasting in self._jobs.running:
            return
        self._asked = plan, frame_size, found, is_sped_up
        names = [name for name in plan.scene_names if name not in found.stored] if plan and found else []
        if plan is None or found is None or frame_size is None or not names:
            self.forecast_label.setText("" if frame_size else "With a camera, the time and disk space show here.")
            return
        self._forecasting = self._jobs.start(
            "",
            lambda _: forecast(plan, *frame_size, found.folder, scene_count=len(names)).in_words(),
            lambda words: self.forecast_label.setText(f"On a real rig, {words}" if is_sped_up else words),
            lambda error: self.forecast_label.setText(operator_message(error)),
        )

    def _show(self, found: Survey) -> None:
        self.survey = found

    def _fail(self, error: BaseException) -> None:
        self._fault = operator_message(error)

    def _browse(self) -> None:
        start = self.survey.folder.parent if self.survey else Path.home()
        ask_for_folder(
            self, "A new folder, or a dataset to resume", start, lambda path: self.folder_edit.setText(str(path))
        )


def _fresh_folder() -> str:
    return str(default_output_folder() / f"dataset-{datetime.now().astimezone():%Y%m%d-%H%M%S}")
