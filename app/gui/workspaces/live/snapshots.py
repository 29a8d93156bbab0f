"""Snapshots, saved behind the live view."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu, QWidget
from rich.filesize import decimal

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.settings import Remembered, one_of
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.widgets.banner import show_in_desktop
from polarlab.app.gui.widgets.controls import action, disable_because, explain
from polarlab.app.gui.widgets.saving import ask_for_folder
from polarlab.app.workflows.live.model import ChosenModel
from polarlab.app.workflows.live.saving.snapshot import save_snapshot, snapshot_bytes
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.core.errors import CancelledError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.images.products import DEFAULT_PRODUCTS
from polarlab.processing.noise import Noise

MAX_WAITING = 16
_CONTENTS = {
    "raw": ("The &raw frame and a thumbnail", ()),
    "polarization": ("Also &DoLP and AoP", ("dolp", "aop")),
    "stokes": ("Also &Stokes values, DoLP and AoP", ("stokes", "dolp", "aop")),
    "all": ("Also the channels: &all products", DEFAULT_PRODUCTS),
}
_RAW_TIP = "Products can be made from it later, by Export or Batch"
_PRODUCTS_TIP = "In an NPZ file beside the raw frame, with their mask, by the chosen method or else the best"


class _Remembered(Remembered):
    folder: Path | None = None
    contents: Annotated[str, AfterValidator(one_of(_CONTENTS))] = "raw"


class Snapshots:
    """Each raw frame is written at once. Any products wait for their turn."""

    def __init__(self, services: Services, frame_on_screen: Callable[[], RawFrame | None]) -> None:
        self._services, self._frame_on_screen = services, frame_on_screen
        self._remembered = services.settings.section("snapshots", _Remembered)
        self._jobs: list[Job] = []
        # As a child of the workspace, it would break Qt's focus chain when the workspace joins the window.
        self.menu = QMenu("Snapshots &hold", services.status_bar.window(), toolTipsVisible=True)
        explain(self.menu.menuAction(), "What a snapshot saves, and its size")
        group = QActionGroup(self.menu)
        self.content_actions: dict[str, QAction] = {}
        for name, (words, products) in _CONTENTS.items():
            choose, tip = partial(setattr, self._remembered, "contents", name), _PRODUCTS_TIP if products else _RAW_TIP
            self.content_actions[name] = group.addAction(action(self.menu, words, "", tip, choose, checkable=True))
        self.content_actions[self._remembered.contents].setChecked(True)
        self.menu.aboutToShow.connect(self._show_sizes)

    @property
    def folder(self) -> Path:
        return self._remembered.folder or default_output_folder()

    def save_bracket(self, model: ChosenModel | None = None, noise: Noise = "auto", method: str | None = None) -> None:
        """Borrow the camera for an automatic bracket, and save its merge as a snapshot."""

        def take(job: Job) -> RawFrame:
            from polarlab.app.workflows.live.saving.bracketing import take_bracket
            from polarlab.processing.hdr import merge

            with self._services.session.borrow_camera("an HDR snapshot") as camera:
                frames = take_bracket(camera, job.cancel)
            return merge(frames)

        self._services.jobs.start("Taking a bracket", take, lambda frame: self.save(frame, model, noise, method))

    def save(
        self, frame: RawFrame, model: ChosenModel | None = None, noise: Noise = "auto", method: str | None = None
    ) -> None:
        jobs = self._services.jobs
        self._jobs = [job for job in self._jobs if job in jobs.running]
        calibration, folder = self._services.session.calibration_choice, self.folder
        products = _CONTENTS[self._remembered.contents][1] if frame.layout.is_polarized else ()
        has_room = not products or len(self._jobs) < MAX_WAITING

        def write(job: Job) -> str:
            if not has_room:
                raise PolarlabError(
                    f"The raw frame is saved as {save_snapshot(frame, folder)}, but without products, since "
                    f"{MAX_WAITING} snapshots are still waiting for theirs. Make them later with polarlab convert."
                )
            save = partial(save_snapshot, method=method, model=model, noise=noise, calibration=calibration)
            try:
                raw_path = save(frame, folder, products=products, progress=job.report_progress, cancel=job.cancel)
            except CancelledError as error:
                return str(error)
            words = f"Saved {raw_path.name} ({decimal(snapshot_bytes(frame, products))}) in {folder}"
            words += f", with the model {model.name}" if products and model else ""
            if frame.merged:
                from polarlab.processing.hdr import merge_in_words

                return " ".join([f"{words}.", *merge_in_words(frame)])
            if products:
                return words
            return words + ". It is the last exposure alone, not the steadied frame." * bool(frame.steadied)

        self._jobs.append(jobs.start("Saving a snapshot", write, self._services.announce, must_finish=True))

    def _show_sizes(self) -> None:
        frame = self._frame_on_screen()
        for name, (words, products) in _CONTENTS.items():
            entry, is_plain = self.content_actions[name], frame is not None and not frame.layout.is_polarized
            has_size = frame is not None and not (is_plain and products)
            entry.setText(f"{words}\t{decimal(snapshot_bytes(frame, products))}" if frame and has_size else words)
            disable_because(entry, "This sensor measures no polarization." if is_plain and products else None)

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
