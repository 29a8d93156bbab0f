"""Validity marks as outlines and hatching, which leave the picture under them visible."""

from functools import lru_cache

import numpy as np

from polarlab.processing.core.arrays import Array, Bytes
from polarlab.processing.core.compiled import kernel
from polarlab.processing.display import Legend
from polarlab.processing.images.preview import CLIPPED_BIT, DARK_BITS, FAULTY_BITS
from polarlab.processing.render.colour_maps import colour_bar

HATCH_PITCH_PX = 8

_BITS = {"clipped": CLIPPED_BIT, "dark": sum(DARK_BITS), "faulty": sum(FAULTY_BITS)}
_NEVER_SET = 0x80


class Hatching:
    """Where a picture's marks are drawn: along the inner edge of each marked area, and on a pattern within it.

    The picture's border is an edge too, and a lone pixel is all edge. Clipped areas are hatched /, dark ones \\, and
    faulty ones are dotted, so they differ without colour.
    """

    def __init__(self, marks: Bytes, line_px: int = 1) -> None:
        """`marks` is (h, w), as `Planes` holds them. For print, lines are wider, and a lone pixel grows to match."""
        for step in range(line_px - 1):
            marks = _grown(marks, backwards=step % 2 == 1)
        inside = marks
        for _ in range(line_px):
            outer, inside = inside, np.zeros_like(marks)
            inside[1:-1, 1:-1] = outer[:-2, 1:-1] & outer[2:, 1:-1] & outer[1:-1, :-2] & outer[1:-1, 2:]
            inside &= outer
        self._marks, self._ink = marks.ravel(), (marks & (~inside | _pattern(*marks.shape, line_px))).ravel()
        self._places = np.flatnonzero(self._ink != 0)

    def draw(self, out: Array, colours: Array, colour: int | None = None, *, only_clipped: bool = False) -> None:
        """Onto flat packed pixels. All colours together are dark or faulty only where each is."""
        dark, faulty = (sum(bits) if colour is None else bits[colour] for bits in (DARK_BITS, FAULTY_BITS))
        if only_clipped:
            dark = faulty = _NEVER_SET
        _draw(self._places, self._marks, self._ink, np.uint8(dark), np.uint8(faulty), colours, out)


def draw_marks(rgb: Bytes, legend: Legend, **areas: Array) -> None:
    """Mark an (h, w, 3) picture in place. `clipped`, `dark` and `faulty` are (h, w) and true where they apply."""
    marks = np.zeros(rgb.shape[:2], np.uint8)
    for name, area in areas.items():
        marks[area] |= _BITS[name]
    kinds = np.zeros(marks.shape, np.uint32)
    Hatching(marks).draw(kinds.ravel(), np.arange(1, 4, dtype=np.uint32))
    rgb[kinds > 0] = np.array(legend.marks, np.uint8)[kinds[kinds > 0] - 1]


def mark_swatch(legend: Legend, name: str, side_px: int = 12) -> Bytes:
    """(side, side, 3) RGB for a key: a marked square, as it looks on this scale."""
    ground = (128, 128, 128) if legend.is_wheel else colour_bar(legend, 8)[0, 0 if name == "dark" else 3]
    swatch = np.full((side_px, side_px, 3), ground, np.uint8)
    draw_marks(swatch, legend, **{name: np.ones((side_px, side_px), bool)})
    return swatch


def _grown(marks: Bytes, *, backwards: bool) -> Bytes:
    """By one pixel to the right and down, or to the left and up."""
    grown = marks.copy()
    view = grown[::-1, ::-1] if backwards else grown
    view[1:] |= view[:-1].copy()
    view[:, 1:] |= view[:, :-1].copy()
    return grown


@lru_cache(maxsize=8)
def _pattern(height: int, width: int, line_px: int) -> Bytes:
    pitch = HATCH_PITCH_PX * line_px
    y, x = np.ogrid[:pitch, :pitch]
    cell = _BITS["clipped"] * ((x + y) % pitch // line_px == 3) + _BITS["dark"] * ((x - y) % pitch < line_px)
    cell += _BITS["faulty"] * ((x % (pitch // 2) < line_px) & (y % (pitch // 2) < line_px))
    repeats = height // pitch + 1, width // pitch + 1
    return np.ascontiguousarray(np.tile(cell.astype(np.uint8), repeats)[:height, :width])


@kernel
def _draw(
    places: Array, marks: Bytes, ink: Bytes, dark_bits: np.uint8, faulty_bits: np.uint8, colours: Array, out: Array
) -> None:
    for i in places:
        if marks[i] & CLIPPED_BIT:
            if ink[i] & CLIPPED_BIT:
                out[i] = colours[0]
        elif marks[i] & dark_bits == dark_bits:
            if ink[i] & dark_bits:
                out[i] = colours[1]
        elif marks[i] & faulty_bits == faulty_bits and ink[i] & faulty_bits:
            out[i] = colours[2]
