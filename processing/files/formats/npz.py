"""Products as a NumPy archive that loads without pickle."""

import math
from contextlib import ExitStack
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np
from isal import isal_zlib
from numpy.lib import format as npy

from polarlab.processing.core.arrays import Array
from polarlab.processing.files.formats.deflating import deflated
from polarlab.processing.files.formats.strips import Spool, SummedStrips, bands, bytes_of
from polarlab.processing.files.formats.zips import ZipWriter, read_member
from polarlab.processing.files.stores.npy import read_header
from polarlab.processing.images.export_frame import MAX_DESCRIPTION_BYTES, ExportFrame, require_match
from polarlab.processing.images.provenance import Provenance
from polarlab.processing.storage.writing import send_to_disk

_MAX_HEADER_BYTES = 2**14


def write(path: Path, frame: ExportFrame) -> None:
    with path.open("wb") as file:
        archive = ZipWriter(file)
        provenance = _deflate(archive, frame, path.parent) if frame.compression else _store(archive, frame, file)
        np.save(text := BytesIO(), np.array(provenance.to_json()))
        archive.add("provenance.npy", text.getvalue())
        archive.finish()


def _store(archive: ZipWriter, frame: ExportFrame, file: BinaryIO) -> Provenance:
    """Every member's place is known beforehand, so each strip goes straight to it."""
    described, members, positions = frame.provenance, {}, {}
    for name in described.arrays:
        header = _header(described, name)
        members[name] = archive.reserve(f"{name}.npy", len(header) + _size_bytes(described, name))
        positions[name] = file.seek(members[name].start) + file.write(header)
    for _, arrays in (summed := SummedStrips(frame)):
        for name, values in arrays.items():
            positions[name] = file.seek(positions[name]) + file.write(bytes_of(values))
        send_to_disk(file)
    provenance = summed.provenance
    for name, member in members.items():
        archive.settle(member, _member_crc32(provenance, name))
    return provenance


def _deflate(archive: ZipWriter, frame: ExportFrame, folder: Path) -> Provenance:
    with Spool(frame, folder, by_array=True) as spool:
        provenance = spool.provenance
        for name in provenance.arrays:
            header = np.frombuffer(_header(provenance, name), np.uint8)
            blocks = deflated(
                chain([header], chain.from_iterable(map(bands, spool.strips_of(name)))), bytes_of, bare=True
            )
            size = len(header) + _size_bytes(provenance, name)
            archive.add_deflated(f"{name}.npy", blocks, size, _member_crc32(provenance, name))
    return provenance


def _header(provenance: Provenance, name: str) -> bytes:
    descr = np.dtype(provenance.type_of(name)).newbyteorder("<").str
    fields = {"descr": descr, "fortran_order": False, "shape": provenance.shape_of(name)}
    npy.write_array_header_1_0(header := BytesIO(), fields)
    return header.getvalue()


def _size_bytes(provenance: Provenance, name: str) -> int:
    return math.prod(provenance.shape_of(name)) * np.dtype(provenance.type_of(name)).itemsize


def _member_crc32(provenance: Provenance, name: str) -> int:
    assert provenance.checksums is not None
    header_crc32 = isal_zlib.crc32(_header(provenance, name))
    return isal_zlib.crc32_combine(header_crc32, provenance.checksums[name], _size_bytes(provenance, name))


class NpzReader:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._archive = resources.enter_context(ZipFile(path))

    def description(self, index: int) -> str | None:
        if "provenance.npy" not in self._archive.namelist():
            return None
        shape, _, dtype = self._header("provenance")
        is_text = shape == () and dtype.kind == "U" and dtype.itemsize <= MAX_DESCRIPTION_BYTES
        return str(self._load("provenance")) if is_text else None

    def array(self, name: str, index: int, provenance: Provenance) -> Array:
        shape, _, dtype = self._header(name)
        require_match((shape, dtype.name), (provenance.shape_of(name), provenance.type_of(name)))
        return np.require(self._load(name), dtype.name, ["C", "A"])

    def _header(self, name: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
        with self._archive.open(f"{name}.npy") as member:
            return read_header(member)

    def _load(self, name: str) -> Array:
        shape, is_fortran, dtype = self._header(name)
        size_bytes = math.prod(shape) * dtype.itemsize
        content = read_member(self._archive, f"{name}.npy", size_bytes + _MAX_HEADER_BYTES)
        read_header(start := BytesIO(content[:_MAX_HEADER_BYTES].tobytes()))
        return content[start.tell() :].view(dtype).reshape(shape, order="F" if is_fortran else "C")
