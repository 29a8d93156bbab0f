"""ZIP64 archives of large members.

`zipfile` writes one member at a time, so it cannot take strips, and its CRC takes as long as the writing.
"""

import os
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from isal import isal_zlib

from polarlab.processing.core.arrays import Bytes
from polarlab.processing.core.errors import InputError
from polarlab.processing.storage.decoding import DAMAGED

_ZIP64_VERSION = 45
_IN_ZIP64_FIELD = 0xFFFFFFFF
_FIRST_DAY = 0x21  # 1 January 1980, so that equal content gives equal files.
_NAME_LENGTH_OFFSET = 26


@dataclass
class ZipMember:
    name: str
    offset: int
    size: int
    stored_size: int
    crc32: int = 0
    method: int = ZIP_STORED

    @property
    def start(self) -> int:
        """Of its content."""
        return self.offset + len(self.head())

    def head(self) -> bytes:
        return b"PK\x03\x04" + self._fields(16) + self.name.encode() + self._extra(self.size, self.stored_size)

    def entry(self) -> bytes:
        """In the central directory."""
        start = b"PK\x01\x02" + struct.pack("<H", _ZIP64_VERSION) + self._fields(24)
        end = self.name.encode() + self._extra(self.size, self.stored_size, self.offset)
        return start + struct.pack("<3H2I", 0, 0, 0, 0, _IN_ZIP64_FIELD) + end

    def _fields(self, extra_bytes: int) -> bytes:
        kind, sizes = (_ZIP64_VERSION, 0, self.method, 0, _FIRST_DAY), (_IN_ZIP64_FIELD, _IN_ZIP64_FIELD)
        return struct.pack("<5H3I2H", *kind, self.crc32, *sizes, len(self.name), 4 + extra_bytes)

    @staticmethod
    def _extra(*values: int) -> bytes:
        return struct.pack(f"<2H{len(values)}Q", 1, 8 * len(values), *values)


class ZipWriter:
    """Names are ASCII. The archive is whole after `finish`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._end = file, 0
        self.members: list[ZipMember] = []
        """In the order of the central directory."""

    def reserve(self, name: str, size: int) -> ZipMember:
        """Room for a member. The caller writes its content from `start`, and then calls `settle`."""
        self.members.append(member := ZipMember(name, self._end, size, size))
        self._end = member.start + size
        return member

    def settle(self, member: ZipMember, crc32: int) -> None:
        member.crc32 = crc32
        self._file.seek(member.offset)
        self._file.write(member.head())

    def add(self, name: str, content: bytes | memoryview) -> None:
        self.settle(self.reserve(name, len(content)), isal_zlib.crc32(content))
        self._file.write(content)

    def add_deflated(self, name: str, blocks: Iterable[bytes], size: int, crc32: int) -> None:
        member = self.reserve(name, size)
        self._file.seek(member.start)
        self._file.writelines(blocks)
        self._end = self._file.tell()
        member.method, member.stored_size = ZIP_DEFLATED, self._end - member.start
        self.settle(member, crc32)

    def finish(self, comment: bytes = b"") -> None:
        file, start, count = self._file, self._end, len(self.members)
        file.seek(start)
        file.writelines(member.entry() for member in self.members)
        size, versions = file.tell() - start, (_ZIP64_VERSION, _ZIP64_VERSION)
        file.write(struct.pack("<4sQ2H2I4Q", b"PK\x06\x06", 44, *versions, 0, 0, count, count, size, start))
        file.write(struct.pack("<4sIQI", b"PK\x06\x07", 0, start + size, 1))
        counts, places = [min(count, 0xFFFF)] * 2, [min(each, _IN_ZIP64_FIELD) for each in (size, start)]
        file.write(struct.pack("<4s4H2IH", b"PK\x05\x06", 0, 0, *counts, *places, len(comment)) + comment)


def read_member(archive: ZipFile, name: str, max_bytes: int) -> Bytes:
    """Checked against its CRC."""
    member, file = archive.getinfo(name), archive.fp
    if member.file_size > max_bytes or file is None:
        raise InputError(DAMAGED)
    content = np.empty(member.file_size, np.uint8)
    with archive.open(member) as stream:
        if member.compress_type == ZIP_STORED:
            file.seek(member.header_offset + _NAME_LENGTH_OFFSET)
            file.seek(sum(struct.unpack("<2H", file.read(4))), os.SEEK_CUR)
            stream = file
        for start in range(0, len(content), 2**22):
            part = content[start : start + 2**22]
            if stream.readinto(part.data) != len(part):  # type: ignore[attr-defined]
                raise InputError(DAMAGED)
    if isal_zlib.crc32(content.data) != member.CRC:
        raise InputError(DAMAGED)
    return content
