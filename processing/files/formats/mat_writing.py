"""Writing version 5 MAT files plane by plane. SciPy wants whole arrays, and copies each to turn it."""

import math
import struct
from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.deflating import deflated, in_parallel
from polarlab.processing.files.formats.strips import bytes_of

_VERSION_5 = b"\x00\x01IM"
_MAX_VARIABLE_BYTES = 2**31 - 2**10
_INT8, _INT32, _UINT32, _MATRIX, _COMPRESSED, _UTF8 = 1, 5, 6, 14, 15, 16
_CHARACTERS = 4
_CLASSES_AND_TYPES = {
    "float64": (6, 9),
    "float32": (7, 7),
    "int8": (8, 1),
    "uint8": (9, 2),
    "int16": (10, 3),
    "uint16": (11, 4),
    "int32": (12, 5),
    "uint32": (13, 6),
    "int64": (14, 12),
    "uint64": (15, 13),
}
_TURNED_COLUMNS = 64


class MatWriter:
    def __init__(self, file: BinaryIO, title: str, *, compress: bool = False) -> None:
        self._file, self._compress = file, compress
        file.write(title.encode().ljust(116) + bytes(8) + _VERSION_5)

    def add(self, name: str, shape: tuple[int, ...], dtype: DTypeLike, planes: Iterable[Array]) -> None:
        """`planes` are (H, W), in MATLAB's order: the third axis runs fastest. They are cast to `dtype`."""
        stored = _stored_type(dtype)
        require_fits(shape, stored)

        def columns(plane: Array) -> Iterable[Array]:
            return (plane[:, left : left + _TURNED_COLUMNS].T for left in range(0, shape[1], _TURNED_COLUMNS))

        pieces = chain.from_iterable(map(columns, planes))
        self._add(name, shape, *_CLASSES_AND_TYPES[stored.name], stored, pieces)

    def add_text(self, name: str, text: str) -> None:
        """Of ASCII."""
        self._add(
            name,
            (1, len(text)),
            _CHARACTERS,
            _UTF8,
            np.dtype(np.uint8),
            [np.frombuffer(text.encode("ascii"), np.uint8)],
        )

    def _add(
        self,
        name: str,
        shape: tuple[int, ...],
        kind: int,
        element_type: int,
        dtype: np.dtype[np.generic],
        samples: Iterable[Array],
    ) -> None:
        def content_of(piece: Array | bytes) -> bytes | memoryview:
            return piece if isinstance(piece, bytes) else bytes_of(np.ascontiguousarray(piece, dtype))

        size = math.prod(shape) * dtype.itemsize
        head = _element(_UINT32, struct.pack("<2I", kind, 0)) + _element(_INT32, struct.pack(f"<{len(shape)}i", *shape))
        head += _element(_INT8, name.encode()) + _tag(element_type, size)
        padding, file = bytes(-size % 8), self._file
        pieces = chain[Array | bytes]([_tag(_MATRIX, len(head) + size + len(padding)) + head], samples, [padding])
        if not self._compress:
            file.writelines(in_parallel(content_of, pieces))
            return
        start = file.tell()
        file.write(_tag(_COMPRESSED, 0))
        file.writelines(deflated(pieces, content_of))
        end = file.tell()
        file.seek(start)
        file.write(_tag(_COMPRESSED, end - start - 8))
        file.seek(end)


def require_fits(shape: tuple[int, ...], dtype: DTypeLike) -> None:
    if math.prod(shape) * _stored_type(dtype).itemsize > _MAX_VARIABLE_BYTES:
        raise InputError("A MAT variable holds at most 2 GB. Export as HDF5, which MATLAB also reads.")


def _stored_type(dtype: DTypeLike) -> np.dtype[np.generic]:
    """MATLAB has no half floats."""
    return np.dtype(np.float64 if np.dtype(dtype) == np.float16 else dtype)


def _tag(element_type: int, size: int) -> bytes:
    return struct.pack("<2I", element_type, size)


def _element(element_type: int, content: bytes) -> bytes:
    return _tag(element_type, len(content)) + content + bytes(-len(content) % 8)
