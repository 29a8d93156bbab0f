"""What a view needs of a raw frame and of a whole image alike. An image is never demosaiced."""

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import SONY_LAYOUTS, Layout, with_s3
from polarlab.processing.core.region import Region
from polarlab.processing.images.focus import FOCUS_SIDE, focus_measure
from polarlab.processing.images.histogram import BINS, Histogram, raw_histogram
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.preview import Planes, demosaiced_planes, quick_planes
from polarlab.processing.images.validity import Invalid

_Item = RawFrame | PolarImage

STORED = "stored"
"""Stands for an image's own channels wherever a method is named."""

_SAMPLED_SIDE = 128


def layout_of(item: _Item) -> Layout:
    """What says which products there are. An image has those of a sensor with its colours, and those of its S3."""
    if isinstance(item, RawFrame):
        return item.layout
    layout = SONY_LAYOUTS[item.colours]
    return layout if item.s3 is None else with_s3(layout)


def polarized_mosaic(item: _Item | None) -> RawFrame | None:
    """The item, if it is one that can be calibrated and demosaiced."""
    return item if isinstance(item, RawFrame) and item.layout.is_polarized else None


def binning_of(item: _Item | None) -> int:
    binning = item.settings.get("binning") if isinstance(item, PolarImage) else 1
    return max(binning, 1) if isinstance(binning, int) else 1


def frame_id_of(item: _Item) -> int:
    return item.frame_id if isinstance(item, RawFrame) else 0


def preview_planes(item: _Item, region: Region, width: int, height: int) -> Planes:
    """A region at the given size, without demosaicing."""
    if isinstance(item, RawFrame):
        return quick_planes(item, region, width, height)
    return demosaiced_planes(item.channels, item.validity, region, width, height, item.s3)


def histogram_of(item: _Item) -> Histogram:
    if isinstance(item, RawFrame):
        return raw_histogram(item)
    bins = np.clip(_sampled(item) * BINS, 0, BINS - 1).astype(np.intp)
    counts = np.array([np.bincount(column, minlength=BINS) for column in bins.T])
    clipped = np.count_nonzero(item.validity & np.uint8(Invalid.CLIPPED)) / item.validity.size
    return Histogram(counts, float(clipped), 0.0, 1.0, 0)


def focus_of(item: _Item, region: Region | None) -> float | None:
    """An image's brightness is measured in the blocks that its sensor would have."""
    if isinstance(item, RawFrame):
        return focus_measure(item, region)
    channels = item.channels[(region or item.bounds).intersection(item.bounds).slices]
    top, left = (max(size - FOCUS_SIDE, 0) // 2 for size in channels.shape[:2])
    brightness = channels[top : top + FOCUS_SIDE, left : left + FOCUS_SIDE].mean(axis=(2, 3))
    return focus_measure(RawFrame(brightness, layout_of(item), 1.0))


def _sampled(image: PolarImage) -> Array:
    """(n, C), evenly spread."""
    step = max(min(image.channels.shape[:2]) // _SAMPLED_SIDE, 1)
    return np.nan_to_num(image.channels[::step, ::step]).reshape(-1, image.channels.shape[3])
