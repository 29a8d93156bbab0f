"""Optical rotation of regions against a reference, and the concentration that causes it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import ClassVar

import numpy as np

from polarlab.processing.applications.concentration import Scale
from polarlab.processing.applications.rotation import SIGN, WRAP, Rotation, optical_rotation
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.experiments.experiment import CACHED_SHAPES, OTHER_SETTINGS, Comparison, Experiment, Input
from polarlab.processing.experiments.result import Column, Findings, RegionResult
from polarlab.processing.experiments.steadiness import UNSTEADY
from polarlab.processing.experiments.table import numbers
from polarlab.processing.images.image import PolarImage
from polarlab.processing.measuring import RegionStatistics, Shape, measure_parts
from polarlab.processing.measuring.statistics import plus_minus

ROTATION = Column(
    "rotation_deg", "Rotation (°)", "rotation_uncertainty_deg", has_interval=True, is_signed=True, wraps=True
)
CONCENTRATION = Column(
    "concentration_g_per_ml", "Conc. (g/mL)", "concentration_uncertainty_g_per_ml", has_interval=True
)
AMBIGUITY = Column("ambiguity_g_per_ml")
REFERENCE_AOP, REFERENCE_DOLP = Column("reference_aop_deg"), Column("reference_dolp")
_OWN_COLUMNS = (ROTATION, CONCENTRATION, AMBIGUITY, REFERENCE_AOP, REFERENCE_DOLP)


@dataclass(frozen=True, eq=False)
class OpticalRotation(Comparison):
    name: ClassVar[str] = "rotation"
    columns: ClassVar[tuple[Column, ...]] = (*Experiment.columns, *_OWN_COLUMNS)

    scale: Scale | None = None
    expected_deg: float = 0.0
    temperature_c: float | None = None

    def __post_init__(self) -> None:
        if self.temperature_c is not None and not -100 <= self.temperature_c <= 300:
            raise InputError(f"A solution cannot be at {self.temperature_c:g} °C. Give its temperature in Celsius.")

    def inputs(self) -> dict[str, Input]:
        scale = self.scale or Scale(np.zeros(0), np.zeros(0), "")
        turns = () if scale.series_deg is None else scale.series_deg.T
        return super().inputs() | {
            "expected_deg": self.expected_deg,
            "temperature_c": self.temperature_c,
            "concentration_from": scale.basis,
            "path_dm": scale.path_dm,
            "path_uncertainty_dm": scale.path_uncertainty_dm,
            "wavelength_nm": scale.wavelengths_nm,
            "specific_rotation": scale.specific_rotations,
            "series_g_per_ml": _listed(scale.series_g_per_ml),
            "series_rotation_deg": tuple(map(_listed, turns)),
            "scale_deg_per_g_per_ml": tuple(numbers(scale.deg_per_g_per_ml)),
            "scale_uncertainty": tuple(numbers(scale.uncertainty)),
            "series_scatter_deg": tuple(numbers(np.atleast_1d(scale.scatter_deg))) if scale.series_g_per_ml else None,
        }

    def examine(self, solution: RawFrame | PolarImage, shape: Shape, statistics: RegionStatistics) -> Findings:
        zero, parts = self.reference_statistics(shape), (measure_parts(solution, shape), self._reference_parts(shape))
        turn = optical_rotation(statistics, zero, self.expected_deg, parts)
        values, doubts = REFERENCE_AOP.of(zero.aop) | REFERENCE_DOLP.of(zero.dolp), turn.doubts
        shown = turn
        if self.scale:
            found = self.scale.concentration(turn, self.temperature_c)
            values |= CONCENTRATION.of(found.g_per_ml, found.uncertainty_g_per_ml, found.interval_g_per_ml)
            values |= AMBIGUITY.of(found.ambiguity_g_per_ml)
            shown, doubts = found.rotation, found.doubts
        return Findings(values | ROTATION.of(shown.degrees, shown.uncertainty_deg, shown.interval_deg), doubts, turn)

    @cached_property
    def _reference_parts(self) -> Callable[[Shape], RegionStatistics]:
        return lru_cache(CACHED_SHAPES)(partial(measure_parts, self.reference.frame))

    def report(self, region: RegionResult) -> dict[str, object]:
        report: dict[str, object] = {}
        for column, name in ((ROTATION, "rotation_interval_deg"), (CONCENTRATION, "concentration_interval_g_per_ml")):
            if column.key in region.values:
                value, uncertainty, *bounds = (region.values[key] for key in column.keys)
                report |= {column.key: numbers(value), column.uncertainty_key: numbers(uncertainty)}
                report[name] = numbers(np.stack(bounds, -1))
        if self.scale:
            report[AMBIGUITY.key] = numbers(region.value(AMBIGUITY.key))
        report["scale"] = self.scale.description if self.scale else None
        return report | {"temperature_c": self.temperature_c, "notes": [SIGN, WRAP]}

    def with_series(self, standards: Sequence[tuple[float, RegionResult]]) -> "OpticalRotation":
        """With the scale of one cell, from concentrations in g/mL and what was measured of them."""
        return replace(self, scale=Scale.from_series([(known, series_rotation(each)) for known, each in standards]))


def series_rotation(region: RegionResult) -> Rotation:
    """A known solution's rotation with all the doubts about its frames. It owes nothing to any scale."""
    if not isinstance(turn := region.detail, Rotation):
        raise InputError(f"{region.name} has no rotation. Zero first.")
    of_frames = tuple(each for each in region.doubts if each.mark in (UNSTEADY, OTHER_SETTINGS))
    return replace(turn, light_doubts=turn.light_doubts + of_frames)


def rotation_in_words(region: RegionResult, colour: int) -> str:
    degrees, error_deg = region.with_error(ROTATION, colour)
    g_per_ml, error_g_per_ml = region.with_error(CONCENTRATION, colour)
    sense = "" if abs(degrees) <= 2 * error_deg else " (dextrorotatory)" if degrees > 0 else " (levorotatory)"
    text = plus_minus(degrees, error_deg, "+z.3f", "°") + sense if np.isfinite(degrees) else "no rotation can be told"
    return text + (f"  {g_per_ml:z.5f} ± {error_g_per_ml:.5f} g/mL" if np.isfinite(g_per_ml) else "")


def _listed(values: Iterable[float]) -> str:
    """In brackets, so that no spreadsheet takes it for a sum or a date."""
    words = " ".join(f"{value:z.7g}" for value in values)
    return words and f"[{words}]"
