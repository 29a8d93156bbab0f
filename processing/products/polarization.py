"""How the light is polarized."""

from polarlab.processing.display import ColourMap, DisplaySettings, Legend
from polarlab.processing.products import Product


def _signed(display: DisplaySettings, colours: int) -> Legend:
    top = display.stokes_top * colours
    return Legend("S1, S2", ColourMap.SIGNED, -top, top, is_open_ended=display.stokes_top < 1)


S1 = Product(name="s1", title="S1", help="0° minus 90°", rank=20, derive=lambda light: light.s1, legend=_signed)
S2 = Product(name="s2", title="S2", help="45° minus 135°", rank=30, derive=lambda light: light.s2, legend=_signed)
DOLP = Product(
    name="dolp",
    title="DoLP",
    help="The degree of linear polarization",
    rank=40,
    derive=lambda light: light.dolp,
    legend=lambda display, _: Legend("DoLP", display.dolp_map, 0, display.dolp_top, is_open_ended=display.dolp_top < 1),
)
AOP = Product(
    name="aop",
    title="AoP",
    help="The angle of polarization, counter-clockwise from image right",
    rank=50,
    unit="°",
    derive=lambda light: light.aop,
    legend=lambda display, _: Legend.wheel("AoP", display.aop_map, fade_dolp=display.aop_fade_dolp),
)
COMPOSITE = Product(
    name="composite",
    title="AoP and DoLP",
    help="AoP as hue and DoLP as brightness",
    rank=60,
    unit="°",
    derive=lambda light: light.aop,
    legend=lambda display, _: Legend.wheel("AoP and DoLP", display.aop_map, display.dolp_top),
)
