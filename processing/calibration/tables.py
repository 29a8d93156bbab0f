"""From measured maps to the numbers that the correction multiplies by."""

import numpy as np

from polarlab.processing.calibration.channels import channel_means, local_mean, sites
from polarlab.processing.calibration.correcting import WEIGHT_STEP, Tables
from polarlab.processing.calibration.maps import CalibrationMaps
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.layout import Layout

_SHADING_SIDE = 8


def build_tables(maps: CalibrationMaps) -> Tables:
    layout, defects, flat, response = maps.layout, maps.defects, maps.flat, maps.response
    gain = np.ones(defects.shape, np.float32) if flat is None else flat
    if response is not None:
        # A flat's light is never quite unpolarized, so it gives only the shading that the four angles share.
        gain = response if flat is None else response * local_mean(flat / response, layout, ~defects, _SHADING_SIDE)
    scale = np.where(defects, np.float32(0), np.reciprocal(gain))
    weights = np.zeros((2, 0, 0), np.int16)
    if maps.efficiency is not None and maps.angle_error_deg is not None:
        weights = _stokes_weights(layout, defects, maps.efficiency, maps.angle_error_deg)
    headroom = max(float(scale.max()), 1.0) * (1.1 if weights.size else 1.01)
    return Tables(scale, weights, np.argwhere(defects).copy(), headroom)


def _stokes_weights(layout: Layout, defects: Array, efficiency: Floats, angle_error_deg: Floats) -> Array:
    """What each sample lacks of an ideal one, per unit of the S1 and S2 that its neighbourhood measures."""
    doubled = np.radians(2 * angle_error_deg)
    for pixels, angle, _ in sites(layout):
        doubled[pixels] += np.float32(angle * np.pi / 2)
    actual = efficiency * np.cos(doubled), efficiency * np.sin(doubled)
    means = np.stack([channel_means(each, layout, ~defects) for each in actual], axis=-1)
    weights = np.empty((2, *defects.shape), np.int16)
    for pixels, angle, colour in sites(layout):
        # The neighbourhood is itself read through imperfect analysers, whose mean effect is undone here.
        undo = np.linalg.inv((means[:2, colour] - means[2:, colour]) / 2)
        ideal = np.cos(angle * np.pi / 2), np.sin(angle * np.pi / 2)
        lacks = [
            (ideal[axis] - np.where(defects[pixels], means[angle, colour, axis], actual[axis][pixels])) / 2
            for axis in (0, 1)
        ]
        for axis in (0, 1):
            weight = (lacks[0] * undo[0, axis] + lacks[1] * undo[1, axis]) / WEIGHT_STEP
            weights[axis][pixels] = np.clip(np.rint(weight), -32767, 32767)
    return weights
