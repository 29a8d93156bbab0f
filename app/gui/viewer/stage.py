"""A small, plain live picture, for placing a scene or a target before the camera."""

import time
from collections.abc import Callable
from dataclasses import replace
from threading import Event

from PySide6.QtWidgets import QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.gallery import Gallery
from polarlab.app.gui.widgets.layouts import stack
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.display import DisplaySettings
from polarlab.processing.images.preview import quick_planes
from polarlab.processing.products import ProductChoice
from polarlab.processing.render.painting import Painter
from polarlab.processing.render.sheet import Sheet, size_within

_COMING = "Waiting for the first picture…"


class SceneStage(QWidget):
    def __init__(self, services: Services, no_camera: str) -> None:
        """`no_camera` says what to do when there is no picture."""
        super().__init__()
        self._jobs, self._no_camera = services.jobs, no_camera
        self._job: Job | None = None
        self._looked_s, self._notice = 0.0, ""
        self.gallery = Gallery()
        self.gallery.offer_saving(services, "preview")
        self.setLayout(stack(self.gallery, self.gallery.legends, grows=self.gallery))
        self.setFocusProxy(self.gallery)

    def show_live(
        self, look: Callable[[Event], RawFrame | None], title: str, interval_s: float, *, has_camera: bool
    ) -> None:
        """Asks for one more picture, unless the last is still being made."""
        notice, self._notice = self._notice, _COMING if has_camera else self._no_camera
        if self.gallery.sheet is None and notice != self._notice:
            self.gallery.show_sheet(None, self._notice)
        if self._job not in self._jobs.running and time.monotonic() >= self._looked_s + interval_s:
            self._looked_s, side_px = time.monotonic(), self.gallery.sharp_side_px

            def paint(job: Job) -> Sheet | None:
                frame = look(job.cancel)
                return None if frame is None else live_sheet(frame, title, side_px)

            self._job = self._jobs.start(
                "",
                paint,
                lambda sheet: self.gallery.show_sheet(sheet, self._notice),
                lambda error: self.gallery.show_sheet(None, operator_message(error)),
            )

    def stop(self) -> None:
        if self._job:
            self._job.cancel.set()


def live_sheet(frame: RawFrame, title: str, side_px: int) -> Sheet:
    planes = quick_planes(frame, frame.bounds, *size_within(frame.width, frame.height, side_px))
    return Sheet([[replace(Painter(planes, frame.layout).panel(ProductChoice("s0"), DisplaySettings()), title=title)]])
