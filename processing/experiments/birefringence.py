"""Retardance and stress of a clear part under circular light: regions, maps, and the maps' file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from threading import Lock
from typing import Any, ClassVar

import numpy as np

from polarlab.processing.applications.marks import Doubt, doubts_of
from polarlab.processing.applications.photoelasticity.bands import Bands
from polarlab.processing.applications.photoelasticity.marks import (
    ASSUMPTIONS,
    LIMITS,
    UNSEEN,
    RetardanceMark,
)
from polarlab.processing.applications.photoelasticity.scan import MAX_RETARDANCE_NM
from polarlab.processing.applications.reference import matching
from polarlab.processing.applications.retardance import (
    Birefringence,
    Handedness,
    birefringence,
    require_settings,
)
from polarlab.processing.applications.retardance_maps import MARK_WORDS, RetardanceMaps, assumptions_in_words, key_of
from polarlab.processing.applications.specimen import Specimen
from polarlab.processing.core.arrays import Array, Bytes
from polarlab.processing.core.conventions import COLOUR_NAMES
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.display import DisplaySettings
from polarlab.processing.experiments.experiment import Comparison, Experiment, Input, Result, raw_frame
from polarlab.processing.experiments.result import Column, Findings, RegionResult
from polarlab.processing.experiments.table import numbers
from polarlab.processing.images.image import PolarImage
from polarlab.processing.images.validity import Invalid
from polarlab.processing.measuring import RegionStatistics, Shape
from polarlab.processing.measuring.statistics import plus_minus, uncertainty_in_words
from polarlab.processing.products import ProductChoice
from polarlab.processing.render.page import draw_sheet
from polarlab.processing.render.sheet import Panel, Sheet, in_rows, size_within

ILLUMINATION = (
    "Needs circular light behind the sample, and no analyser. The camera cannot tell the light's handedness, and the "
    "wrong one turns every axis by 90°."
)
RANGE = f"Three colours read up to {MAX_RETARDANCE_NM:g} nm. One wavelength folds back at a quarter wave."

RETARDANCE = Column("retardance_deg", "Retardance (°)", "retardance_deg_uncertainty")
RETARDANCE_NM = Column("retardance_nm", "Retardance (nm)", "retardance_nm_uncertainty")
ORDER = Column("fringe_order", "Order")
FAST_AXIS = Column("fast_axis_deg", "Fast axis (°)", "fast_axis_deg_uncertainty", wraps=True)
STRESS = Column("stress_mpa", "Stress (MPa)", "stress_mpa_uncertainty")
_SPREAD = Column("retardance_spread_deg")
_BAND = Column("band_centre_nm", uncertainty_key="band_centre_nm_uncertainty")
_COUNTS = ("valid_pixels", "left_out_pixels", "near_limit_pixels")
_OWN_COLUMNS = (RETARDANCE, RETARDANCE_NM, ORDER, FAST_AXIS, STRESS, _SPREAD, _BAND, *map(Column, _COUNTS))

_ADVICE: dict[int, str] = {
    RetardanceMark.NOT_CIRCULAR: "The reference's light is not circular in {}. Move the region, or mend the light.",
    RetardanceMark.TOO_FINE: "It holds an edge, or fringes too fine for the sensor. Move it, or magnify.",
    RetardanceMark.AMBIGUOUS: (
        "Another fringe order fits as well. State the bands' widths or a greatest retardance, or calibrate the bands."
    ),
    RetardanceMark.MISFIT: "No clear retarder gives these colours. Check the wavelengths, and that the part is clear.",
    RetardanceMark.BEYOND_RANGE: f"The retardance passes {MAX_RETARDANCE_NM:g} nm. Lighten the load.",
    RetardanceMark.NEAR_FOLD: "Retardance in {} is near a quarter wave, and may have folded back.",
    RetardanceMark.PAST_FOLD: "Retardance in {} may lie past a fold, and be more than it reads. Lighten the load.",
}
_COMMONPLACE = ASSUMPTIONS | RetardanceMark.TOO_FINE.value | Invalid.DARK.value
_FIGURE_PX = 560


@dataclass(frozen=True, eq=False)
class Photoelasticity(Comparison):
    """`Result.solution` is a `Birefringence`, and a region's detail a `RegionRetardance`."""

    name: ClassVar[str] = "birefringence"
    columns: ClassVar[tuple[Column, ...]] = (*Experiment.columns, *_OWN_COLUMNS)

    handedness: Handedness
    bands: Bands | Sequence[float] | None = None
    """Or just the wavelengths in nm. Without them there are no nm and no stress."""
    specimen: Specimen | None = None
    max_nm: float | None = None
    """A retardance that the sample is known not to pass."""
    bands_name: str = field(default="", kw_only=True)
    """The file of their calibration, for the log."""

    def __post_init__(self) -> None:
        require_settings(self._bands, self.max_nm, self.reference.frame.layout.colours)
        if self.specimen and not self._bands:
            raise InputError("Stress needs the retardance in nm. State the wavelengths too.")

    def inputs(self) -> dict[str, Input]:
        bands, specimen = self._bands, self.specimen
        plates = [f"plate {each.retardance_nm:g}±{each.uncertainty_nm:g} nm" for each in bands.plates] if bands else []
        return super().inputs() | {
            "handedness": str(self.handedness),
            "wavelength_nm": bands.wavelengths_nm if bands else None,
            "band_width_nm": bands.widths_nm if bands else None,
            "bands": self.bands_name,
            "band_plates": ", ".join(plates),
            "max_retardance_nm": self.max_nm,
            **{name: getattr(specimen, name, None) for name in Specimen.__dataclass_fields__},
        }

    def solve(self, source: RawFrame | PolarImage) -> Birefringence:
        return self._read(raw_frame(source))

    def examine(self, solution: Birefringence, shape: Shape, statistics: RegionStatistics) -> Findings:
        reference = self.reference_statistics(shape)
        found, colours = solution.region(shape, (statistics, reference)), solution.colours
        values = RETARDANCE.of(found.retardance_deg, found.uncertainty_deg) | _SPREAD.of(found.spread_deg)
        values |= ORDER.of(found.order)
        values |= FAST_AXIS.of(found.fast_axis_deg, found.fast_axis_uncertainty_deg)
        if found.wavelengths_nm:
            known = solution.band_estimate
            values |= RETARDANCE_NM.of(found.retardance_nm(), found.uncertainty_nm())
            centres = known.wavelengths_nm, known.wavelength_uncertainty_nm
            values |= _BAND.of(*(np.resize(each, colours) for each in centres))
        if self.specimen:
            values |= STRESS.of(*found.stress_mpa(self.specimen))
        pixels = solution.marks_in(shape)
        left_out, near_limit = (np.resize(np.count_nonzero(pixels & bits, 0), colours) for bits in (UNSEEN, LIMITS))
        values |= dict(zip(_COUNTS, (len(pixels) - left_out, left_out, near_limit), strict=True))
        doubts = (
            *doubts_of(reference, "reference"),
            *(Doubt(text, _ADVICE.get(bit, ""), found.marks & bit != 0) for bit, text in MARK_WORDS.items()),
            Doubt("", "Some pixels are clipped, dark or not in circular light. They are left out.", left_out > 0),
        )
        return Findings(values, tuple(each for each in doubts if np.any(each.where)), found)

    @property
    def products(self) -> tuple[str, ...]:
        return "retardance", "fast-axis", *["stress"] * bool(self.specimen), "fringe-order", "retardance-uncertainty"

    def maps(self, source: RawFrame | PolarImage) -> RetardanceMaps:
        if isinstance(source, PolarImage) and source.frame is not None:
            return replace(self.maps(source.frame), crop=source.region)
        frame = raw_frame(source)
        warnings = matching(self.reference, frame).warnings(frame)
        mean = [f"Mean of {frame.averaged_frames} frames."] * (frame.averaged_frames > 1)
        return RetardanceMaps(self._read(frame), self.specimen, (*mean, *warnings))

    def arrays(self, found: Birefringence) -> dict[str, Array]:
        """What the maps' file holds, each as (H, W, C)."""
        maps = found.maps
        arrays = {name: getattr(maps, name) for name in ("fast_axis_deg", "marks", "valid", "near_limit")}
        arrays |= RETARDANCE.of(maps.retardance_deg, maps.uncertainty_deg) | {ORDER.key: maps.order}
        if found.wavelengths_nm:
            arrays |= RETARDANCE_NM.of(maps.retardance_nm(), maps.uncertainty_nm())
        return arrays | (STRESS.of(*maps.stress_mpa(self.specimen)) if self.specimen else {})

    def description(self, result: Result, provenance: dict[str, object]) -> dict[str, Any]:
        """What the maps' file says of itself."""
        found: Birefringence = result.solution
        estimate = {name: numbers(values) for name, values in asdict(found.band_estimate).items()}
        return {
            "format": "polarlab-birefringence",
            "version": 2,
            "colours": COLOUR_NAMES[found.colours],
            "handedness": str(self.handedness),
            "wavelengths_nm": found.wavelengths_nm,
            "bands": estimate | {"from_picture": found.bands_are_from_picture} if found.bands else None,
            "illumination": ILLUMINATION,
            "range": RANGE,
            "method": "three colours" if found.finds_order else "one wavelength",
            "marks": MARK_WORDS,
            "regions": {name: _region_as_json(region) for name, region in result.regions.items()},
            "warnings": [*result.warnings, *_map_warnings(found)],
            "inputs": self.inputs(),
            "provenance": provenance,
        }

    def figure(self, found: Birefringence, title: str) -> Bytes:
        size, display = size_within(found.width, found.height, _FIGURE_PX), DisplaySettings()
        maps, whole = RetardanceMaps(found, self.specimen), Region(0, 0, found.width, found.height)
        names = "retardance", "fast-axis", "stress" if self.specimen else "fringe-order", "retardance-uncertainty"
        colour = found.colours // 2
        caption = [f"{title}. {self.handedness.title()}-handed circular light{'; orders in green' * colour}."]
        caption += [bands_in_words(found), assumptions_in_words(found)]
        if part := self.specimen:
            caption.append(f"Thickness {part.thickness_mm:g} mm, {part.coefficient_brewster:g} brewsters.")
        panels = [
            Panel(each.title, maps.paint(each, display, whole, *size), maps.legend(each, display))
            for each in map(ProductChoice, names)
        ]
        lines, key = list(filter(None, caption)), key_of(found, has_axis=True)
        return draw_sheet(Sheet(in_rows(panels, 2), caption=lines, key=key, shows_cells=True), _FIGURE_PX)

    @cached_property
    def _read(self) -> Callable[[RawFrame], Birefringence]:
        """Kept for the frame on screen and the mean that is measured, so moving a region or the view costs little."""
        settings = self.reference.frame, self.handedness, self._bands, self.max_nm
        kept, turn = lru_cache(2)(lambda frame: birefringence(frame, *settings)), Lock()

        def read(frame: RawFrame) -> Birefringence:
            with turn:  # The picture and the table ask at once, and one reading serves both.
                return kept(frame)

        return read

    @property
    def _bands(self) -> Bands | None:
        return self.bands if self.bands is None or isinstance(self.bands, Bands) else Bands(tuple(self.bands))


def bands_in_words(found: Birefringence) -> str:
    if found.bands is None:
        return "No wavelengths are stated, so there are no nm."
    origin = "Calibrated bands" if found.bands.plates else "Stated bands"
    return f"{origin}{', refined from the picture' * found.bands_are_from_picture}: {found.band_estimate}."


def _region_as_json(region: RegionResult) -> dict[str, object]:
    keys = (key for column in _OWN_COLUMNS for key in column.keys if key in region.values)
    return {"shape": str(region.shape), "marks": region.marks, **{key: numbers(region.values[key]) for key in keys}}


def _map_warnings(found: Birefringence) -> Iterator[str]:
    marks = found.overview.marks[..., : 1 if found.finds_order else None]
    for bit, text in MARK_WORDS.items():
        if not bit & _COMMONPLACE and (share := np.mean(marks & bit != 0)) >= 0.001:
            yield f"{share:.1%} of the map is marked: {text}."


def retardance_in_words(region: RegionResult, colour: int) -> str:
    (degrees, error_deg), (nm, error_nm) = (
        region.with_error(RETARDANCE, colour),
        region.with_error(RETARDANCE_NM, colour),
    )
    axis_deg, axis_error_deg = region.with_error(FAST_AXIS, colour)
    value, error = f"{degrees:.2f}°", uncertainty_in_words(error_deg, "°")
    if np.isfinite(nm):
        value, error = f"{value} ({nm:.1f} nm)", f"{error} ({uncertainty_in_words(error_nm, ' nm')})"
    text = f"retardance {value} ± {error}  order {degrees / 360:.3f}" if np.isfinite(degrees) else "no value"
    if axis := plus_minus(round(axis_deg, 2) % 180, axis_error_deg, ".2f", "°"):
        text += f"  fast axis {axis}"
    if stress := plus_minus(*region.with_error(STRESS, colour), ".3f", " MPa"):
        text += f"  stress {stress}"
    used, left_out = (region.value(key)[colour] for key in _COUNTS[:2])
    return f"{text}  ({used} pixels, {left_out} left out)"
