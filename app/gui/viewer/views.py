"""The arrangements of products that the canvas can show, and their names."""

from enum import StrEnum

from polarlab.app.workflows.live.model import ChosenModel
from polarlab.app.workflows.live.state import LiveState, Tile
from polarlab.processing.core.layout import Layout
from polarlab.processing.demosaic import METHODS
from polarlab.processing.figures.views import Grid, grid_of, panel_titles
from polarlab.processing.products import ProductChoice

NO_POLARIZATION = "This source measures intensity only, so it has no polarization to show."
NO_MOSAIC = "This image already has all its channels, and no raw mosaic."
NO_COLOUR = "This source has no colour filters."
NO_FRAME = "There is no frame yet. Choose a source or open a file."

PRODUCT_NAMES = {title: name for name, title in panel_titles().items()}
"""By title, which is how the window's settings store a product."""


class Mode(StrEnum):
    """All but `SINGLE` are the figures' views of the same name."""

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


def product_for(title: str, colour: int | None, layout: Layout) -> ProductChoice:
    """The product with a title, or S0 where the sensor lacks it."""
    name = PRODUCT_NAMES[title]
    return grid_of(name if ProductChoice(name).exists_for(layout) else "s0", colour, layout)[0][0]


def grid_for(mode: Mode, single: str, colour: int | None, layout: Layout) -> Grid:
    """The rows of tiles. `single` is the title of the product that is shown alone."""
    return ((product_for(single, colour, layout),),) if mode is Mode.SINGLE else grid_of(mode.lower(), colour, layout)
