"""Orthogonal matching pursuit, from a signal's correlations with the atoms and their Gram matrix alone."""

from typing import Any

import numpy as np

from polarlab.processing.core import simd
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.compiled import bare_kernel, kernel

# An atom this close to the span of those already chosen would only amplify rounding.
MIN_NEW_ENERGY = np.float32(1e-4)

# However faint, a patch gets this many: a gentle slope left uncoded would turn into false polarization.
SURE_ATOMS = 5

_F = np.float32


@bare_kernel
def pursue(
    correlations: Floats,
    row: int,
    gram: Floats,
    basis: Floats,
    chosen: Array,
    coefficients: Floats,
    min_gain: np.float32,
    noise: np.float32,
    noise_gains: Floats,
) -> int:
    """Choose up to `chosen.size` unit atoms for one signal, fit their coefficients, and return how many.

    The search ends early at an atom that would explain a length of `min_gain` or less. A length that noise
    alone could give, `noise * noise_gains[atom]`, ends it too, and those a little longer are shrunk.
    `correlations[row]` is used up. `basis` is scratch space of (chosen.size, atoms): row k holds every atom's
    component along the k-th chosen direction, once that is made orthogonal to the earlier ones.
    """
    atoms = gram.shape[0]
    first = row * atoms
    best = simd.repeated(np.float32(0))
    for at in range(0, atoms, simd.WIDTH):
        best = simd.keep_largest(best, simd.load(correlations, first + at), at)
    count = 0
    while count < chosen.size:
        atom = simd.index_of_largest(best)
        energy = np.float32(1)
        for k in range(count):
            energy -= basis[k, atom] * basis[k, atom]
        length = np.sqrt(energy)
        if energy < MIN_NEW_ENERGY or (count >= SURE_ATOMS and abs(correlations[row, atom]) <= min_gain * length):
            break
        along_atom, doubt = correlations[row, atom] / length, noise * noise_gains[atom]
        if abs(along_atom) <= doubt:
            break
        chosen[count], coefficients[count] = atom, along_atom - doubt * (doubt / along_atom)
        if count + 1 < chosen.size:
            best = _remove(correlations, row, gram, basis, count, atom, length, along_atom)
        basis[count, atom] = length
        count += 1
    # Back from the orthogonal directions to the atoms themselves.
    for k in range(count - 1, -1, -1):
        for later in range(k + 1, count):
            coefficients[k] -= basis[k, chosen[later]] * coefficients[later]
        coefficients[k] /= basis[k, chosen[k]]
    return count


@bare_kernel
def _remove(
    correlations: Floats, row: int, gram: Floats, basis: Floats, count: int, atom: int, length: _F, along_atom: _F
) -> Any:
    """Add an atom's new direction to the basis, take it out of the correlations, and search what is left."""
    atoms, width = gram.shape[0], simd.WIDTH
    zero = best = simd.repeated(_F(0))
    factors, starts = (simd.repeated(_F(1) / length), simd.repeated(-along_atom)), (count * atoms, row * atoms)
    in_fours = atoms - atoms % (4 * width)
    # Four sets of lanes at once, so that no sum waits for the one before.
    for first in range(0, in_fours, 4 * width):
        a = b = c = d = zero
        for k in range(count):
            along, earlier = simd.load_repeated(basis, k * atoms + atom), k * atoms + first
            a = simd.multiply_add(along, simd.load(basis, earlier), a)
            b = simd.multiply_add(along, simd.load(basis, earlier + width), b)
            c = simd.multiply_add(along, simd.load(basis, earlier + 2 * width), c)
            d = simd.multiply_add(along, simd.load(basis, earlier + 3 * width), d)
        at = first
        for overlap in a, b, c, d:
            new = simd.subtract(simd.load(gram, atom * atoms + at), overlap)
            best = _take_out(new, factors, basis, correlations, starts, at, best)
            at += width
    for at in range(in_fours, atoms, width):
        a = zero
        for k in range(count):
            a = simd.multiply_add(simd.load_repeated(basis, k * atoms + atom), simd.load(basis, k * atoms + at), a)
        new = simd.subtract(simd.load(gram, atom * atoms + at), a)
        best = _take_out(new, factors, basis, correlations, starts, at, best)
    return best


@bare_kernel
def _take_out(
    new: Any, factors: tuple[Any, Any], basis: Floats, correlations: Floats, starts: tuple[int, int], at: int, best: Any
) -> Any:
    direction = simd.multiply(new, factors[0])
    left = simd.multiply_add(direction, factors[1], simd.load(correlations, starts[1] + at))
    simd.store(basis, starts[0] + at, direction)
    simd.store(correlations, starts[1] + at, left)
    return simd.keep_largest(best, left, at)


@kernel
def pursue_all(correlations: Floats, gram: Floats, sparsity: int) -> tuple[Array, Floats]:
    """Atom indices and coefficients, each (signals, sparsity); unused places hold -1 and 0."""
    chosen = np.full((len(correlations), sparsity), -1, np.int64)
    coefficients = np.zeros((len(correlations), sparsity), np.float32)
    basis = np.empty((sparsity, len(gram)), np.float32)
    zero, zeros = np.float32(0), np.zeros(len(gram), np.float32)
    for row in range(len(correlations)):
        pursue(correlations, row, gram, basis, chosen[row], coefficients[row], zero, zero, zeros)
    return chosen, coefficients
