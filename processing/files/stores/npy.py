"""Arrays in NumPy's NPY files and NPZ archives."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, Literal
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy_format

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.stores.stored_array import StoredArray, require_listable, require_unpackable
from polarlab.processing.storage.decoding import DAMAGED, read_bytes

_BLOCK_BYTES = 2**22
_MAX_RECORD_BYTES = 2**22
_OWN_RECORD = re.compile(r'(\{\s*"format":\s*")?polarlab-[a-z-]+("|$)')
"""It marks calibrations, models and designs, whose arrays may be as large as a frame."""


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether columns come first, and the type."""
    is_first_version = npy_format.read_magic(file) == (1, 0)
    return (npy_format.read_array_header_1_0 if is_first_version else npy_format.read_array_header_2_0)(file)


def npy_array(path: Path) -> tuple[StoredArray, bool]:
    """Also whether the file is as long as its header says."""
    with path.open("rb") as file:
        shape, is_fortran, dtype = read_header(file)
        start = file.tell()
    read = partial(read_mapped, path, start, dtype, shape, "F" if is_fortran else "C")
    return StoredArray(shape, dtype, read), path.stat().st_size == start + math.prod(shape) * dtype.itemsize


def read_mapped(
    path: Path,
    start: int,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    order: Literal["C", "F"],
    key: tuple[slice, ...],
) -> Array:
    """Mapped anew each time, so that the frames read so far do not stay in memory."""
    if start + math.prod(shape) * dtype.itemsize > path.stat().st_size:
        raise InputError(DAMAGED)
    return np.array(np.memmap(path, dtype, "r", start, shape, order)[key])


def npz_arrays(path: Path, resources: ExitStack) -> dict[str, StoredArray]:
    archive = resources.enter_context(ZipFile(path))
    members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
    require_listable(len(members))
    if any(each.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for each in archive.infolist()):
        raise InputError("Its compression is not NumPy's. Save it with numpy.savez or numpy.savez_compressed.")
    content = lru_cache(1)(partial(_unpacked, archive))
    resources.callback(content.cache_clear)
    arrays = {each.filename.removesuffix(".npy"): _member(path, archive, each, content) for each in members}
    if any(_OWN_RECORD.match(text) for text in _texts(archive, arrays)):
        raise InputError("It is one of Polarlab's own files, but holds no frames. Open a raw frame or an export.")
    return arrays


def _member(path: Path, archive: ZipFile, member: ZipInfo, content: Callable[[ZipInfo], bytearray]) -> StoredArray:
    with archive.open(member) as file:
        shape, is_fortran, dtype = read_header(file)
        start = file.tell()
    if not dtype.hasobject and member.file_size != start + math.prod(shape) * dtype.itemsize:
        raise InputError(DAMAGED)
    order: Literal["C", "F"] = "F" if is_fortran else "C"

    @lru_cache(1)
    def place() -> int:
        """Of a plain member's samples in the archive, once the whole has passed its checksum."""
        with archive.open(member) as file:
            while file.read(_BLOCK_BYTES):
                pass
        lengths = read_bytes(path, member.header_offset + 26, 4)  # Of the name and the extras in a ZIP's local header.
        return member.header_offset + 30 + sum(np.frombuffer(lengths, "<u2").tolist()) + start

    def read(key: tuple[slice, ...]) -> Array:
        if member.compress_type == ZIP_STORED:
            return read_mapped(path, place(), dtype, shape, order, key)
        return np.array(np.frombuffer(content(member), dtype, offset=start).reshape(shape, order=order)[key])

    return StoredArray(shape, dtype, read)


def _unpacked(archive: ZipFile, member: ZipInfo) -> bytearray:
    require_unpackable(member.file_size)
    content = bytearray()
    with archive.open(member) as file:
        while block := file.read(_BLOCK_BYTES):
            content += block
    return content


def _texts(archive: ZipFile, arrays: Mapping[str, StoredArray]) -> Iterator[str]:
    for each in arrays.values():
        if each.shape == () and each.dtype.kind == "U" and each.dtype.itemsize <= _MAX_RECORD_BYTES:
            yield str(each.whole())
    for name in (name for name in archive.namelist() if name.endswith(".json")):
        with archive.open(name) as file:
            yield file.read(_MAX_RECORD_BYTES).decode("latin-1")
