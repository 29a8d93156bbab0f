"""Mosaics in lossless JPEG 2000 files."""

import struct
from pathlib import Path

import imagecodecs
import numpy as np

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.raw.codestream import Codestream
from polarlab.processing.storage.decoding import DAMAGED, Stack, StoredMosaic

_CODESTREAM_START = b"\xff\x4f\xff\x51"
_YCC = b"colr\x01\0\0\0\0\0\x12"


def open_jpeg2000(path: Path, preset: ImportPreset) -> Stack:
    content = _without_boxes(path.read_bytes())
    stream = Codestream(content)

    def read(_: int) -> StoredMosaic:
        stream.require_lossless()
        planes = np.atleast_3d(imagecodecs.jpeg2k_decode(content, planar=False))
        if planes.shape[:2] != stream.size[::-1]:
            raise InputError(DAMAGED)
        pixels = planes if preset.angles else planes[..., : 3 if planes.shape[2] >= 3 else 1]
        return StoredMosaic(pixels, stream.bits if stream.bits < 8 * planes.itemsize else None)

    return Stack(1, read, size=stream.size)


def _without_boxes(content: bytes) -> bytes:
    """A JP2 file is a row of boxes, each with its length and its kind first. One holds the codestream."""
    start = 0
    while not content.startswith(_CODESTREAM_START, start):
        length, kind, long_length = struct.unpack_from(">I4sQ", content, start)
        end = start + (long_length if length == 1 else length)
        if kind == b"jp2c":
            return content[start + (16 if length == 1 else 8) : end if length else None]
        if end < start + 8:
            raise InputError(DAMAGED)
        if kind == b"jp2h" and (b"pclr" in content[start:end] or _YCC in content[start:end]):
            raise InputError("Its colour model cannot hold a raw mosaic. Save the raw frame as greyscale.")
        start = end
    return content[start:]
