"""What is kept of a plate's sweep while its frames are read, one at a time.

Behind any analyser, a turning plate makes the light vary only as 1, cos 2θ, sin 2θ, cos 4θ and sin 4θ. Each sample's
five sums are therefore all that a fit needs, whatever the plate turns out to be.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import cv2
import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.layout import Layout
from polarlab.processing.images.cut_off import cut_off_bias
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.validity import DARK_CELL_SUM, Invalid, dark_planes
from polarlab.processing.noise import counts_per_step

LAG_PX = 4
"""Samples this far apart along a diagonal share their channel and any wide misfit, but no noise."""
MIN_SIDE_PX = 8
_MAX_BLOCKS, _MIN_BLOCK_SAMPLES = 24, 4
_MAX_CLIPPED_SHARE = 0.002


class SamplePlane(NamedTuple):
    """The samples of one analyser and colour, on a regular grid."""

    at: tuple[Any, ...]
    """Indexes an array that is shaped as the samples are. Its first two are the rows and columns."""
    analyser_deg: int
    colour: int


def harmonics(axes_deg: Array) -> Array:
    """(angles, 5)."""
    doubled = 2 * np.radians(axes_deg)
    return np.stack([np.ones_like(doubled), *(wave(k * doubled) for k in (1, 2) for wave in (np.cos, np.sin))], -1)


class PlateSweep:
    """Samples are (H, W) from a sensor, or (H, W, 4, C) from whole images. They are on the first frame's scale."""

    def __init__(self, frames: Iterable[RawFrame | PolarImage], axes_deg: Array) -> None:
        self.axes_deg, self.count = axes_deg, len(axes_deg)
        self.basis = harmonics(axes_deg)
        self.gram = self.basis.T @ self.basis
        self._blocks: list[Array] = []
        self._lamp: list[Array] = []
        for frame in frames:
            if len(self._blocks) == self.count:
                raise InputError(f"There are more frames than the {self.count} angles. Give each frame its angle.")
            if not self._blocks:
                self._begin(frame)
            self._add(frame)
        if len(self._blocks) < self.count:
            raise InputError(f"There are {len(self._blocks)} frames for {self.count} angles. Give each its frame.")
        self.blocks = np.array(self._blocks)
        """(frames, planes, rows, columns): the means of coarse blocks."""
        self.drift = float(np.ptp(self._lamp, axis=0).max())
        """How far the light changed, as a share. Only a polarization camera sees this, and it has been divided out."""

    @property
    def is_polarized(self) -> bool:
        return self.layout is None or self.layout.is_polarized

    @property
    def period(self) -> int:
        return self.layout.period if self.layout else 1

    def mean(self) -> Floats:
        return np.asarray(self.origin + self.sums[0] / np.float32(self.count))

    def moments(self, plane: SamplePlane) -> Floats:
        """(5, rows, columns): the samples' sums against the harmonics."""
        totals = self.gram[0].astype(np.float32)[:, None, None]
        return np.asarray(self.sums[:, *plane.at] + totals * self.origin[plane.at])

    def block_means(self, samples: Array) -> Array:
        """(planes, rows, columns)."""
        parts = (np.ascontiguousarray(samples[plane.at], np.float32) for plane in self.planes)
        return np.array([cv2.resize(part, self._grid, interpolation=cv2.INTER_AREA) for part in parts], np.float64)

    def of_colour(self, colour: int) -> list[int]:
        return [index for index, plane in enumerate(self.planes) if plane.colour == colour]

    def _begin(self, frame: RawFrame | PolarImage) -> None:
        self.first, self.height, self.width = frame, frame.height, frame.width
        if min(self.height, self.width) < MIN_SIDE_PX:
            raise InputError(f"A {self.width}×{self.height} frame is too small. Give {MIN_SIDE_PX} pixels each way.")
        self.layout = frame.layout if isinstance(frame, RawFrame) else None
        self.colours = frame.layout.colours if isinstance(frame, RawFrame) else frame.colours
        self.planes = _planes_of(self.layout, self.colours)
        columns, rows = (side // self.period for side in (self.width, self.height))
        self._grid = (
            min(max(columns // _MIN_BLOCK_SAMPLES, 1), _MAX_BLOCKS),
            min(max(rows // _MIN_BLOCK_SAMPLES, 1), _MAX_BLOCKS),
        )
        self.block_samples = columns * rows / (self._grid[0] * self._grid[1])
        # Sums of the steps from the first frame keep their digits in single precision.
        self.origin = _samples_of(frame)
        self.sums = np.zeros((5, *self.origin.shape), np.float32)
        self.squares = np.zeros_like(self.origin)
        self.lagged = np.zeros_like(self.origin[LAG_PX:, LAG_PX:])
        """The sums of each sample times the one `LAG_PX` further along the diagonal."""
        self.marks = np.zeros(self.origin.shape, np.uint8)
        self.dark = np.ones((self.colours, self.height, self.width), np.bool_)
        self.cut_off: Array | None = None
        self.dark_s0 = DARK_CELL_SUM / 2 / frame.exposure_range
        self.step = 0.0
        """From one code to the next, where the samples were rounded."""
        if isinstance(frame, RawFrame) and frame.uncorrected().pixels.dtype.kind != "f":
            self.step = counts_per_step(frame.white_level) / (frame.white_level - frame.black_level)

    def _add(self, frame: RawFrame | PolarImage) -> None:
        index, layout = len(self._blocks), frame.layout if isinstance(frame, RawFrame) else None
        samples = _samples_of(frame)
        if layout != self.layout or samples.shape != self.origin.shape:
            raise InputError(
                f"The frame at {self.axes_deg[index]:g}° differs from the first in size or layout. "
                "Take the whole sweep with one camera."
            )
        self._mark(frame)
        samples *= np.float32(_sensitivity_ratio(self.first, frame))
        blocks = self.block_means(samples)
        lamp = self._lamp_in(blocks) if index and self.is_polarized else np.ones(self.colours)
        for place, plane in enumerate(self.planes):
            samples[plane.at] /= np.float32(lamp[plane.colour])
            blocks[place] /= lamp[plane.colour]
        self._blocks.append(blocks)
        self._lamp.append(lamp)
        samples -= self.origin
        for total, weight in zip(self.sums, self.basis[index].astype(np.float32), strict=True):
            total += weight * samples
        self.squares += samples * samples
        self.lagged += samples[LAG_PX:, LAG_PX:] * samples[:-LAG_PX, :-LAG_PX]

    def _mark(self, frame: RawFrame | PolarImage) -> None:
        if isinstance(frame, PolarImage):
            self.marks |= frame.validity[:, :, None] & ~np.uint8(Invalid.DARK | Invalid.IMPOSSIBLE)
            self.dark &= np.moveaxis(frame.validity & np.uint8(Invalid.DARK) > 0, 2, 0)
            return
        self.marks |= (frame.pixels >= frame.clip_level) * np.uint8(Invalid.CLIPPED)
        if (moved := frame.moved_in(frame.bounds)) is not None:
            self.marks |= moved * np.uint8(Invalid.MOVED)
        if self.dark.any():
            self.dark &= np.array(dark_planes(frame, frame.bounds), np.bool_)
        if (bias := cut_off_bias(frame, frame.bounds)) is not None:
            self.cut_off = bias / self.count + (0 if self.cut_off is None else self.cut_off)

    def unclipped_blocks(self) -> Array:
        return np.asarray(self.block_means(self.marks & np.uint8(Invalid.CLIPPED) > 0) < _MAX_CLIPPED_SHARE)

    def _lamp_in(self, blocks: Array) -> Array:
        """Each colour's light over the first frame's. A plate leaves S0 as it is."""
        sound, lamp = self.unclipped_blocks(), np.ones(self.colours)
        for colour in range(self.colours):
            planes = self.of_colour(colour)
            now, first = blocks[planes].mean(0), self._blocks[0][planes].mean(0)
            used = sound[planes].all(0) & (first > self.dark_s0 / 20)
            if used.any():
                used &= first >= np.median(first[used])
                ratios = now[used] / first[used]
                # Texture lights the four analysers unequally, which scatters the blocks as the plate turns.
                doubt = 1.9 * np.median(np.abs(ratios - np.median(ratios))) / np.sqrt(len(ratios))
                lamp[colour] = np.median(ratios) if abs(np.median(ratios) - 1) > 3 * doubt else 1
        if not 0.5 < lamp.min() <= lamp.max() < 2:
            raise InputError(
                f"The frame at {self.axes_deg[len(self._blocks)]:g}° has {lamp.mean():.2g} times the light of the "
                "first, which no wave plate explains. Take the sweep again in steady light, at one exposure."
            )
        return lamp


def _planes_of(layout: Layout | None, colours: int) -> list[SamplePlane]:
    whole = slice(0, None, 1)
    if layout is None:
        return [SamplePlane((whole, whole, a, colour), 45 * a, colour) for a, colour in np.ndindex(4, colours)]
    if not layout.is_polarized:
        return [SamplePlane((whole, whole), 0, 0)]
    period = layout.period
    angles, colour_at = layout.angle_indices(period, period), layout.colour_indices(period, period)
    return [
        SamplePlane(np.s_[y::period, x::period], 45 * int(angles[y, x]), int(colour_at[y, x]))
        for y, x in np.ndindex(period, period)
    ]


def _samples_of(frame: RawFrame | PolarImage) -> Floats:
    samples = frame.normalized() if isinstance(frame, RawFrame) else frame.channels.astype(np.float32)
    if not np.isfinite(samples).all():
        raise InputError("Some samples are NaN or infinite. Replace them with numbers first.")
    return samples


def _sensitivity_ratio(first: RawFrame | PolarImage, frame: RawFrame | PolarImage) -> float:
    if not (isinstance(first, RawFrame) and isinstance(frame, RawFrame)):
        return 1.0
    ratio = first.exposure_s / frame.exposure_s if first.exposure_s and frame.exposure_s else 1.0
    if first.gain_db is None or frame.gain_db is None:
        return ratio
    return float(ratio * 10 ** ((first.gain_db - frame.gain_db) / 20))
