"""A streaming writer for the few GDSII records that pillar layouts need. Coordinates are in database units.

It writes to an open file, so that any path works, a full disk raises, and no layout is ever held whole.
"""

import math
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np

from polarlab.processing.core.arrays import Array

UNITS_PER_UM = 10_000
MAX_REPEATS = 32_767

_HEADER, _BGNLIB, _LIBNAME, _UNITS, _ENDLIB = 0x0002, 0x0102, 0x0206, 0x0305, 0x0400
_BGNSTR, _STRNAME, _ENDSTR = 0x0502, 0x0606, 0x0700
_BOUNDARY, _SREF, _AREF, _ENDEL = 0x0800, 0x0A00, 0x0B00, 0x1100
_LAYER, _DATATYPE, _XY, _SNAME, _COLROW, _STRANS, _ANGLE = 0x0D02, 0x0E02, 0x1003, 0x1206, 0x1302, 0x1A01, 0x1C05


class GdsWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._write = file.write
        self._dates = struct.pack(">12h", *2 * time.gmtime()[:6])

    @contextmanager
    def library(self, name: str) -> Iterator[None]:
        self._write(_record(_HEADER, struct.pack(">h", 600)) + _record(_BGNLIB, self._dates) + _text(_LIBNAME, name))
        self._write(_record(_UNITS, _real(1 / UNITS_PER_UM) + _real(1e-6 / UNITS_PER_UM)))
        yield
        self._write(_record(_ENDLIB))

    def cell(self, name: str, *elements: bytes) -> None:
        self._write(b"".join([_record(_BGNSTR, self._dates), _text(_STRNAME, name), *elements, _record(_ENDSTR)]))


def polygon(corners: Array, layer: int) -> bytes:
    closed = np.rint(np.concatenate([corners, corners[:1]])).astype(">i4")
    kind = _record(_LAYER, struct.pack(">h", layer)) + _record(_DATATYPE, bytes(2))
    return _record(_BOUNDARY) + kind + _record(_XY, closed.tobytes()) + _record(_ENDEL)


def reference(name: str, x: int = 0, y: int = 0, *, flip_x: bool = False, flip_y: bool = False) -> bytes:
    """The cell, with the signs of its x or y coordinates changed if asked."""
    turn = b""
    if flip_x or flip_y:
        # The format can only negate y and then rotate.
        turn = _record(_STRANS, struct.pack(">H", (flip_x != flip_y) << 15))
        turn += _record(_ANGLE, _real(180)) if flip_x else b""
    return _record(_SREF) + _text(_SNAME, name) + turn + _record(_XY, struct.pack(">2i", x, y)) + _record(_ENDEL)


def array(name: str, x: int, y: int, columns: int, rows: int, step_x: int, step_y: int) -> bytes:
    """One cell, repeated towards +x and +y."""
    even = np.array(name, f"S{len(name) + len(name) % 2}")
    return arrays(even, np.array(x), np.array(y), np.array(columns), np.array(rows), step_x, step_y)


def arrays(names: Array, x: Array, y: Array, columns: Array, rows: Array, step_x: int, step_y: int) -> bytes:
    """Many references at once, each repeated towards +x and +y. The names are bytes, all of one even length."""
    names, x, y, columns, rows = (np.ravel(each) for each in np.broadcast_arrays(names, x, y, columns, rows))
    lone = (columns == 1) & (rows == 1)
    lattice = np.stack([x, y, x + columns * step_x, y, x, y + rows * step_y], 1).astype(">i4")
    counts = np.stack([columns, rows], 1).astype(">i2")
    return _elements(_SREF, {_SNAME: names[lone], _XY: lattice[lone, :2]}) + _elements(
        _AREF, {_SNAME: names[~lone], _COLROW: counts[~lone], _XY: lattice[~lone]}
    )


def _elements(kind: int, records: dict[int, Array]) -> bytes:
    count = len(records[_SNAME])
    if not count:
        return b""

    def repeated(data: bytes) -> Array:
        return np.broadcast_to(np.frombuffer(data, np.uint8), (count, len(data)))

    parts = [repeated(_record(kind))]
    for code, values in records.items():
        data = np.ascontiguousarray(values).view(np.uint8).reshape(count, -1)
        parts += [repeated(struct.pack(">2H", 4 + data.shape[1], code)), data]
    return np.concatenate([*parts, repeated(_record(_ENDEL))], 1).tobytes()


def _record(code: int, data: bytes = b"") -> bytes:
    return struct.pack(">2H", 4 + len(data), code) + data


def _text(code: int, text: str) -> bytes:
    return _record(code, text.encode("ascii") + bytes(len(text) % 2))


def _real(value: float) -> bytes:
    """A positive number as a power of 16, in excess-64, and a 56-bit fraction."""
    exponent = -(-math.frexp(value)[1] // 4)
    return bytes([exponent + 64]) + round(math.ldexp(value, 56 - 4 * exponent)).to_bytes(7, "big")
