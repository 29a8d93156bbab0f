"""How S0, DoLP and AoP vary within a region, and how much of that is noise.

Each cell of a mosaic gives one point, with its four angles interpolated to the cell's middle, so that a slope does not
pass for polarization. I0 + I90 − I45 − I135 then holds the noise of all four, and nothing of the scene. That much noise
is drawn twice and added to the smoothed points. How far the two draws differ is the part of the spread that is noise.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.region import Region
from polarlab.processing.images.image import BAYER_PLANES, FROM_STOKES, MISFIT, NO_METHOD, PolarImage
from polarlab.processing.images.validity import DARK_CELL_SUM, Invalid
from polarlab.processing.measuring.estimate import TO_EXCESS, TO_STOKES, ratio
from polarlab.processing.measuring.samples import Samples

BINS = 48
# A larger region gives every second, third or further cell. They fix a spread to about 1%.
_MAX_POINTS = 16_384
_MAX_NOISE_POINTS = 2048
_MIN_POINTS = 4
_MIN_CORE_POINTS = 16
_SMOOTHED = (7, 7)
_TAIL = 0.001
_MIN_SPANS = {"s0": 1e-4, "dolp": 1e-3, "aop_deg": 0.1}
_TO_STOKES, _TO_EXCESS = TO_STOKES.astype(np.float32), TO_EXCESS.astype(np.float32)


class RegionHistogram(NamedTuple):
    edges: Array
    """(bins + 1,). Those of AoP lie around its mean without wrapping, so they may pass 0 or 180."""
    shares: Array
    """(bins,), of all points. The first and the last bin also take the thousandth that lies furthest out."""


@dataclass(frozen=True, eq=False)
class RegionSpread:
    """Each mapping has the keys `s0`, `dolp` and `aop_deg`, and one entry a colour. What cannot be told is NaN."""

    deviations: Mapping[str, Array]
    """Standard deviations among the points. AoP's is the angular deviation, which is 40.5° where all angles occur."""
    noise: Mapping[str, Array]
    """What noise, and detail too fine for the mosaic, would give alone. It is at most the deviation itself."""
    histograms: Mapping[str, tuple[RegionHistogram, ...]]
    """With no bins where there are too few points."""
    points: Array


class _Points(NamedTuple):
    """One colour, on a grid."""

    angles: Array
    """(4, rows, columns)"""
    used: Array
    shows_noise: bool = True
    exposure_range: float = 1.0


def spread_of_mosaic(samples: Samples, cover: Array, layout: Layout) -> RegionSpread:
    """From (height, width) of whole periods that begin with a whole cell, and reach a period beyond the area."""
    period = layout.period
    values = np.where(samples.present & ~(samples.clipped & ~samples.defective), samples.values, np.float32(np.nan))
    # A point reads the cells around its own, so those on the rim are left out, unless little else would be left.
    used = _eroded(cover > 0.5, 2 * period + 2, anchor=period)
    if np.count_nonzero(used) < _MIN_CORE_POINTS * period**2:
        used = _eroded(cover > 0.5, 2, anchor=0)
    step = period * _stride(np.count_nonzero(used) / period**2)
    channels, (height, width) = layout.channel_indices(period, period), cover.shape
    near = np.float32(1 - 0.5 / period)

    def plane(of: Array, y: int, x: int, dy: int = 0, dx: int = 0) -> Array:
        rows, columns = (len(range(period, side - period, step)) for side in (height, width))
        return of[period + y + dy :: step, period + x + dx :: step][:rows, :columns]

    def in_middle(y: int, x: int) -> Array:
        dy, dx = (-period if each % 2 else period for each in (y, x))
        own, other = (
            near * plane(values, y, x, shift) + (1 - near) * plane(values, y, x, shift, dx) for shift in (0, dy)
        )
        return np.asarray(near * own + (1 - near) * other)

    cells: list[list[_Points]] = [[] for _ in range(layout.colours)]
    for y, x in np.ndindex(period // 2, period // 2):
        own = channels[2 * y : 2 * y + 2, 2 * x : 2 * x + 2].ravel()
        angles = np.stack([in_middle(2 * y + site // 2, 2 * x + site % 2) for site in np.argsort(own)])
        is_sound = plane(used, 2 * y, 2 * x) & np.isfinite(angles).all(0)
        cells[own[0] % layout.colours].append(_Points(np.where(is_sound, angles, np.float32(0)), is_sound))
    # The two greens lie side by side.
    return _spread(
        [
            _Points(
                np.dstack([e.angles for e in each]), np.hstack([e.used for e in each]), True, samples.exposure_range
            )
            for each in cells
        ]
    )


def spread_of_image(image: PolarImage, within: Region, cover: Array) -> RegionSpread:
    """Each pixel is a point. Only four angles that were measured, each at every pixel, reveal their noise."""
    step = _stride(int(np.count_nonzero(cover)))
    channels, validity = image.channels[within.slices][::step, ::step], image.validity[within.slices][::step, ::step]
    used = (cover[::step, ::step, None] > 0.5) & (validity & np.uint8(Invalid.CLIPPED | Invalid.DEFECTIVE) == 0)
    used &= np.isfinite(channels).all(2)
    angles = np.nan_to_num(np.moveaxis(channels, (3, 2), (0, 1)).astype(np.float32), posinf=0, neginf=0)
    is_derived = image.method != NO_METHOD or image.denoised or {MISFIT, FROM_STOKES} & set(image.settings)
    has_excess = np.abs(np.tensordot(_TO_EXCESS, angles, (0, 1))).max() > 1e-6 * np.abs(angles).max()
    shows_noise = bool(has_excess and not is_derived and not image.settings.get(BAYER_PLANES))
    return _spread(
        [_Points(each, used[..., colour], shows_noise, image.exposure_range) for colour, each in enumerate(angles)]
    )


def _stride(points: float) -> int:
    return max(math.ceil(math.sqrt(points / _MAX_POINTS)), 1)


def _eroded(mask: Array, side: int, anchor: int) -> Array:
    return cv2.erode(mask.view(np.uint8), np.ones((side, side), np.uint8), anchor=(anchor, anchor)).view(np.bool_)


def _spread(colours: list[_Points]) -> RegionSpread:
    deviations, noise = ({key: np.full(len(colours), np.nan) for key in _MIN_SPANS} for _ in range(2))
    histograms = {key: [RegionHistogram(np.zeros(1), np.zeros(0))] * len(colours) for key in _MIN_SPANS}
    for colour, points in enumerate(colours):
        stokes = _TO_STOKES @ points.angles[:, points.used]
        if stokes.shape[1] < _MIN_POINTS:
            continue
        by_chance = _by_chance(points) if points.shows_noise else {}
        for key, values in _quantities(stokes, points.exposure_range).items():
            if (values := values[np.isfinite(values)]).size < _MIN_POINTS:
                continue
            if key == "aop_deg":
                middle, resultant = _mean_direction(values)
                values = (values - middle + 90) % 180 + middle - 90
                deviation = _angular_deviation(resultant) * math.sqrt(values.size / (values.size - 1))
            else:
                deviation = float(values.std(ddof=1, dtype=np.float64))
            deviations[key][colour], noise[key][colour] = deviation, np.minimum(by_chance.get(key, np.nan), deviation)
            histograms[key][colour] = _histogram(values, _MIN_SPANS[key])
    counts = np.array([np.count_nonzero(each.used) for each in colours])
    return RegionSpread(deviations, noise, {key: tuple(each) for key, each in histograms.items()}, counts)


def _quantities(stokes: Array, exposure_range: float) -> dict[str, Array]:
    """A point that is too dark has no DoLP and no AoP, and neither has one without any polarization an angle."""
    s0, s1, s2 = stokes
    dolp = np.hypot(s1, s2) / np.where(s0 >= DARK_CELL_SUM / 2 / exposure_range, s0, np.nan)
    return {"s0": s0, "dolp": dolp, "aop_deg": np.where(dolp > 1e-6, np.degrees(np.arctan2(s2, s1)) / 2, np.nan)}


def _by_chance(points: _Points) -> dict[str, float]:
    used = points.used.astype(np.float32)
    some = np.flatnonzero(used)
    some = some[:: math.ceil(some.size / _MAX_NOISE_POINTS)]

    def around(values: Array) -> Array:
        return np.asarray(cv2.blur(values * used, _SMOOTHED, borderType=cv2.BORDER_CONSTANT).ravel()[some])

    share = around(used)
    smooth = np.stack([around(each) for each in points.angles]) / share
    excess = np.tensordot(_TO_EXCESS, points.angles, 1)
    # Unequal gains and a curved response leave an excess that follows the light, and is no noise.
    total = np.maximum(around(excess**2) / share - (_TO_EXCESS @ smooth) ** 2, 0)
    # Neighbours share about half of their noise, and smoothing keeps this much of it.
    kept = np.minimum(2 / (share * math.prod(_SMOOTHED)), 0.5)
    total /= 1 - kept
    # Of a crossed pair the brighter is the noisier, as far as the noise is shot noise. The excess shows how far.
    light = np.maximum(smooth, 0)
    contrast = ratio(light - np.roll(light, 2, 0), light + np.roll(light, 2, 0))
    errors = (points.angles.reshape(4, -1)[:, some] - smooth) * _TO_EXCESS[:, None]
    seen, expected = (errors.sum(0) * errors * contrast).sum(), (total / 4 * contrast**2).sum()
    deviations = np.sqrt(total / 4 * (1 + ratio(seen, expected).clip(0, 1) * contrast))
    # A small region is gone over many times, so that the draws add no error of their own.
    again = np.arange(_MAX_NOISE_POINTS // some.size * some.size) % some.size
    stokes = _TO_STOKES @ smooth
    # The noise that smoothing leaves would pass for a faint polarization.
    stokes[1:] *= np.sqrt(np.maximum(1 - ratio(kept * total, stokes[1] ** 2 + stokes[2] ** 2), 0))
    draws = stokes[:, again] + _TO_STOKES @ (deviations[:, again] * _normals()[..., : again.size])
    first, second = (_quantities(each, points.exposure_range) for each in draws)
    found = {}
    for key in first:
        gaps = first[key] - second[key]
        if not (gaps := gaps[np.isfinite(gaps)]).size:
            continue
        if key == "aop_deg":
            resultant = 1 - 2 * float(np.mean(np.sin(np.radians(gaps)) ** 2))
            found[key] = _angular_deviation(math.sqrt(max(resultant, 0)))
        else:
            found[key] = math.sqrt(np.mean(gaps**2, dtype=np.float64) / 2)
    return found


@cache
def _normals() -> Array:
    """Always the same, so that one frame gives one answer."""
    return np.random.default_rng(0).standard_normal((2, 4, _MAX_NOISE_POINTS), np.float32)


def _mean_direction(angles_deg: Array) -> tuple[float, float]:
    """In degrees within [0, 180), and the length of the mean of the doubled angles' unit vectors."""
    doubled = np.radians(2 * angles_deg.astype(np.float64))
    cos, sin = np.cos(doubled).mean(), np.sin(doubled).mean()
    return math.degrees(math.atan2(sin, cos)) / 2 % 180, math.hypot(cos, sin)


def _angular_deviation(resultant: float) -> float:
    return math.degrees(math.sqrt(max(2 * (1 - resultant), 0))) / 2


def _histogram(values: Array, min_span: float) -> RegionHistogram:
    values, tail = np.sort(values).astype(np.float64), int(_TAIL * values.size)
    low, high = values[tail], values[-1 - tail]
    lack = max(min_span * max(abs(high) / 100, 1) - (high - low), 0) / 2
    edges = np.linspace(low - lack, high + lack, BINS + 1)
    below = np.concatenate([[0], np.searchsorted(values, edges[1:-1]), [values.size]])
    return RegionHistogram(edges, np.diff(below) / values.size)
