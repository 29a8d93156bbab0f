"""Lengths and areas on the sample: as people type them, and as they read them."""

import math
import re

from polarlab.processing.core.errors import InputError

MIN_PIXEL_SIZE_UM, MAX_PIXEL_SIZE_UM = 1e-3, 1e9
_UNITS_UM = {"nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6, "km": 1e9, "in": 25_400.0}
_SHOWN_UNITS = ("km", "m", "mm", "µm", "nm")
_LENGTH = re.compile(r"((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*([a-zµ]+)")
# 1,250 is a little over one in Berlin, and over a thousand in Boston.
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
_BAR_SHARE = 0.25


def parse_length_um(text: str) -> float:
    """From text such as "12.5um" or "0,4 mm". A bare number is refused, since a guessed unit would pass unseen."""
    bare = text.strip().replace("\N{GREEK SMALL LETTER MU}", "µ").replace("um", "µm")
    found = _LENGTH.fullmatch(bare)
    if not found or found[2] not in _UNITS_UM:
        raise InputError(f"{text!r:.40} is not a length. Write a number and nm, um, mm, cm, m or in, such as 12.5um.")
    if _AMBIGUOUS.fullmatch(found[1]):
        raise InputError(f"The comma in {text!r} could mean two things. Write a decimal point, or leave it out.")
    length_um = float(found[1].replace(",", ".")) * _UNITS_UM[found[2]]
    if not 0 < length_um < math.inf:
        raise InputError(f"A length cannot be {text!r:.40}. Give one above 0.")
    return length_um


def parse_pixel_size_um(text: str) -> float:
    return checked_pixel_size_um(parse_length_um(text))


def checked_pixel_size_um(size_um: float) -> float:
    if not MIN_PIXEL_SIZE_UM <= size_um <= MAX_PIXEL_SIZE_UM:
        raise InputError(f"A pixel cannot cover {size_um:g} µm of the sample. Give a size from 1 nm to 1 km.")
    return float(size_um)


def length_in_words(length_um: float, digits: int = 4) -> str:
    """Such as "12.5 µm" or "3.2 mm"."""
    length_um = _rounded(length_um, digits)
    unit = next((each for each in _SHOWN_UNITS if abs(length_um) >= _UNITS_UM[each]), "nm" if length_um else "µm")
    return f"{length_um / _UNITS_UM[unit]:.12g} {unit}"


def area_in_words(area_um2: float, digits: int = 4) -> str:
    """Such as "156.2 µm²" or "0.25 mm²"."""
    unit = next((each for each in _SHOWN_UNITS if area_um2 >= _UNITS_UM[each] ** 2 / 100), "nm")
    return f"{_rounded(area_um2 / _UNITS_UM[unit] ** 2, digits):.12g} {unit}²"


def scale_bar(span_px: float, pixel_size_um: float | None) -> tuple[float, str]:
    """The length in pixels and the label of a round bar, up to a quarter of the span. Without a size, it counts pixels.

    For a binned image, give the size of one of its own pixels.
    """
    longest = span_px * _BAR_SHARE * (pixel_size_um or 1) * (1 + 1e-9)
    decade = 10.0 ** math.floor(math.log10(longest))
    length = next((step for step in (5, 2) if step * decade <= longest), 1) * decade
    return (length / pixel_size_um, length_in_words(length)) if pixel_size_um else (length, f"{length:g} px")


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
