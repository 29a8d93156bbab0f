"""From the matrix of each sample of a mosaic to a matrix for each pixel and colour.

Every sample has a whole matrix of its own, so no edge makes false polarization. Neighbours are blended as bilinear
demosaicing would blend them, which lowers the noise and supplies the missing colours. A sample that differs from its
blend by more than noise keeps its own matrix, and the colours that are interpolated near it are marked.
"""

from threading import Event

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.filters import grown
from polarlab.processing.core.layout import Layout
from polarlab.processing.polarimetry.mueller.marks import MAX_ELEMENT_ERROR, MuellerMark
from polarlab.processing.polarimetry.mueller.strips import in_strips

_STRIP_ROWS = 32
_DEVIATIONS = 4.0
# Counts only where no sound sample is near, so that the colours under the mark are not black.
_MISFIT_WEIGHT = np.float32(1e-6)
_SPREADING = MuellerMark.CLIPPED, MuellerMark.DARK, MuellerMark.MISFIT


def sharing_area_px(layout: Layout) -> float:
    """About how many pixels of a blend share their noise."""
    return float(1 / (_taps(layout) ** 2).sum() ** 2)


def blend(
    own: Floats, variances: Floats, marks: Bytes, layout: Layout, shares: Array, cancel: Event | None
) -> tuple[Floats, Floats, Bytes]:
    """(H, W, 16) matrices, their noisiest element's variance and their marks become (H, W, C, 16) and (H, W, C).

    `shares` is each element's noise as a share of the noisiest one's.
    """
    height, width = marks.shape
    shape, taps, reach = (height, width, layout.colours), _taps(layout), layout.period - 1
    matrices, blended_variances = np.empty((*shape, 16), np.float32), np.empty(shape, np.float32)
    colour_at, edges = layout.colour_indices(height, width).astype(np.uint8), np.zeros((height, width), np.uint8)
    # Normalizing adds the noise of M00 to the others'.
    limits = (_DEVIATIONS * np.r_[shares[0], np.hypot(shares[1:], shares[0])]).astype(np.float32)

    def blend_strip(rows: slice) -> None:
        around = slice(max(rows.start - reach, 0), rows.stop + reach)
        inner = slice(rows.start - around.start, rows.stop - around.start)
        trust = (marks[around] == 0) + (marks[around] == MuellerMark.MISFIT) * _MISFIT_WEIGHT
        for colour in range(layout.colours):
            weights = (colour_at[around] == colour) * trust
            sums, totals = _filtered(own[around] * weights[..., None], taps)[inner], _filtered(weights, taps)[inner]
            of_sums = _filtered(variances[around] * weights**2, taps**2)[inner]
            sources = own[rows], variances[rows], marks[rows], colour_at[rows], sums, totals, of_sums
            _choose(*sources, colour, limits, matrices[rows], blended_variances[rows], edges[rows])

    in_strips(blend_strip, height, _STRIP_ROWS, cancel=cancel)
    # The blend is in doubt beside a plain edge, even where noise hides its error.
    near_edges = grown(edges, reach)
    y, x = np.nonzero(near_edges)
    matrices[y, x, colour_at[y, x]], blended_variances[y, x, colour_at[y, x]] = own[y, x], variances[y, x]
    if layout.colours == 1:
        return matrices, blended_variances, marks.reshape(shape)
    mixed, planes = near_edges * np.uint8(MuellerMark.MIXED), []
    for colour in range(layout.colours):
        is_own = colour_at == colour
        near = mixed | (matrices[:, :, colour, 0] <= 0) * np.uint8(MuellerMark.DARK)
        for bit in _SPREADING:
            near |= grown((marks & np.uint8(bit)) * is_own, reach)
        planes.append(np.where(is_own, marks, near))
    return matrices, blended_variances, np.stack(planes, axis=2)


def _taps(layout: Layout) -> Floats:
    period = layout.period
    return np.asarray((period - np.abs(np.arange(1 - period, period))) / period**2, np.float32)


def _filtered(planes: Array, taps: Array) -> Array:
    return np.asarray(cv2.sepFilter2D(planes, -1, taps, taps, borderType=cv2.BORDER_CONSTANT)).reshape(planes.shape)


@kernel
def _choose(
    own: Floats,
    variances: Floats,
    marks: Bytes,
    colour_at: Bytes,
    sums: Floats,
    totals: Floats,
    of_sums: Floats,
    colour: int,
    limits: Floats,
    matrices: Floats,
    blended_variances: Floats,
    edges: Bytes,
) -> None:
    for y in range(own.shape[0]):
        for x in range(own.shape[1]):
            factor = np.float32(1) / max(totals[y, x], np.float32(1e-9))
            keeps_own = colour_at[y, x] == colour and marks[y, x] != 0
            if colour_at[y, x] == colour and marks[y, x] == 0:
                light, deviation = own[y, x, 0], np.sqrt(variances[y, x])
                to_own, excess = light / sums[y, x, 0], np.float32(0)
                for i in range(1, 16):
                    excess = max(excess, abs(own[y, x, i] - to_own * sums[y, x, i]) - limits[i] * deviation)
                keeps_own, edges[y, x] = excess > 0, excess > MAX_ELEMENT_ERROR / 2 * light + deviation
                if abs(light - factor * sums[y, x, 0]) > limits[0] * deviation:
                    factor = to_own
            blended_variances[y, x, colour] = variances[y, x] if keeps_own else of_sums[y, x] * factor * factor
            for i in range(16):
                matrices[y, x, colour, i] = own[y, x, i] if keeps_own else factor * sums[y, x, i]
