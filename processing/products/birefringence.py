"""What a clear part does to circular light. An experiment reads these from the mosaic, against its reference."""

from typing import TYPE_CHECKING, NoReturn

from polarlab.processing.core.errors import InputError
from polarlab.processing.display import ColourMap, DisplaySettings, Legend
from polarlab.processing.products import Product, missing_reference

if TYPE_CHECKING:
    from polarlab.processing.images.light import Light


def _map(name: str, title: str, help: str, rank: int, unit: str = "") -> Product:
    def derive(_: "Light") -> NoReturn:
        raise InputError(missing_reference(title))

    def legend(display: DisplaySettings, _: int) -> Legend:
        return Legend.wheel(title, display.aop_map) if unit == "°" else Legend(title, ColourMap.VIRIDIS, unit=unit)

    return Product(
        name=name, title=title, help=help, rank=rank, derive=derive, legend=legend, unit=unit, needs_reference=True
    )


RETARDANCE = _map("retardance", "Retardance", "In nm, or in degrees where no wavelength is stated", 140)
FAST_AXIS = _map("fast-axis", "Fast axis", "Its direction, counter-clockwise from image right", 150, "°")
STRESS = _map("stress", "Stress", "The difference of the principal stresses", 160)
FRINGE_ORDER = _map("fringe-order", "Fringe order", "Retardance in waves of the colour", 170)
UNCERTAINTY = _map("retardance-uncertainty", "Retardance ±", "The standard uncertainty of the retardance", 180)
