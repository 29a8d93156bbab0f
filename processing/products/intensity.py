"""How much light there is: in all, behind each of the sensor's polarizers, and in the raw mosaic."""

from dataclasses import replace
from typing import TYPE_CHECKING

from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.products import Product, intensity_legend

if TYPE_CHECKING:
    from polarlab.processing.core.arrays import Array
    from polarlab.processing.images.light import Light


def _mean_sample(light: "Light") -> "Array":
    """What a mosaic looks like from afar. Half of a colour sensor's samples are green."""
    s0 = light.s0
    return s0 / 2 if len(s0) == 1 else (s0[:1] + 2 * s0[1:2] + s0[2:]) / 8


def _channel(index: int) -> Product:
    return Product(
        name=f"i{ANGLES_DEG[index]}",
        title=f"{ANGLES_DEG[index]}°",
        help=f"The light behind the sensor's polarizers at {ANGLES_DEG[index]}°",
        rank=200 + index,
        derive=lambda light: light.channels[index],
        in_colour=True,
    )


S0 = Product(
    name="s0",
    title="S0",
    help="All the light, polarized or not",
    rank=10,
    derive=lambda light: light.s0,
    legend=lambda display, _: replace(intensity_legend(display), title="S0", high=2 / display.brightness),
    in_colour=True,
    is_photograph=True,
    plain_title="Intensity",
)
STROKES = replace(
    S0,
    name="strokes",
    title="AoP strokes",
    help="S0, under strokes that lie along the polarization and grow with DoLP",
    rank=65,
    has_strokes=True,
    plain_title=None,
)
RAW = Product(
    name="raw",
    title="Raw mosaic",
    help="The sensor's own samples",
    rank=70,
    derive=_mean_sample,
    in_colour=True,
    from_mosaic=True,
    plain_title="Raw mosaic",
)
I0, I45, I90, I135 = map(_channel, range(4))
