"""The smallest side and the narrowest gap of a layout."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from threading import Event

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.metaoptics.fabrication.layout import (
    GratingLayout,
    Layout,
    LensLayout,
    MaskLayout,
    corners_um,
    shapes_of,
)

# Steps in rows and columns to half of a site's eight neighbours, which names each pair once.
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))
_CELLS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Extreme:
    nm: float
    place: str


@dataclass(frozen=True)
class Clearance:
    feature: Extreme
    gap: Extreme
    """0 where pillars touch or overlap."""

    def require(self, part: str, min_feature_nm: float, min_gap_nm: float) -> None:
        faults = []
        if self.feature.nm < min_feature_nm:
            faults.append(
                f"a side of {self.feature.nm:g} nm {self.feature.place} is under the limit of {min_feature_nm:g} nm"
            )
        if self.gap.nm <= 0:
            faults.append(f"pillars touch or overlap {self.gap.place}, where {min_gap_nm:g} nm must stay free")
        elif self.gap.nm < min_gap_nm:
            faults.append(f"a gap of {self.gap.nm:g} nm {self.gap.place} is under the limit of {min_gap_nm:g} nm")
        if faults:
            raise InputError(
                f"Cannot fabricate {part}: {', and '.join(faults)}. Train with a library of a narrower range of "
                "sides, or lower the limit if your fabricator allows."
            )


def clearance_of(layout: Layout, cancel: Event | None = None) -> Clearance:
    features: list[Extreme] = []
    gaps: list[Extreme] = []
    for is_gap, extreme in _extremes(layout):
        raise_if_cancelled(cancel)
        (gaps if is_gap else features).append(extreme)
    return Clearance(min(features, key=lambda each: each.nm), min(gaps, key=lambda each: each.nm))


def contact_in(layout: Layout, cancel: Event | None = None) -> str | None:
    """Where pillars touch, if any do."""
    # A lens takes long to search, and its unturned pillars touch only if one fills its site.
    if isinstance(layout, LensLayout) and shapes_of(layout.lens)[:, :2].max() < layout.period_um:
        return None
    gap = clearance_of(layout, cancel).gap
    return gap.place if gap.nm <= 0 else None


def gaps_um(first: Array, second: Array, offset_um: complex) -> Array:
    """The distance between rectangles of (a, b, θ) along the last axis, the second one `offset_um` from the first."""
    distances, apart = [], []
    for own, other, offset in (first, second, offset_um), (second, first, -offset_um):
        turned = (corners_um(*np.moveaxis(other, -1, 0)) + offset) * np.exp(-1j * own[..., 2:])
        x, y, half_a, half_b = turned.real, turned.imag, own[..., :1] / 2, own[..., 1:2] / 2
        distances.append(np.hypot(np.maximum(abs(x) - half_a, 0), np.maximum(abs(y) - half_b, 0)).min(-1))
        # Two rectangles can cross with no corner inside the other. They are apart only if a side separates them.
        apart += [beyond.all(-1) for beyond in (x > half_a, x < -half_a, y > half_b, y < -half_b)]
    return np.where(np.any(apart, 0), np.minimum(*distances), 0.0)


def _least(values_um: Array) -> tuple[float, int, int]:
    row, column = np.unravel_index(values_um.argmin(), values_um.shape)
    return round(1000 * float(values_um[row, column]), 2), int(row), int(column)


def _extremes(layout: Layout) -> Iterator[tuple[bool, Extreme]]:
    """Candidates, each with whether it is a gap or a side."""
    if isinstance(layout, MaskLayout):
        return _of_mask(layout)
    return _of_grating(layout) if isinstance(layout, GratingLayout) else _of_lens(layout)


def _of_grating(layout: GratingLayout) -> Iterator[tuple[bool, Extreme]]:
    shapes = shapes_of(layout.mask)
    rows, columns = shapes.shape[:2]
    nm, row, column = _least(shapes[..., :2].min(-1))
    yield False, Extreme(nm, f"in the supercell's row {row}, column {column}")
    for down, right in _NEIGHBOURS:
        # Along an axis where a cell holds one pillar, every step leaves the cell.
        steps = (
            {0, step} if sites > 1 else {step} for step, sites in zip((down, right), layout.cell_sites, strict=True)
        )
        for cells_down, cells_right in product(*map(sorted, steps)):
            beside = np.roll(shapes, (-cells_down, -cells_right), (0, 1))
            nm, row, column = _least(gaps_um(shapes, beside, complex(right, -down) * layout.period_um))
            own = f"the supercell's row {row}, column {column}"
            other = f"row {(row + cells_down) % rows}, column {(column + cells_right) % columns}"
            yield True, Extreme(nm, f"between {own} and {other}" if cells_down or cells_right else f"within {own}")


def _of_mask(layout: MaskLayout) -> Iterator[tuple[bool, Extreme]]:
    shapes = shapes_of(layout.mask)
    cells, centres_um = len(shapes), layout.centres_um

    def cell(row: int, column: int) -> str:
        return f"row {row}, column {column} (x = {centres_um[column]:g} µm, y = {0 - centres_um[row]:g} µm)"

    nm, row, column = _least(shapes[..., :2].min(-1))
    yield False, Extreme(nm, f"in the cell at {cell(row, column)}")
    band = max(_CELLS_AT_ONCE // cells, 1)
    for (down, right), top in product(_NEIGHBOURS, range(0, cells, band)):
        # A step to the next site may cross a border along either axis, both, or neither.
        for cells_down, cells_right in product(sorted({0, down}), sorted({0, right})):
            rows = np.arange(top, min(top + band, cells - cells_down))[:, None]
            columns = np.arange(max(-cells_right, 0), cells - max(cells_right, 0))
            if rows.size and columns.size:
                pair = shapes[rows, columns], shapes[rows + cells_down, columns + cells_right]
                nm, row, column = _least(gaps_um(*pair, complex(right, -down) * layout.period_um))
                row, column = top + row, int(columns[column])
                place = f"within the cell at {cell(row, column)}"
                if cells_down or cells_right:
                    place = (
                        f"between the cells at {cell(row, column)} and {cell(row + cells_down, column + cells_right)}"
                    )
                yield True, Extreme(nm, place)


def _of_lens(layout: LensLayout) -> Iterator[tuple[bool, Extreme]]:
    lens, period_um = layout.lens, layout.period_um
    shapes = shapes_of(lens)
    first, second = np.broadcast_arrays(shapes[:, None], shapes)
    across, along, diagonal = (gaps_um(first, second, offset * period_um) for offset in (1, 1j, 1 + 1j))
    smaller_side_um, below = shapes[:, :2].min(1), None

    def site(row: int, column: int) -> str:
        return f"x = {(column + 0.5) * period_um:g} µm, y = {(row + 0.5) * period_um:g} µm"

    for first_row, levels in layout.bands():
        nm, row, column = _least(smaller_side_um[levels])
        yield False, Extreme(nm, f"at {site(first_row + row, column)} (level {levels[row, column]})")
        # Beyond each axis lies the quadrant's mirror image.
        wider = np.pad(levels, ((0, 0), (1, 0)), "edge")
        wider = np.concatenate([wider[:1] if below is None else below, wider])
        below = wider[-1:]
        left, under, corner = wider[1:, :-1], wider[:-1, 1:], wider[:-1, :-1]
        for gaps in across[levels, left], along[levels, under], diagonal[levels, corner], diagonal[left, under]:
            nm, row, column = _least(gaps)
            yield True, Extreme(nm, f"beside {site(first_row + row, column)}")
