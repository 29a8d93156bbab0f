"""Retardance maps as pictures, for the window and for figures alike."""

import math
from enum import StrEnum

import numpy as np

from polarlab.processing.applications.photoelasticity.marks import ASSUMPTIONS, RetardanceMark
from polarlab.processing.applications.retardance import Birefringence, Retardance
from polarlab.processing.applications.specimen import Specimen
from polarlab.processing.core.arrays import Array
from polarlab.processing.core.errors import InputError
from polarlab.processing.display import ColourMap, Legend, Rgb
from polarlab.processing.render.painting import painted
from polarlab.processing.render.sheet import Panel

MIN_AXIS_RETARDANCE_DEG = 3.0

_GREY, _PINK, _ORANGE, _BLACK = (110, 110, 110), (214, 48, 140), (235, 110, 30), (0, 0, 0)
_UNDECIDED = np.uint32(RetardanceMark.AMBIGUOUS | RetardanceMark.MISFIT)
_TOPS = (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)
_SAMPLED_SIDE = 256


class RetardanceMap(StrEnum):
    RETARDANCE = "Retardance"
    AXIS = "Fast axis"
    ORDER = "Fringe order"
    STRESS = "Stress"
    UNCERTAINTY = "Retardance ±"


def key_of(found: Birefringence, *, has_axis: bool) -> dict[str, Rgb]:
    """What the marks' colours mean, in words that begin with the colour."""
    key = {"Grey: edge, clipped or dark": _GREY}
    if found.finds_order:
        key |= {"Pink: beyond the range": _PINK, "Orange: order ambiguous, or no fit": _ORANGE}
    else:
        key["Pink: near or past a fold"] = _PINK
    return key | ({"Black: too little retardance for an axis": _BLACK} if has_axis else {})


def panel_of(
    kind: RetardanceMap, found: Birefringence, view: Retardance, colour: int, specimen: Specimen | None
) -> Panel:
    """`view` is any part of `found`. The scale is that of the whole, so that it holds still under a zoom."""
    title, unit, values = _shown(kind, view, colour, specimen)
    if kind is RetardanceMap.AXIS:
        legend = Legend.wheel(kind)
    else:
        whole = found.overview
        step = max(max(whole.marks.shape[:2]) // _SAMPLED_SIDE, 1)
        valid = _shown(kind, whole, colour, specimen)[2][::step, ::step][whole.valid[::step, ::step, colour]]
        top = _rounded_up(float(np.quantile(valid, 0.999)) if valid.size else 0.0)
        legend = Legend(kind, ColourMap.VIRIDIS, 0, top, unit)
    rgb, marks = painted(values, legend), view.marks[..., colour]
    if kind is RetardanceMap.AXIS:
        floor_deg = np.clip(2 * view.uncertainty_deg[..., colour], MIN_AXIS_RETARDANCE_DEG, 45)
        rgb[view.retardance_deg[..., colour] < floor_deg] = _BLACK
    # The guess at an edge shows through, so that a load point still looks like the peak that it is.
    is_guess = marks & ~np.uint32(ASSUMPTIONS) == RetardanceMark.TOO_FINE.value
    guessed = (rgb[is_guess] + 2 * np.array(_GREY)) // 3
    rgb[~view.valid[..., colour]] = _GREY
    rgb[is_guess] = guessed
    rgb[marks & _UNDECIDED != 0] = _ORANGE
    rgb[view.near_limit[..., colour]] = _PINK
    return Panel(title, rgb, legend)


def _shown(kind: RetardanceMap, maps: Retardance, colour: int, specimen: Specimen | None) -> tuple[str, str, Array]:
    """A title, a unit and (H, W) values."""
    degrees, error_deg = maps.retardance_deg[..., colour], maps.uncertainty_deg[..., colour]
    unit, scale = (" nm", maps.wavelengths_nm[colour] / 360) if maps.wavelengths_nm else ("°", 1.0)
    match kind:
        case RetardanceMap.AXIS:
            return "Fast axis, counter-clockwise from right", "°", maps.fast_axis_deg[..., colour]
        case RetardanceMap.ORDER:
            return "Fringe order", "", degrees / 360
        case RetardanceMap.UNCERTAINTY:
            return "Retardance ±: its standard uncertainty", unit, error_deg * scale
        case RetardanceMap.STRESS:
            if specimen is None or not maps.wavelengths_nm:
                raise InputError("Stress needs the wavelengths, the thickness and the coefficient. State all three.")
            stress_mpa, _ = specimen.stress_mpa(degrees * scale, error_deg * scale)
            return "Stress: the difference of the principal stresses", " MPa", stress_mpa
    return "Retardance", unit, degrees * scale


def _rounded_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value)) if value > 1e-6 else 1.0
    return float(f"{next(top for top in _TOPS if top * power >= value * (1 - 1e-9)) * power:.3g}")
