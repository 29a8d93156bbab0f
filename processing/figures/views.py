"""What a figure or a video shows. The live view arranges its tiles in the same way."""

import math
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.display import DisplaySettings
from polarlab.processing.products import PRODUCTS, ProductChoice

if TYPE_CHECKING:
    from polarlab.processing.core.layout import Layout

Grid = tuple[tuple[ProductChoice, ...], ...]

WIDTHS_PX = range(320, 8193)

_ANGLES, _OVERVIEW = tuple(f"i{angle}" for angle in ANGLES_DEG), ("s0", "dolp", "aop")
_GROUPS = {
    "channels": ("Every channel, with S0, DoLP and AoP", _OVERVIEW),
    "overview": ("S0, DoLP and AoP", _OVERVIEW),
    "angles": ("The four angles", _ANGLES),
    "stokes": ("S0, S1 and S2", ("s0", "s1", "s2")),
}
_MAX_TITLE_LENGTH = 200


class Side(StrEnum):
    """Of a comparison of two methods."""

    FIRST = "first"
    SECOND = "second"
    DIFFERENCE = "difference"
    """The first minus the second."""


def panel_titles() -> dict[str, str]:
    """By name, the products that are a view by themselves."""
    return {name: product.title for name, product in PRODUCTS.items() if not product.takes_angle}


def view_titles() -> dict[str, str]:
    """By name. Names joined by commas, as in "s0,dolp", are a view too."""
    return {name: title for name, (title, _) in _GROUPS.items()} | panel_titles()


def channel_choices(layout: "Layout") -> tuple[ProductChoice, ...]:
    """The 12, 4 or no channels of a sensor: a row of four angles for each colour."""
    colours = (0, 1, 2) if layout.colours == 3 else (None,) if layout.is_polarized else ()
    return tuple(ProductChoice(name, colour) for colour in colours for name in _ANGLES)


@dataclass(frozen=True)
class FigureSettings:
    """Scales come from `display` alone and never from the data, so every panel and every frame shares them."""

    view: str = "channels"
    colour: int | None = None
    """0, 1 or 2 for red, green or blue alone; None for all colours."""
    display: DisplaySettings = field(default_factory=DisplaySettings)
    title: str = ""
    width_px: int | None = None
    """Of the whole picture. None suits the view and the format."""

    def __post_init__(self) -> None:
        names, views = [name.strip() for name in self.view.lower().split(",")], view_titles()
        for name in names:
            if name not in views:
                raise InputError(f"There is no view called {name!r}. Choose from {', '.join(views)}.")
        object.__setattr__(self, "view", ",".join(dict.fromkeys(names)))
        ProductChoice("s0", self.colour)  # Checks the colour.
        if self.width_px is not None and self.width_px not in WIDTHS_PX:
            raise InputError(f"A picture is {WIDTHS_PX[0]} to {WIDTHS_PX[-1]} pixels wide, not {self.width_px}.")
        if len(self.title) > _MAX_TITLE_LENGTH:
            raise InputError(f"The title is too long. Keep it to {_MAX_TITLE_LENGTH} characters.")

    @property
    def needs_demosaicing(self) -> bool:
        """Otherwise a `RawFrame` will do, as it always does from a plain sensor."""
        return not all(name in PRODUCTS and PRODUCTS[name].from_mosaic for name in self.view.split(","))

    def stated(self, *, is_compared: bool) -> dict[str, Any]:
        """As a picture records them. The scale of differences has no say in a picture of one method."""
        stated = asdict(self)
        if not is_compared:
            del stated["display"]["difference_top"]
        return stated

    def grid(self, layout: "Layout") -> Grid:
        return grid_of(self.view, self.colour, layout)


def grid_of(view: str, colour: int | None, layout: "Layout") -> Grid:
    """The rows of panels. On a plain sensor, the two general views show its intensity."""
    if view in ("channels", "overview") and not layout.is_polarized:
        view = "s0"
    choices = tuple(dict.fromkeys(each for name in view.split(",") for each in _choices(name, colour, layout)))
    if not all(choice.exists_for(layout) for choice in choices):
        raise InputError(f"A plain sensor has no polarization for the view {view}. Choose s0 or raw.")
    if view == "channels" and layout.colours == 3:
        return tuple((*choices[4 * row : 4 * row + 4], choices[12 + row]) for row in range(3))
    columns = 4 if view == "channels" else len(choices) if len(choices) <= 3 else math.ceil(math.sqrt(len(choices)))
    return tuple(choices[start : start + columns] for start in range(0, len(choices), columns))


def compared_grid(grid: Grid) -> Grid:
    """The rows of products that stand once for each side of a comparison. A few products share one row."""
    choices = tuple(choice for row in grid for choice in row)
    if any(choice.record.from_mosaic for choice in choices):
        raise InputError("No method changes the raw mosaic, so it has nothing to compare. Choose another view.")
    return (choices,) if len(choices) <= len(ANGLES_DEG) else grid


def _choices(view: str, colour: int | None, layout: "Layout") -> list[ProductChoice]:
    return [*(channel_choices(layout) if view == "channels" else ())] + [
        ProductChoice(name, colour if layout.colours == 3 and not PRODUCTS[name].from_mosaic else None)
        for name in (_GROUPS[view][1] if view in _GROUPS else (view,))
    ]
