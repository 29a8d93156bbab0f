"""The middle of the workspace: the live picture, or the scene to be judged."""

from PySide6.QtWidgets import QStackedWidget, QWidget

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.workspace import Services
from polarlab.app.gui.viewer.mueller.view import MuellerView
from polarlab.app.gui.viewer.scene import SceneViewer
from polarlab.app.gui.viewer.stage import SceneStage
from polarlab.app.gui.viewer.verdicts import suspect_planes
from polarlab.app.workflows.capture.state import Review
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing.demosaic import demosaic
from polarlab.processing.experiments.scene import SceneChecks


class CapturePictures(QStackedWidget):
    def __init__(self, services: Services, no_camera: str) -> None:
        super().__init__()
        self._jobs = services.jobs
        self._job: Job | None = None
        self._asked: Review | None = None
        self._given: Review | None = None
        self._seen: Review | None = None
        self.live, self.viewer = SceneStage(services, no_camera), SceneViewer(services, "capture_view", self)
        self.mueller = MuellerView(services)
        for page in (self.live, self.viewer, self.mueller):
            self.addWidget(page)
        self.setFocusProxy(self.live)

    @property
    def review(self) -> Review | None:
        """The scene whose pictures have come on screen."""
        if self.viewer.shows_scene or self.mueller.is_filled:
            self._seen = self._given
        return self._seen

    def show_review(self, review: Review, *, is_simulated: bool) -> None:
        if review is self._asked or self._job in self._jobs.running:
            return
        self.live.stop()
        self._asked = review
        if review.mueller:
            self._given = review
            self.viewer.show_scene(None)
            self._turn_to(self.mueller)
            self.mueller.show_image(review.mueller, review.scene)
            return

        def prepare(_: Job) -> SceneChecks:
            whites = [min(review.exposures_s) / exposure_s for exposure_s in review.exposures_s]
            planes = review.planes, review.angles_deg, review.colours, suspect_planes(review.verdict)
            is_measured = review.mosaic is None and review.image is None and not review.refused
            # Only the merged frame knows which of its shadows had light enough.
            image = demosaic(mosaic, method="bilinear") if (mosaic := review.mosaic) and mosaic.merged else review.image
            return SceneChecks(*planes, is_measured, whites, image, is_simulated).prepared()

        def show(scene: SceneChecks | None, fault: str = "") -> None:
            if review is self._asked:
                self._given, self._seen = review, self._seen if scene else review
                self.mueller.show_image(None)
                self._turn_to(self.viewer)
                self.viewer.show_scene(scene, fault, name=review.scene)

        self._job = self._jobs.start("", prepare, show, lambda error: show(None, operator_message(error)))

    def end_review(self) -> None:
        if self._asked:
            self._asked = self._given = self._seen = None
            self.viewer.show_scene(None)
            self.mueller.show_image(None)
            self.live.gallery.show_sheet(None)
            self._turn_to(self.live)

    def _turn_to(self, page: QWidget) -> None:
        had_focus = self.hasFocus()
        self.setCurrentWidget(page)
        self.setFocusProxy(page)
        if had_focus:
            page.setFocus()
