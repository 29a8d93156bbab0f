"""Arrays in MATLAB files of any version, with those inside structs and cells.

Version 5 is walked here: SciPy can crash the process on a damaged type code, and cannot read one frame of many.
"""

import math
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import scipy

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.stores.hdf5 import hdf5_arrays
from polarlab.processing.files.stores.npy import read_mapped
from polarlab.processing.files.stores.stored_array import StoredArray, require_listable, require_unpackable
from polarlab.processing.storage.decoding import DAMAGED, read_bytes

_HEADER_BYTES = 128
_HDF5_SIGNATURE, _HDF5_START = b"\x89HDF", 512
_MATRIX, _COMPRESSED, _UTF8 = 14, 15, 16
_CELL, _STRUCT, _CHAR = 1, 2, 4
_COMPLEX_FLAG, _LOGICAL_FLAG = 0x800, 0x200
_STORED_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_TEXT_TYPES = {_UTF8: "u1", 17: "u2", 18: "u4"}
_CLASSES = {4: "u4", 6: "f8", 7: "f4", 8: "i1", 9: "u1", 10: "i2", 11: "u2", 12: "i4", 13: "u4", 14: "i8", 15: "u8"}
_BLOCK_BYTES = 2**20
_MAX_HEAD_BYTES = 2**20
_MAX_DEPTH = 16


class _Variable(NamedTuple):
    """Where one lies in the file, from its tag on or, if it is compressed, after that."""

    start: int
    end: int
    is_compressed: bool


class _Matrix(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    stored: np.dtype[Any]
    """MATLAB packs whole numbers into the smallest type that holds them."""
    offset: int
    is_text: bool


def mat_arrays(path: Path, resources: ExitStack) -> dict[str, StoredArray]:
    """A field is named `run/frames`, and a cell `frames/1`. A file that was cut short gives an error."""
    header = read_bytes(path, 0, _HDF5_START + len(_HDF5_SIGNATURE))
    if _HDF5_SIGNATURE in (header[: len(_HDF5_SIGNATURE)], header[_HDF5_START:]):
        return hdf5_arrays(path, resources)
    if 0 in header[:4]:
        return _version_4(path)
    if (order := {b"\0\1IM": "<", b"\1\0MI": ">"}.get(header[_HEADER_BYTES - 4 : _HEADER_BYTES])) is None:
        raise InputError("It is damaged, or no binary MAT file. Save it in MATLAB or Octave with the option -v7.")
    content = lru_cache(1)(partial(_unpacked, path))
    resources.callback(content.cache_clear)
    arrays: dict[str, StoredArray] = {}
    with path.open("rb") as file:
        walk = _Walk(file, order)
        for variable in _variables(file, order, path.stat().st_size):
            # One without a name holds MATLAB's own objects.
            for matrix in (each for each in walk.matrices(variable) if each.name):
                read = partial(_read, path, variable, matrix, content)
                arrays[matrix.name] = StoredArray(matrix.shape, matrix.dtype, read, True, matrix.is_text)
    return arrays


def _variables(file: BinaryIO, order: str, size: int) -> Iterator[_Variable]:
    start = _HEADER_BYTES
    while start < size:
        file.seek(start)
        kind, length = struct.unpack(f"{order}II", file.read(8))
        if kind not in (_MATRIX, _COMPRESSED) or (end := start + 8 + length) > size:
            raise InputError(DAMAGED)
        yield _Variable(start + 8, end, True) if kind == _COMPRESSED else _Variable(start, end, False)
        start = end


class _Walk:
    """Goes forward through each variable, and unpacks no more than the heads of its matrices need."""

    def __init__(self, file: BinaryIO, order: str) -> None:
        self._file, self._order, self._count = file, order, 0

    def matrices(self, variable: _Variable) -> Iterator[_Matrix]:
        self._variable, self._position = variable, 0
        self._blocks, self._block, self._block_start = _inflated(self._file, variable), b"", 0
        return self._matrix("", 0)

    def _matrix(self, name: str, depth: int) -> Iterator[_Matrix]:
        self._count += 1
        require_listable(self._count)
        kind, length = struct.unpack(f"{self._order}II", self._take(8))
        end = self._position + length
        if kind != _MATRIX:
            raise InputError(DAMAGED)
        (flags,) = struct.unpack_from(f"{self._order}I", self._element()) if length else (0,)
        if (matlab_class := flags & 0xFF) in (*_CLASSES, _CELL, _STRUCT) and depth < _MAX_DEPTH:
            shape = tuple(np.frombuffer(self._element(), f"{self._order}u4", -1).tolist()[:64])
            own_name = self._element().decode("latin-1")
            name = name if depth else own_name
            if matlab_class in _CLASSES:
                yield self._numbers(name, flags, shape, end)
            elif name:
                for part in self._parts(matlab_class, math.prod(shape)):
                    yield from self._matrix(f"{name}/{part}", depth + 1)
        if self._position > end + -length % 8:
            raise InputError(DAMAGED)
        self._position = end + -length % 8

    def _parts(self, matlab_class: int, count: int) -> Iterator[str]:
        require_listable(count)
        if matlab_class == _CELL:
            return map(str, range(1, count + 1))
        (width,), names = struct.unpack(f"{self._order}I", self._element()), self._element()
        fields = [names[at : at + width].split(b"\0")[0].decode("latin-1") for at in range(0, len(names), width or 1)]
        return (
            f"{index + 1}/{each}" if count > 1 else each for index in range(count * bool(fields)) for each in fields
        )

    def _numbers(self, name: str, flags: int, shape: tuple[int, ...], end: int) -> _Matrix:
        kind, length, _ = self._tag()
        is_text = flags & 0xFF == _CHAR
        stored = np.dtype(self._order + (_STORED_TYPES | _TEXT_TYPES)[kind])
        dtype = "?" if flags & _LOGICAL_FLAG else "c16" if flags & _COMPLEX_FLAG else _CLASSES[flags & 0xFF]
        if is_text:  # UTF-8 is given byte by byte.
            shape = (1, length // stored.itemsize)
        if length != math.prod(shape) * stored.itemsize or self._position + length > end:
            raise InputError(DAMAGED)
        return _Matrix(name, shape, np.dtype(dtype), stored, self._position, is_text)

    def _tag(self) -> tuple[int, int, int]:
        """An element's type, its length and its padding."""
        (kind,) = struct.unpack(f"{self._order}I", self._take(4))
        if length := kind >> 16:  # Up to four bytes are packed into the tag itself.
            return kind & 0xFFFF, length, -length % 4
        (length,) = struct.unpack(f"{self._order}I", self._take(4))
        return kind, length, -length % 8

    def _element(self) -> bytes:
        _, length, padding = self._tag()
        if length > _MAX_HEAD_BYTES:
            raise InputError(DAMAGED)
        content = self._take(length)
        self._position += padding
        return content

    def _take(self, count: int) -> bytes:
        start, self._position = self._position, self._position + count
        if not self._variable.is_compressed:
            if self._file.seek(self._variable.start + start) + count > self._variable.end:
                raise InputError(DAMAGED)
            return self._file.read(count)
        require_unpackable(start)
        while self._block_start + len(self._block) < self._position:
            passed = min(start - self._block_start, len(self._block))
            if (more := next(self._blocks, None)) is None:
                raise InputError(DAMAGED)
            self._block, self._block_start = self._block[passed:] + more, self._block_start + passed
        return self._block[start - self._block_start : self._position - self._block_start]


def _inflated(file: BinaryIO, variable: _Variable) -> Iterator[bytes]:
    """Block by block. Its checksum is tested at the end."""
    inflater, position = zlib.decompressobj(), variable.start
    while not inflater.eof:
        if not (packed := inflater.unconsumed_tail):
            file.seek(position)
            packed = file.read(min(_BLOCK_BYTES >> 4, variable.end - position))
            position += len(packed)
        if not ((block := inflater.decompress(packed, _BLOCK_BYTES)) or packed):
            raise InputError(DAMAGED)
        yield block


def _unpacked(path: Path, variable: _Variable) -> bytearray:
    content = bytearray()
    with path.open("rb") as file:
        for block in _inflated(file, variable):
            content += block
            require_unpackable(len(content))
    return content


def _read(
    path: Path, variable: _Variable, matrix: _Matrix, content: Callable[[_Variable], bytearray], key: tuple[slice, ...]
) -> Array:
    if matrix.dtype.kind == "c":
        raise InputError(f"Its {matrix.name} is not a full array of real numbers. Save it as one.")
    if not (count := math.prod(matrix.shape)):
        return np.empty(matrix.shape, matrix.dtype)
    if not variable.is_compressed:
        samples = read_mapped(path, variable.start + matrix.offset, matrix.stored, matrix.shape, "F", key)
        return samples.astype(matrix.dtype, copy=False)
    require_unpackable(count * matrix.stored.itemsize)
    whole = np.frombuffer(content(variable), matrix.stored, count, matrix.offset).reshape(matrix.shape, order="F")
    return whole[key].astype(matrix.dtype)


def _version_4(path: Path) -> dict[str, StoredArray]:
    """SciPy reads it in plain Python. It has no compression, and calls every number a double."""
    size = path.stat().st_size

    def read(name: str, shape: tuple[int, ...], key: tuple[slice, ...]) -> Array:
        if math.prod(shape) > size:
            raise InputError(DAMAGED)
        with path.open("rb") as file:
            samples: Array = scipy.io.loadmat(file, variable_names=[name], mat_dtype=True)[name][key]
        return samples

    with path.open("rb") as file:
        found = [(name, shape) for name, shape, kind in scipy.io.whosmat(file) if kind == "double"]
    return {name: StoredArray(shape, np.dtype("f8"), partial(read, name, shape), True) for name, shape in found}
