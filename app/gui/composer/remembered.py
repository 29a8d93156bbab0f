"""The figure that was last composed, and what of it carries over to the next."""

from dataclasses import replace

from pydantic import PrivateAttr

from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.base.workspace import Services
from polarlab.app.workflows.live.saving.shown import Shown
from polarlab.processing.core.region import Region
from polarlab.processing.figures.views import FigureSettings, view_of
from polarlab.processing.products import offered_products

COLUMN_MM, PAGE_MM = 85.0, 180.0

_MAX_PANELS_IN_A_COLUMN = 4
_FIRST = FigureSettings(width_mm=COLUMN_MM, font_pt=7, letters="a", provenance=False)
_PAGE_FIELDS = ("width_mm", "width_px", "dpi", "font_pt", "letters", "panel_titles", "colour_bars", "provenance")


class ComposerState(Remembered):
    settings: FigureSettings | None = None
    screen: FigureSettings | None = None
    """What the viewer showed when the composer was last opened."""
    source: str = ""
    folder: str = ""
    _is_from_this_launch: bool = PrivateAttr(default=False)


def composer_state(services: Services) -> ComposerState:
    return services.settings.section("figure", ComposerState)


def composed(services: Services) -> FigureSettings | None:
    """The composer's present settings, if it was ever opened."""
    return composer_state(services).settings


def source_key(shown: Shown) -> str:
    return f"{shown.path or shown.name} {shown.item.width}×{shown.item.height} {shown.layout}"


def begin_from(state: ComposerState, shown: Shown) -> FigureSettings:
    """The last figure, with whatever has changed on screen since. Another source keeps only the page's style."""
    screen, last = _of_screen(shown), state.settings or _FIRST
    source = source_key(shown)
    names = ["view", "columns", "display", "crop", "pixel_size_um", "scale_bar"]
    if state.settings and state.screen and state.source == source and _can_show(last, shown):
        names = [name for name in names if getattr(screen, name) != getattr(state.screen, name)]
        names += ["columns"] * ("view" in names)
        # A camera's lens may have been changed since, and the scale bar would be wrong.
        names += ["pixel_size_um", "scale_bar"] * (shown.path is None and not state._is_from_this_launch)
    else:
        last = FigureSettings(**{name: getattr(last, name) for name in _PAGE_FIELDS})
    settings = replace(last, **{name: getattr(screen, name) for name in names})
    if "view" in names:
        is_cramped = len(shown.products) > _MAX_PANELS_IN_A_COLUMN and settings.width_mm == COLUMN_MM
        settings = replace(settings, colour=None, width_mm=PAGE_MM if is_cramped else settings.width_mm)
    state.settings, state.screen, state.source = with_crop(settings, settings.crop), screen, source
    state._is_from_this_launch = True
    return state.settings


def with_crop(settings: FigureSettings, crop: Region | None) -> FigureSettings:
    """An inset that the crop leaves out goes."""
    keeps_inset = crop is None or settings.inset is None or crop.contains(settings.inset)
    return replace(settings, crop=crop, inset=settings.inset if keeps_inset else None)


def _of_screen(shown: Shown) -> FigureSettings:
    part = Region(*map(round, shown.region)).intersection(shown.item.bounds) if shown.region else None
    return FigureSettings(
        view_of(each for each in shown.products if each.record.is_listed) or "s0",
        display=shown.display,
        columns=len(shown.grid[0]) if len(shown.products) > _MAX_PANELS_IN_A_COLUMN else None,
        crop=part if part and part.area else None,
        pixel_size_um=shown.pixel_size_um,
        scale_bar=shown.pixel_size_um is not None,
    )


def _can_show(settings: FigureSettings, shown: Shown) -> bool:
    offered = offered_products(shown.layout, shown.experiment)
    return all(choice.record in offered for row in settings.grid(shown.layout) for choice in row)
