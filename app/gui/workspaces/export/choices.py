"""What the export form starts from: the last export, or the screen."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from polarlab.app.gui.base.settings import Remembered, one_of
from polarlab.app.gui.viewer.controls.noise_box import RememberedNoise
from polarlab.processing.demosaic import METHODS
from polarlab.processing.display import DisplaySettings
from polarlab.processing.figures.views import view_titles
from polarlab.processing.images.products import DEFAULT_PRODUCTS
from polarlab.processing.products.maps import MapSource

AS_LIVE, BEST = "as in Live", "best"


class RememberedExport(Remembered):
    products: tuple[str, ...] = DEFAULT_PRODUCTS
    formats: tuple[str, ...] = ("npz",)
    view: Annotated[str, AfterValidator(one_of(view_titles(has_s3=True)))] = "overview"
    fps: Annotated[float, Field(ge=0, le=240)] = 0
    method: Annotated[str, AfterValidator(one_of((BEST, *METHODS)))] = BEST
    noise: RememberedNoise = "auto"
    model: str = AS_LIVE
    folder: str = ""
    compress: bool = False
    sixteen_bits: bool = False

    @model_validator(mode="before")
    @classmethod
    def _follow_the_default(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Version 0.1.0, which had no noise, stored its default of ADMM as if it had been chosen."""
        return stored | {"method": BEST} if "noise" not in stored and stored.get("method") == "admm" else stored


@dataclass(frozen=True)
class Screen:
    """What Live shows. None stands for what it does not decide."""

    view: str | None
    colour: int | None
    method: str | None
    noise: str
    steady: bool = False
    display: DisplaySettings | None = None
    experiment: MapSource | None = None
    pixel_size_um: float | None = None
    has_s3: bool = False
