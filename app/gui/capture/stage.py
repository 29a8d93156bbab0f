"""The middle of the workspace: the live picture, or the scene to be judged."""

import time
from collections.abc import Callable
from threading import Event

from PySide6.QtWidgets import QVBoxLayout, QWidget

from polarlab.app.gui.banner import operator_words
from polarlab.app.gui.capture.gallery import Gallery
from polarlab.app.gui.capture.pictures import Sheet, live_sheet, scene_sheet
from polarlab.app.gui.jobs import Job, Jobs
from polarlab.app.workflows.capture import Review
from polarlab.processing.frames import RawFrame

_NO_CAMERA = "No camera is sending pictures. Connect one in Devices, or tick Simulated rig."


class Stage(QWidget):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self._job: Job | None = None
        self._looked_s = 0.0
        self._asked: Review | None = None
        self.review: Review | None = None
        """The scene whose pictures are on screen."""
        self.gallery = Gallery()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.gallery, 1)
        column.addWidget(self.gallery.legends)

    def show_review(self, review: Review) -> None:
        if review is self._asked or (self._asked and self._job in self._jobs.running):
            return
        self.stop()
        self._asked = review
        suspects = {plane for finding in review.verdict.faults for plane in finding.planes}

        def paint(_: Job) -> Sheet:
            # Demosaicing, not the light, would decide the residual of a mosaic.
            with_residual = review.mosaic is None
            whites = [min(review.exposures_s) / exposure_s for exposure_s in review.exposures_s]
            return scene_sheet(review.planes, review.angles_deg, review.colours, suspects, with_residual, whites)

        self._job = self._jobs.start(
            "", paint, lambda sheet: self._show(sheet, review), lambda error: self._fail(error, review)
        )

    def show_live(self, look: Callable[[Event], RawFrame | None], title: str, interval_s: float) -> None:
        """Asks for one more picture, unless the last is still being made."""
        if self._job not in self._jobs.running and time.monotonic() >= self._looked_s + interval_s:
            self._asked, self._looked_s = None, time.monotonic()

            def paint(job: Job) -> Sheet | None:
                frame = look(job.cancel)
                return None if frame is None else live_sheet(frame, title)

            self._job = self._jobs.start("", paint, self._show, self._fail)

    def stop(self) -> None:
        if self._job and self._asked is None:
            self._job.cancel.set()

    def _show(self, sheet: Sheet | None, review: Review | None = None) -> None:
        if review is self._asked:
            self.review = review
            self.gallery.show_sheet(sheet, _NO_CAMERA)

    def _fail(self, error: BaseException, review: Review | None = None) -> None:
        if review is self._asked:
            self.review = review
            self.gallery.show_sheet(None, operator_words(error))
