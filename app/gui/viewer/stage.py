"""The middle of the workspace: the live picture, or the scene to be judged."""

import time
from collections.abc import Callable
from threading import Event

from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.jobs import Job, Jobs
from polarlab.app.gui.viewer.gallery import Gallery
from polarlab.app.gui.viewer.pictures import live_sheet, scene_sheet
from polarlab.app.gui.viewer.verdicts import suspect_planes
from polarlab.app.gui.widgets.layouts import stack
from polarlab.app.workflows.capture.state import Review
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.render.sheet import Sheet

_COMING = "Waiting for the first picture…"


class SceneStage(QWidget):
    def __init__(self, jobs: Jobs, no_camera: str) -> None:
        """`no_camera` says what to do when there is no picture."""
        super().__init__()
        self._jobs, self._no_camera = jobs, no_camera
        self._job: Job | None = None
        self._looked_s, self._notice = 0.0, ""
        self._asked: Review | None = None
        self.review: Review | None = None
        """The scene whose pictures are on screen."""
        self.gallery = Gallery()
        self.setLayout(stack(self.gallery, self.gallery.legends, grows=self.gallery))

    def show_review(self, review: Review) -> None:
        if review is self._asked or (self._asked and self._job in self._jobs.running):
            return
        self.stop()
        self._asked = review
        suspects, side_px = suspect_planes(review.verdict), self.gallery.sharp_side_px

        def paint(_: Job) -> Sheet:
            # Demosaicing, not the light, would decide the residual of a mosaic.
            with_residual = review.mosaic is None
            whites = [min(review.exposures_s) / exposure_s for exposure_s in review.exposures_s]
            return scene_sheet(
                review.planes, review.angles_deg, review.colours, suspects, with_residual, whites, side_px
            )

        self._start(paint, review)

    def show_live(
        self, look: Callable[[Event], RawFrame | None], title: str, interval_s: float, *, has_camera: bool
    ) -> None:
        """Asks for one more picture, unless the last is still being made."""
        notice, self._notice = self._notice, _COMING if has_camera else self._no_camera
        if self.gallery.sheet is None and notice != self._notice:
            self.gallery.show_sheet(None, self._notice)
        if self._job not in self._jobs.running and time.monotonic() >= self._looked_s + interval_s:
            self._asked, self._looked_s, side_px = None, time.monotonic(), self.gallery.sharp_side_px

            def paint(job: Job) -> Sheet | None:
                frame = look(job.cancel)
                return None if frame is None else live_sheet(frame, title, side_px)

            self._start(paint, None)

    def stop(self) -> None:
        if self._job and self._asked is None:
            self._job.cancel.set()

    def _start(self, paint: Callable[[Job], Sheet | None], review: Review | None) -> None:
        def show(sheet: Sheet | None, fault: str = "") -> None:
            if review is self._asked:
                self.review = review
                self.gallery.show_sheet(sheet, fault or self._notice)

        self._job = self._jobs.start("", paint, show, lambda error: show(None, operator_message(error)))
