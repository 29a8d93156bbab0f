"""A page that runs one long piece of work on the open dataset."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtWidgets import QWidget

from polarlab.app.gui import theme
from polarlab.app.gui.datasets.annotations import Annotations
from polarlab.app.gui.jobs import Job
from polarlab.app.gui.task import TaskControls
from polarlab.app.gui.widgets import disable_because, push_button
from polarlab.app.gui.workspace import Services
from polarlab.app.workflows.browse import Listing

_NO_DATASET = "Open a dataset first."
_NO_TRUTH = "This needs ground truth: images from the rig at 0°, 45°, 90° and 135°."
_Result = TypeVar("_Result")


class TaskPage(QWidget):
    title = ""
    tip = ""

    def __init__(self, services: Services, annotations: Annotations) -> None:
        super().__init__()
        self.services = services
        self.listing: Listing | None = None
        self._annotations = annotations
        self.start_button = push_button(self.title, self.tip, lambda: annotations.then(self._start))
        self.start_button.setDefault(True)
        self.controls = TaskControls(services, self.start_button)
        self.cancel_button, self.message = self.controls.cancel_button, self.controls.message
        self.say = self.controls.say
        self.controls.refreshed.connect(self._refresh)
        self._refresh()

    @property
    def job(self) -> Job | None:
        return self.controls.job

    def begin(self, listing: Listing) -> None:
        """Read the page's controls, and call `run`."""

    def obstacle(self, listing: Listing) -> str | None:
        return None if listing.has_truth else _NO_TRUTH

    def set_listing(self, listing: Listing) -> None:
        """Work on the dataset before goes on, and every result names its own."""
        self.listing = listing
        if self.job is None:
            self.say(self.obstacle(listing) or "", theme.MUTED)
        self._refresh()

    def run(
        self, title: str, work: Callable[[Job], _Result], on_done: Callable[[_Result], object], *, writes: bool = False
    ) -> None:
        """Closing the window waits for work that `writes` files."""

        def done(result: _Result) -> None:
            self.say("")
            on_done(result)

        self.controls.run(title, work, done, must_finish=writes)

    def _start(self) -> None:
        # Tags decide which scenes are taken, so those on screen must be those on the disk.
        if (
            self._annotations.fault
            and self.listing
            and any(self.listing.path in key for key in self._annotations.unsaved)
        ):
            self.say(self._annotations.fault, theme.ERROR)
        elif self.listing and self.job is None:
            self.begin(self.listing)

    def _refresh(self) -> None:
        obstacle = self.obstacle(self.listing) if self.listing else _NO_DATASET
        disable_because(self.start_button, "It is running." if self.job else obstacle)
