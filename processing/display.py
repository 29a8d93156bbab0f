"""The settings that shape pictures without touching numbers, and the legend that says how to read a picture."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from polarlab.processing.core.errors import InputError

Rgb = tuple[int, int, int]

_PINK, _WHITE, _NAVY, _GREY = (196, 58, 112), (255, 255, 255), (8, 24, 88), (72, 72, 72)
_CLAY, _GREEN = (150, 120, 120), (0, 168, 96)


class ColourMap(StrEnum):
    GREY = "grey"
    VIRIDIS = "viridis"
    INFERNO = "inferno"
    SIGNED = "signed"
    """Blue below zero, black at zero and orange above."""


class AopMap(StrEnum):
    EVEN = "even"
    """Constant lightness and equal steps of hue, so that no angle stands out."""
    HSV = "hsv"


class MarkColours(NamedTuple):
    clipped: Rgb
    dark: Rgb
    faulty: Rgb


@dataclass(frozen=True)
class Legend:
    """A scale of colours. Panels with equal legends share one."""

    title: str
    colours: ColourMap | AopMap
    """An `AopMap` makes it a wheel of directions, counter-clockwise from image right."""
    low: float = 0.0
    high: float = 1.0
    unit: str = ""
    gamma: float = 1.0
    """Above 1, it stretches the small values of a grey or signed scale."""
    rim_dolp: float | None = None
    """If set, the wheel fades linearly from this DoLP at its rim to black at its centre."""
    has_marks: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.colours, ColourMap | AopMap) or self.low == self.high:
            raise InputError(f"The legend {self.title!r} needs a ColourMap or an AopMap, and two different ends.")

    @staticmethod
    def wheel(title: str, colours: AopMap = AopMap.EVEN, rim_dolp: float | None = None) -> "Legend":
        return Legend(title, colours, 0, 180, "°", rim_dolp=rim_dolp)

    @property
    def is_wheel(self) -> bool:
        return isinstance(self.colours, AopMap)

    @property
    def marks(self) -> MarkColours:
        """Each lies outside the colours of this scale."""
        if self.colours is ColourMap.GREY:
            return MarkColours(_PINK, _NAVY, _GREEN)
        return MarkColours(_WHITE if self.is_wheel or self.colours is ColourMap.INFERNO else _PINK, _GREY, _CLAY)

    @property
    def key(self) -> dict[str, Rgb]:
        """The name and colour of each mark in use."""
        return self.marks._asdict() if self.has_marks else {}

    def label_at(self, fraction: float) -> str:
        """Only the ends have room for the unit."""
        unit = self.unit if fraction in (0, 1) else ""
        return f"{self.low + fraction * (self.high - self.low):.4g}{unit}".replace("-", "−")


@dataclass(frozen=True)
class DisplaySettings:
    gamma: float = 2.2
    white_balance: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """Gains of red, green and blue in colour pictures. Pictures of one colour keep their true scale."""
    brightness: float = 1.0
    """Gain of every intensity picture."""
    dolp_top: float = 1.0
    """The DoLP at the top of its colour bar."""
    stokes_top: float = 0.5
    """S1 and S2 are shown from minus to plus this, per colour."""
    aop_map: AopMap = AopMap.EVEN
    mark_invalid: bool = True
    difference_top: float = 0.05
    """Two methods' difference is shown from minus to plus this share of the product's own scale."""
    retardance_top: float | None = None
    """In the map's unit: nm, or degrees where no wavelength is stated. None fits the frame."""
    stress_top_mpa: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "white_balance", tuple(self.white_balance))
        object.__setattr__(self, "aop_map", AopMap(self.aop_map))
        map_tops = (top for top in (self.retardance_top, self.stress_top_mpa) if top is not None)
        scales = self.dolp_top, self.stokes_top, self.difference_top, *map_tops
        numbers = (self.gamma, *self.white_balance, self.brightness, *scales)
        if len(self.white_balance) != 3 or not all(0 < number < math.inf for number in numbers):
            raise InputError("Gamma, brightness, the three white-balance gains and the scales must be above zero.")
