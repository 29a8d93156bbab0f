"""The slow work of the live view. The pane and the whole frame each have a worker, so neither waits for the other."""

from threading import Event
from typing import Any

from polarlab.app.workflows.live.model import model_behind, model_for
from polarlab.app.workflows.live.open_source import Inputs, OpenSource, ViewWorker, WholeFrame
from polarlab.app.workflows.live.preview_worker import RAW
from polarlab.app.workflows.live.state import Tile
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import demosaic
from polarlab.processing.demosaic.tiles import available_cores
from polarlab.processing.files.opened import Item
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import STORED, frame_id_of, layout_of, polarized_mosaic, preview_planes
from polarlab.processing.images.preview import Planes, demosaiced_planes, raw_planes
from polarlab.processing.products import ProductChoice
from polarlab.processing.render.painting import Painter


def _demosaic(source: OpenSource, job: Inputs, frame: RawFrame, method: str, cancel: Event, **how: Any) -> PolarImage:
    """On all cores for a held frame. A stream's preview keeps one, and a demanding recording all but one."""
    threads = 1 if source.spares_processor else None if job.held else max(available_cores() - 1, 1)
    model, corrected = model_for(method, job.view.model, frame.layout), job.calibrator.corrected(frame)
    return demosaic(corrected, method=method, model=model, noise=job.view.noise, threads=threads, cancel=cancel, **how)


class DetailWorker(ViewWorker[Tile]):
    """ADMM or the network at 1:1. Every result comes from one frame alone, so nothing that moves leaves a ghost."""

    def __init__(self, source: OpenSource) -> None:
        super().__init__(source, "The detail pane")
        self._kept: tuple[object, Painter] | None = None

    def settings_in(self, inputs: Inputs) -> object:
        if (view := inputs.view).loupe is None:
            return None
        return view.loupe, view.display, view.model, view.detail_method, view.noise, inputs.calibrator

    def frames_in(self, inputs: Inputs) -> object:
        return inputs.view.loupe and inputs.frame

    def is_outdated(self, job: Inputs, now: Inputs) -> bool:
        # A pane that is being dragged is left to finish: cancelling at each move would never show anything.
        products = [each.view.loupe and each.view.loupe.product for each in (job, now)]
        return products[0] != products[1] or job.calibrator is not now.calibrator or now.has_left(job.frame)

    def show(self, tile: Tile | None) -> None:
        if tile is not None:
            self.source.rates.detail.tick()
        self.source.publish(detail=tile, loupe=tile)

    def work(self, job: Inputs, cancel: Event) -> Tile | None:
        frame, request = job.frame, job.view.loupe
        if frame is None or request is None:
            self._kept = None
            return None
        layout, region = layout_of(frame), request.region_in(frame)
        product = request.product if request.product.exists_for(layout) else ProductChoice("s0")
        is_solved = layout.is_polarized and not product.record.from_mosaic
        method = STORED if isinstance(frame, PolarImage) else job.view.detail_method if is_solved else RAW
        model = model_behind(method, job.view.model)
        if model and not model.serves(layout):
            return None  # The preview reports why.
        key = frame, job.calibrator, region, method, model, job.view.noise
        if self._kept is None or self._kept[0] != key:
            self._kept = key, Painter(self._planes(job, cancel, frame, region, method), layout)
        return Tile(product, self._kept[1].paint(product, job.view.display), region, frame_id_of(frame), method, model)

    def _planes(self, job: Inputs, cancel: Event, frame: Item, region: Region, method: str) -> Planes:
        if isinstance(frame, PolarImage):
            return preview_planes(frame, region, *region[2:])
        if method == RAW:
            return raw_planes(frame, region)
        if job.whole is not None and job.whole.frame is frame and job.whole.method == method:
            return demosaiced_planes(job.whole.channels, job.whole.validity, region, *region[2:])
        image = _demosaic(self.source, job, frame, method, cancel, region=region)
        return demosaiced_planes(image.channels, image.validity, image.bounds, *region[2:])


class WholeFrameWorker(ViewWorker[WholeFrame]):
    """Its result is an input of the other two, which paint from it."""

    def __init__(self, source: OpenSource) -> None:
        super().__init__(source, "Demosaicing the whole frame")

    def settings_in(self, inputs: Inputs) -> object:
        return inputs.whole_recipe, bool(inputs.view.tiles)

    def frames_in(self, inputs: Inputs) -> object:
        return inputs.frame if inputs.whole_method and inputs.view.tiles else None

    def is_outdated(self, job: Inputs, now: Inputs) -> bool:
        # A newer frame of a stream is no reason to stop, or a slow method would never finish one.
        return self.settings_in(job) != self.settings_in(now) or now.has_left(job.frame)

    def show(self, whole: WholeFrame | None) -> None:
        if whole is not None:
            self.source.change_inputs(whole=whole)

    def work(self, job: Inputs, cancel: Event) -> WholeFrame | None:
        frame, method = polarized_mosaic(job.frame), job.whole_method
        if frame is None or method is None or not job.view.tiles or (job.whole and job.whole.frame is frame):
            return None

        def report(fraction: float | None) -> None:
            self.source.publish(progress=fraction, progress_method=None if fraction is None else method)

        report(0.0)
        try:
            image = _demosaic(self.source, job, frame, method, cancel, progress=report)
            return WholeFrame(frame, job.serial, job.shown, method, image.channels, image.validity, image.denoised)
        finally:
            report(None)
