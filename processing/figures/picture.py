"""A plain picture: one product, one pixel to a sensor pixel, with no frame or legend."""

from dataclasses import dataclass, replace
from typing import Any

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.layout import EVERY_PRODUCT, Layout
from polarlab.processing.display import DisplaySettings
from polarlab.processing.figures.views import FigureSettings, grid_of, view_of
from polarlab.processing.products import ProductChoice
from polarlab.processing.render.fitting import Item, fitted_look

PICTURE_BITS = (8, 16)


@dataclass(frozen=True)
class PictureSettings(FigureSettings):
    """Of a figure's settings, only the view, the colour, the display and the crop have a say."""

    view: str = "s0"
    bits: int = 8
    marks: bool | None = None
    """Whether invalid pixels are marked. By default a map's are, if the display marks any, and a photograph's not."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bits not in PICTURE_BITS:
            raise InputError(f"A picture cannot have {self.bits} bits. Choose 8 or 16.")

    @staticmethod
    def like(settings: FigureSettings | None, **changes: Any) -> "PictureSettings":
        if not isinstance(settings, PictureSettings):
            given = settings or PictureSettings()
            settings = PictureSettings(given.view, given.colour, given.display, crop=given.crop)
        return replace(settings, **changes)

    def choice(self, layout: Layout) -> ProductChoice:
        choice, *others = (each for row in self.grid(layout) for each in row)
        if others:
            raise InputError(f"A picture holds one product, and {self.view} has several. Choose one, or a figure.")
        return choice

    @property
    def is_photograph(self) -> bool:
        return all(choice.record.is_photograph for row in self.grid(EVERY_PRODUCT) for choice in row)

    def suited_to(self, item: Item) -> "PictureSettings":
        """A photograph gets the item's look, and a map keeps its scale."""
        return replace(self, display=fitted_look(item, self.display)) if self.is_photograph else self

    def display_for(self, choice: ProductChoice) -> DisplaySettings:
        usual = self.display.mark_invalid and not choice.record.is_photograph
        return replace(self.display, mark_invalid=usual if self.marks is None else self.marks)


def single_views(view: str) -> list[str]:
    """A view for each of a view's panels. A name that is one panel already stays as it was written."""

    def panels(name: str) -> list[str]:
        choices = [choice for row in grid_of(name, None, EVERY_PRODUCT) for choice in row]
        return [name] if len(choices) == 1 else [view_of([choice]) for choice in choices]

    return [each for name in view.split(",") for each in panels(name)]
