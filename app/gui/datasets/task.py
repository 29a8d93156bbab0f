"""A page that runs one long piece of work on the open dataset."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QWidget

from polarlab.app.gui import theme
from polarlab.app.gui.banner import operator_words
from polarlab.app.gui.datasets.annotations import Annotations
from polarlab.app.gui.datasets.parts import column, paragraph, side_by_side
from polarlab.app.gui.jobs import Job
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
        self.job: Job | None = None
        self._annotations = annotations
        self.start_button = push_button(self.title, self.tip, lambda: annotations.then(self._start))
        self.start_button.setDefault(True)
        self.cancel_button = push_button("Cancel", "Stop this work", self._cancel)
        self.bar = QProgressBar(textVisible=False)
        self.message = paragraph()
        self.controls = column(side_by_side(self.start_button, self.cancel_button), self.bar, self.message)
        self._timer = QTimer(self, interval=150)
        self._timer.timeout.connect(self._refresh)
        services.jobs.changed.connect(self._refresh)
        self._refresh()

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

    def say(self, text: str, colour: str = theme.TEXT) -> None:
        self.message.setText(text)
        self.message.setStyleSheet(f"color: {colour}")

    def run(
        self, title: str, work: Callable[[Job], _Result], on_done: Callable[[_Result], object], *, writes: bool = False
    ) -> None:
        """Closing the window waits for work that `writes` files."""

        def done(result: _Result) -> None:
            self.job = None
            self.say("")
            on_done(result)

        def failed(error: BaseException) -> None:
            self.job = None
            self.say(operator_words(error), theme.ERROR)
            self.services.banner.show_error(error)

        self.say(f"{title}…", theme.MUTED)
        self.job = self.services.jobs.start(title, work, done, failed, must_finish=writes)
        self._timer.start()
        self._refresh()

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

    def _cancel(self) -> None:
        if self.job:
            self.job.cancel.set()

    def _refresh(self) -> None:
        if self.job and self.job not in self.services.jobs.running:
            self.job = None
            self.say("Cancelled.", theme.MUTED)
        obstacle = self.obstacle(self.listing) if self.listing else _NO_DATASET
        disable_because(self.start_button, "It is running." if self.job else obstacle)
        disable_because(self.cancel_button, None if self.job else "Nothing is running.")
        self.bar.setVisible(self.job is not None)
        if self.job is None:
            self._timer.stop()
        else:
            self.bar.setMaximum(0 if self.job.fraction is None else 100)
            self.bar.setValue(round(100 * (self.job.fraction or 0)))
