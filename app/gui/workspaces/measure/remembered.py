"""What Measure keeps between sources and launches: the regions and pixel size of each camera or file, and crop."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, PrivateAttr, model_validator

from polarlab.app.gui.base.settings import Remembered
from polarlab.app.gui.workspaces.measure.outline import Outline, Tool
from polarlab.app.gui.workspaces.measure.overlay import MAX_NAME_LENGTH, MAX_REGIONS
from polarlab.app.workflows.measuring.live import FieldOfView
from polarlab.processing.measuring import Shape
from polarlab.processing.measuring.region_file import PixelSize, StoredShape

_MAX_SETS = 50


class _Corners(BaseModel, extra="forbid"):
    kind: Literal["Rectangle", "Ellipse", "Line"]
    name: str
    x0: int
    y0: int
    x1: int
    y1: int


class _EarlierSet(BaseModel, extra="forbid"):
    """Version 1 does not name the source."""

    version: Literal[1, 2]
    drawn_on: FieldOfView
    figures: tuple[_Corners, ...]


class _DrawnSet(BaseModel, frozen=True, extra="forbid"):
    version: Literal[3] = 3
    drawn_on: FieldOfView
    shapes: dict[str, StoredShape] = Field(max_length=MAX_REGIONS)
    pixel_size_um: PixelSize | None = None

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, values: Any) -> Any:
        if not (isinstance(values, dict) and "figures" in values):
            return values
        field = (earlier := _EarlierSet.model_validate(values)).drawn_on
        outlines = {
            each.name: Outline(Tool(each.kind), ((each.x0, each.y0), (each.x1, each.y1))) for each in earlier.figures
        }
        shapes = {name: outline.shape_in(field.width, field.height) for name, outline in outlines.items()}
        return {"drawn_on": field, "shapes": shapes}

    @model_validator(mode="after")
    def _could_be_drawn(self) -> Self:
        for name, shape in self.shapes.items():
            shape.require_inside(self.drawn_on.width, self.drawn_on.height)
            if not 0 < len(name) <= MAX_NAME_LENGTH:
                raise ValueError("not a name that could have been typed")
        return self


class RememberedMeasure(Remembered):
    """No reference, path or wavelength: left over from another day, they would give plausible wrong numbers.

    So would a camera's pixel size, since its lens may have been changed. A file's stays true, and is stored.
    """

    regions: list[_DrawnSet] = Field(default_factory=list)
    """The latest is last."""
    is_birefringence: bool = False
    folded: set[str] = Field(default_factory=set)
    _pixel_sizes_um: dict[FieldOfView, float | None] = PrivateAttr(default_factory=dict)

    def keep_regions(
        self, drawn_on: FieldOfView, shapes: Mapping[str, Shape], pixel_size_um: float | None = None
    ) -> None:
        self._pixel_sizes_um[drawn_on] = pixel_size_um
        stored_um = pixel_size_um if Path(drawn_on.source).is_absolute() else None
        inside = {name: shape for name, shape in shapes.items() if _lies_in(shape, drawn_on)}
        latest = [_DrawnSet(drawn_on=drawn_on, shapes=inside, pixel_size_um=stored_um)] if inside or stored_um else []
        self.regions = [*(each for each in self.regions if each.drawn_on != drawn_on), *latest][-_MAX_SETS:]

    def regions_on(self, field: FieldOfView) -> dict[str, Shape]:
        return next((each.shapes for each in self.regions if each.drawn_on == field), {})

    def pixel_size_on(self, field: FieldOfView) -> float | None:
        stored_um = next((each.pixel_size_um for each in self.regions if each.drawn_on == field), None)
        return self._pixel_sizes_um.get(field, stored_um)

    def claim_unnamed(self, field: FieldOfView) -> bool:
        """Regions of version 1 go to the first source that they fit. It says whether there were any."""
        unnamed = replace(field, source="")
        shapes = {} if self.regions_on(field) else self.regions_on(unnamed)
        if shapes:
            self.keep_regions(unnamed, {})
            self.keep_regions(field, shapes, self.pixel_size_on(field))
        return bool(shapes)

    def latest_like(self, field: FieldOfView) -> tuple[str, dict[str, Shape]] | None:
        """The name and the regions of the last other source that had this camera, size and crop."""
        for each in reversed(self.regions):
            if each.shapes and each.drawn_on != field and replace(each.drawn_on, source=field.source) == field:
                return each.drawn_on.name, each.shapes
        return None


def _lies_in(shape: Shape, field: FieldOfView) -> bool:
    return all(0 <= x <= field.width and 0 <= y <= field.height for x, y in Outline.of(shape).points)
