"""The matrix product behind the Wiener filter and the dictionaries, read straight from an image."""

import numpy as np

from polarlab.processing import lanes
from polarlab.processing.arrays import Array, Floats
from polarlab.processing.compiled import inline_kernel

GROUP = 6
"""Positions filtered at once. Their sums fill twelve of the sixteen AVX2 registers."""


@inline_kernel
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
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = lanes.repeated(np.float32(0))
    for k in range(taps.size):
        weight = lanes.load(weights, k * lanes.WIDTH)
        at = start + taps[k]
        sum0 = lanes.multiply_add(lanes.load_repeated(source, at), weight, sum0)
        sum1 = lanes.multiply_add(lanes.load_repeated(source, at + step), weight, sum1)
        sum2 = lanes.multiply_add(lanes.load_repeated(source, at + 2 * step), weight, sum2)
        sum3 = lanes.multiply_add(lanes.load_repeated(source, at + 3 * step), weight, sum3)
        sum4 = lanes.multiply_add(lanes.load_repeated(source, at + 4 * step), weight, sum4)
        sum5 = lanes.multiply_add(lanes.load_repeated(source, at + 5 * step), weight, sum5)
    lanes.store(out, out_start, sum0)
    lanes.store(out, out_start + out_step, sum1)
    lanes.store(out, out_start + 2 * out_step, sum2)
    lanes.store(out, out_start + 3 * out_step, sum3)
    lanes.store(out, out_start + 4 * out_step, sum4)
    lanes.store(out, out_start + 5 * out_step, sum5)
