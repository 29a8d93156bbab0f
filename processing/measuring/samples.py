"""Part of a frame, with what is known of each of its samples."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.cut_off import lift_by_cutting
from polarlab.processing.images.defects import defects_in
from polarlab.processing.noise import ratios_holding, single_exposure_noise

_BYTE_STEPS = 255
_STEPS_IN_16_BITS = (257, 256, 64, 16)
_MAX_SHOWN_EXPOSURES = 1024
_SAMPLED_SIDE = 32


@dataclass(frozen=True, eq=False)
class Samples:
    """Arrays of one shape, whose last axes are rows and columns."""

    values: Array
    """With black at 0 and white at 1. Defects are replaced, and what is not present is 0."""
    present: Array
    clipped: Array
    defective: Array
    lift: Array | None
    """See `lift_by_cutting`."""
    step: float
    """Between two codes of one exposure, or 0."""
    exposures: int
    moved: Array | None = None
    exposure_range: float = 1.0
    """See `RawFrame.exposure_range`."""

    def each(self, change: Callable[[Array], Array]) -> "Samples":
        values, present, clipped, defective = map(change, (self.values, self.present, self.clipped, self.defective))
        lift, moved = (None if each is None else change(each) for each in (self.lift, self.moved))
        return Samples(values, present, clipped, defective, lift, self.step, self.exposures, moved, self.exposure_range)

    def padded(self, own: Region, area: Region) -> "Samples":
        return self if own == area else self.each(lambda array: padded_to(array, own, area))


def padded_to(array: Array, own: Region, area: Region) -> Array:
    """With zeros, along the last two axes."""
    top, left = own.y - area.y, own.x - area.x
    border = (top, area.height - own.height - top), (left, area.width - own.width - left)
    return np.pad(array, [(0, 0)] * (array.ndim - 2) + [*border])


def samples_of(frame: RawFrame, area: Region, known_clipped: Array | None = None) -> Samples:
    """The area may reach beyond the frame. `known_clipped` covers the frame, and overrules its white level."""
    within = area.intersection(frame.bounds)
    part = frame.cropped(within)
    values = part.normalized()
    clipped = part.pixels >= part.clip_level if known_clipped is None else known_clipped[within.slices].copy()
    present, defective = np.isfinite(values), np.zeros(values.shape, np.bool_)
    rows, columns, stand_ins, _, _ = defects_in(frame, within)
    known = np.isfinite(stand_ins)
    values[rows[known], columns[known]], defective[rows[known], columns[known]] = stand_ins[known], True
    values[~present] = 0

    sensed, correction = part, part.correction
    if correction and correction.original.bounds == part.bounds:
        sensed = correction.original
        if correction.defects is not None:
            defective |= correction.defects & ~clipped
    if part.merged:
        return _of_merged(part, values, present, clipped & present, defective).padded(within, area)
    # Steady averages unevenly, so what one exposure loses at zero and in rounding is read from its last frame.
    sensed = sensed.unsteadied()
    exposures = max(frame.averaged_frames, _exposures_shown(sensed))
    if sensed.steadied:
        exposures = round(frame.averaged_frames * sensed.steadied.exposures)
    lift = _lift(sensed, defective | ~present, exposures)
    return Samples(values, present, clipped & present, defective, lift, _step(sensed), exposures).padded(within, area)


def _of_merged(frame: RawFrame, values: Array, present: Array, clipped: Array, defective: Array) -> Samples:
    """Only the longest exposure's samples come near zero. Rounding is that of the exposure that holds the most."""
    assert frame.merged is not None
    exposures, reach = frame.averaged_frames, frame.exposure_range
    lift = _lift(frame.as_longest_exposure(), defective | ~present, exposures)
    step = frame.merged.step / float(ratios_holding(frame.merged.ratios, np.median(_some(values), keepdims=True))[0])
    lift = None if lift is None else lift / np.float32(reach)
    return Samples(values, present, clipped, defective, lift, step, exposures, frame.moved_in(frame.bounds), reach)


def step_of(values: Array) -> float:
    """Of values with white at 1: a 255th if they were once bytes. Finer steps are lost in any camera's noise."""
    codes = _some(values) * _BYTE_STEPS
    return 1 / _BYTE_STEPS if codes.any() and np.abs(codes - np.rint(codes)).max() < 1e-4 else 0.0


def _step(frame: RawFrame) -> float:
    span = frame.white_level - frame.black_level
    if not _has_counts(frame):
        return step_of(frame.normalized())
    codes = _some(frame.pixels)
    # Fewer bits may have been moved to the top of 16.
    steps = _STEPS_IN_16_BITS if frame.white_level > 60_000 and codes.any() else ()
    return next((step for step in steps if not (codes % step).any()), 1) / span


def _has_counts(frame: RawFrame) -> bool:
    return frame.pixels.dtype.kind != "f" or frame.white_level >= _BYTE_STEPS


def _exposures_shown(frame: RawFrame) -> int:
    """A file does not say how many exposures it averages, but the fractions of its counts do."""
    if frame.pixels.dtype.kind != "f" or not _has_counts(frame) or frame.averaged_frames > 1:
        return 1
    # Floats keep the fractions of small counts best.
    lowest = np.sort(_some(frame.pixels))[:64].astype(np.float64)
    sums = np.arange(1, _MAX_SHOWN_EXPOSURES + 1)[:, None] * lowest
    return int((np.abs(sums - np.rint(sums)) <= 1e-4 + 2e-7 * np.abs(sums)).all(1).argmax()) + 1


def _some(values: Array) -> Array:
    """A thousand or so, by odd steps, which meet every site of a mosaic."""
    rows, columns = (side // _SAMPLED_SIDE | 1 for side in values.shape[-2:])
    some = values[..., ::rows, ::columns]
    return np.asarray(some[np.isfinite(some)])


def _lift(frame: RawFrame, ignored: Array, exposures: int) -> Array | None:
    span = frame.white_level - frame.black_level
    pixels = np.where(ignored, np.float32(frame.white_level), frame.pixels.astype(np.float32, copy=False))
    # Some cameras and programs cut off at the black level.
    floor = frame.black_level if pixels.min() == frame.black_level else 0
    heights = (pixels - np.float32(floor)) / np.float32(span)
    period = frame.layout.period
    sites = [np.s_[y::period, x::period] for y, x in np.ndindex(period, period)]
    # A mean that was rounded again shows nothing of its exposures' noise, but its gain tells that.
    read_noise = noise.dark if (noise := single_exposure_noise(frame)) else 0
    lifts = lift_by_cutting([heights[site] for site in sites], exposures, read_noise)
    if lifts is None:
        return None
    for site, lift in zip(sites, lifts, strict=True):
        heights[site] = lift
    return heights
