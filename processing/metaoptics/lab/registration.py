"""Finding a grating's images on a real sensor, from frames of uniform light.

Each image is a copy of the field stop. Their polarization tells the images from each other and from the grating's
other orders, and their edges then place each one to a small part of a pixel.

A placement is (2, 3), and takes (u, v, 1), in the design's pixels from an image's centre, to the frame's (x, y).
"""

from typing import NamedTuple

import cv2
import numpy as np
import scipy

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError

SCALE_RANGE = (0.75, 1.33)
MAX_BOW_PX = 0.3

_COARSE_SIDE_PX = 20
_SCALE_STEPS = 29
_MIN_MATCH = 0.5
# A match that needs a pair of frames swapped must be this much better before the frames' names are doubted.
_SWAP_MARGIN = 1.05
_SEGMENTS = 4
_MIN_EDGE_STEP = 0.03
# The axis across each edge, and which way is out.
_EDGES = ((0, -1), (0, 1), (1, -1), (1, 1))


class ImagesNotFoundError(InputError):
    """The frames do not show the design's images."""


class Match(NamedTuple):
    placements: Array
    """(images, 2, 3), good to a few pixels."""
    reversed_pairs: tuple[int, ...]
    """Which of S1 to S3 have the opposite sign to the design's."""


def match_images(contrasts: Array, total: Array, centres_px: Array, side_px: int, analysers: Array) -> Match:
    """The shift, turn and scale at which the frames look most like the design.

    `contrasts` is (3, H, W): H − V, D − A and R − L, where `total` is H + V. `analysers` is (images, 3): what each
    image should show of those, as a share of that.
    """
    angle_deg, step = _turn_deg(total), max(side_px / _COARSE_SIDE_PX, 1)
    small = np.array([_reduced(plane, step) for plane in (total, *contrasts)])
    peak = float(small[0].max())
    # Dividing by the light lets a dim colour count as much as a bright one.
    features = small[1:] / (np.maximum(small[0], 0) + 0.03 * peak)
    left, top, width, height = cv2.boundingRect((small[0] > 0.03 * peak).view(np.uint8))
    offsets = (centres_px - centres_px.mean(0)) / step
    extent = np.abs(offsets).max(0) + side_px / step / 2
    turn = cv2.getRotationMatrix2D((0, 0), -angle_deg, 1)[:, :2]
    reach = np.maximum(np.abs(turn.T) @ (width, height) / 2, extent * SCALE_RANGE[1]) + _COARSE_SIDE_PX / 4
    size = 2 * np.ceil(reach).astype(int) + 1
    upright = np.c_[turn, (left + width / 2, top + height / 2) - turn @ (size // 2)]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    features = np.array([cv2.warpAffine(plane, upright, size.tolist(), flags=flags) for plane in features])

    best: dict[bool, tuple[float, float, Array, Array]] = {}
    for scale in np.outer((1, -1), np.geomspace(*SCALE_RANGE, _SCALE_STEPS)).ravel():
        half = np.ceil(extent * abs(scale)).astype(int)
        x, y = (
            np.clip(abs(scale) * side_px / step / 2 + 0.5 - np.abs(np.arange(-n, n + 1) - scale * at[:, None]), 0, 1)
            for n, at in zip(half, offsets.T, strict=True)
        )
        wanted = np.einsum("ns,ny,nx->syx", analysers, y, x, optimize=True).astype(np.float32, order="C")
        norm = np.linalg.norm(wanted) * np.linalg.norm(analysers) * side_px / step
        scores = np.array([cv2.matchTemplate(*pair, cv2.TM_CCORR) for pair in zip(features, wanted, strict=True)])
        for may_swap, score in ((False, scores.sum(0) / norm), (True, np.abs(scores).sum(0) / norm)):
            row, column = np.unravel_index(score.argmax(), score.shape)
            if may_swap not in best or score[row, column] > best[may_swap][0]:
                best[may_swap] = score[row, column], scale, np.add(half, (column, row)), scores[:, row, column]
    is_swapped = best[True][0] > _SWAP_MARGIN * best[False][0]
    value, scale, middle, parts = best[bool(is_swapped)]
    if not value / abs(scale) >= _MIN_MATCH:
        raise ImagesNotFoundError("their polarization matches nowhere")
    found = ((middle + scale * offsets) @ turn.T + upright[:, 2] + 0.5) * step - 0.5
    placements = np.array([np.c_[scale * turn, centre] for centre in found])
    return Match(placements, tuple(np.flatnonzero(parts < 0).tolist()) if is_swapped else ())


def _reduced(plane: Array, step: float) -> Array:
    return cv2.resize(np.asarray(plane, np.float32), None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)


def _turn_deg(total: Array) -> float:
    """All edges of squares point the same way once their directions are taken four times."""
    smooth = cv2.GaussianBlur(np.asarray(total, np.float32), (0, 0), 2)
    slopes = (cv2.Scharr(smooth, -1, 1, 0) + 1j * cv2.Scharr(smooth, -1, 0, 1)).ravel()
    steep = slopes[np.abs(slopes) > 0.1 * np.abs(slopes).max()].astype(complex)
    return float(np.degrees(np.angle((steep**4 / np.abs(steep) ** 2).sum())) / 4)


def refine_placement(total: Floats, placement: Array, side_px: int, gap_px: int) -> tuple[Array, Array]:
    """Fit one image's edges. Also gives their blur along u and v, as standard deviations in the design's pixels."""
    blurs = np.zeros((len(_EDGES), _SEGMENTS))
    along = (np.arange(_SEGMENTS) - (_SEGMENTS - 1) / 2) * 0.8 * side_px / _SEGMENTS
    for reach_px, is_fine in ((side_px / 6, False), (side_px / 16 + 2, False), (gap_px + 5, True)):
        shifts = np.zeros_like(blurs)
        for index, (axis, way) in enumerate(_EDGES):
            for segment, middle in enumerate(along):
                across, values = _near_edge(total, placement, side_px, axis, way, middle, reach_px)
                if is_fine:
                    shifts[index, segment], blurs[index, segment] = _fitted_edge(across, values, gap_px)
                else:
                    shifts[index, segment] = _steepest_fall(across, values)
        change, bow_px = np.eye(3), 0.0
        for axis in (0, 1):
            ways = np.repeat((-1, 1), _SEGMENTS)
            places = np.c_[ways * side_px / 2, np.tile(along, 2)][:, :: 1 - 2 * axis]
            terms, moved = np.c_[places, np.ones(len(ways))], ways * shifts[2 * axis : 2 * axis + 2].ravel()
            fitted = np.linalg.lstsq(terms, moved)[0]
            change[axis] += fitted
            bow_px = max(bow_px, float(np.abs(terms @ fitted - moved).max()))
        placement = placement @ change
    if bow_px > MAX_BOW_PX:
        raise ImagesNotFoundError(f"an image's edges are {bow_px:.1f} pixels from straight and parallel")
    return placement, np.median(blurs.reshape(2, -1), 1)


def _near_edge(
    total: Floats, placement: Array, side_px: int, axis: int, way: int, middle: float, reach_px: float
) -> tuple[Array, Array]:
    """The frame's own pixels beside a stretch of an edge, with how far outside it each lies. None is interpolated."""
    half_length = 0.4 * side_px / _SEGMENTS
    corners = np.array([(way * side_px / 2 + a * reach_px, middle + b * half_length) for a in (-1, 1) for b in (-1, 1)])
    corners = corners[:, :: 1 - 2 * axis] @ placement[:, :2].T + placement[:, 2]
    low, high = np.clip([np.floor(corners.min(0)), np.ceil(corners.max(0)) + 1], 0, total.shape[::-1]).astype(int)
    y, x = np.mgrid[low[1] : high[1], low[0] : high[0]].reshape(2, -1)
    places = np.linalg.inv(placement[:, :2]) @ (np.array([x, y]) - placement[:, 2:])
    across = way * places[axis] - side_px / 2
    within = (np.abs(across) <= reach_px) & (np.abs(places[1 - axis] - middle) <= half_length)
    if within.sum() < 8:
        raise ImagesNotFoundError("an image runs off the sensor")
    return across[within], total[y[within], x[within]]


def _binned(across: Array, values: Array, step_px: float) -> tuple[Array, Array, Array]:
    _, bins, counts = np.unique(np.rint((across - across[0]) / step_px), return_inverse=True, return_counts=True)
    return np.bincount(bins, across) / counts, np.bincount(bins, values) / counts, counts


def _steepest_fall(across: Array, values: Array) -> float:
    """Going outwards, only an image's own edge falls. Its neighbour's rises."""
    places, profile, _ = _binned(across, values, 1.0)
    falls = profile[:-2] - profile[2:]
    if not falls.size or falls.max() <= _MIN_EDGE_STEP * abs(profile[0]):
        raise ImagesNotFoundError("an image has no sharp edge, or runs off the sensor")
    near = slice(max(int(falls.argmax()) - 1, 0), int(falls.argmax()) + 2)
    return float(np.average(places[1:-1][near], weights=np.maximum(falls[near], 0)))


def _fitted_edge(across: Array, values: Array, gap_px: int) -> tuple[float, float]:
    """Its place and blur. Beyond a gap there may be a neighbour, whose blur would otherwise move it."""
    places, profile, counts = _binned(across, values, 0.25)
    if places[0] > -3 or places[-1] < 0.9:
        raise ImagesNotFoundError("an image runs off the sensor")
    profile, weights = profile / max(np.median(profile[places < -1]), 1e-12), np.sqrt(counts / counts.mean())

    def misfit(unknown: Array) -> Array:
        edge, blur, gap, other_blur, level, slope, neighbour, floor = unknown
        own, other = _lit_share(edge - places, blur), _lit_share(places - edge - gap, other_blur)
        # The last terms hold what a frame without a neighbour, or without a gap, leaves open.
        model = (level + slope * places) * own + neighbour * other + floor
        return np.append(weights * (model - profile), (1e-3 * (gap - gap_px), 3e-3 * (other_blur - blur), floor))

    start = 0, 0.7, gap_px, 0.7, 1, 0, max(profile[-1], 0.01), 0
    bounds = (-4, 0.05, 1, 0.05, 0, -0.1, 0, -0.1), (4, 10, 3 * gap_px, 10, np.inf, 0.1, np.inf, 0.1)
    fit = scipy.optimize.least_squares(misfit, start, bounds=bounds, xtol=1e-3, ftol=1e-3, x_scale="jac", max_nfev=40)
    return float(fit.x[0]), float(fit.x[1])


def _lit_share(inside_px: Array, blur_px: float) -> Array:
    """Of a pixel whose centre lies this far inside a blurred edge."""
    z = np.array([inside_px + 0.5, inside_px - 0.5]) / blur_px
    integral = z * scipy.special.ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return np.asarray(blur_px * (integral[0] - integral[1]))
