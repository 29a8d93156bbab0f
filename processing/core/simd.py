"""Sixteen float32 values that compiled kernels treat as one, in whatever vector registers the processor has.

The compiler vectorizes plain loops well, but will not keep a block of sums in registers across a loop, and that
is what filters and dictionaries spend their time on. Nothing here checks bounds.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

from polarlab.processing.core.arrays import Array

WIDTH = 16

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _LanesType()


def empty(shape: tuple[int, ...], dtype: Any = np.float32) -> Array:
    """An array that starts on a cache line. In NumPy's own, many loads of lanes straddle two."""
    size, line = math.prod(shape) * np.dtype(dtype).itemsize, 4 * WIDTH
    room = np.empty(size + line, np.uint8)
    first = -room.ctypes.data % line
    return np.ndarray(shape, dtype, room, first)


def aligned(values: Array, dtype: Any = np.float32) -> Array:
    """A C-ordered copy that starts on a cache line."""
    copy = empty(values.shape, dtype)
    copy[...] = values
    return copy


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation by the code that it generates. Callers leave out the first argument."""
    operation: Callable[..., Any] = extending.intrinsic(definition)
    return operation


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


def _repeat(builder: Any, value: Any, vector_type: Any = _VECTOR) -> Any:
    first = builder.insert_element(ir.Constant(vector_type, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, None))


def _picked(builder: Any, a: Any, b: Any, places: range | list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(places))(list(places)))


def _call(builder: Any, name: str, result_type: Any, arguments: Any) -> Any:
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def _is_dense(array: Any) -> bool:
    return bool(isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C")


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Sixteen values of a C-ordered array, from a flat index on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_pointer(context, builder, signature, arguments), _VECTOR.as_pointer())
        return builder.load(pointer, align=4, typ=_VECTOR)

    return (_LANES(array, types.intp), generate) if _is_dense(array) else None


@intrinsic
def load_repeated(_: Any, array: Any, index: Any) -> Any:
    """The value at a flat index of a C-ordered array, in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, builder.load(_pointer(context, builder, signature, arguments)))

    return (_LANES(array, types.intp), generate) if _is_dense(array) else None


@intrinsic
def load_triples(_: Any, array: Any, index: Any, step: Any) -> Any:
    """Four runs of three values, `step` apart, in the first twelve lanes. It reads one value past each run."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, run = _pointer(context, builder, signature, arguments), ir.VectorType(ir.FloatType(), 4)
        starts = (builder.gep(first, [builder.mul(arguments[2], arguments[2].type(i))]) for i in range(4))
        a, b, c, d = (builder.load(builder.bitcast(start, run.as_pointer()), align=4, typ=run) for start in starts)
        halves = _picked(builder, a, b, range(8)), _picked(builder, c, d, range(8))
        return _picked(builder, *halves, [0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 12, 13, 14, 15])

    return (_LANES(array, types.intp, types.intp), generate) if _is_dense(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_pointer(context, builder, signature, arguments), _VECTOR.as_pointer())
        builder.store(arguments[2], pointer, align=4)

    return (types.void(array, types.intp, _LANES), generate) if _is_dense(array) else None


@intrinsic
def repeated(_: Any, value: Any) -> Any:
    return _LANES(types.float32), lambda _context, builder, _signature, arguments: _repeat(builder, arguments[0])


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, of lanes or of single float32 values. It is rounded once, where the processor can do that."""
    kind, suffix = (_LANES, f"v{WIDTH}f32") if a == _LANES else (types.float32, "f32")

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.{suffix}", arguments[0].type, arguments)

    return kind(kind, kind, kind), generate


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda _context, builder, _signature, arguments: builder.fadd(*arguments)


@intrinsic
def subtract(_: Any, a: Any, b: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda _context, builder, _signature, arguments: builder.fsub(*arguments)


@intrinsic
def multiply(_: Any, a: Any, b: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda _context, builder, _signature, arguments: builder.fmul(*arguments)


@intrinsic
def transpose(_: Any, block: Any, array: Any, index: Any, step: Any) -> Any:
    """Store the columns of a 16×16 block as runs that are `step` apart, from a flat index on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, target = (context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in (0, 1))
        half, number = ir.VectorType(ir.FloatType(), 8), arguments[2].type

        def place(start: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(start, [offset]), half.as_pointer())

        # Quarters fit the registers of any processor. Three rounds of zipping transpose one.
        zips = [ir.VectorType(ir.IntType(32), 8)([at + k // 2 + 8 * (k % 2) for k in range(8)]) for at in (0, 4)]
        for y, x in (0, 0), (0, 8), (8, 0), (8, 8):
            runs = [builder.load(place(source, number(WIDTH * (y + k) + x)), align=4, typ=half) for k in range(8)]
            for _round in range(3):
                runs = [builder.shuffle_vector(runs[k], runs[k + 4], picks) for k in range(4) for picks in zips]
            for k, run in enumerate(runs):
                offset = builder.add(builder.mul(arguments[3], number(x + k)), builder.add(arguments[2], number(y)))
                builder.store(run, place(target, offset), align=4)

    return (
        (types.void(block, array, types.intp, types.intp), generate) if _is_dense(block) and _is_dense(array) else None
    )


@intrinsic
def divide(_: Any, a: Any, b: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda _context, builder, _signature, arguments: builder.fdiv(*arguments)


@intrinsic
def square_root(_: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{WIDTH}f32", _VECTOR, arguments)

    return _LANES(_LANES), generate


@intrinsic
def magnitude(_: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.fabs.v{WIDTH}f32", _VECTOR, arguments)

    return _LANES(_LANES), generate


RANKED_INDICES = 1024


@intrinsic
def keep_largest(_: Any, best: Any, values: Any, first_index: Any) -> Any:
    """A running search for the largest magnitude, starting from `repeated(0)`.

    Each index, below `RANKED_INDICES`, rides in the lowest bits of its value, so that one integer maximum tracks
    both. Magnitudes within 1e-4 of each other may therefore tie.
    """

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        best, values = (builder.bitcast(lanes, _INTEGERS) for lanes in arguments[:2])
        indices = builder.add(_repeat(builder, arguments[2], _INTEGERS), _INTEGERS(list(range(WIDTH))))
        keys = builder.or_(builder.and_(values, _INTEGERS([2**31 - RANKED_INDICES] * WIDTH)), indices)
        return builder.bitcast(builder.select(builder.icmp_signed(">", keys, best), keys, best), _VECTOR)

    return _LANES(_LANES, _LANES, types.int32), generate


@intrinsic
def index_of_largest(_: Any, best: Any) -> Any:
    """The outcome of a `keep_largest` search."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        keys = builder.bitcast(arguments[0], _INTEGERS)
        key = _call(builder, f"llvm.vector.reduce.smax.v{WIDTH}i32", ir.IntType(32), [keys])
        return builder.zext(builder.and_(key, key.type(RANKED_INDICES - 1)), context.get_value_type(types.intp))

    return types.intp(_LANES), generate
