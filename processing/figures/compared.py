"""One frame by two methods, for a figure of both and of their difference."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.images.formats import output_for
from polarlab.processing.images.image import PolarImage


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ComparedImage(PolarImage):
    """Its numbers are the first image's. Its pictures show `second` too, and the first minus the second."""

    second: PolarImage

    def cropped(self, region: Region) -> "ComparedImage":
        return compare(super().cropped(region), self.second.cropped(region))

    def save(self, path: Path | str, **options: Any) -> None:
        if (format := output_for(Path(path))) and not format.is_picture:
            raise InputError(f"{path}: A comparison is a picture. End its name in .png, or save each image by itself.")
        super().save(path, **options)


def compare(first: PolarImage, second: PolarImage) -> ComparedImage:
    """Two results for the same pixels. `save` gives a figure of both, and of the first minus the second."""
    if not (isinstance(first, PolarImage) and isinstance(second, PolarImage)):
        raise InputError("Only two images can be compared. Demosaic the frame by each method first.")
    if first.s0.shape != second.s0.shape:
        raise InputError(f"{first!r} and {second!r} differ in size or colours. Compare the same part of one frame.")
    if first.frame is not None and second.frame is not None:
        if first.region != second.region:
            raise InputError("The two images cover different regions. Demosaic the same region by each method.")
        samples = [each.frame.uncorrected().pixels[first.region.slices] for each in (first, second) if each.frame]
        if not np.array_equal(samples[0], samples[1], equal_nan=True):
            raise InputError("The two images come from different frames. Demosaic one frame by each method.")
    return ComparedImage(**{field.name: getattr(first, field.name) for field in fields(PolarImage)}, second=second)
