"""Mosaics in PNG files."""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL.PngImagePlugin import PngImageFile

from polarlab.processing.errors import InputError
from polarlab.processing.files.stored import Stack, StoredMosaic, require_within_limit

SIGNATURES = (b"\x89PNG",)


def open_png(path: Path) -> Stack:
    return Stack(1, lambda _: _read(path))


def _read(path: Path) -> StoredMosaic:
    # Pillow checks the header and every chunk, but would cut 16-bit RGB to 8 bits, so libpng decodes.
    with path.open("rb") as file, PngImageFile(file) as header:
        require_within_limit(*header.size)
        if header.n_frames > 1:
            raise InputError(f"It is an animation of {header.n_frames} frames. Save each frame as its own file.")
        if (plane := header.info.get("polarlab-plane", "raw")) != "raw":
            raise InputError(f"It is the plane {plane!r:.20} of an export, not a mosaic. Open its .png16.json file.")
        header.verify()
    planes = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    # PNG never multiplies samples by their alpha, so alpha can be dropped.
    return StoredMosaic(planes[..., : 3 if planes.shape[2] >= 3 else 1])
