"""Mosaics in PNG files."""

import re
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.PngImagePlugin import PngImageFile

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.storage.decoding import Stack, StoredMosaic, require_within_limit

PLANE_KEY = "polarlab-plane"
"""The text chunk that names the plane of an export. A file that has it is no mosaic unless it says `raw`."""

_SHIFTED_RAW = re.compile(rb"tEXtComment\0raw = code \* \S+ \+ -[\d.]*[1-9]")


def open_png(path: Path, preset: ImportPreset | None = None) -> Stack:
    with path.open("rb") as file, PngImageFile(file) as header:
        return Stack(1, lambda _: StoredMosaic(_read_png(path)), size=header.size)


def _read_png(path: Path) -> Array:
    """(H, W, 1 or 3). The width and height are checked before anything is decoded."""
    # Pillow checks the header and every chunk, but would cut 16-bit RGB to 8 bits, so libpng decodes.
    with path.open("rb") as file, PngImageFile(file) as header:
        require_within_limit(*header.size)
        if header.n_frames > 1:
            raise InputError(f"It is an animation of {header.n_frames} frames. Save each frame as its own file.")
        header.verify()
    content = path.read_bytes()
    _require_mosaic(content)
    planes = np.atleast_3d(imagecodecs.png_decode(content))
    # PNG never multiplies samples by their alpha, so alpha can be dropped.
    return planes[..., : 3 if planes.shape[2] >= 3 else 1]


def _require_mosaic(content: bytes) -> None:
    """Editors may move an export's text behind the samples, where Pillow's header does not show it."""
    key = f"tEXt{PLANE_KEY}\0".encode()
    if (start := content.find(key)) < 0:
        return
    end = start + 4 + int.from_bytes(content[start - 4 : start])
    if (plane := content[start + len(key) : end].decode("latin-1")) != "raw":
        raise InputError(f"It is the plane {plane!r:.20} of an export, not a mosaic. Open its .png16.json file.")
    if _SHIFTED_RAW.search(content):
        raise InputError("It is an export whose codes are shifted to hold negative samples. Open its .png16.json file.")
