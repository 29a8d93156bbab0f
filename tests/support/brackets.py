"""Brackets of known light, made from Malus's law and a sensor's counts of electrons."""

import numpy as np

from polarlab import RawFrame
from polarlab.processing.core.layout import Layout

EXPOSURES_S = [1e-4 * 8**i for i in range(5)]


def mosaic_of(s0, dolp, aop_deg, layout="imx250myr"):
    """What the shortest exposure gathers, with white at 1."""
    angles = 45 * Layout.parse(layout).angle_indices(*s0.shape)
    return s0 / 2 * (1 + dolp * np.cos(np.radians(2 * (angles - aop_deg))))


def ramp(height=48, width=480, range_db=90):
    """S0, even at both ends, falling evenly in decibels between them."""
    share = np.interp(np.arange(width), [width / 8, 7 * width / 8], [0, 1])
    return np.tile(1.1 * 10 ** (-range_db / 20 * share), (height, 1))


def exposed(light, exposure_s, rng, *, layout="imx250myr", black=0, white=4095, gain_db=None, well=10_500, full=None):
    """Without `rng` there is no noise. `full` is the code at which the sensor saturates."""
    electrons = light * exposure_s / EXPOSURES_S[0] * well
    if rng is not None:
        electrons = rng.poisson(np.minimum(electrons, 1e9)) + rng.normal(0, 2.4, light.shape)
    codes = np.rint(electrons / well * (white - black) + black).clip(0, full or white).astype(np.uint16)
    return RawFrame(codes, Layout.parse(layout), white, black, exposure_s=exposure_s, gain_db=gain_db)


def bracket(light, exposures_s=EXPOSURES_S, seed=0, **sensor):
    rng = None if seed is None else np.random.default_rng(seed)
    return [exposed(light, each, rng, **sensor) for each in exposures_s]
