"""Draws and saves the figures of one frame, in jobs."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Event, Lock

from polarlab.app.gui.composer.preview import Drawn
from polarlab.app.gui.widgets.controls import image_over
from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.demosaic import METHODS
from polarlab.processing.figures.compared import compare
from polarlab.processing.figures.contents import FigurePage
from polarlab.processing.figures.views import MM_PER_INCH, FigureSettings
from polarlab.processing.files.figure import write_figure
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.provenance import Provenance, SourceFile


class FigureDrawer:
    """The frame is demosaiced once, when a panel first needs it."""

    def __init__(self, shown: Shown) -> None:
        self._shown, self._turn = shown, Lock()
        self._images: dict[bool, PolarImage | RawFrame] = {}

    def must_solve(self, settings: FigureSettings) -> bool:
        return settings.needs_solving(self._shown.layout) and True not in self._images

    def draw(self, settings: FigureSettings, cancel: Event) -> Drawn:
        item = self._image(settings, cancel)
        record = Provenance.of(item, self._source, source_frame=self._shown.index)
        page = FigurePage(item, settings, record, self._shown.experiment)
        pixels = page.pixels(page.contents(item, record))
        image, dots_per_m = image_over(pixels).copy(), round(1000 * page.dpi / MM_PER_INCH)
        image.setDotsPerMeterX(dots_per_m)
        image.setDotsPerMeterY(dots_per_m)
        return Drawn(settings, image, page.placings(item), page.dpi)

    def save(self, path: Path, settings: FigureSettings, cancel: Event) -> None:
        shown, item = self._shown, self._image(settings, cancel)
        write_figure(
            path, item, self._source, settings, experiment=shown.experiment, source_frame=shown.index, overwrite=True
        )

    @cached_property
    def _source(self) -> SourceFile | None:
        return self._shown.source()

    def _image(self, settings: FigureSettings, cancel: Event) -> PolarImage | RawFrame:
        with self._turn:
            if (is_solved := settings.needs_solving(self._shown.layout)) not in self._images:
                self._images[is_solved] = self._solve(cancel) if is_solved else self._shown.calibrated()
            return self._images[is_solved]

    def _solve(self, cancel: Event) -> PolarImage | RawFrame:
        shown = self._shown
        image = shown.image(cancel=cancel)
        if shown.compare is None or not (isinstance(image, PolarImage) and isinstance(shown.item, RawFrame)):
            return image
        second = replace(shown, method=shown.compare if shown.compare in METHODS else None).image(cancel=cancel)
        return compare(image, second) if isinstance(second, PolarImage) else image
