"""Layouts as GDSII. Each distinct pillar is drawn once, already turned, and all else refers to it."""

from threading import Event
from typing import BinaryIO

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.metaoptics.fabrication import gds
from polarlab.processing.metaoptics.fabrication.layout import (
    GratingLayout,
    Layout,
    LensLayout,
    MaskLayout,
    corners_um,
    shapes_of,
)

PILLAR_LAYER, APERTURE_LAYER = 1, 2

# Few sequences of four levels occur in a lens. Longer ones seldom repeat, and make the file grow again.
_STRIP = 4


def write_gds(file: BinaryIO, name: str, layout: Layout, cancel: Event | None = None) -> None:
    """`name` becomes that of the top cell."""
    writer, step = gds.GdsWriter(file), round(layout.period_um * gds.UNITS_PER_UM)
    with writer.library(name.upper()):
        if isinstance(layout, MaskLayout):
            content = _draw_mask(writer, layout, step, cancel)
        elif isinstance(layout, GratingLayout):
            content = _draw_grating(writer, layout, step, cancel)
        else:
            content = _draw_lens(writer, layout, step, cancel)
        aperture = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * layout.shape[::-1] * step / 2
        writer.cell(name.upper(), gds.polygon(aperture, APERTURE_LAYER), *content)


def _draw_pillars(writer: gds.GdsWriter, shapes: Array, cancel: Event | None) -> tuple[Array, Array]:
    """For rows of (a, b, θ): the names of the distinct pillars, and which of them each row is."""
    distinct, which = np.unique(shapes, axis=0, return_inverse=True)
    names = [f"P{number:07X}" for number in range(len(distinct))]
    for name, corners in zip(names, corners_um(*distinct.T) * gds.UNITS_PER_UM, strict=True):
        raise_if_cancelled(cancel)
        writer.cell(name, gds.polygon(np.stack([corners.real, corners.imag], 1), PILLAR_LAYER))
    return np.array(names, "S8"), which.ravel()


def _draw_mask(writer: gds.GdsWriter, layout: MaskLayout, step: int, cancel: Event | None) -> list[bytes]:
    mask, edges = layout.mask, layout.edges
    names, which = _draw_pillars(writer, shapes_of(mask).reshape(-1, 3), cancel)
    first = -((layout.sites - 1) * step // 2)
    left, bottom, counts = first + step * edges[:-1], first + step * (layout.sites - edges[1:]), np.diff(edges)
    return [
        gds.arrays(names[which].reshape(mask.a_um.shape), left, bottom[:, None], counts, counts[:, None], step, step)
    ]


def _draw_grating(writer: gds.GdsWriter, layout: GratingLayout, step: int, cancel: Event | None) -> list[bytes]:
    """Pillars make cells, cells the supercell, and one array of that the grating."""
    names, which = _draw_pillars(writer, shapes_of(layout.mask).reshape(-1, 3), cancel)
    (down, across), (height, width) = layout.cell_sites, layout.supercell_sites
    row, column = np.indices(layout.mask.a_um.shape).reshape(2, -1)
    left, bottom = column * across * step, (height - (row + 1) * down) * step
    writer.cell("SUPERCELL", gds.arrays(names[which], left, bottom, np.array(across), np.array(down), step, step))
    y, x = (-((sites - 1) * step // 2) for sites in layout.shape)
    return [gds.array("SUPERCELL", x, y, layout.repeats[1], layout.repeats[0], width * step, height * step)]


def _draw_lens(writer: gds.GdsWriter, layout: LensLayout, step: int, cancel: Event | None) -> list[bytes]:
    """Pillars make strips, runs of strips make bands, and bands make the quadrant that is mirrored."""
    lens = layout.lens
    used = np.zeros(len(lens.a_um), bool)
    for _, levels in layout.bands():
        raise_if_cancelled(cancel)
        used[levels] = True
    # A pillar that nothing refers to would show as a second top cell.
    names, which = _draw_pillars(writer, shapes_of(lens)[used], cancel)
    pillar_of_level = np.zeros(len(used), np.int64)
    pillar_of_level[used] = which
    # The number after the last pillar stands for none, and fills up the last strip of a row.
    placed = [[gds.reference(name.decode(), site * step) for name in names] + [b""] for site in range(_STRIP)]
    shape = (len(names) + 1,) * _STRIP
    strips: dict[int, str] = {}
    bands = []
    for first_row, levels in layout.bands():
        raise_if_cancelled(cancel)
        pillars = np.pad(pillar_of_level[levels], ((0, 0), (0, -levels.shape[1] % _STRIP)), constant_values=len(names))
        codes = np.ravel_multi_index(tuple(pillars[:, site::_STRIP] for site in range(_STRIP)), shape)
        starts = np.flatnonzero(np.diff(codes, axis=1, prepend=-1))
        distinct, strip_of_run = np.unique(codes.ravel()[starts], return_inverse=True)
        members = np.transpose(np.unravel_index(distinct, shape)).tolist()
        for code, strip in zip(distinct.tolist(), members, strict=True):
            if code not in strips:
                strips[code] = f"S{len(strips):07X}"
                writer.cell(strips[code], *(placed[site][pillar] for site, pillar in enumerate(strip)))
        run_names = np.array([strips[code] for code in distinct.tolist()], "S8")[strip_of_run]
        rows, columns = np.divmod(starts, codes.shape[1])
        lengths, name = np.diff(starts, append=codes.size), f"ROWS{first_row}"
        runs = gds.arrays(run_names, columns * _STRIP * step, rows * step, lengths, np.array(1), _STRIP * step, step)
        writer.cell(name, runs)
        bands.append(gds.reference(name, step // 2, step // 2 + first_row * step))
    writer.cell("QUADRANT", *bands)
    return [gds.reference("QUADRANT", flip_x=x, flip_y=y) for x in (False, True) for y in (False, True)]
