"""What Measure keeps between sources and launches: the regions of each camera and crop."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from polarlab.app.gui.measure.canvas import MAX_FIGURES, MAX_NAME_LENGTH
from polarlab.app.gui.settings import Remembered
from polarlab.app.workflows.measuring.live import FieldOfView, Figure

_MOST_SETS = 12


class _RegionSet(BaseModel, frozen=True, extra="forbid"):
    version: Literal[1]
    drawn_on: FieldOfView
    figures: tuple[Figure, ...] = Field(max_length=MAX_FIGURES)

    @model_validator(mode="after")
    def _could_be_drawn(self) -> Self:
        names = {each.name for each in self.figures if 0 < len(each.name) <= MAX_NAME_LENGTH}
        if len(names) < len(self.figures) or not all(map(self.drawn_on.holds, self.figures)):
            raise ValueError("not regions that could have been drawn")
        return self


class RememberedMeasure(Remembered):
    """No reference, path or wavelength: left over from another day, they would give plausible wrong numbers."""

    regions: list[_RegionSet] = Field(default_factory=list)
    """The latest is last."""
    is_birefringence: bool = False
    folded: set[str] = Field(default_factory=set)

    def keep_regions(self, drawn_on: FieldOfView, figures: Sequence[Figure]) -> None:
        inside = tuple(filter(drawn_on.holds, figures))
        latest = [_RegionSet(version=1, drawn_on=drawn_on, figures=inside)] if inside else []
        self.regions = [*(each for each in self.regions if each.drawn_on != drawn_on), *latest][-_MOST_SETS:]

    def regions_on(self, field: FieldOfView) -> list[Figure]:
        return [figure for each in self.regions if each.drawn_on == field for figure in each.figures]
