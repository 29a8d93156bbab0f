"""What a format's decoder hands to the reader, and the checks that all decoders share."""

from dataclasses import dataclass

import numpy as np

from polarlab.processing.arrays import Array
from polarlab.processing.errors import InputError
from polarlab.processing.frames import MAX_PIXELS

DAMAGED = "The file is cut short or damaged. Copy or save it again."
LOSSY = "JPEG and other lossy compression mix neighbouring angles. Save the raw frame as PNG or lossless TIFF."


@dataclass(frozen=True, eq=False)
class StoredMosaic:
    pixels: Array
    bits: int | None = None
    """The depth, where the file states one that is less than its type holds."""
    description: str = ""


def require_within_limit(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"The image is {width}×{height}, above the limit of {MAX_PIXELS // 10**6} megapixels. Crop it first."
        )


def single_plane(planes: Array) -> Array:
    """The one plane that (H, W, N) equal planes repeat."""
    first = planes[..., 0]
    if not all(np.array_equal(first, planes[..., index]) for index in range(1, planes.shape[2])):
        raise InputError(
            "Its channels differ, so it is already demosaiced or coloured and holds no raw mosaic. "
            "Save the camera's raw frame instead."
        )
    return np.ascontiguousarray(first)
