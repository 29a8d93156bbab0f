"""Snapshots, saved behind the live view."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.banner import show_in_desktop
from polarlab.app.gui.widgets.saving import ask_for_folder
from polarlab.app.workflows.live.model import ChosenModel
from polarlab.app.workflows.live.snapshot import save_raw, save_snapshot
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.core.errors import CancelledError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.noise import Noise

MAX_WAITING = 16


class _Remembered(Remembered):
    folder: Path | None = None


class Snapshots:
    """Each raw frame is written at once. Its products wait for their turn."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._remembered = services.settings.section("snapshots", _Remembered)
        self._jobs: list[Job] = []

    @property
    def folder(self) -> Path:
        return self._remembered.folder or default_output_folder()

    def save(
        self, frame: RawFrame, model: ChosenModel | None = None, noise: Noise = "auto", method: str | None = None
    ) -> None:
        jobs = self._services.jobs
        self._jobs = [job for job in self._jobs if job in jobs.running]
        calibration, folder = self._services.session.calibration_choice, self.folder
        has_room = len(self._jobs) < MAX_WAITING

        def write(job: Job) -> str:
            if not has_room:
                raise PolarlabError(
                    f"The raw frame is saved as {save_raw(frame, folder)}, but without products, since {MAX_WAITING} "
                    "snapshots are still waiting for theirs. Make them later with polarlab convert."
                )
            save = partial(save_snapshot, method=method, model=model, noise=noise, calibration=calibration)
            try:
                raw_path = save(frame, folder, progress=job.report_progress, cancel=job.cancel)
            except CancelledError as error:
                return str(error)
            by_model = f", with the model {model.name}" if model and frame.layout.is_polarized else ""
            return f"Saved {raw_path.name} in {folder}{by_model}"

        self._jobs.append(jobs.start("Saving a snapshot", write, self._services.announce, must_finish=True))

    def choose_folder(self, parent: QWidget) -> None:
        ask_for_folder(parent, "Save snapshots in", self.folder, self._set_folder)

    def show_folder(self) -> None:
        if self.folder.is_dir():
            show_in_desktop(self.folder)
        else:
            self._services.announce(f"No snapshot has been saved in {self.folder} yet.")

    def _set_folder(self, folder: Path) -> None:
        self._remembered.folder = folder
        self._services.announce(f"Snapshots will be saved in {self.folder}")
