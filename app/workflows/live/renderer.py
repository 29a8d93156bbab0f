"""The tiles of one region of one frame, and the numbers behind them."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polarlab.app.workflows.live.calibrator import Calibrator
from polarlab.app.workflows.live.solved import Solved
from polarlab.app.workflows.live.state import MapProbe, Tile
from polarlab.app.workflows.live.view import QUICK, TileRequest, View
from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.display import MAP_TOP_FIELDS, DisplaySettings
from polarlab.processing.figures.views import Side
from polarlab.processing.files.opened import Item
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import STORED, frame_id_of, layout_of, polarized_mosaic, preview_planes
from polarlab.processing.images.preview import Planes, flags_of, raw_planes
from polarlab.processing.images.probe import Probe, probe_channels, probe_pixel
from polarlab.processing.products import ProductChoice
from polarlab.processing.render.painting import Painter
from polarlab.processing.render.panels import PanelMaker, maps_for
from polarlab.processing.render.strokes import strokes_of

RAW = "raw"

# Tiles that differ this little in size share one reduction.
_SHARED_SIZE_RATIO = 1.1
_EMPTY = np.array([[[0, 0, 0, 255]]], np.uint8)


class _Reduction(NamedTuple):
    method: str
    is_corrected: bool
    planes: Planes
    painter: Painter


class TileRenderer:
    """It keeps what the tiles are painted from, so repainting is cheap. It never demosaics."""

    def __init__(
        self,
        frame: Item,
        region: Region,
        solved: Mapping[Side, Solved] | None = None,
        calibrator: Calibrator | None = None,
    ) -> None:
        """Each of `solved` covers the region, and a side without one is Quick. The raw product is never calibrated."""
        self.frame, self.region, self.solved = frame, region, solved or {}
        self._calibrator = calibrator or Calibrator("none")
        self.made_from = frame, region, self.solved, calibrator
        self._layout = layout_of(frame)
        self._reductions: list[_Reduction] = []

    def render(self, view: View, *, stands_in: bool = False) -> tuple[Tile, ...]:
        """While Quick only stands in for a method, there is no difference to show."""
        sides = (Side.FIRST,) if not view.compare else (Side.FIRST, Side.SECOND) if stands_in else tuple(Side)
        requests = [each for each in view.tiles if each.side in sides and each.product.exists_for(self._layout)]
        largest_first = sorted(requests, key=lambda request: request.size_for(self.region), reverse=True)
        used = {request: self._reductions_for(request) for request in largest_first}
        self._reductions = list(dict.fromkeys(each for reductions in used.values() for each in reductions))
        return tuple(
            (self._map_tile if each.product.record.needs_reference else self._tile)(each, view, *used[each])
            for each in requests
        )

    def probe(self, x: int, y: int, side: Side = Side.FIRST) -> Probe | None:
        """The pixel as its method solved it, or the screen pixel that shows it under Quick."""
        frame, pixel = self.frame, Region(x, y, 1, 1)
        if not frame.bounds.contains(pixel):
            return None
        if isinstance(frame, PolarImage):
            s3 = None if frame.s3 is None else frame.s3[y, x]
            probe = probe_channels(x, y, frame.channels[y, x], frame.validity[y, x], STORED, s3)
            return replace(probe, denoised=frame.denoised)
        if not frame.layout.is_polarized:
            return probe_pixel(frame, x, y, None, RAW)
        solved = self.solved.get(Side.SECOND if side is Side.SECOND else Side.FIRST)
        if solved and solved.covers(pixel):
            channels, flags = solved.pixel(x, y)
            return replace(probe_pixel(frame, x, y, channels, solved.recipe.method, flags), denoised=solved.denoised)
        region = self.region
        planes = next((each.planes for each in self._reductions if each.method == QUICK and each.is_corrected), None)
        if planes is None or not region.contains(pixel):
            region, planes = pixel, self._calibrator.preview(frame, pixel, 1, 1)
        height, width = planes.marks.shape
        row = int((y - region.y + 0.5) * height / region.height)
        column = int((x - region.x + 0.5) * width / region.width)
        channels = planes.channels[:, :, row, column]
        return probe_pixel(frame, x, y, channels, QUICK, flags_of(planes.marks[row, column], channels))

    def probe_maps(self, x: int, y: int, view: View) -> tuple[MapProbe, ...]:
        """The numbers that a file of each map in view would hold. One that cannot be made says why in its tile."""
        found = []
        for choice in dict.fromkeys(each.product for each in view.tiles if each.product.record.needs_reference):
            with suppress(InputError):
                if choice.record.is_listed:
                    pixel = maps_for(choice, self._mapped(view), view.experiment).numbers(choice, Region(x, y, 1, 1))
                    marks = ", ".join(words for bit, words in pixel.mark_words.items() if pixel.marks.item() & bit)
                    error = None if pixel.uncertainty is None else pixel.uncertainty.item()
                    found.append(
                        MapProbe(choice.title, pixel.values.item(), error, pixel.unit, marks, pixel.valid.item())
                    )
        return tuple(found)

    def _mapped(self, view: View) -> Item:
        """What the maps are read from."""
        if view.mean and view.mean.bounds == self.frame.bounds:
            return view.mean
        return self._calibrator.corrected(self.frame) if isinstance(self.frame, RawFrame) else self.frame

    def _tile(self, request: TileRequest, view: View, first: _Reduction, second: _Reduction | None = None) -> Tile:
        product, method, region = request.product, first.method, self.region
        if second is None:
            pixels, subtracted = first.painter.paint(product, view.display), None
        else:
            pixels, subtracted = first.painter.paint_difference(second.painter, product, view.display), second.method
        model = solved.recipe.model if (solved := self.solved_by(method)) else None
        strokes = None if second else self._strokes(product, view, first)
        frame_id, side = frame_id_of(self.frame), request.side
        return Tile(product, pixels, region, frame_id, method, model, side, subtracted, strokes, display=view.display)

    def _map_tile(self, request: TileRequest, view: View, under_strokes: _Reduction | None = None) -> Tile:
        """One that cannot be made is empty and says why, while the others are shown."""
        product, region, frame = request.product, self.region, self.frame
        tile = Tile(product, _EMPTY, region, frame_id_of(frame), RAW, side=request.side, display=view.display)
        if request.side is Side.DIFFERENCE:
            return replace(tile, note="It is read from the mosaic, so no method changes it.")
        try:
            maker = PanelMaker(self._mapped(view), region, request.size_for(region), view.experiment)
            panel, notes = maker.panel(replace(product, strokes=False), view.display), maker.notes([product])
            fitted_top = maker.legend(product, DisplaySettings()).high if product.name in MAP_TOP_FIELDS else None
        except InputError as error:
            return replace(tile, note=str(error))
        strokes = under_strokes and self._strokes(product, view, under_strokes)
        tile = replace(tile, method=STORED if isinstance(frame, PolarImage) else RAW, is_suspect=panel.is_suspect)
        tile = replace(tile, experiment=view.experiment, fitted_top=fitted_top)
        return replace(tile, pixels=panel.pixels, legend=panel.legend, note=" ".join(notes), strokes=strokes)

    def _strokes(self, product: ProductChoice, view: View, reduction: _Reduction) -> Floats | None:
        if not (product.has_strokes and len(reduction.planes.channels) > 1):
            return None
        region, (height, width) = self.region, reduction.planes.marks.shape
        ends = strokes_of(reduction.planes, region, product.colour, view.display.dolp_top)
        ends = ends * (region.width / width, region.height / height)
        return np.asarray(np.add(ends, (region.x, region.y)), np.float32)

    def solved_by(self, method: str) -> Solved | None:
        return next((each for each in self.solved.values() if each.recipe.method == method), None)

    def _reductions_for(self, request: TileRequest) -> tuple[_Reduction, ...]:
        region, (width, height) = self.region, request.size_for(self.region)
        if request.product.record.needs_reference and (request.side is Side.DIFFERENCE or not request.is_demosaiced):
            return ()
        if request.side is Side.DIFFERENCE:
            first = self._reduction(request, self._method(request, Side.FIRST), width, height)
            height, width = first.planes.marks.shape
            return first, self._reduction(request, self._method(request, Side.SECOND), width, height, is_exact=True)
        if (method := self._method(request, request.side)) == QUICK:
            # The quick path holds no detail finer than this, so more pixels would only cost time.
            step = max(0.75 * self._layout.period, 1)
            width, height = min(width, math.ceil(region.width / step)), min(height, math.ceil(region.height / step))
        return (self._reduction(request, method, width, height),)

    def _method(self, request: TileRequest, side: Side) -> str:
        if isinstance(self.frame, PolarImage):
            return STORED
        if not (request.is_demosaiced and polarized_mosaic(self.frame)):
            return RAW if request.size_for(self.region) == self.region[2:] else QUICK
        return self.solved[side].recipe.method if side in self.solved else QUICK

    def _reduction(
        self, request: TileRequest, method: str, width: int, height: int, *, is_exact: bool = False
    ) -> _Reduction:
        frame, region, is_corrected = self.frame, self.region, request.is_demosaiced
        slack = 1 if is_exact or (width, height) == region[2:] else _SHARED_SIZE_RATIO
        for each in self._reductions:
            fits = width <= each.painter.width <= slack * width and height <= each.painter.height <= slack * height
            if fits and (each.method, each.is_corrected) == (method, is_corrected):
                return each
        if method == RAW and isinstance(frame, RawFrame):
            planes = raw_planes(frame, region)
        elif solved := self.solved_by(method):
            planes = solved.planes(region, width, height)
        else:
            planes = (self._calibrator.preview if is_corrected else preview_planes)(frame, region, width, height)
        self._reductions.append(_Reduction(method, is_corrected, planes, Painter(planes, self._layout)))
        return self._reductions[-1]
