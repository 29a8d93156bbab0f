"""Binning: light is averaged over blocks of pixels, and DoLP and AoP follow from the means."""

from dataclasses import replace
from typing import Any

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.images.image import PolarImage, StatedStokes
from polarlab.processing.storage.metadata import FrameMetadata


def whole_blocks(region: Region, factor: int) -> Region:
    """The blocks inside a region, in binned pixels. They count from the frame's corner, so parts fit the whole."""
    left, top = -(-region.x // factor), -(-region.y // factor)
    right, bottom = (region.x + region.width) // factor, (region.y + region.height) // factor
    if right <= left or bottom <= top:
        raise InputError(f"No block of {factor}×{factor} fits in {region.width}×{region.height} pixels. Bin by less.")
    return Region(left, top, right - left, bottom - top)


def pixels_of(blocks: Region, factor: int) -> Region:
    return Region(*(value * factor for value in blocks))


def binned(image: PolarImage, factor: int) -> PolarImage:
    """A block has every mark of its pixels. `settings["binning"]` is its side in sensor pixels."""
    if factor == 1:
        return image
    blocks = whole_blocks(image.region, factor)
    covered = pixels_of(blocks, factor).relative_to(image.region).slices

    def mean(values: Array) -> Array:
        sums = _over_blocks(np.add, values[covered], factor)
        sums /= factor**2
        return sums

    earlier = image.settings.get("binning")
    known: dict[str, Any] = {
        "method": image.method,
        "settings": {**image.settings, "binning": factor * (earlier if isinstance(earlier, int) else 1)},
        "validity": _over_blocks(np.bitwise_or, image.validity[covered], factor),
        "simulated": image.simulated,
    }
    if isinstance(image.polarization, StatedStokes):
        s0, s1, s2, *s3 = (mean(each) for each in (image.s0, *image.polarization) if each is not None)
        result = PolarImage.from_stokes(s0, s1, s2, *s3, **known)
    else:
        result = PolarImage.from_channels(mean(image.channels), **known)
    metadata = image.frame_metadata
    if image.frame is not None:
        calibration = image.frame.calibration or (metadata.calibration if metadata else None)
        metadata = FrameMetadata.of(image.frame).model_copy(update={"calibration": calibration})
    return replace(result, region=blocks, frame_metadata=metadata)


def _over_blocks(combine: np.ufunc, values: Array, factor: int) -> Array:
    rows = combine.reduce(values.reshape(-1, factor, *values.shape[1:]), axis=1)
    # NumPy reduces along an inner axis far more slowly than it combines slices.
    blocks: Array = rows[:, ::factor].copy()
    for column in range(1, factor):
        combine(blocks, rows[:, column::factor], out=blocks)
    return blocks
