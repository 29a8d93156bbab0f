"""Mosaics, and stacks of them, in NumPy's NPY files."""

import math
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.storage.decoding import DAMAGED, Stack, StoredMosaic, require_within_limit, without_alpha


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether columns come first, and the type."""
    is_first_version = npy_format.read_magic(file) == (1, 0)
    return (npy_format.read_array_header_1_0 if is_first_version else npy_format.read_array_header_2_0)(file)


def open_npy(path: Path, preset: ImportPreset | None = None) -> Stack:
    with path.open("rb") as file:
        shape, is_fortran, sample_type = read_header(file)
        start = file.tell()
    if sample_type.hasobject:
        raise InputError("It holds pickled Python objects, which are never loaded. Save an array of numbers.")
    if sample_type.kind not in "uif":
        raise InputError(f"Its samples are {sample_type}, not intensities. Save the camera's raw frame instead.")
    has_channels = len(shape) > 2 and shape[-1] <= 4
    sizes = shape if has_channels else (*shape, 1)
    if len(sizes) == 4 and sizes[2] == 4 and has_channels:
        raise InputError(f"Its shape is {shape}, so it is already demosaiced. Open the raw frame or an export.")
    if len(sizes) not in (3, 4) or min(sizes) < 1:
        raise InputError(f"Its shape is {shape}. Save a mosaic as (height, width) or (frames, height, width).")
    count, height, width, channels = (1, *sizes)[-4:]
    require_within_limit(width, height)
    if path.stat().st_size != start + math.prod(shape) * sample_type.itemsize:
        raise InputError(DAMAGED)

    def read(index: int) -> StoredMosaic:
        # Mapped anew for each frame, so that the frames read so far do not stay in memory.
        stack = np.memmap(path, sample_type, "r", start, (count, height, width, channels), "F" if is_fortran else "C")
        return StoredMosaic(without_alpha(np.array(stack[index], sample_type.newbyteorder("="), order="C")))

    return Stack(count, read)
