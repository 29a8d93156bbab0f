"""The scenes that a network learns from. All are held in memory, as half-precision squares."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from polarlab.processing.arrays import Array, Floats
from polarlab.processing.learning.scenes import noiseless_scene

SIDE_PX = 128
MOST_SQUARES = 5000
"""About 2 GB."""

_FINE_POLARIZATION_SHARE = 0.3
_STEPS_A_SQUARE = 4


def squares_needed(steps: int) -> int:
    return min(math.ceil(steps / _STEPS_A_SQUARE), MOST_SQUARES)


def generated_squares(count: int, seed: int) -> Iterator[Array]:
    for index in range(count):
        rng = np.random.default_rng([seed, 1, index])
        fine = rng.random() < _FINE_POLARIZATION_SHARE
        yield noiseless_scene(rng, SIDE_PX, fine_polarization=fine).astype(np.float16)


def squares_of(rng: Generator, scene: Floats, scene_count: int) -> list[Array]:
    """Enough squares to cover a scene twice, or its share of `MOST_SQUARES`."""
    scene = np.pad(scene, [(0, max(SIDE_PX - side, 0)) for side in scene.shape[:2]] + [(0, 0)] * 2, "reflect")
    count = min(2 * scene.shape[0] * scene.shape[1] // SIDE_PX**2, max(MOST_SQUARES // scene_count, 1))
    corners = rng.integers(np.array(scene.shape[:2]) - SIDE_PX + 1, size=(count, 2))
    return [scene[y : y + SIDE_PX, x : x + SIDE_PX].astype(np.float16) for y, x in corners]
