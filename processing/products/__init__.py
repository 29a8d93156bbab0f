"""What can be shown. Each `Product` is a record in a module here, or in another package's entry point.

The window's lists, the views of figures and `--view` follow from the records. Nothing here loads numerical code.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from polarlab.processing.core.conventions import COLOURS
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.registry import Entry, Registry
from polarlab.processing.display import ColourMap, DisplaySettings, Legend

if TYPE_CHECKING:
    from polarlab.processing.core.arrays import Array
    from polarlab.processing.core.layout import Layout
    from polarlab.processing.images.light import Light
    from polarlab.processing.products.maps import MapSource

__all__ = ["PRODUCTS", "ColourMap", "Legend", "Product", "ProductChoice", "intensity_legend", "offered_products"]


def intensity_legend(display: DisplaySettings, colours: int = 1) -> Legend:
    """Black to the sensor's white."""
    return Legend("Intensity", ColourMap.GREY, 0, 1 / display.brightness, gamma=display.gamma, tone=display.tone)


@dataclass(frozen=True, kw_only=True)
class Product(Entry):
    help: str
    derive: Callable[["Light"], "Array"]
    """Its values, in the shape of the light's S0."""
    legend: Callable[[DisplaySettings, int], Legend] = intensity_legend
    """Its scale, given how many colours are summed in the light."""
    in_colour: bool = False
    """All colours make a colour picture. Otherwise it is derived from their summed Stokes values."""
    from_mosaic: bool = False
    """It shows the sensor's samples, which no method has touched."""
    plain_title: str | None = None
    """If set, it exists on a sensor without polarizers too, and there shows the samples under this title."""
    takes_angle: bool = False
    """It reads `Light.polarizer_deg`, which is set beside it."""
    unit: str = ""
    is_photograph: bool = False
    """It shows the scene as an eye would, so the display's look applies to it."""
    has_strokes: bool = False
    """Its picture always carries AoP as strokes."""
    needs_reference: bool = False
    """An experiment reads it from the mosaic against a reference, and settles its scale and unit."""
    needs_s3: bool = False
    """It exists only for an image whose S3 was measured."""
    is_listed: bool = True
    """Otherwise only its experiment asks for it."""

    @property
    def is_demosaiced(self) -> bool:
        """Whether the method has a say in it."""
        return not (self.from_mosaic or self.needs_reference)


PRODUCTS = Registry(Product, "product", __name__, "polarlab.products")


def offered_products(layout: "Layout", experiment: "MapSource | None" = None) -> list[Product]:
    """Those that this sensor and experiment can show."""
    added = experiment.products if experiment else ()
    products = (
        each for each in PRODUCTS.values() if each.is_listed and (not each.needs_reference or each.name in added)
    )
    return [each for each in products if ProductChoice(each.name).exists_for(layout)]


def missing_reference(title: str) -> str:
    more = ", the wavelengths, the thickness and the coefficient" * (title == "Stress")
    return f"{title} needs a reference of the empty field{more}. See Birefringence under Measure, or --reference."


@dataclass(frozen=True)
class ProductChoice:
    """A product by name, in one colour or in all."""

    name: str
    colour: int | None = None
    """Indexes `COLOURS`, and is ignored on a sensor without colour."""
    polarizer_deg: float = 0.0
    strokes: bool = False
    """AoP is drawn over it as strokes."""
    label: str = ""
    """If set, it is the title, and tells an experiment which of its images is meant."""

    def __post_init__(self) -> None:
        PRODUCTS.require(self.name)
        if self.colour not in (None, 0, 1, 2):
            raise InputError(f"A colour is 0 (red), 1 (green), 2 (blue) or None (all), not {self.colour}.")

    @property
    def record(self) -> Product:
        return PRODUCTS[self.name]

    @property
    def has_strokes(self) -> bool:
        return self.record.has_strokes or (self.strokes and not self.record.from_mosaic)

    @property
    def title(self) -> str:
        if self.label:
            return self.label
        title = self.record.title + f" at {self.polarizer_deg:g}°" * self.record.takes_angle
        return title if self.colour is None or self.record.from_mosaic else f"{title} {COLOURS[self.colour]}"

    def title_on(self, layout: "Layout") -> str:
        return self.title if layout.is_polarized or self.label else self.record.plain_title or self.title

    def exists_for(self, layout: "Layout") -> bool:
        if self.record.needs_s3:
            return layout.has_s3
        return layout.is_polarized or self.record.plain_title is not None

    def require_on(self, layout: "Layout") -> None:
        if self.exists_for(layout):
            return
        if self.record.needs_s3:
            raise InputError(
                f"The view {self.name} needs S3, which linear analysers miss. See `polarlab measure-stokes`."
            )
        raise InputError(f"A plain sensor has no polarization for the view {self.name}. Choose s0 or raw.")

    def legend(self, display: DisplaySettings, layout: "Layout") -> Legend:
        summed = layout.colours if self.colour is None and not self.record.in_colour else 1
        legend = self.record.legend(display, summed) if layout.is_polarized else intensity_legend(display)
        is_in_colour = layout.colours == 3 and self.colour is None and self.record.in_colour
        return display.completed(legend, is_in_colour=is_in_colour and not self.record.from_mosaic)

    def difference_legend(self, display: DisplaySettings, layout: "Layout") -> Legend:
        """Of one method's values minus another's. Two directions are never more than 90° apart."""
        own = self.legend(display, layout)
        top = display.difference_top * max(abs(own.low), abs(own.high))
        title, top = ("AoP", min(top, 90)) if own.is_wheel else (own.title, top)
        return Legend(f"{title} difference", ColourMap.SIGNED, -top, top, own.unit, has_marks=own.has_marks)
