"""The frames of one sweep, as a series of samples at each pixel."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from threading import Event
from typing import NamedTuple

import numpy as np

from polarlab.processing.core.arrays import Array, Bytes, Floats
from polarlab.processing.core.compiled import kernel
from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import MONO
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.core.region import Region
from polarlab.processing.demosaic import demosaic
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.validity import DARK_CELL_SUM, Invalid
from polarlab.processing.noise import counts_per_step

Frames = Iterable[RawFrame | PolarImage | Array]
MAX_SWEEP_BYTES = 8e9


class Place(NamedTuple):
    """The samples from this row and column on, a period apart, which share their colour and analysers."""

    row: int
    column: int
    period: int
    colour: int
    analysers_deg: tuple[int, ...]

    @property
    def where(self) -> tuple[slice, slice, int]:
        """Into an (H, W, planes) array. Single samples share one plane, and whole pixels have one for each colour."""
        plane = self.colour if len(self.analysers_deg) > 1 else 0
        return slice(self.row, None, self.period), slice(self.column, None, self.period), plane


@dataclass(eq=False)
class PlateSweep:
    items: list[RawFrame | PolarImage]
    scales: Array
    """What brings each frame to the first one's exposure and gain."""
    _last_rows: tuple[Region, list[PolarImage]] | None = None

    @staticmethod
    def read(frames: Frames, count: int, progress: Progress | None, cancel: Event | None) -> "PlateSweep":
        """A bare array is a plain camera's frame."""
        items: list[RawFrame | PolarImage] = []
        for given in frames:
            raise_if_cancelled(cancel)
            item = given if isinstance(given, RawFrame | PolarImage) else RawFrame.from_array(given, MONO)
            items.append(item)
            if len(items) > count:
                break
            if len(items) == 1:
                _require_room(item, count)
            elif _sensor(item) != _sensor(items[0]):
                raise InputError(
                    f"Frame {len(items)} differs from the first in its size, layout or place on the sensor. "
                    "Take the whole sweep with one camera and region."
                )
            if isinstance(item, RawFrame) and item.pixels.dtype.kind == "f" and not np.isfinite(item.pixels).all():
                raise InputError(f"Frame {len(items)} holds NaN or infinite values. Replace them with numbers first.")
            if progress:
                progress(len(items) / count)
        if len(items) != count:
            found = "more" if len(items) > count else len(items)
            raise InputError(f"There are {count} pairs of angles, but {found} frames. Give one pair for each frame.")
        return PlateSweep(items, np.array([light_ratio(_settings(items[0]), _settings(each)) for each in items]))

    @property
    def mosaic(self) -> RawFrame | None:
        """The first frame, unless the angles came whole."""
        return self.items[0] if isinstance(self.items[0], RawFrame) else None

    @property
    def shape(self) -> tuple[int, int]:
        return self.items[0].height, self.items[0].width

    @property
    def colours(self) -> int:
        first = self.items[0]
        return first.layout.colours if isinstance(first, RawFrame) else first.colours

    @property
    def is_polarized(self) -> bool:
        return self.mosaic is None or self.mosaic.layout.is_polarized

    @property
    def sensor(self) -> tuple[object, ...]:
        return _sensor(self.items[0])

    @property
    def settings(self) -> tuple[float | None, float | None]:
        """The first frame's exposure and gain."""
        return _settings(self.items[0])

    @cached_property
    def dark_s0(self) -> float:
        """Below this, a pixel is too dark. Merged brackets reach further down."""
        return DARK_CELL_SUM / 2 / min(each.exposure_range for each in self.items)

    @property
    def rounding_variance(self) -> float:
        """Without noise, rounding is alike in all pixels of an even field, so that no mean removes it."""
        if (first := self.mosaic) is None or first.pixels.dtype.kind == "f":
            return 0.0
        return (counts_per_step(first.white_level) / (first.white_level - first.black_level)) ** 2 / 12

    def places(self, *, whole: bool = False) -> list[Place]:
        """With `whole`, the four angles of a mosaic are interpolated to every pixel."""
        if whole or self.mosaic is None:
            return [Place(0, 0, 1, colour, ANGLES_DEG) for colour in range(self.colours)]
        layout, period = self.mosaic.layout, self.mosaic.layout.period
        angles = 45 * layout.angle_indices(period, period) if layout.is_polarized else np.zeros((1, 1))
        colours = np.ndenumerate(layout.colour_indices(period, period))
        return [Place(y, x, period, int(colour), (int(angles[y, x]),)) for (y, x), colour in colours]

    def rows_at(self, place: Place) -> int:
        return len(range(place.row, self.shape[0], place.period))

    def series(self, place: Place, rows: slice) -> tuple[Floats, Bytes]:
        """(frames · analysers, h, w) normalized samples in some of a place's rows, and their (h, w) marks."""
        if len(place.analysers_deg) > 1:
            return self._whole_series(place.colour, rows)
        frames = [each for each in self.items if isinstance(each, RawFrame)]
        where = place.where[:2]
        shape = frames[0].pixels[where][rows].shape
        samples, marks = np.empty((len(frames), *shape), np.float32), np.zeros(shape, np.uint8)
        for frame, levels, into in zip(frames, self._levels, samples, strict=True):
            part = frame.pixels[where][rows]
            counts = np.ascontiguousarray(part, np.uint16 if part.dtype == np.uint16 else np.float32)
            _normalize(counts.reshape(-1), levels, into.reshape(-1), marks.reshape(-1))
            if frame.merged and frame.merged.moved is not None:
                marks |= frame.merged.moved[where][rows] * np.uint8(Invalid.MOVED)
        return samples, marks

    @cached_property
    def _levels(self) -> Floats:
        """Each raw frame's black level, the factor that normalizes it, and its clip level."""
        frames = [each for each in self.items if isinstance(each, RawFrame)]
        black, white, clip = np.array([(each.black_level, each.white_level, each.clip_level) for each in frames]).T
        return np.column_stack([black, self.scales / (white - black), clip]).astype(np.float32)

    def _whole_series(self, colour: int, rows: slice) -> tuple[Floats, Bytes]:
        top, bottom, _ = rows.indices(self.shape[0])
        region = Region(0, top, self.shape[1], bottom - top)
        if self._last_rows is None or self._last_rows[0] != region:
            self._last_rows = region, [_whole_part(each, region) for each in self.items]
        parts = self._last_rows[1]
        samples = np.array([np.moveaxis(each.channels[..., colour], 2, 0) for each in parts])
        samples *= self.scales[:, None, None, None].astype(np.float32)
        marks = np.bitwise_or.reduce([each.validity[..., colour] for each in parts])
        return samples.reshape(-1, *marks.shape), marks & np.uint8(Invalid.CLIPPED | Invalid.DEFECTIVE | Invalid.MOVED)


def light_ratio(first: tuple[float | None, float | None], second: tuple[float | None, float | None]) -> float:
    """How much brighter one light reads at the first exposure and gain than at the second, as far as both are known."""
    ratio = first[0] / second[0] if first[0] and second[0] else 1.0
    return ratio if first[1] is None or second[1] is None else float(ratio * 10 ** ((first[1] - second[1]) / 20))


def _whole_part(item: RawFrame | PolarImage, region: Region) -> PolarImage:
    return item.cropped(region) if isinstance(item, PolarImage) else demosaic(item, method="bilinear", region=region)


def _settings(item: RawFrame | PolarImage) -> tuple[float | None, float | None]:
    known = item if isinstance(item, RawFrame) else item.frame or item.frame_metadata
    return (known.exposure_s, known.gain_db) if known else (None, None)


def _sensor(item: RawFrame | PolarImage) -> tuple[object, ...]:
    return (item.pixels.shape, item.layout, item.sensor_offset) if isinstance(item, RawFrame) else (item.s0.shape,)


def _require_room(first: RawFrame | PolarImage, count: int) -> None:
    needed = count * (first.pixels.nbytes if isinstance(first, RawFrame) else 7 * first.s0.nbytes)
    if needed > MAX_SWEEP_BYTES:
        raise InputError(
            f"These {count} frames take {needed / 1e9:.0f} GB, and a sweep may take {MAX_SWEEP_BYTES / 1e9:.0f}. "
            "Use fewer frames, or raw mosaics."
        )
    if isinstance(first, RawFrame) and min(first.width, first.height) < first.layout.period:
        raise InputError(f"A frame of {first.width}×{first.height} holds no whole cell. Use a larger region.")


@kernel
def _normalize(counts: Array, levels: Floats, samples: Floats, clipped: Bytes) -> None:
    black, factor, clip = levels[0], levels[1], levels[2]
    for i in range(len(counts)):
        count = np.float32(counts[i])
        clipped[i] |= count >= clip
        samples[i] = (count - black) * factor
