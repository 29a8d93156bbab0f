"""Pairs of plate angles, and whether they determine a matrix."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.polarimetry.mueller.instrument import PlateOptics

Pairs = Iterable[Sequence[float]] | Array

MIN_FRAMES, MAX_FRAMES = 16, 1440
MAX_CONDITION = 200.0
"""Two quarter-wave plates reach 13 at best."""

# Behind a polarizer at 0°, a quarter-wave plate at these angles gives the four states that lie furthest apart.
_BEST_FOUR_DEG = (15, 52, 128, 165)
_MAX_RATIO = 24


def angle_pairs(pairs_deg: Pairs) -> Array:
    try:
        pairs = np.array(list(pairs_deg), np.float64)
    except (TypeError, ValueError):
        pairs = np.empty(0)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not np.isfinite(pairs).all():
        raise InputError("Each frame needs two angles in degrees. Give the light's plate first, then the camera's.")
    if len(pairs) > MAX_FRAMES:
        raise InputError(f"A sweep has {MAX_FRAMES} frames at most, not {len(pairs)}. Average those at each angle.")
    return pairs


def element_gains(design: Array) -> Array:
    """The standard deviation of each element for samples of unit noise, or infinity if some are not determined."""
    _, strengths, directions = np.linalg.svd(design, full_matrices=False)
    if len(strengths) < design.shape[1] or not strengths[-1] * MAX_CONDITION > strengths[0]:
        return np.full(design.shape[1], np.inf)
    return np.asarray(np.linalg.norm(directions / strengths[:, None], axis=0))


def require_determined(pairs_deg: Pairs, is_polarized: bool, optics: PlateOptics | None = None) -> None:
    pairs = angle_pairs(pairs_deg)
    design = (optics or PlateOptics()).design(pairs, ANGLES_DEG if is_polarized else (0,))
    if np.isinf(element_gains(design)).any():
        raise InputError(
            f"These {len(pairs)} pairs of angles do not determine all 16 elements. Use plates near a quarter wave, "
            "and 36 frames in which the light's plate steps by 5° and the camera's by 25°."
        )


@cache
def mueller_angles(count: int = 36) -> tuple[tuple[float, float], ...]:
    """(light's plate, camera's plate) in whole degrees, for either kind of camera.

    Of the sweeps in which one plate turns a whole number of times as fast as the other, this has the least noise behind
    each single analyser. Too few frames for such a sweep begin with a grid of 4×4.
    """
    if not MIN_FRAMES <= count <= MAX_FRAMES:
        raise InputError(f"A Mueller sweep takes {MIN_FRAMES} to {MAX_FRAMES} frames, not {count}. Choose 36.")
    grid = np.array(list(product(_BEST_FOUR_DEG, repeat=2)), np.float64)
    ratios = range(2, min(count, _MAX_RATIO))
    sweeps = [_geared(count, ratio) for ratio in ratios]
    sweeps += [np.array(sorted(np.vstack([grid, _geared(count - len(grid), ratio)]).tolist())) for ratio in ratios]

    def noise(pairs: Array) -> float:
        if len(np.unique(pairs, axis=0)) < count:
            return np.inf
        gains = [np.linalg.norm(element_gains(PlateOptics().design(pairs, (each,)))) for each in (0, 45)]
        # The plain camera must be served, while a polarization camera can fall back on all its analysers together.
        return float(gains[0] + min(gains[1], 3 * gains[0]))

    scores = [noise(each) for each in sweeps]
    # The first of those that are as good, so that rounding has no say.
    best = next(each for each, score in zip(sweeps, scores, strict=True) if score <= 1.02 * min(scores))
    return tuple((light, camera) for light, camera in best.tolist())


def _geared(count: int, ratio: int) -> Array:
    return np.asarray(np.rint(np.outer(np.arange(count), (180, 180 * ratio)) / max(count, 1)) % 180)
