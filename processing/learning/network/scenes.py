"""The scenes that a network learns from. All are held in memory, as half-precision squares."""

import math
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from threading import Event

import cv2
import numpy as np
from numpy.random import Generator

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.demosaic.tiles import available_cores
from polarlab.processing.learning.fine_polarization import rippled
from polarlab.processing.learning.scenes import noiseless_scene

SIDE_PX = 128
MAX_GENERATED_SQUARES = 8000
"""About 4 GB."""
MAX_CUT_SQUARES = 5000

_FINE_POLARIZATION_SHARE, _DENSE_TEXTURE_SHARE, _RIPPLED_SHARE = 0.3, 0.25, 0.08
_CROPS_A_SQUARE = 32
_SQUARES_A_TASK = 20


def squares_needed(crops: int) -> int:
    return min(math.ceil(crops / _CROPS_A_SQUARE), MAX_GENERATED_SQUARES)


def generated_squares(count: int, seed: int, cancel: Event | None = None) -> dict[int, Array]:
    """(count, side, side, 4, C) channels by the sensor's number of colours."""
    squares = {colours: np.empty((count, SIDE_PX, SIDE_PX, 4, colours), np.float16) for colours in (3, 1)}
    for index, pair in enumerate(_generate(count, seed)):
        raise_if_cancelled(cancel)
        squares[3][index], squares[1][index] = pair
    return squares


def _generate(count: int, seed: int) -> Iterator[tuple[Array, Array]]:
    draw = partial(_colour_and_mono_square, seed)
    workers = min(available_cores(), count // _SQUARES_A_TASK)
    if workers < 2 or multiprocessing.current_process().daemon:
        yield from map(draw, range(count))
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), cv2.setNumThreads, (1,))
    try:
        yield from pool.map(draw, range(count), chunksize=_SQUARES_A_TASK)
    finally:
        pool.shutdown(cancel_futures=True)


def _colour_and_mono_square(seed: int, index: int) -> tuple[Array, Array]:
    rng = np.random.default_rng([seed, 1, index])
    fine, dense = rng.random(2) < (_FINE_POLARIZATION_SHARE, _DENSE_TEXTURE_SHARE)
    colour = noiseless_scene(rng, SIDE_PX, fine_polarization=fine, dense_texture=dense)
    mono = colour[..., rng.integers(3)]
    # A colour sensor samples each channel too sparsely to see such ripples.
    if rng.random() < _RIPPLED_SHARE:
        mono = rippled(rng, mono)
    return colour.astype(np.float16), mono[..., None].astype(np.float16)


def squares_of(rng: Generator, scene: Floats, scene_count: int) -> list[Array]:
    """Enough squares to cover a scene twice, or its share of `MAX_CUT_SQUARES`."""
    scene = np.pad(scene, [(0, max(SIDE_PX - side, 0)) for side in scene.shape[:2]] + [(0, 0)] * 2, "reflect")
    count = min(2 * scene.shape[0] * scene.shape[1] // SIDE_PX**2, max(MAX_CUT_SQUARES // scene_count, 1))
    corners = rng.integers(np.array(scene.shape[:2]) - SIDE_PX + 1, size=(count, 2))
    return [scene[y : y + SIDE_PX, x : x + SIDE_PX].astype(np.float16) for y, x in corners]


def by_sensor(squares: Sequence[Array]) -> dict[int, Array]:
    """Stacked as `generated_squares` gives them. Colour scenes teach mono sensors too, one colour at a time."""
    mono = [square[..., [index % square.shape[3]]] for index, square in enumerate(squares)]
    colour = [square for square in squares if square.shape[3] == 3]
    return {colours: np.stack(each) for colours, each in ((3, colour), (1, mono)) if each}
