"""Measuring regions, alone or against a reference."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache, partial
from typing import Any, ClassVar

import numpy as np

from polarlab.processing.applications.marks import Doubt, doubts_of, warnings_of
from polarlab.processing.applications.reference import Reference, matching
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.experiments.result import Column, Findings, RegionResult, metadata_of
from polarlab.processing.experiments.steadiness import unsteadiness
from polarlab.processing.images.image import FROM_SWEEP, PolarImage
from polarlab.processing.measuring import (
    Line,
    RegionSet,
    RegionSpread,
    RegionStatistics,
    Shape,
    measure_region,
    measure_with_spread,
)
from polarlab.processing.measuring.circular import CircularStatistics
from polarlab.processing.measuring.regions import image_pixel_size_um
from polarlab.processing.products.maps import ReferenceMaps

Input = str | float | tuple[str | float | None, ...] | None
"""A setting behind a number. A tuple has one value a colour, or one for all."""

OTHER_SETTINGS = "reference differs"
S0 = Column("s0", "S0", "s0_uncertainty", has_interval=True)
DOLP = Column("dolp", "DoLP", "dolp_uncertainty", has_interval=True)
AOP = Column("aop_deg", "AoP (°)", "aop_deg_uncertainty", has_interval=True, wraps=True)
_PLAIN = ("s1", "s2", "dolp_uncorrected", "cells", "clipped_cells", "imbalance")
CIRCULAR = (
    Column("s3", "S3", "s3_uncertainty", has_interval=True, is_signed=True),
    Column("dop", "DoP", "dop_uncertainty", has_interval=True),
    Column("ellipticity_deg", "Ellipticity (°)", "ellipticity_deg_uncertainty", has_interval=True, is_signed=True),
    Column("handedness"),
)
"""Every experiment gives these for an image that has S3."""
CIRCULAR_KEYS = tuple(key for column in CIRCULAR for key in column.keys)
SPREADS = {
    "s0": ("s0_spread", "s0_spread_noise"),
    "dolp": ("dolp_spread", "dolp_spread_noise"),
    "aop_deg": ("aop_spread_deg", "aop_spread_noise_deg"),
}
"""For each quantity, the keys of its spread within a region and of what noise alone would give."""
SIZES = ("area_px", "area_mm2", "length_px", "length_mm", "pixel_size_um")
EXTENT_KEYS = (*(key for keys in SPREADS.values() for key in keys), *SIZES)
"""Every experiment gives these for a region, besides its `columns`."""
CACHED_SHAPES = 32


@dataclass(frozen=True, eq=False)
class Result:
    experiment: "Experiment"
    source: RawFrame | PolarImage
    """What was measured."""
    regions: Mapping[str, RegionResult]
    doubts: tuple[Doubt, ...] = ()
    """Those about the whole frame, which every region has too."""
    solution: Any = None
    """What `Experiment.solve` gave, such as maps. None where the frame was refused."""
    pixel_size_um: float | None = None
    """Of one sensor pixel, on the sample."""

    @property
    def time_s(self) -> float | None:
        known = metadata_of(self.source)
        return known.time_s if known else None

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each once. Those of one region begin with its name."""
        shared = warnings_of(self.doubts)
        own = (f"{name}: {text}" for name, each in self.regions.items() for text in each.warnings if text not in shared)
        return (*shared, *own)


@dataclass(frozen=True, eq=False)
class Experiment:
    """S0, DoLP and AoP of regions. Other experiments add `columns`, `inputs` and the steps below to it."""

    name: ClassVar[str] = "regions"
    columns: ClassVar[tuple[Column, ...]] = (S0, DOLP, AOP, *map(Column, _PLAIN))

    def measure(
        self,
        source: RawFrame | PolarImage,
        shapes: Mapping[str, Shape] | RegionSet,
        *,
        pixel_size_um: float | None = None,
        last_frame: RawFrame | None = None,
        keep_going: bool = False,
    ) -> Result:
        """Raises `InputError` for what cannot be measured, or with `keep_going` leaves it out and says why.

        For a mean, `last_frame` is the last that went into it, calibrated alike. It reveals a scene that changed.
        `pixel_size_um` is the size on the sample of one sensor pixel. It overrules that of a `RegionSet`.
        """
        if isinstance(shapes, RegionSet):
            shapes.require_size(source.width, source.height)
            pixel_size_um = shapes.pixel_size_um if pixel_size_um is None else pixel_size_um
            shapes = shapes.shapes
        size_um = image_pixel_size_um(source, pixel_size_um)
        shared, fits, solution = _doubts_of_export(source) + _doubts_of_sweep(source), True, None
        try:
            shared += self.check(source)
            solution = self.solve(source)
        except PolarlabError as error:
            if not keep_going:
                raise
            shared, fits = (*shared, Doubt("not compared", str(error))), False
        regions = {}
        for name, shape in shapes.items():
            statistics, spread, found, own = None, None, Findings(), list[Doubt]()
            try:
                statistics, spread = measure_with_spread(source, shape)
                own += doubts_of(statistics)
                if last_frame is not None:
                    own.append(unsteadiness(statistics, measure_region(last_frame, shape)))
                if fits:
                    found = self.examine(solution, shape, statistics)
            except PolarlabError as error:
                if not keep_going:
                    raise
                found = Findings(doubts=(Doubt("refused", str(error)),))
            values = {**values_of(statistics), **found.values} if statistics else {}
            if spread:
                values |= _extent(shape, spread, pixel_size_um, size_um)
            doubts = (*own, *shared, *found.doubts)
            regions[name] = RegionResult(name, shape, statistics, values, doubts, found.detail, spread)
        return Result(self, source, regions, shared, solution, pixel_size_um)

    def inputs(self) -> dict[str, Input]:
        """Every setting that decides the numbers, as columns of the log. The keys never depend on the settings."""
        return {}

    def check(self, source: RawFrame | PolarImage) -> tuple[Doubt, ...]:
        """Doubts about a whole frame. One that cannot be measured raises `InputError`."""
        return ()

    def solve(self, source: RawFrame | PolarImage) -> Any:
        """What all regions of a frame share, for `examine` and `Result.solution`."""
        return source

    def examine(self, solution: Any, shape: Shape, statistics: RegionStatistics) -> Findings:
        return Findings()

    @property
    def products(self) -> tuple[str, ...]:
        """The names of those that `maps` gives."""
        return ()

    def maps(self, source: RawFrame | PolarImage) -> ReferenceMaps:
        raise InputError("This experiment has no maps. Choose Birefringence.")

    def report(self, region: RegionResult) -> dict[str, object]:
        """What it adds to a region's JSON."""
        return {}


@dataclass(frozen=True, eq=False)
class Comparison(Experiment):
    """An experiment on raw frames, against a reference without the sample."""

    reference: Reference
    reference_name: str = field(default="", kw_only=True)
    """Its file, for the log."""

    def inputs(self) -> dict[str, Input]:
        frame = self.reference.frame
        return {
            "reference": self.reference_name or frame.source,
            "reference_time_utc": time_in_words(frame.time_s),
            "reference_exposure_s": frame.exposure_s,
            "reference_gain_db": frame.gain_db,
            "reference_sha256": self._checksum,
        }

    def check(self, source: RawFrame | PolarImage) -> tuple[Doubt, ...]:
        frame = raw_frame(source)
        return tuple(Doubt(OTHER_SETTINGS, text) for text in matching(self.reference, frame).warnings(frame))

    @cached_property
    def reference_statistics(self) -> Callable[[Shape], RegionStatistics]:
        return lru_cache(CACHED_SHAPES)(partial(measure_region, self.reference.frame))

    @cached_property
    def _checksum(self) -> str:
        """Of the samples, so that it is the same before saving and after."""
        return hashlib.sha256(np.ascontiguousarray(self.reference.frame.pixels, "<f4").data).hexdigest()


def raw_frame(source: RawFrame | PolarImage) -> RawFrame:
    if isinstance(source, RawFrame):
        return source
    if source.frame is None:
        raise InputError("A reference is compared with raw frames, and this is a whole image. Use a raw file.")
    return source.frame.cropped(source.region)


def is_denoised(source: RawFrame | PolarImage) -> bool:
    """Whether measuring it would read denoised pixels. An image that still has its mosaic is measured on that."""
    return isinstance(source, PolarImage) and source.frame is None and source.denoised


def _doubts_of_export(source: RawFrame | PolarImage) -> tuple[Doubt, ...]:
    if isinstance(source, RawFrame) or not is_denoised(source):
        return ()
    if source.settings.get("keep_faint"):
        return (Doubt("", "This export was denoised. The raw frame gives a surer uncertainty."),)
    advice = "This export was denoised in a way that draws each region towards its surroundings. Measure the raw frame."
    return (Doubt("smoothed", advice),)


def time_in_words(time_s: float | None) -> str:
    """Empty for a time that is unknown, or that no calendar holds."""
    try:
        return "" if time_s is None else datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds")
    except (OverflowError, OSError, ValueError):
        return ""


def values_of(statistics: RegionStatistics) -> dict[str, Array]:
    return {
        **S0.of(statistics.s0, statistics.s0_uncertainty, statistics.s0_interval),
        **DOLP.of(statistics.dolp, statistics.dolp_uncertainty, statistics.dolp_interval),
        **AOP.of(statistics.aop, statistics.aop_uncertainty, statistics.aop_interval),
        **{key: getattr(statistics, key) for key in _PLAIN},
        **(_circular_values(statistics.circular) if statistics.circular else {}),
    }


def _circular_values(found: CircularStatistics) -> dict[str, Array]:
    s3, dop, ellipticity, handedness = CIRCULAR
    return {
        **s3.of(found.s3, found.s3_uncertainty, found.s3_interval),
        **dop.of(found.dop, found.dop_uncertainty, found.dop_interval),
        **ellipticity.of(found.ellipticity, found.ellipticity_uncertainty, found.ellipticity_interval),
        **handedness.of(found.handedness),
    }


def _doubts_of_sweep(source: RawFrame | PolarImage) -> tuple[Doubt, ...]:
    sweep = None if isinstance(source, RawFrame) else source.settings.get(FROM_SWEEP)
    plate = sweep.get("plate") if isinstance(sweep, dict) else None
    if not (isinstance(plate, dict) and plate.get("is_axis_assumed")):
        return ()
    return (Doubt("axis assumed", "The light could not confirm the plate's axis. Reduce the sweep with a reference."),)


def _extent(
    shape: Shape, spread: RegionSpread, sensor_pixel_um: float | None, own_pixel_um: float | None
) -> dict[str, Array]:
    """A line has a length, and every other shape an area."""
    area_px, length_px = (np.nan, shape.length_px) if isinstance(shape, Line) else (shape.area_px, np.nan)
    mm = (own_pixel_um or np.nan) / 1000
    sizes = area_px, area_px * mm**2, length_px, length_px * mm, sensor_pixel_um or np.nan
    values = {key: np.full(len(spread.points), size, float) for key, size in zip(SIZES, sizes, strict=True)}
    for quantity, (whole, noise) in SPREADS.items():
        values |= {whole: spread.deviations[quantity], noise: spread.noise[quantity]}
    return values
