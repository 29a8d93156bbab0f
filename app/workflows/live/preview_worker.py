"""The worker that paints what is on screen, and reads the histogram and the probe. It waits for no slow method."""

import time
from collections.abc import Callable
from dataclasses import replace
from threading import Event
from typing import Any

from polarlab.app.workflows.live.inputs import Inputs, Picture, recipes_of
from polarlab.app.workflows.live.model import model_behind
from polarlab.app.workflows.live.open_source import OpenSource, ViewWorker
from polarlab.app.workflows.live.renderer import TileRenderer
from polarlab.app.workflows.live.state import Tile
from polarlab.app.workflows.live.view import View
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.core.region import Region
from polarlab.processing.files.opened import Item
from polarlab.processing.images.histogram import Histogram
from polarlab.processing.images.items import focus_of, histogram_of, layout_of, polarized_mosaic

_HISTOGRAM_INTERVAL_S = 0.1

# A picture that lags a pan or a zoom is shown while it fills this share of the view. After that, Quick stands in.
_MIN_FILLED_SHARE = 0.4

# After a step, the frame before stays this long at most, in case the new one's picture comes before Quick is needed.
_STEP_PATIENCE_S = 0.25


class PreviewWorker(ViewWorker[None]):
    rest_ratio = 3.0

    def __init__(self, source: OpenSource, is_solving: Callable[[], bool]) -> None:
        super().__init__(source, "The preview")
        self._is_solving = is_solving
        self._serial = 0
        self._picture: Picture | None = None
        self._parts: dict[str, Any] = {}
        """Of the state. What is ready before a failure is still shown."""
        self._renderer: TileRenderer | None = None
        self._tiles: tuple[object, tuple[Tile, ...]] = (None, ())
        self._histogram: tuple[Item, float, Histogram] | None = None
        self._focus: tuple[object, float | None] = (None, None)

    def settings_in(self, inputs: Inputs) -> object:
        recipes = recipes_of(inputs.solved), inputs.picture and recipes_of(inputs.picture.solved)
        return inputs.view, inputs.calibrator, inputs.held, recipes

    def frames_in(self, inputs: Inputs) -> object:
        # While pictures come often, a newer frame changes nothing until its own picture is there.
        if (picture := inputs.picture) and picture.is_recent:
            return picture.frame, picture
        return inputs.frame, picture

    def is_outdated(self, job: Inputs, now: Inputs) -> bool:
        """Tiles that lag a pan are still worth showing, but not those of other products."""
        shown = [([(tile.product, tile.side) for tile in each.view.tiles], each.probes_loupe) for each in (job, now)]
        frame = (_picture_in(job)[0] or job).frame
        return shown[0] != shown[1] or job.calibrator is not now.calibrator or now.has_left(frame)

    def work(self, job: Inputs, cancel: Event) -> None:
        if job.held and job.solved and not job.picture and self._picture and self._picture.frame is not job.frame:
            job = self._with_picture(job, cancel)
        began_s, view = time.perf_counter(), job.view
        picture, region = _picture_in(job)
        painted = picture or job
        frame, self._serial, self._picture = painted.frame, painted.serial, picture
        assert frame is not None
        assert job.frame is not None
        parts = self._parts = {"frame": frame, "shown": painted.shown, "tiles": (), "histogram": None, "focus": None}
        if not job.probes_loupe:
            parts |= {"probe": None, "probe_model": None}
        layout, model = layout_of(frame), view.model if polarized_mosaic(frame) else None
        parts["model_fault"] = model is not None and not model.serves(layout)
        parts["calibration"], parts["calibration_fault"] = job.calibrator.verdict(frame)
        # The histogram follows the camera even when a slow method lags it, since exposure is set by it.
        parts["histogram"] = self._histogram_of(job.frame, job)
        wanted = frame, region, picture.solved if picture else {}, job.calibrator
        if (renderer := self._renderer) is None or renderer.made_from != wanted:
            renderer = self._renderer = TileRenderer(*wanted)
        stands_in = picture is None and bool(job.solved or parts["model_fault"])
        key = renderer, view.tiles, view.display, view.compare, view.experiment, view.mean, stands_in
        if key != self._tiles[0]:
            self._tiles = key, renderer.render(view, stands_in=stands_in) if region.area else ()
            self.source.painting_s = time.perf_counter() - began_s
        parts["tiles"] = self._tiles[1]
        parts["focus"] = self._focus_of(job.frame, job)
        if not job.probes_loupe:
            parts |= probe_parts(renderer, view)
        if model and parts["model_fault"] and view.tiles and not job.solved:
            model.for_layout(layout)  # Raises the reason.

    def _with_picture(self, job: Inputs, cancel: Event) -> Inputs:
        """So that Quick does not flash at each step through a recording."""
        source = self.source
        with source.store.changed:
            source.store.changed.wait_for(lambda: cancel.is_set() or not self._is_solving(), _STEP_PATIENCE_S)
            raise_if_cancelled(cancel)
            picture = source.inputs.picture
        return replace(job, picture=picture) if picture and picture.solved == job.solved else job

    def show(self, _: None) -> None:
        # Not through `publish`, which would wake the window while the lock is still held.
        source = self.source
        source.state = replace(source.state, **self._parts)
        source.shown_serial, source.shown_picture = self._serial, self._picture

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


def _picture_in(job: Inputs) -> tuple[Picture | None, Region]:
    """The picture to paint from, unless it is to be Quick, and the region to paint."""
    if picture := job.picture:
        visible = job.view.region_in(picture.frame)
        if picture.covers(visible):
            return picture, visible
        if (part := visible.intersection(picture.region)).area >= _MIN_FILLED_SHARE * visible.area:
            # Its own region, unless that is larger, and would come out coarser than was asked.
            return picture, picture.region if picture.region.area <= 1.1 * visible.area else part
        if picture.is_recent and picture.region.area and not job.held:
            return picture, picture.region  # Quick would only flash.
    return None, job.visible


def probe_parts(renderer: TileRenderer, view: View) -> dict[str, Any]:
    """The probe's parts of the state."""
    probe = renderer.probe(*view.probe, view.probe_side) if view.probe else None
    if probe is None:
        return {"probe": None, "probe_model": None}
    square_px = solved.recipe.shrink if (solved := renderer.solved_by(probe.method)) else 1
    parts = {"probe": probe, "probe_model": model_behind(probe.method, view.model), "probe_square_px": square_px}
    return parts | {"map_readings": renderer.probe_maps(probe.x, probe.y, view)}
