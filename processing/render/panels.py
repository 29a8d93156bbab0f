"""Any product of a frame or an image as a panel, for files and for Python."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.display import MAP_TOP_FIELDS, DisplaySettings, Legend
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.items import layout_of, preview_planes
from polarlab.processing.images.preview import Planes, raw_planes
from polarlab.processing.products import ProductChoice, missing_reference
from polarlab.processing.products.maps import MapSource, ReferenceMaps
from polarlab.processing.render.painting import Painter
from polarlab.processing.render.sheet import Panel
from polarlab.processing.render.strokes import strokes_of


class PanelMaker:
    """What the panels share is worked out once. A raw frame is read as Quick reads it."""

    def __init__(
        self,
        item: RawFrame | PolarImage,
        region: Region | None = None,
        size: tuple[int, int] | None = None,
        experiment: MapSource | None = None,
        *,
        mark_px: int = 1,
    ) -> None:
        """`size` is the width and height to reduce the region to."""
        self.item, self.region, self.layout = item, region or item.bounds, layout_of(item)
        self.size = size or (self.region.width, self.region.height)
        self._experiment, self.mark_px = experiment, mark_px
        self._maps: dict[str, ReferenceMaps] = {}

    def panel(self, choice: ProductChoice, display: DisplaySettings, *, bits: int = 8) -> Panel:
        if bits not in (8, 16):
            raise InputError(f"A picture has 8 or 16 bits, not {bits}. Choose one of the two.")
        choice.require_on(self.layout)
        if choice.record.needs_reference:
            maps = self._maps_for(choice)
            pixels = maps.paint(choice, display, self.region, *self.size)
            pixels = pixels if bits == 8 else pixels * np.uint16(257)
            panel = Panel(choice.title, pixels, maps.legend(choice, display), is_suspect=maps.is_suspect(choice))
        else:
            is_raw = choice.record.from_mosaic or not self.layout.is_polarized
            panel = (self._raw_painter if is_raw else self._painter).panel(choice, display, bits=bits)
        if not (choice.has_strokes and self.layout.is_polarized):
            return panel
        return replace(panel, strokes=strokes_of(self._planes, self.region, choice.colour, display.dolp_top))

    def legend(self, choice: ProductChoice, display: DisplaySettings) -> Legend:
        if choice.record.needs_reference:
            return self._maps_for(choice).legend(choice, display)
        return choice.legend(display, self.layout)

    def notes(self, choices: Iterable[ProductChoice]) -> tuple[str, ...]:
        """What a picture of these products must say, since its values rest on it."""
        return next((self._maps_for(each).notes for each in choices if each.record.needs_reference), ())

    def held(self, choices: Iterable[ProductChoice], display: DisplaySettings) -> DisplaySettings:
        """With the scales of maps fixed as they fit this frame, so that later frames share them."""
        for choice in choices:
            if field := MAP_TOP_FIELDS.get(choice.name):
                display = replace(display, **{field: self.legend(choice, display).high})  # type: ignore[arg-type]
        return display

    def _maps_for(self, choice: ProductChoice) -> ReferenceMaps:
        if choice.name not in self._maps:
            self._maps[choice.name] = maps_for(choice, self.item, self._experiment)
        return self._maps[choice.name]

    @cached_property
    def _planes(self) -> Planes:
        return preview_planes(self.item, self.region, *self.size)

    @cached_property
    def _painter(self) -> Painter:
        return Painter(self._planes, self.layout, mark_px=self.mark_px)

    @cached_property
    def _raw_painter(self) -> Painter:
        frame, region = mosaic_of(self.item, self.region)
        planes = raw_planes(frame, region) if self.size == region[2:] else preview_planes(frame, region, *self.size)
        return Painter(planes, self.layout, mark_px=self.mark_px)


def mosaic_of(item: RawFrame | PolarImage, region: Region) -> tuple[RawFrame, Region]:
    """The frame behind an item, and where a region of the item lies in it."""
    if isinstance(item, RawFrame):
        return item, region
    if item.frame is None:
        raise InputError("This image has whole channels and no raw mosaic. Choose another view.")
    return item.frame, region._replace(x=region.x + item.region.x, y=region.y + item.region.y)


def maps_for(choice: ProductChoice, item: RawFrame | PolarImage, experiment: MapSource | None) -> ReferenceMaps:
    if experiment is None or choice.name not in experiment.products:
        if not choice.record.is_listed:
            raise InputError(f"{choice.title} belongs to a scene under review. Open it under Datasets.")
        raise InputError(missing_reference(choice.record.title))
    return experiment.maps(item)
