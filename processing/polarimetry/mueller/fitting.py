"""The least-squares fit of many short series to one design, in one pass over them.

Two matrix products would do, but a library spends as long on rearranging such thin matrices as on multiplying them.
"""

from typing import Any

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Floats
from polarlab.processing.core.compiled import bare_kernel, kernel
from polarlab.processing.core.simd import WIDTH, load, load_repeated, multiply_add, store

_ROWS = 4
_RUN_PX = 8 * WIDTH


def fit_series(samples: Floats, design: Floats, inverse: Floats, values: Floats) -> Floats:
    """Fills (pixels, unknowns) `values` from (series, pixels) `samples`, in which it leaves the residuals.

    It gives (3, pixels): the first unknown, the mean fitted sample, and the sum of the residuals' squares.
    All arrays are C-ordered, and there are 16 unknowns at most.
    """
    planes = np.empty((3, len(values)), np.float32)
    runs = simd.empty((len(samples), _RUN_PX))
    runs[:] = 0
    _fit(samples, design, inverse, design.mean(0), values, planes, runs, simd.empty((WIDTH, WIDTH)))
    return planes


@kernel
def _fit(
    samples: Floats,
    design: Floats,
    inverse: Floats,
    mean_row: Floats,
    values: Floats,
    planes: Floats,
    runs: Floats,
    found: Floats,
) -> None:
    length, unknowns = design.shape
    results = np.empty((3, _RUN_PX), np.float32)
    for start in range(0, len(values), _RUN_PX):
        count = min(_RUN_PX, len(values) - start)
        for row in range(length):
            _copy(samples, row * len(values) + start, runs, row * _RUN_PX, count)
        for at in range(0, count, WIDTH):
            level = squares = simd.repeated(np.float32(0))
            for first in range(0, unknowns, _ROWS):
                for row, value in enumerate(_products(inverse, first, runs, at), first):
                    if row < unknowns:
                        store(found, row * WIDTH, value)
                        level = multiply_add(load_repeated(mean_row, row), value, level)
            for first in range(0, length, _ROWS):
                for row, fitted in enumerate(_products(design, first, found, 0), first):
                    if row < length:
                        residual = simd.subtract(load(runs, row * _RUN_PX + at), fitted)
                        store(runs, row * _RUN_PX + at, residual)
                        squares = multiply_add(residual, residual, squares)
            store(results, at, load(found, 0))
            store(results, _RUN_PX + at, level)
            store(results, 2 * _RUN_PX + at, squares)
            if unknowns == WIDTH and at + WIDTH <= count:
                simd.transpose(found, values, (start + at) * WIDTH, WIDTH)
            else:
                for i in range(min(WIDTH, count - at)):
                    for row in range(unknowns):
                        values[start + at + i, row] = found[row, i]
        for row in range(length):
            _copy(runs, row * _RUN_PX, samples, row * len(values) + start, count)
        for row in range(3):
            _copy(results, row * _RUN_PX, planes, row * len(values) + start, count)


@bare_kernel
def _products(matrix: Floats, first: int, columns: Floats, at: int) -> Any:
    """Of four rows with sixteen columns. Past the matrix's end, its last row stands in."""
    last, size = len(matrix) - 1, matrix.shape[1]
    i, j, k, n = first * size, min(first + 1, last) * size, min(first + 2, last) * size, min(first + 3, last) * size
    a = b = c = d = simd.repeated(np.float32(0))
    for term in range(size):
        lanes = load(columns, term * columns.shape[1] + at)
        a = multiply_add(load_repeated(matrix, i + term), lanes, a)
        b = multiply_add(load_repeated(matrix, j + term), lanes, b)
        c = multiply_add(load_repeated(matrix, k + term), lanes, c)
        d = multiply_add(load_repeated(matrix, n + term), lanes, d)
    return a, b, c, d


@bare_kernel
def _copy(source: Floats, source_at: int, target: Floats, target_at: int, count: int) -> None:
    """Between flat indices."""
    whole = count - count % WIDTH
    for i in range(0, whole, WIDTH):
        store(target, target_at + i, load(source, source_at + i))
    for i in range(whole, count):
        target.flat[target_at + i] = source.flat[source_at + i]
