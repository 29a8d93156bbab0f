"""What an experiment finds in one region."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from polarlab.processing.applications.marks import Doubt, marks_of, warnings_of
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.images.image import PolarImage
from polarlab.processing.measuring import RegionSpread, RegionStatistics, Shape
from polarlab.processing.storage.metadata import FrameMetadata


@dataclass(frozen=True)
class Column:
    """A number that a region has once a colour. Its keys name it in logs, in JSON and in `RegionResult.values`."""

    key: str
    heading: str = ""
    """The window's table and plots show the columns that have one."""
    uncertainty_key: str = ""
    has_interval: bool = False
    """Whether `<key>_low95` and `<key>_high95` follow it."""
    is_signed: bool = False
    wraps: bool = False
    """Whether it repeats every 180."""

    @property
    def keys(self) -> tuple[str, ...]:
        bounds = (f"{self.key}_low95", f"{self.key}_high95") if self.has_interval else ()
        return (self.key, *filter(None, [self.uncertainty_key]), *bounds)

    def of(self, value: Array, uncertainty: Array | None = None, interval: Array | None = None) -> dict[str, Array]:
        """Its entries for `Findings.values`, from (C,) arrays and a (C, 2) interval."""
        bounds = [] if interval is None else [interval[..., 0], interval[..., 1]]
        parts = [value, *([] if uncertainty is None else [uncertainty]), *bounds]
        return dict(zip(self.keys, parts, strict=True))


@dataclass(frozen=True, eq=False)
class Findings:
    """What an experiment adds to a region's statistics."""

    values: Mapping[str, Array] = field(default_factory=dict)
    doubts: tuple[Doubt, ...] = ()
    detail: object = None
    """The experiment's own record, such as a `Rotation`."""


@dataclass(frozen=True, eq=False)
class RegionResult:
    name: str
    shape: Shape
    statistics: RegionStatistics | None
    """None only where `measure` was told to keep going, and the region could not be measured."""
    values: Mapping[str, Array]
    """(C,) arrays by the keys of the experiment's columns. NaN where there is no answer."""
    doubts: tuple[Doubt, ...] = ()
    detail: object = None
    spread: RegionSpread | None = None
    """With the histograms. None where `statistics` is."""

    @property
    def colours(self) -> tuple[str, ...]:
        return self.statistics.colour_names if self.statistics else ()

    @property
    def marks(self) -> tuple[str, ...]:
        """In words, one text a colour: empty where every number of that colour can be believed."""
        return marks_of(self.doubts, len(self.colours))

    @property
    def warnings(self) -> tuple[str, ...]:
        return warnings_of(self.doubts)

    def value(self, key: str) -> Array:
        """(C,), and NaN for what was not measured."""
        return self.values.get(key, np.full(len(self.colours), np.nan))

    def with_error(self, column: Column, colour: int) -> tuple[float, float]:
        """One colour's value and its standard uncertainty."""
        return self.value(column.key)[colour], self.value(column.uncertainty_key)[colour]


def metadata_of(source: RawFrame | PolarImage) -> RawFrame | FrameMetadata | None:
    """What is known of the mosaic behind the numbers, even if only an export remembers it."""
    return source if isinstance(source, RawFrame) else source.frame or source.frame_metadata
