"""Raw frames: a sensor's samples, with all that is needed to read them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import Layout
from polarlab.processing.core.region import Region
from polarlab.processing.core.showable import Showable

MAX_PIXELS = 256_000_000
MAX_MERGED_FRAMES = 32

# Sensors saturate a little short of their top code: 4094 of 4095, or 65504 of 65535.
CLIPPED_FRACTION = 0.999


@dataclass(frozen=True, eq=False)
class Correction:
    """What a calibration leaves on the frame that it made."""

    name: str
    clip_level: float
    """Gain may lift a sound sample past white. Exactly those that the sensor clipped are set to this level."""
    original: "RawFrame"
    samples: Array
    """The corrected samples, by which a frame that has since been given others is recognised."""
    defects: Array | None = None
    """Booleans shaped like the samples: which of them the calibration replaced by their neighbours."""


@dataclass(frozen=True, eq=False)
class Steadied:
    """What Steady leaves on the frame that it made. A stored mosaic keeps only the two numbers."""

    frames: int
    """How many frames have been taken in since it last started afresh."""
    exposures: float
    """Where the scene is still, the noise is that of a mean of this many."""
    newest: "RawFrame | None" = None
    """The last frame, as the sensor gave it."""
    block_exposures: Floats | None = None
    """`exposures` for each block of samples: 1 where it has just let go."""
    block_rows: Array | None = None
    """For each row of samples, its row of blocks."""
    block_columns: Array | None = None

    @property
    def stated(self) -> dict[str, float]:
        """As an export records it."""
        return {"frames": self.frames, "exposures": self.exposures}

    def exposures_in(self, region: Region) -> Floats:
        """For each sample of a region, as (h, w)."""
        if self.block_exposures is None or self.block_rows is None or self.block_columns is None:
            return np.full((region.height, region.width), self.exposures, np.float32)
        rows, columns = region.slices
        return self.block_exposures.take(self.block_rows[rows], 0).take(self.block_columns[columns], 1)

    def after(self, change: Callable[["RawFrame"], "RawFrame"], part: tuple[slice, ...]) -> "Steadied":
        if self.newest is None or self.block_rows is None or self.block_columns is None:
            return self
        rows, columns = self.block_rows[part[0]], self.block_columns[part[1]]
        return replace(self, newest=change(self.newest), block_rows=rows, block_columns=columns)


@dataclass(frozen=True, eq=False)
class Merged:
    """What merging a bracket leaves on the frame that it made. A sample's value tells which exposures hold it."""

    exposures_s: tuple[float, ...]
    """As they were stated, shortest first."""
    ratios: tuple[float, ...]
    """Each exposure over the shortest, as the samples refined it."""
    noise: tuple[float, float] | None = None
    """The shot and dark noise of one exposure, as in a `NoiseLevel`, where the gain or the bracket told."""
    step: float = 0.0
    """Between two codes of one exposure, as a share of white, or 0."""
    black_error: float = 0.0
    """How far above the stated black level the bracket showed black to lie. It has been taken off."""
    moved: Array | None = None
    """Booleans shaped like the samples: where the exposures disagreed. None if they did nowhere."""

    @property
    def stated(self) -> dict[str, list[float]]:
        """As an export records it."""
        return {"exposures_s": list(self.exposures_s), "ratios": list(self.ratios)}


@dataclass(frozen=True, eq=False, repr=False)
class RawFrame(Showable):
    """One immutable mosaic. Levels are in the units of `pixels`; what is not known is None."""

    pixels: Array
    layout: Layout
    white_level: float
    black_level: float = 0.0
    exposure_s: float | None = None
    gain_db: float | None = None
    time_s: float | None = None
    """When the frame was taken, in seconds since 1970 UTC."""
    frame_id: int = 0
    pixel_format: str | None = None
    sensor_offset: tuple[int, int] = (0, 0)
    """The (x, y) of the first pixel on the sensor."""
    source: str = ""
    """The camera or file that the frame came from."""
    simulated: bool = False
    serial_number: str = ""
    reflected: bool = False
    """Whether it was ever mirrored or flipped, after which `sensor_offset` no longer places its pixels."""
    correction: Correction | None = None
    averaged_frames: int = 1
    """How many exposures the samples are known to be the mean of. A frame's own file does not keep this."""
    dark_subtracted: bool = False
    """Whether the scene's own dark frame was taken off, so that a calibration must not take off its own."""
    steadied: Steadied | None = None
    """Set where the samples are averaged with those of earlier frames, as far as the scene was still."""
    insisted: bool = False
    """Whether its file was read as the user stated, whatever the samples showed. Exports record this."""
    merged: Merged | None = None
    """Set where the samples are a bracket's, on the scale of its shortest exposure."""

    def __post_init__(self) -> None:
        if self.pixels.ndim != 2 or self.pixels.dtype.kind not in "uif":
            raise InputError(
                f"A raw mosaic is a 2-D array of numbers, but this one is {self.pixels.dtype} "
                f"with shape {self.pixels.shape}."
            )
        if not (math.isfinite(self.white_level - self.black_level) and self.white_level > self.black_level):
            raise InputError(f"The white level ({self.white_level}) must lie above the black ({self.black_level}).")
        if not self.averaged_frames >= 1:
            raise InputError(f"A frame is the mean of 1 exposure or more, not of {self.averaged_frames}.")
        if self.merged and self.merged.moved is not None and self.merged.moved.shape != self.pixels.shape:
            raise InputError("A merged frame's marks must be shaped like its samples. Take a part with `cropped`.")
        read_only = self.pixels.view()
        read_only.flags.writeable = False
        object.__setattr__(self, "pixels", read_only)

    def __repr__(self) -> str:
        levels = f"{self.pixels.dtype} {self.black_level:g}..{self.white_level:g}"
        marks = ", simulated" * self.simulated + ", steadied" * (self.steadied is not None)
        marks += ", merged" * (self.merged is not None)
        return f"<RawFrame {self.width}×{self.height} {self.layout}, {levels}{marks}>"

    @staticmethod
    def from_array(
        pixels: Array, layout: str | Layout, *, white_level: float | None = None, black_level: float = 0.0
    ) -> "RawFrame":
        """Wrap an array. Unless it is given, white is 1 for floats, or the largest value of an integer type.

        Integers that may come from a converter with fewer bits than their type are refused without a white level.
        """
        pixels = np.asarray(pixels)
        if white_level is None:
            white_level = _white_of_type(pixels) if pixels.dtype.kind in "ui" else 1.0
        return RawFrame(pixels, Layout.parse(layout), float(white_level), float(black_level))

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def bounds(self) -> Region:
        return Region(0, 0, self.width, self.height)

    @property
    def clip_level(self) -> float:
        """Samples at or above this count as clipped."""
        if self.correction:
            return self.correction.clip_level
        return self.black_level + CLIPPED_FRACTION * (self.white_level - self.black_level)

    @property
    def exposure_ratios(self) -> tuple[float, ...]:
        """Each of its exposures over the shortest. Only a merged frame has several."""
        return self.merged.ratios if self.merged else (1.0,)

    @property
    def exposure_range(self) -> float:
        """Its longest exposure over its shortest: how many times dimmer a light it holds than one exposure does."""
        return max(self.exposure_ratios)

    def moved_in(self, region: Region) -> Array | None:
        """(h, w) booleans: where a bracket's exposures disagreed. None if they did nowhere in the region."""
        if self.merged is None or self.merged.moved is None:
            return None
        moved = self.merged.moved[region.slices]
        return moved if moved.any() else None

    def as_longest_exposure(self) -> "RawFrame":
        """A merged frame as that one alone would show it, uncalibrated. Any other frame is returned as it is."""
        if self.merged is None:
            return self
        sensed, black = self.correction.original if self.correction else self, np.float32(self.black_level)
        pixels = np.minimum((sensed.pixels - black) * np.float32(self.exposure_range) + black, self.white_level)
        merged = replace(self.merged, exposures_s=self.merged.exposures_s[-1:], ratios=(1.0,), moved=None)
        return replace(sensed, pixels=pixels, exposure_s=merged.exposures_s[0], merged=merged)

    @property
    def conditions(self) -> tuple[object, ...]:
        """All that frames must share for their samples to be averaged."""
        camera = self.serial_number, self.simulated, self.pixel_format, self.exposure_s, self.gain_db
        place = self.pixels.shape, self.layout, self.sensor_offset, self.reflected
        levels = self.white_level, self.black_level, self.calibration, self.dark_subtracted, self.averaged_frames
        return camera + place + levels

    def clipped_share(self) -> float:
        # A whole number keeps the comparison in the samples' own type, which is many times quicker.
        level = self.clip_level if self.pixels.dtype.kind == "f" else math.ceil(self.clip_level)
        return int(np.count_nonzero(self.pixels >= level)) / self.pixels.size

    @property
    def calibration(self) -> str | None:
        """The name of the calibration that corrected these samples, if one did."""
        return self.correction.name if self.correction else None

    def uncorrected(self) -> "RawFrame":
        """The frame as the sensor gave it, which is all that may be stored as raw."""
        if self.correction is None:
            return self
        original = self.correction.original
        if original.bounds != self.bounds or not np.may_share_memory(self.pixels, self.correction.samples):
            raise InputError("These samples were changed after calibration, so they are not raw. Leave raw out.")
        return original

    def unsteadied(self) -> "RawFrame":
        """The last frame that went into a steadied one, uncalibrated. Any other frame is returned as it is."""
        return self.steadied.newest if self.steadied and self.steadied.newest else self

    def _part(self, change: Callable[["RawFrame"], "RawFrame"], part: tuple[slice, ...], **facts: Any) -> "RawFrame":
        """`change` does to the frames behind this one what `part` does to its samples."""
        correction, steadied = self.correction, self.steadied and self.steadied.after(change, part)
        if correction and correction.original.bounds == self.bounds:
            defects = None if correction.defects is None else correction.defects[part]
            correction = replace(correction, original=change(correction.original), defects=defects)
        if self.merged and self.merged.moved is not None:
            facts["merged"] = replace(self.merged, moved=self.merged.moved[part])
        return replace(self, pixels=self.pixels[part], correction=correction, steadied=steadied, **facts)

    def normalized(self, region: Region | None = None) -> Floats:
        """The samples, or those of a region, with black at 0 and white at 1, unclipped."""
        samples: Floats = (self.pixels if region is None else self.pixels[region.slices]).astype(np.float32, "C")
        if self.black_level:
            samples -= np.float32(self.black_level)
        samples /= np.float32(self.white_level - self.black_level)
        return samples

    def cropped(self, region: Region) -> "RawFrame":
        region.require_inside(self.width, self.height)
        return self._part(
            lambda frame: frame.cropped(region),
            region.slices,
            layout=self.layout.cropped(region.x, region.y),
            sensor_offset=(self.sensor_offset[0] + region.x, self.sensor_offset[1] + region.y),
        )

    def transposed(self) -> "RawFrame":
        """Swap the rows and columns of a frame as its file gave it."""
        merged = self.merged
        if merged and merged.moved is not None:
            merged = replace(merged, moved=merged.moved.T)
        return replace(self, pixels=self.pixels.T, layout=self.layout.transposed(), reflected=True, merged=merged)

    def mirrored(self) -> "RawFrame":
        """Flip left to right."""
        return self._part(RawFrame.mirrored, np.s_[:, ::-1], layout=self.layout.mirrored(self.width), reflected=True)

    def flipped(self) -> "RawFrame":
        """Flip top to bottom."""
        return self._part(RawFrame.flipped, np.s_[::-1, :], layout=self.layout.flipped(self.height), reflected=True)


def _white_of_type(pixels: Array) -> int:
    """Against too high a white, S0 reads low, and clipped samples pass for sound ones and give a wrong DoLP."""
    top = int(np.iinfo(pixels.dtype).max)
    if pixels.itemsize == 1 or pixels.ndim != 2 or not 0 < pixels.size <= MAX_PIXELS:
        return top
    peak = int(pixels.max())
    bits = max(peak.bit_length(), 8)
    is_saturated = top > 2**bits > peak >= 0.97 * 2**bits
    if not is_saturated and (peak > max(top // 4, 2**14) or peak == pixels.min()):
        # Eight bits at the top of sixteen end too far short of it to count as clipped.
        return peak if peak == 0xFF00 and not (pixels & 0xFF).any() else top
    bits += bits % 2
    # No converter fills a wider type.
    if_dim = f", or white_level={top} if the frame is only dim" if pixels.itemsize == 2 else ""
    raise InputError(
        f"These {pixels.dtype.name} samples reach only {peak}, so their white level is not known. Pass "
        f"white_level={2**bits - 1} if the camera gives {bits} bits{if_dim}."
    )
