"""The settings that shape pictures without touching numbers, and the legend that says how to read a picture."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from polarlab.processing.core.conventions import COLOURS
from polarlab.processing.core.errors import InputError

Rgb = tuple[int, int, int]
Row = tuple[float, float, float]

FADED_RGB = (96, 96, 96)
"""Where the polarization is too weak to have an angle."""
TONE_RANGES = {
    "black_point": (0.0, 0.9),
    "midtones": (-3.0, 4.0),
    "contrast": (0.0, 1.0),
    "saturation": (0.0, 3.0),
    "tone_map": (0.0, 20.0),
}
MAP_TOP_FIELDS = {
    "retardance": "retardance_top",
    "stress": "stress_top_mpa",
    "fringe-order": "fringe_order_top",
    "retardance-uncertainty": "retardance_uncertainty_top",
}
"""By the name of a map against a reference, the field of `DisplaySettings` that holds the top of its scale."""

_RED, _WHITE, _BLUE, _INK = (240, 72, 48), (255, 255, 255), (44, 84, 176), (28, 28, 28)
_GREY, _CLAY, _GREEN, _CYAN = (120, 120, 120), (190, 150, 150), (0, 168, 96), (64, 220, 255)


def rounded_up(value: float, steps: tuple[float, ...], slack: float = 1e-6) -> float:
    """The least of `steps`, which end in 10, times a power of ten that reaches the value, or all but `slack` of it."""
    power = math.floor(math.log10(value))
    return next(top for step in steps if (top := float(f"{step}e{power}")) >= value * (1 - slack))


class ColourMap(StrEnum):
    GREY = "grey"
    VIRIDIS = "viridis"
    INFERNO = "inferno"
    MAGMA = "magma"
    CIVIDIS = "cividis"
    SIGNED = "signed"
    """Blue below zero, black at zero and orange above."""


SEQUENTIAL_MAPS = tuple(each for each in ColourMap if each is not ColourMap.SIGNED)


class AopMap(StrEnum):
    EVEN = "even"
    """Constant lightness and equal steps of hue, so that no angle stands out."""
    HSV = "hsv"


class MarkColours(NamedTuple):
    clipped: Rgb
    dark: Rgb
    faulty: Rgb


class Tone(NamedTuple):
    """How a grey scale bends, besides its gamma. `DisplaySettings` explains each number."""

    black_point: float = 0.0
    midtones: float = 0.0
    contrast: float = 0.0
    tone_map: float = 0.0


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
    tone: Tone = Tone()  # noqa: RUF009 (a tuple)
    """Of a grey scale. The bar shows it, so a value is still read from its place."""
    is_to_scale: bool = True
    """False for a photograph whose colours are scaled or mixed: no number can be read from it, so none is given."""
    fade_dolp: float = 0.0
    """If set, a wheel's colours fade to `FADED_RGB` below this DoLP at the sensor's white, or more in dimmer light."""

    is_open_ended: bool = False
    """Values can pass `high`, or a `low` under zero, and then have its colour."""

    def __post_init__(self) -> None:
        if not isinstance(self.colours, ColourMap | AopMap) or self.low == self.high:
            raise InputError(f"The legend {self.title!r} needs a ColourMap or an AopMap, and two different ends.")

    @staticmethod
    def wheel(
        title: str, colours: AopMap = AopMap.EVEN, rim_dolp: float | None = None, fade_dolp: float = 0.0
    ) -> "Legend":
        return Legend(title, colours, 0, 180, "°", rim_dolp=rim_dolp, fade_dolp=fade_dolp)

    @property
    def is_wheel(self) -> bool:
        return isinstance(self.colours, AopMap)

    @property
    def marks(self) -> MarkColours:
        """Each lies outside the colours of this scale."""
        if self.colours is ColourMap.GREY:
            return MarkColours(_RED, _BLUE, _GREEN)
        if self.colours in (ColourMap.INFERNO, ColourMap.MAGMA):
            return MarkColours(_CYAN, _GREY, _GREEN)
        if self.is_wheel:
            return MarkColours(_WHITE, _INK if self.fade_dolp else _GREY, _CLAY)
        return MarkColours(_RED, _WHITE if self.colours is ColourMap.CIVIDIS else _GREY, _CLAY)

    @property
    def key(self) -> dict[str, Rgb]:
        """The name and colour of each mark in use."""
        return self.marks._asdict() if self.has_marks else {}

    @property
    def note(self) -> str:
        """What its colours do not say by themselves."""
        return "grey: too weak" if self.fade_dolp else "" if self.is_to_scale else "not to scale"

    def label_at(self, fraction: float) -> str:
        """Only the ends have room for the unit."""
        if not self.is_to_scale:
            return "dark" if fraction == 0 else "light" if fraction == 1 else ""
        unit = self.unit if fraction in (0, 1) else ""
        ends: dict[float, str] = {0: "≤" if self.low < 0 else "", 1: "≥"}
        bound = ends.get(fraction, "") if self.is_open_ended else ""
        digits, gain = 4, 2**self.tone.tone_map - 1
        if gain:
            digits, fraction = 2, math.expm1(fraction * math.log1p(gain)) / gain
        return f"{bound}{self.low + fraction * (self.high - self.low):.{digits}g}{unit}".replace("-", "−")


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
    fringe_order_top: float | None = None
    retardance_uncertainty_top: float | None = None
    dolp_map: ColourMap = ColourMap.VIRIDIS
    aop_fade_dolp: float = 0.02
    """AoP has its full colour from this DoLP up at the sensor's white, and 0 never fades it.

    Shot noise makes it twice as much in a quarter of the light. The default is three standard deviations of one cell
    of Sony's sensors at 0 dB, where AoP is good to 10°.
    """
    black_point: float = 0.0
    """The share of an intensity picture's top that is shown as black."""
    midtones: float = 0.0
    """Brightens the shadows by this many stops, or darkens them, and bends the lights so that white stays white."""
    contrast: float = 0.0
    """From 0, a straight line, to 1, a strong S."""
    saturation: float = 1.0
    colour_matrix: tuple[Row, Row, Row] | None = None
    """From balanced colours to linear sRGB."""
    auto_look: bool = True
    """Fitting also sets the white balance, the tone and the saturation."""
    tone_map: float = 0.0
    """Makes the scale of intensity logarithmic over this many stops below its top, for a merged frame's shadows."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "white_balance", tuple(self.white_balance))
        object.__setattr__(self, "aop_map", AopMap(self.aop_map))
        map_tops = (top for field in MAP_TOP_FIELDS.values() if (top := getattr(self, field)) is not None)
        scales = self.dolp_top, self.stokes_top, self.difference_top, *map_tops
        numbers = (self.gamma, *self.white_balance, self.brightness, *scales)
        if len(self.white_balance) != 3 or not all(0 < number < math.inf for number in numbers):
            raise InputError("Gamma, brightness, the three white-balance gains and the scales must be above zero.")
        if self.dolp_map not in SEQUENTIAL_MAPS:
            raise InputError(f"DoLP has no map {str(self.dolp_map)!r}. Choose from {', '.join(SEQUENTIAL_MAPS)}.")
        object.__setattr__(self, "dolp_map", ColourMap(self.dolp_map))
        for name, (low, high) in (TONE_RANGES | {"aop_fade_dolp": (0.0, 1.0)}).items():
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"The display's {name} cannot be {value:g}. Choose from {low:g} to {high:g}.")
        if self.colour_matrix is not None:
            rows = tuple(tuple(map(float, row)) for row in self.colour_matrix)
            if [len(row) for row in rows] != [3, 3, 3] or not all(math.isfinite(sum(row)) for row in rows):
                raise InputError("A colour matrix is three rows of three numbers. Fit one from a chart, or give None.")
            object.__setattr__(self, "colour_matrix", rows)

    @property
    def tone(self) -> Tone:
        return Tone(self.black_point, self.midtones, self.contrast, self.tone_map)

    @property
    def changes_colours(self) -> bool:
        return self.white_balance != (1, 1, 1) or self.saturation != 1 or self.colour_matrix is not None

    def completed(self, legend: Legend, *, is_in_colour: bool) -> Legend:
        """A product's legend, with what the display does to every picture."""
        return replace(legend, has_marks=self.mark_invalid, is_to_scale=not (is_in_colour and self.changes_colours))

    def look_in_words(self, *, is_in_colour: bool) -> list[str]:
        """For a caption: what is done to intensity pictures besides gamma and brightness."""
        words = [f"{name.replace('_', ' ')} {value:.3g}" for name, value in self.tone._asdict().items() if value]
        if is_in_colour:
            gains = " ".join(f"{colour} {gain:.3g}" for colour, gain in zip(COLOURS, self.white_balance, strict=True))
            words += [f"gains {gains}"] * (self.white_balance != (1, 1, 1))
            words += ["colour matrix"] * (self.colour_matrix is not None)
            words += [f"saturation {self.saturation:.3g}"] * (self.saturation != 1)
        return words
