"""What a viewer shows, as records that can be stored."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat

from polarlab.app.gui.base.settings import one_of
from polarlab.app.gui.viewer.views import Mode
from polarlab.app.workflows.live.view import AUTO, QUICK
from polarlab.processing.demosaic import METHODS
from polarlab.processing.products import PRODUCTS
from polarlab.processing.storage.metadata import Record


def _product_name(stored: str) -> str:
    """Up to 0.2.0 the settings held its title."""
    return one_of(PRODUCTS)(next((name for name, each in PRODUCTS.items() if each.title == stored), stored))


ProductName = Annotated[str, AfterValidator(_product_name)]
QUALITIES = (AUTO, QUICK, *METHODS)
Quality = Annotated[str, AfterValidator(one_of(QUALITIES))]
Colour = Literal[0, 1, 2] | None
PolarizerAngle = Annotated[float, Field(ge=0, le=180)]


class ViewChoice(Record):
    mode: Mode = Mode.CHANNELS
    product: ProductName = "dolp"
    """The one of `Mode.SINGLE`."""
    colour: Colour = None
    polarizer_deg: PolarizerAngle = 0.0
    strokes: bool = False


class ViewerState(ViewChoice):
    method: Quality = AUTO
    zoom: PositiveFloat = 1.0
    """The whole frame fits at 1."""
    centre: tuple[float, float] = (0.0, 0.0)
    """The frame's point in the middle of each tile."""
