"""Fitting the bands: from plates of known retardance, or from a picture that holds many retardances.

Each point has three colours and one unknown retardance, so a dozen different points settle all of an `Optics` but
the common scale of its centres. That takes a known plate, or the user's word.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polarlab.processing.applications.photoelasticity.optics import Optics, Tolerance, optics_of
from polarlab.processing.applications.photoelasticity.scan import NO_FIT
from polarlab.processing.applications.photoelasticity.search import MODEL_ERROR, Points, search, table_of
from polarlab.processing.core.arrays import Array
from polarlab.processing.measuring.estimate import outer

MIN_DISTINCT_POINTS = 12
MAX_PLATE_MISFIT = 11.0

_OPEN = Tolerance(centre=0.004, width=0.3, contrast=0.1, leak=0.07, dispersion=0.02)
"""What a picture may show to be other than it was stated or calibrated."""

_BIN = 0.1
_MIN_CELLS_IN_BIN = 3
_MIN_DISTANCE = 0.15
_MAX_BINS = 1500
_POINT_ERROR = 0.008
_ROUNDS = 6
_OUTLIER = 12.0
_MIN_INLIERS = 0.75
_RIVAL = 8.0
_MAX_MODELS = 10
_STARTS = 10


def distinct_points(points: Points) -> Points:
    """One point for each different light among many cells, so that a large even plate counts once."""
    keys = (np.floor(points.change.clip(-2, 2) / _BIN).astype(np.int64) + 32) @ np.array([1, 64, 64**2])
    _, bins, counts = np.unique(keys, return_inverse=True, return_counts=True)
    # A bin's own mean would be drawn towards its middle by noise, but no more to one side of the curve than the other.
    means = Points(*(_means(each, bins, counts) for each in points))
    order = np.argsort(-counts, kind="stable")[: min(_MAX_BINS, np.count_nonzero(counts >= _MIN_CELLS_IN_BIN))]
    change, kept = means.change[order], []
    is_free = np.linalg.norm(change, axis=1) > _MIN_DISTANCE
    while is_free.any():
        kept.append(index := int(is_free.argmax()))
        is_free &= np.linalg.norm(change - change[index], axis=1) > _MIN_DISTANCE
    chosen = means.at(order[kept])
    # The fit takes up what a tint does to the colours' ratios. Its common part is corrected point by point.
    variance = np.asarray(chosen.variance / 2 + _POINT_ERROR**2, np.float32)
    return chosen._replace(variance=variance, tint_per_nm=np.zeros_like(chosen.tint_per_nm))


def _means(values: Array, bins: Array, counts: Array) -> Array:
    sums = [np.bincount(bins, column) for column in values.reshape(len(values), -1).T]
    return np.asarray((np.array(sums) / counts).T.reshape(-1, *values.shape[1:]), np.float32)


def fitted_to_picture(starts: Sequence[Optics], points: Points, max_nm: float | None) -> list[Optics]:
    """The models that explain `distinct_points`, the best first. None if they are too few, or cannot be explained."""
    if len(points.change) < MIN_DISTINCT_POINTS:
        return []
    found = []
    for start in starts:
        extra = optics_of(start.centres_nm.tolist(), start.widths_nm.tolist(), _OPEN, 0.4).covariance
        prior = optics = replace(start, covariance=start.covariance + extra)
        for stage in range(_ROUNDS):
            # The tolerance narrows step by step, so that early mistakes of order can still be undone.
            tolerant = optics.covariance * (stage > 0) + prior.covariance * 0.3 ** (stage + 1)
            fits = search(points, table_of([replace(optics, covariance=tolerant)], max_nm))
            misfit, is_clear = fits.misfit[:, 0], fits.cost[:, 1] > fits.cost[:, 0] + 2
            weights = (misfit < NO_FIT) * np.where(is_clear, 1, 0.1) / (1 + (misfit / 4) ** 2)
            optics, _ = _improved(optics, prior, points, fits.retardance_nm[:, 0], np.full(len(misfit), 50.0), weights)
        inliers = np.mean(misfit < _OUTLIER)
        if inliers >= _MIN_INLIERS:
            penalty = start.penalty + np.minimum(misfit, _OUTLIER).sum() + optics.distance_from(prior)
            found.append(_with_margin(replace(optics, penalty=float(penalty))))
            if inliers > 0.95 and len(misfit) >= 3 * MIN_DISTINCT_POINTS:
                break
    return _rivals(found)


def _with_margin(optics: Optics) -> Optics:
    """Parts of one picture differ a little, and the more so the more they scatter."""
    contrast = max(0.008, abs(1 - optics.contrasts.mean()) / 3)
    margin = optics_of(
        optics.centres_nm.tolist(), optics.widths_nm.tolist(), Tolerance(0.001, 0.02, contrast, 0.002), 0.02
    )
    return replace(optics, covariance=2 * optics.covariance + margin.covariance)


def fitted_to_plates(priors: Sequence[Optics], plates: Points, retardance_nm: Array, error_nm: Array) -> list[Optics]:
    """Every model that explains the plates, the best first. A plate's axis need not be known."""
    random, found, weights = np.random.default_rng(0), [], np.ones(len(retardance_nm))
    for prior in priors:
        count = prior.colours
        for start in range(_STARTS):
            values = prior.values.copy()
            values[:count] += (start > 0) * np.sqrt(np.diag(prior.covariance)[:count]) * random.normal(size=count)
            optics = replace(prior, values=values)
            sizes = (np.sum(_residuals(optics, plates, sign * retardance_nm)[0] ** 2, 1) for sign in (1, -1))
            signed_nm = np.where(np.less_equal(*sizes), retardance_nm, -retardance_nm)
            for _ in range(2 * _ROUNDS):
                optics, misfit = _improved(optics, prior, plates, signed_nm, error_nm, weights, damping=0.7)
            misfit += optics.distance_from(prior)
            if misfit < MAX_PLATE_MISFIT + 4 * len(weights):
                narrowing = np.linalg.slogdet(prior.covariance)[1] - np.linalg.slogdet(optics.covariance)[1]
                found.append(replace(optics, penalty=float(prior.penalty + misfit + narrowing)))
    return _rivals(found)


def _residuals(optics: Optics, points: Points, retardance_nm: Array) -> tuple[Array, Array, Array]:
    """What the model leaves unexplained, and the derivatives of what it explains by retardance and by its values."""
    turn, slope, derivatives = optics.response(np.asarray(retardance_nm, float))
    light = points.linear - 1j * points.circular
    return points.change - (light * (turn - 1)).real, (light * slope).real, (light[..., None] * derivatives).real


def _improved(
    optics: Optics,
    prior: Optics,
    points: Points,
    retardance_nm: Array,
    error_nm: Array,
    weights: Array,
    damping: float = 1.0,
) -> tuple[Optics, float]:
    """One step of Gauss and Newton, and χ² before it. Each retardance may be off by its `error_nm`."""
    residuals, slopes, derivatives = _residuals(optics, points, retardance_nm)
    noise = (points.variance + MODEL_ERROR**2)[..., None] * np.eye(optics.colours)
    covariance = outer(slopes * error_nm[:, None]) + noise
    precision, prior_precision = np.linalg.inv(covariance) * weights[:, None, None], np.linalg.inv(prior.covariance)
    weighted = (precision @ derivatives).reshape(-1, optics.values.size)
    posterior = np.linalg.inv(derivatives.reshape(weighted.shape).T @ weighted + prior_precision)
    pull = weighted.T @ residuals.ravel() + prior_precision @ (prior.values - optics.values)
    values = optics.values + damping * posterior @ pull
    widths = slice(optics.colours, 2 * optics.colours)
    values[widths] = np.maximum(values[widths], 0)
    misfit = np.einsum("nc,ncd,nd", residuals, precision, residuals)
    return replace(optics, values=values, covariance=posterior), float(misfit)


def _rivals(models: list[Optics]) -> list[Optics]:
    """The best model, and those that differ from it and are nearly as good."""
    ranked = sorted(models, key=lambda each: each.penalty)
    kept: list[Optics] = []
    for optics in ranked:
        penalty = optics.penalty - ranked[0].penalty
        if penalty < _RIVAL and all(optics.distance_from(other) > 2 for other in kept):
            kept.append(replace(optics, penalty=penalty))
    return kept[:_MAX_MODELS]
