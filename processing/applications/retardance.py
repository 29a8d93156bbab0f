"""Retardance, fast axis and stress of a clear sample under circular light.

Under circular light a retarder makes a linear part, 45° from its axis, of the sine of its phase. One wavelength
tells that up to a quarter wave. Three tell the fringe order too. `photoelasticity` holds the steps.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from polarlab.processing.applications.photoelasticity import optics
from polarlab.processing.applications.photoelasticity.bands import BandEstimate, Bands, Plate
from polarlab.processing.applications.photoelasticity.folds import Folding, read_folds
from polarlab.processing.applications.photoelasticity.marks import (
    ASSUMPTIONS,
    LIMITS,
    UNSEEN,
    RetardanceMark,
    retardance_marks_in_words,
)
from polarlab.processing.applications.photoelasticity.observation import Observation, Source, blurred, observed
from polarlab.processing.applications.photoelasticity.orders import OrderReader, read_orders
from polarlab.processing.applications.photoelasticity.regions import mean_in, mean_light
from polarlab.processing.applications.photoelasticity.resampling import resampled
from polarlab.processing.applications.photoelasticity.search import SEARCH_NM, points_of
from polarlab.processing.applications.specimen import Specimen
from polarlab.processing.core.arrays import Array, Floats
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.region import Region
from polarlab.processing.images.image import PolarImage
from polarlab.processing.measuring import Rectangle, RegionStatistics, Shape, measure_region

TYPICAL_BANDS = Bands((610.0, 535.0, 465.0))
"""Where no wavelengths are stated, their ratios find the order. Nothing is then given in nm."""

_GUESSED_CENTRE_ERROR = 0.012
_MIN_SIGNAL = 0.04
_MAX_COLOUR_DIFFERENCE = 0.08
_AXIS_DEVIATIONS = 3.5


class Handedness(StrEnum):
    RIGHT = "right"
    """The electric field turns clockwise as the camera sees it."""
    LEFT = "left"


@dataclass(frozen=True, eq=False)
class Retardance:
    """Arrays have the colours last. Where those were read together, they differ only in degrees and order.

    Uncertainties are standard ones, and hold where there is no mark.
    """

    retardance_deg: Array
    uncertainty_deg: Array
    fast_axis_deg: Array
    """In [0, 180), counter-clockwise from image right."""
    marks: Array
    """`RetardanceMark` and `Invalid` bits, which `retardance_marks_in_words` says."""
    wavelengths_nm: tuple[float, ...] | None
    """One for each colour, if they were stated."""

    @property
    def valid(self) -> Array:
        """False under every mark but those that only name an assumption."""
        return np.asarray(self.marks & ~np.uint32(ASSUMPTIONS) == 0)

    @property
    def near_limit(self) -> Array:
        """True near or past a fold, and beyond the range."""
        return np.asarray(self.marks & np.uint32(LIMITS) != 0)

    @property
    def order(self) -> Array:
        """The fringe order: retardance in each colour's waves."""
        return self.retardance_deg / 360

    def retardance_nm(self) -> Array:
        """The path difference, by the bands' wavelengths."""
        return self.retardance_deg * self._nm_per_deg

    def uncertainty_nm(self) -> Array:
        return self.uncertainty_deg * self._nm_per_deg

    def stress_mpa(self, specimen: Specimen) -> tuple[Array, Array]:
        """The difference of the principal stresses, and its uncertainty."""
        return specimen.stress_mpa(self.retardance_nm(), self.uncertainty_nm())

    @property
    def _nm_per_deg(self) -> Floats:
        if self.wavelengths_nm is None:
            raise InputError("Retardance in nm needs the light's wavelengths. State them as the bands.")
        return np.asarray(np.array(self.wavelengths_nm) / 360, np.float32)


@dataclass(frozen=True, eq=False)
class RegionRetardance(Retardance):
    """Arrays are (C,). What cannot be told is NaN, as is the axis of no retardance."""

    fast_axis_uncertainty_deg: Array
    spread_deg: Array
    """The standard deviation of the retardance within the region, beyond noise."""


class Birefringence:
    """A sample's retardance, read once on a grid of the mosaic's periods. Maps and regions all come from that."""

    def __init__(
        self, sample: Source, reference: Source, handedness: Handedness, bands: Bands | None, max_nm: float | None
    ) -> None:
        self.handedness, self.bands = handedness, bands
        self.width, self.height = sample.width, sample.height
        self._sources = sample, reference
        self._seen = seen = observed(sample, reference)
        self.colours, sense = len(seen.change), 1 if handedness is Handedness.RIGHT else -1
        is_calibrated = isinstance(sample, RawFrame) and sample.calibration is not None
        contrast_error = optics.CALIBRATED_CONTRAST_UNCERTAINTY if is_calibrated else optics.CONTRAST_UNCERTAINTY
        tolerance = optics.USUAL._replace(contrast=contrast_error)
        if bands is None:
            tolerance = tolerance._replace(centre=_GUESSED_CENTRE_ERROR)
        require_settings(bands, max_nm, self.colours)
        signal = _signal(seen)
        if bands is None:
            bands = TYPICAL_BANDS if self.colours > 1 and not _is_one_wavelength(seen, signal) else Bands((535.0,))
        self._centres_nm = np.resize(bands.wavelengths_nm, self.colours)
        self._reader: OrderReader | Folding
        if len(bands.wavelengths_nm) > 1:
            self._solution, self._reader = read_orders(seen, bands, tolerance, sense, max_nm)
            self.band_estimate = BandEstimate.of(self._reader.models)
        else:
            stated = [optics.optics_of(bands.wavelengths_nm, bands.widths_nm or 0.0, tolerance)]
            self.band_estimate = known = BandEstimate.of(bands.calibrated or stated)
            centre_nm, contrast = float(known.wavelengths_nm[0]), min(float(known.contrast[0]), 1.0)
            error = float(known.wavelength_uncertainty_nm[0]) / centre_nm * (self.bands is not None)
            is_under = max_nm is not None and max_nm <= centre_nm / 4
            contrast_error = max(float(known.contrast_uncertainty[0]), optics.CALIBRATED_CONTRAST_UNCERTAINTY)
            may_be_white = self.bands is None and self.colours > 1
            self._reader = Folding(centre_nm, error, contrast, contrast_error, sense, is_under, may_be_white)
            self._solution = read_folds(seen, self._reader)
        if bands.calibrated:
            self._centres_nm = np.resize(BandEstimate.of(bands.calibrated).wavelengths_nm, self.colours)
        elif not signal.size:
            marks = self._solution.marks | np.uint32(RetardanceMark.LIGHT_UNPROVEN)
            self._solution = replace(self._solution, marks=marks)
        self.wavelengths_nm = tuple(self._centres_nm.tolist()) if self.bands else None

    @property
    def finds_order(self) -> bool:
        """Whether three colours were read together. Otherwise each reaches a quarter wave."""
        return isinstance(self._reader, OrderReader)

    @property
    def bands_are_from_picture(self) -> bool:
        """Whether the picture held enough different retardances to refine `band_estimate`."""
        return isinstance(self._reader, OrderReader) and self._reader.is_from_picture

    @cached_property
    def maps(self) -> Retardance:
        """(H, W, C), finite everywhere."""
        return self.view(Region(0, 0, self.width, self.height), self.width, self.height)

    def view(self, region: Region, width: int, height: int) -> Retardance:
        """Part of the maps at another size, as (height, width, C). A pixel has the marks of all that it covers."""
        region.require_inside(self.width, self.height)
        return self._in_degrees(*resampled(self._solution, self._seen.cell_px, region, width, height))

    def region(
        self, shape: Shape | Region, statistics: tuple[RegionStatistics, RegionStatistics] | None = None
    ) -> RegionRetardance:
        """`statistics` are the sample's and the reference's in this shape, if they are at hand."""
        shape = Rectangle(*shape) if isinstance(shape, Region) else shape
        light = mean_light(*(statistics or self._statistics(shape)), shape, self._seen)
        found = mean_in(shape, light, self._seen, self._solution, self._reader)
        plain = self._in_degrees(found.vector_nm.astype(complex), found.variance_nm2.astype(float), found.marks)
        has_axis = (found.axis_variance_rad2 < _AXIS_DEVIATIONS**-2) & (plain.retardance_deg > 1e-4)
        return RegionRetardance(
            plain.retardance_deg,
            plain.uncertainty_deg,
            np.where(has_axis, plain.fast_axis_deg, np.nan),
            plain.marks,
            self.wavelengths_nm,
            np.where(has_axis, np.degrees(np.sqrt(found.axis_variance_rad2)) / 2, np.nan),
            found.spread_nm * 360 / self._centres_nm,
        )

    def marks_in(self, shape: Shape) -> Array:
        """Those of a shape's pixels, as (pixels, C) or, where all colours share them, (pixels, 1)."""
        bounds = shape.bounds.intersection(Region(0, 0, self.width, self.height))
        x, y = bounds.x + np.arange(bounds.width), bounds.y + np.arange(bounds.height)
        marks = self._solution.marks.take(y // self._seen.cell_px, 1).take(x // self._seen.cell_px, 2)
        is_inside = shape.contains(x + 0.5, y[:, None] + 0.5)
        return np.stack([plane[is_inside] for plane in marks], 1)

    @cached_property
    def overview(self) -> Retardance:
        """Every cell once, as (rows, columns, C)."""
        planes = self._solution.vector_nm, self._solution.variance_nm2, self._solution.marks
        return self._in_degrees(*(np.moveaxis(each, 0, -1) for each in planes))

    def calibrated_bands(
        self, shape: Shape | Region, retardance_nm: float, uncertainty_nm: float = 1.0, bands: Bands | None = None
    ) -> Bands:
        """The bands, or else the sample's own, calibrated further by an even plate that fills the shape."""
        if (bands := bands or self.bands) is None:
            raise InputError("Calibration starts from the wavelengths. State them as nearly as they are known.")
        if not (20 <= retardance_nm <= SEARCH_NM and 0 <= uncertainty_nm <= retardance_nm / 10):
            raise InputError(f"A plate calibrates from 20 to {SEARCH_NM:g} nm, known within a tenth. Use such a plate.")
        shape = Rectangle(*shape) if isinstance(shape, Region) else shape
        light = mean_light(*self._statistics(shape), shape, self._seen)
        used = slice(None) if self.finds_order else [int(np.argmin(np.where(light.marks, np.inf, light.variance)))]
        if marks := int(np.bitwise_or.reduce(light.marks[used])):
            raise InputError(
                f"The plate cannot calibrate: {retardance_marks_in_words(marks)}. Change the exposure or the region."
            )
        if not light.is_even or not np.isfinite(light.variance[used]).all():
            raise InputError(f"The {shape} is not even. Draw it well inside the plate.")
        if np.abs(light.change[used]).max() < _MIN_SIGNAL:
            raise InputError(
                f"The {shape} shows no retardance. Draw it on the plate, and check that the light is circular."
            )
        change, reference = light.change[None, used], light.reference[None, used]
        variance = (light.variance + light.spread**2)[None, used]
        points, axis, _ = points_of(change, reference, variance, np.zeros((1, 2)), self._reader.sense)
        seen = {name: tuple(getattr(points, name)[0].tolist()) for name in points._fields[:4]}
        plate = Plate(retardance_nm=retardance_nm, uncertainty_nm=uncertainty_nm, fast_axis_deg=0, **seen)
        turn = bands.with_plate(plate).calibrated[0].response(np.array([float(retardance_nm)]))[0]
        sign = np.sign(turn.imag[0] @ (points.change * points.circular)[0])
        axis_deg = float(np.degrees(np.angle(sign * axis[0])) / 2 % 180)
        return bands.with_plate(plate.model_copy(update={"fast_axis_deg": axis_deg}))

    def _statistics(self, shape: Shape) -> tuple[RegionStatistics, RegionStatistics]:
        return measure_region(self._sources[0], shape), measure_region(self._sources[1], shape)

    def _in_degrees(self, vector_nm: Array, variance_nm2: Array, marks: Array) -> Retardance:
        """From arrays whose last axis is that of a `Solution`'s first."""
        deg_per_nm = (360 / self._centres_nm).astype(variance_nm2.dtype)
        shape = *marks.shape[:-1], self.colours
        size_nm = np.abs(vector_nm)
        if self.bands is None and self.finds_order:
            variance_nm2 = variance_nm2 + (_GUESSED_CENTRE_ERROR * size_nm) ** 2
        axis_deg = np.angle(vector_nm, deg=True) / 2
        axis_deg[axis_deg < 0] += 180
        axis_deg[axis_deg >= 180] = 0
        return Retardance(
            size_nm * deg_per_nm,
            np.sqrt(variance_nm2) * deg_per_nm,
            np.broadcast_to(axis_deg, shape),
            np.broadcast_to(marks, shape),
            self.wavelengths_nm,
        )


def birefringence(
    sample: Source,
    reference: Source | None,
    handedness: Handedness | str,
    bands: Bands | Sequence[float] | None = None,
    max_nm: float | None = None,
) -> Birefringence:
    """Compare a sample with the empty field. An image that still has its mosaic is read from that.

    `bands` may be just the wavelengths in nm. `max_nm` is a retardance that the sample is known not to pass.
    """
    if reference is None:
        raise InputError("Birefringence needs a reference. Take the sample out and record the empty field first.")
    if handedness not in tuple(Handedness):
        raise InputError(f"Circular light is right or left, not {handedness!r}. State one of the two.")
    bands = bands if bands is None or isinstance(bands, Bands) else Bands(tuple(bands))
    return Birefringence(_mosaic_of(sample), _mosaic_of(reference), Handedness(handedness), bands, max_nm)


def require_settings(bands: Bands | None, max_nm: float | None, colours: int) -> None:
    if bands and len(bands.wavelengths_nm) > colours:
        raise InputError("A mono camera sees one band. Give one wavelength.")
    if max_nm is not None and (bands is None or not 0 < max_nm < math.inf):
        raise InputError("A greatest retardance is a number of nm above 0, and needs the wavelengths. State both.")


def _mosaic_of(source: Source) -> Source:
    if isinstance(source, PolarImage) and source.frame is not None:
        return source.frame if source.region == source.frame.bounds else source.frame.cropped(source.region)
    return source


def _signal(seen: Observation) -> Array:
    """(C, N): the change in a sample of the cells that plainly show retardance."""
    step = max(min(seen.change.shape[1:]) // 128, 1)
    change, noise, leak = (each[:, ::step, ::step] for each in (seen.change, seen.noise, seen.leak))
    change = blurred(change, 3)
    is_seen = seen.marks[:, ::step, ::step] & UNSEEN == 0
    is_plain = (is_seen & (np.abs(change) > _MIN_SIGNAL + 2 * np.sqrt(noise) + 3 * np.sqrt(leak))).any(0)
    return change[:, is_plain] if np.count_nonzero(is_plain) >= min(9, is_plain.size) else change[:, :0, 0]


def _is_one_wavelength(seen: Observation, signal: Array) -> bool:
    """Whether a colour camera sees the same in all its colours, or light in only one."""
    if np.count_nonzero((seen.marks[:, ::4, ::4] & UNSEEN == 0).any((1, 2))) < 2:
        return True
    differences = np.abs(signal - np.roll(signal, 1, 0)).max(0) / np.abs(signal).max(0)
    return bool(signal.size and np.median(differences) < _MAX_COLOUR_DIFFERENCE)
