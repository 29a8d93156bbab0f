"""The arrangements of products that the canvas can show, and their names."""

from dataclasses import replace
from enum import StrEnum

from polarlab.app.workflows.live.model import ChosenModel
from polarlab.app.workflows.live.state import LiveState, Tile
from polarlab.processing.core.layout import Layout
from polarlab.processing.demosaic import METHODS
from polarlab.processing.figures.views import Grid, grid_of
from polarlab.processing.products import ProductChoice

NO_POLARIZATION = "This source measures intensity only, so it has no polarization to show."
NO_MOSAIC = "This image already has all its channels, and no raw mosaic."
NO_COLOUR = "This source has no colour filters."
NO_FRAME = "There is no frame yet. Choose a source or open a file."


class Mode(StrEnum):
    """All but `SINGLE` are the figures' views of the same name."""

    OVERVIEW = "Overview"
    CHANNELS = "Channels"
    ANGLES = "Angles"
    SINGLE = "Single"
    COMPOSITE = "Composite"
    RAW = "Raw"

    def exists_for(self, layout: Layout) -> bool:
        return layout.is_polarized or self in (Mode.SINGLE, Mode.RAW)


def method_name(method: str, model: ChosenModel | None = None) -> str:
    return (METHODS[method].title if method in METHODS else method.capitalize()) + (" (own)" if model else "")


def is_steadied(state: LiveState) -> bool:
    return state.raw is not None and state.raw.steadied is not None


def tile_maker(tile: Tile) -> str:
    first = method_name(tile.method, tile.model)
    return f"{first} − {method_name(tile.subtracted)}" if tile.subtracted else first


def product_for(name: str, colour: int | None, layout: Layout) -> ProductChoice:
    """The product, or S0 where the sensor lacks it."""
    choice = ProductChoice(name if ProductChoice(name).exists_for(layout) else "s0")
    return replace(choice, colour=colour if layout.colours == 3 and not choice.record.from_mosaic else None)


def grid_for(
    mode: Mode, single: str, colour: int | None, layout: Layout, polarizer_deg: float = 0.0, *, strokes: bool = False
) -> Grid:
    """The rows of tiles. `single` names the product that is shown alone."""

    def dressed(choice: ProductChoice) -> ProductChoice:
        has_strokes = strokes and layout.is_polarized and not choice.record.from_mosaic
        return replace(choice, polarizer_deg=polarizer_deg * choice.record.takes_angle, strokes=has_strokes)

    grid = ((product_for(single, colour, layout),),) if mode is Mode.SINGLE else grid_of(mode.lower(), colour, layout)
    return tuple(tuple(map(dressed, row)) for row in grid)
