"""A sheet on white paper, for files: where its panels, titles, legends and caption lie."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from polarlab.processing.core.arrays import Bytes
from polarlab.processing.core.region import Region
from polarlab.processing.display import FADED_RGB, Legend, Rgb
from polarlab.processing.render.drawing import Bitmap, Lettering, Part, draw_parts
from polarlab.processing.render.legends import LINE_EM, SMALL, bar_parts, key_parts
from polarlab.processing.render.lettering import fitted, line_width, wrapped
from polarlab.processing.render.painting import letterboxed
from polarlab.processing.render.sheet import Panel, Sheet
from polarlab.processing.render.strokes import draw_strokes
from polarlab.processing.storage.writing import atomic_write

GAP_EM = 0.7

_CELL_EM, _CELL_WITH_BAR_EM, _MIN_BAR_EM = 4.5, 11, 7
_MAX_TITLE_LINES = 4
_CAPTION_RGB = (64, 64, 64)
_SHEET_EM_PX, _MIN_SHEET_WIDTH_EM = 14, 64


@dataclass(frozen=True)
class PageStyle:
    margin_em: float = 1.0
    letters: str = ""
    """The first panel's, such as "a" or "(a)"."""
    text: str = ""
    """A paragraph above the caption."""
    colour_bars: bool = True
    keyed: Sequence[Panel] | None = None
    """If given, the keys name only the marks that these panels show."""


def draw_sheet(sheet: Sheet, side_px: int) -> Bytes:
    """RGB, with the longer side of each panel at `side_px`."""
    page, contents = sheet_page(sheet, side_px)
    return page.pixels(contents)


def sheet_page(sheet: Sheet, side_px: int, em: float = _SHEET_EM_PX) -> tuple["Page", list[Part]]:
    """The page, and the panels and caption that go on it."""
    shapes = np.array([panel.pixels.shape[1::-1] for panel in sheet.panels])
    across, down = np.ceil(side_px * shapes / shapes.max(axis=1, keepdims=True)).max(axis=0).astype(int).tolist()
    columns = max(map(len, sheet.rows))
    cell = max(across, em * (_CELL_WITH_BAR_EM if len(sheet.legends) > 1 else _CELL_EM))
    width = max(columns * (cell + GAP_EM * em) + 2 * em, _MIN_SHEET_WIDTH_EM * em)
    page = Page(sheet, (across, down), 2 * ceil(width / 2), em, PageStyle())
    return page, [*page.placed(map(page.tile, sheet.panels)), *page.caption_parts(sheet.caption)]


def write_picture(path: Path, picture: Bytes, *, overwrite: bool = False) -> None:
    with atomic_write(path, overwrite=overwrite) as file:
        Image.fromarray(picture).save(file, "PNG")


def cell_width(width: float, em: float, columns: int, style: PageStyle) -> float:
    """The most that a panel can take."""
    return (width - (2 * style.margin_em + (columns - 1) * GAP_EM) * em) / columns


class Page:
    """`places` says where each panel lies, in pixels. The height is even, as video needs.

    `parts` leaves out the panels' pixels and the caption, so that a video draws the rest only once.
    """

    def __init__(self, sheet: Sheet, tile_size: tuple[int, int], width: int, em: float, style: PageStyle) -> None:
        """`em` is the size of its text in pixels."""
        self._sheet, self._style, self.tile_size, self.width, self.em = sheet, style, tile_size, width, em
        self._margin, columns = style.margin_em * em, max(map(len, sheet.rows))
        self._text_width = width - 2 * self._margin
        wanted = em * (_CELL_WITH_BAR_EM if sheet.legends else _CELL_EM)
        self._cell = max(tile_size[0], int(min(wanted, cell_width(width, em, columns, style))))
        pitch = self._cell + GAP_EM * em
        left = (width - columns * pitch + GAP_EM * em) / 2
        self.parts: list[Part] = []
        self.places: list[Region] = []
        y = self._margin
        for line in wrapped(sheet.title, 1.2 * em, self._text_width):
            self.parts.append(Lettering(width / 2, y + 1.15 * em, line, 1.2 * em, 0.5))
            y += 1.6 * em
        y += 0.3 * em * bool(sheet.title)
        for number, row in enumerate(sheet.rows):
            lefts = [round(left + column * pitch) for column in range(len(row))]
            y = round(self._add_titles(row, lefts, y + GAP_EM * em * bool(number)))
            self.places += (Region(x, y, *tile_size) for x in lefts)
            y = self._add_legends(number, lefts, y + tile_size[1])
        if sheet.key:
            y = self._add(key_parts(sheet.key, self._margin, y + 0.3 * em, self._text_width, em)) + 0.3 * em
        for number, line in enumerate(wrapped(style.text, em, self._text_width)):
            y += (LINE_EM + 0.4 * (not number)) * em
            self.parts.append(Lettering(self._margin, y - 0.3 * em, line, em))
        self._line_counts = [max(len(wrapped(line, SMALL * em, self._text_width)), 1) for line in sheet.caption]
        self.caption_top = ceil(y + 0.4 * em * bool(sheet.caption))
        self.height = 2 * ceil((self.caption_top + sum(self._line_counts) * SMALL * LINE_EM * em + self._margin) / 2)

    def _add(self, drawn: tuple[list[Part], float]) -> float:
        self.parts += drawn[0]
        return drawn[1]

    def _add_titles(self, row: Sequence[Panel], lefts: Sequence[int], top: float) -> float:
        """Where the row's panels start. A title may run on to the next title in its row, or to the page's edge."""
        em, end_x, titles = self.em, self.width - self._margin, []
        for column, (panel, x) in reversed(list(enumerate(zip(row, lefts, strict=True)))):
            letter = _letter(self._style.letters, len(self.places) + column)
            indent = line_width(letter, em, is_bold=True) + 0.45 * em if letter else 0
            if lines := wrapped(panel.title, em, end_x - x - indent, _MAX_TITLE_LINES) or [""] * bool(letter):
                titles.append((x, letter, indent, lines))
                end_x = x - 0.5 * em
        bottom = top + max((len(lines) for *_, lines in titles), default=0) * LINE_EM * em
        for x, letter, indent, lines in reversed(titles):
            first = bottom - ((len(lines) - 1) * LINE_EM + 0.32) * em
            self.parts += [Lettering(x, first, letter, em, is_bold=True)] * bool(letter)
            self.parts += (Lettering(x + indent, first + n * LINE_EM * em, t, em) for n, t in enumerate(lines) if t)
        return bottom

    def _add_legends(self, number: int, lefts: Sequence[int], top: float) -> float:
        """Where the row ends. Neighbours with equal legends share one, which lies under the lowest of them."""
        rows, em, bottom = self._sheet.rows, self.em, top
        row, below = rows[number], rows[number + 1] if number + 1 < len(rows) else ()

        def legend_under(column: int) -> Legend | None:
            legend = row[column].legend
            return None if column < len(below) and below[column].legend == legend else legend

        for legend, run in groupby(range(len(row)), legend_under):
            if legend is None:
                continue
            columns, y = list(run), top
            x, width = lefts[columns[0]], lefts[columns[-1]] - lefts[columns[0]] + self.tile_size[0]
            if width < _MIN_BAR_EM * em:
                width += self._cell - self.tile_size[0]
            # No number can be read from a photograph, so it has no bar.
            if self._style.colour_bars and legend.is_to_scale:
                is_named = all(row[column].title.startswith(legend.title) for column in columns)
                y = self._add(bar_parts(legend, x, y + 0.35 * em, width, em, is_named=is_named))
            y = self._add(key_parts(self._key_of(legend), x, y, width, em, legend))
            bottom = max(bottom, y + 0.25 * em * (y > top))
        return bottom

    def _key_of(self, legend: Legend) -> dict[str, Rgb]:
        key = {"too weak": FADED_RGB} if legend.fade_dolp else {}
        if self._style.keyed is None:
            return key | legend.key
        pictures = [panel.pixels for panel in self._style.keyed if panel.legend == legend]
        return key | {name: rgb for name, rgb in legend.key.items() if any(_holds(each, rgb) for each in pictures)}

    def tile(self, panel: Panel, size: tuple[int, int] | None = None) -> Bytes:
        """A panel as RGB in the size of its place, with white beside one of another shape."""
        size = size or self.tile_size
        tile = letterboxed(panel.pixels, *size, ground=255, may_blend=not self._sheet.shows_cells)
        if panel.strokes is not None:
            own, shown = np.array(panel.pixels.shape[1::-1]), np.array(size)
            draw_strokes(tile, (panel.strokes - own / 2) * min(shown / own) + shown / 2, max(round(self.em / 25), 1))
        return tile

    def placed(self, tiles: Iterable[Bytes]) -> list[Part]:
        return [Bitmap(place.x, place.y, tile) for place, tile in zip(self.places, tiles, strict=True)]

    def caption_parts(self, caption: Sequence[str]) -> list[Part]:
        """Each entry gets as many lines as that of the sheet took, and the last takes any further entries."""
        count = len(self._line_counts)
        caption = [*caption[: count - 1], " · ".join(caption[count - 1 :])]
        parts: list[Part] = []
        size, y = SMALL * self.em, self.caption_top + SMALL * self.em
        for entry, count in zip(caption, self._line_counts, strict=False):
            for number, line in enumerate(wrapped(entry, size, self._text_width, count)):
                parts.append(Lettering(self._margin, y + number * LINE_EM * size, line, size, rgb=_CAPTION_RGB))
            y += count * LINE_EM * size
        return parts

    def caption_part(self, text: str, beside: str = "") -> str:
        """As much of a text as fits on a line of the caption beside another."""
        size = SMALL * self.em
        return fitted(text, size, self.width - 2.5 * self.em - line_width(beside, size))

    def pixels(self, more: Iterable[Part] = ()) -> Bytes:
        """(height, width, 3) RGB."""
        pixels = np.full((self.height, self.width, 3), 255, np.uint8)
        draw_parts(pixels, [*self.parts, *more])
        return pixels


def _letter(first: str, index: int) -> str:
    """After z come aa, ab and so on."""
    name = "".join(chr(ord("a") + each) for each in (index // 26 - 1, index % 26) if each >= 0)
    return first.replace("a", name).replace("A", name.upper())


def _holds(pixels: Bytes, rgb: Rgb) -> bool:
    low, high = (np.array((*rgb, alpha)[: pixels.shape[2]]) for alpha in (0, 255))
    return bool(cv2.inRange(pixels, low, high).any())
