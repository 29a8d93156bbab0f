"""The worker that paints what is on screen, and reads the histogram and the probe. It waits for no slow method."""

import math
import time
from dataclasses import replace
from threading import Event
from typing import Any

from polarlab.app.workflows.live.calibrator import Calibrator
from polarlab.app.workflows.live.model import ChosenModel, model_behind, model_for
from polarlab.app.workflows.live.open_source import Inputs, OpenSource, ViewWorker, WholeFrame
from polarlab.app.workflows.live.state import Tile
from polarlab.app.workflows.live.view import QUICK, TileRequest, View
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import demosaic
from polarlab.processing.files.opened import Item
from polarlab.processing.images.histogram import Histogram
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import (
    STORED,
    focus_of,
    frame_id_of,
    histogram_of,
    layout_of,
    polarized_mosaic,
    preview_planes,
)
from polarlab.processing.images.preview import demosaiced_planes, raw_planes
from polarlab.processing.images.probe import Probe, probe_channels, probe_pixel
from polarlab.processing.render.painting import Painter

RAW = "raw"
ZOOMED_METHOD = "wiener"

# Demosaicing pays when the screen can show its detail, and can keep up when the region is this small.
_ZOOMED_STEP = 2.0
_ZOOMED_PIXELS = 800_000

# Tiles that differ this little in size share one reduction.
_SHARED_SIZE_RATIO = 1.1

_HISTOGRAM_INTERVAL_S = 0.1
_NO_RESULTS: dict[str, Any] = {"tiles": (), "histogram": None, "focus": None, "probe": None, "probe_model": None}


class TileRenderer:
    """The tiles of one region of one frame. It keeps what they are painted from, so repainting is cheap."""

    def __init__(
        self,
        frame: Item,
        region: Region,
        whole: WholeFrame | None = None,
        model: ChosenModel | None = None,
        calibrator: Calibrator | None = None,
    ) -> None:
        """The raw product shows `frame` as it is, and the others what `calibrator` makes of it."""
        self._corrected = calibrator.corrected(frame) if calibrator and isinstance(frame, RawFrame) else frame
        self._layout = layout_of(frame)
        self.frame, self.region, self.whole, self.model = frame, region, whole, model
        self.made_from = frame, region, whole, model, calibrator
        self._zoomed: PolarImage | None = None
        self._painters: list[tuple[str, Painter]] = []

    def render(self, view: View) -> tuple[Tile, ...]:
        requests = [request for request in view.tiles if request.product.exists_for(self._layout)]
        largest_first = sorted(requests, key=lambda request: request.size_for(self.region), reverse=True)
        painters = {request: self._painter(request) for request in largest_first}
        self._painters = list(dict.fromkeys(painters.values()))
        tiles = []
        for request in requests:
            method, painter = painters[request]
            pixels = painter.paint(request.product, view.display)
            model = model_behind(method, self.model)
            tiles.append(Tile(request.product, pixels, self.region, frame_id_of(self.frame), method, model))
        return tuple(tiles)

    def _painter(self, request: TileRequest) -> tuple[str, Painter]:
        frame, region = self._corrected, self.region
        method, width, height = self._plan(request)
        slack = 1 if (width, height) == region[2:] else _SHARED_SIZE_RATIO
        for made_by, painter in self._painters:
            fits = width <= painter.width <= slack * width and height <= painter.height <= slack * height
            if made_by == method and fits:
                return method, painter
        if method == RAW and isinstance(self.frame, RawFrame):
            planes = raw_planes(self.frame, region)
        elif method == QUICK or isinstance(frame, PolarImage):
            planes = preview_planes(frame, region, width, height)
        elif self.whole is not None:
            planes = demosaiced_planes(self.whole.channels, self.whole.validity, region, width, height)
        else:
            if self._zoomed is None:
                model = model_for(method, self.model, frame.layout)
                self._zoomed = demosaic(frame, method=method, model=model, region=region)
            planes = demosaiced_planes(self._zoomed.channels, self._zoomed.validity, self._zoomed.bounds, width, height)
        self._painters.append((method, Painter(planes, self._layout)))
        return self._painters[-1]

    def _plan(self, request: TileRequest) -> tuple[str, int, int]:
        """The method and the size of a tile."""
        region, layout = self.region, self._layout
        width, height = request.size_for(region)
        if isinstance(self.frame, PolarImage):
            return STORED, width, height
        is_zoomed = region.width < _ZOOMED_STEP * width and region.width * region.height <= _ZOOMED_PIXELS
        if request.product.record.from_mosaic or not layout.is_polarized:
            if (width, height) == region[2:]:
                return RAW, width, height
        elif self.whole is not None:
            return self.whole.method, width, height
        elif is_zoomed and (self.model is None or self.model.serves(layout)):
            return ZOOMED_METHOD, width, height
        # The quick path holds no detail finer than this, so more pixels would only cost time.
        step = max(0.75 * layout.period, 1)
        return QUICK, min(width, math.ceil(region.width / step)), min(height, math.ceil(region.height / step))


class PreviewWorker(ViewWorker[None]):
    rest_ratio = 3.0

    def __init__(self, source: OpenSource) -> None:
        super().__init__(source, "The preview")
        self._serial = 0
        self._parts: dict[str, Any] = {}
        """Of the state. What is ready before a failure is still shown."""
        self._renderer: TileRenderer | None = None
        self._tiles: tuple[object, tuple[Tile, ...]] = (None, ())
        self._histogram: tuple[Item, float, Histogram] | None = None
        self._focus: tuple[object, float | None] = (None, None)

    def settings_in(self, inputs: Inputs) -> object:
        view, method = inputs.view, inputs.whole and inputs.whole.method
        return view.tiles, view.region, view.display, view.probe, view.model, inputs.calibrator, inputs.held, method

    def frames_in(self, inputs: Inputs) -> object:
        return inputs.frame, inputs.whole

    def is_outdated(self, job: Inputs, now: Inputs) -> bool:
        """Tiles that lag a pan are still worth showing, but not those of other products."""
        same_products = [tile.product for tile in job.view.tiles] == [tile.product for tile in now.view.tiles]
        return not same_products or job.calibrator is not now.calibrator or now.has_left((job.whole or job).frame)

    def work(self, job: Inputs, cancel: Event) -> None:
        painted = job.whole or job
        frame, self._serial = painted.frame, painted.serial
        assert frame is not None
        assert job.frame is not None
        parts = self._parts = {**_NO_RESULTS, "frame": frame, "shown": painted.shown}
        layout, model = layout_of(frame), job.view.model if polarized_mosaic(frame) else None
        parts["model_fault"] = model is not None and not model.serves(layout)
        parts["calibration"], parts["calibration_fault"] = job.calibrator.verdict(frame)
        # The histogram follows the camera even when a slow method lags it, since exposure is set by it.
        parts["histogram"] = self._histogram_of(job.frame, job)
        parts["tiles"] = self._tiles_of(frame, job)
        parts["focus"] = self._focus_of(job.frame, job)
        if model and parts["model_fault"] and job.view.tiles and not job.whole:
            model.for_layout(layout)  # Raises the reason.
        if probe := _probe(frame, job):
            parts["probe"], parts["probe_model"] = probe, model_behind(probe.method, model)

    def show(self, _: None) -> None:
        # Not through `publish`, which would wake the window while the lock is still held.
        self.source.state, self.source.shown_serial = replace(self.source.state, **self._parts), self._serial

    def _tiles_of(self, frame: Item, job: Inputs) -> tuple[Tile, ...]:
        view, renderer = job.view, self._renderer
        region = (view.region or frame.bounds).intersection(frame.bounds)
        if not (view.tiles and region.width and region.height):
            # The renderer may hold a whole demosaiced frame, which nobody is looking at.
            self._renderer, self._tiles = None, (None, ())
            return ()
        wanted = frame, region, job.whole, view.model, job.calibrator
        if renderer is None or renderer.made_from != wanted:
            renderer = self._renderer = TileRenderer(*wanted)
        if (key := (renderer, view.tiles, view.display)) != self._tiles[0]:
            self._tiles = key, renderer.render(view)
        return self._tiles[1]

    def _focus_of(self, frame: Item, job: Inputs) -> float | None:
        """Measured as often as the histogram is counted."""
        if (key := (self._histogram and self._histogram[0], job.view.region)) != self._focus[0]:
            self._focus = key, focus_of(frame, job.view.region)
        return self._focus[1]

    def _histogram_of(self, frame: Item, job: Inputs) -> Histogram:
        now_s = time.monotonic()
        if self._histogram is not None:
            counted, time_s, histogram = self._histogram
            if counted is frame or (not job.held and now_s - time_s < _HISTOGRAM_INTERVAL_S):
                return histogram
        self._histogram = frame, now_s, histogram_of(frame)
        return self._histogram[-1]


def _probe(frame: Item, job: Inputs) -> Probe | None:
    x, y = job.view.probe or (-1, -1)
    if not (0 <= x < frame.width and 0 <= y < frame.height):
        return None
    if isinstance(frame, PolarImage):
        probe = probe_channels(x, y, frame.channels[y, x], frame.validity[y, x], STORED)
        return replace(probe, denoised=frame.denoised)
    if not frame.layout.is_polarized:
        return probe_pixel(frame, x, y, None, RAW)
    corrected = job.calibrator.corrected(frame)
    if job.whole is not None:
        method, channels, flags = job.whole.method, job.whole.channels[y, x], job.whole.validity[y, x]
    else:
        method, model = ZOOMED_METHOD, model_for(ZOOMED_METHOD, job.view.model, frame.layout)
        image = demosaic(corrected, method=method, model=model, region=Region(x, y, 1, 1), threads=1)
        channels, flags = image.channels[0, 0], image.validity[0, 0]
    probe = probe_pixel(corrected, x, y, channels, method, flags)
    return replace(probe, raw_value=frame.pixels[y, x].item(), denoised=bool(job.whole and job.whole.denoised))
