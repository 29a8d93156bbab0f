"""Mosaics in PGM files, and in PPM files that repeat them three times."""

import re
from pathlib import Path

import numpy as np

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.storage.decoding import DAMAGED, Stack, StoredMosaic, read_bytes, require_within_limit

_HEADER = re.compile(rb"P([256])" + rb"(?:\s|#[^\r\n]*+)++(\d{1,9}+)" * 3 + rb"\s")
_MAX_HEADER_BYTES = 2**16


def open_pgm(path: Path, preset: ImportPreset | None = None) -> Stack:
    # Pillow would stretch the samples to the range of their type, and round them.
    header = _HEADER.match(read_bytes(path, 0, _MAX_HEADER_BYTES))
    if header is None:
        raise InputError(DAMAGED)
    kind, width, height, maxval = map(int, header.groups())
    require_within_limit(width, height)
    if not 0 < maxval < 2**16:
        raise InputError(DAMAGED)
    sample_type, shape = np.dtype("u1" if maxval < 256 else ">u2"), (height, width, 3 if kind == 6 else 1)
    image_bytes = header.end() + height * width * shape[2] * sample_type.itemsize
    count, rest = (1, 0) if kind == 2 else divmod(path.stat().st_size, image_bytes)
    # A header that ends in CR LF would shift every sample, so spare bytes must be a closing line end alone.
    is_shifted = rest and header[0].endswith(b"\r")
    if not count or rest > 2 or is_shifted or read_bytes(path, count * image_bytes, rest).strip():
        raise InputError(DAMAGED)

    def read(index: int) -> StoredMosaic:
        data = path.read_bytes() if kind == 2 else read_bytes(path, index * image_bytes, image_bytes)
        # Text that ends in a digit may have been cut inside its last number.
        if not data.startswith(header[0]) or (kind == 2 and not data[-1:].isspace()):
            raise InputError(DAMAGED)
        if kind == 2:
            samples = np.fromstring(data[header.end() :], np.int64, sep=" ")
        else:
            samples = np.frombuffer(data, sample_type, offset=header.end())
        if samples.min() < 0 or samples.max() > maxval:
            raise InputError(f"Its samples lie outside 0 to {maxval}, which its header states. Save it again.")
        return StoredMosaic(samples.reshape(shape).astype(sample_type.newbyteorder("=")), white_level=float(maxval))

    return Stack(count, read)
