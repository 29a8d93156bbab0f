"""A colour matrix from a 24-patch chart in the picture."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.display import DisplaySettings
from polarlab.processing.images.preview import CLIPPED_BIT
from polarlab.processing.render.colouring import LUMINANCE
from polarlab.processing.render.fitting import MAX_BALANCE_GAIN, Item, patch_planes

CHART_SRGB = np.array(
    [
        [(115, 82, 68), (194, 150, 130), (98, 122, 157), (87, 108, 67), (133, 128, 177), (103, 189, 170)],
        [(214, 126, 44), (80, 91, 166), (193, 90, 99), (94, 60, 108), (157, 188, 64), (224, 163, 46)],
        [(56, 61, 150), (70, 148, 73), (175, 54, 60), (231, 199, 31), (187, 86, 149), (8, 133, 161)],
        [(243, 243, 242), (200, 200, 200), (160, 160, 160), (122, 122, 121), (85, 85, 85), (52, 52, 52)],
    ]
)
"""The published sRGB values of the ColorChecker Classic, by X-Rite (formerly GretagMacbeth), under D65."""
MAX_MEAN_DELTA_E = 12.0
MIN_PATCHES = 18
MIN_PATCH_PX = 6

_ENCODED = CHART_SRGB.reshape(24, 3) / 255
_LINEAR = np.where(_ENCODED <= 0.04045, _ENCODED / 12.92, ((_ENCODED + 0.055) / 1.055) ** 2.4)
_IS_GREY = np.arange(24) >= 18
_MAX_MATRIX_ENTRY = 5
"""Beyond it, the matrix makes colour out of noise."""
_SHADING_ROUNDS = 3
_SAMPLED_SHARE = 0.4
"""Of the distance between two patches."""
_ADVICE = "Click the middle of each of its four corner patches"


class ChartFit(NamedTuple):
    display: DisplaySettings
    mean_delta_e: float
    """What is left between the corrected patches and the published ones, in CIELAB."""
    patches: int
    """Those that are not clipped."""


def fitted_to_chart(item: Item, corners: Sequence[tuple[float, float]], display: DisplaySettings) -> ChartFit:
    """With the white balance of the chart's greys, and the matrix that brings its colours closest.

    `corners` are the (x, y) of the four corner patches, or of the chart's own corners, in any order. The chart may be
    turned, tilted or mirrored.
    """
    hull = cv2.convexHull(np.array(corners, np.float32))[:, 0] if len(corners) == 4 else np.empty((0, 2))
    if len(hull) != 4 or cv2.contourArea(hull) < 15 * MIN_PATCH_PX**2:
        raise InputError(f"Those points enclose too little to be a chart. {_ADVICE}, or move it closer.")
    readings = list(_readings(item, hull))
    if not (fits := [fit for levels in readings if (fit := _fit(levels, display))]):
        if min(np.isnan(levels[:, 0]).sum() for levels in readings) > 24 - MIN_PATCHES:
            raise InputError("Too many of the chart's patches are clipped or black. Change the exposure.")
    elif (best := min(fits, key=lambda fit: fit.mean_delta_e)).mean_delta_e <= MAX_MEAN_DELTA_E:
        return best
    raise InputError(f"Those colours are not a 24-patch ColorChecker's. {_ADVICE}, and light it evenly.")


def _readings(item: Item, hull: Array) -> Iterator[Array]:
    """(24, 3) levels for each way in which the chart may lie in the corners."""
    grid = np.array([[(column, row) for row in range(4) for column in range(6)]], np.float32)
    for margin in (0, 0.5):
        frame = np.array([(-margin, -margin), (5 + margin, -margin), (5 + margin, 3 + margin), (-margin, 3 + margin)])
        for turn in (0, 1):
            warp = cv2.getPerspectiveTransform(frame.astype(np.float32), np.roll(hull, turn, axis=0))
            centres = cv2.perspectiveTransform(grid, warp).reshape(4, 6, 2)
            pitch = min(np.linalg.norm(np.diff(centres, axis=axis), axis=2).min() for axis in (0, 1))
            side = max(round(_SAMPLED_SHARE * float(pitch)), 2)
            levels = np.array([[_level(item, x, y, side) for x, y in row] for row in centres.tolist()])
            for flipped in (levels, levels[::-1], levels[:, ::-1], levels[::-1, ::-1]):
                yield flipped.reshape(24, 3)


def _level(item: Item, x: float, y: float, side: int) -> Array:
    planes = patch_planes(item, Region(round(x + 0.5 - side / 2), round(y + 0.5 - side / 2), side, side))
    level = planes.channels.mean(axis=0).ravel()
    return np.full(3, np.nan) if planes.marks.item() & CLIPPED_BIT or not level.max() > 0 else level


def _fit(levels: Array, display: DisplaySettings) -> ChartFit | None:
    is_read = np.isfinite(levels).all(axis=1)
    greys = levels[is_read & _IS_GREY].sum(axis=0)
    if is_read.sum() < MIN_PATCHES or greys.min() <= greys.max() / MAX_BALANCE_GAIN:
        return None
    wanted = _LINEAR[is_read]
    seen = levels[is_read] * _LINEAR[is_read & _IS_GREY].sum() / 3 / greys
    places = np.stack([np.ones(24), *np.divmod(np.arange(24), 6)], axis=1)[is_read]
    for _ in range(_SHADING_ROUNDS):
        # No chart is lit quite evenly, and the slope of the light is not the sensor's fault.
        excess = np.log(np.maximum(seen @ _matrix(seen, wanted).T @ LUMINANCE, 1e-6) / (wanted @ LUMINANCE))
        seen = seen / np.exp(places @ np.linalg.lstsq(places, excess, rcond=None)[0])[:, None]
    matrix = _matrix(seen, wanted)
    if np.abs(matrix).max() > _MAX_MATRIX_ENTRY or np.diag(matrix).min() <= 0:
        return None
    delta_e = np.linalg.norm(_lab(seen @ matrix.T) - _lab(wanted), axis=1).mean()
    red, _, blue = (greys[1] / greys).astype(float).round(3).tolist()
    rows = matrix.round(4).tolist()
    fitted = replace(display, white_balance=(red, 1.0, blue), colour_matrix=rows, saturation=1.0, auto_look=False)
    return ChartFit(fitted, float(delta_e), int(is_read.sum()))


def _matrix(seen: Array, wanted: Array) -> Array:
    """Each row sums to 1, so grey stays grey, and the white balance can still be changed."""
    # An error shows more in a dark patch.
    weights, green = wanted.mean(axis=1, keepdims=True) ** (-2 / 3), seen[:, 1:2]
    (of_red, of_blue), *_ = np.linalg.lstsq(weights * (seen[:, ::2] - green), weights * (wanted - green), rcond=None)
    return np.stack([of_red, 1 - of_red - of_blue, of_blue], axis=1)


def _lab(linear: Array) -> Array:
    return np.asarray(cv2.cvtColor(np.clip(linear, 0, 1)[None].astype(np.float32), cv2.COLOR_LRGB2Lab)[0])
