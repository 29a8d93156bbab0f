"""Generated full-Stokes scenes. Polarization is drawn apart from brightness, so that neither gives the other away."""

import cv2
import numpy as np
import scipy
from numpy.random import Generator

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.learning.patterns import log_uniform, random_colour, random_field, random_shape, random_texture

_UNIFORM_POLARIZATION_SHARE = 0.1
_UNIFORM_BRIGHTNESS_SHARE = 0.03
_WEAK_S3 = 0.15


def stokes_scene(seed: int, index: int, side: int, colours: int) -> Floats:
    """(colours, 4, side, side) from blue to red, with S0 within 0..1. Features keep their size in pixels."""
    rng = np.random.default_rng([seed, index])
    kind = rng.random()
    s0 = _brightness(rng, side, uniform=kind < _UNIFORM_BRIGHTNESS_SHARE)
    vector = _polarization(rng, side, uniform=kind < _UNIFORM_POLARIZATION_SHARE)
    # A seed draws the same light as it did when S3 had the other sign, so stored designs keep their scores.
    stokes = s0[:, :, :, None] * np.concatenate([np.ones_like(vector[..., :1]), vector * (1, 1, -1)], axis=3)
    seen = cv2.GaussianBlur(stokes[:, :, :colours].reshape(side, side, -1).astype(np.float32), (0, 0), 0.5)
    return np.ascontiguousarray(np.moveaxis(seen, 2, 0), np.float32).reshape(colours, 4, side, side)


def with_weak_s3(scenes: Floats) -> Floats:
    """(..., 4, H, W) scenes made nearly linear, as natural ones are. Each pixel keeps its polarized power."""
    vector = scenes[..., 1:, :, :]
    flattened = vector * np.array([1, 1, _WEAK_S3], np.float32)[:, None, None]
    before, after = (np.linalg.norm(each, axis=-3, keepdims=True) for each in (vector, flattened))
    return np.concatenate([scenes[..., :1, :, :], flattened * (before / np.maximum(after, 1e-20))], -3)


def _brightness(rng: Generator, side: int, uniform: bool) -> Array:
    """(side, side, 3): textured shapes."""
    saturation = log_uniform(rng, 0.1, 0.5)
    image = np.tile(random_colour(rng, saturation) ** 0.5, (side, side, 1))
    if not uniform:
        for _ in range(int(rng.uniform(4, 12) * side / 64) + 1):
            image[random_shape(rng, side) > 0] = random_colour(rng, saturation) ** 0.5
        image *= np.exp(log_uniform(rng, 0.15, 0.5) * random_texture(rng, side))[..., None]
    return np.asarray(np.minimum(image * rng.uniform(0.7, 1) / np.percentile(image, 99), 1))


def _polarization(rng: Generator, side: int, uniform: bool) -> Array:
    """(side, side, 3 colours, 3): (S1, S2, S3) / S0, in regions whose states lie anywhere on the Poincaré sphere."""
    count = 1 if uniform else max(round((side / rng.uniform(26, 45)) ** 2), 2)
    places = np.indices((side, side)) + 3 * np.stack([random_field(rng, side, 20) for _ in range(2)])
    _, region = scipy.spatial.KDTree(rng.uniform(0, side, (count, 2))).query(np.moveaxis(places, 0, 2))
    states = rng.normal(size=(count, 1, 3))
    states /= np.linalg.norm(states, axis=2, keepdims=True)
    # Retardance changes with wavelength, so the colours' states drift apart.
    vector = (states + rng.uniform(0, 0.3) * np.array([[-1], [0], [1]]) * rng.normal(size=(count, 1, 3)))[region]
    if not uniform:
        vector += rng.uniform(0, 0.2) * np.stack([random_field(rng, side, 24) for _ in range(3)], 2)[:, :, None]
    degree = np.minimum(rng.uniform(0.2, 1.3, count), 1)[region]
    return np.asarray(vector / np.linalg.norm(vector, axis=3, keepdims=True) * degree[..., None, None])
