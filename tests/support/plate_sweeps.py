"""Sweeps of a wave plate, made by turning the frame of reference and not with Polarlab's matrices."""

import cv2
import numpy as np

from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout

AXES_DEG = np.arange(12) * 15.0


def behind_plate(stokes, retardance_deg, axis_deg):
    s0, s1, s2, s3 = stokes
    turn, delay = np.exp(2j * np.radians(axis_deg)), np.radians(retardance_deg)
    along = (s1 + 1j * s2) / turn
    linear = (along.real + 1j * (along.imag * np.cos(delay) + s3 * np.sin(delay))) * turn
    return s0, linear.real, linear.imag


def frame_of(stokes, layout, retardance_deg, axis_deg, rng=None):
    """`stokes` is (4, H, W, C). With `rng`, it has the noise and the 12 bits of a real sensor."""
    layout = Layout.parse(layout)
    s0, s1, s2 = behind_plate(stokes, np.asarray(retardance_deg), axis_deg)
    channels = np.stack([s0 + s1, s0 + s2, s0 - s1, s0 - s2], 2) / 2
    samples = layout.mosaic(channels) if layout.is_polarized else channels[:, :, 0, 0]
    if rng is None:
        return RawFrame(np.minimum(samples, 1), layout, 1.0)
    electrons = rng.poisson(np.maximum(samples, 0) * 10_500) + rng.normal(0, 2.4, samples.shape)
    return RawFrame(np.rint(electrons / 10_500 * 4055 + 40).clip(0, 4095).astype(np.uint16), layout, 4095, 40)


def sweep_of(stokes, layout, retardance_deg=90.0, offset_deg=0.0, axes_deg=AXES_DEG, rng=None):
    return [frame_of(stokes, layout, retardance_deg, axis + offset_deg, rng) for axis in axes_deg]


def even(state, colours=1, side=32, s0=0.7):
    return s0 * np.array([1, *state])[:, None, None, None] * np.ones((side, side, colours))


def patches(rng, colours=1, side=96, across=3, texture=0.0):
    """Squares of any polarization and brightness, under a fine texture."""
    states = rng.normal(size=(3, across, across, colours))
    states *= rng.uniform(0.3, 1, states.shape[1:]) / np.linalg.norm(states, axis=0)
    stokes = np.concatenate([np.ones_like(states[:1]), states]) * rng.uniform(0.3, 0.7, states.shape[1:])
    grain = cv2.GaussianBlur(rng.normal(size=(side, side)), (0, 0), 0.7)
    grain = 1 + texture * np.tanh(grain / grain.std())
    return stokes.repeat(side // across, 1).repeat(side // across, 2) * grain[..., None]


def stokes_of(image):
    return np.array([image.s0, image.s1, image.s2, image.s3], np.float64)


def patch_errors(image, truth, across=3, margin=5):
    """Of each square's mean normalized Stokes values."""
    side = truth.shape[1] // across
    found, true = (
        each.reshape(4, across, side, across, side, -1)[:, :, margin:-margin, :, margin:-margin].mean((2, 4))
        for each in (stokes_of(image), truth)
    )
    return np.abs(found[1:] / found[0] - true[1:] / true[0])
