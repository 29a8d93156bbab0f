"""Mosaics in BMP files."""

import struct
from pathlib import Path

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.storage.decoding import LOSSY, Stack, StoredMosaic, read_bytes, require_within_limit

_OS2_HEADER_BYTES = 12
_JPEG = 4


def open_bmp(path: Path, preset: ImportPreset | None = None) -> Stack:
    header_bytes, os2_bits, bits, compression = struct.unpack("<14xI6xH2xHI", read_bytes(path, 0, 34))
    if header_bytes == _OS2_HEADER_BYTES:
        bits = os2_bits
    elif compression == _JPEG:
        raise InputError(LOSSY)
    if bits not in (8, 24, 32):
        raise InputError(f"A BMP of {bits} bits a pixel has lost part of each sample. Save it as 8-bit greyscale.")

    def read(_: int) -> StoredMosaic:
        with path.open("rb") as file, BmpImageFile(file) as image:
            require_within_limit(*image.size)
            return StoredMosaic(np.atleast_3d(np.asarray(image if image.mode == "L" else image.convert("RGB"))))

    return Stack(1, read)
