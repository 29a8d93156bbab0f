"""The matrix product behind the Wiener filter and the dictionaries, read straight from an image."""

from typing import Any

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import bare_kernel

GROUP = 6
"""Positions filtered at once. Their sums fill twelve of the sixteen AVX2 registers."""

Sums = tuple[Any, ...]
"""One set of lanes for each position of a group."""


@bare_kernel
def filter_group(
    source: Floats,
    start: int,
    step: int,
    taps: Array,
    weights: Floats,
    out: Floats,
    out_start: int,
    out_step: int,
) -> None:
    """For m below `GROUP`: out[out_start + m·out_step + j] = Σ_k source[start + m·step + taps[k]] · weights[k, j].

    Indices are flat and unchecked, and `weights` is (taps, 16).
    """
    store_group(add_to_group(empty_group(), source, start, step, taps, weights), out, out_start, out_step)


@bare_kernel
def empty_group() -> Sums:
    zero = simd.repeated(np.float32(0))
    return zero, zero, zero, zero, zero, zero


@bare_kernel
def add_to_group(sums: Sums, source: Floats, start: int, step: int, taps: Array, weights: Floats) -> Sums:
    """The sums of `filter_group`, on top of earlier ones."""
    sum0, sum1, sum2, sum3, sum4, sum5 = sums
    for k in range(taps.size):
        weight = simd.load(weights, k * simd.WIDTH)
        at = start + taps[k]
        sum0 = simd.multiply_add(simd.load_repeated(source, at), weight, sum0)
        sum1 = simd.multiply_add(simd.load_repeated(source, at + step), weight, sum1)
        sum2 = simd.multiply_add(simd.load_repeated(source, at + 2 * step), weight, sum2)
        sum3 = simd.multiply_add(simd.load_repeated(source, at + 3 * step), weight, sum3)
        sum4 = simd.multiply_add(simd.load_repeated(source, at + 4 * step), weight, sum4)
        sum5 = simd.multiply_add(simd.load_repeated(source, at + 5 * step), weight, sum5)
    return sum0, sum1, sum2, sum3, sum4, sum5


@bare_kernel
def store_group(sums: Sums, out: Floats, start: int, step: int) -> None:
    simd.store(out, start, sums[0])
    simd.store(out, start + step, sums[1])
    simd.store(out, start + 2 * step, sums[2])
    simd.store(out, start + 3 * step, sums[3])
    simd.store(out, start + 4 * step, sums[4])
    simd.store(out, start + 5 * step, sums[5])
