"""Which matrices, and which of the numbers derived from them, cannot be trusted."""

from enum import IntFlag
from typing import Any

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Bytes, Floats
from polarlab.processing.core.compiled import bare_kernel, kernel
from polarlab.processing.polarimetry.mueller.strips import STRIP_PX, in_strips

MAX_ELEMENT_ERROR = 0.015
"""A matrix is marked where the data show that an element may be further off than this, as a share of M00."""

MIN_LIGHT = 1e-12

_MAX_NOISE = 10.0
_NOISE_DEVIATIONS = 2.5
_BLOCK_PX = 16
_RUN_PX = 64


class MuellerMark(IntFlag):
    """The first four have the bits that they have in an image. Only a decomposition sets the last three."""

    CLIPPED = 1
    DARK = 2
    UNPHYSICAL = 4
    DEFECTIVE = 8
    MISFIT = 32
    """No matrix explains the frames: the sample moved, the light drifted, or a plate was not where it is said to be."""
    MIXED = 64
    """Interpolated from samples on both sides of an edge."""
    POLARIZING = 256
    """Behind a polarizer, retardance and depolarization are not defined."""
    DEPOLARIZED = 512
    """Too little polarization is left to give a retardance."""
    NO_AXIS = 1024
    """The retardance has no linear part, or is half a wave, whose fast axis cannot be told from its slow one."""


MARK_WORDS = {
    MuellerMark.CLIPPED: "clipped",
    MuellerMark.DARK: "too dark",
    MuellerMark.UNPHYSICAL: "unphysical",
    MuellerMark.DEFECTIVE: "defective pixel",
    MuellerMark.MISFIT: "frames disagree",
    MuellerMark.MIXED: "mixed at an edge",
}
"""For the bits of a validity mask."""


def marked_shares(validity: Bytes) -> dict[str, float]:
    counts = {words: int(np.count_nonzero(validity & np.uint8(bit))) for bit, words in MARK_WORDS.items()}
    return {words: count / validity.size for words, count in counts.items() if count}


def allowance(noise: Floats) -> Floats:
    """How far off a normalized matrix may be without a mark."""
    return np.asarray(np.float32(MAX_ELEMENT_ERROR) + np.float32(_NOISE_DEVIATIONS) * noise)


def unphysical(matrices: Floats, noise: Floats) -> Bytes:
    """The mark for (..., 4, 4) matrices that no sample can have, even allowing for their (...) noise."""
    flat, deviations = np.ascontiguousarray(matrices).reshape(-1, 16), noise.ravel()
    found = np.empty(len(flat), np.uint8)
    in_strips(lambda part: _test_coherency(flat[part], allowance(deviations[part]), found[part]), len(flat), STRIP_PX)
    return found.reshape(noise.shape) * np.uint8(MuellerMark.UNPHYSICAL)


def finish_noise_and_marks(matrices: Floats, variances: Floats, sharing_area_px: float, marks: Bytes) -> Floats:
    """Turns an image's variances into deviations as a share of M00, and marks what is unphysical, both in place.

    The mean of physical matrices is physical, so blocks show what a pixel's noise hides.
    """
    noise = variances

    def mark(rows: slice) -> None:
        shares = np.sqrt(variances[rows]) / np.maximum(matrices[rows, ..., 0, 0].copy(), np.float32(MIN_LIGHT))
        np.minimum(shares, _MAX_NOISE, out=noise[rows])
        part, flat = marks[rows], np.ascontiguousarray(matrices[rows]).reshape(*marks[rows].shape, 16)
        part |= unphysical(matrices[rows], noise[rows]) * (part == 0)
        sums = np.zeros((-(-part.shape[1] // _BLOCK_PX), part.shape[2], 18), np.float32)
        _add_blocks(flat, noise[rows], part, sums)
        deviations = np.sqrt(sums[..., 16] * np.minimum(sums[..., 17], np.float32(sharing_area_px)))
        allowed = MAX_ELEMENT_ERROR / 2 + _NOISE_DEVIATIONS * deviations / np.maximum(sums[..., 0], np.float32(1e-12))
        found = np.empty(allowed.shape, np.uint8)
        _test_coherency(sums[..., :16].reshape(-1, 16).copy(), allowed.ravel(), found.reshape(-1))
        part |= (found * np.uint8(MuellerMark.UNPHYSICAL)).repeat(_BLOCK_PX, 0)[: part.shape[1]] * (part == 0)

    in_strips(mark, len(marks), _BLOCK_PX)
    return noise


@kernel
def _add_blocks(matrices: Floats, noise: Floats, marks: Bytes, sums: Floats) -> None:
    """Of a strip's valid pixels: the 16 elements, their variance, and their count."""
    height, width, colours = marks.shape
    for y in range(height):
        for colour in range(colours):
            for block in range(len(sums)):
                total, variance, count = simd.repeated(np.float32(0)), np.float32(0), 0
                for x in range(block * _BLOCK_PX, min((block + 1) * _BLOCK_PX, width)):
                    if marks[y, x, colour] == 0:
                        total = simd.add(total, simd.load(matrices, 16 * ((y * width + x) * colours + colour)))
                        variance += (noise[y, x, colour] * matrices[y, x, colour, 0]) ** 2
                        count += 1
                at = (block * colours + colour) * sums.shape[2]
                simd.store(sums, at, simd.add(total, simd.load(sums, at)))
                sums[block, colour, 16] += variance
                sums[block, colour, 17] += count


@kernel
def _test_coherency(matrices: Floats, allowed: Floats, found: Bytes) -> None:
    """Of (count, 16) matrices. Each run is first sorted by element, so that many matrices are tested at once."""
    elements = np.empty(16 * _RUN_PX, np.float32)
    for start in range(0, len(matrices), _RUN_PX):
        count = min(_RUN_PX, len(matrices) - start)
        whole = count - count % simd.WIDTH
        for i in range(0, whole, simd.WIDTH):
            simd.transpose(matrices[start + i :], elements, i, _RUN_PX)
        for i in range(whole, count):
            for element in range(16):
                elements[element * _RUN_PX + i] = matrices[start + i, element]
        allowances, results = allowed[start:], found[start:]
        for i in range(count):
            results[i] = not _is_physical(elements, i, np.float32(allowances[i]))


@bare_kernel
def _is_physical(elements: Floats, i: int, allowed: np.float32) -> bool:
    """Cloude's test: the coherency matrix, whose trace is 1, has no eigenvalue below the negative allowance.

    That holds just when elimination meets only positive pivots once the allowance is added to the diagonal.
    """

    def m(element: int) -> Any:
        return elements[element * _RUN_PX + i]

    one = np.float32(1)
    lift = m(0) * (one + np.float32(4) * allowed)
    a, b = lift + m(5) + m(10) + m(15), lift + m(5) - m(10) - m(15)
    c, d = lift - m(5) + m(10) - m(15), lift - m(5) - m(10) + m(15)
    ab, cd = complex(m(1) + m(4), m(14) - m(11)), complex(m(11) + m(14), m(1) - m(4))
    ac, bd = complex(m(2) + m(8), m(7) - m(13)), complex(m(7) + m(13), m(8) - m(2))
    ad, bc = complex(m(3) + m(12), m(9) - m(6)), complex(m(6) + m(9), m(3) - m(12))
    to_b, to_c, to_d = ab.conjugate() * (one / a), ac.conjugate() * (one / a), ad.conjugate() * (one / a)
    b, c, d = b - (to_b * ab).real, c - (to_c * ac).real, d - (to_d * ad).real
    bc, bd, cd = bc - to_b * ac, bd - to_b * ad, cd - to_c * ad
    to_c, to_d = bc.conjugate() * (one / b), bd.conjugate() * (one / b)
    c, d, cd = c - (to_c * bc).real, d - (to_d * bd).real, cd - to_c * bd
    # No `and`: a branch would keep the caller's loop from being vectorized.
    return bool((a > 0) & (b > 0) & (c > 0) & (d > (cd.conjugate() * (one / c) * cd).real))
