"""A layout as pictures at three scales: whole, its pattern, and its pillars."""

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.display import ColourMap, Legend
from polarlab.processing.metaoptics.fabrication.layout import GratingLayout, Layout, LensLayout, corners_um, shapes_of
from polarlab.processing.render.painting import painted
from polarlab.processing.render.sheet import Panel, Sheet

SIDE_PX = 480

_PILLAR_SITES, _PATTERN_SITES, _PATTERN_CELLS = 12, 160, 5
_MIN_PILLAR_PITCH_PX = 6
_SAMPLES = 4
_FRACTION_BITS = 4
_GROUND, _MARK = 24, 255
_MIN_MARK_PX = 9


def layout_sheet(name: str, layout: Layout, x_um: float = 0, y_um: float = 0) -> Sheet:
    """Seen from the pillars' side. The closer views lie about (x, y), and a white square marks the next."""
    shapes = shapes_of(layout.lens if isinstance(layout, LensLayout) else layout.mask)
    sizes_nm = _size_nm(shapes)
    low_nm, high_nm = 10 * (sizes_nm.min() // 10), 10 * (sizes_nm.max() // 10 + 1)
    legend = Legend("Pillar size, √(a·b)", ColourMap.VIRIDIS, low_nm, high_nm, " nm")
    shape = np.array(layout.shape)
    spans = np.minimum([shape.min(), max(_pattern_sites(layout), _PILLAR_SITES), _PILLAR_SITES], shape.min())
    middle = shape / 2 + np.array([-y_um, x_um]) / layout.period_um
    corners = [np.clip(np.rint(middle - span / 2), 0, shape - span).astype(int) for span in spans]
    panels = []
    for number, title in enumerate(("Whole", "Pattern", "Pillars")):
        corner, span = corners[number], int(spans[number])
        draw = _pillars if span * _MIN_PILLAR_PITCH_PX <= SIDE_PX else _averages
        pixels = draw(layout, corner, span, legend)
        if number + 1 < len(spans):
            _mark(pixels, (corners[number + 1] - corner) * SIDE_PX / span, spans[number + 1] * SIDE_PX / span)
        width_um = span * layout.period_um
        width = f"{width_um / 1000:.3g} mm" if width_um >= 1000 else f"{width_um:.3g} µm"
        words = f"{title}: {width} across"
        if isinstance(layout, GratingLayout) and not number:
            words = f"{title}: {width}, {layout.repeats[1]} × {layout.repeats[0]} supercells"
        panels.append(Panel(words, pixels, legend))
    return Sheet([panels], title=f"{name}, seen from the pillars' side")


def _pattern_sites(layout: Layout) -> int:
    if isinstance(layout, GratingLayout):
        return 2 * max(layout.supercell_sites)
    return _PATTERN_SITES if isinstance(layout, LensLayout) else _PATTERN_CELLS * int(layout.edges[1])


def _size_nm(shapes: Array) -> Array:
    return np.asarray(1000 * np.sqrt(shapes[..., 0] * shapes[..., 1]))


def _averages(layout: Layout, corner: Array, span: int, legend: Legend) -> Array:
    """Samples are scattered within each pixel, since a regular grid would show rings and stripes that are not there."""
    if isinstance(layout, GratingLayout) and span > _pattern_sites(layout):
        return painted(np.full((SIDE_PX, SIDE_PX), _size_nm(shapes_of(layout.mask)).mean()), legend)
    within = np.full((2, 1, 1, 1), 0.5)
    if span > SIDE_PX:
        within = np.random.default_rng(0).random((2, _SAMPLES, SIDE_PX, SIDE_PX))
    sites = ((np.indices((SIDE_PX, SIDE_PX))[:, None] + within) * (span / SIDE_PX)).astype(int)
    return painted(_size_nm(layout.pillars_at(corner[0] + sites[0], corner[1] + sites[1])).mean(0), legend)


def _pillars(layout: Layout, corner: Array, span: int, legend: Legend) -> Array:
    shapes = layout.pillars_at(*(np.indices((span, span)) + corner[:, None, None]))
    colours = painted(_size_nm(shapes), legend)
    corners = corners_um(*np.moveaxis(shapes, -1, 0)).conj() / layout.period_um
    rows, columns = np.indices((span, span, 1))[:2] + 0.5
    points = np.stack([corners.real + columns, corners.imag + rows], -1) * (SIDE_PX / span) - 0.5
    pixels = np.full((SIDE_PX, SIDE_PX, 3), _GROUND, np.uint8)
    fixed = np.rint(points * 2**_FRACTION_BITS).astype(np.int32).reshape(-1, 4, 2)
    for polygon, colour in zip(fixed, colours.reshape(-1, 3).tolist(), strict=True):
        cv2.fillConvexPoly(pixels, polygon, colour, cv2.LINE_AA, _FRACTION_BITS)
    return pixels


def _mark(pixels: Array, corner_px: Array, side_px: float) -> None:
    half_px = max(side_px, _MIN_MARK_PX) / 2
    first, last = (np.rint(corner_px[::-1] + side_px / 2 + each).astype(int).tolist() for each in (-half_px, half_px))
    cv2.rectangle(pixels, first, last, (_MARK,) * 3, 2)
