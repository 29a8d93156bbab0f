"""A frame's figure: its page, and the panels' pixels and the caption, which change from frame to frame."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

import numpy as np

from polarlab.processing.core.arrays import Bytes
from polarlab.processing.core.conventions import COLOURS
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.demosaic import METHODS
from polarlab.processing.display import ColourMap, DisplaySettings
from polarlab.processing.figures.compared import ComparedImage
from polarlab.processing.figures.views import FigureSettings, Side, compared_grid
from polarlab.processing.images.image import NO_METHOD, PolarImage
from polarlab.processing.images.items import layout_of, preview_planes
from polarlab.processing.images.preview import Planes, raw_planes
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.products import ProductChoice
from polarlab.processing.render.page import GAP_EM, Page
from polarlab.processing.render.painting import Painter, size_in_box
from polarlab.processing.render.sheet import Panel, Sheet
from polarlab.processing.storage.metadata import Record

_SIMULATED = "SIMULATED DATA"
_SEPARATOR = " · "
_LAST_DATE_S = 2**33
_CAPTION_LINES = 3
_MAX_COLUMNS_WITH_LONG_TITLES = 3
_MAX_GRID_HEIGHT = 1.1
"""As a share of the page's width."""


class PictureRecord(Record):
    """What a figure or a video says of itself."""

    format: Literal["polarlab-picture"] = "polarlab-picture"
    version: Literal[1, 2] = 1
    """Version 2 is a comparison."""
    provenance: Provenance
    """Of the first frame, in a video."""
    picture: dict[str, Any]
    """The `FigureSettings`, a video's pace, and the provenance of a comparison's `second` image."""


class FigurePage(Page):
    """The page for frames like one image. Its width is even, as video needs."""

    def __init__(self, image: PolarImage | RawFrame, settings: FigureSettings, widths_px: tuple[int, int]) -> None:
        """Unless a width is set, the image is shown 1:1 or at a whole multiple within `widths_px`."""
        self.settings, self.layout = settings, layout_of(image)
        self.second = Provenance.of(image.second, None) if isinstance(image, ComparedImage) else None
        grid = [[(choice, Side.FIRST) for choice in row] for row in settings.grid(self.layout)]
        if self.second:
            rows = compared_grid(settings.grid(self.layout))
            grid = [[(choice, side) for choice in row] for row in rows for side in Side]
            grid = [[row[0] for row in grid]] if len(grid[0]) == 1 else grid
        self.cells, columns = [cell for row in grid for cell in row], len(grid[0])
        self.choices = [choice for choice, _ in self.cells]
        width_em = {1: 44, 2: 54}.get(columns, 64)
        share = 1 - (2 + GAP_EM * (columns - 1)) / width_em
        zoom = math.ceil(widths_px[0] * share / (columns * image.width))
        width = settings.width_px or min(math.ceil(zoom * image.width * columns / share), widths_px[1])
        width += width % 2
        scale = min(share * width / columns / image.width, _MAX_GRID_HEIGHT * width / len(grid) / image.height)
        if scale > 1 and math.floor(scale) > 0.9 * scale:
            scale = math.floor(scale)
        across, down = (max(1, math.floor(side * scale + 1e-6)) for side in (image.width, image.height))
        names = _side_names(image) if isinstance(image, ComparedImage) else {}
        if names and columns > _MAX_COLUMNS_WITH_LONG_TITLES:
            names[Side.DIFFERENCE] = "difference"
        panels = [[self._unpainted(choice, side, names.get(side)) for choice, side in row] for row in grid]
        sheet = Sheet(panels, settings.title, [""] * (_CAPTION_LINES + bool(self.second)))
        super().__init__(sheet, (across, down), width, width / width_em)

    def _unpainted(self, choice: ProductChoice, side: Side, method: str | None) -> Panel:
        legend = choice.difference_legend if side is Side.DIFFERENCE else choice.legend
        title = _SEPARATOR.join(filter(None, (choice.title_on(self.layout), method)))
        return Panel(title, np.empty((0, 0, 3), np.uint8), legend(self.settings.display, self.layout))


def _side_names(image: ComparedImage) -> dict[Side, str]:
    first, second = (METHODS[name].title if name in METHODS else name for name in (image.method, image.second.method))
    if first == second or NO_METHOD in (first, second):
        first, second = "first", "second"
    return {Side.FIRST: first, Side.SECOND: second, Side.DIFFERENCE: f"{first} − {second}"}


def painted_tiles(image: PolarImage | RawFrame, page: FigurePage) -> list[Bytes]:
    """RGB for each panel, with white beside an image of another shape.

    Channels are averaged before anything is derived from them, and enlarged pixels stay square, so no colour
    appears that is not in the legend.
    """
    layout = layout_of(image)
    if (layout.is_polarized, layout.colours) != (page.layout.is_polarized, page.layout.colours):
        raise InputError("Colour, grey and plain frames need different legends. Export each kind by itself.")
    across, down = size_in_box(image.width, image.height, *page.tile_size)
    size = min(across, image.width), min(down, image.height)
    display = page.settings.display
    if isinstance(image, ComparedImage) != bool(page.second):
        raise InputError("A comparison needs more panels than one image. Export each kind by itself.")
    if isinstance(image, ComparedImage):
        first, second = (Painter(_planes(each, size, raw=False), layout) for each in (image, image.second))
        paint: dict[Side, Callable[[ProductChoice, DisplaySettings], Bytes]] = {
            Side.FIRST: first.paint,
            Side.SECOND: second.paint,
            Side.DIFFERENCE: partial(first.paint_difference, second),
        }
        return [page.tile(Panel("", paint[side](choice, display))) for choice, side in page.cells]
    is_raw = [choice.record.from_mosaic or not layout.is_polarized for choice in page.choices]
    painters = {raw: Painter(_planes(image, size, raw), layout) for raw in dict.fromkeys(is_raw)}
    return [page.tile(painters[raw].panel(choice, display)) for choice, raw in zip(page.choices, is_raw, strict=True)]


def _planes(image: PolarImage | RawFrame, size: tuple[int, int], raw: bool) -> Planes:
    if not raw:
        if isinstance(image, RawFrame):
            raise InputError("This frame is not demosaiced, so it has only the raw view. Demosaic it first.")
        return preview_planes(image, image.bounds, *size)
    frame, region = (image, image.bounds) if isinstance(image, RawFrame) else (image.frame, image.region)
    if frame is None:
        raise InputError("This image has whole channels and no raw mosaic. Choose another view.")
    return raw_planes(frame, region) if size == region[2:] else preview_planes(frame, region, *size)


def caption(record: Provenance, page: FigurePage, timing: str = "") -> tuple[str, ...]:
    """What and when; how the numbers were made; how they are shown; and what they are compared with."""
    frame, source, display = record.frame, record.source, page.settings.display
    what = [_SIMULATED if record.simulated else "", source.name if source else frame.source if frame else ""]
    if timing:
        what.append(timing)
    elif frame and frame.time_s is not None and 0 <= frame.time_s < _LAST_DATE_S:
        what += [f"frame {frame.frame_id}", f"{datetime.fromtimestamp(frame.time_s, UTC):%Y-%m-%d %H:%M:%S} UTC"]
    elif record.source_frame:
        what.append(f"frame {record.source_frame}")
    # A long name gives way, so that the time and the mark of simulation stay whole.
    what[1] = page.caption_part(what[1], _SEPARATOR.join([what[0], "…", *what[2:]]))
    how = [
        f"Polarlab {record.polarlab_version}",
        *_making(record),
        frame.layout if frame else "",
        "{}×{}".format(*record.region[2:]),
        f"SHA-256 {source.sha256[:12]}" if source else "",
    ]
    legends = [choice.legend(display, page.layout) for choice in page.choices]
    has_mosaic = any(choice.record.from_mosaic for choice in page.choices)
    of_all_colours = [
        choice.record
        for choice in page.choices
        if choice.colour is None and page.layout.colours == 3 and not choice.record.from_mosaic
    ]
    gains = " ".join(f"{colour} {gain:.3g}" for colour, gain in zip(COLOURS, display.white_balance, strict=True))
    is_balanced = display.white_balance != (1, 1, 1) and any(product.in_colour for product in of_all_colours)
    shown = [
        "mosaic averaged" if has_mosaic and page.tile_size[0] < record.region[2] else "",
        "AoP counter-clockwise from right" if any(legend.is_wheel for legend in legends) else "",
        "polarization of R+G+B" if any(not product.in_colour for product in of_all_colours) else "",
        *{f"gamma {legend.gamma:g}": None for legend in legends if legend.colours is ColourMap.GREY},
        f"gains {gains}" if is_balanced else "",
    ]
    lines = [what, how, shown]
    if page.second:
        step = record.region[2] / page.tile_size[0]
        lines.append(
            [
                f"Differences are {record.method} minus {', '.join(filter(None, _making(page.second)))}",
                "from x {}, y {}".format(*record.region) if any(record.region[:2]) else "",
                f"of means over {step:.2g} pixels square" if step > 1 else "",
                "each pixel's most different colour" if any(product.in_colour for product in of_all_colours) else "",
            ]
        )
    return tuple(_SEPARATOR.join(filter(None, parts)) for parts in lines)


def _making(record: Provenance) -> list[str]:
    return [
        "not demosaiced" if record.method == NO_METHOD else record.method,
        "steadied" if record.settings.get("steady") else "",
        "denoised" if record.settings.get("noise") else "",
        "smoothed" if record.settings.get("keep_faint") is False else "",
        "calibrated" if record.calibration else "",
    ]


def description(record: Provenance, page: FigurePage, **more: object) -> str:
    """The JSON that a picture carries in its metadata, in pure ASCII."""
    picture = page.settings.stated(is_compared=bool(page.second)) | more
    if page.second is None:
        return PictureRecord(provenance=record, picture=picture).to_json()
    picture["second"] = page.second.model_dump(mode="json", include={"method", "settings", "calibration"})
    return PictureRecord(version=2, provenance=record, picture=picture).to_json()
