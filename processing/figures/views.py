"""What a figure or a video shows. The live view arranges its tiles in the same way."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, fields, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polarlab.processing.core.conventions import ANGLES_DEG
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.region import Region
from polarlab.processing.display import DisplaySettings
from polarlab.processing.lengths import MAX_PIXEL_SIZE_UM, MIN_PIXEL_SIZE_UM
from polarlab.processing.products import PRODUCTS, ProductChoice

if TYPE_CHECKING:
    from polarlab.processing.core.layout import Layout

Grid = tuple[tuple[ProductChoice, ...], ...]

WIDTHS_PX = range(320, 8193)
MM_PER_INCH = 25.4
MAX_TITLE_LENGTH, MAX_CAPTION_LENGTH = 200, 2000
LETTERS = ("a", "(a)", "A")
LIMITS = {
    "width_mm": ("A figure's width in mm", 30, 1000),
    "dpi": ("The resolution in dpi", 72, 2400),
    "font_pt": ("The font's size in points", 4, 48),
    "columns": ("The number of columns", 1, 16),
    "inset_share": ("The inset's share of a panel", 0.15, 0.6),
    "pixel_size_um": ("The pixel size in µm", MIN_PIXEL_SIZE_UM, MAX_PIXEL_SIZE_UM),
}

_ANGLES, _OVERVIEW = tuple(f"i{angle}" for angle in ANGLES_DEG), ("s0", "dolp", "aop")
_GROUPS = {
    "channels": ("Every channel, with S0, DoLP and AoP", _OVERVIEW),
    "overview": ("S0, DoLP and AoP", _OVERVIEW),
    "angles": ("The four angles", _ANGLES),
    "stokes": ("S0, S1 and S2", ("s0", "s1", "s2")),
}
_WITH_S3 = {"overview": ("dop", "ellipticity", "handedness"), "stokes": ("s3",)}
_COLOURS = ("red", "green", "blue")
_ALWAYS_STATED = ("gamma", "white_balance", "brightness", "dolp_top", "stokes_top", "aop_map", "mark_invalid")
_ANGLE = re.compile(r"-?\d{1,3}(\.\d+)?", re.ASCII)


class Side(StrEnum):
    """Of a comparison of two methods."""

    FIRST = "first"
    SECOND = "second"
    DIFFERENCE = "difference"
    """The first minus the second."""


def panel_titles(*, has_s3: bool = False) -> dict[str, str]:
    """By name, the products that are a view by themselves."""
    return {
        name: product.title
        for name, product in PRODUCTS.items()
        if not (product.takes_angle or product.needs_reference) and (has_s3 or not product.needs_s3)
    }


def view_titles(*, has_s3: bool = False) -> dict[str, str]:
    """By name. Names joined by commas, as in "s0,dolp", are a view too."""
    return {name: title for name, (title, _) in _GROUPS.items()} | panel_titles(has_s3=has_s3)


def channel_choices(layout: "Layout") -> tuple[ProductChoice, ...]:
    """The 12, 4 or no channels of a sensor: a row of four angles for each colour."""
    colours = (0, 1, 2) if layout.colours == 3 else (None,) if layout.is_polarized else ()
    return tuple(ProductChoice(name, colour) for colour in colours for name in _ANGLES)


class Corner(StrEnum):
    TOP_RIGHT = "top-right"
    TOP_LEFT = "top-left"
    BOTTOM_RIGHT = "bottom-right"
    BOTTOM_LEFT = "bottom-left"


@dataclass(frozen=True)
class FigureSettings:
    """Scales come from `display` alone and never from the data, so every panel and every frame shares them."""

    view: str = "channels"
    """Names in order, with commas. A panel may have a colour or an angle of its own: "dolp@green,polarizer@45"."""
    colour: int | None = None
    """0, 1 or 2 for red, green or blue alone; None for all colours."""
    display: DisplaySettings = field(default_factory=DisplaySettings)
    title: str = ""
    width_px: int | None = None
    """Of the whole picture. With no width at all, it suits the view and the format."""
    _: KW_ONLY
    width_mm: float | None = None
    """On paper, at `dpi`."""
    dpi: int = 600
    font_pt: float = 8.0
    columns: int | None = None
    crop: Region | None = None
    """The part that the panels show, as (x, y, width, height) in the image's pixels."""
    inset: Region | None = None
    """A part of the crop that each panel also shows magnified, in the image's pixels too."""
    inset_corner: Corner | None = None
    """None takes the one farthest from the part."""
    inset_share: float = 0.42
    """The most that the inset takes of a panel's width or height."""
    letters: str = ""
    """The first panel's letter, one of `LETTERS`."""
    panel_titles: bool = True
    colour_bars: bool = True
    scale_bar: bool = False
    pixel_size_um: float | None = None
    """Of one sensor pixel on the sample. Without it, a scale bar counts pixels."""
    caption: str = ""
    provenance: bool = True
    """Print the source, the method and the conventions. The file's metadata holds them either way."""

    def __post_init__(self) -> None:
        names = [_checked_name(name) for name in self.view.lower().split(",")]
        object.__setattr__(self, "view", ",".join(dict.fromkeys(names)))
        ProductChoice("s0", self.colour)  # Checks the colour.
        for name in ("crop", "inset"):
            if (part := getattr(self, name)) is not None:
                object.__setattr__(self, name, part := Region.of(part))
                if min(part[:2]) < 0 or min(part[2:]) < 1:
                    raise InputError(f"The {name} {tuple(part)} holds no pixels. Give x, y, width and height.")
        for name, (words, low, high) in LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"{words} is {low:g} to {high:g}, not {value:g}. Choose one in that range.")
        if self.width_px is not None and self.width_px not in WIDTHS_PX:
            raise InputError(f"A picture is {WIDTHS_PX[0]} to {WIDTHS_PX[-1]} pixels wide, not {self.width_px}.")
        if self.width_mm and self.width_px:
            raise InputError("The width is given both in mm and in pixels. Give one of them.")
        if self.width_mm and not WIDTHS_PX[0] <= self.width_mm * self.dpi / MM_PER_INCH <= WIDTHS_PX[-1]:
            raise InputError(
                f"{self.width_mm:g} mm at {self.dpi} dpi is not {WIDTHS_PX[0]} to {WIDTHS_PX[-1]} pixels wide. "
                "Change the width or the resolution."
            )
        for name, known in (("letters", LETTERS), ("inset_corner", tuple(Corner))):
            if (value := getattr(self, name)) and value not in known:
                raise InputError(f"{name} cannot be {value!r}. Choose from {', '.join(known)}.")
        object.__setattr__(self, "inset_corner", Corner(self.inset_corner) if self.inset_corner else None)
        for name, length in (("title", MAX_TITLE_LENGTH), ("caption", MAX_CAPTION_LENGTH)):
            if len(getattr(self, name)) > length:
                raise InputError(f"The {name} is too long. Keep it to {length} characters.")

    @staticmethod
    def load(path: Path | str) -> "FigureSettings":
        """From a preset."""
        from polarlab.processing.figures.preset import read_preset

        return read_preset(Path(path), FigureSettings)

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """As a preset, which `polarlab convert --figure` applies."""
        from polarlab.processing.figures.preset import write_preset

        write_preset(Path(path), self, overwrite=overwrite)

    @property
    def needs_demosaicing(self) -> bool:
        """Otherwise a `RawFrame` will do, as it always does from a plain sensor."""
        return not all(name in PRODUCTS and PRODUCTS[name].from_mosaic for name in self.view.split(","))

    def needs_solving(self, layout: "Layout") -> bool:
        """The raw view and the maps against a reference read the mosaic itself."""
        return any(each.record.is_demosaiced or each.has_strokes for row in self.grid(layout) for each in row)

    def stated(self, *, is_compared: bool) -> dict[str, Any]:
        """As a picture records them: without what has no say in it, so that a batch still knows its finished work."""
        unchanged = [each.name for each in fields(self) if each.kw_only and getattr(self, each.name) == each.default]
        stated = {name: value for name, value in asdict(self).items() if name not in unchanged}
        kept, default = _ALWAYS_STATED + ("difference_top",) * is_compared, asdict(DisplaySettings())
        stated["display"] = {
            name: value
            for name, value in stated["display"].items()
            if name in kept or (value != default[name] and name not in ("difference_top", "auto_look"))
        }
        return stated

    def grid(self, layout: "Layout") -> Grid:
        grid = grid_of(self.view, self.colour, layout)
        return _in_rows([choice for row in grid for choice in row], self.columns) if self.columns else grid


def view_of(choices: Iterable[ProductChoice]) -> str:
    """The view that shows these panels in this order."""
    return ",".join(
        choice.name
        + (f"@{_COLOURS[choice.colour]}" if choice.colour is not None and not choice.record.from_mosaic else "")
        + (f"@{choice.polarizer_deg:g}" if choice.record.takes_angle else "")
        + "@strokes" * choice.strokes
        for choice in choices
    )


def grid_of(view: str, colour: int | None, layout: "Layout") -> Grid:
    """The rows of panels. On a plain sensor, the two general views show its intensity."""
    if view in ("channels", "overview") and not layout.is_polarized:
        view = "s0"
    choices = tuple(dict.fromkeys(each for name in view.split(",") for each in _choices(name, colour, layout)))
    if not layout.is_polarized and not all(choice.exists_for(layout) for choice in choices):
        raise InputError(f"A plain sensor has no polarization for the view {view}. Choose s0 or raw.")
    for choice in choices:
        choice.require_on(layout)
    if view == "channels" and layout.colours == 3:
        return tuple((*choices[4 * row : 4 * row + 4], choices[12 + row]) for row in range(3))
    columns = 4 if view == "channels" else len(choices) if len(choices) <= 3 else math.ceil(math.sqrt(len(choices)))
    return _in_rows(choices, columns)


def compared_grid(grid: Grid) -> Grid:
    """The rows of products that stand once for each side of a comparison. A few products share one row."""
    choices = tuple(choice for row in grid for choice in row)
    if any(choice.record.from_mosaic for choice in choices):
        raise InputError("No method changes the raw mosaic, so it has nothing to compare. Choose another view.")
    if any(choice.record.needs_reference for choice in choices):
        raise InputError("No method changes a map of retardance, so it has nothing to compare. Choose another view.")
    return (choices,) if len(choices) <= len(ANGLES_DEG) else grid


def _in_rows(choices: Sequence[ProductChoice], columns: int) -> Grid:
    return tuple(tuple(choices[start : start + columns]) for start in range(0, len(choices), columns))


def _checked_name(text: str) -> str:
    name, *options = (part.strip() for part in text.split("@"))
    if name not in _GROUPS and name not in PRODUCTS:
        listed = ", ".join((*_GROUPS, *PRODUCTS.where(lambda each: each.is_listed)))
        raise InputError(f"There is no view called {name!r}. Choose from {listed}.")
    if options:
        _with_options(ProductChoice("s0" if name in _GROUPS else name), options)
    return "@".join((name, *options))


def _with_options(choice: ProductChoice, options: Iterable[str]) -> ProductChoice:
    for option in options:
        if option in _COLOURS and not choice.record.from_mosaic:
            choice = replace(choice, colour=_COLOURS.index(option))
        elif option == "strokes":
            choice = replace(choice, strokes=True)
        elif choice.record.takes_angle and _ANGLE.fullmatch(option):
            choice = replace(choice, polarizer_deg=float(option))
        else:
            raise InputError(f"This view cannot take @{option}. Write it as in dolp@green, polarizer@45 or s0@strokes.")
    return choice


def _choices(view: str, colour: int | None, layout: "Layout") -> list[ProductChoice]:
    view, *options = view.split("@")
    names = (*_GROUPS[view][1], *_WITH_S3.get(view, ()) * layout.has_s3) if view in _GROUPS else (view,)
    choices = [
        _with_options(ProductChoice(name, None if PRODUCTS[name].from_mosaic else colour), options) for name in names
    ]
    return [*(channel_choices(layout) if view == "channels" else ())] + [
        choice if layout.colours == 3 else replace(choice, colour=None) for choice in choices
    ]
