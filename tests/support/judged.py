"""Planes as the rig would deliver them, for the checks to judge."""

import numpy as np
from scipy import ndimage

from polarlab.drivers.simulated.table import table_scene

ANGLES = (0, 45, 90, 135)


def table(number, polarized=False, angles=ANGLES, size=(240, 180)):
    """Noiseless planes, each colour exposed for its brightest angle."""
    i0, i45, i90, i135 = np.moveaxis(table_scene(number, *size, polarized=polarized).channels(), 2, 0)
    doubled = 2 * np.radians(angles)
    planes = np.stack([(i0 + i90 + (i0 - i90) * np.cos(t) + (i45 - i135) * np.sin(t)) / 2 for t in doubled], 2)
    return 0.85 * planes / planes.max((0, 1, 2))


def noisy(planes, seed=0, well=22_000):
    noise = np.sqrt(np.maximum(planes, 0) * well + 14) / well
    return (planes + noise * np.random.default_rng(seed).standard_normal(planes.shape)).astype(np.float32)


def shifted(plane, x_px, y_px):
    return ndimage.shift(plane, (y_px, x_px), mode="nearest")
