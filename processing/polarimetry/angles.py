"""Where a plate really stood, when it was turned by hand or a frame is misnamed.

Every block and analyser must follow five harmonics of the same angles. Given enough different such curves, that fixes
each angle but for one offset that they all share.
"""

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.polarimetry.misfit import block_light
from polarlab.processing.polarimetry.sweep import PlateSweep, harmonics

MAX_ANGLE_SD_DEG = 0.1
MAX_CORRECTION_DEG = 20.0
_MIN_FRAMES, _STEPS = 7, 12
_MIN_GAIN = 2.0
# No block's mean is taken to be surer than this share of S0.
_BLOCK_ERROR = 3e-4
_DERIVATIVE = np.array([[0, 0, 0, 0, 0], [0, 0, 2, 0, 0], [0, -2, 0, 0, 0], [0, 0, 0, 0, 4], [0, 0, 0, -4, 0]])


def refined_axes_deg(sweep: PlateSweep) -> Array | None:
    """None unless the light fixes every angle, and other angles explain most of the misfit."""
    s0, used = block_light(sweep)
    if sweep.count < _MIN_FRAMES or not used.any():
        return None
    curves, axes_deg, misfits = (sweep.blocks / s0)[:, used], sweep.axes_deg, []
    for _ in range(_STEPS):
        basis = harmonics(axes_deg)
        inverse = np.linalg.pinv(basis, 1e-6)
        beside = np.eye(sweep.count) - basis @ inverse
        left, slopes = beside @ curves, basis @ _DERIVATIVE @ inverse @ curves
        powers = np.mean(left**2, 0)
        # Blocks in which something moved have no say.
        weights = np.minimum(4 * (np.percentile(powers, 75) + _BLOCK_ERROR**2) / (powers + 1e-30), 1) ** 2
        misfits.append(float(np.sqrt(weights @ powers / weights.sum())))
        normal = beside * ((slopes * weights) @ slopes.T)
        # The second term holds the shared offset, which the curves leave free.
        covariance = np.linalg.inv(normal + np.trace(normal) / sweep.count + 1e-9 * np.eye(sweep.count))
        axes_deg = axes_deg + np.clip(np.degrees(covariance @ ((slopes * left) @ weights)), -5, 5)
    noise = max(misfits[-1] * np.sqrt(sweep.count / (sweep.count - 5)), _BLOCK_ERROR)
    corrections = axes_deg - sweep.axes_deg
    corrections -= np.median(corrections)
    is_sure = np.degrees(noise * np.sqrt(np.diag(covariance).max())) <= MAX_ANGLE_SD_DEG
    explains = min(misfits[0] / _MIN_GAIN, _misfit_under_flicker(curves, sweep.axes_deg, weights)) > misfits[-1]
    if is_sure and explains and np.abs(corrections).max() <= MAX_CORRECTION_DEG:
        return np.asarray(sweep.axes_deg + corrections)
    return None


def _misfit_under_flicker(curves: Array, axes_deg: Array, weights: Array) -> float:
    """What is left at the named angles, if each frame may have its own brightness instead."""
    basis = harmonics(axes_deg)
    beside = np.eye(len(basis)) - basis @ np.linalg.pinv(basis, 1e-6)
    normal = beside * ((curves * weights) @ curves.T)
    gains = np.linalg.solve(normal + 1e-9 * np.eye(len(basis)), np.ones(len(basis)))
    left = beside @ (curves * (gains / gains.mean())[:, None])
    return float(np.sqrt(weights @ np.mean(left**2, 0) / weights.sum()))
