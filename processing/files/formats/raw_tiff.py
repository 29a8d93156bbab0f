"""Polarlab's own raw frame: a plain greyscale TIFF whose description is JSON metadata."""

import json
import re
import zlib
from pathlib import Path
from typing import Literal

import numpy as np
import tifffile

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.storage.metadata import FrameMetadata, History, MosaicRecord, version_needed
from polarlab.processing.storage.writing import atomic_write

_MARK = re.compile(r'"format"\s*:\s*"polarlab-raw"')


class RawHeader(MosaicRecord):
    format: Literal["polarlab-raw"] = "polarlab-raw"
    version: Literal[1, 2, 3] = 1
    frame: FrameMetadata
    samples_crc32: int
    """Editors keep the description when they crop or flip, after which its layout would be wrong."""

    def describes(self, pixels: Array) -> bool:
        return self.samples_crc32 == _crc32(pixels)


def header_of(frame: RawFrame) -> RawHeader:
    # A dataset's record counts the frames of its planes, so their number alone needs no newer version.
    history = History.of(frame) if frame.dark_subtracted or frame.steadied or frame.merged else None
    return RawHeader(
        version=history.version if history else 1,
        history=history,
        frame=FrameMetadata.of(frame),
        samples_crc32=_crc32(frame.pixels),
    )


def write_raw_tiff(path: Path, frame: RawFrame, *, overwrite: bool = False) -> None:
    frame = frame.uncorrected()
    with atomic_write(path, overwrite=overwrite) as file:
        tifffile.imwrite(
            file,
            frame.pixels,
            photometric="minisblack",
            description=header_of(frame).to_json(),
            software="Polarlab",
            metadata=None,
        )


def parse_header(description: str) -> RawHeader | None:
    """The header in a TIFF's description, or None if another program wrote it."""
    if not _MARK.search(description):
        return None
    try:
        values = json.loads(description)
        is_newer = values["version"] > version_needed(values)
        if not is_newer:
            return RawHeader.model_validate(values)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError("Its Polarlab metadata is damaged. Copy the file again.") from error
    raise InputError(f"It is a snapshot of format version {values['version']}. Update Polarlab to open it.")


def _crc32(pixels: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<")).data)
