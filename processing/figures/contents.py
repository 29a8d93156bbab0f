"""A frame's figure: its page, and the panels' pixels, which change from frame to frame."""

import math
from dataclasses import replace
from typing import NamedTuple

from polarlab.processing.core.arrays import Bytes
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import METHODS
from polarlab.processing.figures.annotations import Placing, inset_parts, inset_placing, scale_bar_parts
from polarlab.processing.figures.caption import SEPARATOR, Captioner
from polarlab.processing.figures.compared import ComparedImage
from polarlab.processing.figures.views import MM_PER_INCH, FigureSettings, Side, compared_grid
from polarlab.processing.images.image import NO_METHOD, PolarImage
from polarlab.processing.images.items import binning_of, layout_of, preview_planes
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.products.maps import MapSource
from polarlab.processing.render.drawing import Part
from polarlab.processing.render.page import Page, PageStyle, cell_width
from polarlab.processing.render.painting import Painter, size_in_box
from polarlab.processing.render.panels import PanelMaker
from polarlab.processing.render.sheet import Panel, Sheet

_Item = PolarImage | RawFrame

_FIGURE_WIDTHS_PX, _VIDEO_WIDTHS_PX = (1600, 4096), (1280, 1920)
_MAX_COLUMNS_WITH_LONG_TITLES = 3
_MIN_CELL_EM = 4.5
_PAPER_MARGIN_EM = 0.15
_MARK_EM = 0.036
"""The width of the marks' lines: a quarter of a point beside 7-point text, the finest that prints."""
_MAX_GRID_HEIGHT = 1.1
"""As a share of the page's width."""
_MAX_GRID_HEIGHT_MM = 190
"""A narrow figure may be this tall all the same, which leaves a journal's page room for its legends."""


class _Painted(NamedTuple):
    image: _Item
    panels: list[Panel]
    magnified: list[Panel]
    notes: tuple[str, ...]


class FigurePage(Page):
    """The page for frames like one image. Its width is even, as video needs.

    Unless a width is set, the image is shown 1:1 or at a whole multiple, as far as suits a figure or a video.
    """

    def __init__(
        self,
        image: _Item,
        settings: FigureSettings,
        record: Provenance | None = None,
        experiment: MapSource | None = None,
        *,
        is_video: bool = False,
    ) -> None:
        self.settings, self.layout, self._experiment = settings, layout_of(image), experiment
        self.record = record or Provenance.of(image, None)
        self.second = Provenance.of(image.second, None) if isinstance(image, ComparedImage) else None
        grid = [[(choice, Side.FIRST) for choice in row] for row in settings.grid(self.layout)]
        if self.second:
            rows = compared_grid(settings.grid(self.layout))
            grid = [[(choice, side) for choice in row] for row in rows for side in Side]
            grid = [[row[0] for row in grid]] if len(grid[0]) == 1 else grid
        self.cells, columns = [cell for row in grid for cell in row], len(grid[0])
        self.choices = [choice for choice, _ in self.cells]
        margin_em = _PAPER_MARGIN_EM if settings.width_mm else 1
        style = PageStyle(margin_em, settings.letters, settings.caption, settings.colour_bars)
        part = self._part_of(image)
        width, em = _width_and_em(settings, part, columns, style, _VIDEO_WIDTHS_PX if is_video else _FIGURE_WIDTHS_PX)
        self.em, self.dpi = em, 72 * em / settings.font_pt
        self.tile_size = _tile_size(settings, part, cell_width(width, em, columns, style), width, len(grid))
        maker = self._maker(image, part, self.tile_size)
        self.settings = replace(settings, display=maker.held(self.choices, settings.display))
        self._last = painted = self._paint(maker)
        if not is_video:
            style = replace(style, keyed=[*painted.panels, *painted.magnified])
        names = _side_names(image) if isinstance(image, ComparedImage) else {}
        if names and columns > _MAX_COLUMNS_WITH_LONG_TITLES:
            names[Side.DIFFERENCE] = "difference"
        titled = (
            replace(panel, title=SEPARATOR.join(filter(None, (panel.title, names.get(side)))) * settings.panel_titles)
            for panel, (_, side) in zip(painted.panels, self.cells, strict=True)
        )
        self._captioner = Captioner(self.settings, self.choices, self.layout, self.tile_size, self.second)
        lines = self._captioner.lines(self.record, painted.notes)
        # In a video the first line also gives the time, and keeps to one line.
        lines = ["", *lines[1:]] if is_video and settings.provenance else lines
        # Its later frames may be simulated, or rest on an assumption, where the first does not.
        lines += [""] * (is_video and (not lines or any(each.record.needs_reference for each in self.choices)))
        sheet = Sheet([[next(titled) for _ in row] for row in grid], settings.title, lines)
        super().__init__(sheet, self.tile_size, width, em, style)

    def _part_of(self, image: _Item) -> Region:
        if (crop := self.settings.crop) is not None and not image.bounds.contains(crop):
            raise InputError(
                f"The figure's crop {tuple(crop)} does not lie inside this {image.width}×{image.height} image. "
                "Choose another crop."
            )
        return crop or image.bounds

    def _maker(self, image: _Item, part: Region, box: tuple[int, int]) -> PanelMaker:
        layout = layout_of(image)
        if (layout.is_polarized, layout.colours) != (self.layout.is_polarized, self.layout.colours):
            raise InputError("Colour, grey and plain frames need different legends. Export each kind by itself.")
        if isinstance(image, ComparedImage) != bool(self.second):
            raise InputError("A comparison needs more panels than one image. Export each kind by itself.")
        is_derived = any(choice.record.is_demosaiced for row in self.settings.grid(layout) for choice in row)
        if isinstance(image, RawFrame) and layout.is_polarized and is_derived:
            raise InputError("This frame is not demosaiced, so it has only the raw view. Demosaic it first.")
        across, down = size_in_box(part.width, part.height, *box)
        size = min(across, part.width), min(down, part.height)
        mark_px = max(round(_MARK_EM * self.em * size[0] / across), 1)
        return PanelMaker(image, part, size, self._experiment, mark_px=mark_px)

    def _panels(self, maker: PanelMaker) -> list[Panel]:
        display, image = self.settings.display, maker.item
        if not isinstance(image, ComparedImage):
            return [maker.panel(choice, display) for choice in self.choices]
        first, second = (
            Painter(preview_planes(each, maker.region, *maker.size), self.layout, mark_px=maker.mark_px)
            for each in (image, image.second)
        )
        return [
            Panel(
                choice.title_on(self.layout),
                first.paint_difference(second, choice, display),
                choice.difference_legend(display, self.layout),
            )
            if side is Side.DIFFERENCE
            else (first if side is Side.FIRST else second).panel(choice, display)
            for choice, side in self.cells
        ]

    def _paint(self, maker: PanelMaker) -> _Painted:
        inset = inset_placing(self.settings, self._placing(maker.item, 0, 0), self.em)
        magnified = self._panels(self._maker(maker.item, inset.part, inset.place[2:])) if inset else []
        return _Painted(maker.item, self._panels(maker), magnified, maker.notes(self.choices))

    def _painted(self, image: _Item) -> _Painted:
        if image is not self._last.image:
            self._last = self._paint(self._maker(image, self._part_of(image), self.tile_size))
        return self._last

    def tiles(self, image: _Item) -> list[Bytes]:
        """RGB for each panel, with white beside an image of another shape.

        Channels are averaged before anything is derived from them, and enlarged pixels stay square, so no colour
        appears that is not in the legend.
        """
        return [self.tile(panel) for panel in self._painted(image).panels]

    def placings(self, image: _Item) -> list[Placing]:
        return [self._placing(image, place.x, place.y) for place in self.places]

    def _placing(self, image: _Item, x: int, y: int) -> Placing:
        part, (width, height) = self._part_of(image), self.tile_size
        across, down = size_in_box(part.width, part.height, width, height)
        return Placing(part, Region(x + (width - across) // 2, y + (height - down) // 2, across, down))

    def contents(self, image: _Item, record: Provenance, timing: str = "") -> list[Part]:
        """All that belongs to one frame: the panels, what lies over them, and the caption."""
        parts, placings = self.placed(self.tiles(image)), self.placings(image)
        insets = [inset for each in placings if (inset := inset_placing(self.settings, each, self.em))]
        if insets:
            for placing, inset, panel in zip(placings, insets, self._painted(image).magnified, strict=True):
                parts += inset_parts(placing, inset, self.tile(panel, inset.place[2:]), self.em)
        if self.settings.scale_bar:
            size_um = self.settings.pixel_size_um and self.settings.pixel_size_um * binning_of(image)
            parts += scale_bar_parts(placings[0], insets[0] if insets else None, size_um, self.em)
        return parts + self.caption_parts(self.caption(image, record, timing))

    def caption(self, image: _Item, record: Provenance, timing: str = "") -> list[str]:
        return self._captioner.lines(record, self._painted(image).notes, timing, self.caption_part)


def _width_and_em(
    settings: FigureSettings, part: Region, columns: int, style: PageStyle, widths_px: tuple[int, int]
) -> tuple[int, float]:
    """The page's width and the size of its text, in pixels."""
    if settings.width_mm:
        width_em = settings.width_mm / MM_PER_INCH * 72 / settings.font_pt
    else:
        width_em = {1: 44, 2: 54}.get(columns, 64) * FigureSettings.font_pt / settings.font_pt
    if (cell_em := cell_width(width_em, 1, columns, style)) < _MIN_CELL_EM:
        raise InputError(
            f"{columns} columns leave no room for {settings.font_pt:g}-point text. "
            "Use fewer columns, a smaller font or a greater width."
        )
    if settings.width_mm:
        width = round(settings.width_mm / MM_PER_INCH * settings.dpi)
    else:
        zoom = math.ceil(widths_px[0] * cell_em / width_em / part.width)
        width = settings.width_px or min(math.ceil(zoom * part.width * width_em / cell_em), widths_px[1])
    width += width % 2
    return width, width / width_em


def _tile_size(settings: FigureSettings, part: Region, cell: float, width: int, rows: int) -> tuple[int, int]:
    height = width * max(_MAX_GRID_HEIGHT, _MAX_GRID_HEIGHT_MM / (settings.width_mm or math.inf))
    scale = min(cell / part.width, height / rows / part.height)
    # On paper the panels must fill the width, and pixels are too fine for their uneven sizes to show.
    if not settings.width_mm and scale > 1 and math.floor(scale) > 0.9 * scale:
        scale = math.floor(scale)
    across, down = (max(1, math.floor(side * scale + 1e-6)) for side in part[2:])
    return across, down


def _side_names(image: ComparedImage) -> dict[Side, str]:
    first, second = (METHODS[name].title if name in METHODS else name for name in (image.method, image.second.method))
    if first == second or NO_METHOD in (first, second):
        first, second = "first", "second"
    return {Side.FIRST: first, Side.SECOND: second, Side.DIFFERENCE: f"{first} − {second}"}
