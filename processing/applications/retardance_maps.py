"""Retardance as products: the pictures and numbers of one frame, for the window and for files alike."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from polarlab.processing.applications.photoelasticity.marks import (
    ASSUMPTIONS,
    RetardanceMark,
    retardance_marks_in_words,
)
from polarlab.processing.applications.retardance import Birefringence, Retardance
from polarlab.processing.applications.specimen import Specimen
from polarlab.processing.core.arrays import Array, Bytes
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.display import MAP_TOP_FIELDS, ColourMap, DisplaySettings, Legend, Rgb, rounded_up
from polarlab.processing.images.validity import Invalid
from polarlab.processing.products import ProductChoice
from polarlab.processing.products.birefringence import FAST_AXIS, FRINGE_ORDER, STRESS, UNCERTAINTY
from polarlab.processing.products.maps import ProductMap
from polarlab.processing.render.painting import painted

MIN_AXIS_RETARDANCE_DEG = 3.0
MARK_WORDS = {int(bit): retardance_marks_in_words(bit) for bit in (*Invalid, *RetardanceMark)}

_GREY, _PINK, _ORANGE, _BLACK = (110, 110, 110), (214, 48, 140), (235, 110, 30), (0, 0, 0)
_UNDECIDED = np.uint32(RetardanceMark.AMBIGUOUS | RetardanceMark.MISFIT)
_TOPS = (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)
_SAMPLED_SIDE = 256


@dataclass(frozen=True)
class MapLegend(Legend):
    """A retardance map's marks are solid, since the value beneath one may be wrong by whole fringes."""

    finds_order: bool = False

    @property
    def key(self) -> dict[str, Rgb]:
        key = {"unread": _GREY} | ({"too high": _PINK, "unsure": _ORANGE} if self.finds_order else {"folded": _PINK})
        return key | ({"no axis": _BLACK} if self.is_wheel else {})


@dataclass(frozen=True, eq=False)
class RetardanceMaps:
    """All colours together stand for green: they differ only in degrees and order."""

    found: Birefringence
    specimen: Specimen | None = None
    warnings: tuple[str, ...] = ()
    crop: Region | None = None
    """The part of the frame that an image holds. Regions count from its corner."""

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(filter(None, (assumptions_in_words(self.found), *self.warnings)))

    def legend(self, choice: ProductChoice, display: DisplaySettings) -> Legend:
        """Unless its top is set, the scale fits the whole frame, so that it holds still under a zoom."""
        found, title = self.found, choice.record.title
        if choice.name == FAST_AXIS.name:
            return MapLegend(title, display.aop_map, 0, 180, "°", finds_order=found.finds_order)
        whole, step = found.overview, max(max(found.overview.marks.shape[:2]) // _SAMPLED_SIDE, 1)
        arrays = ("retardance_deg", "uncertainty_deg", "fast_axis_deg", "marks")
        sample = replace(whole, **{name: getattr(whole, name)[::step, ::step] for name in arrays})
        unit, values, _ = self._values(choice, sample)
        if (top := getattr(display, MAP_TOP_FIELDS[choice.name])) is None:
            valid = values[sample.valid[..., self._colour(choice)]]
            highest = float(np.quantile(valid, 0.999)) if valid.size else 0.0
            top = rounded_up(highest, _TOPS) if highest > 1e-6 else 1.0
        spaced = f" {unit}" if unit.isalpha() else unit
        return MapLegend(title, ColourMap.VIRIDIS, 0, top, spaced, finds_order=found.finds_order)

    def paint(self, choice: ProductChoice, display: DisplaySettings, region: Region, width: int, height: int) -> Bytes:
        view, colour = self.found.view(self._in_frame(region), width, height), self._colour(choice)
        legend = self.legend(choice, display)
        rgb, marks = painted(self._values(choice, view)[1], legend), view.marks[..., colour]
        if choice.name == FAST_AXIS.name:
            rgb[~self._has_axis(view, colour)] = _BLACK
        # The guess at an edge shows through, so that a load point still looks like the peak that it is.
        is_guess = marks & ~np.uint32(ASSUMPTIONS) == RetardanceMark.TOO_FINE.value
        guessed = (rgb[is_guess] + 2 * np.array(_GREY)) // 3
        rgb[~view.valid[..., colour]] = _GREY
        rgb[is_guess] = guessed
        rgb[marks & _UNDECIDED != 0] = _ORANGE
        rgb[view.near_limit[..., colour]] = _PINK
        return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA))

    def is_suspect(self, choice: ProductChoice) -> bool:
        return False

    def numbers(self, choice: ProductChoice, region: Region | None = None) -> ProductMap:
        """The axis is NaN where its picture is black: there is too little retardance to have one."""
        region = self._in_frame(region) if region else self.crop or Region(0, 0, self.found.width, self.found.height)
        view, colour = self.found.view(region, region.width, region.height), self._colour(choice)
        (unit, values, error), valid = self._values(choice, view), view.valid[..., colour]
        if choice.name == FAST_AXIS.name:
            has_axis = self._has_axis(view, colour)
            values, valid = np.where(has_axis, values, np.nan), valid & has_axis
        return ProductMap(
            np.atleast_3d(np.asarray(values, np.float32)),
            unit,
            view.marks[..., colour, None],
            MARK_WORDS,
            valid[..., None],
            None if error is None else np.atleast_3d(np.asarray(error, np.float32)),
            self.notes,
        )

    def _in_frame(self, region: Region) -> Region:
        return region._replace(x=region.x + self.crop.x, y=region.y + self.crop.y) if self.crop else region

    def _colour(self, choice: ProductChoice) -> int:
        return min(1 if choice.colour is None else choice.colour, self.found.colours - 1)

    @staticmethod
    def _has_axis(view: Retardance, colour: int) -> Array:
        floor_deg = np.clip(2 * view.uncertainty_deg[..., colour], MIN_AXIS_RETARDANCE_DEG, 45)
        return np.asarray(view.retardance_deg[..., colour] >= floor_deg)

    def _values(self, choice: ProductChoice, maps: Retardance) -> tuple[str, Array, Array | None]:
        """A unit, and (H, W) values with their uncertainty."""
        colour = self._colour(choice)
        degrees, error_deg = maps.retardance_deg[..., colour], maps.uncertainty_deg[..., colour]
        unit, scale = ("nm", maps.wavelengths_nm[colour] / 360) if maps.wavelengths_nm else ("°", 1.0)
        match choice.name:
            case FAST_AXIS.name:
                return "°", maps.fast_axis_deg[..., colour], None
            case FRINGE_ORDER.name:
                return "", degrees / 360, error_deg / 360
            case UNCERTAINTY.name:
                return unit, error_deg * scale, None
            case STRESS.name:
                if self.specimen is None or not maps.wavelengths_nm:
                    raise InputError(
                        "Stress needs the wavelengths, the thickness and the coefficient. State all three."
                    )
                return "MPa", *self.specimen.stress_mpa(degrees * scale, error_deg * scale)
        return unit, degrees * scale, error_deg * scale


def assumptions_in_words(found: Birefringence) -> str:
    """What a whole map rests on. Empty if on nothing."""
    marks = int(found.overview.marks[0, 0, 0]) & ASSUMPTIONS
    words = [text for bit, text in MARK_WORDS.items() if marks & bit]
    return f"Values hold only {' and '.join(words)}." * bool(words)


def key_of(found: Birefringence, *, has_axis: bool) -> dict[str, Rgb]:
    """What the marks' colours mean, at more length than a legend has room for."""
    key = {"Unread: edge, clipped or dark": _GREY}
    if found.finds_order:
        key |= {"Too high: beyond the range": _PINK, "Unsure: order ambiguous, or no fit": _ORANGE}
    else:
        key["Folded: near or past a quarter wave"] = _PINK
    return key | ({"No axis: too little retardance for one": _BLACK} if has_axis else {})
