"""Mosaics in PNG files."""

import re
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL.ExifTags import Base
from PIL.Image import Exif
from PIL.PngImagePlugin import PngImageFile

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.formats.png16 import PLANE_KEY
from polarlab.processing.files.raw.pictures import gamma_of_profile, without_named_alpha
from polarlab.processing.storage.decoding import Gamma, Stack, StoredMosaic, require_within_limit

_SIGNATURE_BYTES = 8
_SHIFTED_RAW = re.compile(rb"tEXtComment\0raw = code \* \S+ \+ -[\d.]*[1-9]")


def open_png(path: Path, preset: ImportPreset | None = None) -> Stack:
    angle_count = len(preset.angles or ()) if preset else 0
    with path.open("rb") as file, PngImageFile(file) as header:
        return Stack(1, lambda _: _read_png(path, angle_count), size=header.size)


def _read_png(path: Path, angle_count: int) -> StoredMosaic:
    """The width and height are checked before anything is decoded."""
    # Pillow checks the header and every chunk, but would cut 16-bit RGB to 8 bits, so libpng decodes.
    with path.open("rb") as file, PngImageFile(file) as header:
        require_within_limit(*header.size)
        if header.n_frames > 1:
            raise InputError(f"It is an animation of {header.n_frames} frames. Save each frame as its own file.")
        gamma, has_four_channels = _gamma(header.info), header.mode == "RGBA"
        header.verify()
    content = path.read_bytes()
    _require_mosaic(content)
    planes = np.atleast_3d(imagecodecs.png_decode(content))
    # PNG never multiplies samples by their alpha, so alpha can be dropped.
    if not (has_four_channels and angle_count == 4):
        planes = without_named_alpha(planes)
    return StoredMosaic(planes, orientation=_orientation(content), gamma=gamma)


def _gamma(said: Mapping[Any, Any]) -> Gamma | None:
    """In PNG's order of precedence."""
    if said.get("icc_profile"):
        return gamma_of_profile(said["icc_profile"])
    return "srgb" if "srgb" in said else said.get("gamma") or None


def _orientation(content: bytes) -> int:
    """Exif may follow the samples, where Pillow's header does not show it."""
    at = _SIGNATURE_BYTES
    while at + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, at)
        if kind == b"eXIf":
            exif = Exif()
            exif.load(content[at + 8 : at + 8 + length])
            value = exif.get(Base.Orientation, 1)
            return int(value) if value in range(1, 9) else 1
        at += 12 + length
    return 1


def _require_mosaic(content: bytes) -> None:
    """Editors may move an export's text behind the samples, where Pillow's header does not show it."""
    if b'{"format": "polarlab-picture"' in content:
        raise InputError("It is a picture to look at, and no longer holds the numbers. Open the frame that it shows.")
    key = f"tEXt{PLANE_KEY}\0".encode()
    if (start := content.find(key)) < 0:
        return
    end = start + 4 + int.from_bytes(content[start - 4 : start])
    if (plane := content[start + len(key) : end].decode("latin-1")) != "raw":
        raise InputError(f"It is the plane {plane!r:.20} of an export, not a mosaic. Open its .png16.json file.")
    if _SHIFTED_RAW.search(content):
        raise InputError("It is an export whose codes are shifted to hold negative samples. Open its .png16.json file.")
